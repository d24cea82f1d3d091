/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes the WQs and raw QPs that the verbs driver makes. */

#include "mlx5_raw.h"

#define MAX_HEADER_SEGMENTS 3U /* The control segment, and an Ethernet segment with a header. */

static int
wq_adopt(struct verbs_wq *base)
{
	const struct verbs_dev *dev = base->ring.worker->dev;
	struct mlx5_rdma_wq *wq = mlx5_rdma_wq_of(base);
	struct mlx5dv_rwq shown = {0};
	struct mlx5dv_obj objects = {.rwq = {base->wq, &shown}};
	int ret = mlx5_rdma_show(dev, &objects, MLX5DV_OBJ_RWQ);

	if (ret != 0)
		return ret;
	if (!rte_is_power_of_2(shown.wqe_cnt) || shown.wqe_cnt < base->base.conf.depth ||
	    shown.stride < base->base.conf.max_segs * MLX5_RDMA_SEGMENT_SIZE)
		return mlx5_rdma_refuse_layout(dev, "a WQ");
	wq->rq = (struct mlx5_rdma_rq){shown.buf, shown.stride, shown.wqe_cnt - 1, shown.dbrec};
	return mlx5_rdma_cq_take(&wq->cq, dev, base->ring.cq);
}

/*
 * The kernel tells libmlx5 whether the NIC needs a frame's header in the WQE, and mlx5dv does not
 * pass that on. So libmlx5 writes a WQE, which is read and withdrawn.
 */
static bool
needs_inline_header(const struct mlx5_rdma_raw_qp *qp)
{
	static const uint8_t frame[RTE_ETHER_MIN_LEN];
	struct ibv_qp_ex *writer = ibv_qp_to_qp_ex(qp->base.qp);
	struct mlx5_wqe_eth_seg segment;

	ibv_wr_start(writer);
	ibv_wr_send(writer);
	ibv_wr_set_sge(writer, 0, (uintptr_t)frame, sizeof(frame));
	memcpy(&segment, &qp->sq.first[1], sizeof(segment));
	ibv_wr_abort(writer);
	return segment.inline_hdr_sz != 0;
}

static int
raw_qp_adopt(struct verbs_raw_qp *base)
{
	struct mlx5_rdma_raw_qp *qp = mlx5_rdma_raw_qp_of(base);
	const uint32_t max_blocks = mlx5_rdma_blocks_of(MAX_HEADER_SEGMENTS + base->max_pieces);
	struct mlx5dv_qp shown = {0};
	int ret = mlx5_rdma_sq_take(&qp->sq, base->ring.worker, base->qp, base->ring.parent,
				    base->base.conf.depth * max_blocks, &shown);

	if (ret != 0)
		return ret;
	qp->qp_num = base->qp->qp_num;
	qp->inlines_header = needs_inline_header(qp);
	return mlx5_rdma_cq_take(&qp->cq, base->ring.worker->dev, base->ring.cq);
}

static void
discard_completions(struct mlx5_rdma_cq *cq)
{
	while (mlx5_rdma_kind_is_new(mlx5_rdma_cq_next_kind(cq)))
		mlx5_rdma_cq_step(cq);
	mlx5_rdma_cq_publish(cq);
}

static void
wq_restart(struct verbs_raw_ring *ring)
{
	discard_completions(&container_of(ring, struct mlx5_rdma_wq, base.ring)->cq);
}

static void
raw_qp_restart(struct verbs_raw_ring *ring)
{
	struct mlx5_rdma_raw_qp *qp = container_of(ring, struct mlx5_rdma_raw_qp, base.ring);

	discard_completions(&qp->cq);
	qp->sq.position = 0;
}

const struct verbs_raw_path mlx5_rdma_raw_path = {
	.wq_size = sizeof(struct mlx5_rdma_wq),
	.raw_qp_size = sizeof(struct mlx5_rdma_raw_qp),
	.has_hash = true,
	.send_ops = IBV_QP_EX_WITH_SEND,
	.wq_fp = {.recv = mlx5_rdma_wq_recv},
	.raw_qp_fp = {.send = mlx5_rdma_raw_send},
	.wq_adopt = wq_adopt,
	.raw_qp_adopt = raw_qp_adopt,
	.wq_post = mlx5_rdma_wq_post,
	.wq_restart = wq_restart,
	.raw_qp_restart = raw_qp_restart,
};
