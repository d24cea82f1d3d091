/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_OPS_SRQ_H
#define ROCE_OPS_SRQ_H

/* Shared receive queues, and posting to any receive queue. */

#include <rte_rdmadev_pmd.h>

#include "transport/rq.h"

struct roce_dev_srq {
	struct rte_rdma_srq base;
	struct roce_rq transport;
};

static inline struct roce_rq *
roce_srq_of(struct rte_rdma_srq *base)
{
	return &container_of(base, struct roce_dev_srq, base)->transport;
}

/* Check receives and queue them, unpublished. Returns as rte_rdma_post_recv(). */
uint16_t roce_rq_post(struct roce_rq *rq, const struct rte_rdma_pd *pd,
		      const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs);

/* Driver operations. */
int roce_dev_srq_create(struct rte_rdma_srq *base, const struct rte_rdma_srq_conf *conf);
int roce_dev_srq_destroy(struct rte_rdma_srq *base);
int roce_dev_srq_arm(struct rte_rdma_srq *base, uint32_t limit);

#endif /* ROCE_OPS_SRQ_H */
