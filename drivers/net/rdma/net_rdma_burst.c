/* SPDX-License-Identifier: BSD-3-Clause */

/* The data path. A queue's worker is held for one burst, as ethdev ties no queue to a thread. */

#include "net_rdma.h"

#define DISCARD_BURST 32

/* The WQ has counted it as received. */
static void
take_back(struct net_rdma_queue *queue, struct rte_mbuf *frame)
{
	queue->corrections.packets--;
	queue->corrections.bytes -= frame->pkt_len;
	rte_pktmbuf_free(frame);
}

static __rte_noinline uint16_t
drop_long_frames(struct net_rdma_queue *queue, struct rte_mbuf **frames, uint16_t nb_frames,
		 uint32_t longest)
{
	uint16_t nb_kept = 0;

	for (uint16_t i = 0; i < nb_frames; i++) {
		if (frames[i]->pkt_len <= longest) {
			frames[nb_kept++] = frames[i];
		} else {
			queue->corrections.errors++;
			take_back(queue, frames[i]);
		}
	}
	return nb_kept;
}

uint16_t
net_rdma_rx_burst(void *arg, struct rte_mbuf **frames, uint16_t room)
{
	struct net_rdma_queue *queue = arg;
	uint32_t longest;
	uint16_t count;

	/* Pairs with the release that starts the queue. */
	if (unlikely(!__atomic_load_n(&queue->started, __ATOMIC_ACQUIRE) ||
		     rte_rdma_worker_acquire(queue->worker) != 0))
		return 0;
	/*
	 * In software a poll moves frames from the port to the WQs, so one that lags drains first.
	 * A call with no room still drives the worker.
	 */
	count = queue->lags ? rte_rdma_wq_recv(queue->wq, frames, room) : 0;
	if (count < room || room == 0) {
		rte_rdma_worker_poll(queue->worker);
		count += rte_rdma_wq_recv(queue->wq, frames + count, room - count);
	}
	queue->lags = count == room;
	rte_rdma_worker_release(queue->worker);
	longest = __atomic_load_n(&queue->longest_frame, __ATOMIC_RELAXED);
	for (uint16_t i = 0; longest != 0 && i < count; i++)
		if (unlikely(frames[i]->pkt_len > longest))
			return drop_long_frames(queue, frames, count, longest);
	return count;
}

uint16_t
net_rdma_tx_burst(void *arg, struct rte_mbuf **frames, uint16_t nb_frames)
{
	struct net_rdma_queue *queue = arg;
	uint16_t count;

	/* Likewise. */
	if (unlikely(!__atomic_load_n(&queue->started, __ATOMIC_ACQUIRE) ||
		     rte_rdma_worker_acquire(queue->worker) != 0))
		return 0;
	count = rte_rdma_raw_qp_send(queue->qp, frames, nb_frames);
	rte_rdma_worker_release(queue->worker);
	return count;
}

int
net_rdma_rx_discard(struct net_rdma_queue *queue)
{
	struct rte_mbuf *frames[DISCARD_BURST];
	int ret = rte_rdma_worker_acquire(queue->worker);
	uint16_t count = 1;

	if (ret != 0)
		return ret;
	/* More may keep coming. */
	for (uint32_t done = 0; count != 0 && done < rte_align32pow2(queue->depth); done += count) {
		count = rte_rdma_wq_recv(queue->wq, frames, DISCARD_BURST);
		queue->corrections.missed += count;
		for (uint16_t i = 0; i < count; i++)
			take_back(queue, frames[i]);
	}
	return rte_rdma_worker_release(queue->worker);
}
