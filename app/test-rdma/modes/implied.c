/* SPDX-License-Identifier: BSD-3-Clause */

/* From --iface, --ip, --listen or a peer's address to the arguments of a software device. */

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/interfaces.h"
#include "base/status.h"
#include "modes/implied.h"

#define DEVICE "rdma_roce0"
#define PORT "net_af_packet0"
#define ROOM_FOR_HEADERS 104 /* 4200 for a path MTU of 4096, as the manual has it. */

#define WISH(wishes, index, ...) snprintf((wishes)->vdevs[index], VDEV_SIZE, __VA_ARGS__)

/* An address that the kernel does not have takes whole frames. */
static int
imply_packet_port(const struct options *options, struct eal_wishes *wishes)
{
	if (strchr(options->ip, '/') == NULL)
		return usage_error("--ip %s: %s does not have that address; for one of the "
				   "device's own, add its prefix length, as in 192.0.2.1/24",
				   options->ip, options->iface);

	const int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return usage_error("--ip %s: %s does not have that address, and one of the "
				   "device's own needs CAP_NET_RAW",
				   options->ip, options->iface);
	close(fd);
	WISH(wishes, 0, PORT ",iface=%s", options->iface);
	WISH(wishes, 1, DEVICE ",port=" PORT ",ip=%s", options->ip);
	return STATUS_OK;
}

static int
imply_from_ip(const struct options *options, struct eal_wishes *wishes)
{
	char owner[IF_NAMESIZE];
	const bool is_ours = interface_with(&options->ip_addr, owner);

	if (is_ours && options->iface != NULL && strcmp(owner, options->iface) != 0)
		return usage_error("--ip %s: that address is on %s, not on %s", options->ip, owner,
				   options->iface);
	if (!is_ours && options->iface == NULL)
		return usage_error("--ip %s: no interface has that address; give --iface too",
				   options->ip);
	if (!is_ours)
		return imply_packet_port(options, wishes);
	WISH(wishes, 0, DEVICE ",iface=%s,ip=%s", owner, options->ip);
	return STATUS_OK;
}

static int
imply_from_peer(const char *option, const struct rte_rdma_addr *peer, struct eal_wishes *wishes)
{
	char name[IF_NAMESIZE], text[RTE_RDMA_ADDR_STRLEN];
	struct rte_rdma_addr source;

	if (interface_with(peer, name)) {
		WISH(wishes, 0, DEVICE ",iface=" LOOPBACK_INTERFACE);
		return STATUS_OK;
	}
	rte_rdma_addr_format(peer, text, sizeof(text));
	if (address_is_link_local(peer))
		return usage_error("%s %s: a link-local address needs --iface", option, text);

	const int error = route_source(peer, &source);

	if (error != 0)
		return failure("%s %s: the kernel has no route there: %s", option, text,
			       strerror(error));
	if (!interface_with(&source, name))
		return usage_error("%s %s: its route names no interface; give --iface", option,
				   text);
	/* A host with several uplinks may keep its address on lo, which has no socket by default.
	 */
	WISH(wishes, 0, DEVICE ",iface=%s,ip=%s%s", name,
	     rte_rdma_addr_format(&source, text, sizeof(text)),
	     strcmp(name, LOOPBACK_INTERFACE) == 0 ? ",shm=0" : "");
	return STATUS_OK;
}

/* A device on each port that EAL's options name. */
static int
imply_from_ports(const struct options *options, int argc, char **argv, struct eal_wishes *wishes)
{
	const char *const ips[] = {options->ip, options->second_ip};
	const int nb_ips = 1 + (options->second_ip != NULL);
	char ports[RTE_DIM(ips)][RTE_DEV_NAME_MAX_LEN], mtu[32] = "";
	const int nb_ports = eal_args_list_ports(argc, argv, ports, RTE_DIM(ports));

	if (nb_ports < 0)
		return usage_error(
			"--ip makes a device, and so does not go with the --vdev of one");
	if (nb_ports != nb_ips)
		return usage_error("give one --ip for each port of -a or --vdev, of one or two; "
				   "there are %d ports and %d addresses",
				   nb_ports, nb_ips);
	if (options->mtu > RTE_ETHER_MTU)
		snprintf(mtu, sizeof(mtu), ",mtu=%" PRIu64, options->mtu + ROOM_FOR_HEADERS);
	for (int i = 0; i < nb_ports; i++) {
		if (strchr(ips[i], '/') == NULL)
			return usage_error("--ip %s: on a port, add its prefix length, as in "
					   "192.0.2.1/24",
					   ips[i]);
		WISH(wishes, i, "rdma_roce%d,port=%.63s,ip=%s%s", i, ports[i], ips[i], mtu);
	}
	return STATUS_OK;
}

int
imply_device(const struct options *options, int argc, char **argv, struct eal_wishes *wishes)
{
	if (eal_args_name_devices(argc, argv)) {
		if (options->iface != NULL)
			return usage_error(
				"--iface makes a device, and so does not go with --vdev, -a or -b");
		return options->ip != NULL ? imply_from_ports(options, argc, argv, wishes) :
					     STATUS_OK;
	}
	if (options->second_ip != NULL)
		return usage_error("--ip %s: a second address needs a second port, of -a or --vdev",
				   options->second_ip);
	if (options->iface != NULL && if_nametoindex(options->iface) == 0)
		return usage_error("--iface %s: no such interface; 'ip link' lists them",
				   options->iface);
	if (options->ip != NULL)
		return imply_from_ip(options, wishes);
	if (options->iface != NULL)
		WISH(wishes, 0, DEVICE ",iface=%s", options->iface);
	else if (options->mode == MODE_LISTEN)
		WISH(wishes, 0, DEVICE ",iface=" LOOPBACK_INTERFACE);
	else if (options->mode == MODE_CONNECT)
		return imply_from_peer("--connect", &options->peer.best, wishes);
	else if (mode_is_by_hand(options->mode))
		return imply_from_peer("--peer", &options->peer.best, wishes);
	return STATUS_OK;
}
