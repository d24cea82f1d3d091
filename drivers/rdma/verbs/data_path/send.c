/* SPDX-License-Identifier: BSD-3-Clause */

/* Posts send requests through libibverbs: one chain for a burst. */

#include <rte_errno.h>

#include "data_path/data_path.h"

/* A recipe's code is the part of a struct ibv_send_wr from num_sge to imm_data. */
#define CODE_OFFSET offsetof(struct ibv_send_wr, num_sge)
_Static_assert(offsetof(struct ibv_send_wr, send_flags) - CODE_OFFSET == 2 * sizeof(uint32_t), "");
_Static_assert(offsetof(struct ibv_send_wr, wr) - CODE_OFFSET == sizeof(verbs_code), "");

static unsigned int
send_flags(uint16_t flags)
{
	return ((flags & RTE_RDMA_WR_F_SIGNAL) != 0 ? IBV_SEND_SIGNALED : 0) |
	       ((flags & RTE_RDMA_WR_F_INLINE) != 0 ? IBV_SEND_INLINE : 0) |
	       ((flags & RTE_RDMA_WR_F_FENCE) != 0 ? IBV_SEND_FENCE : 0) |
	       ((flags & RTE_RDMA_WR_F_SOLICITED) != 0 ? IBV_SEND_SOLICITED : 0);
}

static void
describe_send(const struct verbs_qp *qp, const struct rte_rdma_send_wr *wr, struct ibv_send_wr *out)
{
	out->opcode = (wr->flags & RTE_RDMA_WR_F_IMM) != 0 ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
	if (qp->base.type == RTE_RDMA_QP_UD) {
		out->wr.ud.ah = container_of(wr->ah, struct verbs_ah, base)->ah;
		out->wr.ud.remote_qpn = wr->remote_qp_num;
		out->wr.ud.remote_qkey = verbs_qkey_of(qp, wr);
	} else if ((wr->flags & RTE_RDMA_WR_F_INVALIDATE) != 0) {
		out->opcode = IBV_WR_SEND_WITH_INV;
		out->invalidate_rkey = wr->rkey;
	}
}

static void
describe_atomic(const struct rte_rdma_send_wr *wr, struct ibv_send_wr *out)
{
	bool adds = wr->opcode == RTE_RDMA_OP_FETCH_ADD;

	out->opcode = adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
	out->wr.atomic.remote_addr = wr->remote_addr;
	out->wr.atomic.rkey = wr->rkey;
	out->wr.atomic.compare_add = adds ? wr->operand : wr->compare;
	out->wr.atomic.swap = adds ? 0 : wr->operand;
}

static void
describe_bind(const struct rte_rdma_bind *bind, struct ibv_send_wr *out)
{
	static struct ibv_mr no_region; /* Some providers read its key even to unbind. */
	struct ibv_mw_bind_info *info = &out->bind_mw.bind_info;

	out->opcode = IBV_WR_BIND_MW;
	out->imm_data = 0;
	out->bind_mw.mw = container_of(bind->mw, struct verbs_mw, base)->mw;
	out->bind_mw.rkey = bind->rkey;
	*info = (struct ibv_mw_bind_info){.mr = &no_region};
	if (bind->length == 0)
		return;
	info->mr = container_of(bind->mr, struct verbs_mr, base)->mr;
	info->addr = bind->mr->remote_addr + bind->offset;
	info->length = bind->length;
	info->mw_access_flags =
		verbs_access(bind->access) |
		((bind->flags & RTE_RDMA_BIND_F_ZERO_BASED) != 0 ? IBV_ACCESS_ZERO_BASED : 0);
}

static void
describe_operation(const struct verbs_qp *qp, const struct rte_rdma_send_wr *wr,
		   struct ibv_send_wr *out)
{
	out->imm_data = rte_cpu_to_be_32(wr->imm);
	out->wr.rdma.remote_addr = wr->remote_addr;
	out->wr.rdma.rkey = wr->rkey;
	switch (wr->opcode) {
	case RTE_RDMA_OP_SEND:
		describe_send(qp, wr, out);
		break;
	case RTE_RDMA_OP_WRITE:
		out->opcode = (wr->flags & RTE_RDMA_WR_F_IMM) != 0 ? IBV_WR_RDMA_WRITE_WITH_IMM :
								     IBV_WR_RDMA_WRITE;
		break;
	case RTE_RDMA_OP_READ:
		out->opcode = IBV_WR_RDMA_READ;
		break;
	case RTE_RDMA_OP_BIND:
		describe_bind(wr->bind, out);
		break;
	case RTE_RDMA_OP_INVALIDATE:
		out->opcode = IBV_WR_LOCAL_INV;
		out->invalidate_rkey = verbs_record_at(&qp->sq, qp->sq.taken - 1)->rkey;
		break;
	default:
		describe_atomic(wr, out);
		break;
	}
}

