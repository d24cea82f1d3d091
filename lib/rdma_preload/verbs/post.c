/* SPDX-License-Identifier: BSD-3-Clause */

/* Posting requests. */

#include <rte_rdmadev_pmd_opcode.h>

#include "verbs/verbs.h"

#define KEY_TAG_MASK 0xffU
#define MAX_QP_NUM 0xffffffU
#define ATOMIC_SIZE 8U
#define KNOWN_FLAGS (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE)

/* A request for the device, and what it points to. */
struct send {
	struct rte_rdma_send_wr wr;
	union {
		struct rte_rdma_sge pieces[PRELOAD_MAX_SGE];
		struct rte_rdma_bind bind;
	};
};

static int
post_error(void)
{
	return rte_errno == ENOSPC ? ENOMEM : EINVAL;
}

/* `pd` is NULL for inline data, which goes by its address and has no key. */
static int
convert_pieces(const struct ibv_pd *pd, const struct ibv_sge *from, int count, uint32_t most,
	       struct rte_rdma_sge *to)
{
	if ((uint32_t)count > most)
		return EINVAL;
	for (int i = 0; i < count; i++) {
		if (pd == NULL)
			to[i] = (struct rte_rdma_sge){(void *)(uintptr_t)from[i].addr,
						      from[i].length};
		else if (from[i].lkey != 0 || from[i].length == 0)
			to[i] = (struct rte_rdma_sge){
				preload_pd_locate((const struct preload_pd *)pd, &from[i]),
				from[i].length, from[i].lkey};
		else
			return EINVAL;
	}
	return 0;
}

static bool
can_bind(const struct ibv_pd *pd, const struct ibv_mw *mw, const struct ibv_mw_bind_info *info)
{
	const unsigned int changes = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
	const unsigned int needed =
		IBV_ACCESS_MW_BIND |
		((info->mw_access_flags & changes) != 0 ? IBV_ACCESS_LOCAL_WRITE : 0);
	const struct preload_mr *mr = PRELOAD_OF(mr, info->mr);

	if (mw == NULL || mw->pd != pd ||
	    (mw->type == IBV_MW_TYPE_1 && (info->mw_access_flags & IBV_ACCESS_ZERO_BASED) != 0))
		return false;
	if (info->length == 0)
		return mw->type == IBV_MW_TYPE_1;
	return mr != NULL && mr->verbs.pd == pd && (mr->access & needed) == needed &&
	       info->length <= mr->verbs.length &&
	       info->addr - mr->iova <= mr->verbs.length - info->length;
}

static int
convert_bind(const struct ibv_pd *pd, const struct ibv_send_wr *from, struct send *to)
{
	const struct ibv_mw_bind_info *info = &from->bind_mw.bind_info;
	const struct preload_mw *mw = PRELOAD_OF(mw, from->bind_mw.mw);
	const struct preload_mr *mr = info->length != 0 ? PRELOAD_OF(mr, info->mr) : NULL;

	if (!can_bind(pd, from->bind_mw.mw, info))
		return EINVAL;
	to->bind = (struct rte_rdma_bind){
		.mw = mw->rte,
		.mr = mr != NULL ? mr->rte : NULL,
		.offset = mr != NULL ? info->addr - mr->iova : 0,
		.length = info->length,
		.access = info->mw_access_flags & PRELOAD_ACCESS_REMOTE,
		.rkey = (mw->verbs.rkey & ~KEY_TAG_MASK) | (from->bind_mw.rkey & KEY_TAG_MASK),
		.flags = (info->mw_access_flags & IBV_ACCESS_ZERO_BASED) != 0 ?
				 RTE_RDMA_BIND_F_ZERO_BASED :
				 0,
	};
	to->wr.bind = &to->bind;
	return 0;
}

