/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_RQ_H
#define VERBS_RQ_H

/* Receive queues, a QP's own and shared ones. */

#include "base/cq.h"
#include "base/records.h"

struct verbs_rq {
	struct verbs_queue queue;
	/*
	 * A shared queue's receives finish in any order. This ring has its slots in the order of
	 * their next use, and one is always free. NULL on a QP's own queue.
	 */
	uint32_t *slots;
	struct verbs_worker *worker;
	struct verbs_qp *qp; /* Whose own queue it is, or NULL. */
	struct ibv_srq *srq; /* Or which shared one. */
	struct rte_mempool *pool;
	uint8_t max_pieces;
	bool is_hungry;
	TAILQ_ENTRY(verbs_rq) link;
};

struct verbs_srq {
	struct rte_rdma_srq base;
	struct verbs_rq rq;
	struct verbs_notice notice;
	LIST_ENTRY(verbs_srq) link; /* Among the worker's. */
	LIST_ENTRY(verbs_srq) dev_link;
};

static inline struct verbs_srq *
verbs_srq_of(struct rte_rdma_srq *base)
{
	return container_of(base, struct verbs_srq, base);
}

/* These run as the worker, or on its holder's thread. */

/* The record of the receive that is posted as number `count`. */
static inline uint32_t
verbs_rq_index(const struct verbs_rq *rq, uint32_t count)
{
	return rq->slots != NULL ? rq->slots[count & rq->queue.mask] : count;
}

/* Is that a receive which the device may complete now? Not if we have flushed it ourselves. */
static inline bool
verbs_rq_awaits(const struct verbs_rq *rq, uint32_t index)
{
	if (rq->slots != NULL)
		return verbs_record_at(&rq->queue, index)->in_use;
	return index == rq->queue.retired && index != rq->queue.posted;
}

static inline void
verbs_rq_release(struct verbs_rq *rq, uint32_t index)
{
	if (rq->slots != NULL) {
		verbs_record_at(&rq->queue, index)->in_use = false;
		rq->slots[rq->queue.retired & rq->queue.mask] = index;
	}
	rq->queue.retired++;
}

/* Put a pool's queue on the worker's list of those to fill, or take it off. */
static inline void
verbs_rq_set_hungry(struct verbs_rq *rq, bool hungry)
{
	if (rq->pool == NULL || rq->is_hungry == hungry)
		return;
	rq->is_hungry = hungry;
	if (hungry)
		TAILQ_INSERT_TAIL(&rq->worker->hungry, rq, link);
	else
		TAILQ_REMOVE(&rq->worker->hungry, rq, link);
}

#endif /* VERBS_RQ_H */
