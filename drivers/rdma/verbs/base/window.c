/* SPDX-License-Identifier: BSD-3-Clause */

/* Memory windows, and our account of what each is bound to. */

#include <rte_rdmadev_pmd_lookup.h>

#include "base/memory.h"

static unsigned int
window_bucket(uint32_t rkey)
{
	return (rkey >> RTE_RDMA_PMD_KEY_SHIFT) % VERBS_WINDOW_BUCKETS;
}

/* With the lock held. */
static void
adopt(struct verbs_dev *dev, struct verbs_mw *mw, struct ibv_mw *unbound)
{
	mw->mw = unbound;
	mw->bound = NULL;
	mw->binder = mw->doubtful_binder = mw->expected.binder = NULL;
	mw->expected.rkey = unbound->rkey;
	__atomic_store_n(&mw->base.rkey, unbound->rkey, __ATOMIC_RELAXED);
	LIST_INSERT_HEAD(&dev->windows[window_bucket(unbound->rkey)], mw, link);
}

int
verbs_mw_create(struct rte_rdma_mw *base)
{
	struct verbs_dev *dev = verbs_dev_of(base->pd->dev);
	struct ibv_mw *made =
		ibv_alloc_mw(verbs_pd_of(base->pd),
			     base->type == RTE_RDMA_MW_TYPE_1 ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2);

	if (made == NULL)
		return verbs_fail(dev, "allocate a window", errno);
	rte_spinlock_lock(&dev->window_lock);
	adopt(dev, container_of(base, struct verbs_mw, base), made);
	rte_spinlock_unlock(&dev->window_lock);
	return 0;
}

static int
deallocate(struct verbs_dev *dev, struct ibv_mw *mw)
{
	int error = ibv_dealloc_mw(mw);

	if (error != 0 && !__atomic_load_n(&dev->removed, __ATOMIC_RELAXED))
		return verbs_fail(dev, "free a window", error);
	return 0;
}

int
verbs_mw_destroy(struct rte_rdma_mw *base)
{
	struct verbs_mw *mw = container_of(base, struct verbs_mw, base);
	struct verbs_dev *dev = verbs_dev_of(base->pd->dev);
	int ret;

	/* A close may be replacing it. */
	pthread_mutex_lock(&dev->lock);
	ret = deallocate(dev, mw->mw);
	if (ret == 0) {
		rte_spinlock_lock(&dev->window_lock);
		LIST_REMOVE(mw, link);
		rte_spinlock_unlock(&dev->window_lock);
	}
	pthread_mutex_unlock(&dev->lock);
	if (ret == 0 && mw->bound != NULL)
		rte_rdma_pmd_mr_unpin(mw->bound);
	return ret;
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
		mw->doubtful_binder = NULL;
		mw->binder = mr != NULL && mw->base.type == RTE_RDMA_MW_TYPE_2 ? qp : NULL;
		__atomic_store_n(&mw->base.rkey, rkey, __ATOMIC_RELAXED);
	}
	rte_spinlock_unlock(&dev->window_lock);
	if (released != NULL)
		rte_rdma_pmd_mr_unpin(released);
}

void
verbs_mw_unchanged(const struct rte_rdma_qp *qp, uint32_t rkey)
{
	struct verbs_dev *dev = verbs_dev_of(qp->pd->dev);
	struct verbs_mw *mw;

	rte_spinlock_lock(&dev->window_lock);
	mw = find(dev, rkey);
	if (mw != NULL) {
		if (mw->base.type == RTE_RDMA_MW_TYPE_2 && mw->binder == NULL)
			mw->doubtful_binder = qp;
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

/* With the lock held. One that another QP is about to change is left to that QP. */
static struct verbs_mw *
find_left_by(const struct verbs_dev *dev, unsigned int bucket, const struct rte_rdma_qp *qp)
{
	struct verbs_mw *mw;

	LIST_FOREACH(mw, &dev->windows[bucket], link)
		if (mw->base.pd == qp->pd && mw->expected.binder == mw->binder &&
		    (mw->binder == qp || mw->doubtful_binder == qp))
			break;
	return mw;
}

/* Returns 1 if the bucket may have more, 0 if not, or a negative errno. */
static int
renew_one(struct verbs_dev *dev, unsigned int bucket, const struct rte_rdma_qp *qp)
{
	struct rte_rdma_mr *released = NULL;
	struct ibv_mw *spare;
	struct verbs_mw *mw;
	int ret;

	rte_spinlock_lock(&dev->window_lock);
	mw = find_left_by(dev, bucket, qp);
	rte_spinlock_unlock(&dev->window_lock);
	if (mw == NULL)
		return 0;
	spare = ibv_alloc_mw(verbs_pd_of(qp->pd), IBV_MW_TYPE_2);
	if (spare == NULL)
		return verbs_fail(dev, "allocate a window", errno);
	rte_spinlock_lock(&dev->window_lock);
	mw = find_left_by(dev, bucket, qp);
	if (mw != NULL) {
		struct ibv_mw *spent = mw->mw;

		released = mw->bound;
		LIST_REMOVE(mw, link);
		adopt(dev, mw, spare);
		spare = spent;
	}
	rte_spinlock_unlock(&dev->window_lock);
	ret = deallocate(dev, spare);
	if (ret == 0 && released != NULL)
		rte_rdma_pmd_mr_unpin(released);
	return ret == 0 ? 1 : ret;
}

/* A QP in ERR runs no invalidation, and a ConnectX takes none from another. Freeing always works.
 */
int
verbs_mw_renew_bound_through(const struct rte_rdma_qp *qp)
{
	struct verbs_dev *dev = verbs_dev_of(qp->pd->dev);
	int ret = 0;

	pthread_mutex_lock(&dev->lock);
	for (unsigned int bucket = 0; bucket < VERBS_WINDOW_BUCKETS && ret >= 0; bucket += ret == 0)
		ret = renew_one(dev, bucket, qp);
	pthread_mutex_unlock(&dev->lock);
	return ret;
}
