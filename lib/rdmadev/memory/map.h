/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_MAP_H
#define RDMA_MAP_H

/*
 * What a domain's map holds: local-only regions, and the extents of each that are still alive. DPDK
 * frees pages in other groups than it allocates them, so a region keeps its key while it has an
 * extent.
 *
 * Call these between rdma_map_lock() and rdma_map_unlock(), or from the memory callback with the
 * domain's map_lock. They neither use DPDK's heap nor wait for a worker.
 */

#include <rte_eal_memconfig.h>

#include "memory/radix.h"

/* Values of rte_rdma_pd::key_state besides 0. */
#define RDMA_KEYS_FIXED 1U
#define RDMA_KEYS_MERGING 2U

/* DPDK's hotplug lock comes first, as it does in the memory callback. */
static inline void
rdma_map_lock(struct rte_rdma_pd *pd)
{
	rte_mcfg_mem_read_lock();
	pthread_mutex_lock(&pd->map_lock);
}

static inline void
rdma_map_unlock(struct rte_rdma_pd *pd)
{
	pthread_mutex_unlock(&pd->map_lock);
	rte_mcfg_mem_read_unlock();
}

/*
 * Register and map the parts of a span that have no key. Returns 0 or a negative errno, logged;
 * what was mapped by then stays.
 */
int rdma_map_add(struct rte_rdma_pd *pd, struct rdma_span span, bool by_hand);

/* Unmap a span, or only what was mapped by hand in it. */
void rdma_map_remove(struct rte_rdma_pd *pd, struct rdma_span span, bool by_hand_only);

/* Without the lock: the application is about to learn a key, so none may be replaced any more. */
void rdma_map_fix_keys(struct rte_rdma_pd *pd);

#endif /* RDMA_MAP_H */
