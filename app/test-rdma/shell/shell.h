/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_SHELL_SHELL_H
#define TESTRDMA_SHELL_SHELL_H

/* The shell has a thread of its own, so that the lcores are free for tests. */

#include <sched.h>

#include "modes/options.h"

/* Take commands. @p cpus is where threads other than lcores may run. */
int shell_run(const struct options *options, const cpu_set_t *cpus);

#endif /* TESTRDMA_SHELL_SHELL_H */
