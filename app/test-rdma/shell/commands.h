/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_SHELL_COMMANDS_H
#define TESTRDMA_SHELL_COMMANDS_H

/* What the table in commands.c calls, by file. */

#include "status.h"
#include "syntax.h"

/* connections.c */
int command_pair(const struct arguments *arguments);
int command_establish(const struct arguments *arguments);
int command_listen(const struct arguments *arguments);
int command_connect(const struct arguments *arguments);
int command_disconnect(const struct arguments *arguments);
int command_reset(const struct arguments *arguments);

/* inspect.c */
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

/* objects.c */
int command_create_qp(const struct arguments *arguments);
int command_create_mr(const struct arguments *arguments);
int command_destroy(const struct arguments *arguments);

/* requests.c */
int command_fill(const struct arguments *arguments);
int command_show_memory(const struct arguments *arguments);
int command_post_recv(const struct arguments *arguments);
int command_post_send(const struct arguments *arguments);
int command_post_write(const struct arguments *arguments);
int command_post_read(const struct arguments *arguments);

/* rss.c */
int command_create_rss(const struct arguments *arguments);
int command_set_rss(const struct arguments *arguments);
int command_show_rss(const struct arguments *arguments);

/* runner.c */
int command_start(const struct arguments *arguments);
int command_stop(const struct arguments *arguments);
int command_wait(const struct arguments *arguments);

/* shell.c */
int command_sleep(const struct arguments *arguments);
int command_load(const struct arguments *arguments);
int command_try(const struct arguments *arguments);
int command_quit(const struct arguments *arguments);

/* Stop the captures that are still running. */
int captures_stop(void);

#endif /* TESTRDMA_SHELL_COMMANDS_H */
