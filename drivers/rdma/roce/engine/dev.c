/* SPDX-License-Identifier: BSD-3-Clause */

/* Finds a device of this driver by its ID, and keeps its MTUs. */

#include "engine/dev.h"
#include "base/log.h"

int
roce_dev_find(int16_t dev_id, struct roce_dev **dev)
{
	struct rte_rdma_dev *base = rte_rdma_pmd_get_dev(dev_id);

	if (base == NULL)
		return ROCE_REFUSE(ENODEV, ROCE_DRIVER_NAME, "no device has ID %d", dev_id);
	if (strcmp(base->info.driver_name, ROCE_DRIVER_NAME) != 0)
		return ROCE_REFUSE(ENOTSUP, base->name, "not a device of " ROCE_DRIVER_NAME);
	*dev = roce_dev_of(base);
	return 0;
}

void
roce_dev_follow_mtu(struct roce_dev *dev)
{
	const uint32_t link_mtu = __atomic_load_n(&dev->host.mtu, __ATOMIC_RELAXED);
	/* The largest whose packets fit the link, with either IP version. */
	const uint32_t max_mtu = rte_align32prevpow2(
		RTE_MAX(link_mtu, ROCE_MIN_MTU + ROCE_PACKET_OVERHEAD) - ROCE_PACKET_OVERHEAD);

	if (dev->base.info.link_mtu == link_mtu)
		return;
	__atomic_store_n(&dev->base.info.link_mtu, link_mtu, __ATOMIC_RELAXED);
	__atomic_store_n(&dev->base.info.max_mtu, RTE_MIN(max_mtu, ROCE_MAX_MTU), __ATOMIC_RELAXED);
}
