/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef MLX5_CONFIRM_H
#define MLX5_CONFIRM_H

/*
 * Only a CQE confirms that a request has ended, its own or a later one's. Each costs the NIC a
 * write and us a poll, so a busy QP asks for one only every so many unsignalled requests. If it
 * then goes quiet, sleeps or fails, a NOP asks for the last one.
 */

#include "mlx5_doorbell.h"

#define MLX5_RDMA_INTERVAL 32U /* As DPDK's driver for the same NICs. */
#define MLX5_RDMA_INTERVALS_PER_QUEUE 4U /* So that most of a short queue stays free. */

static __rte_always_inline struct mlx5_rdma_worker *
mlx5_rdma_worker_of(const struct mlx5_rdma_qp *qp)
{
	return container_of(qp->base.notice.worker, struct mlx5_rdma_worker, base);
}

/*
 * For a burst that ends unsignalled. Returns whether a later WQE can ask in its place.
 *
 * A QP that posts seldom asks at once, or each of its requests would cost a NOP as well. The NOP
 * takes the place that an RC queue keeps for a probe, so only one of the two may be under way.
 */
static __rte_always_inline bool
mlx5_rdma_confirm_defer(struct mlx5_rdma_qp *qp)
{
	struct mlx5_rdma_worker *worker = mlx5_rdma_worker_of(qp);
	struct mlx5_rdma_confirm *confirm = &qp->confirm;
	const struct verbs_queue *sq = &qp->base.sq;
	const bool was_quiet = worker->base.now >= confirm->quiet_at;

	confirm->quiet_at = worker->base.now + worker->quiet_cycles;
	if (was_quiet || qp->base.base.type != RTE_RDMA_QP_RC || qp->base.is_probing ||
	    confirm->awaits_nop ||
	    sq->posted - confirm->covered >=
		    RTE_MIN(MLX5_RDMA_INTERVAL, sq->depth / MLX5_RDMA_INTERVALS_PER_QUEUE))
		return false;
	if (!confirm->is_listed)
		TAILQ_INSERT_TAIL(&worker->unconfirmed, qp, confirm.link);
	confirm->is_listed = true;
	return true;
}

/* Before the doorbell of a burst that ends with this WQE. */
static __rte_always_inline void
mlx5_rdma_confirm_burst(struct mlx5_rdma_qp *qp, mlx5_rdma_segment *last)
{
	if (!mlx5_rdma_wqe_is_signalled(last)) {
		if (mlx5_rdma_confirm_defer(qp))
			return;
		mlx5_rdma_wqe_signal(last);
	}
	qp->confirm.covered = qp->base.sq.posted;
}

/* The NOP's CQE has come. */
void mlx5_rdma_confirm_complete(struct mlx5_rdma_qp *qp, enum rte_rdma_status status);

/* See struct verbs_data_path. */
int mlx5_rdma_worker_confirm(struct verbs_worker *base, bool at_once);
bool mlx5_rdma_qp_confirm(struct verbs_qp *base);

void mlx5_rdma_confirm_init(struct mlx5_rdma_worker *worker);

#endif /* MLX5_CONFIRM_H */
