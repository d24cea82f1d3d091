/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ENGINE_CONN_H
#define ROCE_ENGINE_CONN_H

/* Ties the connection manager to a worker's QPs, routes and timers, and to the library. */

#include <rte_rdmadev_pmd_cm.h>

#include "engine/qp.h"

struct roce_dev_conn {
	struct rte_rdma_conn base;
	struct roce_cm_conn cm;
	struct roce_route route;
	struct roce_timer timer; /* For the protocol's deadline. */
	struct roce_timer route_timer; /* To look at the route again. */
	struct roce_waiter waiter; /* In use while it is blocked and that timer is stopped. */
	bool blocked; /* Its last message waits for the route. */
	bool is_refused; /* It has found no listener on this host, which the route timer tells. */
	struct roce_dev_conn *older;
};

static inline struct roce_dev_conn *
roce_dev_conn_of(struct rte_rdma_conn *base)
{
	return container_of(base, struct roce_dev_conn, base);
}

/* On a control thread. */
void roce_conns_init(struct roce_worker *worker);
void roce_conns_free(struct roce_worker *worker);

/* The rest runs as the worker. */

/* Set up the rest of a connection that the protocol has just given out. */
struct roce_dev_conn *roce_conn_adopt(struct roce_worker *worker, struct roce_cm_conn *conn);

/* A route for a path, with a UDP source port for management traffic. Returns false if none. */
bool roce_conn_route_init(const struct roce_worker *worker, const struct rte_rdma_path *path,
			  struct roce_route *route);

/* A packet has come for a QP that had tell_cm set. */
void roce_conn_qp_heard(struct roce_dev_qp *qp);
/* A QP that has a connection has run out of retries. */
void roce_conn_qp_unanswered(struct roce_dev_qp *qp);
/* A QP that has a connection is being reset or destroyed. */
void roce_conn_qp_detach(struct roce_dev_qp *qp);

/* conn_probe.c. The first two are for roce_cm_hooks. */
uint64_t roce_conn_heard_at_ns(struct roce_cm *cm, struct roce_cm_conn *conn);
bool roce_conn_probe(struct roce_cm *cm, struct roce_cm_conn *conn);
void roce_conns_run_probe_orders(struct roce_worker *worker);

static inline bool
roce_conns_have_probe_orders(const struct roce_worker *worker)
{
	return __atomic_load_n(&worker->conns.probe_orders.are_waiting, __ATOMIC_RELAXED);
}

/* conn_loss.c: set up; and look for connections that a change of the settings has cut off. */
void roce_conns_review_init(struct roce_worker *worker);
void roce_conns_review(struct roce_worker *worker);
/* For roce_host_hooks. */
void roce_conns_part(struct roce_station *station, uint16_t block);
void roce_conns_take_refusal(struct roce_station *station, const struct roce_refusal *refusal);

/*
 * conn_input.c: take a packet for QP1. Its ICRC, P_Key and destination address have been checked,
 * and its opcode is known. Returns the station that the frame should go to instead, or NULL if it
 * has been dealt with. The mbuf stays the caller's.
 */
struct roce_station *roce_conn_input(struct roce_worker *worker, struct roce_origin came,
				     const struct rte_mbuf *mbuf, const struct roce_frame *frame,
				     const struct roce_packet *packet);

#endif /* ROCE_ENGINE_CONN_H */
