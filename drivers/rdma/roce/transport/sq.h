/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_TRANSPORT_SQ_H
#define ROCE_TRANSPORT_SQ_H

/* A send queue: a ring of requests, and how far along it each stage has come. */

#include <stddef.h>
#include <stdint.h>
#include <string.h>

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

void roce_sq_adopt_pieces(struct roce_sq *sq, struct roce_wqe *wqe,
			  const struct rte_rdma_send_wr *wr);

/* Add a checked request with a single buffer, which is not inline, to a queue that has room. */
static inline struct roce_wqe *
roce_sq_push_flat(struct roce_sq *sq, const struct rte_rdma_send_wr *wr)
{
	struct roce_wqe *wqe = roce_sq_at(sq, sq->posted++);

	memcpy(wqe, wr, sizeof(*wqe));
	wqe->work.flags = wr->flags | sq->forced_flags;
	return wqe;
}

/* The same for any. */
static inline void
roce_sq_push(struct roce_sq *sq, const struct rte_rdma_send_wr *wr, uint32_t length)
{
	struct roce_wqe *wqe = roce_sq_push_flat(sq, wr);

	wqe->work.length = length;
	wqe->work.layout = ROCE_FLAT;
	if ((wr->flags & (RTE_RDMA_WR_F_INLINE | RTE_RDMA_WR_F_MBUF)) != 0 || wr->nb_sges != 0)
		roce_sq_adopt_pieces(sq, wqe, wr);
}

#endif /* ROCE_TRANSPORT_SQ_H */
