/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The bandwidth tests. The streamer keeps each QP full, a burst at a time: only the last request
 * of a burst is signalled, and its completion posts the next. Unless the data is verified, the
 * same prebuilt burst is posted again and again.
 */

#include <rte_errno.h>

#include "run/lane.h"
#include "tests/roles.h"

static uint32_t
nb_unverified_slots(const struct plan *plan)
{
	uint64_t fit = STREAM_SPAN / plan_stride(plan) / plan->qps;

	return (uint32_t)RTE_MAX(RTE_MIN(fit, (uint64_t)plan->burst), UINT64_C(1));
}

static struct needs
streamer_needs(const struct plan *plan)
{
	struct needs needs = {.send_depth = plan->depth};

	if (plan_fetches(plan))
		needs.nb_slots = plan->verify ? plan->depth : nb_unverified_slots(plan);
	return needs;
}

static void
build_repeated_burst(const struct lane *lane, struct flow *flow)
{
	uint32_t nb_sources = nb_unverified_slots(&lane->plan);

	for (uint32_t i = 0; i < lane->plan.burst; i++)
		flow_build_request(lane, flow, i, i % nb_sources * lane->stride,
				   &flow->send_wrs[i]);
	flow->send_wrs[lane->plan.burst - 1].flags |= RTE_RDMA_WR_F_SIGNAL;
}

static void
build_verified_burst(const struct lane *lane, const struct flow *flow, struct rte_rdma_send_wr *wrs,
		     uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		uint64_t message = flow->nb_started + i;

		flow_build_request(lane, flow, message, pattern_offset(flow->index, message),
				   &wrs[i]);
		/* Only immediate data tells the target that a write is there to check. */
		if (wrs[i].opcode == RTE_RDMA_OP_WRITE)
			wrs[i].flags |= RTE_RDMA_WR_F_IMM;
	}
	wrs[count - 1].flags |= RTE_RDMA_WR_F_SIGNAL;
}

static inline void
post_burst(struct lane *lane, struct flow *flow)
{
	uint64_t burst = lane->plan.burst;
	uint16_t count = (uint16_t)RTE_MIN(flow->quota - flow->nb_started, burst);

	if (unlikely(count == 0 || lane->stopping))
		return;

	/* A short last burst is the end of the array, where the signalled request is. */
	struct rte_rdma_send_wr *wrs = flow->send_wrs + burst - count;

	if (lane->plan.verify)
		build_verified_burst(lane, flow, wrs, count);
	if (unlikely(rte_rdma_post_send(flow->qp, wrs, count) != count))
		lane_fail(lane, "cannot post a request: %s", rte_strerror(rte_errno));
	flow->nb_started += count;
	lane->nb_started += count;
}

static void
streamer_start(struct lane *lane)
{
	for (uint32_t i = 0; i < lane->nb_flows; i++) {
		build_repeated_burst(lane, &lane->flows[i]);
		for (uint32_t posted = 0; posted < lane->plan.depth; posted += lane->plan.burst)
			post_burst(lane, &lane->flows[i]);
	}
}

static inline void
retire_burst(struct lane *lane, struct flow *flow)
{
	uint64_t count = RTE_MIN(flow->nb_started - flow->nb_done, (uint64_t)lane->plan.burst);

	if (lane->plan.verify && plan_fetches(&lane->plan))
		for (uint64_t i = 0; i < count; i++)
			flow_verify(lane, flow, flow->nb_done + i);
	flow->nb_done += count;
	lane_count_done(lane, count);
}

static unsigned int
streamer_step(struct lane *lane)
{
	struct rte_rdma_completion completions[COMPLETION_BURST];
	uint16_t count = rte_rdma_cq_poll(lane->cq, completions, COMPLETION_BURST);

	for (uint16_t i = 0; i < count; i++) {
		if (lane_succeeded(lane, &completions[i])) {
			retire_burst(lane, completions[i].qp_user);
			post_burst(lane, completions[i].qp_user);
		}
	}
	return count;
}

const struct role streamer = {streamer_needs, streamer_start, streamer_step};

static struct needs
sink_needs(const struct plan *plan)
{
	if (plan_fetches(plan))
		return (struct needs){.nb_slots = plan->test->opcode == RTE_RDMA_OP_READ ? 0 : 1};
	if (!plan->verify)
		return (struct needs){
			.nb_slots = nb_unverified_slots(plan),
			.receives = plan->test->opcode == RTE_RDMA_OP_SEND,
		};
	/*
	 * A receive is replaced only after its message was checked, which keeps the streamer off
	 * that slot. A write needs no receive until its last packet, hence one slot more.
	 */
	return (struct needs){.nb_slots = plan->depth + plan->burst + 1, .receives = true};
}

static unsigned int
sink_step(struct lane *lane)
{
	struct rte_rdma_completion completions[COMPLETION_BURST];
	unsigned int total = 0;
	uint16_t count;

	/* Take them all, so that the next poll of the worker finds enough receives. */
	do {
		count = rte_rdma_cq_poll(lane->cq, completions, COMPLETION_BURST);
		for (uint16_t i = 0; i < count; i++)
			if (lane_succeeded(lane, &completions[i]))
				flow_take_received(lane, completions[i].qp_user, &completions[i]);
		total += count;
	} while (count == COMPLETION_BURST && lane->state == LANE_RUNNING);
	return total;
}

const struct role sink = {sink_needs, NULL, sink_step};
