/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_MW_H
#define RDMA_MW_H

/*
 * Reading a window that the library runs. Any worker may bind it while others check packets
 * against it. Its version makes that a sequence lock at which nobody waits, as they would at an
 * rte_seqlock: a reader that meets a change is refused, and a writer comes back later.
 */

#include <rte_atomic.h>

#include <rte_rdmadev_pmd_key.h>

static inline struct rte_rdma_mw *
rdma_mw_of_entry(void *entry, const struct rte_rdma_pd *pd)
{
	struct rte_rdma_mw *mw;

	if (((uintptr_t)entry & RTE_RDMA_PMD_WINDOW_TAG) == 0)
		return NULL;
	mw = RTE_PTR_SUB(entry, RTE_RDMA_PMD_WINDOW_TAG);
	return mw->pd == pd ? mw : NULL;
}

struct rdma_mw_view {
	uint32_t version;
	uint32_t rkey;
	struct rte_rdma_pmd_binding binding;
};

/* Returns false if the window is changing. */
static inline bool
rdma_mw_read(const struct rte_rdma_mw *mw, struct rdma_mw_view *view)
{
	/* The version before the binding; pairs with the end of a change. */
	view->version = __atomic_load_n(&mw->version, __ATOMIC_ACQUIRE);
	view->rkey = __atomic_load_n(&mw->rkey, __ATOMIC_RELAXED);
	view->binding = mw->binding;
	/* The binding before the version again; pairs with the start of a change. */
	rte_atomic_thread_fence(__ATOMIC_ACQUIRE);
	return view->version % 2 == 0 &&
	       view->version == __atomic_load_n(&mw->version, __ATOMIC_RELAXED);
}

#endif /* RDMA_MW_H */
