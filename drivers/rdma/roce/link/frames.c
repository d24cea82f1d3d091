/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps a station's spare mbufs, and builds frames in them. */

#include "link/frames.h"
#include "wire/fast.h"

_Static_assert(ROCE_BURST <= ROCE_MAX_FAST, "a burst is built, and taken, in one piece");

/* In our pool the buffer follows the mbuf, so finding it reads nothing. */
static uint8_t *
frame_bytes(struct rte_mbuf *mbuf)
{
	return (uint8_t *)(mbuf + 1) + RTE_PKTMBUF_HEADROOM;
}

/* Spares are used from the top, so new ones go underneath. */
static void
stock_spares(struct roce_station *station)
{
	struct roce_spares *spares = &station->spares;
	void *fresh[ROCE_BURST];

	if (unlikely(rte_mempool_get_bulk(station->host->pool, fresh, ROCE_BURST) != 0)) {
		if (spares->count == 0) {
			station->counters->tx_no_mbuf++;
			__atomic_fetch_add(&station->host->nb_shortages, 1, __ATOMIC_RELAXED);
		}
		return;
	}
	memmove(spares->mbufs + ROCE_BURST, spares->mbufs, spares->count * sizeof(void *));
	memcpy(spares->mbufs, fresh, sizeof(fresh));
	spares->count += ROCE_BURST;
}

uint16_t
roce_frames_room(struct roce_station *station, unsigned int wanted)
{
	if (station->spares.count < ROCE_BURST + ROCE_SPARES_AHEAD)
		stock_spares(station);
	wanted = RTE_MIN(wanted, ROCE_BURST);
	return (uint16_t)RTE_MIN(wanted, (unsigned int)station->spares.count);
}

/* A free mbuf's lines are with whoever read the last frame in it, so ask for them early. */
static void
prefetch_spare(struct rte_mbuf *mbuf)
{
	const uint8_t *bytes = frame_bytes(mbuf);

	rte_prefetch0_write(mbuf);
	rte_prefetch0_write(bytes);
	rte_prefetch0_write(bytes + RTE_CACHE_LINE_SIZE);
	rte_prefetch0_write(bytes + (size_t)2 * RTE_CACHE_LINE_SIZE);
}

void
roce_frames_return_spares(struct roce_station *station)
{
	while (station->spares.count != 0)
		rte_mbuf_raw_free(station->spares.mbufs[--station->spares.count]);
}

static __rte_always_inline struct rte_mbuf *
take_spare(struct roce_spares *spares)
{
	struct rte_mbuf *mbuf = spares->mbufs[--spares->count];

	if (likely(spares->count >= ROCE_SPARES_AHEAD))
		prefetch_spare(spares->mbufs[spares->count - ROCE_SPARES_AHEAD]);
	return mbuf;
}

/* A free mbuf has one segment and one user. These are the other fields that a port reads. */
static __rte_always_inline void
set_fields(struct rte_mbuf *mbuf, uint32_t length)
{
	mbuf->data_off = RTE_PKTMBUF_HEADROOM;
	mbuf->port = RTE_MBUF_PORT_INVALID;
	mbuf->ol_flags = 0;
	mbuf->packet_type = 0;
	mbuf->pkt_len = length;
	mbuf->data_len = (uint16_t)length;
}

static __rte_always_inline void
finish(struct roce_station *station, struct rte_mbuf *const *frames, const uint32_t *lengths,
       uint16_t nb_frames)
{
	uint64_t nb_bytes = 0;

	for (uint16_t i = 0; i < nb_frames; i++) {
		set_fields(frames[i], lengths[i]);
		nb_bytes += lengths[i];
	}
	station->counters->tx_packets += nb_frames;
	station->counters->tx_bytes += nb_bytes;
	roce_capture(station->host, frames, nb_frames, true);
}

void
roce_frames_make(struct roce_station *station, const struct roce_route *route,
		 const struct roce_packet *packets, uint16_t count, struct rte_mbuf **frames)
{
	uint32_t lengths[ROCE_BURST];
	uint8_t *bytes[ROCE_BURST];

	if (count == 0)
		return;
	for (uint16_t i = 0; i < count; i++) {
		frames[i] = take_spare(&station->spares);
		bytes[i] = frame_bytes(frames[i]);
	}
	roce_frames_build(&route->prefix, packets, count, station->host->icrc, bytes, lengths);
	finish(station, frames, lengths, count);
}

uint8_t *
roce_frames_next_bytes(struct roce_station *station)
{
	return frame_bytes(station->spares.mbufs[station->spares.count - 1]);
}

struct rte_mbuf *
roce_frames_finish_next(struct roce_station *station, uint32_t length)
{
	struct rte_mbuf *frame = take_spare(&station->spares);

	finish(station, &frame, &length, 1);
	return frame;
}

struct rte_mbuf *
roce_frames_claim_next(struct roce_station *station, uint32_t length)
{
	struct rte_mbuf *frame = take_spare(&station->spares);

	set_fields(frame, length);
	return frame;
}

/* A capture only reads, so the mbuf need be no more than a description. */
void
roce_frames_capture_bytes(struct roce_station *station, const uint8_t *frame, uint32_t length)
{
	struct rte_mbuf view = {
		.buf_addr = (void *)(uintptr_t)frame,
		.nb_segs = 1,
		.pkt_len = length,
		.data_len = (uint16_t)length,
	};

	roce_capture(station->host, &(struct rte_mbuf *){&view}, 1, true);
}

void
roce_frames_capture(struct roce_station *station, const struct roce_prefix *prefix,
		    const struct roce_packet *packets, uint16_t count)
{
	uint8_t frame[ROCE_MAX_FRAME];

	for (uint16_t i = 0; i < count; i++) {
		const uint32_t length = roce_frame_start(prefix, &packets[i], frame);

		roce_frame_seal(prefix, &packets[i], station->host->icrc, frame);
		roce_frames_capture_bytes(station, frame, length);
	}
}

void
roce_frames_drop_other(struct roce_link *link, struct roce_origin origin __rte_unused,
		       const struct rte_mbuf *mbuf __rte_unused,
		       const struct roce_frame *frame __rte_unused, enum roce_frame_kind kind)
{
	struct roce_counters *counters = link->station->counters;

	counters->drop_not_for_us += kind < ROCE_FRAME_OTHER;
	counters->drop_not_roce += kind == ROCE_FRAME_OTHER;
	counters->drop_truncated += kind == ROCE_FRAME_TRUNCATED;
	counters->drop_bad_ip += kind == ROCE_FRAME_BAD_IP;
}

void
roce_frame_join(const struct roce_host *host, struct rte_mbuf **frame)
{
	struct rte_mbuf *copy = rte_pktmbuf_copy(*frame, host->pool, 0, UINT32_MAX);

	if (copy == NULL)
		return;
	rte_pktmbuf_free(*frame);
	*frame = copy;
}
