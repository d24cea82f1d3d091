/* SPDX-License-Identifier: BSD-3-Clause */

/* Turning the device's events into those of verbs. */

#include "verbs/verbs.h"

static bool link_was_up; /* As the program last heard. */

static void
raise_on_port(enum ibv_event_type type)
{
	struct preload_context *context;

	LIST_FOREACH(context, &preload_contexts, link)
		preload_event_raise(&context->verbs.context, type, NULL, NULL);
}

static void
note_link(void)
{
	const bool is_up = preload_link_is_up();

	if (is_up != link_was_up)
		raise_on_port(is_up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	link_was_up = is_up;
}

/* Verbs has an event only for a failure that no completion reports: a peer's bad request. */
static void
take_qp_failure(struct preload_qp *qp, uint8_t status)
{
	if ((status == RTE_RDMA_REMOTE_ACCESS_ERROR || status == RTE_RDMA_REMOTE_INVALID_REQUEST) &&
	    !preload_cq_holds(qp->send_part, qp->verbs.qp_num, status))
		preload_event_raise(qp->verbs.context,
				    status == RTE_RDMA_REMOTE_ACCESS_ERROR ?
					    IBV_EVENT_QP_ACCESS_ERR :
					    IBV_EVENT_QP_REQ_ERR,
				    qp, &qp->nb_events_taken);
	preload_qp_stopped(qp);
}

static void
take_overrun(struct preload_cq *cq)
{
	if (!cq->ignores_overrun)
		preload_event_raise(cq->verbs.context, IBV_EVENT_CQ_ERR, cq, &cq->nb_events_taken);
}

static void
take_low_water(struct preload_srq *srq)
{
	srq->attr.srq_limit = 0;
	preload_event_raise(srq->verbs.context, IBV_EVENT_SRQ_LIMIT_REACHED, srq,
			    &srq->nb_events_taken);
}

static void
take_event(const struct rte_rdma_event *event)
{
	if (event->type == RTE_RDMA_EVENT_LINK_CHANGE)
		note_link();
	else if (event->type == RTE_RDMA_EVENT_ADDR_CHANGE)
		raise_on_port(IBV_EVENT_GID_CHANGE);
	else if (event->user == NULL) /* One of librdmacm's carriers. */
		return;
	else if (event->type == RTE_RDMA_EVENT_CQ_NOTIFY)
		preload_cq_notify(event->user);
	else if (event->type == RTE_RDMA_EVENT_CQ_OVERRUN)
		take_overrun(((struct preload_cq_part *)event->user)->cq);
	else if (event->type == RTE_RDMA_EVENT_SRQ_LOW)
		take_low_water(event->user);
	else if (event->type == RTE_RDMA_EVENT_QP_FATAL)
		take_qp_failure(event->user, (uint8_t)event->status);
}

void
preload_dispatch_start(void)
{
	if (preload_engine.take_verbs_event == NULL)
		link_was_up = preload_link_is_up();
	preload_engine.take_verbs_event = take_event;
}
