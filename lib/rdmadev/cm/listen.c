/* SPDX-License-Identifier: BSD-3-Clause */

/* Listeners, and the requests that wait in their backlogs. */

#include "cm/cm.h"
#include "worker/worker.h"

#define DEFAULT_BACKLOG 128
#define DISMISSALS_PER_CALL 32

static void
listener_dump(const void *object, FILE *file)
{
	const struct rte_rdma_listener *listener = object;

	rdma_dump_addr(file, "addr", &listener->addr);
	fprintf(file, " port=%u type=%s workers=%u", listener->port,
		rdma_qp_type_name(listener->qp_type), listener->nb_backlogs);
}

RDMA_DESTROYER(listener)
static const struct rdma_kind listener_kind = {
	.name = "listener",
	.quota = RDMA_QUOTA_LISTENERS,
	.close_turn = RDMA_CLOSE_TRAFFIC,
	.destroy = listener_destroy_any,
	.dump = listener_dump,
};

static int
check_workers(const struct rte_rdma_dev *dev, const struct rte_rdma_listen_conf *conf)
{
	if (conf->workers == NULL)
		return RDMA_REFUSE(dev, EINVAL, "nb_workers is %u, and workers is NULL",
				   conf->nb_workers);
	for (uint16_t i = 0; i < conf->nb_workers; i++) {
		if (conf->workers[i] == NULL || conf->workers[i]->dev != dev)
			return RDMA_REFUSE(dev, EINVAL, "workers[%u] is no worker of this device",
					   i);
		for (uint16_t earlier = 0; earlier < i; earlier++)
			if (conf->workers[earlier] == conf->workers[i])
				return RDMA_REFUSE(dev, EINVAL, "workers[%u] is listed twice", i);
	}
	return 0;
}

static int
check_conf(const struct rte_rdma_dev *dev, const struct rte_rdma_listen_conf *conf)
{
	int ret = rdma_dev_require(dev, RTE_RDMA_CAPA_CM, "listening");

	if (ret != 0)
		return ret;
	if ((conf->flags & ~RTE_RDMA_LISTEN_F_ONE_FAMILY) != 0)
		return RDMA_REFUSE(dev, EINVAL, "unknown listener flags %#x", conf->flags);
	if (conf->qp_type == RTE_RDMA_QP_RC)
		ret = rdma_dev_require(dev, RTE_RDMA_CAPA_RC, "RC QPs");
	else if (conf->qp_type == RTE_RDMA_QP_UD)
		ret = rdma_dev_require(dev, RTE_RDMA_CAPA_UD, "UD QPs");
	else
		ret = RDMA_REFUSE(dev, EINVAL, "qp_type is %u; a listener is for RC or UD",
				  conf->qp_type);
	return ret == 0 ? check_workers(dev, conf) : ret;
}

/* The backlogs follow the driver's listener. */
static struct rte_rdma_listener *
make_listener(struct rte_rdma_worker *worker, const struct rte_rdma_listen_conf *conf)
{
	struct rte_rdma_dev *dev = worker->dev;
	size_t head = RTE_MAX(dev->ops->cm->listener_size, sizeof(struct rte_rdma_listener));
	struct rte_rdma_listener *listener;

	head = RTE_ALIGN_CEIL(head, RTE_CACHE_LINE_SIZE);
	listener = rdma_object_alloc_in(dev, conf->context, &listener_kind,
					head + conf->nb_workers * sizeof(*listener->backlogs),
					worker->conf.socket_id);
	if (listener == NULL)
		return NULL;
	listener->dev = dev;
	listener->user = conf->user;
	listener->is_any = rdma_addr_is_any(&conf->addr);
	listener->has_both_families =
		listener->is_any && (conf->flags & RTE_RDMA_LISTEN_F_ONE_FAMILY) == 0;
	if (!listener->has_both_families)
		listener->addr = conf->addr;
	listener->port = conf->port;
	listener->qp_type = (uint8_t)conf->qp_type;
	listener->max_requests = conf->backlog != 0 ? conf->backlog : DEFAULT_BACKLOG;
	listener->nb_backlogs = conf->nb_workers;
	listener->backlogs = RTE_PTR_ADD(listener, head);
	for (uint16_t i = 0; i < conf->nb_workers; i++) {
		listener->backlogs[i].listener = listener;
		listener->backlogs[i].worker = conf->workers[i];
		TAILQ_INIT(&listener->backlogs[i].requests);
		rte_rdma_pmd_lobby_init(&listener->backlogs[i].lobby);
	}
	return listener;
}

