/* SPDX-License-Identifier: BSD-3-Clause */

#include <rte_rdmadev_pmd_nap.h>

#include "cm/cm.h"
#include "port/lend.h"
#include "port/pool.h"
#include "port/rx.h"
#include "roce_cq.h"
#include "roce_log.h"
#include "roce_qp.h"
#include "roce_srq.h"
#include "roce_worker.h"

#define INBOX_SIZE 1023U

#define MAX_NAP_WITH_INTERRUPTS_NS UINT64_C(1000000000)

static void
raise_event(void *source, enum rte_rdma_event_type type, int32_t status)
{
	if (type == RTE_RDMA_EVENT_QP_FATAL) {
		roce_qp_failed(source, status);
	} else if (type == RTE_RDMA_EVENT_SRQ_LOW) {
		struct rte_rdma_srq *srq =
			&container_of(source, struct roce_dev_srq, transport)->base;

		rte_rdma_pmd_event_raise(srq->worker, &srq->events, type, status);
	} else {
		struct rte_rdma_cq *cq = &container_of(source, struct roce_dev_cq, transport)->base;

		rte_rdma_pmd_event_raise(cq->worker, &cq->events, type, status);
	}
}

static void
seed_loss(struct roce_worker *worker)
{
	worker->tx.loss_state = worker->settings.loss.seed ^ (uint64_t)worker->base.index << 56;
}

int
roce_worker_create(struct rte_rdma_worker *base)
{
	struct roce_worker *worker = roce_worker_of(base);
	struct roce_dev *dev = roce_dev_of(base->dev);
	int ret = -ENOMEM;

	worker->dev = dev;
	worker->now_ns = roce_dev_now_ns(dev);
	worker->route_epoch = 1;
	worker->share.tx_queue =
		dev->port.nb_queues != 0 ? base->index % dev->port.nb_queues : ROCE_NO_QUEUE;
	worker->share.visits = (base->conf.flags & RTE_RDMA_WORKER_F_INTERMITTENT) != 0 &&
			       dev->port.nb_queues != 0;
	roce_keys_connect(&worker->env);
	worker->env.event = raise_event;
	worker->env.note = roce_ledger_note;
	worker->env.dcqcn = &dev->congestion.dcqcn;
	TAILQ_INIT(&worker->active);
	TAILQ_INIT(&worker->waiting);
	roce_wheel_init(&worker->wheel, worker->now_ns);
	roce_settings_get(dev, &worker->settings);
	seed_loss(worker);

	worker->inbox = roce_frame_ring_create(INBOX_SIZE, base->conf.socket_id);
	if (worker->inbox == NULL)
		goto refuse;
	roce_neighbours_init(&worker->neighbours);
	ret = roce_cm_worker_init(worker);
	if (ret != 0)
		goto free_inbox;
	rte_spinlock_lock(&dev->lock);
	__atomic_store_n(&dev->workers[base->index], worker, __ATOMIC_RELEASE);
	rte_spinlock_unlock(&dev->lock);
	return 0;

free_inbox:
	roce_frame_ring_free(worker->inbox);
refuse:
	return ROCE_REFUSE(-ret, dev->base.name, "no memory for a worker on socket %d",
			   base->conf.socket_id);
}

void
roce_worker_destroy(struct rte_rdma_worker *base)
{
	struct roce_worker *worker = roce_worker_of(base);
	struct roce_dev *dev = worker->dev;

	roce_worker_pause(base);
	roce_loan_end(worker);
	worker->env.counters.drop_tx_stalled += worker->tx.nb_frames;
	rte_pktmbuf_free_bulk(worker->tx.frames, worker->tx.nb_frames);
	rte_spinlock_lock(&dev->lock);
	__atomic_store_n(&dev->workers[base->index], NULL, __ATOMIC_RELAXED);
	roce_counters_add(&dev->past_counters, &worker->env.counters);
	rte_spinlock_unlock(&dev->lock);
}

void
roce_worker_reclaim(struct rte_rdma_worker *base)
{
	struct roce_worker *worker = roce_worker_of(base);

	roce_cm_worker_free(worker);
	roce_neighbours_free(&worker->neighbours);
	roce_frame_ring_free(worker->inbox);
}

void
roce_worker_resume(struct roce_worker *worker)
{
	while (!TAILQ_EMPTY(&worker->waiting))
		roce_qp_activate(TAILQ_FIRST(&worker->waiting));
}

static void
renew_settings(struct roce_worker *worker)
{
	uint32_t loss_version = worker->settings.loss.version;

	roce_settings_get(worker->dev, &worker->settings);
	if (worker->settings.loss.version != loss_version)
		seed_loss(worker);
	roce_worker_doubt_routes(worker);
	roce_neighbours_wake_all(&worker->neighbours);
	roce_cm_review(worker);
}

