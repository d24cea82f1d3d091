/* SPDX-License-Identifier: BSD-3-Clause */

/* The ways in which a connection ends, at either end (12.9.7, 12.10.8). */

#include <errno.h>

#include "cm/roles.h"

void
roce_cm_end(struct roce_cm *cm, struct roce_cm_conn *conn, int32_t status, uint64_t now_ns)
{
	const struct roce_cm_hooks *hooks = cm->conf.hooks;
	enum roce_cm_state was = conn->state;

	roce_cm_enter_time_wait(cm, conn, now_ns);
	if (!conn->owned) {
		roce_cm_make_spare(cm, conn);
	} else if (was == ROCE_CM_REQ_RECEIVED) {
		if (hooks->retract(cm, conn))
			roce_cm_disown(cm, conn);
	} else if (!conn->is_reported) {
		hooks->stop_qp(cm, conn);
		if (was == ROCE_CM_ESTABLISHED || was == ROCE_CM_DREQ_SENT)
			hooks->report(cm, conn, RTE_RDMA_EVENT_DISCONNECTED, status);
		else
			hooks->report(cm, conn, RTE_RDMA_EVENT_CONNECT_FAILED, status);
	}
}

/* SIDR has no message for giving up, but a repeated lookup must get some answer. */
static void
send_abort(struct roce_cm *cm, struct roce_cm_conn *conn, uint16_t reason)
{
	bool answers_req = conn->state == ROCE_CM_REQ_RECEIVED || conn->state == ROCE_CM_MTU_WAIT;

	conn->data_length = 0;
	conn->reason = conn->is_lookup ? ROCE_CM_SIDR_NO_QP : reason;
	if (!conn->is_lookup)
		roce_cm_send_verdict(cm, conn,
				     answers_req ? ROCE_CM_ABOUT_REQ : ROCE_CM_ABOUT_OTHER);
}

void
roce_cm_abort(struct roce_cm *cm, struct roce_cm_conn *conn, uint16_t reason, int32_t status,
	      uint64_t now_ns)
{
	send_abort(cm, conn, reason);
	roce_cm_end(cm, conn, status, now_ns);
}

static void
begin_closing(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	roce_cm_unindex(cm, conn, ROCE_CM_BY_REMOTE_QP);
	roce_cm_begin_exchange(cm, conn, ROCE_CM_DREQ_SENT, now_ns);
}

void
roce_cm_disconnect(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	if (conn->state != ROCE_CM_ESTABLISHED)
		return;
	cm->conf.hooks->stop_qp(cm, conn);
	begin_closing(cm, conn, now_ns);
}

void
roce_cm_end_lost(struct roce_cm *cm, struct roce_cm_conn *conn, int32_t status, uint64_t now_ns)
{
	cm->conf.counters->dead_peers++;
	roce_cm_disconnect(cm, conn, now_ns);
	conn->is_reported = true;
	cm->conf.hooks->report(cm, conn, RTE_RDMA_EVENT_DISCONNECTED, status);
}

void
roce_cm_release(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	if (conn->state == ROCE_CM_REQ_RECEIVED) {
		roce_cm_reject(cm, conn, NULL, 0, now_ns);
		return;
	}
	if (conn->state == ROCE_CM_ESTABLISHED) {
		begin_closing(cm, conn, now_ns);
	} else if (conn->state != ROCE_CM_DREQ_SENT && conn->state != ROCE_CM_TIME_WAIT) {
		/* Linux finds a request by the sender's ID only if the reason is a timeout. */
		send_abort(cm, conn, conn->is_passive ? ROCE_CM_REJ_CONSUMER : ROCE_CM_REJ_TIMEOUT);
		roce_cm_enter_time_wait(cm, conn, now_ns);
	}
	roce_cm_disown(cm, conn);
}

/* The peer has forgotten the connection, so one DREQ is enough, and its DREP says nothing. */
void
roce_cm_end_stale(struct roce_cm *cm, struct roce_cm_conn *conn, uint64_t now_ns)
{
	cm->conf.counters->cm_stale++;
	if (conn->state == ROCE_CM_ESTABLISHED)
		roce_cm_send(cm, conn, ROCE_CM_DREQ);
	else
		send_abort(cm, conn, ROCE_CM_REJ_STALE);
	roce_cm_end(cm, conn, -ECONNRESET, now_ns);
}

void
roce_cm_take_dreq(struct roce_cm *cm, struct roce_cm_conn *conn, const struct roce_cm_message *dreq,
		  const struct roce_cm_origin *origin, uint64_t now_ns)
{
	if (dreq->qp_num != conn->qp_num || conn->state == ROCE_CM_REQ_SENT ||
	    conn->state == ROCE_CM_REQ_RECEIVED || conn->state == ROCE_CM_MTU_WAIT) {
		cm->conf.counters->drop_cm_unexpected++;
		return;
	}
	roce_cm_answer_dreq(cm, dreq, origin);
	if (conn->state == ROCE_CM_TIME_WAIT) {
		cm->conf.counters->cm_duplicates++;
		return;
	}
	/* If we still wait for the RTU, it was lost: the peer did connect. */
	roce_cm_heard(cm, conn, now_ns);
	roce_cm_end(cm, conn, 0, now_ns);
}

void
roce_cm_take_rej(struct roce_cm *cm, struct roce_cm_conn *conn, const struct roce_cm_message *rej,
		 uint64_t now_ns)
{
	if (conn->state == ROCE_CM_TIME_WAIT) {
		cm->conf.counters->cm_duplicates++;
	} else if (conn->state == ROCE_CM_REQ_SENT) {
		roce_cm_take_refusal(cm, conn, rej, now_ns);
	} else if (conn->state == ROCE_CM_DREQ_SENT) {
		roce_cm_end(cm, conn, 0, now_ns);
	} else if (conn->state == ROCE_CM_ESTABLISHED && rej->subject == ROCE_CM_ABOUT_REQ) {
		/* It answers a copy of the REQ, and the REP has overtaken it. */
		cm->conf.counters->drop_cm_unexpected++;
	} else if (conn->state == ROCE_CM_REP_SENT && rej->reason == ROCE_CM_REJ_STALE) {
		/* Linux has our QP in time-wait, and takes a later copy of the REP. */
		conn->info.reject_reason = rej->reason;
		conn->failure = -ECONNRESET;
	} else {
		conn->info.reject_reason = rej->reason;
		roce_cm_end(cm, conn, -ECONNRESET, now_ns);
	}
}
