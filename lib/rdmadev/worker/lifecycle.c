/* SPDX-License-Identifier: BSD-3-Clause */

/* Making and destroying workers. */

#include <inttypes.h>
#include <sched.h>

#include <rte_lcore.h>
#include <rte_malloc.h>

#include <rdma_config.h>

#include "worker/worker.h"

#define DEFAULT_CTRL_DEPTH 64
#define MAX_CTRL_DEPTH 65536
#define DEFAULT_CTRL_TIMEOUT_MS 5000
#define DEFAULT_MAX_CONNS (1U << 20)

static bool
socket_exists(int socket_id)
{
	for (unsigned int i = 0; i < rte_socket_count(); i++)
		if (rte_socket_id_by_idx(i) == socket_id)
			return true;
	return rte_malloc_heap_socket_is_external(socket_id) == 1;
}

/* The caller's NUMA node, if DPDK can allocate there. */
static int
socket_of_caller(void)
{
	int socket_id = (int)rte_socket_id();
	unsigned int cpu, node;
	void *probe;

	/* numa_node_of_cpu() fills a cache with no lock, and any thread may be here. */
	if (socket_id == SOCKET_ID_ANY && getcpu(&cpu, &node) == 0)
		socket_id = (int)node;
	if (!socket_exists(socket_id))
		return SOCKET_ID_ANY;
	probe = rte_malloc_socket(NULL, 1, 0, socket_id);
	rte_free(probe);
	return probe != NULL ? socket_id : SOCKET_ID_ANY;
}

