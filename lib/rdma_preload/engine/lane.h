/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef PRELOAD_LANE_H
#define PRELOAD_LANE_H

/*
 * A lane is a worker, the lock that lends it to the program's threads, and a thread that stands in
 * for them. The first lane's lock is PRELOAD_LOCK(), which also guards all that is in no lane. Only
 * a thread that has that lock may wait for a second.
 */

#include <pthread.h>

#include "engine/engine.h"

/* Each takes one of the host's 959 blocks of QP numbers, and rings to its peers. */
#define PRELOAD_MAX_LANES 8U
/* The requests that one poll of a worker sends. */
#define PRELOAD_BURST 64

/* They are spread apart, so that a program's first CQ and first SRQ meet in one lane. */
enum preload_queue_kind {
	PRELOAD_CQ,
	PRELOAD_SRQ,
};

/* Whose copies may fault: see unmapped.c. */
struct preload_touches {
	uintptr_t low,
		high; /* Around all that the lock's owner has touched. `high` is 0 if none. */
	uintptr_t probed_from, probed_to;
};

struct preload_lane {
	pthread_mutex_t lock;
	/* Taken on the way in, or a thread that polls in a loop would starve the others. */
	pthread_mutex_t turnstile;
	unsigned int nb_waiting;
	const void *owner; /* Its preload_thread(), or NULL. */
	unsigned int depth;
	struct preload_lane *outer; /* What its owner had taken before. */
	int cancel_state; /* What its owner had, if it is shielded. */
	bool is_shielded;
	struct preload_touches touches;
	/* What a visitor has left to do. The next thread to enter clears it, and calls it first. */
	void (*errand)(struct preload_lane *lane);

	uint64_t program_polled_at; /* Read without the lock. */
	uint64_t busy_at, dense_at;
	unsigned int nb_posts_in_row; /* Calls since the program last waited for a completion. */
	unsigned int nb_held_back; /* Requests posted since the last poll. */
	bool is_streaming; /* The last row of posts was long. */
	bool naps_long;

	/* Other lanes' threads read these. */
	struct rte_rdma_worker *worker __rte_cache_aligned;
	const void *last_user; /* The program's thread. */
	unsigned int nb_queues[2]; /* By enum preload_queue_kind; with the first lock. */
	int wake_fd;
};

extern struct preload_lane preload_lanes[PRELOAD_MAX_LANES];
extern unsigned int preload_nb_lanes;
/* The last that this thread has taken, or NULL. */
extern __thread struct preload_lane *preload_lane_held;

/* Unlike a thread's variables, this costs no call, and a signal handler may use it. */
static inline const void *
preload_thread(void)
{
	return __builtin_thread_pointer();
}

static inline bool
preload_lane_is_mine(const struct preload_lane *lane)
{
	return __atomic_load_n(&lane->owner, __ATOMIC_RELAXED) == preload_thread();
}

/*
 * A visit is much cheaper than entering, but does not bring the worker along. It fails rather than
 * wait, and must not enter any lane.
 */
static inline bool
preload_lane_visit(struct preload_lane *lane)
{
	const void *nobody = NULL;

	return __atomic_compare_exchange_n(&lane->owner, &nobody, preload_thread(), false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline void
preload_lane_end_visit(struct preload_lane *lane)
{
	__atomic_store_n(&lane->owner, NULL, __ATOMIC_RELEASE);
}

/* As preload_enter(), but with no shield. */
bool preload_lane_enter(struct preload_lane *lane);
/* For a thread that has no lock. It does not wait. */
bool preload_lane_try_enter(struct preload_lane *lane);
void preload_lane_leave(struct preload_lane *lane);
/* Put off cancellation until the lane is left. System calls need that, as they are its points. */
void preload_lane_shield(struct preload_lane *lane);

static inline void
preload_lane_leave_scope(struct preload_lane *const *entered)
{
	if (*entered != NULL)
		preload_lane_leave(*entered);
}

/* Have a lane for the rest of the block, or else return the second argument. */
#define PRELOAD_LOCK_LANE(lane, ...) \
	__attribute__((cleanup(preload_lane_leave_scope))) struct preload_lane *const in_lane = \
		preload_lane_enter(lane) ? (lane) : NULL; \
	if (in_lane == NULL) \
	return __VA_ARGS__

/* With the first lock: keep all other threads out of the device, and let them in again. */
void preload_lanes_enter_all(void);
void preload_lanes_leave_all(void);

/* staff.c */

/* Open the first lane. The threads of all get the caller's present signal mask. */
int preload_lanes_start(void);
/* With the first lock: the lane for queues that share nothing with any others. */
struct preload_lane *preload_lane_pick(enum preload_queue_kind kind);

/* progress.c */

/* The rest of a lane's thread. */
__rte_noreturn void preload_lane_serve(struct preload_lane *lane);
/* These with the lane's lock, on a thread of the program's. Poll the worker, and pass events on. */
void preload_lane_progress(struct preload_lane *lane);
/* Only the latter. */
void preload_lane_pass_events(struct preload_lane *lane);
/*
 * It stands for the doorbell. Unless they are urgent, the requests may wait to fill a burst.
 * Returns how many more would wait.
 */
unsigned int preload_lane_ring(struct preload_lane *lane, unsigned int nb_requests, bool is_urgent);
/* The program has found a CQ empty. */
void preload_lane_await(struct preload_lane *lane);
/* With no lock, and nothing to do in `idle`: poll one of the other lanes that this thread uses. */
void preload_lanes_tend(const struct preload_lane *idle);

/* heap.c */

/* Returns the socket ID for workers. */
int preload_heap_open(void);
/* Before a queue of at most that size is made. */
void preload_heap_reserve(size_t size);

/* unmapped.c */

/* With the first lock, before the first region. */
void preload_unmapped_watch(void);
/* For rte_rdma_pd_conf::may_touch. */
bool preload_unmapped_may_touch(void *unused, const void *addr, size_t length);
/* The owner of a lane's lock has done with the memory that it touched. */
void preload_unmapped_settle(struct preload_lane *lane);

#endif /* PRELOAD_LANE_H */
