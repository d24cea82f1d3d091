/* SPDX-License-Identifier: BSD-3-Clause */

/* IP addresses as GIDs: parsing, writing and telling their kind. */

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <rte_rdmadev_pmd_multicast.h>

#include "base/base.h"

static const uint8_t ipv4_prefix[RTE_RDMA_ADDR_IPV4_OFFSET] = {[10] = 0xff, [11] = 0xff};

int
rte_rdma_addr_is_ipv4(const struct rte_rdma_addr *addr)
{
	return memcmp(addr->bytes, ipv4_prefix, sizeof(ipv4_prefix)) == 0;
}

bool
rdma_addr_is_any(const struct rte_rdma_addr *addr)
{
	size_t start = rte_rdma_addr_is_ipv4(addr) ? RTE_RDMA_ADDR_IPV4_OFFSET : 0;

	return rdma_is_zero(&addr->bytes[start], sizeof(*addr) - start);
}

bool
rdma_addr_is_group(const struct rte_rdma_addr *addr)
{
	const struct rte_rdma_addr broadcast =
		rte_rdma_addr_from_ipv4(&(struct in_addr){INADDR_BROADCAST});

	return rte_rdma_pmd_addr_is_multicast(addr) || memcmp(addr, &broadcast, sizeof(*addr)) == 0;
}

int
rte_rdma_addr_parse(const char *text, struct rte_rdma_addr *addr)
{
	struct rte_rdma_addr parsed;

	/* Not logged: the caller knows where the text came from, and may not have started EAL. */
	if (text == NULL || addr == NULL)
		return -EINVAL;
	if (inet_pton(AF_INET, text, parsed.bytes) == 1)
		*addr = rte_rdma_addr_from_ipv4(parsed.bytes);
	else if (inet_pton(AF_INET6, text, parsed.bytes) == 1)
		*addr = parsed;
	else
		return -EINVAL;
	return 0;
}

const char *
rte_rdma_addr_format(const struct rte_rdma_addr *addr, char *text, size_t size)
{
	char whole[RTE_RDMA_ADDR_STRLEN];

	if (rte_rdma_addr_is_ipv4(addr))
		inet_ntop(AF_INET, &addr->bytes[RTE_RDMA_ADDR_IPV4_OFFSET], whole, sizeof(whole));
	else
		inet_ntop(AF_INET6, addr->bytes, whole, sizeof(whole));
	snprintf(text, size, "%s", whole);
	return text;
}

void
rdma_dump_addr(FILE *file, const char *name, const struct rte_rdma_addr *addr)
{
	char text[RTE_RDMA_ADDR_STRLEN];

	fprintf(file, " %s=%s", name,
		rdma_addr_is_any(addr) ? "any" : rte_rdma_addr_format(addr, text, sizeof(text)));
}
