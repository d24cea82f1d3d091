/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes the responses to RC requests, and goes back when one is missing (IBA 9.7.6). */

#include "transport/roles.h"

#define CALM_PACKETS ROCE_MAX_WINDOW
/* Many small windows that each gained a packet in a round trip would overflow a queue at once. */
#define LEAST_GROWTH_PACKETS 32U
#define MOST_DOUBLINGS 20
#define MOST_PROBES 7
#define PROBES_PER_TIMEOUT 64U /* If they did not back off. */

static uint64_t
after(uint64_t now_ns, uint64_t delay_ns)
{
	return delay_ns == 0 ? ROCE_NEVER : now_ns + delay_ns;
}

/*
 * Where frames are being lost, a resend or the last packets soon are too, and no NAK tells of that.
 * So the QP then resends early even if it was not asked to. QPs that lost together must not come
 * back together, so up to half is added by chance.
 */
static __rte_noinline uint64_t
probe_gap_ns(const struct roce_qp *qp, uint64_t now_ns)
{
	const uint64_t gap_ns = qp->requester.timeout_us * ROCE_NS_PER_US / PROBES_PER_TIMEOUT;
	const uint64_t seed =
		((uint64_t)qp->qp_num << 40 ^ (uint64_t)qp->dest_qp_num << 16) + now_ns;

	return gap_ns + (gap_ns * (seed * UINT64_C(0x9e3779b97f4a7c15) >> 56) >> 9);
}

static __rte_always_inline uint64_t
early_gap_ns(const struct roce_qp *qp, uint64_t now_ns)
{
	if (unlikely(qp->requester.saw_gap) && qp->requester.early_retry_us == 0)
		return probe_gap_ns(qp, now_ns);
	return qp->requester.early_retry_us * ROCE_NS_PER_US;
}

void
roce_completer_restart_timers(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	bool idle = requester->acked_seq == requester->fresh_seq;

	requester->rnr_wait = false;
	requester->nb_early_retries = 0;
	requester->early_at_ns = after(now_ns, idle ? 0 : early_gap_ns(qp, now_ns));
	requester->timeout_at_ns = after(now_ns, idle ? 0 : requester->timeout_us * ROCE_NS_PER_US);
}

/* Send on from the oldest packet not acknowledged. */
static void
resume_at_acked(struct roce_qp *qp)
{
	struct roce_requester *requester = &qp->requester;

	qp->sq.sent = qp->sq.acked;
	requester->sent_packets = requester->acked_packets;
	requester->next_seq = requester->acked_seq;
	requester->fetches = 0;
}

static void
widen_window(struct roce_requester *requester, uint32_t nb_packets)
{
	if (likely(requester->window == ROCE_MAX_WINDOW))
		return;
	if (requester->window < requester->threshold) {
		requester->window =
			RTE_MIN(requester->window + nb_packets, (uint32_t)requester->threshold);
		return;
	}
	requester->growth += nb_packets;
	if (requester->growth >= RTE_MAX(requester->window, (uint16_t)LEAST_GROWTH_PACKETS)) {
		requester->growth = 0;
		requester->window++;
	}
}

/* A lone loss may be noise, and costs little. Congestion shows in the next one, which halves. */
static void
narrow_window(struct roce_requester *requester)
{
	uint32_t cut = requester->window / (requester->calm == CALM_PACKETS ? 16U : 2U);

	requester->calm = 0;
	requester->window = RTE_MAX(requester->window - cut, ROCE_MIN_WINDOW);
	requester->threshold = requester->window;
	requester->growth = 0;
}

void
roce_completer_note_progress(struct roce_qp *qp, uint32_t nb_packets, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	requester->acked_seq += nb_packets;
	requester->retries_left = requester->retry_count;
	requester->rnr_retries_left = requester->rnr_retry;
	requester->recovering = false;
	if (unlikely(requester->calm != CALM_PACKETS)) {
		requester->calm = RTE_MIN(requester->calm + nb_packets, CALM_PACKETS);
		requester->saw_gap &= requester->calm != CALM_PACKETS;
	}
	widen_window(requester, nb_packets);
	roce_completer_restart_timers(qp, now_ns);
	/* An answer to the first sending has overtaken the second. */
	if (unlikely(roce_seq_before(requester->next_seq, requester->acked_seq)))
		resume_at_acked(qp);
	roce_sq_pass_local(&qp->sq);
}

/*
 * Take the packets before `end` as acknowledged. Returns false if a read or atomic among them
 * still lacks a response, which must then have been lost.
 */
static bool
acknowledge(struct roce_qp *qp, uint32_t end, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	uint32_t wanted = end - requester->acked_seq;
	uint32_t left = wanted;

	while (left != 0) {
		const struct roce_wqe *wqe = roce_sq_at(&qp->sq, qp->sq.acked);
		uint32_t missing =
			roce_nb_packets(wqe->work.length, qp->mtu_shift) - requester->acked_packets;

		if (roce_wqe_fetches(wqe))
			break;
		if (unlikely(roce_wqe_is_local(wqe)))
			missing = 0;
		if (missing > left) {
			requester->acked_packets += left;
			left = 0;
			break;
		}
		left -= missing;
		requester->acked_packets = 0;
		qp->sq.acked++;
	}
	if (left != wanted)
		roce_completer_note_progress(qp, wanted - left, now_ns);
	return left == 0;
}

