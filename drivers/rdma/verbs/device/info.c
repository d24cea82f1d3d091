/* SPDX-License-Identifier: BSD-3-Clause */

/* What the device can do, in our terms. */

#include "device/device.h"

#define MAX_INLINE 1024U
#define SOFT_ROCE_VENDOR_ID 0xffffffU
#define CONNECTX_VENDOR_ID 0x2c9U
/* A ConnectX gives its depth in blocks of 64 bytes. A send of the default size needs five. */
#define CONNECTX_BLOCKS_PER_SEND 8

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
	if (attr->vendor_id != CONNECTX_VENDOR_ID)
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

/* Returns 0 or an errno. */
static int
try_qp(const struct verbs_dev *dev, struct ibv_cq *cq, enum ibv_qp_type type, uint32_t max_inline)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {1, 1, 1, 1, max_inline},
		.qp_type = type,
	};
	struct ibv_qp *qp;

	errno = 0; /* Some providers set none. */
	qp = ibv_create_qp(dev->cq_pd, &attr);
	if (qp == NULL)
		return errno != 0 ? errno : EINVAL;
	ibv_destroy_qp(qp);
	return 0;
}

static int
try_type(struct verbs_dev *dev, struct ibv_cq *cq, enum ibv_qp_type type, uint64_t capability)
{
	int error = try_qp(dev, cq, type, 0);

	if (error == 0)
		dev->base.info.capabilities |= capability;
	return verbs_is_shortage(error) ? verbs_fail(dev, "create a QP", error) : 0;
}

/* Verbs has no query for the types of QP, or for the inline limit. */
static int
try_qps(struct verbs_dev *dev)
{
	struct rte_rdma_info *info = &dev->base.info;
	bool takes_paths = dev->is_ethernet && !dev->is_iwarp; /* UC and UD need them. */
	struct ibv_cq *cq = ibv_create_cq(dev->context, 2, NULL, NULL, 0);
	int ret = 0;

	if (cq == NULL)
		return verbs_fail(dev, "create a CQ", errno);
	if (takes_paths)
		ret = try_type(dev, cq, IBV_QPT_UC, RTE_RDMA_CAPA_UC);
	if (takes_paths && ret == 0)
		ret = try_type(dev, cq, IBV_QPT_UD, RTE_RDMA_CAPA_UD);
	/* Here ENOMEM may be a provider's word for too much. */
	info->max_inline = MAX_INLINE;
	while (info->max_inline != 0 && try_qp(dev, cq, IBV_QPT_RC, info->max_inline) != 0)
		info->max_inline /= 2;
	ibv_destroy_cq(cq);
	return ret;
}

static void
set_limits(struct verbs_dev *dev, const struct ibv_device_attr *attr,
	   const struct ibv_port_attr *port)
{
	struct rte_rdma_info *info = &dev->base.info;
	bool has_srqs = attr->max_srq > 0;
	int sges = has_srqs ? RTE_MIN(attr->max_sge, attr->max_srq_sge) : attr->max_sge;
	int depth = has_srqs ? RTE_MIN(attr->max_qp_wr, attr->max_srq_wr) : attr->max_qp_wr;

	if (attr->vendor_id == CONNECTX_VENDOR_ID)
		depth = RTE_MIN(depth, attr->max_qp_wr / CONNECTX_BLOCKS_PER_SEND);
	dev->max_hw_sges = (uint32_t)RTE_MIN(sges, UINT8_MAX);
	dev->max_read_sges = (uint32_t)RTE_MAX(attr->max_sge_rd, 1);
	dev->max_hw_cq_depth = (uint32_t)attr->max_cqe;
	info->max_sges = dev->max_hw_sges - RTE_MIN(VERBS_SPARE_SGES, dev->max_hw_sges / 4);
	/* A send queue has one more entry, for a probe. */
	depth = RTE_MIN(depth, attr->max_qp_wr - 1);
	info->max_queue_depth = (uint32_t)RTE_MIN(depth, attr->max_cqe - 1);
	info->max_cq_depth = (uint32_t)attr->max_cqe;
	info->max_mr_size = RTE_MIN(attr->max_mr_size, UINT64_C(1) << 47);
	info->max_msg_size = RTE_MIN(port->max_msg_sz, 1U << 31);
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
	dev->base.info.capabilities = capabilities_of(dev, &attr);
	set_limits(dev, &attr, &port);
	verbs_netdev_read(dev, &dev->base.info);
	return try_qps(dev);
}
