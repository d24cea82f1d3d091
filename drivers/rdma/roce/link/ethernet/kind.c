/* SPDX-License-Identifier: BSD-3-Clause */

/* Reads the arguments and limits of DPDK's ports. */

#include <net/if.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_devargs.h>
#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "link/ethernet/kind.h"

#define FRAMING (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
#define DEFAULT_SLOT 2048U /* Both framesz and bsize. */
#define AF_PACKET_SLOT_HEADER 66U /* What the kernel puts before a frame that it receives. */
#define AF_PACKET_LARGEST_SLOT 32768U /* An mbuf must hold one. */
#define XDP_HEADROOM 256U
#define NIC_BUFFER_STEP 1024U
#define NIC_FRAMING 64U /* With two tags, the CRC, and a header of virtio's. */

static uint32_t
number_in(const struct rte_kvargs *args, const char *key, uint32_t otherwise)
{
	const char *value = rte_kvargs_get(args, key);

	return value != NULL ? (uint32_t)strtoul(value, NULL, 10) : otherwise;
}

static bool
says(const struct rte_kvargs *args, const char *key, const char *word)
{
	const char *value = rte_kvargs_get(args, key);

	return value != NULL && strstr(value, word) != NULL;
}

/* Returns 0 if there is no such interface. */
static uint32_t
mtu_of_interface(const char *name)
{
	const int fd = name != NULL ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
	struct ifreq request = {0};
	int ret;

	if (fd < 0)
		return 0;
	rte_strlcpy(request.ifr_name, name, sizeof(request.ifr_name));
	ret = ioctl(fd, SIOCGIFMTU, &request);
	close(fd);
	return ret == 0 ? (uint32_t)request.ifr_mtu : 0;
}

/* For a port that leaves its interface's MTU alone. */
static void
keep_to_interface(struct roce_port_kind *kind, const char *name)
{
	const uint32_t mtu = mtu_of_interface(name);

	if (mtu == 0 || (kind->max_mtu != 0 && kind->max_mtu < mtu))
		return;
	kind->max_mtu = mtu;
	snprintf(kind->advice, sizeof(kind->advice),
		 "that is the MTU of interface %s; raise it with ip link, all along the path",
		 name);
}

/* A frame that is longer than a slot is dropped on the way out, and cut on the way in. */
static void
read_af_packet(struct roce_port_kind *kind, const struct rte_kvargs *args, uint32_t mtu)
{
	const uint32_t page = (uint32_t)getpagesize();
	const uint32_t slot = number_in(args, "framesz", DEFAULT_SLOT);
	const uint32_t block = number_in(args, "blocksz", page);
	const uint32_t overhead = AF_PACKET_SLOT_HEADER + FRAMING;
	const uint32_t enough = rte_align32pow2(RTE_MAX(mtu, (uint32_t)RTE_ETHER_MTU) + overhead);
	const char *fault = "";
	size_t used;

	kind->ignores_mtu = true;
	kind->frees_at_once = true;
	kind->min_room = slot;
	/* The port takes its slots to be back to back, and the kernel starts each block anew. */
	if (slot <= overhead || slot > AF_PACKET_LARGEST_SLOT)
		fault = "its framesz is out of range; ";
	else if (block % slot != 0 && number_in(args, "framecnt", UINT32_MAX) > block / slot)
		fault = "its blocksz is no multiple of its framesz; ";
	kind->is_unusable = fault[0] != '\0';
	if (!kind->is_unusable) {
		kind->max_mtu = slot - overhead;
		keep_to_interface(kind, rte_kvargs_get(args, "iface"));
	}
	if (enough <= slot && !kind->is_unusable)
		return;
	used = strlen(kind->advice);
	snprintf(kind->advice + used, sizeof(kind->advice) - used,
		 "%s%sgive the port framesz=%u,blocksz=%u,framecnt=512", fault,
		 used != 0 ? ", and " : "", enough, RTE_MAX(enough, page));
}

