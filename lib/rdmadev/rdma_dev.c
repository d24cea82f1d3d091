/* SPDX-License-Identifier: BSD-3-Clause */

#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_malloc.h>
#include <rte_rcu_qsbr.h>
#include <rte_string_fns.h>

#include "rdma_cm.h"
#include "rdma_dev.h"
#include "rdma_inspect.h"
#include "rdma_log.h"
#include "rdma_random.h"
#include "rdma_sized.h"
#include "rdma_table.h"
#include "rdma_worker.h"

#define MAX_DEVS 64

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
/* Devices that have a name and an ID. */
static struct rte_rdma_dev *allocated[MAX_DEVS];
/* Those that applications see. Readers take no lock. */
static struct rte_rdma_dev *published[MAX_DEVS];

static int
registry_add(struct rte_rdma_dev *dev)
{
	int id = -ENOSPC;

	pthread_mutex_lock(&registry_lock);
	for (int i = MAX_DEVS - 1; i >= 0 && id != -EEXIST; i--) {
		if (allocated[i] == NULL)
			id = i;
		else if (strcmp(allocated[i]->name, dev->name) == 0)
			id = -EEXIST;
	}
	if (id >= 0) {
		dev->dev_id = (int16_t)id;
		allocated[id] = dev;
	}
	pthread_mutex_unlock(&registry_lock);
	if (id == -EEXIST)
		return RDMA_REFUSE(dev, EEXIST, "a device of this name exists");
	if (id == -ENOSPC)
		return RDMA_REFUSE(dev, ENOSPC, "there are %d devices already", MAX_DEVS);
	return 0;
}

static void
registry_show(int16_t dev_id, struct rte_rdma_dev *dev)
{
	pthread_mutex_lock(&registry_lock);
	/* Orders the device's set-up before its use; pairs with rte_rdma_pmd_get_dev(). */
	__atomic_store_n(&published[dev_id], dev, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&registry_lock);
}

static void
dev_free(struct rte_rdma_dev *dev)
{
	pthread_mutex_destroy(&dev->priv->exposed_lock);
	pthread_mutex_destroy(&dev->priv->steering_lock);
	pthread_mutex_destroy(&dev->priv->lock);
	free(dev->priv);
	rte_free(dev);
}

struct rte_rdma_dev *
rte_rdma_pmd_allocate(const char *name, int socket_id, size_t size)
{
	struct rdma_dev_private *priv;
	struct rte_rdma_dev *dev;
	int ret;

	if (name == NULL || name[0] == '\0' || strlen(name) >= RTE_DEV_NAME_MAX_LEN)
		return rdma_fail(RDMA_REFUSE(NULL, EINVAL, "a device name has 1 to %d characters",
					     RTE_DEV_NAME_MAX_LEN - 1));
	if (rdma_process_check() != 0)
		return rdma_fail(-EPERM);
	rdma_process_own();
	dev = rte_zmalloc_socket(name, RTE_MAX(size, sizeof(*dev)), RTE_CACHE_LINE_SIZE, socket_id);
	priv = calloc(1, sizeof(*priv));
	if (dev == NULL || priv == NULL) {
		free(priv);
		rte_free(dev);
		return rdma_fail(RDMA_REFUSE(NULL, ENOMEM, "no memory for %s on socket %d", name,
					     socket_id));
	}
	rte_strscpy(dev->name, name, sizeof(dev->name));
	dev->info.name = dev->name;
	dev->info.socket_id = socket_id;
	dev->priv = priv;
	pthread_mutex_init(&priv->lock, NULL);
	pthread_mutex_init(&priv->exposed_lock, NULL);
	pthread_mutex_init(&priv->steering_lock, NULL);
	TAILQ_INIT(&priv->tracked);
	TAILQ_INIT(&priv->retired);
	ret = registry_add(dev);
	if (ret != 0) {
		dev_free(dev);
		return rdma_fail(ret);
	}
	return dev;
}

