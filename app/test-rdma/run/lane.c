/* SPDX-License-Identifier: BSD-3-Clause */

/* Building a flow's requests, and verifying what arrives. */

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rte_errno.h>

#include "run/lane.h"

void
lane_error(struct lane *lane, const char *format, ...)
{
	va_list args;

	if (lane->nb_errors++ != 0)
		return;
	va_start(args, format);
	vsnprintf(lane->first_error, sizeof(lane->first_error), format, args);
	va_end(args);
}

void
lane_fail_completion(struct lane *lane, const struct rte_rdma_completion *completion)
{
	const struct flow *flow = completion->qp_user;
	char why[RTE_RDMA_EXPLANATION_SIZE] = "";

	/* Flushes only follow from the failure before them. */
	if (completion->status == RTE_RDMA_FLUSHED && lane->state == LANE_FAILED)
		return;
	rte_rdma_qp_explain(flow->qp, why, sizeof(why));
	if (completion->status == RTE_RDMA_RETRY_EXCEEDED) {
		lane->peer_lost = true;
		lane_fail(lane, "the peer stopped answering: %s", why);
	} else {
		lane_fail(lane, "a request failed (%s): %s",
			  rte_rdma_status_name(completion->status), why);
	}
}

void
lane_fail_stalled(struct lane *lane)
{
	char why[RTE_RDMA_EXPLANATION_SIZE] = "";

	for (uint32_t i = 0; i < lane->nb_flows && why[0] == '\0'; i++)
		if (lane->flows[i].nb_started != lane->flows[i].nb_done)
			rte_rdma_qp_explain(lane->flows[i].qp, why, sizeof(why));
	lane->peer_lost = true;
	lane_fail(lane, "no message completed in %g s (see --timeout). %s",
		  (double)lane->plan.timeout_ns / 1e9, why);
}

static uint64_t
flow_peer_slot(const struct lane *lane, const struct flow *flow, uint64_t message)
{
	uint64_t nb_slots = lane->peer.nb_slots;

	return lane->peer.slots_addr + (flow->index * nb_slots + message % nb_slots) * lane->stride;
}

void
flow_build_request(const struct lane *lane, const struct flow *flow, uint64_t message,
		   uint64_t offset, struct rte_rdma_send_wr *wr)
{
	*wr = (struct rte_rdma_send_wr){
		.opcode = lane->plan.test->opcode,
		.length = lane->plan.size,
	};
	wr->addr =
		plan_fetches(&lane->plan) ? flow_slot(lane, flow, message) : lane->pattern + offset;
	if (wr->opcode == RTE_RDMA_OP_SEND)
		return;
	wr->rkey = lane->peer.rkey;
	wr->remote_addr = wr->opcode == RTE_RDMA_OP_READ ? lane->peer.pattern_addr + offset :
							   flow_peer_slot(lane, flow, message);
	wr->operand = wr->opcode == RTE_RDMA_OP_FETCH_ADD ? 1 : 0;
}

/* Each flow has a counter of its own at the target, so its nth fetch-add finds n. */
static void
verify_counter(struct lane *lane, const struct flow *flow, uint64_t message)
{
	uint64_t fetched;

	memcpy(&fetched, flow_slot(lane, flow, message), sizeof(fetched));
	if (fetched != message)
		lane_error(lane, "mismatch: fetch-add %" PRIu64 " on QP %#x found %" PRIu64,
			   message, rte_rdma_qp_num(flow->qp), fetched);
}

static void
verify_bytes(struct lane *lane, const struct flow *flow, uint64_t message)
{
	const uint8_t *found = flow_slot(lane, flow, message);
	const uint8_t *expected = flow_expected(lane, flow, message);
	uint32_t at = 0;

	if (likely(memcmp(found, expected, lane->plan.size) == 0))
		return;
	while (at < lane->plan.size - 1 && found[at] == expected[at])
		at++;
	lane_error(lane, "mismatch: byte %u of message %" PRIu64 " on QP %#x is 0x%02x, not 0x%02x",
		   at, message, rte_rdma_qp_num(flow->qp), found[at], expected[at]);
}

void
flow_verify(struct lane *lane, const struct flow *flow, uint64_t message)
{
	if (lane->plan.test->opcode == RTE_RDMA_OP_FETCH_ADD)
		verify_counter(lane, flow, message);
	else
		verify_bytes(lane, flow, message);
	lane->nb_verified++;
}

void
flow_verify_received(struct lane *lane, const struct flow *flow,
		     const struct rte_rdma_completion *completion)
{
	if (completion->length != lane->plan.size)
		lane_error(lane, "mismatch: message %" PRIu64 " on QP %#x has %u bytes, not %u",
			   flow->nb_done, completion->qp_num, completion->length, lane->plan.size);
	flow_verify(lane, flow, flow->nb_done);
}

void
flow_post_receive_burst(struct lane *lane, struct flow *flow)
{
	uint16_t burst = (uint16_t)lane->plan.burst;

	for (uint16_t i = 0; lane->plan.verify && i < burst; i++)
		flow->recv_wrs[i].addr = flow_slot(lane, flow, flow->nb_receives + i);
	if (unlikely(rte_rdma_post_recv(flow->qp, flow->recv_wrs, burst) != burst))
		lane_fail(lane, "cannot post a receive: %s", rte_strerror(rte_errno));
	flow->nb_receives += burst;
}

void
flow_start_receives(struct lane *lane, struct flow *flow)
{
	for (uint32_t i = 0; i < lane->plan.burst; i++)
		flow->recv_wrs[i] = (struct rte_rdma_recv_wr){
			.addr = flow_slot(lane, flow, i),
			.length = lane->plan.size,
		};
	while (flow->nb_receives < lane->recv_depth)
		flow_post_receive_burst(lane, flow);
}
