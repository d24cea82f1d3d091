/* SPDX-License-Identifier: BSD-3-Clause */

/* Memory that the application puts in a domain's map by hand: ranges and mempools. */

#include <stdlib.h>

#include <rte_mbuf.h>

#include "memory/map.h"
#include "memory/memory.h"

/* What one call has mapped. Areas may overlap; a page stays while any has it. */
struct rdma_area {
	LIST_ENTRY(rdma_area) link;
	struct rte_rdma_range name; /* The range given, or the pool and length 0. */
	size_t nb_spans;
	struct rdma_span spans[];
};

static struct rdma_area *
area_new(const struct rte_rdma_pd *pd, struct rte_rdma_range name, size_t max_spans)
{
	struct rdma_area *area = calloc(1, sizeof(*area) + max_spans * sizeof(area->spans[0]));

	if (area == NULL)
		RDMA_LOG(ERR, pd->dev, "no memory for a list of %zu ranges", max_spans);
	else
		area->name = name;
	return area;
}

/* The first stretch of `span` that no area has, which is empty if there is none. */
static struct rdma_span
first_orphan(const struct rte_rdma_pd *pd, struct rdma_span span)
{
	uint64_t from, end;

	do {
		const struct rdma_area *area;

		from = span.start;
		end = span.end;
		LIST_FOREACH(area, &pd->areas, link) {
			for (size_t i = 0; i < area->nb_spans; i++) {
				if (area->spans[i].start > span.start)
					end = RTE_MIN(end, area->spans[i].start);
				else
					span.start = RTE_MAX(span.start, area->spans[i].end);
			}
		}
	} while (span.start != from && span.start < span.end);
	return (struct rdma_span){RTE_MIN(span.start, span.end),
				  span.start < span.end ? end : span.end};
}

/* For an area that is not on the list. */
static void
area_destroy(struct rte_rdma_pd *pd, struct rdma_area *area)
{
	for (size_t i = 0; i < area->nb_spans; i++) {
		for (struct rdma_span rest = area->spans[i]; rest.start < rest.end;) {
			struct rdma_span orphan = first_orphan(pd, rest);

			if (orphan.start < orphan.end)
				rdma_map_remove(pd, orphan, true);
			rest.start = orphan.end;
		}
	}
	free(area);
}

static int
area_map(struct rte_rdma_pd *pd, struct rdma_area *area)
{
	int ret = rdma_pages_check(pd, area->spans, area->nb_spans, true);

	if (ret != 0) {
		free(area);
		return ret;
	}
	rdma_map_lock(pd);
	for (size_t i = 0; ret == 0 && i < area->nb_spans; i++)
		ret = rdma_map_add(pd, area->spans[i], true);
	if (ret == 0)
		LIST_INSERT_HEAD(&pd->areas, area, link);
	else
		area_destroy(pd, area);
	rdma_map_unlock(pd);
	return ret;
}

static int
area_unmap(struct rte_rdma_pd *pd, struct rte_rdma_range name)
{
	struct rdma_area *area;
	bool found;

	rdma_map_lock(pd);
	LIST_FOREACH(area, &pd->areas, link)
		if (area->name.addr == name.addr && area->name.length == name.length)
			break;
	found = area != NULL;
	if (found) {
		LIST_REMOVE(area, link);
		area_destroy(pd, area);
		rdma_follow_refill(pd);
	}
	rdma_map_unlock(pd);
	if (!found)
		return RDMA_REFUSE(pd->dev, ENOENT, "the %s at %p was not mapped by hand",
				   name.length != 0 ? "range" : "pool", name.addr);
	/* A worker may be copying for a peer that has the key to all memory. */
	return rdma_library_picks_keys(pd->dev) ? rte_rdma_pmd_synchronize(pd->dev) : 0;
}

void
rdma_areas_forget(struct rte_rdma_pd *pd)
{
	struct rdma_area *area, *next;

	for (area = LIST_FIRST(&pd->areas); area != NULL; area = next) {
		next = LIST_NEXT(area, link);
		free(area);
	}
}

static int
range_check(const struct rte_rdma_pd *pd, const void *addr, size_t length)
{
	if (pd == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "mapping memory needs a domain");
	if (addr == NULL || length == 0 || (uintptr_t)addr > RDMA_MAP_ADDR_LIMIT ||
	    length > RDMA_MAP_ADDR_LIMIT - (uintptr_t)addr)
		return RDMA_REFUSE(
			pd->dev, EINVAL,
			"%zu bytes at %p: expected some bytes, above NULL and below 2^%d", length,
			addr, RTE_RDMA_PMD_MAP_ADDR_BITS);
	return rdma_process_check();
}

