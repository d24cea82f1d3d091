/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Measurements of the software driver that dpdk-testrdma has no option for. RDMA devices 0 and 1
 * must reach each other, but `forms` makes its own.
 *
 *   dpdk-bench-rdma-engine [EAL options] --
 *           count | forms | sharing | weigh | calls | idle QPS | churn PER_SECOND
 */

#include <string.h>

#include <rte_eal.h>

#include "link.h"

int
main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);
	unsigned int number;
	const char *mode;

	check(used >= 0 && used + 1 < argc, "run without a mode");
	mode = argv[used + 1];
	number = used + 2 < argc ? (unsigned int)strtoul(argv[used + 2], NULL, 10) : 0;
	if (strcmp(mode, "count") == 0)
		count_instructions();
	else if (strcmp(mode, "forms") == 0)
		count_forms();
	else if (strcmp(mode, "sharing") == 0)
		trace_sharing();
	else if (strcmp(mode, "weigh") == 0)
		weigh_idle_qps();
	else if (strcmp(mode, "calls") == 0)
		call_on_many_qps();
	else if (strcmp(mode, "idle") == 0)
		stream_beside_idle_qps(number);
	else if (strcmp(mode, "churn") == 0)
		ping_beside_connections(number);
	else
		check(false, "run that mode");
	/* Closing would take longer than measuring, and memif does not survive its other end. */
	return 0;
}
