/* SPDX-License-Identifier: BSD-3-Clause */

/* Changes the device's settings, and makes routes from its addresses. */

#include <stdio.h>

#include "base/log.h"
#include "ops/iface.h"
#include "ops/ops.h"
#include "rte_pmd_rdma_roce.h"

int
roce_gid_get(struct rte_rdma_dev *base, uint32_t index, struct rte_rdma_gid *gid)
{
	struct roce_dev *dev = roce_dev_of(base);
	struct roce_gid entry;

	rte_spinlock_lock(&dev->host.lock);
	entry = dev->host.settings.addresses.gids[index];
	rte_spinlock_unlock(&dev->host.lock);
	if (!roce_gid_in_use(&entry))
		return -ENOENT;
	*gid = entry.gid;
	return 0;
}

int
roce_gid_add(struct rte_rdma_dev *base, const struct rte_rdma_gid *gid)
{
	struct roce_dev *dev = roce_dev_of(base);
	char text[RTE_RDMA_ADDR_STRLEN];
	int index;

	rte_rdma_addr_format(&gid->addr, text, sizeof(text));
	if (!roce_addr_is_unicast(&gid->addr))
		return ROCE_REFUSE(EINVAL, base->name, "%s is not a unicast address", text);
	rte_spinlock_lock(&dev->host.lock);
	index = roce_addresses_add(&dev->host.settings.addresses, gid);
	roce_host_publish_and_unlock(&dev->host);
	if (index < 0)
		ROCE_LOG(ERR, base->name, "cannot add %s: %s", text,
			 index == -EEXIST ? "the device has it already" : "the GID table is full");
	else
		roce_port_follow_addresses(&dev->port);
	return index;
}

int
roce_gid_remove(struct rte_rdma_dev *base, uint32_t index)
{
	struct roce_dev *dev = roce_dev_of(base);
	struct roce_gid *entry = &dev->host.settings.addresses.gids[index];
	bool in_use;

	rte_spinlock_lock(&dev->host.lock);
	in_use = roce_gid_in_use(entry);
	entry->generation += in_use;
	roce_host_publish_and_unlock(&dev->host);
	return in_use ? 0 : ROCE_REFUSE(ENOENT, base->name, "GID entry %u is empty", index);
}

static void
list_addresses(const struct roce_addresses *addresses, char *list, size_t size)
{
	size_t used = 0;

	snprintf(list, size, "none");
	for (unsigned int index = 0; index < ROCE_MAX_GIDS && used < size; index++) {
		const struct rte_rdma_gid *gid = &addresses->gids[index].gid;
		char text[RTE_RDMA_ADDR_STRLEN];

		if (roce_gid_in_use(&addresses->gids[index]))
			used += (size_t)snprintf(
				list + used, size - used, "%s%s/%u", used != 0 ? ", " : "",
				rte_rdma_addr_format(&gid->addr, text, sizeof(text)),
				gid->prefix_len);
	}
}

int
roce_dev_route(struct roce_dev *dev, const struct rte_rdma_path *path, struct roce_route *route)
{
	char list[ROCE_MAX_GIDS * (RTE_RDMA_ADDR_STRLEN + 8)];
	char text[RTE_RDMA_ADDR_STRLEN];
	struct rte_rdma_path sourced = *path;
	struct roce_settings settings;
	int ret;

	roce_iface_complete_path(dev, &sourced);
	roce_host_settings_get(&dev->host, &settings);
	ret = roce_route_init(route, &settings.addresses, &sourced);
	if (ret == 0 && roce_dev_has_iface(dev))
		return roce_iface_check_route(dev, route);
	if (ret == 0) {
		/* With no port, a group has no members but ours. */
		if (roce_route_is_multicast(route) && !roce_dev_has_port(dev))
			route->link = ROCE_LINK_LOOP;
		return 0;
	}
	list_addresses(&settings.addresses, list, sizeof(list));
	rte_rdma_addr_format(ret == -EADDRNOTAVAIL ? &path->source : &path->dest, text,
			     sizeof(text));
	if (ret == -EINVAL)
		ROCE_LOG(ERR, dev->base.name, "the destination %s is not a unicast address", text);
	else if (ret == -EADDRNOTAVAIL)
		ROCE_LOG(ERR, dev->base.name, "the source %s is not local; the device has: %s",
			 text, list);
	else if (settings.addresses.are_kernels && !settings.addresses.has_network)
		ROCE_LOG(ERR, dev->base.name,
			 "no interface of this host has %s, and iface=%s reaches no network; name "
			 "127.0.0.1, or give iface= the interface that leads there",
			 text, dev->iface.interface.name);
	else if (settings.addresses.are_kernels)
		ROCE_LOG(ERR, dev->base.name, "%s has no address to reach %s from; it has: %s",
			 dev->iface.interface.name, text, list);
	else
		ROCE_LOG(
			ERR, dev->base.name,
			"%s is on no local network and no gateway= leads there; the device has: %s",
			text, list);
	return ret;
}

int
rte_pmd_rdma_roce_loss_set(int16_t dev_id, double fraction, uint64_t seed)
{
	struct roce_dev *dev;
	int ret = roce_dev_find(dev_id, &dev);

	if (ret != 0)
		return ret;
	if (!(fraction >= 0 && fraction <= 1))
		return ROCE_REFUSE(EINVAL, dev->base.name, "a loss of %g is not from 0 to 1",
				   fraction);
	rte_spinlock_lock(&dev->host.lock);
	dev->host.settings.loss.threshold = (uint64_t)(fraction * (double)(UINT64_C(1) << 32));
	dev->host.settings.loss.seed = seed;
	dev->host.settings.loss.version++;
	roce_host_publish_and_unlock(&dev->host);
	return 0;
}
