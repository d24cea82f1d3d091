/* SPDX-License-Identifier: BSD-3-Clause */

/* Reads a port's GIDs, ties them to network interfaces, and reads what those say of the link. */

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <string.h>

#include <rte_ether.h>

#include "device/device.h"

/* An IPoIB link address has flags, a QP number, and the port's GID, which ends in its GUID. */
#define IPOIB_ADDR_LEN 20U

/* Returns -1 if no port answers. */
static ssize_t
nb_slots_of_all_ports(struct ibv_context *context)
{
	struct ibv_port_attr attr;
	ssize_t count = -1;

	for (uint8_t port = 1; port != 0 && ibv_query_port(context, port, &attr) == 0; port++)
		count = RTE_MAX(count, 0) + attr.gid_tbl_len;
	return count;
}

/* A table has up to thousands of slots, mostly empty, and this query skips those. */
int
verbs_port_gids_read(struct ibv_context *context, uint8_t port, struct verbs_port_gids *gids)
{
	ssize_t nb_slots = nb_slots_of_all_ports(context);
	ssize_t nb_found;

	*gids = (struct verbs_port_gids){0};
	if (nb_slots <= 0)
		return nb_slots == 0 ? 0 : EIO;
	gids->entries = calloc((size_t)nb_slots, sizeof(*gids->entries));
	if (gids->entries == NULL)
		return ENOMEM;
	/* Unlike most verbs calls, it returns a negative errno. */
	nb_found = ibv_query_gid_table(context, gids->entries, (size_t)nb_slots, 0);
	for (ssize_t i = 0; i < nb_found; i++)
		if (gids->entries[i].port_num == port)
			gids->entries[gids->count++] = gids->entries[i];
	return nb_found < 0 ? (int)-nb_found : 0;
}

/* Returns its length, or 0. */
static size_t
read_link_addr(unsigned int ifindex, uint8_t addr[IPOIB_ADDR_LEN])
{
	char name[IF_NAMESIZE], text[3 * IPOIB_ADDR_LEN + 1] = "";
	size_t length;

	if (if_indextoname(ifindex, name) != NULL)
		verbs_sysfs_read(text, sizeof(text), "/sys/class/net/%s/address", name);
	length = strlen(text) / 3;
	for (size_t i = 0; i < length; i++)
		addr[i] = (uint8_t)strtoul(&text[3 * i], NULL, 16);
	return length;
}

/* On InfiniBand, and on iWARP in older kernels, only the link address ties the two together. */
static bool
is_made_of(const union ibv_gid *gid, const uint8_t *link_addr, size_t length)
{
	const size_t guid_len = sizeof(gid->global.interface_id);
	union ibv_gid of_iwarp = {0};

	if (length == IPOIB_ADDR_LEN)
		return memcmp(&gid->global.interface_id, link_addr + length - guid_len, guid_len) ==
		       0;
	memcpy(of_iwarp.raw, link_addr, ETH_ALEN);
	return length == ETH_ALEN && memcmp(gid->raw, of_iwarp.raw, sizeof(gid->raw)) == 0;
}

bool
verbs_port_has_interface(const struct verbs_port_gids *gids, unsigned int ifindex)
{
	uint8_t link_addr[IPOIB_ADDR_LEN] = {0};
	size_t length = read_link_addr(ifindex, link_addr);

	for (size_t i = 0; ifindex != 0 && i < gids->count; i++)
		if (gids->entries[i].ndev_ifindex == ifindex ||
		    is_made_of(&gids->entries[i].gid, link_addr, length))
			return true;
	return false;
}

/* In switchdev mode a function also has representors, whose ports have names such as pf0vf0. */
static bool
is_interface_of(const char *folder, const char *interface, uint8_t port)
{
	char number[16] = "0", name[IF_NAMESIZE] = "p0";

	verbs_sysfs_read(number, sizeof(number), "%s/%s/dev_port", folder, interface);
	verbs_sysfs_read(name, sizeof(name), "%s/%s/phys_port_name", folder, interface);
	return strtoul(number, NULL, 10) + 1 == port && name[0] == 'p' &&
	       isdigit((unsigned char)name[1]);
}

unsigned int
verbs_port_interface(struct ibv_context *context, uint8_t port)
{
	struct dirent **entries = NULL;
	struct ibv_gid_entry entry;
	unsigned int ifindex = 0;
	char folder[PATH_MAX];
	int count;

	if (ibv_query_gid_ex(context, port, 0, &entry, 0) == 0)
		return entry.ndev_ifindex;
	snprintf(folder, sizeof(folder), "%s/device/net", context->device->ibdev_path);
	count = scandir(folder, &entries, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		if (ifindex == 0 && entries[i]->d_name[0] != '.' &&
		    is_interface_of(folder, entries[i]->d_name, port))
			ifindex = if_nametoindex(entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return ifindex;
}

/* The interface of a bond or of a software device is not under the RDMA device's parent. */
static bool
read_attribute(const struct verbs_dev *dev, const char *interface, const char *attribute,
	       char line[RTE_ETHER_ADDR_FMT_SIZE])
{
	return verbs_sysfs_read(line, RTE_ETHER_ADDR_FMT_SIZE, "%s/device/net/%s/%s",
				dev->context->device->ibdev_path, interface, attribute) ||
	       verbs_sysfs_read(line, RTE_ETHER_ADDR_FMT_SIZE, "/sys/class/net/%s/%s", interface,
				attribute);
}

void
verbs_netdev_read(const struct verbs_dev *dev, struct rte_rdma_info *info)
{
	char interface[IF_NAMESIZE], line[RTE_ETHER_ADDR_FMT_SIZE];
	struct rte_ether_addr mac;

	if (!dev->is_ethernet ||
	    if_indextoname(verbs_port_interface(dev->context, dev->port), interface) == NULL)
		return;
	if (read_attribute(dev, interface, "address", line) &&
	    rte_ether_unformat_addr(line, &mac) == 0)
		memcpy(info->mac, &mac, sizeof(mac));
	if (read_attribute(dev, interface, "mtu", line))
		info->link_mtu = (uint32_t)strtoul(line, NULL, 10);
}
