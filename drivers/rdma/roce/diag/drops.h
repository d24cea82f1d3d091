/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_DIAG_DROPS_H
#define ROCE_DIAG_DROPS_H

/* Puts into words what a UC or UD QP has dropped or missed. Such a QP does not fail over that. */

#include "engine/qp.h"

/* Add to the facts, and give the cause if the QP has not failed. As the worker. */
void roce_drops_explain(const struct roce_dev_qp *qp, struct rte_rdma_pmd_explanation *explanation);

#endif /* ROCE_DIAG_DROPS_H */
