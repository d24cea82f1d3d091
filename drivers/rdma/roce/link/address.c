/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps the table of addresses, and picks a route's source, next hop and link. */

#include <errno.h>
#include <limits.h>

#include "link/address.h"

static bool
is_ipv4(const struct rte_rdma_addr *addr)
{
	return rte_rdma_addr_is_ipv4(addr) != 0;
}

bool
roce_addr_is_unicast(const struct rte_rdma_addr *addr)
{
	const uint8_t *ipv4 = addr->bytes + RTE_RDMA_ADDR_IPV4_OFFSET;
	uint32_t number;

	if (!is_ipv4(addr))
		return !roce_addr_is_any(addr) && addr->bytes[0] != 0xff;
	memcpy(&number, ipv4, sizeof(number));
	return number != 0 && number != UINT32_MAX && (ipv4[0] & 0xf0) != 0xe0;
}

void
roce_multicast_mac(const struct rte_rdma_addr *group, uint8_t *mac)
{
	const uint8_t *low = group->bytes + RTE_RDMA_ADDR_IPV4_OFFSET;
	const uint8_t ipv4[] = {0x01, 0x00, 0x5e, low[1] & 0x7f, low[2], low[3]};
	const uint8_t ipv6[] = {0x33, 0x33, low[0], low[1], low[2], low[3]};

	memcpy(mac, is_ipv4(group) ? ipv4 : ipv6, ROCE_MAC_SIZE);
}

int
roce_addresses_find(const struct roce_addresses *addresses, const struct rte_rdma_addr *addr)
{
	for (unsigned int index = 0; index < ROCE_MAX_GIDS; index++) {
		const struct roce_gid *entry = &addresses->gids[index];

		if (roce_gid_in_use(entry) && roce_addr_equal(&entry->gid.addr, addr))
			return (int)index;
	}
	return -ENOENT;
}

int
roce_addresses_find_on(const struct roce_addresses *addresses, const struct rte_rdma_addr *addr,
		       uint16_t vlan)
{
	int index = roce_addresses_find(addresses, addr);

	return index < 0 || addresses->gids[index].gid.vlan == vlan ? index : -ENOENT;
}

static const struct roce_host_address *
find_on_host(const struct roce_addresses *addresses, const struct rte_rdma_addr *addr)
{
	for (unsigned int i = 0; i < addresses->nb_on_host; i++) {
		if (roce_addr_equal(&addresses->on_host[i].addr, addr))
			return &addresses->on_host[i];
	}
	return NULL;
}

uint32_t
roce_addresses_interface_of(const struct roce_addresses *addresses,
			    const struct rte_rdma_addr *addr)
{
	const struct roce_host_address *entry =
		roce_addresses_find(addresses, addr) < 0 ? find_on_host(addresses, addr) : NULL;

	return entry != NULL ? entry->interface : addresses->interface;
}

void
roce_addresses_fold_loopback(const struct roce_addresses *addresses, struct rte_rdma_addr *addr)
{
	if (addresses->are_kernels && is_ipv4(addr) && roce_addr_is_loopback(addr) &&
	    find_on_host(addresses, addr) == NULL)
		*addr = rte_rdma_addr_from_ipv4(&(struct in_addr){htonl(INADDR_LOOPBACK)});
}

int
roce_addresses_add(struct roce_addresses *addresses, const struct rte_rdma_gid *gid)
{
	if (roce_addresses_find(addresses, &gid->addr) >= 0)
		return -EEXIST;
	for (unsigned int index = 0; index < ROCE_MAX_GIDS; index++) {
		struct roce_gid *entry = &addresses->gids[index];

		if (!roce_gid_in_use(entry)) {
			entry->gid = *gid;
			entry->generation++;
			return (int)index;
		}
	}
	return -ENOSPC;
}

/* How good a source for an address is: higher is better, negative is none at all. */
typedef int (*rank_t)(const struct rte_rdma_gid *gid, const struct rte_rdma_addr *addr);

static int
rank_for_neighbour(const struct rte_rdma_gid *gid, const struct rte_rdma_addr *addr)
{
	return rte_rdma_pmd_gid_on_link(gid, addr) ? gid->prefix_len : -1;
}

/* A link-local source would not get past the gateway; a link-local gateway is on every link. */
static int
rank_for_gateway(const struct rte_rdma_gid *gid, const struct rte_rdma_addr *gateway)
{
	if (roce_addr_is_link_local(&gid->addr))
		return -1;
	return roce_addr_is_link_local(gateway) ? 0 : rank_for_neighbour(gid, gateway);
}

static int
rank_equally(const struct rte_rdma_gid *gid, const struct rte_rdma_addr *addr)
{
	return roce_addr_is_link_local(&gid->addr) == roce_addr_is_link_local(addr);
}

