/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_CONTROL_H
#define ROCE_LINK_ETHERNET_CONTROL_H

/*
 * What a host owes its network: ARP (arp.c), echo and neighbour discovery (icmp.c), and word of
 * its groups (igmp.c).
 */

#include "link/ethernet/tx.h"

enum roce_control_verdict {
	ROCE_CONTROL_DONE,
	ROCE_CONTROL_NEWS, /* It told a neighbour's MAC address. */
	ROCE_CONTROL_NOT_FOR_US,
	ROCE_CONTROL_MALFORMED,
};

/* How a host came to tell its MAC address. */
enum roce_news_kind {
	ROCE_NEIGHBOUR_ASKS, /* For ours. Only this makes a new entry. */
	ROCE_NEIGHBOUR_TELLS,
	ROCE_NEIGHBOUR_SUGGESTS, /* It replaces no address that we have (RFC 4861, 7.2.5). */
};

struct roce_news {
	enum roce_news_kind kind;
	struct rte_rdma_addr addr;
	const uint8_t *mac; /* In the frame. */
};

enum roce_control_verdict roce_arp_input(struct roce_tx *tx, const struct roce_frame *frame,
					 bool answers, struct roce_news *news);
enum roce_control_verdict roce_icmp_input(struct roce_tx *tx, const struct roce_frame *frame,
					  bool answers, struct roce_news *news);

/* The one's complement sum, in memory order, of a message and IPv6's pseudo-header. */
uint16_t roce_icmp_sum(const struct roce_flow *flow, const uint8_t *message, uint32_t length);

/* Ask who has the target address. */
void roce_arp_probe(struct roce_tx *tx, const struct rte_rdma_gid *source,
		    const struct rte_rdma_addr *target);
void roce_icmp_probe(struct roce_tx *tx, const struct rte_rdma_gid *source,
		     const struct rte_rdma_addr *target);

/* IGMPv2 (RFC 2236) and MLDv1 (RFC 2710). */
struct roce_igmp {
	struct roce_tx *tx;
	/* A round reports all groups, a bucket at a time. */
	struct roce_timer timer;
	unsigned int bucket;
	unsigned int nb_buckets_left;
};

void roce_igmp_init(struct roce_igmp *igmp, struct roce_tx *tx);

/* A membership of this group has come or gone. */
void roce_igmp_announce(struct roce_igmp *igmp, const struct rte_rdma_addr *group);

/* Returns whether the frame was a query. */
bool roce_igmp_input(struct roce_igmp *igmp, const struct rte_mbuf *mbuf);

#endif /* ROCE_LINK_ETHERNET_CONTROL_H */
