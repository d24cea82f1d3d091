/* SPDX-License-Identifier: BSD-3-Clause */

/* The steps of a connection on the CM thread, from its connect or accept to its end. */

#include "cm/conn.h"

/* InfiniBand's reasons for a REJ (12.6.7.2), and statuses of a SIDR_REP (12.11.2.1). */
#define REJECT_INVALID_SERVICE_ID 8
#define REJECT_STALE_CONNECTION 10
#define REJECT_INVALID_MTU 26
#define REJECT_BY_CONSUMER 28
#define LOOKUP_UNSUPPORTED 1
#define LOOKUP_REJECTED 2

#define MIN_MTU 256U
#define STALE_PAUSE_MS 50
#define RTU_CHECK_PERIOD_MS 100

static void
start_timeout(struct verbs_conn *conn)
{
	conn->give_up_ms = verbs_cm_now_ms() + conn->timeout_ms;
	verbs_conn_wake_at(conn, conn->give_up_ms);
}

static void
retire(struct verbs_conn *conn)
{
	verbs_conn_hang_up(conn);
	conn->phase = VERBS_CONN_ENDED;
	verbs_timer_cancel(&conn->cm->timers, &conn->wake);
	conn->qp = NULL;
}

static void
end(struct verbs_conn *conn, int status)
{
	bool was_open = conn->phase >= VERBS_CONN_OPEN;

	/* On a removal the kernel also ends connections in the ordinary way. */
	if (__atomic_load_n(&conn->cm->dev->removed, __ATOMIC_RELAXED))
		status = -ENODEV;
	verbs_conn_stop_qp(conn);
	retire(conn);
	verbs_conn_tell(conn, was_open ? VERBS_NEWS_DISCONNECTED : VERBS_NEWS_FAILED, status);
}

static void
succeed(struct verbs_conn *conn)
{
	conn->phase = VERBS_CONN_OPEN;
	verbs_timer_cancel(&conn->cm->timers, &conn->wake);
	if (conn->is_lookup)
		retire(conn);
	verbs_conn_tell(conn, VERBS_NEWS_CONNECTED, 0);
}

static int
resolve(struct verbs_conn *conn)
{
	conn->phase = VERBS_CONN_RESOLVING;
	verbs_conn_wake_at(conn, conn->give_up_ms);
	return verbs_conn_resolve_addr(conn);
}

static int
ask(struct verbs_conn *conn)
{
	struct rdma_conn_param offer = verbs_conn_offer(conn);

	conn->phase = VERBS_CONN_ASKING;
	if (rdma_connect(conn->id, &offer) != 0)
		return verbs_fail(conn->cm->dev, "send a connection request", errno);
	return 0;
}

static int
get_ready(struct verbs_conn *conn)
{
	int ret = verbs_conn_start_qp(conn);

	if (ret != 0)
		return ret;
	conn->phase = VERBS_CONN_READY;
	verbs_conn_tell(conn, VERBS_NEWS_READY, 0);
	return 0;
}

/* The kernel refuses an answer in any state but that which awaits one. */
static int
answer_error(const struct verbs_conn *conn)
{
	return errno == EINVAL ? -ECONNRESET : verbs_fail(conn->cm->dev, "answer the peer", errno);
}

static void
await_rtu(struct verbs_conn *conn)
{
	conn->phase = VERBS_CONN_REPLIED;
	verbs_conn_wake_at(conn,
			   RTE_MIN(verbs_cm_now_ms() + RTU_CHECK_PERIOD_MS, conn->give_up_ms));
}

/* The peer's first packet stands in for a lost RTU. A QP in RTS raises no event for it. */
static int
check_without_rtu(struct verbs_conn *conn)
{
	if (verbs_conn_has_received(conn)) {
		rdma_notify(conn->id, IBV_EVENT_COMM_EST);
		succeed(conn);
		return 0;
	}
	if (verbs_cm_now_ms() >= conn->give_up_ms)
		return -ETIMEDOUT;
	await_rtu(conn);
	return 0;
}

static int
proceed(struct verbs_conn *conn)
{
	struct rdma_conn_param offer = verbs_conn_offer(conn);

	if (conn->is_passive && rdma_accept(conn->id, &offer) != 0)
		return answer_error(conn);
	if (conn->owes_rtu && rdma_establish(conn->id) != 0)
		return answer_error(conn);
	if (conn->is_passive && !conn->is_lookup)
		await_rtu(conn);
	else
		succeed(conn);
	return 0;
}

void
verbs_conn_obey(struct verbs_conn *conn, uint32_t orders)
{
	int ret = 0;

	if ((orders & VERBS_ORDER_CONNECT) != 0) {
		start_timeout(conn);
		ret = resolve(conn);
	} else if ((orders & VERBS_ORDER_ACCEPT) != 0) {
		verbs_request_leave(conn);
		start_timeout(conn);
		conn->phase = VERBS_CONN_READY;
		ret = conn->id != NULL ? get_ready(conn) : -ECONNRESET;
	} else if (conn->phase == VERBS_CONN_READY) {
		ret = (orders & VERBS_ORDER_PROCEED) != 0 ? proceed(conn) : -EINVAL;
	} else if ((orders & VERBS_ORDER_GIVE_UP) != 0 && conn->phase == VERBS_CONN_OPEN) {
		ret = -ETIMEDOUT;
	} else if ((orders & VERBS_ORDER_DISCONNECT) != 0 && conn->phase == VERBS_CONN_OPEN) {
		conn->phase = VERBS_CONN_CLOSING;
		start_timeout(conn);
		if (rdma_disconnect(conn->id) != 0)
			end(conn, 0);
	}
	if (ret != 0)
		end(conn, ret);
}

