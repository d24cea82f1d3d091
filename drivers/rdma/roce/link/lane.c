/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps the senders that wait for one receiver in order, and wakes them. */

#include "link/lane.h"

void
roce_lane_init(struct roce_lane *lane)
{
	*lane = (struct roce_lane){0};
	for (size_t i = 0; i < RTE_DIM(lane->queues); i++)
		LIST_INSERT_HEAD(&lane->queues[i].waiters, &lane->queues[i].end, link);
}

static bool
is_empty(const struct roce_lane_queue *queue)
{
	return LIST_FIRST(&queue->waiters) == &queue->end;
}

bool
roce_lane_has_waiters(const struct roce_lane *lane)
{
	return !is_empty(&lane->queues[0]) || !is_empty(&lane->queues[1]);
}

void
roce_lane_join(struct roce_lane *lane, const struct roce_route *route, struct roce_waiter *waiter)
{
	LIST_INSERT_BEFORE(&lane->queues[route->is_pressing].end, waiter, link);
	lane->nb_to_wake = 1;
}

static int
wake(struct roce_lane *lane, uint32_t most)
{
	uint32_t count = 0;

	for (; count < most && roce_lane_has_waiters(lane); count++) {
		struct roce_waiter *waiter;

		if (!is_empty(&lane->queues[!lane->turn]))
			lane->turn = !lane->turn;
		waiter = LIST_FIRST(&lane->queues[lane->turn].waiters);
		LIST_REMOVE(waiter, link);
		waiter->wake(waiter);
	}
	return (int)count;
}

int
roce_lane_wake_all(struct roce_lane *lane)
{
	return wake(lane, UINT32_MAX);
}

/* One that is woken in vain loses its turn, so more are woken only while none comes back. */
int
roce_lane_call(struct roce_lane *lane, uint64_t now_ns)
{
	const uint32_t most = lane->nb_to_wake;

	if (lane->full_at_ns == 0) {
		lane->nb_to_wake = RTE_MIN(2 * most, ROCE_BURST);
		return wake(lane, most);
	}
	if (lane->told_for_ns == lane->full_at_ns ||
	    !roce_lane_is_full_for(lane, ROCE_LANE_STALL_NS, now_ns))
		return 0;
	lane->told_for_ns = lane->full_at_ns;
	return roce_lane_wake_all(lane);
}
