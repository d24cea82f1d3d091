/* SPDX-License-Identifier: BSD-3-Clause */

#include "raw/steer.h"
#include "port/rx.h"
#include "port/sort.h"

#define PLAIN_IPV4 (RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4_EXT_UNKNOWN)
#define IPV4_PORTS (RTE_RDMA_RSS_IPV4_TCP | RTE_RDMA_RSS_IPV4_UDP)

/* By protocol. */
static const uint16_t plain_ipv4_types[UINT8_MAX + 1] = {
	[IPPROTO_TCP] = PLAIN_IPV4 | RTE_PTYPE_L4_TCP,
	[IPPROTO_UDP] = PLAIN_IPV4 | RTE_PTYPE_L4_UDP,
};

/*
 * Most frames of a burst are TCP or UDP in untagged IPv4, with no options. If the first one's RSS
 * QP was chosen by its Ethernet header alone, the others go there without a look at the rules.
 */
struct shortcut {
	uint64_t start, start_mask; /* Bytes 0 to 7. */
	uint64_t type, type_mask; /* Bytes 8 to 15, which reach the IP header's length. */
	const struct rte_rdma_pmd_toeplitz *toeplitz;
	const struct roce_rss_entries *entries; /* NULL while there is no shortcut. */
};

static __rte_always_inline uint64_t
word_at(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* What the rules up to a frame's own have looked at. */
struct looks {
	uint64_t macs[2];
	uint32_t flags;
};

static const struct roce_rule *
find_rule(const struct roce_rule *rule, const uint8_t *frame,
	  const struct rte_rdma_pmd_headers *headers, struct looks *looks)
{
	for (; rule != NULL; rule = __atomic_load_n(&rule->next, __ATOMIC_ACQUIRE)) {
		uint64_t macs[2] = {0};

		memcpy(macs, &rule->base.conf.mask, (size_t)2 * RTE_ETHER_ADDR_LEN);
		looks->macs[0] |= macs[0];
		looks->macs[1] |= macs[1];
		looks->flags |= rule->flags;
		if (rte_rdma_pmd_rule_matches(&rule->base.conf, rule->flags, frame, headers))
			break;
	}
	return rule;
}

static void
open_shortcut(struct shortcut *shortcut, const uint8_t *frame, const struct looks *looks,
	      const struct roce_rss_hasher *hasher, const struct roce_rss_entries *entries)
{
	static const uint8_t type_and_length[8] = {[4] = 0xff, 0xff, 0xff};

	if ((looks->flags & RTE_RDMA_PMD_RULE_F_IP) != 0 ||
	    (hasher->fields & IPV4_PORTS) != IPV4_PORTS ||
	    rte_rdma_pmd_be16_at(frame + RTE_ETHER_HDR_LEN - RTE_ETHER_TYPE_LEN) !=
		    RTE_ETHER_TYPE_IPV4 ||
	    frame[RTE_ETHER_HDR_LEN] != RTE_IPV4_VHL_DEF)
		return;
	shortcut->start_mask = looks->macs[0];
	shortcut->start = word_at(frame) & shortcut->start_mask;
	shortcut->type_mask = looks->macs[1] | word_at(type_and_length);
	shortcut->type = word_at(frame + 8) & shortcut->type_mask;
	shortcut->toeplitz = &hasher->toeplitz;
	shortcut->entries = entries;
}

/* It may open a shortcut for the frames that are like this one. */
static __rte_noinline struct roce_steering
steer_any(struct roce_worker *worker, const struct roce_rule *rules, struct rte_mbuf *frame,
	  struct shortcut *shortcut)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(frame, const uint8_t *);
	const struct roce_rss_entries *entries;
	const struct roce_rss_hasher *hasher;
	struct roce_steering steering = {0};
	struct rte_rdma_pmd_headers headers;
	const struct roce_rule *rule;
	struct looks looks = {0};
	uint32_t fields;

	if (unlikely(frame->data_len < RTE_ETHER_HDR_LEN))
		return steering;
	headers = rte_rdma_pmd_headers_parse(bytes, frame->data_len);
	if (roce_frame_is_ours(worker, bytes, &headers))
		return steering;
	rule = find_rule(rules, bytes, &headers, &looks);
	if (rule == NULL)
		return steering;
	if (unlikely(roce_frame_may_be_control(&headers)))
		roce_rx_overhear(worker, frame);
	steering.packet_type = (uint16_t)headers.packet_type;
	if (rule->base.conf.wq != NULL) {
		steering.wq = container_of(rule->base.conf.wq, struct roce_wq, base);
		return steering;
	}
	hasher = __atomic_load_n(
		&container_of(rule->base.conf.rss_qp, struct roce_rss_qp, base)->hasher,
		__ATOMIC_ACQUIRE);
	entries = __atomic_load_n(&hasher->table->entries, __ATOMIC_ACQUIRE);
	fields = hasher->fields & headers.rss_fields;
	if (likely(fields != 0)) {
		steering.hash = rte_rdma_pmd_toeplitz_hash(&hasher->toeplitz, &headers, fields);
		steering.hash_flag = RTE_MBUF_F_RX_RSS_HASH;
		open_shortcut(shortcut, bytes, &looks, hasher, entries);
	}
	steering.wq = entries->wqs[steering.hash & entries->mask];
	return steering;
}

/* Returns how many frames could take it. */
static __rte_noinline unsigned int
steer_alike(const struct shortcut *way, struct rte_mbuf *const *frames, unsigned int nb_frames,
	    struct roce_steering *steerings)
{
	const struct shortcut shortcut = *way;
	const uint32_t mask = shortcut.entries->mask;
	unsigned int count = 0;

	for (; count < nb_frames; count++) {
		const uint8_t *bytes = rte_pktmbuf_mtod(frames[count], const uint8_t *);
		const struct rte_ipv4_hdr *ip = (const void *)(bytes + RTE_ETHER_HDR_LEN);
		const struct rte_udp_hdr *udp = (const void *)(ip + 1);
		uint32_t hash;

		if (unlikely(frames[count]->data_len <
				     RTE_ETHER_HDR_LEN + sizeof(*ip) + sizeof(struct rte_tcp_hdr) ||
			     (word_at(bytes) & shortcut.start_mask) != shortcut.start ||
			     (word_at(bytes + 8) & shortcut.type_mask) != shortcut.type ||
			     (ip->fragment_offset &
			      RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)) != 0 ||
			     udp->dst_port == RTE_BE16(ROCE_UDP_PORT) ||
			     plain_ipv4_types[ip->next_proto_id] == 0))
			break;
		/* The ports follow the addresses. */
		hash = rte_rdma_pmd_toeplitz_part(
			shortcut.toeplitz, 0,
			(const uint8_t *)ip + offsetof(struct rte_ipv4_hdr, src_addr), 12);
		steerings[count] = (struct roce_steering){shortcut.entries->wqs[hash & mask], hash,
							  plain_ipv4_types[ip->next_proto_id],
							  RTE_MBUF_F_RX_RSS_HASH};
	}
	return count;
}

void
roce_steer(struct roce_worker *worker, const struct roce_rule *rules,
	   struct rte_mbuf *const *frames, uint16_t nb_frames, struct roce_steering *steerings)
{
	struct shortcut shortcut = {0};

	for (unsigned int i = 0; i < nb_frames;) {
		steerings[i] = steer_any(worker, rules, frames[i], &shortcut);
		i++;
		if (shortcut.entries != NULL)
			i += steer_alike(&shortcut, frames + i, nb_frames - i, steerings + i);
	}
}
