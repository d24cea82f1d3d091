/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_COMMANDS_REQUESTS_H
#define TESTRDMA_COMMANDS_REQUESTS_H

/* The commands that move bytes. */

#include "commands/objects.h"

int command_fill(const struct arguments *arguments);
int command_show_memory(const struct arguments *arguments);
int command_post_recv(const struct arguments *arguments);
int command_post_send(const struct arguments *arguments);
int command_post_write(const struct arguments *arguments);
int command_post_read(const struct arguments *arguments);

/* A QP's object_ops::poll. */
unsigned int requests_poll(struct object *object);

#endif /* TESTRDMA_COMMANDS_REQUESTS_H */
