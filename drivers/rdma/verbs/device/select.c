/* SPDX-License-Identifier: BSD-3-Clause */

/* Finds and opens the device and port that the device arguments name. */

#include <fcntl.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_pci.h>
#include <rte_string_fns.h>

#include "../../../common/devargs.h"
#include "device/device.h"
#include "device/sockaddr.h"

#define KEYS "ibdev, pci, iface, ip and port"

/* What is not given matches anything. */
struct wanted {
	const char *name; /* Ours, for the log. */
	const struct verbs_data_path *path;
	const char *ibdev;
	struct rte_pci_addr pci;
	bool has_pci;
	unsigned int ifindex;
	uint32_t port;
};

static unsigned int
interface_with(const struct rte_rdma_addr *addr)
{
	struct ifaddrs *all;
	unsigned int ifindex = 0;

	if (getifaddrs(&all) != 0)
		return 0;
	for (const struct ifaddrs *entry = all; entry != NULL && ifindex == 0;
	     entry = entry->ifa_next) {
		struct rte_rdma_addr own;

		if (verbs_addr_from_socket(entry->ifa_addr, &own) &&
		    memcmp(&own, addr, sizeof(own)) == 0)
			ifindex = if_nametoindex(entry->ifa_name);
	}
	freeifaddrs(all);
	return ifindex;
}

static const char unknown_key[] = "a valid key";

/* Returns NULL, unknown_key, or what value was expected. */
static const char *
parse_pair(struct wanted *wanted, const char *key, const char *value)
{
	struct rte_rdma_addr addr;

	if (strcmp(key, "ibdev") == 0) {
		wanted->ibdev = value;
		return value[0] != '\0' ? NULL : "a device name, such as mlx5_0";
	}
	if (strcmp(key, "pci") == 0) {
		wanted->has_pci = true;
		return rte_pci_addr_parse(value, &wanted->pci) == 0 ?
			       NULL :
			       "a PCI address, such as 0000:03:00.0";
	}
	if (strcmp(key, "port") == 0)
		return devargs_read(value, DEVARGS_NUMBER, 1, UINT8_MAX, &wanted->port) ?
			       NULL :
			       "a number from 1 to 255";
	if (strcmp(key, "iface") != 0 && strcmp(key, "ip") != 0)
		return unknown_key;
	if (wanted->ifindex != 0)
		return "only one of iface and ip";
	if (strcmp(key, "iface") == 0) {
		wanted->ifindex = if_nametoindex(value);
		return wanted->ifindex != 0 ? NULL : "a network interface of this machine";
	}
	if (rte_rdma_addr_parse(value, &addr) == 0)
		wanted->ifindex = interface_with(&addr);
	return wanted->ifindex != 0 ? NULL : "an IP address of this machine, with no prefix length";
}

static bool
is_at(const struct ibv_device *device, const struct rte_pci_addr *pci)
{
	char path[IBV_SYSFS_PATH_MAX + 16], real[PATH_MAX];
	struct rte_pci_addr own;

	snprintf(path, sizeof(path), "%s/device", device->ibdev_path);
	return realpath(path, real) != NULL &&
	       rte_pci_addr_parse(strrchr(real, '/') + 1, &own) == 0 &&
	       rte_pci_addr_cmp(&own, pci) == 0;
}

static bool
has_interface(struct ibv_context *context, uint8_t port, unsigned int ifindex)
{
	struct verbs_port_gids gids;
	bool has = verbs_port_gids_read(context, port, &gids) == 0 &&
		   verbs_port_has_interface(&gids, ifindex);

	free(gids.entries);
	return has || verbs_port_interface(context, port) == ifindex;
}

/* RDMA counts for more than a link, which may yet come up. */
enum merit {
	MERIT_IS_UP = 1U << 0,
	MERIT_HAS_RDMA = 1U << 1,
	MERIT_ALL = MERIT_IS_UP | MERIT_HAS_RDMA,
};

/* The first match of the most merit. */
struct choice {
	struct ibv_context *context; /* NULL if there is none yet. */
	uint8_t port;
	unsigned int merit;
};

/* A device with a transport of its own, such as EFA, names no link layer. */
static unsigned int
merit_of(const struct ibv_port_attr *port)
{
	const bool has_rdma =
		port->link_layer != IBV_LINK_LAYER_UNSPECIFIED && !verbs_port_lacks_roce(port);

	return (port->state == IBV_PORT_ACTIVE ? MERIT_IS_UP : 0) | (has_rdma ? MERIT_HAS_RDMA : 0);
}

