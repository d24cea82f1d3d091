/* SPDX-License-Identifier: BSD-3-Clause */

/* Cuts requests into packets, as far as the window allows. */

#include "transport/roles.h"

/* A part of a read may overdraw the window, and must still fit the peer's shelf. */
#define MOST_UNACKED (ROCE_MAX_WINDOW - ROCE_READ_PART)
#define MOST_BEFORE_TIMED 7U
#define MOST_SMALL_PARTS 256U
#define SMALLEST_PART 8U
#define QKEY_USE_OWN (1U << 31) /* IBA 10.2.5 */

enum step {
	STEP_SENT,
	STEP_SENT_LAST, /* Nothing may follow it in this call. */
	STEP_LOCAL, /* A request that takes no packet is done. */
	STEP_WAIT,
	STEP_BAD_KEY,
	STEP_BAD_WINDOW,
};

/* Where an output stands. It is kept apart from the QP, so that it can stay in registers. */
struct cursor {
	struct roce_packet *packet;
	uint32_t seq;
	uint32_t sent; /* As in the send queue. */
	uint32_t index; /* Of the next packet in that request. */
	struct roce_reach reach;
};

static __rte_always_inline uint8_t
push_opcode(const struct roce_work *work, bool first, bool last)
{
	const uint8_t base = work->opcode == RTE_RDMA_OP_WRITE ? ROCE_WRITE_FIRST : ROCE_SEND_FIRST;

	/* Writes have their opcodes in the order of sends. */
	if (last)
		return base + (first ? ROCE_SEND_ONLY : ROCE_SEND_LAST);
	return base + (first ? ROCE_SEND_FIRST : ROCE_SEND_MIDDLE);
}

/* What only the last packet of a request has. */
static __rte_always_inline void
add_options(const struct roce_wqe *wqe, bool first, struct roce_packet *packet)
{
	const struct roce_work *work = &wqe->work;
	const bool has_imm = (work->flags & RTE_RDMA_WR_F_IMM) != 0;

	packet->solicited = (work->flags & RTE_RDMA_WR_F_SOLICITED) != 0 &&
			    (work->opcode == RTE_RDMA_OP_SEND || has_imm);
	packet->imm = has_imm ? work->imm : wqe->rkey;
	if ((work->flags & RTE_RDMA_WR_F_INVALIDATE) != 0)
		packet->opcode = first ? ROCE_SEND_ONLY_INVALIDATE : ROCE_SEND_LAST_INVALIDATE;
	else
		packet->opcode += has_imm;
}

/* The packet of a send or write with these bytes. It asks for an ACK if it is the last. */
static __rte_always_inline enum step
describe_bytes(const struct roce_qp *qp, struct cursor *cursor, const struct roce_wqe *wqe,
	       uint32_t offset, uint32_t length, bool last, uint8_t service)
{
	const uint16_t options =
		RTE_RDMA_WR_F_IMM | RTE_RDMA_WR_F_SOLICITED | RTE_RDMA_WR_F_INVALIDATE;
	const struct roce_work *work = &wqe->work;
	struct roce_packet *packet = cursor->packet;
	struct rte_rdma_sge piece;

	packet->length = length;
	packet->dest_qp_num = qp->dest_qp_num;
	packet->psn = cursor->seq;
	packet->opcode = service | push_opcode(work, offset == 0, last);
	packet->solicited = false;
	packet->ack_request = last && service == ROCE_RC;
	packet->va = wqe->remote_addr;
	packet->rkey = wqe->rkey;
	packet->dma_length = offset == 0 && last ? length : work->length;
	if (last && unlikely((work->flags & options) != 0))
		add_options(wqe, offset == 0, packet);
	if (likely(roce_work_locate(work, offset, length, &piece))) {
		packet->payload = piece.addr;
		if (piece.lkey == 0 || unlikely(length == 0))
			return STEP_SENT;
		packet->payload = roce_reach_piece(&cursor->reach, qp, piece, 0);
		return likely(packet->payload != NULL) ? STEP_SENT : STEP_BAD_KEY;
	}
	if (!roce_work_gather_pieces(qp, work, offset, packet))
		return STEP_BAD_KEY;
	return roce_scratch_is_spent(qp->env) ? STEP_SENT_LAST : STEP_SENT;
}

