/* SPDX-License-Identifier: BSD-3-Clause */

/* The AVX2 kernel for a CPU that multiplies both halves of a register at once. */

#include "icrc_weights.h"

/* With the old CPU that DPDK tunes for, GCC would split each unaligned load and store in two. */
#define TARGET __attribute__((target("avx2,pclmul,vpclmulqdq,tune=znver2")))

static __rte_always_inline TARGET __m256i
weigh(__m256i block, __m256i weights)
{
	return _mm256_clmulepi64_epi128(block, weights, 0x00) ^
	       _mm256_clmulepi64_epi128(block, weights, 0x11);
}

#include "icrc_avx2.h"

const struct roce_icrc roce_icrc_vpclmul = {"vpclmulqdq", compute, compute_fast, copy_payload};