static int
conf_complete(const struct rte_rdma_dev *dev, struct rte_rdma_worker_conf *conf)
{
	if ((conf->flags & ~(RTE_RDMA_WORKER_F_SOCKET | RTE_RDMA_WORKER_F_CHECK_HOLDER |
			     RTE_RDMA_WORKER_F_INTERMITTENT)) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown worker flags in %#x", conf->flags);
	if (conf->reserved != 0)
		return RDMA_REFUSE(dev, EINVAL, "the worker's reserved field is not zero");
	if ((conf->flags & RTE_RDMA_WORKER_F_SOCKET) == 0)
		conf->socket_id = socket_of_caller();
	else if (conf->socket_id != SOCKET_ID_ANY && !socket_exists(conf->socket_id))
		return RDMA_REFUSE(dev, EINVAL, "there is no socket %d", conf->socket_id);
#ifdef RDMA_DEBUG
	conf->flags |= RTE_RDMA_WORKER_F_CHECK_HOLDER;
#endif
	if (conf->ctrl_timeout_ms == 0)
		conf->ctrl_timeout_ms = DEFAULT_CTRL_TIMEOUT_MS;
	if (conf->max_conns == 0)
		conf->max_conns = DEFAULT_MAX_CONNS;
	return rdma_dev_fit(dev, "ctrl_depth", &conf->ctrl_depth, DEFAULT_CTRL_DEPTH,
			    MAX_CTRL_DEPTH);
}

static int
index_take(struct rte_rdma_worker *worker)
{
	struct rte_rdma_dev *dev = worker->dev;
	uint32_t index = 0;

	rdma_dev_lock(dev);
	while (index < dev->info.max_workers && dev->priv->index_taken[index])
		index++;
	if (index < dev->info.max_workers)
		dev->priv->index_taken[index] = true;
	rdma_dev_unlock(dev);
	if (index == dev->info.max_workers)
		return RDMA_REFUSE(dev, ENOSPC, "a destroyed worker of the %u awaits a stuck poll",
				   dev->info.max_workers);
	worker->index = index;
	rte_rcu_qsbr_thread_register(dev->priv->qsbr, index);
	return 0;
}

static void
index_return(const struct rte_rdma_worker *worker)
{
	struct rte_rdma_dev *dev = worker->dev;

	rte_rcu_qsbr_thread_unregister(dev->priv->qsbr, worker->index);
	rdma_dev_lock(dev);
	dev->priv->index_taken[worker->index] = false;
	rdma_dev_unlock(dev);
}

static void
private_free(struct rdma_worker_private *priv)
{
	rdma_command_queue_free(&priv->async);
	rdma_command_queue_free(&priv->commands);
	rdma_sleep_close(&priv->sleep);
	rte_free(priv);
}

static int
private_create(struct rte_rdma_worker *worker)
{
	const struct rte_rdma_worker_conf *conf = &worker->conf;
	struct rte_rdma_dev *dev = worker->dev;
	struct rdma_worker_private *priv;
	int ret;

	priv = rte_zmalloc_socket("worker", sizeof(*priv), RTE_CACHE_LINE_SIZE, conf->socket_id);
	if (priv == NULL)
		return RDMA_REFUSE(dev, ENOMEM, "no memory for a worker on socket %d",
				   conf->socket_id);
	ret = rdma_sleep_open(dev, &priv->sleep);
	if (ret == 0 &&
	    (rdma_command_queue_init(&priv->commands, conf->ctrl_depth, conf->socket_id) != 0 ||
	     rdma_command_queue_init(&priv->async, conf->ctrl_depth, conf->socket_id) != 0))
		ret = RDMA_REFUSE(dev, ENOMEM, "no memory for %u commands on socket %d",
				  conf->ctrl_depth, conf->socket_id);
	if (ret != 0) {
		private_free(priv);
		return ret;
	}
	priv->worker = worker;
	priv->driver_poll = dev->ops->worker_poll;
	priv->qsbr = dev->priv->qsbr;
	priv->created_ns = rdma_now_ns();
	TAILQ_INIT(&priv->events);
	TAILQ_INIT(&priv->closing);
	TAILQ_INIT(&priv->closed);
	worker->priv = priv;
	return 0;
}

static void
worker_reclaim(void *object)
{
	struct rte_rdma_worker *worker = object;

	if (worker->dev->ops->worker_reclaim != NULL)
		worker->dev->ops->worker_reclaim(worker);
	private_free(worker->priv);
	index_return(worker);
}

static void
worker_dump(const void *object, FILE *file)
{
	const struct rte_rdma_worker *worker = object;

	fprintf(file,
		" index=%u state=%s socket=%d flags=%#x polls=%" PRIu64 " busy_polls=%" PRIu64,
		worker->index, rdma_worker_state_name(worker->priv), worker->conf.socket_id,
		worker->conf.flags, __atomic_load_n(&worker->priv->nb_polls, __ATOMIC_RELAXED),
		__atomic_load_n(&worker->priv->nb_busy_polls, __ATOMIC_RELAXED));
}

RDMA_DESTROYER(worker)
static const struct rdma_kind worker_kind = {
	.name = "worker",
	.quota = RDMA_QUOTA_WORKERS,
	.destroy = worker_destroy_any,
	.reclaim = worker_reclaim,
	.dump = worker_dump,
};

struct rte_rdma_worker *
rte_rdma_worker_create_sized(int16_t dev_id, const struct rte_rdma_worker_conf *conf, size_t size)
{
	struct rte_rdma_dev *dev = rdma_dev_get(dev_id);
	struct rte_rdma_worker_conf ours;
	struct rte_rdma_worker *worker;
	int ret;

	if (dev == NULL)
		return NULL;
	ret = rdma_copy_in(dev, "rte_rdma_worker_conf", &ours, sizeof(ours), conf, size);
	if (ret == 0)
		ret = conf_complete(dev, &ours);
	if (ret != 0)
		return rdma_fail(ret);
	worker = rdma_object_alloc(dev, &worker_kind,
				   RTE_MAX(dev->ops->worker_size, sizeof(*worker)), ours.socket_id);
	if (worker == NULL)
		return NULL;
	worker->dev = dev;
	worker->conf = ours;
	ret = index_take(worker);
	if (ret != 0)
		return rdma_object_abandon(worker, ret);
	ret = private_create(worker);
	if (ret != 0)
		goto return_index;
	if (dev->ops->worker_create != NULL)
		ret = dev->ops->worker_create(worker);
	if (ret != 0)
		goto free_private;
	rdma_dev_lock(dev);
	LIST_INSERT_HEAD(&dev->priv->workers, worker->priv, link);
	rdma_dev_unlock(dev);
	rdma_object_track(worker);
	return worker;

free_private:
	private_free(worker->priv);
return_index:
	index_return(worker);
	return rdma_object_abandon(worker, ret);
}

static uint32_t
async_running(const struct rdma_worker_private *priv)
{
	uint32_t count;

	/* The control thread answers and counts down under the lock: an answer seen is counted. */
	rdma_dev_lock(priv->worker->dev);
	count = __atomic_load_n(&priv->nb_async_running, __ATOMIC_RELAXED);
	rdma_dev_unlock(priv->worker->dev);
	return count;
}

static int
async_check_idle(const struct rdma_worker_private *priv)
{
	uint32_t count = async_running(priv);

	if (count != 0)
		return RDMA_REFUSE(priv->worker->dev, EBUSY,
				   "worker %u has %u asynchronous calls running",
				   priv->worker->index, count);
	return 0;
}

static int
refuse_step_function(const struct rte_rdma_worker *worker)
{
	return RDMA_REFUSE(worker->dev, EBUSY, "worker %u cannot end inside its step function",
			   worker->index);
}

int
rte_rdma_worker_destroy(struct rte_rdma_worker *worker)
{
	struct rdma_worker_private *priv;
	int ret;

	if (worker == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the worker is NULL", __func__);
	priv = worker->priv;
	ret = rdma_process_check();
	if (ret == 0)
		ret = async_check_idle(priv);
	if (ret == 0)
		ret = rdma_object_check_unused(worker);
	if (ret == 0)
		ret = rdma_worker_take(priv);
	if (ret == -EALREADY)
		ret = rdma_worker_is_run_by_library(priv) ? refuse_step_function(worker) : 0;
	if (ret != 0)
		return ret;

	rdma_inspection_exclude();
	rdma_dev_lock(worker->dev);
	LIST_REMOVE(priv, link);
	rdma_dev_unlock(worker->dev);
	rdma_inspection_admit();
	rdma_worker_pause(priv);
	rdma_worker_enter(priv);
	if (worker->dev->ops->worker_destroy != NULL)
		worker->dev->ops->worker_destroy(worker);
	rdma_worker_leave(priv);
	rdma_worker_drop(priv);
	rdma_object_retire_and_wait(worker);
	return 0;
}

/* Change nothing yet that rdma_workers_give_back() could not undo. */
static int
seize_unless_running(struct rdma_worker_private *priv)
{
	int ret = async_check_idle(priv);

	if (ret != 0)
		return ret;
	if (rdma_worker_is_run_by_library(priv))
		return rdma_worker_is_mine(priv) ? refuse_step_function(priv->worker) : 0;
	if (rdma_worker_is_mine(priv))
		return 0;
	ret = rdma_worker_take(priv);
	if (ret == 0)
		priv->seized = true;
	return ret;
}

static int
stop_and_seize(struct rdma_worker_private *priv)
{
	struct rdma_wait wait;

	if (!rdma_worker_is_run_by_library(priv))
		return 0;
	if (rte_rdma_worker_stop(priv->worker, NULL) != 0)
		return -EBUSY;
	/* Its last steps may have begun asynchronous calls. */
	wait = rdma_wait_begin(priv->worker->conf.ctrl_timeout_ms);
	while (async_running(priv) != 0 && rdma_wait_more(&wait))
		;
	return seize_unless_running(priv);
}

/* A step function or an asynchronous call may still make workers; they go to the list's head. */
static int
workers_each(struct rte_rdma_dev *dev, int (*fn)(struct rdma_worker_private *priv))
{
	struct rdma_worker_private *priv;
	int ret = 0;

	rdma_dev_lock(dev);
	for (priv = LIST_FIRST(&dev->priv->workers); priv != NULL && ret == 0;
	     priv = LIST_NEXT(priv, link)) {
		rdma_dev_unlock(dev);
		ret = fn(priv);
		rdma_dev_lock(dev);
	}
	rdma_dev_unlock(dev);
	return ret;
}

int
rdma_workers_seize(struct rte_rdma_dev *dev)
{
	int ret = workers_each(dev, seize_unless_running);

	return ret != 0 ? ret : workers_each(dev, stop_and_seize);
}

static int
give_back(struct rdma_worker_private *priv)
{
	if (rdma_worker_is_mine(priv) && priv->seized) {
		priv->seized = false;
		rte_rdma_worker_release(priv->worker);
	}
	return 0;
}

void
rdma_workers_give_back(struct rte_rdma_dev *dev)
{
	workers_each(dev, give_back);
}

void
rdma_dump_worker_of(const void *object, const struct rte_rdma_worker *worker, FILE *file)
{
	const struct rdma_worker_private *priv;

	LIST_FOREACH(priv, &rdma_header_of(object)->dev->priv->workers, link)
		if (priv->worker == worker)
			fprintf(file, " worker=%u", worker->index);
}
