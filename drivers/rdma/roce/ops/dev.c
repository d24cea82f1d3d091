/* SPDX-License-Identifier: BSD-3-Clause */

/* Probing and removing devices. */

#include <bus_vdev_driver.h>
#include <rte_errno.h>

#include <rte_rdmadev_pmd_key.h>
#include <rte_rdmadev_pmd_vdev.h>

#include "base/log.h"
#include "diag/diag.h"
#include "engine/poll.h"
#include "engine/qp.h"
#include "ops/args.h"
#include "ops/cq.h"
#include "ops/iface.h"
#include "ops/ops.h"
#include "ops/srq.h"

static const struct rte_rdma_info limits = {
	.driver_name = ROCE_DRIVER_NAME,
	.capabilities =
		RTE_RDMA_CAPA_RC | RTE_RDMA_CAPA_UC | RTE_RDMA_CAPA_UD | RTE_RDMA_CAPA_ATOMIC |
		RTE_RDMA_CAPA_MULTICAST | RTE_RDMA_CAPA_SRQ | RTE_RDMA_CAPA_CM |
		RTE_RDMA_CAPA_CM_CHOOSE_NUMBERS | RTE_RDMA_CAPA_CM_LOWER_MTU |
		RTE_RDMA_CAPA_CM_BUSY_REASON | RTE_RDMA_CAPA_CQ_NOTIFY |
		RTE_RDMA_CAPA_CHOOSE_NUMBERS | RTE_RDMA_CAPA_CHOOSE_MAC | RTE_RDMA_CAPA_SKIP_ICRC |
		RTE_RDMA_CAPA_TIMESTAMP | RTE_RDMA_CAPA_GID_EDIT | RTE_RDMA_CAPA_EARLY_RETRY |
		RTE_RDMA_CAPA_QP_STATS | RTE_RDMA_CAPA_MR_REMOTE_ADDR | RTE_RDMA_CAPA_MR_LIST |
		RTE_RDMA_CAPA_MR_ALL_MEMORY | RTE_RDMA_CAPA_MW_TYPE_1 | RTE_RDMA_CAPA_MW_TYPE_2 |
		RTE_RDMA_CAPA_FRAME_STATS | RTE_RDMA_CAPA_SOLICITED_FLAG | RTE_RDMA_CAPA_HOP_LIMIT |
		RTE_RDMA_CAPA_FRESH_NUMBERS | RTE_RDMA_CAPA_POLL_DRIVEN |
		RTE_RDMA_CAPA_EXACT_STATUS | RTE_RDMA_CAPA_RESPONDER_EVENTS |
		RTE_RDMA_CAPA_MTU_DIAGNOSIS | RTE_RDMA_CAPA_KEYLESS_READ | RTE_RDMA_CAPA_MW_STRICT |
		RTE_RDMA_CAPA_MW_ENDS_AT_RESET | RTE_RDMA_CAPA_MW_OUTLIVES_QP |
		RTE_RDMA_CAPA_MR_ANY_OFFSET | RTE_RDMA_CAPA_SRQ_ANY_DOMAIN |
		RTE_RDMA_CAPA_MW_ANY_REVOKER | RTE_RDMA_CAPA_RATE_LIMIT | RTE_RDMA_CAPA_CM_PROXY |
		RTE_RDMA_CAPA_CQ_RESIZE | RTE_RDMA_CAPA_MR_DMABUF | RTE_RDMA_CAPA_UC_BLOCKS,
	.max_mr_size = UINT64_C(1) << 47,
	.max_msg_size = ROCE_MAX_MESSAGE,
	.max_workers = ROCE_MAX_STATIONS,
	.max_pds = 1024,
	/* A quarter of the 24-bit numbers, so that a free one is always near. */
	.max_mrs = 1U << 22,
	.max_mws = 1U << 22,
	.max_qps = 1U << 22,
	.max_cqs = 1U << 22,
	.max_mr_buffers = 1U << 20,
	.max_srqs = 1U << 16,
	.max_ahs = 1U << 22,
	.max_gids = ROCE_MAX_GIDS,
	.max_cq_depth = 1U << 22,
	.max_queue_depth = 1U << 16,
	.max_sges = 32,
	.max_inline = 1024,
	.max_rd_atomic = ROCE_MAX_RD_ATOMIC,
	.max_rss_table_size = 1U << 16,
	.max_flows = 4096,
	.nb_flow_priorities = 256,
	.socket_id = SOCKET_ID_ANY,
};

