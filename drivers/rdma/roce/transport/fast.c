/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The fast path for small RC messages that arrive in order. What holds for the whole burst is
 * checked once. A packet with anything unusual about it is left to the general path, which also
 * makes every refusal.
 */

#include "transport/roles.h"

static __rte_always_inline bool
has_seq(const uint8_t *bth, uint32_t seq)
{
	return roce_psn_ahead(roce_bth_psn(bth), seq) == 0;
}

static bool
responder_is_idle(const struct roce_qp *qp)
{
	const struct roce_responder *responder = &qp->responder;

	return responder->inbound == ROCE_INBOUND_NONE && responder->nak == 0 &&
	       !responder->gap_reported && !responder->report_due && !responder->holds_recv &&
	       qp->early == NULL;
}

static uint16_t
count_messages(struct roce_responder *responder, uint16_t count)
{
	if (count != 0) {
		responder->expected_seq += count;
		responder->ack_seq = responder->expected_seq - 1;
		responder->msn += count;
		responder->ack_due = true;
	}
	return count;
}

/* The RETHs that are in order and name one key and length, and the least range that holds them. */
struct targets {
	uint64_t low;
	uint64_t high; /* The last start. */
	uint16_t count;
};

static __rte_always_inline struct targets
find_targets(const struct roce_fast_burst *burst, uint32_t seq, struct roce_reth first)
{
	struct targets targets = {first.va, first.va, 0};

	for (; targets.count < burst->nb_packets; targets.count++) {
		const uint8_t *bth = burst->bths[targets.count];
		const struct roce_reth reth = roce_reth_of(bth);

		if (unlikely(!has_seq(bth, seq++) || reth.key_and_length != first.key_and_length))
			break;
		targets.low = RTE_MIN(targets.low, reth.va);
		targets.high = RTE_MAX(targets.high, reth.va);
	}
	return targets;
}

/* A key that allows a range, in one piece, allows every access inside it. Returns its start. */
static __rte_always_inline uint8_t *
resolve_targets(const struct roce_qp *qp, struct targets targets, struct roce_reth first,
		uint32_t right)
{
	const uint64_t span = targets.high - targets.low + (uint32_t)first.key_and_length;
	struct rte_rdma_range range;

	if (targets.high - targets.low > ROCE_MAX_MESSAGE)
		return NULL;
	range = roce_remote_range(qp, (uint32_t)(first.key_and_length >> 32), targets.low,
				  (uint32_t)span, right);
	return range.length == span ? range.addr : NULL;
}

static uint16_t
take_writes(struct roce_qp *qp, const struct roce_fast_burst *burst)
{
	const struct roce_reth first = roce_reth_of(burst->bths[0]);
	const struct targets targets = find_targets(burst, qp->responder.expected_seq, first);
	const uint32_t length = burst->model->length;
	uint8_t *low;

	if ((uint32_t)first.key_and_length != length)
		return 0;
	low = resolve_targets(qp, targets, first, RTE_RDMA_ACCESS_REMOTE_WRITE);
	if (low == NULL)
		return 0;
	for (uint16_t i = 0; i < targets.count; i++) {
		const uint8_t *bth = burst->bths[i];
		const uint64_t offset = roce_reth_of(bth).va - targets.low;

		/* With a zero-copy port the peer can still change the frame. */
		if (unlikely(offset > targets.high - targets.low))
			return count_messages(&qp->responder, i);
		roce_write_last_byte_last(low + offset, bth + ROCE_BTH_SIZE + ROCE_RETH_SIZE,
					  length);
	}
	return count_messages(&qp->responder, targets.count);
}

/* Each takes one response. Its key is checked again when that is made. */
static uint16_t
take_read_requests(struct roce_qp *qp, const struct roce_fast_burst *burst)
{
	struct roce_responder *responder = &qp->responder;
	const struct roce_reth first = roce_reth_of(burst->bths[0]);
	const struct targets targets = find_targets(burst, responder->expected_seq, first);
	struct roce_response response = {
		.rkey = (uint32_t)(first.key_and_length >> 32),
		.length = (uint32_t)first.key_and_length,
		.seq = responder->expected_seq,
		.msn = responder->msn,
	};

	if (targets.count == 0 || response.length - 1 >= roce_qp_mtu(qp) ||
	    responder->nb_responses + targets.count > responder->max_responses ||
	    resolve_targets(qp, targets, first, RTE_RDMA_ACCESS_REMOTE_READ) == NULL)
		return 0;
	for (unsigned int i = 0, end = responder->nb_responses; i < targets.count; i++) {
		struct roce_response *queued = roce_response_at(qp, end + i);

		*queued = response;
		queued->value = roce_reth_of(burst->bths[i]).va;
		queued->seq += i;
		queued->msn += i + 1;
	}
	responder->has_read = true;
	responder->nb_responses += targets.count;
	responder->expected_seq += targets.count;
	responder->msn += targets.count;
	responder->ack_due = false;
	return targets.count;
}

