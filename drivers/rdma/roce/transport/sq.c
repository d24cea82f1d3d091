/* SPDX-License-Identifier: BSD-3-Clause */

/* Sets a send queue up, and copies in what a request points to. */

#include <assert.h>
#include <string.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "transport/sq.h"

#define LIES_LIKE(ours, theirs) \
	(offsetof(struct roce_wqe, ours) == offsetof(struct rte_rdma_send_wr, theirs))

static_assert(sizeof(struct roce_wqe) == sizeof(struct rte_rdma_send_wr) && ROCE_FLAT == 0 &&
		      LIES_LIKE(work.addr, addr) && LIES_LIKE(work.length, length) &&
		      LIES_LIKE(work.lkey, lkey) && LIES_LIKE(work.opcode, opcode) &&
		      LIES_LIKE(work.layout, nb_sges) && LIES_LIKE(work.imm, imm) &&
		      LIES_LIKE(remote_addr, remote_addr) && LIES_LIKE(rkey, rkey) &&
		      LIES_LIKE(remote_qp_num, remote_qp_num) && LIES_LIKE(operand, operand) &&
		      LIES_LIKE(compare, compare),
	      "a request is copied whole");

static uint16_t
extra_size(uint8_t max_sges, uint16_t max_inline)
{
	size_t size = RTE_MAX(max_sges * sizeof(struct rte_rdma_sge), (size_t)max_inline);

	return (uint16_t)RTE_ALIGN_CEIL(size, sizeof(struct rte_rdma_sge));
}

size_t
roce_sq_memory_size(uint32_t depth, uint8_t max_sges, uint16_t max_inline)
{
	return rte_align32pow2(depth) *
	       (sizeof(struct roce_wqe) + extra_size(max_sges, max_inline));
}

void
roce_sq_init(struct roce_sq *sq, uint32_t depth, uint8_t max_sges, uint16_t max_inline,
	     void *memory)
{
	uint32_t nb_slots = rte_align32pow2(depth);

	*sq = (struct roce_sq){
		.ring = memory,
		.extras = (uint8_t *)memory + nb_slots * sizeof(struct roce_wqe),
		.mask = nb_slots - 1,
		.depth = depth,
		.extra_size = extra_size(max_sges, max_inline),
	};
}

void
roce_sq_join_inline(uint8_t *to, const struct rte_rdma_send_wr *wr)
{
	for (uint8_t i = 0; i < wr->nb_sges; i++) {
		roce_copy(to, wr->sges[i].addr, wr->sges[i].length);
		to += wr->sges[i].length;
	}
}

void
roce_sq_adopt_local(struct roce_sq *sq, const struct rte_rdma_send_wr *wr, uint32_t region_key)
{
	struct roce_wqe *wqe = roce_sq_at(sq, sq->posted - 1);

	wqe->window_state = 0;
	if (wr->opcode != RTE_RDMA_OP_BIND)
		return;
	wqe->work.lkey = region_key;
	wqe->work.imm = wr->bind->access;
	wqe->bind_offset = wr->bind->offset;
	wqe->bind_length = wr->bind->length;
	wqe->bind_flags = wr->bind->flags;
	wqe->rkey = wr->bind->rkey;
}
