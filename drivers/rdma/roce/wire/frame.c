/* SPDX-License-Identifier: BSD-3-Clause */

/* Reads and writes the headers around a packet, and seals a frame. */

#include <netinet/in.h>

#include <rte_branch_prediction.h>
#include <rte_ether.h>
#include <rte_ip.h>

#include "wire/codec.h"

#define ETHER_TYPE_OFFSET 12
#define VLAN_ID_MASK 0x0fff
#define VLAN_PRIORITY_SHIFT 13
#define IPV4_PLAIN 0x45 /* Version 4, no options. */

static const uint8_t ipv4_mapped[RTE_RDMA_ADDR_IPV4_OFFSET] = {[10] = 0xff, [11] = 0xff};

static uint16_t
fold(uint64_t sum)
{
	sum = (sum & UINT32_MAX) + (sum >> 32);
	sum = (sum & UINT16_MAX) + (sum >> 16);
	sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)((sum & UINT16_MAX) + (sum >> 16));
}

/* A word at a time, which rte_raw_cksum() does not do. */
static uint16_t
ipv4_header_sum(const uint8_t *ip, uint32_t header_length)
{
	uint64_t sum = 0;

	for (uint32_t at = 0; at < header_length; at += 4)
		sum += roce_get32(ip + at);
	return fold(sum);
}

static __rte_always_inline enum roce_frame_kind
parse_udp(const uint8_t *udp, uint32_t length, struct roce_frame *frame)
{
	if (unlikely(length < ROCE_UDP_SIZE))
		return ROCE_FRAME_TRUNCATED;
	if (unlikely(roce_get16(udp + ROCE_UDP_DEST_PORT) != ROCE_UDP_PORT))
		return ROCE_FRAME_OTHER;
	if (unlikely(roce_get16(udp + ROCE_UDP_LENGTH) != length))
		return ROCE_FRAME_BAD_IP;
	/* The UDP checksum is ignored, as Annex A17.3.2 has it: the ICRC covers the same bytes. */
	frame->payload = udp + ROCE_UDP_SIZE;
	frame->payload_length = length - ROCE_UDP_SIZE;
	return ROCE_FRAME_ROCE;
}

/* Packets with options, and fragments. RoCE allows neither (Annex A17.3.1.1). */
static enum roce_frame_kind
classify_odd_ipv4(const uint8_t *ip, uint32_t total)
{
	uint32_t header_length = (ip[0] & RTE_IPV4_HDR_IHL_MASK) * RTE_IPV4_IHL_MULTIPLIER;

	if (ip[0] >> 4 != 4 || header_length < ROCE_IPV4_SIZE || header_length > total)
		return ROCE_FRAME_BAD_IP;
	if (ip[ROCE_IPV4_FIELD(next_proto_id)] == IPPROTO_UDP &&
	    (roce_get16(ip + ROCE_IPV4_FIELD(fragment_offset)) & RTE_IPV4_HDR_OFFSET_MASK) == 0 &&
	    total >= header_length + ROCE_UDP_SIZE &&
	    roce_get16(ip + header_length + ROCE_UDP_DEST_PORT) == ROCE_UDP_PORT)
		return ROCE_FRAME_BAD_IP;
	return ROCE_FRAME_OTHER;
}

