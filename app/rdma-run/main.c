/* SPDX-License-Identifier: BSD-3-Clause */

/* The command line of dpdk-rdma-run. */

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <engine/env.h>

#include "launcher.h"

static const char usage[] =
	"usage: dpdk-rdma-run [--ip ADDR/LEN] [--iface NAME | --eal 'EAL options'] [--]\n"
	"                     PROGRAM [ARGS]\n"
	"Run a libibverbs or librdmacm program on a software RoCEv2 device, dpdk0.\n"
	"\n"
	"  --iface NAME   reach the network through this interface, with its addresses\n"
	"  --ip ADDR/LEN  the device's only address; with --iface, one that the interface\n"
	"                 lacks needs CAP_NET_RAW; alone, it keeps the program to itself\n"
	"  --eal OPTIONS  use the first port that these give; needs --ip, unless they have\n"
	"                 an rdma_roce device too\n"
	"\n"
	"With no option, the program reaches this user's programs on this host.\n"
	"\n"
	"  " PRELOAD_ENV_MEMORY "=N        memory for packets, with no hugepages\n"
	"  " PRELOAD_ENV_PEER_TIMEOUT "=N  give up on a silent peer; 60000, or 0 for never\n"
	"  " PRELOAD_ENV_LOG "=LEVEL          show DPDK's log, from 'error' to 'debug'\n";

struct options {
	const char *ip;
	const char *iface;
	const char *eal;
};

static bool
is_number(const char *text, unsigned long min, unsigned long max)
{
	char *end;
	const unsigned long number = strtoul(text, &end, 10);

	return isdigit((unsigned char)text[0]) && *end == '\0' && number >= min && number <= max;
}

static bool
is_address_with_prefix(const char *text)
{
	const size_t length = strcspn(text, "/");
	const bool is_ipv6 = strchr(text, ':') != NULL;
	char address[INET6_ADDRSTRLEN];
	struct in6_addr bytes;

	snprintf(address, sizeof(address), "%.*s", (int)length, text);
	return length < sizeof(address) && text[length] == '/' &&
	       inet_pton(is_ipv6 ? AF_INET6 : AF_INET, address, &bytes) == 1 &&
	       is_number(text + length + 1, 0, is_ipv6 ? 128 : 32);
}

static void
set_once(const char **option, const char *name)
{
	if (*option != NULL)
		die("--%s is given twice", name);
	if (optarg[strspn(optarg, " \t")] == '\0')
		die("--%s is empty", name);
	*option = optarg;
}

static struct options
parse(int argc, char **argv)
{
	static const struct option known[] = {
		{"ip", required_argument, NULL, 'a'},
		{"iface", required_argument, NULL, 'i'},
		{"eal", required_argument, NULL, 'e'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	struct options options = {0};

	for (int word = optind, letter;
	     (letter = getopt_long(argc, argv, "+:h", known, NULL)) != -1; word = optind) {
		if (letter == 'a')
			set_once(&options.ip, "ip");
		else if (letter == 'i')
			set_once(&options.iface, "iface");
		else if (letter == 'e')
			set_once(&options.eal, "eal");
		else if (letter == 'h')
			exit(fputs(usage, stdout) < 0 ? STATUS_FAILED : 0);
		else
			die(letter == ':' ? "%s needs a value" : "unknown option %s; see --help",
			    argv[word]);
	}
	if (optind == argc)
		die("no program is given; see --help");
	return options;
}

static bool
has_whole_device(const char *eal)
{
	const char *device = strstr(eal, "rdma_roce");

	return device != NULL && (strstr(device, "ip=") != NULL ||
				  memmem(device, strcspn(device, " \t\n"), "iface=", 6) != NULL);
}

static void
check(const struct options *options)
{
	const char *memory = getenv(PRELOAD_ENV_MEMORY);
	const char *timeout = getenv(PRELOAD_ENV_PEER_TIMEOUT);

	if (options->iface != NULL && options->eal != NULL)
		die("--iface and --eal exclude each other");
	if (options->ip != NULL && !is_address_with_prefix(options->ip))
		die("--ip %s: expected an address and its prefix length, such as 192.0.2.1/24",
		    options->ip);
	if (options->eal != NULL && (options->ip != NULL) == has_whole_device(options->eal))
		die("--eal needs either --ip or a --vdev rdma_roce0 with its own ip= or iface=");
	if (memory != NULL && memory[0] != '\0' && !is_number(memory, 64, 1UL << 20))
		die("%s=%s: expected a number from 64 to %lu", PRELOAD_ENV_MEMORY, memory,
		    1UL << 20);
	if (timeout != NULL && timeout[0] != '\0' && strcmp(timeout, "0") != 0 &&
	    !is_number(timeout, 100, INT_MAX))
		die("%s=%s: expected 0, or a number from 100 to %d", PRELOAD_ENV_PEER_TIMEOUT,
		    timeout, INT_MAX);
}

int
main(int argc, char **argv)
{
	const struct options options = parse(argc, argv);
	int error;

	check(&options);
	/* This may run under another launcher. */
	unsetenv(PRELOAD_ENV_EAL);
	unsetenv(PRELOAD_ENV_DEVICE);
	unsetenv(PRELOAD_ENV_IFACE);
	unsetenv(PRELOAD_ENV_PLUGINS);
	if (options.iface != NULL)
		describe_iface(options.iface, options.ip);
	else if (options.ip != NULL)
		append(PRELOAD_ENV_DEVICE, "ip=%s", options.ip);
	if (options.eal != NULL) {
		append(PRELOAD_ENV_EAL, "%s", options.eal);
		append(PRELOAD_ENV_PLUGINS, "1");
	}
	preload_library();
	execvp(argv[optind], argv + optind);
	error = errno;
	fprintf(stderr, "dpdk-rdma-run: cannot run %s: %s\n", argv[optind], strerror(error));
	return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}
