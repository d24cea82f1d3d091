/* SPDX-License-Identifier: BSD-3-Clause */

/* Opening and closing connections. */

#include <rte_cycles.h>

#include "cm/cm.h"

/* A peer may take its time to accept. */
#define TIMEOUT_MS 30000
#define MAX_RETRIES 7U
#define DEFAULT_ACK_TIMEOUT 18 /* 1 s, so that a connection outlives a pause of 5 s. */
#define ACK_TIMEOUT_UNIT_NS UINT64_C(4096)

/*
 * perftest and qperf let their client go before they listen, and count on the time that the kernel
 * takes to resolve an address. So a closed port is asked again, for 0.6 s in all.
 */
#define FIRST_RECALL_MS 10U
#define NB_RECALLS 6

/* About Linux's, which is twice the time that a packet may live. */
#define TIMEWAIT_MS 1000U

static struct preload_ids recalls;

static const struct rdma_conn_param default_param = {
	.responder_resources = RDMA_MAX_RESP_RES,
	.initiator_depth = RDMA_MAX_INIT_DEPTH,
	.retry_count = MAX_RETRIES,
	.rnr_retry_count = MAX_RETRIES,
};

static uint32_t
ack_timeout_us(uint8_t exponent)
{
	return (uint32_t)RTE_MIN((ACK_TIMEOUT_UNIT_NS << exponent) / 1000, (uint64_t)UINT32_MAX);
}

void
preload_id_learn(struct preload_id *id, struct rte_rdma_conn *conn)
{
	rte_rdma_conn_info_get(conn, &id->terms);
	id->initiator_depth = RTE_MIN(id->terms.max_rd_atomic, PRELOAD_MAX_RD_ATOMIC);
	id->responder_resources = RTE_MIN(id->terms.max_dest_rd_atomic, PRELOAD_MAX_RD_ATOMIC);
	if (id->ack_timeout != 0)
		return;
	/* A slow peer gets the time that it needs; a hasty one cannot make us give up early. */
	id->ack_timeout = DEFAULT_ACK_TIMEOUT;
	while (ack_timeout_us(id->ack_timeout) < id->terms.timeout_us - (id->terms.timeout_us != 0))
		id->ack_timeout++;
}

static int
check_param(const struct preload_id *id, const struct rdma_conn_param *param, size_t most_data)
{
	if (param->private_data != NULL && param->private_data_len > most_data)
		return EINVAL;
	if (preload_id_is_ud(id))
		return 0;
	if ((id->cm.qp == NULL && param->qp_num == 0) ||
	    (param->responder_resources != RDMA_MAX_RESP_RES &&
	     param->responder_resources > PRELOAD_MAX_RD_ATOMIC) ||
	    (param->initiator_depth != RDMA_MAX_INIT_DEPTH &&
	     param->initiator_depth > PRELOAD_MAX_RD_ATOMIC))
		return EINVAL;
	return 0;
}

static struct rte_rdma_qp_attr
offer_of(const struct preload_id *id, const struct rdma_conn_param *param)
{
	const uint32_t on_rc = RTE_RDMA_QP_ATTR_RECV_PSN | RTE_RDMA_QP_ATTR_TIMEOUT |
			       RTE_RDMA_QP_ATTR_MAX_RD_ATOMIC |
			       RTE_RDMA_QP_ATTR_MAX_DEST_RD_ATOMIC | RTE_RDMA_QP_ATTR_RETRY_COUNT |
			       RTE_RDMA_QP_ATTR_RNR_RETRY;

	return (struct rte_rdma_qp_attr){
		.mask = (id->request == NULL ? RTE_RDMA_QP_ATTR_PATH : 0) |
			(preload_id_is_ud(id) ? 0 : on_rc),
		.path = preload_id_path(id),
		.recv_psn = id->recv_psn,
		.timeout_us = ack_timeout_us(id->ack_timeout != 0 ? id->ack_timeout :
								    DEFAULT_ACK_TIMEOUT),
		.max_rd_atomic = id->initiator_depth,
		.max_dest_rd_atomic = id->responder_resources,
		.retry_count = id->retry_count,
		.rnr_retry = RTE_MIN(param->rnr_retry_count, MAX_RETRIES),
	};
}