static void
catch_up(struct roce_worker *worker)
{
	/* A worker may move to a core whose counter is a little behind. */
	const uint64_t now_ns = RTE_MAX(worker->now_ns, roce_dev_now_ns(worker->dev));

	if (worker->is_busy) {
		__atomic_store_n(&worker->busy_ns, worker->busy_ns + now_ns - worker->now_ns,
				 __ATOMIC_RELAXED);
		worker->is_busy = false;
	}
	worker->now_ns = now_ns;
	if (unlikely(__atomic_load_n(&worker->dev->settings.version, __ATOMIC_RELAXED) !=
		     worker->settings.version))
		renew_settings(worker);
}

void
roce_worker_refresh(struct roce_worker *worker)
{
	catch_up(worker);
	if (worker->held_ack.qp != NULL)
		roce_schedule_release_ack(worker);
}

int
roce_worker_poll(struct rte_rdma_worker *base)
{
	struct roce_worker *worker = roce_worker_of(base);
	int work;

	catch_up(worker);
	roce_share_begin(worker, worker->tx.nb_frames != 0 || !TAILQ_EMPTY(&worker->active));
	/* Input first: after a pause, the answer that a timer waits for may be here already. */
	work = roce_rx_poll(worker);
	if (roce_wheel_due(&worker->wheel, worker->now_ns))
		work += roce_wheel_turn(&worker->wheel, worker, worker->now_ns);
	if (!TAILQ_EMPTY(&worker->active))
		work += roce_schedule_run(worker);
	work += roce_tx_flush(worker);
	if (worker->held_ack.qp != NULL && worker->now_ns >= worker->held_ack.until_ns)
		roce_schedule_release_ack(worker);
	roce_share_end(worker);
	if (work != 0) {
		worker->busy_at_ns = worker->now_ns;
		worker->is_busy = true;
	}
	return work;
}

void
roce_worker_pause(struct rte_rdma_worker *base)
{
	struct roce_worker *worker = roce_worker_of(base);

	if (worker->held_ack.qp != NULL || worker->is_busy)
		roce_worker_refresh(worker);
	/*
	 * Last words, such as a disconnect request, must leave even if no poll follows them. Those
	 * for another worker pass through our inbox, and the rest need a queue.
	 */
	if (worker->tx.has_looped) {
		roce_worker_refresh(worker);
		roce_rx_empty_inbox(worker);
		worker->tx.has_looped = false;
	}
	if (worker->tx.nb_frames != 0)
		roce_share_begin(worker, true);
	roce_tx_flush(worker);
	roce_share_end(worker);
	roce_tx_return_spares(&worker->tx);
	roce_share_leave(worker);
}

int
roce_worker_sleep(struct rte_rdma_worker *base, uint64_t *timeout_ns)
{
	struct roce_worker *worker = roce_worker_of(base);
	uint64_t max_nap_ns = UINT64_MAX;
	enum roce_share_rest rest;
	uint64_t timer_ns;

	roce_worker_refresh(worker);
	if (worker->dev->port.is_shared)
		roce_share_update(worker);
	if (roce_schedule_run(worker) + roce_tx_flush(worker) != 0)
		goto busy;
	rest = roce_share_rest(worker);
	if (rest == ROCE_REST_NOT_YET)
		return -EAGAIN;
	/* A frame that came before its interrupt was enabled raises none. */
	if (roce_rx_poll(worker) != 0)
		goto busy;
	timer_ns = roce_wheel_next_ns(&worker->wheel);
	if (timer_ns <= worker->now_ns)
		return -EAGAIN;
	roce_tx_return_spares(&worker->tx);
	if (timer_ns != UINT64_MAX)
		*timeout_ns = timer_ns - worker->now_ns;

	/* Nothing announces room in the port, or a free mbuf. */
	if (rest == ROCE_REST_ON_TIMER || roce_tx_pending(worker) || !TAILQ_EMPTY(&worker->active))
		max_nap_ns = RTE_RDMA_PMD_MAX_BLIND_NAP_NS;
	else if (rest == ROCE_REST_ON_INTERRUPTS)
		max_nap_ns = MAX_NAP_WITH_INTERRUPTS_NS;
	if (max_nap_ns != UINT64_MAX) {
		uint64_t nap_ns =
			rte_rdma_pmd_nap_ns(worker->now_ns - worker->busy_at_ns, max_nap_ns);

		*timeout_ns = RTE_MIN(*timeout_ns, nap_ns);
	}
	return 0;

busy:
	worker->busy_at_ns = worker->now_ns;
	return -EAGAIN;
}
