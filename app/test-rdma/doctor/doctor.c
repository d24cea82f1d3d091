/* SPDX-License-Identifier: BSD-3-Clause */

/* The order of the checks, and the verdict. */

#include <stdio.h>
#include <string.h>

#include "base/status.h"
#include "device/eal.h"
#include "doctor/devices.h"
#include "doctor/doctor.h"
#include "doctor/finding.h"
#include "doctor/machine.h"
#include "doctor/nics.h"
#include "modes/implied.h"

static void
show_warning(const char *line)
{
	finding(VERDICT_WARN, "driver", "%s", line);
	cure("do as the driver says; --log-level=debug says more");
}

static void
show_failed_start(void)
{
	if (strstr(last_error(), "UDP port 4791 is taken") != NULL) {
		finding(VERDICT_FAIL, "socket", "%s", last_error());
		cure("end that program, remove Soft-RoCE with 'rdma link delete NAME' and "
		     "'rmmod rdma_rxe', or use another network namespace");
		return;
	}
	finding(VERDICT_FAIL, "eal", "%s", last_error());
	cure("mend the options, or the findings above; --log-level=debug before '--' says more");
}

static void
check_nics(int argc, char **argv, struct eal_wishes *wishes)
{
	char option[] = "--vdev";
	char *implied[] = {argv[0], option, wishes->vdevs[0], option, wishes->vdevs[1]};

	eal_args_visit_values(argc, argv, "rdma_roce", "port", check_pci_port);
	eal_args_visit_values(RTE_DIM(implied), implied, "rdma_roce", "port", check_pci_port);
	eal_args_visit_values(argc, argv, "rdma_verbs", "ibdev", check_rdma_nic);
	eal_args_visit_values(argc, argv, "rdma_mlx5", "ibdev", check_rdma_nic);
	if (!eal_args_name_devices(argc, argv) && wishes->vdevs[0][0] == '\0')
		check_rdma_nic(NULL);
}

int
doctor_run(int nb_eal_args, char **argv, const struct options *options)
{
	struct eal_wishes wishes = {.both_ends = true};

	sched_getaffinity(0, sizeof(wishes.cpus), &wishes.cpus);
	check_machine();

	int status = imply_device(options, nb_eal_args, argv, &wishes);

	check_nics(nb_eal_args, argv, &wishes);
	fflush(stdout);
	if (status == STATUS_OK)
		status = eal_start(nb_eal_args, argv, &wishes);
	if (status == STATUS_OK) {
		eal_show_warnings(show_warning);
		check_devices();
		eal_stop();
	} else {
		show_failed_start();
	}
	printf("\n%u ok, %u warnings, %u failures\n", nb_findings(VERDICT_OK),
	       nb_findings(VERDICT_WARN), nb_findings(VERDICT_FAIL));
	return status == STATUS_OK && nb_findings(VERDICT_FAIL) != 0 ? STATUS_FAILED : status;
}
