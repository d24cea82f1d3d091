/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_IO_H
#define RTE_RDMADEV_PMD_IO_H

/*
 * The checks of posted requests, inline, so that all drivers refuse the same things the same way.
 * Each returns 0 and the request's length in bytes, or the positive errno for rte_errno.
 */

#include <errno.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_mbuf.h>

#include <rte_rdmadev_pmd.h>
#include <rte_rdmadev_pmd_burst.h>
#include <rte_rdmadev_pmd_mbuf.h>
#include <rte_rdmadev_pmd_opcode.h>

#define RTE_RDMA_PMD_QP_NUM_MAX 0xffffffU
#define RTE_RDMA_PMD_ATOMIC_SIZE 8U

/* Do the operation's bytes land in the local buffer? */
static inline bool
rte_rdma_pmd_op_fetches(uint8_t opcode)
{
	return rte_rdma_pmd_op_has(opcode, RTE_RDMA_PMD_OP_FETCHES);
}

static inline bool
rte_rdma_pmd_qp_can(const struct rte_rdma_qp *qp, uint64_t capabilities)
{
	return (qp->pd->dev->info.capabilities & capabilities) != 0;
}

/* May a window with these rights cover that part of the region? */
static inline bool
rte_rdma_pmd_bind_fits(const struct rte_rdma_mr *mr, uint64_t offset, uint64_t length,
		       uint32_t access)
{
	const uint32_t changes = RTE_RDMA_ACCESS_REMOTE_WRITE | RTE_RDMA_ACCESS_REMOTE_ATOMIC;
	uint32_t needed =
		RTE_RDMA_ACCESS_BIND | ((access & changes) != 0 ? RTE_RDMA_ACCESS_LOCAL_WRITE : 0);

	return (mr->access & needed) == needed && offset <= mr->length &&
	       length <= mr->length - offset;
}

static inline int
rte_rdma_pmd_bind_check(const struct rte_rdma_qp *qp, const struct rte_rdma_bind *bind)
{
	const uint32_t rights = RTE_RDMA_ACCESS_REMOTE_WRITE | RTE_RDMA_ACCESS_REMOTE_READ |
				RTE_RDMA_ACCESS_REMOTE_ATOMIC;
	bool is_type_1;

	if (bind == NULL || bind->mw == NULL || bind->mw->pd != qp->pd)
		return EINVAL;
	is_type_1 = bind->mw->type == RTE_RDMA_MW_TYPE_1;
	if ((bind->access & ~rights) != 0 || bind->reserved != 0 ||
	    (bind->flags & ~(is_type_1 ? 0 : RTE_RDMA_BIND_F_ZERO_BASED)) != 0 ||
	    (bind->rkey ^ __atomic_load_n(&bind->mw->rkey, __ATOMIC_RELAXED)) >>
			    RTE_RDMA_PMD_KEY_SHIFT !=
		    0)
		return EINVAL;
	if (bind->length == 0)
		return is_type_1 ? 0 : EINVAL;
	if (bind->mr == NULL || bind->mr->pd != qp->pd ||
	    !rte_rdma_pmd_bind_fits(bind->mr, bind->offset, bind->length, bind->access))
		return EINVAL;
	return 0;
}

/* A bind or a local invalidation. */
static inline int
rte_rdma_pmd_window_check(const struct rte_rdma_qp *qp, const struct rte_rdma_send_wr *wr)
{
	bool binds = wr->opcode == RTE_RDMA_OP_BIND;

	if (!rte_rdma_pmd_op_has(wr->opcode, RTE_RDMA_PMD_OP_WINDOW))
		return EINVAL;
	if (qp->type == RTE_RDMA_QP_UD ||
	    !rte_rdma_pmd_qp_can(qp,
				 RTE_RDMA_CAPA_MW_TYPE_2 | (binds ? RTE_RDMA_CAPA_MW_TYPE_1 : 0)))
		return ENOTSUP;
	if ((wr->flags & ~(RTE_RDMA_WR_F_SIGNAL | RTE_RDMA_WR_F_FENCE)) != 0 || wr->length != 0 ||
	    wr->nb_sges != 0 || wr->remote_qp_num != 0)
		return EINVAL;
	return binds ? rte_rdma_pmd_bind_check(qp, wr->bind) : 0;
}

static inline int
rte_rdma_pmd_send_invalidate_check(const struct rte_rdma_qp *qp, const struct rte_rdma_send_wr *wr)
{
	if (wr->opcode != RTE_RDMA_OP_SEND || (wr->flags & RTE_RDMA_WR_F_IMM) != 0 ||
	    (qp->type != RTE_RDMA_QP_UD && wr->remote_qp_num != 0))
		return EINVAL;
	return qp->type == RTE_RDMA_QP_RC && rte_rdma_pmd_qp_can(qp, RTE_RDMA_CAPA_MW_TYPE_2) ?
		       0 :
		       ENOTSUP;
}

