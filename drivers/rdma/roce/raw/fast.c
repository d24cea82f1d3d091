/* SPDX-License-Identifier: BSD-3-Clause */

/* A fast path's pattern, the portable kernel, and the choice among kernels. */

#include "raw/fast.h"

const uint8_t roce_fast_no_frame[];

static void
reflect_key(uint64_t reflected[2], const uint8_t *bytes)
{
	reflected[0] = reflected[1] = 0;
	for (unsigned int bit = 0; bit + 1 < 2 * 64; bit++) {
		const uint64_t value = bytes[bit / CHAR_BIT] >> (CHAR_BIT - 1 - bit % CHAR_BIT) & 1;

		reflected[(bit + 1) / 64] |= value << (bit + 1) % 64;
	}
}

void
roce_rss_key_init(struct roce_rss_key *key, const uint8_t bytes[RTE_RDMA_RSS_KEY_SIZE])
{
	for (size_t piece = 0; piece < ROCE_RSS_MAX_PIECES; piece++)
		reflect_key(key->reflected[piece], bytes + piece * ROCE_RSS_PIECE);
	rte_rdma_pmd_toeplitz_init(&key->toeplitz, bytes);
}

static void
put_be16(uint8_t *to, uint16_t value)
{
	const rte_be16_t field = rte_cpu_to_be_16(value);

	memcpy(to, &field, sizeof(field));
}

void
roce_fast_match_init(struct roce_fast_match *match, const uint8_t *model,
		     const struct rte_rdma_pmd_headers *headers,
		     const struct roce_fast_looks *looks, const struct roce_rss_key *key)
{
	const size_t ip_at = (size_t)(headers->ip - model);
	uint8_t *mask = match->mask.bytes;

	*match = (struct roce_fast_match){
		.mask.words = {looks->macs[0], looks->macs[1]},
		.key = key,
		.packet_type = headers->packet_type & ~RTE_PTYPE_L4_MASK,
		.is_ipv6 = !rte_rdma_pmd_is_ipv4(headers),
		.ports_at = (uint8_t)(headers->ports - model),
	};
	for (size_t at = offsetof(struct rte_ether_hdr, ether_type); at < ip_at;
	     at += RTE_VLAN_HLEN)
		put_be16(mask + at, UINT16_MAX);
	if (headers->vlan != 0)
		put_be16(mask + RTE_ETHER_HDR_LEN, looks->vlan & RTE_ETHER_MAX_VLAN_ID);
	if (match->is_ipv6) {
		mask[ip_at] = 0xf0; /* The version. */
		match->protocol_at = (uint8_t)(ip_at + offsetof(struct rte_ipv6_hdr, proto));
		match->addresses_at = (uint8_t)(ip_at + offsetof(struct rte_ipv6_hdr, src_addr));
	} else {
		mask[ip_at] = 0xff; /* The version and the header's length. */
		put_be16(mask + ip_at + offsetof(struct rte_ipv4_hdr, fragment_offset),
			 RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK);
		match->protocol_at =
			(uint8_t)(ip_at + offsetof(struct rte_ipv4_hdr, next_proto_id));
		match->addresses_at = (uint8_t)(ip_at + offsetof(struct rte_ipv4_hdr, src_addr));
	}
	for (unsigned int i = 0; i < RTE_DIM(match->mask.words); i++)
		match->value.words[i] = roce_word_at(model, i) & match->mask.words[i];
}

static uint32_t
take_by_tables(const struct roce_fast_match *pattern, const uint8_t *const *frames,
	       const uint32_t *lengths, uint32_t wanted, uint32_t *hashes, uint32_t *packet_types)
{
	const struct roce_fast_match match = *pattern;
	const struct rte_rdma_pmd_toeplitz *toeplitz = &match.key->toeplitz;
	uint32_t taken = 0;

	for (; wanted != 0; wanted &= wanted - 1) {
		const unsigned int i = rte_bsf32(wanted);
		const uint8_t *input = frames[i] + match.addresses_at;

		if (unlikely(!roce_fast_match_admits(&match, frames[i], lengths[i])))
			continue;
		hashes[i] = rte_rdma_pmd_toeplitz_part(toeplitz, 0, input, ROCE_RSS_PIECE);
		if (match.is_ipv6)
			hashes[i] ^= rte_rdma_pmd_toeplitz_part(
				toeplitz, ROCE_RSS_PIECE, input + ROCE_RSS_PIECE,
				RTE_RDMA_PMD_MAX_HASH_INPUT - ROCE_RSS_PIECE);
		packet_types[i] = match.packet_type |
				  (frames[i][match.protocol_at] == IPPROTO_TCP ? RTE_PTYPE_L4_TCP :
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
