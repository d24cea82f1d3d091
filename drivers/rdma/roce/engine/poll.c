/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes a worker through its links, its timers and its active QPs. */

#include <rte_rdmadev_pmd_nap.h>

#include "engine/conn.h"
#include "engine/dispatch.h"
#include "engine/poll.h"
#include "engine/schedule.h"
#include "link/frames.h"
#include "link/inbox.h"

#define MAX_NAP_ON_DESCRIPTORS_NS UINT64_C(1000000000)

static void
catch_up(struct roce_worker *worker)
{
	struct roce_station *station = &worker->station;
	/* A worker may move to a core whose counter is a little behind. */
	const uint64_t now_ns = RTE_MAX(station->now_ns, roce_dev_now_ns(worker->dev));

	if (worker->is_busy) {
		__atomic_store_n(&worker->busy_ns, worker->busy_ns + now_ns - station->now_ns,
				 __ATOMIC_RELAXED);
		worker->is_busy = false;
	}
	station->now_ns = now_ns;
	if (unlikely(__atomic_load_n(&worker->dev->host.settings.version, __ATOMIC_RELAXED) !=
		     station->settings.version)) {
		roce_station_renew_settings(station);
		roce_conns_review(worker);
	}
}

static __rte_always_inline int
flush(struct roce_station *station)
{
	int work = 0;

	ROCE_FOREACH_LINK(link, station) {
		if (link->ops->flush != NULL)
			work += link->ops->flush(link);
	}
	roce_frames_share_spares(station);
	return work;
}

void
roce_worker_refresh(struct roce_worker *worker)
{
	catch_up(worker);
	if (worker->env.held_ack.qp != NULL) {
		roce_schedule_release_ack(worker);
		flush(&worker->station);
	}
}

int
roce_worker_poll(struct rte_rdma_worker *base)
{
	struct roce_worker *worker = roce_worker_of(base);
	struct roce_station *station = &worker->station;
	const struct roce_held_ack *held = &worker->env.held_ack;
	int work;

	catch_up(worker);
	/* Input first: after a pause, the answer that a timer waits for may be here already. */
	work = roce_dispatch_inbox(worker);
	ROCE_FOREACH_LINK(link, station)
		work += link->ops->receive(link, !TAILQ_EMPTY(&worker->active));
	if (unlikely(roce_conns_have_probe_orders(worker)))
		roce_conns_run_probe_orders(worker);
	if (roce_wheel_due(&station->wheel, station->now_ns))
		work += roce_wheel_turn(&station->wheel, station->now_ns);
	if (!TAILQ_EMPTY(&worker->active))
		work += roce_schedule_run(worker);
	if (held->qp != NULL && station->now_ns >= held->until_ns)
		roce_schedule_release_ack(worker);
	work += flush(station);
	if (unlikely(station->is_intermittent) && TAILQ_EMPTY(&worker->active))
		roce_frames_return_spares(station);
	if (work != 0) {
		station->busy_at_ns = station->now_ns;
		worker->is_busy = true;
	}
	return work;
}

void
roce_worker_pause(struct rte_rdma_worker *base)
{
	struct roce_station *station = &roce_worker_of(base)->station;

	roce_worker_refresh(roce_worker_of(base));
	ROCE_FOREACH_LINK(link, station)
		link->ops->pause(link);
	roce_frames_return_spares(station);
}

int
roce_worker_sleep(struct rte_rdma_worker *base, uint64_t *timeout_ns)
{
	struct roce_worker *worker = roce_worker_of(base);
	struct roce_station *station = &worker->station;
	enum roce_rest rest = ROCE_REST_FREE;
	uint64_t timer_ns;

	roce_worker_refresh(worker);
	if (roce_schedule_run(worker) != 0) {
		flush(station);
		station->busy_at_ns = station->now_ns;
		return -EAGAIN;
	}
	/* Frames wait in the links, whose descriptors would end the sleep at once, or never. */
	if (roce_inbox_holds_up(station))
		return -EAGAIN;
	ROCE_FOREACH_LINK(link, station) {
		const enum roce_rest allowed = link->ops->rest(link);

		if (allowed == ROCE_REST_NOT_YET)
			return -EAGAIN;
		rest = RTE_MAX(rest, allowed);
	}
	timer_ns = roce_wheel_next_ns(&station->wheel);
	if (!rte_ring_empty(station->inbox) || roce_conns_have_probe_orders(worker) ||
	    timer_ns <= station->now_ns)
		return -EAGAIN;
	roce_frames_return_spares(station);
	if (timer_ns != UINT64_MAX)
		*timeout_ns = timer_ns - station->now_ns;
	/* Nothing announces a free mbuf. */
	if (!TAILQ_EMPTY(&worker->active))
		rest = ROCE_REST_ON_TIMER;
	if (rest != ROCE_REST_FREE) {
		const uint64_t nap_ns = rte_rdma_pmd_nap_ns(station->now_ns - station->busy_at_ns,
							    rest == ROCE_REST_ON_TIMER ?
								    RTE_RDMA_PMD_MAX_BLIND_NAP_NS :
								    MAX_NAP_ON_DESCRIPTORS_NS);

		*timeout_ns = RTE_MIN(*timeout_ns, nap_ns);
	}
	return 0;
}
