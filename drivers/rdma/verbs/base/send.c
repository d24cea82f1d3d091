/* SPDX-License-Identifier: BSD-3-Clause */

/* Checks and records any send request. */

#include "base/requests.h"

/* On iWARP the peer writes a read's data, which automatic regions do not allow. */
static bool
has_own_keys(const struct rte_rdma_send_wr *wr)
{
	if ((wr->flags & RTE_RDMA_WR_F_MBUF) != 0)
		return false;
	for (uint8_t i = 0; i < wr->nb_sges; i++)
		if (wr->sges[i].lkey == 0 && wr->sges[i].length != 0)
			return false;
	return wr->nb_sges != 0 || wr->lkey != 0;
}

static int
build_list(const struct verbs_qp *qp, const struct rte_rdma_send_wr *wr, uint32_t length,
	   struct verbs_list *list)
{
	const struct rte_rdma_pd *pd = (wr->flags & RTE_RDMA_WR_F_INLINE) != 0 ? NULL : qp->base.pd;

	if (wr->opcode == RTE_RDMA_OP_READ) {
		if (unlikely(!rte_rdma_pmd_qp_can(&qp->base, RTE_RDMA_CAPA_KEYLESS_READ)) &&
		    length != 0 && !has_own_keys(wr))
			return EFAULT;
		list->room = RTE_MIN(list->room, qp->notice.worker->dev->max_read_sges);
	} else if (rte_rdma_pmd_op_fetches(wr->opcode)) {
		/* A ConnectX writes an atomic's eight bytes to the first piece, however short. */
		list->room = 1;
	}
	if ((wr->flags & RTE_RDMA_WR_F_MBUF) != 0)
		return verbs_list_add_chain(list, pd, wr->mbuf, length,
					    rte_rdma_pmd_op_fetches(wr->opcode));
	if (wr->nb_sges != 0)
		return verbs_list_add_sges(list, pd, wr->sges, wr->nb_sges);
	return verbs_list_add(list, pd, wr->addr, length, wr->lkey);
}

static int
record_bind(struct verbs_qp *qp, const struct rte_rdma_bind *bind, struct verbs_record *record)
{
	record->flags |= VERBS_RECORD_F_WINDOW;
	record->mr = bind->length != 0 ? bind->mr : NULL;
	record->rkey = bind->rkey;
	if (record->mr != NULL && !rte_rdma_pmd_mr_pin(record->mr))
		return EINVAL;
	qp->has_bound = true;
	verbs_mw_expect_bind(&qp->base, bind);
	return 0;
}

/*
 * Soft-RoCE would invalidate a window of another domain, and crash the kernel over an unbound one.
 * It gets a key that it refuses instead.
 */
static void
record_invalidation(const struct verbs_qp *qp, uint32_t rkey, struct verbs_record *record)
{
	bool unbinds = verbs_mw_expect_invalidation(qp->base.pd, rkey);

	record->flags |= VERBS_RECORD_F_WINDOW;
	record->mr = NULL;
	record->rkey =
		unbinds || rte_rdma_pmd_qp_can(&qp->base, RTE_RDMA_CAPA_MW_STRICT) ? rkey : 0;
}

int
verbs_send_take(struct verbs_qp *qp, const struct rte_rdma_send_wr *wr)
{
	struct verbs_queue *sq = &qp->sq;
	struct verbs_record *record = verbs_record_at(sq, sq->taken);
	struct verbs_list list = {verbs_sges_at(sq, sq->taken), 0, sq->max_sges};
	uint32_t length = 0;
	int error;

	if (unlikely(!rte_rdma_pmd_qp_takes_sends(&qp->base)))
		return EINVAL;
	if (unlikely(verbs_queue_room(sq) == 0))
		return ENOSPC;
	error = rte_rdma_pmd_send_check(&qp->base, wr, &length);
	if (likely(error == 0))
		error = build_list(qp, wr, length, &list);
	if (unlikely(error != 0))
		return error;
	record->user = wr->user;
	record->mbuf = wr->mbuf;
	record->length = length;
	record->kind = verbs_kind_of(wr) | qp->forced_kind;
	record->nb_sges = (uint8_t)list.count;
	if ((wr->flags & RTE_RDMA_WR_F_MBUF) != 0 && rte_rdma_pmd_op_fetches(wr->opcode))
		record->flags |= RTE_RDMA_WR_F_SIGNAL;
	if (unlikely(wr->opcode == RTE_RDMA_OP_BIND))
		error = record_bind(qp, wr->bind, record);
	else if (unlikely(wr->opcode == RTE_RDMA_OP_INVALIDATE))
		record_invalidation(qp, wr->rkey, record);
	sq->taken += error == 0;
	return error;
}