static struct rte_rdma_qp *
make_carrier(const struct preload_id *id)
{
	const struct rte_rdma_qp_conf conf = {
		.pd = preload_cm_device.carrier_pd,
		.send_cq = preload_cm_device.carrier_cq,
		.type = preload_id_is_ud(id) ? RTE_RDMA_QP_UD : RTE_RDMA_QP_RC,
		.send_depth = 1,
		.recv_depth = 1,
		.max_rd_atomic = PRELOAD_MAX_RD_ATOMIC,
	};

	return rte_rdma_qp_create(preload_engine.worker, &conf);
}

/* Connect, or accept the ID's request. */
static int
open_carrier(struct preload_id *id, const struct rdma_conn_param *param)
{
	const struct rte_rdma_qp_attr attr = offer_of(id, param);
	const bool accepts = id->request != NULL;
	const struct rte_rdma_conn_conf conf = {
		.user = id,
		.private_data = param->private_data,
		.attr = &attr,
		.addr = attr.path.dest,
		.port = preload_port_of_socket(&id->cm.route.addr.dst_addr),
		.private_data_len = param->private_data != NULL ? param->private_data_len : 0,
		.timeout_ms = TIMEOUT_MS,
		.peer_timeout_ms = preload_engine.peer_timeout_ms,
		.flags = RTE_RDMA_CONN_F_ASYNC,
		.proxy_qp_num = accepts && id->cm.qp != NULL ? id->cm.qp->qp_num : param->qp_num,
		.local_port = accepts ? 0 : preload_port_of_socket(&id->cm.route.addr.src_addr),
	};
	struct rte_rdma_qp *carrier = make_carrier(id);
	int ret;

	if (carrier == NULL)
		return preload_creation_error();
	ret = accepts ? rte_rdma_accept(id->request, carrier, &conf) :
			rte_rdma_connect(carrier, &conf);
	if (ret != 0) {
		rte_rdma_qp_destroy(carrier);
		return ret == -ENOSPC ? ENOMEM : -ret;
	}
	id->carrier = carrier;
	id->qp_num = conf.proxy_qp_num;
	id->state = accepts ? PRELOAD_ID_ACCEPTING : PRELOAD_ID_CONNECTING;
	preload_id_leave_listener(id);
	return 0;
}

static int
start_connect(struct preload_id *id, const struct rdma_conn_param *param)
{
	int error;

	PRELOAD_LOCK(EPERM);
	if (id->state != PRELOAD_ID_HAS_ROUTE ||
	    check_param(id, param,
			preload_id_is_ud(id) ? RTE_RDMA_UD_CONNECT_DATA_MAX :
					       RTE_RDMA_CONNECT_DATA_MAX) != 0)
		return EINVAL;
	id->initiator_depth = RTE_MIN(param->initiator_depth, PRELOAD_MAX_RD_ATOMIC);
	id->responder_resources = RTE_MIN(param->responder_resources, PRELOAD_MAX_RD_ATOMIC);
	id->retry_count = RTE_MIN(param->retry_count, MAX_RETRIES);
	id->call = *param;
	if (param->private_data != NULL)
		id->call.private_data =
			memcpy(id->call_data, param->private_data, param->private_data_len);
	/* The program may destroy the QP before a later call. */
	if (id->cm.qp != NULL)
		id->call.qp_num = id->cm.qp->qp_num;
	error = open_carrier(id, &id->call);
	preload_progress();
	return error;
}

int
rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct preload_id *ours = PRELOAD_OF(id, id);

	return preload_id_conclude(
		ours, start_connect(ours, conn_param != NULL ? conn_param : &default_param));
}

static int
start_accept(struct preload_id *id, const struct rdma_conn_param *param)
{
	const bool is_ud = preload_id_is_ud(id);
	int error;

	PRELOAD_LOCK(EPERM);
	if (id->state != PRELOAD_ID_REQUESTED || (id->cm.qp == NULL && param->qp_num == 0) ||
	    check_param(id, param, is_ud ? RTE_RDMA_UD_REPLY_DATA_MAX : RTE_RDMA_ACCEPT_DATA_MAX) !=
		    0)
		return EINVAL;
	id->initiator_depth = RTE_MIN(id->initiator_depth, param->initiator_depth);
	if (param->responder_resources != RDMA_MAX_RESP_RES)
		id->responder_resources = param->responder_resources;
	error = is_ud ? 0 : preload_id_start_qp(id);
	if (error == 0)
		error = open_carrier(id, param);
	if (error != 0 && !is_ud)
		preload_id_stop_qp(id);
	preload_progress();
	return error;
}

