/* SPDX-License-Identifier: BSD-3-Clause */

/* Turns a rule into the device's flows. */

#include <limits.h>

#include <rte_bitops.h>

#include "raw/steering.h"

#define IPV4_ADDRESSES (IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4)
#define IPV6_ADDRESSES (IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6)
#define TCP_PORTS (IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP)
#define UDP_PORTS (IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP)

const struct verbs_family verbs_families[VERBS_NB_FAMILIES] = {
	{RTE_ETHER_TYPE_IPV4, 0, IPV4_ADDRESSES},
	{RTE_ETHER_TYPE_IPV4, IPPROTO_TCP, IPV4_ADDRESSES | TCP_PORTS},
	{RTE_ETHER_TYPE_IPV4, IPPROTO_UDP, IPV4_ADDRESSES | UDP_PORTS},
	{RTE_ETHER_TYPE_IPV6, 0, IPV6_ADDRESSES},
	{RTE_ETHER_TYPE_IPV6, IPPROTO_TCP, IPV6_ADDRESSES | TCP_PORTS},
	{RTE_ETHER_TYPE_IPV6, IPPROTO_UDP, IPV6_ADDRESSES | UDP_PORTS},
};

/* Narrow a rule to a family. Returns false if they have no frame in common. */
static bool
narrow(struct rte_rdma_flow_conf *conf, const struct verbs_family *family)
{
	const struct rte_rdma_flow_conf frames = {
		.value = {.ether_type = family->ether_type, .protocol = family->protocol},
		.mask = {.ether_type = UINT16_MAX,
			 .protocol = family->protocol != 0 ? UINT8_MAX : 0},
	};

	return verbs_match_narrow(conf, &frames);
}

static bool
is_same_match(const struct rte_rdma_flow_conf *one, const struct rte_rdma_flow_conf *other)
{
	return one->priority == other->priority &&
	       memcmp(&one->value, &other->value, sizeof(one->value)) == 0 &&
	       memcmp(&one->mask, &other->mask, sizeof(one->mask)) == 0;
}

/* The first that neither the rule's live flows have, nor those of an equal rule. */
static uint32_t
free_spelling(const struct rte_rdma_flow *base)
{
	uint32_t used = 0;

	for (const struct verbs_rule *rule = verbs_dev_of(base->dev)->rules; rule != NULL;
	     rule = rule->next)
		if (is_same_match(&rule->base.conf, &base->conf))
			used |= (uint32_t)(rule->live.count != 0) << rule->live.spelling |
				(uint32_t)(rule->staged.count != 0) << rule->staged.spelling;
	return used != UINT32_MAX ? rte_bsf32(~used) : 0;
}

/*
 * Spelling n splits a match in two, by the nth bit of the source MAC address that it ignores. If it
 * ignores too few, it lets go of the group bit, which no frame's source has. Returns how many.
 */
static unsigned int
spell(struct rte_rdma_flow_conf parts[2], uint32_t spelling)
{
	if (spelling == 0)
		return 1;
	for (unsigned int position = 0; position < RTE_ETHER_ADDR_LEN * CHAR_BIT; position++) {
		const unsigned int byte = position / CHAR_BIT;
		const uint8_t bit = (uint8_t)(1U << position % CHAR_BIT);

		if ((parts[0].mask.source_mac[byte] & bit) != 0 || --spelling != 0)
			continue;
		parts[0].mask.source_mac[byte] |= bit;
		parts[1] = parts[0];
		parts[1].value.source_mac[byte] |= bit;
		return 2;
	}
	parts[0].mask.source_mac[0] &= ~RTE_ETHER_GROUP_ADDR;
	parts[0].value.source_mac[0] &= ~RTE_ETHER_GROUP_ADDR;
	return 1;
}

static int
add_flow(struct verbs_flows *flows, const struct verbs_dev *dev, struct ibv_qp *qp,
	 const struct rte_rdma_flow_conf *conf, enum verbs_layer layer)
{
	const uint32_t flags = layer == VERBS_LAYER_KERNEL ? IBV_FLOW_ATTR_FLAGS_DONT_TRAP : 0;
	struct rte_rdma_flow_conf parts[2] = {*conf};
	const unsigned int nb_parts = spell(parts, flows->spelling);

	for (unsigned int i = 0; i < nb_parts; i++) {
		struct ibv_flow *flow = verbs_device_flow_create(
			dev, qp, &parts[i], conf->priority * VERBS_NB_LAYERS + layer, flags);

		if (flow == NULL)
			return verbs_fail(dev, "create a flow rule", errno);
		flows->flows[flows->count++] = flow;
	}
	return 0;
}

