/* SPDX-License-Identifier: BSD-3-Clause */

/* The prompt, on DPDK's line editor. */

#include <errno.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include <cmdline_rdline.h>
#include <rte_string_fns.h>

#include "base/console.h"
#include "base/status.h"
#include "commands/wait.h"
#include "shell/complete.h"
#include "shell/terminal.h"

#define PROMPT "testrdma> "

static struct rdline *editor;
static struct termios original;

static int
write_char(struct rdline *rdline __rte_unused, char c)
{
	return putchar(c);
}

/* The line is taken when rdline_char_in() has returned. */
static void
ignore_line(struct rdline *rdline __rte_unused, const char *line __rte_unused,
	    unsigned int size __rte_unused)
{
}

static void
draw_prompt(void)
{
	rdline_redisplay(editor);
}

/* Ctrl-C is a key at the prompt, and a signal while a command runs. */
static void
set_mode(bool at_prompt)
{
	struct termios mode = original;

	mode.c_lflag &= ~(tcflag_t)(ICANON | ECHO | (at_prompt ? ISIG : 0));
	mode.c_cc[VMIN] = 1;
	mode.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSANOW, &mode);
}

int
terminal_open(void)
{
	if (tcgetattr(STDIN_FILENO, &original) != 0)
		return failure("cannot use the terminal: %s", strerror(errno));
	editor = rdline_new(write_char, ignore_line, complete_line, NULL);
	return editor != NULL ? STATUS_OK : failure("out of memory");
}

void
terminal_close(void)
{
	tcsetattr(STDIN_FILENO, TCSANOW, &original);
	rdline_free(editor);
}

/* The lock keeps another thread from drawing the prompt while it changes. */
static int
take_key(void)
{
	char key;
	int result = read(STDIN_FILENO, &key, 1) == 1 ? RDLINE_RES_SUCCESS : RDLINE_RES_EOF;

	flockfile(stdout);
	if (result == RDLINE_RES_SUCCESS)
		result = rdline_char_in(editor, key);
	if (result == RDLINE_RES_VALIDATED)
		console_set_prompt(NULL);
	fflush(stdout);
	funlockfile(stdout);
	return result;
}

bool
terminal_read_line(char line[MAX_LINE_SIZE])
{
	int result = RDLINE_RES_SUCCESS;

	set_mode(true);
	flockfile(stdout);
	rdline_newline(editor, PROMPT);
	console_set_prompt(draw_prompt);
	fflush(stdout);
	funlockfile(stdout);
	while (result >= 0 && result != RDLINE_RES_VALIDATED && !terminated())
		if (shell_pause(STDIN_FILENO))
			result = take_key();
	console_set_prompt(NULL);
	set_mode(false);
	if (result != RDLINE_RES_VALIDATED) {
		printf("\n");
		return false;
	}
	strlcpy(line, rdline_get_buffer(editor), MAX_LINE_SIZE);
	if (line[0] != '\n')
		rdline_add_history(editor, line);
	return true;
}
