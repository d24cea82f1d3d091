/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_CM_WORKER_H
#define ROCE_CM_WORKER_H

/* The engine of a worker, tied to its QPs, routes and timers and to the library. */

#include <rte_rdmadev_pmd_cm.h>

#include "cm/cm.h"
#include "cm/engine.h"
#include "roce_qp.h"

struct roce_dev_conn {
	struct rte_rdma_conn base;
	struct roce_cm_conn engine;
	struct roce_route route;
	struct roce_timer timer; /* For the engine's deadline. */
	struct roce_timer route_timer; /* To look at the route again. */
	struct roce_waiter waiter; /* In use while it is blocked and that timer is stopped. */
	bool blocked; /* Its last message waits for the route. */
	struct roce_dev_conn *older;
};

struct roce_cm_worker {
	struct roce_cm engine;
	struct roce_worker *worker;
	uint32_t next_psn;
	struct roce_dev_conn *newest; /* Of all its slots. */
	struct roce_dev_conn *to_review; /* It and the older ones. */
	struct roce_timer review_timer;
};

static inline struct roce_dev_conn *
roce_dev_conn_of(struct rte_rdma_conn *base)
{
	return container_of(base, struct roce_dev_conn, base);
}

/* Set up the rest of a connection that the engine has just given out. */
struct roce_dev_conn *roce_cm_adopt(struct roce_worker *worker, struct roce_cm_conn *conn);

/* A route for a path, with a UDP source port for management traffic. Returns false if none. */
bool roce_cm_route_init(const struct roce_worker *worker, const struct rte_rdma_path *path,
			struct roce_route *route);

#endif /* ROCE_CM_WORKER_H */
