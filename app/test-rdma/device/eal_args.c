/* SPDX-License-Identifier: BSD-3-Clause */

/* Checking and completing EAL's arguments. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_pci.h>

#include "../../../drivers/common/devargs.h"
#include "base/parse.h"
#include "base/status.h"
#include "base/system.h"
#include "device/eal_args.h"

/* Apart from one for each --vdev. */
#define MAX_ADDED_ARGS 10
#define BASE_MEMORY_MB 512

/* Enough for the most QPs of a run. EAL's table of pages costs 12 MB for each GiB. */
#define MAX_SPARE_MEMORY (UINT64_C(8) << 30)

typedef char added_arg_t[sizeof("--vdev=") + VDEV_SIZE];

/* EAL keeps pointers into its arguments, so they last as long as the program. */
static struct eal_args args;
static added_arg_t *added;
static int nb_added;

/* The value of argv[index] if that is the option, which is "" if it has none; else NULL. */
static const char *
value_at(int argc, char **argv, int index, const char *option)
{
	size_t length = strlen(option);

	if (strncmp(argv[index], option, length) != 0)
		return NULL;

	const char *rest = argv[index] + length;

	if (*rest == '\0')
		return index + 1 < argc ? argv[index + 1] : "";
	if (option[1] != '-')
		return rest;
	return *rest == '=' ? rest + 1 : NULL;
}

static const char *
value_of(const char *option)
{
	const char *value = NULL;

	for (int i = 1; args.argv[i] != NULL && value == NULL; i++)
		value = value_at(args.argc, args.argv, i, option);
	return value;
}

static bool
has_any(const char *const *options)
{
	while (*options != NULL && value_of(*options) == NULL)
		options++;
	return *options != NULL;
}

#define HAS(...) has_any((const char *const[]){__VA_ARGS__, NULL})

static char *
next_arg(void)
{
	args.argv[args.argc] = added[nb_added++];
	return args.argv[args.argc++];
}

#define ADD_ARG(...) snprintf(next_arg(), sizeof(added_arg_t), __VA_ARGS__)

/* Whether some machine has that many memory channels, or ranks: 1, 2, 3, 4, 6, 8, 12, 16 or 24. */
static bool
describes_memory(const char *text)
{
	uint64_t count;

	return parse_number(text, 1, 24, &count) &&
	       rte_is_power_of_2((uint32_t)(count % 3 == 0 ? count / 3 : count));
}

/* EAL would take these letters of perftest's in silence, and the run would be another one. */
static int
check_perftest_letters(void)
{
	static const struct {
		const char *letter;
		const char *meaning;
		const char *ours;
		bool counts_memory;
	} letters[] = {
		{"-n", "memory channels", "--iterations", true},
		{"-r", "memory ranks", "--depth", true},
		{"-s", "service cores", "--size", false},
	};

	for (size_t i = 0; i < RTE_DIM(letters); i++) {
		const char *value = value_of(letters[i].letter);

		if (value != NULL && !(letters[i].counts_memory && describes_memory(value)))
			return usage_error(
				"%s %s: that is EAL's option for %s; for perftest's, give "
				"%s after '--'",
				letters[i].letter, value, letters[i].meaning, letters[i].ours);
	}
	return STATUS_OK;
}

/* One lcore for each end in this process, if there are that many CPUs. */
static void
add_default_lcores(const struct eal_wishes *wishes)
{
	int cpus[2] = {0}, nb_cpus = 0;

	for (int cpu = 0; cpu < CPU_SETSIZE && nb_cpus < 2; cpu++)
		if (CPU_ISSET(cpu, &wishes->cpus))
			cpus[nb_cpus++] = cpu;
	if (wishes->both_ends && nb_cpus == 2)
		ADD_ARG("--lcores=0@%d,1@%d", cpus[0], cpus[1]);
	else
		ADD_ARG("--lcores=0@%d", cpus[0]);
}

void
eal_args_visit_values(int argc, char **argv, const char *prefix, const char *key,
		      void (*visit)(const char *value_or_null))
{
	for (int i = 1; i < argc; i++) {
		const char *vdev = value_at(argc, argv, i, "--vdev");

		if (vdev == NULL || strncmp(vdev, prefix, strlen(prefix)) != 0)
			continue;

		const char *comma = strchr(vdev, ',');
		struct rte_kvargs *list = comma != NULL ? devargs_split(comma + 1) : NULL;

		visit(list != NULL ? rte_kvargs_get(list, key) : NULL);
		rte_kvargs_free(list);
	}
}

static void
allow_if_on_pci(const char *port)
{
	struct rte_pci_addr address;

	if (port != NULL && rte_pci_addr_parse(port, &address) == 0)
		ADD_ARG("--allow=%s", port);
}

#define NAMES_PCI_DEVICES() HAS("-a", "--allow", "-b", "--block")

