/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes the device's QP through its states. */

#include <rte_bitops.h>

#include <rte_rdmadev_pmd_ib.h>

#include "verbs_cm.h"
#include "verbs_mem.h"
#include "verbs_qp.h"

#define EMPTYING_TIMEOUT_MS 10000

static struct verbs_dev *
dev_of(const struct verbs_qp *qp)
{
	return qp->notice.worker->dev;
}

/* Which attributes each step needs, on RC, UC and UD (ibv_modify_qp(3)). */
static int
step_mask(const struct verbs_qp *qp, uint32_t from, uint32_t to)
{
	const int peer = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	const int rights = qp->base.type == RTE_RDMA_QP_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	bool is_rc = qp->base.type == RTE_RDMA_QP_RC;
	int mask = IBV_QP_STATE | rights;

	if (from == RTE_RDMA_QP_RESET)
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT;
	if (to == RTE_RDMA_QP_RTR && qp->base.type != RTE_RDMA_QP_UD)
		mask |= peer | (is_rc ? IBV_QP_MAX_DEST_RD_ATOMIC : 0);
	if (to >= RTE_RDMA_QP_RTR && is_rc)
		mask |= IBV_QP_MIN_RNR_TIMER;
	if (from == RTE_RDMA_QP_RTR)
		mask |= IBV_QP_SQ_PSN |
			(is_rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
					 IBV_QP_MAX_QP_RD_ATOMIC :
				 0);
	return mask;
}

static void
translate(const struct verbs_qp *qp, const struct rte_rdma_qp_attr *attr, struct ibv_qp_attr *out)
{
	out->path_mtu = IBV_MTU_256 + rte_bsf32(attr->mtu / 256);
	out->qkey = attr->qkey;
	out->rq_psn = attr->recv_psn;
	out->sq_psn = attr->send_psn;
	out->dest_qp_num = attr->dest_qp_num;
	out->qp_access_flags = verbs_access(attr->access);
	out->max_rd_atomic = attr->max_rd_atomic;
	out->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	out->min_rnr_timer = rte_rdma_pmd_rnr_timer_from_us(attr->rnr_delay_us);
	out->port_num = dev_of(qp)->port;
	out->timeout = rte_rdma_pmd_ack_timeout_from_us(attr->timeout_us);
	out->retry_cnt = attr->retry_count;
	out->rnr_retry = attr->rnr_retry;
	if ((dev_of(qp)->base.info.capabilities & RTE_RDMA_CAPA_ATOMIC) == 0)
		out->qp_access_flags &= ~(unsigned int)IBV_ACCESS_REMOTE_ATOMIC;
}

static int
step(struct verbs_qp *qp, struct ibv_qp_attr *attr, uint32_t to)
{
	static const enum ibv_qp_state states[] = {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR,
						   IBV_QPS_RTS, IBV_QPS_ERR};
	int error;

	attr->qp_state = states[to];
	error = ibv_modify_qp(qp->qp, attr,
			      to == RTE_RDMA_QP_RESET ? IBV_QP_STATE :
							step_mask(qp, qp->device_state, to));
	if (error == 0) {
		qp->device_state = (uint8_t)to;
		return 0;
	}
	/* The kernel resolves the next hop on the way to RTR. */
	if (to == RTE_RDMA_QP_RTR && (error == ETIMEDOUT || error == EHOSTUNREACH))
		return VERBS_REFUSE(EHOSTUNREACH, dev_of(qp)->base.name,
				    "QP %#x: nothing answers at the peer's address",
				    qp->base.qp_num);
	return verbs_fail(dev_of(qp), "change a QP's state", error);
}

static void
count_suspension(struct verbs_qp *qp, int change)
{
	/* The call that rewrote the CQs comes before the next poll; pairs with verbs_cq_reap(). */
	__atomic_fetch_add(&verbs_cq_of(qp->base.send_cq)->nb_suspensions, change,
			   __ATOMIC_RELEASE);
	__atomic_fetch_add(&verbs_cq_of(qp->base.recv_cq)->nb_suspensions, change,
			   __ATOMIC_RELEASE);
}

/* Two such calls at once would race in a CQ that has no lock. */
static int
suspend(void *arg)
{
	struct verbs_qp *qp = arg;

	if (__atomic_load_n(&verbs_cq_of(qp->base.send_cq)->nb_suspensions, __ATOMIC_ACQUIRE) !=
		    0 ||
	    __atomic_load_n(&verbs_cq_of(qp->base.recv_cq)->nb_suspensions, __ATOMIC_ACQUIRE) != 0)
		return -EINPROGRESS;
	count_suspension(qp, 1);
	verbs_qp_end_shortcuts(qp);
	return 0;
}

