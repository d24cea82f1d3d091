/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_BASE_CONSOLE_H
#define TESTRDMA_BASE_CONSOLE_H

/* Keeps what one thread prints apart from another's, and from the shell's prompt. */

#include <stdbool.h>

/* Bracket whole lines with these. They nest. */
void console_begin(void);
void console_end(void);

/* The shell gives a function that draws its prompt and the line so far, or NULL for no prompt. */
void console_set_prompt(void (*draw)(void));
bool console_has_prompt(void);

#endif /* TESTRDMA_BASE_CONSOLE_H */
