/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_VDEV_H
#define RTE_RDMADEV_PMD_VDEV_H

/* For drivers on the vdev bus. It is inline, because it must be built with the driver. */

#include <errno.h>

#include <bus_vdev_driver.h>
#include <rte_eal.h>
#include <rte_log.h>
#include <rte_version.h>

#include <rte_rdmadev_pmd.h>

/* How a probe starts. Returns 1 to go on; else what the probe returns, logged. */
static inline int
rte_rdma_pmd_vdev_admit(const char *name, int logtype)
{
	/* EAL probes the primary's devices here too, and a failure would undo its hot-plug. */
	if (rte_eal_process_type() == RTE_PROC_SECONDARY) {
		rte_log(RTE_LOG_NOTICE, logtype,
			"%s: only the primary process can use this device\n", name);
		return 0;
	}
	/* DPDK's driver interface can change in any release. */
	if (rte_version_year() != RTE_VER_YEAR || rte_version_month() != RTE_VER_MONTH ||
	    rte_version_minor() != RTE_VER_MINOR) {
		rte_log(RTE_LOG_ERR, logtype, "%s: built for DPDK %d.%02d.%d, not %s; rebuild it\n",
			name, RTE_VER_YEAR, RTE_VER_MONTH, RTE_VER_MINOR, rte_version());
		return -ENOTSUP;
	}
	return 1;
}

static inline int
rte_rdma_pmd_vdev_remove(struct rte_vdev_device *vdev)
{
	int16_t id;

	/* The application may have closed it already. */
	RTE_RDMA_FOREACH_DEV(id) {
		const struct rte_rdma_dev *dev = rte_rdma_pmd_get_dev(id);

		if (dev != NULL && dev->info.device == &vdev->device)
			return rte_rdma_close(id);
	}
	return 0;
}

#endif /* RTE_RDMADEV_PMD_VDEV_H */