static int
take_reply(struct verbs_conn *conn, const struct rdma_cm_event *event)
{
	verbs_conn_note_offer(conn, event);
	conn->learned.reject_reason = 0;
	conn->owes_rtu = event->event == RDMA_CM_EVENT_CONNECT_RESPONSE;
	if (conn->is_lookup) {
		conn->learned.peer_qp_num = event->param.ud.qp_num;
		conn->learned.peer_qkey = event->param.ud.qkey;
	}
	return get_ready(conn);
}

/* The kernel keeps from us the MTU that the peer would take, so we try each lower one. */
static int
ask_for_lower_mtu(struct verbs_conn *conn)
{
	verbs_conn_hang_up(conn);
	conn->attr.mtu /= 2;
	return resolve(conn);
}

static int
take_rejection(struct verbs_conn *conn, const struct rdma_cm_event *event)
{
	int reason = event->status;

	rte_rdma_pmd_conn_data_set(&conn->learned, event->param.conn.private_data,
				   event->param.conn.private_data_len);
	conn->learned.reject_reason = (uint16_t)RTE_MAX(reason, 0);
	if (conn->phase != VERBS_CONN_ASKING)
		return -ECONNRESET;
	/* iWARP has no reasons, but only an application adds data. */
	if (reason < 0)
		return conn->learned.private_data_len != 0 ? -ECONNABORTED : -ECONNREFUSED;
	if (reason == (conn->is_lookup ? LOOKUP_UNSUPPORTED : REJECT_INVALID_SERVICE_ID))
		return -ECONNREFUSED;
	if (reason == (conn->is_lookup ? LOOKUP_REJECTED : REJECT_BY_CONSUMER))
		return -ECONNABORTED;
	if (reason == REJECT_INVALID_MTU && conn->attr.mtu > MIN_MTU)
		return ask_for_lower_mtu(conn);
	if (conn->is_lookup || reason != REJECT_STALE_CONNECTION ||
	    verbs_cm_now_ms() + STALE_PAUSE_MS >= conn->give_up_ms)
		return -EPROTO;
	/* The peer has yet to finish with this QP's last connection. */
	verbs_conn_hang_up(conn);
	conn->phase = VERBS_CONN_PAUSED;
	verbs_conn_wake_at(conn, verbs_cm_now_ms() + STALE_PAUSE_MS);
	return 0;
}

static int
take_disconnect(struct verbs_conn *conn, int status)
{
	/* It overtook the RTU, or that was lost. */
	if (conn->phase == VERBS_CONN_REPLIED)
		succeed(conn);
	if (conn->phase < VERBS_CONN_OPEN)
		return -ECONNRESET;
	/* Both ends must call it; ours sends the DREP, which says that the QP has stopped. */
	if (conn->phase == VERBS_CONN_OPEN) {
		verbs_conn_stop_qp(conn);
		rdma_disconnect(conn->id);
	}
	end(conn, RTE_MIN(status, 0));
	return 0;
}

/* Returns the error that ends the connection, or 0. */
static int
follow_event(struct verbs_conn *conn, const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		verbs_conn_note_ends(conn);
		return verbs_conn_resolve_route(conn);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		if (verbs_conn_take_route(conn))
			return ask(conn);
		verbs_conn_hang_up(conn);
		return resolve(conn);
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		/* So the kernel also reports a lookup's answer whose Q_Key it dislikes. */
		if (conn->phase != VERBS_CONN_RESOLVING)
			return -EPROTO;
		return event->status == -ENETUNREACH || event->status == -ENODEV ? -ENETUNREACH :
										   -EHOSTUNREACH;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
	case RDMA_CM_EVENT_ESTABLISHED:
		if (conn->phase == VERBS_CONN_ASKING)
			return take_reply(conn, event);
		if (conn->phase == VERBS_CONN_REPLIED)
			succeed(conn);
		return 0;
	case RDMA_CM_EVENT_REJECTED:
		return take_rejection(conn, event);
	case RDMA_CM_EVENT_UNREACHABLE:
		return event->status > 0 ? take_rejection(conn, event) : -ETIMEDOUT;
	case RDMA_CM_EVENT_CONNECT_ERROR:
		return conn->is_passive ? -ECONNRESET : -EPROTO;
	case RDMA_CM_EVENT_DISCONNECTED:
		return take_disconnect(conn, event->status);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return -ENODEV;
	default:
		return 0;
	}
}

void
verbs_conn_take_event(struct verbs_conn *conn, const struct rdma_cm_event *event)
{
	int ret;

	/* Whatever ails a request shows when it is checked or answered. */
	if (conn->phase == VERBS_CONN_WAITING || conn->phase == VERBS_CONN_OFFERED)
		return;
	ret = follow_event(conn, event);
	if (ret != 0)
		end(conn, ret);
}

void
verbs_conn_expire(struct verbs_conn *conn)
{
	int ret = conn->phase == VERBS_CONN_RESOLVING ? -EHOSTUNREACH : -ETIMEDOUT;

	if (conn->phase == VERBS_CONN_OFFERED) {
		verbs_request_check(conn);
		return;
	}
	if (conn->phase == VERBS_CONN_PAUSED)
		ret = resolve(conn);
	else if (conn->phase == VERBS_CONN_REPLIED)
		ret = check_without_rtu(conn);
	if (ret != 0)
		end(conn, ret);
}
