/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_BURST_H
#define RTE_RDMADEV_PMD_BURST_H

/*
 * Admitting a burst on the fast path. Once a request has passed all the checks, one that is like it
 * needs only its buffer checked; and the buffers of a burst mostly lie in one region.
 */

#include <string.h>

#include <rte_rdmadev_pmd_lookup.h>

/* Addresses that need no lookup: a buffer that ends by `end`, and starts within `size` of it. */
struct rte_rdma_pmd_span {
	uint64_t end;
	uint64_t size;
	uint32_t lkey;
};

/* Make it the span from `addr` on, of at most `most` bytes. It is empty outside the map. */
static __rte_always_inline void
rte_rdma_pmd_span_find(struct rte_rdma_pmd_span *span, const struct rte_rdma_pd *pd,
		       const void *addr, uint64_t most)
{
	const uint64_t reach = rte_rdma_pmd_pd_translate(pd, (uintptr_t)addr, &span->lkey);

	span->size = RTE_MIN(reach, most);
	span->end = (uintptr_t)addr + span->size;
}

static __rte_always_inline bool
rte_rdma_pmd_span_has(const struct rte_rdma_pmd_span *span, const void *addr)
{
	return likely(span->end - (uintptr_t)addr - 1 < span->size);
}

/* False for an empty buffer. */
static __rte_always_inline bool
rte_rdma_pmd_span_holds(const struct rte_rdma_pmd_span *span, const void *addr, uint32_t length)
{
	const uint64_t left = span->end - (uintptr_t)addr;

	return likely(left <= span->size) && likely((uint64_t)length - 1 < left);
}

/* The same, after moving the span to a buffer that starts outside it. It may start out zeroed. */
static __rte_always_inline bool
rte_rdma_pmd_span_covers(struct rte_rdma_pmd_span *span, const struct rte_rdma_pd *pd,
			 const void *addr, uint32_t length, uint64_t most)
{
	if (!rte_rdma_pmd_span_has(span, addr))
		rte_rdma_pmd_span_find(span, pd, addr, most);
	return likely((uint64_t)length - 1 < span->end - (uintptr_t)addr);
}

/* A request's key, opcode, number of pieces and flags, with the flags in `ignored` set. */
static __rte_always_inline uint64_t
rte_rdma_pmd_send_pattern(const struct rte_rdma_send_wr *wr, uint16_t ignored)
{
	const struct rte_rdma_send_wr flagged = {.flags = ignored};
	uint64_t pattern, flags;

	memcpy(&pattern, (const char *)wr + offsetof(struct rte_rdma_send_wr, lkey), 8);
	memcpy(&flags, (const char *)&flagged + offsetof(struct rte_rdma_send_wr, lkey), 8);
	return pattern | flags;
}

/* On RC and UC: is it like the request with that pattern? */
static __rte_always_inline bool
rte_rdma_pmd_send_matches(const struct rte_rdma_send_wr *wr, uint64_t pattern, uint16_t ignored)
{
	return likely(rte_rdma_pmd_send_pattern(wr, ignored) == pattern) &&
	       likely(wr->remote_qp_num == 0);
}

#endif /* RTE_RDMADEV_PMD_BURST_H */
