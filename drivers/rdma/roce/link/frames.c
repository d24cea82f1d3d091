/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeps a station's spare mbufs, and builds frames in them. */

#include "link/frames.h"
#include "wire/codec.h"

/* In our pool the buffer follows the mbuf, so finding it reads nothing. */
static uint8_t *
frame_bytes(struct rte_mbuf *mbuf)
{
	return (uint8_t *)(mbuf + 1) + RTE_PKTMBUF_HEADROOM;
}

/* Spares are used from the top, so new ones go underneath. */
void
roce_frames_stock_spares(struct roce_station *station)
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

/* `top` is behind the last spare. */
static __rte_always_inline struct rte_mbuf *
take_spare(const struct roce_spares *spares, struct rte_mbuf *const *top)
{
	if (likely(top > spares->mbufs + ROCE_SPARES_AHEAD))
		prefetch_spare(top[-1 - (int)ROCE_SPARES_AHEAD]);
	return top[-1];
}

/* These are the fields that a port reads. */
static __rte_always_inline void
set_fields(struct rte_mbuf *mbuf, uint32_t length)
{
	static const struct rte_mbuf fresh = {.data_off = RTE_PKTMBUF_HEADROOM,
					      .refcnt = 1,
					      .nb_segs = 1,
					      .port = RTE_MBUF_PORT_INVALID};
	const size_t offset = offsetof(struct rte_mbuf, data_off);

	memcpy((char *)mbuf + offset, (const char *)&fresh + offset,
	       offsetof(struct rte_mbuf, pkt_len) - offset);
	mbuf->pkt_len = length;
	mbuf->data_len = (uint16_t)length;
}

static __rte_always_inline void
count_sent(struct roce_station *station, struct rte_mbuf *const *frames, uint16_t nb_frames)
{
	station->counters->tx_packets += nb_frames;
	roce_capture(station->host, frames, nb_frames, true);
}

/* Frames in the making. Their ICRCs come last, so that no byte is read just after it was written.
 */
struct batch {
	struct rte_mbuf *const *top; /* Of the spares. */
	const struct roce_packet *packet; /* The next. */
	struct rte_mbuf **frame; /* Likewise. */
	struct roce_span *next_short;
};

/* A long payload is copied and summed in one pass. */
static __rte_noinline void
seal_long(const struct roce_station *station, const struct roce_prefix *prefix,
	  const struct roce_packet *packets, struct rte_mbuf *const *frames, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		if (packets[i].length > ROCE_MOST_COPIED_INLINE)
			roce_frame_seal(prefix, &packets[i], station->host->icrc,
					frame_bytes(frames[i]));
	}
}

static __rte_always_inline uint8_t *
begin_frame(struct roce_station *station, struct batch *batch, uint32_t length)
{
	struct rte_mbuf *mbuf = take_spare(&station->spares, batch->top--);

	*batch->frame++ = mbuf;
	set_fields(mbuf, length);
	return frame_bytes(mbuf);
}

/* All from the PSN on, but for the ICRC and a long payload. */
static __rte_always_inline void
end_frame(struct batch *batch, struct roce_span covered, uint8_t *bth, struct roce_opcode opcode,
	  uint32_t payload_length)
{
	const struct roce_packet *packet = batch->packet++;

	roce_packet_write_from_psn(packet, opcode.traits, bth);
	if (payload_length <= ROCE_MOST_COPIED_INLINE) {
		roce_packet_write_payload(packet->payload, payload_length,
					  bth + opcode.header_length);
		*batch->next_short++ = covered;
	}
}

/* Frames for the packets that are like the last, whose headers they get up to the PSN. */
static __rte_always_inline void
make_like_as(struct roce_station *station, struct batch *shared, const struct roce_packet *end,
	     const struct roce_prefix *prefix, struct roce_opcode opcode)
{
	struct batch batch = *shared;
	const struct roce_packet *const model = batch.packet - 1;
	const uint32_t payload_length = model->length;
	const size_t ip_offset = prefix->ip_offset, bth_offset = prefix->bth_offset;
	const uint32_t length = batch.frame[-1]->pkt_len;
	roce_chunk headers[(ROCE_PREFIX_SIZE + ROCE_BTH_SIZE) / sizeof(roce_chunk) + 1];

	for (size_t i = 0; i < RTE_DIM(headers); i++)
		headers[i] = roce_chunk_at(frame_bytes(batch.frame[-1]), i);
	do {
		uint8_t *bytes = begin_frame(station, &batch, length);

		for (size_t i = 0; i < RTE_DIM(headers); i++)
			roce_chunk_put(bytes, i, headers[i]);
		end_frame(
			&batch,
			(struct roce_span){bytes + ip_offset, length - ip_offset - ROCE_ICRC_SIZE},
			bytes + bth_offset, opcode, payload_length);
	} while (batch.packet != end && roce_packet_is_like(batch.packet, model));
	station->counters->tx_bytes += (uint64_t)length * (size_t)(batch.frame - shared->frame);
	*shared = batch;
}

