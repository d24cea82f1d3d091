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

static void
advance(struct roce_qp *qp, uint32_t nb_packets, bool ends_request)
{
	struct roce_requester *requester = &qp->requester;

	if (unlikely(requester->next_seq != requester->fresh_seq))
		roce_requester_count_resend(qp, nb_packets);
	else
		requester->fresh_seq += nb_packets;
	requester->next_seq += nb_packets;
	requester->sent_packets = ends_request ? 0 : requester->sent_packets + nb_packets;
	qp->sq.sent += ends_request;
}

static uint8_t
push_opcode(const struct roce_work *work, bool first, bool last)
{
	uint8_t base = work->opcode == RTE_RDMA_OP_WRITE ? ROCE_WRITE_FIRST : ROCE_SEND_FIRST;
	bool has_imm = (work->flags & RTE_RDMA_WR_F_IMM) != 0;

	/* Writes have their opcodes in the order of sends. */
	if (!last)
		return base + (first ? ROCE_SEND_FIRST : ROCE_SEND_MIDDLE);
	if (unlikely((work->flags & RTE_RDMA_WR_F_INVALIDATE) != 0))
		return first ? ROCE_SEND_ONLY_INVALIDATE : ROCE_SEND_LAST_INVALIDATE;
	return base + (first ? ROCE_SEND_ONLY : ROCE_SEND_LAST) + has_imm;
}

/* A packet of a send or write. It asks for an ACK if it is the last. */
static __rte_always_inline enum step
describe_push(const struct roce_qp *qp, const struct roce_wqe *wqe, uint32_t index, uint32_t seq,
	      struct roce_packet *packet)
{
	const struct roce_work *work = &wqe->work;
	uint32_t offset = index << qp->mtu_shift;
	uint32_t length = RTE_MIN(work->length - offset, roce_qp_mtu(qp));
	bool last = offset + length == work->length;
	enum step step = STEP_SENT;

	if (likely(work->layout == ROCE_FLAT && work->lkey == 0 && length != 0)) {
		packet->payload = work->addr + offset;
	} else {
		packet->payload = roce_work_gather(qp, work, offset, length);
		if (packet->payload == NULL)
			return STEP_BAD_KEY;
		if (packet->payload == qp->env->scratch)
			step = STEP_SENT_LAST;
	}
	packet->length = length;
	packet->dest_qp_num = qp->dest_qp_num;
	packet->psn = seq;
	packet->opcode = qp->service | push_opcode(work, offset == 0, last);
	packet->solicited =
		last && (work->flags & RTE_RDMA_WR_F_SOLICITED) != 0 &&
		(work->opcode == RTE_RDMA_OP_SEND || (work->flags & RTE_RDMA_WR_F_IMM) != 0);
	packet->ack_request = last;
	packet->imm = (work->flags & RTE_RDMA_WR_F_INVALIDATE) != 0 ? wqe->rkey : work->imm;
	packet->va = wqe->remote_addr;
	packet->rkey = wqe->rkey;
	packet->dma_length = work->length;
	return step;
}

static __rte_always_inline enum step
push(struct roce_qp *qp, const struct roce_wqe *wqe, struct roce_packet *packet)
{
	const enum step step =
		describe_push(qp, wqe, qp->requester.sent_packets, qp->requester.next_seq, packet);

	if (likely(step != STEP_BAD_KEY))
		advance(qp, 1, packet->ack_request);
	return step;
}

static __rte_always_inline bool
goes_fast(const struct roce_work *work, uint32_t mtu)
{
	return rte_rdma_pmd_op_has(work->opcode, RTE_RDMA_PMD_OP_PUSHES) &&
	       work->layout == ROCE_FLAT && work->lkey == 0 &&
	       (work->flags & ~(RTE_RDMA_WR_F_SIGNAL | RTE_RDMA_WR_F_INLINE)) == 0 &&
	       work->length - 1 < mtu;
}

static __rte_always_inline void
describe_fast(struct roce_packet *packet, const struct roce_wqe *wqe, uint8_t opcode,
	      uint32_t dest_qp_num, uint32_t seq)
{
	packet->dest_qp_num = dest_qp_num;
	packet->psn = seq;
	packet->opcode = opcode;
	packet->solicited = false;
	packet->ack_request = true;
	packet->syndrome = 0; /* It fills the word. */
	packet->va = wqe->remote_addr;
	packet->rkey = wqe->rkey;
	packet->dma_length = wqe->work.length;
}

