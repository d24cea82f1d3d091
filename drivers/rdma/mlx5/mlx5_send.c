/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Posts send requests, with one doorbell for a burst. The ring holds the largest WQE for each
 * request that the records let in, so room is never counted in blocks.
 */

#include <rte_errno.h>

#include "mlx5_confirm.h"

static __rte_always_inline verbs_code
with_imm(verbs_code recipe, const struct rte_rdma_send_wr *wr)
{
	verbs_code mask = {UINT32_MAX, UINT32_MAX, UINT32_MAX, wr->imm};

	return recipe & mask;
}

/* Each of these WQEs is one block. Returns how many it wrote. */
static __rte_always_inline uint32_t
write_blocks(struct mlx5_rdma_sq *sq, struct verbs_fast_post *fast, verbs_code control,
	     const struct rte_rdma_send_wr *wrs, bool is_remote)
{
	const verbs_code step = {1U << MLX5_RDMA_CONTROL_SHIFT};
	const uint32_t first = sq->position;
	const uint32_t end = first + RTE_MIN(fast->limit, (~first & sq->block_mask) + 1);
	mlx5_rdma_segment *block = mlx5_rdma_sq_next(sq);
	uint32_t position = first;

	/* The position cannot wrap in this loop, as the ring ends there. */
	control |= (verbs_code){first << MLX5_RDMA_CONTROL_SHIFT, 2U + is_remote};
	for (const struct rte_rdma_send_wr *wr = wrs;
	     position != end && verbs_fast_send_admits(fast, wr); wr++) {
		fast->record->position = (uint16_t)position++;
		block[0] = mlx5_rdma_control_segment(with_imm(control, wr));
		if (is_remote)
			block[1] = mlx5_rdma_remote_segment(wr);
		block[1 + is_remote] = mlx5_rdma_data_segment(verbs_fast_send_take(fast, wr));
		block += MLX5_RDMA_BLOCK_SEGMENTS;
		control += step;
	}
	sq->position = (uint16_t)position;
	return position - first;
}

/* Returns how many requests it took. */
static __rte_always_inline uint32_t
write_fast_burst(struct mlx5_rdma_qp *qp, const struct rte_rdma_send_wr *wrs, uint32_t nb_wrs)
{
	struct verbs_fast_post fast;
	const struct verbs_recipe *recipe = verbs_fast_send_start(&fast, &qp->base, wrs, nb_wrs);
	uint32_t count;

	if (unlikely(recipe == NULL || qp->sq.next_fence != 0))
		return 0;
	count = wrs->opcode == RTE_RDMA_OP_SEND ?
			write_blocks(&qp->sq, &fast, recipe->code, wrs, false) :
			write_blocks(&qp->sq, &fast, recipe->code, wrs, true);
	qp->base.sq.taken += count;
	return count;
}

/* Returns whether it took the request. */
static __rte_always_inline bool
write_inline(struct mlx5_rdma_qp *qp, const struct rte_rdma_send_wr *wr)
{
	struct verbs_record *record = verbs_record_at(&qp->base.sq, qp->base.sq.taken);
	const struct verbs_recipe *recipe =
		qp->sq.next_fence == 0 ? verbs_fast_send_take_inline(&qp->base, wr) : NULL;
	struct mlx5_rdma_wqe wqe = mlx5_rdma_wqe_open(&qp->sq);

	if (recipe == NULL)
		return false;
	if (wr->opcode != RTE_RDMA_OP_SEND)
		mlx5_rdma_wqe_add(&wqe, mlx5_rdma_remote_segment(wr));
	mlx5_rdma_wqe_add_inline(&wqe, (struct verbs_list){&record->piece, 1}, wr->length);
	mlx5_rdma_wqe_close(&wqe, with_imm(recipe->code, wr), record);
	return true;
}

/* Returns 0 or a positive errno. */
static __rte_noinline int
write_any(struct mlx5_rdma_qp *qp, const struct rte_rdma_send_wr *wr)
{
	int error;

	if (unlikely(wr->opcode == RTE_RDMA_OP_BIND) && wr->bind != NULL &&
	    wr->bind->length > MLX5_RDMA_MAX_BIND_LENGTH &&
	    rte_rdma_pmd_window_check(&qp->base.base, wr) == 0)
		return EMSGSIZE;
	error = verbs_send_take(&qp->base, wr);
	if (likely(error == 0 && qp->base.base.state != RTE_RDMA_QP_ERR))
		mlx5_rdma_wqe_write(qp, wr);
	return error;
}

