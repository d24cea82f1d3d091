/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_SHELL_TERMINAL_H
#define TESTRDMA_SHELL_TERMINAL_H

/* Lines from the keyboard, with editing and history. */

#include "commands/syntax.h"

int terminal_open(void);
void terminal_close(void);

/* Returns false at the end of input. */
bool terminal_read_line(char line[MAX_LINE_SIZE]);

#endif /* TESTRDMA_SHELL_TERMINAL_H */
