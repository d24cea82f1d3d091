/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_ETHERNET_H
#define ROCE_LINK_ETHERNET_ETHERNET_H

/* The link on a DPDK Ethernet port, owned or lent, where the device is an IP host of its own. */

#include "link/ethernet/control.h"
#include "link/ethernet/neighbour.h"

struct roce_ethernet {
	struct roce_link base;
	struct roce_share share;
	struct roce_tx tx;
	struct roce_neighbours neighbours;
	struct roce_igmp igmp;
};

/* Its medium is a struct roce_port. */
extern const struct roce_link_ops roce_ethernet_ops;

static inline struct roce_ethernet *
roce_ethernet_of(struct roce_link *link)
{
	return container_of(link, struct roce_ethernet, base);
}

/* Take 1 to ROCE_BURST frames that came from the port. */
void roce_ethernet_take(struct roce_ethernet *ethernet, struct rte_mbuf **frames,
			uint16_t nb_frames);

/* Read ARP, ICMP or IGMP that goes to someone else, and answer what is for us. */
void roce_ethernet_overhear(struct roce_ethernet *ethernet, const struct rte_mbuf *mbuf);

#endif /* ROCE_LINK_ETHERNET_ETHERNET_H */