static enum roce_frame_kind
parse_ipv4(const uint8_t *ip, uint32_t length, struct roce_frame *frame)
{
	const uint16_t fragment_bits = RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK;
	uint32_t total;

	if (unlikely(length < ROCE_IPV4_SIZE))
		return ROCE_FRAME_TRUNCATED;
	total = roce_get16(ip + ROCE_IPV4_FIELD(total_length));
	if (unlikely(total > length))
		return ROCE_FRAME_TRUNCATED;
	if (unlikely(ip[0] != IPV4_PLAIN || total < ROCE_IPV4_SIZE ||
		     (roce_get16(ip + ROCE_IPV4_FIELD(fragment_offset)) & fragment_bits) != 0))
		return classify_odd_ipv4(ip, total);
	if (unlikely(ipv4_header_sum(ip, ROCE_IPV4_SIZE) != UINT16_MAX))
		return ROCE_FRAME_BAD_IP;
	if (likely(ip[ROCE_IPV4_FIELD(next_proto_id)] == IPPROTO_UDP))
		return parse_udp(ip + ROCE_IPV4_SIZE, total - ROCE_IPV4_SIZE, frame);
	frame->payload = ip + ROCE_IPV4_SIZE;
	frame->payload_length = total - ROCE_IPV4_SIZE;
	return ip[ROCE_IPV4_FIELD(next_proto_id)] == IPPROTO_ICMP ? ROCE_FRAME_ICMP :
								    ROCE_FRAME_OTHER;
}

static enum roce_frame_kind
parse_ipv6(const uint8_t *ip, uint32_t length, struct roce_frame *frame)
{
	if (unlikely(length < ROCE_IPV6_SIZE))
		return ROCE_FRAME_TRUNCATED;
	/* A mapped address would pass for an IPv4 host's from here on. */
	if (unlikely(ip[0] >> 4 != 6 ||
		     memcmp(ip + ROCE_IPV6_FIELD(src_addr), ipv4_mapped, sizeof(ipv4_mapped)) ==
			     0 ||
		     memcmp(ip + ROCE_IPV6_FIELD(dst_addr), ipv4_mapped, sizeof(ipv4_mapped)) == 0))
		return ROCE_FRAME_BAD_IP;
	frame->payload = ip + ROCE_IPV6_SIZE;
	frame->payload_length = roce_get16(ip + ROCE_IPV6_FIELD(payload_len));
	if (unlikely(frame->payload_length > length - ROCE_IPV6_SIZE))
		return ROCE_FRAME_TRUNCATED;
	if (likely(ip[ROCE_IPV6_FIELD(proto)] == IPPROTO_UDP))
		return parse_udp(frame->payload, frame->payload_length, frame);
	return ip[ROCE_IPV6_FIELD(proto)] == IPPROTO_ICMPV6 ? ROCE_FRAME_ICMP : ROCE_FRAME_OTHER;
}

enum roce_frame_kind
roce_frame_parse(const uint8_t *bytes, uint32_t length, struct roce_frame *frame)
{
	uint32_t offset = ROCE_ETHERNET_SIZE;
	uint16_t type;

	if (unlikely(length < offset))
		return ROCE_FRAME_TRUNCATED;
	type = roce_get16(bytes + ETHER_TYPE_OFFSET);
	frame->vlan = 0;
	if (type == RTE_ETHER_TYPE_VLAN) {
		if (unlikely(length < offset + ROCE_VLAN_SIZE))
			return ROCE_FRAME_TRUNCATED;
		frame->vlan = roce_get16(bytes + offset) & VLAN_ID_MASK;
		type = roce_get16(bytes + offset + 2);
		offset += ROCE_VLAN_SIZE;
	}
	frame->ethernet = bytes;
	frame->ip = bytes + offset;
	frame->is_ipv6 = type == RTE_ETHER_TYPE_IPV6;
	if (type == RTE_ETHER_TYPE_IPV4)
		return parse_ipv4(frame->ip, length - offset, frame);
	if (type == RTE_ETHER_TYPE_IPV6)
		return parse_ipv6(frame->ip, length - offset, frame);
	frame->payload = frame->ip;
	frame->payload_length = length - offset;
	return type == RTE_ETHER_TYPE_ARP ? ROCE_FRAME_ARP : ROCE_FRAME_OTHER;
}

