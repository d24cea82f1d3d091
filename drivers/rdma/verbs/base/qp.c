/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes a QP to the error state, and tells the application why. */

#include <rte_cycles.h>

#include "base/qp.h"

#define PATIENCE_MS 250 /* With a device that is to flush. */

/* Each slot gets a kind that belongs in another. */
void
verbs_recipes_forget(struct verbs_qp *qp)
{
	const struct rte_rdma_send_wr write = {.opcode = RTE_RDMA_OP_WRITE};

	for (unsigned int slot = 0; slot < VERBS_NB_RECIPES; slot++) {
		qp->recipes[slot].kind = slot == verbs_recipe_slot(0) ? verbs_kind_of(&write) : 0;
		qp->inline_recipes[slot].kind = qp->recipes[slot].kind;
	}
}

void
verbs_qp_enlist_failing(struct verbs_qp *qp)
{
	if (!qp->is_failing)
		TAILQ_INSERT_TAIL(&qp->notice.worker->failing, qp, failing_link);
	qp->is_failing = true;
}

void
verbs_qp_stop(struct verbs_qp *qp)
{
	const struct verbs_data_path *path = qp->notice.worker->dev->path;

	if (qp->base.state == RTE_RDMA_QP_ERR)
		return;
	if (path->qp_confirm != NULL)
		path->qp_confirm(qp);
	qp->awaits_last_wqe = qp->base.srq != NULL && qp->base.state >= RTE_RDMA_QP_RTR &&
			      qp->rq->queue.posted != qp->rq->queue.retired;
	qp->base.state = RTE_RDMA_QP_ERR;
	verbs_recipes_forget(qp);
	qp->give_up_cycles = rte_get_timer_cycles() + rte_get_timer_hz() * PATIENCE_MS / MS_PER_S;
	verbs_rq_set_hungry(&qp->own_rq, false);
	verbs_qp_enlist_failing(qp);
}

void
verbs_qp_report(struct verbs_qp *qp, enum rte_rdma_status status)
{
	if (qp->owes_event)
		rte_rdma_pmd_qp_failed(&qp->base, status);
	qp->owes_event = false;
}

void
verbs_qp_fail(struct verbs_qp *qp, enum rte_rdma_status status)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	if (qp->base.state != RTE_RDMA_QP_ERR && qp->base.state != RTE_RDMA_QP_RESET) {
		verbs_qp_stop(qp);
		qp->owes_event = !__atomic_load_n(&qp->stopped_by_cm, __ATOMIC_SEQ_CST);
		/* A failed send stops only UC's and UD's send queue; a refused post, nothing. */
		ibv_modify_qp(qp->qp, &attr, IBV_QP_STATE);
	}
	if (status == RTE_RDMA_RETRY_EXCEEDED) {
		qp->ran_out_of_retries = true;
		if (qp->watch.link != NULL)
			verbs_timer_set(&qp->notice.worker->watches, &qp->watch, 0);
	}
	if (status != RTE_RDMA_FLUSHED)
		verbs_qp_report(qp, status);
}

void
verbs_probe_complete(struct verbs_qp *qp, enum rte_rdma_status status)
{
	if (!qp->is_probing)
		return;
	qp->is_probing = false;
	if (status == RTE_RDMA_SUCCESS) {
		qp->heard_at = RTE_MAX(qp->heard_at, qp->probed_at);
		return;
	}
	verbs_qp_fail(qp, RTE_RDMA_FLUSHED);
	/* The end of the connection tells the application of that. */
	qp->owes_event &= status != RTE_RDMA_RETRY_EXCEEDED;
	verbs_qp_fail(qp, status);
}

void
verbs_qp_take_notice(struct verbs_notice *notice, uint32_t events)
{
	struct verbs_qp *qp = container_of(notice, struct verbs_qp, notice);

	if ((events & 1U << IBV_EVENT_QP_ACCESS_ERR) != 0)
		verbs_qp_fail(qp, RTE_RDMA_REMOTE_ACCESS_ERROR);
	if ((events & 1U << IBV_EVENT_QP_REQ_ERR) != 0)
		verbs_qp_fail(qp, RTE_RDMA_REMOTE_INVALID_REQUEST);
	if ((events & (1U << IBV_EVENT_QP_FATAL | 1U << IBV_EVENT_DEVICE_FATAL)) != 0)
		verbs_qp_fail(qp, RTE_RDMA_DEVICE_ERROR);
	if ((events & 1U << IBV_EVENT_QP_LAST_WQE_REACHED) != 0)
		qp->awaits_last_wqe = false;
}
