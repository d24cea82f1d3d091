/* SPDX-License-Identifier: BSD-3-Clause */

/* The life of a memory region. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_malloc.h>

#include <rte_rdmadev_pmd_lookup.h>

#include "memory/memory.h"

/* In nb_windows: the region is being destroyed or modified, and takes no window. */
#define CLOSED UINT32_MAX

static void
mr_dump(const void *object, FILE *file)
{
	const struct rte_rdma_mr *mr = object;

	fprintf(file,
		" pd=%p addr=%p length=%" PRIu64 " remote_addr=%#" PRIx64
		" access=%#x flags=%#x lkey=%#x rkey=%#x windows=%u",
		(void *)mr->pd, (void *)mr->addr, mr->length, mr->remote_addr, mr->access,
		mr->flags, mr->lkey, mr->rkey, __atomic_load_n(&mr->nb_windows, __ATOMIC_RELAXED));
}

RDMA_DESTROYER(mr)
static const struct rdma_kind mr_kind = {
	.name = "memory region",
	.quota = RDMA_QUOTA_MRS,
	.on_libc_heap = true,
	.destroy = mr_destroy_any,
	.dump = mr_dump,
};

static void
shape_free(struct rte_rdma_mr *mr)
{
	free(mr->buffers);
	rdma_dmabuf_release(mr->dmabuf);
}

static bool
shares_shape(const struct rte_rdma_mr *mr, const struct rte_rdma_mr *draft)
{
	return mr->buffers == draft->buffers && mr->dmabuf == draft->dmabuf;
}

static void
draft_reclaim(void *object)
{
	struct rte_rdma_mr *draft = object;

	if (draft->has_own_shape)
		shape_free(draft);
}

/* What a region is about to become. It counts against no limit, as the region does already. */
static const struct rdma_kind draft_kind = {
	.name = "memory region",
	.on_libc_heap = true,
	.reclaim = draft_reclaim,
};

static size_t
mr_size(const struct rte_rdma_dev *dev)
{
	return RTE_MAX(dev->ops->mr_size, sizeof(struct rte_rdma_mr));
}

static struct rte_rdma_mr *
mr_new(struct rte_rdma_pd *pd, struct rte_rdma_context *context, const struct rdma_kind *kind)
{
	struct rte_rdma_mr *mr =
		rdma_object_alloc_in(pd->dev, context, kind, mr_size(pd->dev), SOCKET_ID_ANY);

	if (mr != NULL)
		mr->pd = pd;
	return mr;
}

/* For one that no worker has seen. */
static void
mr_discard(struct rte_rdma_mr *mr)
{
	shape_free(mr);
	rdma_object_free(mr);
}

static void
set_lkey(struct rte_rdma_mr *mr)
{
	mr->lkey = mr->addr != NULL ? mr->rkey : 0;
}

static int
keys_grant(struct rte_rdma_mr *mr)
{
	struct rte_rdma_dev *dev = mr->pd->dev;
	int ret;

	if (!rdma_library_picks_keys(dev))
		return dev->ops->mr_register(mr);
	ret = rdma_key_reserve(dev, &mr->rkey);
	if (ret != 0)
		return ret;
	set_lkey(mr);
	rdma_key_point(dev, mr->rkey, NULL, mr);
	return 0;
}

static void
keys_revoke(struct rte_rdma_mr *mr)
{
	struct rte_rdma_dev *dev = mr->pd->dev;

	if (mr->revoked)
		return;
	if (rdma_library_picks_keys(dev))
		rdma_key_release(dev, mr->rkey, mr);
	if (dev->ops->mr_deregister != NULL)
		dev->ops->mr_deregister(mr);
	__atomic_store_n(&mr->revoked, true, __ATOMIC_RELAXED);
}

