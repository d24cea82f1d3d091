/* SPDX-License-Identifier: BSD-3-Clause */

/* Making and destroying QPs. */

#include "verbs/verbs.h"

/* Programs that ask for none still use what they get. */
#define MIN_INLINE 64U

#define KNOWN_ATTRIBUTES \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
#define UD_OPERATIONS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define UC_OPERATIONS \
	(UD_OPERATIONS | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | \
	 IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW)
#define RC_OPERATIONS \
	(UC_OPERATIONS | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | \
	 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_SEND_WITH_INV)

static const struct {
	enum rte_rdma_qp_type type;
	uint64_t operations;
} services[] = {
	[IBV_QPT_RC] = {RTE_RDMA_QP_RC, RC_OPERATIONS},
	[IBV_QPT_UC] = {RTE_RDMA_QP_UC, UC_OPERATIONS},
	[IBV_QPT_UD] = {RTE_RDMA_QP_UD, UD_OPERATIONS},
};

static bool
is_extended(const struct ibv_qp_init_attr_ex *attr)
{
	return (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0;
}

static int
check(const struct ibv_context *context, const struct ibv_qp_init_attr_ex *attr)
{
	const uint32_t known_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB;

	if (attr->qp_type < IBV_QPT_RC || attr->qp_type > IBV_QPT_UD ||
	    (attr->comp_mask & ~KNOWN_ATTRIBUTES) != 0 ||
	    ((attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) != 0 &&
	     (attr->create_flags & ~known_flags) != 0) ||
	    (is_extended(attr) &&
	     (attr->send_ops_flags & ~services[attr->qp_type].operations) != 0))
		return EOPNOTSUPP;
	if ((attr->comp_mask & IBV_QP_INIT_ATTR_PD) == 0 || attr->pd == NULL ||
	    attr->pd->context != context || attr->send_cq == NULL ||
	    attr->send_cq->context != context || attr->recv_cq == NULL ||
	    attr->recv_cq->context != context ||
	    (attr->srq != NULL && (attr->srq->context != context || attr->qp_type == IBV_QPT_UC)))
		return EINVAL;
	return 0;
}

/* To the device 0 would mean its default. */
static int
fit_capacities(const struct ibv_qp_init_attr_ex *attr, struct ibv_qp_cap *cap)
{
	const bool receives = attr->srq == NULL;

	*cap = (struct ibv_qp_cap){
		.max_send_wr = RTE_MAX(attr->cap.max_send_wr, 1U),
		.max_recv_wr = receives ? RTE_MAX(attr->cap.max_recv_wr, 1U) : 0,
		.max_send_sge = RTE_MAX(attr->cap.max_send_sge, 1U),
		.max_recv_sge = receives ? RTE_MAX(attr->cap.max_recv_sge, 1U) : 0,
		.max_inline_data = RTE_MAX(attr->cap.max_inline_data, MIN_INLINE),
	};
	return cap->max_send_wr > PRELOAD_MAX_WR || cap->max_recv_wr > PRELOAD_MAX_WR ||
			       cap->max_send_sge > PRELOAD_MAX_SGE ||
			       cap->max_recv_sge > PRELOAD_MAX_SGE ?
		       EINVAL :
		       0;
}

static struct rte_rdma_qp *
create_in_device(struct preload_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_qp_cap *cap = &qp->attr.cap;
	const struct rte_rdma_qp_conf conf = {
		.user = qp,
		.pd = PRELOAD_OF(pd, attr->pd)->rte,
		.send_cq = qp->send_part->rte,
		.recv_cq = qp->recv_part->rte,
		.srq = attr->srq != NULL ? PRELOAD_OF(srq, attr->srq)->rte : NULL,
		.type = services[attr->qp_type].type,
		.flags = attr->sq_sig_all != 0 ? RTE_RDMA_QP_F_SIGNAL_ALL : 0,
		.send_depth = cap->max_send_wr,
		.recv_depth = cap->max_recv_wr,
		.max_send_sges = cap->max_send_sge,
		.max_recv_sges = cap->max_recv_sge,
		.max_inline = cap->max_inline_data,
		.max_rd_atomic = PRELOAD_MAX_RD_ATOMIC,
	};

	preload_heap_reserve(
		preload_queue_size(cap->max_send_wr, cap->max_send_sge, cap->max_inline_data) +
		preload_queue_size(cap->max_recv_wr, cap->max_recv_sge, 0));
	return rte_rdma_qp_create(qp->lane->worker, &conf);
}

/* QPs that share a queue share a lane. One that joins two groups gives a CQ a second part. */
static struct preload_lane *
choose_lane(const struct ibv_qp_init_attr_ex *attr)
{
	const struct preload_cq *send_cq = PRELOAD_OF(cq, attr->send_cq);
	const struct preload_cq *recv_cq = PRELOAD_OF(cq, attr->recv_cq);

	if (attr->srq != NULL)
		return PRELOAD_OF(srq, attr->srq)->lane;
	if (recv_cq->nb_parts != 0)
		return recv_cq->parts[0]->lane;
	return send_cq->nb_parts != 0 ? send_cq->parts[0]->lane : preload_lane_pick(PRELOAD_CQ);
}

static struct ibv_qp *
create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct preload_qp *qp;
	int error = check(context, attr);

	if (error != 0)
		return preload_fail(error);
	PRELOAD_LOCK_OPEN(context, NULL);
	qp = calloc(1, sizeof(*qp));
	error = qp != NULL ? fit_capacities(attr, &qp->attr.cap) : ENOMEM;
	if (error != 0)
		return preload_discard(qp, error);
	qp->lane = choose_lane(attr);
	PRELOAD_LOCK_LANE(qp->lane, preload_discard(qp, EPERM));
	qp->send_part = preload_cq_part_in(attr->send_cq, qp->lane);
	qp->recv_part = qp->send_part != NULL ? preload_cq_part_in(attr->recv_cq, qp->lane) : NULL;
	if (qp->recv_part == NULL)
		return preload_discard(qp, errno);
	qp->rte = create_in_device(qp, attr);
	if (qp->rte == NULL)
		return preload_discard(qp, preload_creation_error());
	qp->send_part->cq->nb_qps++;
	qp->recv_part->cq->nb_qps++;
	qp->verbs = (struct ibv_qp){
		.context = context,
		.qp_context = attr->qp_context,
		.pd = attr->pd,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.qp_num = rte_rdma_qp_num(qp->rte),
		.qp_type = attr->qp_type,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.cond = PTHREAD_COND_INITIALIZER,
	};
	qp->signals_all = attr->sq_sig_all;
	qp->blocks_own_multicast = (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) != 0 &&
				   (attr->create_flags & IBV_QP_CREATE_BLOCK_SELF_MCAST_LB) != 0;
	if (is_extended(attr))
		preload_wr_ops(&qp->ex);
	if (attr->srq != NULL)
		qp->receipts = &PRELOAD_OF(srq, attr->srq)->receipts;
	else if (attr->qp_type == IBV_QPT_UD)
		qp->receipts = &qp->own_receipts;
	if (attr->qp_type == IBV_QPT_UD)
		LIST_INSERT_HEAD(&PRELOAD_OF(pd, attr->pd)->ud_qps, qp, ud_link);
	attr->cap = qp->attr.cap;
	return preload_object_publish(context, qp);
}

