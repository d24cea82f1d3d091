/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Puts incoming sends and writes into memory, for all services. Every check comes before the
 * first byte moves, so a refused packet can be carried out when it comes again.
 */

#include <string.h>

#include <rte_mbuf.h>

#include <rte_rdmadev_pmd_mbuf.h>

#include "transport/roles.h"
#include "wire/frame.h"

/* Take the next posted receive. */
static bool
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

/* Chain mbufs from the pool until the receive holds `length` bytes. */
static enum roce_outcome
grow_from_pool(struct roce_qp *qp, uint32_t length)
{
	struct roce_work *recv = &qp->responder.recv;

	while (recv->layout != ROCE_CHAIN || recv->length < length) {
		struct rte_mbuf *segment;

		if (recv->layout == ROCE_CHAIN && recv->mbuf->nb_segs == qp->rq->max_sges)
			return ROCE_TOO_LONG;
		segment = rte_pktmbuf_alloc(qp->rq->pool);
		if (segment == NULL)
			return ROCE_NOT_READY;
		rte_rdma_pmd_chain_open(segment);
		recv->length += segment->data_len;
		if (recv->layout == ROCE_CHAIN) {
			rte_pktmbuf_lastseg(recv->mbuf)->next = segment;
			recv->mbuf->nb_segs++;
		} else {
			recv->layout = ROCE_CHAIN;
			recv->mbuf = segment;
			qp->responder.holds_recv = true;
		}
	}
	return ROCE_DONE;
}

/* Have a receive that takes a send up to byte `end`. */
static __rte_always_inline enum roce_outcome
hold_for_send(struct roce_qp *qp, uint64_t end)
{
	struct roce_responder *responder = &qp->responder;

	if (unlikely(end > ROCE_MAX_MESSAGE))
		return ROCE_TOO_LONG;
	if (qp->rq->pool != NULL) {
		if (!responder->holds_recv)
			responder->recv = (struct roce_work){0};
		return grow_from_pool(qp, (uint32_t)end);
	}
	if (!responder->holds_recv && !hold_posted(qp))
		return ROCE_NOT_READY;
	responder->holds_recv = true;
	return end > responder->recv.length ? ROCE_TOO_LONG : ROCE_DONE;
}

static void
commit(struct roce_qp *qp, struct rte_rdma_completion *completion, const struct roce_packet *packet,
       uint64_t now_ns)
{
	completion->qp_user = qp->user;
	completion->qp_num = qp->qp_num;
	if ((roce_packet_traits(packet) & ROCE_HAS_IMM) != 0) {
		completion->flags |= RTE_RDMA_COMPLETION_F_IMM;
		completion->imm = packet->imm;
	} else if ((roce_packet_traits(packet) & ROCE_HAS_IETH) != 0) {
		completion->flags |= RTE_RDMA_COMPLETION_F_INVALIDATED;
		completion->invalidated_rkey = packet->imm;
	}
	if (packet->solicited)
		completion->flags |= RTE_RDMA_COMPLETION_F_SOLICITED;
	if (qp->timestamps) {
		completion->flags |= RTE_RDMA_COMPLETION_F_TIMESTAMP;
		completion->timestamp_ns = now_ns;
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
	return roce_work_scatter(qp, &qp->responder.recv, 0, grh, sizeof(grh));
}

static enum roce_outcome
place_send(struct roce_qp *qp, const struct roce_packet *packet, uint16_t traits, uint64_t now_ns)
{
	struct roce_responder *responder = &qp->responder;
	bool is_datagram = (traits & ROCE_HAS_DETH) != 0;
	bool last = (traits & ROCE_ENDS_MESSAGE) != 0;
	uint32_t offset = is_datagram ? RTE_RDMA_GRH_SIZE : responder->offset;
	struct rte_rdma_completion *completion;
	enum roce_outcome outcome;

	outcome = hold_for_send(qp, (uint64_t)offset + packet->length);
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
		     !roce_work_scatter(qp, &responder->recv, offset, packet->payload,
					packet->length)))
		return ROCE_BAD_RECEIVE;
	if (!last)
		return ROCE_DONE;
	completion = roce_recv_completion(qp->recv_cq, &responder->recv, RTE_RDMA_SUCCESS,
					  offset + packet->length);
	if (is_datagram) {
		completion->flags = RTE_RDMA_COMPLETION_F_GRH |
				    (packet->ip[0] >> 4 == 6 ? RTE_RDMA_COMPLETION_F_IPV6 : 0);
		completion->source_qp_num = packet->source_qp_num;
	}
	roce_recv_release(qp);
	commit(qp, completion, packet, now_ns);
	return ROCE_DONE;
}

