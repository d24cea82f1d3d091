/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes a link of a port's queues, the frames that wait for them, and the neighbours. */

#include "link/ethernet/ethernet.h"
#include "link/ethernet/control.h"
#include "link/frames.h"
#include "link/inbox.h"

static const struct roce_origin from_port = {ROCE_LINK_NETWORK};

static int
attach(struct roce_link *link, void *port)
{
	struct roce_ethernet *ethernet = roce_ethernet_of(link);

	roce_share_init(&ethernet->share, port, link->station);
	ethernet->tx.share = &ethernet->share;
	roce_neighbours_init(&ethernet->neighbours, &ethernet->tx);
	roce_igmp_init(&ethernet->igmp, &ethernet->tx);
	return roce_watchdog_add(&ethernet->share);
}

static void
renew(struct roce_link *link)
{
	roce_neighbours_wake_all(&roce_ethernet_of(link)->neighbours);
}

static void
detach(struct roce_link *link)
{
	struct roce_ethernet *ethernet = roce_ethernet_of(link);

	roce_watchdog_remove(&ethernet->share);
	roce_share_end_loan(&ethernet->share);
	roce_tx_drop_all(&ethernet->tx);
	roce_timer_stop(&ethernet->igmp.timer);
	roce_neighbours_free(&ethernet->neighbours);
}

static enum roce_route_state
resolve(struct roce_link *link, struct roce_route *route, struct roce_waiter *waiter)
{
	return roce_neighbours_resolve(&roce_ethernet_of(link)->neighbours, route, waiter);
}

static void
doubt(struct roce_link *link, const struct roce_route *route)
{
	roce_neighbours_doubt(&roce_ethernet_of(link)->neighbours, route);
}

static unsigned int
faults(struct roce_link *link, const struct roce_route *route, uint64_t patience_ns)
{
	const struct roce_ethernet *ethernet = roce_ethernet_of(link);
	const uint64_t blocked_at_ns = ethernet->tx.blocked_at_ns;
	unsigned int found = 0;

	if (!__atomic_load_n(&link->station->host->link_up, __ATOMIC_RELAXED))
		found |= ROCE_FAULT_LINK_DOWN;
	if (blocked_at_ns != 0 && link->station->now_ns - blocked_at_ns > patience_ns)
		found |= ROCE_FAULT_STALLED;
	if (!route->fixed_mac && roce_neighbours_is_silent(&ethernet->neighbours, route))
		found |= ROCE_FAULT_NEXT_HOP_SILENT;
	if (roce_port_is_overrun(ethernet->share.port))
		found |= ROCE_FAULT_PORT_OVERRUN;
	return found;
}

static uint16_t
room(struct roce_link *link, const struct roce_route *route, bool is_urgent)
{
	const uint16_t count = roce_tx_room(&roce_ethernet_of(link)->tx, is_urgent);

	if (unlikely(roce_route_is_multicast(route)))
		return (uint16_t)RTE_MIN((uint32_t)count, roce_inbox_room(link->station));
	return count;
}

/* A switch sends nothing back the way it came, and the host's own members need it too. */
static __rte_noinline void
echo(struct roce_station *station, const struct roce_route *route, struct rte_mbuf *const *frames,
     uint16_t count)
{
	const struct roce_origin origin = {ROCE_LINK_LOOP, .is_intact = true, .is_new = true};
	struct rte_rdma_addr group;

	roce_prefix_dest(&route->prefix, &group);
	for (uint16_t i = 0; i < count && roce_host_is_in(station->host, &group); i++)
		roce_station_show(station, RTE_BIT64(station->index), origin, frames[i]);
}

static void
send_packets(struct roce_link *link, const struct roce_route *route,
	     const struct roce_packet *packets, uint16_t count)
{
	struct roce_tx *tx = &roce_ethernet_of(link)->tx;

	roce_tx_send(tx, route, packets, count);
	if (unlikely(roce_route_is_multicast(route)))
		echo(link->station, route, tx->frames + tx->nb_frames - count, count);
}

static uint16_t
defer(struct roce_link *link, const struct roce_route *route, const struct roce_packet *packets,
      uint16_t count)
{
	return roce_neighbours_defer(&roce_ethernet_of(link)->neighbours, route, packets, count);
}

void
roce_ethernet_take(struct roce_ethernet *ethernet, struct rte_mbuf **frames, uint16_t nb_frames)
{
	struct roce_station *station = ethernet->base.station;

	roce_capture(station->host, frames, nb_frames, false);
	station->host->hooks->take(station, from_port, frames, nb_frames);
}

/* Once a NIC's ring overflows, it drops the frames of all stations alike. */
static bool
is_half_full(const struct roce_port *port, uint16_t queue)
{
	return rte_eth_rx_descriptor_status(port->id, queue, port->nb_rx_descriptors / 2) ==
	       RTE_ETH_RX_DESC_DONE;
}

static __rte_always_inline uint16_t
poll_queue(struct roce_ethernet *ethernet, uint16_t queue)
{
	struct roce_share *share = &ethernet->share;
	struct roce_station *station = share->station;
	bool waits = roce_inbox_holds_up(station);
	struct rte_mbuf *frames[ROCE_BURST];
	uint16_t count;

	if (unlikely(roce_share_enter(share, queue) == NULL))
		return 0;
	if (unlikely(waits) && is_half_full(share->port, queue)) {
		roce_inbox_give_up(station);
		waits = false;
	}
	count = waits ? 0 : rte_eth_rx_burst(share->port->id, queue, frames, ROCE_BURST);
	if (count == 0) {
		roce_share_exit(share, queue, station);
		return 0;
	}
	roce_share_exit(share, queue, roce_owner_word(station, ROCE_OWNER_HOLDS_FRAMES));
	roce_ethernet_take(ethernet, frames, count);
	roce_share_put_frames_down(share, queue);
	return count;
}

