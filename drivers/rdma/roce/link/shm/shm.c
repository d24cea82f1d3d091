/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes a link of a station's blocks, inlets and outlets. */

#include "link/shm/shm.h"
#include "link/frames.h"
#include "link/inbox.h"
#include "link/local/fds.h"

#define ERRANDS_AT_ONCE 32
#define LONELY_GAP_NS 50000

static void
detach(struct roce_link *link)
{
	struct roce_shm *shm = roce_shm_of(link);

	roce_blocks_close(shm);
	roce_outlets_close(shm);
	roce_inlets_close(shm);
	roce_notice_close(&shm->news);
	roce_fd_close(shm->inlets.bells);
}

static int
attach(struct roce_link *link, void *member)
{
	struct roce_station *station = link->station;
	struct roce_shm *shm = roce_shm_of(link);
	int ret;

	shm->member = member;
	STAILQ_INIT(&shm->blocks.all);
	shm->inlets.bells = roce_fd_adopt(epoll_create1(EPOLL_CLOEXEC));
	ret = RTE_MIN(shm->inlets.bells, 0);
	if (ret == 0)
		ret = station->host->hooks->watch(station, shm->inlets.bells, true);
	if (ret == 0)
		ret = roce_notice_open(&shm->news, &shm->member->porter, station,
				       roce_fd_adopt(epoll_create1(EPOLL_CLOEXEC)));
	if (ret == 0)
		ret = roce_blocks_open(shm);
	if (ret != 0)
		detach(link);
	return ret;
}

static int
post(struct roce_link *link, const struct roce_route *route, struct roce_owner port,
     const struct roce_packet *packet)
{
	struct roce_station *station = link->station;
	uint8_t frame[ROCE_MAX_FRAME];
	const uint32_t length = roce_frame_start(&route->prefix, packet, frame);

	roce_frame_seal(&route->prefix, packet, station->host->icrc, frame);
	station->counters->tx_packets++;
	station->counters->tx_shm++;
	station->counters->tx_bytes += length;
	if (roce_is_capturing(station->host))
		roce_frames_capture(station, &route->prefix, packet, 1);
	return roce_member_post(port, ROCE_LINK_SHM, frame, length);
}

/* The last words of a process that has gone come before the news of that. */
static __rte_noinline int
take_news(struct roce_shm *shm)
{
	int work = 0;

	while (roce_errands_run_one(roce_shm_errands(shm))) {
		if (++work == ERRANDS_AT_ONCE)
			return work;
	}
	if (roce_notice_is_due(&shm->news))
		roce_notice_renew(&shm->news);
	if (!SLIST_EMPTY(&shm->outlets.parted)) {
		roce_inbox_give_up(shm->base.station);
		work += roce_inlets_read(shm, true);
		roce_outlets_tell_partings(shm);
	}
	return work;
}

/* With no ring to read it has time to look for itself, and the porter may have to wait for a CPU.
 */
static bool
looks_for_first_caller(struct roce_shm *shm)
{
	const uint64_t now_ns = shm->base.station->now_ns;

	if (likely(!LIST_EMPTY(&shm->inlets.all)) || now_ns - shm->looked_at_ns < LONELY_GAP_NS)
		return false;
	shm->looked_at_ns = now_ns;
	return true;
}

static int
receive(struct roce_link *link, bool will_send __rte_unused)
{
	struct roce_shm *shm = roce_shm_of(link);
	const int work =
		roce_notice_is_due(&shm->news) || looks_for_first_caller(shm) ? take_news(shm) : 0;

	return work + roce_inlets_read(shm, false);
}

static void
pause_shm(struct roce_link *link)
{
	roce_outlets_flush(link);
}

static enum roce_rest
rest(struct roce_link *link)
{
	struct roce_shm *shm = roce_shm_of(link);

	if (roce_outlets_flush(link) != 0 || !roce_inlets_sleep(shm) ||
	    roce_notice_is_due(&shm->news))
		return ROCE_REST_NOT_YET;
	/* Nothing announces room in a ring. */
	return LIST_EMPTY(&shm->outlets.awaited) ? ROCE_REST_FREE : ROCE_REST_ON_TIMER;
}

const struct roce_link_ops roce_shm_ops = {
	.size = sizeof(struct roce_shm),
	.attach = attach,
	.renew = roce_outlets_wake_all,
	.detach = detach,
	.faults = roce_outlets_faults,
	.room = roce_outlets_room,
	.await_room = roce_outlets_await_room,
	.send = roce_outlets_send,
	.post = post,
	.receive = receive,
	.take_other = roce_frames_drop_other,
	.flush = roce_outlets_flush,
	.pause = pause_shm,
	.rest = rest,
};
