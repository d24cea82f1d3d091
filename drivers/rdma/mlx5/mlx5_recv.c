/* SPDX-License-Identifier: BSD-3-Clause */

/* Posts receives. They need no doorbell but the record. */

#include "mlx5_barrier.h"
#include "mlx5_segment.h"

static __rte_always_inline mlx5_rdma_segment *
wqe_at(const struct mlx5_rdma_rq *ring, uint32_t index)
{
	return (mlx5_rdma_segment *)(ring->first + (index & ring->mask) * ring->stride);
}

static __rte_always_inline void
write_list(mlx5_rdma_segment *next, const mlx5_rdma_segment *end, struct verbs_list list)
{
	for (uint32_t i = 0; i < list.count; i++)
		*next++ = mlx5_rdma_data_segment_of(&list.sges[i]);
	if (next != end)
		*next = mlx5_rdma_end_segment();
}

/* A shared queue is a list. The records say which slot comes next, as one is always free. */
bool
mlx5_rdma_rq_post(struct verbs_rq *rq)
{
	const bool is_shared = rq->qp == NULL;
	const struct mlx5_rdma_rq *ring =
		is_shared ? &container_of(rq, struct mlx5_rdma_srq, base.rq)->ring :
			    &mlx5_rdma_qp_of(rq->qp)->rq;
	struct verbs_queue *queue = &rq->queue;

	for (uint32_t count = queue->posted; count != queue->taken; count++) {
		uint32_t index = verbs_rq_index(rq, count);
		mlx5_rdma_segment *wqe = wqe_at(ring, index);

		if (is_shared) {
			const struct mlx5_wqe_srq_next_seg link = {
				.next_wqe_index =
					rte_cpu_to_be_16((uint16_t)verbs_rq_index(rq, count + 1)),
			};

			memcpy(wqe, &link, sizeof(link));
		}
		write_list(wqe + is_shared, RTE_PTR_ADD(wqe, ring->stride),
			   verbs_list_at(queue, index));
	}
	queue->posted = queue->taken;
	mlx5_rdma_record_posted(ring->doorbell_record, (uint16_t)queue->posted);
	return true;
}

static __rte_always_inline void
write_fast(mlx5_rdma_segment *wqe, verbs_piece piece)
{
	wqe[0] = mlx5_rdma_data_segment(piece);
	wqe[1] = mlx5_rdma_end_segment();
}

/* The ring is a multiple of the records, so it cannot end before they do. Returns how many. */
static __rte_always_inline uint32_t
write_fast_burst(struct mlx5_rdma_qp *qp, const struct rte_rdma_recv_wr *wrs, uint32_t nb_wrs)
{
	struct verbs_queue *queue = &qp->base.own_rq.queue;
	mlx5_rdma_segment *wqe = wqe_at(&qp->rq, queue->taken);
	const struct rte_rdma_recv_wr *wr = wrs;
	const size_t stride = qp->rq.stride;
	struct verbs_fast_post fast;

	verbs_fast_recv_start(&fast, queue, wrs, nb_wrs);
	for (; wr != wrs + fast.limit && verbs_fast_recv_admits(&fast, wr); wr++) {
		write_fast(wqe, verbs_fast_recv_record(fast.record++, wr, fast.span.lkey));
		wqe = RTE_PTR_ADD(wqe, stride);
	}
	queue->taken += (uint32_t)(wr - wrs);
	return (uint32_t)(wr - wrs);
}

static __rte_always_inline void
publish(struct mlx5_rdma_qp *qp)
{
	struct verbs_queue *queue = &qp->base.own_rq.queue;

	queue->posted = queue->taken;
	mlx5_rdma_record_posted(qp->rq.doorbell_record, (uint16_t)queue->taken);
}

static __rte_noinline uint16_t
post_burst(struct rte_rdma_qp *base, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	struct mlx5_rdma_qp *qp = mlx5_rdma_qp_of(verbs_qp_of(base));
	uint32_t count = 0;

	while (count < nb_wrs) {
		uint32_t nb_fast = write_fast_burst(qp, &wrs[count], nb_wrs - count);

		/* That call posts what is recorded by now, too. */
		if (unlikely(nb_fast == 0))
			return (uint16_t)(count + verbs_post_recv(base, &wrs[count],
								  (uint16_t)(nb_wrs - count)));
		count += nb_fast;
	}
	publish(qp);
	return nb_wrs;
}

uint16_t
mlx5_rdma_post_recv(struct rte_rdma_qp *base, const struct rte_rdma_recv_wr *wrs, uint16_t nb_wrs)
{
	struct mlx5_rdma_qp *qp = mlx5_rdma_qp_of(verbs_qp_of(base));
	struct verbs_queue *queue = &qp->base.own_rq.queue;
	uint32_t index, lkey;

	if (unlikely(rte_rdma_pmd_forked || !verbs_qp_is_working(&qp->base)))
		return verbs_post_recv(base, wrs, nb_wrs);
	if (nb_wrs != 1)
		return post_burst(base, wrs, nb_wrs);
	lkey = wrs->lkey;
	if (unlikely(!verbs_recv_has_one_buffer(wrs) ||
		     !verbs_queue_admits(queue, wrs->addr, wrs->length, &lkey)))
		return post_burst(base, wrs, 1);
	index = queue->taken++;
	write_fast(wqe_at(&qp->rq, index),
		   verbs_fast_recv_record(verbs_record_at(queue, index), wrs, lkey));
	publish(qp);
	return 1;
}
