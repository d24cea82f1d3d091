/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_DOOR_H
#define TESTRDMA_DEVICE_DOOR_H

/* The port at which a listener's clients ask for a channel. Main lcore only. */

#include "device/host.h"

#define DOOR_BACKLOG 128

struct door {
	struct rte_rdma_listener *listener; /* NULL once the door is closed. */
	unsigned int nb_kept;
	struct rte_rdma_conn *kept[DOOR_BACKLOG];
};

/* It says where it listens, and then @p remark. Call door_close() whether or not it succeeds. */
int door_open(struct door *door, const struct host *host, uint16_t port, const char *remark);
void door_close(struct door *door);

/* Returns the next request, or NULL if none comes in that time. */
struct rte_rdma_conn *door_wait(struct door *door, int timeout_ms);

/* For whoever polls the worker's events, and finds a request whose user pointer is the door. */
static inline void
door_keep(struct door *door, struct rte_rdma_conn *request)
{
	if (door->nb_kept < DOOR_BACKLOG)
		door->kept[door->nb_kept++] = request;
	else
		rte_rdma_reject(request, NULL, 0);
}

#endif /* TESTRDMA_DEVICE_DOOR_H */
