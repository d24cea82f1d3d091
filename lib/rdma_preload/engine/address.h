/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef PRELOAD_ADDRESS_H
#define PRELOAD_ADDRESS_H

/* Addresses as sockets, verbs and the device have them. */

#include <infiniband/verbs.h>
#include <netinet/in.h>

#include <rte_bitops.h>

#include "engine/engine.h"

#define PRELOAD_PORT 1
#define PRELOAD_PKEY 0xffff
#define PRELOAD_ROCE_UDP_PORT 4791

/* Returns false for a hole or an index past the end. */
bool preload_gid_get(uint32_t index, struct rte_rdma_gid *gid);
/* Returns the index of a local address, or -1. */
int preload_gid_find(const struct rte_rdma_addr *addr);

bool preload_addr_is_any(const struct rte_rdma_addr *addr);
bool preload_addr_is_multicast(const struct rte_rdma_addr *addr);

/* For AF_INET and AF_INET6. A wildcard keeps its family. */
struct rte_rdma_addr preload_addr_of_socket(const struct sockaddr *from);
uint16_t preload_port_of_socket(const struct sockaddr *from);
void preload_addr_to_socket(const struct rte_rdma_addr *addr, uint16_t port,
			    struct sockaddr_storage *to);

int preload_path_of_verbs(const struct ibv_ah_attr *attr, struct rte_rdma_path *path);
/* Returns EADDRNOTAVAIL if the source is not local. */
int preload_path_to_verbs(const struct rte_rdma_path *path, struct ibv_ah_attr *attr);

static inline enum ibv_mtu
preload_mtu_to_verbs(uint32_t bytes)
{
	return (enum ibv_mtu)(IBV_MTU_256 + rte_bsf32(bytes / 256));
}

#endif /* PRELOAD_ADDRESS_H */
