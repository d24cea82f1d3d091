/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and destroys workers, polls them, and puts them to sleep. */

#include <stdlib.h>

#include <rte_cycles.h>

#include "cm/manager.h"
#include "ops/operations.h"

#define FIRST_NB_BUCKETS 64U
#define CQS_PER_POLL 8U
#define FAILING_QPS_PER_POLL 8U
#define NAP_NS UINT64_C(4000000) /* Nothing announces a free mbuf, or a flush that never comes. */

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

static int
confirm(struct verbs_worker *worker, bool at_once)
{
	const struct verbs_data_path *path = worker->dev->path;

	return path->worker_confirm != NULL ? path->worker_confirm(worker, at_once) : 0;
}

int
verbs_worker_poll(struct rte_rdma_worker *base)
{
	struct verbs_worker *worker = verbs_worker_of(base);
	int work;

	worker->now = rte_get_timer_cycles();
	work = verbs_notice_take(worker) + reap_neglected(worker) + flush_failing(worker);
	work += confirm(worker, false) + verbs_watches_run(worker);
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
	confirm(worker, true);
	work = verbs_notice_take(worker) + verbs_cqs_watch(worker);
	*timeout_ns = ns_until_next_watch(worker);
	if (!TAILQ_EMPTY(&worker->failing) || !TAILQ_EMPTY(&worker->hungry))
		*timeout_ns = RTE_MIN(*timeout_ns, NAP_NS);
	return work != 0 ? -EAGAIN : 0;
}
