/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_COMMANDS_CONNECTIONS_H
#define TESTRDMA_COMMANDS_CONNECTIONS_H

/* The commands that connect the shell's QPs. */

#include "commands/objects.h"

int command_pair(const struct arguments *arguments);
int command_establish(const struct arguments *arguments);
int command_listen(const struct arguments *arguments);
int command_connect(const struct arguments *arguments);
int command_disconnect(const struct arguments *arguments);
int command_reset(const struct arguments *arguments);

/* Take a QP in state RESET to INIT, where it takes receives, and say what its peer must know. */
int connection_prepare(struct object *object);

/* A QP's object_ops::take_event. */
void connection_take_event(const struct rte_rdma_event *event);

#endif /* TESTRDMA_COMMANDS_CONNECTIONS_H */
