/* SPDX-License-Identifier: BSD-3-Clause */

/* The engine's state, and the lock that lends its worker to the program's threads. */

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_interrupts.h>

#include "engine/engine.h"

struct preload_engine preload_engine = {.frame_fd = -1};

static struct {
	pthread_mutex_t lock;
	/* Taken on the way in, or a thread that polls in a loop would starve the others. */
	pthread_mutex_t turnstile;
	unsigned int nb_waiting;
	int cancel_state; /* What its owner had. */
	bool holds_worker;
} gate = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};

static __thread unsigned int depth __attribute__((tls_model("initial-exec")));
__thread bool preload_is_engine_thread;

bool
preload_is_dpdk_thread(void)
{
	return preload_is_engine_thread || rte_thread_is_intr() != 0;
}

bool
preload_is_inside(void)
{
	return depth != 0;
}

static void
lock_fairly(void)
{
	if (__atomic_load_n(&gate.nb_waiting, __ATOMIC_RELAXED) == 0 &&
	    pthread_mutex_trylock(&gate.lock) == 0)
		return;
	__atomic_fetch_add(&gate.nb_waiting, 1, __ATOMIC_RELAXED);
	pthread_mutex_lock(&gate.turnstile);
	pthread_mutex_lock(&gate.lock);
	pthread_mutex_unlock(&gate.turnstile);
	__atomic_fetch_sub(&gate.nb_waiting, 1, __ATOMIC_RELAXED);
}

bool
preload_enter(void)
{
	int cancel_state;

	if (unlikely(preload_engine.forked)) {
		errno = EPERM;
		return false;
	}
	if (depth++ != 0)
		return true;
	/* A port's system calls are cancellation points. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	lock_fairly();
	gate.cancel_state = cancel_state;
	gate.holds_worker = preload_engine.worker != NULL &&
			    rte_rdma_worker_acquire(preload_engine.worker) == 0;
	return true;
}

void
preload_leave(void)
{
	const int cancel_state = gate.cancel_state;

	if (depth > 1) {
		depth--;
		return;
	}
	if (gate.holds_worker)
		rte_rdma_worker_release(preload_engine.worker);
	pthread_mutex_unlock(&gate.lock);
	depth = 0;
	pthread_setcancelstate(cancel_state, NULL);
}

void
preload_lock_reset(void)
{
	gate.nb_waiting = 0;
	pthread_mutex_init(&gate.lock, NULL);
	pthread_mutex_init(&gate.turnstile, NULL);
}

uint32_t
preload_follow_mtu(void)
{
	struct rte_rdma_info info;

	if (rte_rdma_info_get(preload_engine.dev_id, &info) == 0)
		__atomic_store_n(&preload_engine.info.max_mtu, info.max_mtu, __ATOMIC_RELAXED);
	return __atomic_load_n(&preload_engine.info.max_mtu, __ATOMIC_RELAXED);
}

int
preload_claim_name(const char *format, ...)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un name = {AF_UNIX, "\0dpdk-rdma-run/"};
	const size_t used = 1 + strlen(name.sun_path + 1);
	va_list args;
	int error;

	if (fd < 0)
		return errno;
	va_start(args, format);
	vsnprintf(name.sun_path + used, sizeof(name.sun_path) - used, format, args);
	va_end(args);
	if (bind(fd, (struct sockaddr *)&name,
		 offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name.sun_path + 1)) == 0)
		return 0;
	error = errno;
	close(fd);
	return error;
}

int
preload_complain(int error, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "dpdk-rdma-run: %s\n", text);
	return error;
}