/* The context becomes the choice's, or is closed. */
static void
consider(struct choice *choice, struct ibv_context *context, const struct wanted *wanted)
{
	struct ibv_context *former = choice->context;
	struct ibv_port_attr attr;

	for (uint8_t port = 1;
	     port != 0 && choice->merit != MERIT_ALL && ibv_query_port(context, port, &attr) == 0;
	     port++) {
		const unsigned int merit = merit_of(&attr);

		if ((merit > choice->merit || choice->context == NULL) &&
		    (wanted->port == 0 || port == wanted->port) &&
		    (wanted->ifindex == 0 || has_interface(context, port, wanted->ifindex)))
			*choice = (struct choice){context, port, merit};
	}
	if (choice->context != context)
		ibv_close_device(context);
	else if (former != NULL)
		ibv_close_device(former);
}

static int
refuse_no_device(const struct wanted *wanted, const char *args, struct ibv_device **devices)
{
	char list[256] = "";

	if (devices == NULL || devices[0] == NULL)
		return VERBS_REFUSE(
			ENODEV, wanted->name,
			"this machine has no RDMA device; load its kernel driver and ib_uverbs, "
			"install ibverbs-providers, give a container /dev/infiniband, or use "
			"rdma_roce");
	for (; *devices != NULL; devices++) {
		rte_strlcat(list, list[0] != '\0' ? ", " : "", sizeof(list));
		rte_strlcat(list, ibv_get_device_name(*devices), sizeof(list));
	}
	return VERBS_REFUSE(ENODEV, wanted->name,
			    "%s: no RDMA device that %s drives matches; there are: %s", args,
			    wanted->path->driver_name, list);
}

static int
refuse_open(const struct wanted *wanted, struct ibv_device *device, int error)
{
	char path[IBV_SYSFS_NAME_MAX + 32];

	snprintf(path, sizeof(path), "/dev/infiniband/%s", device->dev_name);
	/* libibverbs hides the reason behind its search for the node. */
	if (faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) != 0)
		return VERBS_REFUSE(
			errno == EACCES ? EACCES : ENODEV, wanted->name,
			"cannot open %s: this user needs permission to read and write %s",
			ibv_get_device_name(device), path);
	return VERBS_REFUSE(error != 0 ? error : EIO, wanted->name, "cannot open %s: %s",
			    ibv_get_device_name(device), strerror(error));
}

/* Older kernels give a child, not the parent, the pages that the device goes on writing. */
static void
make_fork_safe(const char *name)
{
	if (ibv_is_fork_initialized() != IBV_FORK_DISABLED)
		return;
	/* Or libibverbs would split hugepage mappings at 4 KiB, which fails. */
	setenv("RDMAV_HUGEPAGES_SAFE", "1", 0);
	if (ibv_fork_init() != 0)
		VERBS_LOG(WARNING, name,
			  "memory was registered before the probe, so fork() is unsafe");
}

static int
open_match(const struct wanted *wanted, const char *args, struct choice *choice)
{
	struct ibv_device **devices;
	int ret = 0;

	make_fork_safe(wanted->name);
	devices = ibv_get_device_list(NULL);
	for (size_t i = 0; devices != NULL && devices[i] != NULL && choice->merit != MERIT_ALL;
	     i++) {
		struct ibv_context *context;

		if ((wanted->ibdev != NULL &&
		     strcmp(ibv_get_device_name(devices[i]), wanted->ibdev) != 0) ||
		    (wanted->has_pci && !is_at(devices[i], &wanted->pci)) ||
		    (wanted->path->suits != NULL && !wanted->path->suits(devices[i])))
			continue;
		context = ibv_open_device(devices[i]);
		if (context != NULL)
			consider(choice, context, wanted);
		else
			ret = refuse_open(wanted, devices[i], errno);
	}
	if (choice->context != NULL)
		ret = 0;
	else if (ret == 0)
		ret = refuse_no_device(wanted, args, devices);
	if (devices != NULL)
		ibv_free_device_list(devices);
	return ret;
}

int
verbs_select(const char *name, const char *args, const struct verbs_data_path *path,
	     struct ibv_context **context, uint8_t *port)
{
	struct wanted wanted = {.name = name, .path = path};
	struct choice choice = {0};
	struct rte_kvargs *list;
	int ret = 0;

	args = args != NULL ? args : "";
	list = devargs_split(args);
	if (list == NULL)
		return VERBS_REFUSE(EINVAL, name, DEVARGS_MALFORMED KEYS, args);
	for (unsigned int i = 0; ret == 0 && i < list->count; i++) {
		const char *key = list->pairs[i].key;
		const char *value = list->pairs[i].value;
		const char *expected = rte_kvargs_count(list, key) > 1 ?
					       "it once" :
					       parse_pair(&wanted, key, value);

		if (expected == unknown_key)
			ret = VERBS_REFUSE(EINVAL, name, DEVARGS_UNKNOWN KEYS, key);
		else if (expected != NULL)
			ret = VERBS_REFUSE(EINVAL, name, DEVARGS_EXPECTED, key, value, expected);
	}
	if (ret == 0)
		ret = open_match(&wanted, args, &choice);
	*context = choice.context;
	*port = choice.port;
	rte_kvargs_free(list);
	return ret;
}