static __rte_always_inline enum step
describe_push(const struct roce_qp *qp, struct cursor *cursor, const struct roce_wqe *wqe,
	      uint8_t service, bool *last)
{
	const uint32_t offset = cursor->index << qp->mtu_shift;
	const uint32_t length = RTE_MIN(wqe->work.length - offset, roce_qp_mtu(qp));

	*last = offset + length == wqe->work.length;
	return describe_bytes(qp, cursor, wqe, offset, length, *last, service);
}

/* Returns false if the next datagram goes elsewhere. */
static __rte_always_inline bool
address_datagram(const struct roce_qp *qp, const struct cursor *cursor, const struct roce_wqe *wqe)
{
	cursor->packet->dest_qp_num = wqe->remote_qp_num;
	cursor->packet->qkey = (wqe->rkey & QKEY_USE_OWN) != 0 ? qp->qkey : wqe->rkey;
	cursor->packet->source_qp_num = qp->qp_num;
	return cursor->sent + 1 == qp->sq.posted ||
	       roce_sq_at(&qp->sq, cursor->sent + 1)->ah == wqe->ah;
}

/* Is it of this RTE_RDMA_PMD_OP_* kind, with no fence? */
static __rte_always_inline bool
goes_at_once(const struct roce_work *work, unsigned int kind)
{
	return rte_rdma_pmd_op_has(work->opcode, kind) && (work->flags & RTE_RDMA_WR_F_FENCE) == 0;
}

/* Up to `most` packets of the send or write at the cursor. */
static __rte_always_inline enum step
push_long(struct roce_qp *qp, struct cursor *cursor, uint32_t most, uint8_t service)
{
	const struct roce_wqe *wqe = roce_sq_at(&qp->sq, cursor->sent);
	struct roce_requester *requester = &qp->requester;
	enum step step;
	bool last;

	do {
		step = describe_push(qp, cursor, wqe, service, &last);
		if (unlikely(step == STEP_BAD_KEY))
			return step;
		if (service == ROCE_RC &&
		    (last || ++requester->unasked >= qp->stake.path->ack_interval)) {
			cursor->packet->ack_request = true;
			requester->unasked = 0;
		}
		cursor->packet++;
		cursor->seq++;
		cursor->index++;
	} while (!last && --most != 0 && likely(step == STEP_SENT));
	if (last) {
		cursor->index = 0;
		cursor->sent++;
	}
	return step;
}

/* Up to `most` sends and writes of one packet each, for as long as no other request comes. */
static __rte_always_inline enum step
push_short(struct roce_qp *qp, struct cursor *cursor, uint32_t most, uint8_t service)
{
	const struct roce_sq sq = qp->sq;
	const uint32_t end = cursor->sent + RTE_MIN(most, sq.posted - cursor->sent);
	const struct roce_wqe *wqe = roce_sq_at(&sq, cursor->sent);
	const uint32_t mtu = roce_qp_mtu(qp);

	for (;;) {
		enum step step =
			describe_bytes(qp, cursor, wqe, 0, wqe->work.length, true, service);

		if (unlikely(step == STEP_BAD_KEY))
			return step;
		if (service == ROCE_UD && !address_datagram(qp, cursor, wqe))
			step = STEP_SENT_LAST;
		qp->requester.unasked = 0;
		cursor->packet++;
		cursor->seq++;
		if (++cursor->sent == end || unlikely(step != STEP_SENT))
			return step;
		wqe = roce_sq_at(&sq, cursor->sent);
		if (unlikely(!goes_at_once(&wqe->work, RTE_RDMA_PMD_OP_PUSHES) ||
			     (service != ROCE_UD && wqe->work.length > mtu)))
			return STEP_SENT;
	}
}

