/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef MLX5_DOORBELL_H
#define MLX5_DOORBELL_H

/* Hands send WQEs to the NIC. */

#include "mlx5_barrier.h"
#include "mlx5_wqe.h"

#define MLX5_RDMA_SIZE_MASK 0x3fU /* Of a control segment's count of segments. */
#define MLX5_RDMA_FLAGS_BYTE offsetof(struct mlx5_wqe_ctrl_seg, fm_ce_se)

static __rte_always_inline uint32_t
mlx5_rdma_segments_of(const mlx5_rdma_segment *wqe)
{
	return rte_be_to_cpu_32((*wqe)[MLX5_RDMA_CONTROL_QP_SIZE]) & MLX5_RDMA_SIZE_MASK;
}

/* In order and in whole blocks, which memcpy() does not promise. */
static __rte_always_inline void
mlx5_rdma_blueflame_copy(const struct mlx5_rdma_sq *sq, volatile mlx5_rdma_segment *to,
			 const mlx5_rdma_segment *block, uint32_t nb_segments)
{
	for (uint32_t left = mlx5_rdma_blocks_of(nb_segments);; to += MLX5_RDMA_BLOCK_SEGMENTS) {
		/* A load between the stores could keep them from being combined. */
		const mlx5_rdma_segment a = block[0], b = block[1], c = block[2], d = block[3];

		to[0] = a;
		to[1] = b;
		to[2] = c;
		to[3] = d;
		if (--left == 0)
			return;
		block += MLX5_RDMA_BLOCK_SEGMENTS;
		if (block == sq->end)
			block = sq->first;
	}
}

static __rte_always_inline bool
mlx5_rdma_wqe_is_signalled(const mlx5_rdma_segment *wqe)
{
	return (((const uint8_t *)wqe)[MLX5_RDMA_FLAGS_BYTE] & MLX5_WQE_CTRL_CQ_UPDATE) != 0;
}

static __rte_always_inline void
mlx5_rdma_wqe_signal(mlx5_rdma_segment *wqe)
{
	((uint8_t *)wqe)[MLX5_RDMA_FLAGS_BYTE] |= MLX5_WQE_CTRL_CQ_UPDATE;
}

/* A single WQE goes through the register, which spares the NIC a read over PCIe. */
static __rte_always_inline void
mlx5_rdma_sq_ring(struct mlx5_rdma_sq *sq, struct verbs_worker *owner, mlx5_rdma_segment *last,
		  uint32_t nb_segments, bool is_single)
{
	struct mlx5_rdma_worker *worker = container_of(owner, struct mlx5_rdma_worker, base);
	void *half = RTE_PTR_ADD(sq->doorbell_register, worker->register_offset);
	rte_be64_t head;

	worker->register_offset ^= sq->blueflame_size;
	mlx5_rdma_record_posted(sq->doorbell_record, sq->position);
	mlx5_rdma_uar_barrier();
	if (is_single && nb_segments > 1 &&
	    nb_segments * MLX5_RDMA_SEGMENT_SIZE <= sq->blueflame_size) {
		mlx5_rdma_blueflame_copy(sq, half, last, nb_segments);
	} else {
		memcpy(&head, last, sizeof(head));
		mlx5_rdma_uar_store(half, head);
	}
	mlx5_rdma_uar_barrier();
}

#endif /* MLX5_DOORBELL_H */
