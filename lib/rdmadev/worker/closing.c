/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes the QPs that are being closed through their stages, as part of their worker's polls. */

#include <rte_rdmadev_pmd_cm.h>

#include "worker/worker.h"

/* rte_rdma_qp::close_stage */
enum close_stage {
	NOT_CLOSING,
	SENDING, /* Its requests, and its answers to the peer's, have time to finish. */
	EMPTYING, /* It waits for the peer, for its flushes, and for the application to take those.
		   */
	EMPTY, /* Its event is due. */
};

static struct rdma_qp_list *
list_of(const struct rte_rdma_qp *qp)
{
	struct rdma_worker_private *priv = qp->worker->priv;

	return qp->close_stage == EMPTY ? &priv->closed : &priv->closing;
}

/* The QP goes to the end of its list, even if its stage stays. */
static void
set_stage(struct rte_rdma_qp *qp, enum close_stage stage)
{
	struct rdma_worker_private *priv = qp->worker->priv;
	const bool had_any = priv->nb_closing != 0;

	if (qp->close_stage != NOT_CLOSING) {
		TAILQ_REMOVE(list_of(qp), qp, close_link);
		priv->nb_closing -= qp->close_stage != EMPTY;
	}
	qp->close_stage = stage;
	if (stage != NOT_CLOSING) {
		TAILQ_INSERT_TAIL(list_of(qp), qp, close_link);
		priv->nb_closing += stage != EMPTY;
	}
	if (had_any != (priv->nb_closing != 0))
		__atomic_fetch_xor(&priv->attention, RDMA_ATTENTION_CLOSING, __ATOMIC_RELAXED);
}

bool
rdma_qp_has_sent(struct rte_rdma_qp *qp)
{
	const struct rte_rdma_dev_ops *ops = qp->worker->dev->ops;

	return qp->state != RTE_RDMA_QP_RTS || ops->qp_sends_done == NULL || ops->qp_sends_done(qp);
}

static bool
conn_is(const struct rte_rdma_qp *qp, enum rdma_conn_phase phase)
{
	return qp->conn != NULL && qp->conn->phase == phase;
}

static bool
has_output(struct rte_rdma_qp *qp)
{
	const struct rte_rdma_dev_ops *ops = qp->worker->dev->ops;

	return !rdma_qp_has_sent(qp) || (ops->qp_owes_answers != NULL && ops->qp_owes_answers(qp));
}

static bool
is_empty(struct rte_rdma_qp *qp)
{
	const struct rte_rdma_dev_ops *ops = qp->worker->dev->ops;

	return (ops->qp_wind_down == NULL || ops->qp_wind_down(qp)) &&
	       !conn_is(qp, RDMA_CONN_CLOSING);
}

static enum close_stage
next_stage(struct rte_rdma_qp *qp, uint64_t now_ns)
{
	if (qp->close_stage == SENDING) {
		if (conn_is(qp, RDMA_CONN_OPENING) || (now_ns < qp->close_by_ns && has_output(qp)))
			return SENDING;
		if (qp->type == RTE_RDMA_QP_RC && conn_is(qp, RDMA_CONN_OPEN))
			qp->worker->dev->ops->cm->disconnect(qp->conn, RTE_RDMA_CONN_F_ASYNC);
	}
	return is_empty(qp) ? EMPTY : EMPTYING;
}

int
rdma_closes_advance(struct rdma_worker_private *priv, uint32_t most, uint64_t *timeout_ns)
{
	const uint64_t now_ns = rdma_now_ns();
	int nb_advanced = 0;

	for (uint32_t left = RTE_MIN(most, priv->nb_closing); left != 0; left--) {
		struct rte_rdma_qp *qp = TAILQ_FIRST(&priv->closing);
		const enum close_stage stage = next_stage(qp, now_ns);

		nb_advanced += stage != qp->close_stage;
		set_stage(qp, stage);
		if (stage == SENDING && qp->close_by_ns > now_ns && qp->close_by_ns != UINT64_MAX)
			*timeout_ns = RTE_MIN(*timeout_ns, qp->close_by_ns - now_ns);
	}
	return nb_advanced;
}

bool
rdma_closed_take(struct rdma_worker_private *priv, struct rte_rdma_event *event)
{
	const struct rte_rdma_dev_ops *ops = priv->worker->dev->ops;
	struct rte_rdma_qp *qp;

	if (likely(TAILQ_EMPTY(&priv->closed)))
		return false;
	rdma_worker_enter(priv);
	/* The application may have posted again since the QP was found empty. */
	while ((qp = TAILQ_FIRST(&priv->closed)) != NULL && !is_empty(qp))
		set_stage(qp, EMPTYING);
	if (qp != NULL)
		set_stage(qp, NOT_CLOSING);
	rdma_worker_leave(priv);
	if (qp == NULL)
		return false;
	*event = (struct rte_rdma_event){
		.type = RTE_RDMA_EVENT_QP_CLOSED,
		.status = ops->qp_unbind_windows != NULL ? ops->qp_unbind_windows(qp) : 0,
		.object = qp,
		.user = qp->events.user,
	};
	return true;
}

void
rte_rdma_pmd_qp_withdraw(struct rte_rdma_qp *qp)
{
	rte_rdma_pmd_event_withdraw(qp->worker, &qp->events);
	set_stage(qp, NOT_CLOSING);
}

struct close_call {
	struct rte_rdma_qp *qp;
	uint64_t deadline_ns;
};

static int
start_close(void *arg)
{
	const struct close_call *call = arg;
	struct rte_rdma_qp *qp = call->qp;

	if (qp->close_stage == NOT_CLOSING) {
		qp->close_by_ns = UINT64_MAX;
		set_stage(qp, SENDING);
	}
	qp->close_by_ns = RTE_MIN(qp->close_by_ns, call->deadline_ns);
	set_stage(qp, next_stage(qp, rdma_now_ns()));
	return 0;
}

int
rte_rdma_qp_close(struct rte_rdma_qp *qp, int timeout_ms)
{
	struct close_call call = {qp, rdma_deadline_ns(timeout_ms)};
	int ret;

	if (qp == NULL)
		return RDMA_REFUSE(NULL, EINVAL, "%s: the QP is NULL", __func__);
	ret = rdma_object_claim(qp);
	if (ret != 0)
		return ret;
	ret = rte_rdma_pmd_worker_call(qp->worker, start_close, &call);
	rdma_object_unclaim(qp);
	return ret;
}
