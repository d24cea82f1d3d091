/* SPDX-License-Identifier: BSD-3-Clause */

/* What the device can do, in our terms. */

#include "device/clock.h"

#define SOFT_ROCE_VENDOR_ID 0xffffffU
/* MANA's. Linux 6.12 does not report it. */
#define UNREPORTED_MAX_MSG_SIZE (16U << 20)

/* What the specification asks of every device, so that verbs has no query for it. */
static uint64_t
conformance_of(const struct ibv_device_attr *attr)
{
	uint64_t bits = RTE_RDMA_CAPA_EXACT_STATUS | RTE_RDMA_CAPA_RESPONDER_EVENTS |
			RTE_RDMA_CAPA_MW_STRICT | RTE_RDMA_CAPA_SRQ_ANY_DOMAIN;

	/* It claims type 2B too, and yet will not destroy a QP that has a window. */
	if (attr->vendor_id == SOFT_ROCE_VENDOR_ID)
		return RTE_RDMA_CAPA_MW_ANY_REVOKER;
	/* libmlx5 has the NIC check that the invalidating QP is the window's. */
	if (attr->vendor_id != VERBS_CONNECTX_VENDOR_ID)
		bits |= RTE_RDMA_CAPA_MW_ANY_REVOKER;
	if ((attr->device_cap_flags & IBV_DEVICE_MEM_WINDOW_TYPE_2B) != 0)
		bits |= RTE_RDMA_CAPA_MW_OUTLIVES_QP;
	return bits;
}

static uint64_t
capabilities_of(const struct verbs_dev *dev, const struct ibv_device_attr *attr)
{
	const unsigned int type_2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	uint64_t bits = RTE_RDMA_CAPA_RC | RTE_RDMA_CAPA_CQ_NOTIFY | RTE_RDMA_CAPA_MR_REMOTE_ADDR;

	if (!dev->is_iwarp)
		bits |= RTE_RDMA_CAPA_KEYLESS_READ;
	/* These need paths by hand. */
	if (dev->is_ethernet && !dev->is_iwarp)
		bits |= RTE_RDMA_CAPA_UC | RTE_RDMA_CAPA_UD;
	if ((bits & RTE_RDMA_CAPA_UD) != 0 && attr->max_mcast_grp > 0)
		bits |= RTE_RDMA_CAPA_MULTICAST;
	if (attr->atomic_cap != IBV_ATOMIC_NONE)
		bits |= RTE_RDMA_CAPA_ATOMIC;
	if (attr->max_srq > 0)
		bits |= RTE_RDMA_CAPA_SRQ;
	if (attr->max_mw > 0 && (attr->device_cap_flags & IBV_DEVICE_MEM_WINDOW) != 0 &&
	    !dev->is_iwarp)
		bits |= RTE_RDMA_CAPA_MW_TYPE_1;
	if (attr->max_mw > 0 && (attr->device_cap_flags & type_2) != 0)
		bits |= RTE_RDMA_CAPA_MW_TYPE_2;
	return bits | conformance_of(attr);
}

/* In a guest only its PCI ID tells a VF. Those of ConnectX-4 and later, and of BlueField: */
static bool
is_vf(const struct verbs_dev *dev, const struct ibv_device_attr *attr)
{
	const uint32_t id = attr->vendor_part_id;
	char number[16];

	return attr->vendor_id == VERBS_CONNECTX_VENDOR_ID &&
	       ((id >= 0x1014 && id <= 0x101e && id % 2 == 0) || id == 0xa2d3 ||
		verbs_sysfs_read(number, sizeof(number), "%s/device/sfnum",
				 dev->context->device->ibdev_path));
}

/* A counter of fewer bits, such as a ConnectX-3's 48, would wrap within days. */
static int
try_clock(struct verbs_dev *dev)
{
	struct ibv_device_attr_ex attr;
	int error = ibv_query_device_ex(dev->context, NULL, &attr);
	uint64_t ticks;

	if (error != 0)
		return verbs_fail(dev, "query it", error);
	if (attr.hca_core_clock == 0 || attr.completion_timestamp_mask < INT64_MAX ||
	    verbs_clock_read(dev->context, &ticks) != 0)
		return 0;
	dev->clock_khz = attr.hca_core_clock;
	dev->base.info.capabilities |= RTE_RDMA_CAPA_TIMESTAMP;
	return 0;
}

/* Only a device that takes dma-bufs gets as far as looking at the descriptor. */
static int
try_dmabuf(struct verbs_dev *dev)
{
	const int error = ibv_reg_dmabuf_mr(dev->cq_pd, 0, 1, 0, -1, 0) == NULL ? errno : 0;

	if (error == EBADF)
		dev->base.info.capabilities |= RTE_RDMA_CAPA_MR_DMABUF;
	return verbs_is_shortage(error) ? verbs_fail(dev, "register memory", error) : 0;
}

