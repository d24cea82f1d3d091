/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Takes UC and UD packets (IBA 9.8). Whatever a peer gets wrong costs it one message: the receive
 * waits for the next, and the QP goes on.
 */

#include "transport/roles.h"

/* Returns false if the packet was not placed. */
static bool
check_outcome(struct roce_qp *qp, enum roce_outcome outcome)
{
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
	qp->responder.has_gap = true;
	if (qp->responder.inbound == ROCE_INBOUND_LOST)
		return;
	qp->responder.inbound = ROCE_INBOUND_LOST;
	qp->lost_messages++;
	qp->env->counters.uc_lost_messages++;
}

static void
lose_packets(struct roce_qp *qp, uint32_t nb_packets)
{
	qp->responder.unreported_losses +=
		RTE_MIN(nb_packets, UINT32_MAX - qp->responder.unreported_losses);
	qp->lost_packets += nb_packets;
	qp->env->counters.uc_lost_packets += nb_packets;
	lose_message(qp);
}

/* What follows cannot be trusted to continue the message that is coming in. */
static void
break_stream(struct roce_qp *qp)
{
	qp->responder.has_gap = true;
	if (qp->responder.inbound != ROCE_INBOUND_NONE)
		lose_message(qp);
}

/* Move the sequence on to the packet. Returns false if that is to be dropped. */
static bool
follow(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	const uint32_t expected_seq = qp->responder.expected_seq;
	const uint32_t seq = expected_seq + (uint32_t)roce_psn_ahead(packet->psn, expected_seq);

	switch (roce_uc_locate(&qp->uc->history, packet, seq, expected_seq, now_ns)) {
	case ROCE_UC_STALE:
		/* It may yet be of a restarted sender, who would then catch up unseen. */
		break_stream(qp);
		ROCE_COUNT(qp, rx_duplicates, 1);
		ROCE_COUNT(qp, drop_out_of_sequence, 1);
		return false;
	case ROCE_UC_JUMP:
		break_stream(qp);
		ROCE_COUNT(qp, uc_sequence_jumps, 1);
		break;
	case ROCE_UC_ONWARD:
		if (unlikely(seq != expected_seq))
			lose_packets(qp, seq - expected_seq);
		break;
	}
	qp->responder.expected_seq = seq + 1;
	return true;
}

static enum roce_outcome
place_uc(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	const uint16_t announced_write = ROCE_IS_WRITE | ROCE_HAS_IMM;
	enum roce_outcome outcome;

	if (qp->uc->takes_blocks)
		return roce_place_in_block(qp, packet, now_ns);
	outcome = roce_place(qp, packet, now_ns);
	if (outcome == ROCE_DONE &&
	    (roce_packet_traits(packet) & announced_write) == announced_write)
		roce_cq_newest(qp->recv_cq)->remote_addr = qp->responder.va;
	return outcome;
}

void
roce_uc_input(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	struct roce_responder *responder = &qp->responder;
	uint16_t traits = roce_packet_traits(packet);
	bool first = (traits & ROCE_STARTS_MESSAGE) != 0;

	if (unlikely(!follow(qp, packet, now_ns)))
		return;
	if (unlikely(first && responder->inbound != ROCE_INBOUND_NONE))
		lose_message(qp);
	if (first)
		responder->inbound = ROCE_INBOUND_NONE;

	if (unlikely(responder->inbound == ROCE_INBOUND_LOST))
		ROCE_COUNT(qp, drop_out_of_sequence, 1);
	else if (unlikely(!check_outcome(qp, place_uc(qp, packet, now_ns))))
		lose_message(qp);
	if (unlikely(responder->inbound == ROCE_INBOUND_LOST) && qp->uc->takes_blocks)
		roce_report_lost_write(qp, packet, now_ns);
	if ((traits & ROCE_ENDS_MESSAGE) != 0)
		responder->inbound = ROCE_INBOUND_NONE;
}

void
roce_ud_input(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	if (unlikely(packet->qkey != qp->qkey))
		ROCE_COUNT(qp, drop_bad_qkey, 1);
	else
		check_outcome(qp, roce_place(qp, packet, now_ns));
}
