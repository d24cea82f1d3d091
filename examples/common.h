/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef EXAMPLES_COMMON_H
#define EXAMPLES_COMMON_H

/* What the examples do alike: start, read options, and give up on an error. */

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_rdmadev.h>

#define EXIT_USAGE 2

static volatile sig_atomic_t interrupted;

static inline void
note_signal(int number __rte_unused)
{
	interrupted = 1;
}

static inline void
check(int error, const char *what)
{
	if (error < 0)
		rte_exit(EXIT_FAILURE, "cannot %s: %s\n", what, rte_strerror(-error));
}

static inline void *
need(void *object, const char *what)
{
	if (object == NULL)
		rte_exit(EXIT_FAILURE, "cannot %s: %s\n", what, rte_strerror(rte_errno));
	return object;
}

/* Start EAL, step past its arguments, and catch Ctrl-C. */
static inline void
start_example(int *argc, char ***argv)
{
	const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
	int nb_eal_args = rte_eal_init(*argc, *argv);

	check(nb_eal_args < 0 ? -rte_errno : 0, "start EAL");
	*argc -= nb_eal_args;
	*argv += nb_eal_args;
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	setvbuf(stdout, NULL, _IOLBF, 0);
}

static inline int16_t
first_device(void)
{
	int16_t dev_id = rte_rdma_next_dev(0);

	if (dev_id < 0)
		rte_exit(EXIT_USAGE, "no RDMA device: add one, as in --vdev rdma_roce0,iface=lo\n");
	return dev_id;
}

/* 4096, 0x1000, 4k or 4KiB. */
static inline uint64_t
wide_option(int letter, uint64_t min, uint64_t max)
{
	static const char units[] = {'k', 'm', 'g'};
	char *rest;

	errno = 0;

	const uint64_t value = strtoull(optarg, &rest, strncasecmp(optarg, "0x", 2) == 0 ? 16 : 10);
	const char *unit = memchr(units, tolower((unsigned char)*rest), sizeof(units));
	const unsigned int shift = unit != NULL ? 10 * (unsigned int)(unit - units + 1) : 0;
	const char *end = unit == NULL ? rest : rest + 1 + strspn(rest + 1, "iBb");

	if (errno != 0 || rest == optarg || *end != '\0' || strchr(optarg, '-') != NULL ||
	    value > max >> shift || value << shift < min)
		rte_exit(EXIT_USAGE, "-%c '%s': expected %" PRIu64 " to %" PRIu64 "\n", letter,
			 optarg, min, max);
	return value << shift;
}

static inline uint32_t
number_option(int letter, uint32_t min, uint32_t max)
{
	return (uint32_t)wide_option(letter, min, max);
}

static inline struct rte_rdma_addr
address_option(int letter)
{
	struct rte_rdma_addr addr;

	if (rte_rdma_addr_parse(optarg, &addr) != 0)
		rte_exit(EXIT_USAGE, "-%c '%s': expected an IP address\n", letter, optarg);
	return addr;
}

#endif /* EXAMPLES_COMMON_H */
