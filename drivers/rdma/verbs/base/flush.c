/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Empties a QP in the error state. The device flushes what it has, and gets some time for that; we
 * flush what it never had, and what it keeps.
 */

#include <rte_cycles.h>

#include "base/requests.h"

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

bool
verbs_qp_flush(struct verbs_qp *qp, bool force)
{
	const struct verbs_data_path *path = qp->notice.worker->dev->path;
	const struct verbs_queue *recvs = &qp->own_rq.queue;
	bool out_of_time = rte_get_timer_cycles() >= qp->give_up_cycles;
	/* Nothing counts an SRQ's messages that wait in the CQ. Only this thread suspends one. */
	bool may_miss_messages =
		qp->base.srq != NULL && verbs_cq_is_suspended(verbs_cq_of(qp->base.recv_cq));
	bool quiet = verbs_cq_reap_all(verbs_cq_of(qp->base.send_cq), force);
	bool sends_done = false;
	bool recvs_done = false;
	bool is_confirming;

	quiet &= verbs_cq_reap_all(verbs_cq_of(qp->base.recv_cq), force);
	is_confirming = path->qp_confirm != NULL && path->qp_confirm(qp);
	out_of_time &= quiet;
	if (qp->sq.retired == qp->sq.posted || out_of_time)
		sends_done = flush_sends(qp, force);
	if (recvs->retired == recvs->posted || out_of_time)
		recvs_done = flush_recvs(qp, force);
	if (out_of_time)
		verbs_qp_report(qp, RTE_RDMA_DEVICE_ERROR);
	if (!sends_done || !recvs_done || may_miss_messages ||
	    (!out_of_time &&
	     (qp->owes_event || qp->awaits_last_wqe || qp->is_probing || is_confirming)))
		return false;
	qp->is_probing = false;
	if (qp->is_failing)
		TAILQ_REMOVE(&qp->notice.worker->failing, qp, failing_link);
	qp->is_failing = false;
	return true;
}
