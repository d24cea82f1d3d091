/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Keeping the worker going. The program's posts and polls do that, and the engine's thread stands
 * in whenever they pause.
 */

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <rte_cycles.h>

#include <rte_rdmadev_pmd_nap.h>

#include "engine/engine.h"

/* A program that has polled this lately is taken to be polling. */
#define POLLING_US 20
/* The thread looks again after this long; the longer the program has polled, the later. */
#define MIN_WATCH_US 50
#define MAX_WATCH_US 1000
/* Its naps are all that runs the timers. */
#define MAX_NAP_NS UINT64_C(16000000)
#define NS_PER_US (NS_PER_S / US_PER_S)
#define LINK_CHECK_US 100000

static struct {
	uint64_t cycles_per_us;
	uint64_t program_polled_at; /* Read without the lock. */
	uint64_t busy_at;
	uint64_t link_checked_at;
	int wake_fd;
	bool naps_long;
} progress;

int
preload_progress_init(void)
{
	progress.cycles_per_us = RTE_MAX(rte_get_timer_hz() / US_PER_S, UINT64_C(1));
	progress.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (progress.wake_fd < 0)
		return preload_complain(errno, "cannot make an eventfd: %s", strerror(errno));
	return 0;
}

static uint64_t
us_since(uint64_t cycles)
{
	return (rte_get_timer_cycles() - cycles) / progress.cycles_per_us;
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

void
preload_pass_events(void)
{
	struct rte_rdma_event event;

	while (rte_rdma_event_poll(preload_engine.worker, &event, 1) == 1)
		pass_event(&event);
}

static bool
poll_worker(void)
{
	bool worked;

	if (preload_engine.run_cm_timers != NULL)
		preload_engine.run_cm_timers();
	worked = rte_rdma_worker_poll(preload_engine.worker) > 0;
	preload_pass_events();
	if (worked)
		progress.busy_at = rte_get_timer_cycles();
	return worked;
}

void
preload_progress(void)
{
	/* The program may never poll again, though more is due or this ends the worker's sleep. */
	if ((poll_worker() || !preload_engine.has_port) && progress.naps_long) {
		progress.naps_long = false;
		eventfd_write(progress.wake_fd, 1);
	}
	__atomic_store_n(&progress.program_polled_at, rte_get_timer_cycles(), __ATOMIC_RELAXED);
}

/* Returns how long to nap, or 0. */
static uint64_t
stand_in(void)
{
	const bool is_blind = preload_engine.has_port && preload_engine.frame_fd < 0;
	const uint64_t most_ns = is_blind ? RTE_RDMA_PMD_MAX_BLIND_NAP_NS : MAX_NAP_NS;
	uint64_t nap_ns = 0;

	PRELOAD_LOCK(most_ns / NS_PER_US);
	if (!poll_worker() &&
	    (preload_engine.has_port || rte_rdma_worker_sleep_prepare(preload_engine.worker) == 0))
		nap_ns = rte_rdma_pmd_nap_ns(us_since(progress.busy_at) * NS_PER_US, most_ns);
	progress.naps_long = nap_ns > RTE_RDMA_PMD_MIN_NAP_NS;
	return nap_ns / NS_PER_US;
}

static void
rest(uint64_t us, int frame_fd)
{
	struct pollfd fds[] = {{progress.wake_fd, POLLIN}, {frame_fd, POLLIN}};
	const struct timespec timeout = {.tv_nsec = (long)(us * NS_PER_US)};
	socklen_t size = sizeof(int);
	eventfd_t nb_wakes;
	int error;

	if (ppoll(fds, RTE_DIM(fds), &timeout, NULL) <= 0)
		return;
	if (fds[0].revents != 0)
		eventfd_read(progress.wake_fd, &nb_wakes);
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
	if (us_since(progress.link_checked_at) < LINK_CHECK_US)
		return;
	progress.link_checked_at = rte_get_timer_cycles();
	if (!preload_engine.has_port)
		preload_follow_mtu();
	if (!preload_iface_check_link())
		return;
	PRELOAD_LOCK();
	pass_event(&(struct rte_rdma_event){.type = RTE_RDMA_EVENT_LINK_CHANGE});
}

void
preload_progress_serve(void)
{
	const int frame_fd = preload_engine.has_port ? preload_engine.frame_fd :
						       rte_rdma_worker_fd(preload_engine.worker);
	uint64_t watch_us = MIN_WATCH_US;

	for (;;) {
		uint64_t nap_us;

		watch_link();
		if (us_since(__atomic_load_n(&progress.program_polled_at, __ATOMIC_RELAXED)) <
		    POLLING_US) {
			rest(watch_us, -1);
			watch_us = RTE_MIN(2 * watch_us, (uint64_t)MAX_WATCH_US);
			continue;
		}
		nap_us = stand_in();
		if (nap_us != 0)
			rest(nap_us, frame_fd);
		else
			watch_us = MIN_WATCH_US;
	}
}
