/* SPDX-License-Identifier: BSD-3-Clause */

/* Reads the interface anew whenever the kernel announces a change to any. */

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_jhash.h>
#include <rte_string_fns.h>

#include "base/log.h"
#include "link/local/fds.h"
#include "link/local/interface.h"

/* Shared memory needs nothing of the loopback interface, which a new namespace leaves down. */
static const struct rte_rdma_gid loopback[] = {
	{.addr.bytes = {[10] = 0xff, 0xff, 127, 0, 0, 1}, .prefix_len = 8},
	{.addr.bytes = {[15] = 1}, .prefix_len = 128},
};

struct view {
	struct roce_addresses addresses;
	char names[256]; /* Of all interfaces. */
	uint32_t index;
	uint32_t mtu;
	unsigned int flags;
};

static bool
read_address(const struct ifaddrs *entry, struct rte_rdma_gid *gid)
{
	const int family = entry->ifa_addr != NULL ? entry->ifa_addr->sa_family : AF_UNSPEC;
	const size_t offset = family == AF_INET ? offsetof(struct sockaddr_in, sin_addr) :
						  offsetof(struct sockaddr_in6, sin6_addr);
	const size_t size = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
	const uint8_t *bytes;

	if ((family != AF_INET && family != AF_INET6) || entry->ifa_netmask == NULL)
		return false;
	*gid = (struct rte_rdma_gid){0};
	bytes = RTE_PTR_ADD(entry->ifa_addr, offset);
	if (family == AF_INET)
		gid->addr = rte_rdma_addr_from_ipv4(bytes);
	else
		memcpy(&gid->addr, bytes, size);
	bytes = RTE_PTR_ADD(entry->ifa_netmask, offset);
	for (size_t i = 0; i < size; i++)
		gid->prefix_len += __builtin_popcount(bytes[i]);
	return roce_addr_is_unicast(&gid->addr);
}

static void
add_own(const struct roce_interface *interface, struct view *view, const struct rte_rdma_gid *gid)
{
	if (!roce_gid_in_use(&interface->chosen.gids[0]) ||
	    roce_addresses_find(&interface->chosen, &gid->addr) >= 0)
		roce_addresses_add(&view->addresses, gid);
}

/* An IPv4 address may have a label, such as eth0:1, in place of the name. */
static size_t
name_length(const char *label)
{
	return strcspn(label, ":");
}

static uint32_t
hash_of(const char *label)
{
	uint32_t name[IF_NAMESIZE / sizeof(uint32_t)] = {0};

	memcpy(name, label, RTE_MIN(name_length(label), sizeof(name)));
	return rte_jhash_32b(name, RTE_DIM(name), 0);
}

/* A link-local address of another interface says nothing of where a peer with it is. */
static void
add_on_host(struct roce_addresses *addresses, const struct rte_rdma_addr *addr, const char *label)
{
	if (addresses->nb_on_host < RTE_DIM(addresses->on_host) &&
	    (!roce_addr_is_link_local(addr) || hash_of(label) == addresses->interface))
		addresses->on_host[addresses->nb_on_host++] =
			(struct roce_host_address){*addr, hash_of(label)};
}

static void
read_entry(const struct roce_interface *interface, const struct ifaddrs *entry, struct view *view)
{
	const size_t length = name_length(entry->ifa_name);
	const bool is_ours = strncmp(entry->ifa_name, interface->name, length) == 0 &&
			     interface->name[length] == '\0';
	struct roce_addresses *addresses = &view->addresses;
	struct rte_rdma_gid gid;

	if (read_address(entry, &gid)) {
		if (is_ours)
			add_own(interface, view, &gid);
		add_on_host(addresses, &gid.addr, entry->ifa_name);
		return;
	}
	if (entry->ifa_addr != NULL && entry->ifa_addr->sa_family != AF_PACKET)
		return;
	rte_strlcat(view->names, view->names[0] != '\0' ? ", " : "", sizeof(view->names));
	rte_strlcat(view->names, entry->ifa_name, sizeof(view->names));
	if (!is_ours)
		return;
	view->flags = entry->ifa_flags;
	if (entry->ifa_addr != NULL) {
		const struct sockaddr_ll *hardware = (const void *)entry->ifa_addr;

		if (hardware->sll_halen == ROCE_MAC_SIZE)
			memcpy(addresses->mac, hardware->sll_addr, ROCE_MAC_SIZE);
	}
}

static int
look(const struct roce_interface *interface, struct view *view)
{
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = {0};
	struct ifaddrs *entries;

	*view = (struct view){.addresses.interface = hash_of(interface->name)};
	if (fd < 0)
		return -errno;
	for (size_t i = 0; i < RTE_DIM(loopback); i++)
		add_on_host(&view->addresses, &loopback[i].addr, "lo");
	memcpy(request.ifr_name, interface->name, sizeof(request.ifr_name));
	if (ioctl(fd, SIOCGIFINDEX, &request) == 0)
		view->index = (uint32_t)request.ifr_ifindex;
	if (ioctl(fd, SIOCGIFMTU, &request) == 0)
		view->mtu = (uint32_t)request.ifr_mtu;
	close(fd);
	if (getifaddrs(&entries) != 0)
		return -errno;
	for (const struct ifaddrs *entry = entries; entry != NULL; entry = entry->ifa_next)
		read_entry(interface, entry, view);
	freeifaddrs(entries);
	for (size_t i = 0; (view->flags & IFF_LOOPBACK) != 0 && i < RTE_DIM(loopback); i++) {
		add_own(interface, view, &loopback[i]);
		view->flags |= IFF_RUNNING;
	}
	return 0;
}

