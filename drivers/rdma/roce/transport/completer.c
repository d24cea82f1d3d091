/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes the responses to RC requests (IBA 9.7.6). */

#include "transport/roles.h"

static __rte_noinline void
regain_window(struct roce_qp *qp, uint32_t nb_packets, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	if (requester->was_overdue)
		roce_path_note_loss(qp->stake.path, ROCE_LOSS_TIMEOUT, 1, now_ns);
	requester->doubts_timer |= requester->was_overdue;
	requester->was_overdue = false;
	nb_packets += requester->window;
	requester->window = nb_packets < qp->stake.path->window ? nb_packets : ROCE_MAX_WINDOW;
	requester->lacks_receives &= requester->window != ROCE_MAX_WINDOW;
}

static void
note_progress(struct roce_qp *qp, uint32_t nb_packets, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	requester->acked_seq += nb_packets;
	requester->retries_left = requester->retry_count;
	requester->rnr_retries_left = requester->rnr_retry;
	requester->recovering = false;
	requester->nb_early_retries = 0;
	if (unlikely(requester->window != ROCE_MAX_WINDOW))
		regain_window(qp, nb_packets, now_ns);
	/* An answer to the first sending has overtaken the second. */
	if (unlikely(roce_seq_before(requester->next_seq, requester->acked_seq)))
		roce_retry_go_back(qp);
	requester->is_asking = requester->next_seq != requester->acked_seq;
	roce_stake_take_answer(&qp->stake, roce_requester_in_flight(qp), now_ns);
	if (unlikely(requester->timed_in_flight != 0) &&
	    roce_seq_before(requester->timed_seq, requester->acked_seq))
		roce_requester_end_timing(qp, now_ns);
	if (requester->acked_seq == requester->fresh_seq)
		roce_retry_stop_timers(requester);
	else
		roce_retry_restart_timers(qp, now_ns);
	roce_sq_pass_local(&qp->sq);
}

static __rte_always_inline bool
acknowledge(struct roce_qp *qp, uint32_t end, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	const uint32_t wanted = end - requester->acked_seq;
	const uint32_t mtu = roce_qp_mtu(qp);
	uint32_t index = qp->sq.acked;
	uint32_t left = wanted;

	for (; left != 0; index++) {
		const struct roce_wqe *wqe = roce_sq_at(&qp->sq, index);
		uint32_t missing;

		if (likely(rte_rdma_pmd_op_has(wqe->work.opcode, RTE_RDMA_PMD_OP_PUSHES) &&
			   wqe->work.length <= mtu)) {
			left--;
			continue;
		}
		if (roce_wqe_fetches(wqe))
			break;
		if (unlikely(roce_wqe_is_local(wqe)))
			continue;
		missing =
			roce_nb_packets(wqe->work.length, qp->mtu_shift) - requester->acked_packets;
		if (missing > left) {
			requester->acked_packets += left;
			left = 0;
			break;
		}
		left -= missing;
		requester->acked_packets = 0;
	}
	qp->sq.acked = index;
	if (left != wanted) {
		requester->echoed_psn = end - left - 1;
		note_progress(qp, wanted - left, now_ns);
	}
	return left == 0;
}

bool
roce_completer_acknowledge(struct roce_qp *qp, uint32_t end, uint64_t now_ns)
{
	return acknowledge(qp, end, now_ns);
}

/* An answer up to `end` has come before a response that is due. After going back, it is an old one.
 */
static __rte_noinline void
take_early(struct roce_qp *qp, const struct roce_packet *response, uint32_t end, uint64_t now_ns)
{
	const struct roce_requester *requester = &qp->requester;
	const bool is_old = (requester->recovering && !requester->gets_reports) ||
			    roce_seq_before(requester->next_seq, end);

	qp->evidence.was_answered = true;
	if (!is_old && roce_repair_note_answer(qp, response, end, now_ns))
		return;
	ROCE_COUNT(qp, drop_out_of_sequence, response != NULL);
	if (!is_old)
		roce_retry_lost_response(qp, now_ns);
}

