/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_CM_PORTS_H
#define ROCE_CM_PORTS_H

/* A device's listeners. Control threads change their table under its lock; workers read it. */

#include <rte_spinlock.h>

#include <rte_rdmadev_pmd_cm.h>

#include "cm/cm.h"

#define ROCE_CM_NB_BUCKETS 256U
#define ROCE_CM_NB_PICKED_PORTS 0x4000U
#define ROCE_CM_NB_TRAILS 16384U

struct roce_listener {
	struct rte_rdma_listener base;
	struct roce_listener *next;
};

struct roce_cm_ports {
	rte_spinlock_t lock;
	uint32_t hash_seed;
	struct roce_listener *buckets[ROCE_CM_NB_BUCKETS];
	/* By a request's hash: the tag, plus 1, of the last engine that admitted one. */
	uint8_t trails[ROCE_CM_NB_TRAILS];
};

/* They are zeroed. */
void roce_cm_ports_init(struct roce_cm_ports *ports);

/* The next port to try for a listener that has asked for none. After 0 comes a random one. */
uint16_t roce_cm_port_after(uint16_t port);

/* Take the listener's port, or pick one if that is 0. Returns false if there is none to be had. */
bool roce_cm_ports_add(struct roce_cm_ports *ports, struct rte_rdma_listener *listener);
void roce_cm_ports_remove(struct roce_cm_ports *ports, struct rte_rdma_listener *listener);

/* As any worker: the backlog that a request and all its duplicates belong in, or NULL. */
struct rte_rdma_backlog *roce_cm_steer(const struct roce_cm_ports *ports,
				       const struct roce_cm_message *request,
				       const struct roce_cm_origin *origin);

/*
 * An accept outlives its listener, so the repeats of a request need another way to its engine.
 * Access the trail atomically. Requests whose hashes collide share one.
 */
uint8_t *roce_cm_trail(struct roce_cm_ports *ports, const struct roce_cm_message *request,
		       const struct roce_cm_origin *origin);

#endif /* ROCE_CM_PORTS_H */
