/* SPDX-License-Identifier: BSD-3-Clause */

/* Checking a plan against itself and against a device. */

#include <rte_ether.h>

#include "base/status.h"
#include "run/plan.h"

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
	if (test->echoed && test->opcode == RTE_RDMA_OP_WRITE && plan->size == 0)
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
	/* Receive queues hold one burst more than the depth. */
	if (plan->depth + plan->burst > info->max_queue_depth)
		return over_limit("--depth", plan->depth, info,
				  info->max_queue_depth - plan->burst);
	return STATUS_OK;
}
