/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_BASE_CLOCK_H
#define TESTRDMA_BASE_CLOCK_H

/* Converts the time stamp counter's cycles. */

#include <stdint.h>

#include <rte_cycles.h>

static inline uint64_t
cycles_to_ns(uint64_t cycles)
{
	return (uint64_t)((double)cycles * 1e9 / (double)rte_get_tsc_hz());
}

static inline uint64_t
ns_to_cycles(uint64_t ns)
{
	return (uint64_t)((double)ns / 1e9 * (double)rte_get_tsc_hz());
}

#endif /* TESTRDMA_BASE_CLOCK_H */
