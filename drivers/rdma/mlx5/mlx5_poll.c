/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The fast path of a poll, which leaves the rest to mlx5_reap.c. Consecutive CQEs of one QP share
 * one lookup.
 */

#include "mlx5_cqe.h"

#define SEND_KIND (MLX5_CQE_REQ << MLX5_RDMA_CQE_OPCODE_SHIFT)
#define RECV_KIND (MLX5_CQE_RESP_SEND << MLX5_RDMA_CQE_OPCODE_SHIFT)
#define QP_NUM_MASK RTE_BE32(RTE_RDMA_PMD_QP_NUM_MAX)

/* Write the completion, if the entry ends a request that gives back nothing else. */
static __rte_always_inline bool
complete_fast(const struct mlx5_cqe64 *cqe, const struct verbs_record *record, bool is_send,
	      struct verbs_stamp stamp, struct rte_rdma_completion *completion)
{
	if (is_send) {
		if (unlikely(record->position != rte_be_to_cpu_16(cqe->wqe_counter)) ||
		    !verbs_send_ends_fast(record))
			return false;
		verbs_completion_write(completion, stamp, record->user, record->length,
				       record->opcode);
	} else {
		if (unlikely(record->flags != 0))
			return false;
		verbs_completion_write(completion, stamp, record->user,
				       rte_be_to_cpu_32(cqe->byte_cnt), RTE_RDMA_OP_RECV);
	}
	return true;
}

/* Returns how many entries it took; each made a completion. */
static __rte_always_inline uint32_t
take_fast_burst(struct mlx5_rdma_cq *cq, struct verbs_qp *qp, bool is_send,
		struct rte_rdma_completion *completion, uint32_t room)
{
	struct verbs_queue *queue = is_send ? &qp->sq : &qp->own_rq.queue;
	const uint8_t tag = (is_send ? SEND_KIND : RECV_KIND) | cq->owner;
	const struct verbs_stamp stamp = verbs_stamp_of(qp);
	struct verbs_fast_poll fast = verbs_fast_poll_start(queue, room);
	const struct mlx5_cqe64 *cqe = cq->next;
	const rte_be32_t qp_num = cqe->sop_drop_qpn;
	uint32_t count;

	for (; fast.next != fast.end && cqe != cq->end && mlx5_rdma_cqe_tag(cqe) == tag;
	     fast.next++) {
		mlx5_rdma_read_barrier();
		if (((cqe->sop_drop_qpn ^ qp_num) & QP_NUM_MASK) != 0 ||
		    !complete_fast(cqe, fast.next, is_send, stamp, completion++))
			break;
		cqe = RTE_PTR_ADD(cqe, cq->stride);
	}
	count = verbs_fast_poll_end(queue, &fast);
	mlx5_rdma_cq_advance(cq, cqe, count);
	return count;
}

/* These two take one entry. They return how many completions it made, or -1 off the fast path. */

static int
take_send(struct mlx5_rdma_cq *cq, struct verbs_qp *qp, struct rte_rdma_completion *completion)
{
	const uint16_t position = rte_be_to_cpu_16(cq->next->wqe_counter);
	struct verbs_queue *sq = &qp->sq;

	for (uint32_t index = sq->retired; likely(index != sq->posted); index++) {
		const struct verbs_record *record = verbs_record_at(sq, index);

		if (unlikely((record->flags & VERBS_RECORD_F_HOLDS) != 0))
			break;
		if (record->position == position) {
			sq->retired = index + 1;
			mlx5_rdma_cq_step(cq);
			if ((record->flags & RTE_RDMA_WR_F_SIGNAL) == 0)
				return 0;
			verbs_completion_start(completion, qp, record);
			return 1;
		}
		if (unlikely((record->flags & RTE_RDMA_WR_F_SIGNAL) != 0))
			break;
	}
	return -1;
}

static int
take_recv(struct mlx5_rdma_cq *cq, struct verbs_qp *qp, struct rte_rdma_completion *completion)
{
	const uint32_t index = mlx5_rdma_cqe_recv_index(qp->rq, cq->next);
	const struct verbs_record *record = verbs_record_at(&qp->rq->queue, index);

	if (unlikely(!verbs_rq_awaits(qp->rq, index) || record->flags != 0))
		return -1;
	verbs_completion_start(completion, qp, record);
	mlx5_rdma_arrival_read(qp, index, cq->next, completion);
	if (unlikely(completion->status != RTE_RDMA_SUCCESS))
		return -1;
	verbs_rq_release(qp->rq, index);
	mlx5_rdma_cq_step(cq);
	return 1;
}

