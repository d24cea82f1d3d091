/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Takes a burst of frames through its stages: all are read, then their QPs are looked up and
 * fetched, and then each run is checked and delivered, or passed to the worker that has its QP.
 */

#include <rte_rdmadev_pmd_lookup.h>

#include "base/mbufs.h"
#include "engine/conn.h"
#include "engine/dispatch.h"
#include "link/frames.h"
#include "link/inbox.h"

#define PKEY_PARTITION_MASK 0x7fffU
/* Bytes are checked and then copied, and should stay in the first cache meanwhile. */
#define MOST_CHECKED_AHEAD 8192U

/* Packets that are checked and delivered together. */
struct run {
	const struct roce_frame *frame; /* Of one in the same envelope. */
	struct rte_rdma_qp *qp; /* NULL if none has their number. */
	struct rte_mbuf **mbufs;
	const struct roce_span *covered;
	const struct roce_packet *packets;
	uint32_t count;
};

struct stray {
	struct rte_mbuf **mbuf;
	struct roce_station *owner;
};

struct arrivals {
	struct roce_origin origin;
	struct run *end;
	/* Frames leave for other stations last, as runs read the envelopes of earlier ones. */
	uint32_t nb_strays;
	struct stray strays[ROCE_BURST];
	struct run runs[ROCE_BURST];
	struct roce_frame frames[ROCE_BURST];
	struct roce_burst burst;
};

static bool
is_for_our_address(const struct roce_worker *worker, struct roce_origin origin,
		   const struct roce_frame *frame)
{
	struct rte_rdma_addr dest;

	if (origin.link == ROCE_LINK_LOOP || origin.is_copy)
		return true;
	roce_frame_dest(frame, &dest);
	return roce_addresses_find_on(&worker->station.settings.addresses, &dest, frame->vlan) >= 0;
}

/* On a kernel interface each end picks the link that it sends on. */
static __rte_always_inline bool
is_from_peer(const struct roce_dev_qp *qp, struct roce_origin origin,
	     const struct roce_frame *frame)
{
	return roce_prefix_mirrors(&qp->route.prefix, frame) &&
	       (likely(origin.link == qp->route.link) ||
		roce_dev_has_iface(roce_worker_of(qp->base.worker)->dev)) &&
	       (frame->vlan == qp->route.vlan || roce_route_is_local(&qp->route));
}

/* We are a full member of the default partition, so a limited one may talk to us. */
static __rte_always_inline bool
is_in_our_partition(const struct roce_packet *packet)
{
	return (packet->pkey & PKEY_PARTITION_MASK) == PKEY_PARTITION_MASK;
}

/* Intact packets of one run. */
static __rte_always_inline void
deliver(struct roce_worker *worker, struct roce_dev_qp *qp, struct roce_origin origin,
	const struct roce_frame *frame, const struct roce_packet *packets, uint32_t count)
{
	const uint8_t state = qp->transport.state;
	const bool connected = qp->transport.service != ROCE_UD;

	if (unlikely(!is_in_our_partition(packets))) {
		ROCE_COUNT(&qp->transport, drop_bad_pkey, count);
	} else if (unlikely(state != RTE_RDMA_QP_RTS && state != RTE_RDMA_QP_RTR)) {
		ROCE_COUNT(&qp->transport, drop_qp_state, count);
	} else if (unlikely(connected ? !roce_route_has_address(
						&qp->route, &worker->station.settings.addresses) :
					!is_for_our_address(worker, origin, frame))) {
		ROCE_COUNT(&qp->transport, drop_not_for_us, count);
	} else if (unlikely(connected && !is_from_peer(qp, origin, frame))) {
		ROCE_COUNT(&qp->transport, drop_wrong_source, count);
	} else if (unlikely(packets->opcode == ROCE_CNP)) {
		while (count-- != 0)
			roce_qp_take_cnp(&qp->transport, worker->station.now_ns);
	} else {
		if (unlikely(qp->tell_cm))
			roce_conn_qp_heard(qp);
		for (uint32_t i = 0; unlikely(roce_frame_is_marked(frame)) && i < count; i++)
			roce_qp_take_congestion(qp);
		if (likely(connected))
			qp->heard_at_ns = worker->station.now_ns;
		qp->route.is_pressing = true;
		roce_qp_input(&qp->transport, packets, count, worker->station.now_ns);
		roce_qp_activate(qp);
	}
}

static __rte_always_inline void
check_and_deliver(struct roce_worker *worker, struct roce_origin origin, const struct run *run)
{
	struct roce_dev_qp *qp = roce_dev_qp_of(run->qp);
	const bool trusts = origin.is_intact || (qp->base.flags & RTE_RDMA_QP_F_SKIP_ICRC) != 0;
	const struct roce_packet *packets = run->packets;
	const struct roce_span *covered = run->covered;
	uint32_t left = run->count;

	do {
		const uint32_t most =
			likely(covered->length <= MOST_CHECKED_AHEAD / ROCE_BURST) ?
				left :
				RTE_MIN(left, 1 + MOST_CHECKED_AHEAD / (uint32_t)covered->length);
		uint32_t count =
			trusts ? most : (uint32_t)worker->dev->host.icrc->check(covered, most);

		if (likely(count != 0))
			deliver(worker, qp, origin, run->frame, packets, count);
		if (unlikely(count != most)) {
			ROCE_COUNT(&qp->transport, drop_bad_icrc, 1);
			count++;
		}
		packets += count;
		covered += count;
		left -= count;
	} while (unlikely(left != 0));
}