/* A write with immediate data uses up a posted receive, but no mbuf of a pool. */
static bool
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

static void
complete_write(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	static const struct roce_work no_buffer;
	bool posted = qp->rq->pool == NULL;
	struct rte_rdma_completion *completion = roce_recv_completion(
		qp->recv_cq, posted ? &qp->responder.recv : &no_buffer, RTE_RDMA_SUCCESS, 0);

	completion->opcode = RTE_RDMA_OP_RECV_WRITE;
	completion->length = qp->responder.dma_length;
	if (posted)
		roce_recv_release(qp);
	commit(qp, completion, packet, now_ns);
}

/* `piece` is where the payload starts. Only a key that dies meanwhile makes it fail. */
static __rte_always_inline bool
copy_write(struct roce_qp *qp, struct rte_rdma_range piece, const uint8_t *data, uint32_t length)
{
	const struct roce_responder *responder = &qp->responder;
	uint64_t va = responder->va + responder->offset;

	while (unlikely(piece.length < length)) {
		memcpy(piece.addr, data, piece.length);
		data += piece.length;
		va += piece.length;
		length -= piece.length;
		piece = roce_remote_range(qp, responder->rkey, va, length,
					  RTE_RDMA_ACCESS_REMOTE_WRITE);
		if (piece.addr == NULL)
			return false;
	}
	roce_write_last_byte_last(piece.addr, data, length);
	return true;
}

static enum roce_outcome
place_write(struct roce_qp *qp, const struct roce_packet *packet, uint16_t traits, uint64_t now_ns)
{
	struct roce_responder *responder = &qp->responder;
	uint32_t length = packet->length;
	struct rte_rdma_range target = {NULL, 0};
	uint32_t left;

	if ((traits & ROCE_HAS_RETH) != 0) {
		responder->va = packet->va;
		responder->rkey = packet->rkey;
		responder->dma_length = packet->dma_length;
	}
	left = responder->dma_length - responder->offset;
	if (unlikely(left > ROCE_MAX_MESSAGE ||
		     ((traits & ROCE_ENDS_MESSAGE) != 0 ? length != left : length >= left)))
		return ROCE_INVALID;
	/*
	 * An empty write names no memory, so its key is not checked (IBA C9-88). With no immediate
	 * data it touches nothing and needs no right: peers send it to learn whether we are alive.
	 */
	if (likely(left != 0)) {
		target = roce_remote_range(qp, responder->rkey, responder->va + responder->offset,
					   left, RTE_RDMA_ACCESS_REMOTE_WRITE);
		if (unlikely(target.addr == NULL))
			return ROCE_DENIED;
	} else if ((traits & ROCE_HAS_IMM) != 0 &&
		   (responder->access & RTE_RDMA_ACCESS_REMOTE_WRITE) == 0) {
		return ROCE_DENIED;
	}
	if ((traits & ROCE_HAS_IMM) != 0 && !hold_for_write(qp))
		return ROCE_NOT_READY;
	if (likely(target.addr != NULL) && !copy_write(qp, target, packet->payload, length))
		return ROCE_DENIED;
	if ((traits & ROCE_HAS_IMM) != 0)
		complete_write(qp, packet, now_ns);
	return ROCE_DONE;
}

enum roce_outcome
roce_place(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	struct roce_responder *responder = &qp->responder;
	uint16_t traits = roce_packet_traits(packet);
	uint8_t kind = (traits & ROCE_IS_WRITE) != 0 ? ROCE_INBOUND_WRITE : ROCE_INBOUND_SEND;
	bool first = (traits & ROCE_STARTS_MESSAGE) != 0;
	bool last = (traits & ROCE_ENDS_MESSAGE) != 0;
	enum roce_outcome outcome;

	if (unlikely(responder->inbound != (first ? ROCE_INBOUND_NONE : kind)))
		return ROCE_INVALID;
	if (unlikely(last ? packet->length > roce_qp_mtu(qp) : packet->length != roce_qp_mtu(qp)))
		return roce_mtu_differs(qp, packet) ? ROCE_WRONG_MTU : ROCE_INVALID;
	if (first)
		responder->offset = 0;
	else if (unlikely(packet->length == 0))
		return ROCE_INVALID;
	outcome = kind == ROCE_INBOUND_WRITE ? place_write(qp, packet, traits, now_ns) :
					       place_send(qp, packet, traits, now_ns);
	if (likely(outcome == ROCE_DONE)) {
		responder->offset += packet->length;
		responder->inbound = last ? ROCE_INBOUND_NONE : kind;
	}
	return outcome;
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
