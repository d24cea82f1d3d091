/* SPDX-License-Identifier: BSD-3-Clause */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "commands.h"
#include "link.h"
#include "modes.h"
#include "objects.h"
#include "shell.h"

#define IDLE_PAUSE_MS 1
#define MAX_NESTED_FILES 16
#define UTF8_BOM "\xef\xbb\xbf"

static struct {
	const struct options *options;
	const char *place; /* In the file being run, or NULL. */
	unsigned int nb_nested_files;
	unsigned int nb_interrupts_seen;
	bool quitting;
	int status;
} shell;

bool
shell_pause(int fd)
{
	struct pollfd input = {.fd = fd, .events = POLLIN};

	return poll(&input, 1, devices_poll() != 0 ? 0 : IDLE_PAUSE_MS) > 0;
}

bool
shell_interrupted(void)
{
	return nb_interrupts() != shell.nb_interrupts_seen || terminated();
}

bool
shell_await(const bool *busy, uint64_t limit_ns)
{
	uint64_t end = rte_rdtsc() + ns_to_cycles(limit_ns);

	while (*busy && !shell_interrupted() && rte_rdtsc() < end)
		shell_pause(-1);
	return !*busy;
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

static int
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

static int
run_script(int fd, const char *name)
{
	const char *outer_place = shell.place;
	char line[MAX_LINE_SIZE], place[PATH_MAX + 16] = "";
	struct script script = {.fd = fd};
	int status = STATUS_OK;

	shell.place = place;
	set_error_place(place);
	for (unsigned int number = 1; status == STATUS_OK && !script.ended && !shell.quitting;
	     number++) {
		snprintf(place, sizeof(place), "%s:%u", name, number);
		status = read_line(&script, line);
		if (status != STATUS_OK || shell_interrupted())
			break;
		status = run_line(strncmp(line, UTF8_BOM, strlen(UTF8_BOM)) == 0 ?
					  line + strlen(UTF8_BOM) :
					  line);
	}
	shell.place = outer_place;
	set_error_place(outer_place);
	return status;
}

static int
run_file(const char *path)
{
	if (shell.nb_nested_files == MAX_NESTED_FILES)
		return usage_error("files load each other more than %d deep", MAX_NESTED_FILES);

	/* A FIFO would block until it has a writer, whatever signal comes. */
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return usage_error("'%s': %s", path, strerror(errno));
	shell.nb_nested_files++;

	int status = run_script(fd, path);

	shell.nb_nested_files--;
	close(fd);
	return status;
}

static int
run_terminal(void)
{
	char line[MAX_LINE_SIZE];
	int status = terminal_open();

	if (status != STATUS_OK)
		return status;
	while (!shell.quitting && terminal_read_line(line)) {
		shell.nb_interrupts_seen = nb_interrupts();
		run_line(line);
	}
	terminal_close();
	runner_finish(true);
	return STATUS_OK;
}

static int
first_failure(int status, int later_status)
{
	return status != STATUS_OK ? status : later_status;
}

static void *
take_commands(void *arg __rte_unused)
{
	const struct options *options = shell.options;
	int status = devices_open();
	bool has_terminal = status == STATUS_OK && options->interactive && isatty(STDIN_FILENO);

	if (status == STATUS_OK && options->cmdline_file != NULL)
		status = run_file(options->cmdline_file);
	if (has_terminal && !shell.quitting)
		status = run_terminal();
	else if (status == STATUS_OK && options->interactive)
		status = run_script(STDIN_FILENO, "stdin");
	status = first_failure(status, runner_finish(status != STATUS_OK || shell.quitting));
	shell.status = first_failure(status, captures_stop());
	devices_close();
	runner_dismiss();
	return NULL;
}

static int
run_thread(const cpu_set_t *cpus)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setaffinity_np(&attr, sizeof(*cpus), cpus);

	int error = pthread_create(&thread, &attr, take_commands, NULL);

	pthread_attr_destroy(&attr);
	if (error != 0)
		return failure("cannot start the shell's thread: %s", strerror(error));
	runner_serve(cpus);
	pthread_join(thread, NULL);
	return shell.status;
}

int
shell_run(const struct options *options, const cpu_set_t *cpus)
{
	bool made_link;
	int status = rig_provide_devices(&made_link);

	shell.options = options;
	if (status == STATUS_OK)
		status = run_thread(cpus);
	if (made_link)
		link_destroy();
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
	shell.quitting = true;
	return STATUS_OK;
}
