/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes RC requests: in order and once each, whatever the network does (IBA 9.7.4). */

#include "transport/roles.h"

#define ATOMIC_SIZE 8U

/* Refuse the packet at expected_seq: for now if we are not ready, else for good. */
static __rte_noinline void
refuse(struct roce_qp *qp, enum roce_outcome outcome)
{
	static const struct {
		uint8_t nak;
		uint8_t status;
		bool fails_recv;
	} failures[] = {
		[ROCE_INVALID] = {ROCE_NAK_INVALID_REQUEST, RTE_RDMA_REMOTE_INVALID_REQUEST},
		[ROCE_WRONG_MTU] = {ROCE_NAK_INVALID_REQUEST, RTE_RDMA_MTU_MISMATCH, true},
		[ROCE_DENIED] = {ROCE_NAK_ACCESS, RTE_RDMA_REMOTE_ACCESS_ERROR},
		[ROCE_TOO_LONG] = {ROCE_NAK_INVALID_REQUEST, RTE_RDMA_LOCAL_LENGTH_ERROR, true},
		[ROCE_BAD_RECEIVE] = {ROCE_NAK_OPERATION, RTE_RDMA_LOCAL_PROTECTION_ERROR, true},
	};
	struct roce_responder *responder = &qp->responder;

	roce_count_refusal(qp, outcome);
	roce_reorder_drop(qp);
	if (outcome == ROCE_NOT_READY) {
		roce_responder_ask_again(responder, ROCE_AETH_RNR_NAK | responder->rnr_timer);
		return;
	}
	if (failures[outcome].fails_recv)
		responder->recv_failure = failures[outcome].status;
	responder->nak = failures[outcome].nak;
	responder->nak_seq = responder->expected_seq;
	qp->evidence.has_refused = true;
	roce_qp_fail(qp, failures[outcome].status);
}

/*
 * Make room for one more response. A requester within its limit can only have filled the queue
 * with duplicates, which it no longer waits for or will send again.
 */
static __rte_always_inline bool
admit_response(struct roce_qp *qp)
{
	struct roce_responder *responder = &qp->responder;

	if (likely(responder->nb_responses < responder->max_responses))
		return true;
	for (unsigned int i = 0; i < responder->nb_responses; i++) {
		if (!roce_response_at(qp, i)->is_duplicate)
			continue;
		for (; i != 0; i--)
			*roce_response_at(qp, i) = *roce_response_at(qp, i - 1);
		roce_response_pop(responder);
		return true;
	}
	return false;
}

static __rte_always_inline void
queue_read(struct roce_qp *qp, const struct roce_packet *packet, uint32_t seq, bool is_duplicate)
{
	*roce_response_at(qp, qp->responder.nb_responses++) = (struct roce_response){
		.value = packet->va,
		.rkey = packet->rkey,
		.length = packet->dma_length,
		.seq = seq,
		.msn = qp->responder.msn,
		.is_duplicate = is_duplicate,
	};
}

static void
queue_result(struct roce_qp *qp, const struct roce_atomic_result *result, bool is_duplicate)
{
	*roce_response_at(qp, qp->responder.nb_responses++) = (struct roce_response){
		.value = result->value,
		.seq = result->seq,
		.msn = qp->responder.msn,
		.is_atomic = true,
		.is_duplicate = is_duplicate,
	};
}

static __rte_always_inline enum roce_outcome
take_read(struct roce_qp *qp, struct roce_reach *reach, const struct roce_packet *packet)
{
	struct roce_responder *responder = &qp->responder;

	if (unlikely(packet->dma_length > ROCE_MAX_MESSAGE))
		return ROCE_INVALID;
	/* An empty read names no memory, so its key is not checked (IBA C9-88). */
	if (packet->dma_length == 0 ? (responder->access & RTE_RDMA_ACCESS_REMOTE_READ) == 0 :
				      roce_reach(reach, qp, packet->rkey, packet->va,
						 packet->dma_length, RTE_RDMA_ACCESS_REMOTE_READ)
						      .addr == NULL)
		return ROCE_DENIED;
	responder->msn++;
	responder->has_read = true;
	queue_read(qp, packet, responder->expected_seq, false);
	responder->expected_seq += roce_nb_packets(packet->dma_length, qp->mtu_shift);
	return ROCE_DONE;
}

