/* SPDX-License-Identifier: BSD-3-Clause */

/* Waiting in a control call, without hogging the CPU. */

#include <pthread.h>

#include <rte_pause.h>

#include "base/wait.h"

/*
 * A worker that has a core answers within the spin. One that has none gets ours: sleeping hands
 * it over without the whole time slice that sched_yield() would cost.
 */
#define SPIN_NS 50000
#define MAX_SLEEP_NS RDMA_NS_PER_MS
/* Sleeping for a share of the time waited so far bounds the delay that it adds. */
#define SLEEP_DIVISOR 8

__thread int (*rdma_wait_chore)(void) __attribute__((tls_model("initial-exec")));

uint64_t
rdma_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * RDMA_NS_PER_S + now.tv_nsec;
}

uint64_t
rdma_deadline_ns(int64_t timeout_ms)
{
	if (timeout_ms < 0 || (uint64_t)timeout_ms > INT64_MAX / RDMA_NS_PER_MS)
		return UINT64_MAX;
	return rdma_now_ns() + timeout_ms * RDMA_NS_PER_MS;
}

void
rdma_signals_block(sigset_t *saved)
{
	static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
	sigset_t blocked;

	sigfillset(&blocked);
	for (size_t i = 0; i < RTE_DIM(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, saved);
}

struct rdma_wait
rdma_wait_begin(int64_t timeout_ms)
{
	return (struct rdma_wait){.deadline_ns = rdma_deadline_ns(timeout_ms)};
}

void
rdma_wait_progress(struct rdma_wait *wait)
{
	wait->idle_since_ns = 0;
}

bool
rdma_wait_more(struct rdma_wait *wait)
{
	uint64_t now_ns = rdma_now_ns();
	uint64_t idle_ns;

	if (now_ns >= wait->deadline_ns)
		return false;
	if ((rdma_wait_chore != NULL && rdma_wait_chore() > 0) || wait->idle_since_ns == 0)
		wait->idle_since_ns = now_ns;
	idle_ns = now_ns - wait->idle_since_ns;
	if (idle_ns < SPIN_NS) {
		rte_pause();
	} else {
		struct timespec nap = {.tv_nsec = RTE_MIN(idle_ns / SLEEP_DIVISOR, MAX_SLEEP_NS)};

		nanosleep(&nap, NULL);
	}
	return true;
}
