/* SPDX-License-Identifier: BSD-3-Clause */

/* Changes a QP's state: the device's first, and then ours as the worker. */

#include "cm/manager.h"
#include "ops/operations.h"
#include "ops/reset.h"

static int
stop(void *arg)
{
	verbs_qp_stop(arg);
	return 0;
}

static int
flush(void *arg)
{
	return verbs_qp_flush(arg, true) ? 0 : -EINPROGRESS;
}

int
verbs_qp_empty(struct verbs_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};
	int ret = rte_rdma_pmd_worker_call(qp->base.worker, stop, qp);

	if (ret != 0)
		return ret;
	verbs_cm_withhold_qp(qp);
	/* If the device has gone this fails, and then nothing touches the buffers either. */
	if (qp->device_state != RTE_RDMA_QP_RESET) {
		ibv_modify_qp(qp->qp, &attr, IBV_QP_STATE);
		qp->device_state = RTE_RDMA_QP_ERR;
	}
	return verbs_qp_await(qp, flush);
}

struct change {
	struct verbs_qp *qp;
	enum rte_rdma_qp_state from;
	const struct rte_rdma_qp_attr *attr;
};

/* The device's QP was reset, and ours is empty. */
static void
restart(struct verbs_qp *qp)
{
	const struct verbs_data_path *path = qp->notice.worker->dev->path;

	verbs_notice_withdraw(&qp->notice);
	qp->heard_at = 0;
	qp->ran_out_of_retries = false;
	verbs_queue_restart(&qp->sq);
	verbs_queue_restart(&qp->own_rq.queue);
	if (path->qp_restart != NULL)
		path->qp_restart(qp);
}

static int
adopt(void *arg)
{
	const struct change *change = arg;
	struct verbs_qp *qp = change->qp;
	bool resets = change->attr->state == RTE_RDMA_QP_RESET;

	/* The application may have posted more while the QP was in ERR. */
	if (resets ? !verbs_qp_flush(qp, true) : qp->base.state != change->from)
		return VERBS_REFUSE(EINVAL, qp->base.pd->dev->name,
				    "QP %#x changed during the call", qp->base.qp_num);
	qp->base.attr = *change->attr;
	qp->base.state = (uint8_t)change->attr->state;
	if (resets) {
		qp->base.failure = RTE_RDMA_SUCCESS;
		restart(qp);
		verbs_cm_drop(qp);
		rte_rdma_pmd_qp_withdraw(&qp->base);
	} else {
		verbs_rq_set_hungry(&qp->own_rq, true);
		verbs_rqs_feed(qp->notice.worker);
	}
	return 0;
}

static int
advance(struct verbs_qp *qp, enum rte_rdma_qp_state from, const struct rte_rdma_qp_attr *attr)
{
	int ret = verbs_access_check(qp->notice.worker->dev, attr->access);

	if (ret == 0)
		ret = verbs_qp_advance(qp, from, attr);
	/* With nothing posted INIT does for RESET, and the QP is sure to keep its number. */
	if (ret != 0 && from == RTE_RDMA_QP_RESET && qp->device_state > RTE_RDMA_QP_INIT)
		verbs_qp_reset(qp);
	return ret;
}

int
verbs_qp_modify(struct rte_rdma_qp *base, enum rte_rdma_qp_state from,
		const struct rte_rdma_qp_attr *attr)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	struct change change = {qp, from, attr};
	int ret;

	if (attr->state == RTE_RDMA_QP_ERR)
		return verbs_qp_empty(qp);
	if (attr->state == RTE_RDMA_QP_RESET) {
		ret = verbs_qp_empty(qp);
		if (ret == 0)
			ret = verbs_qp_reset(qp);
		/* Or the event of a failure just before would end its next connection. */
		verbs_events_catch_up(qp->notice.worker->dev);
	} else if (verbs_cm_is_opening(qp)) {
		ret = VERBS_REFUSE(EBUSY, qp->base.pd->dev->name, "QP %#x is being connected",
				   base->qp_num);
	} else if (base->type == RTE_RDMA_QP_RC && rte_rdma_qp_conn(base) != NULL &&
		   (base->attr.access & ~attr->access & RTE_RDMA_ACCESS_REMOTE_WRITE) != 0) {
		ret = VERBS_REFUSE(ENOTSUP, qp->base.pd->dev->name,
				   "QP %#x: its peer probes it with empty writes; deny writes when "
				   "connecting, or revoke the regions",
				   base->qp_num);
	} else {
		ret = advance(qp, from, attr);
	}
	return ret == 0 ? rte_rdma_pmd_worker_call(base->worker, adopt, &change) : ret;
}

bool
verbs_qp_sends_done(struct rte_rdma_qp *base)
{
	const struct verbs_queue *sq = &verbs_qp_of(base)->sq;

	verbs_cq_reap(verbs_cq_of(base->send_cq), true);
	return sq->retired == sq->taken || base->state == RTE_RDMA_QP_ERR;
}

static bool
has_left(const struct rte_rdma_qp *qp, const struct verbs_cq *cq)
{
	return !rte_rdma_pmd_ring_holds(cq->ring, cq->capacity, cq->tail, cq->head, qp);
}

bool
verbs_qp_wind_down(struct rte_rdma_qp *base)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};
	const bool is_live = base->state != RTE_RDMA_QP_RESET && base->state != RTE_RDMA_QP_ERR;
	struct verbs_cq *recv_cq = verbs_cq_of(base->recv_cq);
	struct verbs_qp *qp = verbs_qp_of(base);

	verbs_qp_stop(qp);
	if (is_live)
		ibv_modify_qp(qp->qp, &attr, IBV_QP_STATE);
	if (qp->is_failing && !verbs_qp_flush(qp, false))
		return false;
	/* Nothing counts an SRQ's messages that wait in the device's CQ. */
	if (base->srq != NULL && !verbs_cq_reap_all(recv_cq, true))
		return false;
	return has_left(base, verbs_cq_of(base->send_cq)) && has_left(base, recv_cq);
}

int
verbs_qp_unbind_windows(struct rte_rdma_qp *base)
{
	struct verbs_qp *qp = verbs_qp_of(base);
	int ret = qp->has_bound ? verbs_mw_renew_bound_through(base) : 0;

	qp->has_bound = ret != 0;
	return ret;
}
