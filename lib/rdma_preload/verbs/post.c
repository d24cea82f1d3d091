/* SPDX-License-Identifier: BSD-3-Clause */

/* Posting requests. A list goes to the device in bursts, and so does a row of single posts. */

#include <rte_rdmadev_pmd_opcode.h>

#include "verbs/verbs.h"

#define UCX_NO_KEY 0xffU
#define KEY_TAG_MASK 0xffU
#define QP_NUM_MASK 0xffffffU

/* Requests for the device, and what they point to. */
struct burst {
	union {
		struct rte_rdma_send_wr sends[PRELOAD_BURST];
		struct rte_rdma_recv_wr receives[PRELOAD_BURST];
	};
	union extra {
		struct rte_rdma_sge pieces[PRELOAD_MAX_SGE];
		struct rte_rdma_bind bind;
	} extras[PRELOAD_BURST];
	/* Single posts to the QP of the last one gather here, for as long as nobody enters. */
	struct preload_qp *qp;
	uint16_t nb_gathered, room;
} __rte_cache_aligned;

/* They are too large for some threads' stacks. */
static struct burst bursts[PRELOAD_MAX_LANES];

/* `pd` is NULL for inline data, which goes by its address and has no key. */
static __rte_always_inline struct rte_rdma_sge
convert_piece(struct ibv_pd *pd, const struct ibv_sge *from)
{
	struct rte_rdma_sge piece = {(void *)(uintptr_t)from->addr, from->length};

	if (pd == NULL)
		return piece;
	if (unlikely(preload_pd_has_shifted_mrs(PRELOAD_OF(pd, pd))))
		piece.addr = preload_pd_locate(PRELOAD_OF(pd, pd), from);
	piece.lkey = from->lkey;
	/* The device would refuse these at once, where a NIC finds out when it uses them. */
	if (unlikely(piece.lkey == 0 || piece.addr == NULL))
		return preload_forbidden_piece(piece.length);
	return piece;
}

/* Sends and receives name their buffers alike. */
#define CONVERT_BUFFER(pd, from, to, extra) \
	do { \
		if (likely((from)->num_sge == 1)) { \
			const struct rte_rdma_sge piece = convert_piece(pd, (from)->sg_list); \
\
			(to)->addr = piece.addr; \
			(to)->length = piece.length; \
			(to)->lkey = piece.lkey; \
		} else if ((from)->num_sge != 0) { \
			for (int i = 0; i < (from)->num_sge; i++) \
				(extra)->pieces[i] = convert_piece(pd, &(from)->sg_list[i]); \
			(to)->sges = (extra)->pieces; \
			(to)->nb_sges = (uint8_t)(from)->num_sge; \
		} \
	} while (0)

/* An object of another domain may be of another device too, so the device is given none. */
static void
convert_bind(const struct ibv_pd *pd, const struct ibv_send_wr *from, struct rte_rdma_bind *to)
{
	const struct ibv_mw_bind_info *info = &from->bind_mw.bind_info;
	const struct preload_mw *mw = PRELOAD_OF(mw, from->bind_mw.mw);
	const struct preload_mr *mr = info->length != 0 ? PRELOAD_OF(mr, info->mr) : NULL;

	*to = (struct rte_rdma_bind){
		.length = info->length,
		.access = info->mw_access_flags & PRELOAD_ACCESS_REMOTE,
		.flags = (info->mw_access_flags & IBV_ACCESS_ZERO_BASED) != 0 ?
				 RTE_RDMA_BIND_F_ZERO_BASED :
				 0,
	};
	if (mw != NULL && mw->verbs.pd == pd) {
		to->mw = mw->rte;
		to->rkey = (rte_rdma_mw_rkey(mw->rte) & ~KEY_TAG_MASK) |
			   (from->bind_mw.rkey & KEY_TAG_MASK);
	}
	if (mr != NULL && mr->verbs.pd == pd) {
		to->mr = mr->rte;
		to->offset = info->addr - mr->iova;
	}
}

