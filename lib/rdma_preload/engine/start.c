/* SPDX-License-Identifier: BSD-3-Clause */

/* Starting the engine, on a thread of its own. */

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

#include "engine/engine.h"

static struct {
	pthread_mutex_t lock;
	cpu_set_t cpus;
	sem_t done;
	bool begun;
	int error;
} start = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int
make_worker(void)
{
	/* A port has no descriptor to give, so there the worker need not be able to sleep. */
	const struct rte_rdma_worker_conf conf = {
		.flags = preload_engine.has_port ? RTE_RDMA_WORKER_F_INTERMITTENT : 0,
	};
	struct rte_rdma_worker *worker = rte_rdma_worker_create(preload_engine.dev_id, &conf);

	if (worker == NULL)
		return preload_complain(rte_errno, "cannot make a worker: %s", strerror(rte_errno));
	PRELOAD_LOCK(EPERM);
	preload_engine.worker = worker;
	return 0;
}

static void
call_if_present(const char *name)
{
	void (*function)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, name);

	if (function != NULL)
		function();
}

static void *
run_engine(void *arg __rte_unused)
{
	int error;

	preload_is_engine_thread = true;
	pthread_setaffinity_np(pthread_self(), sizeof(start.cpus), &start.cpus);
	/* The device is never closed, and a program's LeakSanitizer cannot see into EAL's heap. */
	call_if_present("__lsan_disable");
	error = preload_eal_start(&start.cpus);
	call_if_present("__lsan_enable");
	/* EAL has pinned this thread. */
	pthread_setaffinity_np(pthread_self(), sizeof(start.cpus), &start.cpus);
	pthread_setname_np(pthread_self(), "rdma-engine");
	if (error == 0)
		error = preload_progress_init();
	start.error = error != 0 ? error : make_worker();
	sem_post(&start.done);
	if (start.error == 0)
		preload_progress_serve();
	return NULL;
}

/* It inherits the mask, and so do EAL's threads: signals go to the program's own. */
static int
spawn_engine(void)
{
	static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
	sigset_t blocked, saved;
	pthread_t thread;
	int error;

	sigfillset(&blocked);
	for (size_t i = 0; i < RTE_DIM(faults); i++)
		sigdelset(&blocked, faults[i]);
	sem_init(&start.done, 0, 0);
	pthread_sigmask(SIG_BLOCK, &blocked, &saved);
	error = pthread_create(&thread, NULL, run_engine, NULL);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (error != 0)
		return preload_complain(error, "cannot start a thread: %s", strerror(error));
	pthread_detach(thread);
	while (sem_wait(&start.done) != 0)
		;
	return start.error;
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
		outcome = spawn_engine();
	}
	pthread_mutex_unlock(&start.lock);
	pthread_setcancelstate(cancel_state, NULL);
	return outcome;
}

/* The child of a process that has yet to start its engine can start one of its own. */
static void
enter_child(void)
{
	preload_engine.forked = start.begun;
	pthread_mutex_init(&start.lock, NULL);
	preload_lock_reset();
}

/* By the time of its first call, a thread may have pinned itself to a CPU that it spins on. */
RTE_INIT(preload_engine_init)
{
	sched_getaffinity(0, sizeof(start.cpus), &start.cpus);
	pthread_atfork(NULL, NULL, enter_child);
}