static uint16_t
take_sends(struct roce_qp *qp, const struct roce_fast_burst *burst)
{
	const struct rte_rdma_completion model = {
		.qp_user = qp->user,
		.qp_num = qp->qp_num,
		.length = burst->model->length,
		.opcode = RTE_RDMA_OP_RECV,
	};
	const uint32_t seq = qp->responder.expected_seq;
	struct roce_cq *cq = qp->recv_cq;
	struct roce_rq *rq = qp->rq;
	uint32_t limit = RTE_MIN((uint32_t)burst->nb_packets, rq->head - rq->tail);
	uint16_t count = 0;

	if (burst->model->solicited || qp->timestamps || cq->arm != ROCE_CQ_UNARMED ||
	    rq->limit != 0 || roce_cq_count(cq) + limit > cq->depth)
		return 0;
	for (; count < limit && likely(has_seq(burst->bths[count], seq + count)); count++) {
		const struct roce_work *recv = &rq->ring[rq->tail & rq->mask];
		struct rte_rdma_completion *completion = roce_cq_next(cq);

		if (unlikely(recv->layout != ROCE_FLAT || recv->lkey != 0 ||
			     recv->length < model.length))
			break;
		roce_copy(recv->addr, burst->bths[count] + ROCE_BTH_SIZE, model.length);
		*completion = model;
		completion->user = recv->user;
		cq->head++;
		rq->tail++;
	}
	return count_messages(&qp->responder, count);
}

static uint16_t
take_read_responses(struct roce_qp *qp, const struct roce_fast_burst *burst, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;
	const uint32_t length = burst->model->length;
	const uint32_t limit = RTE_MIN(burst->nb_packets, (uint16_t)requester->fetches);
	uint16_t count = 0;

	if (requester->acked_packets != 0 || qp->repair != NULL ||
	    requester->fresh_seq - requester->acked_seq < limit)
		return 0;
	for (; count < limit; count++) {
		const struct roce_work *work = &roce_sq_at(&qp->sq, qp->sq.acked)->work;
		const uint8_t *bth = burst->bths[count];

		if (unlikely(!has_seq(bth, requester->acked_seq + count) ||
			     (bth[ROCE_BTH_SIZE] & ROCE_AETH_KIND_MASK) != ROCE_AETH_ACK ||
			     work->opcode != RTE_RDMA_OP_READ || work->layout != ROCE_FLAT ||
			     work->lkey != 0 || work->length != length))
			break;
		roce_copy(work->addr, bth + ROCE_BTH_SIZE + ROCE_AETH_SIZE, length);
		qp->sq.acked++;
	}
	requester->fetches -= count;
	if (count != 0)
		roce_completer_note_progress(qp, count, now_ns);
	return count;
}

/* Returns how many packets it took, from the burst's start. */
static uint16_t
take_in_order(struct roce_qp *qp, const struct roce_fast_burst *burst, uint64_t now_ns)
{
	const bool takes_requests = qp->state == RTE_RDMA_QP_RTS || qp->state == RTE_RDMA_QP_RTR;

	if (qp->service != ROCE_RC)
		return 0;
	if (burst->model->opcode == ROCE_READ_REQUEST)
		return takes_requests && responder_is_idle(qp) ? take_read_requests(qp, burst) : 0;
	if (burst->model->length - 1 >= roce_qp_mtu(qp))
		return 0;
	switch (burst->model->opcode) {
	case ROCE_WRITE_ONLY:
		return takes_requests && responder_is_idle(qp) ? take_writes(qp, burst) : 0;
	case ROCE_SEND_ONLY:
		return takes_requests && responder_is_idle(qp) ? take_sends(qp, burst) : 0;
	case ROCE_READ_RESPONSE_ONLY:
		return qp->state == RTE_RDMA_QP_RTS ? take_read_responses(qp, burst, now_ns) : 0;
	default:
		return 0;
	}
}

void
roce_qp_input_fast(struct roce_qp *qp, const struct roce_fast_burst *burst, uint64_t now_ns)
{
	for (uint16_t i = take_in_order(qp, burst, now_ns); i < burst->nb_packets; i++) {
		struct roce_packet packet = *burst->model;

		roce_packet_parse_like(burst->bths[i], &packet);
		roce_qp_input(qp, &packet, now_ns);
	}
}
