/* SPDX-License-Identifier: BSD-3-Clause */

/* EAL and the device, as the environment describes them, with no mark left on the program. */

#include <fnmatch.h>
#include <getopt.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_bus_vdev.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_log.h>

#include "engine/engine.h"
#include "engine/env.h"

#define DEVICE_NAME "rdma_roce_preload"
#define DEFAULT_MEMORY_MB "512"
#define MAX_WORDS 256
#define MAX_ADDED_WORDS 12

/* EAL keeps pointers into its arguments. */
static struct {
	char *text;
	char lcores[32];
	char *words[MAX_WORDS + MAX_ADDED_WORDS];
	int count;
} options;

static char first_error[256];
static bool logs_aloud;

/* The first error is the cause; the rest follow from it. */
static ssize_t
take_log(void *cookie __rte_unused, const char *text, size_t size)
{
	const char *end = memchr(text, '\n', size);

	if (logs_aloud)
		dprintf(STDERR_FILENO, "%.*s", (int)size, text);
	if (first_error[0] == '\0' && rte_log_cur_msg_loglevel() <= (int)RTE_LOG_ERR)
		snprintf(first_error, sizeof(first_error), "%.*s",
			 (int)(end != NULL ? (size_t)(end - text) : size), text);
	return (ssize_t)size;
}

static const char *
cause(void)
{
	return first_error[0] != '\0' ? first_error : "set " PRELOAD_ENV_LOG "=debug to see why";
}

static const char *
setting(const char *name, const char *otherwise)
{
	const char *value = getenv(name);

	return value != NULL && value[0] != '\0' ? value : otherwise;
}

/* Does an option match this extended glob? */
static bool
has(const char *pattern)
{
	for (int i = 1; i < options.count; i++)
		if (fnmatch(pattern, options.words[i], FNM_EXTMATCH) == 0)
			return true;
	return false;
}

static void
add(const char *word)
{
	options.words[options.count++] = (char *)(uintptr_t)word;
}

static void
add_defaults(const cpu_set_t *cpus)
{
	const bool has_nic = has("@(-a|-b|--allow|--block)*");
	int cpu = 0;

	while (cpu < CPU_SETSIZE - 1 && !CPU_ISSET(cpu, cpus))
		cpu++;
	snprintf(options.lcores, sizeof(options.lcores), "--lcores=0@%d", cpu);
	if (!has("@(-l|-c|--lcores)*"))
		add(options.lcores);
	if (!has_nic && !has("--no-pci"))
		add("--no-pci");
	if (!has_nic && !has("--@(no-huge|in-memory|socket-|huge-|legacy-mem|single-file)*"))
		add("--no-huge");
	if (has("--no-huge") && !has("-m*")) {
		add("-m");
		add(setting(PRELOAD_ENV_MEMORY, DEFAULT_MEMORY_MB));
	}
	/* With no shared files, any number of programs can run side by side. */
	if (!has("--@(file-prefix|in-memory|no-shconf)*"))
		add(has("--@(no-huge|legacy-mem)") ? "--no-shconf" : "--in-memory");
	if (!has("--?(no-)telemetry"))
		add("--no-telemetry");
	/* EAL calls openlog(), which is for the whole process. */
	if (!has("--syslog*"))
		add("--syslog=user");
	logs_aloud = has("--log-level*") || setting(PRELOAD_ENV_LOG, NULL) != NULL;
	if (!has("--log-level*")) {
		add("--log-level");
		add(setting(PRELOAD_ENV_LOG, "error"));
	}
}

static int
compose_options(const cpu_set_t *cpus)
{
	char *rest;

	options.text = strdup(setting(PRELOAD_ENV_EAL, ""));
	if (options.text == NULL)
		return preload_complain(ENOMEM, "out of memory");
	add(program_invocation_short_name);
	for (char *word = strtok_r(options.text, " \t\n", &rest); word != NULL;
	     word = strtok_r(NULL, " \t\n", &rest)) {
		if (options.count == MAX_WORDS)
			return preload_complain(E2BIG, "over %d words of EAL options", MAX_WORDS);
		add(word);
	}
	add_defaults(cpus);
	return 0;
}

