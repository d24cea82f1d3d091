/* SPDX-License-Identifier: BSD-3-Clause */

/* librdmacm's IDs: their addresses and routes. Its calls return -1 and set errno. */

#include <endian.h>

#include <rte_bitops.h>

#include <rte_rdmadev_pmd_ib.h>

#include "cm/conn.h"
#include "device/sockaddr.h"

/* Linux gives up on a neighbour after three probes, a second apart. */
#define RESOLVE_TIMEOUT_MS 3000

/* In a path record (15.2.5.16). */
#define PATH_FLOW_LABEL_SHIFT 8
#define PATH_EXACTLY (2U << 6)

/* librdmacm has a context of its own on the device. */
bool
verbs_id_is_on_port(const struct verbs_dev *dev, const struct rdma_cm_id *id)
{
	return id->verbs != NULL && id->port_num == dev->port &&
	       strcmp(ibv_get_device_name(id->verbs->device),
		      ibv_get_device_name(dev->context->device)) == 0;
}

static int
offer_options(const struct verbs_conn *conn)
{
	uint8_t timeout = rte_rdma_pmd_ack_timeout_from_us(conn->attr.timeout_us);
	uint8_t tos = conn->attr.path.traffic_class;

	/* Without one, the administrator's default for the port applies. */
	if (tos != 0 &&
	    rdma_set_option(conn->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)) != 0)
		return verbs_fail(conn->cm->dev, "set a connection's traffic class", errno);
	/* Kernels before 5.1 lack this one; the peer then picks its own timeout. */
	if (!conn->is_lookup && timeout != 0)
		rdma_set_option(conn->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
				sizeof(timeout));
	return 0;
}

int
verbs_conn_resolve_addr(struct verbs_conn *conn)
{
	const struct rte_rdma_path *path = &conn->attr.path;
	struct sockaddr_storage source, dest;
	int ret;

	if (rdma_create_id(conn->cm->channel, &conn->id, conn,
			   conn->is_lookup ? RDMA_PS_UDP : RDMA_PS_TCP) != 0) {
		conn->id = NULL;
		return verbs_fail(conn->cm->dev, "create a connection's ID", errno);
	}
	ret = offer_options(conn);
	if (ret != 0)
		return ret;
	verbs_addr_to_socket(&path->source, 0, conn->scope_id, &source);
	verbs_addr_to_socket(&path->dest, conn->learned.peer_port, conn->scope_id, &dest);
	if (rdma_resolve_addr(conn->id, (struct sockaddr *)&source, (struct sockaddr *)&dest,
			      RESOLVE_TIMEOUT_MS) == 0)
		return 0;
	if (errno == ENETUNREACH || errno == EADDRNOTAVAIL || errno == ENODEV)
		return -ENETUNREACH;
	return verbs_fail(conn->cm->dev, "resolve the peer's address", errno);
}

/* On RoCE the kernel would offer the link's MTU. Only a whole path record can lower that. */
static int
set_narrow_path(const struct verbs_conn *conn)
{
	const struct rdma_ib_addr *gids = &conn->id->route.addr.addr.ibaddr;
	const struct ibv_sa_path_rec *route = &conn->route;
	const struct rte_rdma_path *path = &conn->attr.path;
	const uint32_t flow_label =
		path->flow_label != 0 ? path->flow_label : be32toh(route->flow_label);
	uint8_t timeout = rte_rdma_pmd_ack_timeout_from_us(conn->attr.timeout_us);
	struct ibv_path_data data = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
	};

	data.path = (struct ibv_path_record){
		.dgid = gids->dgid,
		.sgid = gids->sgid,
		.flowlabel_hoplimit =
			htobe32(flow_label << PATH_FLOW_LABEL_SHIFT | path->hop_limit),
		.tclass = route->traffic_class,
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
		.pkey = htobe16(UINT16_MAX),
		.qosclass_sl = htobe16(path->priority != 0 ? path->priority : route->sl),
		.mtu = (uint8_t)(PATH_EXACTLY | (IBV_MTU_256 + rte_bsf32(conn->attr.mtu / 256))),
		.rate = PATH_EXACTLY, /* With no rate, which is no limit. */
		/* The peer's ACK timeout is twice this. */
		.packetlifetime = (uint8_t)(PATH_EXACTLY | (RTE_MAX(timeout, 1) - 1)),
	};
	return rdma_set_option(conn->id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &data, sizeof(data));
}

static bool
needs_narrow_path(const struct verbs_conn *conn)
{
	const struct verbs_dev *dev = conn->cm->dev;

	return !conn->is_lookup && dev->is_ethernet && !dev->is_iwarp &&
	       conn->attr.mtu < dev->base.info.max_mtu;
}

int
verbs_conn_resolve_route(struct verbs_conn *conn)
{
	const struct verbs_dev *dev = conn->cm->dev;
	const bool narrows = conn->knows_route && needs_narrow_path(conn);

	if (!verbs_id_is_on_port(dev, conn->id))
		return VERBS_REFUSE(ENETUNREACH, dev->base.name,
				    "the kernel's route to the peer leaves by another port");
	if (narrows ? set_narrow_path(conn) == 0 :
		      rdma_resolve_route(conn->id, RESOLVE_TIMEOUT_MS) == 0)
		return 0;
	return verbs_fail(dev, "resolve the route to the peer", errno);
}

/* Only the kernel knows the administrator's traffic class, and the priority that goes with it. */
bool
verbs_conn_take_route(struct verbs_conn *conn)
{
	if (conn->knows_route)
		return true;
	if (conn->id->route.num_paths != 0)
		conn->route = conn->id->route.path_rec[0];
	conn->knows_route = true;
	return !needs_narrow_path(conn);
}

void
verbs_conn_note_ends(struct verbs_conn *conn)
{
	struct rte_rdma_conn_info *info = &conn->learned;

	verbs_addr_from_socket(rdma_get_local_addr(conn->id), &info->local_addr);
	verbs_addr_from_socket(rdma_get_peer_addr(conn->id), &info->peer_addr);
	info->local_port = be16toh(rdma_get_src_port(conn->id));
	info->peer_port = be16toh(rdma_get_dst_port(conn->id));
}

/*
 * A device refuses even an empty write to a QP that denies writes, and fails both QPs. So such a QP
 * claims both an SRQ and end-to-end flow control, which exclude each other (9.7.7.2).
 */
struct rdma_conn_param
verbs_conn_offer(const struct verbs_conn *conn)
{
	const bool denies_writes = (conn->attr.access & RTE_RDMA_ACCESS_REMOTE_WRITE) == 0;

	return (struct rdma_conn_param){
		.private_data = conn->data,
		.private_data_len = conn->data_length,
		.responder_resources = conn->attr.max_dest_rd_atomic,
		.initiator_depth = conn->attr.max_rd_atomic,
		.flow_control = denies_writes || !conn->has_srq,
		.retry_count = conn->attr.retry_count,
		.rnr_retry_count = conn->rnr_retry_for_peer,
		.srq = denies_writes || conn->has_srq,
		.qp_num = conn->qp_num,
	};
}

void
verbs_conn_note_offer(struct verbs_conn *conn, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *offer = &event->param.conn;

	rte_rdma_pmd_conn_data_set(&conn->learned, offer->private_data, offer->private_data_len);
	if (conn->is_lookup)
		return;
	conn->learned.peer_qp_num = offer->qp_num;
	/* On iWARP the accepting end may be unable to send first. */
	conn->peer_takes_probes =
		!conn->cm->dev->is_iwarp && (offer->srq == 0 || offer->flow_control == 0);
}
