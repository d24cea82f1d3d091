/* SPDX-License-Identifier: BSD-3-Clause */

/* Loops that the library runs: on an lcore of its own, or as a service. */

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_memory.h>
#include <rte_service.h>
#include <rte_service_component.h>

#include "worker/worker.h"

/* For an lcore to leave our function. EAL's flags for that can go stale, hence a limit. */
#define LEAVE_TIMEOUT_MS 1000

/* EAL's launcher and service registry are for one thread at a time. */
static pthread_mutex_t eal_lock = PTHREAD_MUTEX_INITIALIZER;

static bool
stop_wanted(const struct rdma_run *run)
{
	return __atomic_load_n(&run->stop_wanted, __ATOMIC_RELAXED);
}

/* The acquire pairs with run_end(). */
static uint64_t
run_ended_ns(const struct rdma_run *run)
{
	return __atomic_load_n(&run->ended_ns, __ATOMIC_ACQUIRE);
}

static void
run_end(struct rdma_run *run)
{
	__atomic_store_n(&run->ended_ns, rdma_now_ns(), __ATOMIC_RELEASE);
}

static void
run_mode_set(struct rdma_run *run, enum rdma_run_mode mode)
{
	__atomic_store_n(&run->mode, mode, __ATOMIC_RELEASE);
}

/* On success nobody holds the worker, and only the library can. */
static int
run_begin(struct rte_rdma_worker *worker, enum rdma_run_mode mode, rte_rdma_step_t step, void *arg)
{
	struct rdma_run *run = &worker->priv->run;
	int ret = rdma_worker_take(worker->priv);

	if (ret == -EALREADY)
		return RDMA_REFUSE(worker->dev, EBUSY, "this thread holds worker %u; release it",
				   worker->index);
	if (ret != 0)
		return ret;
	run->step = step;
	run->arg = arg;
	run->result = 0;
	__atomic_store_n(&run->ended_ns, 0, __ATOMIC_RELAXED);
	run_mode_set(run, mode);
	rdma_worker_drop(worker->priv);
	return 0;
}

/* Returns the work done. */
static int
run_once(struct rdma_worker_private *priv)
{
	int work = rdma_worker_poll(priv);
	int result = priv->run.step != NULL ? priv->run.step(priv->worker, priv->run.arg) : 0;

	/* Other threads read that cache line. */
	if (unlikely(result != 0))
		priv->run.result = result;
	return work;
}

static int
lcore_main(void *arg)
{
	struct rdma_worker_private *priv = arg;
	struct rdma_wait wait = rdma_wait_begin(-1);

	rdma_worker_hold(priv, &wait);
	while (priv->run.result == 0 && !stop_wanted(&priv->run))
		run_once(priv);
	rdma_worker_pause(priv);
	rdma_worker_drop(priv);
	run_end(&priv->run);
	return 0;
}

