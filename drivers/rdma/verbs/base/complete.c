/* SPDX-License-Identifier: BSD-3-Clause */

/* Matches the device's completions with our records, and writes them to the ring. */

#include "base/requests.h"

static void
retire_window_change(struct verbs_qp *qp, const struct verbs_record *record, bool succeeded)
{
	if (succeeded) {
		verbs_mw_changed(&qp->base, record->rkey, record->mr);
		return;
	}
	verbs_mw_unchanged(&qp->base, record->rkey);
	if (record->mr != NULL)
		rte_rdma_pmd_mr_unpin(record->mr);
}

void
verbs_send_retire(struct verbs_qp *qp, enum rte_rdma_status status)
{
	struct verbs_record *record = verbs_record_at(&qp->sq, qp->sq.retired++);
	struct verbs_cq *cq = verbs_cq_of(qp->base.send_cq);
	uint32_t length = status == RTE_RDMA_SUCCESS ? record->length : 0;
	struct rte_mbuf *chain = (record->flags & RTE_RDMA_WR_F_MBUF) != 0 ? record->mbuf : NULL;

	if (unlikely((record->flags & VERBS_RECORD_F_WINDOW) != 0)) {
		retire_window_change(qp, record, status == RTE_RDMA_SUCCESS);
		if (status > RTE_RDMA_FLUSHED)
			status = RTE_RDMA_WINDOW_ERROR;
	} else if (chain != NULL && rte_rdma_pmd_op_fetches(record->opcode)) {
		rte_rdma_pmd_chain_open(chain);
		rte_rdma_pmd_chain_close(chain, length);
	} else if (chain != NULL) {
		rte_pktmbuf_free(chain);
		chain = NULL;
	}
	if (status == RTE_RDMA_SUCCESS && (record->flags & RTE_RDMA_WR_F_SIGNAL) == 0)
		return;
	*verbs_cq_next(cq) = (struct rte_rdma_completion){
		.user = record->user,
		.qp_user = qp->base.events.user,
		.mbuf = chain,
		.qp_num = qp->base.qp_num,
		.length = length,
		.opcode = record->opcode,
		.status = status,
	};
	verbs_cq_commit(cq);
}

static void
note_failure(struct verbs_qp *qp, enum rte_rdma_status status)
{
	qp->notice.worker->nb_errors += status != RTE_RDMA_FLUSHED;
	verbs_qp_fail(qp, status);
}

/* Whether the device could have refused the request before it sent anything. */
static bool
is_suspect(const struct verbs_qp *qp, uint32_t index)
{
	const struct verbs_record *record = verbs_record_at(&qp->sq, index);
	struct verbs_list list;

	if (record->opcode == RTE_RDMA_OP_BIND)
		return verbs_mw_is_tied(qp->notice.worker->dev, record->rkey);
	if (record->opcode == RTE_RDMA_OP_INVALIDATE)
		return record->rkey == 0;
	if ((record->flags & RTE_RDMA_WR_F_INLINE) != 0 || rte_rdma_pmd_op_fetches(record->opcode))
		return false;
	list = verbs_list_at(&qp->sq, index);
	for (const struct ibv_sge *piece = list.sges; piece != list.sges + list.count; piece++) {
		uint32_t lkey = 0;

		if (rte_rdma_pmd_pd_translate(qp->base.pd, piece->addr, &lkey) < piece->length ||
		    lkey != piece->lkey)
			return true;
	}
	return false;
}

/*
 * Linux 6.12's Soft-RoCE flushes the request that it refuses along with the rest. Where a QP has
 * failed with no cause, the first request that can have been the cause gets an error.
 */
static enum rte_rdma_status
status_of_flushed(struct verbs_qp *qp, uint32_t index)
{
	if (rte_rdma_pmd_qp_can(&qp->base, RTE_RDMA_CAPA_EXACT_STATUS))
		return RTE_RDMA_FLUSHED;
	verbs_qp_fail(qp, RTE_RDMA_FLUSHED);
	return qp->owes_event && is_suspect(qp, index) ? RTE_RDMA_DEVICE_ERROR : RTE_RDMA_FLUSHED;
}

void
verbs_send_complete(struct verbs_qp *qp, uint32_t index, enum rte_rdma_status status)
{
	struct verbs_cq *cq = verbs_cq_of(qp->base.send_cq);
	struct verbs_queue *sq = &qp->sq;

	/* We have flushed it ourselves, as the device was late. */
	if (unlikely(index - sq->retired >= sq->posted - sq->retired))
		return;
	while (sq->retired != index) {
		/* A device that skips a signalled request has lost it; our reserve must stretch. */
		bool lost = (verbs_record_at(sq, sq->retired)->flags & RTE_RDMA_WR_F_SIGNAL) != 0;

		if (unlikely(lost) &&
		    verbs_cq_room(cq, VERBS_REAP_BURST + 1, true) <= VERBS_REAP_BURST)
			return;
		verbs_send_retire(qp, lost && status != RTE_RDMA_SUCCESS ? RTE_RDMA_FLUSHED :
									   RTE_RDMA_SUCCESS);
	}
	if (unlikely(status == RTE_RDMA_FLUSHED))
		status = status_of_flushed(qp, index);
	if (status == RTE_RDMA_SUCCESS &&
	    (verbs_record_at(sq, index)->flags & VERBS_RECORD_F_WINDOW) == 0)
		verbs_qp_hear(qp, qp->notice.worker);
	verbs_send_retire(qp, status);
	if (unlikely(status != RTE_RDMA_SUCCESS))
		note_failure(qp, status);
}

void
verbs_recv_complete(struct verbs_qp *qp, uint32_t index, const struct rte_rdma_completion *arrival)
{
	struct verbs_cq *cq = verbs_cq_of(qp->base.recv_cq);
	struct rte_rdma_completion *completion;
	struct verbs_rq *rq = qp->rq;

	if (unlikely(!verbs_rq_awaits(rq, index)))
		return;
	if (unlikely((arrival->flags & RTE_RDMA_COMPLETION_F_INVALIDATED) != 0)) {
		verbs_mw_expect_invalidation(qp->base.pd, arrival->invalidated_rkey);
		verbs_mw_changed(&qp->base, arrival->invalidated_rkey, NULL);
	}
	completion =
		verbs_rq_retire(rq, index, cq, arrival->status, arrival->opcode, arrival->length);
	if (rq->pool != NULL && (rq->qp == NULL || qp->base.state != RTE_RDMA_QP_ERR))
		verbs_rq_set_hungry(rq, true);
	if (completion != NULL) {
		completion->qp_user = qp->base.events.user;
		completion->qp_num = qp->base.qp_num;
		completion->flags = arrival->flags;
		completion->imm = arrival->imm;
		completion->source_qp_num = arrival->source_qp_num;
		completion->lost_packets = arrival->lost_packets;
		completion->timestamp_ns = arrival->timestamp_ns;
		verbs_cq_commit(cq);
	}
	if (unlikely(arrival->status != RTE_RDMA_SUCCESS))
		note_failure(qp, arrival->status);
	else
		verbs_qp_hear(qp, qp->notice.worker);
}