void
roce_frame_source(const struct roce_frame *frame, struct rte_rdma_addr *addr)
{
	if (frame->is_ipv6)
		memcpy(addr, frame->ip + ROCE_IPV6_FIELD(src_addr), sizeof(*addr));
	else
		*addr = rte_rdma_addr_from_ipv4(frame->ip + ROCE_IPV4_FIELD(src_addr));
}

void
roce_frame_dest(const struct roce_frame *frame, struct rte_rdma_addr *addr)
{
	if (frame->is_ipv6)
		memcpy(addr, frame->ip + ROCE_IPV6_FIELD(dst_addr), sizeof(*addr));
	else
		*addr = rte_rdma_addr_from_ipv4(frame->ip + ROCE_IPV4_FIELD(dst_addr));
}

bool
roce_frame_icrc_ok(const struct roce_frame *frame, const struct roce_icrc *icrc)
{
	const uint8_t *trailer = frame->payload + frame->payload_length - ROCE_ICRC_SIZE;

	return icrc->compute(frame->ip, (uint32_t)(trailer - frame->ip)) == roce_icrc_load(trailer);
}

uint32_t
roce_ethernet_write(const struct roce_flow *flow, uint16_t ether_type, uint8_t *bytes)
{
	uint32_t offset = ETHER_TYPE_OFFSET;

	memcpy(bytes, flow->dest_mac, ROCE_MAC_SIZE);
	memcpy(bytes + ROCE_MAC_SIZE, flow->source_mac, ROCE_MAC_SIZE);
	if (flow->vlan != 0 || flow->priority != 0) {
		roce_put16(bytes + offset, RTE_ETHER_TYPE_VLAN);
		roce_put16(bytes + offset + 2,
			   (uint16_t)(flow->priority << VLAN_PRIORITY_SHIFT | flow->vlan));
		offset += ROCE_VLAN_SIZE;
	}
	roce_put16(bytes + offset, ether_type);
	return offset + 2;
}

static void
write_ipv4(const struct roce_flow *flow, uint8_t protocol, uint32_t payload_length, uint8_t *ip)
{
	memset(ip, 0, ROCE_IPV4_SIZE);
	ip[0] = IPV4_PLAIN;
	ip[ROCE_IPV4_FIELD(type_of_service)] = flow->traffic_class;
	roce_put16(ip + ROCE_IPV4_FIELD(total_length), (uint16_t)(ROCE_IPV4_SIZE + payload_length));
	roce_put16(ip + ROCE_IPV4_FIELD(fragment_offset), RTE_IPV4_HDR_DF_FLAG);
	ip[ROCE_IPV4_FIELD(time_to_live)] = flow->hop_limit;
	ip[ROCE_IPV4_FIELD(next_proto_id)] = protocol;
	memcpy(ip + ROCE_IPV4_FIELD(src_addr), flow->source.bytes + sizeof(ipv4_mapped), 4);
	memcpy(ip + ROCE_IPV4_FIELD(dst_addr), flow->dest.bytes + sizeof(ipv4_mapped), 4);
	roce_put16(ip + ROCE_IPV4_FIELD(hdr_checksum), ~ipv4_header_sum(ip, ROCE_IPV4_SIZE));
}

static void
write_ipv6(const struct roce_flow *flow, uint8_t protocol, uint32_t payload_length, uint8_t *ip)
{
	roce_put32(ip, 6U << 28 | (uint32_t)flow->traffic_class << RTE_IPV6_HDR_TC_SHIFT |
			       flow->flow_label);
	roce_put16(ip + ROCE_IPV6_FIELD(payload_len), (uint16_t)payload_length);
	ip[ROCE_IPV6_FIELD(proto)] = protocol;
	ip[ROCE_IPV6_FIELD(hop_limits)] = flow->hop_limit;
	memcpy(ip + ROCE_IPV6_FIELD(src_addr), &flow->source, sizeof(flow->source));
	memcpy(ip + ROCE_IPV6_FIELD(dst_addr), &flow->dest, sizeof(flow->dest));
}

