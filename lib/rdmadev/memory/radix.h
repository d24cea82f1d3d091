/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_RADIX_H
#define RDMA_RADIX_H

/*
 * The writing side of a domain's radix tree; rte_rdmadev_pmd_lookup.h describes and reads it.
 * There is one writer at a time. Ranges are whole 4 KiB pages.
 */

#include <rte_rdmadev_pmd_lookup.h>

#define RDMA_MAP_PAGE_SIZE (UINT64_C(1) << RTE_RDMA_PMD_MAP_PAGE_SHIFT)
#define RDMA_MAP_ADDR_LIMIT (UINT64_C(1) << RTE_RDMA_PMD_MAP_ADDR_BITS)
#define RDMA_MAP_MAX_REACH (RTE_RDMA_PMD_MAP_REACH_MASK / 2 + 1)

/* Whole 4 KiB pages. */
struct rdma_span {
	uint64_t start;
	uint64_t end;
};

/* The pages that a range touches. */
static inline struct rdma_span
rdma_span_around(const void *addr, uint64_t length)
{
	return (struct rdma_span){RTE_ALIGN_FLOOR((uint64_t)(uintptr_t)addr, RDMA_MAP_PAGE_SIZE),
				  RTE_ALIGN_CEIL((uintptr_t)addr + length, RDMA_MAP_PAGE_SIZE)};
}

/* The pages that it fills. If there are none, the end may lie before the start. */
static inline struct rdma_span
rdma_span_within(const void *addr, uint64_t length)
{
	return (struct rdma_span){RTE_ALIGN_CEIL((uint64_t)(uintptr_t)addr, RDMA_MAP_PAGE_SIZE),
				  RTE_ALIGN_FLOOR((uintptr_t)addr + length, RDMA_MAP_PAGE_SIZE)};
}

/* By their starts. */
void rdma_spans_sort(struct rdma_span *spans, size_t nb_spans);

/* Returns the root, or NULL. */
uint64_t *rdma_radix_create(void);

/* Only root entries for addresses from `low` to `high` are looked at. */
void rdma_radix_destroy(uint64_t *map, uint64_t low, uint64_t high);

/*
 * Give an unmapped range a key that reaches to its end. No leaf gets larger than `grain`, the
 * unit in which the memory can be freed. Returns 0, or -ENOMEM with the range still unmapped.
 */
int rdma_radix_add(uint64_t *map, uint64_t start, uint64_t end, uint32_t lkey, uint64_t grain);

/* Make `addr` an edge of leaves, as those of grains are. Returns 0 or -ENOMEM. */
int rdma_radix_split(uint64_t *map, uint64_t addr);

/* These two take ranges between such edges, so they allocate nothing and cannot fail. */
void rdma_radix_clear(uint64_t *map, uint64_t start, uint64_t end);
/* Give a mapped range a key that reaches to its end. */
void rdma_radix_trim(uint64_t *map, uint64_t start, uint64_t end, uint32_t lkey);

#endif /* RDMA_RADIX_H */
