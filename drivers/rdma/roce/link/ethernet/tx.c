/* SPDX-License-Identifier: BSD-3-Clause */

/* Queues a station's frames for the port, and gives up on a port that takes none. */

#include "link/ethernet/ethernet.h"
#include "link/frames.h"
#include "link/lane.h"

/* A port that takes nothing for this long is dead: frames are dropped, so that timers run. */
#define STALL_NS UINT64_C(100000000)

static __rte_noinline uint16_t
make_room(struct roce_tx *tx, bool is_urgent)
{
	const unsigned int limit = is_urgent ? ROCE_TX_QUEUE : ROCE_TX_QUEUE / 2;
	uint16_t room;

	if (is_urgent ? tx->nb_frames == ROCE_TX_QUEUE :
			tx->nb_frames >= ROCE_BURST && !tx->is_full)
		roce_tx_flush(tx);
	room = roce_frames_room(tx->share->station,
				limit - RTE_MIN((unsigned int)tx->nb_frames, limit));
	if (unlikely(room == 0))
		tx->is_full = true;
	return room;
}

uint16_t
roce_tx_room(struct roce_tx *tx, bool is_urgent)
{
	if (likely(tx->nb_frames < ROCE_BURST && roce_frames_are_stocked(tx->share->station)))
		return ROCE_BURST;
	return make_room(tx, is_urgent);
}

void
roce_tx_send(struct roce_tx *tx, const struct roce_route *route, const struct roce_packet *packets,
	     uint16_t count)
{
	struct rte_mbuf **frames = tx->frames + tx->nb_frames;

	tx->nb_frames += count;
	roce_frames_make(tx->share->station, route, packets, count, frames);
}

uint8_t *
roce_tx_frame_begin(struct roce_tx *tx)
{
	if (roce_tx_room(tx, true) != 0)
		return roce_frames_next_bytes(tx->share->station);
	tx->share->station->counters->drop_tx_full++;
	return NULL;
}

void
roce_tx_frame_end(struct roce_tx *tx, uint32_t length)
{
	tx->frames[tx->nb_frames++] = roce_frames_finish_next(tx->share->station, length);
}

void
roce_tx_drop_all(struct roce_tx *tx)
{
	tx->share->station->counters->drop_tx_stalled += tx->nb_frames;
	rte_pktmbuf_free_bulk(tx->frames, tx->nb_frames);
	tx->nb_frames = 0;
}

/* Returns the pulse of the station that has the queue, or our own. */
static uint32_t
pulse_at(const struct roce_share *share)
{
	const struct roce_station *owner = NULL;

	if (share->tx_queue != ROCE_NO_QUEUE)
		owner = roce_owner_of_word(__atomic_load_n(
			&share->port->queues[share->tx_queue].owner, __ATOMIC_ACQUIRE));
	if (owner != NULL)
		share = &roce_ethernet_of(owner->links[ROCE_LINK_NETWORK])->share;
	return __atomic_load_n(&share->pulse, __ATOMIC_RELAXED);
}

/*
 * Others may take all the room in an outbox. While it drains, the port has not stalled. Nor has it
 * while the queue's owner offers it nothing, though that cannot be waited out for ever either.
 */
static void
note_blocked(struct roce_tx *tx)
{
	const struct roce_share *share = tx->share;
	const uint64_t now_ns = share->station->now_ns;
	const uint32_t pulse = pulse_at(share);
	const bool has_been_offered = pulse - tx->pulse_seen > 1;
	uint32_t nb_relayed = tx->relayed_seen;

	if (share->tx_queue != ROCE_NO_QUEUE)
		nb_relayed = __atomic_load_n(&share->port->queues[share->tx_queue].nb_relayed,
					     __ATOMIC_RELAXED);
	if (tx->blocked_at_ns == 0 || nb_relayed != tx->relayed_seen) {
		tx->blocked_at_ns = now_ns;
		tx->pulse_seen = pulse;
	} else if (now_ns >
		   tx->blocked_at_ns + (has_been_offered ? STALL_NS : ROCE_LANE_STALL_NS)) {
		roce_tx_drop_all(tx);
	}
	tx->relayed_seen = nb_relayed;
}

static uint16_t
flush_own(struct roce_tx *tx)
{
	const uint16_t count = roce_share_hand_over(tx->share, tx->frames, tx->nb_frames);

	if (unlikely(count == 0)) {
		note_blocked(tx);
		return 0;
	}
	tx->nb_frames -= count;
	tx->blocked_at_ns = 0;
	if (tx->nb_frames != 0)
		memmove(tx->frames, tx->frames + count, tx->nb_frames * sizeof(void *));
	return count;
}

int
roce_tx_flush(struct roce_tx *tx)
{
	int count = 0;

	if (unlikely(!__atomic_load_n(&tx->share->port->present, __ATOMIC_RELAXED))) {
		roce_tx_drop_all(tx);
		return 0;
	}
	/* A loan may have moved since the last poll. */
	if (unlikely(tx->share->port->is_shared))
		roce_share_begin(tx->share, true);
	if (tx->nb_frames != 0)
		count = flush_own(tx);
	return count + roce_share_relay(tx->share);
}
