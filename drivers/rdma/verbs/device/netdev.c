/* SPDX-License-Identifier: BSD-3-Clause */

/* Reads what the kernel's network interface on the port says of the link. */

#include <net/if.h>

#include <rte_ether.h>

#include "device/device.h"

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
	struct ibv_gid_entry entry;
	struct rte_ether_addr mac;

	if (!dev->is_ethernet || ibv_query_gid_ex(dev->context, dev->port, 0, &entry, 0) != 0 ||
	    if_indextoname(entry.ndev_ifindex, interface) == NULL)
		return;
	if (read_attribute(dev, interface, "address", line) &&
	    rte_ether_unformat_addr(line, &mac) == 0)
		memcpy(info->mac, &mac, sizeof(mac));
	if (read_attribute(dev, interface, "mtu", line))
		info->link_mtu = (uint32_t)strtoul(line, NULL, 10);
}
