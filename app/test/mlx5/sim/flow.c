/* SPDX-License-Identifier: BSD-3-Clause */

/* The flows of plain verbs, as Linux's mlx5 driver reads them. */

#include "flow.h"

#define MAX_SPECS 10

#define TAKE(field, name) \
	do { \
		memcpy(&match->value.field, &spec->val.name, sizeof(spec->val.name)); \
		memcpy(&match->mask.field, &spec->mask.name, sizeof(spec->mask.name)); \
	} while (0)

/* These return an errno. A later specification overwrites an earlier one. */

static int
take_protocol(struct match *match, uint8_t value, uint8_t mask)
{
	if (mask == 0)
		return 0;
	if (match->mask.protocol != 0 &&
	    (match->mask.protocol != mask || match->value.protocol != value))
		return REFUSE(EINVAL, BAD_REQUEST, "a flow names two protocols");
	match->value.protocol = value;
	match->mask.protocol = mask;
	return 0;
}

static int
take_ethernet(struct match *match, const struct ib_uverbs_flow_spec_eth *spec)
{
	TAKE(dest_mac, dst_mac);
	TAKE(source_mac, src_mac);
	TAKE(ether_type, ether_type);
	if (spec->mask.vlan_tag != 0) {
		TAKE(tag, vlan_tag);
		match->value.has_customer_tag = match->mask.has_customer_tag = 1;
	}
	return 0;
}

static int
take_ipv4(struct match *match, const struct ib_uverbs_flow_spec_ipv4 *spec)
{
	if ((spec->mask.ttl | spec->mask.flags) != 0)
		return EOPNOTSUPP;
	match->value.ip_version = 4;
	match->mask.ip_version = UINT8_MAX;
	TAKE(source, src_ip);
	TAKE(dest, dst_ip);
	TAKE(traffic_class, tos);
	return take_protocol(match, spec->val.proto, spec->mask.proto);
}

static int
take_ipv6(struct match *match, const struct ib_uverbs_flow_spec_ipv6 *spec)
{
	if ((spec->mask.flow_label | spec->mask.hop_limit | spec->mask.reserved) != 0)
		return EOPNOTSUPP;
	match->value.ip_version = 6;
	match->mask.ip_version = UINT8_MAX;
	TAKE(source, src_ip);
	TAKE(dest, dst_ip);
	TAKE(traffic_class, traffic_class);
	return take_protocol(match, spec->val.next_hdr, spec->mask.next_hdr);
}

static int
take_ports(struct match *match, const struct ib_uverbs_flow_spec_tcp_udp *spec)
{
	TAKE(source_port, src_port);
	TAKE(dest_port, dst_port);
	return take_protocol(match, spec->type == IBV_FLOW_SPEC_TCP ? IPPROTO_TCP : IPPROTO_UDP,
			     UINT8_MAX);
}

union spec {
	struct {
		uint32_t type;
		uint16_t size;
	};
	struct ib_uverbs_flow_spec_eth ethernet;
	struct ib_uverbs_flow_spec_ipv4 ipv4;
	struct ib_uverbs_flow_spec_ipv6 ipv6;
	struct ib_uverbs_flow_spec_tcp_udp ports;
};

static int
take_spec(struct match *match, const union spec *spec)
{
	switch (spec->type) {
	case IBV_FLOW_SPEC_ETH:
		return spec->size == sizeof(spec->ethernet) ?
			       take_ethernet(match, &spec->ethernet) :
			       EINVAL;
	case IBV_FLOW_SPEC_IPV4:
		return spec->size == sizeof(spec->ipv4) ? take_ipv4(match, &spec->ipv4) : EINVAL;
	case IBV_FLOW_SPEC_IPV6:
		return spec->size == sizeof(spec->ipv6) ? take_ipv6(match, &spec->ipv6) : EINVAL;
	case IBV_FLOW_SPEC_TCP:
	case IBV_FLOW_SPEC_UDP:
		return spec->size == sizeof(spec->ports) ? take_ports(match, &spec->ports) : EINVAL;
	default:
		return EOPNOTSUPP;
	}
}

static bool
names_group(const union spec *spec)
{
	if (spec->type == IBV_FLOW_SPEC_IPV4)
		return IN_MULTICAST(be32toh(spec->ipv4.val.dst_ip));
	return spec->type == IBV_FLOW_SPEC_ETH &&
	       (spec->ethernet.val.dst_mac[0] & spec->ethernet.mask.dst_mac[0] & 1) != 0;
}

static int
check_match(const struct match *match)
{
	unsigned int type_mask = match->mask.ether_type[0] << 8 | match->mask.ether_type[1];
	unsigned int type = match->value.ether_type[0] << 8 | match->value.ether_type[1];

	if (type_mask != 0 && match->value.ip_version != 0 &&
	    (type_mask != UINT16_MAX ||
	     type != (match->value.ip_version == 4 ? ETHERTYPE_IP : ETHERTYPE_IPV6)))
		return REFUSE(EINVAL, BAD_REQUEST, "a flow's EtherType is not that of its IP");
	return 0;
}

static int
take_specs(const struct ib_uverbs_flow_attr *attr, struct match *match, bool *is_for_group)
{
	size_t offset = 0;

	for (unsigned int i = 0; i < attr->num_of_specs; i++) {
		union spec spec = {0};
		int error;

		memcpy(&spec, (const uint8_t *)(attr + 1) + offset,
		       MIN(sizeof(spec), attr->size - offset));
		error = spec.size <= attr->size - offset ? take_spec(match, &spec) : EINVAL;
		if (error != 0)
			return error;
		*is_for_group |= i == 0 && names_group(&spec);
		offset += spec.size;
	}
	return offset == attr->size ? check_match(match) : EINVAL;
}

static struct object *
find_target(const struct context *context, uint32_t handle)
{
	struct qp *qp = object_find(context, OBJECT_QP, handle);

	if (qp == NULL)
		return object_find(context, OBJECT_RSS_QP, handle);
	return qp->type == IBV_QPT_RAW_PACKET && qp->rq.nb_wqes != 0 ? &qp->base : NULL;
}

int
flow_create(const struct command *command)
{
	const struct ib_uverbs_create_flow *request = command->in;
	const struct ib_uverbs_flow_attr *attr = &request->flow_attr;
	struct ib_uverbs_create_flow_resp *response = command->out;
	struct flow_request flow = {
		.action = attr->flags == IBV_FLOW_ATTR_FLAGS_DONT_TRAP ? FLOW_COPY : FLOW_TAKE,
		.priority = attr->priority,
		.used = find_target(command->context, request->qp_handle),
	};
	int error;

	if (sim.raw.lacks_net_raw)
		return EPERM;
	if (attr->type != IBV_FLOW_ATTR_NORMAL ||
	    (attr->flags & ~(uint32_t)IBV_FLOW_ATTR_FLAGS_DONT_TRAP) != 0)
		return EOPNOTSUPP;
	if (flow.used == NULL || attr->port > PORT_NUM || attr->num_of_specs > MAX_SPECS ||
	    attr->size > command->in_size - sizeof(*request))
		return EINVAL;
	error = take_specs(attr, &flow.match, &flow.names_group);
	return error != 0 ? error : flow_add(command->context, &flow, &response->flow_handle);
}

int
flow_destroy(const struct command *command)
{
	const struct ib_uverbs_destroy_flow *request = command->in;

	return object_destroy(command->context, OBJECT_FLOW, request->flow_handle, NULL);
}
