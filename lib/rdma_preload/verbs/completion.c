/* SPDX-License-Identifier: BSD-3-Clause */

/* Taking completions from a CQ's parts. */

#include "verbs/verbs.h"

#define BURST 32

/* Move all completions to the start of the stash. Those that find no memory stay where they are. */
static void
stash_all(struct preload_cq_part *part)
{
	uint16_t count;

	part->stash_end -= part->stash_first;
	if (part->stash_first != 0)
		memmove(part->stash, part->stash + part->stash_first,
			part->stash_end * sizeof(*part->stash));
	part->stash_first = 0;
	do {
		if (part->stash_size - part->stash_end < BURST) {
			const uint32_t size = 2 * part->stash_size + BURST;
			void *larger = reallocarray(part->stash, size, sizeof(*part->stash));

			if (larger == NULL)
				return;
			part->stash = larger;
			part->stash_size = size;
		}
		count = rte_rdma_cq_poll(part->rte, part->stash + part->stash_end, BURST);
		part->stash_end += count;
	} while (count == BURST);
}

bool
preload_cq_holds(struct preload_cq_part *part, uint32_t qp_num, uint8_t status)
{
	stash_all(part);
	for (uint32_t i = 0; i < part->stash_end; i++)
		if (part->stash[i].qp_num == qp_num && part->stash[i].status == status)
			return true;
	return false;
}

/* NULL unless the completion has a receipt. */
static struct preload_receipts *
receipts_of(const struct rte_rdma_completion *completion)
{
	const struct preload_qp *qp = completion->qp_user;

	return completion->opcode >= RTE_RDMA_OP_RECV ? qp->receipts : NULL;
}

void
preload_cq_purge(struct preload_cq_part *part, uint32_t qp_num)
{
	uint32_t nb_kept = 0;

	stash_all(part);
	for (uint32_t i = 0; i < part->stash_end; i++)
		if (part->stash[i].qp_num != qp_num)
			part->stash[nb_kept++] = part->stash[i];
		else if (receipts_of(&part->stash[i]) != NULL)
			preload_receipt_void(receipts_of(&part->stash[i]), part->stash[i].user);
	part->stash_end = nb_kept;
}

uint32_t
preload_cq_count(struct preload_cq_part *part)
{
	stash_all(part);
	return part->stash_end;
}

static enum ibv_wc_status
status_of(uint8_t status)
{
	static const uint8_t statuses[] = {
		[RTE_RDMA_SUCCESS] = IBV_WC_SUCCESS,
		[RTE_RDMA_FLUSHED] = IBV_WC_WR_FLUSH_ERR,
		[RTE_RDMA_LOCAL_LENGTH_ERROR] = IBV_WC_LOC_LEN_ERR,
		[RTE_RDMA_LOCAL_PROTECTION_ERROR] = IBV_WC_LOC_PROT_ERR,
		[RTE_RDMA_REMOTE_ACCESS_ERROR] = IBV_WC_REM_ACCESS_ERR,
		[RTE_RDMA_REMOTE_INVALID_REQUEST] = IBV_WC_REM_INV_REQ_ERR,
		[RTE_RDMA_REMOTE_OPERATION_ERROR] = IBV_WC_REM_OP_ERR,
		[RTE_RDMA_RETRY_EXCEEDED] = IBV_WC_RETRY_EXC_ERR,
		[RTE_RDMA_RNR_RETRY_EXCEEDED] = IBV_WC_RNR_RETRY_EXC_ERR,
		[RTE_RDMA_BAD_RESPONSE] = IBV_WC_BAD_RESP_ERR,
		[RTE_RDMA_MTU_MISMATCH] = IBV_WC_LOC_QP_OP_ERR,
		[RTE_RDMA_WINDOW_ERROR] = IBV_WC_MW_BIND_ERR,
	};

	return status < RTE_DIM(statuses) ? statuses[status] : IBV_WC_GENERAL_ERR;
}

