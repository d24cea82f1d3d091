/* SPDX-License-Identifier: BSD-3-Clause */

/* The worker's half of a connection. */

#include <string.h>

#include "cm/conn.h"

bool
verbs_conn_admit(struct verbs_conn *conn)
{
	struct verbs_worker *worker = conn->notice.worker;

	if (worker->nb_conns >= worker->base.conf.max_conns)
		return false;
	worker->nb_conns++;
	return true;
}

static void
hand_back(struct verbs_conn *conn)
{
	verbs_notice_close(&conn->notice);
	verbs_conn_order(conn, VERBS_ORDER_RELEASE);
}

void
verbs_conn_release(struct verbs_conn *conn)
{
	rte_rdma_pmd_conn_unbind(&conn->base);
	conn->notice.worker->nb_conns--;
	hand_back(conn);
}

void
verbs_cm_drop(struct verbs_qp *qp)
{
	verbs_watch_stop(qp);
	if (qp->base.conn != NULL)
		verbs_conn_release(verbs_conn_of(qp->base.conn));
	__atomic_store_n(&qp->stopped_by_cm, false, __ATOMIC_RELAXED);
}

bool
verbs_cm_is_opening(struct verbs_qp *qp)
{
	struct rte_rdma_conn *conn = rte_rdma_qp_conn(&qp->base);

	/* The CM thread's work on the QP comes before the caller's; pairs with report(). */
	return conn != NULL && __atomic_load_n(&verbs_conn_of(conn)->is_opening, __ATOMIC_ACQUIRE);
}

static void
adopt_attr(struct verbs_qp *qp, const struct rte_rdma_qp_attr *attr, enum rte_rdma_qp_state state)
{
	struct rte_rdma_path path =
		qp->base.type == RTE_RDMA_QP_UD ? qp->base.attr.path : attr->path;

	qp->base.attr = *attr;
	qp->base.attr.path = path;
	qp->base.state = (uint8_t)state;
	verbs_rq_set_hungry(&qp->own_rq, true);
	verbs_rqs_feed(qp->notice.worker);
}

void
verbs_conn_bind(struct verbs_conn *conn, const struct rte_rdma_conn_call *call)
{
	struct verbs_qp *qp = verbs_qp_of(call->qp);

	verbs_cm_drop(qp);
	if (qp->base.state == RTE_RDMA_QP_RESET)
		adopt_attr(qp, &call->attr, RTE_RDMA_QP_INIT);
	conn->qp = qp;
	conn->qp_num = qp->base.qp_num;
	conn->has_srq = qp->base.srq != NULL;
	conn->attr = call->attr;
	if (qp->base.state == RTE_RDMA_QP_RTS)
		conn->attr.send_psn = qp->base.attr.send_psn;
	conn->rnr_retry_for_peer = call->attr.rnr_retry;
	conn->timeout_ms = call->conf.timeout_ms;
	conn->peer_timeout_ms = call->conf.peer_timeout_ms;
	conn->data_length = (uint8_t)call->conf.private_data_len;
	if (conn->data_length != 0)
		memcpy(conn->data, call->conf.private_data, conn->data_length);
	conn->is_opening = true;
	rte_rdma_pmd_conn_bind(&conn->base, call);
	verbs_conn_order(conn, conn->is_passive ? VERBS_ORDER_ACCEPT : VERBS_ORDER_CONNECT);
}

static void
take_request(struct verbs_conn *request, bool abandoned)
{
	struct rte_rdma_backlog *backlog =
		__atomic_exchange_n(&request->offered_to, NULL, __ATOMIC_RELAXED);

	if (backlog != NULL && !abandoned && verbs_conn_admit(request))
		rte_rdma_pmd_conn_request(&request->base, backlog, 0);
	else
		hand_back(request);
}

static void
take_readiness(struct verbs_conn *conn)
{
	struct verbs_qp *qp = verbs_qp_of(conn->base.qp);
	bool usable = qp->base.state != RTE_RDMA_QP_ERR;

	if (usable)
		adopt_attr(qp, &conn->attr, RTE_RDMA_QP_RTS);
	verbs_conn_order(conn, usable ? VERBS_ORDER_PROCEED : VERBS_ORDER_ABORT);
}

static void
report(struct verbs_conn *conn, enum rte_rdma_event_type outcome, int32_t status)
{
	struct verbs_qp *qp = verbs_qp_of(conn->base.qp);

	if (outcome != RTE_RDMA_EVENT_CONNECTED) {
		verbs_watch_stop(qp);
		verbs_qp_stop(qp);
	} else if (!conn->is_lookup) {
		verbs_watch_start(conn);
	}
	__atomic_store_n(&conn->is_opening, false, __ATOMIC_RELEASE);
	rte_rdma_pmd_conn_report(&conn->base, outcome, status);
}

static void
take_news(struct verbs_notice *notice, uint32_t news)
{
	struct verbs_conn *conn = container_of(notice, struct verbs_conn, notice);
	int32_t status;

	rte_spinlock_lock(&conn->cm->mail_lock);
	conn->shown = conn->told;
	status = conn->told_status;
	rte_spinlock_unlock(&conn->cm->mail_lock);
	if ((news & VERBS_NEWS_REQUEST) != 0) {
		take_request(conn, (news & VERBS_NEWS_ABANDONED) != 0);
		return;
	}
	if (rte_rdma_pmd_conn_is_request(&conn->base)) {
		if (rte_rdma_pmd_conn_retract(&conn->base))
			verbs_conn_release(conn);
		return;
	}
	if ((news & VERBS_NEWS_FAILED) != 0)
		report(conn, RTE_RDMA_EVENT_CONNECT_FAILED, status);
	else if ((news & VERBS_NEWS_READY) != 0)
		take_readiness(conn);
	if ((news & VERBS_NEWS_CONNECTED) != 0)
		report(conn, RTE_RDMA_EVENT_CONNECTED, 0);
	if ((news & VERBS_NEWS_DISCONNECTED) != 0)
		report(conn, RTE_RDMA_EVENT_DISCONNECTED, status);
}

void
verbs_conn_assign(struct verbs_conn *conn, struct rte_rdma_worker *worker)
{
	TAILQ_INSERT_TAIL(&conn->cm->conns[worker->index], conn, link);
	conn->base.worker = worker;
	conn->base.info = &conn->shown;
	conn->notice =
		(struct verbs_notice){.worker = verbs_worker_of(worker), .handle = take_news};
}
