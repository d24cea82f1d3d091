/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes a device's pool of mbufs, and frees it once they are all back. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include <rte_errno.h>
#include <rte_malloc.h>

#include "link/pool.h"

#define CACHE_SIZE 128U
#define FRAME_SLACK 128U /* Ethernet header, tags, and what some ports keep in front. */

struct parked_pool {
	SLIST_ENTRY(parked_pool) link;
	struct rte_mempool *pool;
};

static SLIST_HEAD(, parked_pool) parked = SLIST_HEAD_INITIALIZER(parked);
static pthread_mutex_t parked_lock = PTHREAD_MUTEX_INITIALIZER;

static void
free_full_pools(void)
{
	pthread_mutex_lock(&parked_lock);
	for (struct parked_pool **at = &SLIST_FIRST(&parked); *at != NULL;) {
		struct parked_pool *entry = *at;

		if (rte_mempool_full(entry->pool)) {
			*at = SLIST_NEXT(entry, link);
			rte_mempool_free(entry->pool);
			free(entry);
		} else {
			at = &SLIST_NEXT(entry, link);
		}
	}
	pthread_mutex_unlock(&parked_lock);
}

static unsigned int
cache_size_for(uint32_t nb_mbufs)
{
	return RTE_MIN(CACHE_SIZE, nb_mbufs / 16);
}

/* A cache is flushed at one and a half times its size. */
uint32_t
roce_pool_most_cached(uint32_t nb_mbufs)
{
	return cache_size_for(nb_mbufs) * 3 / 2;
}

struct rte_mempool *
roce_pool_create(uint32_t nb_mbufs, uint32_t mtu, uint32_t min_room, int socket_id)
{
	static unsigned int nb_made;
	uint32_t needed = RTE_MAX(mtu + FRAME_SLACK, min_room);
	uint32_t room = RTE_MAX(RTE_ALIGN_CEIL(needed, RTE_CACHE_LINE_SIZE),
				(uint32_t)RTE_MBUF_DEFAULT_DATAROOM);
	uint16_t size = (uint16_t)(RTE_PKTMBUF_HEADROOM + room);
	unsigned int cache_size = cache_size_for(nb_mbufs);
	char name[RTE_MEMPOOL_NAMESIZE];
	struct rte_mempool *pool;

	free_full_pools();
	snprintf(name, sizeof(name), "roce%u", __atomic_fetch_add(&nb_made, 1, __ATOMIC_RELAXED));
	/*
	 * A stack reuses the mbufs that are still in the cache, where a ring walks through all of
	 * them; that nearly doubles bulk throughput. Its driver may not be loaded.
	 */
	pool = rte_pktmbuf_pool_create_by_ops(name, nb_mbufs, cache_size, 0, size, socket_id,
					      "lf_stack");
	if (pool == NULL)
		pool = rte_pktmbuf_pool_create(name, nb_mbufs, cache_size, 0, size, socket_id);
	return pool;
}

void
roce_pool_release(struct rte_mempool *pool)
{
	struct parked_pool *entry = pool != NULL ? malloc(sizeof(*entry)) : NULL;

	if (entry == NULL)
		return;
	entry->pool = pool;
	pthread_mutex_lock(&parked_lock);
	SLIST_INSERT_HEAD(&parked, entry, link);
	pthread_mutex_unlock(&parked_lock);
	free_full_pools();
}

struct rte_ring *
roce_frame_ring_create(unsigned int size, int socket_id)
{
	struct rte_ring *ring =
		rte_zmalloc_socket("roce_ring", rte_ring_get_memsize(rte_align32pow2(size + 1)),
				   RTE_CACHE_LINE_SIZE, socket_id);

	if (ring != NULL &&
	    rte_ring_init(ring, "roce_frames", size, RING_F_SC_DEQ | RING_F_EXACT_SZ) != 0) {
		rte_free(ring);
		return NULL;
	}
	return ring;
}

void
roce_frame_ring_free(struct rte_ring *ring)
{
	void *frame;

	while (ring != NULL && rte_ring_dequeue(ring, &frame) == 0)
		rte_pktmbuf_free(frame);
	rte_free(ring);
}
