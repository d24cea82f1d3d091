/* SPDX-License-Identifier: BSD-3-Clause */

/* A domain's map: registering memory for local use, merging it and giving it back. */

#include <inttypes.h>
#include <stdlib.h>

#include <rte_bitops.h>
#include <rte_memory.h>
#include <rte_pause.h>

#include "memory/map.h"
#include "memory/memory.h"

/* A few regions are not worth registering twice. */
#define MERGE_FROM_NB_EXTENTS 32
/* Pinning more than this would hold up the rte_malloc() that we run in for too long. */
#define MAX_MERGED (UINT64_C(1) << 30)

struct rdma_region {
	struct rte_rdma_mr *mr; /* NULL if the key is from the application's hook. */
	const struct rte_memseg_list *heap; /* Where it may be merged with others; else NULL. */
	struct rdma_span span;
	uint32_t lkey;
	uint32_t nb_extents;
	bool by_hand;
};

/* The domain's list is in the order of addresses. */
struct rdma_extent {
	TAILQ_ENTRY(rdma_extent) link;
	struct rdma_span span;
	struct rdma_region *region;
};

static uint64_t
length_of(struct rdma_span span)
{
	return span.end - span.start;
}

static void *
pointer(uint64_t addr)
{
	return (void *)(uintptr_t)addr;
}

static void
region_give_back(struct rte_rdma_pd *pd, const struct rdma_region *region)
{
	if (region->mr != NULL)
		rdma_mr_destroy_automatic(region->mr);
	else if (pd->hooks.put_key != NULL)
		pd->hooks.put_key(pd->hooks.arg, pointer(region->span.start),
				  length_of(region->span), region->lkey);
}

static void
extent_destroy(struct rte_rdma_pd *pd, struct rdma_extent *extent)
{
	TAILQ_REMOVE(&pd->extents, extent, link);
	pd->nb_extents--;
	if (--extent->region->nb_extents == 0) {
		region_give_back(pd, extent->region);
		free(extent->region);
	}
	free(extent);
}

/* `next` is NULL for the end of the list. */
static void
extent_insert(struct rte_rdma_pd *pd, struct rdma_extent *extent, struct rdma_extent *next)
{
	if (next != NULL)
		TAILQ_INSERT_BEFORE(next, extent, link);
	else
		TAILQ_INSERT_TAIL(&pd->extents, extent, link);
	pd->nb_extents++;
	extent->region->nb_extents++;
}

/* The first extent that ends after `addr`. Memory tends to be added at the top, so look from there.
 */
static struct rdma_extent *
extent_from(const struct rte_rdma_pd *pd, uint64_t addr)
{
	struct rdma_extent *extent, *found = NULL;

	TAILQ_FOREACH_REVERSE(extent, &pd->extents, rdma_extent_list, link) {
		if (extent->span.end <= addr)
			break;
		found = extent;
	}
	return found;
}

/* The memory that DPDK frees page by page at this address, if any. */
static const struct rte_memseg_list *
dynamic_heap_at(const struct rte_rdma_pd *pd, uint64_t addr)
{
	const struct rte_memseg_list *list = rte_mem_virt2memseg_list(pointer(addr));

	return list != NULL && !list->external && pd->follows_events ? list : NULL;
}

/* Comes after the change to the map; pairs with the acquire of a driver that keeps a lookup. */
static void
outdate_lookups(struct rte_rdma_pd *pd)
{
	__atomic_store_n(&pd->map_version, pd->map_version + 1, __ATOMIC_RELEASE);
}

/* Map `gap` with the key of a new region, which is taken over. Returns its extent, or NULL. */
static struct rdma_extent *
extent_create(struct rte_rdma_pd *pd, const struct rdma_region *region, struct rdma_span gap)
{
	const struct rte_memseg_list *heap = dynamic_heap_at(pd, gap.start);
	struct rdma_extent *extent = malloc(sizeof(*extent));
	struct rdma_region *copy = malloc(sizeof(*copy));

	pd->map_low = pd->map_high == 0 ? gap.start : RTE_MIN(pd->map_low, gap.start);
	pd->map_high = RTE_MAX(pd->map_high, gap.end);
	if (extent == NULL || copy == NULL ||
	    rdma_radix_add(pd->map, gap.start, gap.end, region->lkey,
			   heap != NULL ? heap->page_sz : UINT64_MAX) != 0) {
		RDMA_LOG(ERR, pd->dev, "no memory to map %" PRIu64 " bytes", length_of(gap));
		free(copy);
		free(extent);
		return NULL;
	}
	*copy = *region;
	*extent = (struct rdma_extent){.span = gap, .region = copy};
	extent_insert(pd, extent, extent_from(pd, gap.start));
	return extent;
}

static int
region_register(struct rte_rdma_pd *pd, struct rdma_region *region)
{
	region->mr =
		rdma_mr_create_automatic(pd, pointer(region->span.start), length_of(region->span));
	if (region->mr == NULL)
		return -rte_errno;
	region->lkey = region->mr->lkey;
	return 0;
}

