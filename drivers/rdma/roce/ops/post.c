/* SPDX-License-Identifier: BSD-3-Clause */

/* Checks requests, and puts them in a send queue. */

#include <rte_errno.h>

#include <rte_rdmadev_pmd_io.h>

#include "engine/qp.h"
#include "ops/ops.h"

#define BUFFER_FLAGS (RTE_RDMA_WR_F_INLINE | RTE_RDMA_WR_F_MBUF)

/* What the requests of a call share. */
struct posting {
	const struct rte_rdma_send_wr *wr; /* The next. */
	const struct rte_rdma_send_wr *end;
	struct rte_rdma_pmd_span span;
};

/*
 * Take a message whose operation has been checked, and those behind it that have the same one.
 * `form` is their BUFFER_FLAGS. Returns 0 or a positive errno.
 */
static __rte_always_inline int
take_alike(struct roce_dev_qp *qp, struct posting *posting, uint16_t form, bool has_list)
{
	const uint64_t pattern = rte_rdma_pmd_send_pattern(posting->wr, RTE_RDMA_WR_F_SIGNAL);
	struct roce_sq sq = qp->transport.sq;
	int error;

	do {
		uint32_t length = 0;

		error = rte_rdma_pmd_buffer_check(&qp->base, &posting->span, posting->wr, form,
						  has_list, &length);
		if (unlikely(error != 0))
			break;
		roce_sq_push_as(&sq, posting->wr, length, form, has_list);
	} while (++posting->wr != posting->end &&
		 rte_rdma_pmd_send_matches(posting->wr, pattern, RTE_RDMA_WR_F_SIGNAL));
	qp->transport.sq.posted = sq.posted;
	return error;
}

/* A request that has to be checked by itself: a datagram, an atomic, or one about a window. */
static __rte_noinline int
take_alone(struct roce_dev_qp *qp, const struct rte_rdma_send_wr *wr)
{
	uint32_t length = 0;
	const int error = rte_rdma_pmd_send_check(&qp->base, wr, &length);

	if (unlikely(error != 0))
		return error;
	roce_sq_push(&qp->transport.sq, wr, length);
	if (unlikely(rte_rdma_pmd_op_has(wr->opcode, RTE_RDMA_PMD_OP_WINDOW)))
		roce_sq_adopt_local(&qp->transport.sq, wr,
				    wr->opcode == RTE_RDMA_OP_BIND && wr->bind->length != 0 ?
					    wr->bind->mr->rkey :
					    0);
	return 0;
}

/* The same code is compiled for each form of buffer. */
static __rte_always_inline int
take_some(struct roce_dev_qp *qp, struct posting *posting)
{
	const struct rte_rdma_send_wr *wr = posting->wr;
	const uint16_t form = wr->flags & BUFFER_FLAGS;
	int error;

	if (unlikely(qp->base.type == RTE_RDMA_QP_UD ||
		     !rte_rdma_pmd_op_has(wr->opcode, RTE_RDMA_PMD_OP_MESSAGE))) {
		error = take_alone(qp, wr);
		posting->wr += error == 0;
		return error;
	}
	error = rte_rdma_pmd_operation_check(&qp->base, wr);
	if (unlikely(error != 0))
		return error;
	if (wr->nb_sges != 0)
		return take_alike(qp, posting, form, true);
	if (form == 0)
		return take_alike(qp, posting, 0, false);
	if (form == RTE_RDMA_WR_F_INLINE)
		return take_alike(qp, posting, RTE_RDMA_WR_F_INLINE, false);
	return take_alike(qp, posting, form | RTE_RDMA_WR_F_MBUF, false);
}

uint16_t
roce_post_send(struct rte_rdma_qp *base, const struct rte_rdma_send_wr *wrs, uint16_t nb_wrs)
{
	struct roce_dev_qp *qp = roce_dev_qp_of(base);
	struct posting posting = {wrs,
				  wrs + RTE_MIN(roce_sq_room(&qp->transport.sq), (uint32_t)nb_wrs)};
	int error = 0;
	uint16_t count;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	if (unlikely(!rte_rdma_pmd_qp_takes_sends(base))) {
		rte_errno = EINVAL;
		return 0;
	}
	while (posting.wr != posting.end && likely(error == 0))
		error = take_some(qp, &posting);
	count = (uint16_t)(posting.wr - wrs);
	if (unlikely(count != nb_wrs))
		rte_errno = error != 0 ? error : ENOSPC;
	if (likely(count != 0))
		roce_qp_activate(qp);
	return count;
}
