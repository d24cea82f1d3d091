/* SPDX-License-Identifier: BSD-3-Clause */

/* The AVX2 kernel for a CPU that multiplies 16 bytes at a time: Haswell to Cooper Lake, Zen 1
 * and 2. */

#include "icrc_weights.h"

#define TARGET __attribute__((target("avx2,pclmul,tune=znver2")))

#define LANE sizeof(__m128i)
#define lane_from_sum(sum) (sum)
#define lane_of_copies(weights) (weights)
#define lane_to_sums(sum) (sum)
#define add_sums(sum) (sum)

typedef __m128i sums_t;

static __rte_always_inline TARGET __m128i
weigh_lane(__m128i bytes, __m128i weights)
{
	return _mm_clmulepi64_si128(bytes, weights, 0x00) ^
	       _mm_clmulepi64_si128(bytes, weights, 0x11);
}

static __rte_always_inline TARGET sums_t
weigh(__m256i block, const void *weights)
{
	const __m128i *halves = weights;

	return weigh_lane(_mm256_castsi256_si128(block), _mm_loadu_si128(halves)) ^
	       weigh_lane(_mm256_extracti128_si256(block, 1), _mm_loadu_si128(halves + 1));
}

#include "icrc_avx2.h"

const struct roce_icrc roce_icrc_pclmul = {"pclmulqdq", compute, seal, check, copy_payload};
