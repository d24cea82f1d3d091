/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_RAW_QUEUES_H
#define VERBS_RAW_QUEUES_H

/* The queues of raw frames, and what their data paths share. Each has a CQ of its own. */

#include <rte_rdmadev_pmd_frame.h>

#include "base/records.h"
#include "base/worker.h"

/* ConnectX-4 reads this much of a frame from its WQE. */
#define VERBS_RAW_MIN_FRAME (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
#define VERBS_RAW_SEVERAL_KEYS 0U

/* The mbufs that a queue holds. The indices count WQEs, and run freely. */
struct verbs_raw_ring {
	struct rte_mbuf **mbufs; /* NULL where there is none. */
	uint32_t *keys; /* One for each. */
	uint16_t *positions; /* One for each, for a data path to find its WQE by. */
	uint32_t nb_entries;
	uint32_t mask;
	uint32_t posted;
	uint32_t retired;
	bool failed; /* For good. */
	struct verbs_worker *worker;
	struct ibv_pd *parent; /* Or NULL. */
	struct ibv_cq *cq;
	LIST_ENTRY(verbs_raw_ring) link;
};

/* A rule can only name a QP, so each WQ has one that leads to it alone. */
struct verbs_wq {
	struct rte_rdma_wq base;
	struct verbs_raw_ring ring; /* max_segs entries for each WQE. */
	uint16_t room; /* For data, in one mbuf. */
	struct rte_mbuf *unusable; /* A list of those that no one key covers. */
	struct ibv_wq *wq;
	struct ibv_rwq_ind_table *own_table;
	struct ibv_qp *own_qp;
};

struct verbs_raw_qp {
	struct rte_rdma_raw_qp base;
	struct verbs_raw_ring ring;
	uint32_t max_pieces;
	struct ibv_qp *qp;
};

static inline struct verbs_wq *
verbs_wq_of(struct rte_rdma_wq *base)
{
	return container_of(base, struct verbs_wq, base);
}

static inline struct verbs_raw_qp *
verbs_raw_qp_of(struct rte_rdma_raw_qp *base)
{
	return container_of(base, struct verbs_raw_qp, base);
}

/* discover.c: add the capability, or log why not. Only a shortage gives a negative errno. */
int verbs_raw_discover(struct verbs_dev *dev);

/* ring.c. Opening returns 0 or a negative errno, logged; close it either way. */
int verbs_raw_ring_open(struct verbs_raw_ring *ring, struct rte_rdma_worker *worker,
			const struct rte_rdma_pd *pd, uint32_t depth, uint32_t nb_entries);
void verbs_raw_ring_close(struct verbs_raw_ring *ring);
/* For rte_rdma_pmd_worker_call(): add a ring to its worker's, or remove it. */
int verbs_raw_ring_adopt(void *ring);
int verbs_raw_ring_release(void *ring);

/* wq.c */
int verbs_wq_create(struct rte_rdma_wq *base);
int verbs_wq_destroy(struct rte_rdma_wq *base);
/* Post every WQE that is free, as far as the pool allows. */
__rte_internal void verbs_wq_refill(struct verbs_wq *wq);
/* The next WQE has failed. Returns whether the completions after it still count. */
__rte_internal __rte_cold bool verbs_wq_take_error(struct verbs_wq *wq, bool too_long);

/* qp.c */
int verbs_raw_qp_create(struct rte_rdma_raw_qp *base);
int verbs_raw_qp_destroy(struct rte_rdma_raw_qp *base);
/* Returns 0 or a positive errno. */
int verbs_raw_qp_start(const struct verbs_dev *dev, struct ibv_qp *qp);
/* Record a frame, and list up to max_pieces pieces; or drop it and return 0. */
__rte_internal uint32_t verbs_raw_qp_take(struct verbs_raw_qp *qp, struct rte_mbuf *frame,
					  struct ibv_sge *pieces);
/* Free the frames before that index. */
__rte_internal void verbs_raw_qp_retire(struct verbs_raw_qp *qp, uint32_t end);
/* The oldest frame has failed, and those after it are lost. */
__rte_internal __rte_cold void verbs_raw_qp_take_error(struct verbs_raw_qp *qp);

static __rte_always_inline uint32_t
verbs_raw_ring_room(const struct verbs_raw_ring *ring)
{
	return ring->mask + 1 - (ring->posted - ring->retired);
}

static __rte_always_inline uint32_t
verbs_wq_first_entry(const struct verbs_wq *wq, uint32_t index)
{
	return (index & wq->ring.mask) * wq->base.conf.max_segs;
}

static __rte_always_inline struct ibv_sge
verbs_wq_piece(const struct verbs_wq *wq, uint32_t entry)
{
	return (struct ibv_sge){rte_pktmbuf_mtod(wq->ring.mbufs[entry], uintptr_t), wq->room,
				wq->ring.keys[entry]};
}

/* The frame in the oldest WQE. The mbufs that it did not reach stay for the next lap. */
static __rte_always_inline struct rte_mbuf *
verbs_wq_take(struct verbs_wq *wq, uint32_t length)
{
	struct rte_mbuf **entry = &wq->ring.mbufs[verbs_wq_first_entry(wq, wq->ring.retired++)];
	struct rte_mbuf *frame = *entry;
	struct rte_mbuf *last = frame;

	wq->base.stats.packets++;
	wq->base.stats.bytes += length;
	frame->pkt_len = length;
	frame->port = wq->base.conf.port_id;
	for (*entry = NULL; unlikely(length > wq->room); length -= wq->room) {
		last->data_len = wq->room;
		last->next = *++entry;
		last = last->next;
		*entry = NULL;
		frame->nb_segs++;
	}
	last->data_len = (uint16_t)length;
	return frame;
}

/* Set the packet type and the checksum flags that the device did not give. */
static __rte_always_inline struct rte_rdma_pmd_headers
verbs_wq_parse(const struct verbs_wq *wq, struct rte_mbuf *frame)
{
	struct rte_rdma_pmd_headers headers = {.packet_type = RTE_PTYPE_L2_ETHER};

	if (likely(frame->data_len >= RTE_ETHER_HDR_LEN))
		headers = rte_rdma_pmd_headers_parse(rte_pktmbuf_mtod(frame, const uint8_t *),
						     frame->data_len);
	frame->packet_type = headers.packet_type;
	if ((wq->base.conf.flags & RTE_RDMA_WQ_F_CHECKSUM) != 0)
		frame->ol_flags |= rte_rdma_pmd_checksums_verify(frame);
	return headers;
}

static __rte_always_inline void
verbs_raw_qp_record(struct verbs_raw_qp *qp, struct rte_mbuf *frame, uint32_t lkey)
{
	uint32_t entry = qp->ring.posted++ & qp->ring.mask;

	qp->ring.mbufs[entry] = frame;
	qp->ring.keys[entry] = lkey;
	qp->base.stats.packets++;
	qp->base.stats.bytes += frame->pkt_len;
}

/* The RTE_MBUF_F_TX_* bits of the checksums to fill in. */
static __rte_always_inline uint64_t
verbs_raw_qp_checksums(const struct verbs_raw_qp *qp, const struct rte_mbuf *frame)
{
	return (qp->base.conf.flags & RTE_RDMA_RAW_QP_F_CHECKSUM) != 0 ?
		       frame->ol_flags & RTE_RDMA_PMD_TX_CHECKSUMS :
		       0;
}

#endif /* VERBS_RAW_QUEUES_H */
