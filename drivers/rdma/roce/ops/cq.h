/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_OPS_CQ_H
#define ROCE_OPS_CQ_H

/* Completion queues. */

#include <rte_rdmadev_pmd.h>

#include "transport/cq.h"

struct roce_dev_cq {
	struct rte_rdma_cq base;
	struct roce_cq transport;
};

static inline struct roce_cq *
roce_cq_of(struct rte_rdma_cq *base)
{
	return &container_of(base, struct roce_dev_cq, base)->transport;
}

/* A CQ whose ring is too small for a flush. */
struct roce_cq_shortage {
	struct roce_cq *cq;
	uint32_t capacity;
};

/* As the worker: does the ring take that many more? If not, it says so in *shortage. */
bool roce_cq_fits(struct roce_cq *cq, uint32_t nb_completions, struct roce_cq_shortage *shortage);

/* Call fn as the worker. For as long as it returns -ENOBUFS, mend *shortage and call it again. */
int roce_cq_call_growing(struct rte_rdma_worker *worker, rte_rdma_pmd_call_t fn, void *arg,
			 const struct roce_cq_shortage *shortage);

/* Driver operations. */
int roce_dev_cq_create(struct rte_rdma_cq *base, const struct rte_rdma_cq_conf *conf);
int roce_dev_cq_destroy(struct rte_rdma_cq *base);
int roce_dev_cq_resize(struct rte_rdma_cq *base, uint32_t depth);
int roce_dev_cq_arm(struct rte_rdma_cq *base, uint32_t flags);

#endif /* ROCE_OPS_CQ_H */
