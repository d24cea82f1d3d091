/* SPDX-License-Identifier: BSD-3-Clause */

/* Shares a path's window and pace out among its QPs. */

#include "path/stake.h"

#define LEAST_GENERATION_NS UINT64_C(4000000)
#define LEAST_PACED_BURST 4U

static uint64_t
generation_ns(const struct roce_path *path)
{
	return LEAST_GENERATION_NS + UINT64_C(2) * path->overdue_ns;
}

/*
 * A QP whose peer is dead must not keep its part of the window until it fails. So the packets of a
 * QP that has neither sent nor been answered for a whole generation are written off.
 */
static void
begin_generation(struct roce_path *path, uint64_t now_ns)
{
	path->in_flight -= path->old_in_flight;
	path->old_in_flight = path->in_flight;
	path->generation++;
	path->next_generation_ns = now_ns + generation_ns(path);
}

void
roce_stake_renew(struct roce_stake *stake)
{
	struct roce_path *path = stake->path;

	if (stake->generation + 1 == path->generation)
		path->old_in_flight -= stake->in_flight;
	else
		stake->in_flight = 0;
	stake->generation = path->generation;
}

void
roce_stake_offer_turn(struct roce_path *path)
{
	struct roce_stake *first = TAILQ_FIRST(&path->queue);

	if (first != NULL && !first->has_turn) {
		first->has_turn = true;
		roce_stake_wake(first);
	}
}

/* If there is none, it sets the time to look again. */
static uint32_t
room_of(struct roce_path *path, uint64_t now_ns)
{
	const uint64_t pace_ns = path->pace_ns;
	uint64_t ready_at_ns;

	if (path->in_flight >= path->shared_window && now_ns >= path->next_generation_ns)
		begin_generation(path, now_ns);
	if (path->in_flight >= path->shared_window) {
		path->resume_at_ns = path->next_generation_ns;
		return 0;
	}
	if (pace_ns == 0)
		return path->shared_window - path->in_flight;
	path->paid_until_ns =
		RTE_MAX(path->paid_until_ns, now_ns - RTE_MIN(now_ns, path->burst * pace_ns));
	ready_at_ns = path->paid_until_ns + LEAST_PACED_BURST * pace_ns;
	if (now_ns < ready_at_ns) {
		path->resume_at_ns = ready_at_ns;
		return 0;
	}
	return RTE_MIN(path->shared_window - path->in_flight,
		       (uint32_t)((now_ns - path->paid_until_ns) / pace_ns));
}

uint32_t
roce_stake_queue_for_room(struct roce_stake *stake, uint64_t now_ns)
{
	struct roce_path *path = stake->path;
	const struct roce_stake *next;
	uint32_t room;

	if (!stake->is_queued)
		TAILQ_INSERT_TAIL(&path->queue, stake, link);
	stake->is_queued = true;
	stake->has_turn = false;
	if (TAILQ_FIRST(&path->queue) != stake)
		return 0;
	room = room_of(path, now_ns);
	next = TAILQ_NEXT(stake, link);
	if (room == 0 || next == NULL)
		return room;
	/* In plain turns, the QP whose answers come slowest would end up with the whole window. */
	if (next->in_flight < stake->in_flight) {
		TAILQ_REMOVE(&path->queue, stake, link);
		TAILQ_INSERT_TAIL(&path->queue, stake, link);
		roce_stake_offer_turn(path);
		return 0;
	}
	/* While nobody is answered, as many QPs as possible get to try. */
	return now_ns - path->answered_at_ns > generation_ns(path) ? 1 : room;
}
