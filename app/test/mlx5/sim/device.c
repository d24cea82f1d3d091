/* SPDX-License-Identifier: BSD-3-Clause */

/* What the device says of itself: a ConnectX-5 with one Ethernet port. */

#include "clock.h"
#include "raw.h"

#define MELLANOX_OUI 0x2c9
#define CONNECTX_5 0x1017
#define WIDTH_4X 2
#define SPEED_25_GBPS 32
#define PHYSICAL_DISABLED 3
#define PHYSICAL_LINK_UP 5

int
device_query(const struct command *command)
{
	*(struct ib_uverbs_query_device_resp *)command->out = (struct ib_uverbs_query_device_resp){
		.fw_ver = UINT64_C(16) << 32,
		.node_guid = htobe64(NODE_GUID),
		.sys_image_guid = htobe64(NODE_GUID),
		.max_mr_size = UINT64_MAX,
		.page_size_cap = ~UINT64_C(0xfff),
		.vendor_id = MELLANOX_OUI,
		.vendor_part_id = CONNECTX_5,
		.max_qp = MAX_QPS,
		.max_qp_wr = MAX_QUEUE_DEPTH,
		.device_cap_flags = IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
				    IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_MEM_WINDOW |
				    IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B |
				    IBV_DEVICE_RAW_IP_CSUM | IBV_DEVICE_MANAGED_FLOW_STEERING,
		.max_sge = 30,
		.max_sge_rd = 30,
		.max_cq = MAX_OBJECTS_OF_A_KIND,
		.max_cqe = MAX_CQ_DEPTH - 1,
		.max_mr = MAX_OBJECTS_OF_A_KIND,
		.max_pd = MAX_OBJECTS_OF_A_KIND,
		.max_qp_rd_atom = MAX_RD_ATOMIC,
		.max_res_rd_atom = MAX_RD_ATOMIC * MAX_QPS,
		.max_qp_init_rd_atom = MAX_RD_ATOMIC,
		.atomic_cap = IBV_ATOMIC_HCA,
		.max_mw = MAX_OBJECTS_OF_A_KIND,
		.max_mcast_grp = MAX_OBJECTS_OF_A_KIND,
		.max_ah = MAX_OBJECTS_OF_A_KIND,
		.max_srq = MAX_OBJECTS_OF_A_KIND,
		.max_srq_wr = MAX_QUEUE_DEPTH - 1,
		.max_srq_sge = 31,
		.max_pkeys = 1,
		.local_ca_ack_delay = 16,
		.phys_port_cnt = 1,
	};
	return 0;
}

int
device_query_ex(const struct command *command)
{
	struct ib_uverbs_ex_query_device_resp *response = command->out;
	struct mlx5_ib_query_device_resp *driver_response = command->driver_out;

	device_query(command);
	if (command->out_size >= offsetof(struct ib_uverbs_ex_query_device_resp, raw_packet_caps)) {
		response->rss_caps = (struct ib_uverbs_rss_caps){
			1U << IBV_QPT_RAW_PACKET, MAX_OBJECTS_OF_A_KIND, MAX_RSS_TABLE_SIZE};
		response->timestamp_mask = CLOCK_MASK;
		response->hca_core_clock = CLOCK_KHZ;
		response->max_wq_type_rq = MAX_OBJECTS_OF_A_KIND;
	}
	driver_response->response_length = sizeof(*driver_response);
	driver_response->rss_caps =
		(struct mlx5_ib_rss_caps){HASHABLE_FIELDS, MLX5_RX_HASH_FUNC_TOEPLITZ};
	response->response_length = (uint32_t)MIN(command->out_size, sizeof(*response));
	return 0;
}

int
device_query_port(const struct command *command)
{
	const struct ib_uverbs_query_port *request = command->in;

	if (request->port_num != PORT_NUM)
		return EINVAL;
	*(struct ib_uverbs_query_port_resp *)command->out = (struct ib_uverbs_query_port_resp){
		.port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS,
		.max_msg_sz = PORT_MAX_MESSAGE,
		.gid_tbl_len = PORT_NB_GIDS,
		.pkey_tbl_len = 1,
		.state = sim.link_down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
		.max_mtu = PORT_MTU,
		.active_mtu = PORT_MTU,
		.active_width = WIDTH_4X,
		.active_speed = SPEED_25_GBPS,
		.phys_state = sim.link_down ? PHYSICAL_DISABLED : PHYSICAL_LINK_UP,
		.link_layer = IBV_LINK_LAYER_ETHERNET,
		.flags = IBV_QPF_GRH_REQUIRED,
	};
	return 0;
}