static void
close_links(struct roce_dev *dev)
{
	if (roce_dev_has_iface(dev))
		roce_iface_close(dev);
	else
		roce_port_close(&dev->port);
}

static void
close_dev(struct rte_rdma_dev *base)
{
	struct roce_dev *dev = roce_dev_of(base);

	roce_capture_close(dev);
	close_links(dev);
}

static void
update_info(struct rte_rdma_dev *base, struct rte_rdma_info *info)
{
	struct roce_dev *dev = roce_dev_of(base);

	info->link_up = __atomic_load_n(&dev->host.link_up, __ATOMIC_RELAXED);
	if (!roce_dev_has_iface(dev))
		return;
	rte_spinlock_lock(&dev->host.lock);
	memcpy(info->mac, dev->iface.interface.mac, sizeof(info->mac));
	rte_spinlock_unlock(&dev->host.lock);
}

static uint64_t
read_clock(struct rte_rdma_dev *base)
{
	return roce_dev_now_ns(roce_dev_of(base));
}

static const struct rte_rdma_dev_ops ops = {
	.worker_size = sizeof(struct roce_worker),
	.ah_size = sizeof(struct roce_dev_ah),
	.cq_size = sizeof(struct roce_dev_cq),
	.srq_size = sizeof(struct roce_dev_srq),
	.qp_size = sizeof(struct roce_dev_qp),
	.membership_size = sizeof(struct roce_membership),
	.dev_close = close_dev,
	.info_update = update_info,
	.clock_get = read_clock,
	.gid_get = roce_gid_get,
	.gid_add = roce_gid_add,
	.gid_remove = roce_gid_remove,
	.stats_get = roce_stats_get,
	.xstats_get = roce_xstats_get,
	.worker_xstats_get = roce_worker_xstats_get,
	.worker_create = roce_worker_create,
	.worker_destroy = roce_worker_destroy,
	.worker_reclaim = roce_worker_reclaim,
	.worker_poll = roce_worker_poll,
	.worker_pause = roce_worker_pause,
	.worker_sleep = roce_worker_sleep,
	.ah_create = roce_dev_ah_create,
	.cq_create = roce_dev_cq_create,
	.cq_destroy = roce_dev_cq_destroy,
	.cq_resize = roce_dev_cq_resize,
	.cq_arm = roce_dev_cq_arm,
	.srq_create = roce_dev_srq_create,
	.srq_destroy = roce_dev_srq_destroy,
	.srq_arm = roce_dev_srq_arm,
	.qp_extra_size = roce_dev_qp_extra_size,
	.qp_num_claim = roce_iface_qp_num,
	.qp_create = roce_dev_qp_create,
	.qp_destroy = roce_dev_qp_destroy,
	.qp_modify = roce_dev_qp_modify,
	.qp_join = roce_dev_qp_join,
	.qp_leave = roce_dev_qp_leave,
	.qp_sends_done = roce_dev_qp_sends_done,
	.qp_owes_answers = roce_dev_qp_owes_answers,
	.qp_wind_down = roce_dev_qp_wind_down,
	.qp_unbind_windows = rte_rdma_pmd_mw_unbind_all,
	.qp_silence_ms = roce_dev_qp_silence_ms,
	.qp_stats_get = roce_dev_qp_stats_get,
	.qp_xstats_get = roce_dev_qp_xstats_get,
	.qp_explain = roce_dev_qp_explain,
	.qp_dump = roce_dev_qp_dump,
	.cm = &roce_cm_ops,
	.raw = &roce_raw_ops,
};