/*
 * A part comes as one burst, so it should be small. But the read depth has to cover the window, and
 * some more while a gap is open. A long read may outlast a small window.
 */
static uint32_t
choose_part(const struct roce_qp *qp, const struct roce_work *work)
{
	const struct roce_path *path = qp->stake.path;
	const uint32_t window = RTE_MIN((uint32_t)qp->requester.window, path->window);
	const uint32_t least = roce_nb_packets(work->length, qp->mtu_shift) / MOST_SMALL_PARTS;
	const uint32_t fine =
		rte_align32pow2((window + window / 4) / qp->requester.max_fetches + 1);
	const uint32_t part =
		RTE_MIN(RTE_MAX(fine, path->is_lossless ? ROCE_READ_PART : SMALLEST_PART), window);

	return RTE_MIN(rte_align32prevpow2(RTE_MAX(part, least)), ROCE_READ_PART);
}

/* An atomic, or the request for some of a read. */
static __rte_always_inline void
describe_bytes_to_fetch(const struct roce_qp *qp, const struct roce_wqe *wqe, uint32_t offset,
			uint32_t length, uint32_t seq, struct roce_packet *packet)
{
	static const uint8_t opcodes[] = {
		[RTE_RDMA_OP_READ] = ROCE_READ_REQUEST,
		[RTE_RDMA_OP_FETCH_ADD] = ROCE_FETCH_ADD,
		[RTE_RDMA_OP_COMPARE_SWAP] = ROCE_COMPARE_SWAP,
	};

	packet->payload = NULL;
	packet->length = 0;
	packet->dest_qp_num = qp->dest_qp_num;
	packet->psn = seq;
	packet->opcode = opcodes[wqe->work.opcode];
	packet->solicited = false;
	packet->ack_request = true;
	packet->va = wqe->remote_addr + offset;
	packet->rkey = wqe->rkey;
	packet->dma_length = length;
	if (likely(wqe->work.opcode == RTE_RDMA_OP_READ))
		return;
	packet->operand = wqe->operand;
	packet->compare = wqe->work.opcode == RTE_RDMA_OP_COMPARE_SWAP ? wqe->compare : 0;
}

static void
describe_fetch(const struct roce_qp *qp, const struct roce_wqe *wqe, uint32_t index,
	       uint32_t nb_psns, uint32_t seq, struct roce_packet *packet)
{
	const uint32_t offset = index << qp->mtu_shift;

	describe_bytes_to_fetch(qp, wqe, offset,
				RTE_MIN(wqe->work.length - offset, nb_psns << qp->mtu_shift), seq,
				packet);
}

bool
roce_requester_describe(const struct roce_qp *qp, const struct roce_wqe *wqe, uint32_t index,
			uint32_t nb_psns, uint32_t seq, struct roce_packet *packet)
{
	struct cursor cursor = {.packet = packet, .seq = seq, .index = index};
	bool last;

	if (!roce_wqe_fetches(wqe))
		return describe_push(qp, &cursor, wqe, ROCE_RC, &last) != STEP_BAD_KEY;
	describe_fetch(qp, wqe, index, nb_psns, seq, packet);
	return true;
}

/* The request for the next part of a read of several packets. */
static __rte_noinline uint32_t
fetch_part(struct roce_qp *qp, struct roce_wqe *wqe, uint32_t index, uint32_t seq,
	   struct roce_packet *packet)
{
	uint32_t nb_psns;

	/* Parts have fixed ends, so a resumed one lies within what the responder has seen. */
	if (index == 0 && !roce_seq_before(seq, qp->requester.fresh_seq))
		wqe->work.part_mask = choose_part(qp, &wqe->work) - 1;
	nb_psns = roce_rest_of_part(qp, &wqe->work, index);
	describe_fetch(qp, wqe, index, nb_psns, seq, packet);
	return nb_psns;
}

