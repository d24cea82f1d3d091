/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef MLX5_RAW_H
#define MLX5_RAW_H

/* The verbs driver's queues of raw frames, each with the rings that mlx5dv shows of it. */

#include "mlx5_cqe.h"
#include "mlx5_wqe.h"

struct mlx5_rdma_wq {
	struct verbs_wq base;
	struct mlx5_rdma_cq cq;
	struct mlx5_rdma_rq rq;
};

struct mlx5_rdma_raw_qp {
	struct verbs_raw_qp base;
	struct mlx5_rdma_cq cq;
	struct mlx5_rdma_sq sq;
	bool inlines_header;
	uint32_t qp_num;
};

static inline struct mlx5_rdma_wq *
mlx5_rdma_wq_of(struct verbs_wq *base)
{
	return container_of(base, struct mlx5_rdma_wq, base);
}

static inline struct mlx5_rdma_raw_qp *
mlx5_rdma_raw_qp_of(struct verbs_raw_qp *base)
{
	return container_of(base, struct mlx5_rdma_raw_qp, base);
}

/* mlx5_raw_recv.c */
uint16_t mlx5_rdma_wq_recv(struct rte_rdma_wq *base, struct rte_mbuf **frames, uint16_t room);
void mlx5_rdma_wq_post(struct verbs_wq *base, uint32_t end);

/* mlx5_raw_send.c */
uint16_t mlx5_rdma_raw_send(struct rte_rdma_raw_qp *base, struct rte_mbuf **frames,
			    uint16_t nb_frames);

#endif /* MLX5_RAW_H */
