/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_RAW_FAST_H
#define ROCE_RAW_FAST_H

/*
 * Most frames of a burst are TCP or UDP in untagged IPv4, with no options. If one such frame's RSS
 * QP was chosen by its Ethernet header alone, those like it go there without a look at the rules.
 * That is the fast path, and a kernel finds and hashes its frames.
 */

#include <rte_rdmadev_pmd_frame.h>

#include "wire/frame.h"

#define ROCE_FAST_STEP 8U /* A kernel may round its count of frames up to a multiple. */
/* What it may read of each. A shorter frame may lack a whole TCP header, and so hash no ports. */
#define ROCE_FAST_REACH \
	(RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr) + sizeof(struct rte_tcp_hdr))

#define ROCE_IPV4_AT(field) (RTE_ETHER_HDR_LEN + offsetof(struct rte_ipv4_hdr, field))
#define ROCE_PTYPE_PLAIN_IPV4 (RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4_EXT_UNKNOWN)

/* An RSS key, in the form that each kernel needs. */
struct roce_rss_key {
	/* Bit N+1 is the key's bit N, counted from the top of its first byte. */
	uint64_t reflected[2];
	struct rte_rdma_pmd_toeplitz toeplitz;
};

void roce_rss_key_init(struct roce_rss_key *key, const uint8_t bytes[RTE_RDMA_RSS_KEY_SIZE]);

struct roce_fast_match {
	/* A frame starts with `value` in the bits of `mask`. */
	union {
		uint8_t bytes[32];
		uint64_t words[4];
	} value, mask;
	const struct roce_rss_key *key;
};

/*
 * For frames that have the model's MAC addresses in the bits of `mac_mask`. The model is no
 * fragment, and is in untagged IPv4 with no options.
 */
void roce_fast_match_init(struct roce_fast_match *match, const uint8_t *model,
			  const uint64_t mac_mask[2], const struct roce_rss_key *key);

static __rte_always_inline uint64_t
roce_word_at(const uint8_t *bytes, size_t index)
{
	uint64_t word;

	memcpy(&word, bytes + index * sizeof(word), sizeof(word));
	return word;
}

/* It must fit the pattern, whose last word is empty, and be TCP or UDP to any port but RoCE's. */
static __rte_always_inline bool
roce_fast_match_admits(const struct roce_fast_match *match, const uint8_t *frame)
{
	const uint8_t protocol = frame[ROCE_IPV4_AT(next_proto_id)];
	const uint8_t *ports = frame + RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr);

	return (roce_word_at(frame, 0) & match->mask.words[0]) == match->value.words[0] &&
	       (roce_word_at(frame, 1) & match->mask.words[1]) == match->value.words[1] &&
	       (roce_word_at(frame, 2) & match->mask.words[2]) == match->value.words[2] &&
	       (protocol == IPPROTO_TCP) + (protocol == IPPROTO_UDP) != 0 &&
	       rte_rdma_pmd_be16_at(ports + sizeof(rte_be16_t)) != ROCE_UDP_PORT;
}

struct roce_fast_kernel {
	const char *name;
	/*
	 * Returns the set of those, among 1 to 32 frames, that the fast path admits. The others get
	 * arbitrary hashes and types.
	 */
	uint32_t (*take)(const struct roce_fast_match *match, const uint8_t *const *frames,
			 unsigned int nb_frames, uint32_t *hashes, uint32_t *packet_types);
};

/* The kernels that this CPU runs, fastest first; then NULL. */
const struct roce_fast_kernel *roce_fast_kernel_at(unsigned int index);

#ifdef RTE_ARCH_X86_64
extern const struct roce_fast_kernel roce_fast_avx2;
#endif

#endif /* ROCE_RAW_FAST_H */
