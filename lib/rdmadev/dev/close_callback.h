/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_CLOSE_CALLBACK_H
#define RDMA_CLOSE_CALLBACK_H

/* Telling the layers above a device that it is closing. */

#include <rte_rdmadev_pmd.h>

/* Call each close callback, and forget it. */
void rdma_close_callbacks_run(struct rte_rdma_dev *dev);

#endif /* RDMA_CLOSE_CALLBACK_H */
