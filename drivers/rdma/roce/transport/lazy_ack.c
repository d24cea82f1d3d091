/* SPDX-License-Identifier: BSD-3-Clause */

/* Holds an ACK back for a moment, so that a reply goes first (RTE_RDMA_QP_F_LAZY_ACK). */

#include "transport/qp.h"

#define MOST_PACKETS_HELD 16U

bool
roce_qp_hold_ack(struct roce_qp *qp, uint64_t until_ns)
{
	struct roce_responder *responder = &qp->responder;
	struct roce_held_ack *held = &qp->env->held_ack;

	responder->ack_is_held = false;
	if (!responder->ack_due || responder->nak != 0 || responder->report_due ||
	    responder->nb_responses != 0 || qp->state != RTE_RDMA_QP_RTS)
		return false;
	if (held->qp == NULL)
		*held = (struct roce_held_ack){qp, until_ns, responder->ack_seq};
	if (held->qp != qp)
		return false;
	if (responder->ack_seq - held->first_seq >= MOST_PACKETS_HELD)
		held->until_ns = 0;
	responder->ack_is_held = held->until_ns != 0;
	return responder->ack_is_held;
}

struct roce_qp *
roce_env_release_ack(struct roce_env *env)
{
	struct roce_qp *qp = env->held_ack.qp;

	qp->responder.ack_is_held = false;
	env->held_ack.qp = NULL;
	return qp;
}