/* On UD no event follows. */
int
rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct preload_id *ours = PRELOAD_OF(id, id);
	int error = start_accept(ours, conn_param != NULL ? conn_param : &default_param);

	if (!preload_id_is_ud(ours))
		return preload_id_conclude(ours, error);
	if (error == 0)
		preload_id_drop_event(ours);
	return preload_result(error);
}

int
rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	struct preload_id *ours = PRELOAD_OF(id, id);

	PRELOAD_LOCK(-1);
	/* The end that connects can still refuse the reply, though with no data. */
	if (ours->state != PRELOAD_ID_CONNECTING &&
	    (ours->state != PRELOAD_ID_REQUESTED ||
	     rte_rdma_reject(ours->request, private_data,
			     private_data != NULL ? private_data_len : 0) != 0))
		return preload_result(EINVAL);
	ours->request = NULL;
	preload_id_hang_up(ours);
	preload_progress();
	return 0;
}

int
rdma_establish(struct rdma_cm_id *id)
{
	struct preload_id *ours = PRELOAD_OF(id, id);

	PRELOAD_LOCK(-1);
	if (id->qp != NULL || ours->state != PRELOAD_ID_CONNECTING || ours->terms.mtu == 0)
		return preload_result(EINVAL);
	return preload_result(preload_id_establish(ours));
}

/* A lost RTU comes again, so the device needs no help. */
int
rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event)
{
	PRELOAD_LOCK(-1);
	if (event != IBV_EVENT_COMM_EST)
		return preload_result(EINVAL);
	if (PRELOAD_OF(id, id)->state == PRELOAD_ID_CONNECTED)
		return preload_result(EISCONN);
	return preload_result(PRELOAD_OF(id, id)->state == PRELOAD_ID_ACCEPTING ? 0 : EINVAL);
}

static uint64_t
cycles_after(uint64_t delay_ms)
{
	return rte_get_timer_cycles() + rte_get_timer_hz() / MS_PER_S * delay_ms;
}

static void
tell_disconnected(struct preload_id *id, int status)
{
	id->state = PRELOAD_ID_ENDED;
	preload_id_raise(id, RDMA_CM_EVENT_DISCONNECTED, status);
	id->timewait_ends_at = cycles_after(TIMEWAIT_MS);
	TAILQ_INSERT_TAIL(&preload_timewaits, id, timewait_link);
}

static int
start_disconnect(struct preload_id *id, bool *has_event)
{
	PRELOAD_LOCK(EPERM);
	if (id->cm.verbs == NULL)
		return EINVAL;
	preload_id_stop_qp(id);
	if (id->carrier == NULL || preload_id_is_ud(id))
		return EINVAL;
	if (id->state != PRELOAD_ID_ENDED &&
	    rte_rdma_disconnect(id->carrier, RTE_RDMA_CONN_F_ASYNC) == 0) {
		id->state = PRELOAD_ID_DISCONNECTING;
	} else if (id->state == PRELOAD_ID_ACCEPTING) {
		/* The peer has yet to confirm, and now need not. */
		preload_id_hang_up(id);
		tell_disconnected(id, 0);
	} else if (id->state != PRELOAD_ID_ENDED) {
		return EINVAL;
	}
	preload_progress();
	*has_event = id->state == PRELOAD_ID_DISCONNECTING ||
		     PRELOAD_OF(cm_channel, id->cm.channel)->events.nb_notices != 0;
	return 0;
}

int
rdma_disconnect(struct rdma_cm_id *id)
{
	bool has_event = false;
	int error = start_disconnect(PRELOAD_OF(id, id), &has_event);

	return has_event ? preload_id_conclude(PRELOAD_OF(id, id), error) : preload_result(error);
}

