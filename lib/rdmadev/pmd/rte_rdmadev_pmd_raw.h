/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_RAW_H
#define RTE_RDMADEV_PMD_RAW_H

/* The driver interface for raw frames. The rules of rte_rdmadev_pmd.h hold. */

#include <rte_rdmadev_pmd.h>

struct rte_rdma_wq {
	struct rte_rdma_wq_fp fp; /* Set by the driver. */
	struct rte_rdma_worker *worker;
	struct rte_rdma_pd *pd;
	struct rte_rdma_wq_conf conf; /* With the defaults filled in. */
	struct rte_rdma_raw_stats stats; /* The driver writes them; any thread reads them. */
};

struct rte_rdma_raw_qp {
	struct rte_rdma_raw_qp_fp fp; /* Set by the driver. */
	struct rte_rdma_worker *worker;
	struct rte_rdma_pd *pd;
	struct rte_rdma_raw_qp_conf conf;
	uint32_t max_frame_size;
	struct rte_rdma_raw_stats stats;
};

struct rte_rdma_rss_table {
	struct rte_rdma_dev *dev;
	struct rte_rdma_wq **wqs;
	uint32_t size;
	LIST_HEAD(, rte_rdma_rss_qp) qps;
};

struct rte_rdma_rss_qp {
	struct rte_rdma_rss_table *table;
	uint8_t key[RTE_RDMA_RSS_KEY_SIZE];
	uint32_t fields;
	LIST_HEAD(, rte_rdma_flow) flows;
	LIST_ENTRY(rte_rdma_rss_qp) link;
};

struct rte_rdma_flow {
	struct rte_rdma_dev *dev;
	/* The value has no bit outside the mask, and an IPv4 mask none in its first 12 bytes. */
	struct rte_rdma_flow_conf conf;
	LIST_ENTRY(rte_rdma_flow) link; /* Among its RSS QP's. */
};

/*
 * The operations on tables, RSS QPs and rules run one at a time on a device, under a lock that
 * covers the members of those objects. So they may wait for a grace period, but not for a worker.
 * For an update the object has its new members; if that fails, it gets the old ones back.
 */
struct rte_rdma_raw_ops {
	size_t wq_size, raw_qp_size, rss_table_size, rss_qp_size, flow_size;

	int (*wq_create)(struct rte_rdma_wq *wq);
	int (*wq_destroy)(struct rte_rdma_wq *wq);
	int (*raw_qp_create)(struct rte_rdma_raw_qp *qp);
	int (*raw_qp_destroy)(struct rte_rdma_raw_qp *qp);

	/* These two serve for a new object as well, whose driver's part is zero. */
	int (*rss_table_modify)(struct rte_rdma_rss_table *table);
	int (*rss_qp_update)(struct rte_rdma_rss_qp *qp);
	void (*rss_table_destroy)(struct rte_rdma_rss_table *table);
	void (*rss_qp_destroy)(struct rte_rdma_rss_qp *qp);
	/* The rule is in its RSS QP's list only between these two. */
	int (*flow_create)(struct rte_rdma_flow *flow);
	void (*flow_destroy)(struct rte_rdma_flow *flow);
};

#endif /* RTE_RDMADEV_PMD_RAW_H */
