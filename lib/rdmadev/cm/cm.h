/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_CM_H
#define RDMA_CM_H

/* What the files about connections share. */

#include <rte_rdmadev_pmd_cm.h>

/*
 * Wait until a connection has left `phase`. Returns the status of that step, not logged; or
 * -ETIME, logged, if the worker is stuck, and then the outcome will be an event.
 */
int rdma_conn_await(struct rte_rdma_conn *conn, enum rdma_conn_phase phase);

#endif /* RDMA_CM_H */
