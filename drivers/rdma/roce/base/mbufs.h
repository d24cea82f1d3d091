/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_BASE_MBUFS_H
#define ROCE_BASE_MBUFS_H

/* Frees the mbufs of a burst. */

#include <rte_mbuf.h>

static __rte_always_inline bool
roce_mbuf_is_plain(const struct rte_mbuf *mbuf, const struct rte_mempool *pool)
{
	return mbuf->pool == pool && mbuf->next == NULL && mbuf->nb_segs == 1 &&
	       RTE_MBUF_DIRECT(mbuf) && rte_mbuf_refcnt_read(mbuf) == 1;
}

/*
 * rte_pktmbuf_free_bulk() takes three times as many instructions for the usual ones: single, direct
 * and of one pool. They need no more than being put back.
 */
static inline void
roce_mbufs_free(struct rte_mbuf **mbufs, size_t nb_mbufs)
{
	struct rte_mempool *pool = mbufs[0]->pool;
	struct rte_mbuf **const end = mbufs + nb_mbufs;
	struct rte_mbuf **next = mbufs;

	while (likely(roce_mbuf_is_plain(*next, pool)) && ++next != end)
		continue;
	rte_mempool_put_bulk(pool, (void **)mbufs, (unsigned int)(next - mbufs));
	if (unlikely(next != end))
		rte_pktmbuf_free_bulk(next, (unsigned int)(end - next));
}

#endif /* ROCE_BASE_MBUFS_H */
