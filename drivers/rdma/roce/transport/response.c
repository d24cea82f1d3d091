/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Makes the packets that the responder owes, in PSN order: reads and atomics, then one ACK or NAK
 * for all that has come in since the last.
 */

#include <string.h>

#include "transport/roles.h"

static void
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

/* The next bytes to read, in one piece: in the scratch area if they are not in memory. */
static const uint8_t *
gather_read(const struct roce_qp *qp, const struct roce_response *response, uint32_t length)
{
	uint8_t *scratch = qp->env->scratch;

	for (uint32_t done = 0; done < length;) {
		struct rte_rdma_range piece =
			roce_remote_range(qp, response->rkey, response->value + done, length - done,
					  RTE_RDMA_ACCESS_REMOTE_READ);

		if (likely(piece.addr == NULL || piece.length == length))
			return piece.addr;
		memcpy(scratch + done, piece.addr, piece.length);
		done += piece.length;
	}
	return scratch;
}

static void
answer_read(struct roce_qp *qp, struct roce_response *response, struct roce_packet *packet)
{
	uint32_t length = RTE_MIN(response->length, roce_qp_mtu(qp));
	bool last = length == response->length;

	start_packet(qp, packet, read_response_opcode(!response->started, last), response->seq,
		     response->msn);
	if (likely(length != 0)) {
		packet->payload = gather_read(qp, response, length);
		if (unlikely(packet->payload == NULL)) {
			deny_read(qp, response, packet);
			return;
		}
	}
	packet->length = length;
	response->value += length;
	response->length -= length;
	response->seq++;
	response->started = true;
	if (last)
		roce_response_pop(&qp->responder);
}

/* The fast path for reads of one packet with one key, which is checked once. Returns how many.
 */
static uint16_t
answer_short_reads(struct roce_qp *qp, struct roce_packet *packets, uint16_t room)
{
	const struct roce_response first = *roce_response_at(qp, 0);
	const uint16_t limit = RTE_MIN(room, (uint16_t)qp->responder.nb_responses);
	uint64_t low = first.value, high = first.value;
	struct rte_rdma_range range;
	uint16_t count = 0;

	for (; count < limit; count++) {
		const struct roce_response *response = roce_response_at(qp, count);

		if (response->rkey != first.rkey || response->length != first.length ||
		    response->started)
			break;
		low = RTE_MIN(low, response->value);
		high = RTE_MAX(high, response->value);
	}
	/* An atomic's length is 0. */
	if (count < 2 || first.length - 1 >= roce_qp_mtu(qp) || high - low > ROCE_MAX_MESSAGE)
		return 0;
	range = roce_remote_range(qp, first.rkey, low, (uint32_t)(high - low) + first.length,
				  RTE_RDMA_ACCESS_REMOTE_READ);
	if (range.addr == NULL || range.length != high - low + first.length)
		return 0;
	for (uint16_t i = 0; i < count; i++) {
		const struct roce_response *response = roce_response_at(qp, i);

		start_packet(qp, &packets[i], ROCE_READ_RESPONSE_ONLY, response->seq,
			     response->msn);
		packets[i].payload = (const uint8_t *)range.addr + (response->value - low);
		packets[i].length = first.length;
	}
	qp->responder.first_response += count;
	qp->responder.nb_responses -= count;
	return count;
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
	packet->payload = qp->env->scratch;
	packet->length = roce_reorder_write_marks(qp, qp->env->scratch);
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

uint16_t
roce_response_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room)
{
	struct roce_responder *responder = &qp->responder;
	uint16_t count = responder->nb_responses > 1 ? answer_short_reads(qp, packets, room) : 0;

	for (; count < room && responder->nb_responses != 0; count++) {
		struct roce_response *response = roce_response_at(qp, 0);

		if (response->is_atomic)
			answer_atomic(qp, response, &packets[count]);
		else
			answer_read(qp, response, &packets[count]);
		if (unlikely(packets[count].payload == qp->env->scratch))
			return count + 1;
	}
	if (count < room && (roce_responder_acks_now(responder) || responder->nak != 0))
		answer_rest(qp, &packets[count++]);
	return count;
}
