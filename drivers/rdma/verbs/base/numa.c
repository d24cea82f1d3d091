/* SPDX-License-Identifier: BSD-3-Clause */

/* Puts queue memory on a worker's NUMA node. */

#include <numa.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/worker.h"

/*
 * Providers do not tell the size when they free, so a page in front keeps it. The device writes
 * these, so a fork must not copy them (ibv_alloc_parent_domain(3)). All get the same flags before
 * they are touched: the kernel then joins neighbours, and vm.max_map_count is no limit.
 */
void *
verbs_alloc_on_node(size_t size, int node)
{
	size_t total = size + (size_t)getpagesize();
	size_t *start =
		mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	madvise(start, total, MADV_DONTFORK);
	if (node >= 0 && numa_available() >= 0 && numa_max_node() >= RTE_MAX(node, 1))
		numa_tonode_memory(start, total, node);
	*start = total;
	return RTE_PTR_ADD(start, (size_t)getpagesize());
}

void
verbs_free_on_node(void *memory)
{
	size_t *start;

	if (memory == NULL)
		return;
	start = RTE_PTR_SUB(memory, (size_t)getpagesize());
	munmap(start, *start);
}

static void *
provider_alloc(struct ibv_pd *pd __rte_unused, void *arg, size_t size, size_t alignment,
	       uint64_t resource_type __rte_unused)
{
	const struct verbs_worker *worker = arg;

	/* A provider packs its doorbell records into pages of its own. */
	if (alignment > (size_t)getpagesize() || RTE_MAX(size, alignment) < RTE_CACHE_LINE_SIZE)
		return IBV_ALLOCATOR_USE_DEFAULT;
	return verbs_alloc_on_node(size, worker->base.conf.socket_id);
}

static void
provider_free(struct ibv_pd *pd __rte_unused, void *arg __rte_unused, void *memory,
	      uint64_t resource_type __rte_unused)
{
	verbs_free_on_node(memory);
}

struct ibv_pd *
verbs_parent_domain(struct verbs_worker *worker, struct ibv_pd *pd)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = pd,
		.td = worker->td,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = provider_alloc,
		.free = provider_free,
		.pd_context = worker,
	};
	struct ibv_pd *parent = ibv_alloc_parent_domain(pd->context, &attr);

	/* Some providers have thread domains and no allocators. */
	attr.comp_mask = 0;
	return parent == NULL && worker->td != NULL ? ibv_alloc_parent_domain(pd->context, &attr) :
						      parent;
}
