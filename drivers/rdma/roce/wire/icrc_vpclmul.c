/* SPDX-License-Identifier: BSD-3-Clause */

/* The AVX2 kernel for a CPU that multiplies both halves of a register at once. */

#include "icrc_weights.h"

/* With the old CPU that DPDK tunes for, GCC would split each unaligned load and store in two. */
#define TARGET __attribute__((target("avx2,pclmul,vpclmulqdq,tune=znver2")))

#define LANE sizeof(__m256i)
#define lane_from_sum _mm256_zextsi128_si256
#define lane_of_copies _mm256_broadcastsi128_si256
#define lane_to_sums(sums) (sums)
#define weigh_lane weigh_both_halves

#include "icrc_vpclmul.h"

#include "icrc_avx2.h"

const struct roce_icrc roce_icrc_vpclmul = {"vpclmulqdq", compute, seal, check, copy_payload};
