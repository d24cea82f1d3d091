/* SPDX-License-Identifier: BSD-3-Clause */

/* Filling in the defaults of each run. */

#include <limits.h>

#include <rte_time.h>

#include "base/status.h"
#include "modes/plan_list.h"
#include "tests/table.h"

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
	} else if (test->opcode == RTE_RDMA_OP_FETCH_ADD) {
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

int
plan_list_check_device(const struct plan_list *list, const struct rte_rdma_info *info)
{
	int status = STATUS_OK;

	for (unsigned int i = 0; i < list->count && status == STATUS_OK; i++)
		status = plan_check_device(&list->plans[i], info);
	return status;
}
