/* SPDX-License-Identifier: BSD-3-Clause */

/* Checks and builds the frames of the fast path. */

#include <rte_bitops.h>
#include <rte_common.h>
#include <rte_ip.h>

#include "wire/fast.h"

typedef uint64_t chunk __attribute__((vector_size(16)));

#define IPV4_ID offsetof(struct rte_ipv4_hdr, packet_id)
#define IPV4_CHECKSUM offsetof(struct rte_ipv4_hdr, hdr_checksum)
/* They reach the PSN behind a tag and IPv6. */
#define NB_CHUNKS 5
/* The IPv4 ID and checksum lie in this one, with or without a tag. */
#define ID_CHUNK 1

static __rte_always_inline chunk
chunk_at(const uint8_t *bytes)
{
	chunk value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* What the first frame has before its PSN. The last chunks overlap as far as they must. */
struct pattern {
	chunk chunks[NB_CHUNKS];
	chunk id_mask;
	size_t offsets[NB_CHUNKS];
};

static __rte_always_inline struct pattern
pattern_of(const struct roce_frame *first)
{
	const size_t last =
		(size_t)(first->payload - first->ethernet) + ROCE_BTH_PSN_OFFSET - sizeof(chunk);
	struct pattern pattern = {
		.id_mask = {UINT64_MAX, UINT64_MAX},
		.offsets = {0, sizeof(chunk), 2 * sizeof(chunk), RTE_MIN(3 * sizeof(chunk), last),
			    last},
	};
	/* From a tag's length before the IPv4 header. */
	static const uint8_t ignored[2 * sizeof(chunk)] = {
		[ROCE_VLAN_SIZE + IPV4_ID] = 0xff,
		0xff,
		[ROCE_VLAN_SIZE + IPV4_CHECKSUM] = 0xff,
		0xff,
	};

	for (unsigned int i = 0; i < NB_CHUNKS; i++)
		pattern.chunks[i] = chunk_at(first->ethernet + pattern.offsets[i]);
	if (!first->is_ipv6)
		pattern.id_mask = ~chunk_at(ignored + ROCE_VLAN_SIZE + sizeof(chunk) -
					    (first->ip - first->ethernet));
	return pattern;
}

static __rte_always_inline bool
fits(const struct pattern *pattern, const uint8_t *frame)
{
	chunk differences = {0};

#pragma GCC unroll 5
	for (unsigned int i = 0; i < NB_CHUNKS; i++) {
		chunk difference = chunk_at(frame + pattern->offsets[i]) ^ pattern->chunks[i];

		differences |= i == ID_CHUNK ? difference & pattern->id_mask : difference;
	}
	return (differences[0] | differences[1]) == 0;
}

/*
 * NICs and Linux count the ID up. The header's checksum is right if these two add up as the first
 * frame's do, in one's complement. In IPv6 they are bytes that have been compared.
 */
static __rte_always_inline uint32_t
id_sum(const uint8_t *ip)
{
	uint16_t id, checksum;

	memcpy(&id, ip + IPV4_ID, sizeof(id));
	memcpy(&checksum, ip + IPV4_CHECKSUM, sizeof(checksum));
	return (uint32_t)id + checksum;
}

/* `end` is where a frame's ICRC lies. */
static __rte_always_inline uint16_t
count_intact(const uint8_t *const *frames, uint16_t count, size_t ip_offset, size_t end,
	     const struct roce_icrc *icrc)
{
	uint32_t icrcs[ROCE_MAX_FAST];

	icrc->compute_fast(frames, ip_offset, count, (uint32_t)(end - ip_offset), icrcs);
	for (uint16_t i = 0; i < count; i++) {
		if (unlikely(roce_icrc_load(frames[i] + end) != icrcs[i]))
			return i;
	}
	return count;
}

void
roce_fast_burst_find(struct roce_fast_burst *burst, const struct roce_frame *first,
		     const uint8_t *const *frames, uint16_t nb_frames, const struct roce_icrc *icrc)
{
	const size_t ip_offset = (size_t)(first->ip - first->ethernet);
	const size_t bth_offset = (size_t)(first->payload - first->ethernet);
	const struct pattern pattern = pattern_of(first);
	const uint32_t first_sum = id_sum(first->ip);
	uint16_t count = 0;

	for (; count < nb_frames && fits(&pattern, frames[count]); count++) {
		uint32_t sum = id_sum(frames[count] + ip_offset);

		if (sum != first_sum && sum % UINT16_MAX != first_sum % UINT16_MAX)
			break;
		burst->bths[count] = frames[count] + bth_offset;
	}
	if (count != 0 && icrc != NULL)
		count = count_intact(frames, count, ip_offset,
				     bth_offset + first->payload_length - ROCE_ICRC_SIZE, icrc);
	burst->nb_packets = count;
}

/* The first frame has its headers. */
static void
fill_fast(const struct roce_prefix *prefix, const struct roce_packet *packets, uint16_t count,
	  uint8_t *const *frames)
{
	const uint32_t offset = prefix->bth_offset + roce_opcodes[packets->opcode].header_length;
	const uint32_t length = packets->length;
	chunk headers[NB_CHUNKS];

	memcpy(headers, frames[0], sizeof(headers));
	for (uint16_t i = 1; i < count; i++)
		memcpy(frames[i], headers, sizeof(headers));
	roce_packets_write_like(packets + 1, count - 1, frames + 1, prefix->bth_offset);
	for (uint16_t i = 0; length % 4 != 0 && i < count; i++)
		memset(frames[i] + offset + roce_padded(length) - 4, 0, 4);
	for (uint16_t i = 0; length != 0 && i < count; i++)
		roce_copy(frames[i] + offset, packets[i].payload, length);
}

/* The ICRC is taken from the copy, as the source may be changing. */
static void
seal_fast(const struct roce_prefix *prefix, uint16_t count, const struct roce_icrc *icrc,
	  uint8_t *const *frames, uint32_t frame_length)
{
	const uint32_t end = frame_length - ROCE_ICRC_SIZE;
	uint32_t icrcs[ROCE_MAX_FAST];

	icrc->compute_fast((const uint8_t *const *)frames, prefix->ip_offset, count,
			   end - prefix->ip_offset, icrcs);
	for (uint16_t i = 0; i < count; i++)
		roce_icrc_store(frames[i] + end, icrcs[i]);
}

void
roce_frames_build(const struct roce_prefix *prefix, const struct roce_packet *packets,
		  uint16_t nb_packets, const struct roce_icrc *icrc, uint8_t *const *frames,
		  uint32_t *lengths)
{
	uint32_t others = 0; /* Sealed last, so that none is read back just after it was written. */

	for (uint16_t first = 0, end; first < nb_packets; first = end) {
		const uint32_t length = roce_frame_start(prefix, &packets[first], frames[first]);
		const bool is_short = length - prefix->ip_offset <= ROCE_ICRC_MAX_FAST_LENGTH;

		lengths[first] = length;
		for (end = first + 1; is_short && end < nb_packets &&
				      roce_packet_is_like(&packets[end], &packets[first]);
		     end++)
			lengths[end] = length;
		if (end == first + 1) {
			others |= 1U << first;
			continue;
		}
		fill_fast(prefix, &packets[first], end - first, &frames[first]);
		seal_fast(prefix, end - first, icrc, &frames[first], length);
	}
	for (; others != 0; others &= others - 1)
		roce_frame_seal(prefix, &packets[rte_bsf32(others)], icrc,
				frames[rte_bsf32(others)]);
}
