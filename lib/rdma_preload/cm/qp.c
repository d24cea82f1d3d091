/* SPDX-License-Identifier: BSD-3-Clause */

/* The queues that an ID makes for the program, and the attributes that connect a QP. */

#include "cm/cm.h"

static int
describe_init(const struct preload_id *id, struct ibv_qp_attr *attr)
{
	attr->port_num = PRELOAD_PORT;
	if (preload_id_is_ud(id)) {
		attr->qkey = RDMA_UDP_QKEY;
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	}
	/* As in Linux: writes once there is a peer, and the rest if it was granted any. */
	if (id->terms.mtu != 0)
		attr->qp_access_flags = id->responder_resources != 0 ? PRELOAD_ACCESS_REMOTE :
								       IBV_ACCESS_REMOTE_WRITE;
	return IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
}

/* The RNR timer stays 0, the longest, as in Linux. */
static int
describe_rtr(const struct preload_id *id, struct ibv_qp_attr *attr)
{
	const struct rte_rdma_path path = preload_id_path(id);

	if (preload_id_is_ud(id))
		return 0;
	preload_path_to_verbs(&path, &attr->ah_attr);
	attr->path_mtu = preload_mtu_to_verbs(id->terms.mtu);
	attr->dest_qp_num = id->terms.peer_qp_num;
	attr->rq_psn = id->recv_psn;
	attr->max_dest_rd_atomic = id->responder_resources;
	return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
	       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
}

static int
describe_rts(const struct preload_id *id, struct ibv_qp_attr *attr)
{
	if (preload_id_is_ud(id))
		return IBV_QP_SQ_PSN;
	attr->sq_psn = id->terms.send_psn;
	attr->timeout = id->ack_timeout;
	attr->retry_cnt = id->retry_count;
	attr->rnr_retry = id->terms.rnr_retry;
	attr->max_rd_atomic = id->initiator_depth;
	return IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
	       IBV_QP_MAX_QP_RD_ATOMIC;
}

int
rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr, int *qp_attr_mask)
{
	const struct preload_id *ours = PRELOAD_OF(id, id);
	const enum ibv_qp_state state = qp_attr->qp_state;

	PRELOAD_LOCK(-1);
	if (id->verbs == NULL || state < IBV_QPS_INIT || state > IBV_QPS_RTS ||
	    (state != IBV_QPS_INIT && !preload_id_is_ud(ours) && ours->terms.mtu == 0))
		return preload_result(EINVAL);
	*qp_attr = (struct ibv_qp_attr){.qp_state = state};
	if (state == IBV_QPS_INIT)
		*qp_attr_mask = describe_init(ours, qp_attr);
	else
		*qp_attr_mask = (state == IBV_QPS_RTR ? describe_rtr : describe_rts)(ours, qp_attr);
	*qp_attr_mask |= IBV_QP_STATE;
	return 0;
}

static int
advance(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state last)
{
	int error = 0, mask = 0;

	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= last && error == 0; state++) {
		struct ibv_qp_attr attr = {.qp_state = state};

		error = rdma_init_qp_attr(id, &attr, &mask) == 0 ? ibv_modify_qp(qp, &attr, mask) :
								   errno;
	}
	return error;
}

int
preload_id_start_qp(struct preload_id *id)
{
	return id->cm.qp != NULL ? advance(&id->cm, id->cm.qp, IBV_QPS_RTS) : 0;
}

void
preload_id_stop_qp(struct preload_id *id)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	if (id->cm.qp != NULL)
		ibv_modify_qp(id->cm.qp, &attr, IBV_QP_STATE);
}

static void
destroy_cq(struct ibv_cq **cq, struct ibv_comp_channel **channel)
{
	if (*cq != NULL)
		ibv_destroy_cq(*cq);
	if (*channel != NULL)
		ibv_destroy_comp_channel(*channel);
	*cq = NULL;
	*channel = NULL;
}

