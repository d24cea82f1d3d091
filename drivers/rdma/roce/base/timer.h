/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_BASE_TIMER_H
#define ROCE_BASE_TIMER_H

/*
 * One thread's timers, on a wheel: starting and stopping take constant time, and a timer that is
 * far off costs nothing until it is near. rte_timer would tie them to an lcore and take a lock.
 */

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define ROCE_TICK_SHIFT 14 /* 16.4 us */
#define ROCE_WHEEL_SLOTS 4096U /* A lap of ticks takes 67 ms, and a lap of those laps 275 s. */
#define ROCE_LAP_SHIFT (ROCE_TICK_SHIFT + 12)

/* Zeroed, with `fire` set, it is stopped. */
struct roce_timer {
	LIST_ENTRY(roce_timer) link;
	uint64_t due_ns; /* 0 while stopped. */
	void (*fire)(struct roce_timer *timer); /* It has stopped, and may be started or freed. */
};

LIST_HEAD(roce_timer_list, roce_timer);

struct roce_dial {
	uint64_t tick; /* The first whose slot has not been emptied. */
	uint64_t occupied[ROCE_WHEEL_SLOTS / 64]; /* A set bit may be stale. */
	struct roce_timer_list slots[ROCE_WHEEL_SLOTS];
};

struct roce_wheel {
	struct roce_timer_list ripe; /* The rest of the slot last emptied. */
	struct roce_dial near;
	struct roce_dial far; /* Its ticks are the laps of the near one. */
};

void roce_wheel_init(struct roce_wheel *wheel, uint64_t now_ns);

/* Start a timer, or move it. It fires at due_ns or up to a tick later. */
void roce_timer_start(struct roce_wheel *wheel, struct roce_timer *timer, uint64_t due_ns);

static inline bool
roce_timer_running(const struct roce_timer *timer)
{
	return timer->due_ns != 0;
}

static inline void
roce_timer_stop(struct roce_timer *timer)
{
	if (roce_timer_running(timer))
		LIST_REMOVE(timer, link);
	timer->due_ns = 0;
}

static inline bool
roce_wheel_due(const struct roce_wheel *wheel, uint64_t now_ns)
{
	return now_ns >> ROCE_TICK_SHIFT >= wheel->near.tick || !LIST_EMPTY(&wheel->ripe);
}

/* Fire a bounded number of the timers that are due. Returns how many. */
int roce_wheel_turn(struct roce_wheel *wheel, uint64_t now_ns);

/* No timer fires before this; UINT64_MAX if there is none. */
uint64_t roce_wheel_next_ns(const struct roce_wheel *wheel);

#endif /* ROCE_BASE_TIMER_H */