/* The span, if there is one, spares the lookup for pieces that lie together. */
static __rte_always_inline bool
rte_rdma_pmd_piece_known(const struct rte_rdma_pd *pd, struct rte_rdma_pmd_span *span,
			 const void *addr, uint32_t length, uint32_t lkey)
{
	if (lkey != 0)
		return true;
	if (span != NULL) {
		const uint64_t left = span->end - (uintptr_t)addr;

		if (likely(left <= span->size) && likely(length <= left))
			return true;
		rte_rdma_pmd_span_find(span, pd, addr, UINT64_MAX);
		if (likely(length <= span->size))
			return true;
	}
	return length == 0 || rte_rdma_pmd_pd_covers(pd, addr, length);
}

/* pd is NULL for inline data, which may lie anywhere. */
static __rte_always_inline int
rte_rdma_pmd_sges_check(const struct rte_rdma_pd *pd, struct rte_rdma_pmd_span *span,
			const struct rte_rdma_sge *sges, uint8_t nb_sges, uint8_t max_sges,
			uint64_t *length)
{
	if (sges == NULL || nb_sges > max_sges)
		return EINVAL;
	*length = 0;
	for (uint8_t i = 0; i < nb_sges; i++) {
		if (unlikely(sges[i].addr == NULL) && sges[i].length != 0)
			return EFAULT;
		if (pd != NULL &&
		    !rte_rdma_pmd_piece_known(pd, span, sges[i].addr, sges[i].length, sges[i].lkey))
			return EFAULT;
		*length += sges[i].length;
	}
	return 0;
}

static __rte_always_inline int
rte_rdma_pmd_chain_check(const struct rte_rdma_pd *pd, struct rte_rdma_pmd_span *span,
			 const struct rte_mbuf *chain, bool to_fill, uint8_t max_sges,
			 uint64_t *length)
{
	unsigned int nb_segments = 0;

	if (chain == NULL)
		return EINVAL;
	*length = 0;
	for (; chain != NULL; chain = chain->next) {
		uint16_t bytes = to_fill ? rte_rdma_pmd_mbuf_room(chain) : chain->data_len;

		if (++nb_segments > max_sges)
			return EINVAL;
		if (!rte_rdma_pmd_piece_known(pd, span, rte_pktmbuf_mtod(chain, void *), bytes, 0))
			return EFAULT;
		*length += bytes;
	}
	return 0;
}

static __rte_always_inline int
rte_rdma_pmd_operation_check(const struct rte_rdma_qp *qp, const struct rte_rdma_send_wr *wr)
{
	const uint16_t push_flags =
		RTE_RDMA_WR_F_IMM | RTE_RDMA_WR_F_INLINE | RTE_RDMA_WR_F_SOLICITED;
	const uint16_t common_flags =
		push_flags | RTE_RDMA_WR_F_SIGNAL | RTE_RDMA_WR_F_FENCE | RTE_RDMA_WR_F_MBUF;

	if (unlikely(!rte_rdma_pmd_op_has(wr->opcode,
					  RTE_RDMA_PMD_OP_PUSHES | RTE_RDMA_PMD_OP_FETCHES)))
		return rte_rdma_pmd_window_check(qp, wr);
	if (unlikely((wr->flags & ~common_flags) != 0))
		return (wr->flags & ~common_flags) == RTE_RDMA_WR_F_INVALIDATE ?
			       rte_rdma_pmd_send_invalidate_check(qp, wr) :
			       EINVAL;
	if (qp->type == RTE_RDMA_QP_UD) {
		if (wr->opcode != RTE_RDMA_OP_SEND)
			return ENOTSUP;
		if (wr->ah == NULL || wr->ah->pd != qp->pd ||
		    wr->remote_qp_num > RTE_RDMA_PMD_QP_NUM_MAX)
			return EINVAL;
		return 0;
	}
	if (unlikely(wr->remote_qp_num != 0))
		return EINVAL;
	if (!rte_rdma_pmd_op_fetches(wr->opcode))
		return 0;
	if (qp->type != RTE_RDMA_QP_RC ||
	    (wr->opcode != RTE_RDMA_OP_READ && !rte_rdma_pmd_qp_can(qp, RTE_RDMA_CAPA_ATOMIC)))
		return ENOTSUP;
	return (wr->flags & push_flags) != 0 || qp->attr.max_rd_atomic == 0 ? EINVAL : 0;
}

