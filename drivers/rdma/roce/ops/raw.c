/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and changes the objects of raw frames. The releases pair with raw/steer.c's acquires. */

#include <rte_malloc.h>

#include "base/log.h"
#include "engine/worker.h"
#include "link/pool.h"
#include "ops/ops.h"

/* After a change, and before the grace period that lets what it replaced be freed. */
static void
close_fast_paths(struct rte_rdma_dev *dev)
{
	__atomic_fetch_add(&roce_dev_of(dev)->steering.version, 1, __ATOMIC_RELEASE);
}

/* Free it once no worker can reach it. If one is stuck in a poll, losing the memory is the lesser
 * harm. */
static void
retire(struct rte_rdma_dev *dev, void *hidden)
{
	close_fast_paths(dev);
	if (hidden != NULL && rte_rdma_pmd_synchronize(dev) == 0)
		rte_free(hidden);
}

static int
update_table(struct rte_rdma_rss_table *base)
{
	struct roce_rss_table *table = container_of(base, struct roce_rss_table, base);
	struct roce_rss_entries *entries =
		rte_malloc_socket("roce_rss_table", sizeof(*entries) + base->size * sizeof(void *),
				  0, base->dev->info.socket_id);

	if (entries == NULL)
		return ROCE_REFUSE(ENOMEM, base->dev->name, "no memory for an RSS table of %u",
				   base->size);
	entries->mask = base->size - 1;
	for (uint32_t i = 0; i < base->size; i++)
		entries->wqs[i] = container_of(base->wqs[i], struct roce_wq, base);
	retire(base->dev, __atomic_exchange_n(&table->entries, entries, __ATOMIC_RELEASE));
	return 0;
}

static void
destroy_table(struct rte_rdma_rss_table *base)
{
	retire(base->dev, container_of(base, struct roce_rss_table, base)->entries);
}

static int
update_qp(struct rte_rdma_rss_qp *base)
{
	struct roce_rss_qp *qp = container_of(base, struct roce_rss_qp, base);
	struct rte_rdma_dev *dev = base->table->dev;
	struct roce_rss_hasher *hasher =
		rte_malloc_socket("roce_rss_qp", sizeof(*hasher), 0, dev->info.socket_id);

	if (hasher == NULL)
		return ROCE_REFUSE(ENOMEM, dev->name, "no memory for an RSS QP's hash tables");
	hasher->table = container_of(base->table, struct roce_rss_table, base);
	hasher->fields = base->fields;
	roce_rss_key_init(&hasher->key, base->key);
	retire(dev, __atomic_exchange_n(&qp->hasher, hasher, __ATOMIC_RELEASE));
	return 0;
}

static void
destroy_qp(struct rte_rdma_rss_qp *base)
{
	retire(base->table->dev, container_of(base, struct roce_rss_qp, base)->hasher);
}

/* The port passes on our own address, and every group's. */
static bool
takes_foreign_frames(const struct rte_rdma_flow *flow)
{
	const struct rte_rdma_flow_conf *conf = &flow->conf;

	return (conf->value.dest_mac[0] & RTE_ETHER_GROUP_ADDR) == 0 &&
	       !(rte_is_broadcast_ether_addr((const void *)conf->mask.dest_mac) &&
		 memcmp(conf->value.dest_mac, flow->dev->info.mac, ROCE_MAC_SIZE) == 0);
}

static int
create_rule(struct rte_rdma_flow *base)
{
	struct roce_rule *rule = container_of(base, struct roce_rule, base);
	struct roce_dev *dev = roce_dev_of(base->dev);
	struct roce_rule **link = &dev->steering.rules;
	/* A rule for any MAC address makes do with what the port passes. */
	const bool names_mac = !rte_is_zero_ether_addr((const void *)base->conf.value.dest_mac);
	int ret = takes_foreign_frames(base) ? roce_port_widen(&dev->port, names_mac) : 0;

	if (ret != 0)
		return ret;
	while (*link != NULL && (*link)->base.conf.priority <= base->conf.priority)
		link = &(*link)->next;
	rule->flags = rte_rdma_pmd_rule_flags(&base->conf.mask);
	rule->next = *link;
	__atomic_store_n(link, rule, __ATOMIC_RELEASE);
	close_fast_paths(base->dev);
	return 0;
}

/* It keeps its own link, for a worker that is just passing through it. */
static void
destroy_rule(struct rte_rdma_flow *base)
{
	struct roce_dev *dev = roce_dev_of(base->dev);
	struct roce_rule **link = &dev->steering.rules;

	while (&(*link)->base != base)
		link = &(*link)->next;
	__atomic_store_n(link, (*link)->next, __ATOMIC_RELEASE);
	close_fast_paths(base->dev);
	if (takes_foreign_frames(base))
		roce_port_narrow(&dev->port);
}

static int
create_wq(struct rte_rdma_wq *base)
{
	const struct roce_dev *dev = roce_dev_of(base->worker->dev);

	if (roce_wq_init(container_of(base, struct roce_wq, base), &dev->port) != 0)
		return ROCE_REFUSE(ENOMEM, dev->base.name, "no memory for a WQ of %u",
				   base->conf.depth);
	return 0;
}

static int
destroy_wq(struct rte_rdma_wq *base)
{
	int ret = rte_rdma_pmd_synchronize(base->worker->dev);

	if (ret == 0)
		roce_frame_ring_free(container_of(base, struct roce_wq, base)->ring);
	return ret;
}

static uint16_t
send_frames(struct rte_rdma_raw_qp *qp, struct rte_mbuf **frames, uint16_t nb_frames)
{
	uint16_t count;

	if (unlikely(!rte_rdma_pmd_worker_enter(qp->worker, "rte_rdma_raw_qp_send")))
		return 0;
	count = roce_raw_send(&roce_worker_ethernet(roce_worker_of(qp->worker))->share, qp, frames,
			      nb_frames);
	rte_rdma_pmd_worker_leave(qp->worker);
	return count;
}

static int
create_raw_qp(struct rte_rdma_raw_qp *qp)
{
	qp->fp.send = send_frames;
	return 0;
}

const struct rte_rdma_raw_ops roce_raw_ops = {
	.wq_size = sizeof(struct roce_wq),
	.rss_table_size = sizeof(struct roce_rss_table),
	.rss_qp_size = sizeof(struct roce_rss_qp),
	.flow_size = sizeof(struct roce_rule),
	.wq_create = create_wq,
	.wq_destroy = destroy_wq,
	.raw_qp_create = create_raw_qp,
	.rss_table_modify = update_table,
	.rss_qp_update = update_qp,
	.rss_table_destroy = destroy_table,
	.rss_qp_destroy = destroy_qp,
	.flow_create = create_rule,
	.flow_destroy = destroy_rule,
};
