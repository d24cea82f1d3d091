/* SPDX-License-Identifier: BSD-3-Clause */

/* Probing and closing devices. */

#include <bus_vdev_driver.h>
#include <rte_errno.h>

#include <rte_rdmadev_pmd_vdev.h>

#include "cm/manager.h"
#include "device/clock.h"
#include "ops/operations.h"
#include "raw/host.h"
#include "verbs_interface.h"

#define CARRIES_ANYTHING (RTE_RDMA_CAPA_RC | RTE_RDMA_CAPA_UD | RTE_RDMA_CAPA_RAW)

static void
free_shared(struct verbs_dev *dev)
{
	verbs_cm_stop(dev);
	verbs_host_close(dev);
	if (dev->channel != NULL)
		ibv_destroy_comp_channel(dev->channel);
	if (dev->cq_pd != NULL)
		ibv_dealloc_pd(dev->cq_pd);
	pthread_mutex_destroy(&dev->lock);
}

static void
close_dev(struct rte_rdma_dev *base)
{
	struct verbs_dev *dev = verbs_dev_of(base);

	verbs_events_stop(dev);
	free_shared(dev);
	if (dev->owns_context)
		ibv_close_device(dev->context);
}

static void
update_info(struct rte_rdma_dev *base, struct rte_rdma_info *info)
{
	info->link_up = __atomic_load_n(&verbs_dev_of(base)->link_up, __ATOMIC_RELAXED);
	verbs_netdev_read(verbs_dev_of(base), info);
}

static uint64_t
read_clock(struct rte_rdma_dev *base)
{
	uint64_t ticks;

	verbs_clock_read(verbs_dev_of(base)->context, &ticks);
	return verbs_clock_ns(verbs_dev_of(base), ticks);
}

static const struct rte_rdma_dev_ops common_ops = {
	.pd_size = sizeof(struct verbs_pd),
	.mr_size = sizeof(struct verbs_mr),
	.mw_size = sizeof(struct verbs_mw),
	.cq_size = sizeof(struct verbs_cq),
	.membership_size = sizeof(struct verbs_membership),
	.dev_close = close_dev,
	.info_update = update_info,
	.clock_get = read_clock,
	.gid_get = verbs_gid_get,
	.stats_get = verbs_stats_get,
	.xstats_get = verbs_xstats_get,
	.worker_xstats_get = verbs_worker_xstats_get,
	.worker_create = verbs_worker_create,
	.worker_destroy = verbs_worker_destroy,
	.worker_reclaim = verbs_worker_reclaim,
	.worker_poll = verbs_worker_poll,
	.worker_sleep = verbs_worker_sleep,
	.pd_create = verbs_pd_create,
	.pd_destroy = verbs_pd_destroy,
	.mr_register = verbs_mr_register,
	.mr_deregister = verbs_mr_deregister,
	.mw_create = verbs_mw_create,
	.mw_destroy = verbs_mw_destroy,
	.ah_create = verbs_ah_create,
	.ah_destroy = verbs_ah_destroy,
	.cq_create = verbs_cq_create,
	.cq_destroy = verbs_cq_destroy,
	.cq_arm = verbs_cq_arm,
	.srq_create = verbs_srq_create,
	.srq_destroy = verbs_srq_destroy,
	.srq_arm = verbs_srq_arm,
	.qp_create = verbs_qp_create,
	.qp_destroy = verbs_qp_destroy,
	.qp_modify = verbs_qp_modify,
	.qp_join = verbs_qp_join,
	.qp_leave = verbs_qp_leave,
	.qp_sends_done = verbs_qp_sends_done,
	.qp_wind_down = verbs_qp_wind_down,
	.qp_unbind_windows = verbs_qp_unbind_windows,
	.qp_silence_ms = verbs_qp_silence_ms,
	.qp_dump = verbs_qp_dump,
	.cm = &verbs_cm_ops,
};

static int
set_up(struct verbs_dev *dev)
{
	int ret;

	dev->cq_pd = ibv_alloc_pd(dev->context);
	if (dev->cq_pd == NULL)
		return verbs_fail(dev, "allocate a protection domain", errno);
	dev->channel = ibv_create_comp_channel(dev->context);
	if (dev->channel == NULL)
		return verbs_fail(dev, "create a completion channel", errno);
	verbs_nic_counters_find(dev);
	ret = verbs_info_read(dev);
	if (ret != 0)
		return ret;
	dev->base.info.capabilities |= dev->path->capabilities;
	ret = verbs_raw_discover(dev);
	if (ret == 0 && (dev->base.info.capabilities & CARRIES_ANYTHING) == 0)
		ret = VERBS_REFUSE(
			ENOTSUP, dev->base.name,
			"%s has neither RC, nor UD over RoCE, nor raw frames; use rdma_roce "
			"on its network interface",
			ibv_get_device_name(dev->context->device));
	if (ret == 0)
		ret = verbs_gids_refresh(dev);
	if (ret >= 0 && (dev->base.info.capabilities & RTE_RDMA_CAPA_RC) != 0)
		ret = verbs_cm_start(dev);
	if (ret >= 0)
		ret = verbs_events_start(dev);
	if (ret != 0)
		return ret;
	ret = rte_rdma_pmd_publish(&dev->base);
	if (ret != 0)
		verbs_events_stop(dev);
	return ret;
}

int
verbs_dev_start(const char *name, struct rte_device *device, const struct verbs_data_path *path,
		struct ibv_context *context, uint8_t port, bool owns_context)
{
	struct rte_rdma_dev *base =
		rte_rdma_pmd_allocate(name, SOCKET_ID_ANY, sizeof(struct verbs_dev));
	struct verbs_dev *dev;
	int ret;

	if (base == NULL)
		return -rte_errno;
	dev = verbs_dev_of(base);
	dev->path = path;
	dev->ops = common_ops;
	dev->ops.worker_size = path->worker_size;
	dev->ops.ah_size = path->ah_size;
	dev->ops.srq_size = path->srq_size;
	dev->ops.qp_size = path->qp_size;
	base->ops = &dev->ops;
	base->info.driver_name = path->driver_name;
	base->info.device = device;
	dev->context = context;
	dev->owns_context = owns_context;
	dev->port = port;
	dev->link_up = true;
	pthread_mutex_init(&dev->lock, NULL);
	rte_spinlock_init(&dev->window_lock);
	ret = set_up(dev);
	if (ret == 0)
		return base->dev_id;
	free_shared(dev);
	rte_rdma_pmd_release(base);
	return ret;
}

int
verbs_probe(struct rte_vdev_device *vdev, const struct verbs_data_path *path)
{
	const char *name = rte_vdev_device_name(vdev);
	struct ibv_context *context = NULL;
	uint8_t port = 0;
	int ret = rte_rdma_pmd_vdev_admit(name, verbs_logtype);

	if (ret <= 0)
		return ret;
	ret = verbs_select(name, rte_vdev_device_args(vdev), path, &context, &port);
	if (ret != 0)
		return ret;
	ret = verbs_dev_start(name, &vdev->device, path, context, port, true);
	if (ret < 0)
		ibv_close_device(context);
	return RTE_MIN(ret, 0);
}
