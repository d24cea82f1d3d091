/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_NEIGHBOUR_H
#define ROCE_LINK_ETHERNET_NEIGHBOUR_H

/* The MAC addresses of next hops. Each station keeps its own, so the data path shares nothing. */

#include <rte_rdmadev_pmd_hash.h>

#include "link/ethernet/control.h"

TAILQ_HEAD(roce_neighbour_queue, roce_neighbour);
LIST_HEAD(roce_waiter_list, roce_waiter);

struct roce_neighbours {
	struct roce_station *station;
	struct roce_tx *tx;
	uint64_t trust_ns; /* In a MAC address. */
	struct rte_rdma_pmd_hash index;
	LIST_HEAD(, roce_neighbour) entries;
	struct roce_waiter_list held; /* They wait for the port's link. */
	/* Those whose next probe is due: first probes, then repeated ones. */
	struct roce_neighbour_queue askers[2];
	struct roce_timer pace; /* It runs only while askers wait for the next period. */
	uint64_t period_ends_ns; /* That of nb_asked. */
	uint32_t nb_asked;
	uint32_t nb_strangers;
	uint32_t deferred_bytes;
	uint32_t hash_seed;
};

void roce_neighbours_init(struct roce_neighbours *table, struct roce_tx *tx);
void roce_neighbours_free(struct roce_neighbours *table);

/* As the operations of a link. */
void roce_neighbours_wake_all(struct roce_neighbours *table);
enum roce_route_state roce_neighbours_resolve(struct roce_neighbours *table,
					      struct roce_route *route, struct roce_waiter *waiter);
void roce_neighbours_doubt(struct roce_neighbours *table, const struct roce_route *route);
uint16_t roce_neighbours_defer(struct roce_neighbours *table, const struct roce_route *route,
			       const struct roce_packet *packets, uint16_t count);

/* Of a route that is in use: has its next hop left our last few probes unanswered? */
bool roce_neighbours_is_silent(const struct roce_neighbours *table, const struct roce_route *route);

void roce_neighbours_learn(struct roce_neighbours *table, const struct roce_news *news,
			   uint16_t vlan);

#endif /* ROCE_LINK_ETHERNET_NEIGHBOUR_H */
