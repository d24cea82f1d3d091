/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_HOST_H
#define TESTRDMA_DEVICE_HOST_H

/*
 * A host is one end for as long as the program runs: a device and a worker for each of its
 * lcores. Between runs the main lcore holds all the workers.
 */

#include <stdbool.h>

#include <rte_config.h>
#include <rte_rdmadev.h>

struct host {
	int16_t dev_id;
	struct rte_rdma_info info;
	struct rte_rdma_addr addr; /* The one that the peer uses. */
	unsigned int nb_workers;
	unsigned int lcores[RTE_MAX_LCORE];
	struct rte_rdma_worker *workers[RTE_MAX_LCORE];
};

int host_open(struct host *host, int16_t dev_id, const unsigned int *lcores,
	      unsigned int nb_lcores);
void host_close(struct host *host);

/* Keep the device answering between runs. Returns the work done. */
unsigned int host_poll(const struct host *host);

/* Do so for a moment before leaving, so that the peer gets its last answers. */
void host_linger(const struct host *host);

/* Call after each round of polls, with the work that it found: it yields after a long lull. */
void yield_when_idle(unsigned int *nb_idle_rounds, unsigned int work);

#endif /* TESTRDMA_DEVICE_HOST_H */