struct rte_rdma_mr *
rdma_mr_create_automatic(struct rte_rdma_pd *pd, void *addr, uint64_t length)
{
	struct rte_rdma_mr *mr = mr_new(pd, NULL, &mr_kind);
	int ret;

	if (mr == NULL)
		return NULL;
	mr->addr = addr;
	mr->length = length;
	mr->remote_addr = (uintptr_t)addr;
	mr->access = RTE_RDMA_ACCESS_LOCAL_WRITE;
	mr->automatic = true;
	ret = keys_grant(mr);
	if (ret == 0)
		return mr;
	mr_discard(mr);
	return rdma_fail(ret);
}

void
rdma_mr_destroy_automatic(struct rte_rdma_mr *mr)
{
	keys_revoke(mr);
	rdma_object_retire_later(mr);
}

/* While a region is on its domain's list, the memory callback may revoke it. */
static void
watch(struct rte_rdma_mr *mr)
{
	pthread_mutex_lock(&mr->pd->dev->priv->exposed_lock);
	LIST_INSERT_HEAD(&mr->pd->exposed, mr, link);
	pthread_mutex_unlock(&mr->pd->dev->priv->exposed_lock);
}

static void
unwatch(struct rte_rdma_mr *mr)
{
	pthread_mutex_lock(&mr->pd->dev->priv->exposed_lock);
	LIST_REMOVE(mr, link);
	pthread_mutex_unlock(&mr->pd->dev->priv->exposed_lock);
}

static bool
overlaps(const void *a, uint64_t a_length, const void *b, uint64_t b_length)
{
	return (uintptr_t)a < (uintptr_t)b + b_length && (uintptr_t)b < (uintptr_t)a + a_length;
}

static bool
mr_overlaps(const struct rte_rdma_mr *mr, const void *addr, size_t length)
{
	for (uint32_t i = 0; i < mr->nb_buffers; i++)
		if (overlaps(mr->buffers[i].addr, mr->buffers[i].length, addr, length))
			return true;
	return mr->addr != NULL && overlaps(mr->addr, mr->length, addr, length);
}

void
rdma_mrs_revoke_freed(struct rte_rdma_pd *pd, const void *addr, size_t length)
{
	struct rte_rdma_mr *mr;

	pthread_mutex_lock(&pd->dev->priv->exposed_lock);
	LIST_FOREACH(mr, &pd->exposed, link) {
		/* The regions behind the hooks' keys outlive parts of their memory, as ours do. */
		bool backs_hooks = pd->hooks.get_key != NULL &&
				   (mr->access & ~RTE_RDMA_ACCESS_LOCAL_WRITE) == 0;

		if (mr->revoked || backs_hooks || !mr_overlaps(mr, addr, length))
			continue;
		keys_revoke(mr);
		RDMA_LOG(ERR, pd->dev,
			 "%zu bytes at %p were freed while still exposed, so key %#x is dead; "
			 "destroy a region before freeing its memory",
			 length, addr, mr->rkey);
	}
	pthread_mutex_unlock(&pd->dev->priv->exposed_lock);
}

int
rdma_mrs_check_heap_may_be_mapped(struct rte_rdma_pd *pd)
{
	const struct rte_rdma_mr *mr;
	uint32_t flags = 0;

	pthread_mutex_lock(&pd->dev->priv->exposed_lock);
	LIST_FOREACH(mr, &pd->exposed, link)
		flags |= mr->flags;
	pthread_mutex_unlock(&pd->dev->priv->exposed_lock);
	if ((flags & RTE_RDMA_MR_F_ALL_MEMORY) != 0 && rdma_context_of(pd) != NULL)
		return RDMA_REFUSE(pd->dev, EPERM,
				   "the domain's key to all memory would reach other contexts");
	return 0;
}

static uint64_t
charge_for(const struct rte_rdma_mr *mr)
{
	return (mr->flags & RTE_RDMA_MR_F_ALL_MEMORY) != 0 ? 0 : mr->length;
}

