/* SPDX-License-Identifier: BSD-3-Clause */

/* Waking a worker through its descriptor: an epoll of an eventfd, a timer and the driver's. */

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "worker/worker.h"

static int
epoll_change(const struct rdma_sleep *sleep, int operation, int fd)
{
	struct epoll_event event = {.events = EPOLLIN};

	return epoll_ctl(sleep->epoll_fd, operation, fd, &event);
}

static bool
descriptors_open(struct rdma_sleep *sleep)
{
	sleep->event_fd = sleep->timer_fd = -1;
	sleep->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (sleep->epoll_fd < 0)
		return false;
	sleep->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (sleep->event_fd < 0 || epoll_change(sleep, EPOLL_CTL_ADD, sleep->event_fd) != 0)
		return false;
	sleep->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	return sleep->timer_fd >= 0 && epoll_change(sleep, EPOLL_CTL_ADD, sleep->timer_fd) == 0;
}

int
rdma_sleep_open(struct rte_rdma_dev *dev, struct rdma_sleep *sleep)
{
	int error;

	if (descriptors_open(sleep))
		return 0;
	error = errno;
	return RDMA_REFUSE(dev, error, "cannot open a worker's descriptors: %s",
			   rte_strerror(error));
}

void
rdma_sleep_close(struct rdma_sleep *sleep)
{
	const int fds[] = {sleep->timer_fd, sleep->event_fd, sleep->epoll_fd};

	for (size_t i = 0; i < RTE_DIM(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
}

int
rte_rdma_worker_fd(const struct rte_rdma_worker *worker)
{
	if (worker == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the worker is NULL", __func__);
	return worker->priv->sleep.epoll_fd;
}

int
rte_rdma_pmd_worker_watch(struct rte_rdma_worker *worker, int fd, bool watch)
{
	int error;

	if (epoll_change(&worker->priv->sleep, watch ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, fd) == 0)
		return 0;
	error = errno;
	return RDMA_REFUSE(worker->dev, error, "cannot %s descriptor %d: %s",
			   watch ? "watch" : "stop watching", fd, rte_strerror(error));
}

void
rte_rdma_pmd_worker_wake(struct rte_rdma_worker *worker)
{
	struct rdma_worker_private *priv = worker->priv;
	const uint32_t both = RDMA_ATTENTION_SLEEPING | RDMA_ATTENTION_WOKEN;

	/* Orders the caller's work before the look at the flag; pairs with sleep_begin(). */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (likely((__atomic_load_n(&priv->attention, __ATOMIC_RELAXED) & both) !=
		   RDMA_ATTENTION_SLEEPING))
		return;
	if ((__atomic_fetch_or(&priv->attention, RDMA_ATTENTION_WOKEN, __ATOMIC_SEQ_CST) & both) !=
	    RDMA_ATTENTION_SLEEPING)
		return;
	__atomic_fetch_add(&priv->sleep.nb_wakes_sent, 1, __ATOMIC_RELAXED);
	eventfd_write(priv->sleep.event_fd, 1);
}