static void
retry(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	if (requester->retries_left == 0) {
		roce_requester_fail(qp, RTE_RDMA_RETRY_EXCEEDED);
		return;
	}
	requester->retries_left--;
	narrow_window(requester);
	resume_at_acked(qp);
	roce_completer_restart_timers(qp, now_ns);
}

/* The peer has shown that the packet at acked_seq, or its response, was lost. */
static void
recover(struct roce_qp *qp, uint64_t now_ns)
{
	if (qp->requester.recovering)
		return;
	qp->requester.recovering = true;
	qp->requester.saw_gap = true;
	retry(qp, now_ns);
}

static void
recover_response(struct roce_qp *qp, uint64_t now_ns)
{
	qp->evidence.was_answered = true;
	ROCE_COUNT(qp, lost_responses, !qp->requester.recovering);
	recover(qp, now_ns);
}

static void
note_told(struct roce_qp *qp, uint32_t seq, bool is_not_ready)
{
	qp->evidence.was_answered = true;
	qp->evidence.was_told = true;
	qp->evidence.was_not_ready = is_not_ready;
	qp->evidence.told_psn = seq & ROCE_24_BITS;
}

static void
take_rnr_nak(struct roce_qp *qp, uint8_t timer, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	ROCE_COUNT(qp, rx_rnr_naks, 1);
	note_told(qp, requester->acked_seq, true);
	if (requester->rnr_wait)
		return;
	if (requester->rnr_retries_left == 0) {
		roce_requester_fail(qp, RTE_RDMA_RNR_RETRY_EXCEEDED);
		return;
	}
	if (requester->rnr_retry != RTE_RDMA_RNR_RETRY_FOREVER)
		requester->rnr_retries_left--;
	requester->retries_left = requester->retry_count;
	/* Linux follows an RNR NAK with a sequence NAK for the same packet. */
	requester->recovering = true;
	/* Probe with a few packets; the threshold stays, as nothing was lost. */
	requester->window = RTE_MIN(requester->window, (uint16_t)ROCE_PROBE_WINDOW);
	requester->rnr_wait = true;
	requester->early_at_ns = ROCE_NEVER;
	requester->timeout_at_ns = now_ns + rte_rdma_pmd_rnr_timer_to_us(timer) * ROCE_NS_PER_US;
	resume_at_acked(qp);
}

static void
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
		recover(qp, now_ns);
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

	if (unlikely(kind != ROCE_AETH_ACK && kind != ROCE_AETH_RNR_NAK &&
		     (kind != ROCE_AETH_NAK || (kind | value) > ROCE_NAK_OPERATION)))
		ROCE_COUNT(qp, drop_bad_response, 1);
	else if (!acknowledge(qp, kind == ROCE_AETH_ACK ? seq + 1 : seq, now_ns))
		recover_response(qp, now_ns);
	else if (kind == ROCE_AETH_RNR_NAK)
		take_rnr_nak(qp, value, now_ns);
	else if (kind == ROCE_AETH_NAK)
		take_nak(qp, value, now_ns);
}

/*
 * Whether a response starts its message is not checked: Linux resumes a read with Middle, and
 * others with First.
 */
static enum rte_rdma_status
place_read_response(struct roce_qp *qp, const struct roce_work *work,
		    const struct roce_packet *packet)
{
	uint32_t index = qp->requester.acked_packets;
	uint32_t offset = index << qp->mtu_shift;
	uint32_t length = RTE_MIN(work->length - offset, roce_qp_mtu(qp));
	bool ends_part = offset + length == work->length || ((index + 1) & work->part_mask) == 0;

	if (unlikely(work->opcode != RTE_RDMA_OP_READ))
		return RTE_RDMA_BAD_RESPONSE;
	if (unlikely(packet->length != length ||
		     ends_part != ((roce_packet_traits(packet) & ROCE_ENDS_MESSAGE) != 0))) {
		if (!roce_mtu_differs(qp, packet))
			return RTE_RDMA_BAD_RESPONSE;
		ROCE_COUNT(qp, mtu_mismatches, 1);
		return RTE_RDMA_MTU_MISMATCH;
	}
	if (unlikely(!roce_work_scatter(qp, work, offset, packet->payload, length)))
		return RTE_RDMA_LOCAL_PROTECTION_ERROR;
	return RTE_RDMA_SUCCESS;
}

static enum rte_rdma_status
place_atomic_result(struct roce_qp *qp, const struct roce_work *work, uint64_t result)
{
	if (work->opcode != RTE_RDMA_OP_FETCH_ADD && work->opcode != RTE_RDMA_OP_COMPARE_SWAP)
		return RTE_RDMA_BAD_RESPONSE;
	if (!roce_work_scatter(qp, work, 0, (const uint8_t *)&result, sizeof(result)))
		return RTE_RDMA_LOCAL_PROTECTION_ERROR;
	return RTE_RDMA_SUCCESS;
}

