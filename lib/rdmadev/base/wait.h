/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_WAIT_H
#define RDMA_WAIT_H

/* How a control call waits: polling the workers that its thread holds, and sparing the CPU. */

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define RDMA_NS_PER_MS UINT64_C(1000000)
#define RDMA_NS_PER_S UINT64_C(1000000000)

struct rdma_wait {
	uint64_t deadline_ns;
	uint64_t idle_since_ns;
};

/* What this thread keeps doing while it waits; or NULL. It returns the work done. */
extern __thread int (*rdma_wait_chore)(void)
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

uint64_t rdma_now_ns(void);

static inline struct timespec
rdma_timespec(uint64_t ns)
{
	return (struct timespec){.tv_sec = ns / RDMA_NS_PER_S, .tv_nsec = ns % RDMA_NS_PER_S};
}

/* Block every signal but the thread's own faults. */
void rdma_signals_block(sigset_t *saved);

/* UINT64_MAX for a negative timeout. */
uint64_t rdma_deadline_ns(int64_t timeout_ms);

/* A negative timeout is no limit. */
struct rdma_wait rdma_wait_begin(int64_t timeout_ms);

/* Spend a moment. Returns false, at once, when the time is up. */
bool rdma_wait_more(struct rdma_wait *wait);

/* Something is moving, so the next moments should be short. */
void rdma_wait_progress(struct rdma_wait *wait);

#endif /* RDMA_WAIT_H */
