/* SPDX-License-Identifier: BSD-3-Clause */

/* Asynchronous events. */

#include "preload_verbs.h"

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
raise_event(struct ibv_context *context, enum ibv_event_type type, void *object, uint32_t *nb_taken)
{
	struct preload_queue *queue = &preload_context_of(context)->events;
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
preload_events_withdraw(struct ibv_context *context, const void *object)
{
	struct preload_queue *queue = &preload_context_of(context)->events;

	PRELOAD_QUEUE_FOREACH(notice, queue)
	{
		if (object == NULL || ((struct async_event *)notice)->object == object) {
			preload_queue_remove(queue, notice);
			free(notice);
		}
	}
}

static void
raise_on_port(enum ibv_event_type type)
{
	struct preload_context *context;

	LIST_FOREACH(context, &preload_contexts, link)
		raise_event(&context->verbs.context, type, NULL, NULL);
}

void
preload_port_note_link(void)
{
	const bool is_up = preload_link_is_up();

	if (is_up != preload_engine.link_was_up)
		raise_on_port(is_up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	preload_engine.link_was_up = is_up;
}

void
preload_qp_stopped(struct preload_qp *qp)
{
	qp->verbs.state = IBV_QPS_ERR;
	if (qp->verbs.srq != NULL && !qp->told_last_wqe)
		raise_event(qp->verbs.context, IBV_EVENT_QP_LAST_WQE_REACHED, qp,
			    &qp->nb_events_taken);
	qp->told_last_wqe = true;
}

/* Verbs has an event only for a failure that no completion reports: a peer's bad request. */
static void
take_qp_failure(struct preload_qp *qp, uint8_t status)
{
	if ((status == RTE_RDMA_REMOTE_ACCESS_ERROR || status == RTE_RDMA_REMOTE_INVALID_REQUEST) &&
	    !preload_cq_holds(PRELOAD_OF(cq, qp->verbs.send_cq), qp->verbs.qp_num, status))
		raise_event(qp->verbs.context,
			    status == RTE_RDMA_REMOTE_ACCESS_ERROR ? IBV_EVENT_QP_ACCESS_ERR :
								     IBV_EVENT_QP_REQ_ERR,
			    qp, &qp->nb_events_taken);
	preload_qp_stopped(qp);
}

static void
take_overrun(struct preload_cq *cq)
{
	if (!cq->ignores_overrun)
		raise_event(cq->verbs.context, IBV_EVENT_CQ_ERR, cq, &cq->nb_events_taken);
}

static void
take_low_water(struct preload_srq *srq)
{
	srq->attr.srq_limit = 0;
	raise_event(srq->verbs.context, IBV_EVENT_SRQ_LIMIT_REACHED, srq, &srq->nb_events_taken);
}

void
preload_verbs_take_event(const struct rte_rdma_event *event)
{
	if (event->type == RTE_RDMA_EVENT_LINK_CHANGE)
		preload_port_note_link();
	else if (event->type == RTE_RDMA_EVENT_ADDR_CHANGE)
		raise_on_port(IBV_EVENT_GID_CHANGE);
	else if (event->user == NULL) /* One of librdmacm's carriers. */
		return;
	else if (event->type == RTE_RDMA_EVENT_CQ_NOTIFY)
		preload_cq_notify(event->user);
	else if (event->type == RTE_RDMA_EVENT_CQ_OVERRUN)
		take_overrun(event->user);
	else if (event->type == RTE_RDMA_EVENT_SRQ_LOW)
		take_low_water(event->user);
	else if (event->type == RTE_RDMA_EVENT_QP_FATAL)
		take_qp_failure(event->user, (uint8_t)event->status);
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
	PRELOAD_PASS(context, ibv_get_async_event, context, event);
	return preload_result(
		preload_queue_take(&preload_context_of(context)->events, hand_over, event));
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