/* The best entry of the address's family. `source` may restrict the choice to one. */
static int
choose(const struct roce_addresses *addresses, const struct rte_rdma_addr *source,
       const struct rte_rdma_addr *addr, rank_t rank)
{
	int best = -ENETUNREACH;
	int best_rank = -1;

	for (unsigned int index = 0; index < ROCE_MAX_GIDS; index++) {
		const struct roce_gid *entry = &addresses->gids[index];

		if (roce_gid_in_use(entry) && is_ipv4(&entry->gid.addr) == is_ipv4(addr) &&
		    (source == NULL || roce_addr_equal(&entry->gid.addr, source)) &&
		    rank(&entry->gid, addr) > best_rank) {
			best = (int)index;
			best_rank = rank(&entry->gid, addr);
		}
	}
	return best;
}

int
roce_addresses_find_for_gateway(const struct roce_addresses *addresses,
				const struct rte_rdma_addr *gateway)
{
	return choose(addresses, NULL, gateway, rank_for_gateway);
}

/* The kernel has the routes, so any source of the right scope will do. */
static int
rank_for_kernel(const struct rte_rdma_gid *gid, const struct rte_rdma_addr *addr)
{
	if (roce_addr_equal(&gid->addr, addr))
		return INT_MAX;
	return rte_rdma_pmd_gid_on_link(gid, addr) ? 2 + gid->prefix_len : rank_equally(gid, addr);
}

static enum roce_link_id
choose_link(const struct roce_addresses *addresses, const struct rte_rdma_addr *dest)
{
	if (roce_addresses_find(addresses, dest) >= 0)
		return addresses->are_kernels ? addresses->link_on_host : ROCE_LINK_LOOP;
	return find_on_host(addresses, dest) != NULL ? addresses->link_on_host : ROCE_LINK_NETWORK;
}

/* Returns the index of the source, and chooses the next hop. */
static int
choose_source(struct roce_route *route, const struct roce_addresses *addresses,
	      const struct rte_rdma_path *path)
{
	const struct rte_rdma_addr *source = roce_addr_is_any(&path->source) ? NULL : &path->source;
	const struct rte_rdma_addr *gateway = &addresses->gateways[!is_ipv4(&path->dest)];
	int index;

	if (source != NULL && roce_addresses_find(addresses, source) < 0)
		return -EADDRNOTAVAIL;
	if (addresses->are_kernels)
		return route->link == ROCE_LINK_SHM || addresses->has_network ?
			       choose(addresses, source, &path->dest, rank_for_kernel) :
			       -ENETUNREACH;
	if (roce_route_is_local(route))
		return choose(addresses, source != NULL ? source : &path->dest, &path->dest,
			      rank_equally);
	if (rte_rdma_pmd_addr_is_multicast(&path->dest))
		return choose(addresses, source, &path->dest, rank_equally);
	index = choose(addresses, source, &path->dest, rank_for_neighbour);
	if (index < 0 && !roce_addr_is_any(gateway) && !roce_addr_is_link_local(&path->dest)) {
		route->takes_gateway = true;
		index = choose(addresses, source, gateway, rank_for_gateway);
	}
	if (index < 0 && route->fixed_mac)
		index = choose(addresses, source, &path->dest, rank_equally);
	return index;
}

int
roce_route_init(struct roce_route *route, const struct roce_addresses *addresses,
		const struct rte_rdma_path *path)
{
	struct roce_flow flow = {
		.dest = path->dest,
		.udp_source_port = path->udp_source_port,
		.flow_label = path->flow_label,
		.priority = path->priority,
		.traffic_class = path->traffic_class,
		.hop_limit = path->hop_limit != 0 ? path->hop_limit : ROCE_DEFAULT_HOP_LIMIT,
	};
	const bool is_multicast = rte_rdma_pmd_addr_is_multicast(&path->dest);
	const struct roce_gid *entry;
	int index;

	if (!is_multicast && !roce_addr_is_unicast(&path->dest))
		return -EINVAL;
	*route = (struct roce_route){
		.link = choose_link(addresses, &path->dest),
		.fixed_mac = (path->flags & RTE_RDMA_PATH_F_MAC) != 0 && !addresses->are_kernels,
	};
	index = choose_source(route, addresses, path);
	if (index < 0)
		return index;
	entry = &addresses->gids[index];
	route->gid_index = (uint8_t)index;
	route->gid_generation = entry->generation;
	route->vlan = entry->gid.vlan;
	flow.source = entry->gid.addr;
	flow.vlan = entry->gid.vlan;
	memcpy(flow.source_mac, addresses->mac, ROCE_MAC_SIZE);
	memcpy(flow.dest_mac,
	       route->link == ROCE_LINK_LOOP || addresses->are_kernels ? addresses->mac : path->mac,
	       ROCE_MAC_SIZE);
	if (is_multicast) {
		roce_multicast_mac(&path->dest, flow.dest_mac);
		route->fixed_mac = true;
	}
	roce_prefix_init(&route->prefix, &flow);
	return 0;
}

struct rte_rdma_addr
roce_route_next_hop(const struct roce_route *route, const struct roce_addresses *addresses)
{
	struct rte_rdma_addr dest;

	if (route->takes_gateway)
		return addresses->gateways[route->prefix.is_ipv6];
	roce_prefix_dest(&route->prefix, &dest);
	return dest;
}
