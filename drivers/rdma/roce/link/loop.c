/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The link from a device to itself. A frame comes in at the station that has sent it, unless its
 * route is aimed at another. It is then made only when that one's inbox has room.
 */

#include "link/frames.h"
#include "link/inbox.h"
#include "link/lane.h"

#define QUEUE_SIZE 1024U

static const struct roce_origin from_loop = {ROCE_LINK_LOOP};

struct loop {
	struct roce_link base;
	uint32_t head, tail; /* They run freely. */
	uint64_t awaited; /* The lanes that may have waiters. */
	struct rte_mbuf *queue[QUEUE_SIZE];
	struct roce_lane lanes[ROCE_MAX_STATIONS]; /* The station's own is for the queue. */
	uint32_t nb_taken_seen[ROCE_MAX_STATIONS];
};

static struct loop *
loop_of(struct roce_link *link)
{
	return container_of(link, struct loop, base);
}

static int
attach(struct roce_link *link, void *medium __rte_unused)
{
	for (unsigned int index = 0; index < ROCE_MAX_STATIONS; index++)
		roce_lane_init(&loop_of(link)->lanes[index]);
	return 0;
}

static void
renew(struct roce_link *link)
{
	for (unsigned int index = 0; index < ROCE_MAX_STATIONS; index++)
		roce_lane_wake_all(&loop_of(link)->lanes[index]);
}

static void
detach(struct roce_link *link)
{
	struct loop *loop = loop_of(link);

	while (loop->tail != loop->head)
		rte_pktmbuf_free(loop->queue[loop->tail++ % QUEUE_SIZE]);
}

static unsigned int
lane_of(const struct roce_link *link, const struct roce_route *route)
{
	return route->is_aimed ? route->block : link->station->index;
}

/* NULL if frames go by the queue. */
static struct roce_station *
target_of(const struct roce_link *link, unsigned int lane)
{
	return lane != link->station->index ? roce_station_at(link->station->host, lane) : NULL;
}

static uint32_t
room_in(struct loop *loop, unsigned int lane)
{
	const struct roce_station *target = target_of(&loop->base, lane);
	const uint32_t room =
		target != NULL ? roce_inbox_room(target) : QUEUE_SIZE - (loop->head - loop->tail);

	/* Other senders may take all the room. While the inbox moves, it has not stalled. */
	if (room == 0 && target != NULL) {
		const uint32_t nb_taken = __atomic_load_n(&target->nb_taken, __ATOMIC_RELAXED);

		if (nb_taken != loop->nb_taken_seen[lane])
			loop->lanes[lane].full_at_ns = 0;
		loop->nb_taken_seen[lane] = nb_taken;
	}
	roce_lane_note_room(&loop->lanes[lane], room != 0, loop->base.station->now_ns);
	return room;
}

static bool
has_stalled(const struct loop *loop, unsigned int lane)
{
	return roce_lane_is_full_for(&loop->lanes[lane], ROCE_LANE_STALL_NS,
				     loop->base.station->now_ns);
}

static uint16_t
room(struct roce_link *link, const struct roce_route *route, bool is_urgent)
{
	struct loop *loop = loop_of(link);
	const unsigned int lane = lane_of(link, route);
	const uint32_t room = room_in(loop, lane);

	if (unlikely(has_stalled(loop, lane)))
		return route->can_wait ? 0 : ROCE_BURST;
	/* An inbox has room beyond that. */
	if (is_urgent && room == 0 && target_of(link, lane) != NULL)
		return roce_frames_room(link->station, 1);
	return roce_frames_room(link->station, room);
}

static void
await_room(struct roce_link *link, const struct roce_route *route, struct roce_waiter *waiter)
{
	roce_lane_join(&loop_of(link)->lanes[lane_of(link, route)], route, waiter);
	loop_of(link)->awaited |= RTE_BIT64(lane_of(link, route));
}

