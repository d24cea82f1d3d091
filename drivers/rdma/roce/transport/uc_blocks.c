/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Lets UC writes land only in posted receives, and tells which of their bytes have arrived
 * (RTE_RDMA_QP_F_BLOCKS). The block that is being written is the oldest receive of the queue, so
 * placement completes it and a flush finds it, as on any QP.
 */

#include "transport/roles.h"

static struct roce_work *
receive_at(const struct roce_rq *rq, uint32_t index)
{
	return &rq->ring[index & rq->mask];
}

/* Returns rq->head if no receive has that byte. A sender that goes round a ring hits the first. */
static uint32_t
find_receive(const struct roce_rq *rq, const void *byte)
{
	uint32_t index = rq->tail;

	while (index != rq->head &&
	       RTE_PTR_DIFF(byte, receive_at(rq, index)->addr) >= receive_at(rq, index)->length)
		index++;
	return index;
}

static struct rte_rdma_completion *
start_completion(const struct roce_qp *qp, uint8_t opcode, uint16_t flags, uint64_t now_ns)
{
	struct rte_rdma_completion *completion = roce_cq_next(qp->recv_cq);

	*completion = (struct rte_rdma_completion){
		.qp_user = qp->user,
		.qp_num = qp->qp_num,
		.opcode = opcode,
		.flags = flags | (qp->timestamps ? RTE_RDMA_COMPLETION_F_TIMESTAMP : 0),
		.timestamp_ns = qp->timestamps ? now_ns : 0,
	};
	return completion;
}

/* Move the range that has arrived into a completion. */
static void
describe_range(struct roce_block *block, struct rte_rdma_completion *completion)
{
	completion->remote_addr = block->range_va;
	completion->length = block->range_length;
	completion->lost_packets = block->lost_packets;
	if (block->lost_packets != 0)
		completion->flags |= RTE_RDMA_COMPLETION_F_GAP;
	block->is_open = (completion->flags & RTE_RDMA_COMPLETION_F_MORE) != 0;
	block->range_length = 0;
	block->lost_packets = 0;
}

/* A range ends with no immediate data. Without RTE_RDMA_COMPLETION_F_MORE its block does too. */
static bool
end_range(struct roce_qp *qp, uint16_t flags, uint64_t now_ns)
{
	struct rte_rdma_completion *completion;

	if (!roce_cq_admits(qp->recv_cq))
		return false;
	completion = start_completion(qp, RTE_RDMA_OP_RECV_WRITE, flags, now_ns);
	completion->user = receive_at(qp->rq, qp->rq->tail)->user;
	describe_range(&qp->uc->block, completion);
	if (!qp->uc->block.is_open)
		roce_recv_release(qp);
	roce_cq_commit(qp->recv_cq);
	return true;
}

/* A write begins in the open block. It starts a new range after a gap, or away from the last. */
static enum roce_outcome
continue_at(struct roce_qp *qp, const uint8_t *start, uint64_t va, uint64_t now_ns)
{
	struct roce_responder *responder = &qp->responder;
	struct roce_block *block = &qp->uc->block;

	if (block->range_length != 0) {
		if (!responder->has_gap && start == block->range_start + block->range_length)
			return ROCE_DONE;
		if (!end_range(qp, RTE_RDMA_COMPLETION_F_MORE, now_ns))
			return ROCE_NOT_READY;
	}
	block->range_start = start;
	block->range_va = va;
	/* The gap lies before this range, so it waits for this range's completion. */
	if (responder->has_gap) {
		const uint64_t nb_lost =
			(uint64_t)block->lost_packets + responder->unreported_losses;

		block->lost_packets = RTE_MIN(nb_lost != 0 ? nb_lost : 1, UINT32_MAX);
		responder->unreported_losses = 0;
		responder->has_gap = false;
	}
	return ROCE_DONE;
}

/* Make the receive that has all of the write's bytes the oldest. */
static enum roce_outcome
enter_block(struct roce_qp *qp, const struct roce_packet *first, uint64_t now_ns)
{
	struct roce_reach reach = {0};
	const struct rte_rdma_range target =
		roce_reach(&reach, qp, first->rkey, first->va, first->dma_length,
			   RTE_RDMA_ACCESS_REMOTE_WRITE);
	struct roce_rq *rq = qp->rq;
	struct roce_work found;
	uint32_t index;

	if (target.addr == NULL)
		return ROCE_DENIED;
	index = find_receive(rq, target.addr);
	if (index == rq->head)
		return ROCE_NOT_READY;
	found = *receive_at(rq, index);
	if (first->dma_length > target.length ||
	    first->dma_length > found.length - RTE_PTR_DIFF(target.addr, found.addr))
		return ROCE_TOO_LONG;
	if (index != rq->tail) {
		if (qp->uc->block.is_open && !end_range(qp, 0, now_ns))
			return ROCE_NOT_READY;
		*receive_at(rq, index) = *receive_at(rq, rq->tail);
		*receive_at(rq, rq->tail) = found;
		/* Placement may have taken the former oldest for a packet that it then refused. */
		qp->responder.holds_recv = false;
	}
	return continue_at(qp, target.addr, first->va, now_ns);
}

static enum roce_outcome
start_write(struct roce_qp *qp, const struct roce_packet *first, uint64_t now_ns)
{
	const struct roce_block *block = &qp->uc->block;

	if (first->dma_length != 0)
		return enter_block(qp, first, now_ns);
	/* An empty write names no memory. It can only end the block that is being written. */
	if ((roce_packet_traits(first) & ROCE_HAS_IMM) == 0)
		return ROCE_DONE;
	/* After a gap it may be the end of a later block, all of whose bytes were lost. */
	if (!block->is_open || qp->responder.has_gap)
		return ROCE_NOT_READY;
	return continue_at(qp, block->range_start + block->range_length,
			   block->range_va + block->range_length, now_ns);
}

enum roce_outcome
roce_place_in_block(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	const uint16_t traits = roce_packet_traits(packet);
	struct roce_block *block = &qp->uc->block;
	enum roce_outcome outcome = ROCE_DONE;

	if (unlikely((traits & ROCE_IS_WRITE) == 0))
		return ROCE_INVALID;
	if ((traits & ROCE_STARTS_MESSAGE) != 0)
		outcome = start_write(qp, packet, now_ns);
	if (likely(outcome == ROCE_DONE))
		outcome = roce_place(qp, packet, now_ns);
	if (unlikely(outcome != ROCE_DONE))
		return outcome;
	block->range_length += packet->length;
	block->is_open |= packet->length != 0;
	if ((traits & ROCE_HAS_IMM) != 0)
		describe_range(block, roce_cq_newest(qp->recv_cq));
	return ROCE_DONE;
}

void
roce_report_lost_write(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	const uint16_t traits = roce_packet_traits(packet);

	/* A report must not take the room of a block that can still land. */
	if ((traits & ROCE_IS_WRITE) == 0 || (traits & ROCE_HAS_IMM) == 0 ||
	    roce_cq_count(qp->recv_cq) + roce_rq_count(qp->rq) >= qp->recv_cq->depth)
		return;
	start_completion(qp, RTE_RDMA_OP_RECV_LOST, RTE_RDMA_COMPLETION_F_IMM, now_ns)->imm =
		packet->imm;
	roce_cq_commit(qp->recv_cq);
}