void
rte_rdma_pmd_release(struct rte_rdma_dev *dev)
{
	pthread_mutex_lock(&registry_lock);
	allocated[dev->dev_id] = NULL;
	pthread_mutex_unlock(&registry_lock);
	dev_free(dev);
}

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
	registry_show(dev->dev_id, dev);
	return 0;
}

struct rte_rdma_dev *
rte_rdma_pmd_get_dev(int16_t dev_id)
{
	if (dev_id < 0 || dev_id >= MAX_DEVS || rte_rdma_pmd_forked)
		return NULL;
	return __atomic_load_n(&published[dev_id], __ATOMIC_ACQUIRE);
}

struct rte_rdma_dev *
rdma_dev_get(int16_t dev_id)
{
	struct rte_rdma_dev *dev = rte_rdma_pmd_get_dev(dev_id);

	if (rdma_process_check() != 0)
		return rdma_fail(-EPERM);
	if (dev == NULL)
		return rdma_fail(RDMA_REFUSE(NULL, ENODEV, "no device has the ID %d", dev_id));
	return dev;
}

int
rdma_dev_require(const struct rte_rdma_dev *dev, uint64_t capability, const char *what)
{
	if ((dev->info.capabilities & capability) == 0)
		return RDMA_REFUSE(dev, ENOTSUP, "the device does not support %s", what);
	return 0;
}

int
rdma_dev_fit(const struct rte_rdma_dev *dev, const char *what, uint32_t *value,
	     uint32_t default_value, uint32_t limit)
{
	if (*value > limit)
		return RDMA_REFUSE(dev, EINVAL, "%s is %u; the most is %u", what, *value, limit);
	if (*value == 0)
		*value = RTE_MIN(default_value, limit);
	return 0;
}

uint16_t
rte_rdma_count_avail(void)
{
	uint16_t count = 0;
	int16_t id;

	RTE_RDMA_FOREACH_DEV(id)
		count++;
	return count;
}

int16_t
rte_rdma_next_dev(int16_t start_dev_id)
{
	for (int16_t id = RTE_MAX(start_dev_id, 0); id < MAX_DEVS; id++)
		if (rte_rdma_pmd_get_dev(id) != NULL)
			return id;
	return -1;
}

int
rte_rdma_get_dev_id_by_name(const char *name)
{
	int ret = -ENODEV;

	if (name == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "the device name is NULL");
	if (rdma_process_check() != 0)
		return -EPERM;
	pthread_mutex_lock(&registry_lock);
	for (int id = 0; id < MAX_DEVS; id++)
		if (published[id] != NULL && strcmp(published[id]->name, name) == 0)
			ret = id;
	pthread_mutex_unlock(&registry_lock);
	return ret;
}

int
rte_rdma_info_get_sized(int16_t dev_id, struct rte_rdma_info *info, size_t size)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rte_rdma_info ours;

	if (dev == NULL)
		return -rte_errno;
	if (info == NULL)
		return RDMA_REFUSE(dev, EINVAL, "info is NULL");
	ours = dev->info;
	if (dev->ops->info_update != NULL)
		dev->ops->info_update(dev, &ours);
	rdma_copy_out(info, size, &ours, sizeof(ours));
	return 0;
}

int
rte_rdma_clock_get(int16_t dev_id, uint64_t *now_ns)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	int ret;

	if (dev == NULL)
		return -rte_errno;
	if (now_ns == NULL)
		return RDMA_REFUSE(dev, EINVAL, "now_ns is NULL");
	ret = rdma_dev_require(dev, RTE_RDMA_CAPA_TIMESTAMP, "timestamps");
	if (ret == 0)
		*now_ns = dev->ops->clock_get(dev);
	return ret;
}

static int
dev_empty(struct rte_rdma_dev *dev)
{
	int ret = rdma_workers_seize(dev);

	if (ret == 0) {
		rdma_close_callbacks_run(dev);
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
	registry_show(dev_id, NULL);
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
