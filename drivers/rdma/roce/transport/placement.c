/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Puts incoming sends and writes into memory, for all services. Every check comes before the
 * first byte moves, so a refused packet can be carried out when it comes again.
 */

#include <string.h>

#include <rte_mbuf.h>

#include <rte_rdmadev_pmd_mbuf.h>

#include "transport/roles.h"
#include "wire/burst.h"

/* What the packets of a run share. */
struct run {
	struct roce_reach reach;
	const struct roce_packet *end;
	struct stock *stock;
	uint64_t now_ns;
	uint32_t mtu;
	uint16_t traits;
};

/* Mbufs for the messages of a run that fill a pool's. */
struct stock {
	struct rte_mbuf *mbufs[ROCE_BURST];
	uint32_t count;
};

/* Take the next posted receive. */
static __rte_always_inline bool
hold_posted(struct roce_qp *qp)
{
	struct roce_work *recv = &qp->responder.recv;
	struct roce_rq *rq = qp->rq;

	if (rq->tail == rq->head)
		return false;
	*recv = rq->ring[rq->tail & rq->mask];
	if (rq == &qp->own_rq)
		return true;
	/* A shared queue reuses the slot while this message is still coming in. */
	if (recv->layout == ROCE_LIST)
		recv->sges =
			memcpy(qp->own_rq.sges, recv->sges, rq->max_sges * sizeof(*recv->sges));
	rq->tail++;
	if (unlikely(rq->head - rq->tail < rq->limit)) {
		rq->limit = 0;
		qp->env->event(rq, RTE_RDMA_EVENT_SRQ_LOW, 0);
	}
	return true;
}

static __rte_noinline bool
restock(struct stock *stock, struct rte_mempool *pool, uint32_t nb_wanted)
{
	for (stock->count = RTE_MIN(nb_wanted, ROCE_BURST); stock->count != 0; stock->count /= 2) {
		if (rte_pktmbuf_alloc_bulk(pool, stock->mbufs, stock->count) == 0)
			return true;
	}
	return false;
}

/* Chain more mbufs to the receive, until it holds `length` bytes. */
static __rte_noinline enum roce_outcome
grow_from_pool(struct roce_qp *qp, struct stock *stock, uint32_t length)
{
	struct roce_work *recv = &qp->responder.recv;

	while (recv->length < length) {
		struct rte_mbuf *segment;

		if (recv->mbuf->nb_segs == qp->rq->max_sges)
			return ROCE_TOO_LONG;
		segment = stock->count != 0 ? stock->mbufs[--stock->count] :
					      rte_pktmbuf_alloc(qp->rq->pool);
		if (segment == NULL)
			return ROCE_NOT_READY;
		rte_rdma_pmd_chain_open(segment);
		recv->length += segment->data_len;
		rte_pktmbuf_lastseg(recv->mbuf)->next = segment;
		recv->mbuf->nb_segs++;
	}
	return ROCE_DONE;
}

static __rte_always_inline bool
hold_from_pool(struct roce_qp *qp, const struct run *run, const struct roce_packet *packet)
{
	struct stock *stock = run->stock;
	struct rte_mbuf *mbuf;

	if (unlikely(stock->count == 0) &&
	    !restock(stock, qp->rq->pool, (uint32_t)(run->end - packet)))
		return false;
	mbuf = stock->mbufs[--stock->count];
	mbuf->data_len = rte_rdma_pmd_mbuf_room(mbuf);
	qp->responder.recv =
		(struct roce_work){.mbuf = mbuf, .length = mbuf->data_len, .layout = ROCE_CHAIN};
	return true;
}

/* Have a receive that takes a send up to byte `end`. */
static __rte_always_inline enum roce_outcome
hold_for_send(struct roce_qp *qp, const struct run *run, const struct roce_packet *packet,
	      uint64_t end)
{
	struct roce_responder *responder = &qp->responder;

	if (unlikely(end > ROCE_MAX_MESSAGE))
		return ROCE_TOO_LONG;
	if (!responder->holds_recv &&
	    unlikely(qp->rq->pool != NULL ? !hold_from_pool(qp, run, packet) : !hold_posted(qp)))
		return ROCE_NOT_READY;
	responder->holds_recv = true;
	if (likely(end <= responder->recv.length))
		return ROCE_DONE;
	return qp->rq->pool != NULL ? grow_from_pool(qp, run->stock, (uint32_t)end) : ROCE_TOO_LONG;
}

