/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Takes UC and UD packets (IBA 9.8). Whatever a peer gets wrong costs it one message: the receive
 * waits for the next, and the QP goes on.
 */

#include "transport/roles.h"

/* Returns false if the packet was not placed. */
static bool
place(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	enum roce_outcome outcome = roce_place(qp, packet, now_ns);

	if (likely(outcome == ROCE_DONE))
		return true;
	roce_count_refusal(qp, outcome);
	/* This one is our application's fault, and would repeat for ever. */
	if (outcome == ROCE_BAD_RECEIVE) {
		qp->responder.recv_failure = RTE_RDMA_LOCAL_PROTECTION_ERROR;
		roce_qp_fail(qp, RTE_RDMA_LOCAL_PROTECTION_ERROR);
	}
	return false;
}

static void
lose_message(struct roce_qp *qp)
{
	if (qp->responder.inbound == ROCE_INBOUND_LOST)
		return;
	qp->responder.inbound = ROCE_INBOUND_LOST;
	qp->lost_messages++;
	qp->env->counters.uc_lost_messages++;
}

static void
lose_packets(struct roce_qp *qp, uint32_t nb_packets)
{
	qp->responder.unreported_losses += nb_packets;
	qp->lost_packets += nb_packets;
	qp->env->counters.uc_lost_packets += nb_packets;
	lose_message(qp);
}

void
roce_uc_input(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	struct roce_responder *responder = &qp->responder;
	uint16_t traits = roce_packet_traits(packet);
	int32_t ahead = roce_psn_ahead(packet->psn, responder->expected_seq);
	bool first = (traits & ROCE_STARTS_MESSAGE) != 0;

	if (unlikely(ahead > 0))
		lose_packets(qp, (uint32_t)ahead);
	else if (unlikely(ahead < 0 || first) && responder->inbound != ROCE_INBOUND_NONE)
		lose_message(qp);
	/* Only the start of a message sets the sequence back, so a restarted sender is heard. */
	if (unlikely(ahead < 0) && !first) {
		ROCE_COUNT(qp, drop_out_of_sequence, 1);
		return;
	}
	responder->expected_seq = packet->psn + 1;
	if (first)
		responder->inbound = ROCE_INBOUND_NONE;

	if (unlikely(responder->inbound == ROCE_INBOUND_LOST))
		ROCE_COUNT(qp, drop_out_of_sequence, 1);
	else if (unlikely(!place(qp, packet, now_ns)))
		lose_message(qp);
	if ((traits & ROCE_ENDS_MESSAGE) != 0)
		responder->inbound = ROCE_INBOUND_NONE;
}

void
roce_ud_input(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	if (unlikely(packet->qkey != qp->qkey))
		ROCE_COUNT(qp, drop_bad_qkey, 1);
	else
		place(qp, packet, now_ns);
}
