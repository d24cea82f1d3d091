/* SPDX-License-Identifier: BSD-3-Clause */

/* A context's queue of asynchronous events. */

#include "verbs/verbs.h"

struct async_event {
	struct preload_notice notice;
	struct ibv_async_event verbs;
	void *object; /* NULL for the port. */
	uint32_t *nb_taken; /* The object's count. */
};

void
preload_await_acks(pthread_mutex_t *mutex, pthread_cond_t *cond, const uint32_t *nb_acked,
		   uint32_t nb_taken)
{
	pthread_mutex_lock(mutex);
	while ((int32_t)(nb_taken - *nb_acked) > 0)
		pthread_cond_wait(cond, mutex);
	pthread_mutex_unlock(mutex);
}

void
preload_ack(pthread_mutex_t *mutex, pthread_cond_t *cond, uint32_t *nb_acked, uint32_t count)
{
	pthread_mutex_lock(mutex);
	*nb_acked += count;
	pthread_cond_broadcast(cond);
	pthread_mutex_unlock(mutex);
}

/* A repeat of the last event merges with it, since many programs never take any. */
static void
enqueue(struct preload_queue *queue, enum ibv_event_type type, void *object, uint32_t *nb_taken)
{
	struct async_event *event = (void *)TAILQ_LAST(&queue->notices, preload_notices);

	if (event != NULL && event->object == object && event->verbs.event_type == type)
		return;
	event = malloc(sizeof(*event));
	if (event == NULL)
		return;
	*event = (struct async_event){
		.verbs = {.element.qp = object, .event_type = type},
		.object = object,
		.nb_taken = nb_taken,
	};
	if (object == NULL)
		event->verbs.element.port_num = PRELOAD_PORT;
	preload_queue_push(queue, &event->notice);
}

void
preload_event_raise(struct ibv_context *context, enum ibv_event_type type, void *object,
		    uint32_t *nb_taken)
{
	pthread_mutex_lock(&context->mutex);
	enqueue(&preload_context_of(context)->events, type, object, nb_taken);
	pthread_mutex_unlock(&context->mutex);
}

void
preload_events_withdraw(struct ibv_context *context, const void *object)
{
	struct preload_queue *queue = &preload_context_of(context)->events;

	pthread_mutex_lock(&context->mutex);
	PRELOAD_QUEUE_FOREACH(notice, queue)
	{
		if (object == NULL || ((struct async_event *)notice)->object == object) {
			preload_queue_remove(queue, notice);
			free(notice);
		}
	}
	pthread_mutex_unlock(&context->mutex);
}

void
preload_qp_stopped(struct preload_qp *qp)
{
	PRELOAD_LOCK_LANE(qp->lane);
	qp->verbs.state = IBV_QPS_ERR;
	if (qp->verbs.srq != NULL && !qp->told_last_wqe)
		preload_event_raise(qp->verbs.context, IBV_EVENT_QP_LAST_WQE_REACHED, qp,
				    &qp->nb_events_taken);
	qp->told_last_wqe = true;
}

static void
hand_over(struct preload_notice *notice, void *result)
{
	struct async_event *event = (struct async_event *)notice;

	*(struct ibv_async_event *)result = event->verbs;
	if (event->nb_taken != NULL)
		++*event->nb_taken;
	free(event);
}

int
ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	return preload_result(preload_queue_take_under(&preload_context_of(context)->events,
						       &context->mutex, hand_over, event));
}

#define ACK(object, count) preload_ack(&(object)->mutex, &(object)->cond, &(object)->count, 1)

/* The counts are in the public structs, so this serves the real library's objects too. */
void
ibv_ack_async_event(struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		ACK(event->element.cq, async_events_completed);
		break;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		ACK(event->element.srq, events_completed);
		break;
	case IBV_EVENT_WQ_FATAL:
		ACK(event->element.wq, events_completed);
		break;
	case IBV_EVENT_QP_FATAL ... IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		ACK(event->element.qp, events_completed);
		break;
	default:
		break;
	}
}
