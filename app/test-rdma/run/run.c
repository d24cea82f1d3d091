/* SPDX-License-Identifier: BSD-3-Clause */

/* The loop of each lcore. */

#include <sched.h>

#include <rte_cycles.h>
#include <rte_launch.h>
#include <rte_lcore.h>

#include "base/clock.h"
#include "run/frames.h"
#include "run/run.h"

/* An lcore looks at the clock and at what other lcores write only after this many rounds. */
#define ROUNDS_PER_LOOK 64

enum phase {
	PHASE_GATHER,
	PHASE_RUN,
	PHASE_OVER,
};

struct run {
	struct side *const *sides;
	unsigned int nb_sides;
	bool (*goes_on)(void *arg);
	void *arg;
	bool times_cpu;
	enum phase phase;
	unsigned int nb_ready;
};

/* What one lcore runs: the lanes of one worker, or of two if it is the only lcore. */
struct share {
	struct lane *first;
	struct lane *second;
};

static void
add_to_share(struct share *share, struct lane *lane)
{
	bool is_first = share->first == NULL || share->first->worker == lane->worker;
	struct lane **list = is_first ? &share->first : &share->second;

	lane->next_on_worker = *list;
	if (*list != NULL)
		lane->shared_worker = (*list)->shared_worker = true;
	*list = lane;
}

static struct share
share_of(const struct run *run, unsigned int lcore)
{
	struct share share = {0};

	for (unsigned int i = 0; i < run->nb_sides; i++) {
		const struct side *side = run->sides[i];

		for (unsigned int j = 0; j < side->host->nb_workers; j++)
			if (side->host->lcores[j] == lcore)
				add_to_share(&share, side->lanes[j]);
	}
	return share;
}

static uint64_t
quota_of(const struct plan *plan, const struct flow *flow)
{
	return flow->nb_done + plan->iterations / plan->qps +
	       (flow->index < plan->iterations % plan->qps ? 1 : 0);
}

/* Begin the warm-up, or what is measured. */
static void
begin_stage(struct lane *lane, bool warming)
{
	const struct plan *plan = &lane->plan;
	uint64_t ns = warming ? plan->warmup_ns : plan->duration_ns;

	for (struct flow *flow = lane->flows; flow < lane->flows + lane->nb_flows; flow++)
		flow->quota = warming || plan->iterations == 0 ? UINT64_MAX : quota_of(plan, flow);
	lane->warming = warming;
	lane->stopping = false;
	lane->nb_warm = lane->nb_done;
	lane->latency = (struct histogram){0};
	lane->start_tsc = rte_rdtsc();
	lane->stop_tsc = ns != 0 ? lane->start_tsc + ns_to_cycles(ns) : UINT64_MAX;
	if (lane->role->start != NULL)
		lane->role->start(lane);
}

static unsigned int
step_with_frames(struct lane *lane)
{
	unsigned int work = frames_step(lane);

	return work + lane->role->step(lane);
}

static void
start_lanes(struct lane *lane)
{
	for (; lane != NULL; lane = lane->next_on_worker) {
		if (lane->started)
			continue;
		lane->started = true;
		if (lane->state == LANE_RUNNING)
			lane->step = lane->frames != NULL ? step_with_frames : lane->role->step;
		/* An end that starts no messages never sees the last of them done. */
		if (!lane->initiates)
			lane->nb_started = UINT64_MAX;
		if (lane->frames != NULL)
			frames_start(lane);
		begin_stage(lane, lane->initiates && lane->plan.warmup_ns != 0);
		lane->busy_cycles += rte_rdtsc() - lane->start_tsc;
	}
}

/* None of the lane's messages is in flight. */
static __rte_noinline void
end_stage(struct lane *lane)
{
	if (lane->state != LANE_RUNNING)
		return;
	if (lane->warming && !__atomic_load_n(&lane->cut_short, __ATOMIC_RELAXED)) {
		begin_stage(lane, false);
		return;
	}
	if (lane->end_tsc == 0)
		lane->end_tsc = rte_rdtsc();
	if (lane->frames == NULL || frames_finish(lane))
		lane_end(lane, LANE_FINISHED);
}

static __rte_always_inline unsigned int
step_lane(struct lane *lane)
{
	unsigned int work = lane->step(lane);

	if (unlikely(lane->nb_done == lane->nb_started))
		end_stage(lane);
	return work;
}

