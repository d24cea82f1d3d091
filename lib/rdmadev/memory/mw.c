/* SPDX-License-Identifier: BSD-3-Clause */

/* Memory windows. */

#include <rte_rdmadev_pmd_io.h>

#include "memory/memory.h"
#include "memory/mw.h"

static void
mw_dump(const void *object, FILE *file)
{
	const struct rte_rdma_mw *mw = object;

	fprintf(file, " pd=%p type=%u rkey=%#x", (void *)mw->pd, mw->type,
		__atomic_load_n(&mw->rkey, __ATOMIC_RELAXED));
}

RDMA_DESTROYER(mw)
static const struct rdma_kind mw_kind = {
	.name = "memory window",
	.quota = RDMA_QUOTA_MWS,
	.on_libc_heap = true,
	.close_turn = RDMA_CLOSE_WINDOWS, /* It may hold a region or a QP that is newer. */
	.destroy = mw_destroy_any,
	.dump = mw_dump,
};

static void *
entry_of(struct rte_rdma_mw *mw)
{
	return RTE_PTR_ADD(mw, RTE_RDMA_PMD_WINDOW_TAG);
}

static int
conf_check(const struct rte_rdma_dev *dev, struct rte_rdma_mw_conf *conf)
{
	if (conf->flags != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown window flags in %#x", conf->flags);
	if (conf->type == RTE_RDMA_MW_TYPE_1)
		return rdma_dev_require(dev, RTE_RDMA_CAPA_MW_TYPE_1, "windows of type 1");
	if (conf->type > RTE_RDMA_MW_TYPE_2)
		return RDMA_REFUSE(dev, EINVAL, "a window has type 1 or 2, not %u", conf->type);
	conf->type = RTE_RDMA_MW_TYPE_2;
	return rdma_dev_require(dev, RTE_RDMA_CAPA_MW_TYPE_2, "windows of type 2");
}

static int
key_grant(struct rte_rdma_dev *dev, struct rte_rdma_mw *mw)
{
	int ret;

	if (!rdma_library_picks_keys(dev))
		return dev->ops->mw_create(mw);
	ret = rdma_key_reserve(dev, &mw->rkey);
	if (ret == 0)
		rdma_key_point(dev, mw->rkey, NULL, entry_of(mw));
	return ret;
}

struct rte_rdma_mw *
rte_rdma_mw_create_sized(struct rte_rdma_pd *pd, const struct rte_rdma_mw_conf *conf, size_t size)
{
	struct rte_rdma_mw_conf ours;
	struct rte_rdma_mw *mw;
	int ret;

	if (pd == NULL)
		return rdma_fail(RDMA_REFUSE(NULL, EINVAL, "a window needs a domain"));
	ret = rdma_copy_in(pd->dev, "rte_rdma_mw_conf", &ours, sizeof(ours), conf, size);
	if (ret == 0)
		ret = conf_check(pd->dev, &ours);
	if (ret != 0)
		return rdma_fail(ret);
	mw = rdma_object_alloc_in(pd->dev, rdma_context_of(pd), &mw_kind,
				  RTE_MAX(pd->dev->ops->mw_size, sizeof(*mw)), SOCKET_ID_ANY);
	if (mw == NULL)
		return NULL;
	mw->pd = pd;
	mw->type = (uint8_t)ours.type;
	ret = key_grant(pd->dev, mw);
	if (ret != 0)
		return rdma_object_abandon(mw, ret);
	rdma_object_ref(pd);
	rdma_object_track(mw);
	return mw;
}

static void
unbind(struct rte_rdma_mw *mw)
{
	if (mw->binding.mr != NULL)
		rte_rdma_pmd_mr_unpin(mw->binding.mr);
	mw->binding.mr = NULL;
}

/* With the domain's window_lock held. `qp` may be NULL. */
static void
keeper_set(struct rte_rdma_mw *mw, struct rte_rdma_qp *qp)
{
	if (mw->keeper != NULL)
		LIST_REMOVE(mw, link);
	if (qp != NULL) {
		LIST_INSERT_HEAD(&qp->windows, mw, link);
		qp->has_windows = true;
	}
	__atomic_store_n(&mw->keeper, qp, __ATOMIC_RELAXED);
}

static int
key_revoke(struct rte_rdma_dev *dev, struct rte_rdma_mw *mw)
{
	if (!rdma_library_picks_keys(dev))
		return dev->ops->mw_destroy(mw);
	if (!mw->revoked)
		rdma_key_release(dev, rte_rdma_mw_rkey(mw), entry_of(mw));
	mw->revoked = true;
	/* A worker may be copying through the window, or binding it. */
	if (rte_rdma_pmd_synchronize(dev) != 0)
		return -ETIMEDOUT;
	rte_spinlock_lock(&mw->pd->window_lock);
	keeper_set(mw, NULL);
	rte_spinlock_unlock(&mw->pd->window_lock);
	unbind(mw);
	return 0;
}

int
rte_rdma_mw_destroy(struct rte_rdma_mw *mw)
{
	struct rte_rdma_pd *pd;
	int ret;

	if (mw == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the window is NULL", __func__);
	if (rdma_process_check() != 0)
		return -EPERM;
	pd = mw->pd;
	ret = key_revoke(pd->dev, mw);
	if (ret != 0)
		return ret;
	rdma_object_retire(mw);
	rdma_object_unref(pd);
	return 0;
}

uint32_t
rte_rdma_mw_rkey(const struct rte_rdma_mw *mw)
{
	return __atomic_load_n(&mw->rkey, __ATOMIC_RELAXED);
}

/*
 * Fails unless the window is still as it was read. Peers are refused during a change, so a request
 * is judged on that view first: one that is refused must not get in their way.
 */
static bool
change_begin(struct rte_rdma_mw *mw, const struct rdma_mw_view *view)
{
	uint32_t even = view->version;

	if (!__atomic_compare_exchange_n(&mw->version, &even, even + 1, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		return false;
	rte_atomic_thread_fence(__ATOMIC_RELEASE);
	return true;
}

static enum rte_rdma_pmd_mw_result
change_end(struct rte_rdma_mw *mw, enum rte_rdma_pmd_mw_result result)
{
	__atomic_store_n(&mw->version, __atomic_load_n(&mw->version, __ATOMIC_RELAXED) + 1,
			 __ATOMIC_RELEASE);
	return result;
}

/* Can a worker other than the QP's be inside the window's last binding? */
static enum rte_rdma_pmd_mw_result
finality(const struct rte_rdma_mw *mw, const struct rte_rdma_qp *qp)
{
	uint32_t last = mw->binding.last_worker;

	if (last == 0 || (mw->type == RTE_RDMA_MW_TYPE_2 && last == qp->worker->index + 1))
		return RTE_RDMA_PMD_MW_DONE;
	return RTE_RDMA_PMD_MW_NEEDS_GRACE;
}

/* The window that has the key's upper 24 bits. Its table entry may have just changed hands. */
static struct rte_rdma_mw *
find_window(const struct rte_rdma_qp *qp, uint32_t rkey)
{
	struct rte_rdma_mw *mw =
		rdma_mw_of_entry(rte_rdma_pmd_key_entry(qp->pd->dev, rkey), qp->pd);

	return mw != NULL && (rte_rdma_mw_rkey(mw) ^ rkey) >> RTE_RDMA_PMD_KEY_SHIFT == 0 ? mw :
											    NULL;
}

static struct rte_rdma_mr *
pin_region(const struct rte_rdma_qp *qp, const struct rte_rdma_pmd_bind *bind)
{
	struct rte_rdma_mr *mr = rte_rdma_pmd_key_region(
		rte_rdma_pmd_key_entry(qp->pd->dev, bind->mr_key), qp->pd, bind->mr_key);

	if (mr == NULL || !rte_rdma_pmd_bind_fits(mr, bind->offset, bind->length, bind->access))
		return NULL;
	return rte_rdma_pmd_mr_pin(mr) ? mr : NULL;
}

/* Only a window that moves to another QP needs the lock, and a worker does not wait for it. */
static bool
keep(struct rte_rdma_qp *qp, struct rte_rdma_mw *mw)
{
	if (__atomic_load_n(&mw->keeper, __ATOMIC_RELAXED) == qp)
		return true;
	if (!rte_spinlock_trylock(&mw->pd->window_lock))
		return false;
	keeper_set(mw, qp);
	rte_spinlock_unlock(&mw->pd->window_lock);
	return true;
}

/* `mr` is pinned, or NULL to unbind. */
static enum rte_rdma_pmd_mw_result
bind_pinned(struct rte_rdma_qp *qp, struct rte_rdma_mw *mw, struct rte_rdma_mr *mr,
	    const struct rte_rdma_pmd_bind *bind)
{
	bool zero_based = (bind->flags & RTE_RDMA_BIND_F_ZERO_BASED) != 0;
	enum rte_rdma_pmd_mw_result result = RTE_RDMA_PMD_MW_DONE;
	struct rdma_mw_view last;

	if (!rdma_mw_read(mw, &last))
		return RTE_RDMA_PMD_MW_BUSY;
	if (mw->type == RTE_RDMA_MW_TYPE_2 && last.binding.mr != NULL)
		return RTE_RDMA_PMD_MW_REFUSED;
	if (!change_begin(mw, &last))
		return RTE_RDMA_PMD_MW_BUSY;
	/* On type 2, the invalidation has answered for the last binding. */
	if (mw->type == RTE_RDMA_MW_TYPE_1)
		result = finality(mw, qp);
	else if (!keep(qp, mw))
		return change_end(mw, RTE_RDMA_PMD_MW_BUSY);
	unbind(mw);
	mw->binding = (struct rte_rdma_pmd_binding){
		.mr = mr,
		.offset = bind->offset,
		.length = bind->length,
		.remote_addr = zero_based || mr == NULL ? 0 : mr->remote_addr + bind->offset,
		.binder = qp,
		.access = bind->access,
		.last_worker = qp->worker->index + 1,
	};
	__atomic_store_n(&mw->rkey, bind->rkey, __ATOMIC_RELAXED);
	return change_end(mw, result);
}

enum rte_rdma_pmd_mw_result
rte_rdma_pmd_mw_bind(struct rte_rdma_qp *qp, const struct rte_rdma_pmd_bind *bind)
{
	struct rte_rdma_mw *mw = find_window(qp, bind->rkey);
	enum rte_rdma_pmd_mw_result result;
	struct rte_rdma_mr *mr;

	if (mw == NULL)
		return RTE_RDMA_PMD_MW_REFUSED;
	if (bind->length == 0)
		return bind_pinned(qp, mw, NULL, bind);
	mr = pin_region(qp, bind);
	if (mr == NULL)
		return RTE_RDMA_PMD_MW_REFUSED;
	result = bind_pinned(qp, mw, mr, bind);
	if (result == RTE_RDMA_PMD_MW_BUSY || result == RTE_RDMA_PMD_MW_REFUSED)
		rte_rdma_pmd_mr_unpin(mr);
	return result;
}

enum rte_rdma_pmd_mw_result
rte_rdma_pmd_mw_invalidate(const struct rte_rdma_qp *qp, uint32_t rkey, bool by_peer)
{
	struct rte_rdma_mw *mw = find_window(qp, rkey);
	struct rdma_mw_view last;

	if (mw == NULL || mw->type != RTE_RDMA_MW_TYPE_2)
		return RTE_RDMA_PMD_MW_REFUSED;
	if (!rdma_mw_read(mw, &last))
		return RTE_RDMA_PMD_MW_BUSY;
	if (last.rkey != rkey ||
	    (by_peer && (last.binding.mr == NULL || last.binding.binder != qp)))
		return RTE_RDMA_PMD_MW_REFUSED;
	if (!change_begin(mw, &last))
		return RTE_RDMA_PMD_MW_BUSY;
	unbind(mw);
	return change_end(mw, finality(mw, qp));
}

int
rte_rdma_pmd_mw_unbind_all(struct rte_rdma_qp *qp)
{
	struct rdma_mw_view last;
	struct rte_rdma_mw *mw;

	if (!qp->has_windows)
		return 0;
	qp->has_windows = false;
	rte_spinlock_lock(&qp->pd->window_lock);
	while ((mw = LIST_FIRST(&qp->windows)) != NULL) {
		keeper_set(mw, NULL);
		/* A worker that is changing it is invalidating it, or has found it unbound. */
		if (rdma_mw_read(mw, &last) && last.binding.mr != NULL && change_begin(mw, &last)) {
			unbind(mw);
			change_end(mw, RTE_RDMA_PMD_MW_DONE);
		}
	}
	rte_spinlock_unlock(&qp->pd->window_lock);
	return 0;
}
