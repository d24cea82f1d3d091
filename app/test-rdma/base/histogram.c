/* SPDX-License-Identifier: BSD-3-Clause */

/* Merging histograms, and reading quantiles from them. */

#include <rte_common.h>

#include "base/histogram.h"

void
histogram_merge(struct histogram *sum, const struct histogram *part)
{
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		sum->buckets[i] += part->buckets[i];
	sum->max = RTE_MAX(sum->max, part->max);
}

uint64_t
histogram_bucket_top(unsigned int bucket)
{
	unsigned int group = bucket >> HISTOGRAM_PRECISION_BITS;
	unsigned int shift = group == 0 ? 0 : group - 1;
	uint64_t leading_bits = bucket - (shift << HISTOGRAM_PRECISION_BITS);

	return ((leading_bits + 1) << shift) - 1;
}

uint64_t
histogram_quantile(const struct histogram *histogram, double fraction)
{
	uint64_t total = 0, seen = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		total += histogram->buckets[i];
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		seen += histogram->buckets[i];
		if ((double)seen >= fraction * (double)total)
			return RTE_MIN(histogram_bucket_top(i), histogram->max);
	}
	return histogram->max;
}
