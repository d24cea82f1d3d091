/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Makes the packets that the responder owes, in PSN order: reads and atomics, then one ACK or NAK
 * for all that has come in since the last. That ACK may be held back for a moment, so that a reply
 * goes first (RTE_RDMA_QP_F_LAZY_ACK).
 */

#include <string.h>

#include "transport/roles.h"

#define MOST_PACKETS_HELD 16U

static __rte_always_inline void
start_packet(const struct roce_qp *qp, struct roce_packet *packet, uint8_t opcode, uint32_t seq,
	     uint32_t msn)
{
	packet->payload = NULL;
	packet->length = 0;
	packet->dest_qp_num = qp->dest_qp_num;
	packet->psn = seq;
	packet->opcode = opcode;
	packet->solicited = false;
	packet->ack_request = false;
	packet->syndrome = ROCE_ACK_NO_CREDITS;
	packet->msn = msn;
}

static uint8_t
read_response_opcode(bool first, bool last)
{
	if (first)
		return last ? ROCE_READ_RESPONSE_ONLY : ROCE_READ_RESPONSE_FIRST;
	return last ? ROCE_READ_RESPONSE_LAST : ROCE_READ_RESPONSE_MIDDLE;
}

/* The key has been revoked since the request came, or a duplicate names another. */
static void
deny_read(struct roce_qp *qp, const struct roce_response *response, struct roce_packet *packet)
{
	struct roce_responder *responder = &qp->responder;

	start_packet(qp, packet, ROCE_ACKNOWLEDGE, response->seq, response->msn);
	packet->syndrome = ROCE_NAK_ACCESS;
	/*
	 * A repeat is most often of a read that ended before the revocation. Its requester ignores
	 * this NAK, and the connection is sound. One whose response was lost learns from it why no
	 * other will come; with no timeout, it would wait for ever in silence.
	 */
	if (response->is_duplicate) {
		ROCE_COUNT(qp, drop_stale_read, 1);
		roce_response_pop(responder);
		return;
	}
	ROCE_COUNT(qp, drop_access_denied, 1);
	ROCE_COUNT(qp, tx_fatal_naks, 1);
	responder->nb_responses = 0;
	responder->ack_due = false;
	responder->nak = 0;
	roce_qp_fail(qp, RTE_RDMA_REMOTE_ACCESS_ERROR);
}

/* Copy the next bytes to read, which are not in one piece, to the scratch area. */
static __rte_noinline const uint8_t *
gather_read(const struct roce_qp *qp, const struct roce_response *response, uint32_t length)
{
	uint8_t *const scratch = roce_scratch_next(qp->env);
	struct roce_reach reach = {0};

	for (uint32_t done = 0; done < length;) {
		const struct rte_rdma_range piece =
			roce_reach(&reach, qp, response->rkey, response->value + done,
				   length - done, RTE_RDMA_ACCESS_REMOTE_READ);

		if (piece.addr == NULL)
			return NULL;
		memcpy(scratch + done, piece.addr, piece.length);
		done += piece.length;
	}
	qp->env->scratch_used += length;
	return scratch;
}

/* Returns false if no packet may follow it in this output. */
static __rte_always_inline bool
answer_read(struct roce_qp *qp, struct roce_reach *reach, struct roce_response *response,
	    struct roce_packet *packet, uint32_t length, bool last)
{
	bool may_go_on = true;

	start_packet(qp, packet, read_response_opcode(!response->started, last), response->seq,
		     response->msn);
	if (likely(length != 0)) {
		struct rte_rdma_range piece = roce_reach(reach, qp, response->rkey, response->value,
							 length, RTE_RDMA_ACCESS_REMOTE_READ);

		packet->payload = piece.addr;
		if (unlikely(piece.addr == NULL || piece.length != length)) {
			packet->payload = gather_read(qp, response, length);
			if (packet->payload == NULL) {
				deny_read(qp, response, packet);
				return true;
			}
			may_go_on = !roce_scratch_is_spent(qp->env);
		}
	}
	packet->length = length;
	if (last) {
		roce_response_pop(&qp->responder);
	} else {
		response->value += length;
		response->length -= length;
		response->seq++;
		response->started = true;
	}
	return may_go_on;
}

