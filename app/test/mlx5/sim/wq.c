/* SPDX-License-Identifier: BSD-3-Clause */

/* The commands on receive work queues. */

#include "nic.h"

static void
release(struct object *object)
{
	struct qp *wq = (struct qp *)object;

	nic_deactivate(wq);
	wq->recv_cq->base.nb_users--;
}

static bool
is_possible(const struct mlx5_ib_create_wq *layout)
{
	return layout->rq_wqe_count != 0 && powerof2(layout->rq_wqe_count) &&
	       layout->rq_wqe_count <= MAX_QUEUE_DEPTH && layout->rq_wqe_shift < 16 &&
	       1U << layout->rq_wqe_shift <= MAX_RECV_WQE_SIZE;
}

int
wq_create(const struct command *command)
{
	const struct ib_uverbs_ex_create_wq *request = command->in;
	const struct mlx5_ib_create_wq *layout = command->driver_in;
	struct object *pd = object_find(command->context, OBJECT_PD, request->pd_handle);
	struct cq *cq = object_find(command->context, OBJECT_CQ, request->cq_handle);
	struct qp *wq;

	if (request->comp_mask != 0 || request->create_flags != 0 || layout->flags != 0 ||
	    layout->comp_mask != 0)
		return EOPNOTSUPP;
	if (pd == NULL || cq == NULL || request->wq_type != IBV_WQT_RQ || !is_possible(layout))
		return EINVAL;
	wq = object_create(command->context, OBJECT_WQ, sizeof(*wq), pd);
	if (wq == NULL)
		return ENOMEM;
	wq->base.user_handle = request->user_handle;
	wq->base.release = release;
	wq->num = wq->base.handle;
	wq->user_index = layout->user_index;
	wq->recv_cq = cq;
	cq->base.nb_users++;
	wq->rq = (struct recv_ring){
		.wqes = pointer_of(layout->buf_addr),
		.nb_wqes = layout->rq_wqe_count,
		.stride = 1U << layout->rq_wqe_shift,
		.record = pointer_of(layout->db_addr),
	};
	*(struct ib_uverbs_ex_create_wq_resp *)command->out = (struct ib_uverbs_ex_create_wq_resp){
		.response_length = sizeof(struct ib_uverbs_ex_create_wq_resp),
		.wq_handle = wq->base.handle,
		.max_wr = request->max_wr,
		.max_sge = request->max_sge,
		.wqn = wq->num,
	};
	return 0;
}

/* The NIC is told the present state. The kernel knows only the one that it last set. */
static bool
names_true_state(const struct qp *wq, const struct ib_uverbs_ex_modify_wq *request)
{
	static const enum ibv_qp_state states[] = {
		[IBV_WQS_RESET] = IBV_QPS_RESET,
		[IBV_WQS_RDY] = IBV_QPS_RTR,
		[IBV_WQS_ERR] = IBV_QPS_ERR,
	};

	if ((request->attr_mask & IBV_WQ_ATTR_CURR_STATE) == 0)
		return wq->attr.qp_state == wq->state;
	return request->curr_wq_state < DIM(states) && states[request->curr_wq_state] == wq->state;
}

int
wq_modify(const struct command *command)
{
	const struct ib_uverbs_ex_modify_wq *request = command->in;
	struct qp *wq = object_find(command->context, OBJECT_WQ, request->wq_handle);

	if ((request->attr_mask & ~IBV_WQ_ATTR_CURR_STATE) != IBV_WQ_ATTR_STATE)
		return EOPNOTSUPP;
	if (wq == NULL)
		return EINVAL;
	if (!names_true_state(wq, request))
		return REFUSE(EINVAL, BAD_STATE, "WQ %#x is not in the state named", wq->num);
	if (request->wq_state == IBV_WQS_RESET) {
		nic_deactivate(wq);
		wq->state = IBV_QPS_RESET;
		wq->rq.nb_taken = 0;
	} else if (request->wq_state == IBV_WQS_RDY && wq->state != IBV_QPS_ERR) {
		wq->state = IBV_QPS_RTR;
	} else if (request->wq_state == IBV_WQS_ERR && wq->state != IBV_QPS_RESET) {
		qp_enter_error(wq);
	} else {
		return REFUSE(EINVAL, BAD_STATE, "WQ %#x cannot go to state %u", wq->num,
			      request->wq_state);
	}
	wq->attr.qp_state = wq->state;
	return 0;
}

int
wq_destroy(const struct command *command)
{
	const struct ib_uverbs_ex_destroy_wq *request = command->in;
	struct ib_uverbs_ex_destroy_wq_resp *response = command->out;

	response->response_length = sizeof(*response);
	return object_destroy(command->context, OBJECT_WQ, request->wq_handle,
			      &response->events_reported);
}
