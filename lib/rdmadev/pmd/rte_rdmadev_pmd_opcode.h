/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RTE_RDMADEV_PMD_OPCODE_H
#define RTE_RDMADEV_PMD_OPCODE_H

/* What each opcode of a request does. Their order means nothing, so ask this table. */

#include <stdbool.h>

#include <rte_rdma_io.h>

#define RTE_RDMA_PMD_OP_PUSHES (1U << 0) /* The local buffer's bytes go to the peer. */
#define RTE_RDMA_PMD_OP_FETCHES (1U << 1) /* The peer's bytes land in the local buffer. */
#define RTE_RDMA_PMD_OP_MESSAGE (1U << 2) /* Either, with any length. */
#define RTE_RDMA_PMD_OP_ATOMIC (1U << 3)
#define RTE_RDMA_PMD_OP_WINDOW (1U << 4) /* It changes a window, and sends nothing. */

/* Has it any of these traits? An opcode that no request may have has none. */
static inline bool
rte_rdma_pmd_op_has(uint8_t opcode, unsigned int traits)
{
	static const uint8_t table[UINT8_MAX + 1] = {
		[RTE_RDMA_OP_SEND] = RTE_RDMA_PMD_OP_PUSHES | RTE_RDMA_PMD_OP_MESSAGE,
		[RTE_RDMA_OP_WRITE] = RTE_RDMA_PMD_OP_PUSHES | RTE_RDMA_PMD_OP_MESSAGE,
		[RTE_RDMA_OP_READ] = RTE_RDMA_PMD_OP_FETCHES | RTE_RDMA_PMD_OP_MESSAGE,
		[RTE_RDMA_OP_FETCH_ADD] = RTE_RDMA_PMD_OP_FETCHES | RTE_RDMA_PMD_OP_ATOMIC,
		[RTE_RDMA_OP_COMPARE_SWAP] = RTE_RDMA_PMD_OP_FETCHES | RTE_RDMA_PMD_OP_ATOMIC,
		[RTE_RDMA_OP_BIND] = RTE_RDMA_PMD_OP_WINDOW,
		[RTE_RDMA_OP_INVALIDATE] = RTE_RDMA_PMD_OP_WINDOW,
	};

	return (table[opcode] & traits) != 0;
}

#endif /* RTE_RDMADEV_PMD_OPCODE_H */
