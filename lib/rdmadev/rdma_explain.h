/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_EXPLAIN_H
#define RDMA_EXPLAIN_H

#include <rte_rdmadev_pmd.h>

/* As the worker: write what rte_rdma_qp_explain() gives. */
void rdma_qp_explain(struct rte_rdma_qp *qp, char *text, size_t size);

#endif /* RDMA_EXPLAIN_H */
