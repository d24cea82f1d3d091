/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Keeping the workers going. The program's posts and polls do that, and a lane's thread stands in
 * whenever they pause.
 */

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <rte_cycles.h>

#include <rte_rdmadev_pmd_nap.h>

#include "engine/lane.h"

/* A program that has polled this lately is taken to be polling. */
#define POLLING_US 20
/* The thread looks again after this long; the longer the program has polled, the later. */
#define MIN_WATCH_US 50
#define MAX_WATCH_US 1000
/* Its naps are all that runs the timers of librdmacm, in the first lane. */
#define MAX_NAP_NS UINT64_C(16000000)
#define MAX_UNTIMED_NAP_NS UINT64_C(100000000)
#define NS_PER_US (NS_PER_S / US_PER_S)
#define LINK_CHECK_US 100000
#define CONNECTION_SIZE 16384

/* After a poll that did this much, more is likely to come sooner than a sleeper would wake. */
#define DENSE_WORK 8
#define LINGER_US 50
#define POLLS_PER_TURN 64

/* More posts in a row than a short exchange has. The rest of such a row goes in bursts. */
#define LONG_ROW 4

static uint64_t
us_since(uint64_t cycles)
{
	return (rte_get_timer_cycles() - cycles) / RTE_MAX(rte_get_timer_hz() / US_PER_S, 1U);
}

static void
pass_event(const struct rte_rdma_event *event)
{
	if (event->type >= RTE_RDMA_EVENT_CONNECT_REQUEST &&
	    event->type <= RTE_RDMA_EVENT_DISCONNECTED)
		preload_engine.take_cm_event(event);
	else if (preload_engine.take_verbs_event != NULL)
		preload_engine.take_verbs_event(event);
}

/* Every worker gets the device's own events, which have no object. */
void
preload_lane_pass_events(struct preload_lane *lane)
{
	struct rte_rdma_event event;

	while (rte_rdma_event_poll(lane->worker, &event, 1) == 1)
		if (lane == preload_lanes || event.object != NULL)
			pass_event(&event);
}

/* Returns how much it did. */
static int
poll_worker(struct preload_lane *lane)
{
	int work;

	preload_lane_shield(lane);
	if (lane == preload_lanes && preload_engine.run_cm_timers != NULL)
		preload_engine.run_cm_timers();
	lane->nb_held_back = 0;
	work = rte_rdma_worker_poll(lane->worker);
	preload_lane_pass_events(lane);
	return work;
}

void
preload_lane_progress(struct preload_lane *lane)
{
	const bool worked = poll_worker(lane) > 0;
	const uint64_t now = rte_get_timer_cycles();

	if (worked)
		lane->busy_at = now;
	/* The program may never poll again, though more is due or this ends the worker's sleep. */
	if ((worked || !preload_engine.has_port) && lane->naps_long) {
		lane->naps_long = false;
		eventfd_write(lane->wake_fd, 1);
	}
	if (preload_is_engine_thread)
		return;
	__atomic_store_n(&lane->program_polled_at, now, __ATOMIC_RELAXED);
	if (unlikely(lane->last_user != preload_thread()))
		__atomic_store_n(&lane->last_user, preload_thread(), __ATOMIC_RELAXED);
}

void
preload_progress(void)
{
	/* librdmacm comes here after each connection that it makes. */
	preload_heap_reserve(CONNECTION_SIZE);
	preload_lane_progress(preload_lanes);
}

unsigned int
preload_lane_ring(struct preload_lane *lane, unsigned int nb_requests, bool is_urgent)
{
	lane->nb_held_back += nb_requests;
	if (++lane->nb_posts_in_row > LONG_ROW)
		lane->is_streaming = true;
	is_urgent |= !lane->is_streaming || lane->naps_long;
	if (is_urgent || lane->nb_held_back >= PRELOAD_BURST)
		preload_lane_progress(lane);
	return is_urgent ? 0 : PRELOAD_BURST - 1 - lane->nb_held_back;
}

void
preload_lane_await(struct preload_lane *lane)
{
	if (lane->nb_posts_in_row != 0)
		lane->is_streaming = lane->nb_posts_in_row > LONG_ROW;
	lane->nb_posts_in_row = 0;
	preload_lane_progress(lane);
}

