/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps merged regions registered while requests may still name them. */

#include "ops/operations.h"
#include "raw/queues.h"

/* An automatic region that was merged into another, and that requests may still name. */
struct verbs_retired_mr {
	LIST_ENTRY(verbs_retired_mr) link;
	struct ibv_mr *mr;
	const struct rte_rdma_pd *pd;
	uint64_t workers; /* Those that have yet to find it unused. */
};

static bool
record_uses_key(const struct verbs_queue *queue, uint32_t index, uint32_t lkey)
{
	struct verbs_list list = verbs_list_at(queue, index);

	for (uint32_t i = 0; i < list.count; i++)
		if (list.sges[i].lkey == lkey)
			return true;
	return false;
}

/* For a queue whose requests finish in order. */
static bool
queue_uses_key(const struct verbs_queue *queue, uint32_t lkey)
{
	for (uint32_t index = queue->retired; index != queue->taken; index++)
		if (record_uses_key(queue, index, lkey))
			return true;
	return false;
}

static bool
srq_uses_key(const struct verbs_srq *srq, uint32_t lkey)
{
	const struct verbs_queue *records = &srq->rq.queue;

	for (uint32_t slot = 0; slot <= records->mask; slot++)
		if (verbs_record_at(records, slot)->in_use && record_uses_key(records, slot, lkey))
			return true;
	return false;
}

static bool
raw_rings_use_key(const struct verbs_worker *worker, uint32_t lkey)
{
	const struct verbs_raw_ring *ring;

	LIST_FOREACH(ring, &worker->raw_rings, link)
		for (uint32_t entry = 0; entry < ring->nb_entries; entry++)
			if (ring->mbufs[entry] != NULL &&
			    (ring->keys[entry] == lkey ||
			     ring->keys[entry] == VERBS_RAW_SEVERAL_KEYS))
				return true;
	return false;
}

static bool
worker_uses_key(const struct verbs_worker *worker, uint32_t lkey)
{
	const struct verbs_srq *srq;

	for (uint32_t bucket = 0; bucket <= worker->qp_mask; bucket++)
		for (const struct verbs_qp *qp = worker->qps[bucket]; qp != NULL;
		     qp = qp->next_in_bucket)
			if (queue_uses_key(&qp->sq, lkey) ||
			    queue_uses_key(&qp->own_rq.queue, lkey))
				return true;
	LIST_FOREACH(srq, &worker->srqs, link)
		if (srq_uses_key(srq, lkey))
			return true;
	return raw_rings_use_key(worker, lkey);
}

/* With no memory for the entry, keeping the region for good is the lesser harm. */
void
verbs_mr_retire(struct verbs_dev *dev, const struct verbs_mr *mr)
{
	struct verbs_retired_mr *entry = malloc(sizeof(*entry));

	if (entry == NULL)
		return;
	*entry = (struct verbs_retired_mr){.mr = mr->mr, .pd = mr->base.pd, .workers = UINT64_MAX};
	pthread_mutex_lock(&dev->lock);
	LIST_INSERT_HEAD(&dev->retired_mrs, entry, link);
	verbs_workers_notify(dev, VERBS_CQ_EVENT);
	pthread_mutex_unlock(&dev->lock);
}

void
verbs_retired_mrs_check(struct verbs_worker *worker)
{
	uint64_t self = UINT64_C(1) << worker->base.index;
	struct verbs_retired_mr *entry;

	/* The event thread asks again soon. */
	if (pthread_mutex_trylock(&worker->dev->lock) != 0)
		return;
	LIST_FOREACH(entry, &worker->dev->retired_mrs, link)
		if ((entry->workers & self) != 0 && !worker_uses_key(worker, entry->mr->lkey))
			entry->workers &= ~self;
	pthread_mutex_unlock(&worker->dev->lock);
}

void
verbs_retired_mrs_release(struct verbs_dev *dev, const struct rte_rdma_pd *pd)
{
	uint64_t present = 0;

	pthread_mutex_lock(&dev->lock);
	for (unsigned int index = 0; index < VERBS_MAX_WORKERS; index++)
		present |= (uint64_t)(dev->workers[index] != NULL) << index;
	for (struct verbs_retired_mr *entry = LIST_FIRST(&dev->retired_mrs), *next; entry != NULL;
	     entry = next) {
		next = LIST_NEXT(entry, link);
		if (entry->pd == pd || (entry->workers & present) == 0) {
			LIST_REMOVE(entry, link);
			ibv_dereg_mr(entry->mr);
			free(entry);
		}
	}
	if (!LIST_EMPTY(&dev->retired_mrs))
		verbs_workers_notify(dev, VERBS_CQ_EVENT);
	pthread_mutex_unlock(&dev->lock);
}
