/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ADDRESS_H
#define ROCE_LINK_ADDRESS_H

/* The device's addresses, and choosing the way to a peer from them. */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include <rte_rdmadev.h>
#include <rte_rdmadev_pmd_multicast.h>

#include "wire/frame.h"

#define ROCE_MAX_GIDS 32U
#define ROCE_DEFAULT_HOP_LIMIT 64

enum roce_link_id {
	ROCE_LINK_LOOP, /* The peer is this device. */
	ROCE_LINK_SHM, /* It is attached before sockets, which need it. */
	ROCE_LINK_NETWORK,
	ROCE_NB_LINKS,
};

struct roce_gid {
	struct rte_rdma_gid gid;
	uint32_t generation; /* Odd while the entry is in use. */
};

/* An address of any of the kernel's interfaces. */
struct roce_host_address {
	struct rte_rdma_addr addr;
	uint32_t interface;
};

struct roce_addresses {
	struct roce_gid gids[ROCE_MAX_GIDS];
	struct rte_rdma_addr gateways[2]; /* For IPv4 and IPv6; zero for none. */
	uint8_t mac[ROCE_MAC_SIZE];
	/* The rest is for addresses that are the kernel's. They have no gateway or MAC address. */
	bool are_kernels;
	bool has_network;
	uint8_t link_on_host; /* enum roce_link_id */
	uint8_t nb_on_host;
	uint32_t interface; /* A hash of its name. */
	struct roce_host_address on_host[ROCE_MAX_GIDS];
};

static inline bool
roce_gid_in_use(const struct roce_gid *entry)
{
	return entry->generation % 2 == 1;
}

static inline bool
roce_addr_equal(const struct rte_rdma_addr *a, const struct rte_rdma_addr *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static inline bool
roce_addr_is_any(const struct rte_rdma_addr *addr)
{
	static const struct rte_rdma_addr any;

	return roce_addr_equal(addr, &any);
}

static inline bool
roce_addr_is_link_local(const struct rte_rdma_addr *addr)
{
	return addr->bytes[0] == 0xfe && (addr->bytes[1] & 0xc0) == 0x80;
}

static inline bool
roce_mac_is_unicast(const uint8_t *mac)
{
	static const uint8_t zero[ROCE_MAC_SIZE];

	return (mac[0] & 1) == 0 && memcmp(mac, zero, sizeof(zero)) != 0;
}

static inline bool
roce_mac_is_multicast(const uint8_t *mac)
{
	return (mac[0] & 1) != 0;
}

static inline bool
roce_addr_is_loopback(const struct rte_rdma_addr *addr)
{
	return rte_rdma_addr_is_ipv4(addr) != 0 ?
		       addr->bytes[RTE_RDMA_ADDR_IPV4_OFFSET] == IN_LOOPBACKNET :
		       memcmp(addr, &in6addr_loopback, sizeof(*addr)) == 0;
}

/* Not zero, multicast or the limited broadcast. */
bool roce_addr_is_unicast(const struct rte_rdma_addr *addr);

/* The MAC address of a multicast group (RFC 1112, 6.4; RFC 2464, 7). */
void roce_multicast_mac(const struct rte_rdma_addr *group, uint8_t *mac);

/* Returns the index of a local address, or -ENOENT. */
int roce_addresses_find(const struct roce_addresses *addresses, const struct rte_rdma_addr *addr);

/* The same, if it lives on that VLAN. */
int roce_addresses_find_on(const struct roce_addresses *addresses, const struct rte_rdma_addr *addr,
			   uint16_t vlan);

/* The interface that has an address of this host. If that is not known, the device's own. */
uint32_t roce_addresses_interface_of(const struct roce_addresses *addresses,
				     const struct rte_rdma_addr *addr);

/* All of 127.0.0.0/8 is this host, so one of those that no interface has becomes 127.0.0.1. */
void roce_addresses_fold_loopback(const struct roce_addresses *addresses,
				  struct rte_rdma_addr *addr);

/* Returns the new entry's index, -EEXIST or -ENOSPC. */
int roce_addresses_add(struct roce_addresses *addresses, const struct rte_rdma_gid *gid);

/* The local address from which to send through this gateway, or -ENETUNREACH. */
int roce_addresses_find_for_gateway(const struct roce_addresses *addresses,
				    const struct rte_rdma_addr *gateway);

/* Frame headers towards a peer, and what it takes to keep their MAC address right. */
struct roce_route {
	struct roce_prefix prefix;
	uint16_t vlan;
	uint8_t gid_index;
	uint8_t link; /* enum roce_link_id */
	uint16_t block : 11; /* Of the number that the packets are for; see wire/owner.h. */
	uint16_t is_aimed : 1; /* On the loop: `block` is the index of the station with that QP. */
	uint16_t is_pressing : 1; /* The peer has spoken since the last wait for room. */
	uint16_t can_wait : 1; /* For ever: nothing else is queued behind, and no timer runs. */
	uint16_t fixed_mac : 1;
	uint16_t takes_gateway : 1;
	uint32_t gid_generation;
	uint32_t epoch; /* The station's route_epoch when the route was last found ready. */
};

static inline bool
roce_route_is_local(const struct roce_route *route)
{
	return route->link == ROCE_LINK_LOOP;
}

static inline bool
roce_route_is_multicast(const struct roce_route *route)
{
	return roce_mac_is_multicast(route->prefix.bytes);
}

/* Returns 0, -EINVAL if the destination is no host or group, -EADDRNOTAVAIL or -ENETUNREACH. */
int roce_route_init(struct roce_route *route, const struct roce_addresses *addresses,
		    const struct rte_rdma_path *path);

struct rte_rdma_addr roce_route_next_hop(const struct roce_route *route,
					 const struct roce_addresses *addresses);

static inline bool
roce_route_has_address(const struct roce_route *route, const struct roce_addresses *addresses)
{
	return addresses->gids[route->gid_index].generation == route->gid_generation;
}

#endif /* ROCE_LINK_ADDRESS_H */
