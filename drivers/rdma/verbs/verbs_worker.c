/* SPDX-License-Identifier: BSD-3-Clause */

#include <stdlib.h>

#include <rte_cycles.h>

#include "verbs_cm.h"
#include "verbs_mem.h"
#include "verbs_qp.h"
#include "verbs_raw.h"

#define FIRST_NB_BUCKETS 64U
#define CQS_PER_POLL 8U
#define FAILING_QPS_PER_POLL 8U
#define NAP_NS UINT64_C(4000000) /* Nothing announces a free mbuf, or a flush that never comes. */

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

void
verbs_notice_close(struct verbs_notice *notice)
{
	struct verbs_worker *worker = notice->worker;

	rte_spinlock_lock(&worker->notice_lock);
	if (notice->events != 0)
		TAILQ_REMOVE(&worker->notices, notice, link);
	notice->events = 0;
	notice->closed = true;
	rte_spinlock_unlock(&worker->notice_lock);
}

void
verbs_workers_notify(struct verbs_dev *dev, uint32_t events)
{
	for (unsigned int index = 0; index < VERBS_MAX_WORKERS; index++)
		if (dev->workers[index] != NULL)
			verbs_notice_post(&dev->workers[index]->own_notice, events);
}

static int
take_notice(struct verbs_worker *worker)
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

static void
take_own_notice(struct verbs_notice *notice, uint32_t events)
{
	struct verbs_worker *worker = notice->worker;

	verbs_retired_mrs_check(worker);
	if ((events & 1U << IBV_EVENT_DEVICE_FATAL) == 0)
		return;
	for (uint32_t bucket = 0; bucket <= worker->qp_mask; bucket++)
		for (struct verbs_qp *qp = worker->qps[bucket]; qp != NULL; qp = qp->next_in_bucket)
			verbs_qp_fail(qp, RTE_RDMA_DEVICE_ERROR);
}

static void
link_qp(struct verbs_worker *worker, struct verbs_qp *qp)
{
	struct verbs_qp **bucket = verbs_qp_bucket(worker, qp->base.qp_num);

	qp->next_in_bucket = *bucket;
	*bucket = qp;
}

/* With no memory for more buckets, the chains just get longer. */
static void
double_buckets(struct verbs_worker *worker)
{
	uint32_t nb_old = worker->qp_mask + 1;
	struct verbs_qp **buckets = calloc((size_t)2 * nb_old, sizeof(void *));
	struct verbs_qp **old = worker->qps;

	if (buckets == NULL)
		return;
	worker->qps = buckets;
	worker->qp_mask = 2 * nb_old - 1;
	for (uint32_t i = 0; i < nb_old; i++) {
		for (struct verbs_qp *qp = old[i], *next; qp != NULL; qp = next) {
			next = qp->next_in_bucket;
			link_qp(worker, qp);
		}
	}
	free(old);
}

void
verbs_worker_add_qp(struct verbs_worker *worker, struct verbs_qp *qp)
{
	if (++worker->nb_qps > worker->qp_mask)
		double_buckets(worker);
	link_qp(worker, qp);
}

void
verbs_worker_remove_qp(struct verbs_worker *worker, struct verbs_qp *qp)
{
	struct verbs_qp **link = verbs_qp_bucket(worker, qp->base.qp_num);

	while (*link != qp)
		link = &(*link)->next_in_bucket;
	*link = qp->next_in_bucket;
	worker->nb_qps--;
}

bool
verbs_worker_uses_key(const struct verbs_worker *worker, uint32_t lkey)
{
	const struct verbs_srq *srq;

	for (uint32_t bucket = 0; bucket <= worker->qp_mask; bucket++)
		for (const struct verbs_qp *qp = worker->qps[bucket]; qp != NULL;
		     qp = qp->next_in_bucket)
			if (verbs_queue_uses_key(&qp->sq, lkey) ||
			    verbs_queue_uses_key(&qp->own_rq.queue, lkey))
				return true;
	LIST_FOREACH(srq, &worker->srqs, link)
		if (verbs_srq_uses_key(srq, lkey))
			return true;
	return verbs_raw_rings_use_key(worker, lkey);
}

