/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_COMMANDS_CREATE_H
#define TESTRDMA_COMMANDS_CREATE_H

/* The commands that make QPs and regions, and destroy any object. */

#include "commands/syntax.h"

int command_create_qp(const struct arguments *arguments);
int command_create_mr(const struct arguments *arguments);
int command_destroy(const struct arguments *arguments);

#endif /* TESTRDMA_COMMANDS_CREATE_H */
