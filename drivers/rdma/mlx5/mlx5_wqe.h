/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef MLX5_WQE_H
#define MLX5_WQE_H

/* Writes a send WQE of any size. It may cross the ring's end at any segment. */

#include "mlx5_segment.h"

struct mlx5_rdma_wqe {
	struct mlx5_rdma_sq *sq;
	mlx5_rdma_segment *start;
	uint32_t nb_segments;
};

static __rte_always_inline mlx5_rdma_segment *
mlx5_rdma_sq_next(const struct mlx5_rdma_sq *sq)
{
	return sq->first + (size_t)(sq->position & sq->block_mask) * MLX5_RDMA_BLOCK_SEGMENTS;
}

static __rte_always_inline uint32_t
mlx5_rdma_blocks_of(uint32_t nb_segments)
{
	return (nb_segments + MLX5_RDMA_BLOCK_SEGMENTS - 1) / MLX5_RDMA_BLOCK_SEGMENTS;
}

/* The control segment is written last. */
static __rte_always_inline struct mlx5_rdma_wqe
mlx5_rdma_wqe_open(struct mlx5_rdma_sq *sq)
{
	return (struct mlx5_rdma_wqe){sq, mlx5_rdma_sq_next(sq), 1};
}

static __rte_always_inline mlx5_rdma_segment *
mlx5_rdma_wqe_end(const struct mlx5_rdma_wqe *wqe)
{
	size_t before_ring_end = (size_t)(wqe->sq->end - wqe->start);

	return wqe->nb_segments < before_ring_end ?
		       wqe->start + wqe->nb_segments :
		       wqe->sq->first + (wqe->nb_segments - before_ring_end);
}

static __rte_always_inline void
mlx5_rdma_wqe_add(struct mlx5_rdma_wqe *wqe, mlx5_rdma_segment segment)
{
	*mlx5_rdma_wqe_end(wqe) = segment;
	wqe->nb_segments++;
}

/* One of mlx5dv's structs, which are whole segments. */
static __rte_always_inline void
mlx5_rdma_wqe_add_struct(struct mlx5_rdma_wqe *wqe, const void *bytes, size_t size)
{
	for (size_t offset = 0; offset < size; offset += MLX5_RDMA_SEGMENT_SIZE) {
		memcpy(mlx5_rdma_wqe_end(wqe), (const char *)bytes + offset,
		       MLX5_RDMA_SEGMENT_SIZE);
		wqe->nb_segments++;
	}
}

/* Returns the byte after the copy. */
static __rte_always_inline uint8_t *
mlx5_rdma_sq_copy(const struct mlx5_rdma_sq *sq, uint8_t *to, const uint8_t *from, size_t length)
{
	size_t before_end = (size_t)((uint8_t *)sq->end - to);

	if (unlikely(length > before_end)) {
		memcpy(to, from, before_end);
		to = (uint8_t *)sq->first;
		from += before_end;
		length -= before_end;
	}
	memcpy(to, from, length);
	return to + length;
}

/* `length` is that of the whole list, and not 0. */
static __rte_always_inline void
mlx5_rdma_wqe_add_inline(struct mlx5_rdma_wqe *wqe, struct verbs_list list, uint32_t length)
{
	const rte_be32_t header = rte_cpu_to_be_32(length | MLX5_INLINE_SEG);
	uint8_t *next = (uint8_t *)mlx5_rdma_wqe_end(wqe);

	memcpy(next, &header, sizeof(header));
	next += sizeof(header);
	for (uint32_t i = 0; i < list.count; i++)
		next = mlx5_rdma_sq_copy(wqe->sq, next,
					 (const uint8_t *)(uintptr_t)list.sges[i].addr,
					 list.sges[i].length);
	wqe->nb_segments +=
		(uint32_t)RTE_ALIGN_CEIL(sizeof(header) + length, MLX5_RDMA_SEGMENT_SIZE) /
		MLX5_RDMA_SEGMENT_SIZE;
}

/* `control` lacks the position and the size. Returns the WQE's start. */
static __rte_always_inline mlx5_rdma_segment *
mlx5_rdma_wqe_finish(const struct mlx5_rdma_wqe *wqe, verbs_code control)
{
	struct mlx5_rdma_sq *sq = wqe->sq;

	control |=
		(verbs_code){(uint32_t)sq->position << MLX5_RDMA_CONTROL_SHIFT, wqe->nb_segments};
	*wqe->start = mlx5_rdma_control_segment(control);
	sq->position += mlx5_rdma_blocks_of(wqe->nb_segments);
	return wqe->start;
}

/* The same for a request that has a record. */
static __rte_always_inline mlx5_rdma_segment *
mlx5_rdma_wqe_close(const struct mlx5_rdma_wqe *wqe, verbs_code control,
		    struct verbs_record *record)
{
	record->position = wqe->sq->position;
	return mlx5_rdma_wqe_finish(wqe, control);
}

/* mlx5_request.c: write the WQE of the request that was recorded last. */
void mlx5_rdma_wqe_write(struct mlx5_rdma_qp *qp, const struct rte_rdma_send_wr *wr);

/* The most blocks that a request of this QP takes. */
uint32_t mlx5_rdma_wqe_max_blocks(const struct verbs_qp *qp);

/* mlx5_window.c: the segments of a bind or an invalidation. Returns the key of the window. */
uint32_t mlx5_rdma_wqe_add_window(struct mlx5_rdma_wqe *wqe, uint32_t qp_num,
				  const struct rte_rdma_send_wr *wr);

#define MLX5_RDMA_MAX_BIND_LENGTH (UINT64_C(1) << 31) /* Of the one entry that a window has. */
#define MLX5_RDMA_BIND_SEGMENTS 12U

#endif /* MLX5_WQE_H */