int
rte_rdma_worker_launch(struct rte_rdma_worker *worker, unsigned int lcore_id, rte_rdma_step_t step,
		       void *arg)
{
	enum rte_lcore_role_t role = rte_eal_lcore_role(lcore_id);
	int ret;

	if (worker == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the worker is NULL", __func__);
	if (role == ROLE_SERVICE)
		return RDMA_REFUSE(worker->dev, EBUSY, "lcore %u is a service core", lcore_id);
	if (role != ROLE_RTE || lcore_id == rte_get_main_lcore())
		return RDMA_REFUSE(worker->dev, EINVAL, "%u is no EAL worker lcore", lcore_id);
	ret = run_begin(worker, RDMA_RUN_LAUNCHED, step, arg);
	if (ret != 0)
		return ret;
	worker->priv->run.id = lcore_id;
	pthread_mutex_lock(&eal_lock);
	ret = rte_eal_remote_launch(lcore_main, worker->priv, lcore_id);
	pthread_mutex_unlock(&eal_lock);
	if (ret != 0) {
		run_mode_set(&worker->priv->run, RDMA_RUN_BY_APPLICATION);
		return RDMA_REFUSE(worker->dev, EBUSY, "lcore %u is not idle", lcore_id);
	}
	return 0;
}

/* It holds the worker only while it runs, so control calls work when no core runs the service. */
static int32_t
service_main(void *arg)
{
	struct rdma_worker_private *priv = arg;
	int work;

	if (stop_wanted(&priv->run) || run_ended_ns(&priv->run) != 0 || !rdma_worker_try_hold(priv))
		return -EAGAIN;
	work = run_once(priv);
	if (priv->run.result != 0 || stop_wanted(&priv->run)) {
		rdma_worker_pause(priv);
		run_end(&priv->run);
	}
	rdma_worker_drop(priv);
	/* To EAL's statistics, -EAGAIN means idle. */
	return work > 0 ? 0 : -EAGAIN;
}

static void
service_name(const struct rte_rdma_worker *worker, char *name)
{
	snprintf(name, RTE_SERVICE_NAME_MAX, "rdma%d_worker%u", worker->dev->dev_id, worker->index);
}

int
rte_rdma_worker_service_register(struct rte_rdma_worker *worker, rte_rdma_step_t step, void *arg,
				 uint32_t *service_id)
{
	struct rte_service_spec spec = {.callback = service_main};
	struct rdma_run *run;
	int ret;

	if (worker == NULL || service_id == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the worker or service_id is NULL", __func__);
	ret = run_begin(worker, RDMA_RUN_SERVICE, step, arg);
	if (ret != 0)
		return ret;
	run = &worker->priv->run;
	service_name(worker, spec.name);
	spec.callback_userdata = worker->priv;
	spec.socket_id = worker->conf.socket_id;
	pthread_mutex_lock(&eal_lock);
	ret = rte_service_component_register(&spec, &run->id);
	pthread_mutex_unlock(&eal_lock);
	if (ret != 0) {
		run_mode_set(run, RDMA_RUN_BY_APPLICATION);
		return RDMA_REFUSE(worker->dev, -ret, "cannot register the service %s: %s",
				   spec.name, rte_strerror(-ret));
	}
	run->service_name = rte_service_get_name(run->id);
	rte_service_component_runstate_set(run->id, 1);
	*service_id = run->id;
	return 0;
}

static bool
lcore_stop(struct rdma_worker_private *priv, struct rdma_wait *wait)
{
	while (run_ended_ns(&priv->run) == 0)
		if (!rdma_wait_more(wait))
			return false;
	/* Not rte_eal_wait_lcore(): the lcore may have been given other work since. */
	wait->deadline_ns = run_ended_ns(&priv->run) + LEAVE_TIMEOUT_MS * RDMA_NS_PER_MS;
	while (rte_eal_get_lcore_state(priv->run.id) != WAIT && rdma_wait_more(wait))
		;
	return true;
}

/*
 * rte_eal_cleanup() frees the service registry before it removes devices, and DPDK's service calls
 * go on reading it. The name that it keeps is then zeroed or unmapped.
 */
static bool
service_is_registered(const struct rdma_worker_private *priv)
{
	const struct rte_memseg *page = rte_mem_virt2memseg(priv->run.service_name, NULL);
	char name[RTE_SERVICE_NAME_MAX];

	service_name(priv->worker, name);
	return page != NULL && page->addr != NULL &&
	       strncmp(priv->run.service_name, name, sizeof(name)) == 0;
}

static void
service_unregister(uint32_t id)
{
	struct rdma_wait wait = rdma_wait_begin(LEAVE_TIMEOUT_MS);

	rte_service_component_runstate_set(id, 0);
	/* A core may be past the test of the run state, and about to read the callback. */
	while (rte_service_may_be_active(id) == 1 && rdma_wait_more(&wait))
		;
	pthread_mutex_lock(&eal_lock);
	rte_service_component_unregister(id);
	pthread_mutex_unlock(&eal_lock);
}

static bool
service_stop(struct rdma_worker_private *priv, struct rdma_wait *wait)
{
	if (!rdma_worker_hold(priv, wait))
		return false;
	if (service_is_registered(priv))
		service_unregister(priv->run.id);
	rdma_worker_pause(priv);
	rdma_worker_drop(priv);
	return true;
}

static int
run_stop(struct rte_rdma_worker *worker, int *result)
{
	struct rdma_wait wait = rdma_wait_begin(worker->conf.ctrl_timeout_ms);
	struct rdma_worker_private *priv = worker->priv;
	struct rdma_run *run = &priv->run;

	if (!rdma_worker_is_run_by_library(priv))
		return RDMA_REFUSE(worker->dev, EINVAL, "worker %u is not launched and no service",
				   worker->index);
	__atomic_store_n(&run->stop_wanted, true, __ATOMIC_RELAXED);
	rte_rdma_pmd_worker_wake(worker);
	if (!(run->mode == RDMA_RUN_LAUNCHED ? lcore_stop(priv, &wait) : service_stop(priv, &wait)))
		return RDMA_REFUSE(worker->dev, ETIMEDOUT,
				   "the step function of worker %u did not return within %u ms",
				   worker->index, worker->conf.ctrl_timeout_ms);
	if (result != NULL)
		*result = run->result;
	__atomic_store_n(&run->stop_wanted, false, __ATOMIC_RELAXED);
	run_mode_set(run, RDMA_RUN_BY_APPLICATION);
	return 0;
}

int
rte_rdma_worker_stop(struct rte_rdma_worker *worker, int *result)
{
	int ret;

	if (worker == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the worker is NULL", __func__);
	if (rdma_worker_is_run_by_library(worker->priv) && rdma_worker_is_mine(worker->priv))
		return RDMA_REFUSE(worker->dev, EDEADLK,
				   "a step function ends worker %u's loop by its return value",
				   worker->index);
	ret = rdma_object_claim(worker);
	if (ret != 0)
		return ret;
	ret = run_stop(worker, result);
	rdma_object_unclaim(worker);
	return ret;
}
