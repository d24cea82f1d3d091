/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A verbs completion tells neither the hash nor the rule, so both are worked out again. A frame
 * may have waited in its WQ through a change, so each QP also remembers how it hashed before.
 */

#include <rte_malloc.h>

#include "raw/steering.h"

struct verbs_hasher {
	struct verbs_hasher *previous; /* Only the newest one's may be followed. */
	uint32_t fields;
	uint32_t mask;
	struct rte_rdma_pmd_toeplitz toeplitz;
	const struct rte_rdma_wq *wqs[]; /* Only to compare with: they may be gone. */
};

/* If a worker is stuck inside a poll, losing the memory is the lesser harm. */
static void
free_after_grace(const struct verbs_rss_qp *qp, struct verbs_hasher *hidden)
{
	if (hidden != NULL && rte_rdma_pmd_synchronize(qp->base.table->dev) == 0)
		rte_free(hidden);
}

int
verbs_hasher_stage(struct verbs_rss_qp *qp)
{
	const struct rte_rdma_rss_table *table = qp->base.table;
	const size_t table_size = table->size * sizeof(void *);
	struct verbs_hasher *hasher;

	if (verbs_dev_of(table->dev)->path->raw->has_hash)
		return 0;
	hasher = rte_malloc_socket("verbs_hasher", sizeof(*hasher) + table_size, 0,
				   table->dev->info.socket_id);
	if (hasher == NULL)
		return VERBS_REFUSE(ENOMEM, table->dev->name,
				    "no memory for an RSS QP's hash tables");
	hasher->previous = qp->hasher;
	hasher->fields = qp->base.fields;
	hasher->mask = table->size - 1;
	rte_rdma_pmd_toeplitz_init(&hasher->toeplitz, qp->base.key);
	memcpy(hasher->wqs, table->wqs, table_size);
	__atomic_store_n(&qp->hasher, hasher, __ATOMIC_RELEASE);
	return 0;
}

void
verbs_hasher_settle(struct verbs_rss_qp *qp, bool keep)
{
	struct verbs_hasher *hasher = qp->hasher;

	if (hasher == NULL)
		return;
	if (!keep) {
		__atomic_store_n(&qp->hasher, hasher->previous, __ATOMIC_RELEASE);
		free_after_grace(qp, hasher);
	} else if (hasher->previous != NULL) {
		free_after_grace(qp, hasher->previous->previous);
	}
}

/* Workers reach it only through rules, and the library has waited for the last to go. */
void
verbs_hasher_free(struct verbs_rss_qp *qp)
{
	if (qp->hasher != NULL)
		rte_free(qp->hasher->previous);
	rte_free(qp->hasher);
}

/* A flow cannot tell a fragment from a whole packet, so its protocol's QP hashes its addresses. */
static uint32_t
fragment_fields(uint32_t chosen, const struct rte_rdma_pmd_headers *headers)
{
	for (unsigned int i = 0; i < VERBS_NB_FAMILIES; i++)
		if ((chosen & 1U << i) != 0 &&
		    verbs_families[i].ether_type == headers->ether_type &&
		    verbs_families[i].protocol == headers->protocol)
			return headers->rss_fields;
	return 0;
}

struct outcome {
	uint32_t hash;
	bool hashed;
	const struct rte_rdma_wq *wq;
};

static struct outcome
steer(const struct verbs_hasher *hasher, const struct rte_rdma_pmd_headers *headers)
{
	uint32_t fields = hasher->fields & headers->rss_fields;
	uint32_t hash = 0;

	if (unlikely(fields == 0))
		fields = fragment_fields(hasher->fields, headers);
	if (likely(fields != 0))
		hash = rte_rdma_pmd_toeplitz_hash(&hasher->toeplitz, headers, fields);
	return (struct outcome){hash, fields != 0, hasher->wqs[hash & hasher->mask]};
}

/* Where the rule sends the frame now; or sent it before, if only that leads to `wq`. */
static struct outcome
follow(const struct verbs_rule *rule, const struct rte_rdma_pmd_headers *headers,
       const struct rte_rdma_wq *wq)
{
	const struct verbs_hasher *hasher;
	struct outcome now, before;

	if (rule->base.conf.wq != NULL)
		return (struct outcome){.wq = rule->base.conf.wq};
	hasher =
		__atomic_load_n(&verbs_rss_qp_of(rule->base.conf.rss_qp)->hasher, __ATOMIC_ACQUIRE);
	now = steer(hasher, headers);
	if (likely(now.wq == wq) || hasher->previous == NULL)
		return now;
	before = steer(hasher->previous, headers);
	return before.wq == wq ? before : now;
}

/* If no rule leads here any more, the hash is that of the first that hashes the frame. */
void
verbs_hash_recover(const struct verbs_wq *wq, struct rte_mbuf *frame,
		   const struct rte_rdma_pmd_headers *headers)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(frame, const uint8_t *);
	struct outcome best = {0};

	if (headers->ip == NULL)
		return;
	for (const struct verbs_rule *rule =
		     __atomic_load_n(&wq->ring.worker->dev->rules, __ATOMIC_ACQUIRE);
	     rule != NULL; rule = __atomic_load_n(&rule->next, __ATOMIC_ACQUIRE)) {
		struct outcome outcome;

		if (!rte_rdma_pmd_rule_matches(&rule->base.conf, rule->flags, bytes, headers))
			continue;
		outcome = follow(rule, headers, &wq->base);
		if (outcome.wq == &wq->base || !best.hashed)
			best = outcome;
		if (outcome.wq == &wq->base)
			break;
	}
	frame->hash.rss = best.hash;
	frame->ol_flags |= best.hashed ? RTE_MBUF_F_RX_RSS_HASH : 0;
}
