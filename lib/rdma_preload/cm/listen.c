/* SPDX-License-Identifier: BSD-3-Clause */

/* Listening, and the IDs that requests bring. */

#include "cm/cm.h"

#define MAX_BACKLOG 1024

static int
start_listening(struct preload_id *id, int backlog)
{
	const struct sockaddr_in any = {.sin_family = AF_INET};
	const struct sockaddr *bound = &id->cm.route.addr.src_addr;
	struct preload_listener *listener;
	int error = 0;

	PRELOAD_LOCK(EPERM);
	if (id->state == PRELOAD_ID_IDLE)
		error = preload_id_bind(id, (const struct sockaddr *)&any);
	if (error != 0 || id->state != PRELOAD_ID_BOUND)
		return error != 0 ? error : EINVAL;
	if (preload_id_keep_port(id) != 0)
		return EADDRINUSE;
	listener = malloc(sizeof(*listener));
	if (listener == NULL)
		return ENOMEM;

	const struct rte_rdma_listen_conf conf = {
		.user = listener,
		.addr = preload_addr_of_socket(bound),
		.port = preload_port_of_socket(bound),
		.qp_type = preload_id_is_ud(id) ? RTE_RDMA_QP_UD : RTE_RDMA_QP_RC,
		.backlog = backlog > 0 && backlog < MAX_BACKLOG ? backlog : MAX_BACKLOG,
		.flags = id->keeps_to_family ? RTE_RDMA_LISTEN_F_ONE_FAMILY : 0,
	};

	*listener = (struct preload_listener){rte_rdma_listen(preload_engine.worker, &conf), id, 1};
	if (listener->rte == NULL) {
		free(listener);
		return preload_creation_error();
	}
	id->listener = listener;
	id->state = PRELOAD_ID_LISTENING;
	return 0;
}

int
rdma_listen(struct rdma_cm_id *id, int backlog)
{
	int error = preload_cm_start();

	return preload_result(error != 0 ? error : start_listening(PRELOAD_OF(id, id), backlog));
}

void
preload_listener_take_request(struct preload_listener *listener, struct rte_rdma_conn *request)
{
	const struct preload_id *parent = listener->id;
	const struct rte_rdma_conn_info *terms;
	struct preload_id *id = NULL;

	if (parent != NULL)
		id = preload_id_alloc(parent->is_synchronous ? NULL : parent->cm.channel,
				      parent->cm.context, parent->cm.ps);
	if (id == NULL) {
		rte_rdma_reject(request, NULL, 0);
		return;
	}
	id->state = PRELOAD_ID_REQUESTED;
	id->request = request;
	id->listener = listener;
	listener->nb_users++;
	id->ack_timeout = parent->ack_timeout;
	preload_id_learn(id, request);
	terms = &id->terms;
	id->traffic_class =
		parent->traffic_class != 0 ? parent->traffic_class : terms->traffic_class;
	id->retry_count = terms->retry_count;
	preload_id_locate(id, &terms->local_addr, terms->local_port, &terms->peer_addr,
			  terms->peer_port);
	preload_id_describe_route(id);
	if (preload_id_raise_told(id, RDMA_CM_EVENT_CONNECT_REQUEST, 0) == NULL)
		preload_id_free(id);
}
