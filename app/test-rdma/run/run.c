/* SPDX-License-Identifier: BSD-3-Clause */

/* The loop of each lcore, and its supervision by the main one. */

#include <sched.h>

#include <rte_cycles.h>
#include <rte_launch.h>
#include <rte_lcore.h>

#include "base/clock.h"
#include "run/frames.h"
#include "run/report.h"
#include "run/run.h"

/* An lcore looks at the clock and at what other lcores write only after this many rounds. */
#define ROUNDS_PER_LOOK 64
#define COUNTS_PER_S 10

enum phase {
	PHASE_GATHER,
	PHASE_MEASURE,
	PHASE_DRAIN, /* Messages in flight complete, and no more start. */
	PHASE_OVER,
};

/* The main lcore's own. Times are in TSC cycles. */
struct supervisor {
	struct channel *channel;
	uint64_t start;
	uint64_t stop;
	uint64_t give_up;
	uint64_t next_look;
	uint64_t last_line;
	uint64_t messages_at_last_line;
	uint64_t next_count;
	uint64_t last_progress;
	uint64_t messages_at_last_progress;
	bool stalled;
};

struct run {
	struct side *initiator;
	struct side *target;
	enum phase phase;
	unsigned int nb_ready;
	struct supervisor supervisor __rte_cache_aligned;
};

/* What one lcore runs: a lane of one side, or of both if it is the only lcore. */
struct share {
	struct lane *initiator;
	struct lane *target;
};

static struct lane *
lane_on(const struct side *side, unsigned int lcore)
{
	for (unsigned int i = 0; side != NULL && i < side->host->nb_workers; i++)
		if (side->host->lcores[i] == lcore)
			return side->lanes[i];
	return NULL;
}

