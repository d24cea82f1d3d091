/* SPDX-License-Identifier: BSD-3-Clause */

/* Building a flow's requests, and verifying what arrives. */

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "run/lane.h"

/* A flow's counter is in its first slot, behind what a fetch-add of that end's own puts there. */
#define COUNTER_OFFSET ATOMIC_SIZE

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

static unsigned int
do_nothing(struct lane *lane __rte_unused)
{
	return 0;
}

void
lane_end(struct lane *lane, enum lane_state state)
{
	/* In a bidirectional run the peer may have yet to finish. */
	if (state == LANE_FAILED || !lane->plan.bidirectional)
		lane->step = do_nothing;
	__atomic_store_n(&lane->state, state, __ATOMIC_RELAXED);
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
		.flags = lane->request_flags,
		.length = lane->plan.size,
	};
	wr->addr =
		plan_fetches(&lane->plan) ? flow_slot(lane, flow, message) : lane->pattern + offset;
	if (wr->opcode == RTE_RDMA_OP_SEND)
		return;
	wr->rkey = lane->peer.rkey;
	if (wr->opcode == RTE_RDMA_OP_WRITE) {
		wr->remote_addr = flow_peer_slot(lane, flow, message);
	} else if (wr->opcode == RTE_RDMA_OP_READ) {
		wr->remote_addr = lane->peer.pattern_addr + offset;
	} else {
		wr->remote_addr = flow_peer_slot(lane, flow, 0) + COUNTER_OFFSET;
		wr->operand = 1;
	}
}

void
flow_build_repeated_burst(const struct lane *lane, struct flow *flow)
{
	uint32_t nb_sources = plan_unverified_slots(&lane->plan);

	for (uint32_t i = 0; i < lane->plan.burst; i++)
		flow_build_request(lane, flow, i, i % nb_sources * lane->stride,
				   &flow->send_wrs[i]);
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
verify_bytes(struct lane *lane, const struct flow *flow, uint64_t message, const uint8_t *found)
{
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
		verify_bytes(lane, flow, message, flow_slot(lane, flow, message));
	lane->nb_verified++;
}

void
flow_verify_received(struct lane *lane, const struct flow *flow, uint64_t message,
		     const struct rte_rdma_completion *completion)
{
	uint32_t headroom = plan_headroom(&lane->plan), length = completion->length - headroom;

	if (length != lane->plan.size)
		lane_error(lane, "mismatch: message %" PRIu64 " on QP %#x has %u bytes, not %u",
			   message, completion->qp_num, length, lane->plan.size);
	verify_bytes(lane, flow, message,
		     completion->opcode == RTE_RDMA_OP_RECV ?
			     lane->pattern + completion->user + headroom :
			     flow_slot(lane, flow, message));
	lane->nb_verified++;
}
