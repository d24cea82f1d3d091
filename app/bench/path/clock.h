/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef BENCH_PATH_CLOCK_H
#define BENCH_PATH_CLOCK_H

/* The clock that all processes share. */

#include <stdint.h>
#include <time.h>

#include <rte_cycles.h>

static inline uint64_t
monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

#endif /* BENCH_PATH_CLOCK_H */
