/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps a CQ's ring of completions. */

#include <rte_bitops.h>

#include "base/cq.h"

bool
verbs_cq_ring_resize(struct verbs_cq *cq, uint32_t capacity)
{
	size_t size = capacity * sizeof(*cq->ring);
	int node = cq->base.worker->conf.socket_id;
	struct rte_rdma_completion *ring = verbs_alloc_on_node(size, node);

	if (ring == NULL)
		return false;
	for (uint32_t i = cq->tail; i != cq->head; i++)
		ring[i & (capacity - 1)] = cq->ring[i & (cq->capacity - 1)];
	verbs_free_on_node(cq->ring);
	cq->ring = ring;
	cq->capacity = capacity;
	return true;
}

/* One more than the depth is let in: only so do we learn that a completion was due. */
uint32_t
verbs_cq_room(struct verbs_cq *cq, uint32_t wanted, bool force)
{
	uint32_t count = verbs_cq_count(cq);
	uint32_t limit = cq->depth + 1;

	if (force) {
		if (count + wanted > cq->capacity)
			verbs_cq_ring_resize(cq, rte_align32pow2(count + wanted));
		limit = cq->capacity;
	}
	return count < limit ? RTE_MIN(wanted, limit - count) : 0;
}

bool
verbs_cq_can_reap(struct verbs_cq *cq, bool force)
{
	return verbs_cq_room(cq, 1, force) != 0 && !verbs_cq_is_suspended(cq);
}

void
verbs_cq_commit(struct verbs_cq *cq)
{
	bool failed = verbs_cq_next(cq)->status != RTE_RDMA_SUCCESS;

	cq->head++;
	cq->fast_hw_cq = NULL;
	if (unlikely(cq->arm == VERBS_ARMED || (cq->arm == VERBS_ARMED_SOLICITED && failed))) {
		cq->arm = VERBS_UNARMED;
		verbs_cq_raise(cq, RTE_RDMA_EVENT_CQ_NOTIFY);
	}
}

void
verbs_cq_note_overrun(struct verbs_cq *cq)
{
	if (!cq->overrun && verbs_cq_count(cq) > cq->depth) {
		cq->overrun = true;
		verbs_cq_raise(cq, RTE_RDMA_EVENT_CQ_OVERRUN);
	}
}

struct ibv_cq *
verbs_device_cq_create(struct verbs_dev *dev, struct ibv_pd *parent, uint32_t nb_entries,
		       struct verbs_hw_cq *hw_cq)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = nb_entries,
		.cq_context = hw_cq,
		.channel = hw_cq != NULL ? dev->channel : NULL,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
		.parent_domain = parent,
	};
	const bool has_timestamps = hw_cq != NULL && hw_cq->has_timestamps;
	struct ibv_cq_ex *made = NULL;

	if (has_timestamps)
		attr.wc_flags |= IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
	if (parent == NULL)
		attr.comp_mask = 0;
	if (parent != NULL || has_timestamps)
		made = ibv_create_cq_ex(dev->context, &attr);
	if (made != NULL || has_timestamps)
		return ibv_cq_ex_to_cq(made);
	return ibv_create_cq(dev->context, (int)nb_entries, hw_cq, attr.channel, 0);
}