struct ibv_qp *
ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct ibv_qp_init_attr_ex attr;
	struct ibv_qp *qp;

	attr = preload_qp_attr_extend(qp_init_attr, pd);
	qp = create_qp_ex(pd->context, &attr);
	qp_init_attr->cap = attr.cap;
	return qp;
}

struct ibv_qp_ex *
ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	return PRELOAD_OF(qp, qp)->ex.wr_start != NULL ? &PRELOAD_OF(qp, qp)->ex : NULL;
}

static int
try_change(const struct preload_qp *qp, const struct rte_rdma_qp_attr *attr)
{
	return -(attr != NULL ? rte_rdma_qp_modify(qp->rte, attr) : rte_rdma_qp_destroy(qp->rte));
}

/* A CQ that a flush overflows gets a longer ring. That is too rare to keep room for. */
int
preload_qp_change(const struct preload_qp *qp, const struct rte_rdma_qp_attr *attr)
{
	const size_t nb_completions = (size_t)qp->verbs.send_cq->cqe + qp->verbs.recv_cq->cqe +
				      qp->attr.cap.max_send_wr + qp->attr.cap.max_recv_wr;
	const int error = try_change(qp, attr);

	if (error != ENOMEM)
		return error;
	preload_heap_reserve(2 * nb_completions * sizeof(struct rte_rdma_completion));
	return try_change(qp, attr);
}

int
preload_qp_end(struct preload_qp *qp, bool destroy)
{
	static const struct rte_rdma_qp_attr reset = {.state = RTE_RDMA_QP_RESET};
	int error;

	/* What is due to other QPs' completions must come before the CQs are muted. */
	preload_lane_pass_events(qp->lane);
	error = preload_qp_change(qp, destroy ? NULL : &reset);
	if (error != 0)
		return error;
	/* The flushes must not use up a notification. */
	qp->send_part->is_muted = qp->recv_part->is_muted = true;
	preload_lane_pass_events(qp->lane);
	qp->send_part->is_muted = qp->recv_part->is_muted = false;
	preload_cq_purge(qp->send_part, qp->verbs.qp_num);
	if (qp->recv_part != qp->send_part)
		preload_cq_purge(qp->recv_part, qp->verbs.qp_num);
	return 0;
}

static int
retire(struct preload_qp *qp)
{
	int error;

	PRELOAD_LOCK(EPERM);
	if (!preload_is_open(qp->verbs.context))
		return 0;
	PRELOAD_LOCK_LANE(qp->lane, EPERM);
	if (qp->lane->nb_held_back != 0)
		preload_lane_progress(qp->lane);
	error = preload_qp_end(qp, true);
	if (error != 0)
		return error;
	qp->send_part->cq->nb_qps--;
	qp->recv_part->cq->nb_qps--;
	if (qp->failure.ah != NULL)
		rte_rdma_ah_destroy(qp->failure.ah);
	preload_events_withdraw(qp->verbs.context, qp);
	if (qp->verbs.qp_type == IBV_QPT_UD)
		LIST_REMOVE(qp, ud_link);
	return 0;
}

int
ibv_destroy_qp(struct ibv_qp *qp)
{
	struct preload_qp *ours = PRELOAD_OF(qp, qp);
	int error;

	error = retire(ours);
	if (error != 0)
		return errno = error;
	preload_await_acks(&qp->mutex, &qp->cond, &qp->events_completed, ours->nb_events_taken);
	free(ours->batch.slots);
	free(ours->own_receipts.all);
	preload_object_release(qp->context, ours);
	return 0;
}

/* Only the last byte of a write is promised to come last. */
int
ibv_query_qp_data_in_order(struct ibv_qp *qp __rte_unused, enum ibv_wr_opcode op __rte_unused,
			   uint32_t flags __rte_unused)
{
	return 0;
}

void
preload_qp_ops(struct verbs_context *ops)
{
	ops->create_qp_ex = create_qp_ex;
}
