/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_QP_ATTR_H
#define RDMA_QP_ATTR_H

/* QP attributes and paths: their defaults, the values allowed, and merging by mask. */

#include "core/device.h"

#define RDMA_QP_NUM_MIN 2U /* 0 and 1 are the management QPs. */
#define RDMA_QP_NUM_MAX 0xfffffeU /* 0xffffff means multicast. */
#define RDMA_PSN_MAX 0xffffffU
#define RDMA_DEFAULT_HOP_LIMIT 64

/* What a QP has in state RESET, with a new first PSN. */
void rdma_qp_attr_defaults(const struct rte_rdma_qp *qp, struct rte_rdma_qp_attr *attr);

/*
 * Check attr->mask against the QP's type, and the values that it names against the device. The
 * path's destination may be zero. Returns 0, or -EINVAL or -ENOTSUP, logged.
 */
int rdma_qp_attr_check(const struct rte_rdma_qp *qp, const struct rte_rdma_qp_attr *attr);

/* Copy the fields that from->mask names, a path with its defaults, and add to to->mask. */
void rdma_qp_attr_merge(struct rte_rdma_qp_attr *to, const struct rte_rdma_qp_attr *from);

/* Read qp->attr and qp->state as the worker; the mask is 0. Returns 0 or the call's error. */
int rdma_qp_attr_read(struct rte_rdma_qp *qp, struct rte_rdma_qp_attr *attr);

/* Check a path, which must have a destination. Returns 0, or -EINVAL or -ENOTSUP, logged. */
int rdma_path_check(const struct rte_rdma_dev *dev, const struct rte_rdma_path *path);
/* The same for an address handle, whose destination may be a group. */
int rdma_ah_path_check(const struct rte_rdma_dev *dev, const struct rte_rdma_path *path);

struct rte_rdma_path rdma_path_with_defaults(const struct rte_rdma_path *path);

/* multicast.c: take a QP that is being destroyed out of its groups. */
void rdma_qp_leave_all(struct rte_rdma_qp *qp);

extern const struct rdma_kind rdma_qp_kind;

#endif /* RDMA_QP_ATTR_H */
