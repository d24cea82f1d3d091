/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_SIDE_H
#define TESTRDMA_SIDE_H

/* A side is what one end makes for one run: its memory, and a lane for each worker. */

#include <rte_rdmadev.h>

#include "host.h"
#include "lane.h"
#include "region.h"
#include "roles.h"

struct side {
	const struct host *host;
	const struct plan *plan;
	const struct role *role;
	struct needs needs;
	struct region region; /* The pattern, then the slots of each flow. */
	struct rte_rdma_listener *listener;
	struct offer offer;
	uint32_t nb_flows;
	uint32_t nb_endpoints; /* QPs that side_connect() must be called for. */
	struct lane *lanes[RTE_MAX_LCORE];
};

/* Call side_destroy() whether or not this succeeds. */
int side_create(struct side *side, const struct host *host, const struct plan *plan,
		const struct role *role);
void side_destroy(struct side *side);

/* Zeroed memory for a lane, on its lcore's NUMA node if that has any. */
void *side_allocate_near(const struct side *side, uint32_t worker_index, size_t size);

/* Report a failure to make something, with @p error as a positive errno. */
int side_cannot_make(const struct side *side, const char *what, int error);

int side_take_offer(struct side *side, const struct offer *peer);
struct rte_rdma_endpoint side_endpoint(const struct side *side, uint32_t index);

/* Connect one QP and post its receives. */
int side_connect(struct side *side, uint32_t index, const struct rte_rdma_endpoint *peer);

/* The retry attributes of a QP that gives up after 8 times @p timeout_us of silence. */
struct rte_rdma_qp_attr retry_attr(const struct host *host, uint32_t timeout_us, bool lossy);

#endif /* TESTRDMA_SIDE_H */