static void
note_told(struct roce_qp *qp, uint32_t seq, bool is_not_ready)
{
	qp->evidence.was_answered = true;
	qp->evidence.was_told = true;
	qp->evidence.was_not_ready = is_not_ready;
	qp->evidence.told_psn = seq & ROCE_24_BITS;
}

static __rte_noinline void
take_rnr_nak(struct roce_qp *qp, uint8_t timer, uint64_t now_ns)
{
	ROCE_COUNT(qp, rx_rnr_naks, 1);
	note_told(qp, qp->requester.acked_seq, true);
	roce_retry_not_ready(qp, timer, now_ns);
}

static __rte_noinline void
take_nak(struct roce_qp *qp, uint8_t code, uint64_t now_ns)
{
	static const uint8_t statuses[] = {
		[ROCE_NAK_INVALID_REQUEST - ROCE_AETH_NAK] = RTE_RDMA_REMOTE_INVALID_REQUEST,
		[ROCE_NAK_ACCESS - ROCE_AETH_NAK] = RTE_RDMA_REMOTE_ACCESS_ERROR,
		[ROCE_NAK_OPERATION - ROCE_AETH_NAK] = RTE_RDMA_REMOTE_OPERATION_ERROR,
	};

	qp->evidence.was_answered = true;
	if ((ROCE_AETH_NAK | code) == ROCE_NAK_SEQUENCE) {
		ROCE_COUNT(qp, rx_sequence_naks, 1);
		roce_retry_lost_request(qp, now_ns);
	} else {
		ROCE_COUNT(qp, rx_fatal_naks, 1);
		roce_requester_fail(qp, statuses[code]);
	}
}

static void
take_acknowledge(struct roce_qp *qp, uint32_t seq, uint8_t syndrome, uint64_t now_ns)
{
	uint8_t kind = syndrome & ROCE_AETH_KIND_MASK;
	uint8_t value = syndrome & ROCE_AETH_VALUE_MASK;

	if (likely(kind == ROCE_AETH_ACK)) {
		if (unlikely(!acknowledge(qp, seq + 1, now_ns)))
			take_early(qp, NULL, seq + 1, now_ns);
	} else if (kind != ROCE_AETH_RNR_NAK &&
		   (kind != ROCE_AETH_NAK || (kind | value) > ROCE_NAK_OPERATION)) {
		ROCE_COUNT(qp, drop_bad_response, 1);
	} else if (!roce_completer_acknowledge(qp, seq, now_ns)) {
		roce_retry_lost_response(qp, now_ns);
	} else if (kind == ROCE_AETH_RNR_NAK) {
		take_rnr_nak(qp, value, now_ns);
	} else {
		take_nak(qp, value, now_ns);
	}
}

/*
 * Whether a response starts its message is not checked: Linux resumes a read with Middle, and
 * others with First. A peer that reports is asked for less than a part, so its Last may come early.
 */
static __rte_always_inline enum rte_rdma_status
place_read_response(struct roce_qp *qp, struct roce_reach *reach, const struct roce_work *work,
		    const struct roce_packet *packet, uint16_t traits, uint32_t index)
{
	uint32_t offset = index << qp->mtu_shift;
	uint32_t length = RTE_MIN(work->length - offset, roce_qp_mtu(qp));
	bool ends_part = offset + length == work->length || ((index + 1) & work->part_mask) == 0;
	bool ends_message = (traits & ROCE_ENDS_MESSAGE) != 0;

	if (unlikely(work->opcode != RTE_RDMA_OP_READ))
		return RTE_RDMA_BAD_RESPONSE;
	if (unlikely(packet->length != length ||
		     (ends_part != ends_message && (ends_part || !qp->requester.gets_reports)))) {
		if (!roce_mtu_differs(qp, packet))
			return RTE_RDMA_BAD_RESPONSE;
		ROCE_COUNT(qp, mtu_mismatches, 1);
		return RTE_RDMA_MTU_MISMATCH;
	}
	if (unlikely(!roce_work_scatter(reach, qp, work, offset, packet->payload, length,
					RTE_RDMA_ACCESS_LOCAL_WRITE)))
		return RTE_RDMA_LOCAL_PROTECTION_ERROR;
	return RTE_RDMA_SUCCESS;
}