/* Shorten the region until the device takes it. */
static int
register_longest(struct rte_rdma_pd *pd, struct rdma_region *region)
{
	for (;;) {
		uint64_t length = length_of(region->span);
		int ret = region_register(pd, region);

		if (length == RDMA_MAP_PAGE_SIZE ||
		    (ret != -ENOMEM && ret != -EINVAL && ret != -E2BIG && ret != -EFBIG))
			return ret;
		region->span.end = region->span.start + rte_align64prevpow2(length - 1);
	}
}

/* Returns 0, -ENOENT for a part that is to stay unmapped, or an error. It may shorten the region.
 */
static int
ask_hook(struct rte_rdma_pd *pd, struct rdma_region *region)
{
	uint64_t wanted = length_of(region->span);
	uint64_t length = wanted;
	int ret = pd->hooks.get_key(pd->hooks.arg, pointer(region->span.start), &length,
				    &region->lkey);

	if (ret != 0 && ret != -ENOENT)
		return RDMA_REFUSE(pd->dev, ret < 0 ? -ret : EINVAL,
				   "the key hook failed for %" PRIu64 " bytes at %#" PRIx64 ": %d",
				   wanted, region->span.start, ret);
	length = RTE_MIN(length, wanted);
	/* A page has a key as a whole, or has none. */
	if (ret == 0 && length < RDMA_MAP_PAGE_SIZE) {
		region->span.end = region->span.start + length;
		region_give_back(pd, region);
		ret = -ENOENT;
	}
	length = ret == 0 ? RTE_ALIGN_FLOOR(length, RDMA_MAP_PAGE_SIZE) :
			    RTE_ALIGN_CEIL(length + (length == 0), RDMA_MAP_PAGE_SIZE);
	region->span.end = region->span.start + length;
	return ret;
}

static bool
extent_merges(const struct rdma_extent *extent, const struct rdma_region *into, uint64_t limit)
{
	return extent != NULL && extent->region->heap == into->heap &&
	       (extent->span.end == into->span.start || extent->span.start == into->span.end) &&
	       length_of(extent->span) <= length_of(into->span) * 2 &&
	       length_of(extent->span) + length_of(into->span) <= limit;
}

/* Stretch a region over the neighbours that are not much longer, as a binary counter carries. */
static void
absorb_neighbours(const struct rte_rdma_pd *pd, struct rdma_region *region)
{
	uint64_t limit = pd->max_merged != 0 ? pd->max_merged :
					       RTE_MIN(MAX_MERGED, pd->dev->info.max_mr_size);
	struct rdma_extent *above = extent_from(pd, region->span.start);
	struct rdma_extent *below = above != NULL ? TAILQ_PREV(above, rdma_extent_list, link) :
						    TAILQ_LAST(&pd->extents, rdma_extent_list);

	for (;;) {
		if (extent_merges(below, region, limit)) {
			region->span.start = below->span.start;
			below = TAILQ_PREV(below, rdma_extent_list, link);
		} else if (extent_merges(above, region, limit)) {
			region->span.end = above->span.end;
			above = TAILQ_NEXT(above, link);
		} else {
			return;
		}
	}
}

void
rdma_map_fix_keys(struct rte_rdma_pd *pd)
{
	uint32_t idle = 0;

	/* A merge holds the state only while it rewrites the map. */
	while (!__atomic_compare_exchange_n(&pd->key_state, &idle, RDMA_KEYS_FIXED, false,
					    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) &&
	       idle == RDMA_KEYS_MERGING) {
		idle = 0;
		rte_pause();
	}
}

