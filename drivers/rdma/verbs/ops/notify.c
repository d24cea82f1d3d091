/* SPDX-License-Identifier: BSD-3-Clause */

/* Asks the device for notifications, for an armed CQ and for a worker that sleeps. */

#include "ops/operations.h"

static void
watch(struct verbs_cq *cq)
{
	const struct verbs_data_path *path = cq->notice.worker->dev->path;

	for (struct verbs_hw_cq *hw_cq = verbs_cq_first_hw(cq); hw_cq != NULL; hw_cq = hw_cq->next)
		path->hw_cq_arm(hw_cq, cq->arm == VERBS_ARMED_SOLICITED);
}

void
verbs_cq_set_unwatched(struct verbs_cq *cq, bool unwatched)
{
	if (cq->is_unwatched == unwatched)
		return;
	cq->is_unwatched = unwatched;
	if (unwatched)
		TAILQ_INSERT_TAIL(&cq->notice.worker->unwatched, cq, unwatched_link);
	else
		TAILQ_REMOVE(&cq->notice.worker->unwatched, cq, unwatched_link);
}

int
verbs_cqs_watch(struct verbs_worker *worker)
{
	int work = 0;

	for (struct verbs_cq *cq = TAILQ_FIRST(&worker->unwatched), *next; cq != NULL; cq = next) {
		const bool wakes_for_all = cq->arm != VERBS_ARMED_SOLICITED;
		const bool has_room = verbs_cq_can_reap(cq, false);
		int count;

		next = TAILQ_NEXT(cq, unwatched_link);
		if (wakes_for_all)
			watch(cq);
		/* What came before the device was asked raises no event. */
		count = verbs_cq_reap(cq, false);
		verbs_cq_set_unwatched(cq, !wakes_for_all || !has_room || count != 0);
		work += count;
	}
	return work;
}

/* A probe's completion notifies too, and leaves nothing for the application. */
static bool
has_news(struct verbs_cq *cq)
{
	if (cq->head != cq->head_when_armed)
		return true;
	watch(cq);
	return !verbs_cq_reap_all(cq, false) || cq->head != cq->head_when_armed;
}

/* A verbs completion does not say whether it was solicited; only its notification does. */
void
verbs_cq_take_notice(struct verbs_notice *notice, uint32_t events)
{
	struct verbs_cq *cq = container_of(notice, struct verbs_cq, notice);

	verbs_cq_set_unwatched(cq, true);
	verbs_cq_reap(cq, false);
	if ((events & VERBS_CQ_EVENT) != 0 && cq->arm == VERBS_ARMED_SOLICITED && has_news(cq)) {
		cq->arm = VERBS_UNARMED;
		verbs_cq_raise(cq, RTE_RDMA_EVENT_CQ_NOTIFY);
	}
	if ((events & 1U << IBV_EVENT_CQ_ERR) != 0)
		verbs_cq_raise(cq, RTE_RDMA_EVENT_CQ_OVERRUN);
}

int
verbs_cq_arm(struct rte_rdma_cq *base, uint32_t flags)
{
	struct verbs_cq *cq = verbs_cq_of(base);
	uint8_t arm = (flags & RTE_RDMA_ARM_F_SOLICITED) != 0 ? VERBS_ARMED_SOLICITED : VERBS_ARMED;

	/* What the device has by now is no news. */
	verbs_cq_reap_all(cq, false);
	if (cq->arm == VERBS_UNARMED)
		cq->head_when_armed = cq->head;
	cq->arm = RTE_MAX(cq->arm, arm);
	cq->fast_hw_cq = NULL;
	if (cq->arm == VERBS_ARMED_SOLICITED) {
		verbs_cq_set_unwatched(cq, true);
		watch(cq);
	}
	return 0;
}
