/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_COMMANDS_INSPECT_H
#define TESTRDMA_COMMANDS_INSPECT_H

/* The commands that look at devices and objects. */

#include "commands/syntax.h"

int command_show_devices(const struct arguments *arguments);
int command_show_gids(const struct arguments *arguments);
int command_show_workers(const struct arguments *arguments);
int command_show_qps(const struct arguments *arguments);
int command_show_mrs(const struct arguments *arguments);
int command_show_xstats(const struct arguments *arguments);
int command_clear_xstats(const struct arguments *arguments);
int command_dump(const struct arguments *arguments);
int command_explain(const struct arguments *arguments);
int command_capture_start(const struct arguments *arguments);
int command_capture_stop(const struct arguments *arguments);

/* Stop the captures that are still running. */
int captures_stop(void);

#endif /* TESTRDMA_COMMANDS_INSPECT_H */
