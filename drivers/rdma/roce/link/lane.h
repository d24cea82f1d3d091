/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_LANE_H
#define ROCE_LINK_LANE_H

/*
 * A station's way to one receiver, on a link where each has room of its own. Senders that find none
 * wait here in turn, so they cost nothing and stand in nobody's way.
 */

#include "link/link.h"

/* After this long with no room, packets are dropped: RC's timers must run, and UD must go on. */
#define ROCE_LANE_STALL_NS UINT64_C(1000000000)

struct roce_lane_queue {
	LIST_HEAD(, roce_waiter) waiters;
	struct roce_waiter end; /* Of that list. */
};

struct roce_lane {
	uint64_t full_at_ns; /* Or 0 if it has had room since. */
	uint64_t told_for_ns; /* The last of those times that all were woken for, as a stall. */
	uint32_t nb_to_wake;
	bool turn;
	/* By roce_route::is_pressing. They take turns, so an answer waits behind no crowd. */
	struct roce_lane_queue queues[2];
};

void roce_lane_init(struct roce_lane *lane);

static inline void
roce_lane_note_room(struct roce_lane *lane, bool has_room, uint64_t now_ns)
{
	if (likely(has_room))
		lane->full_at_ns = 0;
	else if (lane->full_at_ns == 0)
		lane->full_at_ns = now_ns;
}

static inline bool
roce_lane_is_full_for(const struct roce_lane *lane, uint64_t time_ns, uint64_t now_ns)
{
	return unlikely(lane->full_at_ns != 0) && now_ns - lane->full_at_ns > time_ns;
}

bool roce_lane_has_waiters(const struct roce_lane *lane);

void roce_lane_join(struct roce_lane *lane, const struct roce_route *route,
		    struct roce_waiter *waiter);

/* Once a poll, after noting the room: wake those whose turn it is. Returns how many. */
int roce_lane_call(struct roce_lane *lane, uint64_t now_ns);

int roce_lane_wake_all(struct roce_lane *lane);

#endif /* ROCE_LINK_LANE_H */
