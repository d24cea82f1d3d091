/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef VERBS_TIMERS_H
#define VERBS_TIMERS_H

/* Timers in the order of their times, for one thread at a time and in any unit. */

#include <stddef.h>
#include <stdint.h>

#define VERBS_NEVER UINT64_MAX

/* All zero is a timer that is not set. */
struct verbs_timer {
	struct verbs_timer **link; /* What points to it; NULL unless it is set. */
	struct verbs_timer *child;
	struct verbs_timer *sibling;
	uint64_t due;
};

/* All zero is an empty set. */
struct verbs_timers {
	struct verbs_timer *first;
};

void verbs_timer_set(struct verbs_timers *timers, struct verbs_timer *timer, uint64_t due);
void verbs_timer_cancel(struct verbs_timers *timers, struct verbs_timer *timer);

static inline uint64_t
verbs_timers_next(const struct verbs_timers *timers)
{
	return timers->first != NULL ? timers->first->due : VERBS_NEVER;
}

#endif /* VERBS_TIMERS_H */
