/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_INSPECT_H
#define RDMA_INSPECT_H

/*
 * Telemetry's threads use devices and workers without the application's knowledge. So whoever hides
 * one of these does it between the two calls below, which wait for a command that is under way.
 */

#include <rte_rdmadev_pmd.h>

/* It keeps polling the workers that the caller holds, as the command may wait for one. */
void rdma_inspection_exclude(void);
void rdma_inspection_admit(void);

/* These are for an inspector; see rte_rdma_pmd_inspect(). */

/* Read a whole text as a decimal number, or one with 0x. */
bool rdma_inspect_number(const char *text, uint32_t *number);

/* Returns the worker with that index, or NULL. */
struct rte_rdma_worker *rdma_inspect_worker(struct rte_rdma_dev *dev, uint32_t index);

/* Run fn as the worker of the QP with that number. Returns 0, -ENOENT or a common error. */
int rdma_inspect_qp(struct rte_rdma_dev *dev, uint32_t qp_num,
		    void (*fn)(struct rte_rdma_qp *qp, void *arg), void *arg);

#endif /* RDMA_INSPECT_H */
