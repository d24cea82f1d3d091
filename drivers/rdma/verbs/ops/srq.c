/* SPDX-License-Identifier: BSD-3-Clause */

/* Shared receive queues. */

#include <rte_errno.h>

#include "ops/operations.h"

static uint16_t
queue(struct rte_rdma_srq *base, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	if (unlikely(base->has_pool)) {
		rte_errno = EINVAL;
		return 0;
	}
	return verbs_rq_queue(&verbs_srq_of(base)->rq, wrs, nb_wrs);
}

static void
submit(struct rte_rdma_srq *base)
{
	if (unlikely(rte_rdma_pmd_forked))
		rte_rdma_pmd_refuse_child();
	else
		verbs_rq_post(&verbs_srq_of(base)->rq);
}

static void
take_notice(struct verbs_notice *notice, uint32_t events)
{
	struct rte_rdma_srq *base = &container_of(notice, struct verbs_srq, notice)->base;

	if ((events & 1U << IBV_EVENT_SRQ_LIMIT_REACHED) != 0)
		rte_rdma_pmd_event_raise(base->worker, &base->events, RTE_RDMA_EVENT_SRQ_LOW, 0);
}

static int
adopt(void *arg)
{
	struct verbs_srq *srq = arg;

	LIST_INSERT_HEAD(&srq->rq.worker->srqs, srq, link);
	verbs_rq_set_hungry(&srq->rq, true);
	verbs_rqs_feed(srq->rq.worker);
	return 0;
}

int
verbs_srq_create(struct rte_rdma_srq *base, const struct rte_rdma_srq_conf *conf)
{
	struct verbs_worker *worker = verbs_worker_of(base->worker);
	struct verbs_srq *srq = verbs_srq_of(base);
	struct ibv_srq_init_attr attr = {.attr.max_wr = conf->depth};
	int ret;

	srq->notice = (struct verbs_notice){.worker = worker, .handle = take_notice};
	srq->rq = (struct verbs_rq){
		.worker = worker,
		.pool = conf->pool,
		.max_pieces = base->max_sges,
	};
	base->fp = (struct rte_rdma_srq_fp){.queue = queue, .submit = submit};
	ret = verbs_rq_init(&srq->rq, base->pd, conf->depth);
	if (ret != 0)
		return ret;
	attr.attr.max_sge = srq->rq.queue.max_sges;
	srq->rq.srq = ibv_create_srq(verbs_pd_of(base->pd), &attr);
	if (srq->rq.srq == NULL)
		ret = verbs_fail(worker->dev, "create an SRQ", errno);
	else if (worker->dev->path->srq_adopt != NULL)
		ret = worker->dev->path->srq_adopt(srq);
	if (ret == 0)
		ret = rte_rdma_pmd_worker_call(base->worker, adopt, srq);
	if (ret != 0) {
		if (srq->rq.srq != NULL)
			ibv_destroy_srq(srq->rq.srq);
		verbs_rq_free(&srq->rq);
		return ret;
	}
	pthread_mutex_lock(&worker->dev->lock);
	LIST_INSERT_HEAD(&worker->dev->srqs, srq, dev_link);
	pthread_mutex_unlock(&worker->dev->lock);
	return 0;
}

/* No QP is left, so the device cannot use the buffers. Some may have gone down with a QP. */
static int
empty(void *arg)
{
	struct verbs_srq *srq = arg;
	struct verbs_queue *records = &srq->rq.queue;
	struct verbs_cq *cq = srq->base.flush_cq != NULL ? verbs_cq_of(srq->base.flush_cq) : NULL;
	uint32_t count = records->taken - records->retired;

	if (cq != NULL && verbs_cq_room(cq, count, true) < count)
		return VERBS_REFUSE(ENOMEM, srq->base.worker->dev->name,
				    "no memory for %u flush completions", count);
	for (uint32_t slot = 0; slot <= records->mask; slot++) {
		if (verbs_record_at(records, slot)->in_use &&
		    verbs_rq_retire(&srq->rq, slot, cq, RTE_RDMA_FLUSHED, RTE_RDMA_OP_RECV, 0) !=
			    NULL)
			verbs_cq_commit(cq);
	}
	verbs_rq_set_hungry(&srq->rq, false);
	LIST_REMOVE(srq, link);
	verbs_notice_close(&srq->notice);
	rte_rdma_pmd_event_withdraw(srq->base.worker, &srq->base.events);
	return 0;
}

int
verbs_srq_destroy(struct rte_rdma_srq *base)
{
	struct verbs_srq *srq = verbs_srq_of(base);
	int ret = rte_rdma_pmd_worker_call(base->worker, empty, srq);

	if (ret != 0)
		return ret;
	pthread_mutex_lock(&srq->rq.worker->dev->lock);
	LIST_REMOVE(srq, dev_link);
	pthread_mutex_unlock(&srq->rq.worker->dev->lock);
	ibv_destroy_srq(srq->rq.srq);
	verbs_rq_free(&srq->rq);
	return 0;
}

int
verbs_srq_arm(struct rte_rdma_srq *base, uint32_t limit)
{
	struct ibv_srq_attr attr = {.srq_limit = limit};
	int error = ibv_modify_srq(verbs_srq_of(base)->rq.srq, &attr, IBV_SRQ_LIMIT);

	return error == 0 ? 0 : verbs_fail(verbs_dev_of(base->worker->dev), "arm an SRQ", error);
}