static __rte_always_inline void
commit(struct roce_qp *qp, const struct run *run, struct rte_rdma_completion *completion,
       const struct roce_packet *packet)
{
	completion->qp_user = qp->user;
	completion->qp_num = qp->qp_num;
	if ((run->traits & ROCE_HAS_IMM) != 0) {
		completion->flags |= RTE_RDMA_COMPLETION_F_IMM;
		completion->imm = packet->imm;
	} else if ((run->traits & ROCE_HAS_IETH) != 0) {
		completion->flags |= RTE_RDMA_COMPLETION_F_INVALIDATED;
		completion->invalidated_rkey = packet->imm;
	}
	if (unlikely(packet->solicited))
		completion->flags |= RTE_RDMA_COMPLETION_F_SOLICITED;
	if (unlikely(qp->timestamps)) {
		completion->flags |= RTE_RDMA_COMPLETION_F_TIMESTAMP;
		completion->timestamp_ns = run->now_ns;
	}
	if (unlikely(qp->responder.has_gap)) {
		completion->flags |= RTE_RDMA_COMPLETION_F_GAP;
		completion->lost_packets = RTE_MAX(qp->responder.unreported_losses, 1U);
		qp->responder.unreported_losses = 0;
		qp->responder.has_gap = false;
	}
	roce_cq_commit(qp->recv_cq);
}

/* An IPv4 header takes the second half of the 40 bytes (Annex A17.4.5.2). */
static bool
place_grh(struct roce_qp *qp, const uint8_t *ip)
{
	uint8_t grh[RTE_RDMA_GRH_SIZE] = {0};
	size_t length = ip[0] >> 4 == 6 ? ROCE_IPV6_SIZE : ROCE_IPV4_SIZE;

	memcpy(grh + sizeof(grh) - length, ip, length);
	return roce_work_scatter_any(qp, &qp->responder.recv, 0, grh, sizeof(grh),
				     ROCE_RIGHT_TO_RECEIVE);
}

static __rte_always_inline enum roce_outcome
place_send(struct roce_qp *qp, struct run *run, const struct roce_packet *packet, uint32_t offset,
	   uint32_t length)
{
	const uint16_t traits = run->traits;
	struct roce_responder *responder = &qp->responder;
	bool is_datagram = (traits & ROCE_HAS_DETH) != 0;
	bool last = (traits & ROCE_ENDS_MESSAGE) != 0;
	struct rte_rdma_completion *completion;
	enum roce_outcome outcome;

	if (is_datagram)
		offset = RTE_RDMA_GRH_SIZE;
	outcome = hold_for_send(qp, run, packet, (uint64_t)offset + length);
	if (unlikely(outcome != ROCE_DONE))
		return outcome;
	if (last && !roce_cq_admits(qp->recv_cq))
		return ROCE_NOT_READY;
	if (unlikely((traits & ROCE_HAS_IETH) != 0)) {
		enum roce_window_step result = qp->env->invalidate(qp, packet->imm);

		if (result != ROCE_WINDOW_DONE)
			return result == ROCE_WINDOW_LATER ? ROCE_NOT_READY : ROCE_DENIED;
	}
	if (unlikely((is_datagram && !place_grh(qp, packet->ip)) ||
		     !roce_work_scatter(&run->reach, qp, &responder->recv, offset, packet->payload,
					length, ROCE_RIGHT_TO_RECEIVE)))
		return ROCE_BAD_RECEIVE;
	if (!last)
		return ROCE_DONE;
	completion = roce_recv_completion(qp->recv_cq, &responder->recv, RTE_RDMA_SUCCESS,
					  offset + length);
	if (is_datagram) {
		completion->flags = RTE_RDMA_COMPLETION_F_GRH;
		completion->source_qp_num = packet->source_qp_num;
	}
	roce_recv_release(qp);
	commit(qp, run, completion, packet);
	return ROCE_DONE;
}