static __rte_always_inline void
fetch_long(struct roce_qp *qp, struct cursor *cursor, struct roce_wqe *wqe)
{
	const uint32_t nb_psns = fetch_part(qp, wqe, cursor->index, cursor->seq, cursor->packet++);

	qp->requester.fetches++;
	cursor->seq += nb_psns;
	cursor->index += nb_psns;
	if (cursor->index == roce_nb_packets(wqe->work.length, qp->mtu_shift)) {
		cursor->index = 0;
		cursor->sent++;
	}
}

/* As push_short(), for atomics and reads that one packet answers. */
static __rte_always_inline void
fetch_short(struct roce_qp *qp, struct cursor *cursor, uint32_t most)
{
	const struct roce_sq sq = qp->sq;
	const uint32_t first = cursor->sent, end = first + RTE_MIN(most, sq.posted - first);
	const struct roce_wqe *wqe = roce_sq_at(&sq, first);
	const uint32_t mtu = roce_qp_mtu(qp);

	do {
		describe_bytes_to_fetch(qp, wqe, 0, wqe->work.length, cursor->seq++,
					cursor->packet++);
		wqe = roce_sq_at(&sq, ++cursor->sent);
	} while (cursor->sent != end && likely(goes_at_once(&wqe->work, RTE_RDMA_PMD_OP_FETCHES) &&
					       wqe->work.length <= mtu));
	qp->requester.fetches += cursor->sent - first;
}

static __rte_always_inline enum step
fetch(struct roce_qp *qp, struct cursor *cursor, struct roce_wqe *wqe, uint32_t most)
{
	const struct roce_requester *requester = &qp->requester;

	if (requester->fetches >= requester->max_fetches)
		return STEP_WAIT;
	if (wqe->work.length <= roce_qp_mtu(qp))
		fetch_short(qp, cursor,
			    RTE_MIN(most, (uint32_t)(requester->max_fetches - requester->fetches)));
	else
		fetch_long(qp, cursor, wqe);
	return STEP_SENT;
}

/* The bind or invalidation at sq.sent. A retransmission passes it again. */
static __rte_noinline enum step
change_window(struct roce_qp *qp)
{
	struct roce_wqe *wqe = roce_sq_at(&qp->sq, qp->sq.sent);

	if ((wqe->work.flags & ROCE_WR_F_DONE) == 0) {
		enum roce_window_step result = qp->env->change_window(qp, wqe);

		qp->requester.window_pending = result == ROCE_WINDOW_LATER;
		if (result != ROCE_WINDOW_DONE)
			return result == ROCE_WINDOW_LATER ? STEP_WAIT : STEP_BAD_WINDOW;
		wqe->work.flags |= ROCE_WR_F_DONE;
	}
	qp->sq.sent++;
	roce_sq_pass_local(&qp->sq);
	return STEP_LOCAL;
}

/* Those of the packets just made that had been sent before. They are the first. */
static __rte_noinline void
count_resends(struct roce_qp *qp, const struct roce_packet *packet, const struct roce_packet *end,
	      uint32_t end_seq)
{
	for (; packet != end && roce_seq_before(packet->psn, qp->requester.fresh_seq); packet++)
		roce_requester_count_resend(qp, (packet + 1 != end ? packet[1].psn : end_seq) -
							packet->psn);
}

/* Earlier requests finish first; their ACK brings us here again. */
static void
fail_at(struct roce_qp *qp, enum step step)
{
	if (unlikely(step >= STEP_BAD_KEY) && qp->sq.sent == qp->sq.acked)
		roce_requester_fail(qp, step == STEP_BAD_KEY ? RTE_RDMA_LOCAL_PROTECTION_ERROR :
							       RTE_RDMA_WINDOW_ERROR);
}

static __rte_always_inline void
note_sent(struct roce_qp *qp, const struct cursor *cursor, uint8_t service)
{
	qp->sq.sent = cursor->sent;
	if (service != ROCE_RC)
		qp->sq.acked = cursor->sent;
}

