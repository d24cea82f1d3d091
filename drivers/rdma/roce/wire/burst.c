/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Reads a burst. Headers that an earlier frame has had are compared, and not parsed again: the
 * envelope, and for packets of one length and run all that comes before the PSN.
 */

#include <rte_common.h>

#include "wire/burst.h"
#include "wire/codec.h"

#define SHORTEST_PACKET (ROCE_BTH_SIZE + ROCE_ICRC_SIZE)

#define NB_CHUNKS(is_ipv6) ((is_ipv6) ? 4U : 3U)
#define TAGGED_IP (ROCE_ETHERNET_SIZE + ROCE_VLAN_SIZE)
#define FIELD(offset) [TAGGED_IP + (offset)] = 0xff, 0xff

/* What is no part of an envelope, in a frame with a tag. One with none starts a tag further on. */
static const uint8_t free_bits[2][ROCE_VLAN_SIZE + 4 * sizeof(roce_chunk)] = {
	{
		FIELD(ROCE_IPV4_FIELD(total_length)),
		FIELD(ROCE_IPV4_FIELD(packet_id)),
		FIELD(ROCE_IPV4_FIELD(hdr_checksum)),
		FIELD(ROCE_IPV4_SIZE), /* The source port. */
		FIELD(ROCE_IPV4_SIZE + ROCE_UDP_LENGTH),
		FIELD(ROCE_IPV4_SIZE + ROCE_UDP_CHECKSUM),
		FIELD(ROCE_IPV4_SIZE + ROCE_UDP_SIZE),
		FIELD(ROCE_IPV4_SIZE + ROCE_UDP_SIZE + 2),
		FIELD(ROCE_IPV4_SIZE + ROCE_UDP_SIZE + 4),
	},
	{
		[TAGGED_IP + 1] = 0x0f, /* The flow label. */
		FIELD(2),
		FIELD(ROCE_IPV6_FIELD(payload_len)),
		FIELD(ROCE_IPV6_SIZE),
		FIELD(ROCE_IPV6_SIZE + ROCE_UDP_LENGTH),
		FIELD(ROCE_IPV6_SIZE + ROCE_UDP_CHECKSUM),
		FIELD(ROCE_IPV6_SIZE + ROCE_UDP_SIZE),
	},
};

enum wrapping {
	BARE,
	IN_IPV4,
	IN_IPV6
};

/* What frames are compared with. */
struct envelope {
	roce_chunk chunks[NB_CHUNKS(true)];
	roce_chunk masks[NB_CHUNKS(true)];
	size_t bth_offset;
	uint64_t sum_bias;
};

static __rte_always_inline bool
is_zero(roce_chunk bits)
{
	return (bits[0] | bits[1]) == 0;
}

/*
 * The words of an IPv4 header that are no part of the envelope. Its checksum is right if they add
 * up as those of a right header do, modulo 0xffff.
 */
static __rte_always_inline uint64_t
free_words_sum(const uint8_t *ip)
{
	uint32_t length_and_id;
	uint16_t checksum;

	memcpy(&length_and_id, ip + ROCE_IPV4_FIELD(total_length), sizeof(length_and_id));
	memcpy(&checksum, ip + ROCE_IPV4_FIELD(hdr_checksum), sizeof(checksum));
	return (uint64_t)length_and_id + checksum;
}

/* The first frame holds at least the shortest packet. */
static __rte_always_inline void
learn_envelope(struct envelope *envelope, const struct roce_frame *first, bool is_ipv6)
{
	const uint8_t *ignored = free_bits[is_ipv6] + TAGGED_IP - (first->ip - first->ethernet);

	for (size_t i = 0; i < NB_CHUNKS(is_ipv6); i++) {
		envelope->chunks[i] = roce_chunk_at(first->ethernet, i);
		envelope->masks[i] = ~roce_chunk_at(ignored, i);
	}
	envelope->bth_offset = (size_t)(first->payload - first->ethernet);
	envelope->sum_bias = ((uint64_t)UINT16_MAX << 32) - free_words_sum(first->ip);
}

