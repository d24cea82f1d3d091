/* SPDX-License-Identifier: BSD-3-Clause */

/* A fast path's pattern, the portable kernel, and the choice among kernels. */

#include "raw/fast.h"

void
roce_rss_key_init(struct roce_rss_key *key, const uint8_t bytes[RTE_RDMA_RSS_KEY_SIZE])
{
	memset(key->reflected, 0, sizeof(key->reflected));
	for (unsigned int bit = 0; bit + 1 < sizeof(key->reflected) * CHAR_BIT; bit++) {
		const uint64_t value = bytes[bit / CHAR_BIT] >> (CHAR_BIT - 1 - bit % CHAR_BIT) & 1;

		key->reflected[(bit + 1) / 64] |= value << (bit + 1) % 64;
	}
	rte_rdma_pmd_toeplitz_init(&key->toeplitz, bytes);
}

void
roce_fast_match_init(struct roce_fast_match *match, const uint8_t *model,
		     const uint64_t mac_mask[2], const struct roce_rss_key *key)
{
	static const uint8_t always[sizeof(match->mask)] = {
		[offsetof(struct rte_ether_hdr, ether_type)] = 0xff,
		0xff,
		[ROCE_IPV4_AT(version_ihl)] = 0xff,
		[ROCE_IPV4_AT(fragment_offset)] =
			(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK) >> 8,
		0xff,
	};

#pragma GCC unroll 4
	for (unsigned int i = 0; i < RTE_DIM(match->mask.words); i++) {
		match->mask.words[i] = roce_word_at(always, i) | (i < 2 ? mac_mask[i] : 0);
		match->value.words[i] = roce_word_at(model, i) & match->mask.words[i];
	}
	match->key = key;
}

static uint32_t
take_by_tables(const struct roce_fast_match *pattern, const uint8_t *const *frames,
	       unsigned int nb_frames, uint32_t *hashes, uint32_t *packet_types)
{
	const struct roce_fast_match match = *pattern;
	uint32_t taken = 0;

	for (unsigned int i = 0; i < nb_frames; i++) {
		const uint8_t *frame = frames[i];

		hashes[i] = 0;
		if (unlikely(!roce_fast_match_admits(&match, frame)))
			continue;
		/* The ports follow the addresses. */
		hashes[i] = rte_rdma_pmd_toeplitz_part(&match.key->toeplitz, 0,
						       frame + ROCE_IPV4_AT(src_addr), 12);
		packet_types[i] =
			ROCE_PTYPE_PLAIN_IPV4 |
			(frame[ROCE_IPV4_AT(next_proto_id)] == IPPROTO_TCP ? RTE_PTYPE_L4_TCP :
									     RTE_PTYPE_L4_UDP);
		taken |= RTE_BIT32(i);
	}
	return taken;
}

const struct roce_fast_kernel *
roce_fast_kernel_at(unsigned int index)
{
	static const struct roce_fast_kernel tables = {"tables", take_by_tables};
	const struct roce_fast_kernel *kernels[2];
	unsigned int count = 0;

#ifdef RTE_ARCH_X86_64
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("pclmul"))
		kernels[count++] = &roce_fast_avx2;
#endif
	kernels[count++] = &tables;
	return index < count ? kernels[index] : NULL;
}
