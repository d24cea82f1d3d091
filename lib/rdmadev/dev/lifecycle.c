/* SPDX-License-Identifier: BSD-3-Clause */

/* Publishing a device that its driver has described, and closing it, with its callbacks. */

#include <stdlib.h>

#include <rte_malloc.h>

#include <rte_rdmadev_pmd_cm.h>

#include "core/table.h"
#include "worker/worker.h"

static void
resources_free(struct rte_rdma_dev *dev)
{
	struct rdma_dev_private *priv = dev->priv;

	if (dev->mrs != NULL)
		rdma_object_free(dev->mrs);
	if (dev->qps != NULL)
		rdma_object_free(dev->qps);
	free(priv->xstats_base);
	free(priv->keys);
	free(priv->index_taken);
	rte_free(priv->qsbr);
}

static int
resources_alloc(struct rte_rdma_dev *dev)
{
	struct rdma_dev_private *priv = dev->priv;
	uint32_t max_workers = dev->info.max_workers;

	priv->qsbr = rte_zmalloc("rdma_qsbr", rte_rcu_qsbr_get_memsize(max_workers),
				 RTE_CACHE_LINE_SIZE);
	priv->index_taken = calloc(max_workers, sizeof(*priv->index_taken));
	priv->keys = rdma_keys_create();
	if (priv->qsbr == NULL || priv->index_taken == NULL || priv->keys == NULL)
		return RDMA_REFUSE(dev, ENOMEM, "no memory for the device's tables");
	rte_rcu_qsbr_init(priv->qsbr, max_workers);
	rte_rdma_pmd_random(&priv->next_qp_num, sizeof(priv->next_qp_num));
	dev->qps = rdma_table_create(dev);
	if (dev->qps != NULL)
		dev->mrs = rdma_table_create(dev);
	return dev->mrs != NULL ? 0 : -ENOMEM;
}

static const char *
missing_operation(const struct rte_rdma_dev *dev)
{
	const struct rte_rdma_dev_ops *ops = dev->ops;
	uint64_t capabilities = dev->info.capabilities;

	if (ops == NULL || ops->cq_create == NULL || ops->qp_create == NULL ||
	    ops->qp_modify == NULL)
		return "cq_create, qp_create or qp_modify";
	if ((capabilities & RTE_RDMA_CAPA_SRQ) != 0 &&
	    (ops->srq_create == NULL || ops->srq_arm == NULL))
		return "srq_create or srq_arm";
	if ((capabilities & (RTE_RDMA_CAPA_MW_TYPE_1 | RTE_RDMA_CAPA_MW_TYPE_2)) != 0 &&
	    ops->mr_register != NULL && (ops->mw_create == NULL || ops->mw_destroy == NULL))
		return "mw_create or mw_destroy";
	if ((capabilities & RTE_RDMA_CAPA_CM) != 0 && ops->cm == NULL)
		return "cm";
	if ((capabilities & RTE_RDMA_CAPA_CM_PROXY) != 0 &&
	    (ops->cm == NULL || ops->cm->confirm == NULL))
		return "confirm";
	if ((capabilities & RTE_RDMA_CAPA_CQ_RESIZE) != 0 && ops->cq_resize == NULL)
		return "cq_resize";
	if ((capabilities & RTE_RDMA_CAPA_CQ_NOTIFY) != 0 && ops->cq_arm == NULL)
		return "cq_arm";
	if ((capabilities & RTE_RDMA_CAPA_TIMESTAMP) != 0 && ops->clock_get == NULL)
		return "clock_get";
	if ((capabilities & RTE_RDMA_CAPA_GID_EDIT) != 0 &&
	    (ops->gid_add == NULL || ops->gid_remove == NULL))
		return "gid_add or gid_remove";
	if ((capabilities & RTE_RDMA_CAPA_QP_STATS) != 0 &&
	    (ops->qp_stats_get == NULL || ops->qp_xstats_get == NULL))
		return "qp_stats_get or qp_xstats_get";
	return NULL;
}

