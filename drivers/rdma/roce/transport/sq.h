/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_TRANSPORT_SQ_H
#define ROCE_TRANSPORT_SQ_H

/* A send queue: a ring of requests, and how far along it each stage has come. */

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <rte_rdmadev_pmd_mbuf.h>
#include <rte_rdmadev_pmd_opcode.h>

#include "transport/work.h"

/* In roce_work::flags: a bind or invalidation has been carried out, and must not be again. */
#define ROCE_WR_F_DONE (1U << 15)

/* A bind has its region's key in work.lkey and its rights in work.imm. */
struct roce_wqe {
	struct roce_work work;
	union {
		uint64_t remote_addr;
		struct rte_rdma_ah *ah;
		uint64_t bind_offset;
	};
	uint32_t rkey; /* Or the Q_Key. */
	union {
		uint32_t remote_qp_num;
		uint32_t bind_flags;
	};
	union {
		uint64_t operand;
		uint64_t bind_length;
	};
	union {
		uint64_t compare;
		uint64_t window_state; /* For roce_env::change_window; it starts at 0. */
	};
};

/* The indices run freely, in the order retired <= acked <= sent <= posted. */
struct roce_sq {
	struct roce_wqe *ring;
	uint8_t *extras; /* For each slot, its pieces or its inline data. */
	uint32_t mask;
	uint32_t depth;
	uint32_t posted;
	uint32_t sent; /* Falls back to acked for a retransmission. */
	uint32_t acked; /* Requests before this one succeeded. */
	uint32_t retired; /* Behind acked only while the CQ is full. */
	uint16_t extra_size;
	uint16_t forced_flags; /* Added to each request's. */
};

size_t roce_sq_memory_size(uint32_t depth, uint8_t max_sges, uint16_t max_inline);
void roce_sq_init(struct roce_sq *sq, uint32_t depth, uint8_t max_sges, uint16_t max_inline,
		  void *memory);

static inline struct roce_wqe *
roce_sq_at(const struct roce_sq *sq, uint32_t index)
{
	return &sq->ring[index & sq->mask];
}

static inline uint32_t
roce_sq_count(const struct roce_sq *sq)
{
	return sq->posted - sq->retired;
}

static inline uint32_t
roce_sq_room(const struct roce_sq *sq)
{
	return sq->depth - roce_sq_count(sq);
}

/* Reads and atomics: only their own responses complete them. */
static inline bool
roce_wqe_fetches(const struct roce_wqe *wqe)
{
	return rte_rdma_pmd_op_has(wqe->work.opcode, RTE_RDMA_PMD_OP_FETCHES);
}

/* Binds and invalidations: they take no packet and no PSN. */
static inline bool
roce_wqe_is_local(const struct roce_wqe *wqe)
{
	return rte_rdma_pmd_op_has(wqe->work.opcode, RTE_RDMA_PMD_OP_WINDOW);
}

/* Local requests that are done succeed as soon as all before them have. */
static inline void
roce_sq_pass_local(struct roce_sq *sq)
{
	while (sq->acked != sq->posted &&
	       (roce_sq_at(sq, sq->acked)->work.flags & ROCE_WR_F_DONE) != 0) {
		sq->sent += sq->sent == sq->acked;
		sq->acked++;
	}
}

/* Complete a local request that has just been pushed. region_key is for a bind. */
void roce_sq_adopt_local(struct roce_sq *sq, const struct rte_rdma_send_wr *wr,
			 uint32_t region_key);

/* Copy the pieces of an inline request into one. */
void roce_sq_join_inline(uint8_t *to, const struct rte_rdma_send_wr *wr);

/* As below. Its flags, and whether it has a list, come apart, to be constants in a loop. */
static __rte_always_inline void
roce_sq_push_as(struct roce_sq *sq, const struct rte_rdma_send_wr *wr, uint32_t length,
		uint16_t flags, bool has_list)
{
	const size_t slot = sq->posted++ & sq->mask;
	uint8_t *extra = sq->extras + slot * sq->extra_size;
	struct roce_wqe *wqe = &sq->ring[slot];
	struct roce_work *work = &wqe->work;

	memcpy(wqe, wr, sizeof(*wqe));
	work->flags = wr->flags | sq->forced_flags;
	if (has_list || (flags & RTE_RDMA_WR_F_MBUF) != 0)
		work->length = length;
	if ((flags & RTE_RDMA_WR_F_INLINE) != 0) {
		work->addr = extra;
		work->lkey = 0;
		work->layout = ROCE_FLAT;
		if (has_list)
			roce_sq_join_inline(extra, wr);
		else
			roce_copy(extra, (const uint8_t *)wr->addr, length);
	} else if ((flags & RTE_RDMA_WR_F_MBUF) != 0) {
		work->layout = ROCE_CHAIN;
		if (roce_wqe_fetches(wqe)) {
			rte_rdma_pmd_chain_open(work->mbuf);
			work->flags |= RTE_RDMA_WR_F_SIGNAL; /* The chain has no other way back. */
		}
	} else if (has_list) {
		work->layout = ROCE_LIST;
		work->addr = extra;
		roce_copy(extra, (const uint8_t *)wr->sges, wr->nb_sges * sizeof(*wr->sges));
	}
}

/* Add a checked request, of so many bytes, to a queue that has room. */
static inline void
roce_sq_push(struct roce_sq *sq, const struct rte_rdma_send_wr *wr, uint32_t length)
{
	roce_sq_push_as(sq, wr, length, wr->flags, wr->nb_sges != 0);
}

#endif /* ROCE_TRANSPORT_SQ_H */
