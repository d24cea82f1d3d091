/* SPDX-License-Identifier: BSD-3-Clause */

/* The rdma_verbs driver: registers the data path that goes through libibverbs. */

#include <bus_vdev_driver.h>

#include <rte_rdmadev_pmd_vdev.h>

#include "data_path/data_path.h"

static int
link_chains(struct verbs_worker *base)
{
	struct verbs_data_path_worker *worker = verbs_data_path_worker_of(base);

	for (unsigned int i = 1; i < VERBS_MAX_CHAIN; i++) {
		worker->sends[i - 1].next = &worker->sends[i];
		worker->recvs[i - 1].next = &worker->recvs[i];
	}
	return 0;
}

static void
arm(struct verbs_hw_cq *hw_cq, bool solicited_only)
{
	ibv_req_notify_cq(hw_cq->cq, solicited_only);
}

const struct verbs_data_path verbs_own_data_path = {
	.driver_name = "rdma_verbs",
	.worker_size = sizeof(struct verbs_data_path_worker),
	.ah_size = sizeof(struct verbs_ah),
	.hw_cq_size = sizeof(struct verbs_hw_cq),
	.srq_size = sizeof(struct verbs_srq),
	.qp_size = sizeof(struct verbs_qp),
	.qp_fp = {.post_send = verbs_data_path_post_send, .post_recv = verbs_data_path_post_recv},
	.cq_fp = {.poll = verbs_data_path_poll},
	.worker_adopt = link_chains,
	.rq_post = verbs_data_path_rq_post,
	.probe_post = verbs_data_path_probe_post,
	.hw_cq_reap = verbs_data_path_reap,
	.hw_cq_arm = arm,
	.raw = &verbs_own_raw_path,
};

static int
probe(struct rte_vdev_device *vdev)
{
	return verbs_probe(vdev, &verbs_own_data_path);
}

static struct rte_vdev_driver driver = {
	.probe = probe,
	.remove = rte_rdma_pmd_vdev_remove,
};

RTE_PMD_REGISTER_VDEV(rdma_verbs, driver);
RTE_PMD_REGISTER_PARAM_STRING(rdma_verbs, VERBS_DEVICE_ARGS);
