/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The fast path's kernel for AVX2, eight frames at a time.
 *
 * The Toeplitz hash is a carry-less product. Take the addresses and ports as one big-endian number
 * with the 32-bit words d0 (lowest) to d2, and the reflected key as k0 to k3. Word 3 of their
 * product is the hash, reflected. It is the sum of word 1 of (d0, d1) x (k2, k3) and word 2 of
 * (d1, d2) x (k0, k1).
 */

#include <immintrin.h>

#include "raw/fast.h"

/* With the old CPU that DPDK tunes for, GCC would split each unaligned load and store in two. */
#define AVX2 __attribute__((target("avx2,pclmul,tune=znver2")))

/* Four words start here: TTL, protocol and checksum; the two addresses; and the ports. */
#define TUPLE_OFFSET ROCE_IPV4_AT(time_to_live)

/* Returns those words, with the two terms of the hash in place of the addresses. */
static __rte_always_inline AVX2 __m128i
multiply(const uint8_t *frame, __m128i key)
{
	const __m128i tuple = _mm_loadu_si128((const void *)(frame + TUPLE_OFFSET));
	const __m128i d0_d1_d1_d2 = _mm_shuffle_epi8(
		tuple, _mm_setr_epi8(15, 14, 13, 12, 11, 10, 9, 8, 11, 10, 9, 8, 7, 6, 5, 4));
	const __m128i with_first =
		_mm_blend_epi32(tuple, _mm_clmulepi64_si128(d0_d1_d1_d2, key, 0x10), 1 << 1);

	return _mm_blend_epi32(with_first, _mm_clmulepi64_si128(d0_d1_d1_d2, key, 0x01), 1 << 2);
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

/* Returns the set of those that are TCP or UDP, to any port but RoCE's. */
static __rte_always_inline AVX2 uint32_t
hash_eight(const uint8_t *const *frames, __m128i key, uint32_t *hashes, uint32_t *packet_types)
{
	const int udp_type = ROCE_PTYPE_PLAIN_IPV4 | RTE_PTYPE_L4_UDP;
	__m256i rows[4], fronts[2], backs[2];
	__m256i protocols, dest_ports, is_tcp;

#pragma GCC unroll 4
	for (unsigned int i = 0; i < RTE_DIM(rows); i++)
		rows[i] = _mm256_setr_m128i(multiply(frames[i], key), multiply(frames[i + 4], key));
	/* Transpose, so that a register has one word of every frame. */
	fronts[0] = _mm256_unpacklo_epi32(rows[0], rows[1]);
	fronts[1] = _mm256_unpacklo_epi32(rows[2], rows[3]);
	backs[0] = _mm256_unpackhi_epi32(rows[0], rows[1]);
	backs[1] = _mm256_unpackhi_epi32(rows[2], rows[3]);
	protocols = _mm256_unpacklo_epi64(fronts[0], fronts[1]) & _mm256_set1_epi32(0xff00);
	dest_ports = _mm256_srli_epi32(_mm256_unpackhi_epi64(backs[0], backs[1]), 16);
	_mm256_storeu_si256((void *)hashes, reflect(_mm256_unpackhi_epi64(fronts[0], fronts[1]) ^
						    _mm256_unpacklo_epi64(backs[0], backs[1])));

	is_tcp = equals(protocols, IPPROTO_TCP << 8);
	_mm256_storeu_si256(
		(void *)packet_types,
		_mm256_set1_epi32(udp_type) ^
			(is_tcp & _mm256_set1_epi32(RTE_PTYPE_L4_UDP ^ RTE_PTYPE_L4_TCP)));
	return (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(
		_mm256_andnot_si256(equals(dest_ports, RTE_BE16(ROCE_UDP_PORT)),
				    is_tcp | equals(protocols, IPPROTO_UDP << 8))));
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
	for (unsigned int i = 0; i < ROCE_FAST_STEP; i++)
		misfits |= (uint32_t)!_mm256_testz_si256(
				   _mm256_loadu_si256((const void *)frames[i]) ^ value, mask)
			   << i;
	return misfits;
}

static AVX2 uint32_t
take(const struct roce_fast_match *match, const uint8_t *const *frames, unsigned int nb_frames,
     uint32_t *hashes, uint32_t *packet_types)
{
	const __m256i value = _mm256_loadu_si256((const void *)&match->value);
	const __m256i mask = _mm256_loadu_si256((const void *)&match->mask);
	const __m128i key = _mm_loadu_si128((const void *)match->key->reflected);
	uint32_t taken = 0;

	for (unsigned int i = 0; i < nb_frames; i += ROCE_FAST_STEP) {
		const uint32_t misfits = find_misfits(frames + i, value, mask);

		taken |= (hash_eight(frames + i, key, hashes + i, packet_types + i) & ~misfits)
			 << i;
	}
	return taken & (uint32_t)(RTE_BIT64(nb_frames) - 1);
}

const struct roce_fast_kernel roce_fast_avx2 = {"avx2", take};
