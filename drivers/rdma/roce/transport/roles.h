/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_TRANSPORT_ROLES_H
#define ROCE_TRANSPORT_ROLES_H

/* What the parts of the transport call in each other. */

#include <rte_bitops.h>
#include <rte_common.h>

#include "path/sequence.h"
#include "transport/reach.h"

static inline uint32_t
roce_qp_mtu(const struct roce_qp *qp)
{
	return 1U << qp->mtu_shift;
}

/* Is the payload as a peer with another path MTU would cut it? */
static inline bool
roce_mtu_differs(const struct roce_qp *qp, const struct roce_packet *packet)
{
	if (packet->length > roce_qp_mtu(qp))
		return packet->length <= ROCE_MAX_MTU;
	return (roce_packet_traits(packet) & ROCE_ENDS_MESSAGE) == 0 &&
	       packet->length < roce_qp_mtu(qp) && packet->length >= ROCE_MIN_MTU &&
	       rte_is_power_of_2(packet->length);
}

/* qp.c. Go to ERR by ourselves; responses that are owed still go out. */
void roce_qp_fail(struct roce_qp *qp, enum rte_rdma_status status);

/* The same, with that status for the oldest unfinished request too. */
static inline void
roce_requester_fail(struct roce_qp *qp, enum rte_rdma_status status)
{
	qp->requester.failure = status;
	roce_qp_fail(qp, status);
}

/* requester.c: requests to packets. */
uint16_t roce_requester_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room,
			       uint64_t now_ns);

/*
 * The packet with this index in a request, or the request for so many responses from there on.
 * Returns false if a key does not allow it.
 */
bool roce_requester_describe(const struct roce_qp *qp, const struct roce_wqe *wqe, uint32_t index,
			     uint32_t nb_psns, uint32_t seq, struct roce_packet *packet);

/* Of a read or atomic: the responses from this one to the end of its part. */
static inline uint32_t
roce_rest_of_part(const struct roce_qp *qp, const struct roce_work *work, uint32_t index)
{
	/* One of a single packet has no mask. */
	return RTE_MIN((~index & work->part_mask) % ROCE_READ_PART + 1,
		       roce_nb_packets(work->length, qp->mtu_shift) - index);
}

static inline void
roce_requester_count_resend(struct roce_qp *qp, uint32_t nb_psns)
{
	qp->retransmits++;
	qp->env->counters.retransmits++;
	qp->requester.nb_resent += nb_psns;
}

static inline void
roce_requester_end_timing(struct roce_qp *qp, uint64_t now_ns)
{
	struct roce_requester *requester = &qp->requester;

	roce_path_end_timing(qp->stake.path, requester->timed_at_ns, requester->timed_in_flight,
			     now_ns);
	requester->timed_in_flight = 0;
}

/* completer.c: responses of RC. Like the responder, it returns how many of a run it took. */
uint32_t roce_completer_input(struct roce_qp *qp, const struct roce_packet *packets,
			      uint32_t nb_packets, uint64_t now_ns);

/*
 * Take the packets before `end` as acknowledged. Returns false if a read or atomic among them
 * still lacks a response.
 */
bool roce_completer_acknowledge(struct roce_qp *qp, uint32_t end, uint64_t now_ns);

/* A read response or an atomic's result, for the packet at acked_seq. */
void roce_completer_take_fetched(struct roce_qp *qp, const struct roce_packet *packet,
				 uint64_t now_ns);

/* retry.c: timers, and going back. */
static inline void
roce_retry_stop_timers(struct roce_requester *requester)
{
	requester->timeout_at_ns = ROCE_NEVER;
	requester->early_at_ns = ROCE_NEVER;
	requester->rnr_wait = false;
}

void roce_retry_restart_timers(struct roce_qp *qp, uint64_t now_ns);
void roce_retry_begin_waiting(struct roce_qp *qp, uint64_t now_ns); /* For a turn on the path. */
void roce_retry_note_arrivals(struct roce_qp *qp, uint64_t now_ns); /* Behind a gap. */
bool roce_retry_is_last_chance(const struct roce_qp *qp, uint64_t now_ns); /* It needs no turn. */
void roce_retry_expire(struct roce_qp *qp, uint64_t now_ns);
void roce_retry_go_back(struct roce_qp *qp);
void roce_retry_make_offer(struct roce_qp *qp, struct roce_packet *offer);
/* The peer has shown this of the packet at acked_seq. */
void roce_retry_lost_request(struct roce_qp *qp, uint64_t now_ns);
void roce_retry_lost_response(struct roce_qp *qp, uint64_t now_ns);
void roce_retry_not_ready(struct roce_qp *qp, uint8_t timer, uint64_t now_ns);

/*
 * repair.c: the requester's gaps. The first two return false if the stash is full. `response` may
 * be NULL, and else has the seq before `end`.
 */
bool roce_repair_note_answer(struct roce_qp *qp, const struct roce_packet *response, uint32_t end,
			     uint64_t now_ns);
bool roce_repair_take_report(struct roce_qp *qp, const struct roce_packet *report, uint32_t seq,
			     uint64_t now_ns);
void roce_repair_drop(struct roce_qp *qp);
/* The rest need roce_qp::repair. Catching up and a review may end it. */
void roce_repair_catch_up(struct roce_qp *qp, uint64_t now_ns);
void roce_repair_review(struct roce_qp *qp, uint64_t now_ns);
uint64_t roce_repair_deadline(const struct roce_qp *qp);
uint32_t roce_repair_in_flight(const struct roce_qp *qp);
bool roce_repair_has_due(const struct roce_qp *qp);
/* Resends go while *nb_charged, to which they add, is below the allowance. */
uint16_t roce_repair_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room,
			    uint32_t allowance, uint32_t *nb_charged, uint64_t now_ns);

