/* SPDX-License-Identifier: BSD-3-Clause */

/* Making and changing completion queues. */

#include "verbs/verbs.h"

struct ibv_cq *
ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
	      struct ibv_comp_channel *channel, int comp_vector)
{
	struct preload_cq *cq;

	if (cqe < 1 || cqe > PRELOAD_MAX_CQE || comp_vector != 0 ||
	    (channel != NULL && channel->context != context))
		return preload_fail(EINVAL);
	PRELOAD_LOCK_OPEN(context, NULL);
	cq = calloc(1, sizeof(*cq));
	if (cq == NULL)
		return NULL;
	cq->verbs = (struct ibv_cq){context, channel, cq_context, .cqe = cqe};
	pthread_mutex_init(&cq->verbs.mutex, NULL);
	pthread_cond_init(&cq->verbs.cond, NULL);
	pthread_mutex_init(&cq->poll_lock, NULL);
	if (channel != NULL)
		channel->refcnt++;
	return preload_object_publish(context, cq);
}

static void
reserve_ring(int cqe)
{
	preload_heap_reserve(rte_align32pow2((uint32_t)cqe) * sizeof(struct rte_rdma_completion));
}

static int
arm(struct preload_cq_part *part)
{
	PRELOAD_LOCK_LANE(part->lane, EPERM);
	if (!preload_is_open(part->cq->verbs.context))
		return EPERM;
	preload_cq_arm(part);
	/* The program is about to sleep. */
	if (part->lane->nb_held_back != 0)
		preload_lane_progress(part->lane);
	return 0;
}

struct preload_cq_part *
preload_cq_part_in(struct ibv_cq *cq, struct preload_lane *lane)
{
	struct preload_cq *ours = PRELOAD_OF(cq, cq);
	struct rte_rdma_cq_conf conf = {
		.depth = (uint32_t)cq->cqe,
		.context = preload_context_of(cq->context)->owner,
	};
	struct preload_cq_part *part;

	for (unsigned int i = 0; i < ours->nb_parts; i++)
		if (ours->parts[i]->lane == lane)
			return ours->parts[i];
	conf.user = part = malloc(sizeof(*part));
	if (part == NULL)
		return NULL;
	reserve_ring(cq->cqe);
	*part = (struct preload_cq_part){ours, lane, rte_rdma_cq_create(lane->worker, &conf)};
	if (part->rte == NULL)
		return preload_discard(part, preload_creation_error());
	lane->nb_queues[PRELOAD_CQ]++;
	ours->parts[ours->nb_parts] = part;
	/* Either req_notify_cq() sees the part, or this sees what that has asked for. */
	__atomic_fetch_add(&ours->nb_parts, 1, __ATOMIC_SEQ_CST);
	preload_cq_arm(part);
	return part;
}

static int
destroy_part(struct preload_cq_part *part)
{
	int ret;

	PRELOAD_LOCK_LANE(part->lane, EPERM);
	ret = preload_is_open(part->cq->verbs.context) ? rte_rdma_cq_destroy(part->rte) : 0;
	if (ret != 0)
		return -ret;
	part->lane->nb_queues[PRELOAD_CQ]--;
	free(part->stash);
	free(part);
	return 0;
}

static int
retire(struct preload_cq *cq)
{
	PRELOAD_LOCK(EPERM);
	if (cq->nb_qps != 0 && preload_is_open(cq->verbs.context))
		return EBUSY;
	for (; cq->nb_parts != 0; cq->nb_parts--) {
		const int error = destroy_part(cq->parts[cq->nb_parts - 1]);

		if (error != 0)
			return error;
	}
	preload_events_withdraw(cq->verbs.context, cq);
	if (cq->verbs.channel != NULL)
		preload_channel_forget(cq);
	return 0;
}

int
ibv_destroy_cq(struct ibv_cq *cq)
{
	struct preload_cq *ours = PRELOAD_OF(cq, cq);
	int error;

	error = retire(ours);
	if (error != 0)
		return errno = error;
	preload_await_acks(&cq->mutex, &cq->cond, &cq->comp_events_completed,
			   ours->nb_notices_taken);
	preload_await_acks(&cq->mutex, &cq->cond, &cq->async_events_completed,
			   ours->nb_events_taken);
	preload_object_release(cq->context, ours);
	return 0;
}

static int
resize(struct preload_cq *cq, int cqe)
{
	int64_t room = cqe;
	int ret = 0;

	for (unsigned int i = 0; i < cq->nb_parts; i++)
		room -= preload_cq_count(cq->parts[i]);
	if (cqe < 1 || cqe > PRELOAD_MAX_CQE || room < 0)
		return EINVAL;
	for (unsigned int i = 0; i < cq->nb_parts && ret == 0; i++) {
		reserve_ring(cqe);
		ret = rte_rdma_cq_resize(cq->parts[i]->rte, (uint32_t)cqe);
	}
	if (ret == 0)
		cq->verbs.cqe = cqe;
	return -ret;
}

int
ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	int error;

	PRELOAD_LOCK_OPEN(cq->context, EPERM);
	preload_lanes_enter_all();
	error = resize(PRELOAD_OF(cq, cq), cqe);
	preload_lanes_leave_all();
	return error != 0 ? errno = error : 0;
}

static int
req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	struct preload_cq *ours = PRELOAD_OF(cq, cq);
	unsigned int nb_parts;
	int error = 0;

	__atomic_fetch_or(&ours->wanted,
			  solicited_only != 0 ? PRELOAD_WANTS_SOLICITED : PRELOAD_WANTS_ANY,
			  __ATOMIC_SEQ_CST);
	nb_parts = __atomic_load_n(&ours->nb_parts, __ATOMIC_SEQ_CST);
	if (nb_parts == 0) {
		PRELOAD_LOCK_OPEN(cq->context, EPERM);
	}
	for (unsigned int i = 0; i < nb_parts && error == 0; i++)
		error = arm(ours->parts[i]);
	return error;
}

void
preload_cq_ops(struct verbs_context *ops)
{
	ops->context.ops.poll_cq = preload_cq_poll;
	ops->context.ops.req_notify_cq = req_notify_cq;
}
