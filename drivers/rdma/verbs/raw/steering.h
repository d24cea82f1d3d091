/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_RAW_STEERING_H
#define VERBS_RAW_STEERING_H

/*
 * A QP of verbs hashes one set of fields. So our RSS QP has one for each family of frames that it
 * hashes, and our rule has a flow for each of those. Verbs can change neither a table nor a QP:
 * an update stages new ones with their flows beside the old, and then drops one set or the other.
 *
 * Linux's mlx5 joins flows of one priority and one match, and each of their QPs gets the frame. Of
 * flows that merely overlap, only one does. So each such set has a *spelling* of its own: masks
 * that differ, for the same frames.
 */

#include <rte_rdmadev_pmd_rule.h>

#include "raw/host.h"
#include "raw/queues.h"

#define VERBS_NB_FAMILIES 6U /* One for each RTE_RDMA_RSS_* bit. */

/* A priority of ours takes one of the device's for each: narrower flows must come first. */
enum verbs_layer {
	VERBS_LAYER_KERNEL, /* See raw/host.h. */
	VERBS_LAYER_TRANSPORT,
	VERBS_LAYER_IP,
	VERBS_LAYER_ETHERNET,
	VERBS_NB_LAYERS
};

/* Where a rule's frames go. */
struct verbs_targets {
	struct ibv_qp *hashing[VERBS_NB_FAMILIES]; /* NULL unless chosen. */
	struct ibv_qp *rest; /* A WQ's own. */
};

struct verbs_flows {
	/* The narrowest first. A spelling may split each in two. */
	struct ibv_flow *flows[2 * (VERBS_NB_SHARED_KINDS + VERBS_NB_FAMILIES + 1)];
	uint32_t count;
	uint32_t spelling;
};

struct verbs_rule {
	struct rte_rdma_flow base;
	struct verbs_rule *next; /* By priority. Workers follow it with no lock. */
	uint32_t flags;
	struct verbs_guest guest;
	struct verbs_flows live;
	struct verbs_flows staged;
};

struct verbs_rss_table {
	struct rte_rdma_rss_table base;
	struct ibv_rwq_ind_table *table;
};

struct verbs_rss_qp {
	struct rte_rdma_rss_qp base;
	struct verbs_hasher *hasher; /* NULL if the data path has the device's hash. */
	struct verbs_targets live;
	struct verbs_targets staged;
};

static inline struct verbs_rule *
verbs_rule_of(struct rte_rdma_flow *base)
{
	return container_of(base, struct verbs_rule, base);
}

static inline struct verbs_rss_qp *
verbs_rss_qp_of(struct rte_rdma_rss_qp *base)
{
	return container_of(base, struct verbs_rss_qp, base);
}

/* rss.c. The first two return NULL with errno set. `fields` are IBV_RX_HASH_* bits. */
struct ibv_rwq_ind_table *verbs_device_table_create(const struct verbs_dev *dev,
						    struct ibv_wq **wqs, uint32_t size);
struct ibv_qp *verbs_device_rss_qp_create(const struct verbs_dev *dev,
					  struct ibv_rwq_ind_table *table, const uint8_t *key,
					  uint64_t fields);
int verbs_rss_table_modify(struct rte_rdma_rss_table *base);
void verbs_rss_table_destroy(struct rte_rdma_rss_table *base);
int verbs_rss_qp_update(struct rte_rdma_rss_qp *base);
void verbs_rss_qp_destroy(struct rte_rdma_rss_qp *base);

/* spec.c. Returns NULL with errno set. `flags` are IBV_FLOW_ATTR_FLAGS_* bits. */
struct ibv_flow *verbs_device_flow_create(const struct verbs_dev *dev, struct ibv_qp *qp,
					  const struct rte_rdma_flow_conf *conf, uint32_t priority,
					  uint32_t flags);

/* flow.c */

struct verbs_family {
	uint16_t ether_type;
	uint8_t protocol; /* 0 for any. */
	uint64_t fields; /* IBV_RX_HASH_* */
};

extern const struct verbs_family verbs_families[VERBS_NB_FAMILIES];

/* Returns 0 or a negative errno, logged. What was made stays in `flows` either way. */
int verbs_flows_create(struct verbs_flows *flows, const struct rte_rdma_flow *rule,
		       const struct verbs_targets *targets);
void verbs_flows_destroy(struct verbs_flows *flows);
int verbs_rule_create(struct rte_rdma_flow *base);
void verbs_rule_destroy(struct rte_rdma_flow *base);

/* hash.c */

/* Hash by the QP's new members from now on. Returns 0 or a negative errno, logged. */
int verbs_hasher_stage(struct verbs_rss_qp *qp);
/* After a stage that succeeded: keep it, or go back. */
void verbs_hasher_settle(struct verbs_rss_qp *qp, bool keep);
void verbs_hasher_free(struct verbs_rss_qp *qp);
/* As the worker: give a frame the hash that brought it to this WQ, if one did. */
void verbs_hash_recover(const struct verbs_wq *wq, struct rte_mbuf *frame,
			const struct rte_rdma_pmd_headers *headers);

#endif /* VERBS_RAW_STEERING_H */
