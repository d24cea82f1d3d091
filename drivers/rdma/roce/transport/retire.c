/* SPDX-License-Identifier: BSD-3-Clause */

/* Gives requests back to the application, each exactly once and in order. */

#include <rte_mbuf.h>

#include <rte_rdmadev_pmd_mbuf.h>

#include "base/mbufs.h"
#include "transport/roles.h"
#include "wire/burst.h"

static __rte_always_inline void
commit(struct roce_qp *qp, struct roce_cq *cq, struct rte_rdma_completion *completion)
{
	completion->qp_user = qp->user;
	completion->qp_num = qp->qp_num;
	if (unlikely(completion->status > RTE_RDMA_FLUSHED))
		ROCE_COUNT(qp, completion_errors, 1);
	roce_cq_commit(cq);
}

static __rte_always_inline void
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

/* The chains of sends and writes, on their way back to their pools. */
struct spent {
	struct rte_mbuf *mbufs[ROCE_BURST];
	size_t count;
};

static __rte_noinline void
free_spent(struct spent *spent)
{
	roce_mbufs_free(spent->mbufs, spent->count);
	spent->count = 0;
}

/* Give the requests before `end` back, all with one status. Returns false if the CQ is full. */
static __rte_always_inline bool
retire_sends(struct roce_qp *qp, uint32_t end, enum rte_rdma_status status, bool force)
{
	const struct roce_sq sq = qp->sq;
	uint32_t index = sq.retired;
	struct spent spent;

	spent.count = 0;
	for (; index != end; index++) {
		const struct roce_wqe *wqe = roce_sq_at(&sq, index);

		if (likely((wqe->work.flags & (RTE_RDMA_WR_F_SIGNAL | RTE_RDMA_WR_F_MBUF)) == 0) &&
		    status == RTE_RDMA_SUCCESS)
			continue;
		if ((wqe->work.flags & RTE_RDMA_WR_F_SIGNAL) != 0 || status != RTE_RDMA_SUCCESS) {
			if (!force && !roce_cq_admits(qp->send_cq))
				break;
			complete_send(qp, wqe, status);
		}
		if (wqe->work.layout == ROCE_CHAIN && !roce_wqe_fetches(wqe)) {
			spent.mbufs[spent.count++] = wqe->work.mbuf;
			if (spent.count == RTE_DIM(spent.mbufs))
				free_spent(&spent);
		}
	}
	qp->sq.retired = index;
	if (spent.count != 0)
		free_spent(&spent);
	return index == end;
}

static bool
flush_sends(struct roce_qp *qp, bool force)
{
	struct roce_sq *sq = &qp->sq;

	if (!retire_sends(qp, sq->acked, RTE_RDMA_SUCCESS, force))
		return false;
	sq->sent = sq->posted;
	for (; sq->acked != sq->posted; sq->acked++) {
		if (!retire_sends(qp, sq->acked + 1, qp->requester.failure, force))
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

static __rte_noinline bool
retire_in_error(struct roce_qp *qp)
{
	bool sends_done;

	/* On a shared CQ, the completion that names the cause comes before the flushes. */
	if (qp->responder.recv_failure != RTE_RDMA_FLUSHED && !flush_recvs(qp, false) &&
	    qp->send_cq == qp->recv_cq)
		return false;
	sends_done = flush_sends(qp, false);
	return flush_recvs(qp, false) && sends_done;
}

bool
roce_qp_retire_some(struct roce_qp *qp)
{
	if (unlikely(qp->state == RTE_RDMA_QP_ERR))
		return retire_in_error(qp);
	return retire_sends(qp, qp->sq.acked, RTE_RDMA_SUCCESS, false);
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
