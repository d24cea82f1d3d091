/* SPDX-License-Identifier: BSD-3-Clause */

/* Writing the radix tree in which the data path looks the map's keys up. */

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "memory/radix.h"

#define NODE_BITS RTE_RDMA_PMD_MAP_NODE_BITS
#define NODE_ENTRIES (1U << NODE_BITS)
#define ROOT_SHIFT RTE_RDMA_PMD_MAP_ROOT_SHIFT
#define ROOT_SIZE ((RDMA_MAP_ADDR_LIMIT >> ROOT_SHIFT) * sizeof(uint64_t))

static uint64_t
leaf_of(uint32_t lkey, uint64_t end)
{
	uint64_t end_page = (end & RTE_RDMA_PMD_MAP_REACH_MASK) >> RTE_RDMA_PMD_MAP_PAGE_SHIFT;

	return (uint64_t)lkey << 32 | end_page << 1 | RTE_RDMA_PMD_MAP_LEAF;
}

/* The root spans 2 MiB of address space, of which a page or two are ever written. */
uint64_t *
rdma_radix_create(void)
{
	void *root = mmap(NULL, ROOT_SIZE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (root == MAP_FAILED)
		return NULL;
	madvise(root, ROOT_SIZE, MADV_NOHUGEPAGE);
	return root;
}

static void
node_free(uint64_t entry)
{
	uint64_t *node = rte_rdma_pmd_map_node(entry);

	if (!rte_rdma_pmd_map_is_node(entry))
		return;
	for (unsigned int i = 0; i < NODE_ENTRIES; i++)
		node_free(node[i]);
	free(node);
}

void
rdma_radix_destroy(uint64_t *map, uint64_t low, uint64_t high)
{
	for (uint64_t i = low >> ROOT_SHIFT; i << ROOT_SHIFT < high; i++)
		node_free(map[i]);
	munmap(map, ROOT_SIZE);
}

/* The entry for `addr` one level down. A leaf, or 0, first becomes a node full of itself. */
static uint64_t *
descend(uint64_t *entry, uint64_t addr, unsigned int *shift)
{
	if (!rte_rdma_pmd_map_is_node(*entry)) {
		uint64_t *node = malloc(NODE_ENTRIES * sizeof(*node));

		if (node == NULL)
			return NULL;
		for (unsigned int i = 0; i < NODE_ENTRIES; i++)
			node[i] = *entry;
		/* Orders the filling before the link; pairs with the readers' acquire. */
		__atomic_store_n(entry, (uintptr_t)node, __ATOMIC_RELEASE);
	}
	*shift -= NODE_BITS;
	return &rte_rdma_pmd_map_node(*entry)[(addr >> *shift) & (NODE_ENTRIES - 1)];
}

int
rdma_radix_split(uint64_t *map, uint64_t addr)
{
	unsigned int shift = ROOT_SHIFT;
	uint64_t *entry = &map[addr >> shift];

	while (entry != NULL && addr % (UINT64_C(1) << shift) != 0 && *entry != 0)
		entry = descend(entry, addr, &shift);
	return entry != NULL ? 0 : -ENOMEM;
}

/* Write a leaf, or 0, at the highest level that suits `addr`. Returns the bytes it spans, or 0. */
static uint64_t
entry_set(uint64_t *map, uint64_t addr, uint64_t max_span, uint64_t value)
{
	unsigned int shift = ROOT_SHIFT;
	uint64_t *entry = &map[addr >> shift];

	for (;;) {
		uint64_t span = UINT64_C(1) << shift;
		uint64_t offset = addr & (span - 1);

		if (value == 0 && *entry == 0)
			return span - offset;
		if (!rte_rdma_pmd_map_is_node(*entry) && offset == 0 && span <= max_span) {
			__atomic_store_n(entry, value, __ATOMIC_RELEASE);
			return span;
		}
		entry = descend(entry, addr, &shift);
		if (entry == NULL)
			return 0;
	}
}

static int
range_set(uint64_t *map, uint64_t start, uint64_t end, uint64_t grain, uint64_t value)
{
	while (start < end) {
		uint64_t span = entry_set(map, start, RTE_MIN(end - start, grain), value);

		if (span == 0)
			return -ENOMEM;
		start += span;
	}
	return 0;
}

void
rdma_radix_clear(uint64_t *map, uint64_t start, uint64_t end)
{
	range_set(map, start, end, UINT64_MAX, 0);
}

void
rdma_radix_trim(uint64_t *map, uint64_t start, uint64_t end, uint32_t lkey)
{
	range_set(map, start, end, UINT64_MAX, leaf_of(lkey, end));
}

int
rdma_radix_add(uint64_t *map, uint64_t start, uint64_t end, uint32_t lkey, uint64_t grain)
{
	int ret = range_set(map, start, end, grain, leaf_of(lkey, end));

	if (ret != 0)
		rdma_radix_clear(map, start, end);
	return ret;
}

static int
compare_starts(const void *a, const void *b)
{
	uint64_t start_a = ((const struct rdma_span *)a)->start;
	uint64_t start_b = ((const struct rdma_span *)b)->start;

	return (start_a > start_b) - (start_a < start_b);
}

void
rdma_spans_sort(struct rdma_span *spans, size_t nb_spans)
{
	qsort(spans, nb_spans, sizeof(*spans), compare_starts);
}
