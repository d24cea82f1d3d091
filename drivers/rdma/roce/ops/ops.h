/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_OPS_OPS_H
#define ROCE_OPS_OPS_H

/* The driver's operations, by the file that has them. */

#include "engine/dev.h"

/* address.c. These take the host's lock, so any thread may call them. */
int roce_gid_get(struct rte_rdma_dev *base, uint32_t index, struct rte_rdma_gid *gid);
int roce_gid_add(struct rte_rdma_dev *base, const struct rte_rdma_gid *gid);
int roce_gid_remove(struct rte_rdma_dev *base, uint32_t index);
/* roce_route_init() on the device's addresses. A failure is logged, with the candidates. */
int roce_dev_route(struct roce_dev *dev, const struct rte_rdma_path *path,
		   struct roce_route *route);

/* worker.c */
extern const struct roce_host_hooks roce_host_hooks;
int roce_worker_create(struct rte_rdma_worker *base);
void roce_worker_destroy(struct rte_rdma_worker *base);
void roce_worker_reclaim(struct rte_rdma_worker *base);

/* post.c */
uint16_t roce_post_send(struct rte_rdma_qp *base, const struct rte_rdma_send_wr *wrs,
			uint16_t nb_wrs);

/* qp.c */
size_t roce_dev_qp_extra_size(const struct rte_rdma_qp_conf *conf);
int roce_dev_qp_create(struct rte_rdma_qp *base, const struct rte_rdma_qp_conf *conf);
int roce_dev_qp_destroy(struct rte_rdma_qp *base);
int roce_dev_qp_modify(struct rte_rdma_qp *base, enum rte_rdma_qp_state from,
		       const struct rte_rdma_qp_attr *attr);
bool roce_dev_qp_sends_done(struct rte_rdma_qp *base);
bool roce_dev_qp_owes_answers(struct rte_rdma_qp *base);
bool roce_dev_qp_wind_down(struct rte_rdma_qp *base);
int roce_dev_ah_create(struct rte_rdma_ah *base, const struct rte_rdma_path *path);

/* multicast.c */
int roce_dev_qp_join(struct rte_rdma_membership *base);
void roce_dev_qp_leave(struct rte_rdma_membership *base);

/* cm.c and raw.c */
extern const struct rte_rdma_cm_ops roce_cm_ops;
extern const struct rte_rdma_raw_ops roce_raw_ops;

#endif /* ROCE_OPS_OPS_H */
