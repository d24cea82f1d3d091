/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_MBUF_H
#define RTE_RDMADEV_PMD_MBUF_H

/* Chains of mbufs that a device fills. */

#include <rte_mbuf.h>

static inline uint16_t
rte_rdma_pmd_mbuf_room(const struct rte_mbuf *segment)
{
	return segment->buf_len - segment->data_off;
}

/* Stretch each segment of a chain over its room. */
static inline void
rte_rdma_pmd_chain_open(struct rte_mbuf *chain)
{
	for (struct rte_mbuf *segment = chain; segment != NULL; segment = segment->next)
		segment->data_len = rte_rdma_pmd_mbuf_room(segment);
}

/* Cut an opened chain to what was put in it. The first segment always stays. */
static __rte_always_inline void
rte_rdma_pmd_chain_close(struct rte_mbuf *chain, uint32_t length)
{
	struct rte_mbuf *last = chain;

	chain->pkt_len = length;
	chain->nb_segs = 1;
	for (; unlikely(length > last->data_len); last = last->next) {
		length -= last->data_len;
		chain->nb_segs++;
	}
	last->data_len = (uint16_t)length;
	if (unlikely(last->next != NULL)) {
		rte_pktmbuf_free(last->next);
		last->next = NULL;
	}
}

#endif /* RTE_RDMADEV_PMD_MBUF_H */
