/* SPDX-License-Identifier: BSD-3-Clause */

/* Completion channels. */

#include "verbs/verbs.h"

struct ibv_comp_channel *
ibv_create_comp_channel(struct ibv_context *context)
{
	struct preload_channel *channel;
	int error;

	PRELOAD_PASS(context, ibv_create_comp_channel, context);
	channel = malloc(sizeof(*channel));
	error = channel != NULL ? preload_queue_open(&channel->events) : ENOMEM;
	if (error != 0)
		return preload_discard(channel, error);
	channel->verbs = (struct ibv_comp_channel){.context = context, .fd = channel->events.fd};
	return preload_object_publish(context, channel);
}

int
ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	PRELOAD_PASS(channel->context, ibv_destroy_comp_channel, channel);
	PRELOAD_LOCK(EPERM);
	if (channel->refcnt != 0)
		return errno = EBUSY;
	preload_queue_close(&PRELOAD_OF(channel, channel)->events);
	preload_object_release(channel->context, channel);
	return 0;
}

static void
enqueue(struct preload_cq *cq)
{
	preload_queue_push(&PRELOAD_OF(channel, cq->verbs.channel)->events, &cq->notice);
}

void
preload_cq_notify(struct preload_cq *cq)
{
	if (cq->is_muted) {
		rte_rdma_cq_arm(cq->rte, cq->wants_any ? 0 : RTE_RDMA_ARM_F_SOLICITED);
		return;
	}
	cq->wants_any = false;
	if (cq->verbs.channel != NULL && cq->nb_notices++ == 0)
		enqueue(cq);
}

static void
hand_over(struct preload_notice *notice, void *result)
{
	struct preload_cq *cq = container_of(notice, struct preload_cq, notice);

	cq->nb_notices_taken++;
	if (--cq->nb_notices != 0)
		enqueue(cq);
	*(struct ibv_cq **)result = &cq->verbs;
}

int
ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	int error;

	PRELOAD_PASS(channel->context, ibv_get_cq_event, channel, cq, cq_context);
	error = preload_queue_take(&PRELOAD_OF(channel, channel)->events, hand_over, cq);
	if (error == 0)
		*cq_context = (*cq)->cq_context;
	return preload_result(error);
}

/* The count is in the public struct, so this serves the real library's CQs too. */
void
ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	preload_ack(&cq->mutex, &cq->cond, &cq->comp_events_completed, nevents);
}
