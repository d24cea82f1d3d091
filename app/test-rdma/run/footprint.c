/* SPDX-License-Identifier: BSD-3-Clause */

/* Estimating a run's memory. */

#include "run/footprint.h"
#include "base/status.h"
#include "base/system.h"
#include "device/region.h"
#include "run/frame_setup.h"

/* Generous guesses at the driver's share. */
#define BYTES_PER_QP 4096
#define BYTES_PER_REQUEST 512

#define GIB (double)(1 << 30)

static uint64_t
queue_bytes(const struct plan *plan, const struct role *role)
{
	uint64_t per_qp = BYTES_PER_QP + (uint64_t)(plan->depth + plan->burst) * BYTES_PER_REQUEST;

	return per_qp * RTE_MAX(plan->qps, role->needs(plan).listening_qps);
}

static uint64_t
heap_bytes(const struct plan *plan, const struct role *role)
{
	return queue_bytes(plan, role) + RTE_MIN(region_length(plan, role), REGION_MAX_IN_HEAP);
}

uint64_t
footprint_in_heap(const struct plan *plan)
{
	return heap_bytes(plan, plan->test->initiator) + heap_bytes(plan, plan->test->target) +
	       frames_memory(plan);
}

/* A double, since the largest plan overflows 64 bits. */
static double
all_bytes(const struct plan *plan, const struct role *role)
{
	if (role == NULL)
		return 0;
	return (double)(queue_bytes(plan, role) + pattern_length(plan)) +
	       (double)plan->qps * role->needs(plan).nb_slots * (double)plan_stride(plan);
}

int
footprint_check(const struct plan *plan, const struct role *initiator, const struct role *target)
{
	double needed = all_bytes(plan, initiator) + all_bytes(plan, target);
	double available = (double)available_memory_bytes();

	if (needed > available)
		return usage_error("%s with --qps %u, --size %u and --depth %u needs %.1f GiB, and "
				   "this machine has %.1f available",
				   plan->test->name, plan->qps, plan->size, plan->depth,
				   needed / GIB, available / GIB);
	return STATUS_OK;
}
