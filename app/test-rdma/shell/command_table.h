/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_SHELL_COMMAND_TABLE_H
#define TESTRDMA_SHELL_COMMAND_TABLE_H

/* Every command of the shell. */

#include "commands/syntax.h"

/* It ends with an empty entry. */
extern const struct command all_commands[];

#endif /* TESTRDMA_SHELL_COMMAND_TABLE_H */
