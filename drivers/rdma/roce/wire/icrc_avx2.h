/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The ICRC, 32 bytes at a time; see icrc_weights.h. A short packet has three multiplications in a
 * row, whatever its length: one to weigh and two to reduce. A long one is folded, 128 bytes a step,
 * until the rest is within the table of weights.
 *
 * The file that includes this defines TARGET, the functions' attribute. For blocks it defines
 * weigh(), which multiplies a block's words by their weights, sums_t for its result, and
 * add_sums(), which makes one sum of that. For folding it defines LANE, the size of its widest
 * multiplication, and four functions on lanes.
 */

#include <assert.h>
#include <stdbool.h>

#include <rte_branch_prediction.h>

#define BLOCK ((size_t)32)
/* This much in flight hides the multiplier's latency. */
#define STRIDE (4 * BLOCK)
#define MAX_DISTANCE (2 * STRIDE)
/* Whole blocks that cover every variant field. */
#define VARIANT_LENGTH (2 * BLOCK)

static_assert(MAX_DISTANCE <= ROCE_ICRC_MASK_LENGTH, "a short packet is masked from end to end");

#define NB_LANES (STRIDE / LANE)

typedef long long lane __attribute__((vector_size(LANE), aligned(1), may_alias));

static struct {
	/* For a payload's last block, by the number of pad bytes behind it. */
	uint64_t last_weights[4][BLOCK / 8];
	/* weight(MAX_DISTANCE), weight(MAX_DISTANCE - 8), ..., and the same from 4 less. */
	uint64_t weights[2][MAX_DISTANCE / 8];
	/* Where in those the weights begin, by the distance in words of 4 bytes. */
	const uint8_t *weights_at[MAX_DISTANCE / 4 + 1];
	/* The block at keep + n passes a block's last n bytes. */
	uint8_t keep[2 * BLOCK];
} tables __rte_cache_aligned;

RTE_INIT(tables_init)
{
	for (size_t distance = MAX_DISTANCE; distance >= 8; distance -= 4) {
		uint64_t *weight = &tables.weights[distance / 4 % 2][(MAX_DISTANCE - distance) / 8];

		*weight = roce_icrc_weight(distance);
		tables.weights_at[distance / 4] = (const uint8_t *)weight;
	}
	for (size_t pad = 0; pad < 4; pad++)
		for (size_t word = 0; word < BLOCK / 8; word++)
			tables.last_weights[pad][word] = roce_icrc_weight(pad + BLOCK - 8 * word);
	memset(tables.keep + BLOCK, 0xff, BLOCK);
}

static __rte_always_inline TARGET __m256i
load(const void *from)
{
	return _mm256_loadu_si256(from);
}

/* Read the block at an offset, and write it to the same offset of the copy. */
static __rte_always_inline TARGET __m256i
take(uint8_t *to, const uint8_t *from, size_t at, bool copy)
{
	__m256i block = load(from + at);

	if (copy) {
		/* One read must serve the copy and the CRC, as the source may be changing. */
		__asm__("" : "+x"(block));
		_mm256_storeu_si256((void *)(to + at), block);
	}
	return block;
}

/* Likewise. */
static __rte_always_inline TARGET lane
take_lane(uint8_t *to, const uint8_t *from, size_t at, bool copy)
{
	lane bytes = *(const lane *)(from + at);

	if (copy) {
		__asm__("" : "+x"(bytes));
		*(lane *)(to + at) = bytes;
	}
	return bytes;
}

/* The weights of the words from this far before the end on. They are laid out as the packet is. */
static __rte_always_inline const uint8_t *
weights_at(size_t distance)
{
	return tables.weights_at[distance / 4];
}

/* A range's last block is read back from its end; clear what the blocks before it cover. */
static __rte_always_inline TARGET __m256i
trim(__m256i last, size_t length)
{
	return last & load(tables.keep + 1 + (length - 1) % BLOCK);
}

static __rte_always_inline TARGET uint32_t
reduce(sums_t sums)
{
	return roce_icrc_reduce(add_sums(sums));
}

/* Weigh a packet's first bytes, more than a block of them, masked and seeded. */
static __rte_always_inline TARGET sums_t
weigh_head(const uint8_t *ip, const uint8_t *mask, size_t length, size_t distance)
{
	const __m256i seed = _mm256_setr_epi32((int)ROCE_ICRC_SEED, 0, 0, 0, 0, 0, 0, 0);
	const uint8_t *weights = weights_at(distance);
	const size_t last = length - BLOCK;
	sums_t sums = weigh((load(ip) | load(mask)) ^ seed, weights) ^
		      weigh(trim(load(ip + last) | load(mask + last), length),
			    weights_at(distance - last));

#pragma GCC unroll 8
	for (size_t at = BLOCK; at < MAX_DISTANCE - BLOCK; at += BLOCK) {
		if (at >= last)
			break;
		if (at < VARIANT_LENGTH)
			sums ^= weigh(load(ip + at) | load(mask + at), weights + at);
		else
			sums ^= weigh(load(ip + at), weights + at);
	}
	return sums;
}

/*
 * Weigh the last block of a body, which is what follows the head. A copy starts here, so that
 * bytes read twice end up with the value that the CRC saw.
 */
