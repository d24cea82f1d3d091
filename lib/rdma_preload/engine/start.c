/* SPDX-License-Identifier: BSD-3-Clause */

/* Starting the engine. */

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include <rte_lcore.h>

#include "engine/lane.h"

/* A program with LeakSanitizer has these. */
__attribute__((weak)) void ignore_leaks(void) __asm__("__lsan_disable");
__attribute__((weak)) void heed_leaks(void) __asm__("__lsan_enable");

const struct preload_front *preload_front;

static struct {
	pthread_mutex_t lock;
	bool begun;
} start = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int
start_engine(void)
{
	const cpu_set_t *cpus = &preload_front->cpus;
	int error;

	pthread_setaffinity_np(pthread_self(), sizeof(*cpus), cpus);
	error = preload_eal_start(cpus);
	/* EAL has made this thread its main lcore. */
	RTE_PER_LCORE(_lcore_id) = LCORE_ID_ANY;
	pthread_setaffinity_np(pthread_self(), sizeof(*cpus), cpus);
	return error != 0 ? error : preload_lanes_start();
}

/*
 * The caller may be a constructor, and then no other thread can use the loader, as EAL does. New
 * threads inherit the mask, so that signals go to the program's own.
 */
static int
start_on_this_thread(void)
{
	static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
	sigset_t blocked, own_mask;
	cpu_set_t own_cpus;
	int error;

	sigfillset(&blocked);
	for (size_t i = 0; i < RTE_DIM(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, &own_mask);
	pthread_getaffinity_np(pthread_self(), sizeof(own_cpus), &own_cpus);
	/* The device is never closed, and LeakSanitizer cannot see into EAL's heap. */
	if (ignore_leaks != NULL)
		ignore_leaks();
	preload_is_engine_thread = true;
	error = start_engine();
	preload_is_engine_thread = false;
	if (heed_leaks != NULL)
		heed_leaks();
	pthread_setaffinity_np(pthread_self(), sizeof(own_cpus), &own_cpus);
	pthread_sigmask(SIG_SETMASK, &own_mask, NULL);
	return error;
}

int
preload_start(void)
{
	static int outcome;
	int cancel_state;

	if (preload_engine.forked)
		return EPERM;
	/* The start itself has led here. */
	if (preload_is_dpdk_thread())
		return ENODEV;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&start.lock);
	if (!start.begun) {
		start.begun = true;
		outcome = start_on_this_thread();
	}
	pthread_mutex_unlock(&start.lock);
	pthread_setcancelstate(cancel_state, NULL);
	return outcome;
}

/* If this core has started, the front loads another for the child. */
static void
enter_child(void)
{
	preload_engine.forked = start.begun;
	pthread_mutex_init(&start.lock, NULL);
	preload_lock_reset();
	preload_drop_claims();
	/* Or the next core would take it for that of its own port. */
	if (preload_engine.frame_fd >= 0)
		close(preload_engine.frame_fd);
	preload_engine.frame_fd = -1;
}

RTE_INIT(preload_engine_init)
{
	pthread_atfork(NULL, NULL, enter_child);
}
