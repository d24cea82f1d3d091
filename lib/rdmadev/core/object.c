/* SPDX-License-Identifier: BSD-3-Clause */

/* Allocating, tracking and retiring objects of any kind. */

#include <stdlib.h>
#include <string.h>

#include <rte_malloc.h>
#include <rte_rcu_qsbr.h>

#include "base/trace.h"
#include "base/wait.h"
#include "core/device.h"

/* A poll is bounded, so only a thread that is stopped or starved takes this long. */
#define GRACE_TIMEOUT_MS 5000

static uint32_t
quota_limit(const struct rte_rdma_info *info, enum rdma_quota quota)
{
	const uint32_t limits[RDMA_NB_QUOTAS] = {
		[RDMA_QUOTA_NONE] = UINT32_MAX,
		[RDMA_QUOTA_WORKERS] = info->max_workers,
		[RDMA_QUOTA_PDS] = info->max_pds,
		[RDMA_QUOTA_MRS] = info->max_mrs,
		[RDMA_QUOTA_MWS] = info->max_mws,
		[RDMA_QUOTA_AHS] = info->max_ahs,
		[RDMA_QUOTA_CQS] = info->max_cqs,
		[RDMA_QUOTA_SRQS] = info->max_srqs,
		[RDMA_QUOTA_QPS] = info->max_qps,
		[RDMA_QUOTA_LISTENERS] = UINT32_MAX,
		[RDMA_QUOTA_FLOWS] = info->max_flows,
		[RDMA_QUOTA_MEMBERSHIPS] = RTE_RDMA_MAX_MEMBERSHIPS,
	};

	return limits[quota];
}

/* With the lock held. */
static void
quota_count(struct rte_rdma_dev *dev, struct rte_rdma_context *context, enum rdma_quota quota,
	    int change)
{
	dev->priv->nb_objects[quota] += change;
	if (context != NULL)
		context->nb_objects[quota] += change;
}

static int
quota_take(struct rte_rdma_dev *dev, struct rte_rdma_context *context, const struct rdma_kind *kind)
{
	uint32_t limit = quota_limit(&dev->info, kind->quota);
	uint32_t share = context != NULL ? context->limits[kind->quota] : 0;
	bool full, spent;

	rdma_dev_lock(dev);
	full = dev->priv->nb_objects[kind->quota] >= limit;
	spent = share != 0 && context->nb_objects[kind->quota] >= share;
	if (!full && !spent)
		quota_count(dev, context, kind->quota, 1);
	rdma_dev_unlock(dev);
	if (spent)
		return RDMA_REFUSE(dev, EDQUOT, "no room for another %s: the context's limit is %u",
				   kind->name, share);
	if (full)
		return RDMA_REFUSE(dev, ENOSPC, "no room for another %s: the limit is %u",
				   kind->name, limit);
	return 0;
}

static void
quota_return(struct rte_rdma_dev *dev, struct rte_rdma_context *context,
	     const struct rdma_kind *kind)
{
	rdma_dev_lock(dev);
	quota_count(dev, context, kind->quota, -1);
	rdma_dev_unlock(dev);
}

static struct rdma_header_list *
owners_list(const struct rdma_header *header)
{
	return header->context != NULL ? &header->context->tracked : &header->dev->priv->tracked;
}

static struct rdma_header *
header_alloc(const struct rdma_kind *kind, size_t size, int socket_id)
{
	struct rdma_header *header;

	size = RTE_CACHE_LINE_ROUNDUP(sizeof(*header) + size);
	if (!kind->on_libc_heap)
		return rte_zmalloc_socket(kind->name, size, RTE_CACHE_LINE_SIZE, socket_id);
	header = aligned_alloc(RTE_CACHE_LINE_SIZE, size);
	if (header != NULL)
		memset(header, 0, size);
	return header;
}

static void
header_free(struct rdma_header *header)
{
	if (header->kind->on_libc_heap)
		free(header);
	else
		rte_free(header);
}

static void
header_reclaim(struct rdma_header *header)
{
	if (header->kind->reclaim != NULL)
		header->kind->reclaim(header + 1);
	header_free(header);
}

