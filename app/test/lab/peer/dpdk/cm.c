/* SPDX-License-Identifier: BSD-3-Clause */

/* Connecting by address and port. Outcomes arrive as events. */

#include <errno.h>

#include <rte_errno.h>

#include "peer.h"

static struct rte_rdma_listener *listener;
static struct rte_rdma_conn *unanswered;

/* An rte_rdma_conn_conf with what it points to. */
struct conn_settings {
	struct rte_rdma_conn_conf conf;
	struct rte_rdma_qp_attr attr;
	uint8_t data[UINT8_MAX];
};

static void
parse_settings(const struct control_args *args, struct conn_settings *settings)
{
	const uint8_t read_depth = (uint8_t)control_number(args, "read_depth");
	const size_t length = control_bytes(args, "data", settings->data, sizeof(settings->data));

	settings->attr = (struct rte_rdma_qp_attr){
		.mask = RTE_RDMA_QP_ATTR_MAX_RD_ATOMIC | RTE_RDMA_QP_ATTR_MAX_DEST_RD_ATOMIC |
			RTE_RDMA_QP_ATTR_TIMEOUT,
		.max_rd_atomic = read_depth,
		.max_dest_rd_atomic = read_depth,
		.timeout_us = (uint32_t)control_number(args, "ack_timeout_us"),
		.mtu = (uint32_t)control_number(args, "mtu"),
	};
	if (settings->attr.mtu != 0)
		settings->attr.mask |= RTE_RDMA_QP_ATTR_MTU;
	settings->conf = (struct rte_rdma_conn_conf){
		.flags = RTE_RDMA_CONN_F_ASYNC,
		.attr = objects_parse_type(args) == RTE_RDMA_QP_RC ? &settings->attr : NULL,
		.private_data = settings->data,
		.private_data_len = (uint16_t)length,
		.timeout_ms = (uint32_t)control_number(args, "timeout_ms"),
		.peer_timeout_ms = (uint32_t)control_number(args, "peer_timeout_ms"),
	};
}

static int
start_listening(const struct control_args *args)
{
	struct rte_rdma_listen_conf conf = {
		.port = (uint16_t)control_number(args, "port"),
		.qp_type = (uint32_t)objects_parse_type(args),
	};

	if (listener != NULL || rte_rdma_addr_parse(control_text(args, "address"), &conf.addr) != 0)
		return EINVAL;
	listener = rte_rdma_listen(peer.worker, &conf);
	return listener != NULL ? 0 : rte_errno;
}

static int
start_connecting(const struct control_args *args)
{
	struct conn_settings settings;
	struct rte_rdma_qp *qp;
	int error;

	parse_settings(args, &settings);
	settings.conf.port = (uint16_t)control_number(args, "port");
	if (rte_rdma_addr_parse(control_text(args, "address"), &settings.conf.addr) != 0)
		return EINVAL;
	error = objects_create_qp(args, &qp);
	return error != 0 ? error : -rte_rdma_connect(qp, &settings.conf);
}

void
cm_note_request(struct rte_rdma_conn *request)
{
	unanswered = request;
}

static int
accept_request(const struct control_args *args)
{
	struct rte_rdma_conn *request = unanswered;
	struct conn_settings settings;
	struct rte_rdma_qp *qp;
	const int error = request != NULL ? objects_create_qp(args, &qp) : ENOENT;

	if (error != 0)
		return error;
	unanswered = NULL;
	parse_settings(args, &settings);
	return -rte_rdma_accept(request, qp, &settings.conf);
}

static int
reject_request(const struct control_args *args)
{
	struct rte_rdma_conn *request = unanswered;
	uint8_t data[UINT8_MAX];
	const size_t length = control_bytes(args, "data", data, sizeof(data));

	unanswered = NULL;
	return request != NULL ? -rte_rdma_reject(request, data, (uint16_t)length) : ENOENT;
}

static int
disconnect(const struct control_args *args)
{
	const struct peer_qp *entry = objects_find_qp(args);

	return entry != NULL ? -rte_rdma_disconnect(entry->qp, RTE_RDMA_CONN_F_ASYNC) : EINVAL;
}

int
cm_reset(void)
{
	const int error = listener != NULL ? -rte_rdma_listener_destroy(listener) : 0;

	listener = NULL;
	unanswered = NULL;
	return error;
}

const struct control_command cm_commands[] = {
	{"accept", accept_request},  {"connect", start_connecting}, {"disconnect", disconnect},
	{"listen", start_listening}, {"reject", reject_request},    {NULL, NULL},
};
