/* SPDX-License-Identifier: BSD-3-Clause */

/* Gives requests back to the application, each exactly once and in order. */

#include <rte_mbuf.h>

#include <rte_rdmadev_pmd_mbuf.h>

#include "transport/roles.h"

static void
commit(struct roce_qp *qp, struct roce_cq *cq, struct rte_rdma_completion *completion)
{
	completion->qp_user = qp->user;
	completion->qp_num = qp->qp_num;
	if (unlikely(completion->status > RTE_RDMA_FLUSHED))
		ROCE_COUNT(qp, completion_errors, 1);
	roce_cq_commit(cq);
}

static void
complete_send(struct roce_qp *qp, const struct roce_wqe *wqe, enum rte_rdma_status status)
{
	struct rte_rdma_completion *completion = roce_cq_next(qp->send_cq);
	const struct roce_work *work = &wqe->work;

	*completion = (struct rte_rdma_completion){
		.user = work->user,
		.length = status == RTE_RDMA_SUCCESS ? work->length : 0,
		.opcode = work->opcode,
		.status = status,
	};
	if (work->layout == ROCE_CHAIN && roce_wqe_fetches(wqe)) {
		rte_rdma_pmd_chain_close(work->mbuf, completion->length);
		completion->mbuf = work->mbuf;
	}
	commit(qp, qp->send_cq, completion);
}

static __rte_always_inline bool
retire_send(struct roce_qp *qp, enum rte_rdma_status status, bool force)
{
	const struct roce_wqe *wqe = roce_sq_at(&qp->sq, qp->sq.retired);

	if ((wqe->work.flags & RTE_RDMA_WR_F_SIGNAL) != 0 || status != RTE_RDMA_SUCCESS) {
		if (!force && !roce_cq_admits(qp->send_cq))
			return false;
		complete_send(qp, wqe, status);
	}
	if (wqe->work.layout == ROCE_CHAIN && !roce_wqe_fetches(wqe))
		rte_pktmbuf_free(wqe->work.mbuf);
	qp->sq.retired++;
	return true;
}

static __rte_always_inline bool
retire_successes(struct roce_qp *qp, bool force)
{
	while (qp->sq.retired != qp->sq.acked) {
		if (!retire_send(qp, RTE_RDMA_SUCCESS, force))
			return false;
	}
	return true;
}

static bool
flush_sends(struct roce_qp *qp, bool force)
{
	struct roce_sq *sq = &qp->sq;

	if (!retire_successes(qp, force))
		return false;
	sq->sent = sq->posted;
	for (; sq->acked != sq->posted; sq->acked++) {
		if (!retire_send(qp, qp->requester.failure, force))
			return false;
		qp->requester.failure = RTE_RDMA_FLUSHED;
	}
	return true;
}

/* Receives that are still in a shared queue stay there. */
static bool
flush_recvs(struct roce_qp *qp, bool force)
{
	struct roce_responder *responder = &qp->responder;
	struct roce_rq *own = &qp->own_rq;

	/* The application never had this chain, so it need not hear of it. */
	if (responder->holds_recv && qp->rq->pool != NULL &&
	    responder->recv_failure == RTE_RDMA_FLUSHED) {
		rte_pktmbuf_free(responder->recv.mbuf);
		roce_recv_release(qp);
	}
	while (responder->holds_recv || own->tail != own->head) {
		const struct roce_work *work = responder->holds_recv ?
						       &responder->recv :
						       &own->ring[own->tail & own->mask];
		uint8_t status = responder->holds_recv ? responder->recv_failure : RTE_RDMA_FLUSHED;

		if (!force && !roce_cq_admits(qp->recv_cq))
			return false;
		commit(qp, qp->recv_cq, roce_recv_completion(qp->recv_cq, work, status, 0));
		roce_recv_release(qp);
	}
	return true;
}

bool
roce_qp_retire(struct roce_qp *qp)
{
	bool sends_done;

	if (likely(qp->state != RTE_RDMA_QP_ERR))
		return retire_successes(qp, false);
	/* On a shared CQ, the completion that names the cause comes before the flushes. */
	if (qp->responder.recv_failure != RTE_RDMA_FLUSHED && !flush_recvs(qp, false) &&
	    qp->send_cq == qp->recv_cq)
		return false;
	sends_done = flush_sends(qp, false);
	return flush_recvs(qp, false) && sends_done;
}

uint32_t
roce_qp_flush_size(const struct roce_qp *qp, const struct roce_cq *cq)
{
	uint32_t size = 0;

	if (cq == qp->send_cq)
		size += roce_sq_count(&qp->sq);
	if (cq == qp->recv_cq)
		size += roce_rq_count(&qp->own_rq) + qp->responder.holds_recv;
	return size;
}

void
roce_qp_flush(struct roce_qp *qp)
{
	flush_sends(qp, true);
	flush_recvs(qp, true);
}
