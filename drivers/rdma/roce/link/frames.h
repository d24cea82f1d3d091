/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_FRAMES_H
#define ROCE_LINK_FRAMES_H

/* Frames in mbufs: building them in a station's spares, and getting ready to read them. */

#include <rte_ether.h>
#include <rte_prefetch.h>

#include "link/station.h"

void roce_frames_stock_spares(struct roce_station *station);

static inline bool
roce_frames_are_stocked(const struct roce_station *station)
{
	return station->spares.count >= ROCE_BURST + ROCE_SPARES_AHEAD;
}

/* How many frames, up to `wanted` and to a burst, there are mbufs for. */
static inline uint16_t
roce_frames_room(struct roce_station *station, unsigned int wanted)
{
	if (unlikely(!roce_frames_are_stocked(station))) {
		roce_frames_stock_spares(station);
		wanted = RTE_MIN(wanted, (unsigned int)station->spares.count);
	}
	return (uint16_t)RTE_MIN(wanted, ROCE_BURST);
}

/* Build, count and capture frames that there is room for. */
void roce_frames_make(struct roce_station *station, const struct roce_route *route,
		      const struct roce_packet *packets, uint16_t count, struct rte_mbuf **frames);

/* The same for a frame of another protocol, in two steps: where to write it, and its mbuf. */
uint8_t *roce_frames_next_bytes(struct roce_station *station);
struct rte_mbuf *roce_frames_finish_next(struct roce_station *station, uint32_t length);
/* In place of that second step, for a frame that has come in. */
struct rte_mbuf *roce_frames_claim_next(struct roce_station *station, uint32_t length);

/* For links that send without mbufs: capture a frame, or those that these packets stand for. */
void roce_frames_capture_bytes(struct roce_station *station, const uint8_t *frame, uint32_t length);
void roce_frames_capture(struct roce_station *station, const struct roce_prefix *prefix,
			 const struct roce_packet *packets, uint16_t count);

/* For roce_link_ops::take_other: count the frame. */
void roce_frames_drop_other(struct roce_link *link, struct roce_origin origin,
			    const struct rte_mbuf *mbuf, const struct roce_frame *frame,
			    enum roce_frame_kind kind);

void roce_frames_return_spares(struct roce_station *station);

/* At the end of a poll: do that if another station has run short. */
static inline void
roce_frames_share_spares(struct roce_station *station)
{
	const uint32_t nb_shortages =
		__atomic_load_n(&station->host->nb_shortages, __ATOMIC_RELAXED);

	if (unlikely(nb_shortages != station->spares.shortages_seen)) {
		station->spares.shortages_seen = nb_shortages;
		roce_frames_return_spares(station);
	}
}

static __rte_always_inline void
roce_frame_prefetch(const uint8_t *frame, uint32_t length)
{
	rte_prefetch0(frame);
	if (length > RTE_CACHE_LINE_SIZE) {
		rte_prefetch0(frame + RTE_CACHE_LINE_SIZE);
		rte_prefetch0(frame + (size_t)2 * RTE_CACHE_LINE_SIZE);
	}
}

/* Replace a chained frame with a whole one, if an mbuf of the host's takes it. */
void roce_frame_join(const struct roce_host *host, struct rte_mbuf **frame);

/* Make a frame ready to be read. Returns its length. */
static __rte_always_inline uint32_t
roce_frame_prepare(const struct roce_station *station, struct rte_mbuf **frame)
{
	if (unlikely((*frame)->nb_segs != 1))
		roce_frame_join(station->host, frame);
	roce_frame_prefetch(rte_pktmbuf_mtod(*frame, const uint8_t *), (*frame)->pkt_len);
	return (*frame)->pkt_len;
}

static __rte_always_inline enum roce_frame_kind
roce_frame_parse_mbuf(const struct rte_mbuf *mbuf, struct roce_frame *frame)
{
	const enum roce_frame_kind kind =
		roce_frame_parse(rte_pktmbuf_mtod(mbuf, const uint8_t *), mbuf->data_len, frame);

	if (unlikely((mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0))
		frame->vlan = mbuf->vlan_tci & RTE_ETHER_MAX_VLAN_ID;
	return kind;
}

static __rte_always_inline bool
roce_frame_is_to_our_mac(const struct roce_station *station, const uint8_t *frame)
{
	return memcmp(frame, station->settings.addresses.mac, ROCE_MAC_SIZE) == 0;
}

#endif /* ROCE_LINK_FRAMES_H */
