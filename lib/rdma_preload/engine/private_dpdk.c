/* SPDX-License-Identifier: BSD-3-Clause */

/* Where the DPDK that is linked into a core differs from a program's. The linker wraps these. */

#include <stddef.h>
#include <time.h>

#include <rte_common.h>
#include <rte_cycles.h>

#define MEASURING_NS 1000000
#define NB_TRIES 8

void *no_plugins(const char *file, int mode) __asm__("__wrap_dlopen");
uint64_t any_address(void) __asm__("__wrap_eal_get_baseaddr");
uint64_t measure_tsc(void) __asm__("__wrap_get_tsc_freq");

/* If EAL found the program's shared DPDK, it would load every driver of that. */
void *
no_plugins(const char *file __rte_unused, int mode __rte_unused)
{
	return NULL;
}

/* A secondary process of the program's needs the usual addresses to be free. */
uint64_t
any_address(void)
{
	return 0;
}

struct instant {
	uint64_t cycles;
	uint64_t ns;
};

/* The quickest of several readings is one that nothing interrupted. */
static struct instant
read_both_clocks(void)
{
	uint64_t least = UINT64_MAX;
	struct instant best = {0};

	for (int i = 0; i < NB_TRIES; i++) {
		const uint64_t before = rte_rdtsc_precise();
		struct timespec now;
		uint64_t taken;

		clock_gettime(CLOCK_MONOTONIC_RAW, &now);
		taken = rte_rdtsc_precise() - before;
		if (taken >= least)
			continue;
		least = taken;
		best = (struct instant){before + taken / 2, now.tv_sec * NS_PER_S + now.tv_nsec};
	}
	return best;
}

/* Where the CPU does not tell its frequency, EAL would sleep for 0.1 s. */
uint64_t
measure_tsc(void)
{
	const struct instant first = read_both_clocks();
	struct instant last;

	do {
		nanosleep(&(struct timespec){.tv_nsec = MEASURING_NS}, NULL);
		last = read_both_clocks();
	} while (last.ns - first.ns < MEASURING_NS);
	return (uint64_t)((double)(last.cycles - first.cycles) * NS_PER_S /
			  (double)(last.ns - first.ns));
}
