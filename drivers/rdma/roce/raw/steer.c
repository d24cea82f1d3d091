/* SPDX-License-Identifier: BSD-3-Clause */

/* Finds each frame's rule, its hash and its WQ. */

#include "link/ethernet/sort.h"
#include "raw/burst.h"

#define IPV4_PORTS (RTE_RDMA_RSS_IPV4_TCP | RTE_RDMA_RSS_IPV4_UDP)
/* The first model may be a stray, such as a broadcast. Each try reads the rest of the burst. */
#define PATHS_PER_BURST 2U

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

static bool
can_be_a_model(const uint8_t *frame, const struct rte_rdma_pmd_headers *headers,
	       const struct looks *looks, const struct roce_rss_hasher *hasher)
{
	return headers->ip == frame + RTE_ETHER_HDR_LEN && headers->ip[0] == RTE_IPV4_VHL_DEF &&
	       headers->ports != NULL && (looks->flags & RTE_RDMA_PMD_RULE_F_IP) == 0 &&
	       (hasher->fields & IPV4_PORTS) == IPV4_PORTS;
}

static struct roce_wq *
leave_unhashed(struct roce_raw_burst *burst, size_t index, struct roce_wq *wq)
{
	burst->hashes[index] = 0;
	burst->unhashed |= RTE_BIT32(index);
	return wq;
}

/* Returns NULL if the frame is left to the engine. Given a fast path, it opens that if it can. */
static __rte_always_inline struct roce_wq *
find_wq(const struct roce_rule *rules, struct roce_raw_burst *burst, size_t index,
	struct roce_fast_path *path)
{
	struct rte_mbuf *frame = burst->frames[index];
	const uint8_t *bytes = rte_pktmbuf_mtod(frame, const uint8_t *);
	const struct roce_rss_entries *entries;
	const struct roce_rss_hasher *hasher;
	struct rte_rdma_pmd_headers headers;
	const struct roce_rule *rule;
	struct looks looks = {0};
	uint32_t fields;

	if (unlikely(frame->data_len < RTE_ETHER_HDR_LEN))
		return NULL;
	headers = rte_rdma_pmd_headers_parse(bytes, frame->data_len);
	if (roce_frame_is_ours(burst->link->base.station, bytes, &headers))
		return NULL;
	rule = find_rule(rules, bytes, &headers, &looks);
	if (rule == NULL)
		return NULL;
	if (unlikely(roce_frame_may_be_control(&headers)))
		roce_ethernet_overhear(burst->link, frame);
	burst->packet_types[index] = headers.packet_type;
	if (rule->base.conf.wq != NULL)
		return leave_unhashed(burst, index,
				      container_of(rule->base.conf.wq, struct roce_wq, base));
	hasher = __atomic_load_n(
		&container_of(rule->base.conf.rss_qp, struct roce_rss_qp, base)->hasher,
		__ATOMIC_ACQUIRE);
	entries = __atomic_load_n(&hasher->table->entries, __ATOMIC_ACQUIRE);
	fields = hasher->fields & headers.rss_fields;
	if (unlikely(fields == 0))
		return leave_unhashed(burst, index, entries->wqs[0]);
	burst->hashes[index] = rte_rdma_pmd_toeplitz_hash(&hasher->key.toeplitz, &headers, fields);
	if (path != NULL && can_be_a_model(bytes, &headers, &looks, hasher)) {
		roce_fast_match_init(&path->match, bytes, looks.macs, &hasher->key);
		path->entries = entries;
	}
	return entries->wqs[burst->hashes[index] & entries->mask];
}

static __rte_noinline void
steer_any(const struct roce_rule *rules, struct roce_raw_burst *burst, size_t index,
	  struct roce_fast_path *path)
{
	struct roce_wq *wq = find_wq(rules, burst, index, path);

	burst->wqs[index] = wq;
	burst->taken |= (uint32_t)(wq != NULL) << index;
}

/* Steer from `first` up to the last frame that the fast path admits. Returns the next frame's
 * index. */
static __rte_always_inline unsigned int
take_fast_path(const struct roce_fast_path *path, const struct roce_rule *rules,
	       struct roce_raw_burst *burst, unsigned int first)
{
	struct roce_wq *const *wqs = path->entries->wqs;
	const uint32_t mask = path->entries->mask;
	const uint32_t taken = burst->steering->kernel->take(
		&path->match, burst->bytes + first, burst->nb_frames - first, burst->hashes + first,
		burst->packet_types + first);
	const unsigned int count = (unsigned int)rte_fls_u32(taken);

	if (count == 0)
		return first;
#pragma GCC unroll 4
	for (size_t i = first; i < (size_t)first + count; i++)
		burst->wqs[i] = wqs[burst->hashes[i] & mask];
	burst->taken |= taken << first;
	for (uint32_t left = RTE_LEN2MASK(count, uint32_t) ^ taken; left != 0; left &= left - 1)
		steer_any(rules, burst, first + rte_bsf32(left), NULL);
	return first + count;
}

/* Close the fast path unless it is still right, and likely to suit the burst. */
static void
check_path(struct roce_fast_path *path, const struct roce_steering *steering,
	   const uint8_t *first_frame)
{
	const uint64_t version = __atomic_load_n(&steering->version, __ATOMIC_ACQUIRE);

	if (path->version != version || !roce_fast_match_admits(&path->match, first_frame))
		path->entries = NULL;
	path->version = version;
}

void
roce_raw_steer(struct roce_fast_path *path, struct roce_raw_burst *burst)
{
	const struct roce_rule *rules;
	unsigned int done = 0;

	/* The version comes first: a fast path must not be older than it says. */
	check_path(path, burst->steering, burst->bytes[0]);
	rules = __atomic_load_n(&burst->steering->rules, __ATOMIC_ACQUIRE);
	burst->taken = 0;
	burst->unhashed = 0;
	for (unsigned int i = burst->nb_frames; i < ROCE_BURST; i++)
		burst->wqs[i] = NULL;
	for (unsigned int tries = 0; tries < PATHS_PER_BURST && done < burst->nb_frames; tries++) {
		if (tries != 0)
			path->entries = NULL;
		while (done < burst->nb_frames && path->entries == NULL)
			steer_any(rules, burst, done++, path);
		if (done < burst->nb_frames)
			done = take_fast_path(path, rules, burst, done);
	}
	while (done < burst->nb_frames)
		steer_any(rules, burst, done++, NULL);
}
