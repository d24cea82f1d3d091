/* SPDX-License-Identifier: BSD-3-Clause */

/* Puts frames in inboxes, and decides when to wait for one. */

#include "link/inbox.h"
#include "link/pool.h"

#define FULL 1024U
#define DRAINED (FULL / 2)
#define FULL_FOR_SENDERS (DRAINED - 4 * ROCE_BURST)
#define FULL_IN_SHORTAGE (2 * ROCE_BURST)
/* Each station finds an inbox full only after a burst. */
#define RING_SIZE (FULL + ROCE_MAX_STATIONS * ROCE_BURST)

#define PATIENCE_NS 10000000U /* A thread that shares its core gets a turn in that time. */
#define LONGEST_STEP_NS 250000U

int
roce_inbox_create(struct roce_station *station, int socket_id)
{
	station->inbox = roce_frame_ring_create(RING_SIZE, socket_id);
	return station->inbox != NULL ? 0 : -ENOMEM;
}

/* The pool's driver is asked, as rte_mempool_avail_count() would read every lcore's cache. */
static bool
has_less_than(const struct rte_mempool *pool, unsigned int nb_mbufs)
{
	return rte_mempool_get_ops(pool->ops_index)->get_count(pool) < nb_mbufs;
}

/* Stations that are not being polled must not end up with all the mbufs. */
static bool
reaches(const struct roce_station *target, unsigned int level)
{
	const unsigned int count = rte_ring_count(target->inbox);
	const struct rte_mempool *pool = target->host->pool;

	return count >= level || (count >= FULL_IN_SHORTAGE && has_less_than(pool, pool->size / 8));
}

uint32_t
roce_inbox_room(const struct roce_station *target)
{
	const unsigned int count = rte_ring_count(target->inbox);
	const struct rte_mempool *pool = target->host->pool;
	const unsigned int limit =
		has_less_than(pool, pool->size / 4) ? ROCE_BURST : FULL_FOR_SENDERS;

	return limit - RTE_MIN(count, limit);
}

/* A long gap counts for little: the thread may have lost its core, or be the other's holder too. */
bool
roce_patience_lasts(struct roce_patience *patience, uint64_t now_ns)
{
	patience->spent_ns += RTE_MIN(now_ns - patience->at_ns, (uint64_t)LONGEST_STEP_NS);
	patience->at_ns = now_ns;
	return patience->spent_ns < PATIENCE_NS;
}

static bool
enqueue(struct roce_station *target, struct roce_origin origin, struct rte_mbuf *mbuf)
{
	memcpy(&mbuf->hash.usr, &origin, sizeof(origin));
	return rte_ring_enqueue(target->inbox, mbuf) == 0;
}

static bool
put(struct roce_station *station, struct roce_station *target, struct roce_origin origin,
    struct rte_mbuf *mbuf)
{
	const bool has_been_full = (station->crowded & RTE_BIT64(target->index)) != 0;

	if (mbuf == NULL || (unlikely(has_been_full) && reaches(target, FULL)) ||
	    !enqueue(target, origin, mbuf)) {
		station->counters->drop_worker_full++;
		return false;
	}
	station->counters->rx_forwarded++;
	return true;
}

static void
put_copy(struct roce_station *station, struct roce_station *target, struct roce_origin origin,
	 const struct rte_mbuf *mbuf)
{
	struct rte_mbuf *copy = rte_pktmbuf_copy(mbuf, station->host->pool, 0, UINT32_MAX);

	if (!put(station, target, origin, copy))
		rte_pktmbuf_free(copy);
}

bool
roce_inbox_pass(struct roce_station *station, struct roce_station *target,
		struct roce_origin origin, struct rte_mbuf *mbuf)
{
	if (!station->host->borrows_mbufs || mbuf->pool == station->host->pool)
		return put(station, target, origin, mbuf);
	put_copy(station, target, origin, mbuf);
	return false;
}

void
roce_inbox_announce(struct roce_station *station, uint64_t targets)
{
	for (; targets != 0; targets &= targets - 1) {
		struct roce_station *target = roce_station_at(station->host, rte_bsf64(targets));

		if (target == NULL)
			continue;
		station->host->hooks->wake(target);
		if (likely(!reaches(target, FULL)))
			continue;
		if (station->crowded == station->given_up)
			station->patience = (struct roce_patience){station->now_ns};
		station->crowded |= RTE_BIT64(target->index);
	}
}

bool
roce_inbox_review(struct roce_station *station)
{
	for (uint64_t left = station->crowded; left != 0; left &= left - 1) {
		const struct roce_station *target = roce_station_at(station->host, rte_bsf64(left));

		if (target == NULL || !reaches(target, DRAINED))
			station->crowded &= ~RTE_BIT64(rte_bsf64(left));
	}
	station->given_up &= station->crowded;
	if (station->given_up != station->crowded &&
	    roce_patience_lasts(&station->patience, station->now_ns))
		return true;
	roce_inbox_give_up(station);
	return false;
}

void
roce_station_show(struct roce_station *station, uint64_t set, struct roce_origin origin,
		  const struct rte_mbuf *mbuf)
{
	for (uint64_t left = set; left != 0; left &= left - 1) {
		struct roce_station *target = roce_station_at(station->host, rte_bsf64(left));

		if (target != NULL)
			put_copy(station, target, origin, mbuf);
	}
	roce_inbox_announce(station, set);
}

/* At a system call for each frame, it cannot outrun a station that is being polled. */
void
roce_inbox_hand_in(struct roce_station *station, struct roce_origin origin, struct rte_mbuf *mbuf)
{
	origin.is_new = true;
	if (reaches(station, FULL) || !enqueue(station, origin, mbuf)) {
		ROCE_HOST_COUNT(station->host, drop_worker_full);
		rte_pktmbuf_free(mbuf);
	}
	station->host->hooks->wake(station);
}
