/* SPDX-License-Identifier: BSD-3-Clause */

/* Checking a plan against itself and against a device. */

#include <rte_ether.h>

#include "base/status.h"
#include "run/plan.h"

const char *const transport_names[NB_TRANSPORTS] = {
	[RTE_RDMA_QP_RC] = "rc",
	[RTE_RDMA_QP_UC] = "uc",
	[RTE_RDMA_QP_UD] = "ud",
};

bool
test_allows(const struct test *test, enum rte_rdma_qp_type transport, bool bidirectional)
{
	const struct roles *roles = transport == RTE_RDMA_QP_RC ? test->reliable : test->unreliable;

	if (roles == NULL || (transport == RTE_RDMA_QP_UD && test->opcode != RTE_RDMA_OP_SEND))
		return false;
	return !bidirectional || roles->duplex != NULL;
}

static int
check_variant(const struct plan *plan)
{
	const struct test *test = plan->test;

	if (!test_allows(test, plan->transport, false))
		return usage_error("--transport %s does not carry %s, only %s",
				   transport_names[plan->transport], test->name,
				   plan->transport == RTE_RDMA_QP_UD ?
					   "send-bw and send-lat" :
					   "write-bw, send-bw, write-lat and send-lat");
	if (!test_allows(test, plan->transport, plan->bidirectional))
		return usage_error("--bidirectional is for the bandwidth tests, not %s",
				   test->name);
	if (plan->cq_mod > plan->depth)
		return usage_error("--cq-mod %u: expected 1 to the depth, which is %u",
				   plan->cq_mod, plan->depth);
	if (plan->transport == RTE_RDMA_QP_UD && plan->mtu != 0 && plan->size > plan->mtu)
		return usage_error("--size %u: a datagram holds at most the MTU, which is %u",
				   plan->size, plan->mtu);
	if (plan->warmup_ns != 0 && test->kind == TEST_FRAMES)
		return usage_error("--warmup does not go with --test %s", test->name);
	return STATUS_OK;
}

static int
check_frames(const struct plan *plan)
{
	if (plan->size < FRAME_MIN_SIZE)
		return usage_error("--size %u: a frame has at least %d bytes", plan->size,
				   FRAME_MIN_SIZE);
	if (plan->qps > FRAME_MAX_WQS || plan->depth > FRAME_MAX_DEPTH ||
	    plan->burst > FRAME_MAX_BURST)
		return usage_error("%s takes at most --qps %d, --depth %d and --burst %d",
				   plan->test->name, FRAME_MAX_WQS, FRAME_MAX_DEPTH,
				   FRAME_MAX_BURST);
	return STATUS_OK;
}

int
plan_check(const struct plan *plan)
{
	const struct test *test = plan->test;

	if (plan->size > MAX_MESSAGE_SIZE || plan->qps == 0 || plan->qps > MAX_QPS ||
	    plan->depth > MAX_DEPTH || plan->burst == 0 || plan->burst > MAX_BURST ||
	    (plan_is_atomic(plan) && plan->size != ATOMIC_SIZE))
		return usage_error("%s: a parameter is out of range", test->name);
	if (plan->depth == 0 || plan->depth % plan->burst != 0)
		return usage_error("--burst %u: expected 1 to the depth, which is %u", plan->burst,
				   plan->depth);
	if (check_variant(plan) != STATUS_OK)
		return STATUS_USAGE;
	if (test->echoed && test->opcode == RTE_RDMA_OP_WRITE && plan->size == 0 &&
	    plan_is_reliable(plan))
		return usage_error("--size 0: %s watches the last byte, so it takes 1 to 2GiB",
				   test->name);
	if (plan->rate_kbps != 0 && (test->kind == TEST_FRAMES || test->kind == TEST_CONNECTIONS))
		return usage_error("--rate does not go with --test %s", test->name);
	return test->kind == TEST_FRAMES ? check_frames(plan) : STATUS_OK;
}

static int
over_limit(const char *option, uint32_t value, const struct rte_rdma_info *info, uint32_t limit)
{
	return usage_error("%s %u: %s takes at most %u", option, value, info->name, limit);
}

static int
check_device_features(const struct plan *plan, const struct rte_rdma_info *info)
{
	static const uint64_t carries[NB_TRANSPORTS] = {
		[RTE_RDMA_QP_RC] = 0, /* The test says whether it needs RC. */
		[RTE_RDMA_QP_UC] = RTE_RDMA_CAPA_UC,
		[RTE_RDMA_QP_UD] = RTE_RDMA_CAPA_UD,
	};

	if ((carries[plan->transport] & ~info->capabilities) != 0)
		return usage_error("--transport %s: %s has no such QPs",
				   transport_names[plan->transport], info->name);
	if (plan->srq && (info->capabilities & RTE_RDMA_CAPA_SRQ) == 0)
		return usage_error("--srq: %s has no shared receive queues", info->name);
	if (plan->inlining == INLINE_ALWAYS && plan->size > info->max_inline)
		return usage_error("--inline with --size %u: %s takes at most %u bytes inline",
				   plan->size, info->name, info->max_inline);
	if (plan->transport == RTE_RDMA_QP_UD && plan->size > info->max_mtu)
		return usage_error("--size %u: a datagram holds at most the MTU, which is %u on %s",
				   plan->size, info->max_mtu, info->name);
	return STATUS_OK;
}

/* Queues hold a little more than the messages in flight. */
static int
check_device_depth(const struct plan *plan, const struct rte_rdma_info *info)
{
	uint32_t longest = 0;

	for (enum end end = 0; end < NB_ENDS; end++) {
		const struct needs needs = plan_needs(plan, end);

		longest = RTE_MAX(longest, needs.send_depth);
		longest = RTE_MAX(longest, needs.recv_depth);
	}
	if (longest <= info->max_queue_depth)
		return STATUS_OK;
	return usage_error("--depth %u needs queues of %u: %s takes at most %u", plan->depth,
			   longest, info->name, info->max_queue_depth);
}

int
plan_check_device(const struct plan *plan, const struct rte_rdma_info *info)
{
	if ((plan->test->capabilities & ~info->capabilities) != 0)
		return usage_error("--test %s: %s lacks a capability that it needs",
				   plan->test->name, info->name);
	if (plan->with_frames && (info->capabilities & RTE_RDMA_CAPA_RAW) == 0)
		return usage_error("--with-frames: %s does not carry raw frames", info->name);
	if (plan->rate_kbps != 0 && (info->capabilities & RTE_RDMA_CAPA_RATE_LIMIT) == 0)
		return usage_error("--rate: %s cannot limit a QP's rate", info->name);
	if (plan->test->kind == TEST_FRAMES && plan->size > info->link_mtu + RTE_ETHER_HDR_LEN)
		return over_limit("--size", plan->size, info, info->link_mtu + RTE_ETHER_HDR_LEN);
	if (plan->size > info->max_msg_size)
		return over_limit("--size", plan->size, info, info->max_msg_size);
	if (plan->qps > info->max_qps)
		return over_limit("--qps", plan->qps, info, info->max_qps);
	if (plan->mtu > info->max_mtu)
		return over_limit("--mtu", plan->mtu, info, info->max_mtu);
	if (check_device_features(plan, info) != STATUS_OK)
		return STATUS_USAGE;
	return check_device_depth(plan, info);
}
