/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps timers on two dials, and fires those that are due. */

#include <rte_bitops.h>
#include <rte_common.h>

#include "base/timer.h"

#define TIMERS_PER_TURN 128
#define NO_TICK UINT64_MAX

void
roce_wheel_init(struct roce_wheel *wheel, uint64_t now_ns)
{
	*wheel = (struct roce_wheel){
		.near.tick = now_ns >> ROCE_TICK_SHIFT,
		.far.tick = now_ns >> ROCE_LAP_SHIFT,
	};
}

static void
put(struct roce_dial *dial, struct roce_timer *timer, uint64_t tick)
{
	unsigned int slot = tick % ROCE_WHEEL_SLOTS;

	LIST_INSERT_HEAD(&dial->slots[slot], timer, link);
	dial->occupied[slot / 64] |= UINT64_C(1) << slot % 64;
}

void
roce_timer_start(struct roce_wheel *wheel, struct roce_timer *timer, uint64_t due_ns)
{
	const uint64_t tick = RTE_MAX((due_ns >> ROCE_TICK_SHIFT) + 1, wheel->near.tick);

	roce_timer_stop(timer);
	timer->due_ns = RTE_MAX(due_ns, UINT64_C(1));
	if (tick - wheel->near.tick >= ROCE_WHEEL_SLOTS &&
	    due_ns >> ROCE_LAP_SHIFT >= wheel->far.tick)
		put(&wheel->far, timer, due_ns >> ROCE_LAP_SHIFT);
	else
		put(&wheel->near, timer, tick);
}

/* The first tick, from dial->tick to `last`, whose slot may hold a timer. */
static uint64_t
next_occupied(const struct roce_dial *dial, uint64_t last)
{
	for (uint64_t tick = dial->tick; tick <= last; tick = (tick | 63) + 1) {
		uint64_t bits = dial->occupied[tick % ROCE_WHEEL_SLOTS / 64] >> tick % 64;

		if (bits != 0)
			return tick + rte_bsf64(bits) <= last ? tick + rte_bsf64(bits) : NO_TICK;
	}
	return NO_TICK;
}

/* Move the next slot that is due to the ripe list. Returns false if there is none. */
static bool
ripen(struct roce_wheel *wheel, struct roce_dial *dial, uint64_t now_tick)
{
	uint64_t tick;
	unsigned int slot;

	/* After a long pause, one lap sees every timer. */
	if (now_tick >= dial->tick + ROCE_WHEEL_SLOTS)
		dial->tick = now_tick + 1 - ROCE_WHEEL_SLOTS;
	tick = next_occupied(dial, now_tick);
	if (tick == NO_TICK) {
		dial->tick = RTE_MAX(dial->tick, now_tick + 1);
		return false;
	}
	slot = tick % ROCE_WHEEL_SLOTS;
	dial->tick = tick + 1;
	dial->occupied[slot / 64] &= ~(UINT64_C(1) << slot % 64);
	wheel->ripe = dial->slots[slot];
	LIST_INIT(&dial->slots[slot]);
	if (!LIST_EMPTY(&wheel->ripe))
		LIST_FIRST(&wheel->ripe)->link.le_prev = &LIST_FIRST(&wheel->ripe);
	return true;
}

int
roce_wheel_turn(struct roce_wheel *wheel, uint64_t now_ns)
{
	int nb_fired = 0;

	for (int budget = TIMERS_PER_TURN; budget > 0; budget--) {
		struct roce_timer *timer = LIST_FIRST(&wheel->ripe);

		if (timer == NULL) {
			if (!ripen(wheel, &wheel->far, now_ns >> ROCE_LAP_SHIFT) &&
			    !ripen(wheel, &wheel->near, now_ns >> ROCE_TICK_SHIFT))
				break;
		} else if (timer->due_ns > now_ns) {
			roce_timer_start(wheel, timer, timer->due_ns);
		} else {
			roce_timer_stop(timer);
			timer->fire(timer);
			nb_fired++;
		}
	}
	return nb_fired;
}

static uint64_t
next_ns(const struct roce_dial *dial, unsigned int shift)
{
	uint64_t tick = next_occupied(dial, dial->tick + ROCE_WHEEL_SLOTS - 1);

	return tick == NO_TICK ? UINT64_MAX : tick << shift;
}

uint64_t
roce_wheel_next_ns(const struct roce_wheel *wheel)
{
	if (!LIST_EMPTY(&wheel->ripe))
		return 0;
	return RTE_MIN(next_ns(&wheel->near, ROCE_TICK_SHIFT),
		       next_ns(&wheel->far, ROCE_LAP_SHIFT));
}