void *
rdma_object_alloc_in(struct rte_rdma_dev *dev, struct rte_rdma_context *context,
		     const struct rdma_kind *kind, size_t size, int socket_id)
{
	struct rdma_header *header;
	int ret = rdma_process_check();

	if (ret == 0 && context != NULL && context->dev != dev)
		ret = RDMA_REFUSE(dev, EINVAL, "the context belongs to %s", context->dev->name);
	if (ret == 0)
		ret = quota_take(dev, context, kind);
	if (ret != 0)
		return rdma_fail(ret);
	header = header_alloc(kind, size, socket_id);
	if (header == NULL) {
		quota_return(dev, context, kind);
		return rdma_fail(RDMA_REFUSE(dev, ENOMEM,
					     "no memory for a new %s: %zu bytes on socket %d",
					     kind->name, size, socket_id));
	}
	header->kind = kind;
	header->dev = dev;
	header->context = context;
	return header + 1;
}

void
rdma_object_free(void *object)
{
	struct rdma_header *header = rdma_header_of(object);

	quota_return(header->dev, header->context, header->kind);
	header_free(header);
}

void
rdma_object_track(void *object)
{
	struct rdma_header *header = rdma_header_of(object);

	if (!header->tracked)
		rdma_trace_create(header->dev->dev_id, header->kind->name, object);
	rdma_dev_lock(header->dev);
	if (header->tracked)
		TAILQ_REMOVE(owners_list(header), header, link);
	TAILQ_INSERT_TAIL(owners_list(header), header, link);
	header->tracked = true;
	rdma_dev_unlock(header->dev);
}

uint64_t
rte_rdma_pmd_grace_start(struct rte_rdma_dev *dev)
{
	uint64_t token = rte_rcu_qsbr_start(dev->priv->qsbr);

	/*
	 * Orders the store that hid the object before the loads of the workers' counters. Its
	 * partner is the fence in rte_rcu_qsbr_thread_online().
	 */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	return token;
}

/*
 * rte_rcu_qsbr_check() would trust the lowest token that an earlier scan saw. But a worker which
 * that scan found offline may have begun a poll, with a lower token, before the scan ended.
 */
bool
rte_rdma_pmd_grace_is_over(struct rte_rdma_dev *dev, uint64_t token)
{
	return __rte_rcu_qsbr_check_selective(dev->priv->qsbr, token, false) != 0;
}

static bool
grace_wait(struct rte_rdma_dev *dev)
{
	struct rdma_wait wait = rdma_wait_begin(GRACE_TIMEOUT_MS);
	uint64_t token = rte_rdma_pmd_grace_start(dev);

	while (!rte_rdma_pmd_grace_is_over(dev, token))
		if (!rdma_wait_more(&wait))
			return false;
	return true;
}

int
rte_rdma_pmd_synchronize(struct rte_rdma_dev *dev)
{
	if (grace_wait(dev))
		return 0;
	return RDMA_REFUSE(dev, ETIMEDOUT, "a thread has been inside a worker's poll for %d ms",
			   GRACE_TIMEOUT_MS);
}

/* A trace point may allocate. The memory callback's objects, which must not, are never tracked. */
static void
header_trace_end(const struct rdma_header *header)
{
	if (header->tracked)
		rdma_trace_destroy(header->dev->dev_id, header->kind->name, header + 1);
}

/* With the lock held. */
static void
header_forget(struct rdma_header *header)
{
	if (header->tracked)
		TAILQ_REMOVE(owners_list(header), header, link);
	quota_count(header->dev, header->context, header->kind->quota, -1);
}

static void
header_defer(struct rte_rdma_dev *dev, struct rdma_header *header)
{
	header_trace_end(header);
	rdma_dev_lock(dev);
	header_forget(header);
	header->token = rte_rdma_pmd_grace_start(dev);
	TAILQ_INSERT_TAIL(&dev->priv->retired, header, link);
	rdma_dev_unlock(dev);
}

void
rdma_object_retire_later(void *object)
{
	struct rte_rdma_dev *dev = rdma_header_of(object)->dev;

	header_defer(dev, rdma_header_of(object));
	sem_post(&dev->priv->control.wakeup);
}

void
rdma_object_retire(void *object)
{
	struct rte_rdma_dev *dev = rdma_header_of(object)->dev;

	header_defer(dev, rdma_header_of(object));
	if (!rdma_objects_reclaim(dev))
		sem_post(&dev->priv->control.wakeup);
}

