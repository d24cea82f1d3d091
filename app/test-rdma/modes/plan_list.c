/* SPDX-License-Identifier: BSD-3-Clause */

/* Filling in the defaults of each run. */

#include <limits.h>

#include <rte_time.h>

#include "base/status.h"
#include "modes/plan_list.h"
#include "tests/table.h"

#define SMALL_SIZE 64
#define BULK_SIZE (64 * 1024)
#define DATAGRAM_SIZE 1024U /* Ordinary Ethernet carries it. */
#define LATENCY_INLINE 64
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
		depth = RTE_MAX(depth, UINT64_C(2) * plan->cq_mod);
		depth = RTE_MIN(depth, (uint64_t)MAX_DEPTH);
	}
	if (burst == 0)
		burst = RTE_MIN((depth + 1) / 2, (uint64_t)DEFAULT_BURST);
	plan->burst = (uint32_t)burst;
	plan->depth = (uint32_t)(depth < burst ? depth : depth - depth % burst);
}

static enum inlining
choose_inlining(const struct plan *plan, const struct options *options)
{
	enum test_kind kind = plan->test->kind;

	if ((kind != TEST_BANDWIDTH && kind != TEST_LATENCY) || plan_fetches(plan))
		return INLINE_NEVER;
	if (options->has_inline)
		return options->max_inline != 0 && plan->size <= options->max_inline ?
			       INLINE_ALWAYS :
			       INLINE_NEVER;
	return kind == TEST_LATENCY && plan->size <= LATENCY_INLINE ? INLINE_IF_POSSIBLE :
								      INLINE_NEVER;
}

static void
add_plan(struct plan_list *list, const struct options *options, const struct test *test,
	 uint32_t size, unsigned int nb_lcores)
{
	struct plan *plan = &list->plans[list->count++];
	bool is_table = options->nb_tests == 0;

	*plan = (struct plan){
		.test = test,
		.transport = options->transport,
		.size = size,
		.cq_mod = test->kind == TEST_BANDWIDTH ? (uint32_t)options->cq_mod : 0,
		.qps = (uint32_t)options->qps,
		.mtu = (uint32_t)options->mtu,
		.rate_kbps = (uint32_t)options->rate_kbps,
		.verify = options->verify || is_table,
		.with_frames = options->with_frames && test->kind != TEST_FRAMES,
		.bidirectional = options->bidirectional,
		.times_cpu = options->times_cpu,
		.seed = options->seed,
		.iterations = options->iterations,
		.duration_ns = options->duration_ns,
		.warmup_ns = options->warmup_ns,
		.timeout_ns = plan_timeout_ns(options),
	};
	if (plan->qps == 0)
		plan->qps =
			nb_lcores * (test->kind == TEST_CONNECTIONS ? CONNECTIONS_PER_LCORE : 1);
	if (plan->iterations == 0 && plan->duration_ns == 0)
		plan->duration_ns = is_table ? TABLE_ROW_NS : NSEC_PER_SEC;
	if (options->iterations_are_per_qp &&
	    __builtin_mul_overflow(plan->iterations, plan->qps, (int64_t *)&plan->iterations))
		plan->iterations = INT64_MAX;
	choose_depth_and_burst(plan, options);
	plan->lazy_ack = options->lazy_ack && test->kind == TEST_LATENCY && plan_is_reliable(plan);
	plan->inlining = choose_inlining(plan, options);
	plan->srq = options->srq && test_allows(test, plan->transport, plan->bidirectional) &&
		    plan_needs(plan, END_TARGET).recv_depth != 0;
}

static void
add_test(struct plan_list *list, const struct options *options, const struct test *test,
	 unsigned int nb_lcores, uint32_t mtu)
{
	bool is_datagram = options->transport == RTE_RDMA_QP_UD;
	uint32_t longest = is_datagram && mtu != 0 ? mtu : MAX_MESSAGE_SIZE;

	if (test->kind == TEST_CONNECTIONS) {
		add_plan(list, options, test, 0, nb_lcores);
	} else if (test->opcode == RTE_RDMA_OP_FETCH_ADD) {
		add_plan(list, options, test, ATOMIC_SIZE, nb_lcores);
	} else if (options->nb_sizes != 0) {
		for (unsigned int i = 0; i < options->nb_sizes; i++)
			if (!options->all_sizes || options->sizes[i] <= longest)
				add_plan(list, options, test, options->sizes[i], nb_lcores);
	} else {
		bool has_bulk = test->kind == TEST_BANDWIDTH && options->max_inline == 0;

		if (!has_bulk || options->nb_tests == 0)
			add_plan(list, options, test, SMALL_SIZE, nb_lcores);
		if (has_bulk)
			add_plan(list, options, test,
				 is_datagram ? RTE_MIN(DATAGRAM_SIZE, longest) : BULK_SIZE,
				 nb_lcores);
	}
}

/* Each of these applies to the runs that have a use for it, so there has to be one. */
static int
check_used(const struct plan_list *list, const struct options *options)
{
	bool inlines = false, shares = false, moderates = false, delays = false;

	for (const struct plan *plan = list->plans; plan < list->plans + list->count; plan++) {
		inlines |= plan->inlining == INLINE_ALWAYS;
		shares |= plan->srq;
		delays |= plan->lazy_ack;
		moderates |= plan->cq_mod != 0;
	}
	if (options->max_inline != 0 && !inlines)
		return usage_error("--inline needs sends or writes of a --size that it covers");
	if (options->srq && !shares)
		return usage_error("--srq needs a test that uses receives: send-bw, send-lat, or "
				   "write-bw with --verify");
	if (options->lazy_ack && !delays)
		return usage_error("--lazy-ack needs a latency test on RC");
	if (options->cq_mod != 0 && !moderates)
		return usage_error("--cq-mod needs a bandwidth test");
	return STATUS_OK;
}

int
plan_list_make(struct plan_list *list, const struct options *options, unsigned int nb_lcores,
	       uint32_t mtu)
{
	int status = STATUS_OK;

	if (options->mtu != 0)
		mtu = (uint32_t)options->mtu;
	list->count = 0;
	for (unsigned int i = 0; i < options->nb_tests; i++)
		add_test(list, options, options->tests[i], nb_lcores, mtu);
	for (const struct test *test = all_tests;
	     options->nb_tests == 0 && test < all_tests + nb_all_tests; test++)
		if ((test->kind == TEST_BANDWIDTH || test->kind == TEST_LATENCY) &&
		    test_allows(test, options->transport, options->bidirectional))
			add_test(list, options, test, nb_lcores, mtu);
	for (unsigned int i = 0; i < list->count && status == STATUS_OK; i++)
		status = plan_check(&list->plans[i]);
	return status == STATUS_OK ? check_used(list, options) : status;
}

int
plan_list_check_device(const struct plan_list *list, const struct rte_rdma_info *info)
{
	int status = STATUS_OK;

	for (unsigned int i = 0; i < list->count && status == STATUS_OK; i++)
		status = plan_check_device(&list->plans[i], info);
	return status;
}
