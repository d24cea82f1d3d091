/* SPDX-License-Identifier: BSD-3-Clause */

/* A QP's states and attributes. */

#include "verbs/verbs.h"

#define PSN_MASK 0xffffffU
#define MAX_TIMER 31
#define UNSUPPORTED \
	(IBV_QP_EN_SQD_ASYNC_NOTIFY | IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE | IBV_QP_CAP)
#define PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)

/* Each attribute that verbs has: where it is, and its bit for the device, if that has one. */
#define FIELD(bit, member, device_bit) \
	{ \
		IBV_QP_##bit, device_bit, offsetof(struct ibv_qp_attr, member), \
			RTE_SIZEOF_FIELD(struct ibv_qp_attr, member) \
	}

static const struct {
	int bit;
	uint32_t device_bit;
	uint8_t offset, size;
} fields[] = {
	FIELD(ACCESS_FLAGS, qp_access_flags, RTE_RDMA_QP_ATTR_ACCESS),
	FIELD(PKEY_INDEX, pkey_index, 0),
	FIELD(PORT, port_num, 0),
	FIELD(QKEY, qkey, RTE_RDMA_QP_ATTR_QKEY),
	FIELD(AV, ah_attr, RTE_RDMA_QP_ATTR_PATH),
	FIELD(PATH_MTU, path_mtu, RTE_RDMA_QP_ATTR_MTU),
	FIELD(TIMEOUT, timeout, RTE_RDMA_QP_ATTR_TIMEOUT),
	FIELD(RETRY_CNT, retry_cnt, RTE_RDMA_QP_ATTR_RETRY_COUNT),
	FIELD(RNR_RETRY, rnr_retry, RTE_RDMA_QP_ATTR_RNR_RETRY),
	FIELD(RQ_PSN, rq_psn, RTE_RDMA_QP_ATTR_RECV_PSN),
	FIELD(MAX_QP_RD_ATOMIC, max_rd_atomic, RTE_RDMA_QP_ATTR_MAX_RD_ATOMIC),
	FIELD(MIN_RNR_TIMER, min_rnr_timer, RTE_RDMA_QP_ATTR_RNR_DELAY),
	FIELD(SQ_PSN, sq_psn, RTE_RDMA_QP_ATTR_SEND_PSN),
	FIELD(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, RTE_RDMA_QP_ATTR_MAX_DEST_RD_ATOMIC),
	FIELD(DEST_QPN, dest_qp_num, RTE_RDMA_QP_ATTR_DEST_QP_NUM),
	FIELD(RATE_LIMIT, rate_limit, RTE_RDMA_QP_ATTR_RATE_LIMIT),
};

