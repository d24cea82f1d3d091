/* SPDX-License-Identifier: BSD-3-Clause */

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_common.h>
#include <rte_eal.h>

#include "shim.h"

#define MEMORY_MIB 384
#define MAX_EAL_ARGS 64

static bool
hugepages_available(void)
{
	const size_t size = (size_t)MEMORY_MIB << 20;
	void *probe = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);

	if (probe == MAP_FAILED)
		return false;
	munmap(probe, size);
	return true;
}

static int
report_missing_hugepages(void)
{
	const char *ci = getenv("CI");

	fprintf(stderr, "These tests need %d MiB of free hugepages (sysctl vm.nr_hugepages).\n",
		MEMORY_MIB);
	return ci != NULL && strcmp(ci, "true") == 0 ? EXIT_FAILURE : SHIM_EXIT_SKIP;
}

/* Unpinned lcores let the suites run with fewer CPUs than lcores. */
static void
format_lcores(char *text, size_t size)
{
	size_t used = (size_t)snprintf(text, size, "--lcores=(0-%d)@(", SHIM_NB_LCORES - 1);
	unsigned int nb_cpus = 0;
	cpu_set_t allowed;

	CPU_ZERO(&allowed);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE && nb_cpus < 2 * SHIM_NB_LCORES; cpu++) {
		if (CPU_ISSET(cpu, &allowed))
			used += (size_t)snprintf(text + used, size - used, "%s%d",
						 nb_cpus++ == 0 ? "" : ",", cpu);
	}
	snprintf(text + used, size - used, ")");
}

int
shim_eal_start(int argc, char **argv)
{
	static char common[][32] = {"--no-telemetry", "--log-level=lib.eal:warning",
				    "--log-level=lib.ethdev:warning"};
	static char no_pci[] = "--no-pci";
	static char in_memory[] = "--in-memory";
	static char no_shconf[] = "--no-shconf";
	static char memory[] = "-m" RTE_STR(MEMORY_MIB);
	static char lcores[128];
	char *args[MAX_EAL_ARGS] = {argv[0], lcores};
	int nb_args = 2;
	bool hugepages = true, names_pci_device = false;

	if (argc > MAX_EAL_ARGS / 2) {
		fprintf(stderr, "Too many arguments.\n");
		return EXIT_FAILURE;
	}
	format_lcores(lcores, sizeof(lcores));
	for (size_t i = 0; i < RTE_DIM(common); i++)
		args[nb_args++] = common[i];
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--no-huge") == 0)
			hugepages = false;
		names_pci_device |= strncmp(argv[i], "-a", strlen("-a")) == 0 ||
				    strncmp(argv[i], "--allow", strlen("--allow")) == 0;
		if (strncmp(argv[i], "--gtest_", strlen("--gtest_")) != 0)
			args[nb_args++] = argv[i];
	}
	if (!names_pci_device)
		args[nb_args++] = no_pci;
	if (hugepages) {
		if (!hugepages_available())
			return report_missing_hugepages();
		args[nb_args++] = in_memory;
	} else {
		args[nb_args++] = no_shconf;
		args[nb_args++] = memory;
	}
	return rte_eal_init(nb_args, args) < 0 ? EXIT_FAILURE : 0;
}

int
shim_eal_stop(void)
{
	return rte_eal_cleanup() == 0 ? 0 : EXIT_FAILURE;
}
