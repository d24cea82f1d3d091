/* SPDX-License-Identifier: BSD-3-Clause */

/* dpdk-testrdma: from the command line to the mode that it chooses. */

#include <stdio.h>
#include <string.h>

#include <rte_version.h>

#include "base/status.h"
#include "device/churn.h"
#include "device/eal.h"
#include "doctor/doctor.h"
#include "modes/implied.h"
#include "modes/plan_list.h"
#include "modes/rig.h"
#include "pcap/check_pcap.h"
#include "run/footprint.h"
#include "shell/shell.h"

/*
 * Find where EAL's arguments end and ours begin. The "--" between them may be left out if there
 * are only ours.
 */
static int
split_arguments(int argc, char **argv, int *nb_eal_args, int *first_own)
{
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--") == 0) {
			*nb_eal_args = i;
			*first_own = i + 1;
			return STATUS_OK;
		}
		if (options_include(argv[i])) {
			*nb_eal_args = 1;
			*first_own = 1;
			return i == 1 ? STATUS_OK :
					usage_error("put '--' between EAL's options and %s",
						    argv[i]);
		}
	}
	*nb_eal_args = argc;
	*first_own = argc;
	return STATUS_OK;
}

/* This also finds the mistakes in the plans that can be found before EAL starts. */
static int
estimate_for_plans(const struct options *options, uint64_t *memory)
{
	struct plan_list list;
	int status = plan_list_make(&list, options, 1, 0);

	for (unsigned int i = 0; i < list.count && status == STATUS_OK; i++) {
		const struct plan *plan = &list.plans[i];

		status = footprint_check(plan, options->mode != MODE_LISTEN,
					 options->mode != MODE_CONNECT);
		*memory = RTE_MAX(*memory, footprint_in_heap(plan));
	}
	return status;
}

static int
estimate_memory(const struct options *options, uint64_t *memory)
{
	int status =
		mode_is_by_hand(options->mode) ? STATUS_OK : estimate_for_plans(options, memory);

	if (options->churn)
		*memory += (uint64_t)CHURN_BUFFERS * CHURN_MAX_BUFFER_SIZE;
	return status;
}

static void
print_warning(const char *line)
{
	print_error("%s", line);
}

static int
run_once(const struct options *options, const cpu_set_t *cpus)
{
	struct rig rig;
	int status = rig_open(&rig, options, cpus);

	if (status == STATUS_OK)
		status = rig_check_all_used(&rig, options);
	if (status == STATUS_OK)
		status = rig_run(&rig, options);

	int close_status = rig_close(&rig);

	return status != STATUS_OK ? status : close_status;
}

static int
run_with_eal(int nb_eal_args, char **argv, const struct options *options)
{
	bool is_shell = options->mode == MODE_SHELL;
	struct eal_wishes wishes = {.both_ends = options->mode == MODE_LOCAL || is_shell};
	int status = estimate_memory(options, &wishes.memory);

	/* A listener learns of its runs too late. */
	if (options->mode == MODE_LISTEN)
		wishes.spare_memory =
			options->memory != 0 ? options->memory : DEFAULT_LISTENER_MEMORY;
	sched_getaffinity(0, sizeof(wishes.cpus), &wishes.cpus);
	catch_interrupts();
	if (status == STATUS_OK)
		status = imply_device(options, nb_eal_args, argv, &wishes);
	if (status == STATUS_OK)
		status = eal_start(nb_eal_args, argv, &wishes);
	if (status != STATUS_OK)
		return status;
	eal_show_warnings(print_warning);
	status = is_shell ? shell_run(options, &wishes.cpus) : run_once(options, &wishes.cpus);
	eal_stop();
	return status;
}

/* Results that could not be written, as on a full disk, must not pass for a success. */
static int
check_output(int status)
{
	if (fflush(stdout) == 0 && ferror(stdout) == 0)
		return status;
	print_error("cannot write to standard output");
	return status != STATUS_OK ? status : STATUS_FAILED;
}

int
main(int argc, char **argv)
{
	struct options options;
	int nb_eal_args, first_own;
	int status = split_arguments(argc, argv, &nb_eal_args, &first_own);

	if (status == STATUS_OK)
		status = options_parse(&options, argc - first_own, argv + first_own);
	if (status != STATUS_OK)
		return status;
	if (options.mode == MODE_HELP)
		options_print_help();
	else if (options.mode == MODE_VERSION)
		printf("dpdk-testrdma %s (%s)\n", PROJECT_VERSION, rte_version());
	else if (options.mode == MODE_CHECK_PCAP)
		status = check_pcap_run(options.check_pcap);
	else if (options.mode == MODE_DOCTOR)
		status = doctor_run(nb_eal_args, argv, &options);
	else
		status = run_with_eal(nb_eal_args, argv, &options);
	return check_output(status);
}