static unsigned int
count_lanes(const struct side *side, enum lane_state state)
{
	unsigned int count = 0;

	for (unsigned int i = 0; side != NULL && i < side->host->nb_workers; i++)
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

/* A peer's NIC goes on acknowledging after its program has hung, so no request fails. */
static bool
has_stalled(struct run *run, uint64_t now)
{
	struct supervisor *supervisor = &run->supervisor;
	const struct plan *plan = run->initiator->plan;

	/* Frames have a limit of their own, and a forwarder may well be idle. */
	if (plan->test->kind == TEST_FRAMES || now < supervisor->next_count)
		return false;

	uint64_t messages = count_messages(run->initiator);

	supervisor->next_count = now + rte_get_tsc_hz() / COUNTS_PER_S;
	if (messages != supervisor->messages_at_last_progress)
		supervisor->last_progress = now;
	supervisor->stalled = now - supervisor->last_progress > ns_to_cycles(plan->timeout_ns);
	supervisor->messages_at_last_progress = messages;
	return supervisor->stalled;
}

static void
fail_stalled(struct side *side)
{
	for (unsigned int i = 0; i < side->host->nb_workers; i++) {
		struct lane *lane = side->lanes[i];

		if (lane->state == LANE_RUNNING)
			lane_fail_stalled(lane);
	}
}

static void
show_progress(struct run *run, uint64_t now)
{
	struct supervisor *supervisor = &run->supervisor;
	uint64_t hz = rte_get_tsc_hz();

	if (now - supervisor->last_line < hz || now >= supervisor->stop)
		return;

	uint64_t messages = count_messages(run->initiator);

	report_progress(run->initiator->plan, (double)(now - supervisor->start) / (double)hz,
			messages - supervisor->messages_at_last_line,
			(double)(now - supervisor->last_line) / (double)hz);
	supervisor->last_line = now;
	supervisor->messages_at_last_line = messages;
}

static enum phase
next_phase(struct run *run, uint64_t now)
{
	struct supervisor *supervisor = &run->supervisor;

	if (count_lanes(run->initiator, LANE_FAILED) + count_lanes(run->target, LANE_FAILED) != 0)
		return PHASE_OVER;
	if (supervisor->channel != NULL && channel_has_news(supervisor->channel))
		return PHASE_OVER;
	if (run->initiator == NULL)
		return interrupted() ? PHASE_OVER : PHASE_MEASURE;
	if (interrupted() && supervisor->give_up == UINT64_MAX) {
		supervisor->stop = now;
		supervisor->give_up = now + INTERRUPT_GRACE_S * rte_get_tsc_hz();
	}
	if (count_lanes(run->initiator, LANE_RUNNING) == 0 || now >= supervisor->give_up ||
	    has_stalled(run, now))
		return PHASE_OVER;
	show_progress(run, now);
	return now < supervisor->stop ? PHASE_MEASURE : PHASE_DRAIN;
}

static void
supervise(struct run *run)
{
	uint64_t now = rte_rdtsc();

	if (now < run->supervisor.next_look)
		return;
	run->supervisor.next_look = now + rte_get_tsc_hz() / MS_PER_S;

	enum phase phase = next_phase(run, now);

	if (phase != run->phase)
		__atomic_store_n(&run->phase, phase, __ATOMIC_RELAXED);
}

static void
start_clock(struct run *run)
{
	struct supervisor *supervisor = &run->supervisor;
	uint64_t duration_ns = run->initiator != NULL ? run->initiator->plan->duration_ns : 0;

	supervisor->start = rte_rdtsc();
	supervisor->last_line = supervisor->start;
	supervisor->last_progress = supervisor->start;
	supervisor->stop =
		duration_ns != 0 ? supervisor->start + ns_to_cycles(duration_ns) : UINT64_MAX;
	supervisor->give_up = UINT64_MAX;
	__atomic_store_n(&run->phase, PHASE_MEASURE, __ATOMIC_RELAXED);
}

/* Wait until every lcore holds its workers, so that waking them is not measured. */
static void
gather(struct run *run, bool is_main)
{
	__atomic_add_fetch(&run->nb_ready, 1, __ATOMIC_RELAXED);
	if (is_main) {
		while (__atomic_load_n(&run->nb_ready, __ATOMIC_RELAXED) < rte_lcore_count())
			sched_yield();
		start_clock(run);
	}
	while (__atomic_load_n(&run->phase, __ATOMIC_RELAXED) == PHASE_GATHER)
		sched_yield();
}

static void
start_lane(struct lane *lane)
{
	if (lane == NULL)
		return;
	lane->start_tsc = rte_rdtsc();
	if (lane->frames != NULL)
		frames_start(lane);
	if (lane->role->start != NULL)
		lane->role->start(lane);
}

/* A lane that has ended keeps polling: other lanes' frames may pass through its worker. */
static inline unsigned int
poll_lane(struct lane *lane)
{
	unsigned int work = (unsigned int)rte_rdma_worker_poll(lane->worker);

	if (unlikely(lane->state != LANE_RUNNING))
		return work;
	if (lane->frames != NULL)
		work += frames_step(lane);
	return work + lane->role->step(lane);
}

static inline unsigned int
poll_share(const struct share *share)
{
	struct lane *initiator = share->initiator;
	unsigned int work = share->target != NULL ? poll_lane(share->target) : 0;

	if (initiator == NULL)
		return work;
	work += poll_lane(initiator);
	if (unlikely(initiator->nb_done == initiator->nb_started) &&
	    initiator->state == LANE_RUNNING) {
		if (initiator->end_tsc == 0)
			initiator->end_tsc = rte_rdtsc();
		if (initiator->frames == NULL || frames_finish(initiator))
			__atomic_store_n(&initiator->state, LANE_FINISHED, __ATOMIC_RELAXED);
	}
	return work;
}

static void
finish_share(const struct share *share)
{
	if (share->initiator != NULL && share->initiator->end_tsc == 0)
		share->initiator->end_tsc = rte_rdtsc();
	/* A message can complete at the initiator before the target has looked at it. */
	if (share->target != NULL && share->target->state == LANE_RUNNING)
		share->target->role->step(share->target);
}

static void
hold_share(const struct share *share, bool hold)
{
	struct lane *const lanes[] = {share->initiator, share->target};

	for (size_t i = 0; i < RTE_DIM(lanes); i++) {
		if (lanes[i] != NULL && hold)
			rte_rdma_worker_acquire(lanes[i]->worker);
		else if (lanes[i] != NULL)
			rte_rdma_worker_release(lanes[i]->worker);
	}
}

static struct share
share_of(const struct run *run, unsigned int lcore)
{
	return (struct share){lane_on(run->initiator, lcore), lane_on(run->target, lcore)};
}

static int
run_lcore(void *arg)
{
	struct run *run = arg;
	const struct share share = share_of(run, rte_lcore_id());
	bool is_main = rte_lcore_id() == rte_get_main_lcore();
	unsigned int nb_idle_rounds = 0;
	enum phase phase;

	hold_share(&share, true);
	gather(run, is_main);
	start_lane(share.target);
	start_lane(share.initiator);
	while ((phase = __atomic_load_n(&run->phase, __ATOMIC_RELAXED)) != PHASE_OVER) {
		if (share.initiator != NULL)
			share.initiator->stopping = phase == PHASE_DRAIN;
		for (unsigned int i = 0; i < ROUNDS_PER_LOOK; i++)
			yield_when_idle(&nb_idle_rounds, poll_share(&share));
		if (is_main)
			supervise(run);
	}
	finish_share(&share);
	hold_share(&share, false);
	return 0;
}

static void
hold_all(const struct run *run, bool hold)
{
	unsigned int lcore;

	RTE_LCORE_FOREACH(lcore) {
		const struct share share = share_of(run, lcore);

		hold_share(&share, hold);
	}
}

void
run_sides(struct side *initiator, struct side *target, struct channel *channel)
{
	struct run run = {.initiator = initiator, .target = target, .supervisor.channel = channel};

	hold_all(&run, false);
	rte_eal_mp_remote_launch(run_lcore, &run, CALL_MAIN);
	rte_eal_mp_wait_lcore();
	hold_all(&run, true);
	if (initiator != NULL && run.supervisor.stalled)
		fail_stalled(initiator);
}
