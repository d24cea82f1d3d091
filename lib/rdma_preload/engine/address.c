/* SPDX-License-Identifier: BSD-3-Clause */

/* Converting addresses and paths between sockets, verbs and the device. */

#include "engine/address.h"

#define DEFAULT_HOP_LIMIT 64

static const struct rte_rdma_addr ipv4_any = {{[10] = 0xff, 0xff}};

bool
preload_gid_get(uint32_t index, struct rte_rdma_gid *gid)
{
	return index < preload_engine.info.max_gids &&
	       rte_rdma_gid_get(preload_engine.dev_id, index, gid) == 0;
}

int
preload_gid_find(const struct rte_rdma_addr *addr)
{
	struct rte_rdma_gid gid;

	for (uint32_t i = 0; i < preload_engine.info.max_gids; i++)
		if (preload_gid_get(i, &gid) && memcmp(&gid.addr, addr, sizeof(*addr)) == 0)
			return (int)i;
	return -1;
}

bool
preload_addr_is_any(const struct rte_rdma_addr *addr)
{
	return memcmp(addr, &in6addr_any, sizeof(*addr)) == 0 ||
	       memcmp(addr, &ipv4_any, sizeof(*addr)) == 0;
}

bool
preload_addr_is_multicast(const struct rte_rdma_addr *addr)
{
	return rte_rdma_addr_is_ipv4(addr) != 0 ?
		       (addr->bytes[RTE_RDMA_ADDR_IPV4_OFFSET] & 0xf0) == 0xe0 :
		       addr->bytes[0] == 0xff;
}

struct rte_rdma_addr
preload_addr_of_socket(const struct sockaddr *from)
{
	struct rte_rdma_addr addr;

	if (from->sa_family == AF_INET)
		return rte_rdma_addr_from_ipv4(&((const struct sockaddr_in *)from)->sin_addr);
	memcpy(&addr, &((const struct sockaddr_in6 *)from)->sin6_addr, sizeof(addr));
	return addr;
}

/* Both families have it in one place. */
uint16_t
preload_port_of_socket(const struct sockaddr *from)
{
	return ntohs(((const struct sockaddr_in *)from)->sin_port);
}

void
preload_addr_to_socket(const struct rte_rdma_addr *addr, uint16_t port, struct sockaddr_storage *to)
{
	struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
	struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};

	memcpy(&ipv4.sin_addr, addr->bytes + RTE_RDMA_ADDR_IPV4_OFFSET, sizeof(ipv4.sin_addr));
	memcpy(&ipv6.sin6_addr, addr, sizeof(ipv6.sin6_addr));
	if (IN6_IS_ADDR_LINKLOCAL(&ipv6.sin6_addr))
		ipv6.sin6_scope_id = preload_engine.ifindex;
	memset(to, 0, sizeof(*to));
	if (rte_rdma_addr_is_ipv4(addr) != 0)
		memcpy(to, &ipv4, sizeof(ipv4));
	else
		memcpy(to, &ipv6, sizeof(ipv6));
}

int
preload_path_of_verbs(const struct ibv_ah_attr *attr, struct rte_rdma_path *path)
{
	struct rte_rdma_gid source;

	if (attr->is_global == 0 || attr->port_num != PRELOAD_PORT ||
	    !preload_gid_get(attr->grh.sgid_index, &source))
		return EINVAL;
	*path = (struct rte_rdma_path){
		.source = source.addr,
		.flow_label = attr->grh.flow_label & IB_GRH_FLOWLABEL_MASK,
		.traffic_class = attr->grh.traffic_class,
		.hop_limit = attr->grh.hop_limit,
		/* On an untagged link a priority would add a tag. */
		.priority = source.vlan != 0 ? attr->sl & 7 : 0,
	};
	if (path->flow_label != 0)
		path->udp_source_port = ibv_flow_label_to_udp_sport(path->flow_label);
	memcpy(&path->dest, &attr->grh.dgid, sizeof(path->dest));
	return 0;
}

int
preload_path_to_verbs(const struct rte_rdma_path *path, struct ibv_ah_attr *attr)
{
	const int index = preload_gid_find(&path->source);

	*attr = (struct ibv_ah_attr){
		.grh.flow_label = path->flow_label,
		.grh.sgid_index = (uint8_t)index,
		.grh.hop_limit = DEFAULT_HOP_LIMIT,
		.grh.traffic_class = path->traffic_class,
		.is_global = 1,
		.port_num = PRELOAD_PORT,
	};
	memcpy(&attr->grh.dgid, &path->dest, sizeof(path->dest));
	return index >= 0 ? 0 : EADDRNOTAVAIL;
}
