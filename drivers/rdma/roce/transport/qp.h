/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_TRANSPORT_QP_H
#define ROCE_TRANSPORT_QP_H

/*
 * The InfiniBand transport of one queue pair (IBA volume 1, chapter 9). It does no I/O and reads
 * no clock. After a post, an input, an expiry or a change of state, its user calls
 * roce_qp_output() until that gives nothing, and then roce_qp_retire().
 */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "path/stake.h"
#include "transport/cq.h"
#include "transport/env.h"
#include "transport/rq.h"
#include "transport/sq.h"

#define ROCE_MAX_RD_ATOMIC 255U
#define ROCE_PROBE_WINDOW 8U /* For a peer that is slow, or has no receive. */
/*
 * A long read is asked for in parts of at most this many packets. That paces the responder, and
 * bounds what one lost response makes it send again.
 */
#define ROCE_READ_PART 64U

/* Sends requests and takes their responses. */
struct roce_requester {
	uint32_t acked_seq; /* The oldest packet not acknowledged. */
	uint32_t next_seq; /* The next one to send. */
	uint32_t fresh_seq; /* The first one never sent. */
	uint32_t acked_packets; /* Of the request at sq.acked. */
	uint32_t sent_packets; /* Of the request at sq.sent. */
	/*
	 * Linux answers a probe or an offer with the PSN of its last send, write or atomic, and
	 * with 0xffffff before the first. That PSN may be under way again, and the ACK would be
	 * false.
	 */
	uint32_t echoed_psn;
	uint32_t timed_seq;
	uint32_t repeated_seq; /* fresh_seq, when it last went back. */
	uint32_t offer_seq; /* next_seq, when the last offer left. */
	uint16_t timed_in_flight; /* The path's, when that packet had left; 0 if none is timed. */
	uint16_t window; /* Its own limit: cut if the peer is silent or not ready, and regained. */
	uint8_t nb_gaps; /* That the peer has shown. It wraps. */
	uint8_t unasked; /* Packets since the last that asked for an ACK. */
	uint8_t nb_early_retries; /* Since the last progress. Each doubles the wait. */
	uint8_t fetches; /* Read requests and atomics in flight. */
	uint8_t max_fetches;
	uint8_t retries_left;
	uint8_t retry_count;
	uint8_t rnr_retries_left;
	uint8_t rnr_retry;
	uint8_t failure; /* In state ERR, the status for the request at sq.acked. */
	/* Resending from acked_seq; more signs of the same loss mean nothing. */
	bool recovering : 1;
	bool is_asking : 1; /* What the timeout waits for has left. */
	bool adapts_timeout : 1; /* The application has not set one. */
	bool was_overdue : 1; /* A timer has made it go back since the last progress. */
	bool doubts_loss : 1; /* It has gone back for a response that may only have been late. */
	bool doubts_timer : 1; /* The answer that ended was_overdue may have been the first's. */
	bool lacks_receives : 1; /* That is why its window is small. */
	bool has_offered : 1;
	bool gets_reports : 1; /* The peer has shown that it sends them. */
	bool awaits_report : 1; /* The answer to an offer will say all that is missing. */
	uint8_t nb_probes : 3; /* Whose answers may yet come. */
	bool offer_due;
	bool window_pending; /* The last output stopped short, as at a local request: ask again. */
	bool rnr_wait; /* Silent until timeout_at_ns. */
	uint32_t timeout_us;
	uint32_t early_retry_us;
	uint64_t timeout_at_ns;
	uint64_t early_at_ns;
	uint64_t timed_at_ns;
	/* In PSNs, so a read counts as its responses. */
	uint64_t nb_sent;
	uint64_t nb_resent;
};

/* A read or atomic whose response has yet to be sent. */
struct roce_response {
	uint64_t value; /* The address to read next, or the atomic's result. */
	uint32_t rkey;
	uint32_t length; /* Bytes left to read. */
	uint32_t seq; /* Of the next packet. */
	uint32_t msn;
	bool is_atomic;
	bool is_duplicate;
	bool started;
};

