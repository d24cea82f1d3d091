/* SPDX-License-Identifier: BSD-3-Clause */

/* A device's CM thread, which hands each order, event and timeout to its connection. */

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cm/conn.h"

#define EVENTS_PER_ORDER 16U

static bool
obey_next(struct verbs_cm *cm)
{
	struct verbs_conn *conn;
	uint32_t orders;

	rte_spinlock_lock(&cm->mail_lock);
	conn = TAILQ_FIRST(&cm->ordered);
	rte_spinlock_unlock(&cm->mail_lock);
	if (conn == NULL)
		return false;
	orders = verbs_conn_take_orders(conn);
	if ((orders & VERBS_ORDER_RELEASE) != 0)
		verbs_conn_discard(conn);
	else
		verbs_conn_obey(conn, orders);
	return true;
}

/* An ID cannot be destroyed while its event is unacknowledged, so the handlers get a copy. */
static bool
take_next_event(struct verbs_cm *cm)
{
	struct rdma_cm_event *original, event;
	uint8_t data[UINT8_MAX];

	if (rdma_get_cm_event(cm->channel, &original) != 0)
		return false;
	event = *original;
	/* UD's parameters start in the same way. */
	if (event.param.conn.private_data_len != 0)
		memcpy(data, event.param.conn.private_data, event.param.conn.private_data_len);
	event.param.conn.private_data = data;
	rdma_ack_cm_event(original);
	if (event.event == RDMA_CM_EVENT_DEVICE_REMOVAL && verbs_id_is_on_port(cm->dev, event.id))
		verbs_dev_lose(cm->dev);
	if (event.id->context != NULL)
		verbs_conn_take_event(event.id->context, &event);
	else
		verbs_listener_take_event(cm, &event);
	return true;
}

static void
expire_next(struct verbs_cm *cm)
{
	struct verbs_timer *timer = cm->timers.first;

	if (timer == NULL || timer->due > verbs_cm_now_ms())
		return;
	verbs_timer_cancel(&cm->timers, timer);
	verbs_conn_expire(container_of(timer, struct verbs_conn, wake));
}

static void
sleep_until(const struct verbs_cm *cm, uint64_t wake_ms)
{
	struct pollfd fds[] = {{cm->wake_fd, POLLIN}, {cm->channel->fd, POLLIN}};
	uint64_t now_ms = verbs_cm_now_ms();
	uint64_t left_ms = wake_ms > now_ms ? wake_ms - now_ms : 0;
	eventfd_t count;

	if (poll(fds, RTE_DIM(fds), (int)RTE_MIN(left_ms, (uint64_t)INT_MAX)) > 0 &&
	    fds[0].revents != 0)
		eventfd_read(cm->wake_fd, &count);
}

static void
run(void *arg)
{
	struct verbs_cm *cm = arg;

	pthread_mutex_lock(&cm->lock);
	for (unsigned int turn = 0; !cm->stopping; turn++) {
		bool busy = take_next_event(cm);
		uint64_t wake_ms;

		/* The kernel drops the requests beyond its backlog, so events come first. */
		if (!busy || turn % EVENTS_PER_ORDER == 0)
			busy |= obey_next(cm);
		verbs_listeners_offer(cm);
		expire_next(cm);
		wake_ms = verbs_timers_next(&cm->timers);
		pthread_mutex_unlock(&cm->lock);
		if (!busy)
			sleep_until(cm, wake_ms);
		pthread_mutex_lock(&cm->lock);
	}
	pthread_mutex_unlock(&cm->lock);
}

void
verbs_cm_forget_worker(struct verbs_worker *worker)
{
	struct verbs_cm *cm = worker->dev->cm;

	if (cm == NULL)
		return;
	pthread_mutex_lock(&cm->lock);
	while (!TAILQ_EMPTY(&cm->conns[worker->base.index]))
		verbs_conn_discard(TAILQ_FIRST(&cm->conns[worker->base.index]));
	pthread_mutex_unlock(&cm->lock);
}

static void
free_cm(struct verbs_cm *cm)
{
	for (struct verbs_conn *conn = TAILQ_FIRST(&cm->spare), *next; conn != NULL; conn = next) {
		next = TAILQ_NEXT(conn, link);
		free(conn);
	}
	if (cm->wake_fd >= 0)
		close(cm->wake_fd);
	rdma_destroy_event_channel(cm->channel);
	pthread_mutex_destroy(&cm->lock);
	free(cm);
}

int
verbs_cm_start(struct verbs_dev *dev)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct verbs_cm *cm;
	int ret;

	if (channel == NULL && verbs_is_shortage(errno))
		return verbs_fail(dev, "open the kernel's connection manager", errno);
	if (channel == NULL) {
		VERBS_LOG(WARNING, dev->base.name,
			  "cannot connect by address: %s; load rdma_ucm, and allow access to "
			  "/dev/infiniband/rdma_cm",
			  strerror(errno));
		return 0;
	}
	cm = malloc(sizeof(*cm));
	if (cm == NULL) {
		rdma_destroy_event_channel(channel);
		return VERBS_REFUSE(ENOMEM, dev->base.name, "no memory for its connection manager");
	}
	*cm = (struct verbs_cm){.dev = dev, .channel = channel};
	pthread_mutex_init(&cm->lock, NULL);
	rte_spinlock_init(&cm->mail_lock);
	for (unsigned int index = 0; index < VERBS_MAX_WORKERS; index++)
		TAILQ_INIT(&cm->conns[index]);
	TAILQ_INIT(&cm->spare);
	TAILQ_INIT(&cm->ordered);
	cm->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (cm->wake_fd < 0 || fcntl(channel->fd, F_SETFL, O_NONBLOCK) != 0)
		ret = verbs_fail(dev, "set up its connection manager's descriptors", errno);
	else
		ret = rte_rdma_pmd_thread_start(&dev->base, "cm", &cm->thread, run, cm);
	if (ret != 0) {
		free_cm(cm);
		return ret;
	}
	dev->cm = cm;
	dev->base.info.capabilities |= RTE_RDMA_CAPA_CM | RTE_RDMA_CAPA_CM_BACKGROUND;
	return 0;
}

/* A removal may wait for librdmacm's own context, which it closes only on listing the devices. */
static void
release_removed_devices(void)
{
	struct ibv_context **contexts = rdma_get_devices(NULL);

	if (contexts != NULL)
		rdma_free_devices(contexts);
}

void
verbs_cm_stop(struct verbs_dev *dev)
{
	struct verbs_cm *cm = dev->cm;

	if (cm == NULL)
		return;
	pthread_mutex_lock(&cm->lock);
	cm->stopping = true;
	pthread_mutex_unlock(&cm->lock);
	eventfd_write(cm->wake_fd, 1);
	pthread_join(cm->thread, NULL);
	free_cm(cm);
	dev->cm = NULL;
	if (__atomic_load_n(&dev->removed, __ATOMIC_RELAXED))
		release_removed_devices();
}
