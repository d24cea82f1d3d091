/* SPDX-License-Identifier: BSD-3-Clause */

/* Event channels, and the events on their way to the program. */

#include "cm/cm.h"

/*
 * Programs destroy a channel while another thread is about to wait on it, as rping does. So its
 * memory is kept for later ones, and that thread finds it closed.
 */
static STAILQ_HEAD(, preload_cm_channel) spare_channels = STAILQ_HEAD_INITIALIZER(spare_channels);

static pthread_mutex_t ack_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t acked = PTHREAD_COND_INITIALIZER;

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
	channel->engine = &preload_engine;
	return &channel->cm;
}

void
preload_cm_channel_close(struct rdma_event_channel *channel)
{
	preload_queue_close(preload_cm_queue_of(channel));
	STAILQ_INSERT_TAIL(&spare_channels, PRELOAD_OF(cm_channel, channel), spare_link);
}

struct rdma_event_channel *
rdma_create_event_channel(void)
{
	if (preload_is_dpdk_thread())
		return preload_fail(ENODEV);
	PRELOAD_LOCK(NULL);
	return preload_cm_channel_open();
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
	preload_queue_push(preload_cm_queue_of(event->owner->cm.channel), &event->notice);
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
preload_cm_count_ack(struct preload_cm_event *event)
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
	preload_cm_count_ack(PRELOAD_OF(cm_event, event));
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
