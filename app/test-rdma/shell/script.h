/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_SHELL_SCRIPT_H
#define TESTRDMA_SHELL_SCRIPT_H

/* Running lines of commands, and the commands that steer that. */

#include "commands/syntax.h"

int run_line(char *line);

/* These end at the first command that fails. Errors start with @p name and the line's number. */
int run_script(int fd, const char *name);
int run_file(const char *path);

bool has_quit(void);

int command_sleep(const struct arguments *arguments);
int command_load(const struct arguments *arguments);
int command_try(const struct arguments *arguments);
int command_quit(const struct arguments *arguments);

#endif /* TESTRDMA_SHELL_SCRIPT_H */
