/* SPDX-License-Identifier: BSD-3-Clause */

/* Finds each frame's rule, its hash and its WQ. */

#include "link/ethernet/sort.h"
#include "raw/burst.h"

#define IPV4_PORTS (RTE_RDMA_RSS_IPV4_TCP | RTE_RDMA_RSS_IPV4_UDP)
#define IPV6_PORTS (RTE_RDMA_RSS_IPV6_TCP | RTE_RDMA_RSS_IPV6_UDP)

/* What the rules up to a frame's own have looked at. */
struct looks {
	struct roce_fast_looks ethernet;
	uint32_t flags;
};

static const struct roce_rule *
find_rule(const struct roce_rule *rule, const uint8_t *frame,
	  const struct rte_rdma_pmd_headers *headers, struct looks *looks)
{
	for (; rule != NULL; rule = __atomic_load_n(&rule->next, __ATOMIC_ACQUIRE)) {
		uint64_t macs[2] = {0};

		memcpy(macs, &rule->base.conf.mask, (size_t)2 * RTE_ETHER_ADDR_LEN);
		looks->ethernet.macs[0] |= macs[0];
		looks->ethernet.macs[1] |= macs[1];
		looks->ethernet.vlan |= rule->base.conf.mask.vlan;
		looks->flags |= rule->flags;
		if (rte_rdma_pmd_rule_matches(&rule->base.conf, rule->flags, frame, headers))
			break;
	}
	return rule;
}

static bool
can_be_a_model(const struct rte_rdma_pmd_headers *headers, const struct looks *looks,
	       const struct roce_rss_hasher *hasher)
{
	const bool is_ipv4 = rte_rdma_pmd_is_ipv4(headers);
	const uint32_t ports = is_ipv4 ? IPV4_PORTS : IPV6_PORTS;

	return headers->ports != NULL && (!is_ipv4 || headers->ip[0] == RTE_IPV4_VHL_DEF) &&
	       (looks->flags & RTE_RDMA_PMD_RULE_F_IP) == 0 && (hasher->fields & ports) == ports;
}

static struct roce_wq *
leave_unhashed(struct roce_raw_burst *burst, size_t index, struct roce_wq *wq)
{
	burst->hashes[index] = 0;
	burst->unhashed |= RTE_BIT32(index);
	return wq;
}

/* Returns NULL if the frame is left to the engine. Given a route, it opens that if it can. */
static __rte_always_inline struct roce_wq *
find_wq(const struct roce_rule *rules, struct roce_raw_burst *burst, size_t index,
	struct roce_fast_route *route)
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
	if (route != NULL && can_be_a_model(&headers, &looks, hasher)) {
		roce_fast_match_init(&route->match, bytes, &headers, &looks.ethernet, &hasher->key);
		route->entries = entries;
	}
	return entries->wqs[burst->hashes[index] & entries->mask];
}

static __rte_noinline void
steer_any(const struct roce_rule *rules, struct roce_raw_burst *burst, size_t index,
	  struct roce_fast_route *route)
{
	struct roce_wq *wq = find_wq(rules, burst, index, route);

	burst->wqs[index] = wq;
	burst->taken |= (uint32_t)(wq != NULL) << index;
}

/* Steer those of the frames that the route admits. Returns the others. */
static __rte_always_inline uint32_t
take_route(const struct roce_fast_route *route, struct roce_raw_burst *burst, uint32_t wanted)
{
	struct roce_wq *const *wqs = route->entries->wqs;
	const uint32_t mask = route->entries->mask;
	const uint32_t taken =
		burst->steering->kernel->take(&route->match, burst->bytes, burst->lengths, wanted,
					      burst->hashes, burst->packet_types);
	/* Those before the first gap need no search. */
	const size_t count = (size_t)__builtin_ctzll(~(uint64_t)taken);

#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		burst->wqs[i] = wqs[burst->hashes[i] & mask];
	for (uint32_t left = taken & (taken + 1); left != 0; left &= left - 1)
		burst->wqs[rte_bsf32(left)] = wqs[burst->hashes[rte_bsf32(left)] & mask];
	burst->taken |= taken;
	return wanted ^ taken;
}

/* Close the routes unless they are still right. */
static void
check_path(struct roce_fast_path *path, const struct roce_steering *steering)
{
	const uint64_t version = __atomic_load_n(&steering->version, __ATOMIC_ACQUIRE);

	if (likely(path->version == version))
		return;
	for (unsigned int i = 0; i < ROCE_FAST_ROUTES; i++)
		path->routes[i].entries = NULL;
	path->version = version;
}

/* The open route that admits a frame; or else the spare one, closed. */
static __rte_always_inline struct roce_fast_route *
choose_route(struct roce_fast_path *path, const struct roce_raw_burst *burst, size_t index,
	     unsigned int spare)
{
	for (unsigned int i = 0; i < ROCE_FAST_ROUTES; i++) {
		struct roce_fast_route *route = &path->routes[i];

		if (route->entries != NULL &&
		    roce_fast_match_admits(&route->match, burst->bytes[index],
					   burst->lengths[index]))
			return route;
	}
	path->routes[spare].entries = NULL;
	return &path->routes[spare];
}

void
roce_raw_steer(struct roce_fast_path *path, struct roce_raw_burst *burst)
{
	uint32_t left = RTE_LEN2MASK(burst->nb_frames, uint32_t);
	const struct roce_rule *rules;

	/* The version comes first: a route must not be older than it says. */
	check_path(path, burst->steering);
	rules = __atomic_load_n(&burst->steering->rules, __ATOMIC_ACQUIRE);
	burst->taken = 0;
	burst->unhashed = 0;
	for (unsigned int i = burst->nb_frames; i < ROCE_BURST; i++)
		burst->wqs[i] = NULL;
	/* Each try reads the rest of the burst. */
	for (unsigned int tries = 0; tries < ROCE_FAST_ROUTES && left != 0; tries++) {
		struct roce_fast_route *route = choose_route(path, burst, rte_bsf32(left), tries);

		for (; left != 0 && route->entries == NULL; left &= left - 1)
			steer_any(rules, burst, rte_bsf32(left), route);
		if (left != 0)
			left = take_route(route, burst, left);
	}
	for (; left != 0; left &= left - 1)
		steer_any(rules, burst, rte_bsf32(left), NULL);
}
