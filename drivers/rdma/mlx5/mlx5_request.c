/* SPDX-License-Identifier: BSD-3-Clause */

/* Writes the WQE of any send request. */

#include "mlx5_wqe.h"

#define VECTOR_SEGMENTS (sizeof(struct mlx5_wqe_av) / MLX5_RDMA_SEGMENT_SIZE)

static uint32_t
control_flags(uint16_t flags)
{
	return ((flags & RTE_RDMA_WR_F_SIGNAL) != 0 ? MLX5_WQE_CTRL_CQ_UPDATE : 0) |
	       ((flags & RTE_RDMA_WR_F_FENCE) != 0 ? MLX5_WQE_CTRL_FENCE : 0) |
	       ((flags & RTE_RDMA_WR_F_SOLICITED) != 0 ? MLX5_WQE_CTRL_SOLICITED : 0);
}

static uint32_t
opcode_of(const struct rte_rdma_send_wr *wr)
{
	bool has_imm = (wr->flags & RTE_RDMA_WR_F_IMM) != 0;

	switch (wr->opcode) {
	case RTE_RDMA_OP_SEND:
		if ((wr->flags & RTE_RDMA_WR_F_INVALIDATE) != 0)
			return MLX5_OPCODE_SEND_INVAL;
		return has_imm ? MLX5_OPCODE_SEND_IMM : MLX5_OPCODE_SEND;
	case RTE_RDMA_OP_WRITE:
		return has_imm ? MLX5_OPCODE_RDMA_WRITE_IMM : MLX5_OPCODE_RDMA_WRITE;
	case RTE_RDMA_OP_READ:
		return MLX5_OPCODE_RDMA_READ;
	case RTE_RDMA_OP_FETCH_ADD:
		return MLX5_OPCODE_ATOMIC_FA;
	case RTE_RDMA_OP_COMPARE_SWAP:
		return MLX5_OPCODE_ATOMIC_CS;
	default:
		return MLX5_OPCODE_UMR;
	}
}

static void
add_destination(struct mlx5_rdma_wqe *wqe, const struct verbs_qp *qp,
		const struct rte_rdma_send_wr *wr)
{
	struct mlx5_wqe_av vector = container_of(wr->ah, struct mlx5_rdma_ah, base.base)->vector;

	vector.key.qkey.qkey = rte_cpu_to_be_32(verbs_qkey_of(qp, wr));
	vector.dqp_dct = rte_cpu_to_be_32(wr->remote_qp_num | MLX5_EXTENDED_UD_AV);
	mlx5_rdma_wqe_add_struct(wqe, &vector, sizeof(vector));
}

static void
add_operands(struct mlx5_rdma_wqe *wqe, const struct rte_rdma_send_wr *wr)
{
	const struct mlx5_wqe_atomic_seg operands = {
		.swap_add = rte_cpu_to_be_64(wr->operand),
		.compare =
			wr->opcode == RTE_RDMA_OP_COMPARE_SWAP ? rte_cpu_to_be_64(wr->compare) : 0,
	};

	mlx5_rdma_wqe_add_struct(wqe, &operands, sizeof(operands));
}

/* What stands between the control segment and the data. Returns the word for immediate data. */
static uint32_t
add_operation(struct mlx5_rdma_wqe *wqe, const struct verbs_qp *qp,
	      const struct rte_rdma_send_wr *wr)
{
	if (rte_rdma_pmd_op_has(wr->opcode, RTE_RDMA_PMD_OP_WINDOW))
		return mlx5_rdma_wqe_add_window(wqe, qp->base.qp_num, wr);
	if (qp->base.type == RTE_RDMA_QP_UD)
		add_destination(wqe, qp, wr);
	else if (wr->opcode != RTE_RDMA_OP_SEND)
		mlx5_rdma_wqe_add(wqe, mlx5_rdma_remote_segment(wr));
	if (rte_rdma_pmd_op_has(wr->opcode, RTE_RDMA_PMD_OP_ATOMIC))
		add_operands(wqe, wr);
	if ((wr->flags & RTE_RDMA_WR_F_INVALIDATE) != 0)
		return wr->rkey;
	return (wr->flags & RTE_RDMA_WR_F_IMM) != 0 ? wr->imm : 0;
}

void
mlx5_rdma_wqe_write(struct mlx5_rdma_qp *qp, const struct rte_rdma_send_wr *wr)
{
	const struct verbs_queue *records = &qp->base.sq;
	struct verbs_record *record = verbs_record_at(records, records->taken - 1);
	struct verbs_list list = verbs_list_at(records, records->taken - 1);
	struct verbs_recipe *recipe = verbs_recipe_learn(&qp->base, wr, list.count);
	struct mlx5_rdma_wqe wqe = mlx5_rdma_wqe_open(&qp->sq);
	verbs_code control = {
		opcode_of(wr),
		qp->base.base.qp_num << MLX5_RDMA_CONTROL_SHIFT,
		control_flags(record->flags),
	};

	/* A recipe's last word is a mask for each request's immediate data. */
	if (recipe != NULL) {
		recipe->code = control;
		recipe->code[MLX5_RDMA_CONTROL_IMM] =
			(wr->flags & RTE_RDMA_WR_F_IMM) != 0 ? UINT32_MAX : 0;
	}
	if ((wr->flags & RTE_RDMA_WR_F_FENCE) == 0)
		control[MLX5_RDMA_CONTROL_FLAGS] |= qp->sq.next_fence;
	qp->sq.next_fence = rte_rdma_pmd_op_has(wr->opcode, RTE_RDMA_PMD_OP_WINDOW) ?
				    MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE :
				    0;
	control[MLX5_RDMA_CONTROL_IMM] = add_operation(&wqe, &qp->base, wr);
	if ((wr->flags & RTE_RDMA_WR_F_INLINE) == 0) {
		for (uint32_t i = 0; i < list.count; i++)
			mlx5_rdma_wqe_add(&wqe, mlx5_rdma_data_segment_of(&list.sges[i]));
	} else if (record->length != 0) {
		mlx5_rdma_wqe_add_inline(&wqe, list, record->length);
	}
	mlx5_rdma_wqe_close(&wqe, control, record);
}

uint32_t
mlx5_rdma_wqe_max_blocks(const struct verbs_qp *qp)
{
	uint32_t inline_segments =
		(uint32_t)RTE_ALIGN_CEIL(sizeof(rte_be32_t) + qp->base.max_inline,
					 MLX5_RDMA_SEGMENT_SIZE) /
		MLX5_RDMA_SEGMENT_SIZE;
	uint32_t data_segments = RTE_MAX(inline_segments, (uint32_t)qp->sq.max_sges);

	if (qp->base.type == RTE_RDMA_QP_UD)
		return mlx5_rdma_blocks_of(1 + VECTOR_SEGMENTS + data_segments);
	/* Control, remote address and operands. */
	return mlx5_rdma_blocks_of(RTE_MAX(3 + data_segments, MLX5_RDMA_BIND_SEGMENTS));
}
