/* SPDX-License-Identifier: BSD-3-Clause */

/* Memory windows, and our account of what each is bound to. */

#include <rte_rdmadev_pmd_lookup.h>

#include "base/memory.h"

static unsigned int
window_bucket(uint32_t rkey)
{
	return (rkey >> RTE_RDMA_PMD_KEY_SHIFT) % VERBS_WINDOW_BUCKETS;
}

int
verbs_mw_create(struct rte_rdma_mw *base)
{
	struct verbs_mw *mw = container_of(base, struct verbs_mw, base);
	struct verbs_dev *dev = verbs_dev_of(base->pd->dev);

	mw->mw = ibv_alloc_mw(verbs_pd_of(base->pd),
			      base->type == RTE_RDMA_MW_TYPE_1 ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);
	if (mw->mw == NULL)
		return verbs_fail(dev, "allocate a window", errno);
	base->rkey = mw->mw->rkey;
	mw->expected.rkey = base->rkey;
	rte_spinlock_lock(&dev->window_lock);
	LIST_INSERT_HEAD(&dev->windows[window_bucket(base->rkey)], mw, link);
	rte_spinlock_unlock(&dev->window_lock);
	return 0;
}

int
verbs_mw_destroy(struct rte_rdma_mw *base)
{
	struct verbs_mw *mw = container_of(base, struct verbs_mw, base);
	struct verbs_dev *dev = verbs_dev_of(base->pd->dev);
	int error = ibv_dealloc_mw(mw->mw);

	if (error != 0 && !__atomic_load_n(&dev->removed, __ATOMIC_RELAXED))
		return verbs_fail(dev, "free a window", error);
	rte_spinlock_lock(&dev->window_lock);
	LIST_REMOVE(mw, link);
	rte_spinlock_unlock(&dev->window_lock);
	if (mw->bound != NULL)
		rte_rdma_pmd_mr_unpin(mw->bound);
	return 0;
}

/* With the lock held. */
static struct verbs_mw *
find(const struct verbs_dev *dev, uint32_t rkey)
{
	struct verbs_mw *mw;

	LIST_FOREACH(mw, &dev->windows[window_bucket(rkey)], link)
		if ((mw->base.rkey ^ rkey) >> RTE_RDMA_PMD_KEY_SHIFT == 0)
			break;
	return mw;
}

void
verbs_mw_expect_bind(const struct rte_rdma_qp *qp, const struct rte_rdma_bind *bind)
{
	struct verbs_mw *mw = container_of(bind->mw, struct verbs_mw, base);
	struct verbs_dev *dev = verbs_dev_of(qp->pd->dev);

	rte_spinlock_lock(&dev->window_lock);
	/* Providers name the window by the key that it has when the bind runs. */
	mw->mw->rkey = mw->expected.rkey;
	mw->expected.rkey = bind->rkey;
	mw->expected.binder = mw->base.type == RTE_RDMA_MW_TYPE_2 ? qp : NULL;
	rte_spinlock_unlock(&dev->window_lock);
}

bool
verbs_mw_expect_invalidation(const struct rte_rdma_pd *pd, uint32_t rkey)
{
	struct verbs_dev *dev = verbs_dev_of(pd->dev);
	struct verbs_mw *mw;
	bool unbinds;

	rte_spinlock_lock(&dev->window_lock);
	mw = find(dev, rkey);
	unbinds = mw != NULL && mw->base.pd == pd && mw->expected.rkey == rkey &&
		  mw->expected.binder != NULL;
	if (unbinds)
		mw->expected.binder = NULL;
	rte_spinlock_unlock(&dev->window_lock);
	return unbinds;
}

void
verbs_mw_changed(const struct rte_rdma_qp *qp, uint32_t rkey, struct rte_rdma_mr *mr)
{
	struct verbs_dev *dev = verbs_dev_of(qp->pd->dev);
	struct rte_rdma_mr *released = mr; /* If the window has gone meanwhile. */
	struct verbs_mw *mw;

	rte_spinlock_lock(&dev->window_lock);
	mw = find(dev, rkey);
	if (mw != NULL) {
		released = mw->bound;
		mw->bound = mr;
		mw->binder = mr != NULL && mw->base.type == RTE_RDMA_MW_TYPE_2 ? qp : NULL;
		__atomic_store_n(&mw->base.rkey, rkey, __ATOMIC_RELAXED);
	}
	rte_spinlock_unlock(&dev->window_lock);
	if (released != NULL)
		rte_rdma_pmd_mr_unpin(released);
}

void
verbs_mw_unchanged(struct verbs_dev *dev, uint32_t rkey)
{
	struct verbs_mw *mw;

	rte_spinlock_lock(&dev->window_lock);
	mw = find(dev, rkey);
	if (mw != NULL) {
		mw->expected.rkey = mw->base.rkey;
		mw->expected.binder = mw->binder;
	}
	rte_spinlock_unlock(&dev->window_lock);
}

bool
verbs_mw_is_tied(struct verbs_dev *dev, uint32_t rkey)
{
	const struct verbs_mw *mw;
	bool is_tied;

	rte_spinlock_lock(&dev->window_lock);
	mw = find(dev, rkey);
	is_tied = mw != NULL && mw->binder != NULL;
	rte_spinlock_unlock(&dev->window_lock);
	return is_tied;
}

unsigned int
verbs_mw_count_bound_through(const struct rte_rdma_qp *qp)
{
	struct verbs_dev *dev = verbs_dev_of(qp->pd->dev);
	const struct verbs_mw *mw;
	unsigned int count = 0;

	/* Workers wait for the lock, so it is held for a bucket at a time. */
	for (unsigned int bucket = 0; bucket < VERBS_WINDOW_BUCKETS; bucket++) {
		rte_spinlock_lock(&dev->window_lock);
		LIST_FOREACH(mw, &dev->windows[bucket], link)
			count += mw->binder == qp || mw->expected.binder == qp;
		rte_spinlock_unlock(&dev->window_lock);
	}
	return count;
}