/* Kept so that a duplicate gets the same answer and does not run again. */
struct roce_atomic_result {
	uint64_t value;
	uint32_t seq;
	bool valid;
};

enum roce_inbound {
	ROCE_INBOUND_NONE,
	ROCE_INBOUND_SEND,
	ROCE_INBOUND_WRITE,
	ROCE_INBOUND_LOST, /* UC: the rest of a message that is already counted as lost. */
};

#define ROCE_UC_FINGERPRINTS 16U

/* What tells a late or repeated UC packet from one of a sender that has started again. */
struct roce_uc_history {
	uint64_t period_start_ns;
	uint32_t period_seq; /* The first seq of this period. */
	uint32_t recent_seq; /* The oldest whose packet may still be under way. */
	uint32_t first_seq; /* Where the sender was first heard, or heard again. */
	uint32_t fingerprints[ROCE_UC_FINGERPRINTS]; /* Of the packets from there on, or 0. */
	uint32_t stale_seq; /* With follows_stale: the lowest of the packets so dropped. */
	bool has_heard;
	bool follows_stale; /* The last packet was dropped as late or repeated. */
};

/* The receive that a UC sender is writing into, and its last bytes that arrived with no gap. */
struct roce_block {
	const uint8_t *range_start;
	uint64_t range_va;
	uint32_t range_length;
	uint32_t lost_packets; /* Before the range, as its completion will give them. */
	bool is_open; /* Bytes have landed in the oldest receive. */
};

struct roce_uc {
	struct roce_uc_history history;
	struct roce_block block;
	bool takes_blocks; /* RTE_RDMA_QP_F_BLOCKS */
};

/* Carries out the peer's requests. */
struct roce_responder {
	uint32_t expected_seq;
	uint32_t ack_seq; /* The last send or write packet carried out. */
	uint32_t nak_seq;
	uint32_t msn;
	uint32_t offset; /* Bytes of the incoming message so far. */
	uint32_t rkey; /* These three are from an incoming write's RETH. */
	uint32_t dma_length;
	uint32_t notified_at_us; /* The last CNP. It wraps. */
	uint64_t va;
	uint8_t inbound; /* enum roce_inbound */
	uint8_t access;
	uint8_t rnr_timer;
	uint8_t nak; /* The syndrome of a NAK to send, or 0. */
	bool ack_due;
	bool gap_reported : 1; /* The requester has been told to resend from expected_seq. */
	bool has_read : 1;
	bool ack_is_held : 1; /* It is due, and waits for roce_env::held_ack. */
	bool has_gap : 1; /* UC: something since the last completion may be missing. */
	bool takes_reports : 1; /* The peer has offered to. */
	bool report_due : 1; /* In place of the ACK that is due. */
	bool answers_offer : 1; /* That report does. */
	bool doubts_loss : 1; /* The packet at nak_seq may only have been late. */
	bool holds_recv;
	uint8_t recv_failure; /* In state ERR, the status for the receive held. */
	uint8_t max_responses;
	uint8_t first_response;
	uint8_t nb_responses;
	uint8_t next_result;
	uint32_t unreported_losses; /* UC packets, for the next completion. */
	struct roce_work recv; /* The receive that the incoming message fills. */
};

/* Requests that have come ahead of their turn. */
struct roce_early {
	struct roce_shelf shelf;
	uint64_t give_up_at_ns;
};

/* What tells apart the reasons why an RC request is not answered. */
struct roce_evidence {
	uint32_t told_psn : 24; /* What the peer expected, by its last answer that took nothing. */
	uint32_t was_told : 1;
	uint32_t was_not_ready : 1; /* That answer was an RNR NAK, so the packet did arrive. */
	uint32_t has_refused : 1; /* It failed over a request of the peer's. */
	uint32_t was_answered : 1; /* By a packet that acknowledged nothing. */
	/* The rest is as of roce_qp_gather_evidence(). */
	uint32_t is_stuck : 1; /* A request is unfinished. */
	uint32_t as_long_passed : 1; /* A recent packet of stuck_length or more was acknowledged. */
	uint32_t knows_all : 1; /* Every request that was acknowledged has been looked at. */
	uint16_t stuck_length; /* Of the payload of its next packet, whichever way that goes. */
	uint16_t stuck_opcode : 7; /* enum rte_rdma_opcode */
	uint16_t faults : 9; /* For the transport's user. */
};

