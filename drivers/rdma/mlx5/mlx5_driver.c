/* SPDX-License-Identifier: BSD-3-Clause */

/* The rdma_mlx5 driver: takes the queues that the verbs driver makes, through mlx5dv. */

#include <stdlib.h>

#include <bus_vdev_driver.h>

#include <rte_rdmadev_pmd_vdev.h>

#include "mlx5_confirm.h"

/* These make libmlx5 ask the NIC for a checksum in each WQE. */
static const char *
signature_variable(void)
{
	static const char *const names[] = {"MLX5_QP_SIGNATURE", "MLX5_SRQ_SIGNATURE",
					    "MLX5_RWQ_SIGNATURE"};

	for (unsigned int i = 0; i < RTE_DIM(names); i++)
		if (getenv(names[i]) != NULL)
			return names[i];
	return NULL;
}

/*
 * Outside a thread domain QPs share BlueFlame registers, under a lock that mlx5dv keeps to itself.
 * A host without write combining has neither, and a plain doorbell needs no lock.
 */
static int
worker_adopt(struct verbs_worker *worker)
{
	const char *shut_up = getenv("MLX5_SHUT_UP_BF");

	if (worker->td == NULL && worker->td_errno != EOPNOTSUPP)
		return VERBS_REFUSE(
			ENOSPC, worker->dev->base.name,
			"the NIC has no doorbell register left for a worker" MLX5_RDMA_USE_VERBS);
	container_of(worker, struct mlx5_rdma_worker, base)->uses_blueflame =
		worker->td != NULL && (shut_up == NULL || strcmp(shut_up, "0") == 0);
	mlx5_rdma_confirm_init(container_of(worker, struct mlx5_rdma_worker, base));
	return 0;
}

static int
ah_adopt(struct verbs_ah *base)
{
	struct mlx5dv_ah shown = {0};
	struct mlx5dv_obj objects = {.ah = {base->ah, &shown}};
	int ret = mlx5_rdma_show(verbs_dev_of(base->base.pd->dev), &objects, MLX5DV_OBJ_AH);

	if (ret == 0)
		container_of(base, struct mlx5_rdma_ah, base)->vector = *shown.av;
	return ret;
}

static int
hw_cq_adopt(struct verbs_hw_cq *base)
{
	return mlx5_rdma_cq_take(mlx5_rdma_cq_of(base), base->owner->notice.worker->dev, base->cq);
}

/* The buffer is larger than the list of free slots, which we relink as we post. */
static int
srq_adopt(struct verbs_srq *base)
{
	const struct verbs_queue *records = &base->rq.queue;
	const struct verbs_dev *dev = base->rq.worker->dev;
	struct mlx5dv_srq shown = {0};
	struct mlx5dv_obj objects = {.srq = {base->rq.srq, &shown}};
	int ret = mlx5_rdma_show(dev, &objects, MLX5DV_OBJ_SRQ);

	if (ret != 0)
		return ret;
	if (shown.head != 0 || shown.tail < records->mask ||
	    shown.stride < (records->max_sges + 1U) * MLX5_RDMA_SEGMENT_SIZE)
		return mlx5_rdma_refuse_layout(dev, "an SRQ");
	container_of(base, struct mlx5_rdma_srq, base)->ring =
		(struct mlx5_rdma_rq){shown.buf, shown.stride, records->mask, shown.dbrec};
	return 0;
}

/* The fast path writes two segments for a receive: its buffer and the list's end. */
static bool
rq_fits(const struct verbs_queue *records, const struct mlx5dv_qp *shown)
{
	return rte_is_power_of_2(shown->rq.wqe_cnt) && shown->rq.wqe_cnt > records->mask &&
	       shown->rq.stride >= RTE_MAX(records->max_sges, 2U) * MLX5_RDMA_SEGMENT_SIZE;
}

static int
qp_adopt(struct verbs_qp *base)
{
	const uint32_t nb_blocks = verbs_qp_device_depth(base) * mlx5_rdma_wqe_max_blocks(base);
	struct verbs_worker *worker = base->notice.worker;
	struct mlx5_rdma_qp *qp = mlx5_rdma_qp_of(base);
	struct mlx5dv_qp shown = {0};
	int ret = mlx5_rdma_sq_take(&qp->sq, worker, base->qp, base->parent, nb_blocks, &shown);

	if (ret != 0)
		return ret;
	if (base->own_rq.queue.depth != 0 && !rq_fits(&base->own_rq.queue, &shown))
		return mlx5_rdma_refuse_layout(worker->dev, "a QP");
	qp->rq = (struct mlx5_rdma_rq){shown.rq.buf, shown.rq.stride, shown.rq.wqe_cnt - 1,
				       &shown.dbrec[MLX5_RCV_DBR]};
	return 0;
}

/* libmlx5 has zeroed the doorbell records. */
static void
qp_restart(struct verbs_qp *base)
{
	struct mlx5_rdma_qp *qp = mlx5_rdma_qp_of(base);

	qp->sq.position = 0;
	qp->sq.next_fence = 0;
	qp->confirm = (struct mlx5_rdma_confirm){0};
}

static const struct verbs_data_path path = {
	.driver_name = "rdma_mlx5",
	.capabilities = RTE_RDMA_CAPA_SOLICITED_FLAG,
	.leaves_completions = true,
	.worker_size = sizeof(struct mlx5_rdma_worker),
	.ah_size = sizeof(struct mlx5_rdma_ah),
	.hw_cq_size = sizeof(struct mlx5_rdma_cq),
	.srq_size = sizeof(struct mlx5_rdma_srq),
	.qp_size = sizeof(struct mlx5_rdma_qp),
	.qp_fp = {.post_send = mlx5_rdma_post_send, .post_recv = mlx5_rdma_post_recv},
	.cq_fp = {.poll = mlx5_rdma_poll},
	.suits = mlx5dv_is_supported,
	.worker_adopt = worker_adopt,
	.ah_adopt = ah_adopt,
	.hw_cq_adopt = hw_cq_adopt,
	.srq_adopt = srq_adopt,
	.qp_adopt = qp_adopt,
	.qp_restart = qp_restart,
	.worker_confirm = mlx5_rdma_worker_confirm,
	.qp_confirm = mlx5_rdma_qp_confirm,
	.rq_post = mlx5_rdma_rq_post,
	.probe_post = mlx5_rdma_probe_post,
	.hw_cq_reap = mlx5_rdma_reap,
	.hw_cq_arm = mlx5_rdma_arm,
	.raw = &mlx5_rdma_raw_path,
};

static int
probe(struct rte_vdev_device *vdev)
{
	const char *variable = signature_variable();

	if (variable != NULL)
		return VERBS_REFUSE(ENOTSUP, rte_vdev_device_name(vdev),
				    "this driver does not sign WQEs; unset %s", variable);
	return verbs_probe(vdev, &path);
}

static struct rte_vdev_driver driver = {
	.probe = probe,
	.remove = rte_rdma_pmd_vdev_remove,
};

RTE_PMD_REGISTER_VDEV(rdma_mlx5, driver);
RTE_PMD_REGISTER_PARAM_STRING(rdma_mlx5, VERBS_DEVICE_ARGS);
