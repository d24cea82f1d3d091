/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_HOST_H
#define TESTRDMA_DEVICE_HOST_H

/*
 * A host is one end for as long as the program runs: a device and a worker for each of its
 * lcores. Between runs the main lcore holds all the workers.
 */

#include <sched.h>
#include <stdbool.h>

#include <rte_config.h>
#include <rte_rdmadev.h>

/*
 * Much longer than a round trip: by then the peer's thread is not running, and it may be
 * waiting for this CPU.
 */
#define IDLE_ROUNDS_BEFORE_YIELD 4096

struct host {
	int16_t dev_id;
	struct rte_rdma_info info;
	struct rte_rdma_addr addr; /* The one that the peer uses. */
	unsigned int nb_workers;
	unsigned int lcores[RTE_MAX_LCORE];
	struct rte_rdma_worker *workers[RTE_MAX_LCORE];
	/* If set, host_poll() calls it: a listener's runs go on while it sets up another. */
	void (*after_poll)(void *arg);
	void *after_poll_arg;
};

int host_open(struct host *host, int16_t dev_id, const unsigned int *lcores,
	      unsigned int nb_lcores);
void host_close(struct host *host);

/* Keep the device answering between runs. Returns the work done. */
unsigned int host_poll(const struct host *host);

/* Do so for a moment before leaving, so that the peer gets its last answers. */
void host_linger(const struct host *host);

/* Call after each round of polls, with the work that it found: it yields after a long lull. */
static inline void
yield_when_idle(unsigned int *nb_idle_rounds, unsigned int work)
{
	if (work != 0) {
		*nb_idle_rounds = 0;
	} else if (++*nb_idle_rounds == IDLE_ROUNDS_BEFORE_YIELD) {
		*nb_idle_rounds = 0;
		sched_yield();
	}
}

#endif /* TESTRDMA_DEVICE_HOST_H */
