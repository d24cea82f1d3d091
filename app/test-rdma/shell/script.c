/* SPDX-License-Identifier: BSD-3-Clause */

/* Running commands from a line, a file or a pipe. */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/status.h"
#include "commands/wait.h"
#include "shell/script.h"

#define MAX_NESTED_FILES 16
#define UTF8_BOM "\xef\xbb\xbf"

static const char *current_place; /* In the file being run, or NULL. */
static unsigned int nb_nested_files;
static bool quitting;

bool
has_quit(void)
{
	return quitting;
}

static int
run_words(char **words, int nb_words)
{
	struct arguments arguments;

	if (nb_words == 0)
		return STATUS_OK;

	int status = syntax_match(words, nb_words, &arguments);

	if (status == STATUS_OK)
		status = arguments.command->run(&arguments);
	fflush(stdout);
	return status;
}

int
run_line(char *line)
{
	char *words[MAX_WORDS];
	int nb_words;
	const char *mistake = syntax_split(line, words, &nb_words);

	return mistake != NULL ? usage_error("%s", mistake) : run_words(words, nb_words);
}

struct script {
	int fd;
	bool ended;
	bool after_cr;
};

/* A line ends with LF, CRLF or CR. A pipe is read no further, since its writer may await us. */
static int
read_line(struct script *script, char line[MAX_LINE_SIZE])
{
	size_t length = 0;
	char byte;

	for (line[0] = '\0'; !shell_interrupted();) {
		if (!shell_pause(script->fd))
			continue;

		ssize_t count = read(script->fd, &byte, 1);

		if (count < 0)
			return usage_error("%s", strerror(errno));
		script->ended = count == 0;
		if (script->ended)
			break;

		bool ends_crlf = script->after_cr && byte == '\n';

		script->after_cr = byte == '\r';
		if (ends_crlf)
			continue;
		if (byte == '\r' || byte == '\n')
			break;
		if (byte == '\0')
			return usage_error("a NUL byte: expected ASCII or UTF-8 text, not UTF-16");
		if (length == MAX_LINE_SIZE - 1)
			return usage_error("the line is longer than %d bytes", MAX_LINE_SIZE - 1);
		line[length++] = byte;
		line[length] = '\0';
	}
	return STATUS_OK;
}

int
run_script(int fd, const char *name)
{
	const char *outer_place = current_place;
	char line[MAX_LINE_SIZE], place[PATH_MAX + 16] = "";
	struct script script = {.fd = fd};
	int status = STATUS_OK;

	current_place = place;
	set_error_place(place);
	for (unsigned int number = 1; status == STATUS_OK && !script.ended && !quitting; number++) {
		snprintf(place, sizeof(place), "%s:%u", name, number);
		status = read_line(&script, line);
		if (status != STATUS_OK || shell_interrupted())
			break;
		status = run_line(strncmp(line, UTF8_BOM, strlen(UTF8_BOM)) == 0 ?
					  line + strlen(UTF8_BOM) :
					  line);
	}
	current_place = outer_place;
	set_error_place(outer_place);
	return status;
}

int
run_file(const char *path)
{
	if (nb_nested_files == MAX_NESTED_FILES)
		return usage_error("files load each other more than %d deep", MAX_NESTED_FILES);

	/* A FIFO would block until it has a writer, whatever signal comes. */
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return usage_error("'%s': %s", path, strerror(errno));
	nb_nested_files++;

	int status = run_script(fd, path);

	nb_nested_files--;
	close(fd);
	return status;
}

int
command_sleep(const struct arguments *arguments)
{
	uint64_t ns = 0;

	if (!argument_time(arguments, "TIME", &ns))
		return STATUS_USAGE;
	shell_await(&(bool){true}, ns);
	return STATUS_OK;
}

int
command_load(const struct arguments *arguments)
{
	return run_file(argument(arguments, "FILE"));
}

int
command_try(const struct arguments *arguments)
{
	run_words(arguments->rest, arguments->nb_rest);
	return STATUS_OK;
}

int
command_quit(const struct arguments *arguments __rte_unused)
{
	quitting = true;
	return STATUS_OK;
}
