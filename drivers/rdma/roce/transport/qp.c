/* SPDX-License-Identifier: BSD-3-Clause */

/* A QP's states, and handing packets to and from its roles. */

#include <string.h>

#include "transport/roles.h"

static uint32_t
own_recv_depth(const struct roce_qp_queues *queues)
{
	return queues->srq != NULL || queues->conf->recv_pool != NULL ? 0 :
									queues->conf->recv_depth;
}

/* Where the parts of a QP's memory start. The send queue is first. */
struct memory_plan {
	size_t rq;
	size_t recv_sges;
	size_t responses;
	size_t end;
};

static struct memory_plan
plan_memory(const struct roce_qp_queues *queues)
{
	const struct rte_rdma_qp_conf *conf = queues->conf;
	struct memory_plan plan;

	plan.rq = roce_sq_memory_size(conf->send_depth, conf->max_send_sges, conf->max_inline);
	plan.recv_sges = plan.rq + roce_rq_memory_size(own_recv_depth(queues), conf->max_recv_sges);
	plan.responses = plan.recv_sges;
	if (queues->srq != NULL)
		plan.responses += queues->srq->max_sges * sizeof(struct rte_rdma_sge);
	plan.end = plan.responses;
	if (conf->type == RTE_RDMA_QP_RC)
		plan.end += rte_align32pow2(conf->max_rd_atomic) *
			    (sizeof(struct roce_response) + sizeof(struct roce_atomic_result));
	else if (conf->type == RTE_RDMA_QP_UC)
		plan.end += sizeof(struct roce_uc);
	return plan;
}

size_t
roce_qp_memory_size(const struct roce_qp_queues *queues)
{
	return plan_memory(queues).end;
}

/* Give back all that it has of its path and of the stash. */
static void
cease(struct roce_qp *qp)
{
	roce_retry_stop_timers(&qp->requester);
	qp->requester.offer_due = false;
	roce_reorder_drop(qp);
	roce_repair_drop(qp);
	if (qp->stake.path != NULL) {
		roce_stake_leave_queue(&qp->stake);
		roce_stake_settle(&qp->stake, 0);
	}
}

static void
reset(struct roce_qp *qp)
{
	cease(qp);
	qp->requester =
		(struct roce_requester){.echoed_psn = ROCE_24_BITS, .failure = RTE_RDMA_FLUSHED};
	qp->responder = (struct roce_responder){.recv_failure = RTE_RDMA_FLUSHED};
	qp->pacer = (struct roce_pacer){0};
	qp->is_held = false;
	qp->retransmits = 0;
	qp->lost_messages = 0;
	roce_retry_stop_timers(&qp->requester);
	if (qp->service == ROCE_UC)
		*qp->uc = (struct roce_uc){.takes_blocks = qp->uc->takes_blocks};
	else if (qp->responses != NULL)
		memset(roce_result_at(qp, 0), 0,
		       (qp->fetch_mask + 1U) * sizeof(struct roce_atomic_result));
}

void
roce_qp_init(struct roce_qp *qp, struct roce_env *env, uint32_t qp_num,
	     const struct roce_qp_queues *queues, void *memory)
{
	static const uint8_t services[] = {
		[RTE_RDMA_QP_RC] = ROCE_RC,
		[RTE_RDMA_QP_UC] = ROCE_UC,
		[RTE_RDMA_QP_UD] = ROCE_UD,
	};
	const struct rte_rdma_qp_conf *conf = queues->conf;
	struct memory_plan plan = plan_memory(queues);

	*qp = (struct roce_qp){
		.env = env,
		.service = services[conf->type],
		.timestamps = (conf->flags & RTE_RDMA_QP_F_TIMESTAMP) != 0,
		.qp_num = qp_num,
		.user = conf->user,
		.send_cq = queues->send_cq,
		.recv_cq = queues->recv_cq,
		.rq = queues->srq != NULL ? queues->srq : &qp->own_rq,
		.fetch_mask = (uint8_t)(rte_align32pow2(conf->max_rd_atomic) - 1),
		.responses =
			plan.end != plan.responses ? RTE_PTR_ADD(memory, plan.responses) : NULL,
	};
	roce_sq_init(&qp->sq, conf->send_depth, conf->max_send_sges, conf->max_inline, memory);
	if ((conf->flags & RTE_RDMA_QP_F_SIGNAL_ALL) != 0)
		qp->sq.forced_flags = RTE_RDMA_WR_F_SIGNAL;
	roce_rq_init(&qp->own_rq, own_recv_depth(queues), conf->max_recv_sges, conf->recv_pool,
		     RTE_PTR_ADD(memory, plan.rq));
	if (queues->srq != NULL)
		qp->own_rq.sges = RTE_PTR_ADD(memory, plan.recv_sges);
	if (qp->service == ROCE_UC)
		qp->uc->takes_blocks = (conf->flags & RTE_RDMA_QP_F_BLOCKS) != 0;
	reset(qp);
}

