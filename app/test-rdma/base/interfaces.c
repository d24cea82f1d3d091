/* SPDX-License-Identifier: BSD-3-Clause */

/* Asking the kernel about interfaces and routes. */

#include <errno.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/interfaces.h"

#define ROCE_UDP_PORT 4791

union endpoint {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

bool
address_of_socket(const struct sockaddr *any, struct rte_rdma_addr *addr)
{
	const int family = any != NULL ? any->sa_family : AF_UNSPEC;

	if (family == AF_INET)
		*addr = rte_rdma_addr_from_ipv4((const uint8_t *)any +
						offsetof(struct sockaddr_in, sin_addr));
	else if (family == AF_INET6)
		memcpy(addr, (const uint8_t *)any + offsetof(struct sockaddr_in6, sin6_addr),
		       sizeof(*addr));
	return family == AF_INET || family == AF_INET6;
}

/* These count even while the loopback interface is down, as it is in a new namespace. */
bool
address_is_loopback(const struct rte_rdma_addr *addr)
{
	if (rte_rdma_addr_is_ipv4(addr))
		return addr->bytes[RTE_RDMA_ADDR_IPV4_OFFSET] == IN_LOOPBACKNET;
	return memcmp(addr, &in6addr_loopback, sizeof(*addr)) == 0;
}

bool
interface_with(const struct rte_rdma_addr *addr, char name[IF_NAMESIZE])
{
	struct rte_rdma_addr other;
	struct ifaddrs *all;

	snprintf(name, IF_NAMESIZE, "%s", address_is_loopback(addr) ? LOOPBACK_INTERFACE : "");
	if (getifaddrs(&all) != 0)
		return name[0] != '\0';
	/* An IPv4 address may have a label, such as eth0:1, in place of the name. */
	for (const struct ifaddrs *at = all; at != NULL && name[0] == '\0'; at = at->ifa_next)
		if (address_of_socket(at->ifa_addr, &other) &&
		    memcmp(&other, addr, sizeof(other)) == 0)
			snprintf(name, IF_NAMESIZE, "%.*s", (int)strcspn(at->ifa_name, ":"),
				 at->ifa_name);
	freeifaddrs(all);
	return name[0] != '\0';
}

bool
interface_is_idle(const char *name)
{
	struct ifaddrs *all;
	bool is_idle = false;

	if (getifaddrs(&all) != 0)
		return false;
	for (const struct ifaddrs *at = all; at != NULL; at = at->ifa_next)
		is_idle |= strcmp(at->ifa_name, name) == 0 && (at->ifa_flags & IFF_RUNNING) == 0;
	freeifaddrs(all);
	return is_idle;
}

int
route_source(const struct rte_rdma_addr *dest, struct rte_rdma_addr *source)
{
	union endpoint end = {.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(ROCE_UDP_PORT)}};
	socklen_t size = sizeof(end);
	int error = 0;

	if (rte_rdma_addr_is_ipv4(dest)) {
		end.ipv4.sin_family = AF_INET;
		memcpy(&end.ipv4.sin_addr, dest->bytes + RTE_RDMA_ADDR_IPV4_OFFSET,
		       sizeof(end.ipv4.sin_addr));
	} else {
		memcpy(&end.ipv6.sin6_addr, dest, sizeof(*dest));
	}

	const int fd = socket(end.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return errno;
	if (connect(fd, &end.any, size) != 0 || getsockname(fd, &end.any, &size) != 0)
		error = errno;
	else
		address_of_socket(&end.any, source);
	close(fd);
	return error;
}

bool
address_is_link_local(const struct rte_rdma_addr *addr)
{
	return addr->bytes[0] == 0xfe && (addr->bytes[1] & 0xc0) == 0x80;
}
