/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes and destroys queue pairs. */

#include "nic.h"

#define KNOWN_FLAGS \
	(MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_ALLOW_SCATTER_CQE | MLX5_QP_FLAG_UAR_PAGE_INDEX)

static struct qp *numbered[1U << QP_NODE_SHIFT];

struct qp *
qp_by_number(uint32_t num)
{
	return num >> QP_NODE_SHIFT == fabric_node() ? numbered[num % DIM(numbered)] : NULL;
}

/* Numbers go round, so that a peer's late packet seldom finds a new QP. */
static void
give_number(struct qp *qp)
{
	static uint16_t last;

	while (numbered[++last] != NULL)
		;
	numbered[last] = qp;
	qp->num = fabric_node() << QP_NODE_SHIFT | last;
}

static void
count_uses(struct qp *qp, int change)
{
	qp->uar->base.nb_users += change;
	qp->send_cq->base.nb_users += change;
	qp->recv_cq->base.nb_users += change;
	if (qp->srq != NULL)
		qp->srq->base.nb_users += change;
}

static void
release(struct object *object)
{
	struct qp *qp = (struct qp *)object;

	nic_deactivate(qp);
	multicast_forget(qp);
	LIST_REMOVE(qp, uar_link);
	numbered[qp->num % DIM(numbered)] = NULL;
	count_uses(qp, -1);
}

static bool
is_possible(const struct mlx5_ib_create_qp *layout)
{
	return powerof2(layout->sq_wqe_count) && layout->sq_wqe_count <= MAX_QUEUE_DEPTH &&
	       powerof2(layout->rq_wqe_count) && layout->rq_wqe_count <= MAX_QUEUE_DEPTH &&
	       layout->rq_wqe_shift < 16 && 1U << layout->rq_wqe_shift <= MAX_RECV_WQE_SIZE;
}

/* One buffer holds the RQ, then the SQ. A raw QP has a buffer for each. */
static void
place_rings(struct qp *qp, const struct mlx5_ib_create_qp *layout)
{
	const uint32_t *records = pointer_of(layout->db_addr);

	qp->rq = (struct recv_ring){
		.wqes = pointer_of(layout->buf_addr),
		.nb_wqes = layout->rq_wqe_count,
		.stride = 1U << layout->rq_wqe_shift,
		.record = &records[MLX5_RCV_DBR],
	};
	qp->sq = (struct send_ring){
		.blocks = qp->type == IBV_QPT_RAW_PACKET ?
				  pointer_of(layout->sq_buf_addr) :
				  qp->rq.wqes + (size_t)qp->rq.nb_wqes * qp->rq.stride,
		.nb_blocks = layout->sq_wqe_count,
		.record = &records[MLX5_SND_DBR],
	};
}

/* As Linux chooses. An unsignalled read has no CQE to carry its response. */
static void
choose_scattering(struct qp *qp, uint32_t flags)
{
	if ((flags & MLX5_QP_FLAG_SCATTER_CQE) == 0)
		return;
	qp->scatters_receives = qp->type == IBV_QPT_RC || qp->type == IBV_QPT_UC;
	qp->scatters_responses = qp->type == IBV_QPT_RC &&
				 (qp->signals_all || (flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE) != 0);
}

static int
create(const struct command *command, const struct ib_uverbs_ex_create_qp *request)
{
	const struct mlx5_ib_create_qp *layout = command->driver_in;
	struct context *context = command->context;
	struct object *pd = object_find(context, OBJECT_PD, request->pd_handle);
	struct uar *uar = object_find(context, OBJECT_UAR, layout->bfreg_index);
	struct cq *send_cq = object_find(context, OBJECT_CQ, request->send_cq_handle);
	struct cq *recv_cq = object_find(context, OBJECT_CQ, request->recv_cq_handle);
	struct srq *srq = object_find(context, OBJECT_SRQ, request->srq_handle);
	struct qp *qp;

	if (request->qp_type == IBV_QPT_RAW_PACKET && sim.raw.lacks_net_raw)
		return EPERM;
	if (request->comp_mask == IB_UVERBS_CREATE_QP_MASK_IND_TABLE)
		return rss_qp_create(command);
	if ((request->qp_type != IBV_QPT_RC && request->qp_type != IBV_QPT_UC &&
	     request->qp_type != IBV_QPT_UD && request->qp_type != IBV_QPT_RAW_PACKET) ||
	    request->comp_mask != 0 || request->create_flags != 0 ||
	    (layout->flags & ~KNOWN_FLAGS) != 0)
		return EOPNOTSUPP;
	if (pd == NULL || uar == NULL || send_cq == NULL || recv_cq == NULL ||
	    (request->is_srq != 0 && srq == NULL) || !is_possible(layout))
		return EINVAL;
	qp = object_create(context, OBJECT_QP, sizeof(*qp), pd);
	if (qp == NULL)
		return ENOMEM;
	qp->base.user_handle = request->user_handle;
	qp->base.release = release;
	qp->user_index = layout->uidx;
	qp->type = request->qp_type;
	qp->signals_all = request->sq_sig_all != 0;
	qp->uar = uar;
	qp->send_cq = send_cq;
	qp->recv_cq = recv_cq;
	qp->srq = request->is_srq != 0 ? srq : NULL;
	count_uses(qp, 1);
	LIST_INSERT_HEAD(&uar->qps, qp, uar_link);
	give_number(qp);
	place_rings(qp, layout);
	choose_scattering(qp, layout->flags);
	*(struct ib_uverbs_create_qp_resp *)command->out = (struct ib_uverbs_create_qp_resp){
		.qp_handle = qp->base.handle,
		.qpn = qp->num,
		.max_send_wr = request->max_send_wr,
		.max_recv_wr = request->max_recv_wr,
		.max_send_sge = request->max_send_sge,
		.max_recv_sge = request->max_recv_sge,
		.max_inline_data = request->max_inline_data,
	};
	return 0;
}

int
qp_create(const struct command *command)
{
	const struct ib_uverbs_create_qp *request = command->in;
	struct ib_uverbs_ex_create_qp extended = {0};

	/* The extended request starts as this one does after the response's address. */
	memcpy(&extended, (const uint8_t *)request + sizeof(request->response),
	       sizeof(*request) - sizeof(request->response));
	return create(command, &extended);
}

int
qp_create_ex(const struct command *command)
{
	struct ib_uverbs_ex_create_qp_resp *response = command->out;

	response->response_length = sizeof(*response);
	return create(command, command->in);
}

int
qp_destroy(const struct command *command)
{
	const struct ib_uverbs_destroy_qp *request = command->in;
	struct ib_uverbs_destroy_qp_resp *response = command->out;

	if (object_find(command->context, OBJECT_RSS_QP, request->qp_handle) != NULL)
		return object_destroy(command->context, OBJECT_RSS_QP, request->qp_handle, NULL);
	uar_scan();
	return object_destroy(command->context, OBJECT_QP, request->qp_handle,
			      &response->events_reported);
}
