/* SPDX-License-Identifier: BSD-3-Clause */

#include <limits.h>

#include <rte_time.h>

#include "frames.h"
#include "plan.h"
#include "status.h"

#define ATOMIC_SIZE 8
#define SMALL_SIZE 64
#define BULK_SIZE (64 * 1024)
#define DEFAULT_DEPTH 512
#define DEFAULT_BURST 32
#define FRAME_DEPTH 256
#define LATENCY_DEPTH 64
#define CONNECTIONS_PER_LCORE 16
#define TABLE_ROW_NS (NSEC_PER_SEC / 4)

/* The default depth keeps no more than this in flight, so that a run stops promptly. */
#define MAX_BYTES_IN_FLIGHT (16 << 20)
#define MAX_MS_IN_FLIGHT 20
#define HEADER_BYTES 64

#define DEFAULT_TIMEOUT_S 60

uint64_t
plan_timeout_ns(const struct options *options)
{
	return options->timeout_ns != 0 ? options->timeout_ns : DEFAULT_TIMEOUT_S * NSEC_PER_SEC;
}

static bool
is_atomic(const struct test *test)
{
	return test->opcode == RTE_RDMA_OP_FETCH_ADD;
}

static void
choose_depth_and_burst(struct plan *plan, const struct options *options)
{
	bool streams = plan->test->kind == TEST_BANDWIDTH || plan->test->kind == TEST_FRAMES;
	uint64_t depth = streams ? options->depth : 0;
	uint64_t burst = streams ? options->burst : 0;

	if (depth == 0 && plan->test->kind == TEST_FRAMES)
		depth = FRAME_DEPTH;
	if (depth == 0) {
		uint64_t most = streams ? DEFAULT_DEPTH : LATENCY_DEPTH;

		if (plan->rate_kbps != 0 && streams)
			most = RTE_MIN(most, (uint64_t)plan->rate_kbps * MAX_MS_IN_FLIGHT /
						     CHAR_BIT / (plan_stride(plan) + HEADER_BYTES));
		depth = RTE_MIN(MAX_BYTES_IN_FLIGHT / plan_stride(plan) / plan->qps, most);
		depth = RTE_MAX(depth, burst == 0 ? 2 : 2 * burst);
	}
	if (burst == 0)
		burst = RTE_MIN((depth + 1) / 2, (uint64_t)DEFAULT_BURST);
	plan->burst = (uint32_t)burst;
	plan->depth = (uint32_t)(depth < burst ? depth : depth - depth % burst);
}

static void
add_plan(struct plan_list *list, const struct options *options, const struct test *test,
	 uint32_t size, unsigned int nb_lcores)
{
	struct plan *plan = &list->plans[list->count++];
	bool is_table = options->nb_tests == 0;

	*plan = (struct plan){
		.test = test,
		.size = size,
		.qps = (uint32_t)options->qps,
		.mtu = (uint32_t)options->mtu,
		.rate_kbps = (uint32_t)options->rate_kbps,
		.verify = options->verify || is_table,
		.with_frames = options->with_frames && test->kind != TEST_FRAMES,
		.lossy = options->loss > 0,
		.seed = options->seed,
		.iterations = options->iterations,
		.duration_ns = options->duration_ns,
		.timeout_ns = plan_timeout_ns(options),
	};
	if (plan->qps == 0)
		plan->qps =
			nb_lcores * (test->kind == TEST_CONNECTIONS ? CONNECTIONS_PER_LCORE : 1);
	if (plan->iterations == 0 && plan->duration_ns == 0)
		plan->duration_ns = is_table ? TABLE_ROW_NS : NSEC_PER_SEC;
	choose_depth_and_burst(plan, options);
}

static void
add_test(struct plan_list *list, const struct options *options, const struct test *test,
	 unsigned int nb_lcores)
{
	if (test->kind == TEST_CONNECTIONS) {
		add_plan(list, options, test, 0, nb_lcores);
	} else if (is_atomic(test)) {
		add_plan(list, options, test, ATOMIC_SIZE, nb_lcores);
	} else if (options->nb_sizes != 0) {
		for (unsigned int i = 0; i < options->nb_sizes; i++)
			add_plan(list, options, test, options->sizes[i], nb_lcores);
	} else {
		if (test->kind != TEST_BANDWIDTH || options->nb_tests == 0)
			add_plan(list, options, test, SMALL_SIZE, nb_lcores);
		if (test->kind == TEST_BANDWIDTH)
			add_plan(list, options, test, BULK_SIZE, nb_lcores);
	}
}

int
plan_list_make(struct plan_list *list, const struct options *options, unsigned int nb_lcores)
{
	int status = STATUS_OK;

	list->count = 0;
	for (unsigned int i = 0; i < options->nb_tests; i++)
		add_test(list, options, options->tests[i], nb_lcores);
	for (unsigned int i = 0; options->nb_tests == 0 && i < nb_all_tests; i++)
		if (all_tests[i].kind == TEST_BANDWIDTH || all_tests[i].kind == TEST_LATENCY)
			add_test(list, options, &all_tests[i], nb_lcores);
	for (unsigned int i = 0; i < list->count && status == STATUS_OK; i++)
		status = plan_check(&list->plans[i]);
	return status;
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
	    (is_atomic(test) && plan->size != ATOMIC_SIZE))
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

int
plan_list_check_device(const struct plan_list *list, const struct rte_rdma_info *info)
{
	int status = STATUS_OK;

	for (unsigned int i = 0; i < list->count && status == STATUS_OK; i++)
		status = plan_check_device(&list->plans[i], info);
	return status;
}
