/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and changes RSS tables and RSS QPs. */

#include <stdlib.h>

#include "raw/steering.h"

static struct verbs_rss_table *
table_of(struct rte_rdma_rss_table *base)
{
	return container_of(base, struct verbs_rss_table, base);
}

struct ibv_rwq_ind_table *
verbs_device_table_create(const struct verbs_dev *dev, struct ibv_wq **wqs, uint32_t size)
{
	return ibv_create_rwq_ind_table(
		dev->context, &(struct ibv_rwq_ind_table_init_attr){rte_log2_u32(size), wqs});
}

struct ibv_qp *
verbs_device_rss_qp_create(const struct verbs_dev *dev, struct ibv_rwq_ind_table *table,
			   const uint8_t *key, uint64_t fields)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = dev->cq_pd, /* It touches no memory, so any will do. */
		.rwq_ind_tbl = table,
		.rx_hash_conf = {IBV_RX_HASH_FUNC_TOEPLITZ, RTE_RDMA_RSS_KEY_SIZE,
				 (uint8_t *)(uintptr_t)key, fields},
	};

	return ibv_create_qp_ex(dev->context, &attr);
}

static void
targets_destroy(struct verbs_targets *targets)
{
	for (unsigned int i = 0; i < VERBS_NB_FAMILIES; i++)
		if (targets->hashing[i] != NULL)
			ibv_destroy_qp(targets->hashing[i]);
	*targets = (struct verbs_targets){0};
}

static int
targets_create(struct verbs_targets *targets, const struct rte_rdma_rss_qp *qp,
	       struct ibv_rwq_ind_table *table)
{
	const struct verbs_dev *dev = verbs_dev_of(qp->table->dev);

	targets->rest = verbs_wq_of(qp->table->wqs[0])->own_qp;
	for (unsigned int i = 0; i < VERBS_NB_FAMILIES; i++) {
		if ((qp->fields & 1U << i) == 0)
			continue;
		targets->hashing[i] =
			verbs_device_rss_qp_create(dev, table, qp->key, verbs_families[i].fields);
		if (targets->hashing[i] == NULL)
			return verbs_fail(dev, "create an RSS QP", errno);
	}
	return 0;
}

/* Destroy the old QPs and flows, or the staged ones. */
static void
settle(struct verbs_rss_qp *qp, bool keep)
{
	struct rte_rdma_flow *flow;

	LIST_FOREACH(flow, &qp->base.flows, link) {
		struct verbs_rule *rule = verbs_rule_of(flow);

		if (keep)
			RTE_SWAP(rule->live, rule->staged);
		verbs_flows_destroy(&rule->staged);
	}
	if (keep)
		RTE_SWAP(qp->live, qp->staged);
	targets_destroy(&qp->staged);
	verbs_hasher_settle(qp, keep);
}

/* If this succeeds, settle() must follow. */
static int
stage(struct verbs_rss_qp *qp, struct ibv_rwq_ind_table *table)
{
	int ret = verbs_hasher_stage(qp);

	if (ret != 0)
		return ret;
	ret = targets_create(&qp->staged, &qp->base, table);
	for (struct rte_rdma_flow *flow = LIST_FIRST(&qp->base.flows); ret == 0 && flow != NULL;
	     flow = LIST_NEXT(flow, link))
		ret = verbs_flows_create(&verbs_rule_of(flow)->staged, flow, &qp->staged);
	if (ret != 0)
		settle(qp, false);
	return ret;
}

int
verbs_rss_qp_update(struct rte_rdma_rss_qp *base)
{
	struct verbs_rss_qp *qp = verbs_rss_qp_of(base);
	int ret = stage(qp, table_of(base->table)->table);

	if (ret == 0)
		settle(qp, true);
	return ret;
}

void
verbs_rss_qp_destroy(struct rte_rdma_rss_qp *base)
{
	struct verbs_rss_qp *qp = verbs_rss_qp_of(base);

	targets_destroy(&qp->live);
	verbs_hasher_free(qp);
}

/* All of a table's QPs change, or none does. */
static int
move_qps(struct rte_rdma_rss_table *base, struct ibv_rwq_ind_table *table)
{
	struct rte_rdma_rss_qp *unstaged;
	int ret = 0;

	LIST_FOREACH(unstaged, &base->qps, link) {
		ret = stage(verbs_rss_qp_of(unstaged), table);
		if (ret != 0)
			break;
	}
	for (struct rte_rdma_rss_qp *qp = LIST_FIRST(&base->qps); qp != unstaged;
	     qp = LIST_NEXT(qp, link))
		settle(verbs_rss_qp_of(qp), ret == 0);
	return ret;
}

int
verbs_rss_table_modify(struct rte_rdma_rss_table *base)
{
	const struct verbs_dev *dev = verbs_dev_of(base->dev);
	struct ibv_wq **wqs = calloc(base->size, sizeof(void *));
	struct ibv_rwq_ind_table *table;
	int ret;

	if (wqs == NULL)
		return VERBS_REFUSE(ENOMEM, dev->base.name, "no memory for an RSS table of %u",
				    base->size);
	for (uint32_t i = 0; i < base->size; i++)
		wqs[i] = verbs_wq_of(base->wqs[i])->wq;
	table = verbs_device_table_create(dev, wqs, base->size);
	ret = table != NULL ? move_qps(base, table) : verbs_fail(dev, "create an RSS table", errno);
	if (ret == 0)
		RTE_SWAP(table_of(base)->table, table);
	if (table != NULL)
		ibv_destroy_rwq_ind_table(table);
	free(wqs);
	return ret;
}

void
verbs_rss_table_destroy(struct rte_rdma_rss_table *base)
{
	ibv_destroy_rwq_ind_table(table_of(base)->table);
}
