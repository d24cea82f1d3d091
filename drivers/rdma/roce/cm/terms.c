/* SPDX-License-Identifier: BSD-3-Clause */

/* What each end asks for, and the QP attributes that follow (12.7). */

#include <string.h>

#include <rte_common.h>

#include <rte_rdmadev_pmd_cm.h>

#include "cm/roles.h"

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_US 1000U
#define MAX_ACK_TIME 22 /* 17 s: whatever a peer asks, its death is noticed. */

void
roce_cm_set_data(struct roce_cm_conn *conn, const void *data, uint16_t length)
{
	conn->data_length = RTE_MIN((size_t)length, sizeof(conn->data));
	if (length != 0)
		memcpy(conn->data, data, conn->data_length);
}

void
roce_cm_take_offer(struct roce_cm_conn *conn, const struct roce_cm_offer *offer)
{
	conn->attr = *offer->attr;
	conn->rnr_retry_for_peer = offer->attr->rnr_retry;
	conn->qp_num = offer->qp_num;
	conn->has_srq = offer->has_srq;
	conn->timeout_ns = offer->timeout_ms * NS_PER_MS;
	conn->peer_timeout_ns = offer->peer_timeout_ms != RTE_RDMA_PEER_TIMEOUT_NEVER ?
					offer->peer_timeout_ms * NS_PER_MS :
					ROCE_NEVER;
	roce_cm_set_data(conn, offer->data, offer->data_length);
}

/* A slow peer gets the time that it needs; a hasty one cannot make us give up early. */
static uint32_t
ack_timeout_us(uint32_t ours_us, uint8_t ack_time)
{
	uint64_t theirs_ns = roce_cm_time_ns(RTE_MIN(ack_time, MAX_ACK_TIME));
	uint32_t theirs_us = (uint32_t)((theirs_ns + NS_PER_US - 1) / NS_PER_US);

	return RTE_MAX(ours_us, theirs_us);
}

/* For an application that sets up a QP itself. A REP has no MTU: it takes ours. */
static void
show_terms(struct roce_cm_conn *conn, const struct roce_cm_message *message)
{
	struct rte_rdma_conn_info *info = &conn->info;

	info->send_psn = message->starting_psn;
	info->mtu = conn->is_passive ? message->mtu : conn->attr.mtu;
	info->timeout_us = message->ack_time != 0 ? ack_timeout_us(0, message->ack_time) : 0;
	info->flow_label = message->path.flow_label;
	info->traffic_class = message->path.traffic_class;
	info->retry_count = message->retry_count;
	info->rnr_retry = message->rnr_retry;
	info->max_rd_atomic = message->responder_resources;
	info->max_dest_rd_atomic = message->initiator_depth;
	info->peer_has_srq = message->has_srq;
}

void
roce_cm_note_terms(struct roce_cm_conn *conn, const struct roce_cm_message *message)
{
	conn->remote_id = message->sender_id;
	conn->peer_guid = message->guid;
	conn->info.peer_qp_num = message->qp_num;
	conn->terms = (struct roce_cm_terms){
		.starting_psn = message->starting_psn,
		.mtu = message->mtu,
		.responder_resources = message->responder_resources,
		.initiator_depth = message->initiator_depth,
		.ack_time = message->ack_time,
		.retry_count = message->retry_count,
		.rnr_retry = message->rnr_retry,
	};
	show_terms(conn, message);
	rte_rdma_pmd_conn_data_set(&conn->info, message->data, message->data_length);
}

void
roce_cm_agree(struct roce_cm_conn *conn)
{
	const struct roce_cm_terms *terms = &conn->terms;
	struct rte_rdma_qp_attr *attr = &conn->attr;

	attr->dest_qp_num = conn->info.peer_qp_num;
	attr->send_psn = terms->starting_psn;
	attr->max_rd_atomic = RTE_MIN(attr->max_rd_atomic, terms->responder_resources);
	attr->max_dest_rd_atomic = RTE_MIN(attr->max_dest_rd_atomic, terms->initiator_depth);
	if ((attr->mask & RTE_RDMA_QP_ATTR_TIMEOUT) == 0)
		attr->timeout_us = ack_timeout_us(attr->timeout_us, terms->ack_time);
	if ((attr->mask & RTE_RDMA_QP_ATTR_RNR_RETRY) == 0)
		attr->rnr_retry = terms->rnr_retry;
	if (!conn->is_passive)
		return;
	attr->mtu = terms->mtu;
	if ((attr->mask & RTE_RDMA_QP_ATTR_RETRY_COUNT) == 0)
		attr->retry_count = terms->retry_count;
}
