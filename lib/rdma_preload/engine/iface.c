/* SPDX-License-Identifier: BSD-3-Clause */

/* An AF_PACKET port on the kernel's interface, for a device with an address of its own. */

#include <dirent.h>
#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "engine/address.h"

#define IPV4_PROTOCOL (ETH_HLEN + 9)
#define IPV4_PAYLOAD (ETH_HLEN + 20)
#define IPV6_NEXT_HEADER (ETH_HLEN + 6)
#define IPV6_PAYLOAD (ETH_HLEN + 40)
#define UDP_DEST 2
#define NB_CLAIM_TRIES 50
#define CLAIM_PAUSE_US 10000

#define LOAD(size, offset) BPF_STMT(BPF_LD | (size) | BPF_ABS, offset)
/* Instruction `at` goes on at one of two others. */
#define IF_EQUAL(at, value, then, otherwise) \
	[at] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, (then) - (at)-1, (otherwise) - (at)-1)

enum {
	IPV4 = 5,
	IPV6 = 10,
	ICMPV6 = 16,
	TAKE = 20,
	DROP,
};

/* RoCE, what tells the device its neighbours' MAC addresses, and queries about its groups. */
static struct sock_filter wanted_frames[] = {
	LOAD(BPF_W, SKF_AD_OFF + SKF_AD_PKTTYPE),
	IF_EQUAL(1, PACKET_OUTGOING, DROP, 2),
	LOAD(BPF_H, 2 * ETH_ALEN),
	IF_EQUAL(3, ETH_P_ARP, TAKE, 4),
	IF_EQUAL(4, ETH_P_IP, IPV4, IPV6),

	[IPV4] = LOAD(BPF_B, IPV4_PROTOCOL),
	IF_EQUAL(6, IPPROTO_IGMP, TAKE, 7),
	IF_EQUAL(7, IPPROTO_UDP, 8, DROP),
	LOAD(BPF_H, IPV4_PAYLOAD + UDP_DEST),
	IF_EQUAL(9, PRELOAD_ROCE_UDP_PORT, TAKE, DROP),

	IF_EQUAL(IPV6, ETH_P_IPV6, 11, DROP),
	LOAD(BPF_B, IPV6_NEXT_HEADER),
	IF_EQUAL(12, IPPROTO_HOPOPTS, TAKE, 13),
	IF_EQUAL(13, IPPROTO_UDP, 14, ICMPV6),
	LOAD(BPF_H, IPV6_PAYLOAD + UDP_DEST),
	IF_EQUAL(15, PRELOAD_ROCE_UDP_PORT, TAKE, DROP),

	IF_EQUAL(ICMPV6, IPPROTO_ICMPV6, 17, DROP),
	LOAD(BPF_B, IPV6_PAYLOAD),
	IF_EQUAL(18, ND_NEIGHBOR_SOLICIT, TAKE, 19),
	IF_EQUAL(19, ND_NEIGHBOR_ADVERT, TAKE, DROP),

	[TAKE] = BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	[DROP] = BPF_STMT(BPF_RET | BPF_K, 0),
};

static bool iface_is_down;

/* net_af_packet is known by the PACKET_LOSS that its transmit ring has; a capture has none. */
static bool
is_port_socket(int fd)
{
	struct sockaddr_ll local = {0};
	socklen_t local_size = sizeof(local), option_size = sizeof(int);
	int discards = 0;

	return getsockname(fd, (struct sockaddr *)&local, &local_size) == 0 &&
	       local.sll_family == AF_PACKET && local.sll_ifindex == (int)preload_engine.ifindex &&
	       getsockopt(fd, SOL_PACKET, PACKET_LOSS, &discards, &option_size) == 0 &&
	       discards != 0;
}

/* The port does not tell its descriptor. Returns -1 where there is no /proc. */
static int
find_port_socket(void)
{
	DIR *fds = opendir("/proc/self/fd");
	const struct dirent *entry;
	int found = -1;

	if (fds == NULL)
		return -1;
	while (found < 0 && (entry = readdir(fds)) != NULL) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && is_port_socket(fd))
			found = fd;
	}
	closedir(fds);
	return found;
}

static bool
has_link(int fd)
{
	struct ifreq request = {.ifr_ifindex = (int)preload_engine.ifindex};
	struct ethtool_value link = {.cmd = ETHTOOL_GLINK};

	if (ioctl(fd, SIOCGIFNAME, &request) != 0)
		return false;
	request.ifr_data = (void *)&link;
	if (ioctl(fd, SIOCETHTOOL, &request) == 0)
		return link.data != 0;
	/* Every driver has this flag, but it follows the carrier up to a second late. */
	return ioctl(fd, SIOCGIFFLAGS, &request) == 0 && (request.ifr_flags & IFF_RUNNING) != 0;
}

bool
preload_iface_check_link(void)
{
	bool is_down;

	if (preload_engine.frame_fd < 0)
		return false;
	is_down = !has_link(preload_engine.frame_fd);
	return __atomic_exchange_n(&iface_is_down, is_down, __ATOMIC_RELAXED) != is_down;
}

bool
preload_link_is_up(void)
{
	struct rte_rdma_info info;

	return rte_rdma_info_get(preload_engine.dev_id, &info) == 0 && info.link_up != 0 &&
	       !__atomic_load_n(&iface_is_down, __ATOMIC_RELAXED);
}

/* Two devices with one address would both answer each packet. A daemon's parent soon lets go. */
static bool
is_taken(const char *address)
{
	for (int i = 0; i < NB_CLAIM_TRIES; i++) {
		if (preload_claim_name("address/%s", address) != EADDRINUSE)
			return false;
		usleep(CLAIM_PAUSE_US);
	}
	return true;
}

int
preload_iface_share(void)
{
	const struct sock_fprog filter = {RTE_DIM(wanted_frames), wanted_frames};
	char text[RTE_RDMA_ADDR_STRLEN];
	struct rte_rdma_gid gid;
	int fd;

	if (preload_gid_get(0, &gid) &&
	    is_taken(rte_rdma_addr_format(&gid.addr, text, sizeof(text))))
		return preload_complain(EADDRINUSE, "cannot have %s: another process has it", text);
	/* Without the filter the device drops the kernel's frames itself, at some cost. */
	fd = find_port_socket();
	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) == 0) {
		/* A NIC passes only the groups that the kernel is in, not the device's. */
		const struct packet_mreq groups = {(int)preload_engine.ifindex, PACKET_MR_ALLMULTI};

		setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &groups, sizeof(groups));
		fcntl(fd, F_SETFD, FD_CLOEXEC);
		preload_engine.frame_fd = fd;
	}
	preload_iface_check_link();
	return 0;
}
