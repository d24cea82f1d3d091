/* SPDX-License-Identifier: BSD-3-Clause */

/* An ID's life, which is tied to those of its channel, its events and its listener. */

#include <sys/random.h>

#include "cm/cm.h"

#define PSN_MASK 0xffffffU

struct preload_ids preload_ids;
struct preload_timewaits preload_timewaits = TAILQ_HEAD_INITIALIZER(preload_timewaits);

struct preload_id *
preload_id_alloc(struct rdma_event_channel *channel, void *context, enum rdma_port_space space)
{
	struct preload_id *id = calloc(1, sizeof(*id));

	if (id == NULL)
		return NULL;
	if (getrandom(&id->recv_psn, sizeof(id->recv_psn), 0) < 0)
		return preload_discard(id, errno);
	id->recv_psn &= PSN_MASK;
	id->is_synchronous = channel == NULL;
	id->cm = (struct rdma_cm_id){
		.channel = channel != NULL ? channel : preload_cm_channel_open(),
		.context = context,
		.ps = space,
		.qp_type = space == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC,
	};
	if (id->cm.channel == NULL)
		return preload_discard(id, errno);
	LIST_INSERT_HEAD(&preload_ids, id, link);
	return id;
}

void
preload_id_leave_listener(struct preload_id *id)
{
	struct preload_listener *listener = id->listener;

	id->listener = NULL;
	id->request = NULL;
	if (listener == NULL)
		return;
	if (listener->id == id)
		listener->id = NULL;
	if (--listener->nb_users != 0)
		return;
	rte_rdma_listener_destroy(listener->rte);
	free(listener);
}

void
preload_id_cancel_timewait(struct preload_id *id)
{
	if (id->timewait_ends_at != 0)
		TAILQ_REMOVE(&preload_timewaits, id, timewait_link);
	id->timewait_ends_at = 0;
}

void
preload_id_cancel_recall(struct preload_id *id)
{
	if (id->recall_at != 0)
		LIST_REMOVE(id, recall_link);
	id->recall_at = 0;
}

void
preload_id_hang_up(struct preload_id *id)
{
	preload_id_cancel_recall(id);
	preload_id_cancel_timewait(id);
	if (id->request != NULL)
		rte_rdma_reject(id->request, NULL, 0);
	preload_id_leave_listener(id);
	if (id->carrier != NULL)
		rte_rdma_qp_destroy(id->carrier);
	id->carrier = NULL;
	if (id->has_port)
		LIST_REMOVE(id, port_link);
	id->has_port = false;
	id->state = PRELOAD_ID_ENDED;
}

static void close_channel(struct rdma_event_channel *channel);

void
preload_id_free(struct preload_id *id)
{
	preload_id_hang_up(id);
	preload_id_forget_groups(id);
	LIST_REMOVE(id, link);
	if (id->is_synchronous)
		close_channel(id->cm.channel);
	free(id);
}

/* The program has not seen the ID of a request that is still queued. */
static void
discard(struct preload_cm_event *event)
{
	if (event->cm.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		preload_id_free(PRELOAD_OF(id, event->cm.id));
	free(event);
}

static void
close_channel(struct rdma_event_channel *channel)
{
	PRELOAD_QUEUE_FOREACH(notice, preload_cm_queue_of(channel))
	{
		preload_queue_remove(preload_cm_queue_of(channel), notice);
		discard(preload_cm_event_of(notice));
	}
	preload_cm_channel_close(channel);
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
	close_channel(channel);
}

void
preload_id_move_events(struct preload_id *id, struct rdma_event_channel *to)
{
	struct preload_queue *from = preload_cm_queue_of(id->cm.channel);

	PRELOAD_QUEUE_FOREACH(notice, from)
	{
		struct preload_cm_event *event = preload_cm_event_of(notice);

		if (event->owner != id)
			continue;
		preload_queue_remove(from, notice);
		if (to == NULL || (event->cm.listen_id != NULL &&
				   preload_id_change_channel(PRELOAD_OF(id, event->cm.id),
							     id->is_synchronous ? NULL : to) != 0))
			discard(event);
		else
			preload_queue_push(preload_cm_queue_of(to), notice);
	}
}

int
preload_id_change_channel(struct preload_id *id, struct rdma_event_channel *channel)
{
	struct rdma_event_channel *from = id->cm.channel, *to;
	const bool was_synchronous = id->is_synchronous;

	PRELOAD_LOCK(EPERM);
	to = channel != NULL ? channel : preload_cm_channel_open();
	if (to == NULL)
		return errno;
	if (to == from)
		return 0;
	/* The IDs of its waiting requests take after it as they move. */
	id->is_synchronous = channel == NULL;
	preload_id_move_events(id, to);
	id->cm.channel = to;
	if (was_synchronous) {
		preload_id_drop_event(id);
		close_channel(from);
	}
	return 0;
}
