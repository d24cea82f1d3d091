/* SPDX-License-Identifier: BSD-3-Clause */

/* Looking host names up. */

#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <string.h>

#include "base/interfaces.h"
#include "base/names.h"
#include "base/status.h"

/* A mistyped address is no name, and the resolver would read 192.0.2 as 192.0.0.2. */
static bool
could_be_name(const char *text)
{
	struct in_addr short_form;

	for (const char *at = text; *at != '\0'; at++)
		if (!isalnum((unsigned char)*at) && strchr("-._", *at) == NULL)
			return false;
	return text[0] != '-' && text[strspn(text, "0123456789.")] != '\0' &&
	       inet_aton(text, &short_form) == 0;
}

/* Debian gives a host's own name 127.0.1.1, which no interface has. */
static void
read_answer(const struct addrinfo *answer, struct rte_rdma_addr *addr)
{
	address_of_socket(answer->ai_addr, addr);
	if (rte_rdma_addr_is_ipv4(addr) && address_is_loopback(addr))
		rte_rdma_addr_parse("127.0.0.1", addr);
}

int
addresses_of(const char *what, const char *text, struct addresses *found)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM};
	struct addrinfo *answers;

	if (rte_rdma_addr_parse(text, &found->best) == 0) {
		found->other = found->best;
		return STATUS_OK;
	}
	if (!could_be_name(text))
		return usage_error("%s '%s': expected an IPv4 or IPv6 address, or a host name",
				   what, text);

	int error = getaddrinfo(text, NULL, &hints, &answers);

	if (error != 0)
		return usage_error("%s '%s': no IPv4 or IPv6 address is known for that name (%s)",
				   what, text, gai_strerror(error));

	const struct addrinfo *other = answers->ai_next;

	while (other != NULL && other->ai_family == answers->ai_family)
		other = other->ai_next;
	read_answer(answers, &found->best);
	read_answer(other != NULL ? other : answers, &found->other);
	freeaddrinfo(answers);
	return STATUS_OK;
}

struct rte_rdma_addr
address_for_device(const struct addresses *found, int16_t dev_id)
{
	struct rte_rdma_info info = {0};
	struct rte_rdma_gid gid;

	rte_rdma_info_get(dev_id, &info);
	for (uint32_t i = 0; i < info.max_gids; i++)
		if (rte_rdma_gid_get(dev_id, i, &gid) == 0 && !address_is_link_local(&gid.addr) &&
		    rte_rdma_addr_is_ipv4(&gid.addr) == rte_rdma_addr_is_ipv4(&found->best))
			return found->best;
	return found->other;
}
