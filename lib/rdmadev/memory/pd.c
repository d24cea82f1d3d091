/* SPDX-License-Identifier: BSD-3-Clause */

/* The life of a protection domain. */

#include <stdlib.h>

#include <rte_mbuf.h>

#include "memory/map.h"
#include "memory/memory.h"

static struct rte_rdma_pd *
default_pd(const struct rte_rdma_dev *dev)
{
	/* Pairs with the exchange in default_pd_get(). */
	return __atomic_load_n(&dev->priv->default_pd, __ATOMIC_ACQUIRE);
}

static int
pd_destroy(void *object)
{
	struct rte_rdma_pd *pd = object;
	struct rte_rdma_dev *dev = pd->dev;
	int ret = rdma_object_check_unused(pd);

	if (ret != 0)
		return ret;
	if (pd == default_pd(dev))
		__atomic_store_n(&dev->priv->default_pd, NULL, __ATOMIC_RELAXED);
	rdma_follow_stop(pd);
	if (dev->ops->pd_destroy != NULL)
		dev->ops->pd_destroy(pd);
	rdma_object_retire(pd);
	return 0;
}

static void
pd_reclaim(void *object)
{
	struct rte_rdma_pd *pd = object;

	rdma_radix_destroy(pd->map, pd->map_low, pd->map_high);
	rdma_areas_forget(pd);
	free(pd->excluded);
	pthread_mutex_destroy(&pd->map_lock);
}

static void
pd_dump(const void *object, FILE *file)
{
	const struct rte_rdma_pd *pd = object;

	fprintf(file, " default=%d flags=%#x mapped_extents=%u", pd == pd->dev->priv->default_pd,
		pd->flags, pd->nb_extents);
}

static const struct rdma_kind pd_kind = {
	.name = "protection domain",
	.quota = RDMA_QUOTA_PDS,
	.destroy = pd_destroy,
	.reclaim = pd_reclaim,
	.dump = pd_dump,
};

static int
conf_check(const struct rte_rdma_dev *dev, const struct rte_rdma_pd_conf *conf)
{
	if ((conf->flags & ~RTE_RDMA_PD_F_NO_AUTO_MAP) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown domain flags in %#x", conf->flags);
	if (conf->excluded == NULL && conf->nb_excluded != 0)
		return RDMA_REFUSE(dev, EINVAL, "nb_excluded is %u, and excluded is NULL",
				   conf->nb_excluded);
	for (uint32_t i = 0; i < conf->nb_excluded; i++) {
		const struct rte_rdma_range *range = &conf->excluded[i];

		if (range->length == 0 || range->length > UINTPTR_MAX - (uintptr_t)range->addr)
			return RDMA_REFUSE(dev, EINVAL, "excluded[%u] is empty, or wraps around",
					   i);
	}
	return 0;
}

static int
set_excluded(struct rte_rdma_pd *pd, const struct rte_rdma_pd_conf *conf)
{
	if (conf->nb_excluded == 0)
		return 0;
	pd->excluded = calloc(conf->nb_excluded, sizeof(*pd->excluded));
	if (pd->excluded == NULL)
		return RDMA_REFUSE(pd->dev, ENOMEM, "no memory for %u excluded ranges",
				   conf->nb_excluded);
	for (uint32_t i = 0; i < conf->nb_excluded; i++) {
		struct rdma_span span =
			rdma_span_within(conf->excluded[i].addr, conf->excluded[i].length);

		if (span.start < span.end && span.start >= (uintptr_t)conf->excluded[i].addr)
			pd->excluded[pd->nb_excluded++] = span;
	}
	rdma_spans_sort(pd->excluded, pd->nb_excluded);
	return 0;
}

static struct rte_rdma_pd *
pd_create(struct rte_rdma_dev *dev, const struct rte_rdma_pd_conf *conf)
{
	struct rte_rdma_pd *pd =
		rdma_object_alloc_in(dev, conf->context, &pd_kind,
				     RTE_MAX(dev->ops->pd_size, sizeof(*pd)), SOCKET_ID_ANY);
	int ret;

	if (pd == NULL)
		return NULL;
	pd->dev = dev;
	pd->map = rdma_radix_create();
	if (pd->map == NULL)
		return rdma_object_abandon(
			pd, RDMA_REFUSE(dev, ENOMEM, "no address space for a memory map"));
	pd->flags = conf->flags;
	pd->may_touch = conf->may_touch;
	pd->may_touch_arg = conf->may_touch_arg;
	pthread_mutex_init(&pd->map_lock, NULL);
	TAILQ_INIT(&pd->extents);
	ret = set_excluded(pd, conf);
	if (ret == 0 && dev->ops->pd_create != NULL)
		ret = dev->ops->pd_create(pd);
	if (ret != 0)
		goto retire_pd;
	ret = rdma_follow_start(pd);
	if (ret != 0)
		goto destroy_in_driver;
	rdma_object_track(pd);
	return pd;

destroy_in_driver:
	if (dev->ops->pd_destroy != NULL)
		dev->ops->pd_destroy(pd);
retire_pd:
	rdma_object_retire(pd);
	return rdma_fail(ret);
}

struct rte_rdma_pd *
rte_rdma_pd_create_sized(int16_t dev_id, const struct rte_rdma_pd_conf *conf, size_t size)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rte_rdma_pd_conf ours;
	int ret;

	if (dev == NULL)
		return NULL;
	ret = rdma_copy_in(dev, "rte_rdma_pd_conf", &ours, sizeof(ours), conf, size);
	if (ret == 0)
		ret = conf_check(dev, &ours);
	return ret == 0 ? pd_create(dev, &ours) : rdma_fail(ret);
}