static void
destroy_cqs(struct rdma_cm_id *id)
{
	if (id->send_cq == id->recv_cq)
		id->send_cq = NULL;
	if (id->send_cq_channel == id->recv_cq_channel)
		id->send_cq_channel = NULL;
	destroy_cq(&id->send_cq, &id->send_cq_channel);
	destroy_cq(&id->recv_cq, &id->recv_cq_channel);
}

/* Give *wanted the ID's own CQ, unless the program has named one. */
static int
supply_cq(struct rdma_cm_id *id, struct ibv_cq **wanted, uint32_t depth, struct ibv_cq **own,
	  struct ibv_comp_channel **channel)
{
	if (*wanted != NULL)
		return *own == NULL || *own == *wanted ? 0 : EINVAL;
	if (*own == NULL) {
		*channel = ibv_create_comp_channel(id->verbs);
		if (*channel != NULL)
			*own = ibv_create_cq(id->verbs, (int)RTE_MAX(depth, 1U), id, *channel, 0);
	}
	*wanted = *own;
	return *own != NULL ? 0 : errno;
}

static int
create_qp(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp;
	int error = supply_cq(id, &attr->send_cq, attr->cap.max_send_wr, &id->send_cq,
			      &id->send_cq_channel);

	if (error == 0)
		error = supply_cq(id, &attr->recv_cq, attr->cap.max_recv_wr, &id->recv_cq,
				  &id->recv_cq_channel);
	if (error != 0)
		return error;
	qp = ibv_create_qp_ex(id->verbs, attr);
	if (qp == NULL)
		return errno;
	error = advance(id, qp, id->qp_type == IBV_QPT_UD ? IBV_QPS_RTS : IBV_QPS_INIT);
	if (error != 0) {
		ibv_destroy_qp(qp);
		return error;
	}
	id->pd = qp->pd;
	id->qp = qp;
	return 0;
}

int
rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *qp_init_attr)
{
	int error;

	if (id->verbs == NULL || id->qp != NULL)
		return preload_result(EINVAL);
	if (qp_init_attr->qp_type != id->qp_type)
		return preload_result(EOPNOTSUPP);
	if ((qp_init_attr->comp_mask & IBV_QP_INIT_ATTR_PD) == 0 || qp_init_attr->pd == NULL)
		qp_init_attr->pd = id->pd;
	qp_init_attr->comp_mask |= IBV_QP_INIT_ATTR_PD;
	if (qp_init_attr->srq == NULL)
		qp_init_attr->srq = id->srq;
	error = create_qp(id, qp_init_attr);
	if (error != 0)
		destroy_cqs(id);
	return preload_result(error);
}

int
rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct ibv_qp_init_attr_ex attr = preload_qp_attr_extend(qp_init_attr, pd);

	if (rdma_create_qp_ex(id, &attr) != 0)
		return -1;
	/* The extended struct starts with the same fields. */
	memcpy(qp_init_attr, &attr, sizeof(*qp_init_attr));
	return 0;
}

/* The loss of its connection looks at the ID's QP, under the lock. */
static void
forget_qp(struct rdma_cm_id *id)
{
	PRELOAD_LOCK();
	id->qp = NULL;
}

void
rdma_destroy_qp(struct rdma_cm_id *id)
{
	struct ibv_qp *qp = id->qp;

	forget_qp(id);
	if (qp != NULL)
		ibv_destroy_qp(qp);
	destroy_cqs(id);
}

int
rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
	if (id->verbs == NULL || id->srq != NULL)
		return preload_result(EINVAL);
	if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) == 0 || attr->pd == NULL)
		attr->pd = id->pd;
	attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
	id->srq = ibv_create_srq_ex(id->verbs, attr);
	if (id->srq == NULL)
		return -1;
	id->pd = id->srq->pd;
	return 0;
}

int
rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex extended = {attr->srq_context, attr->attr, IBV_SRQ_INIT_ATTR_PD,
						.pd = pd};
	int ret = rdma_create_srq_ex(id, &extended);

	attr->attr = extended.attr;
	return ret;
}

void
rdma_destroy_srq(struct rdma_cm_id *id)
{
	if (id->srq != NULL)
		ibv_destroy_srq(id->srq);
	id->srq = NULL;
}
