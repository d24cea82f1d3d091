/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_MEMORY_H
#define RDMA_MEMORY_H

/* What the files about memory share. */

#include "core/device.h"

struct rdma_span;
struct rte_mempool;

/* pd.c */

/* Put the default domain in place of NULL, or check the device. Returns 0 or a negative errno. */
int rdma_pd_resolve(struct rte_rdma_dev *dev, struct rte_rdma_pd **pd);
/* Can the pool feed a receive queue of the domain? Returns 0, or -EINVAL, logged. */
int rdma_pd_check_pool(const struct rte_rdma_pd *pd, struct rte_mempool *pool);

/* map_heap.c: keep the domain's map in step with DPDK's memory. */

/* Returns 0 or a negative errno, logged. */
int rdma_follow_start(struct rte_rdma_pd *pd);
void rdma_follow_stop(struct rte_rdma_pd *pd);
/* Under the map's lock: take in heap memory that had a key by hand when DPDK announced it. */
void rdma_follow_refill(struct rte_rdma_pd *pd);

/* map_by_hand.c */

typedef void (*rdma_range_visit_t)(void *arg, const void *addr, size_t length);

/* Visit the memory that holds a pool's data: its chunks, or its mbufs' pinned buffers. */
void rdma_pool_walk(struct rte_mempool *pool, rdma_range_visit_t visit, void *arg);
/* For a domain whose map is empty. */
void rdma_areas_forget(struct rte_rdma_pd *pd);

/* dmabuf.c */

/* Set the region's dmabuf and addr. Returns 0 or a negative errno, logged. */
int rdma_dmabuf_attach(struct rte_rdma_mr *mr, const struct rte_rdma_mr_conf *conf);
/* After a failure to attach too. It may be NULL. */
void rdma_dmabuf_release(struct rte_rdma_pmd_dmabuf *dmabuf);

/* mr_conf.c */

/* Copy a caller's conf in. Returns 0 or a negative errno, logged. */
int rdma_mr_conf_read(const struct rte_rdma_dev *dev, struct rte_rdma_mr_conf *ours,
		      const struct rte_rdma_mr_conf *conf, size_t size);
bool rdma_mr_conf_names_memory(const struct rte_rdma_mr_conf *conf);
/* Check a conf's memory and put it in the region, whose list or dma-buf the caller frees. */
int rdma_mr_set_memory(struct rte_rdma_mr *mr, const struct rte_rdma_mr_conf *conf);
/* Then do so for the rest of the conf. Both return 0 or a negative errno, logged. */
int rdma_mr_set_terms(struct rte_rdma_mr *mr, const struct rte_rdma_mr_conf *conf);

/* key.c: the table of keys that workers check in software. */

static inline bool
rdma_library_picks_keys(const struct rte_rdma_dev *dev)
{
	return dev->ops->mr_register == NULL;
}

/* *key is the one chosen, or 0. It finds nothing yet. Returns 0 or a negative errno, logged. */
int rdma_key_reserve(struct rte_rdma_dev *dev, uint32_t *key);
/* Make the key find `to` in place of `from`. Either may be NULL. */
void rdma_key_point(struct rte_rdma_dev *dev, uint32_t key, const void *from, void *to);
void rdma_key_release(struct rte_rdma_dev *dev, uint32_t key, const void *entry);

/* pages.c: can workers use all of this memory? Both return 0 or a negative errno, logged. */

/* It sorts the spans, which need not be whole pages. */
int rdma_pages_check(const struct rte_rdma_pd *pd, struct rdma_span *spans, size_t nb_spans,
		     bool writes);
int rdma_pages_check_mr(const struct rte_rdma_mr *mr);

/* mr.c. The memory callback may call these. */

/* Returns 0, or -EPERM, logged, if a key to all memory would then reach other contexts. */
int rdma_mrs_check_heap_may_be_mapped(struct rte_rdma_pd *pd);
/* Kill the keys of the domain's exposed regions that overlap memory which is going away. */
void rdma_mrs_revoke_freed(struct rte_rdma_pd *pd, const void *addr, size_t length);

/* A local-only region for the map. Returns NULL, logged, and sets rte_errno. */
struct rte_rdma_mr *rdma_mr_create_automatic(struct rte_rdma_pd *pd, void *addr, uint64_t length);
void rdma_mr_destroy_automatic(struct rte_rdma_mr *mr);

#endif /* RDMA_MEMORY_H */
