/* SPDX-License-Identifier: BSD-3-Clause */

/* A thread that keeps DPDK's heap changing. */

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_malloc.h>
#include <rte_memory.h>

#include "base/status.h"
#include "device/churn.h"

#define CALLBACK_NAME "testrdma-churn"

static struct {
	pthread_t thread;
	bool stop;
	unsigned short random_state[3];
	uint64_t nb_allocations;
	uint64_t nb_heap_changes;
} churn;

static void
count_heap_change(enum rte_mem_event event __rte_unused, const void *addr __rte_unused,
		  size_t length __rte_unused, void *arg __rte_unused)
{
	__atomic_add_fetch(&churn.nb_heap_changes, 1, __ATOMIC_RELAXED);
}

static void *
churn_heap(void *arg __rte_unused)
{
	void *buffers[CHURN_BUFFERS] = {NULL};

	while (!__atomic_load_n(&churn.stop, __ATOMIC_RELAXED)) {
		void **buffer = &buffers[nrand48(churn.random_state) % CHURN_BUFFERS];

		rte_free(*buffer);
		*buffer = rte_malloc(NULL, 1 + nrand48(churn.random_state) % CHURN_MAX_BUFFER_SIZE,
				     0);
		churn.nb_allocations += *buffer != NULL;
		/* The heap's lock is unfair: on a shared CPU nobody else would find it free. */
		sched_yield();
	}
	for (unsigned int i = 0; i < CHURN_BUFFERS; i++)
		rte_free(buffers[i]);
	return NULL;
}

int
churn_start(const cpu_set_t *cpus, uint64_t seed)
{
	memset(&churn, 0, sizeof(churn));
	memcpy(churn.random_state, &seed, sizeof(churn.random_state));
	/* Without hugepages this fails, and the heap never changes size. */
	rte_mem_event_callback_register(CALLBACK_NAME, count_heap_change, NULL);

	int error = pthread_create(&churn.thread, NULL, churn_heap, NULL);

	if (error != 0) {
		rte_mem_event_callback_unregister(CALLBACK_NAME, NULL);
		return failure("--churn: cannot start a thread: %s", strerror(error));
	}
	/* It would otherwise inherit the main lcore's CPU. */
	pthread_setaffinity_np(churn.thread, sizeof(*cpus), cpus);
	return STATUS_OK;
}

void
churn_stop(void)
{
	__atomic_store_n(&churn.stop, true, __ATOMIC_RELAXED);
	pthread_join(churn.thread, NULL);
	rte_mem_event_callback_unregister(CALLBACK_NAME, NULL);
	fprintf(stderr, "churn: %" PRIu64 " allocations, %" PRIu64 " changes of the heap's size\n",
		churn.nb_allocations, churn.nb_heap_changes);
}
