/* SPDX-License-Identifier: BSD-3-Clause */

/* Checks, records and gives back any receive, the application's or a pool's. */

#include <rte_errno.h>
#include <rte_malloc.h>

#include "base/fast_post.h"

int
verbs_rq_init(struct verbs_rq *rq, const struct rte_rdma_pd *pd, uint32_t depth)
{
	const struct rte_rdma_worker *worker = &rq->worker->base;
	bool shared = rq->qp == NULL;
	int ret = verbs_queue_init(&rq->queue, worker, pd, depth, depth + shared, rq->max_pieces);

	if (ret != 0 || !shared)
		return ret;
	rq->slots = rte_calloc_socket("verbs_rq", (size_t)rq->queue.mask + 1, sizeof(*rq->slots), 0,
				      worker->conf.socket_id);
	if (rq->slots == NULL) {
		verbs_queue_free(&rq->queue);
		return VERBS_REFUSE(ENOMEM, worker->dev->name, "no memory for a queue of %u",
				    depth);
	}
	for (uint32_t slot = 0; slot <= rq->queue.mask; slot++)
		rq->slots[slot] = slot;
	return 0;
}

void
verbs_rq_free(struct verbs_rq *rq)
{
	rte_free(rq->slots);
	verbs_queue_free(&rq->queue);
}

static __rte_always_inline bool
take_fast(struct verbs_rq *rq, const struct rte_rdma_recv_wr *wr)
{
	struct verbs_record *record;
	struct rte_rdma_pmd_span span;

	if (!verbs_recv_has_one_buffer(wr))
		return false;
	span = verbs_span_find(&rq->queue, wr->addr, wr->lkey);
	if (!rte_rdma_pmd_span_holds(&span, wr->addr, wr->length))
		return false;
	record = verbs_record_at(&rq->queue, verbs_rq_index(rq, rq->queue.taken++));
	verbs_fast_recv_record(record, wr, span.lkey);
	record->in_use = true;
	return true;
}

static int
take(struct verbs_rq *rq, const struct rte_rdma_recv_wr *wr, uint32_t length)
{
	struct verbs_queue *queue = &rq->queue;
	uint32_t index = verbs_rq_index(rq, queue->taken);
	struct verbs_list list = {verbs_sges_at(queue, index), 0, queue->max_sges};
	int error;

	if (wr->flags != 0)
		error = verbs_list_add_chain(&list, queue->pd, wr->mbuf, length, true);
	else if (wr->nb_sges != 0)
		error = verbs_list_add_sges(&list, queue->pd, wr->sges, wr->nb_sges);
	else
		error = verbs_list_add(&list, queue->pd, wr->addr, length, wr->lkey);
	if (unlikely(error != 0))
		return error;
	*verbs_record_at(queue, index) = (struct verbs_record){
		.user = wr->user,
		.mbuf = wr->mbuf,
		.flags = wr->flags,
		.nb_sges = (uint8_t)list.count,
		.in_use = true,
	};
	queue->taken++;
	return 0;
}

static __rte_noinline int
check_and_take(struct verbs_rq *rq, const struct rte_rdma_recv_wr *wr)
{
	uint32_t length = 0;
	int error = rte_rdma_pmd_recv_check(rq->queue.pd, rq->max_pieces, wr, &length);

	return error != 0 ? error : take(rq, wr, length);
}

uint16_t
verbs_rq_queue(struct verbs_rq *rq, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	for (uint16_t count = 0; count < nb_wrs; count++) {
		int error = 0;

		if (unlikely(verbs_queue_room(&rq->queue) == 0))
			error = ENOSPC;
		else if (!take_fast(rq, &wrs[count]))
			error = check_and_take(rq, &wrs[count]);
		if (unlikely(error != 0)) {
			rte_errno = error;
			return count;
		}
	}
	return nb_wrs;
}

/* What a shared queue's device refuses waits for the next flush, or for the queue's end. */
void
verbs_rq_post(struct verbs_rq *rq)
{
	if (rq->queue.posted == rq->queue.taken)
		return;
	if (rq->qp != NULL && unlikely(rq->qp->base.state == RTE_RDMA_QP_ERR))
		verbs_qp_enlist_failing(rq->qp);
	else if (unlikely(!rq->worker->dev->path->rq_post(rq)) && rq->qp != NULL)
		verbs_qp_fail(rq->qp, RTE_RDMA_DEVICE_ERROR);
}

uint16_t
verbs_post_recv(struct rte_rdma_qp *base, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	struct verbs_rq *rq = &verbs_qp_of(base)->own_rq;
	uint16_t count;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	if (unlikely(!rte_rdma_pmd_qp_takes_recvs(base))) {
		rte_errno = EINVAL;
		return 0;
	}
	count = verbs_rq_queue(rq, wrs, nb_wrs);
	verbs_rq_post(rq);
	return count;
}

/* The device cannot ask for more in mid-message, so each receive gets the longest chain. */
static bool
take_chain(struct verbs_rq *rq)
{
	struct rte_mbuf *segments[UINT8_MAX];
	struct rte_rdma_recv_wr wr = {.flags = RTE_RDMA_WR_F_MBUF};

	if (rte_pktmbuf_alloc_bulk(rq->pool, segments, rq->max_pieces) != 0)
		return false;
	for (uint8_t i = 1; i < rq->max_pieces; i++)
		segments[i - 1]->next = segments[i];
	wr.mbuf = segments[0];
	wr.mbuf->nb_segs = rq->max_pieces;
	if (take(rq, &wr, UINT32_MAX) == 0)
		return true;
	rte_pktmbuf_free(wr.mbuf);
	return false;
}

void
verbs_rqs_feed(struct verbs_worker *worker)
{
	for (struct verbs_rq *rq = TAILQ_FIRST(&worker->hungry), *next; rq != NULL; rq = next) {
		next = TAILQ_NEXT(rq, link);
		while (verbs_queue_room(&rq->queue) != 0 && take_chain(rq))
			;
		verbs_rq_set_hungry(rq, verbs_queue_room(&rq->queue) != 0);
		verbs_rq_post(rq);
	}
}

struct rte_rdma_completion *
verbs_rq_retire(struct verbs_rq *rq, uint32_t index, struct verbs_cq *cq,
		enum rte_rdma_status status, uint8_t opcode, uint32_t length)
{
	struct verbs_record *record = verbs_record_at(&rq->queue, index);
	struct rte_mbuf *chain = record->flags != 0 ? record->mbuf : NULL;
	bool is_send = opcode == RTE_RDMA_OP_RECV;
	struct rte_rdma_completion *completion;

	verbs_rq_release(rq, index);
	/* The application never had a chain from a pool, and gets it only for a send. */
	if (cq == NULL || (rq->pool != NULL && (status == RTE_RDMA_FLUSHED || !is_send))) {
		rte_pktmbuf_free(chain);
		if (cq == NULL || status == RTE_RDMA_FLUSHED)
			return NULL;
		chain = NULL;
	}
	if (chain != NULL) {
		rte_rdma_pmd_chain_open(chain);
		rte_rdma_pmd_chain_close(chain, is_send ? length : 0);
	}
	completion = verbs_cq_next(cq);
	*completion = (struct rte_rdma_completion){
		.user = record->user,
		.mbuf = chain,
		.length = length,
		.opcode = opcode,
		.status = status,
	};
	return completion;
}
