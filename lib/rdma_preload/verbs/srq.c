/* SPDX-License-Identifier: BSD-3-Clause */

/* Shared receive queues. */

#include "verbs/verbs.h"

struct ibv_srq *
ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
	struct ibv_srq_attr *attr = &srq_init_attr->attr;
	struct rte_rdma_srq_conf conf = {
		.depth = attr->max_wr,
		.max_sges = RTE_MAX(attr->max_sge, 1U),
	};
	struct preload_srq *srq;

	if (conf.depth == 0 || conf.depth > PRELOAD_MAX_WR || conf.max_sges > PRELOAD_MAX_SGE)
		return preload_fail(EINVAL);
	PRELOAD_LOCK_OPEN(pd->context, NULL);
	conf.pd = PRELOAD_OF(pd, pd)->rte;
	conf.user = srq = calloc(1, sizeof(*srq));
	if (srq == NULL)
		return NULL;
	srq->lane = preload_lane_pick(PRELOAD_SRQ);
	PRELOAD_LOCK_LANE(srq->lane, preload_discard(srq, EPERM));
	preload_heap_reserve(preload_queue_size(conf.depth, conf.max_sges, 0));
	srq->rte = rte_rdma_srq_create(srq->lane->worker, &conf);
	if (srq->rte == NULL)
		return preload_discard(srq, preload_creation_error());
	srq->lane->nb_queues[PRELOAD_SRQ]++;
	srq->verbs = (struct ibv_srq){pd->context, srq_init_attr->srq_context, pd};
	pthread_mutex_init(&srq->verbs.mutex, NULL);
	pthread_cond_init(&srq->verbs.cond, NULL);
	attr->max_sge = conf.max_sges;
	srq->attr = (struct ibv_srq_attr){conf.depth, conf.max_sges};
	return preload_object_publish(pd->context, srq);
}

static struct ibv_srq *
create_srq_ex(struct ibv_context *context __rte_unused, struct ibv_srq_init_attr_ex *attr)
{
	struct ibv_srq_init_attr basic = {attr->srq_context, attr->attr};
	struct ibv_srq *srq;

	if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) != 0 && attr->srq_type != IBV_SRQT_BASIC)
		return preload_fail(EOPNOTSUPP);
	if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) == 0 || attr->pd == NULL)
		return preload_fail(EINVAL);
	srq = ibv_create_srq(attr->pd, &basic);
	attr->attr = basic.attr;
	return srq;
}

static int
retire(struct preload_srq *srq)
{
	int ret;

	PRELOAD_LOCK(EPERM);
	PRELOAD_LOCK_LANE(srq->lane, EPERM);
	ret = preload_is_open(srq->verbs.context) ? rte_rdma_srq_destroy(srq->rte) : 0;
	if (ret != 0)
		return -ret;
	srq->lane->nb_queues[PRELOAD_SRQ]--;
	preload_events_withdraw(srq->verbs.context, srq);
	return 0;
}

int
ibv_destroy_srq(struct ibv_srq *srq)
{
	int error;

	error = retire(PRELOAD_OF(srq, srq));
	if (error != 0)
		return errno = error;
	preload_await_acks(&srq->mutex, &srq->cond, &srq->events_completed,
			   PRELOAD_OF(srq, srq)->nb_events_taken);
	free(PRELOAD_OF(srq, srq)->receipts.all);
	preload_object_release(srq->context, srq);
	return 0;
}

int
ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
	struct preload_srq *ours = PRELOAD_OF(srq, srq);
	int ret;

	if (srq_attr_mask != IBV_SRQ_LIMIT)
		return srq_attr_mask == 0 ? 0 : (errno = EOPNOTSUPP);
	PRELOAD_LOCK_QUEUE(ours, EPERM);
	preload_lane_shield(ours->lane);
	ret = rte_rdma_srq_arm(ours->rte, srq_attr->srq_limit);
	if (ret != 0)
		return errno = -ret;
	ours->attr.srq_limit = srq_attr->srq_limit;
	return 0;
}

int
ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
	PRELOAD_LOCK_LANE(PRELOAD_OF(srq, srq)->lane, EPERM);
	*srq_attr = PRELOAD_OF(srq, srq)->attr;
	return 0;
}

void
preload_srq_ops(struct verbs_context *ops)
{
	ops->create_srq_ex = create_srq_ex;
}
