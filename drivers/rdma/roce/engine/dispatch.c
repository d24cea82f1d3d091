/* SPDX-License-Identifier: BSD-3-Clause */

/* Checks a frame against the QP that it names, and finds the worker that has that QP. */

#include <rte_rdmadev_pmd_lookup.h>

#include "engine/conn.h"
#include "engine/dispatch.h"
#include "link/frames.h"
#include "link/inbox.h"

#define PKEY_PARTITION_MASK 0x7fffU

/* One frame on its way in. */
struct arrival {
	struct roce_origin origin;
	struct rte_mbuf *mbuf;
	struct roce_frame frame;
	struct roce_packet packet;
	struct roce_dev_qp *qp; /* That has taken it. */
};

static bool
is_for_our_address(const struct roce_worker *worker, const struct arrival *arrival)
{
	struct rte_rdma_addr dest;

	if (arrival->origin.link == ROCE_LINK_LOOP || arrival->origin.is_copy)
		return true;
	roce_frame_dest(&arrival->frame, &dest);
	return roce_addresses_find_on(&worker->station.settings.addresses, &dest,
				      arrival->frame.vlan) >= 0;
}

/* On a kernel interface each end picks the link that it sends on. */
static __rte_always_inline bool
is_from_peer(const struct roce_dev_qp *qp, const struct arrival *arrival)
{
	return roce_prefix_mirrors(&qp->route.prefix, &arrival->frame) &&
	       (likely(arrival->origin.link == qp->route.link) ||
		roce_dev_has_iface(roce_worker_of(qp->base.worker)->dev)) &&
	       (arrival->frame.vlan == qp->route.vlan || roce_route_is_local(&qp->route));
}

/* qp is NULL if none has the packet's number. */
static __rte_always_inline bool
checks_icrc(const struct roce_dev_qp *qp, struct roce_origin origin)
{
	return !origin.is_intact && (qp == NULL || (qp->base.flags & RTE_RDMA_QP_F_SKIP_ICRC) == 0);
}

static __rte_always_inline bool
is_intact(struct roce_worker *worker, struct roce_dev_qp *qp, const struct arrival *arrival)
{
	if (unlikely(checks_icrc(qp, arrival->origin) &&
		     !roce_frame_icrc_ok(&arrival->frame, worker->dev->host.icrc))) {
		worker->env.counters.drop_bad_icrc++;
		if (qp != NULL)
			roce_qp_note(&qp->transport, ROCE_INCIDENT_drop_bad_icrc, 1);
		return false;
	}
	/* We are a full member of the default partition, so a limited one may talk to us. */
	if (unlikely((arrival->packet.pkey & PKEY_PARTITION_MASK) != PKEY_PARTITION_MASK)) {
		worker->env.counters.drop_bad_pkey++;
		if (qp != NULL)
			roce_qp_note(&qp->transport, ROCE_INCIDENT_drop_bad_pkey, 1);
		return false;
	}
	return true;
}

static __rte_always_inline void
deliver(struct roce_worker *worker, struct roce_dev_qp *qp, struct arrival *arrival)
{
	uint8_t state = qp->transport.state;
	bool connected = qp->transport.service != ROCE_UD;

	if (!is_intact(worker, qp, arrival))
		return;
	if (unlikely(state != RTE_RDMA_QP_RTS && state != RTE_RDMA_QP_RTR)) {
		ROCE_COUNT(&qp->transport, drop_qp_state, 1);
	} else if (unlikely(connected ? !roce_route_has_address(
						&qp->route, &worker->station.settings.addresses) :
					!is_for_our_address(worker, arrival))) {
		ROCE_COUNT(&qp->transport, drop_not_for_us, 1);
	} else if (unlikely(connected && !is_from_peer(qp, arrival))) {
		ROCE_COUNT(&qp->transport, drop_wrong_source, 1);
	} else if (unlikely(arrival->packet.opcode == ROCE_CNP)) {
		roce_qp_take_cnp(&qp->transport, worker->station.now_ns);
	} else {
		if (unlikely(qp->tell_cm))
			roce_conn_qp_heard(qp);
		if (unlikely(roce_frame_is_marked(&arrival->frame)))
			roce_qp_take_congestion(qp);
		if (likely(connected))
			qp->heard_at_ns = worker->station.now_ns;
		qp->route.is_pressing = true;
		roce_qp_input(&qp->transport, &arrival->packet, worker->station.now_ns);
		roce_qp_activate(qp);
		arrival->qp = qp;
	}
}