static struct rte_rdma_mr *
mr_expose(struct rte_rdma_pd *pd, const struct rte_rdma_mr_conf *conf, bool owns_memory)
{
	struct rte_rdma_mr *mr = mr_new(pd, rdma_context_of(pd), &mr_kind);
	int ret;

	if (mr == NULL)
		return NULL;
	mr->owns_memory = owns_memory;
	ret = rdma_mr_set_memory(mr, conf);
	if (ret == 0)
		ret = rdma_mr_set_terms(mr, conf);
	if (ret == 0)
		ret = rdma_pages_check_mr(mr);
	if (ret == 0)
		ret = rdma_context_charge(rdma_context_of(pd), 0, charge_for(mr));
	if (ret != 0)
		goto discard;
	ret = keys_grant(mr);
	if (ret != 0)
		goto refund;
	watch(mr);
	rdma_object_ref(pd);
	rdma_object_track(mr);
	return mr;

refund:
	rdma_context_charge(rdma_context_of(pd), charge_for(mr), 0);
discard:
	mr_discard(mr);
	return rdma_fail(ret);
}

static int
conf_read(const struct rte_rdma_pd *pd, struct rte_rdma_mr_conf *ours,
	  const struct rte_rdma_mr_conf *conf, size_t size)
{
	if (pd == NULL || conf == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "a region needs a domain and a conf");
	if (rdma_process_check() != 0)
		return -EPERM;
	return rdma_mr_conf_read(pd->dev, ours, conf, size);
}

struct rte_rdma_mr *
rte_rdma_mr_create_sized(struct rte_rdma_pd *pd, const struct rte_rdma_mr_conf *conf, size_t size)
{
	struct rte_rdma_mr_conf ours;
	int ret = conf_read(pd, &ours, conf, size);

	return ret == 0 ? mr_expose(pd, &ours, false) : rdma_fail(ret);
}

static int
memory_alloc(const struct rte_rdma_pd *pd, struct rte_rdma_mr_conf *conf)
{
	const struct rte_rdma_dev *dev = pd->dev;
	/* A NIC wants both addresses at one offset in their pages, and cores count from 0. */
	const bool starts_page = (conf->flags & RTE_RDMA_MR_F_REMOTE_ADDR) != 0;
	uint64_t length = conf->length;

	conf->length = 0;
	if (rdma_mr_conf_names_memory(conf))
		return RDMA_REFUSE(dev, EINVAL,
				   "a region to be allocated takes a length and no addr");
	if (length == 0 || length > dev->info.max_mr_size)
		return RDMA_REFUSE(dev, EINVAL,
				   "a region of %" PRIu64 " bytes; 1 to %" PRIu64 " fit", length,
				   dev->info.max_mr_size);
	conf->length = length;
	/* A tenant must not drain the heap, even for a moment, by asking beyond its limit. */
	if (rdma_context_charge(rdma_context_of(pd), 0, length) != 0)
		return -EDQUOT;
	/* DPDK rounds sizes up without looking for an overflow. */
	if (length <= SIZE_MAX / 2)
		conf->addr = rte_zmalloc("rdma_mr", length,
					 starts_page ? getpagesize() : RTE_CACHE_LINE_SIZE);
	rdma_context_charge(rdma_context_of(pd), length, 0);
	if (conf->addr == NULL)
		return RDMA_REFUSE(dev, ENOMEM, "no DPDK memory for a region of %" PRIu64 " bytes",
				   length);
	return 0;
}

struct rte_rdma_mr *
rte_rdma_mr_alloc_sized(struct rte_rdma_pd *pd, const struct rte_rdma_mr_conf *conf, size_t size)
{
	struct rte_rdma_mr_conf ours;
	struct rte_rdma_mr *mr;
	int ret = conf_read(pd, &ours, conf, size);

	if (ret == 0)
		ret = memory_alloc(pd, &ours);
	if (ret != 0)
		return rdma_fail(ret);
	mr = mr_expose(pd, &ours, true);
	if (mr == NULL) {
		ret = -rte_errno;
		rte_free(ours.addr);
		return rdma_fail(ret);
	}
	return mr;
}

