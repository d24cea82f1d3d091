/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_RAW_FAST_H
#define ROCE_RAW_FAST_H

/*
 * Most frames of a burst are TCP or UDP, with the same number of tags and the same IP version, and
 * no options. If one such frame's RSS QP was chosen by its Ethernet header alone, those like it go
 * there without a look at the rules. That is the fast path, and a kernel finds and hashes its
 * frames.
 */

#include <rte_rdmadev_pmd_frame.h>

#include "wire/frame.h"

#define ROCE_FAST_STEP 8U /* A kernel may look at whole groups of this many frames. */
/* What it may read of each, whatever its length: up to IPv4's ports, even behind two tags. */
#define ROCE_FAST_REACH \
	(RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr) + sizeof(struct rte_tcp_hdr))

/* Stands in for a frame that must not be read. No fast path admits it. */
extern const uint8_t roce_fast_no_frame[2 * ROCE_FAST_REACH];

/* The hash's input is one such piece for IPv4, and three for IPv6. */
#define ROCE_RSS_PIECE ((size_t)12)
#define ROCE_RSS_MAX_PIECES (RTE_RDMA_PMD_MAX_HASH_INPUT / ROCE_RSS_PIECE)

/* An RSS key, in the form that each kernel needs. */
struct roce_rss_key {
	/* Bit N+1 is the key's bit N, counted from the top of the piece's first byte. */
	uint64_t reflected[ROCE_RSS_MAX_PIECES][2];
	struct rte_rdma_pmd_toeplitz toeplitz;
};

void roce_rss_key_init(struct roce_rss_key *key, const uint8_t bytes[RTE_RDMA_RSS_KEY_SIZE]);

/* The bits of an Ethernet header that rules have looked at, apart from its types. */
struct roce_fast_looks {
	uint64_t macs[2];
	uint16_t vlan; /* Of the outer tag. */
};

struct roce_fast_match {
	/* A frame starts with `value` in the bits of `mask`. */
	union {
		uint8_t bytes[32];
		uint64_t words[4];
	} value, mask;
	const struct roce_rss_key *key;
	uint32_t packet_type; /* Without the transport's. */
	bool is_ipv6;
	/* Offsets in a frame. The ports follow the addresses. */
	uint8_t protocol_at;
	uint8_t addresses_at;
	uint8_t ports_at;
};

/* For frames like the model, which has ports and no IPv4 options. */
void roce_fast_match_init(struct roce_fast_match *match, const uint8_t *model,
			  const struct rte_rdma_pmd_headers *headers,
			  const struct roce_fast_looks *looks, const struct roce_rss_key *key);

static __rte_always_inline uint64_t
roce_word_at(const uint8_t *bytes, size_t index)
{
	uint64_t word;

	memcpy(&word, bytes + index * sizeof(word), sizeof(word));
	return word;
}

/* It must fit the pattern, and have a whole TCP or UDP header, to any port but RoCE's. */
static __rte_always_inline bool
roce_fast_match_admits(const struct roce_fast_match *match, const uint8_t *frame, uint32_t length)
{
	const uint8_t protocol = frame[match->protocol_at];
	const size_t header_size =
		protocol == IPPROTO_TCP ? sizeof(struct rte_tcp_hdr) : sizeof(struct rte_udp_hdr);

#pragma GCC unroll 4
	for (unsigned int i = 0; i < RTE_DIM(match->mask.words); i++)
		if ((roce_word_at(frame, i) & match->mask.words[i]) != match->value.words[i])
			return false;
	return (protocol == IPPROTO_TCP) + (protocol == IPPROTO_UDP) != 0 &&
	       length >= match->ports_at + header_size &&
	       rte_rdma_pmd_be16_at(frame + match->ports_at + sizeof(rte_be16_t)) != ROCE_UDP_PORT;
}

struct roce_fast_kernel {
	const char *name;
	/*
	 * Returns those of the wanted frames that the fast path admits. The hashes and types of all
	 * others stay as they are.
	 */
	uint32_t (*take)(const struct roce_fast_match *match, const uint8_t *const *frames,
			 const uint32_t *lengths, uint32_t wanted, uint32_t *hashes,
			 uint32_t *packet_types);
};

/* The kernels that this CPU runs, fastest first; then NULL. */
const struct roce_fast_kernel *roce_fast_kernel_at(unsigned int index);

#ifdef RTE_ARCH_X86_64
extern const struct roce_fast_kernel roce_fast_avx2;
#endif

#endif /* ROCE_RAW_FAST_H */
