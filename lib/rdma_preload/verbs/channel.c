/* SPDX-License-Identifier: BSD-3-Clause */

/* Completion channels. */

#include "verbs/verbs.h"

struct ibv_comp_channel *
ibv_create_comp_channel(struct ibv_context *context)
{
	struct preload_channel *channel;
	int error;

	channel = malloc(sizeof(*channel));
	error = channel != NULL ? preload_queue_open(&channel->events) : ENOMEM;
	if (error != 0)
		return preload_discard(channel, error);
	pthread_mutex_init(&channel->lock, NULL);
	channel->verbs = (struct ibv_comp_channel){.context = context, .fd = channel->events.fd};
	return preload_object_publish(context, channel);
}

int
ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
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
preload_cq_arm(struct preload_cq_part *part)
{
	const unsigned int wanted = __atomic_load_n(&part->cq->wanted, __ATOMIC_SEQ_CST);

	if (wanted != 0)
		rte_rdma_cq_arm(part->rte,
				(wanted & PRELOAD_WANTS_ANY) != 0 ? 0 : RTE_RDMA_ARM_F_SOLICITED);
}

/* The first part to have a completion speaks for all. */
void
preload_cq_notify(struct preload_cq_part *part)
{
	struct preload_cq *cq = part->cq;
	struct preload_channel *channel = PRELOAD_OF(channel, cq->verbs.channel);

	if (part->is_muted) {
		preload_cq_arm(part);
		return;
	}
	if (__atomic_exchange_n(&cq->wanted, 0, __ATOMIC_SEQ_CST) == 0 || channel == NULL)
		return;
	pthread_mutex_lock(&channel->lock);
	if (cq->nb_notices++ == 0)
		enqueue(cq);
	pthread_mutex_unlock(&channel->lock);
}

void
preload_channel_forget(struct preload_cq *cq)
{
	struct preload_channel *channel = PRELOAD_OF(channel, cq->verbs.channel);

	pthread_mutex_lock(&channel->lock);
	if (cq->nb_notices != 0)
		preload_queue_remove(&channel->events, &cq->notice);
	pthread_mutex_unlock(&channel->lock);
	channel->verbs.refcnt--;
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
	struct preload_channel *ours = PRELOAD_OF(channel, channel);
	int error;

	error = preload_queue_take_under(&ours->events, &ours->lock, hand_over, cq);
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
