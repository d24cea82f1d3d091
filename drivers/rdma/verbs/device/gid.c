/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Our GID table: the port's IP addresses, each keeping its index while it lasts. On RoCE they are
 * the device's RoCEv2 entries.
 */

#include <ifaddrs.h>
#include <linux/if_vlan.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_rdmadev_pmd_ib.h>
#include <rte_rdmadev_pmd_multicast.h>

#include "device/device.h"
#include "device/sockaddr.h"

#define ROCE_PORT 4791

static bool
is_link_local(const struct rte_rdma_addr *addr)
{
	return IN6_IS_ADDR_LINKLOCAL((const struct in6_addr *)(const void *)addr);
}

static uint8_t
prefix_len_of(const struct ifaddrs *all, const struct rte_rdma_addr *addr)
{
	for (; all != NULL; all = all->ifa_next) {
		struct rte_rdma_addr own, mask;
		unsigned int bits = 0;

		if (!verbs_addr_from_socket(all->ifa_addr, &own) ||
		    memcmp(&own, addr, sizeof(own)) != 0 ||
		    !verbs_addr_from_socket(all->ifa_netmask, &mask))
			continue;
		for (size_t i = rte_rdma_addr_is_ipv4(addr) ? 12 : 0; i < sizeof(mask); i++)
			bits += (unsigned int)__builtin_popcount(mask.bytes[i]);
		return (uint8_t)bits;
	}
	return rte_rdma_addr_is_ipv4(addr) ? 32 : 64;
}

static uint16_t
vlan_of(uint32_t ifindex)
{
	struct vlan_ioctl_args args = {.cmd = GET_VLAN_VID_CMD};
	char path[64];
	int fd;
	int ret;

	if (if_indextoname(ifindex, args.device1) == NULL)
		return 0;
	/* Asking about any other interface would have the kernel load its VLAN module. */
	snprintf(path, sizeof(path), "/proc/net/vlan/%s", args.device1);
	fd = access(path, F_OK) == 0 ? socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
	if (fd < 0)
		return 0;
	ret = ioctl(fd, SIOCGIFVLAN, &args);
	close(fd);
	return ret == 0 ? (uint16_t)args.u.VID : 0;
}

static unsigned int
list_roce_v2(const struct verbs_port_gids *gids, struct verbs_gid *found)
{
	unsigned int count = 0;

	for (size_t i = 0; i < gids->count && count < VERBS_MAX_GIDS; i++) {
		const struct ibv_gid_entry *entry = &gids->entries[i];

		if (entry->gid_type != IBV_GID_TYPE_ROCE_V2)
			continue;
		found[count] = (struct verbs_gid){.device_index = entry->gid_index,
						  .ifindex = entry->ndev_ifindex};
		memcpy(&found[count++].gid.addr, entry->gid.raw, sizeof(entry->gid.raw));
	}
	return count;
}

/* The GIDs of InfiniBand and iWARP are no addresses to connect to. */
static unsigned int
list_interface_addresses(const struct verbs_port_gids *gids, const struct ifaddrs *all,
			 struct verbs_gid *found)
{
	unsigned int count = 0;

	for (; all != NULL && count < VERBS_MAX_GIDS; all = all->ifa_next) {
		struct verbs_gid entry = {.ifindex = if_nametoindex(all->ifa_name)};

		if (verbs_addr_from_socket(all->ifa_addr, &entry.gid.addr) &&
		    verbs_port_has_interface(gids, entry.ifindex))
			found[count++] = entry;
	}
	return count;
}

/* Returns how many it found, or a negative errno. */
static int
read_addresses(const struct verbs_dev *dev, struct verbs_gid *found)
{
	struct ifaddrs *interfaces;
	struct verbs_port_gids gids;
	unsigned int count;
	int error = verbs_port_gids_read(dev->context, dev->port, &gids);

	if (error != 0 || getifaddrs(&interfaces) != 0) {
		error = verbs_fail(dev, "read the port's addresses", error != 0 ? error : errno);
		free(gids.entries);
		return error;
	}
	count = dev->is_ethernet && !dev->is_iwarp ?
			list_roce_v2(&gids, found) :
			list_interface_addresses(&gids, interfaces, found);
	for (unsigned int i = 0; i < count; i++) {
		found[i].gid.prefix_len = prefix_len_of(interfaces, &found[i].gid.addr);
		found[i].gid.vlan = vlan_of(found[i].ifindex);
		found[i].in_use = true;
	}
	freeifaddrs(interfaces);
	free(gids.entries);
	return (int)count;
}

