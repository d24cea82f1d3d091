/* SPDX-License-Identifier: BSD-3-Clause */

/* Asks with a NOP for the CQE that a QP has put off. */

#include <rte_cycles.h>

#include "mlx5_confirm.h"

#define QUIET_US 50
#define QPS_PER_POLL 8U

void
mlx5_rdma_confirm_init(struct mlx5_rdma_worker *worker)
{
	TAILQ_INIT(&worker->unconfirmed);
	worker->quiet_cycles = rte_get_timer_hz() * QUIET_US / US_PER_S;
}

static void
post_nop(struct mlx5_rdma_qp *qp)
{
	struct mlx5_rdma_wqe wqe = mlx5_rdma_wqe_open(&qp->sq);
	const verbs_code control = {
		MLX5_OPCODE_NOP,
		qp->base.base.qp_num << MLX5_RDMA_CONTROL_SHIFT,
		MLX5_WQE_CTRL_CQ_UPDATE | qp->sq.next_fence,
	};

	qp->confirm.covered = qp->base.sq.posted;
	qp->confirm.before_nop = qp->base.sq.posted - 1;
	qp->confirm.awaits_nop = true;
	mlx5_rdma_sq_ring(&qp->sq, qp->base.notice.worker, mlx5_rdma_wqe_finish(&wqe, control),
			  wqe.nb_segments, true);
}

/* In state ERR the NIC flushes the NOP, and that too shows which requests had ended before. */
bool
mlx5_rdma_qp_confirm(struct verbs_qp *base)
{
	struct mlx5_rdma_qp *qp = mlx5_rdma_qp_of(base);

	if (qp->confirm.is_listed) {
		TAILQ_REMOVE(&mlx5_rdma_worker_of(qp)->unconfirmed, qp, confirm.link);
		qp->confirm.is_listed = false;
		if (qp->confirm.covered != base->sq.posted && base->sq.retired != base->sq.posted)
			post_nop(qp);
	}
	return qp->confirm.awaits_nop;
}

int
mlx5_rdma_worker_confirm(struct verbs_worker *base, bool at_once)
{
	struct mlx5_rdma_worker *worker = container_of(base, struct mlx5_rdma_worker, base);
	const struct mlx5_rdma_qp *first_kept = NULL;
	int count = 0;

	for (unsigned int i = 0; at_once || i < QPS_PER_POLL; i++) {
		struct mlx5_rdma_qp *qp = TAILQ_FIRST(&worker->unconfirmed);

		if (qp == NULL || qp == first_kept)
			break;
		if (at_once || base->now >= qp->confirm.quiet_at) {
			count += mlx5_rdma_qp_confirm(&qp->base);
			continue;
		}
		TAILQ_REMOVE(&worker->unconfirmed, qp, confirm.link);
		TAILQ_INSERT_TAIL(&worker->unconfirmed, qp, confirm.link);
		if (first_kept == NULL)
			first_kept = qp;
	}
	return count;
}

/* A request that failed or was flushed has had a CQE of its own, so those left have succeeded. */
void
mlx5_rdma_confirm_complete(struct mlx5_rdma_qp *qp, enum rte_rdma_status status)
{
	qp->confirm.awaits_nop = false;
	verbs_send_complete(&qp->base, qp->confirm.before_nop, RTE_RDMA_SUCCESS);
	if (unlikely(status != RTE_RDMA_SUCCESS))
		verbs_qp_fail(&qp->base, status);
}