static enum rte_rdma_status
place_fetched(struct roce_qp *qp, const struct roce_work *work, const struct roce_packet *packet)
{
	if (unlikely((roce_packet_traits(packet) & ROCE_HAS_AETH) != 0 &&
		     (packet->syndrome & ROCE_AETH_KIND_MASK) != ROCE_AETH_ACK))
		return RTE_RDMA_BAD_RESPONSE;
	if (packet->opcode == ROCE_ATOMIC_ACKNOWLEDGE)
		return place_atomic_result(qp, work, packet->operand);
	return place_read_response(qp, work, packet);
}

/* A read response or an atomic's result, for the packet at acked_seq. */
static void
take_fetched(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	const struct roce_work *work = &roce_sq_at(&qp->sq, qp->sq.acked)->work;
	enum rte_rdma_status status = place_fetched(qp, work, packet);

	if (unlikely(status != RTE_RDMA_SUCCESS)) {
		ROCE_COUNT(qp, drop_bad_response, status != RTE_RDMA_LOCAL_PROTECTION_ERROR);
		qp->evidence.was_answered = true;
		roce_requester_fail(qp, status);
		return;
	}
	if ((roce_packet_traits(packet) & ROCE_ENDS_MESSAGE) != 0 && requester->fetches != 0)
		requester->fetches--;
	if (++requester->acked_packets == roce_nb_packets(work->length, qp->mtu_shift)) {
		requester->acked_packets = 0;
		qp->sq.acked++;
	}
	roce_completer_note_progress(qp, 1, now_ns);
}

void
roce_qp_make_probe(struct roce_qp *qp, struct roce_packet *probe)
{
	*probe = (struct roce_packet){
		.opcode = ROCE_WRITE_ONLY,
		.dest_qp_num = qp->dest_qp_num,
		.psn = qp->requester.acked_seq - 1,
		.ack_request = true,
	};
	qp->requester.nb_probes += qp->requester.nb_probes != MOST_PROBES;
	qp->env->counters.peer_probes++;
}

static __rte_noinline void
take_stale(struct roce_qp *qp, const struct roce_packet *packet)
{
	const bool is_ack = (packet->syndrome & ROCE_AETH_KIND_MASK) == ROCE_AETH_ACK;

	if (packet->opcode == ROCE_ACKNOWLEDGE && is_ack && qp->requester.nb_probes != 0) {
		qp->requester.nb_probes--;
		return;
	}
	ROCE_COUNT(qp, drop_stale_response, 1);
	qp->evidence.was_answered = true;
	if (packet->opcode == ROCE_ACKNOWLEDGE && (is_ack || packet->syndrome == ROCE_NAK_SEQUENCE))
		note_told(qp, packet->psn + is_ack, false);
}

void
roce_completer_input(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	uint32_t ahead = (uint32_t)roce_psn_ahead(packet->psn, requester->acked_seq);
	uint32_t seq = requester->acked_seq + ahead;

	/* A duplicate, or for a packet that was never sent. */
	if (ahead >= requester->fresh_seq - requester->acked_seq) {
		take_stale(qp, packet);
	} else if (packet->opcode == ROCE_ACKNOWLEDGE) {
		take_acknowledge(qp, seq, packet->syndrome, now_ns);
	} else if (likely(acknowledge(qp, seq, now_ns))) {
		take_fetched(qp, packet, now_ns);
	} else {
		ROCE_COUNT(qp, drop_out_of_sequence, 1);
		recover_response(qp, now_ns);
	}
}

/*
 * The peer cannot answer what the pacer has kept us from sending again. An early retry does not
 * count: its packet has gone out since the timeout began, and a dead peer must be found.
 */
static bool
awaits_pacer(const struct roce_qp *qp)
{
	return qp->is_held && qp->requester.next_seq == qp->requester.acked_seq &&
	       qp->requester.nb_early_retries == 0;
}

void
roce_completer_expire(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	if (now_ns < requester->early_at_ns && now_ns < requester->timeout_at_ns)
		return;
	if (requester->rnr_wait || awaits_pacer(qp)) {
		roce_completer_restart_timers(qp, now_ns);
		return;
	}
	if (now_ns >= requester->timeout_at_ns) {
		ROCE_COUNT(qp, timeouts, 1);
		requester->recovering = false;
		retry(qp, now_ns);
		return;
	}
	/* A recovery goes on: old responses may still be coming, and would each use a retry. */
	ROCE_COUNT(qp, early_retries, 1);
	requester->nb_early_retries += requester->nb_early_retries != MOST_DOUBLINGS;
	requester->early_at_ns =
		after(now_ns, early_gap_ns(qp, now_ns) << requester->nb_early_retries);
	/* The peer may only be slow, so start small and leave the way back open. */
	requester->window = RTE_MIN(requester->window, (uint16_t)ROCE_PROBE_WINDOW);
	resume_at_acked(qp);
}
