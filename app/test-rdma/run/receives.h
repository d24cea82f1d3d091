/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_RECEIVES_H
#define TESTRDMA_RUN_RECEIVES_H

/*
 * Keeping a flow's receive queue, or its lane's SRQ, full. The user word of a receive says how far
 * its buffer is from lane->pattern.
 */

#include "run/lane.h"

/* The receives that the lane's SRQ holds. */
uint32_t lane_srq_depth(const struct lane *lane, uint32_t max_depth);

/* Post the flow's first receives, or its share of the SRQ's. */
void flow_start_receives(struct lane *lane, struct flow *flow, uint32_t max_depth);

void flow_replace_receives(struct lane *lane, struct flow *flow,
			   const struct rte_rdma_completion *last);

/* Finish with a receive. The device gets them back a burst at a time. */
static inline void
flow_release_receive(struct lane *lane, struct flow *flow,
		     const struct rte_rdma_completion *completion)
{
	if (flow->nb_receives - ++flow->nb_received == lane->recv_low)
		flow_replace_receives(lane, flow, completion);
}

/* The same on RC, where the nth receive has the nth message. */
static inline void
flow_take_received(struct lane *lane, struct flow *flow,
		   const struct rte_rdma_completion *completion)
{
	if (lane->plan.verify)
		flow_verify_received(lane, flow, flow->nb_received, completion);
	flow_release_receive(lane, flow, completion);
}

#endif /* TESTRDMA_RUN_RECEIVES_H */
