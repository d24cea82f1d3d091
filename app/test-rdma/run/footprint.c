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
queue_bytes(const struct plan *plan, enum end end, unsigned int nb_lcores)
{
	const struct needs needs = plan_needs(plan, end);
	uint64_t nb_requests = RTE_MAX(plan->depth + plan->burst, needs.recv_depth);
	uint64_t nb_qps = RTE_MAX((uint64_t)plan->qps, (uint64_t)needs.listening_qps * nb_lcores);

	return nb_qps * (BYTES_PER_QP + nb_requests * BYTES_PER_REQUEST) +
	       nb_lcores * sizeof(struct lane);
}

static uint64_t
heap_bytes(const struct plan *plan, enum end end)
{
	return queue_bytes(plan, end, 1) + RTE_MIN(region_length(plan, end), REGION_MAX_IN_HEAP);
}

uint64_t
footprint_in_heap(const struct plan *plan)
{
	return heap_bytes(plan, END_INITIATOR) + heap_bytes(plan, END_TARGET) + frames_memory(plan);
}

double
footprint_of_end(const struct plan *plan, enum end end, unsigned int nb_lcores)
{
	uint64_t apart_from_slots = queue_bytes(plan, end, nb_lcores) + pattern_length(plan) +
				    frames_memory(plan) / NB_ENDS;

	return (double)apart_from_slots +
	       (double)plan->qps * plan_needs(plan, end).nb_slots * (double)plan_stride(plan);
}

int
footprint_check(const struct plan *plan, bool has_initiator, bool has_target)
{
	double needed = (has_initiator ? footprint_of_end(plan, END_INITIATOR, 1) : 0) +
			(has_target ? footprint_of_end(plan, END_TARGET, 1) : 0);
	double available = (double)available_memory_bytes();

	if (needed > available)
		return usage_error("%s with --qps %u, --size %u and --depth %u needs %.1f GiB, and "
				   "this machine has %.1f available",
				   plan->test->name, plan->qps, plan->size, plan->depth,
				   needed / GIB, available / GIB);
	return STATUS_OK;
}