/* Packets from next_seq on, for so many PSNs or the rest of a read's part. Returns how many. */
static __rte_always_inline uint16_t
cut_requests(struct roce_qp *qp, struct roce_packet *packets, uint32_t room, uint32_t allowance,
	     uint8_t service, enum step *step)
{
	struct roce_requester *requester = &qp->requester;
	struct cursor cursor = {packets, requester->next_seq, qp->sq.sent, requester->sent_packets};
	const struct roce_packet *const end = packets + room;
	const uint32_t end_seq = cursor.seq + allowance;

	*step = STEP_SENT;
	while ((*step == STEP_SENT || *step == STEP_LOCAL) && cursor.sent != qp->sq.posted &&
	       cursor.packet != end && roce_seq_before(cursor.seq, end_seq)) {
		const uint32_t most =
			RTE_MIN((uint32_t)(end - cursor.packet), end_seq - cursor.seq);
		struct roce_wqe *wqe = roce_sq_at(&qp->sq, cursor.sent);

		if (unlikely((wqe->work.flags & RTE_RDMA_WR_F_FENCE) != 0) &&
		    requester->fetches != 0 && cursor.index == 0) {
			*step = STEP_WAIT;
		} else if (rte_rdma_pmd_op_has(wqe->work.opcode, RTE_RDMA_PMD_OP_PUSHES)) {
			*step = service == ROCE_UD || wqe->work.length <= roce_qp_mtu(qp) ?
					push_short(qp, &cursor, most, service) :
					push_long(qp, &cursor, most, service);
		} else if (service == ROCE_RC && likely(roce_wqe_fetches(wqe))) {
			*step = fetch(qp, &cursor, wqe, most);
		} else {
			note_sent(qp, &cursor, service);
			*step = change_window(qp);
			cursor.sent = qp->sq.sent;
			cursor.reach.length = 0;
		}
	}
	note_sent(qp, &cursor, service);
	if (unlikely(requester->next_seq != requester->fresh_seq))
		count_resends(qp, packets, cursor.packet, cursor.seq);
	requester->sent_packets = cursor.index;
	requester->next_seq = cursor.seq;
	if (likely(roce_seq_before(requester->fresh_seq, cursor.seq)))
		requester->fresh_seq = cursor.seq;
	return (uint16_t)(cursor.packet - packets);
}

static __rte_noinline uint16_t
output_unreliable(struct roce_qp *qp, struct roce_packet *packets, uint16_t room)
{
	enum step step;
	const uint16_t count = qp->service == ROCE_UD ?
				       cut_requests(qp, packets, room, room, ROCE_UD, &step) :
				       cut_requests(qp, packets, room, room, ROCE_UC, &step);

	fail_at(qp, step);
	return count;
}

/* How many PSNs may go now. If that is none for want of a turn, the QP is in the path's queue. */
static __rte_always_inline uint32_t
ask_for_room(struct roce_qp *qp, bool has_work, uint64_t now_ns)
{
	const uint32_t own_room = has_work ? roce_requester_own_room(qp) : 0;
	uint32_t room;

	if (own_room == 0) {
		roce_stake_leave_queue(&qp->stake);
		return 0;
	}
	room = roce_stake_room(&qp->stake, now_ns);
	if (unlikely(room == 0)) {
		if (roce_retry_is_last_chance(qp, now_ns))
			return 1;
		roce_retry_begin_waiting(qp, now_ns);
	}
	return RTE_MIN(room, own_room);
}

/* A packet near the front of a burst has not queued behind the rest. */
static __rte_noinline void
begin_timing(struct roce_qp *qp, struct roce_packet *packets, uint16_t count, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	struct roce_packet *timed = packets;

	while (!timed->ack_request && timed < packets + RTE_MIN(count - 1U, MOST_BEFORE_TIMED))
		timed++;
	timed->ack_request = true;
	requester->timed_seq = timed->psn;
	requester->timed_at_ns = now_ns;
	requester->timed_in_flight =
		(uint16_t)RTE_MIN(qp->stake.path->in_flight, (uint32_t)UINT16_MAX);
	roce_path_begin_timing(qp->stake.path, now_ns);
}

