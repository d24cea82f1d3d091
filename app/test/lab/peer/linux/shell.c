/* SPDX-License-Identifier: BSD-3-Clause */

/* Running the guest's stock tools in the background, so that one boot serves every case. */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "peer.h"

#define MAX_SCRIPT 4096
#define MAX_OUTPUT (256 << 10)
#define SIGNAL_STATUS_BASE 128

struct job {
	pid_t pid; /* Also its process group; 0 for a free slot. */
	int output;
};

static struct job jobs[CONTROL_MAX_OBJECTS];

static int
spawn(struct job *job, char *script)
{
	static char shell[] = "/bin/sh";
	static char options[] = "-ec";
	char *const argv[] = {shell, options, script, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attr;
	int error;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, job->output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, job->output, STDERR_FILENO);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETPGROUP);
	error = posix_spawn(&job->pid, shell, &actions, &attr, argv, environ);
	posix_spawnattr_destroy(&attr);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

static void
release_job(struct job *job)
{
	close(job->output);
	job->pid = 0;
}

static int
start_job(const struct control_args *args)
{
	char script[MAX_SCRIPT] = {0};
	size_t index = 0;
	int error;

	if (control_bytes(args, "script", (uint8_t *)script, sizeof(script)) == sizeof(script))
		return E2BIG;
	while (jobs[index].pid != 0) {
		if (++index == CONTROL_DIM(jobs))
			return ENOSPC;
	}
	jobs[index].output = memfd_create("output", MFD_CLOEXEC);
	if (jobs[index].output < 0)
		return errno;
	error = spawn(&jobs[index], script);
	if (error != 0) {
		release_job(&jobs[index]);
		return error;
	}
	control_add_number("job", (int64_t)index);
	control_end_record();
	return 0;
}

static struct job *
find_job(const struct control_args *args)
{
	const uint64_t index = control_number(args, "job");

	return index < CONTROL_DIM(jobs) && jobs[index].pid != 0 ? &jobs[index] : NULL;
}

/* Once it has ended, gives its status and output and forgets it. `peek` gives the output so far. */
static int
poll_job(const struct control_args *args)
{
	static uint8_t output[MAX_OUTPUT];
	struct job *job = find_job(args);
	ssize_t length = 0;
	bool has_ended;
	int status;

	if (job == NULL)
		return EINVAL;
	has_ended = waitpid(job->pid, &status, WNOHANG) == job->pid;
	if (has_ended || control_number(args, "peek") != 0)
		length = pread(job->output, output, sizeof(output), 0);
	if (has_ended)
		release_job(job);
	if (length < 0)
		return EIO;
	if (has_ended)
		control_add_number("exit", WIFEXITED(status) ?
						   WEXITSTATUS(status) :
						   SIGNAL_STATUS_BASE + WTERMSIG(status));
	control_add_bytes("output", output, (size_t)length);
	control_end_record();
	return 0;
}

static int
kill_job(const struct control_args *args)
{
	const struct job *job = find_job(args);

	if (job == NULL)
		return EINVAL;
	return kill(-job->pid, SIGKILL) == 0 ? 0 : errno;
}

void
shell_reset(void)
{
	for (size_t i = 0; i < CONTROL_DIM(jobs); i++) {
		if (jobs[i].pid == 0)
			continue;
		kill(-jobs[i].pid, SIGKILL);
		waitpid(jobs[i].pid, NULL, 0);
		release_job(&jobs[i]);
	}
}

const struct control_command shell_commands[] = {
	{"kill_job", kill_job},
	{"poll_job", poll_job},
	{"start_job", start_job},
	{NULL, NULL},
};
