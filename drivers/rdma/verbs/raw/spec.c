/* SPDX-License-Identifier: BSD-3-Clause */

/* Writes a match as the specifications of a verbs flow. */

#include "raw/steering.h"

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
			 const struct rte_rdma_flow_conf *conf, uint32_t priority, uint32_t flags)
{
	const struct rte_rdma_flow_fields *value = &conf->value;
	const struct rte_rdma_flow_fields *mask = &conf->mask;
	const bool has_ip = (rte_rdma_pmd_rule_flags(mask) & RTE_RDMA_PMD_RULE_F_IP) != 0;
	struct request request = {
		.attr = {.size = sizeof(request.attr),
			 .priority = priority,
			 .port = dev->port,
			 .flags = flags},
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