/* Returns 0 or a positive errno. */
static __rte_noinline int
chain_any(struct verbs_qp *qp, const struct rte_rdma_send_wr *wr, struct ibv_send_wr *out)
{
	uint32_t index = qp->sq.taken;
	int error = verbs_send_take(qp, wr);
	struct verbs_recipe *recipe;
	struct verbs_list list;

	if (unlikely(error != 0))
		return error;
	list = verbs_list_at(&qp->sq, index);
	out->wr_id = verbs_wr_id(&qp->sq, index);
	out->sg_list = list.sges;
	out->num_sge = (int)list.count;
	out->send_flags = send_flags(verbs_record_at(&qp->sq, index)->flags);
	describe_operation(qp, wr, out);
	recipe = verbs_recipe_learn(qp, wr, list.count);
	if (recipe != NULL)
		memcpy(&recipe->code, RTE_PTR_ADD(out, CODE_OFFSET), sizeof(recipe->code));
	return 0;
}

static __rte_always_inline void
chain_fast(const struct rte_rdma_send_wr *wr, struct verbs_record *record, uint64_t wr_id,
	   verbs_code code, struct ibv_send_wr *out)
{
	out->wr_id = wr_id;
	out->sg_list = &record->piece;
	memcpy((char *)out + CODE_OFFSET, &code, sizeof(code));
	out->imm_data = rte_cpu_to_be_32(wr->imm);
	memcpy(&out->wr.rdma, (const char *)wr + offsetof(struct rte_rdma_send_wr, remote_addr),
	       sizeof(out->wr.rdma));
}

/* Returns how many requests it took. */
static __rte_always_inline uint32_t
chain_fast_burst(struct verbs_qp *qp, const struct rte_rdma_send_wr *wrs, uint32_t nb_wrs,
		 struct ibv_send_wr *out)
{
	struct verbs_fast_post fast;
	const struct verbs_recipe *recipe = verbs_fast_send_start(&fast, qp, wrs, nb_wrs);
	/* The index cannot wrap in this loop, as the records end there. */
	uint64_t wr_id = verbs_wr_id(&qp->sq, qp->sq.taken);
	const struct rte_rdma_send_wr *wr = wrs;
	verbs_code code;

	if (unlikely(recipe == NULL))
		return 0;
	code = recipe->code;
	for (; wr != wrs + fast.limit && verbs_fast_send_admits(&fast, wr); wr++) {
		chain_fast(wr, fast.record, wr_id++, code, out++);
		verbs_fast_send_take(&fast, wr);
	}
	qp->sq.taken += (uint32_t)(wr - wrs);
	return (uint32_t)(wr - wrs);
}

static __rte_always_inline bool
chain_inline(struct verbs_qp *qp, const struct rte_rdma_send_wr *wr, struct ibv_send_wr *out)
{
	uint32_t index = qp->sq.taken;
	const struct verbs_recipe *recipe = verbs_fast_send_take_inline(qp, wr);

	if (recipe != NULL)
		chain_fast(wr, verbs_record_at(&qp->sq, index), verbs_wr_id(&qp->sq, index),
			   recipe->code, out);
	return recipe != NULL;
}

/* Returns the first request that the device refused, or NULL. */
static __rte_always_inline const struct ibv_send_wr *
post_native(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr *last)
{
	struct ibv_send_wr *refused = first;
	int error;

	last->next = NULL;
	error = ibv_post_send(qp, first, &refused);
	last->next = last + 1;
	return likely(error == 0) ? NULL : refused;
}

/* Type 1 has a call of its own, which knows no key but the next, and checks the region. */
static __rte_noinline const struct ibv_send_wr *
post_with_bind(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr *last)
{
	struct ibv_mw_bind bind = {last->wr_id, last->send_flags, last->bind_mw.bind_info};
	struct ibv_mw *mw = last->bind_mw.mw;
	const struct ibv_send_wr *refused;

	if (mw->type != IBV_MW_TYPE_1 || last->bind_mw.rkey != ibv_inc_rkey(mw->rkey) ||
	    bind.bind_info.length == 0)
		return post_native(qp, first, last);
	refused = last != first ? post_native(qp, first, last - 1) : NULL;
	return refused == NULL && ibv_bind_mw(qp, mw, &bind) != 0 ? last : refused;
}

