/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_LOOKUP_H
#define RTE_RDMADEV_PMD_LOOKUP_H

/* Lock-free, constant-time lookups for drivers: QPs by number, and keys by address. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include <rte_rdmadev_pmd.h>

/* A key's low bits are no part of its identity: a window's are the user's. */
#define RTE_RDMA_PMD_KEY_SHIFT 8

struct rte_rdma_pmd_slot {
	uint32_t tag; /* The number plus 1; 0 when free. */
	uint32_t nb_passed; /* Entries that probed past this slot. It saves tombstones. */
	void *object; /* NULL while the number is only reserved. */
};

/* Open addressing with linear probing, at most half full. */
struct rte_rdma_pmd_table {
	uint32_t shift;
	uint32_t mask;
	uint32_t nb_used;
	uint32_t reserved;
	struct rte_rdma_pmd_slot slots[];
};

/* Fibonacci hashing spreads consecutive numbers with hardly a collision. */
static __rte_always_inline uint32_t
rte_rdma_pmd_table_home(const struct rte_rdma_pmd_table *table, uint32_t number)
{
	return (number * 0x9e3779b1U) >> table->shift;
}

/* The slot may change hands meanwhile, so the caller checks the number in the object. */
static __rte_always_inline void *
rte_rdma_pmd_table_find(struct rte_rdma_pmd_table *const *root, uint32_t number)
{
	/* Both acquires pair with core/table.c, which fills a table or object, then shows it. */
	const struct rte_rdma_pmd_table *table = __atomic_load_n(root, __ATOMIC_ACQUIRE);
	const uint32_t home = rte_rdma_pmd_table_home(table, number);
	uint32_t index = home;

	do {
		const struct rte_rdma_pmd_slot *slot = &table->slots[index];

		if (likely(__atomic_load_n(&slot->tag, __ATOMIC_RELAXED) == number + 1)) {
			void *object = __atomic_load_n(&slot->object, __ATOMIC_ACQUIRE);

			if (likely(object != NULL))
				return object;
		}
		if (__atomic_load_n(&slot->nb_passed, __ATOMIC_RELAXED) == 0)
			break;
		index = (index + 1) & table->mask;
	} while (index != home);
	return NULL;
}

/* As a worker, not necessarily the QP's. A QP is gone from here before qp_destroy is called. */
static __rte_always_inline struct rte_rdma_qp *
rte_rdma_pmd_qp_find(const struct rte_rdma_dev *dev, uint32_t qp_num)
{
	struct rte_rdma_qp *qp = rte_rdma_pmd_table_find(&dev->qps, qp_num);

	return likely(qp != NULL && qp->qp_num == qp_num) ? qp : NULL;
}

/*
 * A domain's map is a radix tree whose levels step by 1 GiB, 2 MiB and 4 KiB. An entry is 0, the
 * address of a node, or a leaf:
 *
 *   bits 63..32  the local key
 *   bits 31..1   the page at which the key's reach ends, modulo 2^31
 *   bit 0        1
 *
 * A leaf refers to nothing, and nodes last as long as the domain, so readers need no RCU.
 */
#define RTE_RDMA_PMD_MAP_ADDR_BITS 48
#define RTE_RDMA_PMD_MAP_ROOT_SHIFT 30
#define RTE_RDMA_PMD_MAP_NODE_BITS 9
#define RTE_RDMA_PMD_MAP_PAGE_SHIFT 12
#define RTE_RDMA_PMD_MAP_REACH_MASK ((UINT64_C(1) << (31 + RTE_RDMA_PMD_MAP_PAGE_SHIFT)) - 1)
#define RTE_RDMA_PMD_MAP_LEAF UINT64_C(1)

static __rte_always_inline uint64_t *
rte_rdma_pmd_map_node(uint64_t entry)
{
	return (uint64_t *)(uintptr_t)entry;
}

/* The acquire pairs with radix.c, which fills a node, then links it. */
static __rte_always_inline uint64_t
rte_rdma_pmd_map_child(uint64_t node, uint64_t addr, unsigned int shift)
{
	uint64_t index = (addr >> shift) & ((1U << RTE_RDMA_PMD_MAP_NODE_BITS) - 1);

	return __atomic_load_n(&rte_rdma_pmd_map_node(node)[index], __ATOMIC_ACQUIRE);
}

static __rte_always_inline bool
rte_rdma_pmd_map_is_node(uint64_t entry)
{
	return (entry & RTE_RDMA_PMD_MAP_LEAF) == 0 && entry != 0;
}

/* rte_rdma_pd_translate(), inline. Any thread. */
static __rte_always_inline uint64_t
rte_rdma_pmd_pd_translate(const struct rte_rdma_pd *pd, uint64_t addr, uint32_t *lkey)
{
	uint64_t entry, end;

	if (unlikely(addr >> RTE_RDMA_PMD_MAP_ADDR_BITS != 0))
		return 0;
	entry = __atomic_load_n(&pd->map[addr >> RTE_RDMA_PMD_MAP_ROOT_SHIFT], __ATOMIC_ACQUIRE);
	/* No loop: jumps taken are most of the cost. */
	if (likely(rte_rdma_pmd_map_is_node(entry)))
		entry = rte_rdma_pmd_map_child(
			entry, addr, RTE_RDMA_PMD_MAP_PAGE_SHIFT + RTE_RDMA_PMD_MAP_NODE_BITS);
	if (rte_rdma_pmd_map_is_node(entry))
		entry = rte_rdma_pmd_map_child(entry, addr, RTE_RDMA_PMD_MAP_PAGE_SHIFT);
	if (unlikely(entry == 0))
		return 0;
	*lkey = (uint32_t)(entry >> 32);
	end = (entry >> 1) << RTE_RDMA_PMD_MAP_PAGE_SHIFT;
	return (end - addr) & RTE_RDMA_PMD_MAP_REACH_MASK;
}

/* Is the whole range DPDK memory, in however many regions? Any thread. */
static __rte_always_inline bool
rte_rdma_pmd_pd_covers(const struct rte_rdma_pd *pd, const void *addr, size_t length)
{
	uint64_t next = (uintptr_t)addr;

	for (;;) {
		uint32_t lkey;
		uint64_t reach = rte_rdma_pmd_pd_translate(pd, next, &lkey);

		if (likely(length <= reach))
			return true;
		if (reach == 0)
			return false;
		next += reach;
		length -= reach;
	}
}

#endif /* RTE_RDMADEV_PMD_LOOKUP_H */
