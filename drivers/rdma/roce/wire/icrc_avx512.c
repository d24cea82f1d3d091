/* SPDX-License-Identifier: BSD-3-Clause */

/* The kernel that folds long packets in 512-bit registers. Short ones would not fill them. */

#include "icrc_weights.h"

/* With the old CPU that DPDK tunes for, GCC would split each unaligned load and store in two. */
#define TARGET __attribute__((target("avx512f,avx512vl,pclmul,vpclmulqdq,tune=znver2")))

#define LANE sizeof(__m512i)
#define lane_from_sum _mm512_zextsi128_si512
#define lane_of_copies _mm512_broadcast_i32x4

#include "icrc_vpclmul.h"

static __rte_always_inline TARGET __m512i
weigh_lane(__m512i bytes, __m512i weights)
{
	return _mm512_clmulepi64_epi128(bytes, weights, 0x00) ^
	       _mm512_clmulepi64_epi128(bytes, weights, 0x11);
}

static __rte_always_inline TARGET __m256i
lane_to_sums(__m512i sums)
{
	return _mm512_castsi512_si256(sums) ^ _mm512_extracti64x4_epi64(sums, 1);
}

#include "icrc_avx2.h"

const struct roce_icrc roce_icrc_avx512 = {"avx512", compute, seal, check, copy_payload};