/* The fast path for new sends and writes of one packet, with no options. Returns how many. */
static __rte_always_inline uint16_t
push_fast(const struct roce_qp *qp, struct roce_packet *packets, uint32_t room)
{
	const uint32_t dest_qp_num = qp->dest_qp_num;
	const uint32_t seq = qp->requester.next_seq;
	const uint32_t mtu = roce_qp_mtu(qp);
	const struct roce_sq sq = qp->sq;
	uint32_t count = 0;

	for (; count < room; count++) {
		const struct roce_wqe *wqe = roce_sq_at(&sq, sq.sent + count);
		const bool writes = wqe->work.opcode == RTE_RDMA_OP_WRITE;

		if (unlikely(!goes_fast(&wqe->work, mtu)))
			break;
		describe_fast(&packets[count], wqe, writes ? ROCE_WRITE_ONLY : ROCE_SEND_ONLY,
			      dest_qp_num, seq + count);
		packets[count].payload = wqe->work.addr;
		packets[count].length = wqe->work.length;
	}
	return (uint16_t)count;
}

/* The same for new reads of one packet. */
static __rte_always_inline uint16_t
fetch_fast(struct roce_qp *qp, struct roce_packet *packets, uint32_t room)
{
	struct roce_requester *requester = &qp->requester;
	const uint32_t dest_qp_num = qp->dest_qp_num;
	const uint32_t seq = requester->next_seq;
	const uint32_t mtu = roce_qp_mtu(qp);
	const struct roce_sq sq = qp->sq;
	uint32_t count = 0;

	room = RTE_MIN(room, (uint32_t)(requester->max_fetches - requester->fetches));
	for (; count < room; count++) {
		const struct roce_wqe *wqe = roce_sq_at(&sq, sq.sent + count);

		if (unlikely(wqe->work.opcode != RTE_RDMA_OP_READ || wqe->work.length > mtu ||
			     (wqe->work.flags & RTE_RDMA_WR_F_FENCE) != 0))
			break;
		describe_fast(&packets[count], wqe, ROCE_READ_REQUEST, dest_qp_num, seq + count);
		packets[count].payload = NULL;
		packets[count].length = 0;
	}
	requester->fetches += count;
	return (uint16_t)count;
}

