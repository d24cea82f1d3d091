/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_COMMANDS_WAIT_H
#define TESTRDMA_COMMANDS_WAIT_H

/* The shell keeps its workers going whenever it waits, for input or for anything else. */

#include <stdbool.h>
#include <stdint.h>

/* Wait until @p fd, which may be -1, is readable, or for a moment. Returns whether it is. */
bool shell_pause(int fd);

/* Whether Ctrl-C or a signal has come since the prompt. */
bool shell_interrupted(void);
void shell_forget_interrupts(void);

/* Wait while *busy is set. Returns false after an interrupt or that time. */
bool shell_await(const bool *busy, uint64_t limit_ns);

#endif /* TESTRDMA_COMMANDS_WAIT_H */
