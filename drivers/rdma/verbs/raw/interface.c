/* SPDX-License-Identifier: BSD-3-Clause */

/* The kernel's interface on the port: its IP addresses, and the MAC addresses that it asks for. */

#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netpacket/packet.h>

#include <rte_ether.h>

#include "device/sockaddr.h"
#include "raw/host.h"

#define UPPER "upper_"

/* Linux allows no loop, and eight levels. */
static bool
carries(const char *lower, const char *interface) /* NOLINT(misc-no-recursion) */
{
	char pattern[PATH_MAX];
	bool found = false;
	glob_t uppers;

	/* An IPv4 address may have a label, as in eth0:1. */
	if (strcspn(interface, ":") == strlen(lower) &&
	    strncmp(interface, lower, strlen(lower)) == 0)
		return true;
	snprintf(pattern, sizeof(pattern), "/sys/class/net/%s/" UPPER "*", lower);
	if (glob(pattern, GLOB_NOSORT, NULL, &uppers) != 0)
		return false;
	for (size_t i = 0; !found && i < uppers.gl_pathc; i++)
		found = carries(strrchr(uppers.gl_pathv[i], '/') + strlen("/" UPPER), interface);
	globfree(&uppers);
	return found;
}

int
verbs_interface_addrs(const struct verbs_dev *dev, struct verbs_addrs *found)
{
	char own[IF_NAMESIZE];
	struct ifaddrs *all;
	size_t room = 1;

	*found = (struct verbs_addrs){0};
	if (if_indextoname(verbs_port_interface(dev->context, dev->port), own) == NULL ||
	    getifaddrs(&all) != 0)
		return errno;
	for (const struct ifaddrs *entry = all; entry != NULL; entry = entry->ifa_next)
		room++;
	found->addrs = calloc(room, sizeof(*found->addrs));
	for (const struct ifaddrs *entry = all; found->addrs != NULL && entry != NULL;
	     entry = entry->ifa_next)
		if (verbs_addr_from_socket(entry->ifa_addr, &found->addrs[found->count]) &&
		    carries(own, entry->ifa_name))
			found->count++;
	freeifaddrs(all);
	return found->addrs != NULL ? 0 : ENOMEM;
}

/* The kernel counts these, and takes them back if the process dies. */
int
verbs_interface_filter(struct verbs_dev *dev, int fd, const struct rte_rdma_flow_conf *conf,
		       bool asks)
{
	const struct rte_ether_addr *mask = (const void *)conf->mask.dest_mac;
	const struct rte_ether_addr *mac = (const void *)conf->value.dest_mac;
	const bool is_group = rte_is_multicast_ether_addr(mac);
	struct packet_mreq request = {
		.mr_ifindex = (int)verbs_port_interface(dev->context, dev->port),
		.mr_type = is_group ? PACKET_MR_ALLMULTI : PACKET_MR_PROMISC,
	};

	if (rte_is_broadcast_ether_addr(mask)) {
		if (rte_is_broadcast_ether_addr(mac) ||
		    memcmp(mac, dev->base.info.mac, sizeof(*mac)) == 0)
			return 0;
		request.mr_type = is_group ? PACKET_MR_MULTICAST : PACKET_MR_UNICAST;
		request.mr_alen = sizeof(*mac);
		memcpy(request.mr_address, mac, sizeof(*mac));
	}
	if (setsockopt(fd, SOL_PACKET, asks ? PACKET_ADD_MEMBERSHIP : PACKET_DROP_MEMBERSHIP,
		       &request, sizeof(request)) != 0)
		return errno;
	return 0;
}