/* Soft-RoCE's provider refuses a misaligned atomic, for one. */
static __rte_noinline void
fail_from(struct verbs_qp *qp, const struct ibv_send_wr *refused)
{
	qp->sq.posted = (uint32_t)refused->wr_id;
	qp->was_refused = true;
	verbs_qp_fail(qp, RTE_RDMA_DEVICE_ERROR);
}

/*
 * The last request is always signalled, if only to us. So each request is sure to be followed by a
 * completion, and a queue of unsignalled ones cannot stall.
 */
static __rte_always_inline void
post_chain(struct verbs_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr *last)
{
	const struct ibv_send_wr *refused;

	if (unlikely(qp->base.state == RTE_RDMA_QP_ERR)) {
		verbs_qp_enlist_failing(qp);
		return;
	}
	qp->sq.posted = qp->sq.taken;
	last->send_flags |= IBV_SEND_SIGNALED;
	if (likely(last->opcode != IBV_WR_BIND_MW))
		refused = post_native(qp->qp, first, last);
	else
		refused = post_with_bind(qp->qp, first, last);
	if (unlikely(refused != NULL))
		fail_from(qp, refused);
}

/* Fill one chain and post it. Returns its length, and may set *error. */
static __rte_always_inline uint32_t
post_some(struct verbs_qp *qp, const struct rte_rdma_send_wr *wrs, uint32_t nb_wrs, int *error)
{
	struct ibv_send_wr *chain = verbs_data_path_worker_of(qp->notice.worker)->sends;
	uint32_t count = 0;

	do {
		uint32_t nb_fast = chain_fast_burst(qp, &wrs[count], nb_wrs - count, &chain[count]);

		count += nb_fast;
		if (likely(nb_fast != 0))
			continue;
		if (!chain_inline(qp, &wrs[count], &chain[count]))
			*error = chain_any(qp, &wrs[count], &chain[count]);
		/* A bind ends the chain, as the provider reads its old key from the window. */
		if (unlikely(*error != 0 || chain[count++].opcode == IBV_WR_BIND_MW))
			break;
	} while (count < nb_wrs);
	if (likely(count != 0))
		post_chain(qp, chain, &chain[count - 1]);
	return count;
}

static __rte_noinline uint16_t
post_burst(struct rte_rdma_qp *base, const struct rte_rdma_send_wr *wrs, uint16_t nb_wrs)
{
	uint32_t count = 0;
	int error = 0;

	while (count < nb_wrs && error == 0)
		count += post_some(verbs_qp_of(base), &wrs[count],
				   RTE_MIN(nb_wrs - count, VERBS_MAX_CHAIN), &error);
	if (unlikely(error != 0))
		rte_errno = error;
	return (uint16_t)count;
}

/* Out of line, so that it keeps nothing of the caller's across the provider's call. */
static __rte_noinline uint16_t
post_one(struct verbs_qp *qp, const struct rte_rdma_send_wr *wr)
{
	const verbs_code signalled = {0, 0, IBV_SEND_SIGNALED};
	const uint64_t wr_id = verbs_wr_id(&qp->sq, qp->sq.taken);
	const struct verbs_recipe *recipe;
	struct ibv_send_wr single, *refused;
	struct verbs_record *record;
	verbs_piece piece;

	recipe = verbs_fast_send_take_one(qp, wr, &record, &piece);
	if (recipe == NULL)
		return post_burst(&qp->base, wr, 1);
	qp->sq.posted++;
	chain_fast(wr, record, wr_id, recipe->code | signalled, &single);
	single.next = NULL;
	if (unlikely(ibv_post_send(qp->qp, &single, &refused) != 0))
		verbs_qp_fail(qp, RTE_RDMA_DEVICE_ERROR);
	return 1;
}

uint16_t
verbs_data_path_post_send(struct rte_rdma_qp *base, const struct rte_rdma_send_wr *wrs,
			  uint16_t nb_wrs)
{
	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	return nb_wrs == 1 ? post_one(verbs_qp_of(base), wrs) : post_burst(base, wrs, nb_wrs);
}

void
verbs_data_path_probe_post(struct verbs_qp *qp)
{
	struct ibv_send_wr *refused;
	struct ibv_send_wr probe = {
		.wr_id = verbs_probe_wr_id(qp),
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
	};

	if (ibv_post_send(qp->qp, &probe, &refused) != 0)
		verbs_probe_complete(qp, RTE_RDMA_DEVICE_ERROR);
}
