/* SPDX-License-Identifier: BSD-3-Clause */

/* Hands tests from the shell's thread to the main lcore, which alone can launch the others. */

#include <pthread.h>
#include <string.h>

#include "base/status.h"
#include "commands/runner.h"
#include "commands/wait.h"
#include "device/capture.h"
#include "modes/plan_list.h"

enum runner_state {
	RUNNER_IDLE,
	RUNNER_ASKED,
	RUNNER_RUNNING,
	RUNNER_DISMISSED,
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	enum runner_state state;
	int status; /* The first failure since runner_finish(). */
	char text[MAX_LINE_SIZE]; /* The words that the options point into. */
	struct options options;
	struct rig rig;
} runner = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* Called with the lock, which it gives up while the tests run. */
static int
run_tests(const cpu_set_t *cpus)
{
	int status = rig_open(&runner.rig, &runner.options, cpus);

	if (status == STATUS_OK) {
		runner.state = RUNNER_RUNNING;
		pthread_cond_broadcast(&runner.changed);
		pthread_mutex_unlock(&runner.lock);
		status = rig_run(&runner.rig, &runner.options);
		pthread_mutex_lock(&runner.lock);
	}

	int close_status = rig_close(&runner.rig);

	return status != STATUS_OK ? status : close_status;
}

void
runner_serve(const cpu_set_t *cpus)
{
	pthread_mutex_lock(&runner.lock);
	while (runner.state != RUNNER_DISMISSED) {
		if (runner.state != RUNNER_ASKED) {
			pthread_cond_wait(&runner.changed, &runner.lock);
			continue;
		}

		int status = run_tests(cpus);

		if (runner.status == STATUS_OK)
			runner.status = status;
		runner.state = RUNNER_IDLE;
		pthread_cond_broadcast(&runner.changed);
	}
	pthread_mutex_unlock(&runner.lock);
}

static void
ask(enum runner_state state)
{
	pthread_mutex_lock(&runner.lock);
	runner.state = state;
	pthread_cond_broadcast(&runner.changed);
	while (runner.state == RUNNER_ASKED)
		pthread_cond_wait(&runner.changed, &runner.lock);
	pthread_mutex_unlock(&runner.lock);
}

void
runner_dismiss(void)
{
	ask(RUNNER_DISMISSED);
}

const struct rig *
runner_lock(void)
{
	pthread_mutex_lock(&runner.lock);
	return runner.state == RUNNER_RUNNING ? &runner.rig : NULL;
}

void
runner_unlock(void)
{
	pthread_mutex_unlock(&runner.lock);
}

static bool
is_running(void)
{
	bool running = runner_lock() != NULL;

	runner_unlock();
	return running;
}

int
runner_finish(bool stop)
{
	while (is_running()) {
		if (stop || shell_interrupted())
			set_interrupted(true);
		shell_pause(-1);
	}

	int status = runner.status;

	runner.status = STATUS_OK;
	return status;
}

static int
take_options(char **words, int nb_words)
{
	char *copies[MAX_WORDS], *end = runner.text;
	struct plan_list list;

	for (int i = 0; i < nb_words; i++) {
		copies[i] = end;
		end = stpcpy(end, words[i]) + 1;
	}

	int status = options_parse(&runner.options, nb_words, copies);
	enum mode mode = runner.options.mode;

	if (status == STATUS_OK && runner.options.pcap != NULL &&
	    capture_is_to_stdout(runner.options.pcap))
		return usage_error(SHELL_KEEPS_STDOUT);
	if (status == STATUS_OK && (runner.options.iface != NULL || runner.options.ip != NULL))
		return usage_error("the shell has its devices already; give --iface and --ip on "
				   "the command line");
	if (status != STATUS_OK || mode_is_by_hand(mode))
		return status;
	if (mode != MODE_LOCAL && mode != MODE_LISTEN && mode != MODE_CONNECT)
		return usage_error("start takes only the options of tests; see 'help start'");
	return plan_list_make(&list, &runner.options, 1, 0);
}

int
command_start(const struct arguments *arguments)
{
	if (is_running())
		return usage_error("tests are running; 'stop' them or 'wait' for them");

	int status = take_options(arguments->rest, arguments->nb_rest);

	if (status != STATUS_OK)
		return status;
	set_interrupted(false);
	ask(RUNNER_ASKED);
	return STATUS_OK;
}

int
command_stop(const struct arguments *arguments __rte_unused)
{
	return runner_finish(true);
}

int
command_wait(const struct arguments *arguments __rte_unused)
{
	return runner_finish(false);
}