static int
open_port(struct roce_dev *dev, const struct roce_args *args)
{
	struct rte_rdma_info *info = &dev->base.info;
	struct roce_host *host = &dev->host;
	int ret;

	host->media[ROCE_LINK_LOOP] = (struct roce_medium){&roce_loop_ops};
	host->media[ROCE_LINK_NETWORK] = (struct roce_medium){&roce_ethernet_ops, &dev->port};
	host->settings.addresses = args->addresses;
	ret = roce_port_open(&dev->port, host, &args->link);
	if (dev->port.nb_queues != 0)
		info->capabilities |= RTE_RDMA_CAPA_RAW | RTE_RDMA_CAPA_RAW_SERVICE_TAG |
				      RTE_RDMA_CAPA_RAW_EXACT_FRAGMENTS;
	memcpy(info->mac, host->settings.addresses.mac, sizeof(info->mac));
	return ret;
}

static int
set_up(struct roce_dev *dev, struct rte_device *device, const struct roce_args *args)
{
	struct rte_rdma_info *info = &dev->base.info;
	struct roce_host *host = &dev->host;
	int ret;

	dev->base.ops = &ops;
	*info = limits;
	info->device = device;
	dev->ns_per_cycle = ((uint64_t)NS_PER_S << 32) / rte_get_tsc_hz();
	dev->congestion = args->congestion;
	dev->steering.kernel = roce_fast_kernel_at(0);
	roce_cm_ports_init(&dev->cm_ports);
	*host = (struct roce_host){
		.name = dev->base.name,
		.hooks = &roce_host_hooks,
		.icrc = roce_icrc_kernel(0),
		.socket_id = SOCKET_ID_ANY,
		.link_mbps = args->link_mbps == 0 ? &dev->congestion.dcqcn.link_mbps : NULL,
		.lock = RTE_SPINLOCK_INITIALIZER,
	};
	ret = args->iface[0] != '\0' ? roce_iface_open(dev, args) : open_port(dev, args);
	if (ret != 0)
		return ret;
	info->socket_id = host->socket_id;
	roce_dev_follow_mtu(dev);
	ret = rte_rdma_pmd_publish(&dev->base);
	if (ret != 0) {
		close_links(dev);
		return ret;
	}
	if (roce_dev_has_iface(dev))
		roce_iface_watch(dev);
	else
		roce_port_watch(&dev->port, &dev->base);
	ROCE_LOG(INFO, dev->base.name, "path MTU up to %u, %u queues, ICRC by %s", info->max_mtu,
		 dev->port.nb_queues, dev->host.icrc->name);
	return 0;
}

static int
probe(struct rte_vdev_device *vdev)
{
	const char *name = rte_vdev_device_name(vdev);
	struct rte_rdma_dev *base;
	struct roce_args args;
	int ret = rte_rdma_pmd_vdev_admit(name, roce_logtype);

	if (ret <= 0)
		return ret;
	ret = roce_args_parse(name, rte_vdev_device_args(vdev), &args);
	if (ret != 0)
		return ret;
	base = rte_rdma_pmd_allocate(name, SOCKET_ID_ANY, sizeof(struct roce_dev));
	if (base == NULL)
		return -rte_errno;
	ret = set_up(roce_dev_of(base), &vdev->device, &args);
	if (ret != 0)
		rte_rdma_pmd_release(base);
	return ret;
}

static struct rte_vdev_driver driver = {
	.probe = probe,
	.remove = rte_rdma_pmd_vdev_remove,
};

RTE_PMD_REGISTER_VDEV(rdma_roce, driver);
RTE_PMD_REGISTER_PARAM_STRING(
	rdma_roce, "iface=<name> shm=<0|1> "
		   "port=<name|id> ip=<addr/len> gateway=<addr> vlan=<id> "
		   "mac=<addr> mtu=<int> queues=<int> mbufs=<int> answers=<0|1> "
		   "rxd=<int> txd=<int> link_wait_ms=<int> "
		   "neighbour_ms=<int> shared=<0|1> ecn=<0|1> link_mbps=<int> "
		   "cnp_gap_us=<int> cnp_dscp=<int> cnp_priority=<int> dcqcn_period_us=<int> "
		   "dcqcn_bytes=<int> dcqcn_gain=<int> dcqcn_ai_mbps=<int> dcqcn_hai_mbps=<int> "
		   "dcqcn_min_mbps=<int>");
