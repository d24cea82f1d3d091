/* SPDX-License-Identifier: BSD-3-Clause */

/* Turns an rte_flow pattern into a rule's fields. */

#include <netinet/in.h>
#include <string.h>

#include "net_rdma.h"

union any_item {
	struct rte_flow_item_eth eth;
	struct rte_flow_item_vlan vlan;
	struct rte_flow_item_ipv4 ipv4;
	struct rte_flow_item_ipv6 ipv6;
	struct rte_flow_item_udp udp;
	struct rte_flow_item_tcp tcp;
};

enum layer {
	LAYER_NONE,
	LAYER_ETHERNET,
	LAYER_VLAN,
	LAYER_IP,
	LAYER_TRANSPORT,
};

/* Moves what it knows from an item's spec or mask to the fields, and leaves zero there. */
typedef void (*take_t)(union any_item *item, struct rte_rdma_flow_fields *fields);

struct kind {
	enum rte_flow_item_type type;
	enum layer layer;
	uint16_t number; /* By which the layer below announces it. */
	size_t size;
	const void *default_mask;
	take_t take;
};

static void
move(void *to, void *from, size_t size)
{
	memcpy(to, from, size);
	memset(from, 0, size);
}

static uint16_t
move_be16(void *from)
{
	rte_be16_t value;

	move(&value, from, sizeof(value));
	return rte_be_to_cpu_16(value);
}

static void
take_eth(union any_item *item, struct rte_rdma_flow_fields *fields)
{
	move(fields->dest_mac, &item->eth.hdr.dst_addr, sizeof(fields->dest_mac));
	move(fields->source_mac, &item->eth.hdr.src_addr, sizeof(fields->source_mac));
	fields->ether_type = move_be16(&item->eth.hdr.ether_type);
}

static void
take_vlan(union any_item *item, struct rte_rdma_flow_fields *fields)
{
	fields->vlan = rte_be_to_cpu_16(item->vlan.hdr.vlan_tci) & RTE_ETHER_MAX_VLAN_ID;
	item->vlan.hdr.vlan_tci &= (rte_be16_t)~RTE_BE16(RTE_ETHER_MAX_VLAN_ID);
	fields->ether_type = move_be16(&item->vlan.hdr.eth_proto);
}

static void
take_ipv4(union any_item *item, struct rte_rdma_flow_fields *fields)
{
	move(fields->source.bytes + RTE_RDMA_ADDR_IPV4_OFFSET, &item->ipv4.hdr.src_addr,
	     sizeof(rte_be32_t));
	move(fields->dest.bytes + RTE_RDMA_ADDR_IPV4_OFFSET, &item->ipv4.hdr.dst_addr,
	     sizeof(rte_be32_t));
	move(&fields->protocol, &item->ipv4.hdr.next_proto_id, sizeof(fields->protocol));
}

static void
take_ipv6(union any_item *item, struct rte_rdma_flow_fields *fields)
{
	move(&fields->source, &item->ipv6.hdr.src_addr, sizeof(fields->source));
	move(&fields->dest, &item->ipv6.hdr.dst_addr, sizeof(fields->dest));
	move(&fields->protocol, &item->ipv6.hdr.proto, sizeof(fields->protocol));
}

/* TCP's lie where UDP's do. */
static void
take_ports(union any_item *item, struct rte_rdma_flow_fields *fields)
{
	fields->source_port = move_be16(&item->udp.hdr.src_port);
	fields->dest_port = move_be16(&item->udp.hdr.dst_port);
}

#define ITEM(name) sizeof(struct rte_flow_item_##name), &rte_flow_item_##name##_mask

static const struct kind KINDS[] = {
	{RTE_FLOW_ITEM_TYPE_ETH, LAYER_ETHERNET, 0, ITEM(eth), take_eth},
	{RTE_FLOW_ITEM_TYPE_VLAN, LAYER_VLAN, RTE_ETHER_TYPE_VLAN, ITEM(vlan), take_vlan},
	{RTE_FLOW_ITEM_TYPE_IPV4, LAYER_IP, RTE_ETHER_TYPE_IPV4, ITEM(ipv4), take_ipv4},
	{RTE_FLOW_ITEM_TYPE_IPV6, LAYER_IP, RTE_ETHER_TYPE_IPV6, ITEM(ipv6), take_ipv6},
	{RTE_FLOW_ITEM_TYPE_UDP, LAYER_TRANSPORT, IPPROTO_UDP, ITEM(udp), take_ports},
	{RTE_FLOW_ITEM_TYPE_TCP, LAYER_TRANSPORT, IPPROTO_TCP, ITEM(tcp), take_ports},
};

