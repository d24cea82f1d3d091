/* SPDX-License-Identifier: BSD-3-Clause */

/* Putting a worker to sleep until it has something to do. */

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "worker/worker.h"

/* How often a wait that finds no time to sleep lets signals in. */
#define SIGNAL_CHECK_NS RDMA_NS_PER_MS

static void
sleep_cancel(struct rdma_worker_private *priv)
{
	__atomic_fetch_and(&priv->attention, ~(RDMA_ATTENTION_SLEEPING | RDMA_ATTENTION_WOKEN),
			   __ATOMIC_SEQ_CST);
}

/* Take the wake-ups of earlier sleeps. One that lands later only ends this sleep early. */
static void
wakes_drain(struct rdma_sleep *sleep)
{
	eventfd_t count;

	if (__atomic_load_n(&sleep->nb_wakes_sent, __ATOMIC_RELAXED) != sleep->nb_wakes_read &&
	    eventfd_read(sleep->event_fd, &count) == 0)
		sleep->nb_wakes_read += count;
}

static int
ask_for_sleep(struct rdma_worker_private *priv, uint64_t *timeout_ns)
{
	const struct rte_rdma_dev_ops *ops = priv->worker->dev->ops;
	int ret = 0;

	rdma_worker_enter(priv);
	if (ops->worker_sleep != NULL)
		ret = ops->worker_sleep(priv->worker, timeout_ns);
	if (ret == 0 && priv->nb_closing != 0 &&
	    rdma_closes_advance(priv, UINT32_MAX, timeout_ns) != 0)
		ret = -EAGAIN;
	rdma_worker_leave(priv);
	/* Looking for work may have done some. */
	return ret == 0 && rdma_worker_has_events(priv) ? -EAGAIN : ret;
}