bool
rte_rdma_pmd_mr_pin(struct rte_rdma_mr *mr)
{
	uint32_t count = __atomic_load_n(&mr->nb_windows, __ATOMIC_RELAXED);

	while (count != CLOSED)
		if (__atomic_compare_exchange_n(&mr->nb_windows, &count, count + 1, true,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return true;
	return false;
}

void
rte_rdma_pmd_mr_unpin(struct rte_rdma_mr *mr)
{
	__atomic_fetch_sub(&mr->nb_windows, 1, __ATOMIC_RELEASE);
}

/* Have the region to ourselves: no window, no other control call, no memory callback. */
static int
seize(struct rte_rdma_mr *mr)
{
	uint32_t count = 0;

	if (rdma_process_check() != 0)
		return -EPERM;
	if (!__atomic_compare_exchange_n(&mr->nb_windows, &count, CLOSED, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		return count == CLOSED ?
			       RDMA_REFUSE(mr->pd->dev, EBUSY, "another call is using the region") :
			       RDMA_REFUSE(mr->pd->dev, EBUSY, "%u windows are bound to the region",
					   count);
	unwatch(mr);
	return 0;
}

static void
let_go(struct rte_rdma_mr *mr)
{
	watch(mr);
	__atomic_store_n(&mr->nb_windows, 0, __ATOMIC_RELEASE);
}

int
rte_rdma_mr_destroy(struct rte_rdma_mr *mr)
{
	struct rte_rdma_pd *pd;
	int ret;

	if (mr == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the region is NULL", __func__);
	pd = mr->pd;
	ret = seize(mr);
	if (ret != 0)
		return ret;
	keys_revoke(mr);
	/* A worker that found the key a moment ago may be copying a packet. */
	if (rdma_library_picks_keys(pd->dev) && rte_rdma_pmd_synchronize(pd->dev) != 0) {
		let_go(mr);
		return -ETIMEDOUT;
	}
	if (mr->owns_memory)
		rte_free(mr->addr);
	shape_free(mr);
	rdma_context_charge(rdma_context_of(pd), charge_for(mr), 0);
	rdma_object_retire(mr);
	rdma_object_unref(pd);
	return 0;
}

/* With no memory named, the draft shares the region's list or dma-buf. */
static int
draft_fill(struct rte_rdma_mr *draft, const struct rte_rdma_mr *mr,
	   const struct rte_rdma_mr_conf *conf)
{
	int ret = 0;

	if (rdma_mr_conf_names_memory(conf)) {
		if (mr->owns_memory && (conf->addr != mr->addr || conf->length != mr->length))
			return RDMA_REFUSE(mr->pd->dev, EINVAL,
					   "a region from rte_rdma_mr_alloc() keeps its memory");
		ret = rdma_mr_set_memory(draft, conf);
	} else if (mr->revoked) {
		return RDMA_REFUSE(mr->pd->dev, EINVAL, "the region is dead; name its new memory");
	} else {
		draft->addr = mr->addr;
		draft->length = mr->length;
		draft->remote_addr = mr->remote_addr;
		draft->flags = mr->flags;
		draft->buffers = mr->buffers;
		draft->nb_buffers = mr->nb_buffers;
		draft->dmabuf = mr->dmabuf;
	}
	draft->owns_memory = mr->owns_memory;
	draft->nb_windows = CLOSED;
	if (ret == 0)
		ret = rdma_mr_set_terms(draft, conf);
	/* Withdrawing rights must not depend on the memory. */
	if (ret == 0 && (rdma_mr_conf_names_memory(conf) ||
			 (draft->access & ~mr->access & RTE_RDMA_ACCESS_LOCAL_WRITE) != 0))
		ret = rdma_pages_check_mr(draft);
	return ret;
}

/* The draft's keys come alive and the region's die, for good; or nothing changes. */
static int
keys_swap(struct rte_rdma_mr *mr, struct rte_rdma_mr *draft)
{
	struct rte_rdma_dev *dev = mr->pd->dev;
	bool keeps_key = !mr->revoked && draft->rkey != 0 &&
			 (draft->rkey ^ mr->rkey) >> RTE_RDMA_PMD_KEY_SHIFT == 0;
	struct rte_rdma_mr *stand_in = keeps_key ? draft : NULL;
	int ret = 0;

	if (keeps_key)
		set_lkey(draft);
	else
		ret = keys_grant(draft);
	if (ret != 0)
		return ret;
	if (!rdma_library_picks_keys(dev)) {
		keys_revoke(mr);
		return 0;
	}
	if (!mr->revoked)
		rdma_key_point(dev, mr->rkey, mr, stand_in);
	ret = rte_rdma_pmd_synchronize(dev);
	if (ret != 0 && !keeps_key)
		keys_revoke(draft);
	if (ret != 0 && !mr->revoked)
		rdma_key_point(dev, mr->rkey, stand_in, mr);
	if (ret == 0 && !mr->revoked && !keeps_key)
		rdma_key_release(dev, mr->rkey, NULL);
	return ret;
}

/* No worker sees the region now, so it can take the draft's place. */
static void
adopt(struct rte_rdma_mr *mr, struct rte_rdma_mr *draft)
{
	struct rte_rdma_pd *old_pd = mr->pd;
	struct rte_rdma_dev *dev = old_pd->dev;

	if (!shares_shape(mr, draft))
		shape_free(mr);
	memcpy(mr, draft, mr_size(dev));
	if (rdma_library_picks_keys(dev))
		rdma_key_point(dev, mr->rkey, draft, mr);
	rdma_object_ref(mr->pd);
	rdma_object_unref(old_pd);
	rdma_object_track(mr); /* Its domain may be newer than it was. */
}

static int
replace(struct rte_rdma_mr *mr, struct rte_rdma_mr *draft)
{
	struct rte_rdma_context *context = rdma_context_of(mr);
	uint64_t most = RTE_MAX(charge_for(mr), charge_for(draft));
	int ret = rdma_context_charge(context, charge_for(mr), most);

	if (ret != 0)
		return ret;
	ret = keys_swap(mr, draft);
	if (ret == 0)
		adopt(mr, draft);
	rdma_context_charge(context, most, charge_for(mr));
	return ret;
}

static int
reregister(struct rte_rdma_mr *mr, struct rte_rdma_pd *pd, const struct rte_rdma_mr_conf *conf)
{
	struct rte_rdma_mr *draft = mr_new(pd, NULL, &draft_kind);
	int ret;

	if (draft == NULL)
		return -rte_errno;
	ret = draft_fill(draft, mr, conf);
	if (ret == 0)
		ret = replace(mr, draft);
	draft->has_own_shape = !shares_shape(mr, draft);
	rdma_object_retire(draft);
	return ret;
}

int
rte_rdma_mr_modify_sized(struct rte_rdma_mr *mr, struct rte_rdma_pd *pd,
			 const struct rte_rdma_mr_conf *conf, size_t size)
{
	struct rte_rdma_mr_conf ours;
	int ret;

	if (mr == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "rte_rdma_mr_modify: the region is NULL");
	pd = pd != NULL ? pd : mr->pd;
	if (pd->dev != mr->pd->dev)
		return RDMA_REFUSE(mr->pd->dev, EINVAL, "the domain belongs to %s", pd->dev->name);
	ret = rdma_context_check_same(mr, pd);
	if (ret == 0)
		ret = rdma_mr_conf_read(pd->dev, &ours, conf, size);
	if (ret == 0)
		ret = seize(mr);
	if (ret != 0)
		return ret;
	if (conf == NULL)
		ours.access = mr->access;
	ret = reregister(mr, pd, &ours);
	let_go(mr);
	return ret;
}

void *
rte_rdma_mr_addr(const struct rte_rdma_mr *mr)
{
	return mr->addr;
}

uint64_t
rte_rdma_mr_remote_addr(const struct rte_rdma_mr *mr)
{
	return mr->remote_addr;
}

uint32_t
rte_rdma_mr_lkey(const struct rte_rdma_mr *mr)
{
	return mr->lkey;
}

uint32_t
rte_rdma_mr_rkey(const struct rte_rdma_mr *mr)
{
	return mr->rkey;
}
