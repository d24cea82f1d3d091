/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_BASE_INTERFACES_H
#define TESTRDMA_BASE_INTERFACES_H

/* What Linux says of its network interfaces and routes. */

#include <net/if.h>
#include <stdbool.h>
#include <sys/socket.h>

#include <rte_rdmadev.h>

#define LOOPBACK_INTERFACE "lo"

/* Find the interface that has an address. Returns false if the address is not this host's. */
bool interface_with(const struct rte_rdma_addr *addr, char name[IF_NAMESIZE]);

/* Whether the interface exists, and is down or has no carrier. */
bool interface_is_idle(const char *name);

/* Find the address that the kernel would send from. Returns 0 or an errno, and sends nothing. */
int route_source(const struct rte_rdma_addr *dest, struct rte_rdma_addr *source);

/* Returns false if @p any is NULL, or neither IPv4 nor IPv6. */
bool address_of_socket(const struct sockaddr *any, struct rte_rdma_addr *addr);

bool address_is_loopback(const struct rte_rdma_addr *addr);
bool address_is_link_local(const struct rte_rdma_addr *addr);

#endif /* TESTRDMA_BASE_INTERFACES_H */
