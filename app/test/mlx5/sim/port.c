/* SPDX-License-Identifier: BSD-3-Clause */

#include "port.h"

const uint8_t port_mac[6] = {2, 0, 0, 0, 0, 1};

static const struct in6_addr gids[] = {
	{.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}},
	IN6ADDR_LOOPBACK_INIT,
};

const struct in6_addr *
port_gid(unsigned int index)
{
	return index < DIM(gids) ? &gids[index] : NULL;
}

int
port_gid_index(const void *gid)
{
	for (unsigned int index = 0; index < DIM(gids); index++)
		if (memcmp(&gids[index], gid, sizeof(gids[index])) == 0)
			return (int)index;
	return -1;
}

bool
port_is_group(const void *gid)
{
	struct in6_addr addr;

	memcpy(&addr, gid, sizeof(addr));
	return IN6_IS_ADDR_V4MAPPED(&addr) ? IN_MULTICAST(ntohl(addr.s6_addr32[3])) :
					     IN6_IS_ADDR_MULTICAST(&addr);
}

int
port_resolve(unsigned int sgid_index, const void *dgid)
{
	const struct in6_addr *source = port_gid(sgid_index);
	struct in6_addr dest;

	memcpy(&dest, dgid, sizeof(dest));
	if (source == NULL)
		return REFUSE(ENODATA, BAD_REQUEST, "GID %u is empty", sgid_index);
	if (IN6_IS_ADDR_V4MAPPED(source) != IN6_IS_ADDR_V4MAPPED(&dest))
		return REFUSE(EINVAL, BAD_REQUEST, "a path mixes IPv4 and IPv6");
	return port_gid_index(&dest) >= 0 || port_is_group(&dest) ? 0 : ETIMEDOUT;
}
