/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_ETHERNET_SHARE_H
#define ROCE_LINK_ETHERNET_SHARE_H

/*
 * Sharing a port's queues out among the stations that are being polled, however many there are of
 * each. Queue N goes to station N if it can, because steering rules send that station's frames
 * there. An intermittent station takes no share. While nobody else does, it visits one queue at a
 * time.
 *
 * A station whose thread stops polling loses its share. Queues are not thread safe and that thread
 * may be back at any moment, so an owner marks roce_port_queue::owner for each use of the queue.
 * The watchdog takes only a queue with no such mark, and nobody ever waits.
 */

#include "link/ethernet/port.h"

#define ROCE_NO_QUEUE UINT16_MAX

/* In the low bits of roce_port_queue::owner. */
enum roce_owner_mark {
	ROCE_OWNER_IDLE,
	ROCE_OWNER_IN_QUEUE,
	ROCE_OWNER_HOLDS_FRAMES, /* It has yet to deal with the last that it took. */
};

enum roce_posture {
	ROCE_AWAKE, /* Or released. */
	ROCE_ASLEEP,
	ROCE_ASLEEP_ON_WATCH, /* With the queues, and until their interrupts wake it. */
};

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
	/* Other threads read these two. */
	uint8_t posture; /* enum roce_posture */
	uint32_t pulse; /* It moves in each poll. */

	struct {
		LIST_ENTRY(roce_share) link;
		uint32_t pulse;
		uint32_t nb_silent_rounds;
		bool has_moved;
	} watch __rte_cache_aligned; /* The watchdog's. */
};

static inline struct roce_station *
roce_owner_word(struct roce_station *station, enum roce_owner_mark mark)
{
	return RTE_PTR_ADD(station, mark);
}

static inline struct roce_station *
roce_owner_of_word(struct roce_station *word)
{
	return RTE_PTR_ALIGN_FLOOR(word, RTE_CACHE_LINE_SIZE);
}

void roce_share_init(struct roce_share *share, struct roce_port *port,
		     struct roce_station *station);

/* Join the polling stations, and give up or claim queues. Call it unless all is as it was. */
void roce_share_update(struct roce_share *share);

/* Claim a queue if it is free: the one that it sends on, or each in turn. And give it up. */
void roce_share_visit(struct roce_share *share, bool to_send);
void roce_share_end_visit(struct roce_share *share);

/* Around each poll, or the like, that may use the port's queues. */
static inline void
roce_share_begin(struct roce_share *share, bool to_send)
{
	__atomic_store_n(&share->pulse, share->pulse + 1, __ATOMIC_RELAXED);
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

/* A queue is not, or no longer, this station's. */
void roce_share_forget(struct roce_share *share, uint16_t index);

/*
 * Before each call on one of the station's queues. Returns the word to leave it with, or NULL if
 * the queue has been taken away.
 */
static inline struct roce_station *
roce_share_enter(struct roce_share *share, uint16_t index)
{
	struct roce_station **owner = &share->port->queues[index].owner;
	struct roce_station *word = __atomic_load_n(owner, __ATOMIC_RELAXED);

	if (likely(roce_owner_of_word(word) == share->station &&
		   __atomic_compare_exchange_n(owner, &word,
					       roce_owner_word(share->station, ROCE_OWNER_IN_QUEUE),
					       false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)))
		return word;
	roce_share_forget(share, index);
	return NULL;
}

static inline void
roce_share_exit(struct roce_share *share, uint16_t index, struct roce_station *word)
{
	/* Our use of the queue comes before that of the next station to claim it. */
	__atomic_store_n(&share->port->queues[index].owner, word, __ATOMIC_RELEASE);
}

/* Take back ROCE_OWNER_HOLDS_FRAMES, unless the queue has gone meanwhile. */
static inline void
roce_share_put_frames_down(struct roce_share *share, uint16_t index)
{
	struct roce_station *word = roce_owner_word(share->station, ROCE_OWNER_HOLDS_FRAMES);

	/* What we have passed on comes before the next owner's look at its inbox. */
	__atomic_compare_exchange_n(&share->port->queues[index].owner, &word, share->station, false,
				    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

/* On one of the station's queues. Returns how many frames the port took. */
static inline uint16_t
roce_share_transmit(struct roce_share *share, uint16_t index, struct rte_mbuf **frames,
		    uint16_t nb_frames)
{
	struct roce_station *word = roce_share_enter(share, index);

	if (unlikely(word == NULL))
		return 0;
	nb_frames =
		rte_eth_tx_burst(share->port->id, share->port->queues[index].id, frames, nb_frames);
	roce_share_exit(share, index, word);
	return nb_frames;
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

/* watchdog.c, on any thread. Adding returns 0 or -errno. */
int roce_watchdog_add(struct roce_share *share);
void roce_watchdog_remove(struct roce_share *share);

#endif /* ROCE_LINK_ETHERNET_SHARE_H */