static __rte_always_inline void
convert_target(const struct ibv_qp *qp, const struct ibv_send_wr *from, struct rte_rdma_send_wr *to)
{
	const bool swaps = to->opcode == RTE_RDMA_OP_COMPARE_SWAP;

	if (to->opcode == RTE_RDMA_OP_WRITE || to->opcode == RTE_RDMA_OP_READ) {
		to->remote_addr = from->wr.rdma.remote_addr;
		to->rkey = from->wr.rdma.rkey;
	} else if (from->opcode == IBV_WR_LOCAL_INV || from->opcode == IBV_WR_SEND_WITH_INV) {
		to->rkey = from->invalidate_rkey;
	} else if (rte_rdma_pmd_op_has(to->opcode, RTE_RDMA_PMD_OP_ATOMIC)) {
		to->remote_addr = from->wr.atomic.remote_addr;
		to->rkey = from->wr.atomic.rkey;
		to->operand = swaps ? from->wr.atomic.swap : from->wr.atomic.compare_add;
		to->compare = swaps ? from->wr.atomic.compare_add : 0;
	} else if (qp->qp_type == IBV_QPT_UD && to->opcode == RTE_RDMA_OP_SEND) {
		if (from->wr.ud.ah != NULL && from->wr.ud.ah->pd == qp->pd)
			to->ah = PRELOAD_OF(ah, from->wr.ud.ah)->rte;
		to->remote_qp_num = from->wr.ud.remote_qpn & QP_NUM_MASK;
		to->remote_qkey = from->wr.ud.remote_qkey;
	}
}

/* Providers copy this much at the post, and so refuse it there. */
static bool
fits_inline(const struct preload_qp *qp, const struct ibv_send_wr *wr)
{
	uint64_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return length <= qp->attr.cap.max_inline_data;
}

/*
 * UCX flushes a connection by reading with a key that only mlx5 devices give it. On any other it
 * uses its mark for having none, which a peer refuses. A read of no bytes flushes with no key.
 */
static __rte_always_inline bool
is_keyless_flush(const struct ibv_send_wr *wr)
{
	return wr->opcode == IBV_WR_RDMA_READ && wr->wr.rdma.rkey == UCX_NO_KEY &&
	       wr->wr.rdma.remote_addr == 0 && wr->num_sge == 1 &&
	       wr->sg_list[0].length == sizeof(uint64_t);
}

/* It refuses what a provider could not put into a queue. The rest is for the device to judge. */
static __rte_always_inline int
convert_send(const struct preload_qp *qp, const struct ibv_send_wr *from,
	     struct rte_rdma_send_wr *to, union extra *extra)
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
	struct ibv_pd *pd = qp->verbs.pd;

	if (unlikely((size_t)from->opcode >= RTE_DIM(operations) ||
		     (flags & ~PRELOAD_SEND_FLAGS) != 0))
		return EOPNOTSUPP;
	*to = (struct rte_rdma_send_wr){
		.user = from->wr_id,
		.opcode = operations[from->opcode].opcode,
		.flags = operations[from->opcode].flags |
			 ((flags & IBV_SEND_SIGNALED) != 0 ? RTE_RDMA_WR_F_SIGNAL : 0) |
			 ((flags & IBV_SEND_FENCE) != 0 ? RTE_RDMA_WR_F_FENCE : 0),
	};
	if ((to->flags & RTE_RDMA_WR_F_IMM) != 0)
		to->imm = ntohl(from->imm_data);
	convert_target(&qp->verbs, from, to);
	if (unlikely(rte_rdma_pmd_op_has(to->opcode, RTE_RDMA_PMD_OP_WINDOW))) {
		if (to->opcode == RTE_RDMA_OP_BIND) {
			convert_bind(pd, from, &extra->bind);
			to->bind = &extra->bind;
		}
		return 0;
	}
	if (unlikely((uint32_t)from->num_sge > qp->attr.cap.max_send_sge))
		return EINVAL;
	/* Providers ignore these two where they mean nothing. */
	if ((flags & (IBV_SEND_SOLICITED | IBV_SEND_INLINE)) != 0 &&
	    rte_rdma_pmd_op_has(to->opcode, RTE_RDMA_PMD_OP_PUSHES)) {
		to->flags |= (flags & IBV_SEND_SOLICITED) != 0 ? RTE_RDMA_WR_F_SOLICITED : 0;
		if ((flags & IBV_SEND_INLINE) != 0) {
			if (unlikely(!fits_inline(qp, from)))
				return EINVAL;
			to->flags |= RTE_RDMA_WR_F_INLINE;
			pd = NULL;
		}
	}
	if (likely(!is_keyless_flush(from)))
		CONVERT_BUFFER(pd, from, to, extra);
	return 0;
}

