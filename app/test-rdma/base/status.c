/* SPDX-License-Identifier: BSD-3-Clause */

/* Error lines, and the signals that end a run. */

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/console.h"
#include "base/status.h"

#define TERMINATION_GRACE_S 10

static __thread char error_text[ERROR_TEXT_SIZE];
static __thread const char *error_place;
static bool signalled, got_sigterm;
static unsigned int nb_signals;

void
print_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error_text, sizeof(error_text), format, args);
	va_end(args);
	console_begin();
	fprintf(stderr, "%s: %s\n", error_place != NULL ? error_place : "dpdk-testrdma",
		error_text);
	console_end();
}

void
set_error_place(const char *place)
{
	error_place = place;
}

const char *
last_error(void)
{
	return error_text;
}

static void
note_signal(int number)
{
	if (number == SIGTERM && !__atomic_exchange_n(&got_sigterm, true, __ATOMIC_RELAXED))
		alarm(TERMINATION_GRACE_S);
	__atomic_add_fetch(&nb_signals, 1, __ATOMIC_RELAXED);
	set_interrupted(true);
}

/* Something blocks, such as a full pipe. Printing might block too. */
static void
give_up(int number __rte_unused)
{
	_exit(STATUS_FAILED);
}

void
catch_interrupts(void)
{
	const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
}

bool
interrupted(void)
{
	return __atomic_load_n(&signalled, __ATOMIC_RELAXED);
}

void
set_interrupted(bool value)
{
	__atomic_store_n(&signalled, value, __ATOMIC_RELAXED);
}

unsigned int
nb_interrupts(void)
{
	return __atomic_load_n(&nb_signals, __ATOMIC_RELAXED);
}

bool
terminated(void)
{
	return __atomic_load_n(&got_sigterm, __ATOMIC_RELAXED);
}
