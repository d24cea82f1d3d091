/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_SOCKADDR_H
#define VERBS_SOCKADDR_H

/* Between our addresses and the kernel's. */

#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

#include <rte_rdma_dev.h>

/* `scope_id` is the interface of a link-local address. Returns the size of the socket address. */
static inline socklen_t
verbs_addr_to_socket(const struct rte_rdma_addr *addr, uint16_t port, uint32_t scope_id,
		     struct sockaddr_storage *out)
{
	struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
	struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};

	memset(out, 0, sizeof(*out));
	if (rte_rdma_addr_is_ipv4(addr)) {
		memcpy(&ipv4.sin_addr, addr->bytes + RTE_RDMA_ADDR_IPV4_OFFSET,
		       sizeof(ipv4.sin_addr));
		memcpy(out, &ipv4, sizeof(ipv4));
		return sizeof(ipv4);
	}
	memcpy(&ipv6.sin6_addr, addr, sizeof(*addr));
	if (IN6_IS_ADDR_LINKLOCAL(&ipv6.sin6_addr))
		ipv6.sin6_scope_id = scope_id;
	memcpy(out, &ipv6, sizeof(ipv6));
	return sizeof(ipv6);
}

/* Returns false for NULL, and for another family. */
static inline bool
verbs_addr_from_socket(const struct sockaddr *in, struct rte_rdma_addr *addr)
{
	*addr = rte_rdma_addr_from_ipv4(&(struct in_addr){INADDR_ANY});
	if (in != NULL && in->sa_family == AF_INET)
		*addr = rte_rdma_addr_from_ipv4(
			&((const struct sockaddr_in *)(const void *)in)->sin_addr);
	else if (in != NULL && in->sa_family == AF_INET6)
		memcpy(addr, &((const struct sockaddr_in6 *)(const void *)in)->sin6_addr,
		       sizeof(*addr));
	else
		return false;
	return true;
}

#endif /* VERBS_SOCKADDR_H */