/* A write with immediate data uses up a posted receive, but no mbuf of a pool. */
static __rte_always_inline bool
hold_for_write(struct roce_qp *qp)
{
	struct roce_responder *responder = &qp->responder;

	if (qp->rq->pool == NULL && !responder->holds_recv) {
		if (!hold_posted(qp))
			return false;
		responder->holds_recv = true;
	}
	return roce_cq_admits(qp->recv_cq);
}

static __rte_always_inline void
complete_write(struct roce_qp *qp, const struct run *run, const struct roce_packet *packet)
{
	static const struct roce_work no_buffer;
	bool posted = qp->rq->pool == NULL;
	struct rte_rdma_completion *completion = roce_recv_completion(
		qp->recv_cq, posted ? &qp->responder.recv : &no_buffer, RTE_RDMA_SUCCESS, 0);

	completion->opcode = RTE_RDMA_OP_RECV_WRITE;
	completion->length = qp->responder.dma_length;
	if (posted)
		roce_recv_release(qp);
	commit(qp, run, completion, packet);
}

/* All other bytes come before the last, for an application that polls it with acquire. */
static __rte_always_inline void
copy_last_byte_last(uint8_t *to, const uint8_t *from, size_t length)
{
	roce_copy(to, from, length - 1);
	__atomic_store_n(to + length - 1, from[length - 1], __ATOMIC_RELEASE);
}

/* Only a key that dies meanwhile makes it fail. */
static __rte_noinline bool
copy_to_pieces(const struct roce_qp *qp, uint64_t va, const uint8_t *data, uint32_t length)
{
	for (struct roce_reach reach = {0};;) {
		const struct rte_rdma_range piece = roce_reach(
			&reach, qp, qp->responder.rkey, va, length, RTE_RDMA_ACCESS_REMOTE_WRITE);

		if (piece.addr == NULL)
			return false;
		if (piece.length == length) {
			copy_last_byte_last(piece.addr, data, length);
			return true;
		}
		memcpy(piece.addr, data, piece.length);
		data += piece.length;
		va += piece.length;
		length -= piece.length;
	}
}

static __rte_always_inline enum roce_outcome
place_write(struct roce_qp *qp, struct run *run, const struct roce_packet *packet, uint32_t offset,
	    uint32_t length)
{
	struct roce_responder *responder = &qp->responder;
	const bool has_imm = (run->traits & ROCE_HAS_IMM) != 0;
	struct rte_rdma_range target = {NULL, 0};
	uint32_t left;

	if ((run->traits & ROCE_HAS_RETH) != 0) {
		responder->va = packet->va;
		responder->rkey = packet->rkey;
		responder->dma_length = packet->dma_length;
	}
	left = responder->dma_length - offset;
	if (unlikely((run->traits & ROCE_ENDS_MESSAGE) != 0 ?
			     length != left :
			     length >= left || left > ROCE_MAX_MESSAGE))
		return ROCE_INVALID;
	/*
	 * An empty write names no memory, so its key is not checked (IBA C9-88). With no immediate
	 * data it touches nothing and needs no right: peers send it to learn whether we are alive.
	 */
	if (likely(left != 0)) {
		target = roce_reach(&run->reach, qp, responder->rkey, responder->va + offset, left,
				    RTE_RDMA_ACCESS_REMOTE_WRITE);
		if (unlikely(target.addr == NULL))
			return ROCE_DENIED;
	} else if (has_imm && (responder->access & RTE_RDMA_ACCESS_REMOTE_WRITE) == 0) {
		return ROCE_DENIED;
	}
	if (has_imm && !hold_for_write(qp))
		return ROCE_NOT_READY;
	if (likely(left != 0 && target.length >= length))
		copy_last_byte_last(target.addr, packet->payload, length);
	else if (left != 0 && !copy_to_pieces(qp, responder->va + offset, packet->payload, length))
		return ROCE_DENIED;
	if (has_imm)
		complete_write(qp, run, packet);
	return ROCE_DONE;
}