/* Returns the length of the frame's UDP payload, or 0 if the frame needs parsing. */
static __rte_always_inline uint32_t
open_envelope(const struct envelope *envelope, struct roce_span frame, bool is_ipv6)
{
	const uint8_t *bth = frame.bytes + envelope->bth_offset;
	const uint8_t *ip = bth - roce_ip_to_bth(is_ipv6);
	roce_chunk differences = {0};
	size_t udp_length;

	if (unlikely(frame.length < envelope->bth_offset + SHORTEST_PACKET))
		return 0;
	for (size_t i = 0; i < NB_CHUNKS(is_ipv6); i++)
		differences |=
			(roce_chunk_at(frame.bytes, i) ^ envelope->chunks[i]) & envelope->masks[i];
	udp_length = roce_get16(bth - ROCE_UDP_SIZE + ROCE_UDP_LENGTH);
	ROCE_KEEP(udp_length);
	if (unlikely(!is_zero(differences) ||
		     udp_length - ROCE_UDP_SIZE > frame.length - envelope->bth_offset))
		return 0;
	if (unlikely(is_ipv6 ? roce_get16(ip + ROCE_IPV6_FIELD(payload_len)) != udp_length :
			       roce_get16(ip + ROCE_IPV4_FIELD(total_length)) !=
					       udp_length + ROCE_IPV4_SIZE ||
				       (free_words_sum(ip) + envelope->sum_bias) % UINT16_MAX != 0))
		return 0;
	return (uint32_t)udp_length - ROCE_UDP_SIZE;
}

/* What a frame has before its PSN. The last chunk overlaps the others as far as it must. */
struct likeness {
	roce_chunk chunks[NB_CHUNKS(true)];
	roce_chunk last;
	roce_chunk id_mask; /* For the second chunk, which has an IPv4 ID and checksum. */
	uint64_t sum;
};

static __rte_always_inline void
learn_likeness(struct likeness *likeness, const uint8_t *frame, const uint8_t *bth, bool is_ipv6)
{
	static const uint8_t id_bits[ROCE_VLAN_SIZE + 2 * sizeof(roce_chunk)] = {
		FIELD(ROCE_IPV4_FIELD(packet_id)),
		FIELD(ROCE_IPV4_FIELD(hdr_checksum)),
	};
	const uint8_t *ip = bth - roce_ip_to_bth(is_ipv6);

	for (size_t i = 0; i < NB_CHUNKS(is_ipv6); i++)
		likeness->chunks[i] = roce_chunk_at(frame, i);
	likeness->last = roce_chunk_at(bth + ROCE_BTH_PSN_OFFSET - sizeof(roce_chunk), 0);
	likeness->id_mask = ~roce_chunk_at(id_bits + TAGGED_IP - (ip - frame), 1);
	likeness->sum = free_words_sum(ip);
}

static __rte_always_inline bool
is_like(const struct likeness *likeness, const uint8_t *frame, const uint8_t *bth, bool is_ipv6)
{
	roce_chunk differences =
		roce_chunk_at(bth + ROCE_BTH_PSN_OFFSET - sizeof(roce_chunk), 0) ^ likeness->last;
	uint64_t sum;

	for (size_t i = 0; i < NB_CHUNKS(is_ipv6); i++) {
		const roce_chunk difference = roce_chunk_at(frame, i) ^ likeness->chunks[i];

		differences |= i == 1 && !is_ipv6 ? difference & likeness->id_mask : difference;
	}
	if (is_ipv6 || unlikely(!is_zero(differences)))
		return is_zero(differences);
	/* NICs and Linux count the ID up. */
	sum = free_words_sum(bth - roce_ip_to_bth(false));
	return likely(sum == likeness->sum) || sum % UINT16_MAX == likeness->sum % UINT16_MAX;
}

/* Where packets come from: frames, or bare ones that lie `stride` apart. */
struct source {
	const struct roce_span *frame;
	const uint8_t *bth;
	size_t stride;
};

/*
 * The source is at the packet with this index, which has been read. Add those behind it that
 * differ only from the PSN on, and continue its run. Returns how many.
 */
static __rte_always_inline size_t
read_like_as(struct roce_burst *burst, size_t index, size_t most, struct source source,
	     enum wrapping wrapping, uint16_t traits)
{
	const bool is_ipv6 = wrapping == IN_IPV6;
	struct roce_packet *const model = &burst->packets[index];
	const size_t header_length = (size_t)(model->payload - source.bth);
	const struct roce_packet *const end = model + 1 + most;
	struct roce_span *covered = &burst->covered[index];
	const struct roce_span first = wrapping != BARE ? *source.frame : (struct roce_span){0};
	const size_t bth_offset = wrapping != BARE ? (size_t)(source.bth - first.bytes) : 0;
	const size_t nb_covered = wrapping != BARE ? covered->length : 0;
	const uint64_t start = roce_bth_start(source.bth);
	struct roce_packet *packet = model + 1;
	struct likeness likeness;
	uint32_t psn = model->psn;

