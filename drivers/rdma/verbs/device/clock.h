/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_CLOCK_H
#define VERBS_CLOCK_H

/* The NIC's free-running counter, with which it stamps completions. */

#include <rte_cycles.h>

#include "device/device.h"

/* Returns 0 or an errno. */
static inline int
verbs_clock_read(struct ibv_context *context, uint64_t *ticks)
{
	struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
	int error = ibv_query_rt_values_ex(context, &values);

	*ticks = (uint64_t)values.raw_clock.tv_sec * NS_PER_S + (uint64_t)values.raw_clock.tv_nsec;
	return error;
}

/* In two steps, as the plain product would overflow within hours. */
static inline uint64_t
verbs_clock_ns(const struct verbs_dev *dev, uint64_t ticks)
{
	const uint64_t ns_per_ms = NS_PER_S / MS_PER_S;

	return ticks / dev->clock_khz * ns_per_ms +
	       ticks % dev->clock_khz * ns_per_ms / dev->clock_khz;
}

#endif /* VERBS_CLOCK_H */
