/* SPDX-License-Identifier: BSD-3-Clause */

/* The locks that lend workers to the program's threads. */

#include <unistd.h>

#include <rte_pause.h>

#include "engine/lane.h"

#define NB_SPINS 1000

struct preload_lane preload_lanes[PRELOAD_MAX_LANES] = {
	[0 ... PRELOAD_MAX_LANES - 1] = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
					 PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP},
};
unsigned int preload_nb_lanes;
__thread struct preload_lane *preload_lane_held;

static __thread bool is_entering;

bool
preload_is_inside(void)
{
	bool is_inside = is_entering || preload_lane_held != NULL;

	for (unsigned int i = 0; i < PRELOAD_MAX_LANES; i++)
		is_inside |= preload_lane_is_mine(&preload_lanes[i]);
	return is_inside;
}

static __rte_always_inline bool
try_lock(struct preload_lane *lane)
{
	return __atomic_load_n(&lane->nb_waiting, __ATOMIC_RELAXED) == 0 &&
	       pthread_mutex_trylock(&lane->lock) == 0;
}

static __rte_noinline void
wait_in_line(struct preload_lane *lane)
{
	__atomic_fetch_add(&lane->nb_waiting, 1, __ATOMIC_RELAXED);
	pthread_mutex_lock(&lane->turnstile);
	pthread_mutex_lock(&lane->lock);
	pthread_mutex_unlock(&lane->turnstile);
	__atomic_fetch_sub(&lane->nb_waiting, 1, __ATOMIC_RELAXED);
}

/* A visitor is gone in a moment, unless it has lost its CPU. */
static __rte_noinline void
wait_for_visitor(struct preload_lane *lane)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	for (unsigned int nb_tries = 0; !preload_lane_visit(lane); nb_tries++)
		nb_tries < NB_SPINS ? rte_pause() : (void)usleep(1);
	pthread_setcancelstate(cancel_state, NULL);
}

static __rte_always_inline void
occupy(struct preload_lane *lane)
{
	void (*errand)(struct preload_lane * lane);

	if (unlikely(!preload_lane_visit(lane)))
		wait_for_visitor(lane);
	lane->depth = 1;
	lane->outer = preload_lane_held;
	preload_lane_held = lane;
	if (likely(lane->worker != NULL))
		rte_rdma_worker_acquire(lane->worker);
	errand = lane->errand;
	lane->errand = NULL;
	if (errand != NULL)
		errand(lane);
}

bool
preload_lane_enter(struct preload_lane *lane)
{
	if (unlikely(preload_engine.forked)) {
		errno = EPERM;
		return false;
	}
	if (preload_lane_is_mine(lane)) {
		lane->depth++;
		return true;
	}
	is_entering = true;
	if (unlikely(!try_lock(lane)))
		wait_in_line(lane);
	occupy(lane);
	is_entering = false;
	return true;
}

bool
preload_lane_try_enter(struct preload_lane *lane)
{
	bool entered;

	is_entering = true;
	entered = !preload_engine.forked && try_lock(lane);
	if (entered)
		occupy(lane);
	is_entering = false;
	return entered;
}

void
preload_lane_leave(struct preload_lane *lane)
{
	const int own_cancel_state = lane->cancel_state;
	const bool was_shielded = lane->is_shielded;
	struct preload_lane *outer = lane->outer;

	if (unlikely(--lane->depth != 0))
		return;
	if (likely(lane->worker != NULL))
		rte_rdma_worker_release(lane->worker);
	if (lane->touches.high != 0)
		preload_unmapped_settle(lane);
	lane->is_shielded = false;
	preload_lane_end_visit(lane);
	pthread_mutex_unlock(&lane->lock);
	preload_lane_held = outer;
	if (was_shielded)
		pthread_setcancelstate(own_cancel_state, NULL);
}

void
preload_lane_shield(struct preload_lane *lane)
{
	if (!lane->is_shielded)
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &lane->cancel_state);
	lane->is_shielded = true;
}

bool
preload_enter(void)
{
	if (!preload_lane_enter(preload_lanes))
		return false;
	preload_lane_shield(preload_lanes);
	return true;
}

void
preload_leave(void)
{
	preload_lane_leave(preload_lanes);
}

void
preload_lanes_enter_all(void)
{
	for (unsigned int i = 1; i < preload_nb_lanes; i++)
		preload_lane_enter(&preload_lanes[i]);
}

void
preload_lanes_leave_all(void)
{
	for (unsigned int i = preload_nb_lanes; i > 1; i--)
		preload_lane_leave(&preload_lanes[i - 1]);
}

/* No other lane is there before the engine has started, and a child cannot use one after. */
void
preload_lock_reset(void)
{
	preload_lanes->nb_waiting = 0;
	preload_lanes->owner = NULL;
	pthread_mutex_init(&preload_lanes->lock, NULL);
	pthread_mutex_init(&preload_lanes->turnstile, NULL);
}