static __rte_always_inline void
ring(struct mlx5_rdma_qp *qp, mlx5_rdma_segment *last, uint32_t nb_segments, bool is_single)
{
	qp->base.sq.posted = qp->base.sq.taken;
	mlx5_rdma_confirm_burst(qp, last);
	mlx5_rdma_sq_ring(&qp->sq, qp->base.notice.worker, last, nb_segments, is_single);
}

static __rte_always_inline mlx5_rdma_segment *
last_wqe(const struct mlx5_rdma_qp *qp)
{
	uint32_t position = verbs_record_at(&qp->base.sq, qp->base.sq.taken - 1)->position;

	return qp->sq.first + (size_t)(position & qp->sq.block_mask) * MLX5_RDMA_BLOCK_SEGMENTS;
}

/* The first `count` requests are written. */
static __rte_noinline uint16_t
post_rest(struct mlx5_rdma_qp *qp, const struct rte_rdma_send_wr *wrs, uint32_t nb_wrs,
	  uint32_t count)
{
	mlx5_rdma_segment *last;

	while (count < nb_wrs) {
		uint32_t nb_fast = (wrs[count].flags & RTE_RDMA_WR_F_INLINE) != 0 ?
					   write_inline(qp, &wrs[count]) :
					   write_fast_burst(qp, &wrs[count], nb_wrs - count);
		int error = nb_fast == 0 ? write_any(qp, &wrs[count]) : 0;

		if (unlikely(error != 0)) {
			rte_errno = error;
			break;
		}
		count += RTE_MAX(nb_fast, 1U);
	}
	if (unlikely(count == 0))
		return 0;
	if (unlikely(qp->base.base.state == RTE_RDMA_QP_ERR)) {
		verbs_qp_enlist_failing(&qp->base);
		return (uint16_t)count;
	}
	last = last_wqe(qp);
	ring(qp, last, mlx5_rdma_segments_of(last), count == 1);
	return (uint16_t)count;
}

static __rte_noinline uint16_t
post_burst(struct mlx5_rdma_qp *qp, const struct rte_rdma_send_wr *wrs, uint16_t nb_wrs)
{
	mlx5_rdma_segment *first = mlx5_rdma_sq_next(&qp->sq);
	uint32_t count;

	if (unlikely(nb_wrs == 0))
		return 0;
	count = write_fast_burst(qp, wrs, nb_wrs);
	if (unlikely(count != nb_wrs))
		return post_rest(qp, wrs, nb_wrs, count);
	ring(qp, first + (size_t)(count - 1) * MLX5_RDMA_BLOCK_SEGMENTS, MLX5_RDMA_BLOCK_SEGMENTS,
	     count == 1);
	return nb_wrs;
}

uint16_t
mlx5_rdma_post_send(struct rte_rdma_qp *base, const struct rte_rdma_send_wr *wrs, uint16_t nb_wrs)
{
	struct mlx5_rdma_qp *qp = mlx5_rdma_qp_of(verbs_qp_of(base));
	const struct verbs_recipe *recipe = NULL;
	struct verbs_record *record;
	struct mlx5_rdma_wqe wqe;
	verbs_piece piece;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	if (nb_wrs == 1 && likely(qp->sq.next_fence == 0))
		recipe = verbs_fast_send_take_one(&qp->base, wrs, &record, &piece);
	if (recipe == NULL)
		return post_burst(qp, wrs, nb_wrs);
	wqe = mlx5_rdma_wqe_open(&qp->sq);
	/* One block does not cross the ring's end. */
	wqe.start[1] = mlx5_rdma_remote_segment(wrs);
	wqe.nb_segments = wrs->opcode == RTE_RDMA_OP_SEND ? 2 : 3;
	wqe.start[wqe.nb_segments - 1] = mlx5_rdma_data_segment(piece);
	ring(qp, mlx5_rdma_wqe_close(&wqe, with_imm(recipe->code, wrs), record),
	     MLX5_RDMA_BLOCK_SEGMENTS, true);
	return 1;
}

void
mlx5_rdma_probe_post(struct verbs_qp *base)
{
	struct mlx5_rdma_sq *sq = &mlx5_rdma_qp_of(base)->sq;
	struct mlx5_rdma_wqe wqe = mlx5_rdma_wqe_open(sq);
	const verbs_code control = {
		MLX5_OPCODE_RDMA_WRITE,
		base->base.qp_num << MLX5_RDMA_CONTROL_SHIFT,
		MLX5_WQE_CTRL_CQ_UPDATE | sq->next_fence,
	};

	mlx5_rdma_wqe_add(&wqe, (mlx5_rdma_segment){0});
	mlx5_rdma_sq_ring(sq, base->notice.worker, mlx5_rdma_wqe_finish(&wqe, control),
			  wqe.nb_segments, true);
}
