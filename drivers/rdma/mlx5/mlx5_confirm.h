/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef MLX5_CONFIRM_H
#define MLX5_CONFIRM_H

/*
 * Only a CQE confirms that a request has ended, its own or a later one's. Each costs the NIC a
 * write and us a poll, so a busy QP asks for one only every so many unsignalled requests. If it
 * then goes quiet, sleeps or fails, a NOP asks for the last one.
 */

#include "mlx5_doorbell.h"

/* For a burst that ends unsignalled. Returns whether a later WQE can ask in its place. */
bool mlx5_rdma_confirm_defer(struct mlx5_rdma_qp *qp);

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