static void
plan_recall(struct preload_id *id)
{
	const uint64_t delay_ms = FIRST_RECALL_MS << id->nb_recalls++;

	rte_rdma_qp_destroy(id->carrier);
	id->carrier = NULL;
	id->recall_at = cycles_after(delay_ms);
	LIST_INSERT_HEAD(&recalls, id, recall_link);
}

void
preload_cm_run_timers(void)
{
	for (struct preload_id *id; (id = TAILQ_FIRST(&preload_timewaits)) != NULL &&
				    id->timewait_ends_at <= rte_get_timer_cycles();) {
		preload_id_cancel_timewait(id);
		preload_id_raise(id, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
	}
	for (struct preload_id *id = LIST_FIRST(&recalls), *next; id != NULL; id = next) {
		int error;

		next = LIST_NEXT(id, recall_link);
		if (rte_get_timer_cycles() < id->recall_at)
			continue;
		preload_id_cancel_recall(id);
		error = open_carrier(id, &id->call);
		if (error == 0)
			continue;
		id->state = PRELOAD_ID_ENDED;
		preload_id_raise(id, RDMA_CM_EVENT_CONNECT_ERROR, -error);
	}
}

static void
take_success(struct preload_id *id)
{
	const bool is_ud = preload_id_is_ud(id);

	if (id->state == PRELOAD_ID_ACCEPTING) {
		id->state = PRELOAD_ID_CONNECTED;
		if (!is_ud)
			preload_id_raise(id, RDMA_CM_EVENT_ESTABLISHED, 0);
		return;
	}
	preload_id_learn(id, rte_rdma_qp_conn(id->carrier));
	if (is_ud)
		id->state = PRELOAD_ID_CONNECTED;
	preload_id_raise_told(
		id, is_ud ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
}

/* As in Linux, a status is the peer's reason if it is positive, else a negative errno. */
static void
take_failure(struct preload_id *id, int status)
{
	const bool accepted = id->state == PRELOAD_ID_ACCEPTING;

	id->state = PRELOAD_ID_ENDED;
	rte_rdma_conn_info_get(rte_rdma_qp_conn(id->carrier), &id->terms);
	if (accepted)
		id->terms.private_data_len = 0;
	if (id->terms.reject_reason != 0)
		preload_id_raise_told(id,
				      preload_id_is_ud(id) ? RDMA_CM_EVENT_UNREACHABLE :
							     RDMA_CM_EVENT_REJECTED,
				      id->terms.reject_reason);
	else
		preload_id_raise(id,
				 status == -ECONNRESET ? RDMA_CM_EVENT_CONNECT_ERROR :
							 RDMA_CM_EVENT_UNREACHABLE,
				 status);
}

/* A synchronous program waits for a completion rather than an event, and no packet will come. */
static void
flush_qp(const struct preload_id *id)
{
	static const struct rte_rdma_qp_attr stopped = {.state = RTE_RDMA_QP_ERR};
	/* The program may have destroyed it behind the ID's back. */
	struct rte_rdma_qp *qp = rte_rdma_qp_lookup(preload_engine.dev_id, id->qp_num);

	if (qp == NULL || id->cm.qp == NULL)
		return;
	/* ibv_modify_qp() would poll, and take the next lost connection inside this one. */
	PRELOAD_LOCK_LANE(PRELOAD_OF(qp, id->cm.qp)->lane);
	if (rte_rdma_qp_modify(qp, &stopped) == 0)
		preload_qp_stopped(PRELOAD_OF(qp, id->cm.qp));
	/* Another lane's thread may be asleep, and a flush may have fired a CQ. */
	if (in_lane != preload_lanes)
		preload_lane_progress(in_lane);
}

void
preload_id_take_outcome(struct preload_id *id, const struct rte_rdma_event *event)
{
	if (event->type == RTE_RDMA_EVENT_CONNECTED) {
		take_success(id);
	} else if (event->type == RTE_RDMA_EVENT_CONNECT_FAILED) {
		if (event->status == -ECONNREFUSED && id->nb_recalls < NB_RECALLS)
			plan_recall(id);
		else
			take_failure(id, event->status);
	} else {
		if (event->status != 0)
			flush_qp(id);
		tell_disconnected(id, event->status);
	}
}