static __rte_always_inline void
begin_asking(struct roce_qp *qp, struct roce_packet *last, uint64_t now_ns)
{
	/* Our next turn may be far off, and the timer runs meanwhile. */
	last->ack_request = true;
	if (!qp->requester.is_asking) {
		qp->requester.is_asking = true;
		roce_retry_restart_timers(qp, now_ns);
	}
}

/* The packets from next_seq on that the allowance covers. It ends the turn. */
static __rte_always_inline uint16_t
output_in_order(struct roce_qp *qp, struct roce_packet *packets, uint16_t room, uint32_t allowance,
		uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	const uint32_t first_seq = requester->next_seq;
	const bool is_fresh = first_seq == requester->fresh_seq;
	enum step step;
	uint16_t count;

	allowance = RTE_MIN(allowance,
			    MOST_UNACKED - RTE_MIN(MOST_UNACKED, first_seq - requester->acked_seq));
	count = cut_requests(qp, packets, room, allowance, ROCE_RC, &step);
	roce_stake_spend(&qp->stake, requester->next_seq - first_seq);
	if (likely(count != 0)) {
		requester->nb_sent += requester->next_seq - first_seq;
		begin_asking(qp, &packets[count - 1], now_ns);
		if (unlikely(now_ns >= qp->stake.path->next_timing_ns) && is_fresh &&
		    requester->timed_in_flight == 0)
			begin_timing(qp, packets, count, now_ns);
	}
	fail_at(qp, step);
	return count;
}

/* An offer goes first, so that a standard peer's ACK for it cannot overtake a response. */
static uint16_t
output_offer(struct roce_qp *qp, struct roce_packet *packet)
{
	struct roce_requester *requester = &qp->requester;

	roce_retry_make_offer(qp, packet);
	requester->offer_due = false;
	requester->has_offered = true;
	requester->awaits_report = requester->next_seq != requester->acked_seq;
	requester->offer_seq = requester->next_seq;
	return 1;
}

/* Resends come before new packets. */
static __rte_noinline uint16_t
output_in_recovery(struct roce_qp *qp, struct roce_packet *packets, uint16_t room, uint64_t now_ns)
{
	const uint64_t resent_before = qp->requester.nb_resent;
	uint32_t nb_charged = 0;
	uint32_t allowance;
	uint16_t count;

	if (qp->repair != NULL)
		roce_repair_review(qp, now_ns);
	if (qp->requester.offer_due)
		return output_offer(qp, packets);
	if (qp->state != RTE_RDMA_QP_RTS)
		return 0;
	if (qp->repair == NULL || !roce_repair_has_due(qp)) {
		allowance = ask_for_room(qp, qp->sq.sent != qp->sq.posted, now_ns);
		return allowance != 0 ? output_in_order(qp, packets, room, allowance, now_ns) : 0;
	}
	allowance = ask_for_room(qp, true, now_ns);
	count = roce_repair_output(qp, packets, room, allowance, &nb_charged, now_ns);
	qp->requester.nb_sent += qp->requester.nb_resent - resent_before;
	if (allowance != 0)
		roce_stake_spend(&qp->stake, nb_charged);
	if (count != 0)
		begin_asking(qp, &packets[count - 1], now_ns);
	else if (qp->repair == NULL)
		qp->requester.window_pending = true;
	return count;
}

uint16_t
roce_requester_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room,
		      uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	uint32_t allowance;

	requester->window_pending = false;
	if (qp->service != ROCE_RC)
		return output_unreliable(qp, packets, room);
	if (unlikely(qp->repair != NULL || requester->offer_due))
		return output_in_recovery(qp, packets, room, now_ns);
	allowance = ask_for_room(qp, !requester->rnr_wait && qp->sq.sent != qp->sq.posted, now_ns);
	return allowance != 0 ? output_in_order(qp, packets, room, allowance, now_ns) : 0;
}
