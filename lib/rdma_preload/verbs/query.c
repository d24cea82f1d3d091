/* SPDX-License-Identifier: BSD-3-Clause */

/* What the device and its one port say of themselves. */

#include <stdio.h>
#include <unistd.h>

#include <rte_version.h>

#include "verbs/verbs.h"

#define NO_VENDOR 0xffffff /* As Soft-RoCE; programs take 0 for a fault. */
/* So many of the smallest take 2 GB. librdmacm takes one of the device's QPs for each, too. */
#define MAX_QP (1U << 18)
#define ACK_DELAY 14
#define PHYS_DISABLED 3
#define PHYS_LINK_UP 5
/* One lane of 10 Gb/s. The device does not know its port's speed. */
#define WIDTH_1X 1
#define SPEED_10G 4
#define SYSFS_ROCE_V2 1

/* libibverbs exports it for ibv_devinfo and pyverbs, but installs no header for it. */
int ibv_query_gid_type(struct ibv_context *context, uint8_t port_num, unsigned int index,
		       int *type);

/* The modified EUI-64 of the MAC address. */
__be64
ibv_get_device_guid(struct ibv_device *device __rte_unused)
{
	const uint8_t *mac = preload_engine.info.mac;
	__be64 guid = 0;

	if (preload_start() == 0)
		memcpy(&guid,
		       (uint8_t[]){mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]},
		       sizeof(guid));
	return guid;
}

/* For a caller whose struct is shorter or longer than ours. */
static void
copy_out(void *to, size_t room, const void *from, size_t size)
{
	memset(to, 0, room);
	memcpy(to, from, RTE_MIN(room, size));
}

static int
max_memberships(void)
{
	return (preload_engine.info.capabilities & RTE_RDMA_CAPA_MULTICAST) != 0 ?
		       RTE_RDMA_MAX_MEMBERSHIPS :
		       0;
}

int
ibv_query_device(struct ibv_context *context __rte_unused, struct ibv_device_attr *device_attr)
{
	const struct rte_rdma_info *info = &preload_engine.info;
	const int max_qp = (int)RTE_MIN(info->max_qps / 2, MAX_QP);

	*device_attr = (struct ibv_device_attr){
		.node_guid = ibv_get_device_guid(preload_device),
		.max_mr_size = info->max_mr_size,
		.page_size_cap = ~((uint64_t)getpagesize() - 1),
		.vendor_id = NO_VENDOR,
		.max_qp = max_qp,
		.max_qp_wr = PRELOAD_MAX_WR,
		.device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
				    IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
				    IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW |
				    IBV_DEVICE_MEM_WINDOW_TYPE_2B,
		.max_sge = PRELOAD_MAX_SGE,
		.max_sge_rd = PRELOAD_MAX_SGE,
		.max_cq = (int)info->max_cqs,
		.max_cqe = PRELOAD_MAX_CQE,
		.max_mr = (int)info->max_mrs,
		.max_pd = (int)info->max_pds,
		.max_qp_rd_atom = PRELOAD_MAX_RD_ATOMIC,
		.max_res_rd_atom = max_qp * PRELOAD_MAX_RD_ATOMIC,
		.max_qp_init_rd_atom = PRELOAD_MAX_RD_ATOMIC,
		.atomic_cap = IBV_ATOMIC_GLOB,
		.max_mw = (int)info->max_mws,
		.max_mcast_grp = max_memberships(),
		.max_mcast_qp_attach = max_memberships(),
		.max_total_mcast_qp_attach = max_memberships(),
		.max_ah = (int)info->max_ahs,
		.max_srq = (int)info->max_srqs,
		.max_srq_wr = PRELOAD_MAX_WR,
		.max_srq_sge = PRELOAD_MAX_SGE,
		.max_pkeys = 1,
		.local_ca_ack_delay = ACK_DELAY,
		.phys_port_cnt = 1,
	};
	device_attr->sys_image_guid = device_attr->node_guid;
	snprintf(device_attr->fw_ver, sizeof(device_attr->fw_ver), "%s", rte_version());
	return 0;
}

static int
query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
		struct ibv_device_attr_ex *attr, size_t size)
{
	struct ibv_device_attr_ex whole = {
		.packet_pacing_caps = {1, UINT32_MAX,
				       1U << IBV_QPT_RC | 1U << IBV_QPT_UC | 1U << IBV_QPT_UD},
		.phys_port_cnt_ex = 1,
	};

	if (input != NULL && input->comp_mask != 0)
		return EINVAL;
	ibv_query_device(context, &whole.orig_attr);
	whole.device_cap_flags_ex = whole.orig_attr.device_cap_flags;
	copy_out(attr, size, &whole, sizeof(whole));
	return 0;
}

