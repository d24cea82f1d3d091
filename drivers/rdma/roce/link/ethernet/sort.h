/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_SORT_H
#define ROCE_LINK_ETHERNET_SORT_H

/* Tells the engine's frames from the rest, where both come in on one queue. */

#include <rte_rdmadev_pmd_frame.h>

#include "link/station.h"

/* A router has one MAC address for its own traffic and for what it forwards. */
static __rte_always_inline bool
roce_frame_is_ours(const struct roce_station *station, const uint8_t *frame,
		   const struct rte_rdma_pmd_headers *headers)
{
	const struct roce_addresses *addresses = &station->settings.addresses;
	struct rte_rdma_addr dest;

	if (headers->protocol != IPPROTO_UDP || headers->ports == NULL ||
	    rte_rdma_pmd_be16_at(headers->ports + offsetof(struct rte_udp_hdr, dst_port)) !=
		    ROCE_UDP_PORT)
		return false;
	roce_frame_dest(
		&(struct roce_frame){.ip = headers->ip, .is_ipv6 = !rte_rdma_pmd_is_ipv4(headers)},
		&dest);
	if (roce_mac_is_multicast(frame))
		return roce_host_is_in(station->host, &dest);
	return memcmp(frame, addresses->mac, ROCE_MAC_SIZE) == 0 &&
	       roce_addresses_find(addresses, &dest) >= 0;
}

/* The engine reads these, whoever gets them. */
static __rte_always_inline bool
roce_frame_may_be_control(const struct rte_rdma_pmd_headers *headers)
{
	return headers->ports == NULL &&
	       (headers->ether_type == RTE_ETHER_TYPE_ARP || headers->protocol == IPPROTO_ICMP ||
		headers->protocol == IPPROTO_ICMPV6 || headers->protocol == IPPROTO_IGMP ||
		(headers->ether_type == RTE_ETHER_TYPE_IPV6 &&
		 headers->protocol == IPPROTO_HOPOPTS));
}

#endif /* ROCE_LINK_ETHERNET_SORT_H */
