/* SPDX-License-Identifier: BSD-3-Clause */

/* Event channels, and the events on their way to the program. */

#include <unistd.h>

#include "cm/cm.h"

/*
 * Programs destroy a channel while another thread is about to wait on it, as rping does. So its
 * memory is kept for later ones, and that thread finds it closed.
 */
static STAILQ_HEAD(, preload_cm_channel) spare_channels = STAILQ_HEAD_INITIALIZER(spare_channels);

static pthread_mutex_t ack_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t acked = PTHREAD_COND_INITIALIZER;

static struct preload_queue *
queue_of(struct rdma_event_channel *channel)
{
	return &PRELOAD_OF(cm_channel, channel)->events;
}

static struct preload_cm_event *
event_of(struct preload_notice *notice)
{
	return container_of(notice, struct preload_cm_event, notice);
}

struct rdma_event_channel *
preload_cm_channel_open(void)
{
	struct preload_cm_channel *channel = STAILQ_FIRST(&spare_channels);
	int error;

	if (channel != NULL)
		STAILQ_REMOVE_HEAD(&spare_channels, spare_link);
	else
		channel = malloc(sizeof(*channel));
	error = channel != NULL ? preload_queue_open(&channel->events) : ENOMEM;
	if (error != 0)
		return preload_discard(channel, error);
	channel->cm.fd = channel->events.fd;
	return &channel->cm;
}

struct rdma_event_channel *
rdma_create_event_channel(void)
{
	if (preload_is_dpdk_thread())
		return preload_fail(ENODEV);
	PRELOAD_LOCK(NULL);
	return preload_cm_channel_open();
}

/* The program has not seen the ID of a request that is still queued. */
static void
discard(struct preload_cm_event *event)
{
	if (event->cm.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		preload_id_free(PRELOAD_OF(id, event->cm.id));
	free(event);
}

void
rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	struct preload_id *id;

	PRELOAD_LOCK();
	/* IDs that the program has left on it end with it. */
	LIST_FOREACH(id, &preload_ids, link)
		if (id->cm.channel == channel && !id->is_synchronous)
			preload_id_hang_up(id);
	PRELOAD_QUEUE_FOREACH(notice, queue_of(channel))
	{
		preload_queue_remove(queue_of(channel), notice);
		discard(event_of(notice));
	}
	preload_queue_close(queue_of(channel));
	STAILQ_INSERT_TAIL(&spare_channels, PRELOAD_OF(cm_channel, channel), spare_link);
}

struct preload_cm_event *
preload_id_raise(struct preload_id *id, enum rdma_cm_event_type type, int status)
{
	const bool is_request = type == RDMA_CM_EVENT_CONNECT_REQUEST;
	struct preload_cm_event *event = calloc(1, sizeof(*event));

	if (event == NULL)
		return NULL;
	event->owner = is_request ? id->listener->id : id;
	event->cm.id = &id->cm;
	event->cm.listen_id = is_request ? &event->owner->cm : NULL;
	event->cm.event = type;
	event->cm.status = status;
	preload_queue_push(queue_of(event->owner->cm.channel), &event->notice);
	return event;
}

struct preload_cm_event *
preload_id_raise_told(struct preload_id *id, enum rdma_cm_event_type type, int status)
{
	struct preload_cm_event *event = preload_id_raise(id, type, status);
	const struct rte_rdma_conn_info *terms = &id->terms;
	const struct rte_rdma_path path = preload_id_path(id);
	const uint8_t length = (uint8_t)terms->private_data_len;

	if (event == NULL)
		return NULL;

	const void *data =
		length != 0 ? memcpy(event->private_data, terms->private_data, length) : NULL;

	if (!preload_id_is_ud(id)) {
		event->cm.param.conn = (struct rdma_conn_param){
			.private_data = data,
			.private_data_len = length,
			.responder_resources = terms->max_dest_rd_atomic,
			.initiator_depth = terms->max_rd_atomic,
			.retry_count = terms->retry_count,
			.rnr_retry_count = terms->rnr_retry,
			.srq = terms->peer_has_srq,
			.qp_num = terms->peer_qp_num,
		};
		return event;
	}
	event->cm.param.ud = (struct rdma_ud_param){data, length, .qp_num = terms->peer_qp_num,
						    .qkey = terms->peer_qkey};
	preload_path_to_verbs(&path, &event->cm.param.ud.ah_attr);
	return event;
}

void
preload_id_move_events(struct preload_id *id, struct rdma_event_channel *to)
{
	struct preload_queue *from = queue_of(id->cm.channel);

	PRELOAD_QUEUE_FOREACH(notice, from)
	{
		struct preload_cm_event *event = event_of(notice);

		if (event->owner != id)
			continue;
		preload_queue_remove(from, notice);
		if (to == NULL || (event->cm.listen_id != NULL &&
				   preload_id_change_channel(PRELOAD_OF(id, event->cm.id),
							     id->is_synchronous ? NULL : to) != 0))
			discard(event);
		else
			preload_queue_push(queue_of(to), notice);
	}
}

/* The ID's QP changes now and no sooner, as programs expect. */
static void
hand_over(struct preload_notice *notice, void *result)
{
	struct preload_cm_event *event = event_of(notice);
	struct preload_id *id = PRELOAD_OF(id, event->cm.id);

	if (event->cm.event == RDMA_CM_EVENT_CONNECT_RESPONSE && id->cm.qp != NULL) {
		event->cm.status = -preload_id_establish(id);
		event->cm.event = event->cm.status == 0 ? RDMA_CM_EVENT_ESTABLISHED :
							  RDMA_CM_EVENT_CONNECT_ERROR;
	} else if (event->cm.event == RDMA_CM_EVENT_REJECTED) {
		preload_id_stop_qp(id);
	}
	event->owner->nb_events_taken++;
	*(struct rdma_cm_event **)result = &event->cm;
}

int
rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	int error =
		event != NULL ? preload_queue_take(queue_of(channel), hand_over, event) : EINVAL;

	/* As if the wait had begun a moment sooner. */
	while (error == EBADF && queue_of(channel)->fd < 0)
		pause();
	return preload_result(error);
}

static void
count_ack(struct preload_cm_event *event)
{
	if (event->owner != NULL)
		preload_ack(&ack_lock, &acked, &event->owner->nb_events_acked, 1);
	event->owner = NULL;
}

int
rdma_ack_cm_event(struct rdma_cm_event *event)
{
	if (event == NULL)
		return preload_result(EINVAL);
	count_ack(PRELOAD_OF(cm_event, event));
	free(event);
	return 0;
}

void
preload_id_await_acks(struct preload_id *id)
{
	preload_await_acks(&ack_lock, &acked, &id->nb_events_acked, id->nb_events_taken);
}

void
preload_id_drop_event(struct preload_id *id)
{
	if (id->cm.event != NULL)
		rdma_ack_cm_event(id->cm.event);
	id->cm.event = NULL;
}

/* Nothing waits for the acknowledgement of an event that an ID keeps. */
int
preload_id_conclude(struct preload_id *id, int error)
{
	const struct rdma_cm_event *event;

	if (error != 0 || !id->is_synchronous)
		return preload_result(error);
	preload_id_drop_event(id);
	if (rdma_get_cm_event(id->cm.channel, &id->cm.event) != 0)
		return -1;
	event = id->cm.event;
	count_ack(PRELOAD_OF(cm_event, id->cm.event));
	return preload_result(event->status > 0 ? ECONNREFUSED : -event->status);
}
