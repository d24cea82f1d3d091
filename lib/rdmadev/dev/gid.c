/* SPDX-License-Identifier: BSD-3-Clause */

/* A device's table of local addresses. */

#include "core/device.h"

#define VLAN_ID_MAX 4094

static int
gid_index_check(const struct rte_rdma_dev *dev, uint32_t index)
{
	if (index >= dev->info.max_gids)
		return RDMA_REFUSE(dev, EINVAL, "GID index %u is outside the table of %u", index,
				   dev->info.max_gids);
	return 0;
}

int
rte_rdma_gid_get_sized(int16_t dev_id, uint32_t index, struct rte_rdma_gid *gid, size_t size)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rte_rdma_gid ours = {0};
	int ret;

	if (dev == NULL)
		return -rte_errno;
	if (gid == NULL)
		return RDMA_REFUSE(dev, EINVAL, "gid is NULL");
	ret = gid_index_check(dev, index);
	if (ret == 0)
		ret = dev->ops->gid_get != NULL ? dev->ops->gid_get(dev, index, &ours) : -ENOENT;
	if (ret == 0)
		rdma_copy_out(gid, size, &ours, sizeof(ours));
	return ret;
}

static int
gid_check(const struct rte_rdma_dev *dev, const struct rte_rdma_gid *gid)
{
	unsigned int max_prefix_len = rte_rdma_addr_is_ipv4(&gid->addr) ? 32 : 128;
	char text[RTE_RDMA_ADDR_STRLEN];

	if (rdma_addr_is_any(&gid->addr) || rdma_addr_is_group(&gid->addr))
		return RDMA_REFUSE(dev, EINVAL, "%s cannot be a local address",
				   rte_rdma_addr_format(&gid->addr, text, sizeof(text)));
	if (gid->prefix_len > max_prefix_len)
		return RDMA_REFUSE(dev, EINVAL, "prefix_len is %u; the most is %u", gid->prefix_len,
				   max_prefix_len);
	if (gid->vlan > VLAN_ID_MAX)
		return RDMA_REFUSE(dev, EINVAL, "vlan is %u; the most is %u", gid->vlan,
				   VLAN_ID_MAX);
	if (gid->reserved != 0)
		return RDMA_REFUSE(dev, EINVAL, "the GID's reserved field is not zero");
	return 0;
}

int
rte_rdma_gid_add_sized(int16_t dev_id, const struct rte_rdma_gid *gid, size_t size)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rte_rdma_gid ours;
	int ret;

	if (dev == NULL)
		return -rte_errno;
	if (gid == NULL)
		return RDMA_REFUSE(dev, EINVAL, "gid is NULL");
	ret = rdma_dev_require(dev, RTE_RDMA_CAPA_GID_EDIT, "adding addresses");
	if (ret == 0)
		ret = rdma_copy_in(dev, "rte_rdma_gid", &ours, sizeof(ours), gid, size);
	if (ret == 0)
		ret = gid_check(dev, &ours);
	if (ret == 0)
		ret = dev->ops->gid_add(dev, &ours);
	if (ret >= 0)
		rte_rdma_pmd_event_broadcast(dev, RTE_RDMA_EVENT_ADDR_CHANGE, 0);
	return ret;
}

int
rte_rdma_gid_remove(int16_t dev_id, uint32_t index)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	int ret;

	if (dev == NULL)
		return -rte_errno;
	ret = rdma_dev_require(dev, RTE_RDMA_CAPA_GID_EDIT, "removing addresses");
	if (ret == 0)
		ret = gid_index_check(dev, index);
	if (ret == 0)
		ret = dev->ops->gid_remove(dev, index);
	if (ret == 0)
		rte_rdma_pmd_event_broadcast(dev, RTE_RDMA_EVENT_ADDR_CHANGE, 0);
	return ret;
}
