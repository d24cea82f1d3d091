/* SPDX-License-Identifier: BSD-3-Clause */

/* The link from a device to itself. A frame comes in at the station that has sent it. */

#include "link/frames.h"

#define QUEUE_SIZE 1024U

struct loop {
	struct roce_link base;
	uint32_t head, tail; /* They run freely. */
	struct rte_mbuf *queue[QUEUE_SIZE];
};

static struct loop *
loop_of(struct roce_link *link)
{
	return container_of(link, struct loop, base);
}

static void
detach(struct roce_link *link)
{
	struct loop *loop = loop_of(link);

	while (loop->tail != loop->head)
		rte_pktmbuf_free(loop->queue[loop->tail++ % QUEUE_SIZE]);
}

static uint16_t
room(struct roce_link *link, const struct roce_route *route __rte_unused,
     bool is_urgent __rte_unused)
{
	const struct loop *loop = loop_of(link);

	return roce_frames_room(link->station, QUEUE_SIZE - (loop->head - loop->tail));
}

static void
send_packets(struct roce_link *link, const struct roce_route *route,
	     const struct roce_packet *packets, uint16_t count)
{
	struct loop *loop = loop_of(link);
	struct rte_mbuf *frames[ROCE_BURST];

	roce_frames_make(link->station, route, packets, count, frames);
	for (uint16_t i = 0; i < count; i++)
		loop->queue[loop->head++ % QUEUE_SIZE] = frames[i];
}

static int
receive(struct roce_link *link, bool will_send __rte_unused)
{
	struct loop *loop = loop_of(link);
	const uint16_t count = (uint16_t)RTE_MIN(loop->head - loop->tail, ROCE_BURST);
	struct rte_mbuf *frames[ROCE_BURST];

	if (count == 0)
		return 0;
	for (uint16_t i = 0; i < count; i++)
		frames[i] = loop->queue[loop->tail++ % QUEUE_SIZE];
	link->station->host->hooks->take(link->station, (struct roce_origin){ROCE_LINK_LOOP},
					 frames, count);
	return count;
}

/* Last words, such as a disconnect request, must reach the other stations. */
static void
pause_loop(struct roce_link *link)
{
	for (unsigned int left = QUEUE_SIZE / ROCE_BURST; left != 0 && receive(link, false) != 0;)
		left--;
}

static enum roce_rest
rest(struct roce_link *link)
{
	return loop_of(link)->head != loop_of(link)->tail ? ROCE_REST_NOT_YET : ROCE_REST_FREE;
}

const struct roce_link_ops roce_loop_ops = {
	.size = sizeof(struct loop),
	.detach = detach,
	.room = room,
	.send = send_packets,
	.receive = receive,
	.pause = pause_loop,
	.rest = rest,
};
