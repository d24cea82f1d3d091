/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The fast path's kernel for AVX2, eight frames at a time.
 *
 * The Toeplitz hash is a carry-less product. Take a piece of its input as one big-endian number
 * with the 32-bit words d0 (lowest) to d2, and the reflected key as k0 to k3. Word 3 of their
 * product is its hash, reflected. It is the sum of word 1 of (d0, d1) x (k2, k3) and word 2 of
 * (d1, d2) x (k0, k1). The hash of several pieces is the sum of theirs.
 */

#include <immintrin.h>

#include "raw/fast.h"

/* With the old CPU that DPDK tunes for, GCC would split each unaligned load and store in two. */
#define AVX2 __attribute__((target("avx2,pclmul,tune=znver2")))

#define ALL_EIGHT 0xffU
/* The word before the addresses has the protocol, in either version of IP. */
#define LEAD sizeof(uint32_t)

/* Returns four words: the lead, the two terms of the hash, and the ports. */
static __rte_always_inline AVX2 __m128i
multiply(const uint8_t *lead, const __m128i *key, bool is_ipv6)
{
	const size_t nb_pieces = is_ipv6 ? ROCE_RSS_MAX_PIECES : 1;
	__m128i ends = _mm_loadu_si128((const void *)lead);
	__m128i first = _mm_setzero_si128(), second = _mm_setzero_si128();

#pragma GCC unroll 3
	for (size_t i = 0; i < nb_pieces; i++) {
		const __m128i piece = _mm_loadu_si128((const void *)(lead + i * ROCE_RSS_PIECE));
		const __m128i d0_d1_d1_d2 =
			_mm_shuffle_epi8(piece, _mm_setr_epi8(15, 14, 13, 12, 11, 10, 9, 8, 11, 10,
							      9, 8, 7, 6, 5, 4));

		first ^= _mm_clmulepi64_si128(d0_d1_d1_d2, key[i], 0x10);
		second ^= _mm_clmulepi64_si128(d0_d1_d1_d2, key[i], 0x01);
		if (is_ipv6 && i == nb_pieces - 1)
			ends = _mm_blend_epi32(ends, piece, 1 << 3);
	}
	return _mm_blend_epi32(_mm_blend_epi32(ends, first, 1 << 1), second, 1 << 2);
}

/* Reverse the bits of each word. */
static __rte_always_inline AVX2 __m256i
reflect(__m256i words)
{
	const __m256i nibbles = _mm256_broadcastsi128_si256(
		_mm_setr_epi8(0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15));
	const __m256i byte_swap = _mm256_broadcastsi128_si256(
		_mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12));
	const __m256i low = _mm256_set1_epi8(0x0f);

	words = _mm256_shuffle_epi8(words, byte_swap);
	return _mm256_shuffle_epi8(_mm256_slli_epi32(nibbles, 4), words & low) |
	       _mm256_shuffle_epi8(nibbles, _mm256_srli_epi32(words, 4) & low);
}

static __rte_always_inline AVX2 __m256i
equals(__m256i words, int value)
{
	return _mm256_cmpeq_epi32(words, _mm256_set1_epi32(value));
}

static __rte_always_inline AVX2 __m256i
at_least(__m256i words, int value)
{
	return _mm256_cmpgt_epi32(words, _mm256_set1_epi32(value - 1));
}

static __rte_always_inline AVX2 uint32_t
set_of(__m256i truths)
{
	return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(truths));
}

static __rte_always_inline AVX2 void
store_some(uint32_t *to, __m256i words, uint32_t set)
{
	const __m256i bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);

	if (unlikely(set != ALL_EIGHT))
		words = _mm256_blendv_epi8(words, _mm256_loadu_si256((const void *)to),
					   equals(_mm256_set1_epi32((int)set) & bits, 0));
	_mm256_storeu_si256((void *)to, words);
}

/*
 * Returns those of the set that have a whole TCP or UDP header, to any port but RoCE's. `rests`
 * has each frame's bytes from its ports on, which are enough for UDP if it is in the set.
 */