static const struct kind *
kind_of(const struct rte_flow_item *item)
{
	for (size_t i = 0; i < RTE_DIM(KINDS); i++)
		if (KINDS[i].type == item->type)
			return &KINDS[i];
	return NULL;
}

/* Have the layer below announce this one. Returns false if it asks for another. */
static bool
announce(const struct kind *kind, struct rte_rdma_flow_conf *conf)
{
	bool agrees;

	if (kind->layer == LAYER_TRANSPORT) {
		agrees = (kind->number & conf->mask.protocol) == conf->value.protocol;
		conf->value.protocol = (uint8_t)kind->number;
		conf->mask.protocol = UINT8_MAX;
	} else {
		agrees = (kind->number & conf->mask.ether_type) == conf->value.ether_type;
		conf->value.ether_type = kind->number;
		conf->mask.ether_type = UINT16_MAX;
	}
	return agrees;
}

static bool
is_zero(const union any_item *item)
{
	const uint8_t *bytes = (const uint8_t *)item;

	return bytes[0] == 0 && memcmp(bytes, bytes + 1, sizeof(*item) - 1) == 0;
}

static void
read_masked(union any_item *to, const void *from, const union any_item *mask, size_t size)
{
	memset(to, 0, sizeof(*to));
	for (size_t i = 0; from != NULL && i < size; i++)
		((uint8_t *)to)[i] = ((const uint8_t *)from)[i] & ((const uint8_t *)mask)[i];
}

/* Returns what is not supported, or NULL. `tagged` is set if the item demands a VLAN tag. */
static const char *
take_item(const struct rte_flow_item *item, const struct kind *kind,
	  struct rte_rdma_flow_conf *conf, bool *tagged)
{
	union any_item spec, last, mask;

	memset(&mask, 0, sizeof(mask));
	if (item->spec != NULL)
		memcpy(&mask, item->mask != NULL ? item->mask : kind->default_mask, kind->size);
	read_masked(&spec, item->spec, &mask, kind->size);
	read_masked(&last, item->last, &mask, kind->size);
	if (!is_zero(&last) && memcmp((uint8_t *)&last, (uint8_t *)&spec, kind->size) != 0)
		return "ranges are not supported";
	if (kind->layer == LAYER_ETHERNET && spec.eth.has_vlan != 0) {
		*tagged = true;
		mask.eth.has_vlan = 0;
	}
	kind->take(&spec, &conf->value);
	kind->take(&mask, &conf->mask);
	if (!is_zero(&mask))
		return "only addresses, VLAN IDs, EtherTypes, protocols and ports can be matched";
	*tagged |= kind->layer == LAYER_VLAN;
	return NULL;
}

static int
refuse(struct rte_flow_error *error, int code, const struct rte_flow_item *item, const char *reason)
{
	return rte_flow_error_set(error, code, RTE_FLOW_ERROR_TYPE_ITEM, item, reason);
}

int
net_rdma_pattern_parse(const struct rte_flow_item *items, struct rte_rdma_flow_conf *conf,
		       struct rte_flow_error *error)
{
	const struct rte_flow_item *item;
	enum layer reached = LAYER_NONE;
	bool tagged = false;

	for (item = items; item->type != RTE_FLOW_ITEM_TYPE_END; item++) {
		const struct kind *kind = kind_of(item);
		const char *fault;

		if (item->type == RTE_FLOW_ITEM_TYPE_VOID)
			continue;
		if (kind == NULL || kind->layer <= reached ||
		    (kind->layer == LAYER_TRANSPORT && reached != LAYER_IP))
			return refuse(error, ENOTSUP, item,
				      "the pattern must be [eth] [vlan] [ipv4|ipv6 [udp|tcp]]");
		if (!announce(kind, conf))
			return refuse(error, EINVAL, item,
				      "the item before asks for another protocol");
		fault = take_item(item, kind, conf, &tagged);
		if (fault != NULL)
			return refuse(error, ENOTSUP, item, fault);
		reached = kind->layer;
	}
	/* A rule sees the EtherType that follows the tags, and a tag only by its ID. */
	if ((tagged && conf->mask.vlan == 0) || conf->value.ether_type == RTE_ETHER_TYPE_VLAN ||
	    conf->value.ether_type == RTE_ETHER_TYPE_QINQ)
		return refuse(error, ENOTSUP, item, "a tag can be matched only by bits of its ID");
	return 0;
}
