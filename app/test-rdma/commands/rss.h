/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_COMMANDS_RSS_H
#define TESTRDMA_COMMANDS_RSS_H

/* The commands for RSS tables. */

#include "commands/syntax.h"

int command_create_rss(const struct arguments *arguments);
int command_set_rss(const struct arguments *arguments);
int command_show_rss(const struct arguments *arguments);

#endif /* TESTRDMA_COMMANDS_RSS_H */
