/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_SHARE_H
#define ROCE_LINK_ETHERNET_SHARE_H

/*
 * Sharing a port's queues out among the stations that are being polled, however many there are of
 * each. Queue N goes to station N if it can, because steering rules send that station's frames
 * there. An intermittent station takes no share. While nobody else does, it visits one queue at a
 * time.
 */

#include "link/ethernet/port.h"

#define ROCE_NO_QUEUE UINT16_MAX

/* Sets of stations and of queues are masks. */
struct roce_share {
	struct roce_port *port;
	struct roce_station *station;
	uint64_t polling; /* roce_port::polling, as of the last settled share-out. */
	uint64_t queues; /* Those that this station owns. */
	uint64_t watched; /* Those whose interrupts can wake it. */
	uint64_t armed; /* Those whose interrupts are enabled. */
	uint16_t tx_queue; /* Where its frames go, directly or by the outbox; or ROCE_NO_QUEUE. */
	uint16_t visited; /* The queue of its last visit to receive. */
	uint8_t nb_sending_visits;
	bool visits;
	bool settled; /* It polls, has all the queues that it should, and is awake. */
};

void roce_share_init(struct roce_share *share, struct roce_port *port,
		     struct roce_station *station);

/* Join the polling stations, and give up or claim queues. Call it unless all is as it was. */
void roce_share_update(struct roce_share *share);

/* Claim a queue if it is free: the one that it sends on, or each in turn. And give it up. */
void roce_share_visit(struct roce_share *share, bool to_send);
void roce_share_end_visit(struct roce_share *share);

/* Around each use of the port's queues. */
static inline void
roce_share_begin(struct roce_share *share, bool to_send)
{
	if (likely(share->settled &&
		   __atomic_load_n(&share->port->polling, __ATOMIC_RELAXED) == share->polling))
		return;
	if (share->visits)
		roce_share_visit(share, to_send);
	else
		roce_share_update(share);
}

static inline void
roce_share_end(struct roce_share *share)
{
	if (unlikely(share->visits))
		roce_share_end_visit(share);
}

/* Give frames to the port, or to a station that has a queue. Returns how many were taken. */
uint16_t roce_share_hand_over(struct roce_share *share, struct rte_mbuf **frames,
			      uint16_t nb_frames);

/* Send what other stations have left for our queues. Returns how many. */
int roce_share_relay(struct roce_share *share);
bool roce_share_has_relay(const struct roce_share *share);

/* Take a transmit queue that the application lends. Returns false if another station has it. */
bool roce_share_take_loan(struct roce_share *share, uint16_t queue_id);
/* Give it back, if there is one. */
void roce_share_end_loan(struct roce_share *share);

/* Leave the queues to the others. */
void roce_share_leave(struct roce_share *share);

/* Before a sleep: leave, unless no other station would be left to watch the port. */
enum roce_rest roce_share_rest(struct roce_share *share);

#endif /* ROCE_LINK_ETHERNET_SHARE_H */
