/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps timers in a pairing heap, which allocates nothing. rte_timer serves only lcores. */

#include "base/timers.h"

static void
attach(struct verbs_timer **link, struct verbs_timer *timer)
{
	*link = timer;
	if (timer != NULL)
		timer->link = link;
}

/* Either may be NULL. Returns the earlier, with the other as its first child. */
static struct verbs_timer *
meld(struct verbs_timer *one, struct verbs_timer *other)
{
	struct verbs_timer *parent, *child;

	if (one == NULL || other == NULL)
		return one != NULL ? one : other;
	parent = one->due <= other->due ? one : other;
	child = parent == one ? other : one;
	attach(&child->sibling, parent->child);
	attach(&parent->child, child);
	return parent;
}

static void
add(struct verbs_timers *timers, struct verbs_timer *heap)
{
	attach(&timers->first, meld(timers->first, heap));
	if (timers->first != NULL)
		timers->first->sibling = NULL;
}

/* Pairing them first, and melding the pairs from the last, keeps the cost logarithmic. */
static struct verbs_timer *
meld_siblings(struct verbs_timer *next)
{
	struct verbs_timer *pairs = NULL, *heap = NULL;

	while (next != NULL) {
		struct verbs_timer *one = next, *other = next->sibling, *pair;

		next = other != NULL ? other->sibling : NULL;
		pair = meld(one, other);
		pair->sibling = pairs;
		pairs = pair;
	}
	for (; pairs != NULL; pairs = next) {
		next = pairs->sibling;
		heap = meld(heap, pairs);
	}
	return heap;
}

void
verbs_timer_cancel(struct verbs_timers *timers, struct verbs_timer *timer)
{
	if (timer->link == NULL)
		return;
	attach(timer->link, timer->sibling);
	add(timers, meld_siblings(timer->child));
	*timer = (struct verbs_timer){0};
}

void
verbs_timer_set(struct verbs_timers *timers, struct verbs_timer *timer, uint64_t due)
{
	verbs_timer_cancel(timers, timer);
	timer->due = due;
	add(timers, timer);
}