static int
await(struct verbs_qp *qp, rte_rdma_pmd_call_t fn)
{
	int ret = rte_rdma_pmd_worker_call(qp->base.worker, fn, qp);

	if (ret == -EINPROGRESS)
		ret = rte_rdma_pmd_worker_await(qp->base.worker, fn, qp, EMPTYING_TIMEOUT_MS);
	if (ret != -ETIME)
		return ret;
	return VERBS_REFUSE(ETIMEDOUT, dev_of(qp)->base.name,
			    "QP %#x: its CQs are held up by another call, or cannot grow",
			    qp->base.qp_num);
}

int
verbs_qp_suspend_cqs(struct verbs_qp *qp)
{
	return await(qp, suspend);
}

void
verbs_qp_resume_cqs(struct verbs_qp *qp)
{
	count_suspension(qp, -1);
	rte_rdma_pmd_worker_wake(qp->base.worker);
}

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
	return await(qp, flush);
}

static int
reset_device_qp(struct verbs_qp *qp)
{
	struct ibv_qp_attr attr = {0};
	int ret;

	if (qp->device_state == RTE_RDMA_QP_RESET)
		return 0;
	ret = verbs_qp_suspend_cqs(qp);
	if (ret != 0)
		return ret;
	ret = step(qp, &attr, RTE_RDMA_QP_RESET);
	verbs_qp_resume_cqs(qp);
	return ret;
}

struct change {
	struct verbs_qp *qp;
	enum rte_rdma_qp_state from;
	const struct rte_rdma_qp_attr *attr;
};

static int
adopt(void *arg)
{
	const struct change *change = arg;
	struct verbs_qp *qp = change->qp;
	bool resets = change->attr->state == RTE_RDMA_QP_RESET;

	/* The application may have posted more while the QP was in ERR. */
	if (resets ? !verbs_qp_flush(qp, true) : qp->base.state != change->from)
		return VERBS_REFUSE(EINVAL, dev_of(qp)->base.name, "QP %#x changed during the call",
				    qp->base.qp_num);
	qp->base.attr = *change->attr;
	qp->base.state = (uint8_t)change->attr->state;
	if (resets) {
		qp->base.failure = RTE_RDMA_SUCCESS;
		verbs_qp_restart(qp);
		verbs_cm_drop(qp);
		rte_rdma_pmd_event_withdraw(qp->base.worker, &qp->base.events);
	} else {
		verbs_rq_set_hungry(&qp->own_rq, true);
		verbs_rqs_feed(qp->notice.worker);
	}
	return 0;
}

int
verbs_qp_advance(struct verbs_qp *qp, enum rte_rdma_qp_state from,
		 const struct rte_rdma_qp_attr *attr)
{
	struct ibv_qp_attr native = {0};
	int ret = 0;

	translate(qp, attr, &native);
	if (qp->base.type != RTE_RDMA_QP_UD && from < RTE_RDMA_QP_RTR &&
	    attr->state >= RTE_RDMA_QP_RTR)
		ret = verbs_route(dev_of(qp), &attr->path, &native.ah_attr);
	if (ret == 0 && qp->device_state == attr->state && attr->state != RTE_RDMA_QP_RTR)
		ret = step(qp, &native, attr->state);
	while (ret == 0 && qp->device_state < attr->state)
		ret = step(qp, &native, qp->device_state + 1U);
	if (ret != 0 && from == RTE_RDMA_QP_RESET)
		reset_device_qp(qp);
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
			ret = reset_device_qp(qp);
	} else if (verbs_cm_is_opening(qp)) {
		ret = VERBS_REFUSE(EBUSY, dev_of(qp)->base.name, "QP %#x is being connected",
				   base->qp_num);
	} else if (base->type == RTE_RDMA_QP_RC && rte_rdma_qp_conn(base) != NULL &&
		   (base->attr.access & ~attr->access & RTE_RDMA_ACCESS_REMOTE_WRITE) != 0) {
		ret = VERBS_REFUSE(ENOTSUP, dev_of(qp)->base.name,
				   "QP %#x: its peer probes it with empty writes; deny writes when "
				   "connecting, or revoke the regions",
				   base->qp_num);
	} else {
		ret = verbs_qp_advance(qp, from, attr);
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
