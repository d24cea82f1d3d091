/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes any CQE, into the CQ's ring of completions; and asks for notifications. */

#include "mlx5_confirm.h"
#include "mlx5_cqe.h"

#define GRH_MASK (3U << 28) /* In the word with the sender's QP number. */
#define ARM_SEQUENCE_SHIFT 28
#define ARM_SEQUENCE_MASK 3U

static enum rte_rdma_status
status_of(uint8_t syndrome)
{
	static const uint8_t known[] = {
		[MLX5_CQE_SYNDROME_WR_FLUSH_ERR] = RTE_RDMA_FLUSHED,
		[MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR] = RTE_RDMA_LOCAL_LENGTH_ERROR,
		[MLX5_CQE_SYNDROME_LOCAL_PROT_ERR] = RTE_RDMA_LOCAL_PROTECTION_ERROR,
		[MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR] = RTE_RDMA_LOCAL_PROTECTION_ERROR,
		[MLX5_CQE_SYNDROME_MW_BIND_ERR] = RTE_RDMA_WINDOW_ERROR,
		[MLX5_CQE_SYNDROME_BAD_RESP_ERR] = RTE_RDMA_BAD_RESPONSE,
		[MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR] = RTE_RDMA_REMOTE_INVALID_REQUEST,
		[MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR] = RTE_RDMA_REMOTE_ACCESS_ERROR,
		[MLX5_CQE_SYNDROME_REMOTE_OP_ERR] = RTE_RDMA_REMOTE_OPERATION_ERROR,
		[MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR] = RTE_RDMA_RETRY_EXCEEDED,
		[MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR] = RTE_RDMA_RNR_RETRY_EXCEEDED,
	};

	return syndrome < RTE_DIM(known) && known[syndrome] != 0 ? known[syndrome] :
								   RTE_RDMA_DEVICE_ERROR;
}

/* The vendor's syndrome is what its support asks for. */
static enum rte_rdma_status
failure_of(const struct verbs_qp *qp, const struct mlx5_cqe64 *cqe)
{
	const uint8_t *bytes = (const uint8_t *)cqe;
	uint8_t syndrome = bytes[offsetof(struct mlx5_err_cqe, syndrome)];
	enum rte_rdma_status status = status_of(syndrome);

	if (status != RTE_RDMA_FLUSHED)
		VERBS_LOG(INFO, qp->base.pd->dev->name,
			  "QP %#x: %s; syndrome %#x, vendor syndrome %#x", qp->base.qp_num,
			  rte_rdma_status_name(status), syndrome,
			  bytes[offsetof(struct mlx5_err_cqe, vendor_err_synd)]);
	return status;
}

/*
 * Copy out the data that came with an entry: up to 32 bytes lie at its start, and up to 64 in the
 * first half of a 128-byte entry. Returns whether it fitted.
 */
static bool
scatter_inline(const struct mlx5_cqe64 *cqe, uint32_t length, struct verbs_list list)
{
	const bool is_short = (cqe->op_own & MLX5_INLINE_SCATTER_32) != 0;
	const uint8_t *data = (const uint8_t *)(is_short ? cqe : cqe - 1);

	if (unlikely(length > (is_short ? sizeof(*cqe) / 2 : sizeof(*cqe))))
		return false;
	for (uint32_t i = 0; i < list.count && length != 0; i++) {
		uint32_t part = RTE_MIN(length, list.sges[i].length);

		memcpy((void *)(uintptr_t)list.sges[i].addr, data, part);
		data += part;
		length -= part;
	}
	return length == 0;
}

void
mlx5_rdma_arrival_read(const struct verbs_qp *qp, uint32_t index, const struct mlx5_cqe64 *cqe,
		       struct rte_rdma_completion *arrival)
{
	const uint8_t opcode = cqe->op_own >> MLX5_RDMA_CQE_OPCODE_SHIFT;
	const uint32_t length = rte_be_to_cpu_32(cqe->byte_cnt);

	arrival->opcode =
		opcode == MLX5_CQE_RESP_WR_IMM ? RTE_RDMA_OP_RECV_WRITE : RTE_RDMA_OP_RECV;
	if ((cqe->op_own & MLX5_RDMA_CQE_HAS_DATA) != 0 && opcode != MLX5_CQE_RESP_WR_IMM &&
	    !scatter_inline(cqe, length, verbs_list_at(&qp->rq->queue, index))) {
		arrival->status = RTE_RDMA_LOCAL_LENGTH_ERROR;
		arrival->length = 0;
		return;
	}
	arrival->length = length;
	if (opcode != MLX5_CQE_RESP_SEND) {
		arrival->imm = rte_be_to_cpu_32(cqe->imm_inval_pkey);
		arrival->flags = opcode == MLX5_CQE_RESP_SEND_INV ?
					 RTE_RDMA_COMPLETION_F_INVALIDATED :
					 RTE_RDMA_COMPLETION_F_IMM;
	}
	if ((cqe->op_own & MLX5_RDMA_CQE_SOLICITED) != 0)
		arrival->flags |= RTE_RDMA_COMPLETION_F_SOLICITED;
	if (likely(qp->base.type == RTE_RDMA_QP_RC))
		return;
	if (qp->base.type == RTE_RDMA_QP_UC) {
		arrival->flags |= RTE_RDMA_COMPLETION_F_GAP;
		arrival->lost_packets = 1;
	} else {
		uint32_t sender = rte_be_to_cpu_32(cqe->flags_rqpn);

		arrival->source_qp_num = sender & RTE_RDMA_PMD_QP_NUM_MAX;
		if ((sender & GRH_MASK) != 0)
			arrival->flags |= RTE_RDMA_COMPLETION_F_GRH;
	}
}