static int
find(const struct verbs_gid *gids, unsigned int count, const struct rte_rdma_addr *addr)
{
	for (unsigned int i = 0; i < count; i++)
		if (gids[i].in_use && memcmp(&gids[i].gid.addr, addr, sizeof(*addr)) == 0)
			return (int)i;
	return -1;
}

/* The first entry is a QP's default address, so the most useful ones come first. */
static unsigned int
rank_of(const struct rte_rdma_addr *addr)
{
	if (rte_rdma_addr_is_ipv4(addr))
		return 0;
	return is_link_local(addr) ? 2 : 1;
}

static bool
add_new(struct verbs_gid *gids, const struct verbs_gid *entry)
{
	if (find(gids, VERBS_MAX_GIDS, &entry->gid.addr) >= 0)
		return false;
	for (unsigned int i = 0; i < VERBS_MAX_GIDS; i++) {
		if (!gids[i].in_use) {
			gids[i] = *entry;
			return true;
		}
	}
	return false;
}

int
verbs_gids_refresh(struct verbs_dev *dev)
{
	struct verbs_gid found[VERBS_MAX_GIDS];
	int ret = read_addresses(dev, found);
	unsigned int count = (unsigned int)ret;
	bool changed = false;

	if (ret < 0)
		return ret;
	pthread_mutex_lock(&dev->lock);
	for (unsigned int i = 0; i < VERBS_MAX_GIDS; i++) {
		int match = dev->gids[i].in_use ? find(found, count, &dev->gids[i].gid.addr) : -1;

		changed |= dev->gids[i].in_use && match < 0;
		dev->gids[i] = match >= 0 ? found[match] : (struct verbs_gid){0};
	}
	for (unsigned int rank = 0; rank <= 2; rank++)
		for (unsigned int i = 0; i < count; i++)
			if (rank_of(&found[i].gid.addr) == rank)
				changed |= add_new(dev->gids, &found[i]);
	pthread_mutex_unlock(&dev->lock);
	return changed;
}

/* Only RoCE has an event for a change of addresses. */
static void
catch_up(struct verbs_dev *dev)
{
	if ((!dev->is_ethernet || dev->is_iwarp) && verbs_gids_refresh(dev) > 0)
		rte_rdma_pmd_event_broadcast(&dev->base, RTE_RDMA_EVENT_ADDR_CHANGE, 0);
}

int
verbs_gid_get(struct rte_rdma_dev *base, uint32_t index, struct rte_rdma_gid *gid)
{
	struct verbs_dev *dev = verbs_dev_of(base);
	struct verbs_gid entry;

	if (index == 0)
		catch_up(dev);
	pthread_mutex_lock(&dev->lock);
	entry = dev->gids[index];
	pthread_mutex_unlock(&dev->lock);
	if (entry.in_use)
		*gid = entry.gid;
	return entry.in_use ? 0 : -ENOENT;
}

uint32_t
verbs_interface_of(struct verbs_dev *dev, const struct rte_rdma_addr *addr)
{
	uint32_t ifindex;
	int index;

	pthread_mutex_lock(&dev->lock);
	index = find(dev->gids, VERBS_MAX_GIDS, addr);
	ifindex = index >= 0 ? dev->gids[index].ifindex : 0;
	pthread_mutex_unlock(&dev->lock);
	return ifindex;
}

