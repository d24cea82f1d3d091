/* SPDX-License-Identifier: BSD-3-Clause */

/* Finds a device of this driver by its ID. */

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