/* At least one entry, as the two above. */
static __rte_always_inline int
take_some(struct mlx5_rdma_cq *cq, struct verbs_qp *qp, uint8_t kind,
	  struct rte_rdma_completion *completions, uint32_t room)
{
	const uint8_t opcode = kind >> MLX5_RDMA_CQE_OPCODE_SHIFT;
	uint32_t count = 0;

	if (kind == SEND_KIND) {
		count = take_fast_burst(cq, qp, true, completions, room);
		return count != 0 ? (int)count : take_send(cq, qp, completions);
	}
	if (kind == RECV_KIND && verbs_qp_receives_fast(qp))
		count = take_fast_burst(cq, qp, false, completions, room);
	if (count != 0)
		return (int)count;
	return opcode != MLX5_CQE_REQ && opcode < MLX5_CQE_RESP_SEND_INV ?
		       take_recv(cq, qp, completions) :
		       -1;
}

static __rte_noinline uint32_t
take_fast(struct verbs_hw_cq *hw_cq, struct rte_rdma_completion *completions, uint32_t room,
	  bool *stopped)
{
	struct mlx5_rdma_cq *cq = mlx5_rdma_cq_of(hw_cq);
	const uint32_t consumed = cq->consumed;
	uint32_t count = 0;

	for (uint8_t kind;
	     count < room && mlx5_rdma_kind_is_new(kind = mlx5_rdma_cq_next_kind(cq));) {
		struct verbs_qp *qp;
		int made;

		mlx5_rdma_read_barrier();
		qp = mlx5_rdma_cqe_qp(hw_cq->owner->notice.worker, cq->next);
		made = qp != NULL ? take_some(cq, qp, kind, &completions[count], room - count) : -1;
		if (unlikely(made < 0)) {
			*stopped = true;
			break;
		}
		verbs_qp_hear(qp, qp->notice.worker);
		count += (uint32_t)made;
	}
	if (cq->consumed != consumed)
		mlx5_rdma_cq_publish(cq);
	return count;
}

static __rte_noinline uint16_t
poll_all(struct rte_rdma_cq *base, struct rte_rdma_completion *completions, uint16_t room)
{
	return verbs_cq_poll_fast(base, completions, room, take_fast);
}

static __rte_noinline uint16_t
poll_after_first(struct rte_rdma_cq *base, struct rte_rdma_completion *completions, uint16_t room)
{
	return 1 + poll_all(base, completions + 1, room - 1);
}

static __rte_always_inline bool
take_fast_one(const struct mlx5_cqe64 *cqe, struct verbs_qp *qp, bool is_send,
	      struct rte_rdma_completion *completion)
{
	struct verbs_queue *queue = is_send ? &qp->sq : &qp->own_rq.queue;
	const uint32_t index = queue->retired;

	if (unlikely(index == queue->posted) ||
	    !complete_fast(cqe, verbs_record_at(queue, index), is_send, verbs_stamp_of(qp),
			   completion))
		return false;
	queue->retired = index + 1;
	return true;
}

/* A poll that waits for an answer finds one entry, which needs no loop. */
static __rte_noinline uint16_t
poll_first(struct rte_rdma_cq *base, struct rte_rdma_completion *completions, uint16_t room,
	   struct mlx5_rdma_cq *cq, uint8_t kind)
{
	const struct verbs_worker *worker = verbs_cq_of(base)->notice.worker;
	struct verbs_qp *qp;

	mlx5_rdma_read_barrier();
	qp = mlx5_rdma_cqe_qp(worker, cq->next);
	if (unlikely(qp == NULL || room == 0) ||
	    !(kind == SEND_KIND ? take_fast_one(cq->next, qp, true, completions) :
				  kind == RECV_KIND && verbs_qp_receives_fast(qp) &&
					  take_fast_one(cq->next, qp, false, completions)))
		return poll_all(base, completions, room);
	verbs_qp_hear(qp, worker);
	mlx5_rdma_cq_step(cq);
	mlx5_rdma_cq_publish(cq);
	return room == 1 || !mlx5_rdma_kind_is_new(mlx5_rdma_cq_next_kind(cq)) ?
		       1 :
		       poll_after_first(base, completions, room);
}

uint16_t
mlx5_rdma_poll(struct rte_rdma_cq *base, struct rte_rdma_completion *completions, uint16_t room)
{
	struct verbs_cq *owner = verbs_cq_of(base);
	struct mlx5_rdma_cq *cq;
	uint8_t kind;

	if (unlikely(rte_rdma_pmd_forked || owner->fast_hw_cq == NULL))
		return poll_all(base, completions, room);
	owner->polled = true;
	cq = mlx5_rdma_cq_of(owner->fast_hw_cq);
	kind = mlx5_rdma_cq_next_kind(cq);
	return mlx5_rdma_kind_is_new(kind) ? poll_first(base, completions, room, cq, kind) : 0;
}
