/* SPDX-License-Identifier: BSD-3-Clause */

#include <stdarg.h>
#include <stdio.h>

#include "doctor.h"
#include "eal.h"
#include "modes.h"

static unsigned int counts[VERDICT_FAIL + 1];

void
finding(enum verdict verdict, const char *topic, const char *format, ...)
{
	static const char *const names[] = {"ok", "warn", "FAIL"};
	va_list args;

	counts[verdict]++;
	printf("%-4s  %-9s  ", names[verdict], topic);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	printf("\n");
}

void
cure(const char *format, ...)
{
	va_list args;

	printf("%17scure: ", "");
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	printf("\n");
}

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
	printf("\n%u ok, %u warnings, %u failures\n", counts[VERDICT_OK], counts[VERDICT_WARN],
	       counts[VERDICT_FAIL]);
	return status == STATUS_OK && counts[VERDICT_FAIL] != 0 ? STATUS_FAILED : status;
}
