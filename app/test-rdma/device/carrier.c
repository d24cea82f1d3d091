/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding the link and port between a device and a peer. */

#include <stdio.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_dev.h>
#include <rte_devargs.h>

#include "../../../drivers/common/devargs.h"
#include "base/interfaces.h"
#include "base/status.h"
#include "device/builtin_link.h"
#include "device/carrier.h"
#include "device/drops.h"

#define DEFAULT_LINK_WAIT_MS 15000 /* The driver's. */
#define LINK_POLL_MS 20

static const struct {
	const char *name;
	const char *phrase;
} links[] = {
	[LINK_NONE] = {"none", "no link"},
	[LINK_LOOPBACK] = {"loopback", "the device's own loopback (no wire)"},
	[LINK_BUILT_IN] = {"built-in", "the built-in link (rings in memory)"},
	[LINK_ETHERNET] = {"ethernet", "Ethernet"},
	[LINK_INFINIBAND] = {"infiniband", "InfiniBand"},
	[LINK_SHM] = {"shm", "shared memory (shm)"},
	[LINK_SOCKET] = {"socket", "a UDP socket"},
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

static void
count_packets(struct carrier *carrier)
{
	struct rte_rdma_stats stats = {0};

	rte_rdma_stats_get(carrier->dev_id, &stats);
	carrier->nb_packets = stats.tx_packets + stats.rx_packets;
	carrier->nb_shm_packets = device_counter(carrier->dev_id, "tx_shm") +
				  device_counter(carrier->dev_id, "rx_shm");
}

/* Until packets have passed, the device's arguments tell which link they should take. */
static bool
find_iface(struct carrier *carrier, const struct rte_rdma_info *info,
	   const struct rte_rdma_addr *peer)
{
	const struct rte_devargs *devargs = rte_dev_devargs(info->device);
	struct rte_kvargs *list = devargs != NULL ? devargs_split(devargs->args) : NULL;
	const char *iface = list != NULL ? rte_kvargs_get(list, "iface") : NULL;
	const char *shm = list != NULL ? rte_kvargs_get(list, "shm") : NULL;
	char owner[IF_NAMESIZE];
	uint32_t has_shm = 1;

	snprintf(carrier->iface, sizeof(carrier->iface), "%s", iface != NULL ? iface : "");
	if (shm != NULL)
		devargs_read(shm, DEVARGS_SWITCH, 0, 1, &has_shm);
	rte_kvargs_free(list);
	if (carrier->iface[0] == '\0')
		return false;

	const bool stays_on_host = strcmp(carrier->iface, LOOPBACK_INTERFACE) == 0 ||
				   (peer != NULL && interface_with(peer, owner));

	carrier->link = has_shm != 0 && stays_on_host ? LINK_SHM : LINK_SOCKET;
	count_packets(carrier);
	return true;
}

/* The shell can clear the counters meanwhile. */
static uint64_t
growth(uint64_t before, uint64_t after)
{
	return after >= before ? after - before : after;
}

void
carrier_confirm(struct carrier *carrier)
{
	const struct carrier before = *carrier;

	if (carrier->iface[0] == '\0')
		return;
	count_packets(carrier);

	const uint64_t all = growth(before.nb_packets, carrier->nb_packets);
	const uint64_t by_shm = growth(before.nb_shm_packets, carrier->nb_shm_packets);

	if (all != 0)
		carrier->link = by_shm > all / 2 ? LINK_SHM : LINK_SOCKET;
}

struct carrier
carrier_to(int16_t dev_id, const struct rte_rdma_addr *peer)
{
	struct rte_rdma_info info = {0};

	rte_rdma_info_get(dev_id, &info);

	struct carrier carrier = {.device = info.name, .dev_id = dev_id};

	if (is_software_device(&info) && find_iface(&carrier, &info, peer))
		return carrier;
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

/* A memif's link is its peer, whose absence a connect reports. */
static bool
trains_its_link(const struct carrier *carrier)
{
	struct rte_eth_dev_info info;
	uint16_t port;

	return carrier->port[0] != '\0' &&
	       rte_eth_dev_get_port_by_name(carrier->port, &port) == 0 &&
	       rte_eth_dev_info_get(port, &info) == 0 && strcmp(info.driver_name, "net_memif") != 0;
}

static uint32_t
link_wait_ms(const struct rte_rdma_info *info)
{
	const struct rte_devargs *devargs = rte_dev_devargs(info->device);
	struct rte_kvargs *list = devargs != NULL ? devargs_split(devargs->args) : NULL;
	const char *text = list != NULL ? rte_kvargs_get(list, "link_wait_ms") : NULL;
	uint32_t wait_ms = DEFAULT_LINK_WAIT_MS;

	if (text != NULL)
		devargs_read(text, DEVARGS_NUMBER, 0, UINT32_MAX, &wait_ms);
	rte_kvargs_free(list);
	return wait_ms;
}

bool
carrier_await_link(const struct carrier *carrier)
{
	struct rte_rdma_info info = {0};

	if (!trains_its_link(carrier))
		return true;
	rte_rdma_info_get(carrier->dev_id, &info);
	for (int64_t left_ms = link_wait_ms(&info); !info.link_up && left_ms > 0 && !interrupted();
	     left_ms -= LINK_POLL_MS) {
		rte_delay_us_sleep(LINK_POLL_MS * (US_PER_S / MS_PER_S));
		rte_rdma_info_get(carrier->dev_id, &info);
	}
	return info.link_up != 0;
}

const char *
carrier_link_name(const struct carrier *carrier)
{
	return links[carrier->link].name;
}

const char *
carrier_describe(const struct carrier *carrier, char *text, size_t size)
{
	snprintf(text, size, "%s%s%s%s%s", links[carrier->link].phrase,
		 carrier->port[0] != '\0' ? " port " : "", carrier->port,
		 carrier->iface[0] != '\0' ? " on interface " : "", carrier->iface);
	return text;
}