static bool
flow_is_ipv6(const struct roce_flow *flow)
{
	return memcmp(flow->source.bytes, ipv4_mapped, sizeof(ipv4_mapped)) != 0;
}

bool
roce_flow_read(const uint8_t *ip, struct roce_flow *flow)
{
	const struct roce_frame frame = {.ip = ip, .is_ipv6 = ip[0] >> 4 == 6};

	*flow = (struct roce_flow){0};
	roce_frame_source(&frame, &flow->source);
	roce_frame_dest(&frame, &flow->dest);
	if (!frame.is_ipv6) {
		flow->traffic_class = ip[ROCE_IPV4_FIELD(type_of_service)];
		flow->hop_limit = ip[ROCE_IPV4_FIELD(time_to_live)];
		return ip[0] == IPV4_PLAIN;
	}
	flow->traffic_class = (uint8_t)(roce_get32(ip) >> RTE_IPV6_HDR_TC_SHIFT);
	flow->flow_label = roce_get32(ip) & RTE_IPV6_HDR_FL_MASK;
	flow->hop_limit = ip[ROCE_IPV6_FIELD(hop_limits)];
	return !rte_rdma_addr_is_ipv4(&flow->source) && !rte_rdma_addr_is_ipv4(&flow->dest);
}

uint32_t
roce_ip_write(const struct roce_flow *flow, uint8_t protocol, uint32_t payload_length,
	      uint8_t *bytes)
{
	uint32_t offset;

	if (flow_is_ipv6(flow)) {
		offset = roce_ethernet_write(flow, RTE_ETHER_TYPE_IPV6, bytes);
		write_ipv6(flow, protocol, payload_length, bytes + offset);
		return offset + ROCE_IPV6_SIZE;
	}
	offset = roce_ethernet_write(flow, RTE_ETHER_TYPE_IPV4, bytes);
	write_ipv4(flow, protocol, payload_length, bytes + offset);
	return offset + ROCE_IPV4_SIZE;
}

void
roce_prefix_init(struct roce_prefix *prefix, const struct roce_flow *flow)
{
	uint32_t udp_offset;

	*prefix = (struct roce_prefix){.is_ipv6 = flow_is_ipv6(flow)};
	udp_offset = roce_ip_write(flow, IPPROTO_UDP, 0, prefix->bytes);
	prefix->ip_offset = udp_offset - (prefix->is_ipv6 ? ROCE_IPV6_SIZE : ROCE_IPV4_SIZE);
	prefix->bth_offset = udp_offset + ROCE_UDP_SIZE;
	roce_prefix_set_source_port(prefix, flow->udp_source_port);
	roce_put16(prefix->bytes + udp_offset + ROCE_UDP_DEST_PORT, ROCE_UDP_PORT);
	if (!prefix->is_ipv6) {
		uint8_t *ip = prefix->bytes + prefix->ip_offset;

		roce_put16(ip + ROCE_IPV4_FIELD(total_length), 0);
		roce_put16(ip + ROCE_IPV4_FIELD(hdr_checksum), 0);
		prefix->ipv4_sum = ipv4_header_sum(ip, ROCE_IPV4_SIZE);
	}
}

void
roce_prefix_set_dest_mac(struct roce_prefix *prefix, const uint8_t *mac)
{
	memcpy(prefix->bytes, mac, ROCE_MAC_SIZE);
}

void
roce_prefix_set_source_port(struct roce_prefix *prefix, uint16_t port)
{
	roce_put16(prefix->bytes + prefix->bth_offset - ROCE_UDP_SIZE, port);
}

uint8_t
roce_prefix_traffic_class(const struct roce_prefix *prefix)
{
	return (uint8_t)(roce_get16(prefix->bytes + prefix->ip_offset) >>
			 (prefix->is_ipv6 ? 4 : 0));
}