static struct roce_station *
take_for_no_qp(struct roce_worker *worker, const struct arrival *arrival)
{
	struct roce_counters *counters = &worker->env.counters;

	if (!is_for_our_address(worker, arrival))
		counters->drop_not_for_us++;
	else if (!is_intact(worker, NULL, arrival))
		return NULL;
	else if (arrival->packet.dest_qp_num != ROCE_GSI_QP_NUM)
		counters->drop_unknown_qp++;
	else if (roce_packet_traits(&arrival->packet) == 0)
		counters->drop_bad_opcode++;
	else
		return roce_conn_input(worker, arrival->origin, arrival->mbuf, &arrival->frame,
				       &arrival->packet);
	return NULL;
}

/* Returns the station that the frame belongs to, if that is another. */
static __rte_always_inline struct roce_station *
take_roce(struct roce_worker *worker, struct arrival *arrival)
{
	const struct roce_frame *frame = &arrival->frame;
	enum roce_packet_verdict verdict;
	struct rte_rdma_qp *qp;

	verdict = roce_packet_parse(frame->payload, frame->payload_length, &arrival->packet);
	if (unlikely(verdict == ROCE_PACKET_TRUNCATED || verdict == ROCE_PACKET_BAD_HEADER)) {
		worker->env.counters.drop_truncated += verdict == ROCE_PACKET_TRUNCATED;
		worker->env.counters.drop_bad_header += verdict == ROCE_PACKET_BAD_HEADER;
		return NULL;
	}
	arrival->packet.ip = frame->ip;
	qp = rte_rdma_pmd_qp_find(&worker->dev->base, arrival->packet.dest_qp_num);
	if (unlikely(qp == NULL))
		return take_for_no_qp(worker, arrival);
	if (qp->worker != &worker->base)
		return &roce_worker_of(qp->worker)->station;
	deliver(worker, roce_dev_qp_of(qp), arrival);
	return NULL;
}

/* Returns as take_roce(). */
static __rte_always_inline struct roce_station *
take_frame(struct roce_worker *worker, struct rte_mbuf *mbuf, struct arrival *arrival)
{
	const enum roce_frame_kind kind = roce_frame_parse_mbuf(mbuf, &arrival->frame);
	struct roce_link *link;

	arrival->mbuf = mbuf;
	arrival->qp = NULL;
	if (likely(kind == ROCE_FRAME_ROCE &&
		   roce_frame_is_to_our_mac(&worker->station, arrival->frame.ethernet)))
		return take_roce(worker, arrival);
	link = worker->station.links[arrival->origin.link];
	link->ops->take_other(link, arrival->origin, mbuf, &arrival->frame, kind);
	return NULL;
}

/* What the checks of a frame read in its mbuf. */
static __rte_always_inline bool
came_alike(const struct rte_mbuf *mbuf, const struct rte_mbuf *first)
{
	return mbuf->data_len == first->data_len && mbuf->ol_flags == first->ol_flags &&
	       (likely((first->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) == 0) ||
		mbuf->vlan_tci == first->vlan_tci);
}

