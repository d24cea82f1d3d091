/* SPDX-License-Identifier: BSD-3-Clause */

/* What the transport keeps so that trouble can be explained. */

#include "transport/roles.h"

#define MOST_REQUESTS_RECALLED 64U

void
roce_qp_count(struct roce_qp *qp, size_t offset, enum roce_incident incident, uint32_t count)
{
	*(uint64_t *)RTE_PTR_ADD(&qp->env->counters, offset) += count;
	if (count != 0 && qp->env->note != NULL)
		qp->env->note(qp, incident, count);
}

/* Finished requests stay in the ring until new ones take their slots. */
static void
recall(struct roce_qp *qp, const struct roce_wqe *stuck, uint32_t nb_acked_packets)
{
	struct roce_evidence *evidence = &qp->evidence;
	const struct roce_sq *sq = &qp->sq;
	const uint32_t nb_kept =
		RTE_MIN(sq->mask + 1 - (sq->posted - sq->acked), MOST_REQUESTS_RECALLED);
	uint32_t nb_packets = qp->requester.acked_packets;

	evidence->as_long_passed = nb_packets != 0;
	for (uint32_t back = 1; back <= nb_kept && nb_packets < nb_acked_packets; back++) {
		const struct roce_wqe *wqe = roce_sq_at(sq, sq->acked - back);

		if (roce_wqe_is_local(wqe))
			continue;
		if (wqe->work.length >= evidence->stuck_length &&
		    roce_wqe_fetches(wqe) == roce_wqe_fetches(stuck))
			evidence->as_long_passed = true;
		nb_packets += roce_nb_packets(wqe->work.length, qp->mtu_shift);
	}
	evidence->knows_all = nb_packets >= nb_acked_packets;
}

void
roce_qp_gather_evidence(struct roce_qp *qp, uint32_t first_psn)
{
	const struct roce_wqe *wqe = roce_sq_at(&qp->sq, qp->sq.acked);
	struct roce_evidence *evidence = &qp->evidence;
	uint32_t left;

	evidence->is_stuck = qp->sq.acked != qp->sq.posted && !roce_wqe_is_local(wqe);
	if (!evidence->is_stuck)
		return;
	left = wqe->work.length - (qp->requester.acked_packets << qp->mtu_shift);
	evidence->stuck_opcode = wqe->work.opcode;
	evidence->stuck_length = (uint16_t)RTE_MIN(left, roce_qp_mtu(qp));
	recall(qp, wqe, qp->requester.acked_seq - first_psn);
}

enum roce_limit
roce_qp_limit(const struct roce_qp *qp)
{
	const struct roce_requester *requester = &qp->requester;
	const struct roce_wqe *next = roce_sq_at(&qp->sq, qp->sq.sent);

	if (requester->lacks_receives && (requester->recovering || qp->sq.sent != qp->sq.posted))
		return ROCE_LIMIT_RECEIVES;
	if (qp->repair != NULL && roce_repair_has_due(qp))
		return qp->is_held ? ROCE_LIMIT_RATE : ROCE_LIMIT_PATH;
	if (qp->sq.sent == qp->sq.posted)
		return ROCE_LIMIT_APPLICATION;
	if (qp->is_held)
		return ROCE_LIMIT_RATE;
	if ((roce_wqe_fetches(next) && requester->fetches >= requester->max_fetches) ||
	    ((next->work.flags & RTE_RDMA_WR_F_FENCE) != 0 && requester->fetches != 0))
		return ROCE_LIMIT_READ_DEPTH;
	if ((qp->stake.is_queued && !qp->stake.has_turn) || roce_requester_own_room(qp) == 0)
		return ROCE_LIMIT_PATH;
	return ROCE_LIMIT_PORT;
}