static __rte_noinline enum roce_outcome
take_atomic(struct roce_qp *qp, const struct roce_packet *packet)
{
	struct roce_reach reach = {0};
	struct roce_responder *responder = &qp->responder;
	struct roce_atomic_result *result;
	uint64_t original = packet->compare;
	struct rte_rdma_range word;

	if (packet->va % ATOMIC_SIZE != 0)
		return ROCE_INVALID;
	word = roce_reach(&reach, qp, packet->rkey, packet->va, ATOMIC_SIZE,
			  RTE_RDMA_ACCESS_REMOTE_ATOMIC);
	if (word.addr == NULL)
		return ROCE_DENIED;
	/* The region may be a list, or have an address of its own. */
	if (word.length != ATOMIC_SIZE || (uintptr_t)word.addr % ATOMIC_SIZE != 0)
		return ROCE_INVALID;
	/* Other threads, and the application, may be at the same word. */
	if (packet->opcode == ROCE_FETCH_ADD)
		original = __atomic_fetch_add((uint64_t *)word.addr, packet->operand,
					      __ATOMIC_SEQ_CST);
	else
		__atomic_compare_exchange_n((uint64_t *)word.addr, &original, packet->operand,
					    false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	result = roce_result_at(qp, responder->next_result++);
	*result = (struct roce_atomic_result){original, responder->expected_seq++, true};
	responder->msn++;
	queue_result(qp, result, false);
	return ROCE_DONE;
}

/* Reads and atomics, and what we do not know. A read of several PSNs ends the run. */
static __rte_noinline struct roce_progress
take_fetches(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets)
{
	struct roce_responder *responder = &qp->responder;
	const bool reads = packets->opcode == ROCE_READ_REQUEST;
	const uint32_t first_seq = responder->expected_seq;
	struct roce_progress progress = {0, ROCE_INVALID};
	struct roce_reach reach = {0};

	if (unlikely(roce_packet_traits(packets) == 0 || responder->inbound != ROCE_INBOUND_NONE))
		return progress;
	do {
		if (unlikely(!admit_response(qp)))
			progress.outcome = ROCE_INVALID;
		else
			progress.outcome =
				reads ? take_read(qp, &reach, packets) : take_atomic(qp, packets);
		packets++;
	} while (likely(progress.outcome == ROCE_DONE) && ++progress.nb_done != nb_packets &&
		 responder->expected_seq - first_seq == progress.nb_done);
	/* A response acknowledges everything before it. */
	if (likely(progress.nb_done != 0))
		responder->ack_due = responder->report_due;
	return progress;
}

static __rte_always_inline struct roce_progress
take_pushes(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets,
	    uint16_t traits, uint64_t now_ns)
{
	const struct roce_progress progress = roce_place_run(qp, packets, nb_packets, now_ns);
	struct roce_responder *responder = &qp->responder;

	if (unlikely(progress.nb_done == 0))
		return progress;
	responder->expected_seq += progress.nb_done;
	responder->ack_seq = responder->expected_seq - 1;
	if ((traits & ROCE_ENDS_MESSAGE) != 0) {
		responder->msn += progress.nb_done;
		responder->ack_due = true;
	} else {
		for (uint32_t i = 0; i < progress.nb_done; i++)
			responder->ack_due |= packets[i].ack_request;
	}
	return progress;
}

static bool
is_still_to_send(const struct roce_qp *qp, uint32_t seq, uint32_t nb_packets)
{
	for (unsigned int i = 0; i < qp->responder.nb_responses; i++) {
		const struct roce_response *response = roce_response_at(qp, i);

		if ((uint64_t)(seq - response->seq) + nb_packets <=
		    roce_nb_packets(response->length, qp->mtu_shift))
			return true;
	}
	return false;
}

/*
 * The requester has gone back to seq and will ask again for all that follows, so responses from
 * there on are withdrawn (IBA 9.7.5). One that takes reports asks only for what it lacks.
 */
static bool
rewind_responses(struct roce_qp *qp, uint32_t seq)
{
	struct roce_responder *responder = &qp->responder;

	while (responder->nb_responses != 0 && !responder->takes_reports) {
		const struct roce_response *last =
			roce_response_at(qp, responder->nb_responses - 1);
		uint32_t end = last->seq + roce_nb_packets(last->length, qp->mtu_shift);

		if (!roce_seq_before(seq, end))
			break;
		responder->nb_responses--;
	}
	return admit_response(qp);
}

static void
repeat_read(struct roce_qp *qp, const struct roce_packet *packet, uint32_t seq)
{
	uint32_t nb_packets = roce_nb_packets(packet->dma_length, qp->mtu_shift);

	if (qp->responder.takes_reports && is_still_to_send(qp, seq, nb_packets))
		return;
	/*
	 * Its key is checked as each response is made. Before the first read it can only be meant
	 * for an earlier QP of this number, and a response would acknowledge that one's requests.
	 */
	if (qp->responder.has_read && nb_packets <= qp->responder.expected_seq - seq &&
	    rewind_responses(qp, seq))
		queue_read(qp, packet, seq, true);
	else
		ROCE_COUNT(qp, drop_invalid_request, 1);
}

static void
repeat_atomic(struct roce_qp *qp, uint32_t seq)
{
	for (unsigned int i = 0; i <= qp->fetch_mask; i++) {
		const struct roce_atomic_result *result = roce_result_at(qp, i);

		if (result->valid && result->seq == seq && rewind_responses(qp, seq)) {
			queue_result(qp, result, true);
			return;
		}
	}
	ROCE_COUNT(qp, drop_invalid_request, 1);
}

static __rte_noinline void
take_duplicate(struct roce_qp *qp, const struct roce_packet *packet, uint32_t seq)
{
	struct roce_responder *responder = &qp->responder;
	uint16_t traits = roce_packet_traits(packet);

	/* A probe or an offer is no sign of trouble. */
	if (packet->opcode != ROCE_WRITE_ONLY || packet->dma_length != 0 || packet->rkey != 0) {
		ROCE_COUNT(qp, rx_duplicates, 1);
		if (responder->doubts_loss && seq == responder->nak_seq) {
			responder->doubts_loss = false;
			roce_path_note_reordering(qp->stake.path);
		}
	} else if (packet->va == ROCE_OFFER_ADDRESS) {
		responder->takes_reports = true;
		responder->answers_offer = true;
		roce_responder_owe_report(responder);
	}
	if (packet->opcode == ROCE_READ_REQUEST)
		repeat_read(qp, packet, seq);
	else if ((traits & ROCE_HAS_ATOMIC_ETH) != 0)
		repeat_atomic(qp, seq);
	else if (packet->ack_request || (traits & ROCE_ENDS_MESSAGE) != 0)
		responder->ack_due = true;
}

/* Returns how many it has dealt with. */
static __rte_always_inline uint32_t
take_due(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets,
	 uint64_t now_ns)
{
	const uint16_t traits = roce_packet_traits(packets);
	struct roce_progress progress;

	/* A NAK not yet sent is for this very packet. */
	qp->responder.nak = 0;
	qp->responder.gap_reported = false;
	if (likely((traits & (ROCE_IS_SEND | ROCE_IS_WRITE)) != 0))
		progress = take_pushes(qp, packets, nb_packets, traits, now_ns);
	else
		progress = take_fetches(qp, packets, nb_packets);
	if (likely(progress.outcome == ROCE_DONE))
		return progress.nb_done;
	refuse(qp, progress.outcome);
	return progress.nb_done + 1;
}

void
roce_responder_take(struct roce_qp *qp, const struct roce_packet *due, uint64_t now_ns)
{
	take_due(qp, due, 1, now_ns);
}

uint32_t
roce_responder_input(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets,
		     uint64_t now_ns)
{
	const int32_t ahead = roce_psn_ahead(packets->psn, qp->responder.expected_seq);
	const uint32_t seq = qp->responder.expected_seq + (uint32_t)ahead;

	if (likely(ahead == 0 && qp->early == NULL))
		return take_due(qp, packets, nb_packets, now_ns);
	if (ahead < 0) {
		take_duplicate(qp, packets, seq);
	} else if (ahead > 0) {
		roce_reorder_keep(qp, packets, seq, now_ns);
	} else {
		roce_responder_take(qp, packets, now_ns);
		roce_reorder_catch_up(qp, now_ns);
	}
	return 1;
}
