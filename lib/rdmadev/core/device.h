/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_DEVICE_H
#define RDMA_DEVICE_H

/*
 * The library's part of a device.
 *
 * The lock is the innermost one: DPDK's memory callback takes it under the hotplug and heap locks.
 * So its holder must not use DPDK's heap, call the driver or wait for a worker.
 */

#include <pthread.h>
#include <semaphore.h>

#include "core/object.h"

struct rdma_command;
struct rte_rcu_qsbr;

/* The control thread runs asynchronous calls, and frees what waited for a grace period. */
struct rdma_control {
	pthread_t thread;
	sem_t wakeup;
	struct rdma_command *submitted; /* A lock-free stack, newest first. */
	bool stopping;
};

struct rdma_dev_private {
	bool closing;
	struct rdma_control control;
	struct rte_rcu_qsbr *qsbr; /* Its readers are the workers, by index. */

	pthread_mutex_t steering_lock; /* For RSS tables, RSS QPs and flow rules. */

	/* For the domains' lists of exposed regions. The memory callback takes it, before the next.
	 */
	pthread_mutex_t exposed_lock;
	pthread_mutex_t lock; /* For the rest, and for writing the number tables. */
	struct rdma_header_list tracked; /* Oldest first. */
	struct rdma_header_list retired; /* Likewise. */
	uint32_t nb_objects[RDMA_NB_QUOTAS];
	LIST_HEAD(, rdma_worker_private) workers;
	SLIST_HEAD(, rdma_callback) close_callbacks; /* Newest first. */
	bool *index_taken; /* For each worker index. */
	struct rte_rdma_pd *default_pd;
	struct rdma_keys *keys;
	uint32_t next_qp_num;
	struct rte_rdma_stats stats_base; /* The driver's totals at the last reset. */
	struct rte_rdma_xstat *xstats_base;
	unsigned int nb_xstats_base;
};

static inline void
rdma_dev_lock(const struct rte_rdma_dev *dev)
{
	pthread_mutex_lock(&dev->priv->lock);
}

static inline void
rdma_dev_unlock(const struct rte_rdma_dev *dev)
{
	pthread_mutex_unlock(&dev->priv->lock);
}

/* The published device; or NULL, logged, with rte_errno ENODEV or EPERM. */
struct rte_rdma_dev *rdma_dev_get(int16_t dev_id);

/* Returns 0, or -ENOTSUP, logged as the lack of `what`. */
int rdma_dev_require(const struct rte_rdma_dev *dev, uint64_t capability, const char *what);

/* Turn 0 into the default, or the limit if that is lower. Returns 0, or -EINVAL, logged. */
int rdma_dev_fit(const struct rte_rdma_dev *dev, const char *what, uint32_t *value,
		 uint32_t default_value, uint32_t limit);

/* Let applications see a device, or for NULL no longer. */
void rdma_registry_show(int16_t dev_id, struct rte_rdma_dev *dev);

/*
 * Telemetry's threads use devices and workers without the application's knowledge. Whoever hides
 * one first excludes them, which waits for a command that is under way; a command begins instead.
 * Both end by admitting.
 */
void rdma_inspection_exclude(void);
void rdma_inspection_begin(void);
void rdma_inspection_admit(void);

#endif /* RDMA_DEVICE_H */
