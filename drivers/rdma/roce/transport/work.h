/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_TRANSPORT_WORK_H
#define ROCE_TRANSPORT_WORK_H

/* What send and receive requests share: the application's buffer. */

#include <stdbool.h>
#include <stdint.h>

#include "transport/env.h"

enum roce_layout {
	ROCE_FLAT, /* One range. Inline data is one, inside the queue. */
	ROCE_LIST, /* Pieces, copied into the queue. */
	ROCE_CHAIN, /* mbufs. In one to be filled, each data_len is the segment's room. */
};

/* Laid out as a request is, so one with a single buffer is copied as it stands. */
struct roce_work {
	uint64_t user;
	union {
		uint8_t *addr;
		const struct rte_rdma_sge *sges;
		struct rte_mbuf *mbuf;
	};
	uint32_t length; /* Of all pieces. */
	uint32_t lkey;
	uint8_t opcode; /* enum rte_rdma_opcode */
	uint8_t layout; /* enum roce_layout */
	uint16_t flags; /* RTE_RDMA_WR_F_* */
	union {
		uint32_t imm;
		uint32_t part_mask; /* A read of several packets: those of one part, less one. */
	};
};

#endif /* ROCE_TRANSPORT_WORK_H */
