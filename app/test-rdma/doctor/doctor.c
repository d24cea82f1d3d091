/* SPDX-License-Identifier: BSD-3-Clause */

/* The order of the checks, and the verdict. */

#include <stdio.h>

#include "base/status.h"
#include "device/eal.h"
#include "doctor/devices.h"
#include "doctor/doctor.h"
#include "doctor/finding.h"
#include "doctor/machine.h"

static void
show_warning(const char *line)
{
	finding(VERDICT_WARN, "driver", "%s", line);
	cure("do as the driver says; --log-level=debug says more");
}

int
doctor_run(int nb_eal_args, char **argv)
{
	struct eal_wishes wishes = {.both_ends = true};

	sched_getaffinity(0, sizeof(wishes.cpus), &wishes.cpus);
	check_machine();
	fflush(stdout);

	int status = eal_start(nb_eal_args, argv, &wishes);

	if (status == STATUS_OK) {
		eal_show_warnings(show_warning);
		check_devices();
		eal_stop();
	} else {
		finding(VERDICT_FAIL, "eal", "%s", last_error());
		cure("mend the options before '--', or the findings above; --log-level=debug says "
		     "more");
	}
	printf("\n%u ok, %u warnings, %u failures\n", nb_findings(VERDICT_OK),
	       nb_findings(VERDICT_WARN), nb_findings(VERDICT_FAIL));
	return status == STATUS_OK && nb_findings(VERDICT_FAIL) != 0 ? STATUS_FAILED : status;
}
