/* SPDX-License-Identifier: BSD-3-Clause */

/* The list of devices: finding one, and asking what it can do. */

#include <stdlib.h>
#include <string.h>

#include <rte_malloc.h>
#include <rte_string_fns.h>

#include "core/device.h"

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

void
rdma_registry_show(int16_t dev_id, struct rte_rdma_dev *dev)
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
