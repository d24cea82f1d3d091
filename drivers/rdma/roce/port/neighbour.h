/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PORT_NEIGHBOUR_H
#define ROCE_PORT_NEIGHBOUR_H

/* The MAC addresses of next hops. Each worker keeps its own, so the data path shares nothing. */

#include <rte_rdmadev_pmd_hash.h>

#include "port/address.h"
#include "port/timer.h"

struct roce_worker;

TAILQ_HEAD(roce_neighbour_queue, roce_neighbour);

struct roce_neighbours {
	struct rte_rdma_pmd_hash index;
	LIST_HEAD(, roce_neighbour) entries;
	/* Those whose next probe is due: first probes, then repeated ones. */
	struct roce_neighbour_queue askers[2];
	struct roce_timer pace; /* It ends the period of nb_asked. */
	uint32_t nb_asked;
	uint32_t nb_strangers;
	uint32_t deferred_bytes;
	uint32_t hash_seed;
};

/* Something that waits for a route. */
struct roce_waiter {
	LIST_ENTRY(roce_waiter) link;
	/* It no longer waits, and should look at its route again. It must not do that here. */
	void (*wake)(struct roce_waiter *waiter);
};

void roce_neighbours_init(struct roce_neighbours *neighbours);
void roce_neighbours_free(struct roce_neighbours *neighbours);

/* The local addresses have changed. */
void roce_neighbours_wake_all(struct roce_neighbours *neighbours);

/* The slow path of roce_route_check(). */
enum roce_route_state roce_route_resolve(struct roce_worker *worker, struct roce_route *route);

/* The next three are for a route that has just been found pending. */
void roce_route_wait(struct roce_worker *worker, const struct roce_route *route,
		     struct roce_waiter *waiter);

/* Has its next hop had the time that a live host needs? Waiters are woken when that begins. */
bool roce_route_is_overdue(const struct roce_worker *worker, const struct roce_route *route);

/* Keep copies of packets, to send if the next hop answers. Returns how many found no room. */
uint16_t roce_route_defer(struct roce_worker *worker, const struct roce_route *route,
			  const struct roce_packet *packets, uint16_t count);

static inline void
roce_waiter_leave(struct roce_waiter *waiter)
{
	LIST_REMOVE(waiter, link);
}

/* A peer has gone silent, and may be back with another MAC address: ask, but keep sending. */
void roce_route_doubt(struct roce_worker *worker, const struct roce_route *route);

/* Of a route that is in use: has its next hop left our last few probes unanswered? */
bool roce_route_is_silent(const struct roce_worker *worker, const struct roce_route *route);

/* How a host came to tell its MAC address. */
enum roce_neighbour_news {
	ROCE_NEIGHBOUR_ASKS, /* For ours. Only this makes a new entry. */
	ROCE_NEIGHBOUR_TELLS,
	ROCE_NEIGHBOUR_SUGGESTS, /* It replaces no address that we have (RFC 4861, 7.2.5). */
};

void roce_neighbour_learn(struct roce_worker *worker, const struct rte_rdma_addr *addr,
			  uint16_t vlan, const uint8_t *mac, enum roce_neighbour_news news);

#endif /* ROCE_PORT_NEIGHBOUR_H */