static struct rte_rdma_pd *
default_pd_get(struct rte_rdma_dev *dev)
{
	struct rte_rdma_pd *pd = default_pd(dev);
	struct rte_rdma_pd *earlier = NULL;

	if (pd != NULL)
		return pd;
	pd = pd_create(dev, &(struct rte_rdma_pd_conf){0});
	if (pd == NULL)
		return default_pd(dev);
	if (__atomic_compare_exchange_n(&dev->priv->default_pd, &earlier, pd, false,
					__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return pd;
	pd_destroy(pd);
	return earlier;
}

struct rte_rdma_pd *
rte_rdma_pd_default(int16_t dev_id)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);

	return dev != NULL ? default_pd_get(dev) : NULL;
}

int
rte_rdma_pd_destroy(struct rte_rdma_pd *pd)
{
	if (pd == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the domain is NULL", __func__);
	if (pd == default_pd(pd->dev))
		return RDMA_REFUSE(pd->dev, EINVAL,
				   "the default domain lasts as long as the device");
	return pd_destroy(pd);
}

static __rte_always_inline size_t
translate(const struct rte_rdma_pd *pd, const void *addr, size_t length, uint32_t *lkey)
{
	return RTE_MIN(rte_rdma_pmd_pd_translate(pd, (uintptr_t)addr, lkey), (uint64_t)length);
}

/* Apart, so that the usual call saves no register. */
static __rte_noinline size_t
translate_first(struct rte_rdma_pd *pd, const void *addr, size_t length, uint32_t *lkey)
{
	if (rdma_process_check() != 0)
		return 0;
	rdma_map_fix_keys(pd);
	return translate(pd, addr, length, lkey);
}

size_t
rte_rdma_pd_translate(struct rte_rdma_pd *pd, const void *addr, size_t length, uint32_t *lkey)
{
	/* The last merge's leaves before ours; pairs with rdma_map_fix_keys(). */
	if (unlikely(__atomic_load_n(&pd->key_state, __ATOMIC_ACQUIRE) != RDMA_KEYS_FIXED))
		return translate_first(pd, addr, length, lkey);
	return translate(pd, addr, length, lkey);
}

int
rdma_pd_resolve(struct rte_rdma_dev *dev, struct rte_rdma_pd **pd)
{
	if (*pd == NULL)
		*pd = default_pd_get(dev);
	if (*pd == NULL)
		return -rte_errno;
	if ((*pd)->dev != dev)
		return RDMA_REFUSE(dev, EINVAL, "the domain belongs to %s", (*pd)->dev->name);
	return 0;
}

struct pool_check {
	const struct rte_rdma_pd *pd;
	bool covered;
};

static void
check_range(void *arg, const void *addr, size_t length)
{
	struct pool_check *check = arg;

	check->covered &= rte_rdma_pmd_pd_covers(check->pd, addr, length);
}

int
rdma_pd_check_pool(const struct rte_rdma_pd *pd, struct rte_mempool *pool)
{
	struct pool_check check = {.pd = pd, .covered = true};

	if (pool->private_data_size < sizeof(struct rte_pktmbuf_pool_private) ||
	    pool->elt_size < sizeof(struct rte_mbuf) ||
	    rte_pktmbuf_data_room_size(pool) <= RTE_PKTMBUF_HEADROOM)
		return RDMA_REFUSE(pd->dev, EINVAL, "the pool %s has no mbufs with room for data",
				   pool->name);
	rdma_pool_walk(pool, check_range, &check);
	if (!check.covered)
		return RDMA_REFUSE(pd->dev, EINVAL,
				   "the buffers of the pool %s are not DPDK memory that the domain "
				   "maps; see rte_rdma_pd_map_pool()",
				   pool->name);
	return 0;
}