static __rte_always_inline TARGET sums_t
weigh_last(uint8_t *to, const uint8_t *body, size_t length, bool copy)
{
	size_t pad = -length & 3;

	if (copy)
		memset(to + length + pad - 4, 0, 4);
	return weigh(trim(take(to, body, length - BLOCK, copy), length), tables.last_weights[pad]);
}

/* Weigh a body's blocks from an offset up to the last one. */
static __rte_always_inline TARGET sums_t
weigh_rest(sums_t sums, uint8_t *to, const uint8_t *body, size_t at, size_t length, bool copy)
{
	size_t end = RTE_ALIGN_CEIL(length, 4);

	for (; at + BLOCK < length; at += BLOCK)
		sums ^= weigh(take(to, body, at, copy), weights_at(end - at));
	return sums;
}

/* The ICRC of a packet whose body is longer than a stride. */
static __rte_always_inline TARGET uint32_t
fold(const uint8_t *ip, size_t head_length, uint8_t *to, const uint8_t *body, size_t length,
     bool copy)
{
	const lane forward = lane_of_copies(
		_mm_loadu_si128((const void *)weights_at(STRIDE + ROCE_ICRC_SUM_LEAD)));
	__m128i head = add_sums(
		weigh_head(ip, roce_icrc_mask(ip), head_length, head_length + ROCE_ICRC_SUM_LEAD));
	sums_t sums = weigh_last(to, body, length, copy);
	lane lanes[NB_LANES], total = {0};
	size_t at, distance;

#pragma GCC unroll 8
	for (size_t i = 0; i < NB_LANES; i++)
		lanes[i] = take_lane(to, body, i * LANE, copy);
	lanes[0] ^= lane_from_sum(head);
	for (at = STRIDE; at + STRIDE < length; at += STRIDE) {
#pragma GCC unroll 8
		for (size_t i = 0; i < NB_LANES; i++)
			lanes[i] = weigh_lane(lanes[i], forward) ^
				   take_lane(to, body, at + i * LANE, copy);
	}
	distance = RTE_ALIGN_CEIL(length, 4) - (at - STRIDE);
#pragma GCC unroll 8
	for (size_t i = 0; i < NB_LANES; i++)
		total ^= weigh_lane(lanes[i], *(const lane *)(weights_at(distance) + i * LANE));
	return reduce(weigh_rest(sums ^ lane_to_sums(total), to, body, at, length, copy));
}

static __rte_noinline TARGET uint32_t
compute_long(const uint8_t *ip, size_t length)
{
	return fold(ip, VARIANT_LENGTH, NULL, ip + VARIANT_LENGTH, length - VARIANT_LENGTH, false);
}

static __rte_always_inline TARGET uint32_t
compute_masked(struct roce_span packet, const uint8_t *mask)
{
	if (unlikely(packet.length > MAX_DISTANCE))
		return compute_long(packet.bytes, packet.length);
	return reduce(weigh_head(packet.bytes, mask, packet.length, packet.length));
}

static TARGET uint32_t
compute(const uint8_t *ip, uint32_t length)
{
	return compute_masked((struct roce_span){ip, length}, roce_icrc_mask(ip));
}

static TARGET void
seal(const struct roce_span *packets, size_t nb_packets)
{
	const uint8_t *mask = roce_icrc_mask(packets->bytes);
	const struct roce_span *packet = packets;

	do
		roce_icrc_append(*packet, compute_masked(*packet, mask));
	while (++packet != packets + nb_packets);
}

static TARGET size_t
check(const struct roce_span *packets, size_t nb_packets)
{
	const uint8_t *mask = roce_icrc_mask(packets->bytes);
	const struct roce_span *packet = packets;

	while (likely(roce_icrc_follows(*packet, compute_masked(*packet, mask))) &&
	       ++packet != packets + nb_packets)
		continue;
	return (size_t)(packet - packets);
}

/* The two rarer ways to copy are out of line, so that a small packet saves no registers. */
static __rte_noinline TARGET uint32_t
copy_then_compute(uint8_t *ip, uint32_t header_length, const void *payload, uint32_t length)
{
	uint32_t padded = roce_icrc_place_payload(ip + header_length, payload, length);

	return compute(ip, header_length + padded);
}

static __rte_noinline TARGET uint32_t
copy_and_fold(uint8_t *ip, uint32_t header_length, const void *payload, uint32_t length)
{
	return fold(ip, header_length, ip + header_length, payload, length, true);
}

static TARGET uint32_t
copy_payload(uint8_t *ip, uint32_t header_length, const void *payload, uint32_t length)
{
	uint8_t *to = ip + header_length;
	sums_t sums;

	if (length == 0)
		return compute(ip, header_length);
	if (unlikely(length < BLOCK || header_length > MAX_DISTANCE - STRIDE))
		return copy_then_compute(ip, header_length, payload, length);
	if (length > STRIDE)
		return copy_and_fold(ip, header_length, payload, length);

	sums = weigh_head(ip, roce_icrc_mask(ip), header_length,
			  header_length + RTE_ALIGN_CEIL(length, 4));
	sums ^= weigh_last(to, payload, length, true);
	return reduce(weigh_rest(sums, to, payload, 0, length, true));
}