static __rte_always_inline AVX2 uint32_t
hash_eight(const struct roce_fast_match *match, const __m128i *key, const uint8_t *const *frames,
	   __m256i rests, uint32_t set, uint32_t *hashes, uint32_t *packet_types, bool is_ipv6)
{
	const size_t lead_at = match->addresses_at - LEAD;
	const int shift = is_ipv6 ? 16 : 8; /* Of the protocol, in the lead. */
	__m256i rows[4], fronts[2], backs[2];
	__m256i protocols, dest_ports, is_tcp;

#pragma GCC unroll 4
	for (unsigned int i = 0; i < RTE_DIM(rows); i++)
		rows[i] = _mm256_setr_m128i(multiply(frames[i] + lead_at, key, is_ipv6),
					    multiply(frames[i + 4] + lead_at, key, is_ipv6));
	/* Transpose, so that a register has one word of every frame. */
	fronts[0] = _mm256_unpacklo_epi32(rows[0], rows[1]);
	fronts[1] = _mm256_unpacklo_epi32(rows[2], rows[3]);
	backs[0] = _mm256_unpackhi_epi32(rows[0], rows[1]);
	backs[1] = _mm256_unpackhi_epi32(rows[2], rows[3]);
	protocols = _mm256_unpacklo_epi64(fronts[0], fronts[1]) & _mm256_set1_epi32(0xff << shift);
	dest_ports = _mm256_srli_epi32(_mm256_unpackhi_epi64(backs[0], backs[1]), 16);

	is_tcp = equals(protocols, IPPROTO_TCP << shift) &
		 at_least(rests, sizeof(struct rte_tcp_hdr));
	set &= set_of(_mm256_andnot_si256(equals(dest_ports, RTE_BE16(ROCE_UDP_PORT)),
					  is_tcp | equals(protocols, IPPROTO_UDP << shift)));
	store_some(hashes,
		   reflect(_mm256_unpackhi_epi64(fronts[0], fronts[1]) ^
			   _mm256_unpacklo_epi64(backs[0], backs[1])),
		   set);
	store_some(packet_types,
		   _mm256_set1_epi32((int)(match->packet_type | RTE_PTYPE_L4_UDP)) ^
			   (is_tcp & _mm256_set1_epi32(RTE_PTYPE_L4_UDP ^ RTE_PTYPE_L4_TCP)),
		   set);
	return set;
}

/* Returns the set of those that do not start as the fast path says. */
static __rte_always_inline AVX2 uint32_t
find_misfits(const uint8_t *const *frames, __m256i value, __m256i mask)
{
	__m256i differences = _mm256_setzero_si256();
	uint32_t misfits = 0;

#pragma GCC unroll 8
	for (unsigned int i = 0; i < ROCE_FAST_STEP; i++)
		differences |= _mm256_loadu_si256((const void *)frames[i]) ^ value;
	if (likely(_mm256_testz_si256(differences, mask)))
		return 0;
#pragma GCC unroll 8
	for (unsigned int i = 0; i < ROCE_FAST_STEP; i++)
		misfits |= (uint32_t)!_mm256_testz_si256(
				   _mm256_loadu_si256((const void *)frames[i]) ^ value, mask)
			   << i;
	return misfits;
}

static __rte_always_inline AVX2 uint32_t
take_version(const struct roce_fast_match *pattern, const uint8_t *const *frames,
	     const uint32_t *lengths, uint32_t wanted, uint32_t *hashes, uint32_t *packet_types,
	     bool is_ipv6)
{
	const struct roce_fast_match match = *pattern;
	const __m256i value = _mm256_loadu_si256((const void *)&pattern->value);
	const __m256i mask = _mm256_loadu_si256((const void *)&pattern->mask);
	__m128i key[ROCE_RSS_MAX_PIECES];
	uint32_t taken = 0;

	memcpy(key, match.key->reflected, sizeof(key));
	for (size_t i = 0; wanted != 0; i += ROCE_FAST_STEP, wanted >>= ROCE_FAST_STEP) {
		const __m256i rests =
			_mm256_sub_epi32(_mm256_loadu_si256((const void *)&lengths[i]),
					 _mm256_set1_epi32(match.ports_at));
		const uint32_t long_enough = set_of(at_least(rests, sizeof(struct rte_udp_hdr)));
		const uint8_t *const *eight = frames + i;
		const uint32_t set = wanted & long_enough & ~find_misfits(eight, value, mask);
		const uint8_t *readable[ROCE_FAST_STEP];

		if (unlikely(set == 0))
			continue;
		/* IPv6's ports may lie past the end of another frame. */
		if (is_ipv6 && unlikely(long_enough != ALL_EIGHT)) {
			for (unsigned int j = 0; j < ROCE_FAST_STEP; j++)
				readable[j] = (set >> j & 1) != 0 ? eight[j] : roce_fast_no_frame;
			eight = readable;
		}
		taken |= hash_eight(&match, key, eight, rests, set, hashes + i, packet_types + i,
				    is_ipv6)
			 << i;
	}
	return taken;
}

static AVX2 uint32_t
take(const struct roce_fast_match *match, const uint8_t *const *frames, const uint32_t *lengths,
     uint32_t wanted, uint32_t *hashes, uint32_t *packet_types)
{
	if (match->is_ipv6)
		return take_version(match, frames, lengths, wanted, hashes, packet_types, true);
	return take_version(match, frames, lengths, wanted, hashes, packet_types, false);
}

const struct roce_fast_kernel roce_fast_avx2 = {"avx2", take};
