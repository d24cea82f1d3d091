/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef MLX5_CQE_H
#define MLX5_CQE_H

/* Reads the entries of a CQ. */

#include "mlx5_barrier.h"
#include "mlx5_queues.h"

/* An entry's last byte has its opcode, these bits, and the owner bit. */
#define MLX5_RDMA_CQE_OPCODE_SHIFT 4
#define MLX5_RDMA_CQE_HAS_DATA (MLX5_INLINE_SCATTER_32 | MLX5_INLINE_SCATTER_64)
#define MLX5_RDMA_CQE_SOLICITED (1U << 1)

#define MLX5_RDMA_CQ_INDEX_MASK 0xffffffU

/* The words of a CQ's doorbell record. */
enum {
	MLX5_RDMA_CQ_CONSUMED,
	MLX5_RDMA_CQ_ARMED
};

static __rte_always_inline uint8_t
mlx5_rdma_cqe_tag(const struct mlx5_cqe64 *cqe)
{
	return *(const volatile uint8_t *)&cqe->op_own;
}

/* The next entry's tag, with the owner bit clear if it is new. */
static __rte_always_inline uint8_t
mlx5_rdma_cq_next_kind(const struct mlx5_rdma_cq *cq)
{
	return mlx5_rdma_cqe_tag(cq->next) ^ cq->owner;
}

/* The ring starts with the owner bit of the second lap, so that bit alone decides. */
static __rte_always_inline bool
mlx5_rdma_kind_is_new(uint8_t kind)
{
	return (kind & MLX5_CQE_OWNER_MASK) == 0;
}

static __rte_always_inline struct verbs_qp *
mlx5_rdma_cqe_qp(const struct verbs_worker *worker, const struct mlx5_cqe64 *cqe)
{
	return verbs_qp_find(worker, rte_be_to_cpu_32(cqe->sop_drop_qpn) & RTE_RDMA_PMD_QP_NUM_MAX);
}

/* The index of a receive: a QP's own finish in order. */
static __rte_always_inline uint32_t
mlx5_rdma_cqe_recv_index(const struct verbs_rq *rq, const struct mlx5_cqe64 *cqe)
{
	return rq->slots != NULL ? rte_be_to_cpu_16(cqe->wqe_counter) & rq->queue.mask :
				   rq->queue.retired;
}

/* Go on to `next`, which is `count` entries further and not beyond the ring's end. */
static __rte_always_inline void
mlx5_rdma_cq_advance(struct mlx5_rdma_cq *cq, const struct mlx5_cqe64 *next, uint32_t count)
{
	cq->consumed += count;
	cq->next = next;
	if (unlikely(next == cq->end)) {
		cq->next = cq->first;
		cq->owner ^= MLX5_CQE_OWNER_MASK;
	}
}

static __rte_always_inline void
mlx5_rdma_cq_step(struct mlx5_rdma_cq *cq)
{
	mlx5_rdma_cq_advance(cq, RTE_PTR_ADD(cq->next, cq->stride), 1);
}

/* Give the entries back to the NIC. This comes before any post that may fill them again. */
static __rte_always_inline void
mlx5_rdma_cq_publish(struct mlx5_rdma_cq *cq)
{
	volatile rte_be32_t *record = &cq->doorbell_record[MLX5_RDMA_CQ_CONSUMED];

	mlx5_rdma_read_barrier();
	*record = rte_cpu_to_be_32(cq->consumed & MLX5_RDMA_CQ_INDEX_MASK);
}

/* mlx5_reap.c */

/*
 * Fill in what a responder's successful entry tells. If the data came with the entry, copy it to
 * the receive; where it does not fit, set the status.
 */
void mlx5_rdma_arrival_read(const struct verbs_qp *qp, uint32_t index, const struct mlx5_cqe64 *cqe,
			    struct rte_rdma_completion *arrival);

#endif /* MLX5_CQE_H */