/* Of the kinds that are shared, only ICMPv6 is IP, and it has no ports to hash. */
static int
add_copies(struct verbs_flows *flows, const struct rte_rdma_flow *rule,
	   const struct verbs_targets *targets)
{
	struct ibv_qp *of_ipv6 = targets->hashing[rte_bsf32(RTE_RDMA_RSS_IPV6)];
	int ret = 0;

	for (unsigned int i = 0; ret == 0 && i < VERBS_NB_SHARED_KINDS; i++) {
		struct rte_rdma_flow_conf conf = rule->conf;
		bool is_hashed;

		if (!verbs_match_narrow(&conf, &verbs_shared_kinds[i]))
			continue;
		is_hashed = conf.value.ether_type == RTE_ETHER_TYPE_IPV6 && of_ipv6 != NULL;
		ret = add_flow(flows, verbs_dev_of(rule->dev), is_hashed ? of_ipv6 : targets->rest,
			       &conf, VERBS_LAYER_KERNEL);
	}
	return ret;
}

/* Narrow flows are made first and destroyed last, so a wide one never takes their frames. */
int
verbs_flows_create(struct verbs_flows *flows, const struct rte_rdma_flow *rule,
		   const struct verbs_targets *targets)
{
	const struct verbs_dev *dev = verbs_dev_of(rule->dev);
	int ret;

	flows->spelling = free_spelling(rule);
	ret = verbs_rule_spares_kernel(&rule->conf) ? add_copies(flows, rule, targets) : 0;
	if (ret != 0)
		return ret;
	for (enum verbs_layer layer = VERBS_LAYER_TRANSPORT; layer <= VERBS_LAYER_IP; layer++) {
		for (unsigned int i = 0; i < VERBS_NB_FAMILIES; i++) {
			const struct verbs_family *family = &verbs_families[i];
			struct rte_rdma_flow_conf conf = rule->conf;

			if ((family->protocol == 0) != (layer == VERBS_LAYER_IP) ||
			    targets->hashing[i] == NULL || !narrow(&conf, family))
				continue;
			ret = add_flow(flows, dev, targets->hashing[i], &conf, layer);
			/* A rule that lies within the family has no frames left. */
			if (ret != 0 || is_same_match(&conf, &rule->conf))
				return ret;
		}
	}
	return add_flow(flows, dev, targets->rest, &rule->conf, VERBS_LAYER_ETHERNET);
}

void
verbs_flows_destroy(struct verbs_flows *flows)
{
	while (flows->count != 0)
		ibv_destroy_flow(flows->flows[--flows->count]);
}

/* A rule is in the list for as long as it has flows. The releases pair with hash.c. */
int
verbs_rule_create(struct rte_rdma_flow *base)
{
	struct verbs_rule **link = &verbs_dev_of(base->dev)->rules;
	struct verbs_rule *rule = verbs_rule_of(base);
	struct verbs_targets targets = {0};
	int ret = verbs_guest_enter(&rule->guest, base,
				    base->conf.priority * VERBS_NB_LAYERS + VERBS_LAYER_KERNEL);

	if (ret != 0)
		return ret;
	if (base->conf.wq != NULL)
		targets.rest = verbs_wq_of(base->conf.wq)->own_qp;
	else
		targets = verbs_rss_qp_of(base->conf.rss_qp)->live;
	while (*link != NULL && (*link)->base.conf.priority <= base->conf.priority)
		link = &(*link)->next;
	rule->flags = rte_rdma_pmd_rule_flags(&base->conf.mask);
	rule->next = *link;
	__atomic_store_n(link, rule, __ATOMIC_RELEASE);
	ret = verbs_flows_create(&rule->live, base, &targets);
	if (ret != 0) {
		verbs_rule_destroy(base);
		rte_rdma_pmd_synchronize(base->dev);
	}
	return ret;
}

void
verbs_rule_destroy(struct rte_rdma_flow *base)
{
	struct verbs_rule **link = &verbs_dev_of(base->dev)->rules;
	struct verbs_rule *rule = verbs_rule_of(base);

	verbs_flows_destroy(&rule->live);
	verbs_guest_leave(&rule->guest);
	while (*link != rule)
		link = &(*link)->next;
	__atomic_store_n(link, rule->next, __ATOMIC_RELEASE);
}
