/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef MLX5_QUEUES_H
#define MLX5_QUEUES_H

/*
 * The verbs driver's objects, each with the rings that mlx5dv shows of it. Once we have taken a
 * queue, libmlx5 must not post to it or poll it: it keeps indices of its own.
 */

#include <infiniband/mlx5dv.h>

#include "verbs_interface.h"

#define MLX5_RDMA_USE_VERBS "; use rdma_verbs"
#define MLX5_RDMA_SEGMENT_SIZE 16U
#define MLX5_RDMA_BLOCK_SEGMENTS (MLX5_SEND_WQE_BB / MLX5_RDMA_SEGMENT_SIZE)

/* A WQE is a series of these. */
typedef uint32_t mlx5_rdma_segment __attribute__((vector_size(MLX5_RDMA_SEGMENT_SIZE), may_alias));

/* All QPs of a worker ring the register of its thread domain, so they take its halves in turn. */
struct mlx5_rdma_worker {
	struct verbs_worker base;
	uint32_t register_offset;
	bool uses_blueflame;
	uint64_t quiet_cycles;
	TAILQ_HEAD(, mlx5_rdma_qp) unconfirmed; /* Their last WQE may not ask for a CQE. */
};

struct mlx5_rdma_ah {
	struct verbs_ah base;
	struct mlx5_wqe_av vector;
};

/* The pointers are to the last 64 bytes of an entry, which may have 128. */
struct mlx5_rdma_cq {
	struct verbs_hw_cq base;
	const struct mlx5_cqe64 *next;
	const struct mlx5_cqe64 *first;
	const struct mlx5_cqe64 *end;
	size_t stride;
	uint8_t owner; /* The owner bit of a new entry, in this lap of the ring. */
	uint32_t consumed;
	uint32_t number;
	__be32 *doorbell_record;
	void *uar;
};

struct mlx5_rdma_sq {
	mlx5_rdma_segment *first;
	mlx5_rdma_segment *end;
	uint32_t block_mask;
	uint16_t position; /* Counts blocks. */
	uint8_t next_fence; /* A change of a window must finish before the next request starts. */
	uint32_t blueflame_size; /* Of each half of the register; 0 if it takes no WQEs. */
	void *doorbell_register;
	__be32 *doorbell_record;
};

struct mlx5_rdma_rq {
	uint8_t *first;
	size_t stride;
	uint32_t mask;
	__be32 *doorbell_record;
};

struct mlx5_rdma_srq {
	struct verbs_srq base;
	struct mlx5_rdma_rq ring;
};

/* See mlx5_confirm.h. The indices are those of the send queue's records. */
struct mlx5_rdma_confirm {
	uint32_t covered; /* A CQE will follow the requests before it. */
	uint32_t before_nop;
	uint64_t quiet_at; /* In the worker's time. */
	bool awaits_nop;
	bool is_listed;
	TAILQ_ENTRY(mlx5_rdma_qp) link;
};

struct mlx5_rdma_qp {
	struct verbs_qp base;
	struct mlx5_rdma_sq sq;
	struct mlx5_rdma_rq rq;
	struct mlx5_rdma_confirm confirm;
};

static inline struct mlx5_rdma_qp *
mlx5_rdma_qp_of(struct verbs_qp *base)
{
	return container_of(base, struct mlx5_rdma_qp, base);
}

static inline struct mlx5_rdma_cq *
mlx5_rdma_cq_of(struct verbs_hw_cq *base)
{
	return container_of(base, struct mlx5_rdma_cq, base);
}

/* mlx5_layout.c. These return 0 or a negative errno, logged. */
int mlx5_rdma_show(const struct verbs_dev *dev, struct mlx5dv_obj *objects, uint64_t type);
int mlx5_rdma_refuse_layout(const struct verbs_dev *dev, const char *queue);
int mlx5_rdma_cq_take(struct mlx5_rdma_cq *cq, const struct verbs_dev *dev, struct ibv_cq *made);
/* It also fills in `shown`, which starts zeroed. */
int mlx5_rdma_sq_take(struct mlx5_rdma_sq *sq, struct verbs_worker *owner, struct ibv_qp *made,
		      const struct ibv_pd *parent, uint32_t nb_blocks, struct mlx5dv_qp *shown);

/* mlx5_raw_adopt.c */
extern const struct verbs_raw_path mlx5_rdma_raw_path;

/* mlx5_send.c */
void mlx5_rdma_probe_post(struct verbs_qp *base);
uint16_t mlx5_rdma_post_send(struct rte_rdma_qp *base, const struct rte_rdma_send_wr *wrs,
			     uint16_t nb_wrs);

/* mlx5_recv.c */
uint16_t mlx5_rdma_post_recv(struct rte_rdma_qp *base, const struct rte_rdma_recv_wr *wrs,
			     uint16_t nb_wrs);
bool mlx5_rdma_rq_post(struct verbs_rq *rq);

/* mlx5_poll.c */
uint16_t mlx5_rdma_poll(struct rte_rdma_cq *base, struct rte_rdma_completion *completions,
			uint16_t room);

/* mlx5_reap.c */
uint32_t mlx5_rdma_reap(struct verbs_hw_cq *hw_cq, uint32_t limit);
void mlx5_rdma_arm(struct verbs_hw_cq *hw_cq, bool solicited_only);

#endif /* MLX5_QUEUES_H */
