/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_TRANSPORT_CQ_H
#define ROCE_TRANSPORT_CQ_H

/* A ring of completions. When it is full, work is held back and nothing is overwritten. */

#include <stdbool.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

#include "transport/env.h"

enum roce_cq_arm {
	ROCE_CQ_UNARMED,
	ROCE_CQ_ARMED_SOLICITED,
	ROCE_CQ_ARMED,
};

struct roce_cq {
	struct rte_rdma_completion *ring;
	struct roce_env *env;
	uint32_t capacity; /* Of the ring: a power of two. Only forced flushes go beyond depth. */
	uint32_t depth;
	uint32_t head; /* Completions added. */
	uint32_t tail; /* Completions taken. */
	uint8_t arm; /* enum roce_cq_arm */
	bool overrun; /* Work has been held back since the last poll. */
};

static inline uint32_t
roce_cq_count(const struct roce_cq *cq)
{
	return cq->head - cq->tail;
}

void roce_cq_report_overrun(struct roce_cq *cq);

/* Ask when a completion is due: a refusal raises the overrun event. */
static inline bool
roce_cq_admits(struct roce_cq *cq)
{
	if (likely(roce_cq_count(cq) < cq->depth))
		return true;
	roce_cq_report_overrun(cq);
	return false;
}

/* The slot to fill before roce_cq_commit(). */
static inline struct rte_rdma_completion *
roce_cq_next(struct roce_cq *cq)
{
	return &cq->ring[cq->head & (cq->capacity - 1)];
}

/* The one last committed, to which more may be added until the CQ is polled. */
static inline struct rte_rdma_completion *
roce_cq_newest(struct roce_cq *cq)
{
	return &cq->ring[(cq->head - 1) & (cq->capacity - 1)];
}

void roce_cq_notify(struct roce_cq *cq, const struct rte_rdma_completion *completion);

static inline void
roce_cq_commit(struct roce_cq *cq)
{
	if (unlikely(cq->arm != ROCE_CQ_UNARMED))
		roce_cq_notify(cq, roce_cq_next(cq));
	cq->head++;
}

static inline uint16_t
roce_cq_take(struct roce_cq *cq, struct rte_rdma_completion *completions, uint16_t room)
{
	uint32_t count = roce_cq_count(cq) < room ? roce_cq_count(cq) : room;

	for (uint32_t i = 0; i < count; i++)
		completions[i] = cq->ring[(cq->tail + i) & (cq->capacity - 1)];
	cq->tail += count;
	return (uint16_t)count;
}

/* Move to a ring that holds the present completions. Returns the old one. */
struct rte_rdma_completion *roce_cq_move(struct roce_cq *cq, struct rte_rdma_completion *ring,
					 uint32_t capacity);

/* Throw away the completions, and free their mbufs. */
void roce_cq_discard(struct roce_cq *cq);

#endif /* ROCE_TRANSPORT_CQ_H */
