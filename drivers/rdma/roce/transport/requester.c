/* SPDX-License-Identifier: BSD-3-Clause */

/* Cuts requests into packets, as far as the window allows. */

#include "transport/roles.h"

#define ACK_REQUEST_INTERVAL 32U
#define MOST_SMALL_PARTS 256U
#define QKEY_USE_OWN (1U << 31) /* IBA 10.2.5 */

enum step {
	STEP_SENT,
	STEP_SENT_LAST, /* Nothing may follow it in this call. */
	STEP_LOCAL, /* A request that takes no packet is done. */
	STEP_WAIT,
	STEP_BAD_KEY,
	STEP_BAD_WINDOW,
};

static uint32_t
in_flight(const struct roce_requester *requester)
{
	return requester->next_seq - requester->acked_seq;
}

static void
advance(struct roce_qp *qp, uint32_t nb_packets, bool ends_request)
{
	struct roce_requester *requester = &qp->requester;

	if (unlikely(requester->next_seq != requester->fresh_seq)) {
		qp->retransmits++;
		qp->env->counters.retransmits++;
	} else {
		requester->fresh_seq += nb_packets;
	}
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

/* The next packet of a send or write. */
static __rte_always_inline enum step
push(struct roce_qp *qp, const struct roce_wqe *wqe, struct roce_packet *packet)
{
	const struct roce_work *work = &wqe->work;
	uint32_t offset = qp->requester.sent_packets << qp->mtu_shift;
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
	packet->psn = qp->requester.next_seq;
	packet->opcode = qp->service | push_opcode(work, offset == 0, last);
	packet->solicited =
		last && (work->flags & RTE_RDMA_WR_F_SOLICITED) != 0 &&
		(work->opcode == RTE_RDMA_OP_SEND || (work->flags & RTE_RDMA_WR_F_IMM) != 0);
	packet->ack_request = last;
	packet->imm = (work->flags & RTE_RDMA_WR_F_INVALIDATE) != 0 ? wqe->rkey : work->imm;
	packet->va = wqe->remote_addr;
	packet->rkey = wqe->rkey;
	packet->dma_length = work->length;
	advance(qp, 1, last);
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
static uint16_t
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
static uint16_t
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

static uint16_t
output_fast(struct roce_qp *qp, struct roce_packet *packets, uint32_t room)
{
	struct roce_requester *requester = &qp->requester;
	uint16_t count;

	if (requester->sent_packets != 0 || requester->next_seq != requester->fresh_seq ||
	    in_flight(requester) >= requester->window)
		return 0;
	room = RTE_MIN(room, requester->window - in_flight(requester));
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

/* A part comes as one burst, so it should fit the window. A long read may outlast a small one. */
static uint32_t
choose_part(const struct roce_qp *qp, const struct roce_work *work)
{
	const uint32_t least = roce_nb_packets(work->length, qp->mtu_shift) / MOST_SMALL_PARTS;

	return RTE_MIN(rte_align32prevpow2(RTE_MAX((uint32_t)qp->requester.window, least)),
		       ROCE_READ_PART);
}

/* An atomic, or the request for the next part of a read. */
static enum step
fetch(struct roce_qp *qp, struct roce_wqe *wqe, struct roce_packet *packet)
{
	static const uint8_t opcodes[] = {
		[RTE_RDMA_OP_READ] = ROCE_READ_REQUEST,
		[RTE_RDMA_OP_FETCH_ADD] = ROCE_FETCH_ADD,
		[RTE_RDMA_OP_COMPARE_SWAP] = ROCE_COMPARE_SWAP,
	};
	struct roce_requester *requester = &qp->requester;
	uint32_t offset = requester->sent_packets << qp->mtu_shift;
	uint32_t part, length, nb_packets;

	/* Parts have fixed ends, so a resumed one lies within what the responder has seen. */
	if (offset == 0 && requester->next_seq == requester->fresh_seq)
		wqe->work.part_mask = choose_part(qp, &wqe->work) - 1;
	/* A read of one packet may have gone the fast path, which sets no mask. */
	part = (~requester->sent_packets & wqe->work.part_mask) % ROCE_READ_PART + 1;
	length = RTE_MIN(wqe->work.length - offset, part << qp->mtu_shift);
	nb_packets = roce_nb_packets(length, qp->mtu_shift);
	if (requester->fetches >= requester->max_fetches ||
	    (in_flight(requester) != 0 && in_flight(requester) + nb_packets > requester->window))
		return STEP_WAIT;
	packet->payload = NULL;
	packet->length = 0;
	packet->dest_qp_num = qp->dest_qp_num;
	packet->psn = requester->next_seq;
	packet->opcode = opcodes[wqe->work.opcode];
	packet->solicited = false;
	packet->ack_request = true;
	packet->va = wqe->remote_addr + offset;
	packet->rkey = wqe->rkey;
	packet->dma_length = length;
	packet->operand = wqe->operand;
	packet->compare = wqe->work.opcode == RTE_RDMA_OP_COMPARE_SWAP ? wqe->compare : 0;
	requester->fetches++;
	advance(qp, nb_packets, offset + length == wqe->work.length);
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
	if (in_flight(requester) >= requester->window)
		return STEP_WAIT;
	step = push(qp, wqe, packet);
	if (unlikely(step == STEP_BAD_KEY))
		return step;
	/* Twice a window, so that an ACK comes back before the window has run out. */
	if (packet->ack_request ||
	    ++requester->unasked >= RTE_MIN(ACK_REQUEST_INTERVAL, requester->window / 2U)) {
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

uint16_t
roce_requester_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room,
		      uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	bool reliable = qp->service == ROCE_RC;
	bool was_idle = requester->acked_seq == requester->fresh_seq;
	enum step step = STEP_SENT;
	uint16_t count = 0;

	requester->window_pending = false;
	if (requester->rnr_wait)
		return 0;
	if (reliable)
		count = output_fast(qp, packets, room);
	while ((step == STEP_SENT || step == STEP_LOCAL) && count < room &&
	       qp->sq.sent != qp->sq.posted) {
		step = reliable ? next_reliable(qp, &packets[count]) :
				  next_unreliable(qp, &packets[count]);
		count += step <= STEP_SENT_LAST;
	}
	if (reliable && count != 0) {
		/* Our next turn may be far off, and the timer runs meanwhile. */
		packets[count - 1].ack_request = true;
		if (was_idle)
			roce_completer_restart_timers(qp, now_ns);
	}
	/* Earlier requests finish first; their ACK brings us here again. */
	if (unlikely(step >= STEP_BAD_KEY) && qp->sq.sent == qp->sq.acked)
		roce_requester_fail(qp, step == STEP_BAD_KEY ? RTE_RDMA_LOCAL_PROTECTION_ERROR :
							       RTE_RDMA_WINDOW_ERROR);
	return count;
}
