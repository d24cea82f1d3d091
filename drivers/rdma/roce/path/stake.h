/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PATH_STAKE_H
#define ROCE_PATH_STAKE_H

/*
 * One QP's stake in a path: its share of the window. QPs that find the window full, or the pace
 * spent, wait in a queue. Only the first of the queue has a deadline, and each passes the turn to
 * the next.
 */

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "path/path.h"

/* An answer's batch is all that come within this time. */
#define ROCE_BATCH_NS 250000U

struct roce_stake {
	struct roce_path *path;
	TAILQ_ENTRY(roce_stake) link;
	uint32_t generation;
	uint16_t in_flight; /* What the path counts for it. */
	bool is_queued;
	bool has_turn; /* It is first in the queue, and should ask for room. */
};

/* For the transport to define: has_turn has been set. */
void roce_stake_wake(struct roce_stake *stake);

uint32_t roce_stake_queue_for_room(struct roce_stake *stake, uint64_t now_ns);
void roce_stake_renew(struct roce_stake *stake);
void roce_stake_offer_turn(struct roce_path *path);

/* How many packets may go now. If any, the caller ends with roce_stake_spend(). */
static inline uint32_t
roce_stake_room(struct roce_stake *stake, uint64_t now_ns)
{
	const struct roce_path *path = stake->path;

	if (likely(TAILQ_EMPTY(&path->queue) && path->in_flight < path->shared_window &&
		   path->pace_ns == 0))
		return path->shared_window - path->in_flight;
	return roce_stake_queue_for_room(stake, now_ns);
}

/* It needs no room now. */
static inline void
roce_stake_leave_queue(struct roce_stake *stake)
{
	if (likely(!stake->is_queued))
		return;
	TAILQ_REMOVE(&stake->path->queue, stake, link);
	stake->is_queued = false;
	stake->has_turn = false;
	roce_stake_offer_turn(stake->path);
}

static inline void
roce_stake_spend(struct roce_stake *stake, uint32_t nb_packets)
{
	struct roce_path *path = stake->path;

	if (unlikely(stake->generation != path->generation))
		roce_stake_renew(stake);
	stake->in_flight += nb_packets;
	path->in_flight += nb_packets;
	path->peak_in_flight = RTE_MAX(path->peak_in_flight, path->in_flight);
	path->paid_until_ns += (uint64_t)nb_packets * path->pace_ns;
	roce_stake_leave_queue(stake);
}

/* No more than these of its packets are still under way. Returns how many that frees. */
static inline uint32_t
roce_stake_settle(struct roce_stake *stake, uint32_t in_flight)
{
	struct roce_path *path = stake->path;
	uint32_t nb_freed;

	if (unlikely(stake->generation != path->generation))
		roce_stake_renew(stake);
	nb_freed = stake->in_flight - RTE_MIN((uint32_t)stake->in_flight, in_flight);
	stake->in_flight -= nb_freed;
	path->in_flight -= nb_freed;
	if (unlikely(!TAILQ_EMPTY(&path->queue)) && nb_freed != 0)
		roce_stake_offer_turn(path);
	return nb_freed;
}

/* The same, as the peer has answered. */
static inline void
roce_stake_take_answer(struct roce_stake *stake, uint32_t in_flight, uint64_t now_ns)
{
	struct roce_path *path = stake->path;

	if (unlikely(now_ns - path->batch_began_ns >= ROCE_BATCH_NS)) {
		path->peak_batch = RTE_MAX(path->batch, path->peak_batch * 7 / 8);
		path->batch = 0;
		path->batch_began_ns = now_ns;
	}
	path->batch += roce_stake_settle(stake, in_flight);
	path->answered_at_ns = now_ns;
}

/* When it should be given has_turn, or ROCE_NEVER. */
static inline uint64_t
roce_stake_deadline(const struct roce_stake *stake)
{
	return stake->is_queued && !stake->has_turn && TAILQ_FIRST(&stake->path->queue) == stake ?
		       stake->path->resume_at_ns :
		       ROCE_NEVER;
}

#endif /* ROCE_PATH_STAKE_H */
