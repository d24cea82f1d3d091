/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Finds the stations whose threads have stopped polling, and frees their queues for the others.
 * That takes a thread of its own, as the others may be asleep and must not read a busy station's
 * cache lines. It runs only while some port has two stations.
 */

#include <poll.h>
#include <time.h>

#include <rte_time.h>

#include "link/ethernet/share.h"

#define ROUND_NS 10000000L
/* They count rounds and not time, so a process that was stopped as a whole finds nobody absent. */
#define ROUNDS_BETWEEN_BURSTS 2U
#define ROUNDS_HOLDING_FRAMES 10U /* Longer, as the queue's next frames overtake those. */

static struct {
	pthread_mutex_t changes; /* Held while the thread starts or ends. */
	pthread_mutex_t lock; /* For the rest. */
	pthread_cond_t ending;
	pthread_t thread;
	bool is_running;
	LIST_HEAD(, roce_share) shares;
} dog = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static bool
are_colleagues(const struct roce_share *a, const struct roce_share *b)
{
	return a != b && a->port == b->port;
}

static enum roce_posture
posture_of(const struct roce_share *share)
{
	return __atomic_load_n(&share->posture, __ATOMIC_RELAXED);
}

static bool
has_stand_in(const struct roce_share *share)
{
	const struct roce_share *other;

	LIST_FOREACH(other, &dog.shares, watch.link) {
		if (are_colleagues(share, other) &&
		    (other->watch.has_moved || posture_of(other) != ROCE_AWAKE))
			return true;
	}
	return false;
}

/* A station that watches the port in its sleep owes no poll until something happens. */
static bool
owes_poll(const struct roce_share *share)
{
	const struct roce_port *port = share->port;
	bool owes = posture_of(share) != ROCE_ASLEEP_ON_WATCH ||
		    __atomic_load_n(&port->polling, __ATOMIC_RELAXED) !=
			    RTE_BIT64(share->station->index);

	for (const struct roce_port_queue *queue = port->queues;
	     !owes && queue < port->queues + port->nb_queues; queue++)
		owes = !rte_ring_empty(queue->outbox) ||
		       poll(&(struct pollfd){queue->interrupt_fd, POLLIN}, 1, 0) > 0;
	return owes;
}

static uint64_t
queues_marked(const struct roce_share *share, enum roce_owner_mark mark)
{
	uint64_t queues = 0;

	for (unsigned int index = 0; index < share->port->nb_queues; index++) {
		if (__atomic_load_n(&share->port->queues[index].owner, __ATOMIC_RELAXED) ==
		    roce_owner_word(share->station, mark))
			queues |= RTE_BIT64(index);
	}
	return queues;
}

/* An intermittent station may have a queue and no share, and any may have a share and no queue. */
static bool
is_counted_on(const struct roce_share *share)
{
	const uint64_t polling = __atomic_load_n(&share->port->polling, __ATOMIC_RELAXED);

	return (polling & RTE_BIT64(share->station->index)) != 0 ||
	       (queues_marked(share, ROCE_OWNER_IDLE) |
		queues_marked(share, ROCE_OWNER_HOLDS_FRAMES)) != 0;
}

static void
free_queues(const struct roce_share *share, enum roce_owner_mark mark)
{
	for (uint64_t left = queues_marked(share, mark); left != 0; left &= left - 1) {
		struct roce_station *word = roce_owner_word(share->station, mark);

		/* It carries on the owner's release, so the next sees the queue as that left it. */
		__atomic_compare_exchange_n(&share->port->queues[rte_bsf64(left)].owner, &word,
					    NULL, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
	}
}

/* If the station is back this instant, it finds out in roce_share_enter(), and claims anew. */
static void
try_to_evict(struct roce_share *share)
{
	struct roce_port *port = share->port;
	const struct roce_share *other;

	if (queues_marked(share, ROCE_OWNER_IN_QUEUE) != 0)
		return;
	if (share->watch.nb_silent_rounds >= ROUNDS_HOLDING_FRAMES)
		free_queues(share, ROCE_OWNER_HOLDS_FRAMES);
	else if (queues_marked(share, ROCE_OWNER_HOLDS_FRAMES) != 0)
		return;
	free_queues(share, ROCE_OWNER_IDLE);
	__atomic_fetch_and(&port->polling, ~RTE_BIT64(share->station->index), __ATOMIC_SEQ_CST);
	ROCE_HOST_COUNT(port->host, absent_workers);
	LIST_FOREACH(other, &dog.shares, watch.link) {
		if (other->port == port)
			port->host->hooks->wake(other->station);
	}
}

static void
make_round(void)
{
	struct roce_share *share;

	LIST_FOREACH(share, &dog.shares, watch.link) {
		const uint32_t pulse = __atomic_load_n(&share->pulse, __ATOMIC_RELAXED);

		share->watch.has_moved = pulse != share->watch.pulse;
		share->watch.pulse = pulse;
	}
	LIST_FOREACH(share, &dog.shares, watch.link) {
		if (share->watch.has_moved || !is_counted_on(share) || !has_stand_in(share) ||
		    !owes_poll(share))
			share->watch.nb_silent_rounds = 0;
		else if (++share->watch.nb_silent_rounds >= ROUNDS_BETWEEN_BURSTS)
			try_to_evict(share);
	}
}

static void
keep_watch(void *arg __rte_unused)
{
	pthread_mutex_lock(&dog.lock);
	while (dog.is_running) {
		struct timespec time;

		clock_gettime(CLOCK_MONOTONIC, &time);
		time = rte_ns_to_timespec(rte_timespec_to_ns(&time) + ROUND_NS);
		if (pthread_cond_clockwait(&dog.ending, &dog.lock, CLOCK_MONOTONIC, &time) != 0)
			make_round();
	}
	pthread_mutex_unlock(&dog.lock);
}

static bool
is_needed(void)
{
	const struct roce_share *share, *other;

	LIST_FOREACH(share, &dog.shares, watch.link) {
		LIST_FOREACH(other, &dog.shares, watch.link) {
			if (are_colleagues(share, other))
				return true;
		}
	}
	return false;
}

int
roce_watchdog_add(struct roce_share *share)
{
	struct roce_host *host = share->port->host;
	int ret = 0;

	if (share->port->nb_queues == 0)
		return 0;
	pthread_mutex_lock(&dog.changes);
	pthread_mutex_lock(&dog.lock);
	LIST_INSERT_HEAD(&dog.shares, share, watch.link);
	if (!dog.is_running && is_needed()) {
		ret = host->hooks->start_thread(host, &dog.thread, keep_watch, NULL);
		dog.is_running = ret == 0;
	}
	if (ret != 0)
		LIST_REMOVE(share, watch.link);
	pthread_mutex_unlock(&dog.lock);
	pthread_mutex_unlock(&dog.changes);
	return ret;
}

void
roce_watchdog_remove(struct roce_share *share)
{
	bool ends;

	if (share->port->nb_queues == 0)
		return;
	pthread_mutex_lock(&dog.changes);
	pthread_mutex_lock(&dog.lock);
	LIST_REMOVE(share, watch.link);
	ends = dog.is_running && !is_needed();
	dog.is_running &= !ends;
	pthread_mutex_unlock(&dog.lock);
	if (ends) {
		pthread_cond_signal(&dog.ending);
		pthread_join(dog.thread, NULL);
	}
	pthread_mutex_unlock(&dog.changes);
}