/*
 * The port can spread a frame over several buffers, but then overruns a full ring and leaves stale
 * flags in it. The client's buffers are the ones used, so a server's bsize says nothing.
 */
static void
read_memif(struct roce_port_kind *kind, const struct rte_kvargs *args, uint32_t mtu)
{
	const bool is_server = says(args, "role", "server");

	kind->is_memory_link = true;
	kind->ignores_mtu = true;
	kind->stops_on_interrupt_thread = true;
	kind->ends_with_its_peer = true;
	if (!is_server && says(args, "zero-copy", "yes"))
		return;
	kind->frees_at_once = true;
	if (is_server)
		return;
	kind->max_mtu = RTE_MAX(number_in(args, "bsize", DEFAULT_SLOT), FRAMING + 1U) - FRAMING;
	snprintf(kind->advice, sizeof(kind->advice), "give the port bsize=%u",
		 rte_align32pow2(RTE_MAX(mtu + FRAMING, DEFAULT_SLOT)));
}

static void
read_af_xdp(struct roce_port_kind *kind, const struct rte_kvargs *args, uint32_t mtu)
{
	kind->frees_at_once = true; /* Unless it is of the receive queue's pool, which is ours. */
	kind->interface_mtu = mtu_of_interface(rte_kvargs_get(args, "iface"));
	kind->min_room = XDP_HEADROOM + FRAMING + mtu;
}

static void
read_pcap(struct roce_port_kind *kind, const struct rte_kvargs *args)
{
	static const char *const keys[] = {"iface", "rx_iface", "rx_iface_in", "tx_iface"};

	kind->frees_at_once = true;
	for (size_t i = 0; i < RTE_DIM(keys); i++)
		keep_to_interface(kind, rte_kvargs_get(args, keys[i]));
}

/*
 * Intel's NICs round a receive buffer down, to whole KiB or to a power of two. A frame that is then
 * too long for it would come in pieces, and be copied.
 */
static void
read_nic(struct roce_port_kind *kind, const char *driver, uint32_t mtu)
{
	const uint32_t frame = RTE_MAX(mtu, (uint32_t)RTE_ETHER_MTU) + NIC_FRAMING;

	kind->is_virtual = false;
	kind->has_no_filter = strncmp(driver, "net_virtio", strlen("net_virtio")) == 0 ||
			      strcmp(driver, "net_vhost") == 0;
	kind->has_twin_rx_rings = strcmp(driver, "net_vmxnet3") == 0;
	/* QEMU's software RSS waits on the wrong ring for room, so an overrun can stall it. */
	kind->spreads_without_rss = strcmp(driver, "net_virtio") == 0;
	kind->min_room = strcmp(driver, "net_e1000_em") == 0 ?
				 rte_align32pow2(frame) :
				 RTE_ALIGN_CEIL(frame, NIC_BUFFER_STEP);
}

void
roce_port_kind_read(struct roce_port_kind *kind, const struct rte_eth_dev_info *info, uint32_t mtu)
{
	const struct rte_devargs *given = rte_dev_devargs(info->device);
	struct rte_kvargs *args =
		given != NULL && given->args != NULL ? rte_kvargs_parse(given->args, NULL) : NULL;
	const char *driver = info->driver_name;

	*kind = (struct roce_port_kind){.is_virtual = true, .has_no_filter = true};
	if (strcmp(driver, "net_af_packet") == 0)
		read_af_packet(kind, args, mtu);
	else if (strcmp(driver, "net_af_xdp") == 0)
		read_af_xdp(kind, args, mtu);
	else if (strcmp(driver, "net_memif") == 0)
		read_memif(kind, args, mtu);
	else if (strcmp(driver, "net_pcap") == 0)
		read_pcap(kind, args);
	else if (strcmp(driver, "net_ring") == 0)
		kind->is_memory_link = kind->ignores_mtu = true;
	else if (strcmp(driver, "net_null") == 0 || strcmp(driver, "net_tap") == 0)
		kind->frees_at_once = true;
	else
		read_nic(kind, driver, mtu);
	rte_kvargs_free(args);
}
