/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_COMMANDS_RUNNER_H
#define TESTRDMA_COMMANDS_RUNNER_H

/* The commands that run tests on the lcores. */

#include <sched.h>

#include "commands/syntax.h"
#include "modes/rig.h"

#define SHELL_KEEPS_STDOUT "the shell needs standard output: capture to a file or a FIFO"

int command_start(const struct arguments *arguments);
int command_stop(const struct arguments *arguments);
int command_wait(const struct arguments *arguments);

/* The main lcore runs tests in this call, until runner_dismiss(). */
void runner_serve(const cpu_set_t *cpus);
void runner_dismiss(void);

/* Wait for the tests, if any run. Returns the first failure that nobody has been told of. */
int runner_finish(bool stop);

/* The rig of the running tests, or NULL. It stays until runner_unlock(). */
const struct rig *runner_lock(void);
void runner_unlock(void);

#endif /* TESTRDMA_COMMANDS_RUNNER_H */