static __rte_always_inline enum roce_outcome
place(struct roce_qp *qp, struct run *run, const struct roce_packet *packet)
{
	struct roce_responder *responder = &qp->responder;
	const bool writes = (run->traits & ROCE_IS_WRITE) != 0;
	const bool first = (run->traits & ROCE_STARTS_MESSAGE) != 0;
	const bool last = (run->traits & ROCE_ENDS_MESSAGE) != 0;
	const uint8_t kind = writes ? ROCE_INBOUND_WRITE : ROCE_INBOUND_SEND;
	const uint32_t offset = first ? 0 : responder->offset;
	const uint32_t length = packet->length;
	enum roce_outcome outcome;

	if (unlikely(responder->inbound != (first ? ROCE_INBOUND_NONE : kind)))
		return ROCE_INVALID;
	if (unlikely(last ? length > run->mtu : length != run->mtu))
		return roce_mtu_differs(qp, packet) ? ROCE_WRONG_MTU : ROCE_INVALID;
	if (unlikely(!first && length == 0))
		return ROCE_INVALID;
	outcome = writes ? place_write(qp, run, packet, offset, length) :
			   place_send(qp, run, packet, offset, length);
	if (likely(outcome == ROCE_DONE) && !(first && last)) {
		responder->offset = offset + length;
		responder->inbound = last ? ROCE_INBOUND_NONE : kind;
	}
	return outcome;
}

static __rte_always_inline struct roce_progress
place_all(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets,
	  uint64_t now_ns, uint16_t traits)
{
	struct stock stock;
	struct run run = {.end = packets + nb_packets,
			  .stock = &stock,
			  .now_ns = now_ns,
			  .mtu = roce_qp_mtu(qp),
			  .traits = traits};
	struct roce_progress progress = {nb_packets, ROCE_DONE};
	const struct roce_packet *packet = packets;

	stock.count = 0;
	do {
		progress.outcome = place(qp, &run, packet);
		if (unlikely(progress.outcome != ROCE_DONE)) {
			progress.nb_done = (uint32_t)(packet - packets);
			break;
		}
	} while (++packet != run.end);
	if ((traits & ROCE_IS_SEND) != 0 && unlikely(stock.count != 0))
		rte_pktmbuf_free_bulk(stock.mbufs, stock.count);
	return progress;
}

/* The same code is compiled for each of the commonest opcodes, and once for the rest. */
struct roce_progress
roce_place_run(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets,
	       uint64_t now_ns)
{
	const uint16_t whole = ROCE_IS_WHOLE_MESSAGE | ROCE_HAS_PAYLOAD;
	const uint16_t traits = roce_packet_traits(packets);

	if (traits == (whole | ROCE_IS_WRITE | ROCE_HAS_RETH))
		return place_all(qp, packets, nb_packets, now_ns,
				 whole | ROCE_IS_WRITE | ROCE_HAS_RETH);
	if (traits == (whole | ROCE_IS_SEND))
		return place_all(qp, packets, nb_packets, now_ns, whole | ROCE_IS_SEND);
	return place_all(qp, packets, nb_packets, now_ns, traits);
}

void
roce_count_refusal(struct roce_qp *qp, enum roce_outcome outcome)
{
	ROCE_COUNT(qp, drop_no_receive, outcome == ROCE_NOT_READY);
	ROCE_COUNT(qp, drop_invalid_request, outcome == ROCE_INVALID || outcome == ROCE_WRONG_MTU);
	ROCE_COUNT(qp, mtu_mismatches, outcome == ROCE_WRONG_MTU);
	ROCE_COUNT(qp, drop_access_denied, outcome == ROCE_DENIED);
	ROCE_COUNT(qp, drop_too_long, outcome == ROCE_TOO_LONG);
	ROCE_COUNT(qp, drop_bad_receive, outcome == ROCE_BAD_RECEIVE);
}
