/* SPDX-License-Identifier: BSD-3-Clause */

/* Starting EAL, and finding the cause of a failure in its log. */

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <rte_bus.h>
#include <rte_dev.h>
#include <rte_devargs.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_log.h>
#include <rte_rdmadev.h>

#include "base/status.h"
#include "device/eal.h"

#define MAX_KEPT_LINES 32

struct lines {
	unsigned int count;
	char text[MAX_KEPT_LINES][ERROR_TEXT_SIZE];
};

/* What was logged during the start. */
static struct lines errors, warnings;

/* Their lines start with the device's name. */
static bool
is_from_rdma_driver(const char *line, size_t length)
{
	return length > strlen("rdma_") && memcmp(line, "rdma_", strlen("rdma_")) == 0;
}

static ssize_t
keep_line(void *lines_or_null, const char *bytes, size_t length)
{
	struct lines *lines = lines_or_null;

	if (lines == NULL)
		lines = rte_log_cur_msg_loglevel() <= (int)RTE_LOG_ERR ? &errors : &warnings;
	if (lines->count == MAX_KEPT_LINES ||
	    (lines == &warnings && !is_from_rdma_driver(bytes, length)))
		return (ssize_t)length;

	char *line = lines->text[lines->count++];

	snprintf(line, ERROR_TEXT_SIZE, "%.*s", (int)length, bytes);
	line[strcspn(line, "\n")] = '\0';
	return (ssize_t)length;
}

/*
 * EAL answers a bad option with pages of help on standard output, which is for results, and
 * getopt complains on standard error. The streams are swapped and not their descriptors, so that
 * the report of a crash still shows.
 */
static int
init_quietly(const struct eal_args *args, int *error)
{
	const cookie_io_functions_t keep = {.write = keep_line}, discard = {0};
	FILE *const streams[] = {fopencookie(NULL, "w", discard), fopencookie(&errors, "w", keep),
				 fopencookie(NULL, "w", keep)};
	FILE *own_stdout = stdout, *own_stderr = stderr;
	int nb_parsed = -1;

	*error = ENOMEM;
	if (streams[0] != NULL && streams[1] != NULL && streams[2] != NULL) {
		setlinebuf(streams[1]);
		stdout = streams[0];
		stderr = args->has_log_level ? stderr : streams[1];
		rte_openlog_stream(args->has_log_level ? stderr : streams[2]);
		nb_parsed = rte_eal_init(args->argc, args->argv);
		*error = rte_errno;
	}
	stdout = own_stdout;
	stderr = own_stderr;
	rte_openlog_stream(stderr);
	for (size_t i = 0; i < RTE_DIM(streams); i++)
		if (streams[i] != NULL)
			fclose(streams[i]);
	return nb_parsed;
}

/* The first error about a device, apart from its bus's mere word that it failed; or NULL. */
static const char *
error_about(const char *name)
{
	for (unsigned int i = 0; i < errors.count; i++)
		if (strstr(errors.text[i], name) != NULL &&
		    strstr(errors.text[i], "failed to initialize") == NULL)
			return errors.text[i];
	return NULL;
}

/* The first error is the cause; the rest follow from it. */
static const char *
first_error(const char *program)
{
	const char *line = errors.text[0];
	size_t length = strlen(program);

	if (errors.count == 0)
		return "see EAL's log";
	/* getopt starts with the program's name. */
	return strncmp(line, program, length) == 0 && line[length] == ':' ? line + length + 2 :
									    line;
}

static bool
is_probed_vdev(const char *name)
{
	struct rte_dev_iterator iterator;
	struct rte_device *device;

	RTE_DEV_FOREACH(device, "bus=vdev", &iterator)
	if (strcmp(rte_dev_name(device), name) == 0)
		return rte_dev_is_probed(device) != 0;
	return false;
}

static bool
has_become_a_port(const char *name)
{
	for (uint16_t port = 0; port < RTE_MAX_ETHPORTS; port++) {
		struct rte_eth_dev_info info;

		if (!rte_eth_dev_is_valid_port(port) || rte_eth_dev_info_get(port, &info) != 0)
			continue;

		const struct rte_devargs *devargs = rte_dev_devargs(info.device);

		if (devargs != NULL && strcmp(devargs->name, name) == 0)
			return true;
	}
	return false;
}

/* EAL starts all the same when a device that was named is absent or fails. */
static int
check_named_devices(const char *program, bool are_implied)
{
	struct rte_devargs *devargs;

	/* These come first, since a --vdev may have failed for want of one. */
	RTE_EAL_DEVARGS_FOREACH(NULL, devargs) {
		const char *cause = error_about(devargs->name);

		if (cause != NULL && is_from_rdma_driver(cause, strlen(cause)))
			cause = NULL;
		if (devargs->type == RTE_DEVTYPE_ALLOWED && !has_become_a_port(devargs->name) &&
		    strcmp(rte_bus_name(devargs->bus), "vdev") != 0)
			return usage_error("device %s gave no Ethernet port: %s", devargs->name,
					   cause != NULL ?
						   cause :
						   "it is absent, or not bound to a driver "
						   "that DPDK can use (dpdk-devbind.py -s)");
	}
	RTE_EAL_DEVARGS_FOREACH("vdev", devargs) {
		const char *cause = error_about(devargs->name);

		if (is_probed_vdev(devargs->name))
			continue;
		cause = cause != NULL ? cause : first_error(program);
		return are_implied ? usage_error("%s", cause) :
				     usage_error("--vdev %s: %s", devargs->name, cause);
	}
	return STATUS_OK;
}

static int
check_start(const struct eal_args *args, const struct eal_wishes *wishes, int nb_parsed, int error)
{
	const char *program = args->argv[0];

	if (nb_parsed < 0 && (error == EINVAL || error == ENODEV))
		return usage_error("bad EAL options (%s); ours follow '--', see --help",
				   first_error(program));
	if (nb_parsed < 0)
		return failure("EAL did not start: %s", first_error(program));
	/* Before the built-in link is made: EAL would plug its devices into the primary. */
	if (rte_eal_process_type() == RTE_PROC_SECONDARY)
		return usage_error("a secondary process cannot use RDMA devices");
	if (nb_parsed + 1 < args->argc)
		return usage_error("unexpected argument '%s'; see --help",
				   args->argv[nb_parsed + 1]);
	return check_named_devices(program, wishes->vdevs[0][0] != '\0');
}

int
eal_start(int argc, char **argv, const struct eal_wishes *wishes)
{
	struct eal_args args;
	int error, status = eal_args_complete(argc, argv, wishes, &args);

	if (status != STATUS_OK)
		return status;

	int nb_parsed = init_quietly(&args, &error);

	status = check_start(&args, wishes, nb_parsed, error);
	/* The other end may be a process on this machine that chose the same CPU. */
	if (!args.has_lcores && !wishes->both_ends)
		sched_setaffinity(0, sizeof(wishes->cpus), &wishes->cpus);
	if (status != STATUS_OK && nb_parsed >= 0)
		eal_stop();
	return status;
}

void
eal_stop(void)
{
	int16_t dev_id;

	/* EAL would remove each port before the device that runs it. */
	RTE_RDMA_FOREACH_DEV(dev_id)
		rte_rdma_close(dev_id);
	rte_eal_cleanup();
}

void
eal_show_warnings(void (*show)(const char *line))
{
	for (unsigned int i = 0; i < warnings.count; i++)
		show(warnings.text[i]);
}

bool
eal_has_named_devices(void)
{
	return rte_devargs_next(NULL, NULL) != NULL;
}
