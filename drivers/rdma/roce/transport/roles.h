/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_TRANSPORT_ROLES_H
#define ROCE_TRANSPORT_ROLES_H

/* What the parts of the transport call in each other. */

#include <rte_bitops.h>
#include <rte_common.h>

#include "transport/qp.h"
#include "transport/sequence.h"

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

/* completer.c: responses and timers of RC. */
void roce_completer_input(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns);
void roce_completer_note_progress(struct roce_qp *qp, uint32_t nb_packets, uint64_t now_ns);
void roce_completer_restart_timers(struct roce_qp *qp, uint64_t now_ns);
void roce_completer_expire(struct roce_qp *qp, uint64_t now_ns);

/* responder.c: requests of RC. */
void roce_responder_input(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns);

/* response.c: read responses, atomic results, ACKs and NAKs to packets. */
uint16_t roce_response_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room);

static inline uint16_t
roce_unpaced_output(struct roce_qp *qp, struct roce_packet *packets, uint16_t room, uint64_t now_ns)
{
	bool has_requests = qp->sq.sent != qp->sq.posted;
	/* A peer that never stops reading must not starve our own requests. */
	uint16_t count = roce_response_output(qp, packets, has_requests ? (room + 1) / 2 : room);

	if (has_requests && qp->state == RTE_RDMA_QP_RTS &&
	    (count == 0 || packets[count - 1].payload != qp->env->scratch))
		count += roce_requester_output(qp, packets + count, room - count, now_ns);
	return count;
}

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

/* Carry out the next packet of a send or write. */
enum roce_outcome roce_place(struct roce_qp *qp, const struct roce_packet *packet, uint64_t now_ns);

void roce_count_refusal(struct roce_qp *qp, enum roce_outcome outcome);

/* The first piece of a range that a peer names, if the QP and the key give it the right. */
static inline struct rte_rdma_range
roce_remote_range(const struct roce_qp *qp, uint32_t rkey, uint64_t va, uint32_t length,
		  uint32_t right)
{
	if ((qp->responder.access & right) == 0)
		return (struct rte_rdma_range){NULL, 0};
	return qp->env->resolve(qp, rkey, va, length, right);
}

/* All other bytes come before the last, for an application that polls it with acquire. */
static __rte_always_inline void
roce_write_last_byte_last(uint8_t *to, const uint8_t *from, uint32_t length)
{
	roce_copy(to, from, length - 1);
	__atomic_store_n(to + length - 1, from[length - 1], __ATOMIC_RELEASE);
}

/* The receive held has its completion. */
static inline void
roce_recv_release(struct roce_qp *qp)
{
	qp->responder.holds_recv = false;
	if (qp->rq == &qp->own_rq && qp->rq->pool == NULL)
		qp->rq->tail++;
}

#endif /* ROCE_TRANSPORT_ROLES_H */
