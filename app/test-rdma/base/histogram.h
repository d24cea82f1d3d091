/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_BASE_HISTOGRAM_H
#define TESTRDMA_BASE_HISTOGRAM_H

/* A histogram of fixed size whose buckets are less than 1% wide, at any magnitude. */

#include <stdint.h>

#define HISTOGRAM_PRECISION_BITS 7
#define HISTOGRAM_BUCKETS ((65 - HISTOGRAM_PRECISION_BITS) << HISTOGRAM_PRECISION_BITS)

struct histogram {
	uint64_t max;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

static inline void
histogram_add(struct histogram *histogram, uint64_t value)
{
	unsigned int top_bit = 63 - __builtin_clzll(value | 1U << HISTOGRAM_PRECISION_BITS);
	unsigned int shift = top_bit - HISTOGRAM_PRECISION_BITS;

	histogram->buckets[(shift << HISTOGRAM_PRECISION_BITS) + (value >> shift)]++;
	if (value > histogram->max)
		histogram->max = value;
}

void histogram_merge(struct histogram *sum, const struct histogram *part);

/* The largest value that falls in a bucket. */
uint64_t histogram_bucket_top(unsigned int bucket);

/* A value that at least this fraction of the samples do not exceed; 0 if there is none. */
uint64_t histogram_quantile(const struct histogram *histogram, double fraction);

#endif /* TESTRDMA_BASE_HISTOGRAM_H */
