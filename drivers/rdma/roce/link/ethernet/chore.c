/* SPDX-License-Identifier: BSD-3-Clause */

/* Runs chores from one timer on EAL's interrupt thread. */

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_interrupts.h>

#include "link/ethernet/chore.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t round_done = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, roce_chore) chores;
static int timer_fd = -1;

static void
unlist(struct roce_chore *chore)
{
	static const struct itimerspec never;

	LIST_REMOVE(chore, link);
	chore->listed = false;
	if (LIST_EMPTY(&chores))
		timerfd_settime(timer_fd, 0, &never, NULL);
}

static void
run_round(void *arg __rte_unused)
{
	uint64_t nb_expiries;

	pthread_mutex_lock(&lock);
	if (read(timer_fd, &nb_expiries, sizeof(nb_expiries)) > 0) {
		for (struct roce_chore *chore = LIST_FIRST(&chores), *next; chore != NULL;
		     chore = next) {
			next = LIST_NEXT(chore, link);
			chore->run(chore->arg);
			if (chore->once)
				unlist(chore);
		}
		pthread_cond_broadcast(&round_done);
	}
	pthread_mutex_unlock(&lock);
}

static int
open_timer(void)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);

	if (fd < 0)
		return -errno;

	/* EAL keeps a copy of the handle. */
	struct rte_intr_handle *handle = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
	int ret = -ENOMEM;

	if (handle != NULL && rte_intr_fd_set(handle, fd) == 0 &&
	    rte_intr_type_set(handle, RTE_INTR_HANDLE_EXT) == 0)
		ret = rte_intr_callback_register(handle, run_round, NULL);
	rte_intr_instance_free(handle);
	if (ret == 0)
		timer_fd = fd;
	else
		close(fd);
	return ret;
}

/* With the lock held. The next round starts at once. */
static int
list(struct roce_chore *chore)
{
	static const struct itimerspec from_now_on = {
		.it_value.tv_nsec = 1,
		.it_interval.tv_nsec = ROCE_CHORE_PERIOD_MS * 1000000L,
	};
	int ret = timer_fd < 0 ? open_timer() : 0;

	if (ret != 0)
		return ret;
	LIST_INSERT_HEAD(&chores, chore, link);
	chore->listed = true;
	timerfd_settime(timer_fd, 0, &from_now_on, NULL);
	return 0;
}

int
roce_chore_start(struct roce_chore *chore, void (*run)(void *arg), void *arg)
{
	*chore = (struct roce_chore){.run = run, .arg = arg};
	pthread_mutex_lock(&lock);

	int ret = list(chore);

	pthread_mutex_unlock(&lock);
	return ret;
}

void
roce_chore_stop(struct roce_chore *chore)
{
	pthread_mutex_lock(&lock);
	if (chore->listed)
		unlist(chore);
	pthread_mutex_unlock(&lock);
}

static void
call_once(void (*run)(void *arg), void *arg)
{
	struct roce_chore chore = {.run = run, .arg = arg, .once = true};

	pthread_mutex_lock(&lock);
	if (rte_thread_is_intr() != 0 || list(&chore) != 0)
		run(arg);
	while (chore.listed)
		pthread_cond_wait(&round_done, &lock);
	pthread_mutex_unlock(&lock);
}

static void
do_nothing(void *arg __rte_unused)
{
}

void
roce_chore_call(void (*run)(void *arg), void *arg)
{
	call_once(run, arg);
	/* The next round may share its wake-up with the removal, and come first. */
	call_once(do_nothing, NULL);
	call_once(do_nothing, NULL);
}