/* Post from *list on, and leave it at the first request that was not taken. */
static __rte_always_inline int
post_burst(struct preload_qp *qp, struct ibv_send_wr **list, unsigned int *nb_posted)
{
	struct burst *burst = &bursts[qp->lane - preload_lanes];
	const struct ibv_send_wr *wr = *list;
	uint16_t count = 0, nb_taken;
	int error;

	do
		error = convert_send(qp, wr, &burst->sends[count], &burst->extras[count]);
	while (likely(error == 0) && ++count < PRELOAD_BURST && (wr = wr->next) != NULL);
	nb_taken = rte_rdma_post_send(qp->rte, burst->sends, count);
	for (uint16_t i = 0; i < nb_taken && *list != NULL; i++, *list = (*list)->next)
		if (unlikely((*list)->opcode == IBV_WR_BIND_MW))
			(*list)->bind_mw.mw->rkey = burst->extras[i].bind.rkey;
	*nb_posted += nb_taken;
	if (likely(*list == NULL || nb_taken == count))
		return error;
	error = preload_post_failure(qp, &burst->sends[nb_taken], rte_errno);
	if (error == 0) {
		*list = (*list)->next;
		++*nb_posted;
	}
	return error;
}

/* Each is sure of a place in the queue. */
static void
post_gathered(struct preload_lane *lane)
{
	struct burst *burst = &bursts[lane - preload_lanes];
	const uint16_t count = burst->nb_gathered;

	for (uint16_t done = 0; done < count; done++) {
		done += rte_rdma_post_send(burst->qp->rte, &burst->sends[done], count - done);
		if (unlikely(done < count))
			preload_post_failure(burst->qp, &burst->sends[done], rte_errno);
	}
	lane->nb_posts_in_row += count;
	lane->nb_held_back += count;
	burst->nb_gathered = burst->room = 0;
}

/* Inline data and binds name memory that may be gone after the call. */
static __rte_always_inline bool
can_wait(const struct ibv_send_wr *wr)
{
	return wr != NULL && wr->next == NULL && wr->opcode != IBV_WR_BIND_MW &&
	       (wr->send_flags & IBV_SEND_INLINE) == 0;
}

static void
start_gathering(struct preload_qp *qp, unsigned int most)
{
	struct burst *burst = &bursts[qp->lane - preload_lanes];

	if (most != 0 && burst->qp == qp && qp->verbs.qp_type != IBV_QPT_UD) {
		burst->room = RTE_MIN(most, qp->attr.cap.max_send_wr - preload_qp_queued_sends(qp));
		qp->lane->errand = post_gathered;
	}
	burst->qp = qp;
}

static __rte_noinline int
post_list(struct preload_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	const bool starts_row = can_wait(wr);
	unsigned int nb_posted = 0, room;
	int error = 0;

	PRELOAD_LOCK_QUEUE(qp, (*bad_wr = wr, EPERM));
	while (wr != NULL && likely(error == 0))
		error = post_burst(qp, &wr, &nb_posted);
	/* A program that has armed a CQ is about to sleep, and one with a full queue to wait. */
	room = preload_lane_ring(qp->lane, nb_posted,
				 error != 0 || preload_cq_is_armed(qp->verbs.send_cq) ||
					 preload_cq_is_armed(qp->verbs.recv_cq));
	/* Inside another call, the lane would not be entered before its next use. */
	if (starts_row && qp->lane->depth == 1)
		start_gathering(qp, room);
	if (likely(error == 0))
		return 0;
	*bad_wr = wr;
	return errno = error;
}