static int
convert_operation(const struct ibv_send_wr *from, struct rte_rdma_send_wr *to)
{
	static const struct {
		uint8_t opcode;
		uint16_t flags;
	} operations[] = {
		[IBV_WR_RDMA_WRITE] = {RTE_RDMA_OP_WRITE},
		[IBV_WR_RDMA_WRITE_WITH_IMM] = {RTE_RDMA_OP_WRITE, RTE_RDMA_WR_F_IMM},
		[IBV_WR_SEND] = {RTE_RDMA_OP_SEND},
		[IBV_WR_SEND_WITH_IMM] = {RTE_RDMA_OP_SEND, RTE_RDMA_WR_F_IMM},
		[IBV_WR_RDMA_READ] = {RTE_RDMA_OP_READ},
		[IBV_WR_ATOMIC_CMP_AND_SWP] = {RTE_RDMA_OP_COMPARE_SWAP},
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = {RTE_RDMA_OP_FETCH_ADD},
		[IBV_WR_LOCAL_INV] = {RTE_RDMA_OP_INVALIDATE},
		[IBV_WR_BIND_MW] = {RTE_RDMA_OP_BIND},
		[IBV_WR_SEND_WITH_INV] = {RTE_RDMA_OP_SEND, RTE_RDMA_WR_F_INVALIDATE},
	};
	const unsigned int flags = from->send_flags;

	if ((size_t)from->opcode >= RTE_DIM(operations) || (flags & ~KNOWN_FLAGS) != 0)
		return EOPNOTSUPP;
	*to = (struct rte_rdma_send_wr){
		.user = from->wr_id,
		.opcode = operations[from->opcode].opcode,
		.flags = operations[from->opcode].flags |
			 ((flags & IBV_SEND_SIGNALED) != 0 ? RTE_RDMA_WR_F_SIGNAL : 0) |
			 ((flags & IBV_SEND_FENCE) != 0 ? RTE_RDMA_WR_F_FENCE : 0),
	};
	/* Providers ignore these two where they mean nothing. */
	if (rte_rdma_pmd_op_has(to->opcode, RTE_RDMA_PMD_OP_PUSHES))
		to->flags |= ((flags & IBV_SEND_INLINE) != 0 ? RTE_RDMA_WR_F_INLINE : 0) |
			     ((flags & IBV_SEND_SOLICITED) != 0 ? RTE_RDMA_WR_F_SOLICITED : 0);
	if ((to->flags & RTE_RDMA_WR_F_IMM) != 0)
		to->imm = ntohl(from->imm_data);
	return 0;
}

static int
convert_target(const struct ibv_qp *qp, const struct ibv_send_wr *from, struct rte_rdma_send_wr *to)
{
	const bool swaps = to->opcode == RTE_RDMA_OP_COMPARE_SWAP;

	if (qp->qp_type != IBV_QPT_RC &&
	    (rte_rdma_pmd_op_has(to->opcode, RTE_RDMA_PMD_OP_FETCHES) ||
	     from->opcode == IBV_WR_SEND_WITH_INV))
		return EINVAL;
	if (qp->qp_type == IBV_QPT_UD) {
		if (to->opcode != RTE_RDMA_OP_SEND || from->wr.ud.ah == NULL ||
		    from->wr.ud.ah->pd != qp->pd || from->wr.ud.remote_qpn > MAX_QP_NUM)
			return EINVAL;
		to->ah = PRELOAD_OF(ah, from->wr.ud.ah)->rte;
		to->remote_qp_num = from->wr.ud.remote_qpn;
		to->remote_qkey = from->wr.ud.remote_qkey;
	} else if (to->opcode == RTE_RDMA_OP_WRITE || to->opcode == RTE_RDMA_OP_READ) {
		to->remote_addr = from->wr.rdma.remote_addr;
		to->rkey = from->wr.rdma.rkey;
	} else if (rte_rdma_pmd_op_has(to->opcode, RTE_RDMA_PMD_OP_ATOMIC)) {
		to->remote_addr = from->wr.atomic.remote_addr;
		to->rkey = from->wr.atomic.rkey;
		to->operand = swaps ? from->wr.atomic.swap : from->wr.atomic.compare_add;
		to->compare = swaps ? from->wr.atomic.compare_add : 0;
	} else if (from->opcode == IBV_WR_LOCAL_INV || from->opcode == IBV_WR_SEND_WITH_INV) {
		to->rkey = from->invalidate_rkey;
	}
	return 0;
}

static int
convert_buffer(const struct preload_qp *qp, const struct ibv_send_wr *from, struct send *to)
{
	const struct rte_rdma_info *info = &preload_engine.info;
	const bool is_inline = (to->wr.flags & RTE_RDMA_WR_F_INLINE) != 0;
	const bool is_atomic = rte_rdma_pmd_op_has(to->wr.opcode, RTE_RDMA_PMD_OP_ATOMIC);
	uint64_t length = 0;
	int error = convert_pieces(is_inline ? NULL : qp->verbs.pd, from->sg_list, from->num_sge,
				   qp->attr.cap.max_send_sge, to->pieces);

	if (error != 0)
		return error;
	for (int i = 0; i < from->num_sge; i++) {
		if (to->pieces[i].addr == NULL && to->pieces[i].length != 0)
			return EINVAL;
		length += to->pieces[i].length;
	}
	if (length > (qp->verbs.qp_type == IBV_QPT_UD ? info->max_mtu : info->max_msg_size) ||
	    (is_inline && length > qp->attr.cap.max_inline_data) ||
	    (is_atomic && length != ATOMIC_SIZE))
		return EINVAL;
	if (from->num_sge == 1) {
		to->wr.addr = to->pieces[0].addr;
		to->wr.length = to->pieces[0].length;
		to->wr.lkey = to->pieces[0].lkey;
	} else if (from->num_sge > 1) {
		to->wr.sges = to->pieces;
		to->wr.nb_sges = (uint8_t)from->num_sge;
	}
	return 0;
}

