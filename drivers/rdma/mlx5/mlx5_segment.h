/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef MLX5_SEGMENT_H
#define MLX5_SEGMENT_H

/* The common segments of a WQE. Each is made big-endian, and laid out, by one byte shuffle. */

#include "mlx5_queues.h"

_Static_assert(RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN, "the shuffles swap bytes");

typedef uint8_t mlx5_rdma_bytes __attribute__((vector_size(MLX5_RDMA_SEGMENT_SIZE)));

#ifdef __clang__
#define MLX5_RDMA_SHUFFLE(words, ...) \
	((mlx5_rdma_segment)__builtin_shufflevector((mlx5_rdma_bytes)(words), \
						    (mlx5_rdma_bytes)(words), __VA_ARGS__))
#else
#define MLX5_RDMA_SHUFFLE(words, ...) \
	((mlx5_rdma_segment)__builtin_shuffle((mlx5_rdma_bytes)(words), \
					      (mlx5_rdma_bytes){__VA_ARGS__}))
#endif

/* The words of a control segment, in host order. */
enum {
	MLX5_RDMA_CONTROL_POSITION_OPCODE,
	MLX5_RDMA_CONTROL_QP_SIZE,
	MLX5_RDMA_CONTROL_FLAGS,
	MLX5_RDMA_CONTROL_IMM,
};

#define MLX5_RDMA_CONTROL_SHIFT 8 /* Of the position and of the QP's number. */

static __rte_always_inline mlx5_rdma_segment
mlx5_rdma_control_segment(verbs_code words)
{
	return MLX5_RDMA_SHUFFLE(words, 3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12);
}

/* The word after the key is reserved; the checks have found remote_qp_num to be zero. */
static __rte_always_inline mlx5_rdma_segment
mlx5_rdma_remote_segment(const struct rte_rdma_send_wr *wr)
{
	mlx5_rdma_segment words;

	memcpy(&words, (const char *)wr + offsetof(struct rte_rdma_send_wr, remote_addr),
	       sizeof(words));
	return MLX5_RDMA_SHUFFLE(words, 7, 6, 5, 4, 3, 2, 1, 0, 11, 10, 9, 8, 15, 14, 13, 12);
}

static __rte_always_inline mlx5_rdma_segment
mlx5_rdma_data_segment(verbs_piece piece)
{
	return MLX5_RDMA_SHUFFLE(piece, 11, 10, 9, 8, 15, 14, 13, 12, 7, 6, 5, 4, 3, 2, 1, 0);
}

static __rte_always_inline mlx5_rdma_segment
mlx5_rdma_data_segment_of(const struct ibv_sge *sge)
{
	verbs_piece piece;

	memcpy(&piece, sge, sizeof(piece));
	return mlx5_rdma_data_segment(piece);
}

/* It follows the last piece of a receive that does not fill its WQE. */
static __rte_always_inline mlx5_rdma_segment
mlx5_rdma_end_segment(void)
{
	return (mlx5_rdma_segment){0, RTE_BE32(MLX5_INVALID_LKEY), 0, 0};
}

#endif /* MLX5_SEGMENT_H */