static __rte_noinline enum rte_rdma_status
place_atomic_result(struct roce_qp *qp, const struct roce_work *work, uint64_t result)
{
	if (work->opcode != RTE_RDMA_OP_FETCH_ADD && work->opcode != RTE_RDMA_OP_COMPARE_SWAP)
		return RTE_RDMA_BAD_RESPONSE;
	if (!roce_work_scatter_any(qp, work, 0, (const uint8_t *)&result, sizeof(result),
				   RTE_RDMA_ACCESS_LOCAL_WRITE))
		return RTE_RDMA_LOCAL_PROTECTION_ERROR;
	qp->requester.echoed_psn = qp->requester.acked_seq;
	return RTE_RDMA_SUCCESS;
}

/* The response with this index in the request at sq.acked. */
static __rte_always_inline enum rte_rdma_status
take_response(struct roce_qp *qp, struct roce_reach *reach, const struct roce_work *work,
	      const struct roce_packet *packet, uint16_t traits, uint32_t index)
{
	struct roce_requester *requester = &qp->requester;
	const bool ends_request = work->length - (index << qp->mtu_shift) <= roce_qp_mtu(qp);
	enum rte_rdma_status status;

	if (unlikely((traits & ROCE_HAS_AETH) != 0 &&
		     (packet->syndrome & ROCE_AETH_KIND_MASK) != ROCE_AETH_ACK))
		return RTE_RDMA_BAD_RESPONSE;
	status = (traits & ROCE_HAS_ATOMIC_ACK_ETH) != 0 ?
			 place_atomic_result(qp, work, packet->operand) :
			 place_read_response(qp, reach, work, packet, traits, index);
	if (unlikely(status != RTE_RDMA_SUCCESS))
		return status;
	index = ends_request ? 0 : index + 1;
	requester->acked_packets = index;
	qp->sq.acked += ends_request;
	if ((index & work->part_mask) == 0 && requester->fetches != 0)
		requester->fetches--;
	return RTE_RDMA_SUCCESS;
}

/* Responses from acked_seq on, for as long as they are for reads. Returns how many it took. */
static __rte_always_inline uint32_t
take_responses(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets,
	       uint16_t traits, uint64_t now_ns)
{
	const struct roce_work *work = &roce_sq_at(&qp->sq, qp->sq.acked)->work;
	struct roce_reach reach = {0};
	enum rte_rdma_status status;
	uint32_t count = 0;

	do {
		const uint32_t index = qp->requester.acked_packets;

		/* The same code, with less to work out. */
		if (likely(index == 0 && work->length <= roce_qp_mtu(qp)))
			status = take_response(qp, &reach, work, packets++, traits, 0);
		else
			status = take_response(qp, &reach, work, packets++, traits, index);
		work = &roce_sq_at(&qp->sq, qp->sq.acked)->work;
	} while (likely(status == RTE_RDMA_SUCCESS) && ++count != nb_packets &&
		 work->opcode == RTE_RDMA_OP_READ);
	if (likely(count != 0))
		note_progress(qp, count, now_ns);
	if (likely(status == RTE_RDMA_SUCCESS))
		return count;
	ROCE_COUNT(qp, drop_bad_response, status != RTE_RDMA_LOCAL_PROTECTION_ERROR);
	qp->evidence.was_answered = true;
	roce_requester_fail(qp, status);
	return count + 1;
}

