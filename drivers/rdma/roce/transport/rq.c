/* SPDX-License-Identifier: BSD-3-Clause */

/* Sets a receive queue up, and gives its requests to incoming messages. */

#include <string.h>

#include <rte_mbuf.h>

#include <rte_rdmadev_pmd_mbuf.h>

#include "transport/rq.h"

size_t
roce_rq_memory_size(uint32_t depth, uint8_t max_sges)
{
	return rte_align32pow2(depth) *
	       (sizeof(struct roce_work) + max_sges * sizeof(struct rte_rdma_sge));
}

void
roce_rq_init(struct roce_rq *rq, uint32_t depth, uint8_t max_sges, struct rte_mempool *pool,
	     void *memory)
{
	uint32_t nb_slots = rte_align32pow2(depth);

	*rq = (struct roce_rq){.pool = pool, .depth = depth, .max_sges = max_sges};
	if (nb_slots == 0)
		return;
	rq->ring = memory;
	rq->sges = (struct rte_rdma_sge *)(rq->ring + nb_slots);
	rq->mask = nb_slots - 1;
}

void
roce_rq_adopt_pieces(struct roce_rq *rq, struct roce_work *work, const struct rte_rdma_recv_wr *wr)
{
	if ((wr->flags & RTE_RDMA_WR_F_MBUF) != 0) {
		work->layout = ROCE_CHAIN;
		rte_rdma_pmd_chain_open(work->mbuf);
	} else {
		work->layout = ROCE_LIST;
		work->sges = memcpy(rq->sges + (work - rq->ring) * rq->max_sges, wr->sges,
				    wr->nb_sges * sizeof(*wr->sges));
	}
}

void
roce_rq_discard(struct roce_rq *rq, struct roce_cq *cq)
{
	roce_rq_publish(rq);
	for (; rq->tail != rq->head; rq->tail++) {
		const struct roce_work *work = &rq->ring[rq->tail & rq->mask];

		if (cq != NULL) {
			roce_recv_completion(cq, work, RTE_RDMA_FLUSHED, 0);
			roce_cq_commit(cq);
		} else if (work->layout == ROCE_CHAIN) {
			rte_pktmbuf_free(work->mbuf);
		}
	}
}
