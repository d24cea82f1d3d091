/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The bandwidth tests on RC. The streamer keeps each QP full, a burst at a time: only every nth
 * request is signalled, and its completion makes room for more. Unless the data is verified, the
 * same prebuilt burst is posted again and again.
 */

#include <rte_errno.h>

#include "run/receives.h"
#include "tests/roles.h"

static struct needs
streamer_needs(const struct plan *plan)
{
	struct needs needs = {.send_depth = plan->depth};

	if (plan_fetches(plan))
		needs.nb_slots = plan->verify ? plan->depth : plan_unverified_slots(plan);
	return needs;
}

static void
rebuild_burst(const struct lane *lane, const struct flow *flow, struct rte_rdma_send_wr *wrs,
	      uint16_t count)
{
	uint64_t nb_unsignalled = flow->nb_started % lane->cq_mod;

	for (uint16_t i = 0; i < count; i++) {
		uint64_t message = flow->nb_started + i;

		if (lane->plan.verify)
			flow_build_request(lane, flow, message,
					   pattern_offset(flow->index, message), &wrs[i]);
		wrs[i].flags = lane->request_flags;
		/* Only immediate data tells the target that a write is there to check. */
		if (lane->plan.verify && wrs[i].opcode == RTE_RDMA_OP_WRITE)
			wrs[i].flags |= RTE_RDMA_WR_F_IMM;
		if (++nb_unsignalled == lane->cq_mod || message + 1 == flow->quota) {
			wrs[i].flags |= RTE_RDMA_WR_F_SIGNAL;
			nb_unsignalled = 0;
		}
	}
}

static inline void
post(struct lane *lane, struct flow *flow, const struct rte_rdma_send_wr *wrs, uint16_t count)
{
	flow->nb_started += count;
	lane->nb_started += count;
	if (unlikely(rte_rdma_post_send(flow->qp, wrs, count) != count))
		lane_fail(lane, "cannot post a request: %s", rte_strerror(rte_errno));
}

static inline bool
repeats_one_burst(const struct lane *lane)
{
	return !lane->plan.verify && lane->cq_mod == lane->plan.burst;
}

static void
post_burst(struct lane *lane, struct flow *flow, uint16_t count)
{
	/* A short last burst is the end of the array, where the signalled request is. */
	struct rte_rdma_send_wr *wrs = flow->send_wrs + lane->plan.burst - count;

	if (!repeats_one_burst(lane))
		rebuild_burst(lane, flow, wrs, count);
	post(lane, flow, wrs, count);
}

static void
fill_queue(struct lane *lane, struct flow *flow)
{
	/* The last request has to be a signalled one. */
	if (unlikely(lane->stopping))
		flow->quota =
			RTE_MIN(flow->quota, RTE_ALIGN_MUL_CEIL(flow->nb_started, lane->cq_mod));

	uint64_t room = flow->nb_done + lane->plan.depth - flow->nb_started;

	do {
		uint64_t count =
			RTE_MIN(flow->quota - flow->nb_started, (uint64_t)lane->plan.burst);

		/* Wait for room for a whole burst, unless no completion is due to make it. */
		if (unlikely(count > room))
			count = lane->plan.depth - room < lane->cq_mod ? room : 0;
		if (unlikely(count == 0))
			return;
		post_burst(lane, flow, (uint16_t)count);
		room -= count;
	} while (room != 0);
}

static void
streamer_start(struct lane *lane)
{
	for (struct flow *flow = lane->flows; flow < lane->flows + lane->nb_flows; flow++) {
		flow_build_repeated_burst(lane, flow);
		flow->send_wrs[lane->plan.burst - 1].flags |= RTE_RDMA_WR_F_SIGNAL;
		fill_queue(lane, flow);
	}
}

static __rte_noinline void
retire_and_fill(struct lane *lane, struct flow *flow)
{
	uint64_t count = RTE_MIN(flow->nb_started - flow->nb_done, (uint64_t)lane->cq_mod);

	if (lane->plan.verify && plan_fetches(&lane->plan))
		for (uint64_t i = 0; i < count; i++)
			flow_verify(lane, flow, flow->nb_done + i);
	flow->nb_done += count;
	lane_count_done(lane, count);
	fill_queue(lane, flow);
}

static __rte_always_inline void
take_sent(struct lane *lane, struct flow *flow)
{
	uint32_t burst = lane->plan.burst;

	if (unlikely(!repeats_one_burst(lane) || lane->stopping ||
		     flow->quota - flow->nb_started < burst)) {
		retire_and_fill(lane, flow);
		return;
	}
	flow->nb_done += burst;
	lane_count_done(lane, burst);
	post(lane, flow, flow->send_wrs, (uint16_t)burst);
}

static __rte_always_inline unsigned int
take_completions(struct lane *lane, bool sends, bool receives)
{
	struct rte_rdma_completion completions[COMPLETION_BURST];
	unsigned int total = 0;
	uint16_t count;

	/* A receiver takes them all, so that the next poll of the worker finds enough receives. */
	do {
		count = rte_rdma_cq_poll(lane->cq, completions, COMPLETION_BURST);
		for (const struct rte_rdma_completion *at = completions; at < completions + count;
		     at++) {
			if (!lane_succeeded(lane, at))
				continue;
			if (receives && (!sends || completion_is_receive(at)))
				flow_take_received(lane, at->qp_user, at);
			else
				take_sent(lane, at->qp_user);
		}
		total += count;
	} while (receives && count == COMPLETION_BURST && lane->state != LANE_FAILED &&
		 total < lane->cq_depth);
	return total;
}

static unsigned int
streamer_step(struct lane *lane)
{
	return take_completions(lane, true, false);
}

static const struct role streamer = {streamer_needs, streamer_start, streamer_step};

static struct needs
sink_needs(const struct plan *plan)
{
	uint32_t recv_depth = plan->depth + plan->burst;

	if (plan_fetches(plan))
		return (struct needs){.nb_slots = plan->test->opcode == RTE_RDMA_OP_READ ? 0 : 1};
	if (!plan->verify)
		return (struct needs){
			.nb_slots = plan_unverified_slots(plan),
			.recv_depth = plan->test->opcode == RTE_RDMA_OP_SEND ? recv_depth : 0,
		};
	/*
	 * A receive is replaced only after its message was checked, which keeps the streamer off
	 * that slot. A write needs no receive until its last packet, hence one slot more.
	 */
	return (struct needs){.nb_slots = recv_depth + 1, .recv_depth = recv_depth};
}

static unsigned int
sink_step(struct lane *lane)
{
	return take_completions(lane, false, true);
}

const struct role sink = {sink_needs, NULL, sink_step};

/* Data either comes by the end's own requests or by the peer's, so one set of slots will do. */
static struct needs
duplex_needs(const struct plan *plan)
{
	struct needs needs = plan_fetches(plan) ? streamer_needs(plan) : sink_needs(plan);

	needs.send_depth = plan->depth;
	return needs;
}

static unsigned int
duplex_step(struct lane *lane)
{
	return take_completions(lane, true, true);
}

static const struct role duplex = {duplex_needs, streamer_start, duplex_step};

const struct roles stream_roles = {{&streamer, &sink}, &duplex};