void
roce_prefix_set_traffic_class(struct roce_prefix *prefix, uint8_t traffic_class)
{
	uint8_t *ip = prefix->bytes + prefix->ip_offset;
	const unsigned int change = roce_prefix_traffic_class(prefix) ^ traffic_class;

	roce_put16(ip, (uint16_t)(roce_get16(ip) ^ change << (prefix->is_ipv6 ? 4 : 0)));
	if (!prefix->is_ipv6)
		prefix->ipv4_sum = ipv4_header_sum(ip, ROCE_IPV4_SIZE);
}

void
roce_prefix_set_priority(struct roce_prefix *prefix, uint8_t priority)
{
	uint8_t *tag = prefix->bytes + ROCE_ETHERNET_SIZE;

	if (prefix->ip_offset != ROCE_ETHERNET_SIZE)
		roce_put16(tag, (uint16_t)(priority << VLAN_PRIORITY_SHIFT |
					   (roce_get16(tag) & VLAN_ID_MASK)));
}

void
roce_prefix_dest(const struct roce_prefix *prefix, struct rte_rdma_addr *addr)
{
	const struct roce_frame frame = {.ip = prefix->bytes + prefix->ip_offset,
					 .is_ipv6 = prefix->is_ipv6};

	roce_frame_dest(&frame, addr);
}

uint32_t
roce_frame_start(const struct roce_prefix *prefix, const struct roce_packet *packet, uint8_t *bytes)
{
	const struct roce_heads heads = roce_heads_of(prefix, packet, prefix->is_ipv6);
	const uint32_t bth_offset = prefix->bth_offset;

	roce_frame_write_envelope(prefix, &heads, prefix->is_ipv6, bytes,
				  bytes + prefix->ip_offset);
	roce_packet_write_from(heads.bth_start, packet, heads.opcode.traits, bytes + bth_offset);
	return bth_offset - ROCE_UDP_SIZE + heads.udp_length;
}

void
roce_frame_set_id(const struct roce_prefix *prefix, uint16_t id, uint8_t *bytes)
{
	uint8_t *ip = bytes + prefix->ip_offset;

	if (prefix->is_ipv6)
		return;
	roce_put16(ip + ROCE_IPV4_FIELD(packet_id), id);
	roce_put16(ip + ROCE_IPV4_FIELD(hdr_checksum),
		   ~fold((uint32_t)prefix->ipv4_sum +
			 roce_get16(ip + ROCE_IPV4_FIELD(total_length)) + id));
}

uint32_t
roce_frame_wrap(const struct roce_prefix *prefix, uint16_t id, const uint8_t *bth, uint32_t length,
		const struct roce_icrc *icrc, uint8_t *bytes)
{
	struct roce_heads heads;

	roce_heads_set_length(&heads, prefix, ROCE_UDP_SIZE + length + ROCE_ICRC_SIZE,
			      prefix->is_ipv6);
	roce_frame_write_envelope(prefix, &heads, prefix->is_ipv6, bytes,
				  bytes + prefix->ip_offset);
	memcpy(bytes + prefix->bth_offset, bth, ROCE_BTH_SIZE);
	roce_frame_set_id(prefix, id, bytes);
	return icrc->copy(bytes + prefix->ip_offset,
			  prefix->bth_offset - prefix->ip_offset + ROCE_BTH_SIZE,
			  bth + ROCE_BTH_SIZE, length - ROCE_BTH_SIZE);
}

void
roce_frame_seal(const struct roce_prefix *prefix, const struct roce_packet *packet,
		const struct roce_icrc *icrc, uint8_t *bytes)
{
	uint8_t *ip = bytes + prefix->ip_offset;
	uint32_t header_length =
		prefix->bth_offset - prefix->ip_offset + roce_opcodes[packet->opcode].header_length;
	const uint32_t crc = icrc->copy(ip, header_length, packet->payload, packet->length);

	roce_icrc_store(ip + header_length + roce_padded(packet->length), crc);
}