static int
init_eal(void)
{
	FILE *log = fopencookie(NULL, "w", (cookie_io_functions_t){.write = take_log});
	const int own_opterr = opterr;
	struct rlimit own_files;
	int nb_parsed;

	if (log == NULL)
		return preload_complain(ENOMEM, "out of memory");
	rte_openlog_stream(log);
	getrlimit(RLIMIT_NOFILE, &own_files);
	nb_parsed = rte_eal_init(options.count, options.words);
	opterr = own_opterr;
	if (nb_parsed < 0)
		return preload_complain(ENODEV, "EAL did not start: %s", cause());
	/* EAL raises it to have a descriptor for each hugepage. */
	if (rte_eal_has_hugepages() == 0)
		setrlimit(RLIMIT_NOFILE, &own_files);
	if (nb_parsed + 1 < options.count)
		return preload_complain(EINVAL, "'%s' is no EAL option",
					options.words[nb_parsed + 1]);
	return 0;
}

static int
make_device(const char *arguments, bool needs_port)
{
	const uint16_t port = (uint16_t)rte_eth_find_next_owned_by(0, RTE_ETH_DEV_NO_OWNER);
	char *with_port = NULL;
	int ret;

	if (needs_port && port >= RTE_MAX_ETHPORTS)
		return preload_complain(ENODEV, "there is no Ethernet port: %s", cause());
	if (needs_port && asprintf(&with_port, "port=%u,%s", port, arguments) < 0)
		return preload_complain(ENOMEM, "out of memory");
	first_error[0] = '\0';
	/* Hotplugging takes only 128 bytes of arguments. */
	ret = rte_vdev_init(DEVICE_NAME, with_port != NULL ? with_port : arguments);
	free(with_port);
	if (ret != 0)
		return preload_complain(ENODEV, "cannot make the device: %s", cause());
	preload_engine.dev_id = (int16_t)rte_rdma_get_dev_id_by_name(DEVICE_NAME);
	return -rte_rdma_info_get(preload_engine.dev_id, &preload_engine.info);
}

static int
find_device(void)
{
	const uint64_t needed = RTE_RDMA_CAPA_CM_PROXY | RTE_RDMA_CAPA_QP_STATS;

	RTE_RDMA_FOREACH_DEV(preload_engine.dev_id)
		if (rte_rdma_info_get(preload_engine.dev_id, &preload_engine.info) == 0 &&
		    (preload_engine.info.capabilities & needed) == needed)
			return 0;
	return preload_complain(ENODEV, "EAL's options give no rdma_roce device: %s", cause());
}

int
preload_eal_start(const cpu_set_t *cpus)
{
	const char *iface = setting(PRELOAD_ENV_IFACE, NULL);
	const char *timeout = setting(PRELOAD_ENV_PEER_TIMEOUT, "");
	const bool has_options = setting(PRELOAD_ENV_EAL, NULL) != NULL;
	const char *device =
		setting(PRELOAD_ENV_DEVICE, has_options ? NULL : PRELOAD_LOOPBACK_DEVICE);
	int error = compose_options(cpus);

	preload_engine.peer_timeout_ms = strcmp(timeout, "0") == 0 ?
						 RTE_RDMA_PEER_TIMEOUT_NEVER :
						 (uint32_t)strtoul(timeout, NULL, 10);
	if (error == 0)
		error = init_eal();
	if (error == 0)
		error = device != NULL ? make_device(device, has_options) : find_device();
	if (error != 0)
		return error;
	preload_engine.has_port = rte_eth_dev_count_total() != 0;
	preload_engine.ifindex = iface != NULL ? if_nametoindex(iface) : 0;
	return preload_engine.has_port && iface != NULL ? preload_iface_share() : 0;
}
