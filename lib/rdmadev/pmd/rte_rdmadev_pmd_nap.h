/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_NAP_H
#define RTE_RDMADEV_PMD_NAP_H

/* How long to sleep when nothing will announce the next frame. */

#include <rte_common.h>

#define RTE_RDMA_PMD_MIN_NAP_NS UINT64_C(50000)
/* On a port with no interrupts, this is what a frame may wait. */
#define RTE_RDMA_PMD_MAX_BLIND_NAP_NS UINT64_C(4000000)

/* Half of the time spent idle, which bounds the delay that it adds. */
static inline uint64_t
rte_rdma_pmd_nap_ns(uint64_t idle_ns, uint64_t most_ns)
{
	const uint64_t nap_ns = RTE_MAX(idle_ns / 2, RTE_RDMA_PMD_MIN_NAP_NS);

	return RTE_MIN(nap_ns, most_ns);
}

#endif /* RTE_RDMADEV_PMD_NAP_H */
