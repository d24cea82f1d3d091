/* SPDX-License-Identifier: BSD-3-Clause */

/* The end that listens (12.9.7.2, 12.11). */

#include <errno.h>

#include <rte_common.h>

#include "cm/roles.h"
#include "link/address.h"

#define LOOKUP_RESPONSE_TIME 20 /* A SIDR_REQ does not say; this is Linux's. */
#define PRIORITY_MASK 7U

struct rte_rdma_path
roce_cm_return_path(const struct roce_cm_origin *origin)
{
	struct rte_rdma_path path = {
		.dest = origin->source,
		.source = origin->dest,
		.hop_limit = ROCE_DEFAULT_HOP_LIMIT,
		.flags = RTE_RDMA_PATH_F_MAC,
	};

	memcpy(path.mac, origin->source_mac, sizeof(path.mac));
	return path;
}

struct rte_rdma_path
roce_cm_accepted_path(const struct roce_cm_conn *request, const struct rte_rdma_qp_attr *attr)
{
	struct rte_rdma_path path = attr->path;

	if ((attr->mask & RTE_RDMA_QP_ATTR_PATH) == 0)
		return request->attr.path;
	path.dest = request->info.peer_addr;
	path.source = request->info.local_addr;
	if ((path.flags & RTE_RDMA_PATH_F_MAC) == 0)
		memcpy(path.mac, request->attr.path.mac, sizeof(path.mac));
	path.flags |= RTE_RDMA_PATH_F_MAC;
	return path;
}

/* What it takes to know a request's duplicates. */
static void
note_request(struct roce_cm *cm, struct roce_cm_conn *conn, const struct roce_cm_message *request,
	     const struct roce_cm_origin *origin)
{
	uint8_t time = RTE_MAX(request->sender_response_time, request->receiver_response_time);

	conn->is_passive = true;
	conn->is_lookup = request->type == ROCE_CM_SIDR_REQ;
	time = conn->is_lookup ? LOOKUP_RESPONSE_TIME : RTE_MIN(time, ROCE_CM_MAX_RESPONSE_TIME);
	conn->response_time = RTE_MAX(time, ROCE_CM_MIN_RESPONSE_TIME);
	conn->transaction_id = request->transaction_id;
	conn->info.local_addr = origin->dest;
	conn->info.peer_addr = origin->source;
	conn->info.local_port = (uint16_t)roce_cm_request_port(request);
	conn->info.peer_port = request->ip.source_port;
	roce_cm_note_terms(conn, request);
	roce_cm_index(cm, conn, ROCE_CM_BY_REMOTE_ID);
}

static void
note_path(struct roce_cm_conn *conn, const struct roce_cm_path *asked,
	  const struct roce_cm_origin *origin)
{
	struct rte_rdma_path *path = &conn->attr.path;

	*path = roce_cm_return_path(origin);
	path->flow_label = asked->flow_label;
	path->traffic_class = asked->traffic_class;
	if (asked->hop_limit != 0)
		path->hop_limit = asked->hop_limit;
	/* On an untagged link a priority would add a tag that the peer does not expect. */
	if (origin->has_vlan)
		path->priority = asked->service_level & PRIORITY_MASK;
}

static void
take_duplicate(struct roce_cm *cm, struct roce_cm_conn *conn, const struct roce_cm_message *request,
	       const struct roce_cm_origin *origin, uint64_t now_ns)
{
	cm->conf.counters->cm_duplicates++;
	if (conn->state == ROCE_CM_REQ_RECEIVED) {
		roce_cm_hold_request(cm, conn, now_ns);
		if (!conn->is_lookup)
			roce_cm_send_mra(cm, conn);
	} else if (conn->state == ROCE_CM_MTU_WAIT || conn->state == ROCE_CM_REP_SENT) {
		roce_cm_resend(cm, conn);
	} else if (conn->state == ROCE_CM_TIME_WAIT && (conn->is_lookup || conn->reason != 0)) {
		roce_cm_send_verdict(cm, conn, ROCE_CM_ABOUT_REQ);
	} else if (conn->state == ROCE_CM_TIME_WAIT) {
		roce_cm_answer_request(cm, request, origin, ROCE_CM_REJ_STALE);
	}
}

