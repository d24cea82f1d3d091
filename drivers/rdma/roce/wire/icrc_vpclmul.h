/* SPDX-License-Identifier: BSD-3-Clause */

/* What icrc_avx2.h needs for blocks, on a CPU that multiplies both halves of one at once. */

typedef __m256i sums_t;

static __rte_always_inline TARGET sums_t
weigh_both_halves(__m256i block, __m256i weights)
{
	return _mm256_clmulepi64_epi128(block, weights, 0x00) ^
	       _mm256_clmulepi64_epi128(block, weights, 0x11);
}

static __rte_always_inline TARGET sums_t
weigh(__m256i block, const void *weights)
{
	return weigh_both_halves(block, _mm256_loadu_si256(weights));
}

static __rte_always_inline TARGET __m128i
add_sums(sums_t sums)
{
	return _mm256_castsi256_si128(sums) ^ _mm256_extracti128_si256(sums, 1);
}