void
rdma_object_retire_and_wait(void *object)
{
	struct rdma_header *header = rdma_header_of(object);

	if (!grace_wait(header->dev)) {
		rdma_object_retire_later(object);
		return;
	}
	header_trace_end(header);
	rdma_dev_lock(header->dev);
	header_forget(header);
	rdma_dev_unlock(header->dev);
	header_reclaim(header);
}

bool
rdma_objects_reclaim(struct rte_rdma_dev *dev)
{
	for (;;) {
		struct rdma_header *oldest;
		bool due;

		rdma_dev_lock(dev);
		oldest = TAILQ_FIRST(&dev->priv->retired);
		due = oldest != NULL && rte_rdma_pmd_grace_is_over(dev, oldest->token);
		if (due)
			TAILQ_REMOVE(&dev->priv->retired, oldest, link);
		rdma_dev_unlock(dev);
		if (!due)
			return oldest == NULL;
		header_reclaim(oldest);
	}
}

void
rdma_objects_each(struct rte_rdma_dev *dev, void (*fn)(const void *object, void *arg), void *arg)
{
	const struct rdma_header *header, *owned;

	TAILQ_FOREACH(header, &dev->priv->tracked, link) {
		const struct rte_rdma_context *context = (const void *)(header + 1);

		fn(header + 1, arg);
		if (header->kind->is_context)
			TAILQ_FOREACH(owned, &context->tracked, link)
				fn(owned + 1, arg);
	}
}

/* Put those of that turn behind the rest, each part in its order of creation. */
static void
tracked_move_back(struct rte_rdma_dev *dev, struct rdma_header_list *tracked,
		  enum rdma_close_turn turn)
{
	struct rdma_header_list active = TAILQ_HEAD_INITIALIZER(active);
	struct rdma_header *header, *next;

	rdma_dev_lock(dev);
	for (header = TAILQ_FIRST(tracked); header != NULL; header = next) {
		next = TAILQ_NEXT(header, link);
		if (header->kind->close_turn == turn) {
			TAILQ_REMOVE(tracked, header, link);
			TAILQ_INSERT_TAIL(&active, header, link);
		}
	}
	TAILQ_CONCAT(tracked, &active, link);
	rdma_dev_unlock(dev);
}

int
rdma_objects_destroy(struct rte_rdma_dev *dev, struct rdma_header_list *tracked)
{
	for (int turn = RDMA_CLOSE_REST + 1; turn <= RDMA_CLOSE_WINDOWS; turn++)
		tracked_move_back(dev, tracked, turn);
	for (;;) {
		struct rdma_header *newest;
		int ret;

		rdma_dev_lock(dev);
		newest = TAILQ_LAST(tracked, rdma_header_list);
		rdma_dev_unlock(dev);
		if (newest == NULL)
			return 0;
		ret = newest->kind->destroy(newest + 1);
		if (ret != 0)
			return ret;
	}
}

void
rdma_object_ref(void *object)
{
	if (object != NULL)
		__atomic_fetch_add(&rdma_header_of(object)->nb_users, 1, __ATOMIC_RELAXED);
}

void
rdma_object_unref(void *object)
{
	/* Orders the user's last access before the destruction; see the acquire below. */
	if (object != NULL)
		__atomic_fetch_sub(&rdma_header_of(object)->nb_users, 1, __ATOMIC_RELEASE);
}

bool
rdma_object_has_users(const void *object)
{
	return __atomic_load_n(&rdma_header_of(object)->nb_users, __ATOMIC_ACQUIRE) != 0;
}

int
rdma_object_check_unused(const void *object)
{
	const struct rdma_header *header = rdma_header_of(object);
	uint32_t nb_users = __atomic_load_n(&header->nb_users, __ATOMIC_ACQUIRE);

	if (rdma_process_check() != 0)
		return -EPERM;
	if (nb_users != 0)
		return RDMA_REFUSE(header->dev, EBUSY, "the %s is in use: %u references",
				   header->kind->name, nb_users);
	return 0;
}

int
rdma_object_claim(void *object)
{
	struct rdma_header *header = rdma_header_of(object);

	if (rdma_process_check() != 0)
		return -EPERM;
	if (__atomic_exchange_n(&header->busy, true, __ATOMIC_ACQUIRE))
		return RDMA_REFUSE(header->dev, EBUSY, "another control call is using the %s",
				   header->kind->name);
	return 0;
}

void
rdma_object_unclaim(void *object)
{
	__atomic_store_n(&rdma_header_of(object)->busy, false, __ATOMIC_RELEASE);
}
