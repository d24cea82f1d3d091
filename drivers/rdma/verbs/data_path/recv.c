/* SPDX-License-Identifier: BSD-3-Clause */

/* Posts receives through libibverbs. */

#include "data_path/data_path.h"

/* Returns how many the device took. */
static __rte_always_inline uint32_t
post_chain(struct verbs_rq *rq, struct ibv_recv_wr *chain, uint32_t count)
{
	struct ibv_recv_wr *refused = chain;
	int error;

	chain[count - 1].next = NULL;
	error = rq->qp != NULL ? ibv_post_recv(rq->qp->qp, chain, &refused) :
				 ibv_post_srq_recv(rq->srq, chain, &refused);
	chain[count - 1].next = &chain[count];
	if (unlikely(error != 0))
		count = (uint32_t)(refused - chain);
	rq->queue.posted += count;
	return count;
}

bool
verbs_data_path_rq_post(struct verbs_rq *rq)
{
	struct ibv_recv_wr *chain = verbs_data_path_worker_of(rq->worker)->recvs;
	struct verbs_queue *queue = &rq->queue;

	while (queue->posted != queue->taken) {
		uint32_t count = RTE_MIN(queue->taken - queue->posted, VERBS_MAX_CHAIN);

		for (uint32_t i = 0; i < count; i++) {
			uint32_t index = verbs_rq_index(rq, queue->posted + i);
			struct verbs_list list = verbs_list_at(queue, index);

			chain[i].wr_id = verbs_wr_id(queue, index);
			chain[i].sg_list = list.sges;
			chain[i].num_sge = (int)list.count;
		}
		if (unlikely(post_chain(rq, chain, count) != count))
			return false;
	}
	return true;
}

/* Returns how many requests it took. */
static __rte_always_inline uint32_t
chain_fast_burst(struct verbs_queue *queue, const struct rte_rdma_recv_wr *wrs, uint32_t nb_wrs,
		 struct ibv_recv_wr *out)
{
	uint64_t wr_id = verbs_wr_id(queue, queue->taken);
	const struct rte_rdma_recv_wr *wr = wrs;
	struct verbs_fast_post fast;

	verbs_fast_recv_start(&fast, queue, wrs, nb_wrs);
	for (; wr != wrs + fast.limit && verbs_fast_recv_admits(&fast, wr); wr++, out++) {
		out->wr_id = wr_id++;
		out->sg_list = &fast.record->piece;
		out->num_sge = 1;
		verbs_fast_recv_record(fast.record++, wr, fast.span.lkey);
	}
	queue->taken += (uint32_t)(wr - wrs);
	return (uint32_t)(wr - wrs);
}

static __rte_noinline uint16_t
post_burst(struct rte_rdma_qp *base, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	struct verbs_rq *rq = &qp->own_rq;
	struct ibv_recv_wr *chain;
	uint32_t count = 0;

	if (unlikely(nb_wrs - 1U >= VERBS_MAX_CHAIN))
		return verbs_post_recv(base, wrs, nb_wrs);
	chain = verbs_data_path_worker_of(rq->worker)->recvs;
	do {
		uint32_t nb_fast =
			chain_fast_burst(&rq->queue, &wrs[count], nb_wrs - count, &chain[count]);

		/* That call posts what is recorded by now, too. */
		if (unlikely(nb_fast == 0))
			return (uint16_t)(count + verbs_post_recv(base, &wrs[count],
								  (uint16_t)(nb_wrs - count)));
		count += nb_fast;
	} while (unlikely(count < nb_wrs));
	if (unlikely(post_chain(rq, chain, count) != count))
		verbs_qp_fail(qp, RTE_RDMA_DEVICE_ERROR);
	return nb_wrs;
}

/* Out of line, so that it keeps nothing of the caller's across the provider's call. */
static __rte_noinline uint16_t
post_one(struct verbs_qp *qp, const struct rte_rdma_recv_wr *wr)
{
	struct verbs_queue *queue = &qp->own_rq.queue;
	const uint32_t index = queue->taken;
	struct ibv_recv_wr single, *refused;
	struct verbs_record *record;
	uint32_t lkey = wr->lkey;

	if (unlikely(!verbs_recv_has_one_buffer(wr) ||
		     !verbs_queue_admits(queue, wr->addr, wr->length, &lkey)))
		return post_burst(&qp->base, wr, 1);
	record = verbs_record_at(queue, index);
	single = (struct ibv_recv_wr){verbs_wr_id(queue, index), NULL, &record->piece, 1};
	queue->taken = index + 1;
	verbs_fast_recv_record(record, wr, lkey);
	if (likely(ibv_post_recv(qp->qp, &single, &refused) == 0))
		queue->posted++;
	else
		verbs_qp_fail(qp, RTE_RDMA_DEVICE_ERROR);
	return 1;
}

uint16_t
verbs_data_path_post_recv(struct rte_rdma_qp *base, const struct rte_rdma_recv_wr *wrs,
			  uint16_t nb_wrs)
{
	struct verbs_qp *qp = verbs_qp_of(base);

	if (unlikely(rte_rdma_pmd_forked || !verbs_qp_is_working(qp)))
		return verbs_post_recv(base, wrs, nb_wrs);
	return nb_wrs == 1 ? post_one(qp, wrs) : post_burst(base, wrs, nb_wrs);
}
