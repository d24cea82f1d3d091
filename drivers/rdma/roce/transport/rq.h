/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_TRANSPORT_RQ_H
#define ROCE_TRANSPORT_RQ_H

/* A receive queue, a QP's own or shared: posted buffers, or a pool to take mbufs from. */

#include <stddef.h>
#include <stdint.h>

#include <rte_rdmadev_pmd_mbuf.h>

#include "transport/cq.h"
#include "transport/work.h"

struct roce_rq {
	struct roce_work *ring;
	struct rte_rdma_sge *sges; /* max_sges for each slot. */
	struct rte_mempool *pool;
	uint32_t mask;
	uint32_t depth;
	uint32_t queued; /* Receives posted. */
	uint32_t head; /* Those of them that may be used. */
	uint32_t tail; /* Those used. */
	uint32_t limit : 24; /* For RTE_RDMA_EVENT_SRQ_LOW; 0 when unarmed. */
	uint32_t max_sges : 8;
};

/* A queue with a pool, and that of a QP on an SRQ, has depth 0. */
size_t roce_rq_memory_size(uint32_t depth, uint8_t max_sges);
void roce_rq_init(struct roce_rq *rq, uint32_t depth, uint8_t max_sges, struct rte_mempool *pool,
		  void *memory);

static inline uint32_t
roce_rq_count(const struct roce_rq *rq)
{
	return rq->queued - rq->tail;
}

static inline uint32_t
roce_rq_room(const struct roce_rq *rq)
{
	return rq->depth - roce_rq_count(rq);
}

void roce_rq_adopt_pieces(struct roce_rq *rq, struct roce_work *work,
			  const struct rte_rdma_recv_wr *wr);

/* Add a checked request to a queue that has room. */
static inline void
roce_rq_push(struct roce_rq *rq, const struct rte_rdma_recv_wr *wr, uint32_t length)
{
	struct roce_work *work = &rq->ring[rq->queued & rq->mask];

	work->user = wr->user;
	work->addr = (uint8_t *)wr->addr;
	work->length = length;
	work->lkey = wr->lkey;
	work->layout = ROCE_FLAT;
	if (wr->flags != 0 || wr->nb_sges != 0)
		roce_rq_adopt_pieces(rq, work, wr);
	rq->queued++;
}

static inline void
roce_rq_publish(struct roce_rq *rq)
{
	rq->head = rq->queued;
}

/* Start the completion of a receive that got `length` bytes, in the CQ's next slot. */
static __rte_always_inline struct rte_rdma_completion *
roce_recv_completion(struct roce_cq *cq, const struct roce_work *work, enum rte_rdma_status status,
		     uint32_t length)
{
	struct rte_rdma_completion *completion = roce_cq_next(cq);

	*completion = (struct rte_rdma_completion){
		.user = work->user,
		.length = length,
		.opcode = RTE_RDMA_OP_RECV,
		.status = (uint8_t)status,
	};
	if (work->layout == ROCE_CHAIN) {
		rte_rdma_pmd_chain_close(work->mbuf, length);
		completion->mbuf = work->mbuf;
	}
	return completion;
}

/* Empty a shared queue: into a CQ that has the capacity, or with NULL by freeing the mbufs. */
void roce_rq_discard(struct roce_rq *rq, struct roce_cq *cq);

#endif /* ROCE_TRANSPORT_RQ_H */