static int
query_port(struct ibv_context *context __rte_unused, uint8_t port_num, struct ibv_port_attr *attr,
	   size_t size)
{
	const struct rte_rdma_info *info = &preload_engine.info;
	const bool is_up = preload_link_is_up();
	const struct ibv_port_attr whole = {
		.state = is_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = preload_mtu_to_verbs(preload_follow_mtu()),
		.gid_tbl_len = (int)info->max_gids,
		.port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS,
		.max_msg_sz = info->max_msg_size,
		.pkey_tbl_len = 1,
		.max_vl_num = 1,
		.active_width = WIDTH_1X,
		.active_speed = SPEED_10G,
		.phys_state = is_up ? PHYS_LINK_UP : PHYS_DISABLED,
		.link_layer = IBV_LINK_LAYER_ETHERNET,
		.flags = IBV_QPF_GRH_REQUIRED,
	};

	if (port_num != PRELOAD_PORT)
		return errno = EINVAL;
	copy_out(attr, size, &whole, sizeof(whole));
	return 0;
}

int
ibv_query_port(struct ibv_context *context, uint8_t port_num,
	       struct _compat_ibv_port_attr *port_attr)
{
	return query_port(context, port_num, (struct ibv_port_attr *)port_attr,
			  offsetof(struct ibv_port_attr, port_cap_flags2));
}

/* A hole gives ENODATA, and a GID of zeros. */
static int
read_gid(uint32_t port_num, uint32_t index, struct ibv_gid_entry *entry)
{
	struct rte_rdma_gid gid;

	*entry = (struct ibv_gid_entry){
		.gid_index = index,
		.port_num = port_num,
		.gid_type = IBV_GID_TYPE_ROCE_V2,
		.ndev_ifindex = preload_engine.ifindex,
	};
	if (port_num != PRELOAD_PORT || index >= preload_engine.info.max_gids)
		return EINVAL;
	if (!preload_gid_get(index, &gid))
		return ENODATA;
	memcpy(&entry->gid, &gid.addr, sizeof(entry->gid));
	return 0;
}

int
ibv_query_gid(struct ibv_context *context __rte_unused, uint8_t port_num, int index,
	      union ibv_gid *gid)
{
	struct ibv_gid_entry entry;

	if (read_gid(port_num, (uint32_t)index, &entry) == EINVAL)
		return preload_result(EINVAL);
	*gid = entry.gid;
	return 0;
}

int
ibv_query_gid_type(struct ibv_context *context __rte_unused, uint8_t port_num, unsigned int index,
		   int *type)
{
	struct ibv_gid_entry entry;

	*type = SYSFS_ROCE_V2;
	return preload_result(read_gid(port_num, index, &entry) == EINVAL ? EINVAL : 0);
}

int
_ibv_query_gid_ex(struct ibv_context *context __rte_unused, uint32_t port_num, uint32_t gid_index,
		  struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
	struct ibv_gid_entry whole;
	int error;

	error = flags == 0 ? read_gid(port_num, gid_index, &whole) : EINVAL;
	if (error == 0)
		copy_out(entry, entry_size, &whole, sizeof(whole));
	return error;
}

ssize_t
_ibv_query_gid_table(struct ibv_context *context __rte_unused, struct ibv_gid_entry *entries,
		     size_t max_entries, uint32_t flags, size_t entry_size)
{
	struct ibv_gid_entry whole;
	size_t count = 0;

	if (flags != 0)
		return -EINVAL;
	for (uint32_t i = 0; i < preload_engine.info.max_gids; i++) {
		if (read_gid(PRELOAD_PORT, i, &whole) != 0)
			continue;
		if (count == max_entries)
			return -EINVAL;
		copy_out((char *)entries + count++ * entry_size, entry_size, &whole, sizeof(whole));
	}
	return (ssize_t)count;
}

int
ibv_query_pkey(struct ibv_context *context __rte_unused, uint8_t port_num, int index, __be16 *pkey)
{
	if (port_num != PRELOAD_PORT || index != 0)
		return preload_result(EINVAL);
	*pkey = PRELOAD_PKEY;
	return 0;
}

int
ibv_get_pkey_index(struct ibv_context *context __rte_unused, uint8_t port_num, __be16 pkey)
{
	return preload_result(port_num == PRELOAD_PORT && pkey == PRELOAD_PKEY ? 0 : EINVAL);
}

void
preload_query_ops(struct verbs_context *ops)
{
	ops->query_device_ex = query_device_ex;
	ops->query_port = query_port;
}
