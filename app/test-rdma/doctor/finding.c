/* SPDX-License-Identifier: BSD-3-Clause */

/* Printing and counting the doctor's findings. */

#include <stdarg.h>
#include <stdio.h>

#include "doctor/finding.h"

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

unsigned int
nb_findings(enum verdict verdict)
{
	return counts[verdict];
}