int
rte_rdma_pd_map(struct rte_rdma_pd *pd, void *addr, size_t length)
{
	int ret = range_check(pd, addr, length);
	struct rdma_area *area;

	if (ret != 0)
		return ret;
	area = area_new(pd, (struct rte_rdma_range){addr, length}, 1);
	if (area == NULL)
		return -ENOMEM;
	area->spans[area->nb_spans++] = rdma_span_around(addr, length);
	return area_map(pd, area);
}

int
rte_rdma_pd_unmap(struct rte_rdma_pd *pd, void *addr, size_t length)
{
	int ret = range_check(pd, addr, length);

	return ret != 0 ? ret : area_unmap(pd, (struct rte_rdma_range){addr, length});
}

struct pool_walk {
	rdma_range_visit_t visit;
	void *arg;
};

static void
visit_chunk(struct rte_mempool *pool __rte_unused, void *arg, struct rte_mempool_memhdr *chunk,
	    unsigned int index __rte_unused)
{
	const struct pool_walk *walk = arg;

	walk->visit(walk->arg, chunk->addr, chunk->len);
}

static void
visit_pinned_buffer(struct rte_mempool *pool __rte_unused, void *arg, void *object,
		    unsigned int index __rte_unused)
{
	const struct rte_mbuf *mbuf = object;
	const struct pool_walk *walk = arg;

	walk->visit(walk->arg, mbuf->buf_addr, mbuf->buf_len);
}

/* Nothing marks a pool as one of mbufs, but those have these sizes. */
static bool
has_pinned_buffers(struct rte_mempool *pool)
{
	return pool->private_data_size >= sizeof(struct rte_pktmbuf_pool_private) &&
	       rte_pktmbuf_priv_flags(pool) == RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF &&
	       pool->elt_size >= sizeof(struct rte_mbuf) + rte_pktmbuf_priv_size(pool);
}

void
rdma_pool_walk(struct rte_mempool *pool, rdma_range_visit_t visit, void *arg)
{
	struct pool_walk walk = {visit, arg};

	if (has_pinned_buffers(pool))
		rte_mempool_obj_iter(pool, visit_pinned_buffer, &walk);
	else
		rte_mempool_mem_iter(pool, visit_chunk, &walk);
}

static void
add_span(void *arg, const void *addr, size_t length)
{
	struct rdma_area *area = arg;

	area->spans[area->nb_spans++] = rdma_span_around(addr, length);
}

/* Join the spans that touch, so that each stretch takes one region. */
static void
join_spans(struct rdma_area *area)
{
	size_t count = 0;

	rdma_spans_sort(area->spans, area->nb_spans);
	for (size_t i = 0; i < area->nb_spans; i++) {
		if (count != 0 && area->spans[i].start <= area->spans[count - 1].end)
			area->spans[count - 1].end =
				RTE_MAX(area->spans[count - 1].end, area->spans[i].end);
		else
			area->spans[count++] = area->spans[i];
	}
	area->nb_spans = count;
}

static int
pool_check(const struct rte_rdma_pd *pd, const struct rte_mempool *pool)
{
	if (pd == NULL || pool == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "mapping a pool needs a domain and a pool");
	return rdma_process_check();
}

int
rte_rdma_pd_map_pool(struct rte_rdma_pd *pd, struct rte_mempool *pool)
{
	struct rdma_area *area, *shrunk;
	int ret = pool_check(pd, pool);

	if (ret != 0)
		return ret;
	if (pool->populated_size == 0)
		return RDMA_REFUSE(pd->dev, EINVAL, "the pool %s has no memory yet", pool->name);
	area = area_new(pd, (struct rte_rdma_range){pool, 0},
			RTE_MAX(pool->populated_size, pool->nb_mem_chunks));
	if (area == NULL)
		return -ENOMEM;
	rdma_pool_walk(pool, add_span, area);
	join_spans(area);
	shrunk = realloc(area, sizeof(*area) + area->nb_spans * sizeof(area->spans[0]));
	return area_map(pd, shrunk != NULL ? shrunk : area);
}

int
rte_rdma_pd_unmap_pool(struct rte_rdma_pd *pd, struct rte_mempool *pool)
{
	int ret = pool_check(pd, pool);

	return ret != 0 ? ret : area_unmap(pd, (struct rte_rdma_range){pool, 0});
}
