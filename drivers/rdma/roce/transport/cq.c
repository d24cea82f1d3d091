/* SPDX-License-Identifier: BSD-3-Clause */

/* What a completion queue does off the data path. */

#include <rte_mbuf.h>

#include "transport/cq.h"

void
roce_cq_report_overrun(struct roce_cq *cq)
{
	if (cq->overrun)
		return;
	cq->overrun = true;
	cq->env->counters.cq_overruns++;
	cq->env->event(cq, RTE_RDMA_EVENT_CQ_OVERRUN, 0);
}

void
roce_cq_notify(struct roce_cq *cq, const struct rte_rdma_completion *completion)
{
	if (cq->arm == ROCE_CQ_ARMED_SOLICITED && completion->status == RTE_RDMA_SUCCESS &&
	    (completion->flags & RTE_RDMA_COMPLETION_F_SOLICITED) == 0)
		return;
	cq->arm = ROCE_CQ_UNARMED;
	cq->env->event(cq, RTE_RDMA_EVENT_CQ_NOTIFY, 0);
}

struct rte_rdma_completion *
roce_cq_move(struct roce_cq *cq, struct rte_rdma_completion *ring, uint32_t capacity)
{
	struct rte_rdma_completion *old = cq->ring;

	for (uint32_t i = cq->tail; i != cq->head; i++)
		ring[i & (capacity - 1)] = old[i & (cq->capacity - 1)];
	cq->ring = ring;
	cq->capacity = capacity;
	return old;
}

void
roce_cq_discard(struct roce_cq *cq)
{
	struct rte_rdma_completion completion;

	while (roce_cq_take(cq, &completion, 1) == 1)
		rte_pktmbuf_free(completion.mbuf);
}
