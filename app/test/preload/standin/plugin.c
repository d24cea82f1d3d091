/* SPDX-License-Identifier: BSD-3-Clause */

/* A library that uses the device while it is being loaded. */

#include "standin.h"

static __attribute__((constructor)) void
use_device(void)
{
	static struct loop loop;

	loop_open(&loop, the_device());
	puts("constructed");
}