/* Give a QP the frames that are like the one it has just taken. Returns how many. */
static __rte_noinline uint16_t
take_fast(struct roce_worker *worker, const struct arrival *first, struct rte_mbuf *const *frames,
	  uint16_t nb_frames)
{
	const uint8_t *bytes[ROCE_BURST];
	struct roce_fast_burst burst;
	uint16_t count = 0;

	for (; count < nb_frames && came_alike(frames[count], first->mbuf); count++)
		bytes[count] = rte_pktmbuf_mtod(frames[count], const uint8_t *);
	if (count == 0)
		return 0;
	burst.model = &first->packet;
	roce_fast_burst_find(&burst, &first->frame, bytes, count,
			     checks_icrc(first->qp, first->origin) ? worker->dev->host.icrc : NULL);
	if (burst.nb_packets != 0)
		roce_qp_input_fast(&first->qp->transport, &burst, worker->station.now_ns);
	if (unlikely(roce_frame_is_marked(&first->frame)))
		ROCE_COUNT(&first->qp->transport, rx_marked, burst.nb_packets);
	return burst.nb_packets;
}

/* A glance at the QP's number and the opcode spares most attempts that would fail. */
static __rte_always_inline bool
may_continue(const struct arrival *first, const struct rte_mbuf *next)
{
	return first->qp != NULL && next->data_len == first->mbuf->data_len &&
	       roce_frame_may_go_fast(&first->frame) &&
	       memcmp(rte_pktmbuf_mtod_offset(next, const uint8_t *,
					      first->frame.payload - first->frame.ethernet),
		      first->frame.payload, ROCE_BTH_PSN_OFFSET) == 0;
}

static void
take_burst(struct roce_worker *worker, struct roce_origin origin, struct rte_mbuf **frames,
	   uint16_t nb_frames)
{
	uint64_t targets = 0;
	uint16_t nb_done = 0;

	for (uint16_t i = 0; i < nb_frames; i++) {
		struct rte_mbuf *mbuf = frames[i];
		struct roce_station *target;
		struct arrival arrival;

		arrival.origin = origin;
		target = take_frame(worker, mbuf, &arrival);
		if (likely(target == NULL)) {
			uint16_t count = 1;

			if (i + 1 < nb_frames && may_continue(&arrival, frames[i + 1]))
				count += take_fast(worker, &arrival, &frames[i + 1],
						   nb_frames - i - 1);
			if (unlikely(nb_done != i))
				memmove(&frames[nb_done], &frames[i], count * sizeof(void *));
			nb_done += count;
			i += count - 1;
			continue;
		}
		targets |= RTE_BIT64(target->index);
		if (!roce_inbox_pass(&worker->station, target, origin, mbuf))
			frames[nb_done++] = mbuf;
	}
	rte_pktmbuf_free_bulk(frames, nb_done);
	if (unlikely(targets != 0))
		roce_inbox_announce(&worker->station, targets);
}

/* Start all the cache misses of a burst at once. Returns its bytes. */
static uint64_t
prepare_burst(struct roce_worker *worker, struct rte_mbuf **frames, uint16_t nb_frames)
{
	uint64_t nb_bytes = 0;

	for (uint16_t i = 0; i < nb_frames; i++)
		rte_prefetch0(frames[i]);
	for (uint16_t i = 0; i < nb_frames; i++)
		nb_bytes += roce_frame_prepare(&worker->station, &frames[i]);
	return nb_bytes;
}

void
roce_dispatch(struct roce_station *station, struct roce_origin origin, struct rte_mbuf **frames,
	      uint16_t nb_frames)
{
	struct roce_worker *worker = roce_worker_with(station);
	const struct roce_steering *steering = &worker->dev->steering;

	worker->env.counters.rx_packets += nb_frames;
	if (__atomic_load_n(&steering->rules, __ATOMIC_RELAXED) == NULL ||
	    origin.link != ROCE_LINK_NETWORK)
		worker->env.counters.rx_bytes += prepare_burst(worker, frames, nb_frames);
	else
		nb_frames = roce_raw_take(steering, &worker->fast_path,
					  roce_worker_ethernet(worker), frames, nb_frames);
	if (nb_frames != 0)
		take_burst(worker, origin, frames, nb_frames);
}