/* Returns 0, or the reason to give. */
static uint16_t
check_req(const struct roce_cm *cm, const struct roce_cm_message *req,
	  const struct roce_cm_origin *origin)
{
	if (origin->port_state == ROCE_CM_PORT_CLOSED)
		return ROCE_CM_REJ_INVALID_SERVICE_ID;
	if (req->transport != ROCE_CM_TRANSPORT_RC)
		return ROCE_CM_REJ_INVALID_TRANSPORT;
	if (!req->ip.known_version)
		return ROCE_CM_REJ_UNSUPPORTED;
	/* Or a peer could aim our QP at a third host. */
	if (!roce_addr_equal(&req->path.sender_gid, &origin->source) ||
	    !roce_addr_equal(&req->path.receiver_gid, &origin->dest))
		return ROCE_CM_REJ_INVALID_GID;
	if (req->mtu == 0 || req->mtu > cm->conf.max_mtu)
		return ROCE_CM_REJ_INVALID_MTU;
	return 0;
}

static uint16_t
check_lookup(const struct roce_cm_message *request, const struct roce_cm_origin *origin)
{
	if (origin->port_state == ROCE_CM_PORT_CLOSED || !request->ip.known_version)
		return ROCE_CM_SIDR_UNSUPPORTED;
	return 0;
}

static void
refuse(struct roce_cm *cm, const struct roce_cm_message *request,
       const struct roce_cm_origin *origin, uint16_t reason)
{
	cm->conf.counters->cm_refusals++;
	roce_cm_answer_request(cm, request, origin, reason);
}

/* The REP has no MTU. All that we can do about one that is too high is have the peer ask again. */
static void
reply(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	if (conn->terms.mtu > conn->attr.mtu) {
		conn->reason = ROCE_CM_REJ_INVALID_MTU;
		roce_cm_begin_exchange(cm, conn, ROCE_CM_MTU_WAIT, now_ns);
		return;
	}
	conn->reason = 0;
	roce_cm_agree(conn);
	if (cm->conf.hooks->start_qp(cm, conn))
		roce_cm_begin_exchange(cm, conn, ROCE_CM_REP_SENT, now_ns);
	else
		roce_cm_abort(cm, conn, ROCE_CM_REJ_CONSUMER, -EINVAL, now_ns);
}

/* Is this what the application has accepted, but for the MTU? */
static bool
is_second_try(const struct roce_cm_conn *conn, const struct roce_cm_message *req,
	      const struct roce_cm_origin *origin)
{
	const struct rte_rdma_conn_info *info = &conn->info;

	return conn->state == ROCE_CM_MTU_WAIT && req->mtu < conn->terms.mtu &&
	       roce_addr_equal(&info->local_addr, &origin->dest) &&
	       info->local_port == roce_cm_request_port(req) &&
	       info->peer_port == req->ip.source_port &&
	       info->private_data_len == req->data_length &&
	       memcmp(info->private_data, req->data, req->data_length) == 0;
}

/*
 * Keep in time-wait a REQ that no connection stands for. Or a late copy would pass for a new one,
 * and end the connection that has followed it.
 */
static void
remember(struct roce_cm *cm, const struct roce_cm_message *req, const struct roce_cm_origin *origin,
	 uint64_t now_ns)
{
	struct roce_cm_conn *record = roce_cm_borrow_slot(cm);

	if (record == NULL)
		return;
	note_request(cm, record, req, origin);
	roce_cm_enter_time_wait(cm, record, now_ns);
}

/* A new REQ names a QP that `holder` has (12.9.8.3.1). */
static void
take_rival(struct roce_cm *cm, struct roce_cm_conn *holder, const struct roce_cm_message *req,
	   const struct roce_cm_origin *origin, uint64_t now_ns)
{
	if (is_second_try(holder, req, origin)) {
		struct roce_cm_message first_try = *req;

		first_try.sender_id = holder->remote_id;
		first_try.starting_psn = holder->terms.starting_psn;
		remember(cm, &first_try, origin, now_ns);
		note_request(cm, holder, req, origin);
		reply(cm, holder, now_ns);
	} else {
		refuse(cm, req, origin, ROCE_CM_REJ_STALE);
		roce_cm_end_stale(cm, holder, now_ns);
		remember(cm, req, origin, now_ns);
	}
}

