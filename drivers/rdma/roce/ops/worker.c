/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and destroys workers, and ties their parts to each other and to the library. */

#include "base/log.h"
#include "diag/diag.h"
#include "engine/conn.h"
#include "engine/dispatch.h"
#include "engine/multicast.h"
#include "engine/poll.h"
#include "ops/cq.h"
#include "ops/ops.h"
#include "ops/srq.h"

static void
wake(struct roce_station *station)
{
	rte_rdma_pmd_worker_wake(&roce_worker_with(station)->base);
}

static int
watch(struct roce_station *station, int fd, bool watches)
{
	return rte_rdma_pmd_worker_watch(&roce_worker_with(station)->base, fd, watches);
}

static void
link_changed(struct roce_host *host)
{
	rte_rdma_pmd_event_broadcast(&container_of(host, struct roce_dev, host)->base,
				     RTE_RDMA_EVENT_LINK_CHANGE,
				     __atomic_load_n(&host->link_up, __ATOMIC_RELAXED));
}

static void
interface_changed(struct roce_host *host, bool has_new_addresses)
{
	struct roce_dev *dev = container_of(host, struct roce_dev, host);

	roce_dev_follow_mtu(dev);
	rte_spinlock_lock(&host->lock);
	roce_host_publish_and_unlock(host);
	if (has_new_addresses)
		rte_rdma_pmd_event_broadcast(&dev->base, RTE_RDMA_EVENT_ADDR_CHANGE, 0);
}

static int
start_thread(struct roce_host *host, pthread_t *thread, void (*run)(void *arg), void *arg)
{
	return rte_rdma_pmd_thread_start(&container_of(host, struct roce_dev, host)->base, "port",
					 thread, run, arg);
}

const struct roce_host_hooks roce_host_hooks = {
	.take = roce_dispatch,
	.take_bare = roce_dispatch_bare,
	.take_multicast = roce_multicast_input,
	.part = roce_conns_part,
	.refused = roce_conns_take_refusal,
	.capture = roce_capture_write,
	.wake = wake,
	.watch = watch,
	.link_changed = link_changed,
	.interface_changed = interface_changed,
	.start_thread = start_thread,
};

static void
fail_qp(struct roce_dev_qp *qp, int32_t status)
{
	if (qp->transport.service == ROCE_RC)
		roce_qp_investigate(qp);
	qp->base.state = RTE_RDMA_QP_ERR;
	rte_rdma_pmd_qp_failed(&qp->base, status);
	if (status == RTE_RDMA_RETRY_EXCEEDED && qp->base.conn != NULL)
		roce_conn_qp_unanswered(qp);
}

static void
raise_event(void *source, enum rte_rdma_event_type type, int32_t status)
{
	if (type == RTE_RDMA_EVENT_QP_FATAL) {
		fail_qp(container_of(source, struct roce_dev_qp, transport), status);
	} else if (type == RTE_RDMA_EVENT_SRQ_LOW) {
		struct rte_rdma_srq *srq =
			&container_of(source, struct roce_dev_srq, transport)->base;

		rte_rdma_pmd_event_raise(srq->worker, &srq->events, type, status);
	} else {
		struct rte_rdma_cq *cq = &container_of(source, struct roce_dev_cq, transport)->base;

		rte_rdma_pmd_event_raise(cq->worker, &cq->events, type, status);
	}
}

int
roce_worker_create(struct rte_rdma_worker *base)
{
	struct roce_worker *worker = roce_worker_of(base);
	struct roce_station *station = &worker->station;
	struct roce_dev *dev = roce_dev_of(base->dev);
	int ret;

	worker->dev = dev;
	roce_keys_connect(&worker->env);
	worker->env.event = raise_event;
	worker->env.note = roce_qp_note;
	worker->env.wake = roce_qp_wake;
	worker->env.dcqcn = &dev->congestion.dcqcn;
	TAILQ_INIT(&worker->active);
	TAILQ_INIT(&worker->waiting);
	worker->ledger.station = station;
	station->host = &dev->host;
	station->counters = &worker->env.counters;
	station->index = base->index;
	station->now_ns = roce_dev_now_ns(dev);
	station->is_intermittent = (base->conf.flags & RTE_RDMA_WORKER_F_INTERMITTENT) != 0;
	ret = roce_stash_init(&worker->env.stash, ROCE_MAX_WINDOW);
	if (ret == 0)
		ret = roce_station_init(station, base->conf.socket_id);
	if (ret != 0)
		roce_stash_free(&worker->env.stash);
	if (ret == -ENOMEM)
		return ROCE_REFUSE(ENOMEM, dev->base.name, "no memory for a worker on socket %d",
				   base->conf.socket_id);
	if (ret != 0)
		return ROCE_REFUSE(-ret, dev->base.name, "cannot open a worker's links: %s",
				   ret == -ENOSPC ? "this host has no block of QP numbers left" :
						    strerror(-ret));
	roce_conns_init(worker);
	return 0;
}

void
roce_worker_destroy(struct rte_rdma_worker *base)
{
	struct roce_worker *worker = roce_worker_of(base);
	struct roce_dev *dev = worker->dev;

	roce_worker_pause(base);
	roce_station_detach(&worker->station);
	rte_spinlock_lock(&dev->host.lock);
	__atomic_store_n(&dev->host.stations[base->index], NULL, __ATOMIC_RELAXED);
	roce_counters_add(&dev->host.past_counters, &worker->env.counters);
	rte_spinlock_unlock(&dev->host.lock);
}

void
roce_worker_reclaim(struct rte_rdma_worker *base)
{
	roce_conns_free(roce_worker_of(base));
	roce_stash_free(&roce_worker_of(base)->env.stash);
	roce_station_free(&roce_worker_of(base)->station);
}