int
verbs_worker_create(struct rte_rdma_worker *base)
{
	struct verbs_worker *worker = verbs_worker_of(base);
	struct verbs_dev *dev = verbs_dev_of(base->dev);
	int node = dev->base.info.socket_id;
	int ret;

	worker->qps = calloc(FIRST_NB_BUCKETS, sizeof(void *));
	if (worker->qps == NULL)
		return VERBS_REFUSE(ENOMEM, dev->base.name, "no memory for a worker");
	worker->qp_mask = FIRST_NB_BUCKETS - 1;
	worker->dev = dev;
	worker->td = ibv_alloc_td(dev->context, &(struct ibv_td_init_attr){0});
	worker->td_errno = worker->td == NULL ? errno : 0;
	ret = dev->path->worker_adopt != NULL ? dev->path->worker_adopt(worker) : 0;
	if (ret != 0) {
		verbs_worker_reclaim(base);
		return ret;
	}
	worker->own_notice = (struct verbs_notice){.worker = worker, .handle = take_own_notice};
	worker->now = rte_get_timer_cycles();
	TAILQ_INIT(&worker->cqs);
	TAILQ_INIT(&worker->unwatched);
	TAILQ_INIT(&worker->failing);
	TAILQ_INIT(&worker->hungry);
	TAILQ_INIT(&worker->notices);
	rte_spinlock_init(&worker->notice_lock);
	if (node >= 0 && base->conf.socket_id >= 0 && node != base->conf.socket_id)
		VERBS_LOG(WARNING, dev->base.name,
			  "worker %u is on NUMA node %d and the NIC on node %d, which is slower",
			  base->index, base->conf.socket_id, node);
	pthread_mutex_lock(&dev->lock);
	dev->workers[base->index] = worker;
	pthread_mutex_unlock(&dev->lock);
	return 0;
}

void
verbs_worker_destroy(struct rte_rdma_worker *base)
{
	struct verbs_worker *worker = verbs_worker_of(base);
	struct verbs_dev *dev = worker->dev;

	pthread_mutex_lock(&dev->lock);
	dev->workers[base->index] = NULL;
	dev->past_errors += worker->nb_errors;
	pthread_mutex_unlock(&dev->lock);
}

void
verbs_worker_reclaim(struct rte_rdma_worker *base)
{
	struct verbs_worker *worker = verbs_worker_of(base);

	verbs_cm_forget_worker(worker);
	if (worker->td != NULL)
		ibv_dealloc_td(worker->td);
	free(worker->qps);
}

static int
flush_failing(struct verbs_worker *worker)
{
	int work = 0;

	for (unsigned int i = 0; i < FAILING_QPS_PER_POLL && !TAILQ_EMPTY(&worker->failing); i++) {
		struct verbs_qp *qp = TAILQ_FIRST(&worker->failing);

		TAILQ_REMOVE(&worker->failing, qp, failing_link);
		TAILQ_INSERT_TAIL(&worker->failing, qp, failing_link);
		work += verbs_qp_flush(qp, false);
	}
	return work;
}

/* For the sake of events, pools and sent mbufs, look at the CQs that the application does not. */
static int
reap_neglected(struct verbs_worker *worker)
{
	int work = 0;

	for (uint32_t i = RTE_MIN(worker->nb_cqs, CQS_PER_POLL); i != 0; i--) {
		struct verbs_cq *cq = TAILQ_FIRST(&worker->cqs);

		TAILQ_REMOVE(&worker->cqs, cq, link);
		TAILQ_INSERT_TAIL(&worker->cqs, cq, link);
		if (!cq->polled)
			work += verbs_cq_reap(cq, false);
		cq->polled = false;
	}
	return work;
}

int
verbs_worker_poll(struct rte_rdma_worker *base)
{
	struct verbs_worker *worker = verbs_worker_of(base);
	int work;

	worker->now = rte_get_timer_cycles();
	work = take_notice(worker) + reap_neglected(worker) + flush_failing(worker);
	work += verbs_watches_run(worker);
	if (!TAILQ_EMPTY(&worker->hungry))
		verbs_rqs_feed(worker);
	return work;
}

static uint64_t
ns_until_next_watch(const struct verbs_worker *worker)
{
	const uint64_t due = verbs_timers_next(&worker->watches);

	if (due == VERBS_NEVER)
		return UINT64_MAX;
	return (uint64_t)((double)(due - RTE_MIN(due, worker->now)) * NS_PER_S /
			  (double)rte_get_timer_hz());
}

int
verbs_worker_sleep(struct rte_rdma_worker *base, uint64_t *timeout_ns)
{
	struct verbs_worker *worker = verbs_worker_of(base);
	int work;

	worker->now = rte_get_timer_cycles();
	work = take_notice(worker) + verbs_cqs_watch(worker);
	*timeout_ns = ns_until_next_watch(worker);
	if (!TAILQ_EMPTY(&worker->failing) || !TAILQ_EMPTY(&worker->hungry))
		*timeout_ns = RTE_MIN(*timeout_ns, NAP_NS);
	return work != 0 ? -EAGAIN : 0;
}
