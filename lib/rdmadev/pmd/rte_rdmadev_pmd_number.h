/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_NUMBER_H
#define RTE_RDMADEV_PMD_NUMBER_H

/* For a driver whose device gives a QP another number. */

#include <rte_rdmadev_pmd.h>

/* During qp_modify, on its thread, once qp->qp_num has changed: let lookups follow. */
__rte_internal void rte_rdma_pmd_qp_renumbered(struct rte_rdma_qp *qp, uint32_t former_qp_num);

#endif /* RTE_RDMADEV_PMD_NUMBER_H */
