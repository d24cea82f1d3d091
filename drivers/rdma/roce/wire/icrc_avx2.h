/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The ICRC, 32 bytes at a time; see icrc_weights.h. A short packet has three multiplications in a
 * row, whatever its length: one to weigh and two to reduce. A long one is folded, 128 bytes a step,
 * until the rest is within the table of weights.
 *
 * The file that includes this defines TARGET, the functions' attribute, and weigh(), which
 * multiplies a block's words by their weights and returns a sum in each half. To fold in wider
 * registers, it also defines LANE, their size, and the four functions on them whose defaults are
 * below.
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

static_assert(ROCE_ICRC_MAX_FAST_LENGTH <= MAX_DISTANCE, "the fast path's packets are short");
static_assert(MAX_DISTANCE <= ROCE_ICRC_MASK_LENGTH, "a short packet is masked from end to end");

#ifndef LANE
#define LANE BLOCK
#define weigh_lane weigh
#define lane_from_sum _mm256_zextsi128_si256
#define lane_of_copies _mm256_broadcastsi128_si256
#define lane_to_sums(sums) (sums)
#endif

#define NB_LANES (STRIDE / LANE)

typedef long long lane __attribute__((vector_size(LANE), aligned(1), may_alias));

static struct {
	/* For a payload's last block, by the number of pad bytes behind it. */
	uint64_t last_weights[4][BLOCK / 8];
	/* weight(MAX_DISTANCE), weight(MAX_DISTANCE - 4), ...: laid out as the packet is. */
	uint32_t weights[MAX_DISTANCE / 4];
	/* The block at keep + n passes a block's last n bytes. */
	uint8_t keep[2 * BLOCK];
} tables __rte_cache_aligned;

RTE_INIT(tables_init)
{
	for (size_t distance = MAX_DISTANCE; distance >= 8; distance -= 4)
		tables.weights[(MAX_DISTANCE - distance) / 4] = roce_icrc_weight(distance);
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

/* The weights of the four words of a block that starts this far before the end. */
static __rte_always_inline TARGET __m256i
weights_at(size_t distance)
{
	__m256i dense = load((const uint8_t *)tables.weights + MAX_DISTANCE - distance);

	return _mm256_blend_epi32(_mm256_setzero_si256(), dense, 0x55);
}

static __rte_always_inline TARGET lane
lane_weights_at(size_t distance)
{
	const uint8_t *dense = (const uint8_t *)tables.weights + MAX_DISTANCE - distance;

	return *(const lane *)dense & UINT32_MAX;
}

/* The bytes of a range that whole blocks cover, leaving 1 to BLOCK for the last one. */
static __rte_always_inline size_t
whole_blocks(size_t length)
{
	return (length - 1) & ~(BLOCK - 1);
}

/* A range's last block is read back from its end; clear what the blocks before it cover. */
static __rte_always_inline TARGET __m256i
trim(__m256i last, size_t length)
{
	return last & load(tables.keep + (length - whole_blocks(length)));
}

static __rte_always_inline TARGET __m128i
add_halves(__m256i sums)
{
	return _mm256_castsi256_si128(sums) ^ _mm256_extracti128_si256(sums, 1);
}

static __rte_always_inline TARGET uint32_t
reduce(__m256i sums)
{
	return roce_icrc_reduce(add_halves(sums));
}

/* Weigh a packet's first bytes, more than a block of them, masked and seeded. */
static __rte_always_inline TARGET __m256i
weigh_head(const uint8_t *ip, size_t length, size_t distance)
{
	const __m256i seed = _mm256_setr_epi32((int)ROCE_ICRC_SEED, 0, 0, 0, 0, 0, 0, 0);
	const uint8_t *mask = roce_icrc_mask(ip);
	size_t last = length - BLOCK;
	__m256i sums;

	sums = weigh((load(ip) | load(mask)) ^ seed, weights_at(distance));
	sums ^= weigh(trim(load(ip + last) | load(mask + last), length),
		      weights_at(distance - last));
	for (size_t at = BLOCK; at < last; at += BLOCK)
		sums ^= weigh(load(ip + at) | load(mask + at), weights_at(distance - at));
	return sums;
}

/*
 * Weigh the last block of a body, which is what follows the head. A copy starts here, so that
 * bytes read twice end up with the value that the CRC saw.
 */
static __rte_always_inline TARGET __m256i
weigh_last(uint8_t *to, const uint8_t *body, size_t length, bool copy)
{
	size_t pad = -length & 3;

	if (copy)
		memset(to + length + pad - 4, 0, 4);
	return weigh(trim(take(to, body, length - BLOCK, copy), length),
		     load(tables.last_weights[pad]));
}

/* Weigh a body's blocks from an offset up to the last one. */
static __rte_always_inline TARGET __m256i
weigh_rest(__m256i sums, uint8_t *to, const uint8_t *body, size_t at, size_t length, bool copy)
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
	const lane forward =
		lane_of_copies(_mm256_castsi256_si128(weights_at(STRIDE + ROCE_ICRC_SUM_LEAD)));
	__m128i head = add_halves(weigh_head(ip, head_length, head_length + ROCE_ICRC_SUM_LEAD));
	__m256i sums = weigh_last(to, body, length, copy);
	lane lanes[NB_LANES], total = {0};
	size_t at, distance;

#pragma GCC unroll 4
	for (size_t i = 0; i < NB_LANES; i++)
		lanes[i] = take_lane(to, body, i * LANE, copy);
	lanes[0] ^= lane_from_sum(head);
	for (at = STRIDE; at + STRIDE < length; at += STRIDE) {
#pragma GCC unroll 4
		for (size_t i = 0; i < NB_LANES; i++)
			lanes[i] = weigh_lane(lanes[i], forward) ^
				   take_lane(to, body, at + i * LANE, copy);
	}
	distance = RTE_ALIGN_CEIL(length, 4) - (at - STRIDE);
#pragma GCC unroll 4
	for (size_t i = 0; i < NB_LANES; i++)
		total ^= weigh_lane(lanes[i], lane_weights_at(distance - i * LANE));
	return reduce(weigh_rest(sums ^ lane_to_sums(total), to, body, at, length, copy));
}

static TARGET uint32_t
compute(const uint8_t *ip, uint32_t length)
{
	if (likely(length <= MAX_DISTANCE))
		return reduce(weigh_head(ip, length, length));
	return fold(ip, VARIANT_LENGTH, NULL, ip + VARIANT_LENGTH, length - VARIANT_LENGTH, false);
}

static TARGET void
compute_fast(const uint8_t *const *frames, size_t ip_offset, uint16_t nb_packets, uint32_t length,
	     uint32_t *icrcs)
{
	for (uint16_t i = 0; i < nb_packets; i++)
		icrcs[i] = reduce(weigh_head(frames[i] + ip_offset, length, length));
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
	__m256i sums;

	if (length == 0)
		return compute(ip, header_length);
	if (unlikely(length < BLOCK || header_length > MAX_DISTANCE - STRIDE))
		return copy_then_compute(ip, header_length, payload, length);
	if (length > STRIDE)
		return copy_and_fold(ip, header_length, payload, length);

	sums = weigh_head(ip, header_length, header_length + RTE_ALIGN_CEIL(length, 4));
	sums ^= weigh_last(to, payload, length, true);
	return reduce(weigh_rest(sums, to, payload, 0, length, true));
}
