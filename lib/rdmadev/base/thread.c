/* SPDX-License-Identifier: BSD-3-Clause */

/* Starts a device's threads, off the lcores. */

#include <stdio.h>
#include <stdlib.h>

#include <rte_lcore.h>
#include <rte_thread.h>

#include <rdma_config.h>

#include "base/base.h"
#include "base/wait.h"

struct start {
	void (*run)(void *arg);
	void *arg;
};

#ifdef RDMA_HAVE_THREAD_CREATE_CONTROL
typedef uint32_t thread_result_t;
#else
typedef void *thread_result_t;
#endif

static thread_result_t
thread_main(void *arg)
{
	struct start start = *(struct start *)arg;

	free(arg);
	start.run(start.arg);
	return 0;
}

static int
thread_create(pthread_t *thread, const char *name, struct start *start)
{
#ifdef RDMA_HAVE_THREAD_CREATE_CONTROL
	rte_thread_t made = {0};
	int ret = rte_thread_create_control(&made, name, thread_main, start);

	*thread = (pthread_t)made.opaque_id;
	return ret;
#else
	return rte_ctrl_thread_create(thread, name, NULL, thread_main, start);
#endif
}

int
rte_rdma_pmd_thread_start(const struct rte_rdma_dev *dev, const char *role, pthread_t *thread,
			  void (*run)(void *arg), void *arg)
{
	struct start *start = malloc(sizeof(*start));
	sigset_t saved;
	char name[16];
	int ret = -ENOMEM;

	snprintf(name, sizeof(name), "rdma-%.5s%u", role, (uint8_t)dev->dev_id);
	/* The thread inherits this, so the application's signals go to its own threads. */
	rdma_signals_block(&saved);
	if (start != NULL) {
		*start = (struct start){run, arg};
		ret = thread_create(thread, name, start);
	}
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (ret == 0)
		return 0;
	free(start);
	return RDMA_REFUSE(dev, -ret, "cannot start the thread %s: %s", name, rte_strerror(-ret));
}