static __rte_noinline uint32_t
take_fetched(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets,
	     uint64_t now_ns)
{
	const uint16_t whole_read =
		ROCE_IS_RESPONSE | ROCE_IS_WHOLE_MESSAGE | ROCE_HAS_AETH | ROCE_HAS_PAYLOAD;
	const uint16_t traits = roce_packet_traits(packets);

	if (traits == whole_read)
		return take_responses(qp, packets, nb_packets, whole_read, now_ns);
	return take_responses(qp, packets, nb_packets, traits, now_ns);
}

void
roce_completer_take_fetched(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	take_fetched(qp, packet, 1, now_ns);
}

static __rte_noinline void
take_stale(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	const bool is_ack = (packet->syndrome & ROCE_AETH_KIND_MASK) == ROCE_AETH_ACK;

	if (packet->opcode == ROCE_ACKNOWLEDGE && is_ack && qp->requester.nb_probes != 0) {
		qp->requester.nb_probes--;
		return;
	}
	if (packet->opcode != ROCE_ACKNOWLEDGE && qp->requester.doubts_loss) {
		qp->requester.doubts_loss = false;
		roce_path_note_reordering(qp->stake.path);
	}
	if (qp->requester.doubts_timer) {
		qp->requester.doubts_timer = false;
		roce_path_note_haste(qp->stake.path, now_ns);
	}
	ROCE_COUNT(qp, drop_stale_response, 1);
	qp->evidence.was_answered = true;
	if (packet->opcode == ROCE_ACKNOWLEDGE && (is_ack || packet->syndrome == ROCE_NAK_SEQUENCE))
		note_told(qp, packet->psn + is_ack, false);
}

/* Its PSN is the first that the peer has not carried out. */
static __rte_noinline void
take_report(struct roce_qp *qp, const struct roce_packet *report, uint32_t seq, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	ROCE_COUNT(qp, rx_reports, 1);
	qp->evidence.was_answered = true;
	requester->gets_reports = true;
	if (seq - requester->acked_seq > requester->fresh_seq - requester->acked_seq)
		return;
	roce_completer_acknowledge(qp, seq, now_ns);
	if (!requester->rnr_wait && !roce_repair_take_report(qp, report, seq, now_ns))
		roce_retry_lost_request(qp, now_ns);
}

static bool
may_be_echo(const struct roce_requester *requester, const struct roce_packet *packet)
{
	return packet->opcode == ROCE_ACKNOWLEDGE && !requester->gets_reports &&
	       (packet->syndrome & ROCE_AETH_KIND_MASK) == ROCE_AETH_ACK &&
	       roce_psn_ahead(packet->psn, requester->echoed_psn) == 0;
}

uint32_t
roce_completer_input(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets,
		     uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	const uint32_t ahead = (uint32_t)roce_psn_ahead(packets->psn, requester->acked_seq);
	const uint32_t seq = requester->acked_seq + ahead;
	uint32_t count = 1;

	if (unlikely(packets->opcode == ROCE_REPORT))
		take_report(qp, packets, seq, now_ns);
	else if (ahead >= requester->fresh_seq - requester->acked_seq ||
		 (unlikely(requester->nb_probes != 0) && may_be_echo(requester, packets)))
		take_stale(qp, packets, now_ns); /* A duplicate, or for a packet never sent. */
	else if (packets->opcode == ROCE_ACKNOWLEDGE)
		take_acknowledge(qp, seq, packets->syndrome, now_ns);
	else if (likely(ahead == 0) || roce_completer_acknowledge(qp, seq, now_ns))
		count = take_fetched(
			qp, packets,
			qp->repair != NULL ? 1 : RTE_MIN(nb_packets, requester->fresh_seq - seq),
			now_ns);
	else
		take_early(qp, packets, seq + 1, now_ns);
	if (unlikely(qp->repair != NULL))
		roce_repair_catch_up(qp, now_ns);
	return count;
}
