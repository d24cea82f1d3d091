/* SPDX-License-Identifier: BSD-3-Clause */

/* The devices that the user named; or else the kernel's, as the verbs driver sees them. */

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <rte_rdmadev.h>

#include "base/interfaces.h"
#include "base/system.h"
#include "device/carrier.h"
#include "doctor/devices.h"
#include "doctor/finding.h"

#define KERNEL_DEVICES "/sys/class/infiniband/"
#define PROBE_NAME "rdma_verbs0"
#define LARGEST_PATH_MTU 4096
#define LINK_MTU_FOR_LARGEST 4200
#define SOCKET_BUFFER_SIZE (4 << 20)

/* AF_PACKET and AF_XDP ports call their link up, whatever their interface's is. */
static bool
has_idle_interface(const struct carrier *carrier, char interface[IF_NAMESIZE])
{
	struct rte_eth_dev_info info;
	uint16_t port;

	memcpy(interface, carrier->iface, IF_NAMESIZE);
	if (carrier->link == LINK_SOCKET)
		return interface_is_idle(interface);
	return carrier->port[0] != '\0' &&
	       rte_eth_dev_get_port_by_name(carrier->port, &port) == 0 &&
	       rte_eth_dev_info_get(port, &info) == 0 &&
	       strncmp(info.driver_name, "net_af_", strlen("net_af_")) == 0 &&
	       if_indextoname(info.if_index, interface) != NULL && interface_is_idle(interface);
}

static void
check_link(const char *name, const struct carrier *carrier, const struct rte_rdma_info *info)
{
	char link[CARRIER_TEXT_SIZE], interface[IF_NAMESIZE];

	if (carrier->link == LINK_NONE) {
		finding(VERDICT_WARN, "device",
			"%s: has no port of its own, and reaches only itself", name);
		cure("give it iface=NAME or port=NAME, unless it has shared=1");
		return;
	}
	if (has_idle_interface(carrier, interface)) {
		finding(VERDICT_FAIL, "device", "%s: interface %s is down, or has no carrier", name,
			interface);
		cure("ip link set %s up, and check the cable or the other end", interface);
		return;
	}
	finding(info->link_up ? VERDICT_OK : VERDICT_FAIL, "device", "%s: driver %s on %s, link %s",
		name, info->driver_name, carrier_describe(carrier, link, sizeof(link)),
		info->link_up ? "up" : "down");
	if (info->link_up)
		return;
	cure("%s", is_software_device(info) ?
			   "check the cable, or start the port's other end" :
			   "check the cable and 'ip link set IFACE up'; InfiniBand "
			   "needs a subnet manager");
}