struct roce_qp {
	struct roce_env *env;
	uint8_t state; /* enum rte_rdma_qp_state */
	uint8_t service; /* enum roce_service */
	uint8_t mtu_shift : 5;
	uint8_t timestamps : 1;
	uint8_t is_held : 1; /* It has output that waits for the pacer. */
	uint8_t fetch_mask;
	uint32_t qp_num;
	uint32_t dest_qp_num;
	uint32_t qkey;
	void *user;
	struct roce_cq *send_cq;
	struct roce_cq *recv_cq;
	struct roce_rq *rq; /* own_rq, or a shared one. */
	union {
		/* RC: a ring by fetch_mask, and then one as long of struct roce_atomic_result. */
		struct roce_response *responses;
		struct roce_uc *uc;
	};
	/* RC: these two are blocks of the stash, and NULL while no packet is missing. */
	struct roce_early *early;
	struct roce_repair *repair;
	struct roce_sq sq;
	struct roce_stake stake; /* RC: its user sets the path before RTR, and keeps it to RESET. */
	struct roce_requester requester;
	struct roce_responder responder;
	struct roce_rq own_rq; /* With a shared queue, its sges keep those of the receive held. */
	struct roce_pacer pacer;
	union {
		uint64_t retransmits; /* RC */
		uint64_t lost_packets; /* UC */
	};
	union {
		struct roce_evidence evidence; /* RC */
		uint64_t lost_messages; /* UC */
	};
};

/* Add to one of ROCE_INCIDENTS, for the environment and for the QP. */
#define ROCE_COUNT(qp, name, count) \
	roce_qp_count(qp, offsetof(struct roce_counters, name), ROCE_INCIDENT_##name, count)

__rte_cold void roce_qp_count(struct roce_qp *qp, size_t offset, enum roce_incident incident,
			      uint32_t count);

/* On an RC QP that started at first_psn, before its requests are flushed. */
void roce_qp_gather_evidence(struct roce_qp *qp, uint32_t first_psn);

/* The queues of a QP. conf is complete; its own pointers to queues are not used. */
struct roce_qp_queues {
	const struct rte_rdma_qp_conf *conf;
	struct roce_cq *send_cq;
	struct roce_cq *recv_cq;
	struct roce_rq *srq;
};

size_t roce_qp_memory_size(const struct roce_qp_queues *queues);

/* Make a QP in state RESET, on memory of that size, aligned to a cache line. */
void roce_qp_init(struct roce_qp *qp, struct roce_env *env, uint32_t qp_num,
		  const struct roce_qp_queues *queues, void *memory);

/*
 * Go to attr->state, through the states between, with complete and checked attributes. Going to
 * RESET needs empty queues: go to ERR and call roce_qp_flush() first.
 */
void roce_qp_modify(struct roce_qp *qp, const struct rte_rdma_qp_attr *attr);

/*
 * Take one or more packets whose ICRCs and source have been checked. They have one opcode, and
 * their PSNs count up by one.
 */
void roce_qp_input(struct roce_qp *qp, const struct roce_packet *packets, uint32_t nb_packets,
		   uint64_t now_ns);

/*
 * On an RC QP: a packet that any responder acknowledges, and that changes nothing. It is an
 * empty write that repeats a PSN already acknowledged (IBA 9.7.4.1.4), like TCP's keep-alive.
 */
void roce_qp_make_probe(struct roce_qp *qp, struct roce_packet *probe);

/* Take a CNP whose ICRC and source have been checked. */
void roce_qp_take_cnp(struct roce_qp *qp, uint64_t now_ns);

/* A packet from the peer has met congestion. Returns whether to send the CNP that it fills in. */
bool roce_qp_take_mark(struct roce_qp *qp, struct roce_packet *cnp, uint64_t now_ns);

static inline bool
roce_responder_acks_now(const struct roce_responder *responder)
{
	return responder->ack_due && !responder->ack_is_held;
}

static inline bool
roce_responder_has_output(const struct roce_responder *responder)
{
	return roce_responder_acks_now(responder) || responder->nak != 0 ||
	       responder->nb_responses != 0;
}

bool roce_repair_has_output(const struct roce_qp *qp);

static inline bool
roce_requester_has_output(const struct roce_qp *qp)
{
	return (qp->sq.sent != qp->sq.posted && !qp->stake.is_queued &&
		qp->state == RTE_RDMA_QP_RTS) ||
	       unlikely(qp->stake.has_turn || qp->requester.offer_due) ||
	       (unlikely(qp->repair != NULL) && roce_repair_has_output(qp));
}

/* False if roce_qp_output() would surely give nothing. */
static inline bool
roce_qp_has_output(const struct roce_qp *qp)
{
	return roce_responder_has_output(&qp->responder) || roce_requester_has_output(qp);
}

/*
 * Before the output of a QP that may acknowledge lazily: hold its ACK back, if that is all that it
 * owes and no other QP's is held. Returns whether it does.
 */
bool roce_qp_hold_ack(struct roce_qp *qp, uint64_t until_ns);

/* End the hold of roce_env::held_ack. Returns its QP, which then needs an output. */
struct roce_qp *roce_env_release_ack(struct roce_env *env);

/* On a UD QP that has output: where all packets of the next roce_qp_output() go. */
static inline struct rte_rdma_ah *
roce_qp_next_ah(const struct roce_qp *qp)
{
	return roce_sq_at(&qp->sq, qp->sq.sent)->ah;
}

/*
 * Give up to `room` packets, which count as sent. Their payloads stay valid until the next call
 * on any QP of the environment. Returns how many.
 */
uint16_t roce_qp_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room,
			uint64_t now_ns);