struct rte_rdma_listener *
rte_rdma_listen_sized(struct rte_rdma_worker *worker, const struct rte_rdma_listen_conf *conf,
		      size_t size)
{
	struct rte_rdma_listener *listener;
	struct rte_rdma_listen_conf ours;
	int ret;

	if (worker == NULL)
		return rdma_fail(RDMA_REFUSE(NULL, EINVAL, "%s: the worker is NULL", __func__));
	ret = rdma_copy_in(worker->dev, "rte_rdma_listen_conf", &ours, sizeof(ours), conf, size);
	if (ret != 0)
		return rdma_fail(ret);
	if (ours.nb_workers == 0) {
		ours.workers = &worker;
		ours.nb_workers = 1;
	}
	ret = check_conf(worker->dev, &ours);
	if (ret != 0)
		return rdma_fail(ret);
	listener = make_listener(worker, &ours);
	if (listener == NULL)
		return NULL;
	ret = worker->dev->ops->cm->listen(listener);
	if (ret != 0)
		return rdma_object_abandon(listener, ret);
	for (uint16_t i = 0; i < ours.nb_workers; i++)
		rdma_object_ref(ours.workers[i]);
	rdma_object_track(listener);
	return listener;
}

uint16_t
rte_rdma_listener_port(const struct rte_rdma_listener *listener)
{
	return listener != NULL ? listener->port : 0;
}

struct take {
	struct rte_rdma_backlog *backlog;
	struct rte_rdma_conn *request;
};

static int
take_request(void *arg)
{
	struct take *take = arg;

	TAILQ_FOREACH(take->request, &take->backlog->requests, link) {
		if (take->request->events.pending != 0) {
			rte_rdma_pmd_event_withdraw(take->backlog->worker, &take->request->events);
			return 0;
		}
	}
	return -EINPROGRESS;
}

/* Give each worker one look, starting with another each time. Returns -ETIME if none has any. */
static int
take_from_any(struct rte_rdma_listener *listener, struct take *take)
{
	uint32_t first = __atomic_fetch_add(&listener->next_backlog, 1, __ATOMIC_RELAXED);
	int ret = -ETIME;

	for (uint16_t i = 0; i < listener->nb_backlogs && ret == -ETIME; i++) {
		take->backlog = &listener->backlogs[(first + i) % listener->nb_backlogs];
		ret = rte_rdma_pmd_worker_await(take->backlog->worker, take_request, take, 0);
	}
	return ret;
}

struct rte_rdma_conn *
rte_rdma_listener_wait(struct rte_rdma_listener *listener, int timeout_ms)
{
	struct rdma_wait wait = rdma_wait_begin(timeout_ms);
	struct take take = {0};
	int ret;

	if (listener == NULL)
		return rdma_fail(RDMA_REFUSE(NULL, EINVAL, "%s: the listener is NULL", __func__));
	if (rdma_process_check() != 0)
		return rdma_fail(-EPERM);
	/* Even a wait of no time keeps the caller's own workers going. */
	rdma_workers_poll_held();
	do
		ret = take_from_any(listener, &take);
	while (ret == -ETIME && rdma_wait_more(&wait));
	if (ret != 0)
		return rdma_fail(ret == -ETIME ? -ETIMEDOUT : ret);
	return take.request;
}

static int
answer_roll_call(void *arg __rte_unused)
{
	return 0;
}

static int
dismiss_requests(void *arg)
{
	struct rte_rdma_backlog *backlog = arg;

	for (int i = 0; i < DISMISSALS_PER_CALL && !TAILQ_EMPTY(&backlog->requests); i++)
		backlog->listener->dev->ops->cm->dismiss(TAILQ_FIRST(&backlog->requests));
	return TAILQ_EMPTY(&backlog->requests) ? 0 : -EINPROGRESS;
}

/* A call that returns -EINPROGRESS is repeated, so that the worker's polls stay short. */
static int
call_each_worker(struct rte_rdma_listener *listener, rte_rdma_pmd_call_t fn)
{
	int ret = 0;

	for (uint16_t i = 0; i < listener->nb_backlogs && ret == 0; i++) {
		do
			ret = rte_rdma_pmd_worker_call(listener->backlogs[i].worker, fn,
						       &listener->backlogs[i]);
		while (ret == -EINPROGRESS);
	}
	return ret;
}

/* A worker that is stuck is found before anything changes. If one sticks later, repeat this. */
static int
stop_listening(struct rte_rdma_listener *listener)
{
	int ret = call_each_worker(listener, answer_roll_call);

	if (ret != 0)
		return ret;
	if (!listener->stopped)
		listener->dev->ops->cm->listener_stop(listener);
	__atomic_store_n(&listener->stopped, true, __ATOMIC_RELAXED);
	return call_each_worker(listener, dismiss_requests);
}

int
rte_rdma_listener_destroy(struct rte_rdma_listener *listener)
{
	int ret;

	if (listener == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the listener is NULL", __func__);
	ret = rdma_object_claim(listener);
	if (ret != 0)
		return ret;
	ret = stop_listening(listener);
	if (ret != 0) {
		rdma_object_unclaim(listener);
		return ret;
	}
	for (uint16_t i = 0; i < listener->nb_backlogs; i++)
		rdma_object_unref(listener->backlogs[i].worker);
	rdma_object_retire(listener);
	return 0;
}
