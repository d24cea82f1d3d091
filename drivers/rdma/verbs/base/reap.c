/* SPDX-License-Identifier: BSD-3-Clause */

/* Moves completions from the device's CQs, through the ring, to the application. */

#include "base/requests.h"

int
verbs_cq_reap(struct verbs_cq *cq, bool force)
{
	struct verbs_worker *worker = cq->notice.worker;
	uint32_t total = 0;

	if (unlikely(verbs_cq_is_suspended(cq)))
		return 0;
	for (struct verbs_hw_cq *hw_cq = verbs_cq_first_hw(cq); hw_cq != NULL; hw_cq = hw_cq->next)
		total += worker->dev->path->hw_cq_reap(hw_cq,
						       verbs_cq_room(cq, VERBS_REAP_BURST, force));
	if (total == 0)
		return 0;
	if (!force)
		verbs_cq_note_overrun(cq);
	if (!TAILQ_EMPTY(&worker->hungry))
		verbs_rqs_feed(worker);
	return (int)total;
}

bool
verbs_cq_reap_all(struct verbs_cq *cq, bool force)
{
	while (verbs_cq_can_reap(cq, force))
		if (verbs_cq_reap(cq, force) == 0)
			return true;
	return false;
}

uint16_t
verbs_cq_poll(struct rte_rdma_cq *base, struct rte_rdma_completion *completions, uint16_t room)
{
	struct verbs_cq *cq = verbs_cq_of(base);
	uint32_t count;

	if (unlikely(rte_rdma_pmd_forked))
		return rte_rdma_pmd_refuse_child();
	while (verbs_cq_count(cq) < room && verbs_cq_reap(cq, false) != 0)
		;
	count = RTE_MIN(verbs_cq_count(cq), (uint32_t)room);
	for (uint32_t i = 0; i < count; i++)
		completions[i] = cq->ring[(cq->tail + i) & (cq->capacity - 1)];
	cq->tail += count;
	cq->polled = true;
	cq->overrun &= count == 0;
	return (uint16_t)count;
}