static void
answer_atomic(struct roce_qp *qp, const struct roce_response *response, struct roce_packet *packet)
{
	start_packet(qp, packet, ROCE_ATOMIC_ACKNOWLEDGE, response->seq, response->msn);
	packet->operand = response->value;
	roce_response_pop(&qp->responder);
}

static __rte_noinline void
report(struct roce_qp *qp, struct roce_packet *packet)
{
	struct roce_responder *responder = &qp->responder;

	ROCE_COUNT(qp, tx_reports, 1);
	packet->opcode = ROCE_REPORT;
	packet->psn = responder->expected_seq;
	packet->solicited = responder->answers_offer;
	packet->payload = roce_scratch_next(qp->env);
	packet->length = roce_reorder_write_marks(qp, roce_scratch_next(qp->env));
	qp->env->scratch_used += packet->length;
	responder->report_due = false;
	responder->answers_offer = false;
}

/* A NAK acknowledges all before its packet, so it stands for a pending ACK too. */
static void
answer_rest(struct roce_qp *qp, struct roce_packet *packet)
{
	struct roce_responder *responder = &qp->responder;

	start_packet(qp, packet, ROCE_ACKNOWLEDGE, responder->ack_seq, responder->msn);
	responder->ack_due = false;
	if (likely(responder->nak == 0)) {
		if (unlikely(responder->report_due))
			report(qp, packet);
		else
			qp->env->counters.tx_acks++;
		return;
	}
	responder->report_due = false;
	responder->answers_offer = false;
	packet->psn = responder->nak_seq;
	packet->syndrome = responder->nak;
	if (responder->nak == ROCE_NAK_SEQUENCE)
		ROCE_COUNT(qp, tx_sequence_naks, 1);
	else if ((responder->nak & ROCE_AETH_KIND_MASK) == ROCE_AETH_RNR_NAK)
		ROCE_COUNT(qp, tx_rnr_naks, 1);
	else
		ROCE_COUNT(qp, tx_fatal_naks, 1);
	responder->nak = 0;
}

static __rte_noinline uint16_t
answer_fetches(struct roce_qp *qp, struct roce_packet *packets, uint16_t room)
{
	const uint32_t mtu = roce_qp_mtu(qp);
	struct roce_packet *packet = packets;
	struct roce_reach reach = {0};
	bool may_go_on = true;

	for (; may_go_on && packet != packets + room && qp->responder.nb_responses != 0; packet++) {
		struct roce_response *response = roce_response_at(qp, 0);

		if (unlikely(response->is_atomic))
			answer_atomic(qp, response, packet);
		else if (response->length <= mtu)
			may_go_on =
				answer_read(qp, &reach, response, packet, response->length, true);
		else
			may_go_on = answer_read(qp, &reach, response, packet, mtu, false);
	}
	return (uint16_t)(packet - packets);
}

uint16_t
roce_response_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room)
{
	const struct roce_responder *responder = &qp->responder;
	uint16_t count = 0;

	if (responder->nb_responses != 0) {
		count = answer_fetches(qp, packets, room);
		if (roce_scratch_is_spent(qp->env))
			return count;
	}
	if (count < room && (roce_responder_acks_now(responder) || responder->nak != 0))
		answer_rest(qp, &packets[count++]);
	return count;
}

bool
roce_qp_hold_ack(struct roce_qp *qp, uint64_t until_ns)
{
	struct roce_responder *responder = &qp->responder;
	struct roce_held_ack *held = &qp->env->held_ack;

	responder->ack_is_held = false;
	if (!responder->ack_due || responder->nak != 0 || responder->report_due ||
	    responder->nb_responses != 0 || qp->state != RTE_RDMA_QP_RTS)
		return false;
	if (held->qp == NULL)
		*held = (struct roce_held_ack){qp, until_ns, responder->ack_seq};
	if (held->qp != qp)
		return false;
	if (responder->ack_seq - held->first_seq >= MOST_PACKETS_HELD)
		held->until_ns = 0;
	responder->ack_is_held = held->until_ns != 0;
	return responder->ack_is_held;
}

struct roce_qp *
roce_env_release_ack(struct roce_env *env)
{
	struct roce_qp *qp = env->held_ack.qp;

	qp->responder.ack_is_held = false;
	env->held_ack.qp = NULL;
	return qp;
}