int
rte_rdma_pmd_publish(struct rte_rdma_dev *dev)
{
	const char *missing = missing_operation(dev);
	int ret;

	if (missing != NULL)
		return RDMA_REFUSE(dev, EINVAL, "the driver lacks the operation %s", missing);
	if (dev->info.max_workers == 0)
		return RDMA_REFUSE(dev, EINVAL, "the driver allows no worker");
	dev->info.name = dev->name;
	/* The fields of requests and QPs are no wider. */
	dev->info.max_sges = RTE_MIN(dev->info.max_sges, (uint32_t)UINT8_MAX);
	dev->info.max_rd_atomic = RTE_MIN(dev->info.max_rd_atomic, (uint32_t)UINT8_MAX);
	dev->info.max_inline = RTE_MIN(dev->info.max_inline, (uint32_t)UINT16_MAX);
	ret = resources_alloc(dev);
	if (ret == 0)
		ret = rdma_control_start(dev);
	if (ret != 0) {
		resources_free(dev);
		return ret;
	}
	rdma_registry_show(dev->dev_id, dev);
	return 0;
}

struct rdma_callback {
	SLIST_ENTRY(rdma_callback) link;
	rte_rdma_close_callback_t fn;
	void *arg;
};

int
rte_rdma_close_callback_register(int16_t dev_id, rte_rdma_close_callback_t fn, void *arg)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rdma_callback *callback;

	if (dev == NULL)
		return -rte_errno;
	if (fn == NULL)
		return RDMA_REFUSE(dev, EINVAL, "the close callback is NULL");
	callback = malloc(sizeof(*callback));
	if (callback == NULL)
		return RDMA_REFUSE(dev, ENOMEM, "no memory for a close callback");
	*callback = (struct rdma_callback){.fn = fn, .arg = arg};
	rdma_dev_lock(dev);
	SLIST_INSERT_HEAD(&dev->priv->close_callbacks, callback, link);
	rdma_dev_unlock(dev);
	return 0;
}

int
rte_rdma_close_callback_unregister(int16_t dev_id, rte_rdma_close_callback_t fn, void *arg)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rdma_callback **link, *found;

	if (dev == NULL)
		return -rte_errno;
	rdma_dev_lock(dev);
	link = &SLIST_FIRST(&dev->priv->close_callbacks);
	while (*link != NULL && ((*link)->fn != fn || (*link)->arg != arg))
		link = &SLIST_NEXT(*link, link);
	found = *link;
	if (found != NULL)
		*link = SLIST_NEXT(found, link);
	rdma_dev_unlock(dev);
	if (found == NULL)
		return RDMA_REFUSE(dev, ENOENT, "no such close callback is registered");
	free(found);
	return 0;
}

/* Call each, and forget it. */
static void
close_callbacks_run(struct rte_rdma_dev *dev)
{
	for (;;) {
		struct rdma_callback *newest;

		rdma_dev_lock(dev);
		newest = SLIST_FIRST(&dev->priv->close_callbacks);
		if (newest != NULL)
			SLIST_REMOVE_HEAD(&dev->priv->close_callbacks, link);
		rdma_dev_unlock(dev);
		if (newest == NULL)
			return;
		newest->fn(dev->dev_id, newest->arg);
		free(newest);
	}
}

static int
dev_empty(struct rte_rdma_dev *dev)
{
	int ret = rdma_workers_seize(dev);

	if (ret == 0) {
		close_callbacks_run(dev);
		ret = rdma_objects_destroy(dev, &dev->priv->tracked);
	}
	if (ret != 0)
		rdma_workers_give_back(dev);
	return ret;
}

int
rte_rdma_close(int16_t dev_id)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	int ret;

	if (dev == NULL)
		return -rte_errno;
	if (__atomic_exchange_n(&dev->priv->closing, true, __ATOMIC_ACQUIRE))
		return RDMA_REFUSE(dev, EBUSY, "another thread is closing the device");
	ret = dev_empty(dev);
	if (ret != 0) {
		__atomic_store_n(&dev->priv->closing, false, __ATOMIC_RELEASE);
		return ret;
	}
	rdma_inspection_exclude();
	rdma_registry_show(dev_id, NULL);
	rdma_inspection_admit();
	rdma_control_stop(dev);
	/* With no worker left, every grace period is over. */
	rdma_objects_reclaim(dev);
	if (dev->ops->dev_close != NULL)
		dev->ops->dev_close(dev);
	resources_free(dev);
	rte_rdma_pmd_release(dev);
	return 0;
}
