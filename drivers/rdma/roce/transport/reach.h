/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_TRANSPORT_REACH_H
#define ROCE_TRANSPORT_REACH_H

/* Finds the memory behind keys and behind the buffers of requests, for a run of packets. */

#include <rte_mbuf.h>

#include "transport/qp.h"

/* In place of an RTE_RDMA_ACCESS_* right: to write into a receive. */
#define ROCE_RIGHT_TO_RECEIVE UINT32_MAX

/*
 * The last answer about a key, which mostly covers the next packet too. It is for one QP and one
 * right, starts out with no length, and must not outlive a change to a window or the poll.
 */
struct roce_reach {
	uint64_t length;
	uint64_t end; /* As the key addresses it. */
	uintptr_t shift; /* From there to our memory. */
	uint32_t key;
};

/* As roce_env::resolve, for a range that is not empty. The piece does not go past it. */
static __rte_always_inline struct rte_rdma_range
roce_reach(struct roce_reach *reach, const struct roce_qp *qp, uint32_t key, uint64_t addr,
	   uint32_t length, uint32_t right)
{
	const uint64_t left = reach->end - addr;
	struct rte_rdma_range piece = {NULL, 0};

	if (likely(left <= reach->length && length <= left && key == reach->key))
		return (struct rte_rdma_range){(void *)(uintptr_t)(addr + reach->shift), length};
	if (right == ROCE_RIGHT_TO_RECEIVE)
		piece = qp->env->resolve_recv(qp, key, addr, length);
	else if (right <= RTE_RDMA_ACCESS_LOCAL_WRITE || (qp->responder.access & right) != 0)
		piece = qp->env->resolve(qp, key, addr, length, right);
	if (unlikely(piece.addr == NULL))
		return piece;
	*reach = (struct roce_reach){piece.length, addr + piece.length,
				     (uintptr_t)piece.addr - addr, key};
	piece.length = RTE_MIN(piece.length, (size_t)length);
	return piece;
}

/* Buffers with no key were checked against the memory map when they were posted. */
static __rte_always_inline uint8_t *
roce_reach_piece(struct roce_reach *reach, const struct roce_qp *qp, struct rte_rdma_sge piece,
		 uint32_t right)
{
	if (piece.lkey == 0)
		return piece.addr;
	return roce_reach(reach, qp, piece.lkey, (uintptr_t)piece.addr, piece.length, right).addr;
}

/*
 * The rest of the piece that has these bytes of a request's buffer, unless it takes a walk to find
 * them. A key has to allow all of that, so a buffer that overruns its region moves no byte.
 */
static __rte_always_inline bool
roce_work_locate(const struct roce_work *work, uint32_t offset, uint32_t length,
		 struct rte_rdma_sge *piece)
{
	if (likely(work->layout == ROCE_FLAT)) {
		*piece = (struct rte_rdma_sge){(void *)((uintptr_t)work->addr + offset),
					       work->length - offset, work->lkey};
		return true;
	}
	if (work->layout != ROCE_CHAIN || offset + length > work->mbuf->data_len)
		return false;
	*piece = (struct rte_rdma_sge){rte_pktmbuf_mtod_offset(work->mbuf, void *, offset),
				       work->mbuf->data_len - offset};
	return true;
}

/*
 * work.c: find the payload of a packet that has its length, with that walk. It is copied to the
 * scratch area if it is not in one piece. Returns false if a key does not allow it.
 */
bool roce_work_gather_pieces(const struct roce_qp *qp, const struct roce_work *work,
			     uint32_t offset, struct roce_packet *packet);
/* The function below for any layout, out of line. */
bool roce_work_scatter_any(const struct roce_qp *qp, const struct roce_work *work, uint32_t offset,
			   const uint8_t *data, uint32_t length, uint32_t right);

/* Copy into the buffer, which is long enough. Returns false if a key does not allow it. */
static __rte_always_inline bool
roce_work_scatter(struct roce_reach *reach, const struct roce_qp *qp, const struct roce_work *work,
		  uint32_t offset, const uint8_t *data, uint32_t length, uint32_t right)
{
	struct rte_rdma_sge piece;
	uint8_t *target;

	if (unlikely(!roce_work_locate(work, offset, length, &piece)))
		return roce_work_scatter_any(qp, work, offset, data, length, right);
	if (unlikely(length == 0))
		return true;
	target = roce_reach_piece(reach, qp, piece, right);
	if (unlikely(target == NULL))
		return false;
	roce_copy(target, data, length);
	return true;
}

#endif /* ROCE_TRANSPORT_REACH_H */