/* A virtual port has no rings to tell of. */
static void
check_port(const char *name, const struct carrier *carrier)
{
	struct rte_eth_rxq_info rx = {0};
	struct rte_eth_txq_info tx = {0};
	struct rte_eth_link link = {0};
	struct rte_eth_dev_info info;
	uint16_t port;

	if (carrier->port[0] == '\0' || rte_eth_dev_get_port_by_name(carrier->port, &port) != 0 ||
	    rte_eth_dev_info_get(port, &info) != 0 || rte_eth_link_get_nowait(port, &link) != 0 ||
	    rte_eth_rx_queue_info_get(port, 0, &rx) != 0 ||
	    rte_eth_tx_queue_info_get(port, 0, &tx) != 0)
		return;
	/* Some drivers bound only the frame. */
	info.max_mtu = (uint16_t)RTE_MIN(
		(uint32_t)info.max_mtu, info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
	finding(VERDICT_OK, "port", "%s: %s, speed %s, rxd=%u, txd=%u, MTUs up to %u", name,
		info.driver_name, rte_eth_link_speed_to_str(link.link_speed), rx.nb_desc,
		tx.nb_desc, info.max_mtu);
}

/* The kernel lowers the driver's socket buffers to these limits. */
static void
check_socket_buffers(const char *name)
{
	static const char *const limits[] = {"rmem_max", "wmem_max"};
	char path[64], text[32];

	for (size_t i = 0; i < RTE_DIM(limits); i++) {
		snprintf(path, sizeof(path), "/proc/sys/net/core/%s", limits[i]);
		if (!read_setting(path, "", text, sizeof(text)))
			continue;

		const unsigned long long bytes = strtoull(text, NULL, 10);
		const bool is_enough = bytes >= SOCKET_BUFFER_SIZE;

		finding(is_enough ? VERDICT_OK : VERDICT_WARN, "socket",
			"%s: net.core.%s allows buffers of %llu KiB%s", name, limits[i],
			bytes >> 10, is_enough ? "" : ", which bursts can fill");
		if (!is_enough)
			cure("as root on the host, sysctl net.core.%s=%d", limits[i],
			     SOCKET_BUFFER_SIZE);
	}
}

/* What to call the interface that has a device's settings; NULL if its arguments have them. */
static const char *
interface_of(const struct carrier *carrier, const struct rte_rdma_info *info)
{
	if (!is_software_device(info))
		return "IFACE";
	return carrier->iface[0] != '\0' ? carrier->iface : NULL;
}

static void
check_gids(const char *name, const struct carrier *carrier, const struct rte_rdma_info *info)
{
	char text[RTE_RDMA_ADDR_STRLEN];
	unsigned int count = 0, nb_routable = 0;
	struct rte_rdma_gid gid;

	for (uint32_t i = 0; i < info->max_gids; i++) {
		if (rte_rdma_gid_get(carrier->dev_id, i, &gid) != 0)
			continue;
		finding(VERDICT_OK, "gid", "%s: %u is %s/%u", name, i,
			rte_rdma_addr_format(&gid.addr, text, sizeof(text)), gid.prefix_len);
		count++;
		nb_routable += !address_is_link_local(&gid.addr);
	}
	/* InfiniBand's own GIDs look link-local. */
	if (nb_routable != 0 || (count != 0 && info->link_mtu == 0))
		return;
	finding(count == 0 ? VERDICT_FAIL : VERDICT_WARN, "gid", "%s: %s", name,
		count == 0 ? "no address" : "only link-local addresses");
	if (interface_of(carrier, info) == NULL)
		cure("give it one, as in ip=192.0.2.1/24");
	else
		cure("give its interface one: ip address add 192.0.2.1/24 dev %s",
		     interface_of(carrier, info));
}

static void
check_mtu(const char *name, const struct carrier *carrier, const struct rte_rdma_info *info)
{
	if (info->max_mtu >= LARGEST_PATH_MTU || info->link_mtu == 0) {
		finding(VERDICT_OK, "mtu", "%s: path MTUs up to %u", name, info->max_mtu);
		return;
	}
	finding(VERDICT_WARN, "mtu", "%s: the link's MTU of %u holds path MTUs to %u, of %d", name,
		info->link_mtu, info->max_mtu, LARGEST_PATH_MTU);
	if (interface_of(carrier, info) == NULL)
		cure("give it mtu=%d, and as much on every switch and peer; the driver then says "
		     "what its port needs",
		     LINK_MTU_FOR_LARGEST);
	else
		cure("ip link set %s mtu %d, and as much on every switch and peer",
		     interface_of(carrier, info), LINK_MTU_FOR_LARGEST);
}

static void
check_numa(const char *name, const struct rte_rdma_info *info)
{
	char path[96], cpus[256] = "";
	unsigned int lcore;

	if (info->socket_id < 0) {
		finding(VERDICT_OK, "numa", "%s: belongs to no node", name);
		return;
	}
	snprintf(path, sizeof(path), "/sys/devices/system/node/node%d/cpulist", info->socket_id);
	read_setting(path, "", cpus, sizeof(cpus));
	RTE_LCORE_FOREACH(lcore) {
		if ((int)rte_lcore_to_socket_id(lcore) == info->socket_id)
			continue;
		finding(VERDICT_WARN, "numa", "%s: is on node %d, and lcore %u is not", name,
			info->socket_id, lcore);
		cure("choose lcores with -l among that node's CPUs: %s", cpus);
		return;
	}
	snprintf(path, sizeof(path), "/sys/devices/system/node/node%d/hugepages", info->socket_id);
	if (rte_socket_count() > 1 && rte_eal_has_hugepages() != 0 &&
	    free_hugepage_bytes(path) == 0) {
		finding(VERDICT_WARN, "numa", "%s: its node %d has no free hugepages", name,
			info->socket_id);
		cure("as root, dpdk-hugepages.py -p 2M --node %d --reserve 1G", info->socket_id);
		return;
	}
	finding(VERDICT_OK, "numa", "%s: is on node %d, as the lcores are", name, info->socket_id);
}

/* Making the default domain registers DPDK's memory. */
static void
check_registration(const char *name, int16_t dev_id)
{
	if (rte_rdma_pd_default(dev_id) != NULL) {
		finding(VERDICT_OK, "memory", "%s: can use DPDK's memory", name);
		return;
	}
	finding(VERDICT_FAIL, "memory", "%s: cannot register DPDK's memory: %s", name,
		rte_strerror(rte_errno));
	cure("raise the memlock limit (ulimit -l), or give EAL less with -m");
}

/* @p name may be NULL for the device's own. */
static void
check_device(const char *name, int16_t dev_id)
{
	const struct carrier carrier = carrier_to(dev_id, NULL);
	struct rte_rdma_info info = {0};

	carrier_await_link(&carrier);
	rte_rdma_info_get(dev_id, &info);
	name = name != NULL ? name : info.name;
	check_link(name, &carrier, &info);
	check_port(name, &carrier);
	if (carrier.link == LINK_SOCKET)
		check_socket_buffers(name);
	check_gids(name, &carrier, &info);
	check_mtu(name, &carrier, &info);
	check_numa(name, &info);
	check_registration(name, dev_id);
}

/* The driver's first line names the cause, and often the cure. */
static bool
probe(const char *args)
{
	FILE *own_log = rte_log_get_stream();
	char log[1024] = "";
	FILE *stream = fmemopen(log, sizeof(log) - 1, "w");

	rte_openlog_stream(stream != NULL ? stream : own_log);

	int error = rte_eal_hotplug_add("vdev", PROBE_NAME, args);

	rte_openlog_stream(own_log);
	if (stream != NULL)
		fclose(stream);
	if (error == 0)
		return true;
	finding(VERDICT_FAIL, "device", "%s: %.*s", args, (int)strcspn(log, "\n"), log);
	cure("modprobe ib_uverbs rdma_ucm, install ibverbs-providers, give this user "
	     "/dev/infiniband, and build with the verbs driver");
	return false;
}

/* @p path is KERNEL_DEVICES NAME/ports/N. */
static void
check_kernel_port(const char *path)
{
	const char *name = path + strlen(KERNEL_DEVICES);
	char args[128];

	snprintf(args, sizeof(args), "ibdev=%.*s,port=%s", (int)strcspn(name, "/"), name,
		 strrchr(name, '/') + 1);
	if (!probe(args))
		return;
	check_device(args, (int16_t)rte_rdma_get_dev_id_by_name(PROBE_NAME));
	rte_eal_hotplug_remove("vdev", PROBE_NAME);
}

static void
check_kernel_devices(void)
{
	glob_t ports;

	if (glob(KERNEL_DEVICES "*/ports/*", 0, NULL, &ports) != 0) {
		finding(VERDICT_WARN, "device",
			"the kernel has no RDMA device; the software driver needs none");
		cure("for a NIC, load its driver (such as mlx5_ib) and ib_uverbs; to check a "
		     "software device, give --iface or --vdev");
		return;
	}
	for (size_t i = 0; i < ports.gl_pathc; i++)
		check_kernel_port(ports.gl_pathv[i]);
	globfree(&ports);
}

void
check_devices(void)
{
	int16_t dev_id;

	if (rte_rdma_count_avail() == 0) {
		check_kernel_devices();
		return;
	}
	RTE_RDMA_FOREACH_DEV(dev_id)
		check_device(NULL, dev_id);
}
