/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Watches a connection's peer through the QP that talks to it. With a proxy that QP may be another
 * worker's, which is then asked to send the probe.
 */

#include <rte_rdmadev_pmd_lookup.h>

#include "engine/conn.h"

union order {
	uint64_t word; /* Never 0, as no QP has that number. */
	struct {
		uint32_t qp_num;
		uint32_t first_psn : 24;
		uint32_t is_repeat : 1;
	};
};

#define PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

static struct roce_worker *
worker_of(struct roce_cm *cm)
{
	return container_of(cm, struct roce_worker, conns.cm);
}

static struct roce_dev_qp *
find_ready(struct roce_worker *worker, uint32_t qp_num)
{
	struct rte_rdma_qp *qp = rte_rdma_pmd_qp_find(&worker->dev->base, qp_num);

	return qp != NULL && qp->type == RTE_RDMA_QP_RC && PEEK(qp->state) >= RTE_RDMA_QP_RTR ?
		       roce_dev_qp_of(qp) :
		       NULL;
}

uint64_t
roce_conn_heard_at_ns(struct roce_cm *cm, struct roce_cm_conn *conn)
{
	const struct roce_dev_qp *qp = find_ready(worker_of(cm), conn->qp_num);

	return qp != NULL && PEEK(qp->base.attr.dest_qp_num) == conn->info.peer_qp_num ?
		       PEEK(qp->heard_at_ns) :
		       ROCE_NEVER;
}

static bool
probe(struct roce_worker *worker, struct roce_dev_qp *qp, union order order)
{
	/* It may be back with another MAC address. */
	if (order.is_repeat)
		roce_route_doubt(&worker->station, &qp->route);
	/* The QP of a proxy may rest in RTR, and then only the connection knows its first PSN. */
	if (qp->base.state == RTE_RDMA_QP_RTR)
		qp->transport.requester.acked_seq = order.first_psn;
	return roce_qp_probe_peer(qp);
}

/* A worker that is not being polled leaves its orders, so its silence is not blamed on the peer. */
static bool
ask(struct roce_worker *other, union order order)
{
	struct roce_probe_orders *orders = &other->conns.probe_orders;

	if (!__atomic_compare_exchange_n(&orders->slots[order.qp_num % RTE_DIM(orders->slots)],
					 &(uint64_t){0}, order.word, false, __ATOMIC_RELAXED,
					 __ATOMIC_RELAXED))
		return false;
	/* Pairs with roce_conns_run_probe_orders(), which must see the slot once it sees this. */
	__atomic_store_n(&orders->are_waiting, true, __ATOMIC_RELEASE);
	rte_rdma_pmd_worker_wake(&other->base);
	return true;
}

bool
roce_conn_probe(struct roce_cm *cm, struct roce_cm_conn *conn)
{
	struct roce_worker *worker = worker_of(cm);
	struct roce_dev_qp *qp = find_ready(worker, conn->qp_num);
	union order order = {0};

	if (qp == NULL)
		return false;
	order.qp_num = conn->qp_num;
	order.first_psn = conn->info.send_psn;
	order.is_repeat = conn->nb_probes != 0;
	return qp->base.worker == &worker->base ? probe(worker, qp, order) :
						  ask(roce_worker_of(qp->base.worker), order);
}

void
roce_conns_run_probe_orders(struct roce_worker *worker)
{
	struct roce_probe_orders *orders = &worker->conns.probe_orders;

	(void)__atomic_exchange_n(&orders->are_waiting, false, __ATOMIC_ACQUIRE);
	for (size_t i = 0; i < RTE_DIM(orders->slots); i++) {
		const union order order = {
			__atomic_exchange_n(&orders->slots[i], 0, __ATOMIC_RELAXED)};
		struct roce_dev_qp *qp = order.word != 0 ? find_ready(worker, order.qp_num) : NULL;

		if (qp != NULL && qp->base.worker == &worker->base)
			probe(worker, qp, order);
	}
}