/* The headers are read from a copy, and what refuses the first packet refuses them all. */
bool
roce_dispatch_bare(struct roce_station *station, const struct roce_bare_burst *bare)
{
	struct roce_worker *worker = roce_worker_with(station);
	const struct roce_prefix *prefix = bare->prefix;
	uint8_t headers[ROCE_MAX_TRANSPORT_HEADERS];
	struct roce_fast_burst burst;
	struct rte_rdma_qp *base;
	struct roce_dev_qp *qp;
	struct arrival arrival;

	memcpy(headers, bare->first, sizeof(headers));
	if (unlikely(roce_packet_parse(headers, bare->length + ROCE_ICRC_SIZE, &arrival.packet) !=
		     ROCE_PACKET_OK))
		return false;
	base = rte_rdma_pmd_qp_find(&worker->dev->base, arrival.packet.dest_qp_num);
	if (unlikely(base == NULL || base->worker != &worker->base || base->type == RTE_RDMA_QP_UD))
		return false;
	qp = roce_dev_qp_of(base);
	arrival.packet.payload = bare->first + (arrival.packet.payload - headers);
	arrival.packet.ip = arrival.packet.payload;
	arrival.origin = (struct roce_origin){.link = ROCE_LINK_SHM, .is_intact = true};
	arrival.frame = (struct roce_frame){.ip = prefix->bytes + prefix->ip_offset,
					    .is_ipv6 = prefix->is_ipv6};
	arrival.qp = NULL;
	worker->env.counters.rx_packets += bare->count;
	worker->env.counters.rx_bytes +=
		(uint64_t)bare->count * (prefix->bth_offset + bare->length + ROCE_ICRC_SIZE);
	burst.nb_packets = bare->count;
	do
		deliver(worker, qp, &arrival);
	while (--burst.nb_packets != 0 && unlikely(arrival.qp == NULL));
	if (burst.nb_packets == 0)
		return true;
	burst.model = &arrival.packet;
	for (uint16_t i = 0; i < burst.nb_packets; i++)
		burst.bths[i] = bare->first + (size_t)(i + 1) * bare->stride;
	roce_qp_input_fast(&qp->transport, &burst, station->now_ns);
	return true;
}

static void
take_from_inbox(struct roce_worker *worker, struct roce_origin origin, struct rte_mbuf **frames,
		uint16_t nb_frames)
{
	if (origin.is_new) {
		origin.is_new = false;
		worker->env.counters.rx_shm += origin.link == ROCE_LINK_SHM ? nb_frames : 0;
		roce_capture(&worker->dev->host, frames, nb_frames, false);
		roce_dispatch(&worker->station, origin, frames, nb_frames);
	} else {
		take_burst(worker, origin, frames, nb_frames);
	}
}

int
roce_dispatch_inbox(struct roce_worker *worker)
{
	struct roce_station *station = &worker->station;
	struct rte_mbuf *frames[ROCE_BURST];
	const uint16_t count = (uint16_t)rte_ring_sc_dequeue_burst(station->inbox, (void **)frames,
								   ROCE_BURST, NULL);

	if (count == 0)
		return 0;
	__atomic_store_n(&station->nb_taken, station->nb_taken + count, __ATOMIC_RELAXED);
	station->backlog -= RTE_MIN(station->backlog, (uint32_t)count);
	prepare_burst(worker, frames, count);
	for (uint16_t first = 0, end = 1; first < count; end++) {
		const struct roce_origin origin = roce_origin_of(frames[first]);

		if (end == count || memcmp(&frames[end]->hash.usr, &origin, sizeof(origin)) != 0) {
			take_from_inbox(worker, origin, &frames[first], end - first);
			first = end;
		}
	}
	return count;
}

void
roce_dispatch_aim(struct roce_worker *worker, struct roce_route *route, uint32_t qp_num)
{
	const struct rte_rdma_qp *qp = rte_rdma_pmd_qp_find(&worker->dev->base, qp_num);

	route->is_aimed = true;
	route->block = qp != NULL ? qp->worker->index : worker->base.index;
}
