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
#define MAX_TIME_NS UINT64_C(100000000000000000) /* Its cycles fit 64 bits. */

#define FRAME_MIN_SIZE 60
#define FRAME_MAX_BURST 64
#define FRAME_MAX_WQS 64
#define FRAME_MAX_DEPTH 4096

#define NB_TRANSPORTS (RTE_RDMA_QP_UD + 1)

enum inlining {
	INLINE_NEVER,
	INLINE_IF_POSSIBLE,
	INLINE_ALWAYS, /* A device that cannot refuses the plan. */
};

struct plan {
	const struct test *test;
	enum rte_rdma_qp_type transport;
	enum inlining inlining;
	uint32_t size;
	uint32_t qps;
	uint32_t depth; /* A multiple of burst. */
	uint32_t burst;
	uint32_t cq_mod; /* Messages for each completion; 0 for a burst. */
	uint32_t mtu; /* 0 for the largest. */
	uint32_t rate_kbps; /* Of each QP; 0 for no limit. */
	bool verify;
	bool with_frames; /* Beside the RDMA traffic. */
	bool bidirectional;
	bool srq;
	bool lazy_ack;
	bool times_cpu;
	uint64_t seed;
	uint64_t iterations; /* Of each direction; 0 for no limit. */
	uint64_t duration_ns; /* 0 for no limit. */
	uint64_t warmup_ns;
	uint64_t timeout_ns; /* The longest time in which no message completes. */
};

/* As --transport takes them. */
extern const char *const transport_names[NB_TRANSPORTS];

/* Whether the test runs on the transport, and in both directions at once if that is asked. */
bool test_allows(const struct test *test, enum rte_rdma_qp_type transport, bool bidirectional);

/* Refuse a plan that contradicts itself. It may come from a peer. */
int plan_check(const struct plan *plan);

/* Refuse a plan that the device cannot carry out. */
int plan_check_device(const struct plan *plan, const struct rte_rdma_info *info);

static inline bool
plan_is_reliable(const struct plan *plan)
{
	return plan->transport == RTE_RDMA_QP_RC;
}

static inline const struct role *
plan_role(const struct plan *plan, enum end end)
{
	const struct test *test = plan->test;
	const struct roles *roles = plan_is_reliable(plan) ? test->reliable : test->unreliable;

	return plan->bidirectional ? roles->duplex : roles->ends[end];
}

static inline struct needs
plan_needs(const struct plan *plan, enum end end)
{
	return plan_role(plan, end)->needs(plan);
}

static inline uint32_t
plan_cq_mod(const struct plan *plan)
{
	return plan->cq_mod != 0 ? plan->cq_mod : plan->burst;
}

/* Bytes that a receive has in front of its message. */
static inline uint32_t
plan_headroom(const struct plan *plan)
{
	return plan->transport == RTE_RDMA_QP_UD ? RTE_RDMA_GRH_SIZE : 0;
}

/* Bytes from one message buffer to the next, so that no two share a cache line. */
static inline uint64_t
plan_stride(const struct plan *plan)
{
	uint64_t length = (uint64_t)plan->size + plan_headroom(plan);

	return RTE_ALIGN_CEIL(RTE_MAX(length, UINT64_C(1)), RTE_CACHE_LINE_SIZE);
}

/* The buffers of a flow whose messages nobody compares. */
static inline uint32_t
plan_unverified_slots(const struct plan *plan)
{
	uint64_t fit = STREAM_SPAN / plan_stride(plan) / plan->qps;

	return (uint32_t)RTE_MAX(RTE_MIN(fit, (uint64_t)plan->burst), UINT64_C(1));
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