static void
pass_on(struct roce_station *station, struct roce_station *target, struct rte_mbuf **frames,
	uint16_t count)
{
	station->counters->rx_packets += count;
	for (uint16_t i = 0; i < count; i++) {
		station->counters->rx_bytes += frames[i]->pkt_len;
		if (!roce_inbox_pass(station, target, from_loop, frames[i]))
			rte_pktmbuf_free(frames[i]);
	}
	roce_inbox_announce(station, RTE_BIT64(target->index));
}

static void
send_packets(struct roce_link *link, const struct roce_route *route,
	     const struct roce_packet *packets, uint16_t count)
{
	struct loop *loop = loop_of(link);
	const unsigned int lane = lane_of(link, route);
	struct roce_station *target = target_of(link, lane);
	struct rte_mbuf *frames[ROCE_BURST];

	/* A target may have gone since room(), and the queue be full. */
	if (unlikely(has_stalled(loop, lane) ||
		     (target == NULL && count > QUEUE_SIZE - (loop->head - loop->tail)))) {
		link->station->counters->drop_worker_full += count;
		return;
	}
	roce_frames_make(link->station, route, packets, count, frames);
	if (target != NULL) {
		pass_on(link->station, target, frames, count);
		return;
	}
	for (uint16_t i = 0; i < count; i++)
		loop->queue[loop->head++ % QUEUE_SIZE] = frames[i];
}

static int
receive(struct roce_link *link, bool will_send __rte_unused)
{
	struct loop *loop = loop_of(link);
	const uint16_t count = (uint16_t)RTE_MIN(loop->head - loop->tail, ROCE_BURST);
	struct rte_mbuf *frames[ROCE_BURST];

	if (count == 0 || roce_inbox_holds_up(link->station))
		return 0;
	for (uint16_t i = 0; i < count; i++)
		frames[i] = loop->queue[loop->tail++ % QUEUE_SIZE];
	loop->lanes[link->station->index].full_at_ns = 0;
	link->station->host->hooks->take(link->station, from_loop, frames, count);
	return count;
}

static __rte_noinline int
call_waiters(struct loop *loop)
{
	struct roce_station *station = loop->base.station;
	int count = 0;

	if (roce_frames_room(station, 1) == 0)
		return 0;
	for (uint64_t left = loop->awaited; left != 0; left &= left - 1) {
		const unsigned int lane = rte_bsf64(left);

		room_in(loop, lane);
		count += roce_lane_call(&loop->lanes[lane], station->now_ns);
		if (!roce_lane_has_waiters(&loop->lanes[lane]))
			loop->awaited &= ~RTE_BIT64(lane);
	}
	return count;
}

/* At the end of a poll, so that the waiters come before those that the next one's input wakes. */
static int
flush(struct roce_link *link)
{
	return unlikely(loop_of(link)->awaited != 0) ? call_waiters(loop_of(link)) : 0;
}

/* Last words, such as a disconnect request, must reach the other stations. */
static void
pause_loop(struct roce_link *link)
{
	for (unsigned int left = QUEUE_SIZE / ROCE_BURST; left != 0; left--) {
		roce_inbox_give_up(link->station);
		if (receive(link, false) == 0)
			break;
	}
}

static enum roce_rest
rest(struct roce_link *link)
{
	const struct loop *loop = loop_of(link);

	if (loop->head != loop->tail || flush(link) != 0)
		return ROCE_REST_NOT_YET;
	/* Nothing announces room in an inbox. */
	return loop->awaited != 0 ? ROCE_REST_ON_TIMER : ROCE_REST_FREE;
}

const struct roce_link_ops roce_loop_ops = {
	.size = sizeof(struct loop),
	.attach = attach,
	.renew = renew,
	.detach = detach,
	.room = room,
	.await_room = await_room,
	.send = send_packets,
	.receive = receive,
	.take_other = roce_multicast_or_drop,
	.flush = flush,
	.pause = pause_loop,
	.rest = rest,
};
