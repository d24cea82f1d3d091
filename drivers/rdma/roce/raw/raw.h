/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_RAW_RAW_H
#define ROCE_RAW_RAW_H

/*
 * Raw frames. The worker that reads a port's queue steers each frame and copies it into a WQ, as a
 * NIC would. It finds rules, keys and tables with no lock: a change swaps one pointer, and frees
 * what that pointed to after a grace period.
 */

#include <rte_rdmadev_pmd_rule.h>

#include "roce_dev.h"

#define ROCE_WQ_BUCKETS 64U

struct roce_wq {
	struct rte_rdma_wq base;
	/* Off the line whose counters the WQ's own worker writes. */
	struct rte_ring *ring __rte_cache_aligned;
	struct rte_rdma_wq_conf conf;
	uint64_t hash_flag; /* RTE_MBUF_F_RX_RSS_HASH, if it wants hashes. */
	uint16_t room; /* For data, in one mbuf. */
	uint8_t bucket; /* For sorting a burst; it differs between WQs made in a row. */
};

struct roce_rss_entries {
	uint32_t mask;
	struct roce_wq *wqs[];
};

struct roce_rss_table {
	struct rte_rdma_rss_table base;
	struct roce_rss_entries *entries;
};

struct roce_rss_hasher {
	const struct roce_rss_table *table;
	uint32_t fields;
	struct rte_rdma_pmd_toeplitz toeplitz;
};

struct roce_rss_qp {
	struct rte_rdma_rss_qp base;
	struct roce_rss_hasher *hasher;
};

struct roce_rule {
	struct rte_rdma_flow base;
	struct roce_rule *next; /* By priority, and then by age. */
	uint32_t flags;
};

extern const struct rte_rdma_raw_ops roce_raw_ops;

/*
 * As the worker: deliver the frames of a burst that rules take. The others, for the engine, move to
 * its start. Returns how many those are.
 */
uint16_t roce_raw_deliver(struct roce_worker *worker, const struct roce_rule *rules,
			  struct rte_mbuf **frames, uint16_t nb_frames);

/* queues.c: driver operations. */
int roce_wq_create(struct rte_rdma_wq *base);
int roce_wq_destroy(struct rte_rdma_wq *base);
int roce_raw_qp_create(struct rte_rdma_raw_qp *qp);

#endif /* ROCE_RAW_RAW_H */