bool roce_qp_retire_some(struct roce_qp *qp);

/* Complete what has finished. Returns false if a full CQ held some back. */
static inline bool
roce_qp_retire(struct roce_qp *qp)
{
	return (qp->sq.retired == qp->sq.acked && qp->state != RTE_RDMA_QP_ERR) ||
	       roce_qp_retire_some(qp);
}

/* The soonest of what a QP seldom waits for: its rate, its turn, or a gap. */
uint64_t roce_qp_rare_deadline(const struct roce_qp *qp);

/* When roce_qp_expire() is due, or ROCE_NEVER. */
static inline uint64_t
roce_qp_deadline(const struct roce_qp *qp)
{
	const struct roce_requester *requester = &qp->requester;
	const uint64_t retry_ns = RTE_MIN(requester->early_at_ns, requester->timeout_at_ns);

	if (unlikely(qp->is_held || qp->stake.is_queued || qp->early != NULL || qp->repair != NULL))
		return RTE_MIN(retry_ns, roce_qp_rare_deadline(qp));
	return retry_ns;
}

/* Harmless before the deadline. */
void roce_qp_expire(struct roce_qp *qp, uint64_t now_ns);

/* What keeps an RC QP from sending more. */
enum roce_limit {
	ROCE_LIMIT_APPLICATION, /* It has sent all that was posted. */
	ROCE_LIMIT_PATH,
	ROCE_LIMIT_RECEIVES,
	ROCE_LIMIT_READ_DEPTH, /* Or a fence. */
	ROCE_LIMIT_RATE,
	ROCE_LIMIT_PORT, /* Nothing in the transport does. */
};

enum roce_limit roce_qp_limit(const struct roce_qp *qp);

struct rte_rdma_qp_stats roce_qp_stats(const struct roce_qp *qp);

/* The most completions that roce_qp_flush() would add to this CQ. */
uint32_t roce_qp_flush_size(const struct roce_qp *qp, const struct roce_cq *cq);

/* In state ERR, complete every request, past the CQs' depth: they must have the capacity. */
void roce_qp_flush(struct roce_qp *qp);

#endif /* ROCE_TRANSPORT_QP_H */
