/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_DIAG_H
#define RDMA_DIAG_H

/* What the files about diagnosis share. */

#include "worker/worker.h"

/* dump.c */

/*
 * The dump, for the caller to free; or NULL, logged. Objects outside these lines get empty ones, so
 * that the device is not locked for long.
 */
char *rdma_dump_text(struct rte_rdma_dev *dev, uint32_t first_line, uint32_t nb_lines);

/* explain.c */

/* As the worker: write what rte_rdma_qp_explain() gives. */
void rdma_qp_explain(struct rte_rdma_qp *qp, char *text, size_t size);

/* As the worker: the time since its peer was last heard. Negative if that is not known. */
int64_t rdma_qp_silence_ms(struct rte_rdma_qp *qp);

/* inspect.c: for an inspector; see rte_rdma_pmd_inspect(). */

/* Read a whole text as a decimal number, or one with 0x. */
bool rdma_inspect_number(const char *text, uint32_t *number);

/* Returns the worker with that index, or NULL. */
struct rte_rdma_worker *rdma_inspect_worker(struct rte_rdma_dev *dev, uint32_t index);

/* Run fn as the worker of the QP with that number. Returns 0, -ENOENT or a common error. */
int rdma_inspect_qp(struct rte_rdma_dev *dev, uint32_t qp_num,
		    void (*fn)(struct rte_rdma_qp *qp, void *arg), void *arg);

#endif /* RDMA_DIAG_H */