static void
set_limits(struct verbs_dev *dev, const struct ibv_device_attr *attr,
	   const struct ibv_port_attr *port)
{
	struct rte_rdma_info *info = &dev->base.info;
	bool has_srqs = attr->max_srq > 0;
	int sges = has_srqs ? RTE_MIN(attr->max_sge, attr->max_srq_sge) : attr->max_sge;
	int depth = has_srqs ? RTE_MIN(attr->max_qp_wr, attr->max_srq_wr) : attr->max_qp_wr;

	dev->max_hw_sges = (uint32_t)RTE_MIN(sges, UINT8_MAX);
	dev->max_read_sges = (uint32_t)RTE_MAX(attr->max_sge_rd, 1);
	dev->max_hw_cq_depth = (uint32_t)attr->max_cqe;
	/* A send queue has one more entry, for a probe. */
	depth = RTE_MIN(depth, attr->max_qp_wr - 1);
	info->max_queue_depth = (uint32_t)RTE_MIN(depth, attr->max_cqe - 1);
	info->max_cq_depth = (uint32_t)attr->max_cqe;
	info->max_mr_size = RTE_MIN(attr->max_mr_size, UINT64_C(1) << 47);
	info->max_msg_size = port->max_msg_sz != 0 ? RTE_MIN(port->max_msg_sz, 1U << 31) :
						     UNREPORTED_MAX_MSG_SIZE;
	info->max_workers = VERBS_MAX_WORKERS;
	info->max_pds = (uint32_t)attr->max_pd - 1; /* One is the CQs'. */
	info->max_mrs = (uint32_t)attr->max_mr;
	info->max_mws = (uint32_t)attr->max_mw;
	info->max_cqs = (uint32_t)attr->max_cq;
	info->max_qps = (uint32_t)attr->max_qp;
	info->max_srqs = (uint32_t)attr->max_srq;
	info->max_ahs = (uint32_t)attr->max_ah;
	info->max_gids = VERBS_MAX_GIDS;
	info->max_rd_atomic = (uint32_t)RTE_MIN(attr->max_qp_rd_atom, attr->max_qp_init_rd_atom);
	info->max_mtu = 256U << (port->active_mtu - IBV_MTU_256);
}

int
verbs_info_read(struct verbs_dev *dev)
{
	struct ibv_device_attr attr;
	struct ibv_port_attr port;
	char node[16] = "-1";
	int error = ibv_query_device(dev->context, &attr);

	if (error != 0)
		return verbs_fail(dev, "query it", error);
	if (dev->port == 0 || dev->port > attr.phys_port_cnt)
		return VERBS_REFUSE(EINVAL, dev->base.name, "port=%u: %s has ports 1 to %u",
				    dev->port, ibv_get_device_name(dev->context->device),
				    attr.phys_port_cnt);
	error = ibv_query_port(dev->context, dev->port, &port);
	if (error != 0)
		return verbs_fail(dev, "query its port", error);
	verbs_sysfs_read(node, sizeof(node), "%s/device/numa_node",
			 dev->context->device->ibdev_path);
	dev->base.info.socket_id = (int)strtol(node, NULL, 10);
	dev->forks_safely = ibv_is_fork_initialized() == IBV_FORK_UNNEEDED;
	dev->is_iwarp = dev->context->device->transport_type == IBV_TRANSPORT_IWARP;
	dev->is_ethernet = port.link_layer == IBV_LINK_LAYER_ETHERNET;
	dev->link_up = port.state == IBV_PORT_ACTIVE;
	if (!dev->link_up)
		VERBS_LOG(WARNING, dev->base.name,
			  "port %u is down; check the cable, and bring up its interface or subnet "
			  "manager",
			  dev->port);
	dev->is_vf = is_vf(dev, &attr);
	if (verbs_port_lacks_roce(&port))
		VERBS_LOG(WARNING, dev->base.name,
			  "no RDMA: port %u has RoCE turned off; on a ConnectX set devlink's "
			  "enable_roce, and in switchdev mode use a VF",
			  dev->port);
	else
		dev->base.info.capabilities = capabilities_of(dev, &attr);
	set_limits(dev, &attr, &port);
	verbs_netdev_read(dev, &dev->base.info);
	error = try_clock(dev);
	if (error == 0)
		error = try_dmabuf(dev);
	if (error == 0)
		error = verbs_trials_run(dev, &attr);
	dev->base.info.max_sges =
		dev->max_hw_sges - RTE_MIN(VERBS_SPARE_SGES, dev->max_hw_sges / 4);
	return error;
}
