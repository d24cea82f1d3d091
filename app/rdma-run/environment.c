/* SPDX-License-Identifier: BSD-3-Clause */

/* Adding to the environment, or ending the launcher. */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "launcher.h"

void
die(const char *format, ...)
{
	va_list args;

	fputs("dpdk-rdma-run: ", stderr);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(STATUS_FAILED);
}

void
append(const char *variable, const char *format, ...)
{
	const char *old = getenv(variable);
	char *added, *whole;
	va_list args;
	int length;

	va_start(args, format);
	length = vasprintf(&added, format, args);
	va_end(args);
	if (length < 0 || asprintf(&whole, "%s%s", old != NULL ? old : "", added) < 0 ||
	    setenv(variable, whole, 1) != 0)
		die("out of memory");
	free(added);
	free(whole);
}