/* The source that the kernel's routes choose. Connecting a UDP socket sends nothing. */
static bool
routed_source(const struct rte_rdma_addr *dest, struct rte_rdma_addr *source)
{
	struct sockaddr_storage address;
	socklen_t size = verbs_addr_to_socket(dest, ROCE_PORT, 0, &address);
	int fd = socket(address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool routed = fd >= 0 && connect(fd, (struct sockaddr *)&address, size) == 0 &&
		      getsockname(fd, (struct sockaddr *)&address, &size) == 0 &&
		      verbs_addr_from_socket((struct sockaddr *)&address, source);

	if (fd >= 0)
		close(fd);
	return routed;
}

static int
choose_source(const struct verbs_gid *gids, const struct rte_rdma_path *path)
{
	static const struct rte_rdma_addr any;
	const bool is_multicast = rte_rdma_pmd_addr_is_multicast(&path->dest);
	bool needs_route = !is_link_local(&path->dest) && !is_multicast;
	struct rte_rdma_addr routed;
	bool has_route = needs_route && routed_source(&path->dest, &routed);
	int index;

	if (memcmp(&path->source, &any, sizeof(any)) != 0) {
		index = find(gids, VERBS_MAX_GIDS, &path->source);
		if (index < 0)
			return -EADDRNOTAVAIL;
		return has_route == needs_route && rte_rdma_addr_is_ipv4(&path->source) ==
							   rte_rdma_addr_is_ipv4(&path->dest) ?
			       index :
			       -ENETUNREACH;
	}
	if (needs_route && !has_route)
		return -ENETUNREACH;
	index = has_route ? find(gids, VERBS_MAX_GIDS, &routed) : -1;
	/* Another interface may be the kernel's first choice for the same network. */
	for (unsigned int i = 0; index < 0 && i < VERBS_MAX_GIDS; i++)
		if (gids[i].in_use &&
		    (is_multicast ? rte_rdma_addr_is_ipv4(&gids[i].gid.addr) ==
					    rte_rdma_addr_is_ipv4(&path->dest) :
				    rte_rdma_pmd_gid_on_link(&gids[i].gid, &path->dest)))
			index = (int)i;
	return index >= 0 ? index : -ENETUNREACH;
}

static int
refuse_route(const struct verbs_dev *dev, const struct verbs_gid *gids,
	     const struct rte_rdma_path *path, int ret)
{
	char list[VERBS_MAX_GIDS * (RTE_RDMA_ADDR_STRLEN + 8)] = "none";
	char text[RTE_RDMA_ADDR_STRLEN];
	size_t used = 0;

	for (unsigned int i = 0; i < VERBS_MAX_GIDS; i++)
		if (gids[i].in_use)
			used += (size_t)snprintf(
				list + used, sizeof(list) - used, "%s%s/%u", used != 0 ? ", " : "",
				rte_rdma_addr_format(&gids[i].gid.addr, text, sizeof(text)),
				gids[i].gid.prefix_len);
	if (ret == -ENETUNREACH && !__atomic_load_n(&dev->link_up, __ATOMIC_RELAXED))
		return VERBS_REFUSE(ENETUNREACH, dev->base.name,
				    "cannot reach %s: port %u is down; check the cable, and bring "
				    "up its interface or subnet manager",
				    rte_rdma_addr_format(&path->dest, text, sizeof(text)),
				    dev->port);
	if (ret == -EADDRNOTAVAIL)
		return VERBS_REFUSE(EADDRNOTAVAIL, dev->base.name,
				    "the source %s is not the port's; it has: %s",
				    rte_rdma_addr_format(&path->source, text, sizeof(text)), list);
	return VERBS_REFUSE(ENETUNREACH, dev->base.name,
			    "no route leads to %s from the port; it has: %s",
			    rte_rdma_addr_format(&path->dest, text, sizeof(text)), list);
}

int
verbs_source_for(struct verbs_dev *dev, const struct rte_rdma_path *path, struct verbs_gid *source)
{
	struct verbs_gid gids[VERBS_MAX_GIDS];
	int index;

	catch_up(dev);
	pthread_mutex_lock(&dev->lock);
	memcpy(gids, dev->gids, sizeof(gids));
	pthread_mutex_unlock(&dev->lock);
	index = choose_source(gids, path);
	if (index < 0)
		return refuse_route(dev, gids, path, index);
	*source = gids[index];
	return 0;
}

int
verbs_route(struct verbs_dev *dev, const struct rte_rdma_path *path, struct ibv_ah_attr *attr)
{
	struct verbs_gid source = {0};
	int ret;

	if (!dev->is_ethernet || dev->is_iwarp)
		return VERBS_REFUSE(ENOTSUP, dev->base.name,
				    "only RoCE takes a path by hand; connect by address and port");
	ret = verbs_source_for(dev, path, &source);
	if (ret != 0)
		return ret;
	*attr = (struct ibv_ah_attr){
		.grh =
			{
				.flow_label = path->flow_label,
				.sgid_index = (uint8_t)source.device_index,
				.hop_limit = path->hop_limit,
				.traffic_class = path->traffic_class,
			},
		.sl = path->priority,
		.is_global = 1,
		.port_num = dev->port,
	};
	memcpy(attr->grh.dgid.raw, &path->dest, sizeof(path->dest));
	return 0;
}