/* In these two, a request that we have flushed ourselves is gone, and its buffer is not ours. */

static void
take_recv(struct verbs_qp *qp, const struct mlx5_cqe64 *cqe, bool failed)
{
	struct rte_rdma_completion arrival = {.opcode = RTE_RDMA_OP_RECV};
	uint32_t index = mlx5_rdma_cqe_recv_index(qp->rq, cqe);

	if (unlikely(!verbs_rq_awaits(qp->rq, index)))
		return;
	if (unlikely(failed))
		arrival.status = failure_of(qp, cqe);
	else
		mlx5_rdma_arrival_read(qp, index, cqe, &arrival);
	if ((qp->base.flags & RTE_RDMA_QP_F_TIMESTAMP) != 0 && arrival.status == RTE_RDMA_SUCCESS)
		verbs_arrival_stamp(&arrival, qp, rte_be_to_cpu_64(cqe->timestamp));
	verbs_recv_complete(qp, index, &arrival);
}

static void
take_send(struct verbs_qp *qp, const struct mlx5_cqe64 *cqe, bool failed)
{
	const uint16_t position = rte_be_to_cpu_16(cqe->wqe_counter);
	enum rte_rdma_status status = RTE_RDMA_SUCCESS;
	const struct verbs_queue *sq = &qp->sq;
	uint32_t index = sq->retired;

	while (index != sq->posted && verbs_record_at(sq, index)->position != position)
		index++;
	if (unlikely(failed))
		status = failure_of(qp, cqe);
	if (unlikely(index == sq->posted)) {
		if (mlx5_rdma_qp_of(qp)->confirm.awaits_nop)
			mlx5_rdma_confirm_complete(mlx5_rdma_qp_of(qp), status);
		else
			verbs_probe_complete(qp, status);
		return;
	}
	if (!failed && (cqe->op_own & MLX5_RDMA_CQE_HAS_DATA) != 0 &&
	    !scatter_inline(cqe, verbs_record_at(sq, index)->length, verbs_list_at(sq, index)))
		status = RTE_RDMA_LOCAL_LENGTH_ERROR;
	verbs_send_complete(qp, index, status);
}

static void
take(const struct mlx5_rdma_cq *cq, const struct mlx5_cqe64 *cqe)
{
	const uint8_t opcode = cqe->op_own >> MLX5_RDMA_CQE_OPCODE_SHIFT;
	struct verbs_qp *qp = mlx5_rdma_cqe_qp(cq->base.owner->notice.worker, cqe);

	if (unlikely(qp == NULL))
		return;
	if (opcode == MLX5_CQE_REQ || opcode == MLX5_CQE_REQ_ERR)
		take_send(qp, cqe, opcode == MLX5_CQE_REQ_ERR);
	else if (opcode <= MLX5_CQE_RESP_SEND_INV || opcode == MLX5_CQE_RESP_ERR)
		take_recv(qp, cqe, opcode == MLX5_CQE_RESP_ERR);
}

uint32_t
mlx5_rdma_reap(struct verbs_hw_cq *hw_cq, uint32_t limit)
{
	struct mlx5_rdma_cq *cq = mlx5_rdma_cq_of(hw_cq);
	uint32_t count = 0;

	for (; count < limit && mlx5_rdma_kind_is_new(mlx5_rdma_cq_next_kind(cq)); count++) {
		mlx5_rdma_read_barrier();
		take(cq, cq->next);
		mlx5_rdma_cq_step(cq);
	}
	if (count != 0)
		mlx5_rdma_cq_publish(cq);
	return count;
}

/* The request carries the number of notifications read, so the NIC can tell a repeat from news. */
void
mlx5_rdma_arm(struct verbs_hw_cq *hw_cq, bool solicited_only)
{
	struct mlx5_rdma_cq *cq = mlx5_rdma_cq_of(hw_cq);
	volatile rte_be32_t *record = &cq->doorbell_record[MLX5_RDMA_CQ_ARMED];
	uint32_t sequence =
		__atomic_load_n(&hw_cq->nb_events, __ATOMIC_RELAXED) & ARM_SEQUENCE_MASK;
	uint32_t request = sequence << ARM_SEQUENCE_SHIFT |
			   (solicited_only ? MLX5_CQ_DB_REQ_NOT_SOL : MLX5_CQ_DB_REQ_NOT) |
			   (cq->consumed & MLX5_RDMA_CQ_INDEX_MASK);

	*record = rte_cpu_to_be_32(request);
	mlx5_rdma_uar_barrier();
	mlx5_rdma_uar_store(RTE_PTR_ADD(cq->uar, MLX5_CQ_DOORBELL),
			    rte_cpu_to_be_64((uint64_t)request << 32 | cq->number));
	mlx5_rdma_uar_barrier();
}