/* Packets that are on the path, or whose answers are. */
static inline uint32_t
roce_requester_in_flight(const struct roce_qp *qp)
{
	if (unlikely(qp->repair != NULL))
		return roce_repair_in_flight(qp);
	return qp->requester.next_seq - qp->requester.acked_seq;
}

/* One QP may fill the path's window alone. Packets that the path has written off count here. */
static inline uint32_t
roce_requester_own_room(const struct roce_qp *qp)
{
	const uint32_t window = RTE_MIN((uint32_t)qp->requester.window, qp->stake.path->window);

	return window - RTE_MIN(window, roce_requester_in_flight(qp));
}

/* responder.c: requests of RC. */
uint32_t roce_responder_input(struct roce_qp *qp, const struct roce_packet *packets,
			      uint32_t nb_packets, uint64_t now_ns);
void roce_responder_take(struct roce_qp *qp, const struct roce_packet *due, uint64_t now_ns);

/* Ask for everything from expected_seq again, and say no more until that packet comes. */
static inline void
roce_responder_ask_again(struct roce_responder *responder, uint8_t nak)
{
	responder->nak = nak;
	responder->nak_seq = responder->expected_seq;
	responder->gap_reported = true;
	responder->doubts_loss = nak == ROCE_NAK_SEQUENCE;
}

static inline void
roce_responder_owe_report(struct roce_responder *responder)
{
	responder->report_due = true;
	responder->ack_due = true;
}

/* Drop what a shelf has before `seq`. */
static inline void
roce_qp_advance_shelf(struct roce_qp *qp, struct roce_shelf *shelf, uint32_t seq)
{
	const uint32_t nb_dropped = roce_shelf_advance(&qp->env->stash, shelf, seq);

	if (nb_dropped != 0)
		ROCE_COUNT(qp, drop_out_of_sequence, nb_dropped);
}

/* reorder.c: the responder's gaps. */
void roce_reorder_keep(struct roce_qp *qp, const struct roce_packet *packet, uint32_t seq,
		       uint64_t now_ns);
void roce_reorder_catch_up(struct roce_qp *qp, uint64_t now_ns);
void roce_reorder_give_up(struct roce_qp *qp);
void roce_reorder_drop(struct roce_qp *qp);
/* Write a report's payload, in whole words. Returns its length. */
uint32_t roce_reorder_write_marks(const struct roce_qp *qp, uint8_t *marks);

/* response.c: read responses, atomic results, ACKs and NAKs to packets. */
uint16_t roce_response_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room);

/* qp.c: the output of both roles. */
uint16_t roce_unpaced_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room,
			     uint64_t now_ns);

/* congestion.c: the same for a QP whose pacer is on. */
uint16_t roce_paced_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room,
			   uint64_t now_ns);

static inline struct roce_response *
roce_response_at(const struct roce_qp *qp, unsigned int position)
{
	return &qp->responses[(qp->responder.first_response + position) & qp->fetch_mask];
}

static inline struct roce_atomic_result *
roce_result_at(const struct roce_qp *qp, unsigned int index)
{
	return (struct roce_atomic_result *)(qp->responses + qp->fetch_mask + 1) +
	       (index & qp->fetch_mask);
}

static inline void
roce_response_pop(struct roce_responder *responder)
{
	responder->first_response++;
	responder->nb_responses--;
}

/* unreliable.c: packets of UC and UD. */
void roce_uc_input(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns);
void roce_ud_input(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns);

/* uc_history.c: where a UC packet lies in its sender's stream. */
enum roce_uc_position {
	ROCE_UC_ONWARD, /* The packet that is due, or one after a loss. */
	ROCE_UC_STALE,
	ROCE_UC_JUMP, /* Nothing says how much came before it. */
};

/* `seq` is the packet's, widened against expected_seq. Unless it is stale, it is recorded. */
enum roce_uc_position roce_uc_locate(struct roce_uc_history *history,
				     const struct roce_packet *packet, uint32_t seq,
				     uint32_t expected_seq, uint64_t now_ns);

/* placement.c: sends and writes into memory. */
enum roce_outcome {
	ROCE_DONE,
	ROCE_NOT_READY, /* No receive, mbuf or room in the CQ. The packet may come again. */
	ROCE_INVALID,
	ROCE_WRONG_MTU,
	ROCE_DENIED,
	ROCE_TOO_LONG, /* For the receive. */
	ROCE_BAD_RECEIVE, /* Its key does not allow writing. */
};

struct roce_progress {
	uint32_t nb_done;
	enum roce_outcome outcome; /* Of the packet behind those, if there is one. */
};

/* Carry out the next packets of sends or writes, which have one opcode. */
struct roce_progress roce_place_run(struct roce_qp *qp, const struct roce_packet *packets,
				    uint32_t nb_packets, uint64_t now_ns);

static inline enum roce_outcome
roce_place(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns)
{
	return roce_place_run(qp, packet, 1, now_ns).outcome;
}

void roce_count_refusal(struct roce_qp *qp, enum roce_outcome outcome);

/* uc_blocks.c: roce_place() for a QP with RTE_RDMA_QP_F_BLOCKS. */
enum roce_outcome roce_place_in_block(struct roce_qp *qp, const struct roce_packet *packet,
				      uint64_t now_ns);
/* Pass on the immediate data, if any, of a packet that such a QP has dropped. */
void roce_report_lost_write(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns);

/* The receive held has its completion. */
static inline void
roce_recv_release(struct roce_qp *qp)
{
	qp->responder.holds_recv = false;
	if (qp->rq == &qp->own_rq && qp->rq->pool == NULL)
		qp->rq->tail++;
}

#endif /* ROCE_TRANSPORT_ROLES_H */