static __rte_always_inline int
rte_rdma_pmd_send_chain_check(const struct rte_rdma_qp *qp, struct rte_rdma_pmd_span *span,
			      const struct rte_rdma_send_wr *wr, uint64_t *length)
{
	bool fetches = rte_rdma_pmd_op_fetches(wr->opcode);
	int error = rte_rdma_pmd_chain_check(qp->pd, span, wr->mbuf, fetches, qp->max_send_sges,
					     length);

	if (error != 0 || !fetches)
		return error;
	if (wr->length > *length)
		return EMSGSIZE;
	*length = wr->length;
	return 0;
}

static inline bool
rte_rdma_pmd_qp_takes_sends(const struct rte_rdma_qp *qp)
{
	return qp->state >= RTE_RDMA_QP_RTS;
}

static inline bool
rte_rdma_pmd_qp_takes_recvs(const struct rte_rdma_qp *qp)
{
	return qp->state != RTE_RDMA_QP_RESET && qp->takes_recvs;
}

/* Its flags, and whether it has a list, come apart, so that a loop can have them as constants. */
static __rte_always_inline int
rte_rdma_pmd_buffer_check(const struct rte_rdma_qp *qp, struct rte_rdma_pmd_span *span,
			  const struct rte_rdma_send_wr *wr, uint16_t flags, bool has_list,
			  uint32_t *length)
{
	const bool is_inline = (flags & RTE_RDMA_WR_F_INLINE) != 0;
	uint64_t total = wr->length;
	int error = 0;

	if ((flags & RTE_RDMA_WR_F_MBUF) != 0)
		error = is_inline || has_list ? EINVAL :
						rte_rdma_pmd_send_chain_check(qp, span, wr, &total);
	else if (has_list)
		error = rte_rdma_pmd_sges_check(is_inline ? NULL : qp->pd, span, wr->sges,
						wr->nb_sges, qp->max_send_sges, &total);
	else if (unlikely(total > qp->max_msg_size))
		error = EMSGSIZE;
	else if (is_inline)
		error = wr->addr == NULL && total != 0 ? EFAULT : 0;
	else if (unlikely(!rte_rdma_pmd_piece_known(qp->pd, span, wr->addr, wr->length, wr->lkey)))
		error = EFAULT;
	if (unlikely(error != 0))
		return error;
	if (unlikely(total > qp->max_msg_size || (is_inline && total > qp->max_inline)))
		return EMSGSIZE;
	*length = (uint32_t)total;
	return 0;
}

static __rte_always_inline int
rte_rdma_pmd_send_check(const struct rte_rdma_qp *qp, const struct rte_rdma_send_wr *wr,
			uint32_t *length)
{
	int error = rte_rdma_pmd_operation_check(qp, wr);

	if (likely(error == 0))
		error = rte_rdma_pmd_buffer_check(qp, NULL, wr, wr->flags, wr->nb_sges != 0,
						  length);
	if (unlikely(error == 0 && rte_rdma_pmd_op_has(wr->opcode, RTE_RDMA_PMD_OP_ATOMIC) &&
		     *length != RTE_RDMA_PMD_ATOMIC_SIZE))
		return EINVAL;
	return error;
}

static __rte_always_inline int
rte_rdma_pmd_recv_check(const struct rte_rdma_pd *pd, uint8_t max_sges,
			const struct rte_rdma_recv_wr *wr, uint32_t *length)
{
	uint64_t total = wr->length;
	int error = 0;

	if (unlikely((wr->flags & ~RTE_RDMA_WR_F_MBUF) != 0 || wr->reserved0 != 0 ||
		     wr->reserved1 != 0 || (wr->flags != 0 && wr->nb_sges != 0)))
		return EINVAL;
	if (wr->flags != 0)
		error = rte_rdma_pmd_chain_check(pd, NULL, wr->mbuf, true, max_sges, &total);
	else if (wr->nb_sges != 0)
		error = rte_rdma_pmd_sges_check(pd, NULL, wr->sges, wr->nb_sges, max_sges, &total);
	else if (unlikely(!rte_rdma_pmd_piece_known(pd, NULL, wr->addr, wr->length, wr->lkey)))
		error = EFAULT;
	/* No message is that long, so the rest of such a buffer cannot matter. */
	*length = (uint32_t)RTE_MIN(total, (uint64_t)UINT32_MAX);
	return error;
}

/* Is a completion of the QP among those from `tail` to `head`? The capacity is a power of two. */
static inline bool
rte_rdma_pmd_ring_holds(const struct rte_rdma_completion *ring, uint32_t capacity, uint32_t tail,
			uint32_t head, const struct rte_rdma_qp *qp)
{
	while (tail != head && ring[tail & (capacity - 1)].qp_num != qp->qp_num)
		tail++;
	return tail != head;
}

#endif /* RTE_RDMADEV_PMD_IO_H */
