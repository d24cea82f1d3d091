/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A device's event thread. It reads asynchronous events and CQ notifications, so that workers make
 * no system call for them, and leaves notices. An object cannot be destroyed while its event is
 * unacknowledged, which keeps the notice in memory meanwhile.
 */

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "ops/operations.h"

#define TICK_MS 200

/* The application may have objects of its own on the context. Ours use our channel. */
static bool
is_ours(const struct verbs_dev *dev, const struct ibv_cq *cq)
{
	return cq != NULL && cq->channel == dev->channel;
}

static void
notify_cq(struct verbs_hw_cq *hw_cq, uint32_t events)
{
	if (events == VERBS_CQ_EVENT)
		__atomic_fetch_add(&hw_cq->nb_events, 1, __ATOMIC_RELAXED);
	verbs_notice_post(&hw_cq->owner->notice, events);
}

static void
pass_on_for_srq(struct verbs_dev *dev, const struct ibv_srq *native, enum ibv_event_type type)
{
	struct verbs_srq *srq;

	pthread_mutex_lock(&dev->lock);
	LIST_FOREACH(srq, &dev->srqs, dev_link)
		if (srq->rq.srq == native)
			verbs_notice_post(&srq->notice, 1U << type);
	pthread_mutex_unlock(&dev->lock);
}

static void
take_async_event(struct verbs_dev *dev, const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		if (is_ours(dev, event->element.qp->send_cq))
			verbs_notice_post(event->element.qp->qp_context, 1U << event->event_type);
		break;
	case IBV_EVENT_CQ_ERR:
		if (is_ours(dev, event->element.cq))
			notify_cq(event->element.cq->cq_context, 1U << event->event_type);
		break;
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		pass_on_for_srq(dev, event->element.srq, event->event_type);
		break;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
		if (event->element.port_num == dev->port)
			verbs_dev_set_link(dev, event->event_type == IBV_EVENT_PORT_ACTIVE);
		break;
	case IBV_EVENT_GID_CHANGE:
		if (verbs_gids_refresh(dev) > 0)
			rte_rdma_pmd_event_broadcast(&dev->base, RTE_RDMA_EVENT_ADDR_CHANGE, 0);
		break;
	case IBV_EVENT_DEVICE_FATAL:
		verbs_dev_lose(dev);
		break;
	default:
		break;
	}
}

void
verbs_events_catch_up(struct verbs_dev *dev)
{
	struct ibv_async_event event;

	pthread_mutex_lock(&dev->event_lock);
	while (ibv_get_async_event(dev->context, &event) == 0) {
		take_async_event(dev, &event);
		ibv_ack_async_event(&event);
	}
	if (errno == EIO)
		verbs_dev_lose(dev);
	pthread_mutex_unlock(&dev->event_lock);
}

static void
read_cq_events(struct verbs_dev *dev)
{
	struct ibv_cq *cq;
	void *hw_cq;

	while (ibv_get_cq_event(dev->channel, &cq, &hw_cq) == 0) {
		notify_cq(hw_cq, VERBS_CQ_EVENT);
		ibv_ack_cq_events(cq, 1);
	}
}

/* Some kernel drivers raise no event on removal. They leave sysfs, and wait for us to close. */
static bool
is_listed(const struct verbs_dev *dev)
{
	return access(dev->context->device->dev_path, F_OK) == 0 || errno != ENOENT;
}

static void
run(void *arg)
{
	struct verbs_dev *dev = arg;
	struct pollfd fds[] = {
		{dev->stop_fd, POLLIN},
		{dev->context->async_fd, POLLIN},
		{dev->channel->fd, POLLIN},
	};
	uint64_t next_tick = 0;
	bool was_listed = is_listed(dev);

	while (fds[0].revents == 0) {
		bool removed = __atomic_load_n(&dev->removed, __ATOMIC_RELAXED);

		/* A removed device's descriptors stay readable. */
		if (poll(fds, removed ? 1 : RTE_DIM(fds), TICK_MS) > 0 && !removed) {
			if (fds[1].revents != 0)
				verbs_events_catch_up(dev);
			if (fds[2].revents != 0)
				read_cq_events(dev);
		}
		if (rte_get_timer_cycles() >= next_tick) {
			next_tick =
				rte_get_timer_cycles() + rte_get_timer_hz() * TICK_MS / MS_PER_S;
			verbs_retired_mrs_release(dev, NULL);
			if (was_listed && !is_listed(dev))
				verbs_dev_lose(dev);
		}
	}
}

static int
unblock(int fd)
{
	return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

int
verbs_events_start(struct verbs_dev *dev)
{
	int ret;

	if (unblock(dev->context->async_fd) != 0 || unblock(dev->channel->fd) != 0)
		return verbs_fail(dev, "set up its event descriptors", errno);
	pthread_mutex_init(&dev->event_lock, NULL);
	dev->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (dev->stop_fd < 0)
		return verbs_fail(dev, "make an eventfd", errno);
	ret = rte_rdma_pmd_thread_start(&dev->base, "verbs", &dev->thread, run, dev);
	if (ret != 0)
		close(dev->stop_fd);
	return ret;
}

void
verbs_events_stop(struct verbs_dev *dev)
{
	eventfd_write(dev->stop_fd, 1);
	pthread_join(dev->thread, NULL);
	close(dev->stop_fd);
}