/* It refuses what the device would, so that a batch can be checked before any of it is posted. */
static int
convert_send(const struct preload_qp *qp, const struct ibv_send_wr *from, struct send *to)
{
	int error = convert_operation(from, &to->wr);

	if (error == 0)
		error = convert_target(&qp->verbs, from, &to->wr);
	if (error != 0 || to->wr.opcode == RTE_RDMA_OP_INVALIDATE)
		return error;
	return to->wr.opcode == RTE_RDMA_OP_BIND ? convert_bind(qp->verbs.pd, from, to) :
						   convert_buffer(qp, from, to);
}

static int
post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	const struct preload_qp *ours = PRELOAD_OF(qp, qp);
	struct send send;
	int error = 0;

	PRELOAD_LOCK_OPEN(qp->context, (*bad_wr = wr, EPERM));
	for (; wr != NULL && error == 0; wr = wr->next) {
		error = convert_send(ours, wr, &send);
		if (error == 0 && rte_rdma_post_send(ours->rte, &send.wr, 1) == 0)
			error = post_error();
		if (error != 0)
			*bad_wr = wr;
	}
	/* It stands for the doorbell. */
	preload_progress();
	return error != 0 ? errno = error : 0;
}

int
preload_post_batch(struct preload_qp *qp, struct ibv_send_wr *wrs, uint32_t count)
{
	struct ibv_send_wr *refused;
	struct send send;
	int error = 0;

	if (count > 1 && preload_qp_queued_sends(qp) + count > qp->attr.cap.max_send_wr)
		return ENOMEM;
	for (const struct ibv_send_wr *wr = wrs->next; wr != NULL && error == 0; wr = wr->next)
		error = convert_send(qp, wr, &send);
	return error != 0 ? error : post_send(&qp->verbs, wrs, &refused);
}

/* To the QP, or else the SRQ. */
static int
post_receives(const struct preload_qp *qp, const struct preload_srq *srq, struct ibv_recv_wr *wr,
	      struct ibv_recv_wr **bad_wr)
{
	const struct ibv_pd *pd = qp != NULL ? qp->verbs.pd : srq->verbs.pd;
	struct rte_rdma_sge pieces[PRELOAD_MAX_SGE];
	int error = 0;

	for (; wr != NULL && error == 0; wr = wr->next) {
		const struct rte_rdma_recv_wr ours = {
			.user = wr->wr_id,
			.sges = wr->num_sge != 0 ? pieces : NULL,
			.nb_sges = (uint8_t)wr->num_sge,
		};

		error = convert_pieces(pd, wr->sg_list, wr->num_sge, PRELOAD_MAX_SGE, pieces);
		if (error == 0 && (qp != NULL ? rte_rdma_post_recv(qp->rte, &ours, 1) :
						rte_rdma_srq_queue(srq->rte, &ours, 1)) == 0)
			error = post_error();
		if (error != 0)
			*bad_wr = wr;
	}
	return error != 0 ? errno = error : 0;
}

static int
post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	PRELOAD_LOCK_OPEN(qp->context, (*bad_wr = wr, EPERM));
	return post_receives(PRELOAD_OF(qp, qp), NULL, wr, bad_wr);
}

static int
post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	int error;

	PRELOAD_LOCK_OPEN(srq->context, (*bad_wr = wr, EPERM));
	error = post_receives(NULL, PRELOAD_OF(srq, srq), wr, bad_wr);
	rte_rdma_srq_submit(PRELOAD_OF(srq, srq)->rte);
	return error;
}

void
preload_post_ops(struct verbs_context *ops)
{
	ops->context.ops.post_send = post_send;
	ops->context.ops.post_recv = post_recv;
	ops->context.ops.post_srq_recv = post_srq_recv;
}
