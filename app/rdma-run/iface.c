/* SPDX-License-Identifier: BSD-3-Clause */

/* A device on a kernel interface: with the kernel's addresses, or with its own on AF_PACKET. */

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include <engine/env.h>

#include "launcher.h"

#define MAX_MTU 4200 /* Enough for the largest path MTU. */
/* The device's mbufs have this much room beyond the MTU, in steps of SLOT_STEP. */
#define SLOT_SLACK 128
#define SLOT_STEP 64
#define MIN_SLOT 2048
/* Both rings are locked in memory, of which a user may usually lock 8 MiB. */
#define RING_BYTES (3 << 20)

struct address {
	int family;
	uint8_t bytes[sizeof(struct in6_addr)];
	unsigned int prefix_len;
};

static size_t
size_of(int family)
{
	return family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static const uint8_t *
bytes_of(const struct sockaddr *addr, int family)
{
	return family == AF_INET ? (const uint8_t *)&((const struct sockaddr_in *)addr)->sin_addr :
				   ((const struct sockaddr_in6 *)addr)->sin6_addr.s6_addr;
}

static bool
is_link_local(const struct address *address)
{
	return address->family == AF_INET6 && address->bytes[0] == 0xfe &&
	       (address->bytes[1] & 0xc0) == 0x80;
}

static bool
is_same(const struct address *one, const struct address *other)
{
	return one->family == other->family &&
	       memcmp(one->bytes, other->bytes, size_of(one->family)) == 0;
}

static int
read_mtu(const char *name)
{
	const int fd = socket(AF_PACKET, SOCK_RAW, 0);
	struct ifreq request = {0};

	if (fd < 0)
		die("--iface %s: it does not have that --ip, and a packet socket for another "
		    "address "
		    "needs CAP_NET_RAW: %s",
		    name, strerror(errno));
	memcpy(request.ifr_name, name, strlen(name));
	if (ioctl(fd, SIOCGIFHWADDR, &request) != 0 || request.ifr_hwaddr.sa_family != ARPHRD_ETHER)
		die("--iface %s: it does not have that --ip, and is no Ethernet interface", name);
	if (ioctl(fd, SIOCGIFMTU, &request) != 0)
		die("--iface %s: cannot read its MTU: %s", name, strerror(errno));
	close(fd);
	return MIN(request.ifr_mtu, MAX_MTU);
}

/* The port takes its slots to be contiguous, so a block is both whole slots and whole pages. */
static void
describe_port(const char *name, int mtu)
{
	const int slot = MAX(roundup(mtu + SLOT_SLACK, SLOT_STEP), MIN_SLOT);
	const int block = slot * (getpagesize() / SLOT_STEP);

	append(PRELOAD_ENV_EAL, "--vdev net_af_packet0,iface=%s,framesz=%d,blocksz=%d,framecnt=%d",
	       name, slot, block, MAX(RING_BYTES / block, 1) * (block / slot));
}

static bool
is_wanted(const struct ifaddrs *entry, const struct address *wanted)
{
	const int family = entry->ifa_addr != NULL ? entry->ifa_addr->sa_family : AF_UNSPEC;

	/* The device gives the loopback interface its addresses even while that is down. */
	if (wanted == NULL)
		return family == AF_INET || family == AF_INET6 ||
		       (entry->ifa_flags & IFF_LOOPBACK) != 0;
	return family == wanted->family &&
	       memcmp(bytes_of(entry->ifa_addr, family), wanted->bytes, size_of(family)) == 0;
}

/* Has it that address, or with NULL, any? */
static bool
has_address(const char *name, const struct address *wanted)
{
	struct ifaddrs *all;
	bool found = false;

	if (getifaddrs(&all) != 0)
		die("cannot list the addresses of %s: %s", name, strerror(errno));
	/* An IPv4 address may have a label, such as eth0:1. */
	for (const struct ifaddrs *one = all; one != NULL && !found; one = one->ifa_next)
		found = strcspn(one->ifa_name, ":") == strlen(name) &&
			strncmp(one->ifa_name, name, strlen(name)) == 0 && is_wanted(one, wanted);
	freeifaddrs(all);
	return found;
}

/* It has been checked. */
static struct address
parse_address(const char *ip)
{
	struct address address = {.family = strchr(ip, ':') != NULL ? AF_INET6 : AF_INET};
	char text[INET6_ADDRSTRLEN];
	const size_t length = strcspn(ip, "/");

	snprintf(text, sizeof(text), "%.*s", (int)length, ip);
	inet_pton(address.family, text, address.bytes);
	address.prefix_len = (unsigned int)strtoul(ip + length + 1, NULL, 10);
	return address;
}

/* Is this the main table's default route by that interface? */
static bool
read_route(const struct nlmsghdr *header, unsigned int ifindex, struct address *gateway)
{
	const struct rtmsg *route = NLMSG_DATA(header);
	bool has_gateway = false, is_ours = false;
	int left = (int)RTM_PAYLOAD(header);

	for (const struct rtattr *attr = RTM_RTA(route); RTA_OK(attr, left);
	     attr = RTA_NEXT(attr, left)) {
		if (attr->rta_type == RTA_OIF)
			is_ours = memcmp(RTA_DATA(attr), &ifindex, sizeof(ifindex)) == 0;
		if (attr->rta_type == RTA_GATEWAY && RTA_PAYLOAD(attr) == size_of(gateway->family))
			has_gateway =
				memcpy(gateway->bytes, RTA_DATA(attr), RTA_PAYLOAD(attr)) != NULL;
	}
	return is_ours && has_gateway && route->rtm_family == gateway->family &&
	       route->rtm_dst_len == 0 && route->rtm_table == RT_TABLE_MAIN;
}

static bool
find_gateway(unsigned int ifindex, struct address *gateway)
{
	const struct {
		struct nlmsghdr header;
		struct rtmsg route;
	} request = {
		{sizeof(request), RTM_GETROUTE, NLM_F_REQUEST | NLM_F_DUMP},
		{.rtm_family = (uint8_t)gateway->family},
	};
	const int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
	bool more = fd >= 0 && send(fd, &request, sizeof(request), 0) > 0, found = false;

	while (more && !found) {
		struct nlmsghdr reply[2048];
		int left = (int)recv(fd, reply, sizeof(reply), 0);

		more = left > 0;
		for (const struct nlmsghdr *header = reply;
		     more && !found && NLMSG_OK(header, left); header = NLMSG_NEXT(header, left)) {
			more = header->nlmsg_type == RTM_NEWROUTE;
			found = more && read_route(header, ifindex, gateway);
		}
	}
	if (fd >= 0)
		close(fd);
	return found;
}

static bool
reaches(const struct address *local, const struct address *gateway)
{
	if (local->family != gateway->family || is_link_local(local) || is_same(local, gateway))
		return false;
	for (unsigned int bit = 0; bit < local->prefix_len && !is_link_local(gateway); bit++)
		if (((local->bytes[bit / 8] ^ gateway->bytes[bit / 8]) & 0x80 >> bit % 8) != 0)
			return false;
	return true;
}

static void
describe_own_address(const char *name, const char *ip, const struct address *address)
{
	const int mtu = read_mtu(name);
	struct address gateway = {.family = address->family};
	char text[INET6_ADDRSTRLEN];

	describe_port(name, mtu);
	append(PRELOAD_ENV_DEVICE, "mtu=%d,ip=%s", mtu, ip);
	if (find_gateway(if_nametoindex(name), &gateway) && reaches(address, &gateway))
		append(PRELOAD_ENV_DEVICE, ",gateway=%s",
		       inet_ntop(gateway.family, gateway.bytes, text, sizeof(text)));
}

void
describe_iface(const char *name, const char *ip)
{
	struct address address;

	if (strlen(name) >= IFNAMSIZ || if_nametoindex(name) == 0)
		die("--iface %s: no such interface", name);
	append(PRELOAD_ENV_IFACE, "%s", name);
	if (ip == NULL) {
		if (!has_address(name, NULL))
			die("--iface %s: it has no IP address; give it one, or use --ip", name);
		append(PRELOAD_ENV_DEVICE, "iface=%s", name);
		return;
	}
	address = parse_address(ip);
	if (has_address(name, &address))
		append(PRELOAD_ENV_DEVICE, "iface=%s,ip=%s", name, ip);
	else
		describe_own_address(name, ip, &address);
}
