/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Finds dead peers, as the worker. A peer that has been silent for at most a third of its timeout
 * gets a probe, and has half the timeout to answer.
 */

#include <rte_cycles.h>

#include "cm/conn.h"

#define LOOKS_PER_POLL 16

static uint64_t
timeout_of(const struct verbs_conn *conn)
{
	return rte_get_timer_hz() / MS_PER_S * conn->peer_timeout_ms;
}

/* From a sixth of the timeout to a third, so that probes do not come in step. */
static uint64_t
some_pause(const struct verbs_conn *conn)
{
	const uint64_t least = timeout_of(conn) / 6;
	uint8_t share;

	rte_rdma_pmd_random(&share, sizeof(share));
	return least + least / UINT8_MAX * share;
}

/*
 * Returns when to look again, or 0 if the peer is gone. Requests that are under way are left to
 * the device's retries: one that a live peer is not ready for looks the same to us.
 */
static uint64_t
look_at(const struct verbs_conn *conn, struct verbs_qp *qp, uint64_t now)
{
	struct verbs_cq *send_cq = verbs_cq_of(qp->base.send_cq);
	const uint64_t timeout = timeout_of(conn);
	const uint64_t soon = now + timeout / 16;
	/* The answer may be waiting in the device's CQ. */
	const bool is_sure = !qp->is_probing || verbs_cq_reap_all(send_cq, false);
	/* Such a CQ lets a sleeper learn of traffic long after it came. */
	const bool hears_late = send_cq->arm == VERBS_ARMED_SOLICITED ||
				verbs_cq_of(qp->base.recv_cq)->arm == VERBS_ARMED_SOLICITED;
	const uint64_t give_up_at = RTE_MAX(qp->heard_at, qp->probed_at) + timeout / 2;

	if (qp->ran_out_of_retries)
		return 0;
	if (conn->peer_timeout_ms == RTE_RDMA_PEER_TIMEOUT_NEVER)
		return VERBS_NEVER;
	if (qp->base.state == RTE_RDMA_QP_ERR)
		return now < give_up_at ? give_up_at : 0;
	if (qp->is_probing && now < give_up_at)
		return RTE_MIN(give_up_at, now + some_pause(conn));
	if (qp->is_probing)
		return is_sure ? 0 : soon;
	if (!conn->peer_takes_probes)
		return now + some_pause(conn);
	if (now - qp->heard_at < timeout / 6 && !hears_late)
		return qp->heard_at + some_pause(conn);
	if (qp->sq.retired != qp->sq.taken)
		return soon;
	qp->is_probing = true;
	qp->probed_at = now;
	qp->notice.worker->dev->path->probe_post(qp);
	return now + some_pause(conn);
}

static void
give_up(struct verbs_conn *conn, struct verbs_qp *qp)
{
	verbs_watch_stop(qp);
	__atomic_store_n(&qp->stopped_by_cm, true, __ATOMIC_RELAXED);
	verbs_qp_fail(qp, RTE_RDMA_FLUSHED);
	/* The CM thread may be ending it too. */
	verbs_notice_close(&conn->notice);
	rte_rdma_pmd_conn_report(&conn->base, RTE_RDMA_EVENT_DISCONNECTED, -ETIMEDOUT);
	verbs_conn_order(conn, VERBS_ORDER_GIVE_UP);
}

int
verbs_watches_run(struct verbs_worker *worker)
{
	int count = 0;

	for (; count < LOOKS_PER_POLL && verbs_timers_next(&worker->watches) <= worker->now;
	     count++) {
		struct verbs_qp *qp = container_of(worker->watches.first, struct verbs_qp, watch);
		struct verbs_conn *conn = verbs_conn_of(qp->base.conn);
		/* The peer's time counts from the probe, however long this poll has taken. */
		const uint64_t next = look_at(conn, qp, worker->now = rte_get_timer_cycles());

		if (next != 0)
			verbs_timer_set(&worker->watches, &qp->watch, next);
		else
			give_up(conn, qp);
	}
	return count;
}

void
verbs_watch_start(struct verbs_conn *conn)
{
	struct verbs_qp *qp = verbs_qp_of(conn->base.qp);
	struct verbs_worker *worker = qp->notice.worker;

	verbs_qp_hear(qp, worker);
	verbs_timer_set(&worker->watches, &qp->watch,
			qp->ran_out_of_retries ? 0 : worker->now + some_pause(conn));
}

void
verbs_watch_stop(struct verbs_qp *qp)
{
	verbs_timer_cancel(&qp->notice.worker->watches, &qp->watch);
}