static int
post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct preload_qp *ours = PRELOAD_OF(qp, qp);
	struct burst *burst = &bursts[ours->lane - preload_lanes];

	if (likely(can_wait(wr) && !preload_engine.forked && preload_lane_visit(ours->lane))) {
		const uint16_t count = burst->nb_gathered;
		const bool is_taken =
			count < burst->room && burst->qp == ours &&
			convert_send(ours, wr, &burst->sends[count], &burst->extras[count]) == 0;

		burst->nb_gathered = count + is_taken;
		preload_lane_end_visit(ours->lane);
		if (likely(is_taken))
			return 0;
	}
	return post_list(ours, wr, bad_wr);
}

int
preload_post_batch(struct preload_qp *qp, struct ibv_send_wr *wrs, uint32_t count)
{
	struct ibv_send_wr *refused;

	if (count == 1)
		return post_send(&qp->verbs, wrs, &refused);
	PRELOAD_LOCK_QUEUE(qp, EPERM);
	if (preload_qp_queued_sends(qp) + count > qp->attr.cap.max_send_wr)
		return ENOMEM;
	return post_list(qp, wrs, &refused);
}

/* Returns how many, which is 0 if the first has too many pieces or there is no memory. */
static __rte_always_inline uint16_t
convert_receives(struct ibv_pd *pd, struct preload_receipts *receipts,
		 const struct ibv_recv_wr *from, struct burst *burst)
{
	uint16_t count = 0;

	for (; from != NULL && count < PRELOAD_BURST && (uint32_t)from->num_sge <= PRELOAD_MAX_SGE;
	     from = from->next, count++) {
		struct rte_rdma_recv_wr *to = &burst->receives[count];

		*to = (struct rte_rdma_recv_wr){.user = from->wr_id};
		CONVERT_BUFFER(pd, from, to, &burst->extras[count]);
		if (receipts != NULL && unlikely(!preload_receipt_issue(receipts, to)))
			break;
	}
	return count;
}

/* To the QP, or else the SRQ. */
static __rte_always_inline int
post_receives(const struct preload_qp *qp, struct preload_srq *srq, struct ibv_recv_wr *wr,
	      struct ibv_recv_wr **bad_wr)
{
	struct burst *burst = &bursts[(qp != NULL ? qp->lane : srq->lane) - preload_lanes];
	struct preload_receipts *receipts = qp != NULL ? qp->receipts : &srq->receipts;
	struct ibv_pd *pd = qp != NULL ? qp->verbs.pd : srq->verbs.pd;

	while (wr != NULL) {
		const uint16_t count = convert_receives(pd, receipts, wr, burst);
		const uint16_t nb_taken =
			qp != NULL ? rte_rdma_post_recv(qp->rte, burst->receives, count) :
				     rte_rdma_srq_queue(srq->rte, burst->receives, count);
		const bool is_malformed = (uint32_t)wr->num_sge > PRELOAD_MAX_SGE;

		for (uint16_t i = 0; i < nb_taken && wr != NULL; i++)
			wr = wr->next;
		if (likely(count != 0 && nb_taken == count))
			continue;
		for (uint16_t i = nb_taken; i < count && receipts != NULL; i++)
			preload_receipt_void(receipts, burst->receives[i].user);
		*bad_wr = wr;
		return errno = is_malformed || (count != 0 && rte_errno != ENOSPC) ? EINVAL :
										     ENOMEM;
	}
	return 0;
}

static int
post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	const struct preload_qp *ours = PRELOAD_OF(qp, qp);
	int error;

	PRELOAD_LOCK_QUEUE(ours, (*bad_wr = wr, EPERM));
	error = post_receives(ours, NULL, wr, bad_wr);
	/* They are due to be flushed. */
	if (unlikely(qp->state == IBV_QPS_ERR && error == 0))
		preload_lane_progress(ours->lane);
	return error;
}

static int
post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct preload_srq *ours = PRELOAD_OF(srq, srq);
	int error;

	PRELOAD_LOCK_QUEUE(ours, (*bad_wr = wr, EPERM));
	error = post_receives(NULL, ours, wr, bad_wr);
	rte_rdma_srq_submit(ours->rte);
	return error;
}

void
preload_post_ops(struct verbs_context *ops)
{
	ops->context.ops.post_send = post_send;
	ops->context.ops.post_recv = post_recv;
	ops->context.ops.post_srq_recv = post_srq_recv;
}