/* Returns the station that the frame belongs to, if that is another. */
static struct roce_station *
take_for_no_qp(struct roce_worker *worker, struct roce_origin origin, const struct run *run,
	       uint32_t index)
{
	struct roce_counters *counters = &worker->env.counters;
	const struct roce_packet *packet = &run->packets[index];

	if (!is_for_our_address(worker, origin, run->frame))
		counters->drop_not_for_us++;
	else if (!origin.is_intact && worker->dev->host.icrc->check(&run->covered[index], 1) == 0)
		counters->drop_bad_icrc++;
	else if (!is_in_our_partition(packet))
		counters->drop_bad_pkey++;
	else if (packet->dest_qp_num != ROCE_GSI_QP_NUM)
		counters->drop_unknown_qp++;
	else if (roce_packet_traits(packet) == 0)
		counters->drop_bad_opcode++;
	else
		return roce_conn_input(worker, origin, run->mbufs[index], run->frame, packet);
	return NULL;
}

/* A run for no QP of this worker. */
static __rte_noinline void
take_foreign(struct roce_worker *worker, struct arrivals *arrivals, const struct run *run)
{
	for (uint32_t i = 0; i < run->count; i++) {
		struct roce_station *target =
			run->qp != NULL ? &roce_worker_of(run->qp->worker)->station :
					  take_for_no_qp(worker, arrivals->origin, run, i);

		if (target != NULL)
			arrivals->strays[arrivals->nb_strays++] =
				(struct stray){&run->mbufs[i], target};
	}
}

/* Those that their owners keep leave the burst. */
static __rte_noinline void
pass_strays(struct roce_station *station, const struct arrivals *arrivals)
{
	uint64_t owners = 0;

	for (uint32_t i = 0; i < arrivals->nb_strays; i++) {
		const struct stray *stray = &arrivals->strays[i];

		owners |= RTE_BIT64(stray->owner->index);
		if (roce_inbox_pass(station, stray->owner, arrivals->origin, *stray->mbuf))
			*stray->mbuf = NULL;
	}
	roce_inbox_announce(station, owners);
}

/* A frame that has given no packet. */
static __rte_noinline void
take_other(struct roce_worker *worker, struct roce_origin origin, const struct rte_mbuf *mbuf,
	   const struct roce_frame *frame, enum roce_frame_kind kind)
{
	struct roce_link *link = worker->station.links[origin.link];
	struct roce_packet packet;

	if (kind != ROCE_FRAME_ROCE || !roce_frame_is_to_our_mac(&worker->station, frame->ethernet))
		link->ops->take_other(link, origin, mbuf, frame, kind);
	else if (roce_packet_parse(frame->payload, frame->payload_length, &packet) ==
		 ROCE_PACKET_TRUNCATED)
		worker->env.counters.drop_truncated++;
	else
		worker->env.counters.drop_bad_header++;
}

/* Add the runs of the packets from `first` on, and start the cache misses of their QPs. */
static __rte_always_inline void
look_up(struct roce_worker *worker, struct arrivals *arrivals, uint32_t first,
	const struct roce_frame *frame, struct rte_mbuf **mbufs)
{
	const struct roce_burst *burst = &arrivals->burst;
	struct run *run = arrivals->end;

	do {
		const uint32_t end = roce_burst_run_end(burst, first);
		const struct roce_packet *packets = &burst->packets[first];
		struct rte_rdma_qp *qp =
			rte_rdma_pmd_qp_find(&worker->dev->base, packets->dest_qp_num);

		*run++ = (struct run){frame,   qp,	   mbufs, &burst->covered[first],
				      packets, end - first};
		if (likely(qp != NULL && qp->worker == &worker->base))
			roce_qp_prefetch(roce_dev_qp_of(qp));
		mbufs += end - first;
		first = end;
	} while (first != burst->count);
	arrivals->end = run;
}

/* A tag that the port has taken off is part of the envelope. Returns how many have the first's. */
static __rte_noinline uint32_t
count_same_tags(struct rte_mbuf *const *mbufs, uint32_t nb_mbufs)
{
	uint32_t count = 1;

	while (count < nb_mbufs && mbufs[count]->vlan_tci == mbufs[0]->vlan_tci &&
	       ((mbufs[count]->ol_flags ^ mbufs[0]->ol_flags) & RTE_MBUF_F_RX_VLAN_STRIPPED) == 0)
		count++;
	return count;
}

