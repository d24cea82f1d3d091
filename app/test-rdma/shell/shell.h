/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_SHELL_SHELL_H
#define TESTRDMA_SHELL_SHELL_H

/*
 * The shell has a thread of its own, so that the lcores are free for tests. It keeps its workers
 * going whenever it waits, for input or for anything else.
 */

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "rig.h"

#define MAX_LINE_SIZE 4096
#define SHELL_KEEPS_STDOUT "the shell needs standard output: capture to a file or a FIFO"

/* shell.c */

/* Wait until @p fd, which may be -1, is readable, or for a moment. Returns whether it is. */
bool shell_pause(int fd);

/* Whether Ctrl-C or a signal has come since the prompt. */
bool shell_interrupted(void);

/* Wait while *busy is set. Returns false after an interrupt or that time. */
bool shell_await(const bool *busy, uint64_t limit_ns);

/* terminal.c: lines from the keyboard, with editing and history. */

int terminal_open(void);
void terminal_close(void);

/* Returns false at the end of input. */
bool terminal_read_line(char line[MAX_LINE_SIZE]);

/* complete.c: an rdline_complete_t. */

struct rdline;
int complete_line(struct rdline *editor, const char *line, char *text, unsigned int size,
		  int *state);

/* runner.c: tests on the lcores. */

/* The main lcore runs tests in this call, until runner_dismiss(). */
void runner_serve(const cpu_set_t *cpus);
void runner_dismiss(void);

/* Wait for the tests, if any run. Returns the first failure that nobody has been told of. */
int runner_finish(bool stop);

/* The rig of the running tests, or NULL. It stays until runner_unlock(). */
const struct rig *runner_lock(void);
void runner_unlock(void);

#endif /* TESTRDMA_SHELL_SHELL_H */
