/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_POOL_H
#define ROCE_LINK_POOL_H

/* The mbufs of a device's frames. */

#include <rte_mbuf.h>
#include <rte_ring.h>

/* For frames of that link MTU, and with at least that room. Returns NULL and sets rte_errno. */
struct rte_mempool *roce_pool_create(uint32_t nb_mbufs, uint32_t mtu, uint32_t min_room,
				     int socket_id);

/* How many mbufs of a pool of that size one lcore may keep from the others. */
uint32_t roce_pool_most_cached(uint32_t nb_mbufs);

/*
 * Free a pool once all its mbufs are back. On a ring port some may be with the other end; the pool
 * then lasts until a later call finds it full.
 */
void roce_pool_release(struct rte_mempool *pool);

/* A ring for `size` frames, with one reader. It takes no memzone, of which DPDK has few. Or NULL.
 */
struct rte_ring *roce_frame_ring_create(unsigned int size, int socket_id);

/* Free the ring, which may be NULL, and the frames in it. */
void roce_frame_ring_free(struct rte_ring *ring);

#endif /* ROCE_LINK_POOL_H */
