/* SPDX-License-Identifier: BSD-3-Clause */

/* The end that connects (12.9.7.1), or looks up a UD QP (12.11). */

#include <errno.h>

#include <rte_common.h>

#include <rte_rdmadev_pmd_cm.h>

#include "cm/roles.h"

#define EPHEMERAL_PORTS 0xc000U
#define LONGEST_RESPONSE_TIME 20 /* 4.3 s, as Linux. */

/* A new attempt has a new ID, so that answers to the last one find nothing. */
static void
new_attempt(struct roce_cm *cm, struct roce_cm_conn *conn)
{
	roce_cm_assign_id(cm, conn);
	conn->remote_id = 0;
	conn->transaction_id = (uint64_t)cm->conf.hooks->random(cm) << 32 | conn->local_id;
}

void
roce_cm_connect(struct roce_cm *cm, struct roce_cm_conn *conn, uint16_t port, bool is_lookup,
		const struct roce_cm_offer *offer, uint64_t now_ns)
{
	uint8_t response_time;

	roce_cm_take_offer(conn, offer);
	conn->is_lookup = is_lookup;
	conn->holds_rtu = offer->holds_rtu;
	conn->info.local_addr = conn->attr.path.source;
	conn->info.peer_addr = conn->attr.path.dest;
	conn->info.local_port =
		offer->local_port != 0 ? offer->local_port : EPHEMERAL_PORTS | cm->next_port++;
	conn->info.peer_port = port;
	/* The peer's retries, which the REQ sets, should last as long as we wait. */
	response_time = roce_cm_time_exponent(conn->timeout_ns / (ROCE_CM_MAX_RETRIES + 1));
	response_time = RTE_MIN(response_time, LONGEST_RESPONSE_TIME);
	conn->response_time = RTE_MAX(response_time, ROCE_CM_MIN_RESPONSE_TIME);
	new_attempt(cm, conn);
	roce_cm_begin_exchange(cm, conn, ROCE_CM_REQ_SENT, now_ns);
}

void
roce_cm_unreachable(struct roce_cm *cm, struct roce_cm_conn *conn, int32_t status, uint64_t now_ns)
{
	if (conn->state == ROCE_CM_REQ_SENT)
		roce_cm_end(cm, conn, status, now_ns);
}

static void
take_late_rep(struct roce_cm *cm, struct roce_cm_conn *conn, const struct roce_cm_message *rep)
{
	cm->conf.counters->cm_duplicates++;
	if (conn->state == ROCE_CM_ESTABLISHED) {
		roce_cm_resend(cm, conn);
	} else if (conn->state == ROCE_CM_TIME_WAIT && conn->reason != 0) {
		conn->remote_id = rep->sender_id;
		roce_cm_send_verdict(cm, conn, ROCE_CM_ABOUT_REP);
	}
}

void
roce_cm_take_rep(struct roce_cm *cm, struct roce_cm_conn *conn, const struct roce_cm_message *rep,
		 const struct roce_cm_origin *origin, uint64_t now_ns)
{
	struct roce_cm_conn *stale;

	if (conn->state != ROCE_CM_REQ_SENT) {
		take_late_rep(cm, conn, rep);
		return;
	}
	/* Unlike a REQ, a REP proves by our ID that it is the newer of the two. So it stands. */
	stale = roce_cm_find_qp(cm, rep, origin);
	if (stale != NULL)
		roce_cm_end_stale(cm, stale, now_ns);
	conn->info.reject_reason = 0;
	roce_cm_note_terms(conn, rep);
	roce_cm_agree(conn);
	if (!cm->conf.hooks->start_qp(cm, conn)) {
		roce_cm_abort(cm, conn, ROCE_CM_REJ_CONSUMER, -EINVAL, now_ns);
		return;
	}
	roce_cm_establish(cm, conn, now_ns);
	roce_cm_index(cm, conn, ROCE_CM_BY_REMOTE_QP);
	roce_cm_resend(cm, conn);
	cm->conf.hooks->report(cm, conn, RTE_RDMA_EVENT_CONNECTED, 0);
}

void
roce_cm_confirm(struct roce_cm *cm, struct roce_cm_conn *conn)
{
	if (conn->state != ROCE_CM_ESTABLISHED || !conn->holds_rtu)
		return;
	conn->holds_rtu = false;
	roce_cm_resend(cm, conn);
}

static void
fail(struct roce_cm *cm, struct roce_cm_conn *conn, const struct roce_cm_message *refusal,
     int32_t status, uint64_t now_ns)
{
	conn->info.reject_reason = refusal->reason;
	rte_rdma_pmd_conn_data_set(&conn->info, refusal->data, refusal->data_length);
	/* An earlier copy of the request may have fared better; its REP will get this. */
	conn->reason = ROCE_CM_REJ_TIMEOUT;
	roce_cm_end(cm, conn, status, now_ns);
}

void
roce_cm_take_refusal(struct roce_cm *cm, struct roce_cm_conn *conn,
		     const struct roce_cm_message *rej, uint64_t now_ns)
{
	uint32_t mtu = conn->attr.mtu;

	if (rej->reason == ROCE_CM_REJ_INVALID_MTU && mtu > ROCE_MIN_MTU) {
		conn->attr.mtu = rej->mtu != 0 && rej->mtu < mtu ? rej->mtu : mtu / 2;
		new_attempt(cm, conn);
		roce_cm_resend_later(cm, conn, now_ns);
		roce_cm_send(cm, conn, ROCE_CM_REQ);
	} else if (rej->reason == ROCE_CM_REJ_STALE) {
		/* The peer is closing our QP's last connection, or has it in time-wait. */
		conn->info.reject_reason = rej->reason;
		conn->failure = -EPROTO;
		new_attempt(cm, conn);
		conn->resend_at_ns = RTE_MIN(conn->resend_at_ns, now_ns + conn->gap_ns);
		cm->conf.hooks->schedule(cm, conn);
	} else if (rej->reason == ROCE_CM_REJ_INVALID_SERVICE_ID) {
		fail(cm, conn, rej, -ECONNREFUSED, now_ns);
	} else {
		fail(cm, conn, rej, rej->reason == ROCE_CM_REJ_CONSUMER ? -ECONNABORTED : -EPROTO,
		     now_ns);
	}
}

void
roce_cm_take_sidr_rep(struct roce_cm *cm, struct roce_cm_conn *conn,
		      const struct roce_cm_message *rep, uint64_t now_ns)
{
	if (conn->state != ROCE_CM_REQ_SENT) {
		cm->conf.counters->cm_duplicates++;
	} else if (rep->reason == ROCE_CM_SIDR_UNSUPPORTED) {
		fail(cm, conn, rep, -ECONNREFUSED, now_ns);
	} else if (rep->reason != ROCE_CM_SIDR_OK) {
		fail(cm, conn, rep, rep->reason == ROCE_CM_SIDR_REJECTED ? -ECONNABORTED : -EPROTO,
		     now_ns);
	} else if (!cm->conf.hooks->start_qp(cm, conn)) {
		roce_cm_end(cm, conn, -EINVAL, now_ns);
	} else {
		conn->info.peer_qp_num = rep->qp_num;
		conn->info.peer_qkey = rep->qkey;
		rte_rdma_pmd_conn_data_set(&conn->info, rep->data, rep->data_length);
		roce_cm_enter_time_wait(cm, conn, now_ns);
		cm->conf.hooks->report(cm, conn, RTE_RDMA_EVENT_CONNECTED, 0);
	}
}
