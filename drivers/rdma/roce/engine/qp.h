/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ENGINE_QP_H
#define ROCE_ENGINE_QP_H

/* Queue pairs and address handles: the transport's QP, tied to a worker and a route. */

#include "engine/worker.h"
#include "transport/qp.h"

struct roce_steering_rules;

/* Where a QP stands in its worker's schedule. */
enum roce_qp_place {
	ROCE_QP_IDLE,
	ROCE_QP_ACTIVE,
	ROCE_QP_AWAITS_CQ,
	ROCE_QP_AWAITS_ROUTE,
};

/* Its queues follow it. An idle one costs this, its headers on the heap, and those queues. */
struct roce_dev_qp {
	struct rte_rdma_qp base;
	struct roce_qp transport;
	struct roce_route route; /* On UD, a copy from the address handle last used. */
	uint8_t place : 7; /* enum roce_qp_place */
	uint8_t tell_cm : 1; /* Call roce_conn_qp_heard() on the next packet. */
	uint8_t routed_ahead; /* UD: the low bits of the first request with no route asked for. */
	struct roce_ledger_ticket ledger_ticket;
	union {
		TAILQ_ENTRY(roce_dev_qp) link;
		struct roce_waiter waiter;
	};
	struct roce_timer timer; /* Due no later than the transport's deadline. */
	union {
		uint64_t heard_at_ns; /* RC and UC: the peer's last packet, or 0. */
		uint64_t ah_serial; /* UD: of the handle that the route is from. */
	};
	struct roce_steering_rules *rules; /* NULL if it has none. */
} __rte_cache_aligned;

struct roce_dev_ah {
	struct rte_rdma_ah base;
	struct roce_route route;
	uint64_t serial; /* Unlike its address, never reused. */
	uint16_t udp_source_port;
};

static inline struct roce_dev_qp *
roce_dev_qp_of(struct rte_rdma_qp *base)
{
	return container_of(base, struct roce_dev_qp, base);
}

static inline void
roce_qp_unlist(struct roce_dev_qp *qp)
{
	struct roce_worker *worker = roce_worker_of(qp->base.worker);

	if (likely(qp->place == ROCE_QP_ACTIVE))
		TAILQ_REMOVE(&worker->active, qp, link);
	else if (unlikely(qp->place == ROCE_QP_AWAITS_CQ))
		TAILQ_REMOVE(&worker->waiting, qp, link);
	else if (unlikely(qp->place == ROCE_QP_AWAITS_ROUTE))
		LIST_REMOVE(&qp->waiter, link);
	qp->place = ROCE_QP_IDLE;
}

/* The lines that any packet for it touches. */
static inline void
roce_qp_prefetch(const struct roce_dev_qp *qp)
{
	rte_prefetch0(&qp->transport);
	rte_prefetch0(&qp->transport.sq.sent);
	rte_prefetch0(&qp->transport.requester);
	rte_prefetch0(&qp->transport.responder);
	rte_prefetch0(&qp->route);
	rte_prefetch0(&qp->link);
}

/* Have the worker serve the QP in its next poll. */
static inline void
roce_qp_activate(struct roce_dev_qp *qp)
{
	if (qp->place == ROCE_QP_ACTIVE)
		return;
	roce_qp_unlist(qp);
	TAILQ_INSERT_TAIL(&roce_worker_of(qp->base.worker)->active, qp, link);
	qp->place = ROCE_QP_ACTIVE;
}

/* A connected QP takes its route on passing RTR. */
static inline bool
roce_qp_gets_route(const struct roce_dev_qp *qp, uint32_t from, uint32_t to)
{
	return qp->base.type != RTE_RDMA_QP_UD && from < RTE_RDMA_QP_RTR &&
	       (to == RTE_RDMA_QP_RTR || to == RTE_RDMA_QP_RTS);
}

/* The same for both ends of a connection, and different for most connections. */
uint16_t roce_udp_source_port(uint32_t qp_num, uint32_t other_qp_num);

/* As the worker: take these attributes, and the state in them, and do no more. */
void roce_qp_set_state(struct roce_dev_qp *qp, const struct rte_rdma_qp_attr *attr);

/*
 * As the worker: go to attr->state, which is not RESET, with complete and checked attributes.
 * `route` is for attr->path, and is read when a connected QP passes RTR. In ERR, requests are
 * flushed as the CQs have room. Returns 0, or -ENOMEM on passing RTR.
 */
int roce_qp_apply(struct roce_dev_qp *qp, const struct rte_rdma_qp_attr *attr,
		  const struct roce_route *route);

/* A packet from the peer has met congestion: send a CNP, unless one has just gone. */
void roce_qp_take_congestion(struct roce_dev_qp *qp);

/* Have the peer of an RC QP answer, if it is there. Returns false if that has to wait. */
bool roce_qp_probe_peer(struct roce_dev_qp *qp);

/* In roce_evidence::faults, beside those of enum roce_link_fault. */
enum roce_qp_fault {
	ROCE_FAULT_NO_ADDRESS = 1 << 4,
	ROCE_FAULT_WORKER_FULL = 1 << 5,
	ROCE_FAULT_POOL_EMPTY = 1 << 6,
	ROCE_FAULT_LOSS_INJECTED = 1 << 7,
};

/* Note in its evidence what stands in an RC QP's way now. As the worker. */
void roce_qp_investigate(struct roce_dev_qp *qp);

/* For roce_env::wake. */
void roce_qp_wake(struct roce_qp *transport);

/* For roce_env::note. */
__rte_cold void roce_qp_note(struct roce_qp *transport, enum roce_incident incident,
			     uint32_t count);

static inline uint64_t
roce_qp_incidents(const struct roce_dev_qp *qp, enum roce_incident incident)
{
	return roce_ledger_count(&roce_worker_of(qp->base.worker)->ledger, &qp->ledger_ticket,
				 incident);
}

/* keys.c: set the transport's callbacks about keys. */
void roce_keys_connect(struct roce_env *env);

#endif /* ROCE_ENGINE_QP_H */
