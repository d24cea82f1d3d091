/* SPDX-License-Identifier: BSD-3-Clause */

/* The rdma_verbs driver: our control path, and libibverbs's data path. */

#include <bus_vdev_driver.h>

#include <rte_rdmadev_pmd_vdev.h>

#include "verbs_library.h"
#include "verbs_mem.h"
#include "verbs_raw.h"

static int
link_chains(struct verbs_worker *base)
{
	struct verbs_library_worker *worker = verbs_library_worker_of(base);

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

const struct verbs_data_path verbs_library_path = {
	.driver_name = "rdma_verbs",
	.worker_size = sizeof(struct verbs_library_worker),
	.ah_size = sizeof(struct verbs_ah),
	.hw_cq_size = sizeof(struct verbs_hw_cq),
	.srq_size = sizeof(struct verbs_srq),
	.qp_size = sizeof(struct verbs_qp),
	.qp_fp = {.post_send = verbs_library_post_send, .post_recv = verbs_library_post_recv},
	.cq_fp = {.poll = verbs_library_poll},
	.worker_adopt = link_chains,
	.rq_post = verbs_library_rq_post,
	.probe_post = verbs_library_probe_post,
	.hw_cq_reap = verbs_library_reap,
	.hw_cq_arm = arm,
	.raw = &verbs_raw_library_path,
};

static int
probe(struct rte_vdev_device *vdev)
{
	return verbs_probe(vdev, &verbs_library_path);
}

static struct rte_vdev_driver driver = {
	.probe = probe,
	.remove = rte_rdma_pmd_vdev_remove,
};

RTE_PMD_REGISTER_VDEV(rdma_verbs, driver);
RTE_PMD_REGISTER_PARAM_STRING(rdma_verbs, VERBS_DEVICE_ARGS);
