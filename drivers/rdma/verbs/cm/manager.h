/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_CM_MANAGER_H
#define VERBS_CM_MANAGER_H

/* Connections on librdmacm: what the rest of the driver calls. */

#include "base/requests.h"

extern const struct rte_rdma_cm_ops verbs_cm_ops;

/* Sets RTE_RDMA_CAPA_CM if the kernel has a CM for us. Returns 0 or a negative errno, logged. */
int verbs_cm_start(struct verbs_dev *dev);
void verbs_cm_stop(struct verbs_dev *dev);
/* Before a worker's memory goes: finish with what it left behind. */
void verbs_cm_forget_worker(struct verbs_worker *worker);

/* These two are for control calls on the QP. */

/* Is a connect or accept under way? Then the CM thread is changing the device's QP. */
bool verbs_cm_is_opening(struct verbs_qp *qp);
/* The QP is going to ERR: from the return on, the CM thread keeps its hands off. */
void verbs_cm_withhold_qp(struct verbs_qp *qp);

/* As the worker: look at the connections whose time has come. Returns how many. */
int verbs_watches_run(struct verbs_worker *worker);

/* As the worker, after verbs_cm_withhold_qp(): drop the QP's connection, if it has one. */
void verbs_cm_drop(struct verbs_qp *qp);

#endif /* VERBS_CM_MANAGER_H */