static __rte_always_inline uint16_t
output_fast(struct roce_qp *qp, struct roce_packet *packets, uint32_t room)
{
	struct roce_requester *requester = &qp->requester;
	uint16_t count;

	if (requester->sent_packets != 0 || requester->next_seq != requester->fresh_seq ||
	    roce_sq_at(&qp->sq, qp->sq.sent)->work.layout == ROCE_LIST)
		return 0;
	room = RTE_MIN(room, qp->sq.posted - qp->sq.sent);
	count = roce_sq_at(&qp->sq, qp->sq.sent)->work.opcode == RTE_RDMA_OP_READ ?
			fetch_fast(qp, packets, room) :
			push_fast(qp, packets, room);
	requester->next_seq += count;
	requester->fresh_seq += count;
	requester->unasked = count != 0 ? 0 : requester->unasked;
	qp->sq.sent += count;
	return count;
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
static void
describe_fetch(const struct roce_qp *qp, const struct roce_wqe *wqe, uint32_t index,
	       uint32_t nb_psns, uint32_t seq, struct roce_packet *packet)
{
	static const uint8_t opcodes[] = {
		[RTE_RDMA_OP_READ] = ROCE_READ_REQUEST,
		[RTE_RDMA_OP_FETCH_ADD] = ROCE_FETCH_ADD,
		[RTE_RDMA_OP_COMPARE_SWAP] = ROCE_COMPARE_SWAP,
	};
	const uint32_t offset = index << qp->mtu_shift;

	packet->payload = NULL;
	packet->length = 0;
	packet->dest_qp_num = qp->dest_qp_num;
	packet->psn = seq;
	packet->opcode = opcodes[wqe->work.opcode];
	packet->solicited = false;
	packet->ack_request = true;
	packet->va = wqe->remote_addr + offset;
	packet->rkey = wqe->rkey;
	packet->dma_length = RTE_MIN(wqe->work.length - offset, nb_psns << qp->mtu_shift);
	packet->operand = wqe->operand;
	packet->compare = wqe->work.opcode == RTE_RDMA_OP_COMPARE_SWAP ? wqe->compare : 0;
}

bool
roce_requester_describe(const struct roce_qp *qp, const struct roce_wqe *wqe, uint32_t index,
			uint32_t nb_psns, uint32_t seq, struct roce_packet *packet)
{
	if (!roce_wqe_fetches(wqe))
		return describe_push(qp, wqe, index, seq, packet) != STEP_BAD_KEY;
	describe_fetch(qp, wqe, index, nb_psns, seq, packet);
	return true;
}

static enum step
fetch(struct roce_qp *qp, struct roce_wqe *wqe, struct roce_packet *packet)
{
	struct roce_requester *requester = &qp->requester;
	const uint32_t index = requester->sent_packets;
	uint32_t nb_packets;

	if (requester->fetches >= requester->max_fetches)
		return STEP_WAIT;
	/* Parts have fixed ends, so a resumed one lies within what the responder has seen. */
	if (index == 0 && requester->next_seq == requester->fresh_seq)
		wqe->work.part_mask = choose_part(qp, &wqe->work) - 1;
	nb_packets = roce_rest_of_part(qp, &wqe->work, index);
	describe_fetch(qp, wqe, index, nb_packets, requester->next_seq, packet);
	requester->fetches++;
	advance(qp, nb_packets,
		index + nb_packets == roce_nb_packets(wqe->work.length, qp->mtu_shift));
	return STEP_SENT;
}

/* A bind or an invalidation. A retransmission passes it again. */
static enum step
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

static __rte_always_inline enum step
next_reliable(struct roce_qp *qp, struct roce_packet *packet)
{
	struct roce_requester *requester = &qp->requester;
	struct roce_wqe *wqe = roce_sq_at(&qp->sq, qp->sq.sent);
	enum step step;

	if (unlikely((wqe->work.flags & RTE_RDMA_WR_F_FENCE) != 0) && requester->fetches != 0 &&
	    requester->sent_packets == 0)
		return STEP_WAIT;
	if (roce_wqe_fetches(wqe))
		return fetch(qp, wqe, packet);
	if (unlikely(roce_wqe_is_local(wqe)))
		return change_window(qp);
	step = push(qp, wqe, packet);
	if (unlikely(step == STEP_BAD_KEY))
		return step;
	if (packet->ack_request || ++requester->unasked >= qp->stake.path->ack_interval) {
		packet->ack_request = true;
		requester->unasked = 0;
	}
	return step;
}

static enum step
next_unreliable(struct roce_qp *qp, struct roce_packet *packet)
{
	struct roce_sq *sq = &qp->sq;
	const struct roce_wqe *wqe = roce_sq_at(sq, sq->sent);
	enum step step;

	if (unlikely(roce_wqe_is_local(wqe)))
		return change_window(qp);
	step = push(qp, wqe, packet);
	packet->ack_request = false;
	sq->acked = sq->sent;
	if (qp->service != ROCE_UD || step == STEP_BAD_KEY)
		return step;
	packet->dest_qp_num = wqe->remote_qp_num;
	packet->qkey = (wqe->rkey & QKEY_USE_OWN) != 0 ? qp->qkey : wqe->rkey;
	packet->source_qp_num = qp->qp_num;
	if (sq->sent != sq->posted && roce_qp_next_ah(qp) != wqe->ah)
		return STEP_SENT_LAST;
	return step;
}

/* Earlier requests finish first; their ACK brings us here again. */
static void
fail_at(struct roce_qp *qp, enum step step)
{
	if (unlikely(step >= STEP_BAD_KEY) && qp->sq.sent == qp->sq.acked)
		roce_requester_fail(qp, step == STEP_BAD_KEY ? RTE_RDMA_LOCAL_PROTECTION_ERROR :
							       RTE_RDMA_WINDOW_ERROR);
}

static __rte_noinline uint16_t
output_unreliable(struct roce_qp *qp, struct roce_packet *packets, uint16_t room)
{
	enum step step = STEP_SENT;
	uint16_t count = 0;

	while ((step == STEP_SENT || step == STEP_LOCAL) && count < room &&
	       qp->sq.sent != qp->sq.posted) {
		step = next_unreliable(qp, &packets[count]);
		count += step <= STEP_SENT_LAST;
	}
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

/* Packets from next_seq on, for so many PSNs or the rest of a read's part. It ends the turn. */
static __rte_always_inline uint16_t
output_in_order(struct roce_qp *qp, struct roce_packet *packets, uint16_t room, uint32_t allowance,
		uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	const uint32_t first_seq = requester->next_seq;
	const bool is_fresh = first_seq == requester->fresh_seq;
	enum step step = STEP_SENT;
	uint16_t count;

	allowance = RTE_MIN(allowance,
			    MOST_UNACKED - RTE_MIN(MOST_UNACKED, first_seq - requester->acked_seq));
	count = output_fast(qp, packets, RTE_MIN((uint32_t)room, allowance));
	while ((step == STEP_SENT || step == STEP_LOCAL) && count < room &&
	       qp->sq.sent != qp->sq.posted && requester->next_seq - first_seq < allowance) {
		step = next_reliable(qp, &packets[count]);
		count += step <= STEP_SENT_LAST;
	}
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
