/* SPDX-License-Identifier: BSD-3-Clause */

/* A device's control thread, and the asynchronous calls that it runs. */

#include <time.h>

#include "worker/worker.h"

#define RECLAIM_RETRY_NS RDMA_NS_PER_MS

int
rte_rdma_async_call(struct rte_rdma_worker *worker, rte_rdma_async_t fn, void *arg)
{
	struct rdma_control *control;
	struct rdma_command *call;

	if (worker == NULL || fn == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the worker or the function is NULL",
				   __func__);
	if (rdma_process_check() != 0)
		return -EPERM;
	call = rdma_command_alloc(&worker->priv->async, fn, arg);
	if (call == NULL)
		return RDMA_REFUSE(worker->dev, EAGAIN,
				   "worker %u has %u asynchronous calls unanswered", worker->index,
				   worker->conf.ctrl_depth);
	call->worker = worker->priv;
	__atomic_fetch_add(&worker->priv->nb_async_running, 1, __ATOMIC_RELAXED);
	control = &worker->dev->priv->control;
	call->next = __atomic_load_n(&control->submitted, __ATOMIC_RELAXED);
	/* The release pairs with calls_take(). */
	while (!__atomic_compare_exchange_n(&control->submitted, &call->next, call, true,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
	sem_post(&control->wakeup);
	return 0;
}

/* All that were submitted, oldest first. */
static struct rdma_command *
calls_take(struct rdma_control *control)
{
	struct rdma_command *call =
		__atomic_exchange_n(&control->submitted, NULL, __ATOMIC_ACQUIRE);
	struct rdma_command *oldest = NULL;

	while (call != NULL) {
		struct rdma_command *older = call->next;

		call->next = oldest;
		oldest = call;
		call = older;
	}
	return oldest;
}

static void
call_run(struct rte_rdma_dev *dev, struct rdma_command *call)
{
	struct rdma_worker_private *priv = call->worker;

	call->result = call->fn(call->arg);
	/* Whoever gets the answer may destroy the worker at once; the lock holds that off. */
	rdma_dev_lock(dev);
	rdma_command_send(&priv->async, call);
	rte_rdma_pmd_worker_wake(priv->worker);
	__atomic_fetch_sub(&priv->nb_async_running, 1, __ATOMIC_RELAXED);
	rdma_dev_unlock(dev);
}

static void
control_loop(void *arg)
{
	struct rte_rdma_dev *dev = arg;
	struct rdma_control *control = &dev->priv->control;

	while (!__atomic_load_n(&control->stopping, __ATOMIC_RELAXED)) {
		struct rdma_command *call, *next;
		struct timespec retry;

		for (call = calls_take(control); call != NULL; call = next) {
			next = call->next;
			call_run(dev, call);
		}
		if (rdma_objects_reclaim(dev)) {
			sem_wait(&control->wakeup);
			continue;
		}
		retry = rdma_timespec(rdma_now_ns() + RECLAIM_RETRY_NS);
		sem_clockwait(&control->wakeup, CLOCK_MONOTONIC, &retry);
	}
}

int
rdma_control_start(struct rte_rdma_dev *dev)
{
	int ret;

	sem_init(&dev->priv->control.wakeup, 0, 0);
	ret = rte_rdma_pmd_thread_start(dev, "ctl", &dev->priv->control.thread, control_loop, dev);
	if (ret != 0)
		sem_destroy(&dev->priv->control.wakeup);
	return ret;
}

void
rdma_control_stop(struct rte_rdma_dev *dev)
{
	struct rdma_control *control = &dev->priv->control;

	__atomic_store_n(&control->stopping, true, __ATOMIC_RELAXED);
	sem_post(&control->wakeup);
	pthread_join(control->thread, NULL);
	sem_destroy(&control->wakeup);
}
