/* SPDX-License-Identifier: BSD-3-Clause */

/* Asking for the worker's events and keeping them until the suite takes them. */

#include <errno.h>

#include "peer.h"

#define MAX_KEPT 256

struct kept_event {
	struct rte_rdma_event event;
	struct rte_rdma_conn_info info; /* Zero for an event that has no connection. */
};

static struct kept_event kept[MAX_KEPT];
static size_t nb_kept;

static struct rte_rdma_conn *
connection_of(const struct rte_rdma_event *event)
{
	switch (event->type) {
	case RTE_RDMA_EVENT_CONNECT_REQUEST:
		return event->object;
	case RTE_RDMA_EVENT_CONNECTED:
	case RTE_RDMA_EVENT_CONNECT_FAILED:
	case RTE_RDMA_EVENT_DISCONNECTED:
		return rte_rdma_qp_conn(event->object);
	default:
		return NULL;
	}
}

void
events_collect(void)
{
	struct rte_rdma_event event;

	while (nb_kept < MAX_KEPT && rte_rdma_event_poll(peer.worker, &event, 1) == 1) {
		struct rte_rdma_conn *conn = connection_of(&event);
		struct kept_event *entry = &kept[nb_kept++];

		*entry = (struct kept_event){.event = event};
		if (conn != NULL)
			rte_rdma_conn_info_get(conn, &entry->info);
		if (event.type == RTE_RDMA_EVENT_CONNECT_REQUEST)
			cm_note_request(conn);
	}
}

void
events_reset(void)
{
	nb_kept = 0;
}

static void
report_event(const struct kept_event *entry)
{
	static const char *const kinds[] = {
		[RTE_RDMA_EVENT_CONNECT_REQUEST] = "request",
		[RTE_RDMA_EVENT_CONNECTED] = "connected",
		[RTE_RDMA_EVENT_CONNECT_FAILED] = "failed",
		[RTE_RDMA_EVENT_DISCONNECTED] = "disconnected",
		[RTE_RDMA_EVENT_QP_FATAL] = "qp_fatal",
		[RTE_RDMA_EVENT_CQ_OVERRUN] = "cq_overrun",
		[RTE_RDMA_EVENT_CQ_NOTIFY] = "cq_notify",
		[RTE_RDMA_EVENT_SRQ_LOW] = "srq_low",
		[RTE_RDMA_EVENT_LINK_CHANGE] = "link_change",
		[RTE_RDMA_EVENT_ADDR_CHANGE] = "address_change",
	};
	const struct rte_rdma_conn_info *info = &entry->info;
	char address[RTE_RDMA_ADDR_STRLEN];

	control_add_name("kind", entry->event.type, kinds, CONTROL_DIM(kinds));
	control_add_number("error", entry->event.status < 0 ? -entry->event.status : 0);
	if (entry->event.type == RTE_RDMA_EVENT_QP_FATAL)
		io_add_result((unsigned int)entry->event.status);
	control_add_number("reason", info->reject_reason);
	control_add_text("peer_address",
			 rte_rdma_addr_format(&info->peer_addr, address, sizeof(address)));
	control_add_number("peer_port", info->peer_port);
	control_add_number("local_port", info->local_port);
	control_add_bytes("data", info->private_data, info->private_data_len);
	control_add_number("peer_qp", info->peer_qp_num);
	control_add_number("peer_qkey", info->peer_qkey);
	control_end_record();
}

static int
take_events(const struct control_args *args)
{
	(void)args;
	events_collect();
	for (size_t i = 0; i < nb_kept; i++)
		report_event(&kept[i]);
	nb_kept = 0;
	return 0;
}

static int
arm_for_solicited(const struct control_args *args)
{
	const struct peer_qp *entry = objects_find_qp(args);

	return entry != NULL ? -rte_rdma_cq_arm(entry->recv_cq, RTE_RDMA_ARM_F_SOLICITED) : EINVAL;
}

static int
arm_srq(const struct control_args *args)
{
	return -rte_rdma_srq_arm(peer.srq, (uint32_t)control_number(args, "limit"));
}

const struct control_command event_commands[] = {
	{"arm_for_solicited", arm_for_solicited},
	{"arm_srq", arm_srq},
	{"events", take_events},
	{NULL, NULL},
};