/* As ibv_modify_qp(3) lists them. What is optional is the device's to check. */
static int
required(const struct ibv_qp *qp, enum ibv_qp_state to)
{
	const bool is_rc = qp->qp_type == IBV_QPT_RC, is_ud = qp->qp_type == IBV_QPT_UD;

	if (to == qp->state)
		return 0;
	if (to == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (is_ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (to == IBV_QPS_RTR && !is_ud)
		return PEER | (is_rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	if (to == IBV_QPS_RTS && is_rc)
		return IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
		       IBV_QP_MAX_QP_RD_ATOMIC;
	return to == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0;
}

/* `attr` has what the QP had, and what the mask sets. */
static int
check(const struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	if ((mask & UNSUPPORTED) != 0 || attr->qp_state == IBV_QPS_SQD)
		return EOPNOTSUPP;
	if ((required(qp, attr->qp_state) & ~mask) != 0 ||
	    (attr->qp_state > IBV_QPS_RTS && attr->qp_state != IBV_QPS_ERR) ||
	    (attr->qp_state == IBV_QPS_RESET && (mask & ~(IBV_QP_STATE | IBV_QP_CUR_STATE)) != 0) ||
	    ((mask & IBV_QP_PORT) != 0 && attr->port_num != PRELOAD_PORT) ||
	    ((mask & IBV_QP_PATH_MTU) != 0 &&
	     (attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096)) ||
	    attr->pkey_index != 0 || attr->timeout > MAX_TIMER || attr->min_rnr_timer > MAX_TIMER)
		return EINVAL;
	return 0;
}

/* 4.096 us doubled that many times. */
static uint32_t
timeout_us(uint8_t exponent)
{
	const uint64_t us = ((UINT64_C(4096) << exponent) + 999) / 1000;

	return exponent != 0 ? (uint32_t)RTE_MIN(us, (uint64_t)UINT32_MAX) : 0;
}

/* The table of ibv_modify_qp(3): from 20 us on, every second step doubles. 0 is the longest. */
static uint32_t
rnr_delay_us(uint8_t timer)
{
	const unsigned int step = timer != 0 ? timer : MAX_TIMER + 1;

	return step == 1 ? 10 : (20U + 10U * (step % 2)) << (step / 2 - 1);
}

static int
apply(struct preload_qp *qp, const struct ibv_qp_attr *attr, int mask, uint32_t device_mask)
{
	struct rte_rdma_qp_attr ours = {
		.state = attr->qp_state == IBV_QPS_ERR ? RTE_RDMA_QP_ERR : (uint32_t)attr->qp_state,
		.mask = device_mask,
		.access = attr->qp_access_flags & PRELOAD_ACCESS_REMOTE,
		.qkey = attr->qkey,
		.dest_qp_num = attr->dest_qp_num,
		.recv_psn = attr->rq_psn & PSN_MASK,
		.send_psn = attr->sq_psn & PSN_MASK,
		.mtu = 128U << attr->path_mtu,
		.timeout_us = timeout_us(attr->timeout),
		.rnr_delay_us = rnr_delay_us(attr->min_rnr_timer),
		/* NICs take 0 for 1, and programs count on it. */
		.max_rd_atomic = RTE_MAX(attr->max_rd_atomic, 1),
		.max_dest_rd_atomic = RTE_MAX(attr->max_dest_rd_atomic, 1),
		.retry_count = attr->retry_cnt,
		.rnr_retry = attr->rnr_retry,
		.rate_limit_kbps = attr->rate_limit,
	};
	int error = (mask & IBV_QP_AV) != 0 ? preload_path_of_verbs(&attr->ah_attr, &ours.path) : 0;

	return error != 0 ? error : preload_qp_change(qp, &ours);
}

static int
modify(struct preload_qp *qp, const struct ibv_qp_attr *given, int mask)
{
	struct ibv_qp_attr attr = qp->attr;
	uint32_t device_mask = 0;
	int error;

	/* A NIC would have started on what was posted. */
	if (qp->lane->nb_held_back != 0)
		preload_lane_progress(qp->lane);
	attr.qp_state = (mask & IBV_QP_STATE) != 0 ? given->qp_state : qp->verbs.state;
	for (size_t i = 0; i < RTE_DIM(fields); i++) {
		if ((mask & fields[i].bit) == 0)
			continue;
		memcpy((char *)&attr + fields[i].offset, (const char *)given + fields[i].offset,
		       fields[i].size);
		device_mask |= fields[i].device_bit;
	}
	error = check(&qp->verbs, &attr, mask);
	if (error == 0)
		error = attr.qp_state == IBV_QPS_RESET ? preload_qp_end(qp, false) :
							 apply(qp, &attr, mask, device_mask);
	if (error != 0)
		return errno = error;
	qp->attr = attr;
	qp->verbs.state = attr.qp_state;
	if (attr.qp_state == IBV_QPS_RESET) {
		qp->attr = (struct ibv_qp_attr){.cap = attr.cap};
		qp->told_last_wqe = false;
		qp->failure.status = IBV_WC_SUCCESS;
	} else if (attr.qp_state == IBV_QPS_ERR) {
		preload_qp_stopped(qp);
	}
	preload_lane_progress(qp->lane);
	return 0;
}

int
ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	PRELOAD_LOCK_QUEUE(PRELOAD_OF(qp, qp), EPERM);
	preload_lane_shield(PRELOAD_OF(qp, qp)->lane);
	return modify(PRELOAD_OF(qp, qp), attr, attr_mask);
}

static int
modify_qp_rate_limit(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr)
{
	struct ibv_qp_attr limit = {.rate_limit = attr->rate_limit};

	if (attr->comp_mask != 0 || attr->max_burst_sz != 0 || attr->typical_pkt_sz != 0)
		return EOPNOTSUPP;
	return ibv_modify_qp(qp, &limit, IBV_QP_RATE_LIMIT);
}

int
ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask __rte_unused,
	     struct ibv_qp_init_attr *init_attr)
{
	const struct preload_qp *ours = PRELOAD_OF(qp, qp);

	PRELOAD_LOCK_LANE(ours->lane, EPERM);
	*attr = ours->attr;
	attr->qp_state = attr->cur_qp_state = qp->state;
	*init_attr = (struct ibv_qp_init_attr){
		.qp_context = qp->qp_context,
		.send_cq = qp->send_cq,
		.recv_cq = qp->recv_cq,
		.srq = qp->srq,
		.cap = attr->cap,
		.qp_type = qp->qp_type,
		.sq_sig_all = ours->signals_all,
	};
	return 0;
}

void
preload_qp_state_ops(struct verbs_context *ops)
{
	ops->modify_qp_rate_limit = modify_qp_rate_limit;
}
