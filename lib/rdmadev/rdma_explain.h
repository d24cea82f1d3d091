/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_EXPLAIN_H
#define RDMA_EXPLAIN_H

#include <rte_rdmadev_pmd.h>

/* As the worker: write what rte_rdma_qp_explain() gives. */
void rdma_qp_explain(struct rte_rdma_qp *qp, char *text, size_t size);

/* As the worker: the time since its peer was last heard. Negative if that is not known. */
int64_t rdma_qp_silence_ms(struct rte_rdma_qp *qp);

#endif /* RDMA_EXPLAIN_H */
