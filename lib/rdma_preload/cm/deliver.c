/* SPDX-License-Identifier: BSD-3-Clause */

/* Hands an event to the program, and does what must happen at that moment. */

#include <unistd.h>

#include "cm/cm.h"

int
preload_id_establish(struct preload_id *id)
{
	int error = preload_id_start_qp(id);

	if (error != 0) {
		preload_id_stop_qp(id);
		preload_id_hang_up(id);
	} else if (id->state == PRELOAD_ID_CONNECTING) {
		error = -rte_rdma_confirm(id->carrier);
		id->state = PRELOAD_ID_CONNECTED;
	}
	preload_progress();
	return error;
}

/* The ID's QP changes now and no sooner, as programs expect. */
static void
hand_over(struct preload_notice *notice, void *result)
{
	struct preload_cm_event *event = preload_cm_event_of(notice);
	struct preload_id *id = PRELOAD_OF(id, event->cm.id);

	if (event->cm.event == RDMA_CM_EVENT_CONNECT_RESPONSE && id->cm.qp != NULL) {
		event->cm.status = -preload_id_establish(id);
		event->cm.event = event->cm.status == 0 ? RDMA_CM_EVENT_ESTABLISHED :
							  RDMA_CM_EVENT_CONNECT_ERROR;
	} else if (event->cm.event == RDMA_CM_EVENT_REJECTED) {
		preload_id_stop_qp(id);
	} else if (event->cm.event == RDMA_CM_EVENT_MULTICAST_JOIN) {
		event->cm.status = -preload_id_attach(id, event->group);
		if (event->cm.status != 0)
			event->cm.event = RDMA_CM_EVENT_MULTICAST_ERROR;
	}
	event->owner->nb_events_taken++;
	*(struct rdma_cm_event **)result = &event->cm;
}

int
rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	int error = event != NULL ?
			    preload_queue_take(preload_cm_queue_of(channel), hand_over, event) :
			    EINVAL;

	/* As if the wait had begun a moment sooner. */
	while (error == EBADF && preload_cm_queue_of(channel)->fd < 0)
		pause();
	return preload_result(error);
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
	preload_cm_count_ack(PRELOAD_OF(cm_event, id->cm.event));
	return preload_result(event->status > 0 ? ECONNREFUSED : -event->status);
}
