/* SPDX-License-Identifier: BSD-3-Clause */

/* The states of a QP, and the attributes that each change takes (IBTA 11.2.5.2). No SQD. */

#include "nic.h"

#define BASICS (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define RC_RESPONDER (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RC_REQUESTER \
	(IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define RIGHTS IBV_QP_ACCESS_FLAGS
#define UC_RUNNING (IBV_QP_CUR_STATE | RIGHTS | IBV_QP_PATH_MIG_STATE)
#define RC_RUNNING (UC_RUNNING | IBV_QP_MIN_RNR_TIMER)
#define UD_RUNNING (IBV_QP_CUR_STATE | IBV_QP_QKEY)

/* The masks are for RC, UC, UD and raw QPs. */
static const struct transition {
	enum ibv_qp_state from;
	enum ibv_qp_state to;
	uint32_t required[4];
	uint32_t optional[4];
} transitions[] = {
	{IBV_QPS_RESET,
	 IBV_QPS_INIT,
	 {BASICS | RIGHTS, BASICS | RIGHTS, BASICS | IBV_QP_QKEY, IBV_QP_PORT}},
	{IBV_QPS_INIT, IBV_QPS_INIT, {0}, {BASICS | RIGHTS, BASICS | RIGHTS, BASICS | IBV_QP_QKEY}},
	{IBV_QPS_INIT,
	 IBV_QPS_RTR,
	 {PEER | RC_RESPONDER, PEER, 0},
	 {IBV_QP_PKEY_INDEX | RIGHTS, IBV_QP_PKEY_INDEX | RIGHTS, IBV_QP_PKEY_INDEX | IBV_QP_QKEY}},
	{IBV_QPS_RTR,
	 IBV_QPS_RTS,
	 {IBV_QP_SQ_PSN | RC_REQUESTER, IBV_QP_SQ_PSN, IBV_QP_SQ_PSN},
	 {RC_RUNNING, UC_RUNNING, UD_RUNNING}},
	{IBV_QPS_RTS, IBV_QPS_RTS, {0}, {RC_RUNNING, UC_RUNNING, UD_RUNNING}},
	{IBV_QPS_SQE, IBV_QPS_RTS, {0}, {0, IBV_QP_CUR_STATE | RIGHTS, UD_RUNNING}},
};

static bool
is_allowed(const struct qp *qp, enum ibv_qp_state to, uint32_t mask)
{
	unsigned int type = qp->type == IBV_QPT_RAW_PACKET ? 3 : qp->type - IBV_QPT_RC;

	mask &= ~IBV_QP_STATE;
	if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && qp->state != IBV_QPS_RESET))
		return mask == 0;
	for (const struct transition *way = transitions; way < transitions + DIM(transitions);
	     way++)
		if (way->from == qp->state && way->to == to)
			return (mask & ~way->optional[type]) == way->required[type];
	return false;
}

static bool
has_valid_values(const struct ib_uverbs_modify_qp *attr)
{
	const struct {
		uint32_t bit;
		bool valid;
	} checks[] = {
		{IBV_QP_PORT, attr->port_num == PORT_NUM},
		{IBV_QP_PKEY_INDEX, attr->pkey_index == 0},
		{IBV_QP_AV, attr->dest.is_global != 0 && attr->dest.port_num == PORT_NUM},
		{IBV_QP_PATH_MTU, attr->path_mtu >= IBV_MTU_256 && attr->path_mtu <= PORT_MTU},
		{IBV_QP_DEST_QPN, attr->dest_qp_num <= MASK_24},
		{IBV_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic <= MAX_RD_ATOMIC},
		{IBV_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic <= MAX_RD_ATOMIC},
		{IBV_QP_MIN_RNR_TIMER, attr->min_rnr_timer < 32},
		{IBV_QP_TIMEOUT, attr->timeout < 32},
		{IBV_QP_RETRY_CNT, attr->retry_cnt < 8},
		{IBV_QP_RNR_RETRY, attr->rnr_retry < 8},
	};

	for (size_t i = 0; i < DIM(checks); i++)
		if ((attr->attr_mask & checks[i].bit) != 0 && !checks[i].valid)
			return REFUSE(false, BAD_REQUEST, "QP attribute %#x is out of range",
				      checks[i].bit);
	return true;
}

#define FIELD(bit, name) \
	{ \
		bit, offsetof(struct ib_uverbs_modify_qp, name), \
			sizeof(((struct ib_uverbs_modify_qp *)NULL)->name) \
	}