/* Or a thread that waits in one lane for what it has asked of another would wait for a stand-in. */
void
preload_lanes_tend(const struct preload_lane *idle)
{
	static __thread uint8_t turn;
	const unsigned int nb_lanes = __atomic_load_n(&preload_nb_lanes, __ATOMIC_ACQUIRE);

	for (unsigned int i = 0; nb_lanes > 1 && i < nb_lanes; i++) {
		struct preload_lane *lane = &preload_lanes[turn++ % nb_lanes];

		if (lane != idle &&
		    __atomic_load_n(&lane->last_user, __ATOMIC_RELAXED) == preload_thread() &&
		    preload_lane_try_enter(lane)) {
			preload_lane_progress(lane);
			preload_lane_leave(lane);
			return;
		}
	}
}

static uint64_t
longest_nap_ns(const struct preload_lane *lane)
{
	if (preload_engine.has_port && preload_engine.frame_fd < 0)
		return RTE_RDMA_PMD_MAX_BLIND_NAP_NS;
	return lane == preload_lanes ? MAX_NAP_NS : MAX_UNTIMED_NAP_NS;
}

/* Poll for as long as the lane is busy and nobody else wants it. Returns false once it is idle. */
static bool
take_turn(struct preload_lane *lane)
{
	for (int i = 0; i < POLLS_PER_TURN; i++) {
		const int work = poll_worker(lane);

		preload_unmapped_settle(lane);
		if (work > 0)
			lane->busy_at = rte_get_timer_cycles();
		else if (us_since(lane->dense_at) >= LINGER_US)
			return false;
		if (work >= DENSE_WORK)
			lane->dense_at = lane->busy_at;
		if (__atomic_load_n(&lane->nb_waiting, __ATOMIC_RELAXED) != 0)
			break;
	}
	return true;
}

/* Returns how long to nap, or 0. */
static uint64_t
stand_in(struct preload_lane *lane)
{
	const uint64_t most_ns = longest_nap_ns(lane);
	uint64_t nap_ns = 0;

	PRELOAD_LOCK_LANE(lane, most_ns / NS_PER_US);
	/* The program has paused, so its next post must not wait for more. */
	lane->nb_posts_in_row = 0;
	lane->is_streaming = false;
	if (!take_turn(lane) &&
	    (preload_engine.has_port || rte_rdma_worker_sleep_prepare(lane->worker) == 0))
		nap_ns = rte_rdma_pmd_nap_ns(us_since(lane->busy_at) * NS_PER_US, most_ns);
	lane->naps_long = nap_ns > RTE_RDMA_PMD_MIN_NAP_NS;
	return nap_ns / NS_PER_US;
}

static void
rest(const struct preload_lane *lane, uint64_t us, int frame_fd)
{
	struct pollfd fds[] = {{lane->wake_fd, POLLIN}, {frame_fd, POLLIN}};
	const struct timespec timeout = {.tv_nsec = (long)(us * NS_PER_US)};
	socklen_t size = sizeof(int);
	eventfd_t nb_wakes;
	int error;

	if (ppoll(fds, RTE_DIM(fds), &timeout, NULL) <= 0)
		return;
	if (fds[0].revents != 0)
		eventfd_read(lane->wake_fd, &nb_wakes);
	/* An interface that goes down leaves an error, which ends every sleep until it is read. */
	if ((fds[1].revents & POLLERR) != 0)
		getsockopt(frame_fd, SOL_SOCKET, SO_ERROR, &error, &size);
	/* So would a descriptor that the program has closed. */
	if (((fds[0].revents | fds[1].revents) & POLLNVAL) != 0)
		nanosleep(&timeout, NULL);
}

static void
watch_link(void)
{
	static uint64_t checked_at;

	if (us_since(checked_at) < LINK_CHECK_US)
		return;
	checked_at = rte_get_timer_cycles();
	if (!preload_engine.has_port)
		preload_follow_mtu();
	if (!preload_iface_check_link())
		return;
	PRELOAD_LOCK();
	pass_event(&(struct rte_rdma_event){.type = RTE_RDMA_EVENT_LINK_CHANGE});
}

void
preload_lane_serve(struct preload_lane *lane)
{
	const int frame_fd = preload_engine.has_port ? preload_engine.frame_fd :
						       rte_rdma_worker_fd(lane->worker);
	uint64_t watch_us = MIN_WATCH_US;

	for (;;) {
		uint64_t nap_us;

		if (lane == preload_lanes)
			watch_link();
		if (us_since(__atomic_load_n(&lane->program_polled_at, __ATOMIC_RELAXED)) <
		    POLLING_US) {
			rest(lane, watch_us, -1);
			watch_us = RTE_MIN(2 * watch_us, (uint64_t)MAX_WATCH_US);
			continue;
		}
		nap_us = stand_in(lane);
		if (nap_us != 0)
			rest(lane, nap_us, frame_fd);
		else
			watch_us = MIN_WATCH_US;
	}
}