/* Left to itself EAL probes every PCI device, the one that carries the user's session too. */
static void
probe_only_what_is_named(void)
{
	if (NAMES_PCI_DEVICES() || HAS("--no-pci"))
		return;
	eal_args_visit_values(args.argc, args.argv, "", "port", allow_if_on_pci);
	if (!NAMES_PCI_DEVICES())
		ADD_ARG("--no-pci");
}

/* A NIC needs hugepages. A virtual port is faster with them, if there are enough for the runs. */
static bool
should_use_hugepages(const struct eal_wishes *wishes)
{
	uint64_t free_bytes = geteuid() == 0 ? free_hugepage_bytes(HUGEPAGES) : 0;

	return NAMES_PCI_DEVICES() ? free_bytes != 0 : HAS("--vdev") && free_bytes > wishes->memory;
}

static bool has_rdma_nic;

static void
note_rdma_nic(const char *value __rte_unused)
{
	has_rdma_nic = true;
}

/* Ordinary pages cost nothing until they are used, unless a NIC has them all pinned. */
static uint64_t
heap_without_hugepages(const struct eal_wishes *wishes)
{
	uint64_t spare = RTE_MIN(wishes->spare_memory, MAX_SPARE_MEMORY);

	eal_args_visit_values(args.argc, args.argv, "rdma_verbs", "ibdev", note_rdma_nic);
	eal_args_visit_values(args.argc, args.argv, "rdma_mlx5", "ibdev", note_rdma_nic);
	return has_rdma_nic || NAMES_PCI_DEVICES() ? wishes->memory :
						     RTE_MAX(wishes->memory, spare);
}

static void
add_default_memory(const struct eal_wishes *wishes)
{
	if (!HAS("--no-huge", "--in-memory", "--socket-mem", "--socket-limit", "--legacy-mem",
		 "--huge-dir", "--huge-unlink", "--single-file-segments", "--match-allocations",
		 "--proc-type"))
		ADD_ARG("%s", should_use_hugepages(wishes) ? "--in-memory" : "--no-huge");
	if (HAS("--no-huge") && !HAS("-m"))
		ADD_ARG("-m%" PRIu64, BASE_MEMORY_MB + (heap_without_hugepages(wishes) >> 20));
	/* Without shared files, any number of these programs can run side by side. */
	if (HAS("--no-huge") && !HAS("--file-prefix", "--in-memory", "--no-shconf"))
		ADD_ARG("--no-shconf");
}

bool
eal_args_name_devices(int argc, char **argv)
{
	static const char *const options[] = {"--vdev", "-a", "--allow", "-b", "--block"};

	for (int i = 1; i < argc; i++)
		for (size_t j = 0; j < RTE_DIM(options); j++)
			if (strncmp(argv[i], options[j], strlen(options[j])) == 0)
				return true;
	return false;
}

int
eal_args_list_ports(int argc, char **argv, char (*names)[RTE_DEV_NAME_MAX_LEN], int room)
{
	static const char *const options[] = {"--vdev", "-a", "--allow"};
	int count = 0;

	for (int i = 1; i < argc; i++) {
		for (size_t j = 0; j < RTE_DIM(options); j++) {
			const char *device = value_at(argc, argv, i, options[j]);

			if (device == NULL)
				continue;
			if (strncmp(device, "rdma_", strlen("rdma_")) == 0)
				return -1;
			if (strncmp(device, "pci:", strlen("pci:")) == 0)
				device += strlen("pci:");
			if (count < room)
				snprintf(names[count], sizeof(*names), "%.*s",
					 (int)strcspn(device, ","), device);
			count++;
		}
	}
	return count;
}

int
eal_args_complete(int argc, char **argv, const struct eal_wishes *wishes, struct eal_args *whole)
{
	size_t room = (size_t)argc + MAX_ADDED_ARGS;

	added = calloc(room, sizeof(*added));
	args.argv = calloc(argc + room + 1, sizeof(*argv));
	if (added == NULL || args.argv == NULL)
		return failure("out of memory");
	memcpy(args.argv, argv, argc * sizeof(*argv));
	args.argc = argc;
	if (check_perftest_letters() != STATUS_OK)
		return STATUS_USAGE;
	args.has_lcores = HAS("-l", "-c", "--lcores");
	args.has_log_level = HAS("--log-level");
	if (!args.has_lcores)
		add_default_lcores(wishes);
	probe_only_what_is_named();
	add_default_memory(wishes);
	for (size_t i = 0; i < RTE_DIM(wishes->vdevs) && wishes->vdevs[i][0] != '\0'; i++)
		ADD_ARG("--vdev=%s", wishes->vdevs[i]);
	if (!args.has_log_level)
		ADD_ARG("--log-level=warning");
	*whole = args;
	return STATUS_OK;
}
