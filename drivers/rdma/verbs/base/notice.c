/* SPDX-License-Identifier: BSD-3-Clause */

/* Carries notices from other threads to a worker. */

#include "base/worker.h"

void
verbs_notice_post(struct verbs_notice *notice, uint32_t events)
{
	struct verbs_worker *worker = notice->worker;

	rte_spinlock_lock(&worker->notice_lock);
	if (!notice->closed) {
		if (notice->events == 0)
			TAILQ_INSERT_TAIL(&worker->notices, notice, link);
		notice->events |= events;
		__atomic_store_n(&worker->has_notices, true, __ATOMIC_RELAXED);
	}
	rte_spinlock_unlock(&worker->notice_lock);
	rte_rdma_pmd_worker_wake(&worker->base);
}

static void
withdraw(struct verbs_notice *notice, bool closes)
{
	struct verbs_worker *worker = notice->worker;

	rte_spinlock_lock(&worker->notice_lock);
	if (notice->events != 0)
		TAILQ_REMOVE(&worker->notices, notice, link);
	notice->events = 0;
	notice->closed = closes;
	rte_spinlock_unlock(&worker->notice_lock);
}

void
verbs_notice_withdraw(struct verbs_notice *notice)
{
	withdraw(notice, false);
}

void
verbs_notice_close(struct verbs_notice *notice)
{
	withdraw(notice, true);
}

int
verbs_notice_take(struct verbs_worker *worker)
{
	struct verbs_notice *notice;
	uint32_t events = 0;

	if (likely(!__atomic_load_n(&worker->has_notices, __ATOMIC_RELAXED)))
		return 0;
	rte_spinlock_lock(&worker->notice_lock);
	notice = TAILQ_FIRST(&worker->notices);
	if (notice != NULL) {
		TAILQ_REMOVE(&worker->notices, notice, link);
		events = notice->events;
		notice->events = 0;
	}
	__atomic_store_n(&worker->has_notices, !TAILQ_EMPTY(&worker->notices), __ATOMIC_RELAXED);
	rte_spinlock_unlock(&worker->notice_lock);
	if (notice != NULL)
		notice->handle(notice, events);
	return notice != NULL;
}

void
verbs_workers_notify(struct verbs_dev *dev, uint32_t events)
{
	for (unsigned int index = 0; index < VERBS_MAX_WORKERS; index++)
		if (dev->workers[index] != NULL)
			verbs_notice_post(&dev->workers[index]->own_notice, events);
}

void
verbs_dev_lose(struct verbs_dev *dev)
{
	if (__atomic_exchange_n(&dev->removed, true, __ATOMIC_RELAXED))
		return;
	VERBS_LOG(ERR, dev->base.name,
		  "the device has failed or was removed; close it, then probe it anew");
	verbs_dev_set_link(dev, false);
	pthread_mutex_lock(&dev->lock);
	verbs_workers_notify(dev, 1U << IBV_EVENT_DEVICE_FATAL);
	pthread_mutex_unlock(&dev->lock);
}
