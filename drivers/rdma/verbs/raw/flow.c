/* SPDX-License-Identifier: BSD-3-Clause */

/* Turns a rule into the device's flows. */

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

/* Specifications follow the attributes with no gap. */
struct request {
	struct ibv_flow_attr attr;
	uint8_t specs[2 * sizeof(struct ibv_flow_spec_eth) + sizeof(struct ibv_flow_spec_ipv6) +
		      sizeof(struct ibv_flow_spec_tcp_udp)];
};

static void
add_spec(struct request *request, const void *spec, uint16_t size)
{
	memcpy(&request->specs[request->attr.size - sizeof(request->attr)], spec, size);
	request->attr.size += size;
	request->attr.num_of_specs++;
}

#define ADD_SPEC(request, kind, type, ...) \
	add_spec(request, &(struct kind){type, sizeof(struct kind), __VA_ARGS__}, \
		 sizeof(struct kind))

static struct ibv_flow_eth_filter
ethernet_filter(const struct rte_rdma_flow_fields *fields)
{
	struct ibv_flow_eth_filter filter = {
		.ether_type = rte_cpu_to_be_16(fields->ether_type),
		.vlan_tag = rte_cpu_to_be_16(fields->vlan),
	};

	memcpy(filter.dst_mac, fields->dest_mac, sizeof(filter.dst_mac));
	memcpy(filter.src_mac, fields->source_mac, sizeof(filter.src_mac));
	return filter;
}

static struct ibv_flow_ipv4_ext_filter
ipv4_filter(const struct rte_rdma_flow_fields *fields)
{
	struct ibv_flow_ipv4_ext_filter filter = {.proto = fields->protocol};

	memcpy(&filter.src_ip, &fields->source.bytes[RTE_RDMA_ADDR_IPV4_OFFSET],
	       sizeof(filter.src_ip));
	memcpy(&filter.dst_ip, &fields->dest.bytes[RTE_RDMA_ADDR_IPV4_OFFSET],
	       sizeof(filter.dst_ip));
	return filter;
}

/* In place, as libibverbs passes the padding on to the kernel. */
static void
fill_ipv6_filter(struct ibv_flow_ipv6_filter *filter, const struct rte_rdma_flow_fields *fields)
{
	memcpy(filter->src_ip, &fields->source, sizeof(filter->src_ip));
	memcpy(filter->dst_ip, &fields->dest, sizeof(filter->dst_ip));
	filter->next_hdr = fields->protocol;
}

static void
add_ipv6_spec(struct request *request, const struct rte_rdma_flow_conf *conf)
{
	struct ibv_flow_spec_ipv6 spec;

	memset(&spec, 0, sizeof(spec));
	spec.type = IBV_FLOW_SPEC_IPV6;
	spec.size = sizeof(spec);
	fill_ipv6_filter(&spec.val, &conf->value);
	fill_ipv6_filter(&spec.mask, &conf->mask);
	add_spec(request, &spec, sizeof(spec));
}

static struct ibv_flow_tcp_udp_filter
port_filter(const struct rte_rdma_flow_fields *fields)
{
	return (struct ibv_flow_tcp_udp_filter){
		.dst_port = rte_cpu_to_be_16(fields->dest_port),
		.src_port = rte_cpu_to_be_16(fields->source_port),
	};
}

struct ibv_flow *
verbs_device_flow_create(const struct verbs_dev *dev, struct ibv_qp *qp,
			 const struct rte_rdma_flow_conf *conf, uint32_t priority)
{
	const struct rte_rdma_flow_fields *value = &conf->value;
	const struct rte_rdma_flow_fields *mask = &conf->mask;
	const bool has_ip = (rte_rdma_pmd_rule_flags(mask) & RTE_RDMA_PMD_RULE_F_IP) != 0;
	struct request request = {
		.attr = {.size = sizeof(request.attr), .priority = priority, .port = dev->port},
	};

	/* Linux's mlx5 ignores the priority of a flow whose first specification names a group. */
	if ((value->dest_mac[0] & RTE_ETHER_GROUP_ADDR) != 0)
		ADD_SPEC(&request, ibv_flow_spec_eth, IBV_FLOW_SPEC_ETH);
	ADD_SPEC(&request, ibv_flow_spec_eth, IBV_FLOW_SPEC_ETH, ethernet_filter(value),
		 ethernet_filter(mask));
	if (has_ip && value->ether_type == RTE_ETHER_TYPE_IPV4)
		ADD_SPEC(&request, ibv_flow_spec_ipv4_ext, IBV_FLOW_SPEC_IPV4_EXT,
			 ipv4_filter(value), ipv4_filter(mask));
	else if (has_ip)
		add_ipv6_spec(&request, conf);
	if ((mask->source_port | mask->dest_port) != 0)
		ADD_SPEC(&request, ibv_flow_spec_tcp_udp,
			 value->protocol == IPPROTO_TCP ? IBV_FLOW_SPEC_TCP : IBV_FLOW_SPEC_UDP,
			 port_filter(value), port_filter(mask));
	return ibv_create_flow(qp, &request.attr);
}

/* Narrow a rule to a family. Returns false if they have no frame in common. */
static bool
narrow(struct rte_rdma_flow_conf *conf, const struct verbs_family *family)
{
	if ((family->ether_type & conf->mask.ether_type) != conf->value.ether_type)
		return false;
	conf->value.ether_type = family->ether_type;
	conf->mask.ether_type = UINT16_MAX;
	if (family->protocol == 0)
		return true;
	if ((family->protocol & conf->mask.protocol) != conf->value.protocol)
		return false;
	conf->value.protocol = family->protocol;
	conf->mask.protocol = UINT8_MAX;
	return true;
}

static int
add_flow(struct verbs_flows *flows, const struct verbs_dev *dev, struct ibv_qp *qp,
	 const struct rte_rdma_flow_conf *conf, enum verbs_layer layer)
{
	struct ibv_flow *flow =
		verbs_device_flow_create(dev, qp, conf, conf->priority * VERBS_NB_LAYERS + layer);

	if (flow == NULL)
		return verbs_fail(dev, "create a flow rule", errno);
	flows->flows[flows->count++] = flow;
	return 0;
}

/* Narrow flows are made first and destroyed last, so a wide one never takes their frames. */
int
verbs_flows_create(struct verbs_flows *flows, const struct rte_rdma_flow *rule,
		   const struct verbs_targets *targets)
{
	const struct verbs_dev *dev = verbs_dev_of(rule->dev);

	for (enum verbs_layer layer = VERBS_LAYER_TRANSPORT; layer <= VERBS_LAYER_IP; layer++) {
		for (unsigned int i = 0; i < VERBS_NB_FAMILIES; i++) {
			const struct verbs_family *family = &verbs_families[i];
			struct rte_rdma_flow_conf conf = rule->conf;
			int ret;

			if ((family->protocol == 0) != (layer == VERBS_LAYER_IP) ||
			    targets->hashing[i] == NULL || !narrow(&conf, family))
				continue;
			ret = add_flow(flows, dev, targets->hashing[i], &conf, layer);
			/* A rule that lies within the family has no frames left. */
			if (ret != 0 || (conf.mask.ether_type == rule->conf.mask.ether_type &&
					 conf.mask.protocol == rule->conf.mask.protocol))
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
	int ret;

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
	while (*link != rule)
		link = &(*link)->next;
	__atomic_store_n(link, rule->next, __ATOMIC_RELEASE);
}
