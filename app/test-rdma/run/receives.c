/* SPDX-License-Identifier: BSD-3-Clause */

/* Posting receives. */

#include <rte_errno.h>

#include "run/receives.h"

static struct rte_rdma_recv_wr
receive_into(const struct lane *lane, uint8_t *slot)
{
	return (struct rte_rdma_recv_wr){
		.user = (uint64_t)(slot - lane->pattern),
		.addr = slot,
		.length = lane->plan.size + plan_headroom(&lane->plan),
	};
}

static void
fail_to_post(struct lane *lane)
{
	lane_fail(lane, "cannot post a receive: %s", rte_strerror(rte_errno));
}

static void
post_burst(struct lane *lane, struct flow *flow)
{
	uint16_t burst = (uint16_t)lane->plan.burst;

	for (uint16_t i = 0; lane->plan.verify && i < burst; i++)
		flow->recv_wrs[i] =
			receive_into(lane, flow_slot(lane, flow, flow->nb_receives + i));
	if (unlikely(rte_rdma_post_recv(flow->qp, flow->recv_wrs, burst) != burst))
		fail_to_post(lane);
	flow->nb_receives += burst;
}

static void
queue_shared(struct lane *lane, uint8_t *slot)
{
	const struct rte_rdma_recv_wr wr = receive_into(lane, slot);

	if (unlikely(rte_rdma_srq_queue(lane->srq, &wr, 1) != 1))
		fail_to_post(lane);
	if (++lane->nb_unsubmitted == lane->plan.burst) {
		rte_rdma_srq_submit(lane->srq);
		lane->nb_unsubmitted = 0;
	}
}

uint32_t
lane_srq_depth(const struct lane *lane, uint32_t max_depth)
{
	const struct plan *plan = &lane->plan;
	/* Only the want of a receive keeps an RC write off a slot that has yet to be compared. */
	bool paces = plan_is_reliable(plan) && plan->test->opcode == RTE_RDMA_OP_WRITE;
	uint32_t nb_shares = paces ? 1 : RTE_MIN(lane->nb_flows, max_depth / lane->recv_depth);

	return nb_shares * lane->recv_depth;
}

void
flow_start_receives(struct lane *lane, struct flow *flow, uint32_t max_depth)
{
	if (lane->srq == NULL) {
		for (uint32_t i = 0; i < lane->plan.burst; i++)
			flow->recv_wrs[i] = receive_into(lane, flow_slot(lane, flow, i));
		while (flow->nb_receives < lane->recv_depth)
			post_burst(lane, flow);
		return;
	}
	/* An SRQ's receives complete in any order, so each is replaced by itself. */
	flow->nb_receives = lane->recv_low + 1;
	if (flow - lane->flows < lane_srq_depth(lane, max_depth) / lane->recv_depth)
		for (uint32_t i = 0; i < lane->recv_depth; i++)
			queue_shared(lane, flow_slot(lane, flow, i));
}

void
flow_replace_receives(struct lane *lane, struct flow *flow, const struct rte_rdma_completion *last)
{
	if (lane->srq == NULL) {
		post_burst(lane, flow);
	} else {
		queue_shared(lane, lane->pattern + last->user);
		flow->nb_receives++;
	}
}