/* Give a gap and the extents around it the key of one region. Returns the gap's extent, or NULL. */
static struct rdma_extent *
rekey(struct rte_rdma_pd *pd, const struct rdma_region *region, struct rdma_span gap)
{
	struct rdma_extent *extent;
	uint32_t idle = 0;

	if (!__atomic_compare_exchange_n(&pd->key_state, &idle, RDMA_KEYS_MERGING, false,
					 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		return NULL;
	extent = extent_create(pd, region, gap);
	if (extent != NULL)
		rdma_radix_trim(pd->map, region->span.start, region->span.end, region->lkey);
	outdate_lookups(pd);
	__atomic_store_n(&pd->key_state, 0, __ATOMIC_RELEASE);
	return extent;
}

/*
 * A heap that grows a page at a time would take a region for each. Instead, register the gap
 * together with its neighbours and let theirs go. Returns false if that was not done.
 */
static bool
merge_gap(struct rte_rdma_pd *pd, const struct rdma_region *alone)
{
	struct rdma_region region = *alone;
	struct rdma_extent *merged, *extent, *next;
	int ret;

	if (region.heap == NULL || pd->nb_extents < MERGE_FROM_NB_EXTENTS ||
	    __atomic_load_n(&pd->key_state, __ATOMIC_RELAXED) != 0)
		return false;
	absorb_neighbours(pd, &region);
	if (length_of(region.span) == length_of(alone->span))
		return false;
	ret = region_register(pd, &region);
	if (ret != 0) {
		/* A full table says nothing about sizes. */
		if (ret != -ENOSPC)
			pd->max_merged = length_of(region.span) / 2;
		return false;
	}
	merged = rekey(pd, &region, alone->span);
	if (merged == NULL) {
		region_give_back(pd, &region);
		return false;
	}
	for (extent = extent_from(pd, region.span.start);
	     extent != NULL && extent->span.start < region.span.end; extent = next) {
		next = TAILQ_NEXT(extent, link);
		if (extent != merged) {
			extent->region->mr->merged = true;
			extent_destroy(pd, extent);
		}
	}
	merged->span = region.span;
	return true;
}

static int
fill_gap(struct rte_rdma_pd *pd, struct rdma_span gap, bool by_hand)
{
	bool hooked = pd->hooks.get_key != NULL;
	uint64_t longest = hooked ? RDMA_MAP_MAX_REACH :
				    RTE_MIN(pd->dev->info.max_mr_size, RDMA_MAP_MAX_REACH);

	longest = RTE_ALIGN_FLOOR(longest, RDMA_MAP_PAGE_SIZE);
	if (gap.end > RDMA_MAP_ADDR_LIMIT || longest == 0)
		return RDMA_REFUSE(pd->dev, ENOTSUP,
				   "cannot map the %" PRIu64 " bytes at %#" PRIx64, length_of(gap),
				   gap.start);
	while (gap.start < gap.end) {
		struct rdma_region region = {
			.heap = by_hand || hooked ? NULL : dynamic_heap_at(pd, gap.start),
			.span = {gap.start, RTE_MIN(gap.end, gap.start + longest)},
			.by_hand = by_hand,
		};
		uint64_t asked_end = region.span.end;
		int ret;

		if (merge_gap(pd, &region)) {
			gap.start = asked_end;
			continue;
		}
		ret = hooked ? ask_hook(pd, &region) : register_longest(pd, &region);
		if (ret == 0 && extent_create(pd, &region, region.span) == NULL) {
			region_give_back(pd, &region);
			return -ENOMEM;
		}
		if (ret != 0 && !(hooked && ret == -ENOENT))
			return ret;
		if (!hooked && region.span.end != asked_end)
			longest = length_of(region.span);
		gap.start = region.span.end;
	}
	return 0;
}

int
rdma_map_add(struct rte_rdma_pd *pd, struct rdma_span span, bool by_hand)
{
	int ret = 0;

	while (ret == 0 && span.start < span.end) {
		const struct rdma_extent *next = extent_from(pd, span.start);
		struct rdma_span gap = span;

		if (next != NULL && next->span.start <= span.start) {
			span.start = next->span.end;
			continue;
		}
		if (next != NULL)
			gap.end = RTE_MIN(gap.end, next->span.start);
		ret = fill_gap(pd, gap, by_hand);
		span.start = gap.end;
	}
	return ret;
}

/* Take a hole out of an extent. Returns false, with nothing changed, if that needs memory and has
 * none. */
static bool
extent_cut(struct rte_rdma_pd *pd, struct rdma_extent *extent, struct rdma_span hole)
{
	bool keeps_low = hole.start > extent->span.start;
	struct rdma_extent *high = NULL;

	if (rdma_radix_split(pd->map, hole.start) != 0 || rdma_radix_split(pd->map, hole.end) != 0)
		return false;
	if (keeps_low && hole.end < extent->span.end) {
		high = malloc(sizeof(*high));
		if (high == NULL)
			return false;
		*high = (struct rdma_extent){.span = {hole.end, extent->span.end},
					     .region = extent->region};
		extent_insert(pd, high, TAILQ_NEXT(extent, link));
	}
	rdma_radix_trim(pd->map, extent->span.start, hole.start, extent->region->lkey);
	rdma_radix_clear(pd->map, hole.start, hole.end);
	outdate_lookups(pd);
	if (keeps_low)
		extent->span.end = hole.start;
	else
		extent->span.start = hole.end;
	return true;
}

void
rdma_map_remove(struct rte_rdma_pd *pd, struct rdma_span span, bool by_hand_only)
{
	struct rdma_extent *extent, *next;

	for (extent = extent_from(pd, span.start); extent != NULL && extent->span.start < span.end;
	     extent = next) {
		struct rdma_span hole = {RTE_MAX(span.start, extent->span.start),
					 RTE_MIN(span.end, extent->span.end)};

		next = TAILQ_NEXT(extent, link);
		if (by_hand_only && !extent->region->by_hand)
			continue;
		if (length_of(hole) != length_of(extent->span)) {
			if (extent_cut(pd, extent, hole))
				continue;
			RDMA_LOG(ERR, pd->dev,
				 "no memory to split a region; buffers in the %" PRIu64
				 " bytes at %#" PRIx64 " will be refused",
				 length_of(extent->span), extent->span.start);
		}
		rdma_radix_clear(pd->map, extent->span.start, extent->span.end);
		outdate_lookups(pd);
		extent_destroy(pd, extent);
	}
}
