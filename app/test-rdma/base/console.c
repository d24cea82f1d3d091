/* SPDX-License-Identifier: BSD-3-Clause */

/* Whole lines on the terminal, around the shell's prompt. */

#include <stdio.h>

#include "base/console.h"

#define ERASE_LINE "\r\033[K"

/* The lock of stdout guards these. */
static void (*draw_prompt)(void);
static unsigned int depth;

void
console_begin(void)
{
	flockfile(stdout);
	if (depth++ == 0 && draw_prompt != NULL)
		fputs(ERASE_LINE, stdout);
	fflush(stdout);
}

void
console_end(void)
{
	if (--depth == 0 && draw_prompt != NULL)
		draw_prompt();
	fflush(stdout);
	funlockfile(stdout);
}

void
console_set_prompt(void (*draw)(void))
{
	flockfile(stdout);
	draw_prompt = draw;
	funlockfile(stdout);
}

bool
console_has_prompt(void)
{
	flockfile(stdout);

	bool has_prompt = draw_prompt != NULL;

	funlockfile(stdout);
	return has_prompt;
}