static void
start_responder(struct roce_qp *qp, const struct rte_rdma_qp_attr *attr)
{
	qp->dest_qp_num = attr->dest_qp_num;
	qp->mtu_shift = rte_bsf32(attr->mtu);
	qp->responder.expected_seq = attr->recv_psn;
	qp->responder.ack_seq = attr->recv_psn - 1;
	qp->responder.max_responses = attr->max_dest_rd_atomic;
}

static void
start_requester(struct roce_requester *requester, const struct rte_rdma_qp_attr *attr)
{
	requester->acked_seq = attr->send_psn;
	requester->next_seq = attr->send_psn;
	requester->fresh_seq = attr->send_psn;
	requester->window = ROCE_MAX_WINDOW;
	requester->max_fetches = attr->max_rd_atomic;
	requester->retry_count = attr->retry_count;
	requester->retries_left = attr->retry_count;
	requester->rnr_retry = attr->rnr_retry;
	requester->rnr_retries_left = attr->rnr_retry;
	requester->timeout_us = attr->timeout_us;
	requester->adapts_timeout = (attr->mask & RTE_RDMA_QP_ATTR_TIMEOUT) == 0;
}

static void
stop(struct roce_qp *qp)
{
	cease(qp);
	/*
	 * An ACK that is due still goes out, or the peer would see a request fail that we have
	 * completed. One behind unsent responses would only make it ask for them again.
	 */
	if (qp->responder.nb_responses != 0) {
		qp->responder.nb_responses = 0;
		qp->responder.ack_due = false;
		qp->responder.nak = 0;
	}
}

void
roce_qp_modify(struct roce_qp *qp, const struct rte_rdma_qp_attr *attr)
{
	if (attr->state == RTE_RDMA_QP_RESET) {
		reset(qp);
	} else if (attr->state == RTE_RDMA_QP_ERR) {
		stop(qp);
	} else {
		if (qp->state < RTE_RDMA_QP_RTR && attr->state >= RTE_RDMA_QP_RTR)
			start_responder(qp, attr);
		if (qp->state < RTE_RDMA_QP_RTS && attr->state == RTE_RDMA_QP_RTS)
			start_requester(&qp->requester, attr);
		qp->qkey = attr->qkey;
		qp->responder.access = (uint8_t)attr->access;
		qp->responder.rnr_timer = rte_rdma_pmd_rnr_timer_from_us(attr->rnr_delay_us);
		qp->requester.early_retry_us = attr->early_retry_us;
		roce_pacer_set_limit(&qp->pacer, attr->rate_limit_kbps);
	}
	qp->state = (uint8_t)attr->state;
}

void
roce_qp_fail(struct roce_qp *qp, enum rte_rdma_status status)
{
	if (qp->state == RTE_RDMA_QP_ERR)
		return;
	qp->state = RTE_RDMA_QP_ERR;
	cease(qp);
	qp->env->event(qp, RTE_RDMA_EVENT_QP_FATAL, status);
}

