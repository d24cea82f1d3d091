/* SPDX-License-Identifier: BSD-3-Clause */

/* Learns from mlx5dv where a queue's ring lies, and refuses a layout that we do not know. */

#include "mlx5_cqe.h"

#define MAX_SQ_BLOCKS (1U << 15) /* So that a 16-bit position names one of them. */

int
mlx5_rdma_show(const struct verbs_dev *dev, struct mlx5dv_obj *objects, uint64_t type)
{
	int error = mlx5dv_init_obj(objects, type);

	return error == 0 ? 0 :
			    VERBS_REFUSE(ENOTSUP, dev->base.name,
					 "mlx5dv_init_obj failed: %s" MLX5_RDMA_USE_VERBS,
					 strerror(abs(error)));
}

int
mlx5_rdma_refuse_layout(const struct verbs_dev *dev, const char *queue)
{
	return VERBS_REFUSE(ENOTSUP, dev->base.name,
			    "this libmlx5 lays out %s in an unknown way" MLX5_RDMA_USE_VERBS,
			    queue);
}

int
mlx5_rdma_cq_take(struct mlx5_rdma_cq *cq, const struct verbs_dev *dev, struct ibv_cq *made)
{
	struct mlx5dv_cq shown = {0};
	struct mlx5dv_obj objects = {.cq = {made, &shown}};
	struct mlx5_cqe64 *cqe;
	int ret = mlx5_rdma_show(dev, &objects, MLX5DV_OBJ_CQ);

	if (ret != 0)
		return ret;
	if (shown.cqe_size != sizeof(*cqe) && shown.cqe_size != 2 * sizeof(*cqe))
		return mlx5_rdma_refuse_layout(dev, "a CQ");
	cqe = RTE_PTR_ADD(shown.buf, shown.cqe_size - sizeof(*cqe));
	cq->first = cqe;
	cq->next = cqe;
	for (uint32_t i = 0; i < shown.cqe_cnt; i++, cqe = RTE_PTR_ADD(cqe, shown.cqe_size))
		cqe->op_own = MLX5_CQE_INVALID << MLX5_RDMA_CQE_OPCODE_SHIFT | MLX5_CQE_OWNER_MASK;
	cq->end = cqe;
	cq->stride = shown.cqe_size;
	cq->number = shown.cqn;
	cq->doorbell_record = shown.dbrec;
	cq->uar = shown.cq_uar;
	return 0;
}

int
mlx5_rdma_sq_take(struct mlx5_rdma_sq *sq, struct verbs_worker *owner, struct ibv_qp *made,
		  const struct ibv_pd *parent, uint32_t nb_blocks, struct mlx5dv_qp *shown)
{
	bool uses_blueflame = container_of(owner, struct mlx5_rdma_worker, base)->uses_blueflame;
	struct mlx5dv_obj objects = {.qp = {made, shown}};
	const struct verbs_dev *dev = owner->dev;
	int ret;

	if (parent == NULL && owner->td != NULL)
		return VERBS_REFUSE(ENOMEM, dev->base.name, "cannot put a QP in its thread domain");
	ret = mlx5_rdma_show(dev, &objects, MLX5DV_OBJ_QP);
	if (ret != 0)
		return ret;
	if (shown->sq.stride != MLX5_SEND_WQE_BB || shown->sq.wqe_cnt > MAX_SQ_BLOCKS ||
	    !rte_is_power_of_2(shown->sq.wqe_cnt) || shown->sq.wqe_cnt < nb_blocks)
		return mlx5_rdma_refuse_layout(
			dev, made->qp_type == IBV_QPT_RAW_PACKET ? "a raw QP" : "a QP");
	*sq = (struct mlx5_rdma_sq){
		.first = shown->sq.buf,
		.end = RTE_PTR_ADD(shown->sq.buf, (size_t)shown->sq.wqe_cnt * MLX5_SEND_WQE_BB),
		.block_mask = shown->sq.wqe_cnt - 1,
		.blueflame_size = uses_blueflame ? shown->bf.size : 0,
		.doorbell_register = shown->bf.reg,
		.doorbell_record = &shown->dbrec[MLX5_SND_DBR],
	};
	return 0;
}
