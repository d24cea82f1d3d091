/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_MULTICAST_H
#define RTE_RDMADEV_PMD_MULTICAST_H

/* IP multicast groups, and having the kernel join one. */

#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

#include <rte_rdma_dev.h>

static inline bool
rte_rdma_pmd_addr_is_multicast(const struct rte_rdma_addr *addr)
{
	return rte_rdma_addr_is_ipv4(addr) != 0 ?
		       (addr->bytes[RTE_RDMA_ADDR_IPV4_OFFSET] & 0xf0) == 0xe0 :
		       addr->bytes[0] == 0xff;
}

/*
 * While this socket of the group's family is open, the kernel has the group on that interface: it
 * tells the switches, and lets the datagrams in. Returns as setsockopt().
 */
static inline int
rte_rdma_pmd_kernel_join(int fd, const struct rte_rdma_addr *group, uint32_t ifindex)
{
	struct ip_mreqn ipv4 = {.imr_ifindex = (int)ifindex};
	struct ipv6_mreq ipv6 = {.ipv6mr_interface = ifindex};

	memcpy(&ipv4.imr_multiaddr, group->bytes + RTE_RDMA_ADDR_IPV4_OFFSET,
	       sizeof(ipv4.imr_multiaddr));
	memcpy(&ipv6.ipv6mr_multiaddr, group, sizeof(*group));
	return rte_rdma_addr_is_ipv4(group) != 0 ?
		       setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &ipv4, sizeof(ipv4)) :
		       setsockopt(fd, IPPROTO_IPV6, IPV6_JOIN_GROUP, &ipv6, sizeof(ipv6));
}

#endif /* RTE_RDMADEV_PMD_MULTICAST_H */
