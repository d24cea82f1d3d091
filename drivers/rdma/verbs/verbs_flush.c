/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Empties a QP in the error state. The device flushes what it has, and gets some time for that; we
 * flush what it never had, and what it keeps.
 */

#include <rte_cycles.h>

#include "verbs_qp.h"

#define PATIENCE_MS 250

void
verbs_qp_enlist_failing(struct verbs_qp *qp)
{
	if (!qp->is_failing)
		TAILQ_INSERT_TAIL(&qp->notice.worker->failing, qp, failing_link);
	qp->is_failing = true;
}

void
verbs_qp_stop(struct verbs_qp *qp)
{
	if (qp->base.state == RTE_RDMA_QP_ERR)
		return;
	qp->awaits_last_wqe = qp->base.srq != NULL && qp->base.state >= RTE_RDMA_QP_RTR &&
			      qp->rq->queue.posted != qp->rq->queue.retired;
	qp->base.state = RTE_RDMA_QP_ERR;
	verbs_recipes_forget(qp);
	qp->give_up_cycles = rte_get_timer_cycles() + rte_get_timer_hz() * PATIENCE_MS / MS_PER_S;
	verbs_rq_set_hungry(&qp->own_rq, false);
	verbs_qp_enlist_failing(qp);
}

static void
report(struct verbs_qp *qp, enum rte_rdma_status status)
{
	if (qp->owes_event)
		rte_rdma_pmd_qp_failed(&qp->base, status);
	qp->owes_event = false;
}

void
verbs_qp_fail(struct verbs_qp *qp, enum rte_rdma_status status)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	if (qp->base.state != RTE_RDMA_QP_ERR && qp->base.state != RTE_RDMA_QP_RESET) {
		verbs_qp_stop(qp);
		qp->owes_event = !__atomic_load_n(&qp->stopped_by_cm, __ATOMIC_SEQ_CST);
		/* A failed send stops only UC's and UD's send queue; a refused post, nothing. */
		ibv_modify_qp(qp->qp, &attr, IBV_QP_STATE);
	}
	if (status == RTE_RDMA_RETRY_EXCEEDED) {
		qp->ran_out_of_retries = true;
		if (qp->watch.link != NULL)
			verbs_timer_set(&qp->notice.worker->watches, &qp->watch, 0);
	}
	if (status != RTE_RDMA_FLUSHED)
		report(qp, status);
}

void
verbs_probe_complete(struct verbs_qp *qp, enum rte_rdma_status status)
{
	if (!qp->is_probing)
		return;
	qp->is_probing = false;
	if (status == RTE_RDMA_SUCCESS) {
		qp->heard_at = RTE_MAX(qp->heard_at, qp->probed_at);
		return;
	}
	verbs_qp_fail(qp, RTE_RDMA_FLUSHED);
	/* The end of the connection tells the application of that. */
	qp->owes_event &= status != RTE_RDMA_RETRY_EXCEEDED;
	verbs_qp_fail(qp, status);
}

void
verbs_qp_take_notice(struct verbs_notice *notice, uint32_t events)
{
	struct verbs_qp *qp = container_of(notice, struct verbs_qp, notice);

	if ((events & 1U << IBV_EVENT_QP_ACCESS_ERR) != 0)
		verbs_qp_fail(qp, RTE_RDMA_REMOTE_ACCESS_ERROR);
	if ((events & 1U << IBV_EVENT_QP_REQ_ERR) != 0)
		verbs_qp_fail(qp, RTE_RDMA_REMOTE_INVALID_REQUEST);
	if ((events & (1U << IBV_EVENT_QP_FATAL | 1U << IBV_EVENT_DEVICE_FATAL)) != 0)
		verbs_qp_fail(qp, RTE_RDMA_DEVICE_ERROR);
	if ((events & 1U << IBV_EVENT_QP_LAST_WQE_REACHED) != 0)
		qp->awaits_last_wqe = false;
}

static bool
flush_sends(struct verbs_qp *qp, bool force)
{
	struct verbs_cq *cq = verbs_cq_of(qp->base.send_cq);
	struct verbs_queue *sq = &qp->sq;

	while (sq->retired != sq->taken && verbs_cq_room(cq, 1, force) != 0) {
		bool refused = qp->was_refused && sq->retired == sq->posted;

		qp->was_refused &= !refused;
		qp->notice.worker->nb_errors += refused;
		sq->posted += sq->retired == sq->posted;
		verbs_send_retire(qp, refused ? RTE_RDMA_DEVICE_ERROR : RTE_RDMA_FLUSHED);
	}
	if (!force)
		verbs_cq_note_overrun(cq);
	return sq->retired == sq->taken;
}

static bool
flush_recvs(struct verbs_qp *qp, bool force)
{
	struct verbs_cq *cq = verbs_cq_of(qp->base.recv_cq);
	struct verbs_queue *queue = &qp->own_rq.queue;

	while (queue->retired != queue->taken && verbs_cq_room(cq, 1, force) != 0) {
		struct rte_rdma_completion *completion = verbs_rq_retire(
			&qp->own_rq, queue->retired, cq, RTE_RDMA_FLUSHED, RTE_RDMA_OP_RECV, 0);

		if (completion == NULL)
			continue;
		completion->qp_user = qp->base.events.user;
		completion->qp_num = qp->base.qp_num;
		verbs_cq_commit(cq);
	}
	queue->posted = queue->retired;
	if (!force)
		verbs_cq_note_overrun(cq);
	return queue->retired == queue->taken;
}

static bool
is_suspended(struct rte_rdma_cq *cq)
{
	return __atomic_load_n(&verbs_cq_of(cq)->nb_suspensions, __ATOMIC_RELAXED) != 0;
}

bool
verbs_qp_flush(struct verbs_qp *qp, bool force)
{
	const struct verbs_queue *recvs = &qp->own_rq.queue;
	bool out_of_time = rte_get_timer_cycles() >= qp->give_up_cycles;
	/* Nothing counts an SRQ's messages that wait in the CQ. Only this thread suspends one. */
	bool may_miss_messages = qp->base.srq != NULL && is_suspended(qp->base.recv_cq);
	bool quiet = verbs_cq_reap_all(verbs_cq_of(qp->base.send_cq), force);
	bool sends_done = false;
	bool recvs_done = false;

	quiet &= verbs_cq_reap_all(verbs_cq_of(qp->base.recv_cq), force);
	out_of_time &= quiet;
	if (qp->sq.retired == qp->sq.posted || out_of_time)
		sends_done = flush_sends(qp, force);
	if (recvs->retired == recvs->posted || out_of_time)
		recvs_done = flush_recvs(qp, force);
	if (out_of_time)
		report(qp, RTE_RDMA_DEVICE_ERROR);
	if (!sends_done || !recvs_done || may_miss_messages ||
	    (!out_of_time && (qp->owes_event || qp->awaits_last_wqe || qp->is_probing)))
		return false;
	qp->is_probing = false;
	if (qp->is_failing)
		TAILQ_REMOVE(&qp->notice.worker->failing, qp, failing_link);
	qp->is_failing = false;
	return true;
}
