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
		if (!side->lanes[i]->warming)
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
		uint64_t nb_warm = lane->warming ? lane->nb_done : lane->nb_warm;

		result->warm_messages += nb_warm;
		result->messages += lane->nb_done - nb_warm;
		if (side->plan->with_frames)
			result->frames += lane->frames->nb_done;
		/* A lane with no QP has nothing to warm up, and so starts early. */
		if (lane->warming || (lane->nb_flows == 0 && side->nb_flows != 0))
			continue;
		start_tsc = RTE_MIN(start_tsc, lane->start_tsc);
		end_tsc = RTE_MAX(end_tsc, lane->end_tsc);
	}
	result->elapsed_ns = end_tsc > start_tsc ? cycles_to_ns(end_tsc - start_tsc) : 0;
}

static uint64_t
measure_busy_ns(const struct side *side)
{
	uint64_t cycles = 0;

	for (unsigned int i = 0; i < side->host->nb_workers; i++) {
		if (side->lanes[i]->shared_worker)
			return BUSY_UNKNOWN;
		cycles += side->lanes[i]->busy_cycles;
	}
	return cycles_to_ns(cycles);
}

struct result
result_of_side(const struct side *side)
{
	struct result result = {.nb_ends = 1};

	for (unsigned int i = 0; i < side->host->nb_workers; i++) {
		const struct lane *lane = side->lanes[i];

		if (result.errors == 0 && lane->nb_errors != 0)
			print_error("%s: %s", side->plan->test->name, lane->first_error);
		result.errors += lane->nb_errors;
		result.verified += lane->nb_verified;
		result.arrived += lane->nb_arrived;
	}
	result.busy_ns[side->end] = measure_busy_ns(side);
	if (side_initiates(side))
		measure_rate(side, &result);
	if (side->end == END_INITIATOR) {
		measure_latency(side, &result);
		result.inlined = (side->lanes[0]->request_flags & RTE_RDMA_WR_F_INLINE) != 0;
	}
	return result;
}

void
result_add(struct result *sum, const struct result *part)
{
	sum->messages += part->messages;
	sum->warm_messages += part->warm_messages;
	sum->arrived += part->arrived;
	sum->elapsed_ns = RTE_MAX(sum->elapsed_ns, part->elapsed_ns);
	sum->verified += part->verified;
	sum->errors += part->errors;
	sum->retransmits += part->retransmits;
	sum->frames += part->frames;
	for (unsigned int i = 0; i < NB_LATENCIES; i++)
		sum->latency_ns[i] += part->latency_ns[i];
	for (unsigned int i = 0; i < NB_ENDS; i++)
		sum->busy_ns[i] += part->busy_ns[i];
	sum->inlined |= part->inlined;
	sum->nb_ends++;
}

void
result_add_peer(struct result *sum, const struct result *peer, const struct plan *plan)
{
	if (peer->errors != 0)
		print_error("%s: errors at the peer: %" PRIu64, plan->test->name, peer->errors);
	result_add(sum, peer);
}

int
result_judge(struct result *result, const struct plan *plan)
{
	bool never_answered = result->errors != 0 && result->messages == 0;

	result->knows_loss =
		!plan_is_reliable(plan) && result->nb_ends == NB_ENDS && !never_answered;
	if (result->knows_loss) {
		/* A run that was broken off has messages that arrived and never completed. */
		result->lost = result->messages - RTE_MIN(result->arrived, result->messages);
		result->messages = result->arrived;
	}

	uint64_t due = result->messages + (plan_is_reliable(plan) ? result->warm_messages : 0);
	uint64_t arrivals = due * (plan->test->echoed ? 2 : 1);

	if (result->errors != 0)
		return STATUS_FAILED;
	if (result->messages == 0 && result->lost != 0) {
		result->errors = result->lost;
		return failure("%s: all %" PRIu64 " messages were lost, though empty ones arrive; "
			       "try a lower --mtu or --size",
			       plan->test->name, result->lost);
	}
	if (plan->verify && result->verified < arrivals) {
		result->errors = arrivals - result->verified;
		return failure("%s: %" PRIu64 " messages completed and never arrived",
			       plan->test->name, result->errors);
	}
	return STATUS_OK;
}