/* Returns how many it took. Any packet may change the QP's state. */
static __rte_always_inline uint32_t
take_some(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets,
	  uint64_t now_ns)
{
	const uint16_t traits = roce_packet_traits(packets);
	const bool is_response = (traits & ROCE_IS_RESPONSE) != 0;

	if (unlikely(qp->state != RTE_RDMA_QP_RTS && (qp->state != RTE_RDMA_QP_RTR || is_response)))
		ROCE_COUNT(qp, drop_qp_state, 1);
	else if (unlikely((packets->opcode & ROCE_SERVICE_MASK) != qp->service ||
			  (traits == 0 && qp->service != ROCE_RC)) &&
		 (packets->opcode != ROCE_REPORT || !qp->requester.has_offered))
		ROCE_COUNT(qp, drop_bad_opcode, 1);
	else if (is_response)
		return roce_completer_input(qp, packets, nb_packets, now_ns);
	else if (qp->service == ROCE_RC)
		return roce_responder_input(qp, packets, nb_packets, now_ns);
	else if (qp->service == ROCE_UC)
		roce_uc_input(qp, packets, now_ns);
	else
		roce_ud_input(qp, packets, now_ns);
	return 1;
}

void
roce_qp_input(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets,
	      uint64_t now_ns)
{
	do {
		const uint32_t count = take_some(qp, packets, nb_packets, now_ns);

		packets += count;
		nb_packets -= count;
	} while (unlikely(nb_packets != 0));
}

__rte_noinline uint16_t
roce_unpaced_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room, uint64_t now_ns)
{
	const bool has_requests = roce_requester_has_output(qp);
	/* A peer that never stops reading must not starve our own requests. */
	uint16_t count =
		!roce_responder_has_output(&qp->responder) ?
			0 :
			roce_response_output(qp, packets, has_requests ? (room + 1) / 2 : room);

	if (has_requests && qp->state == RTE_RDMA_QP_RTS && count != room &&
	    !roce_scratch_is_spent(qp->env))
		count += roce_requester_output(qp, packets + count, room - count, now_ns);
	return count;
}

uint16_t
roce_qp_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room, uint64_t now_ns)
{
	qp->env->scratch_used = 0;
	if (unlikely(roce_pacer_is_on(&qp->pacer)))
		return roce_paced_output(qp, packets, room, now_ns);
	/* Mostly one role has output, and then no registers need saving. */
	if (!roce_requester_has_output(qp))
		return roce_response_output(qp, packets, room);
	if (!roce_responder_has_output(&qp->responder) && qp->state == RTE_RDMA_QP_RTS && room != 0)
		return roce_requester_output(qp, packets, room, now_ns);
	return roce_unpaced_output(qp, packets, room, now_ns);
}

void
roce_stake_wake(struct roce_stake *stake)
{
	struct roce_qp *qp = container_of(stake, struct roce_qp, stake);

	qp->env->wake(qp);
}

uint64_t
roce_qp_rare_deadline(const struct roce_qp *qp)
{
	uint64_t deadline_ns = qp->is_held ? qp->pacer.free_at_ns : ROCE_NEVER;

	deadline_ns = RTE_MIN(deadline_ns, roce_stake_deadline(&qp->stake));
	if (qp->early != NULL)
		deadline_ns = RTE_MIN(deadline_ns, qp->early->give_up_at_ns);
	return qp->repair != NULL ? RTE_MIN(deadline_ns, roce_repair_deadline(qp)) : deadline_ns;
}

void
roce_qp_expire(struct roce_qp *qp, uint64_t now_ns)
{
	if (qp->early != NULL && now_ns >= qp->early->give_up_at_ns)
		roce_reorder_give_up(qp);
	if (qp->repair != NULL)
		roce_repair_review(qp, now_ns);
	roce_retry_expire(qp, now_ns);
	if (now_ns >= roce_stake_deadline(&qp->stake))
		qp->stake.has_turn = true;
	if (now_ns >= qp->pacer.free_at_ns)
		qp->is_held = false;
}

struct rte_rdma_qp_stats
roce_qp_stats(const struct roce_qp *qp)
{
	if (qp->service == ROCE_RC)
		return (struct rte_rdma_qp_stats){.retransmits = qp->retransmits};
	return (struct rte_rdma_qp_stats){.lost_packets = qp->lost_packets,
					  .lost_messages = qp->lost_messages};
}
