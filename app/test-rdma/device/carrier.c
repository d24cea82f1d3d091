/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding the link and port between a device and a peer. */

#include <stdio.h>
#include <string.h>

#include "device/builtin_link.h"
#include "device/carrier.h"

static const struct {
	const char *name;
	const char *phrase;
} links[] = {
	[LINK_NONE] = {"none", "no link"},
	[LINK_LOOPBACK] = {"loopback", "the device's own loopback (no wire)"},
	[LINK_BUILT_IN] = {"built-in", "the built-in link (rings in memory)"},
	[LINK_ETHERNET] = {"ethernet", "Ethernet"},
	[LINK_INFINIBAND] = {"infiniband", "InfiniBand"},
};

bool
is_software_device(const struct rte_rdma_info *info)
{
	return strcmp(info->driver_name, "rdma_roce") == 0;
}

static bool
has_address(int16_t dev_id, const struct rte_rdma_info *info, const struct rte_rdma_addr *addr)
{
	struct rte_rdma_gid gid;

	for (uint32_t i = 0; i < info->max_gids; i++)
		if (rte_rdma_gid_get(dev_id, i, &gid) == 0 &&
		    memcmp(&gid.addr, addr, sizeof(*addr)) == 0)
			return true;
	return false;
}

/* The software driver claims its port in the device's name. */
static bool
find_port(struct carrier *carrier)
{
	struct rte_eth_dev_owner owner;

	for (uint16_t port = 0; port < RTE_MAX_ETHPORTS; port++)
		if (rte_eth_dev_is_valid_port(port) && rte_eth_dev_owner_get(port, &owner) == 0 &&
		    strcmp(owner.name, carrier->device) == 0)
			return rte_eth_dev_get_name_by_port(port, carrier->port) == 0;
	return false;
}

struct carrier
carrier_to(int16_t dev_id, const struct rte_rdma_addr *peer)
{
	struct rte_rdma_info info = {0};

	rte_rdma_info_get(dev_id, &info);

	struct carrier carrier = {.device = info.name};

	if (peer != NULL && has_address(dev_id, &info, peer))
		carrier.link = LINK_LOOPBACK;
	else if (builtin_link_exists())
		carrier.link = LINK_BUILT_IN;
	else if (!is_software_device(&info))
		carrier.link = info.link_mtu != 0 ? LINK_ETHERNET : LINK_INFINIBAND;
	else if (find_port(&carrier))
		carrier.link = LINK_ETHERNET;
	return carrier;
}

const char *
carrier_link_name(const struct carrier *carrier)
{
	return links[carrier->link].name;
}

const char *
carrier_describe(const struct carrier *carrier, char *text, size_t size)
{
	snprintf(text, size, "%s%s%s", links[carrier->link].phrase,
		 carrier->port[0] != '\0' ? " port " : "", carrier->port);
	return text;
}