static void
convert(const struct rte_rdma_completion *from, struct ibv_wc *to)
{
	static const uint8_t opcodes[UINT8_MAX + 1] = {
		[RTE_RDMA_OP_SEND] = IBV_WC_SEND,
		[RTE_RDMA_OP_WRITE] = IBV_WC_RDMA_WRITE,
		[RTE_RDMA_OP_READ] = IBV_WC_RDMA_READ,
		[RTE_RDMA_OP_FETCH_ADD] = IBV_WC_FETCH_ADD,
		[RTE_RDMA_OP_COMPARE_SWAP] = IBV_WC_COMP_SWAP,
		[RTE_RDMA_OP_BIND] = IBV_WC_BIND_MW,
		[RTE_RDMA_OP_INVALIDATE] = IBV_WC_LOCAL_INV,
		[RTE_RDMA_OP_RECV] = IBV_WC_RECV,
		[RTE_RDMA_OP_RECV_WRITE] = IBV_WC_RECV_RDMA_WITH_IMM,
	};
	struct preload_receipts *receipts = receipts_of(from);

	*to = (struct ibv_wc){
		.wr_id = from->user,
		.status = status_of(from->status),
		.opcode = opcodes[from->opcode],
		.vendor_err = from->status,
		.byte_len = from->length,
		.qp_num = from->qp_num,
		.src_qp = from->source_qp_num,
	};
	if ((from->flags & RTE_RDMA_COMPLETION_F_GRH) != 0)
		to->wc_flags |= IBV_WC_GRH;
	if ((from->flags & RTE_RDMA_COMPLETION_F_IMM) != 0) {
		to->wc_flags |= IBV_WC_WITH_IMM;
		to->imm_data = htonl(from->imm);
	} else if ((from->flags & RTE_RDMA_COMPLETION_F_INVALIDATED) != 0) {
		to->wc_flags |= IBV_WC_WITH_INV;
		to->invalidated_rkey = from->invalidated_rkey;
	}
	if (receipts != NULL)
		preload_receipt_redeem(receipts, to);
	else if (unlikely(from->status != RTE_RDMA_SUCCESS))
		preload_failure_report(from->qp_user, to);
}

static int
take(struct preload_cq_part *part, int room, struct ibv_wc *wcs)
{
	struct rte_rdma_completion burst[BURST];
	uint16_t nb_polled = BURST;
	int count = 0;

	while (count < room && part->stash_first != part->stash_end)
		convert(&part->stash[part->stash_first++], &wcs[count++]);
	while (count < room && nb_polled == BURST) {
		nb_polled =
			rte_rdma_cq_poll(part->rte, burst, (uint16_t)RTE_MIN(room - count, BURST));
		for (uint16_t i = 0; i < nb_polled; i++)
			convert(&burst[i], &wcs[count++]);
	}
	return count;
}

static int
poll_part(struct preload_cq_part *part, int room, struct ibv_wc *wcs)
{
	int count;

	PRELOAD_LOCK_LANE(part->lane, -EPERM);
	if (!preload_is_open(part->cq->verbs.context))
		return -EPERM;
	count = take(part, room, wcs);
	if (count != 0)
		return count;
	preload_lane_await(part->lane);
	return take(part, room, wcs);
}

/* The parts take turns at coming first. */
int
preload_cq_poll(struct ibv_cq *cq, int room, struct ibv_wc *wcs)
{
	struct preload_cq *ours = PRELOAD_OF(cq, cq);
	const unsigned int nb_parts = __atomic_load_n(&ours->nb_parts, __ATOMIC_ACQUIRE);
	unsigned int index = 0;
	int total = 0;

	if (unlikely(nb_parts == 0)) {
		PRELOAD_LOCK_OPEN(cq->context, -EPERM);
		return 0;
	}
	if (unlikely(nb_parts != 1))
		index = __atomic_fetch_add(&ours->turn, 1, __ATOMIC_RELAXED) % nb_parts;
	for (unsigned int i = 0; i < nb_parts && total < room; i++) {
		const int count = poll_part(ours->parts[index], room - total, wcs + total);

		if (unlikely(count < 0))
			return count;
		total += count;
		index = index + 1 < nb_parts ? index + 1 : 0;
	}
	if (total == 0)
		preload_lanes_tend(ours->parts[0]->lane);
	return total;
}