/* A lane that has ended keeps polling: other lanes' frames may pass through its worker. */
static __rte_always_inline unsigned int
poll_lanes(struct lane *first, bool times_cpu)
{
	if (first == NULL)
		return 0;

	uint64_t start = times_cpu ? rte_rdtsc() : 0;
	unsigned int work = (unsigned int)rte_rdma_worker_poll(first->worker);

	for (struct lane *lane = first; lane != NULL; lane = lane->next_on_worker)
		work += step_lane(lane);
	if (times_cpu && work != 0)
		first->busy_cycles += rte_rdtsc() - start;
	return work;
}

static __rte_always_inline void
poll_share(const struct share share, unsigned int *nb_idle_rounds, bool times_cpu)
{
	for (unsigned int i = 0; i < ROUNDS_PER_LOOK; i++) {
		unsigned int work = poll_lanes(share.first, times_cpu);

		yield_when_idle(nb_idle_rounds, work + poll_lanes(share.second, times_cpu));
	}
}

static void
tell_time(struct lane *lane, uint64_t now)
{
	for (; lane != NULL; lane = lane->next_on_worker)
		lane->stopping = now >= lane->stop_tsc ||
				 __atomic_load_n(&lane->cut_short, __ATOMIC_RELAXED);
}

/* Wait until every lcore holds its workers, so that waking them is not measured. */
static void
gather(struct run *run, bool is_main)
{
	__atomic_add_fetch(&run->nb_ready, 1, __ATOMIC_RELAXED);
	if (is_main) {
		while (__atomic_load_n(&run->nb_ready, __ATOMIC_RELAXED) < rte_lcore_count())
			sched_yield();
		__atomic_store_n(&run->phase, PHASE_RUN, __ATOMIC_RELAXED);
	}
	while (__atomic_load_n(&run->phase, __ATOMIC_RELAXED) == PHASE_GATHER)
		sched_yield();
}

static void
hold_share(const struct share share, bool hold)
{
	struct lane *const lanes[] = {share.first, share.second};

	for (size_t i = 0; i < RTE_DIM(lanes); i++) {
		if (lanes[i] != NULL && hold)
			rte_rdma_worker_acquire(lanes[i]->worker);
		else if (lanes[i] != NULL)
			rte_rdma_worker_release(lanes[i]->worker);
	}
}

static int
run_lcore(void *arg)
{
	struct run *run = arg;
	const struct share share = share_of(run, rte_lcore_id());
	uint64_t next_call = rte_lcore_id() == rte_get_main_lcore() ? 0 : UINT64_MAX;
	unsigned int nb_idle_rounds = 0;

	hold_share(share, true);
	gather(run, next_call == 0);
	start_lanes(share.first);
	start_lanes(share.second);
	do {
		if (run->times_cpu)
			poll_share(share, &nb_idle_rounds, true);
		else
			poll_share(share, &nb_idle_rounds, false);

		uint64_t now = rte_rdtsc();

		tell_time(share.first, now);
		tell_time(share.second, now);
		if (now < next_call)
			continue;
		next_call = now + rte_get_tsc_hz() / MS_PER_S;
		if (!run->goes_on(run->arg))
			__atomic_store_n(&run->phase, PHASE_OVER, __ATOMIC_RELAXED);
	} while (__atomic_load_n(&run->phase, __ATOMIC_RELAXED) != PHASE_OVER);
	hold_share(share, false);
	return 0;
}

static void
hold_all(const struct run *run, bool hold)
{
	unsigned int lcore;

	RTE_LCORE_FOREACH(lcore)
		hold_share(share_of(run, lcore), hold);
}

void
run_sides(struct side *const *sides, unsigned int nb_sides, bool (*goes_on)(void *arg), void *arg)
{
	struct run run = {.sides = sides, .nb_sides = nb_sides, .goes_on = goes_on, .arg = arg};

	for (unsigned int i = 0; i < nb_sides; i++)
		run.times_cpu |= sides[i]->plan->times_cpu;
	hold_all(&run, false);
	rte_eal_mp_remote_launch(run_lcore, &run, CALL_MAIN);
	rte_eal_mp_wait_lcore();
	hold_all(&run, true);
}

void
run_step(const struct side *side)
{
	for (unsigned int i = 0; i < side->host->nb_workers; i++)
		if (side->lanes[i]->started)
			step_lane(side->lanes[i]);
}

void
run_finish(const struct side *side)
{
	for (unsigned int i = 0; i < side->host->nb_workers; i++) {
		struct lane *lane = side->lanes[i];

		if (lane->end_tsc == 0)
			lane->end_tsc = rte_rdtsc();
		/* A message can complete at its sender before this end has looked at it. */
		if (lane->state != LANE_FAILED && (!lane->initiates || lane->plan.bidirectional))
			lane->role->step(lane);
	}
}
