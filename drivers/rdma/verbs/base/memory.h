/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_MEMORY_H
#define VERBS_MEMORY_H

/* Protection domains, regions, windows and address handles. */

#include "base/worker.h"

struct verbs_pd {
	struct rte_rdma_pd base;
	struct ibv_pd *pd;
	bool adopted;
};

struct verbs_mr {
	struct rte_rdma_mr base;
	struct ibv_mr *mr;
	/* A region goes by an address of its own locally too, so a second one serves there. */
	struct ibv_mr *local_mr;
};

struct verbs_mw {
	struct rte_rdma_mw base;
	struct ibv_mw *mw;
	/* The rest is under the device's window_lock. */
	struct rte_rdma_mr *bound; /* Pinned. */
	const struct rte_rdma_qp *binder; /* Of a bound type 2 window. It may have gone. */
	const struct rte_rdma_qp *doubtful_binder; /* Its bind was flushed, and may have run. */
	/* Once the posted requests have run. */
	struct {
		const struct rte_rdma_qp *binder;
		uint32_t rkey;
	} expected;
	LIST_ENTRY(verbs_mw) link;
};

struct verbs_ah {
	struct rte_rdma_ah base;
	struct ibv_ah *ah;
};

static inline struct ibv_pd *
verbs_pd_of(const struct rte_rdma_pd *base)
{
	return container_of(base, const struct verbs_pd, base)->pd;
}

static inline unsigned int
verbs_access(uint32_t access)
{
	return ((access & RTE_RDMA_ACCESS_LOCAL_WRITE) != 0 ? IBV_ACCESS_LOCAL_WRITE : 0) |
	       ((access & RTE_RDMA_ACCESS_REMOTE_WRITE) != 0 ? IBV_ACCESS_REMOTE_WRITE : 0) |
	       ((access & RTE_RDMA_ACCESS_REMOTE_READ) != 0 ? IBV_ACCESS_REMOTE_READ : 0) |
	       ((access & RTE_RDMA_ACCESS_REMOTE_ATOMIC) != 0 ? IBV_ACCESS_REMOTE_ATOMIC : 0) |
	       ((access & RTE_RDMA_ACCESS_BIND) != 0 ? IBV_ACCESS_MW_BIND : 0);
}

/* window.c */
int verbs_mw_create(struct rte_rdma_mw *base);
int verbs_mw_destroy(struct rte_rdma_mw *base);

/* A bind or an invalidation is on its way. The latter returns whether it finds a bound window. */
void verbs_mw_expect_bind(const struct rte_rdma_qp *qp, const struct rte_rdma_bind *bind);
bool verbs_mw_expect_invalidation(const struct rte_rdma_pd *pd, uint32_t rkey);
/* It has succeeded. The window takes over the pin on `mr`, which may be NULL. */
void verbs_mw_changed(const struct rte_rdma_qp *qp, uint32_t rkey, struct rte_rdma_mr *mr);
/* It has failed or was flushed. */
void verbs_mw_unchanged(const struct rte_rdma_qp *qp, uint32_t rkey);
/* Whether the key's window is of type 2 and bound, so that a bind would be refused. */
bool verbs_mw_is_tied(struct verbs_dev *dev, uint32_t rkey);
unsigned int verbs_mw_count_bound_through(const struct rte_rdma_qp *qp);
/* Replace those that are, or may be, bound through an empty QP. Returns 0 or a negative errno. */
int verbs_mw_renew_bound_through(const struct rte_rdma_qp *qp);

#endif /* VERBS_MEMORY_H */