static void
store_attributes(struct qp *qp, const struct ib_uverbs_modify_qp *attr)
{
	static const struct {
		uint32_t bit;
		size_t offset;
		size_t size;
	} fields[] = {
		FIELD(IBV_QP_ACCESS_FLAGS, qp_access_flags),
		FIELD(IBV_QP_PORT, port_num),
		FIELD(IBV_QP_QKEY, qkey),
		FIELD(IBV_QP_AV, dest),
		FIELD(IBV_QP_PATH_MTU, path_mtu),
		FIELD(IBV_QP_TIMEOUT, timeout),
		FIELD(IBV_QP_RETRY_CNT, retry_cnt),
		FIELD(IBV_QP_RNR_RETRY, rnr_retry),
		FIELD(IBV_QP_RQ_PSN, rq_psn),
		FIELD(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic),
		FIELD(IBV_QP_MIN_RNR_TIMER, min_rnr_timer),
		FIELD(IBV_QP_SQ_PSN, sq_psn),
		FIELD(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
		FIELD(IBV_QP_DEST_QPN, dest_qp_num),
	};

	for (size_t i = 0; i < DIM(fields); i++)
		if ((attr->attr_mask & fields[i].bit) != 0)
			memcpy((uint8_t *)&qp->attr + fields[i].offset,
			       (const uint8_t *)attr + fields[i].offset, fields[i].size);
	qp->attr.rq_psn &= MASK_24;
	qp->attr.sq_psn &= MASK_24;
}

static void
reset(struct qp *qp)
{
	nic_deactivate(qp);
	memset(&qp->attr, 0, sizeof(qp->attr));
	qp->attr.path_mtu = PORT_MTU;
	qp->requester = (struct requester){0};
	qp->sq.nb_rung = qp->sq.nb_done = qp->rq.nb_taken = 0;
	qp->recv.held = qp->has_heard_peer = qp->owes_last_wqe_event = false;
}

void
qp_enter_error(struct qp *qp)
{
	if (qp->state == IBV_QPS_ERR)
		return;
	qp->state = IBV_QPS_ERR;
	qp->owes_last_wqe_event = qp->srq != NULL;
	nic_activate(qp);
}

void
qp_fail(struct qp *qp, enum ibv_event_type event)
{
	if (qp->state != IBV_QPS_ERR)
		object_raise(&qp->base, qp->base.kind == OBJECT_WQ ? IBV_EVENT_WQ_FATAL : event);
	qp_enter_error(qp);
}

int
qp_modify(const struct command *command)
{
	const struct ib_uverbs_modify_qp *attr = command->in;
	struct qp *qp = object_find(command->context, OBJECT_QP, attr->qp_handle);
	enum ibv_qp_state to;
	int error;

	if (qp == NULL || !has_valid_values(attr))
		return EINVAL;
	/* Doorbells rung before this call belong to the state before it. */
	uar_scan();
	to = (attr->attr_mask & IBV_QP_STATE) != 0 ? attr->qp_state : qp->state;
	if (!is_allowed(qp, to, attr->attr_mask))
		return REFUSE(EINVAL, BAD_STATE,
			      "QP %#x cannot go from state %u to %u with mask %#x", qp->num,
			      qp->state, to, attr->attr_mask);
	/* A raw QP's SQ is told its present state, as the kernel last set or queried it. */
	if (qp->type == IBV_QPT_RAW_PACKET && qp->attr.qp_state != qp->state)
		return REFUSE(EINVAL, BAD_STATE, "QP %#x is not in the state named", qp->num);
	if ((attr->attr_mask & IBV_QP_AV) != 0) {
		error = port_resolve(attr->dest.sgid_index, attr->dest.dgid);
		if (error != 0)
			return error;
	}
	if (to == IBV_QPS_RESET || qp->state == IBV_QPS_RESET)
		reset(qp);
	store_attributes(qp, attr);
	if (to == IBV_QPS_ERR)
		qp_enter_error(qp);
	qp->state = to;
	qp->attr.qp_state = to;
	return 0;
}

int
qp_query(const struct command *command)
{
	const struct ib_uverbs_query_qp *request = command->in;
	struct qp *qp = object_find(command->context, OBJECT_QP, request->qp_handle);

	if (qp == NULL)
		return EINVAL;
	qp->attr.qp_state = qp->state;
	*(struct ib_uverbs_query_qp_resp *)command->out = (struct ib_uverbs_query_qp_resp){
		.dest = qp->attr.dest,
		.max_recv_wr = qp->rq.nb_wqes,
		.max_recv_sge = qp->rq.stride / SEGMENT_SIZE,
		.qkey = qp->attr.qkey,
		.rq_psn = qp->attr.rq_psn,
		.sq_psn = qp->attr.sq_psn,
		.dest_qp_num = qp->attr.dest_qp_num,
		.qp_access_flags = qp->attr.qp_access_flags,
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		.path_mtu = qp->attr.path_mtu,
		.max_rd_atomic = qp->attr.max_rd_atomic,
		.max_dest_rd_atomic = qp->attr.max_dest_rd_atomic,
		.min_rnr_timer = qp->attr.min_rnr_timer,
		.port_num = qp->attr.port_num,
		.timeout = qp->attr.timeout,
		.retry_cnt = qp->attr.retry_cnt,
		.rnr_retry = qp->attr.rnr_retry,
		.sq_sig_all = qp->signals_all,
	};
	return 0;
}