static int
poll_queues(struct roce_ethernet *ethernet)
{
	const struct roce_share *share = &ethernet->share;
	int total = 0;

	/* What a queue's last owner passed on to us comes before what is in the queue now. */
	if (unlikely(ethernet->base.station->backlog != 0 || share->port->is_shared))
		return 0;
	for (uint64_t left = share->queues; left != 0; left &= left - 1)
		total += poll_queue(ethernet, (uint16_t)rte_bsf64(left));
	return total;
}

static int
receive(struct roce_link *link, bool will_send)
{
	struct roce_ethernet *ethernet = roce_ethernet_of(link);

	roce_share_begin(&ethernet->share, will_send || ethernet->tx.nb_frames != 0);
	return poll_queues(ethernet);
}

static bool
is_control_for_us(const struct roce_station *station, const struct roce_frame *frame,
		  enum roce_frame_kind kind)
{
	return (kind == ROCE_FRAME_ARP || kind == ROCE_FRAME_ICMP) &&
	       (roce_frame_is_to_our_mac(station, frame->ethernet) ||
		(frame->ethernet[0] & RTE_ETHER_GROUP_ADDR) != 0);
}

/* Only the station that took the frame from the port answers it, and shows it to the others. */
static enum roce_control_verdict
read_control(struct roce_ethernet *ethernet, struct roce_origin origin, const struct rte_mbuf *mbuf,
	     const struct roce_frame *frame, enum roce_frame_kind kind)
{
	const bool answers = !origin.is_copy && ethernet->share.port->answers;
	struct roce_news news = {0};
	const enum roce_control_verdict verdict =
		kind == ROCE_FRAME_ARP ? roce_arp_input(&ethernet->tx, frame, answers, &news) :
					 roce_icmp_input(&ethernet->tx, frame, answers, &news);

	if (verdict != ROCE_CONTROL_NEWS)
		return origin.is_copy ? ROCE_CONTROL_DONE : verdict;
	roce_neighbours_learn(&ethernet->neighbours, &news, frame->vlan);
	if (!origin.is_copy)
		roce_station_broadcast(ethernet->base.station, origin, mbuf);
	return verdict;
}

static void
take_other(struct roce_link *link, struct roce_origin origin, const struct rte_mbuf *mbuf,
	   const struct roce_frame *frame, enum roce_frame_kind kind)
{
	enum roce_control_verdict verdict = ROCE_CONTROL_NOT_FOR_US;

	if (is_control_for_us(link->station, frame, kind))
		verdict = read_control(roce_ethernet_of(link), origin, mbuf, frame, kind);
	else if (kind == ROCE_FRAME_OTHER && roce_igmp_input(&roce_ethernet_of(link)->igmp, mbuf))
		verdict = ROCE_CONTROL_DONE;
	if (verdict == ROCE_CONTROL_NOT_FOR_US)
		roce_multicast_or_drop(link, origin, mbuf, frame, kind);
	link->station->counters->drop_bad_control += verdict == ROCE_CONTROL_MALFORMED;
}

void
roce_ethernet_overhear(struct roce_ethernet *ethernet, const struct rte_mbuf *mbuf)
{
	struct roce_frame frame;
	const enum roce_frame_kind kind = roce_frame_parse_mbuf(mbuf, &frame);

	if (is_control_for_us(ethernet->base.station, &frame, kind))
		read_control(ethernet, from_port, mbuf, &frame, kind);
	else if (kind == ROCE_FRAME_OTHER)
		roce_igmp_input(&ethernet->igmp, mbuf);
}

static int
flush(struct roce_link *link)
{
	struct roce_ethernet *ethernet = roce_ethernet_of(link);
	const int count = roce_tx_flush(&ethernet->tx);

	ethernet->tx.is_full = false;
	roce_share_end(&ethernet->share);
	return count;
}

/* Last words, such as a disconnect request, must leave even if no poll follows them. */
static void
pause_port(struct roce_link *link)
{
	struct roce_ethernet *ethernet = roce_ethernet_of(link);

	if (ethernet->tx.nb_frames != 0)
		roce_share_begin(&ethernet->share, true);
	flush(link);
	roce_share_leave(&ethernet->share);
}

static enum roce_rest
rest(struct roce_link *link)
{
	struct roce_ethernet *ethernet = roce_ethernet_of(link);
	enum roce_rest allowed = ROCE_REST_NOT_YET;

	if (flush(link) == 0) {
		allowed = roce_share_rest(&ethernet->share);
		if (allowed == ROCE_REST_NOT_YET)
			return allowed;
	}
	/* A frame that came before its interrupt was enabled raises none. */
	if (allowed == ROCE_REST_NOT_YET || poll_queues(ethernet) != 0) {
		link->station->busy_at_ns = link->station->now_ns;
		return ROCE_REST_NOT_YET;
	}
	/* Nothing announces room in the port. */
	if (ethernet->tx.nb_frames != 0 || roce_share_has_relay(&ethernet->share))
		return ROCE_REST_ON_TIMER;
	return allowed;
}

const struct roce_link_ops roce_ethernet_ops = {
	.size = sizeof(struct roce_ethernet),
	.attach = attach,
	.renew = renew,
	.detach = detach,
	.resolve = resolve,
	.doubt = doubt,
	.faults = faults,
	.room = room,
	.send = send_packets,
	.defer = defer,
	.receive = receive,
	.take_other = take_other,
	.flush = flush,
	.pause = pause_port,
	.rest = rest,
};
