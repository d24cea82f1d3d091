/* SPDX-License-Identifier: BSD-3-Clause */

/* Telling when a side has finished, failed or stalled, and showing its progress. */

#include <rte_cycles.h>

#include "base/clock.h"
#include "run/report.h"
#include "run/run.h"
#include "run/watch.h"

#define COUNTS_PER_S 10

static unsigned int
count_lanes(const struct side *side, enum lane_state state)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < side->host->nb_workers; i++)
		count += __atomic_load_n(&side->lanes[i]->state, __ATOMIC_RELAXED) == state;
	return count;
}

static uint64_t
count_messages(const struct side *side)
{
	uint64_t messages = 0;

	for (unsigned int i = 0; i < side->host->nb_workers; i++)
		messages += __atomic_load_n(&side->lanes[i]->nb_done, __ATOMIC_RELAXED);
	return messages;
}

/* The QPs' own counts leave out other clients' runs, but not every device has them. */
static uint64_t
count_retransmits(const struct side *side)
{
	struct rte_rdma_stats of_device = {0};
	uint64_t sum = 0;

	if ((side->host->info.capabilities & RTE_RDMA_CAPA_QP_STATS) == 0) {
		rte_rdma_stats_get(side->host->dev_id, &of_device);
		return of_device.retransmits;
	}
	for (unsigned int i = 0; i < side->host->nb_workers; i++) {
		for (uint32_t j = 0; j < side->lanes[i]->nb_flows; j++) {
			struct rte_rdma_qp_stats of_qp = {0};

			rte_rdma_qp_stats_get(side->lanes[i]->flows[j].qp, &of_qp);
			sum += of_qp.retransmits;
		}
	}
	return sum;
}

struct watch
watch_begin(struct side *side, bool shows_progress)
{
	return (struct watch){
		.side = side,
		.shows_progress = shows_progress,
		.give_up = UINT64_MAX,
		.retransmits_before = count_retransmits(side),
	};
}

/* A peer's NIC goes on acknowledging after its program has hung, so no request fails. */
static bool
has_stalled(struct watch *watch, uint64_t now)
{
	const struct plan *plan = watch->side->plan;

	/* Frames have a limit of their own, and a forwarder may well be idle. */
	if (plan->test->kind == TEST_FRAMES || now < watch->next_count || watch->stalled)
		return watch->stalled;

	uint64_t messages = count_messages(watch->side);

	watch->next_count = now + rte_get_tsc_hz() / COUNTS_PER_S;
	if (messages != watch->messages_at_last_progress)
		watch->last_progress = now;
	watch->stalled = now - watch->last_progress > ns_to_cycles(plan->timeout_ns);
	watch->messages_at_last_progress = messages;
	return watch->stalled;
}

static void
show_progress(struct watch *watch, uint64_t now)
{
	uint64_t hz = rte_get_tsc_hz();

	/* An initiator's first lane is on this lcore. */
	if (now - watch->last_line < hz || now >= watch->side->lanes[0]->stop_tsc)
		return;

	uint64_t messages = count_messages(watch->side);

	report_progress(watch->side->plan, (double)(now - watch->start) / (double)hz,
			messages - watch->messages_at_last_line,
			(double)(now - watch->last_line) / (double)hz);
	watch->last_line = now;
	watch->messages_at_last_line = messages;
}

void
watch_stop(struct watch *watch)
{
	if (watch->give_up != UINT64_MAX)
		return;
	watch->give_up = rte_rdtsc() + INTERRUPT_GRACE_S * rte_get_tsc_hz();
	watch->shows_progress = false;
	for (unsigned int i = 0; i < watch->side->host->nb_workers; i++)
		__atomic_store_n(&watch->side->lanes[i]->cut_short, true, __ATOMIC_RELAXED);
}

enum verdict
watch_look(struct watch *watch)
{
	const struct side *side = watch->side;
	uint64_t now = rte_rdtsc();

	if (watch->start == 0)
		watch->start = watch->last_line = watch->last_progress = now;
	if (count_lanes(side, LANE_FAILED) != 0)
		return WATCH_BROKEN;
	if (!side_initiates(side) || count_lanes(side, LANE_RUNNING) == 0)
		return WATCH_FINISHED;
	if (interrupted())
		watch_stop(watch);
	if (now >= watch->give_up || has_stalled(watch, now))
		return WATCH_BROKEN;
	if (watch->shows_progress)
		show_progress(watch, now);
	return WATCH_RUNNING;
}

struct result
watch_end(struct watch *watch)
{
	const struct side *side = watch->side;

	run_finish(side);
	for (unsigned int i = 0; watch->stalled && i < side->host->nb_workers; i++)
		if (side->lanes[i]->state == LANE_RUNNING)
			lane_fail_stalled(side->lanes[i]);

	struct result result = result_of_side(side);
	uint64_t retransmits = count_retransmits(side);

	/* The shell can clear a device's counters meanwhile. */
	result.retransmits = retransmits - RTE_MIN(watch->retransmits_before, retransmits);
	return result;
}
