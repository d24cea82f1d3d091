/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PORT_NEIGHBOUR_H
#define ROCE_PORT_NEIGHBOUR_H

/* The MAC addresses of next hops. Each worker keeps its own, so the data path shares nothing. */

#include "port/address.h"

struct roce_neighbour;
struct roce_worker;
struct rte_hash;

struct roce_neighbours {
	struct rte_hash *index;
	struct roce_neighbour *entries; /* By position in the index. */
	uint32_t next_victim;
};

/* On a control thread. Returns 0 or a negative errno. */
int roce_neighbours_init(struct roce_neighbours *neighbours, int socket_id);
void roce_neighbours_free(struct roce_neighbours *neighbours);

/* The slow path of roce_route_check(). */
enum roce_route_state roce_route_resolve(struct roce_worker *worker, struct roce_route *route);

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
