/* SPDX-License-Identifier: BSD-3-Clause */

/* Adding up a run's lanes, and judging the sum. */

#include <inttypes.h>

#include "base/clock.h"
#include "run/frames.h"
#include "run/result.h"

uint64_t
latency_bin_top_ns(unsigned int bin)
{
	static const uint64_t steps[] = {10, 15, 20, 30, 50, 70};
	uint64_t top = steps[bin % RTE_DIM(steps)];

	for (unsigned int i = 0; i < bin / RTE_DIM(steps); i++)
		top *= 10;
	return top;
}

static void
fill_bins(const struct histogram *all, unsigned int legs, uint64_t *bins)
{
	unsigned int bin = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		uint64_t ns = cycles_to_ns(RTE_MIN(histogram_bucket_top(i), all->max)) / legs;

		while (bin + 1 < NB_LATENCY_BINS && ns > latency_bin_top_ns(bin))
			bin++;
		bins[bin] += all->buckets[i];
	}
}

static void
measure_latency(const struct side *side, struct result *result)
{
	static const double fractions[NB_LATENCIES] = {0.5, 0.99, 0.999, 1};
	const struct test *test = side->plan->test;
	unsigned int legs = test->kind == TEST_LATENCY && test->echoed ? 2 : 1;
	struct histogram all = {0};

	for (unsigned int i = 0; i < side->host->nb_workers; i++)
		histogram_merge(&all, &side->lanes[i]->latency);
	for (unsigned int i = 0; i < NB_LATENCIES; i++)
		result->latency_ns[i] = cycles_to_ns(histogram_quantile(&all, fractions[i])) / legs;
	fill_bins(&all, legs, result->latency_bins);
}

static void
measure_rate(const struct side *side, struct result *result)
{
	uint64_t start_tsc = UINT64_MAX, end_tsc = 0;

	for (unsigned int i = 0; i < side->host->nb_workers; i++) {
		const struct lane *lane = side->lanes[i];

		result->messages += lane->nb_done;
		if (side->plan->with_frames)
			result->frames += lane->frames->nb_done;
		start_tsc = RTE_MIN(start_tsc, lane->start_tsc);
		end_tsc = RTE_MAX(end_tsc, lane->end_tsc);
	}
	result->elapsed_ns = cycles_to_ns(end_tsc - start_tsc);
}

struct result
result_of_side(const struct side *side)
{
	struct result result = {0};

	for (unsigned int i = 0; i < side->host->nb_workers; i++) {
		const struct lane *lane = side->lanes[i];

		if (result.errors == 0 && lane->nb_errors != 0)
			print_error("%s: %s", side->plan->test->name, lane->first_error);
		result.errors += lane->nb_errors;
		result.verified += lane->nb_verified;
	}
	if (side->role == side->plan->test->initiator) {
		measure_rate(side, &result);
		measure_latency(side, &result);
	}
	return result;
}

void
result_add(struct result *sum, const struct result *part)
{
	sum->messages += part->messages;
	sum->elapsed_ns += part->elapsed_ns;
	sum->verified += part->verified;
	sum->errors += part->errors;
	sum->retransmits += part->retransmits;
	sum->frames += part->frames;
	for (unsigned int i = 0; i < NB_LATENCIES; i++)
		sum->latency_ns[i] += part->latency_ns[i];
}

int
result_judge(struct result *result, const struct plan *plan)
{
	uint64_t arrivals = result->messages * (plan->test->echoed ? 2 : 1);

	if (result->errors != 0)
		return STATUS_FAILED;
	if (plan->verify && result->verified < arrivals) {
		result->errors = arrivals - result->verified;
		return failure("%s: %" PRIu64 " messages completed and never arrived",
			       plan->test->name, result->errors);
	}
	return STATUS_OK;
}

uint64_t
host_retransmits(const struct host *host)
{
	struct rte_rdma_stats stats = {0};

	rte_rdma_stats_get(host->dev_id, &stats);
	return stats.retransmits;
}