/* An address that stays keeps its entry, and so its routes. Returns whether any came or went. */
static bool
follow_addresses(struct roce_addresses *ours, const struct roce_addresses *seen)
{
	bool has_changed = false;

	for (struct roce_gid *entry = ours->gids; entry < ours->gids + ROCE_MAX_GIDS; entry++) {
		const int index = roce_addresses_find(seen, &entry->gid.addr);

		if (!roce_gid_in_use(entry))
			continue;
		if (index >= 0) {
			entry->gid = seen->gids[index].gid;
		} else {
			entry->generation++;
			has_changed = true;
		}
	}
	for (unsigned int i = 0; i < ROCE_MAX_GIDS && roce_gid_in_use(&seen->gids[i]); i++)
		has_changed |= roce_addresses_add(ours, &seen->gids[i].gid) >= 0;
	memcpy(ours->on_host, seen->on_host, sizeof(ours->on_host));
	ours->nb_on_host = seen->nb_on_host;
	ours->interface = seen->interface;
	return has_changed;
}

static void
follow(struct roce_interface *interface, const struct view *view)
{
	struct roce_host *host = interface->host;
	const bool is_up = (view->flags & IFF_RUNNING) != 0;
	const bool was_up = __atomic_exchange_n(&host->link_up, is_up, __ATOMIC_RELAXED);
	bool has_new_addresses;

	__atomic_store_n(&interface->index, view->index, __ATOMIC_RELAXED);
	if (view->mtu != 0)
		__atomic_store_n(&host->mtu, view->mtu, __ATOMIC_RELAXED);
	rte_spinlock_lock(&host->lock);
	has_new_addresses = follow_addresses(&host->settings.addresses, &view->addresses);
	memcpy(interface->mac, view->addresses.mac, ROCE_MAC_SIZE);
	roce_host_publish_and_unlock(host);
	if (!interface->is_watched)
		return;
	host->hooks->interface_changed(host, has_new_addresses);
	if (is_up != was_up)
		host->hooks->link_changed(host);
}

int
roce_interface_read(struct roce_interface *interface)
{
	const struct roce_gid *chosen = interface->chosen.gids;
	const char *name = interface->host->name;
	char text[RTE_RDMA_ADDR_STRLEN];
	struct view view;
	const int ret = look(interface, &view);

	if (ret != 0)
		return ROCE_REFUSE(-ret, name, "iface=%s: cannot read the interfaces: %s",
				   interface->name, strerror(-ret));
	if (view.index == 0)
		return ROCE_REFUSE(ENODEV, name, "iface=%s: no such interface; there are: %s",
				   interface->name, view.names);
	for (unsigned int i = 0; i < ROCE_MAX_GIDS && roce_gid_in_use(&chosen[i]); i++) {
		if (roce_addresses_find(&view.addresses, &chosen[i].gid.addr) < 0)
			return ROCE_REFUSE(
				EADDRNOTAVAIL, name,
				"ip=%s: %s does not have that address; for an address of the "
				"device's own, give port= in place of iface=",
				rte_rdma_addr_format(&chosen[i].gid.addr, text, sizeof(text)),
				interface->name);
	}
	if (!roce_gid_in_use(&view.addresses.gids[0]))
		ROCE_LOG(WARNING, name, "iface=%s: it has no address yet", interface->name);
	interface->hash = view.addresses.interface;
	interface->is_loopback = (view.flags & IFF_LOOPBACK) != 0;
	follow(interface, &view);
	return 0;
}

/* What the messages say does not matter, and neither does it if some were lost. */
static void
read_news(struct roce_errand *errand)
{
	struct roce_interface *interface = container_of(errand, struct roce_interface, news);
	struct view view;

	while (recv(errand->fd, NULL, 0, 0) >= 0 || errno == ENOBUFS)
		continue;
	if (look(interface, &view) == 0)
		follow(interface, &view);
}

int
roce_interface_watch(struct roce_interface *interface, struct roce_porter *porter)
{
	const struct sockaddr_nl groups = {
		.nl_family = AF_NETLINK,
		.nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
	};
	const int fd = roce_fd_adopt(
		socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE));
	int ret;

	pthread_mutex_lock(&porter->lock);
	interface->porter = porter;
	ret = roce_errand_open(&interface->news, porter->list, fd, EPOLLIN, read_news);
	if (ret == 0 && bind(fd, (const struct sockaddr *)&groups, sizeof(groups)) != 0)
		ret = -errno;
	/* It may have changed since it was first read. */
	if (ret == 0) {
		interface->is_watched = true;
		read_news(&interface->news);
	}
	pthread_mutex_unlock(&porter->lock);
	return ret;
}

void
roce_interface_unwatch(struct roce_interface *interface)
{
	if (interface->porter == NULL)
		return;
	pthread_mutex_lock(&interface->porter->lock);
	roce_errand_close(&interface->news, interface->porter->list);
	pthread_mutex_unlock(&interface->porter->lock);
}
