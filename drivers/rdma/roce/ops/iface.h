/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_OPS_IFACE_H
#define ROCE_OPS_IFACE_H

/* What only a device with iface= does. These return 0 or a negative errno, logged. */

#include "ops/args.h"

/* Also sets the host's links, pool, MTU and addresses, and what the device's info lacks. */
int roce_iface_open(struct roce_dev *dev, const struct roce_args *args);
/* Start following the interface, once the device is published. */
void roce_iface_watch(struct roce_dev *dev);
void roce_iface_close(struct roce_dev *dev);

/*
 * On any device: fold a path's loopback addresses, and give one with no source that of the kernel's
 * route, if the device has it.
 */
void roce_iface_complete_path(struct roce_dev *dev, struct rte_rdma_path *path);

/* -ENETUNREACH if the route is through a socket, and the kernel has none. */
int roce_iface_check_route(struct roce_dev *dev, const struct roce_route *route);

/* For rte_rdma_dev_ops::qp_num_claim, on any device. */
int roce_iface_qp_num(struct rte_rdma_worker *base, uint32_t *qp_num);

/* It picks a port if the listener has none. */
int roce_iface_claim_port(struct rte_rdma_listener *listener);
void roce_iface_release_port(struct rte_rdma_listener *listener);

#endif /* ROCE_OPS_IFACE_H */