/* The commonest extensions get loops with no branch. */
static __rte_noinline void
make_like(struct roce_station *station, struct batch *batch, const struct roce_packet *end,
	  const struct roce_prefix *prefix)
{
	const struct roce_opcode opcode = roce_opcodes[batch->packet->opcode];
	const struct roce_opcode plain = {0, ROCE_BTH_SIZE};
	const struct roce_opcode with_reth = {ROCE_HAS_RETH, ROCE_BTH_SIZE + ROCE_RETH_SIZE};

	if ((opcode.traits & ROCE_EXTENSIONS) == plain.traits)
		make_like_as(station, batch, end, prefix, plain);
	else if ((opcode.traits & ROCE_EXTENSIONS) == with_reth.traits)
		make_like_as(station, batch, end, prefix, with_reth);
	else
		make_like_as(station, batch, end, prefix, opcode);
}

static __rte_always_inline void
make_one(struct roce_station *station, struct batch *batch, const struct roce_prefix *prefix,
	 bool is_ipv6)
{
	const struct roce_heads heads = roce_heads_of(prefix, batch->packet, is_ipv6);
	const uint32_t payload_length = batch->packet->length;
	const size_t ip_length = roce_ip_to_bth(is_ipv6) - ROCE_UDP_SIZE + heads.udp_length;
	const size_t ip_offset = prefix->ip_offset;
	uint8_t *bytes = begin_frame(station, batch, (uint32_t)(ip_offset + ip_length));
	uint8_t *ip = bytes + ip_offset;

	station->counters->tx_bytes += ip_offset + ip_length;
	roce_frame_write_envelope(prefix, &heads, is_ipv6, bytes, ip);
	memcpy(ip + roce_ip_to_bth(is_ipv6), &heads.bth_start, sizeof(heads.bth_start));
	end_frame(batch, (struct roce_span){ip, ip_length - ROCE_ICRC_SIZE},
		  ip + roce_ip_to_bth(is_ipv6), heads.opcode, payload_length);
}

static __rte_always_inline void
make(struct roce_station *station, const struct roce_prefix *prefix,
     const struct roce_packet *packets, uint16_t count, struct rte_mbuf **frames, bool is_ipv6)
{
	const struct roce_packet *const end = packets + count;
	struct roce_span shorts[ROCE_BURST];
	struct batch batch = {station->spares.mbufs + station->spares.count, packets, frames,
			      shorts};

	station->spares.count -= count;
	for (;;) {
		make_one(station, &batch, prefix, is_ipv6);
		if (count == 1 || batch.packet == end)
			break;
		if (roce_packet_is_like(batch.packet, batch.packet - 1)) {
			struct batch copy = batch;

			make_like(station, &copy, end, prefix);
			batch = copy;
			if (batch.packet == end)
				break;
		}
	}
	if (batch.next_short != shorts + count)
		seal_long(station, prefix, packets, frames, count);
	if (batch.next_short != shorts)
		station->host->icrc->seal(shorts, (size_t)(batch.next_short - shorts));
	count_sent(station, frames, count);
}

static __rte_noinline void
make_several(struct roce_station *station, const struct roce_prefix *prefix,
	     const struct roce_packet *packets, uint16_t count, struct rte_mbuf **frames)
{
	if (prefix->is_ipv6)
		make(station, prefix, packets, count, frames, true);
	else
		make(station, prefix, packets, count, frames, false);
}

/* Most ACKs, and most messages on a busy worker's QPs, go alone. */
void
roce_frames_make(struct roce_station *station, const struct roce_route *route,
		 const struct roce_packet *packets, uint16_t count, struct rte_mbuf **frames)
{
	if (count == 1 && !route->prefix.is_ipv6)
		make(station, &route->prefix, packets, 1, frames, false);
	else if (count == 1)
		make(station, &route->prefix, packets, 1, frames, true);
	else if (count != 0)
		make_several(station, &route->prefix, packets, count, frames);
}

uint8_t *
roce_frames_next_bytes(struct roce_station *station)
{
	return frame_bytes(station->spares.mbufs[station->spares.count - 1]);
}

struct rte_mbuf *
roce_frames_finish_next(struct roce_station *station, uint32_t length)
{
	struct rte_mbuf *frame = roce_frames_claim_next(station, length);

	station->counters->tx_bytes += length;
	count_sent(station, &frame, 1);
	return frame;
}

struct rte_mbuf *
roce_frames_claim_next(struct roce_station *station, uint32_t length)
{
	struct roce_spares *spares = &station->spares;
	struct rte_mbuf *frame = take_spare(spares, spares->mbufs + spares->count--);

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
