/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_WORKER_H
#define ROCE_WORKER_H

/* A worker of the software driver. Other workers use its inbox and nothing else. */

#include <sys/queue.h>

#include <rte_ring.h>

#include "port/neighbour.h"
#include "port/share.h"
#include "port/timer.h"
#include "port/tx.h"
#include "raw/way.h"
#include "roce_dev.h"
#include "roce_ledger.h"
#include "transport/env.h"

struct roce_cm_worker;

TAILQ_HEAD(roce_qp_list, roce_dev_qp);

/* For RTE_RDMA_QP_F_LAZY_ACK. One QP of a worker at a time has its ACK held back. */
struct roce_held_ack {
	struct roce_dev_qp *qp; /* Or NULL. */
	uint64_t until_ns;
	uint32_t first_seq; /* The first that it would have named. */
};

struct roce_worker {
	struct rte_rdma_worker base;
	struct roce_dev *dev;
	struct rte_ring *inbox; /* Frames for its QPs that came in elsewhere, or looped back. */
	struct roce_cm_worker *cm;

	uint64_t now_ns __rte_cache_aligned; /* Read once a poll. */
	uint64_t busy_at_ns; /* When a poll last had work. */
	uint64_t busy_ns; /* From each such poll to the next poll, sleep or pause. */
	bool is_busy; /* The time since now_ns is yet to be added to it. */
	uint32_t route_epoch; /* Never 0, which a new route has. */
	struct roce_qp_list active; /* QPs that may have packets to send or work to retire. */
	struct roce_qp_list waiting; /* QPs held up by a full CQ. */
	struct roce_held_ack held_ack;
	struct roce_share share;
	struct roce_tx tx;
	struct roce_env env;
	struct roce_settings settings;
	struct roce_neighbours neighbours;
	struct roce_wheel wheel;
	struct roce_ledger ledger;
	struct roce_way way;
};

static inline struct roce_worker *
roce_worker_of(struct rte_rdma_worker *base)
{
	return container_of(base, struct roce_worker, base);
}

/* As any worker: the one with that index, or NULL. */
static inline struct roce_worker *
roce_worker_at(const struct roce_dev *dev, unsigned int index)
{
	/* Pairs with roce_worker_create(), which shows a worker once it is whole. */
	return __atomic_load_n(&dev->workers[index], __ATOMIC_ACQUIRE);
}

/*
 * Bring now_ns and the settings up to date, and send an ACK that is held. A control call that
 * needs them, or changes a QP, must.
 */
void roce_worker_refresh(struct roce_worker *worker);

/* Let the waiting QPs try again. */
void roce_worker_resume(struct roce_worker *worker);

/* A route that was ready may no longer be. */
static inline void
roce_worker_doubt_routes(struct roce_worker *worker)
{
	worker->route_epoch += worker->route_epoch == UINT32_MAX ? 2 : 1;
}

/* Around each use of the port's queues. */
static inline void
roce_share_begin(struct roce_worker *worker, bool to_send)
{
	struct roce_share *share = &worker->share;

	if (likely(share->settled &&
		   __atomic_load_n(&worker->dev->port.polling, __ATOMIC_RELAXED) == share->polling))
		return;
	if (share->visits)
		roce_share_visit(worker, to_send);
	else
		roce_share_update(worker);
}

static inline void
roce_share_end(struct roce_worker *worker)
{
	if (unlikely(worker->share.visits))
		roce_share_end_visit(worker);
}

/* Can frames go this way now? It starts resolving the next hop, and fills in its MAC address. */
static inline enum roce_route_state
roce_route_check(struct roce_worker *worker, struct roce_route *route)
{
	if (likely(route->epoch == worker->route_epoch))
		return ROCE_ROUTE_READY;
	return roce_route_resolve(worker, route);
}

/* Driver operations. */
int roce_worker_create(struct rte_rdma_worker *base);
void roce_worker_destroy(struct rte_rdma_worker *base);
void roce_worker_reclaim(struct rte_rdma_worker *base);
int roce_worker_poll(struct rte_rdma_worker *base);
void roce_worker_pause(struct rte_rdma_worker *base);
unsigned int roce_worker_xstats_get(struct rte_rdma_worker *base, struct rte_rdma_xstat *xstats,
				    unsigned int nb_xstats);
int roce_worker_sleep(struct rte_rdma_worker *base, uint64_t *timeout_ns);

#endif /* ROCE_WORKER_H */
