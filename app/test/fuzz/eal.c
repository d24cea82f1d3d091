/* SPDX-License-Identifier: BSD-3-Clause */

#include <sched.h>
#include <stdbool.h>

#include <rte_common.h>
#include <rte_eal.h>
#include <rte_log.h>

#include "fuzz.h"

/* LeakSanitizer sees no pointer in DPDK's memory, so the devices must go before it looks. */
static void
stop(void)
{
	REQUIRE(rte_eal_cleanup() == 0);
}

void
fuzz_eal_start(void)
{
	static char words[][32] = {"fuzz",	  "--no-huge",	    "-m64", "--no-pci",
				   "--no-shconf", "--no-telemetry", ""};
	static bool started;
	char *arguments[RTE_DIM(words)];
	cpu_set_t cpus;

	if (started)
		return;
	started = true;
	snprintf(words[RTE_DIM(words) - 1], sizeof(words[0]), "--lcores=0@%d", sched_getcpu());
	for (size_t i = 0; i < RTE_DIM(words); i++)
		arguments[i] = words[i];
	rte_openlog_stream(fopen("/dev/null", "w"));
	REQUIRE(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	REQUIRE(rte_eal_init(RTE_DIM(words), arguments) >= 0);
	atexit(stop);
	REQUIRE(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}
