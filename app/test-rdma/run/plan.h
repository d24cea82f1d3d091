/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_PLAN_H
#define TESTRDMA_RUN_PLAN_H

/* A plan is one run: a test at one size, with every default filled in. Both ends share it. */

#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>
#include <rte_rdmadev.h>

#include "run/test.h"

#define MAX_MESSAGE_SIZE (UINT32_C(1) << 31)
#define ATOMIC_SIZE 8
#define MAX_QPS (1 << 20)
#define MAX_DEPTH 16384
#define MAX_BURST 1024

#define FRAME_MIN_SIZE 60
#define FRAME_MAX_BURST 64
#define FRAME_MAX_WQS 64
#define FRAME_MAX_DEPTH 4096

struct plan {
	const struct test *test;
	uint32_t size;
	uint32_t qps;
	uint32_t depth; /* A multiple of burst. */
	uint32_t burst;
	uint32_t mtu; /* 0 for the largest. */
	uint32_t rate_kbps; /* Of each QP; 0 for no limit. */
	bool verify;
	bool with_frames; /* Beside the RDMA traffic. */
	uint64_t seed;
	uint64_t iterations; /* 0 for no limit. */
	uint64_t duration_ns; /* Likewise. */
	uint64_t timeout_ns; /* The longest time in which no message completes. */
};

/* Refuse a plan that contradicts itself. It may come from a peer. */
int plan_check(const struct plan *plan);

/* Refuse a plan that the device cannot carry out. */
int plan_check_device(const struct plan *plan, const struct rte_rdma_info *info);

/* Bytes from one message buffer to the next, so that no two share a cache line. */
static inline uint64_t
plan_stride(const struct plan *plan)
{
	return RTE_ALIGN_CEIL(RTE_MAX((uint64_t)plan->size, UINT64_C(1)), RTE_CACHE_LINE_SIZE);
}

static inline bool
plan_is_atomic(const struct plan *plan)
{
	return plan->test->opcode == RTE_RDMA_OP_FETCH_ADD;
}

/* Whether the data travels to the initiator. */
static inline bool
plan_fetches(const struct plan *plan)
{
	return plan->test->opcode == RTE_RDMA_OP_READ || plan_is_atomic(plan);
}

#endif /* TESTRDMA_RUN_PLAN_H */
