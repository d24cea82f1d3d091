/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes the device's QP through its states. */

#include <rte_bitops.h>

#include <rte_rdmadev_pmd_ib.h>

#include "base/requests.h"

#define DEFAULT_ACK_TIMEOUT 18 /* 1.07 s */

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
	/* A device cannot back off, and a peer that is software may pause for 5 s. */
	out->timeout = (attr->mask & RTE_RDMA_QP_ATTR_TIMEOUT) != 0 ?
			       rte_rdma_pmd_ack_timeout_from_us(attr->timeout_us) :
			       DEFAULT_ACK_TIMEOUT;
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
	/* The call that rewrote the CQs comes before the next poll; pairs with the readers. */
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

	if (verbs_cq_is_suspended(verbs_cq_of(qp->base.send_cq)) ||
	    verbs_cq_is_suspended(verbs_cq_of(qp->base.recv_cq)))
		return -EINPROGRESS;
	count_suspension(qp, 1);
	verbs_qp_leave_fast_path(qp);
	return 0;
}

int
verbs_qp_await(struct verbs_qp *qp, rte_rdma_pmd_call_t fn)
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
	return verbs_qp_await(qp, suspend);
}

void
verbs_qp_resume_cqs(struct verbs_qp *qp)
{
	count_suspension(qp, -1);
	rte_rdma_pmd_worker_wake(qp->base.worker);
}

int
verbs_qp_reset_device(struct verbs_qp *qp)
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
	return ret;
}
