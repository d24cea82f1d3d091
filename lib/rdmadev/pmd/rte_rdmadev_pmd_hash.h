/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_HASH_H
#define RTE_RDMADEV_PMD_HASH_H

/*
 * A hash table that grows with use, for one thread at a time. Unlike rte_hash it has no size to
 * choose, allows equal keys and cannot refuse an entry. It splits one chain for each insertion
 * (linear hashing), so growing never holds up a poll. Its user compares the keys.
 */

#include <stdint.h>
#include <stdlib.h>

#include <rte_common.h>

struct rte_rdma_pmd_hash_node {
	struct rte_rdma_pmd_hash_node *next;
	uint32_t hash;
};

/* All zero is an empty table. */
struct rte_rdma_pmd_hash {
	struct rte_rdma_pmd_hash_node *first; /* Chain 0, so that there always is one. */
	struct rte_rdma_pmd_hash_node **others; /* Chains 1 to `last`, by their numbers. */
	uint32_t last;
	uint32_t mask; /* The lowest power of 2 above `last`, less 1. */
	uint32_t count;
};

static inline struct rte_rdma_pmd_hash_node **
rte_rdma_pmd_hash_chain(struct rte_rdma_pmd_hash *table, uint32_t hash)
{
	uint32_t chain = hash & table->mask;

	if (chain > table->last)
		chain &= table->mask >> 1;
	return chain == 0 ? &table->first : &table->others[chain];
}

/* Without memory the chains only get longer. */
static inline void
rte_rdma_pmd_hash_split(struct rte_rdma_pmd_hash *table)
{
	struct rte_rdma_pmd_hash_node **from, **to;

	if (table->last == table->mask) {
		void *others =
			reallocarray(table->others, (size_t)table->mask + 1, 2 * sizeof(void *));

		if (others == NULL)
			return;
		table->others = (struct rte_rdma_pmd_hash_node **)others;
		table->mask = 2 * table->mask + 1;
	}
	from = rte_rdma_pmd_hash_chain(table, table->last + 1);
	to = &table->others[++table->last];
	while (*from != NULL) {
		if (((*from)->hash & table->mask) == table->last) {
			*to = *from;
			to = &(*to)->next;
			*from = *to;
		} else {
			from = &(*from)->next;
		}
	}
	*to = NULL;
}

static inline void
rte_rdma_pmd_hash_insert(struct rte_rdma_pmd_hash *table, struct rte_rdma_pmd_hash_node *node,
			 uint32_t hash)
{
	struct rte_rdma_pmd_hash_node **chain;

	if (table->count++ > table->last)
		rte_rdma_pmd_hash_split(table);
	chain = rte_rdma_pmd_hash_chain(table, hash);
	node->hash = hash;
	node->next = *chain;
	*chain = node;
}

static inline void
rte_rdma_pmd_hash_remove(struct rte_rdma_pmd_hash *table, struct rte_rdma_pmd_hash_node *node)
{
	struct rte_rdma_pmd_hash_node **link = rte_rdma_pmd_hash_chain(table, node->hash);

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	table->count--;
}

/* The newest node with this hash; or, given one, the next older. NULL after the last. */
static inline struct rte_rdma_pmd_hash_node *
rte_rdma_pmd_hash_find(const struct rte_rdma_pmd_hash *table, uint32_t hash,
		       const struct rte_rdma_pmd_hash_node *after)
{
	struct rte_rdma_pmd_hash_node *node =
		after != NULL ? after->next :
				*rte_rdma_pmd_hash_chain((struct rte_rdma_pmd_hash *)table, hash);

	while (node != NULL && node->hash != hash)
		node = node->next;
	return node;
}

/* The nodes are their user's to free. */
static inline void
rte_rdma_pmd_hash_free(struct rte_rdma_pmd_hash *table)
{
	free(table->others);
	*table = (struct rte_rdma_pmd_hash){NULL, NULL, 0, 0, 0};
}

#endif /* RTE_RDMADEV_PMD_HASH_H */