	if (wrapping != BARE)
		learn_likeness(&likeness, first.bytes, source.bth, is_ipv6);
	do {
		const uint8_t *bth = source.bth += source.stride;

		if (wrapping != BARE) {
			const struct roce_span frame = *++source.frame;

			if (unlikely(frame.length != first.length))
				break;
			bth = frame.bytes + bth_offset;
			if (unlikely(!is_like(&likeness, frame.bytes, bth, is_ipv6)))
				break;
			packet->ip = bth - roce_ip_to_bth(is_ipv6);
			*++covered = (struct roce_span){packet->ip, nb_covered};
		} else if (unlikely(roce_bth_start(bth) != start)) {
			break;
		}
		roce_packet_read_psn(bth, packet);
		if (unlikely(packet->psn != ++psn))
			break;
		roce_packet_copy_likeness(packet, model);
		packet->payload = bth + header_length;
		roce_packet_read_extensions(bth + ROCE_BTH_SIZE, traits, packet);
	} while (++packet != end);
	return (size_t)(packet - model - 1);
}

/* The commonest extensions get loops with no branch. */
static __rte_always_inline size_t
read_like(struct roce_burst *burst, size_t index, size_t most, struct source source,
	  enum wrapping wrapping)
{
	const uint16_t traits = roce_packet_traits(&burst->packets[index]) & ROCE_EXTENSIONS;

	if (traits == 0)
		return read_like_as(burst, index, most, source, wrapping, 0);
	if (traits == ROCE_HAS_RETH)
		return read_like_as(burst, index, most, source, wrapping, ROCE_HAS_RETH);
	return read_like_as(burst, index, most, source, wrapping, traits);
}

static __rte_noinline size_t
read_like_frames(struct roce_burst *burst, size_t index, size_t most, const struct roce_span *frame,
		 const uint8_t *bth, bool is_ipv6)
{
	const struct source source = {frame, bth};

	return is_ipv6 ? read_like(burst, index, most, source, IN_IPV6) :
			 read_like(burst, index, most, source, IN_IPV4);
}

static __rte_always_inline uint32_t
read_frames(struct roce_burst *burst, const struct roce_frame *first, const struct roce_span *frame,
	    uint32_t nb_frames, bool is_ipv6)
{
	const struct roce_span *const end = frame + nb_frames;
	const size_t nb_before = burst->count;
	uint32_t length = first->payload_length;
	uint64_t run_start = ROCE_BTH_VERSION_BITS; /* That of no packet. */
	struct envelope envelope;
	size_t index = nb_before;

	if (unlikely(length < SHORTEST_PACKET))
		return 0;
	learn_envelope(&envelope, first, is_ipv6);
	do {
		const uint8_t *bth = frame->bytes + envelope.bth_offset;
		struct roce_packet *packet = &burst->packets[index];
		uint64_t start = 0;

		if (unlikely(!roce_packet_is_whole(roce_packet_read(bth, length, packet, &start))))
			break;
		packet->ip = bth - roce_ip_to_bth(is_ipv6);
		burst->covered[index] = (struct roce_span){
			packet->ip, length + roce_ip_to_bth(is_ipv6) - ROCE_ICRC_SIZE};
		if ((start & ~ROCE_BTH_PAD_BITS) != run_start || packet->psn != packet[-1].psn + 1)
			burst->starts |= 1U << index;
		run_start = start & ~ROCE_BTH_PAD_BITS;
		/* A glance spares most attempts that would fail. */
		if (frame + 1 != end && frame[1].length == frame->length &&
		    roce_bth_start(frame[1].bytes + envelope.bth_offset) == start) {
			const size_t count = read_like_frames(
				burst, index, (size_t)(end - frame - 1), frame, bth, is_ipv6);

			index += count;
			frame += count;
		}
		index++;
	} while (++frame != end && (length = open_envelope(&envelope, *frame, is_ipv6)) != 0);
	burst->count = (uint32_t)index;
	return (uint32_t)(index - nb_before);
}

uint32_t
roce_burst_read(struct roce_burst *burst, const struct roce_frame *first,
		const struct roce_span *frames, uint32_t nb_frames)
{
	return first->is_ipv6 ? read_frames(burst, first, frames, nb_frames, true) :
				read_frames(burst, first, frames, nb_frames, false);
}

bool
roce_burst_read_bare(struct roce_burst *burst, const uint8_t *first, uint32_t length,
		     uint32_t stride, uint32_t count)
{
	burst->count = count;
	burst->starts = 0;
	for (size_t index = 0; index < count; index++) {
		const struct source source = {.bth = first + index * stride, .stride = stride};
		uint64_t start;

		if (unlikely(roce_packet_read(source.bth, length + ROCE_ICRC_SIZE,
					      &burst->packets[index], &start) != ROCE_PACKET_OK))
			return false;
		burst->starts |= 1U << index;
		if (index + 1 < count)
			index += read_like(burst, index, count - index - 1, source, BARE);
	}
	return true;
}
