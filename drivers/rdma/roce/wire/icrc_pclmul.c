/* SPDX-License-Identifier: BSD-3-Clause */

/* The AVX2 kernel for a CPU that multiplies 16 bytes at a time: Haswell to Cooper Lake, Zen 1
 * and 2. */

#include "icrc_weights.h"

#define TARGET __attribute__((target("avx2,pclmul,tune=znver2")))

static __rte_always_inline TARGET __m128i
weigh_half(__m128i half, __m128i weights)
{
	return _mm_clmulepi64_si128(half, weights, 0x00) ^
	       _mm_clmulepi64_si128(half, weights, 0x11);
}

static __rte_always_inline TARGET __m256i
weigh(__m256i block, __m256i weights)
{
	return _mm256_set_m128i(
		weigh_half(_mm256_extracti128_si256(block, 1),
			   _mm256_extracti128_si256(weights, 1)),
		weigh_half(_mm256_castsi256_si128(block), _mm256_castsi256_si128(weights)));
}

#include "icrc_avx2.h"

const struct roce_icrc roce_icrc_pclmul = {"pclmulqdq", compute, compute_fast, copy_payload};