static struct roce_cm_conn *
admit(struct roce_cm *cm, const struct roce_cm_message *request,
      const struct roce_cm_origin *origin, uint64_t now_ns)
{
	bool is_lookup = request->type == ROCE_CM_SIDR_REQ;
	struct roce_cm_conn *conn = roce_cm_take_slot(cm);

	if (conn == NULL) {
		refuse(cm, request, origin,
		       is_lookup ? ROCE_CM_SIDR_NO_QP : ROCE_CM_REJ_NO_RESOURCES);
		return NULL;
	}
	note_request(cm, conn, request, origin);
	note_path(conn, &request->path, origin);
	if (!is_lookup) {
		roce_cm_assign_id(cm, conn);
		roce_cm_index(cm, conn, ROCE_CM_BY_REMOTE_QP);
	}
	roce_cm_hold_request(cm, conn, now_ns);
	return conn;
}

struct roce_cm_conn *
roce_cm_take_request(struct roce_cm *cm, const struct roce_cm_message *request,
		     const struct roce_cm_origin *origin, uint64_t now_ns)
{
	struct roce_cm_conn *conn = roce_cm_find_original(cm, request, origin, now_ns);
	bool is_lookup = request->type == ROCE_CM_SIDR_REQ;
	struct roce_cm_origin judged = *origin;
	uint16_t reason;

	/* A peer may keep its ID for a second try. */
	if (conn != NULL && !is_second_try(conn, request, origin)) {
		take_duplicate(cm, conn, request, origin, now_ns);
		return NULL;
	}
	conn = is_lookup ? NULL : roce_cm_find_qp(cm, request, origin);
	/* What has been accepted needs no listener. */
	if (conn != NULL && is_second_try(conn, request, origin))
		judged.port_state = ROCE_CM_PORT_OPEN;
	reason = is_lookup ? check_lookup(request, origin) : check_req(cm, request, &judged);
	if (reason != 0) {
		refuse(cm, request, origin, reason);
		return NULL;
	}
	if (conn != NULL) {
		take_rival(cm, conn, request, origin, now_ns);
		return NULL;
	}
	return admit(cm, request, origin, now_ns);
}

/* A lookup changes nothing at the peer, so it is answered however late. */
static void
accept_lookup(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	bool started = cm->conf.hooks->start_qp(cm, conn);

	conn->reason = started ? ROCE_CM_SIDR_OK : ROCE_CM_SIDR_NO_QP;
	roce_cm_enter_time_wait(cm, conn, now_ns);
	roce_cm_send_verdict(cm, conn, ROCE_CM_ABOUT_REQ);
	cm->conf.hooks->report(cm, conn,
			       started ? RTE_RDMA_EVENT_CONNECTED : RTE_RDMA_EVENT_CONNECT_FAILED,
			       started ? 0 : -EINVAL);
}

void
roce_cm_accept(struct roce_cm *cm, struct roce_cm_conn *request, const struct roce_cm_offer *offer,
	       uint64_t now_ns)
{
	struct rte_rdma_path path = roce_cm_accepted_path(request, offer->attr);

	roce_cm_take_offer(request, offer);
	request->attr.path = path;
	if (request->is_lookup) {
		accept_lookup(cm, request, now_ns);
	} else if (request->state == ROCE_CM_REQ_RECEIVED) {
		reply(cm, request, now_ns);
	} else {
		cm->conf.hooks->stop_qp(cm, request);
		cm->conf.hooks->report(cm, request, RTE_RDMA_EVENT_CONNECT_FAILED, -ECONNRESET);
	}
}

void
roce_cm_reject(struct roce_cm *cm, struct roce_cm_conn *request, const void *data, uint16_t length,
	       uint64_t now_ns)
{
	if (request->state == ROCE_CM_REQ_RECEIVED) {
		request->reason = request->is_lookup ? ROCE_CM_SIDR_REJECTED : ROCE_CM_REJ_CONSUMER;
		roce_cm_set_data(request, data, length);
		roce_cm_enter_time_wait(cm, request, now_ns);
		roce_cm_send_verdict(cm, request, ROCE_CM_ABOUT_REQ);
	}
	roce_cm_disown(cm, request);
}

void
roce_cm_ignore(struct roce_cm *cm, struct roce_cm_conn *request, uint64_t now_ns)
{
	cm->conf.counters->drop_cm_backlog++;
	roce_cm_enter_time_wait(cm, request, now_ns);
	request->give_up_at_ns = now_ns;
	roce_cm_disown(cm, request);
}

void
roce_cm_heard(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	if (conn->state != ROCE_CM_REP_SENT)
		return;
	roce_cm_establish(cm, conn, now_ns);
	cm->conf.hooks->report(cm, conn, RTE_RDMA_EVENT_CONNECTED, 0);
}
