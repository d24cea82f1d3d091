/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_QP_H
#define ROCE_QP_H

/* Queue pairs and address handles: the transport's QP, tied to a worker and a route. */

#include "roce_worker.h"
#include "transport/qp.h"

struct roce_steering_rules;

/* Where a QP stands in its worker's schedule. */
enum roce_qp_place {
	ROCE_QP_IDLE,
	ROCE_QP_ACTIVE,
	ROCE_QP_AWAITS_CQ,
	ROCE_QP_AWAITS_ROUTE,
};

/* Its queues follow it. With its headers on the heap, it must stay within 1 KiB. */
struct roce_dev_qp {
	struct rte_rdma_qp base;
	struct roce_qp transport;
	struct roce_route route; /* On UD, a copy from the address handle last used. */
	uint8_t place; /* enum roce_qp_place */
	uint8_t routed_ahead; /* UD: the low bits of the first request with no route asked for. */
	uint16_t tell_cm : 1; /* Call roce_cm_qp_heard() on the next packet. */
	uint16_t lost_ledger_slot : 1;
	uint16_t ledger_slot : ROCE_LEDGER_BITS; /* If the ledger agrees. */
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
		roce_waiter_leave(&qp->waiter);
	qp->place = ROCE_QP_IDLE;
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

/* The same for both ends of a connection, and different for most connections. */
uint16_t roce_udp_source_port(uint32_t qp_num, uint32_t other_qp_num);

/*
 * As the worker: go to attr->state, which is not RESET, with complete and checked attributes.
 * `route` is for attr->path, and is read when a connected QP passes RTR. In ERR, requests are
 * flushed as the CQs have room.
 */
void roce_qp_apply(struct roce_dev_qp *qp, const struct rte_rdma_qp_attr *attr,
		   const struct roce_route *route);

/* The transport has gone to ERR by itself. */
void roce_qp_failed(struct roce_qp *transport, int32_t status);

/* Have the peer of an RC QP answer, if it is there. */
void roce_qp_probe_peer(struct roce_dev_qp *qp);

/* roce_explain.c: note what stands in an RC QP's way now. As the worker. */
void roce_qp_investigate(struct roce_dev_qp *qp);

/* roce_keys.c: set the transport's callbacks about keys. */
void roce_keys_connect(struct roce_env *env);

/* roce_schedule.c: give the active QPs their turns, in bounded time. Returns the work done. */
int roce_schedule_run(struct roce_worker *worker);
void roce_schedule_release_ack(struct roce_worker *worker);
void roce_schedule_expire(struct roce_worker *worker, struct roce_timer *timer);

/* Driver operations. */
size_t roce_dev_qp_extra_size(const struct rte_rdma_qp_conf *conf);
int roce_dev_qp_create(struct rte_rdma_qp *base, const struct rte_rdma_qp_conf *conf);
int roce_dev_qp_destroy(struct rte_rdma_qp *base);
int roce_dev_qp_modify(struct rte_rdma_qp *base, enum rte_rdma_qp_state from,
		       const struct rte_rdma_qp_attr *attr);
bool roce_dev_qp_sends_done(struct rte_rdma_qp *base);
int64_t roce_dev_qp_silence_ms(struct rte_rdma_qp *base);
void roce_dev_qp_stats_get(struct rte_rdma_qp *base, struct rte_rdma_qp_stats *stats);
unsigned int roce_dev_qp_xstats_get(struct rte_rdma_qp *base, struct rte_rdma_xstat *xstats,
				    unsigned int nb_xstats);
void roce_dev_qp_explain(struct rte_rdma_qp *base, struct rte_rdma_pmd_explanation *explanation);
void roce_dev_qp_dump(const struct rte_rdma_qp *base, FILE *file);
int roce_dev_ah_create(struct rte_rdma_ah *base, const struct rte_rdma_path *path);

#endif /* ROCE_QP_H */