static __rte_always_inline void
read_burst(struct roce_worker *worker, struct arrivals *arrivals, struct rte_mbuf **mbufs,
	   const struct roce_span *spans, uint32_t nb_frames, bool has_stripped_tags)
{
	struct roce_frame *frame = arrivals->frames;

	for (uint32_t i = 0, count; i < nb_frames; i += count) {
		const enum roce_frame_kind kind = roce_frame_parse_mbuf(mbufs[i], frame);
		const uint32_t first = arrivals->burst.count;

		count = unlikely(has_stripped_tags) ? count_same_tags(&mbufs[i], nb_frames - i) :
						      nb_frames - i;
		if (likely(kind == ROCE_FRAME_ROCE &&
			   roce_frame_is_to_our_mac(&worker->station, frame->ethernet)))
			count = roce_burst_read(&arrivals->burst, frame, &spans[i], count);
		else
			count = 0;
		if (likely(count != 0)) {
			look_up(worker, arrivals, first, frame++, &mbufs[i]);
		} else {
			take_other(worker, arrivals->origin, mbufs[i], frame, kind);
			count = 1;
		}
	}
}

/* Returns the frames' bytes. */
static uint64_t
take_burst(struct roce_worker *worker, struct roce_origin origin, struct rte_mbuf **mbufs,
	   uint32_t nb_frames)
{
	struct roce_span spans[ROCE_BURST];
	struct arrivals arrivals;
	uint64_t nb_bytes = 0;
	uint64_t flags = 0;
	struct roce_span *span = spans;

	/* Start all the cache misses of the burst at once. */
	for (struct rte_mbuf **mbuf = mbufs; mbuf != mbufs + nb_frames; mbuf++)
		rte_prefetch0(*mbuf);
	for (struct rte_mbuf **mbuf = mbufs; mbuf != mbufs + nb_frames; mbuf++) {
		nb_bytes += roce_frame_prepare(&worker->station, mbuf);
		*span++ = (struct roce_span){rte_pktmbuf_mtod(*mbuf, const uint8_t *),
					     (*mbuf)->data_len};
		flags |= (*mbuf)->ol_flags;
	}
	arrivals.origin = origin;
	arrivals.end = arrivals.runs;
	arrivals.nb_strays = 0;
	arrivals.burst.count = arrivals.burst.starts = 0;
	read_burst(worker, &arrivals, mbufs, spans, nb_frames,
		   (flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0);
	for (const struct run *run = arrivals.runs; run != arrivals.end; run++) {
		if (likely(run->qp != NULL && run->qp->worker == &worker->base))
			check_and_deliver(worker, origin, run);
		else
			take_foreign(worker, &arrivals, run);
	}
	if (likely(arrivals.nb_strays == 0)) {
		roce_mbufs_free(mbufs, nb_frames);
	} else {
		pass_strays(&worker->station, &arrivals);
		rte_pktmbuf_free_bulk(mbufs, nb_frames);
	}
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
	    origin.link != ROCE_LINK_NETWORK) {
		const uint64_t nb_bytes = take_burst(worker, origin, frames, nb_frames);

		worker->env.counters.rx_bytes += nb_bytes;
		return;
	}
	nb_frames = roce_raw_take(steering, &worker->fast_path, roce_worker_ethernet(worker),
				  frames, nb_frames);
	if (nb_frames != 0)
		take_burst(worker, origin, frames, nb_frames);
}

bool
roce_dispatch_bare(struct roce_station *station, const struct roce_bare_burst *bare)
{
	const struct roce_origin origin = {.link = ROCE_LINK_SHM, .is_intact = true};
	struct roce_worker *worker = roce_worker_with(station);
	const struct roce_prefix *prefix = bare->prefix;
	const struct roce_frame frame = {.ip = prefix->bytes + prefix->ip_offset,
					 .is_ipv6 = prefix->is_ipv6};
	struct roce_burst burst;
	struct rte_rdma_qp *qp;

	if (unlikely(!roce_burst_read_bare(&burst, bare->first, bare->length, bare->stride,
					   bare->count)))
		return false;
	qp = rte_rdma_pmd_qp_find(&worker->dev->base, burst.packets->dest_qp_num);
	if (unlikely(qp == NULL || qp->worker != &worker->base || qp->type == RTE_RDMA_QP_UD))
		return false;
	for (uint32_t starts = burst.starts & ~1U; starts != 0; starts &= starts - 1) {
		if (burst.packets[rte_bsf32(starts)].dest_qp_num != qp->qp_num)
			return false;
	}
	worker->env.counters.rx_packets += bare->count;
	worker->env.counters.rx_bytes +=
		(uint64_t)bare->count * (prefix->bth_offset + bare->length + ROCE_ICRC_SIZE);
	for (uint32_t first = 0, end; first != burst.count; first = end) {
		end = roce_burst_run_end(&burst, first);
		deliver(worker, roce_dev_qp_of(qp), origin, &frame, &burst.packets[first],
			end - first);
	}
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
	for (uint16_t i = 0; i < count; i++)
		rte_prefetch0(frames[i]);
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
