/* SPDX-License-Identifier: BSD-3-Clause */

/* The shell's thread, from the first command to the last. */

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/status.h"
#include "commands/inspect.h"
#include "commands/objects.h"
#include "commands/runner.h"
#include "commands/wait.h"
#include "device/builtin_link.h"
#include "shell/command_table.h"
#include "shell/script.h"
#include "shell/shell.h"
#include "shell/terminal.h"

static struct {
	const struct options *options;
	int status;
} shell;

static int
run_terminal(void)
{
	char line[MAX_LINE_SIZE];
	int status = terminal_open();

	if (status != STATUS_OK)
		return status;
	while (!has_quit() && terminal_read_line(line)) {
		shell_forget_interrupts();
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
	if (has_terminal && !has_quit())
		status = run_terminal();
	else if (status == STATUS_OK && options->interactive)
		status = run_script(STDIN_FILENO, "stdin");
	status = first_failure(status, runner_finish(status != STATUS_OK || has_quit()));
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

	syntax_set_commands(all_commands);
	shell.options = options;
	if (status == STATUS_OK)
		status = run_thread(cpus);
	if (made_link)
		builtin_link_destroy();
	return status;
}