/* Returns 0 and the longest sleep that is allowed, or -EAGAIN. */
static int
sleep_begin(struct rdma_worker_private *priv, uint64_t *timeout_ns)
{
	const uint32_t kept = RDMA_ATTENTION_COMMANDS | RDMA_ATTENTION_CLOSING;
	uint32_t attention = __atomic_load_n(&priv->attention, __ATOMIC_RELAXED);
	int ret = 0;

	wakes_drain(&priv->sleep);
	/* One step, or a waker that is late for the last sleep could leave its mark on this one. */
	while (!__atomic_compare_exchange_n(&priv->attention, &attention,
					    (attention & kept) | RDMA_ATTENTION_SLEEPING, true,
					    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		;
	/* Orders the flag before the looks for work; pairs with rte_rdma_pmd_worker_wake(). */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	*timeout_ns = UINT64_MAX;
	if ((attention & RDMA_ATTENTION_COMMANDS) != 0 || rdma_worker_has_events(priv) ||
	    __atomic_load_n(&priv->run.stop_wanted, __ATOMIC_RELAXED))
		ret = -EAGAIN;
	else
		ret = ask_for_sleep(priv, timeout_ns);
	if (ret != 0)
		sleep_cancel(priv);
	return ret;
}

/* Setting the timer also forgets its last expiry. */
static void
timer_set(struct rdma_sleep *sleep, uint64_t timeout_ns)
{
	struct itimerspec setting = {0};
	bool armed = timeout_ns != UINT64_MAX;

	if (armed)
		setting.it_value = rdma_timespec(RTE_MAX(timeout_ns, UINT64_C(1)));
	if (armed || sleep->timer_armed)
		timerfd_settime(sleep->timer_fd, 0, &setting, NULL);
	sleep->timer_armed = armed;
}

static int
check_sleeper(const struct rte_rdma_worker *worker, const char *call)
{
	int ret = rdma_worker_check_holder(worker, call);

	if (ret == 0 && (worker->conf.flags & RTE_RDMA_WORKER_F_INTERMITTENT) != 0)
		return RDMA_REFUSE(worker->dev, EINVAL, "%s: worker %u is intermittent", call,
				   worker->index);
	return ret;
}

int
rte_rdma_worker_sleep_prepare(struct rte_rdma_worker *worker)
{
	int ret = check_sleeper(worker, __func__);
	uint64_t timeout_ns;

	if (ret == 0)
		ret = sleep_begin(worker->priv, &timeout_ns);
	if (ret == 0)
		timer_set(&worker->priv->sleep, timeout_ns);
	return ret;
}

/* Signals are blocked but in here, so none slips in between two sleeps and goes unreported. */
static int
doze(struct pollfd *fd, uint64_t timeout_ns, const sigset_t *signals)
{
	struct timespec timeout = rdma_timespec(timeout_ns);

	if (ppoll(fd, fd != NULL ? 1 : 0, timeout_ns != UINT64_MAX ? &timeout : NULL, signals) < 0)
		return -errno;
	return 0;
}

struct awaited {
	struct rte_rdma_cq *cq; /* NULL to wait for an event alone. */
	struct rte_rdma_completion *completions;
	uint16_t room;
	uint64_t deadline_ns;
};

static int
take_completions(const struct awaited *awaited)
{
	return awaited->cq != NULL ?
		       rte_rdma_cq_poll(awaited->cq, awaited->completions, awaited->room) :
		       0;
}

/* Returns a count of completions, 0 for an event, -ETIMEDOUT or -EINTR; or -EINPROGRESS to go on.
 */
static int
wait_outcome(struct rdma_worker_private *priv, const struct awaited *awaited, uint64_t now_ns)
{
	int count = take_completions(awaited);

	if (count != 0 || rdma_worker_has_events(priv))
		return count;
	/* Or a step function that waits without a limit could never be stopped. */
	if (__atomic_load_n(&priv->run.stop_wanted, __ATOMIC_RELAXED))
		return -EINTR;
	return now_ns >= awaited->deadline_ns ? -ETIMEDOUT : -EINPROGRESS;
}

static int
keep_waiting(struct rdma_worker_private *priv, const struct awaited *awaited,
	     const sigset_t *signals)
{
	struct pollfd fd = {.fd = priv->sleep.epoll_fd, .events = POLLIN};
	uint64_t signals_seen_ns = rdma_now_ns();
	int error = 0;

	/* ppoll() has a timeout of its own, which saves a system call for each sleep. */
	timer_set(&priv->sleep, UINT64_MAX);
	for (;;) {
		int work = rdma_worker_poll(priv);
		uint64_t now_ns = rdma_now_ns();
		int ret = error != 0 ? error : wait_outcome(priv, awaited, now_ns);
		uint64_t timeout_ns;

		if (ret != -EINPROGRESS)
			return ret;
		if (work == 0 && sleep_begin(priv, &timeout_ns) == 0) {
			/* Looking for work may have added a completion, which raises no event. */
			ret = take_completions(awaited);
			if (ret != 0) {
				rdma_worker_poll(priv);
				return ret;
			}
			if (awaited->deadline_ns != UINT64_MAX)
				timeout_ns = RTE_MIN(timeout_ns, awaited->deadline_ns - now_ns);
			error = doze(&fd, timeout_ns, signals);
			/* A ready descriptor comes ahead of a signal. */
			if (error != 0 || fd.revents == 0)
				signals_seen_ns = now_ns;
		}
		if (now_ns - signals_seen_ns >= SIGNAL_CHECK_NS) {
			error = doze(NULL, 0, signals);
			signals_seen_ns = now_ns;
		}
	}
}

static int
wait_for(struct rte_rdma_worker *worker, struct awaited awaited, int timeout_ms, const char *call)
{
	int ret = check_sleeper(worker, call);
	sigset_t signals;

	if (ret != 0)
		return ret;
	rdma_worker_poll(worker->priv);
	/* A busy caller does not pay for the clock. */
	ret = take_completions(&awaited);
	if (ret != 0)
		return ret;
	awaited.deadline_ns = rdma_deadline_ns(timeout_ms);
	ret = wait_outcome(worker->priv, &awaited, rdma_now_ns());
	if (ret != -EINPROGRESS)
		return ret;
	rdma_signals_block(&signals);
	ret = keep_waiting(worker->priv, &awaited, &signals);
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
	return ret;
}

int
rte_rdma_worker_wait(struct rte_rdma_worker *worker, int timeout_ms)
{
	return wait_for(worker, (struct awaited){0}, timeout_ms, __func__);
}

int
rte_rdma_cq_wait(struct rte_rdma_cq *cq, struct rte_rdma_completion *completions, uint16_t room,
		 int timeout_ms)
{
	if (cq == NULL || completions == NULL || room == 0)
		return RDMA_REFUSE(NULL, EINVAL, "%s needs a CQ, and room for a completion",
				   __func__);
	return wait_for(cq->worker, (struct awaited){cq, completions, room}, timeout_ms, __func__);
}
