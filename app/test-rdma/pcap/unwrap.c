/* SPDX-License-Identifier: BSD-3-Clause */

/* Stepping through a frame's headers to its innermost packet. */

#include <netinet/in.h>

#include <pcap/sll.h>
#include <rte_ether.h>
#include <rte_geneve.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include "pcap/unwrap.h"

#define NO_TYPE_FIELD SIZE_MAX
#define ROCE_UDP_PORT 4791
#define LINUX_VXLAN_PORT 8472
#define ESP_UDP_PORT 4500
#define GRE_UDP_PORT 4754
#define MPLS_UDP_PORT 6635

#define ETHER_TYPE_MACSEC 0x88e5
#define ETHER_TYPE_ERSPAN 0x88be
#define ETHER_TYPE_ERSPAN_III 0x22eb

/* RFC 2784 and RFC 2890. Each of the first three adds a word. */
#define GRE_CHECKSUM 0x8000
#define GRE_KEY 0x2000
#define GRE_SEQUENCE 0x1000
#define GRE_ROUTING 0x4000
#define GRE_VERSION 0x0007

/* draft-foschiano-erspan-03, section 4. */
#define ERSPAN_II_SIZE 8
#define ERSPAN_III_SIZE 12
#define ERSPAN_SUBHEADER_SIZE 8
#define ERSPAN_TRUNCATED 0x0400
#define ERSPAN_FRAME_ETHERNET 0
#define ERSPAN_FRAME_IP 2

/* What a step returns when the packet now starts at a header of its ether_type. */
#define GO_ON (-1)

struct link_type {
	int dlt;
	size_t type_offset; /* Of the EtherType. */
	size_t header_length;
};

static const struct link_type link_types[] = {
	{DLT_EN10MB, offsetof(struct rte_ether_hdr, ether_type), RTE_ETHER_HDR_LEN},
	{DLT_LINUX_SLL, offsetof(struct sll_header, sll_protocol), SLL_HDR_LEN},
	{DLT_LINUX_SLL2, offsetof(struct sll2_header, sll2_protocol), SLL2_HDR_LEN},
	{DLT_RAW, NO_TYPE_FIELD, 0},
	{DLT_IPV4, NO_TYPE_FIELD, 0},
	{DLT_IPV6, NO_TYPE_FIELD, 0},
};

const struct link_type *
link_type_find(int dlt)
{
	for (size_t i = 0; i < RTE_DIM(link_types); i++)
		if (link_types[i].dlt == dlt)
			return &link_types[i];
	return NULL;
}

/* What was not captured reads as zero. */
static uint8_t
get8(const struct packet *packet, size_t at)
{
	return at < packet->captured ? packet->bytes[at] : 0;
}

static uint16_t
get16(const struct packet *packet, size_t at)
{
	return (uint16_t)(get8(packet, at) << 8 | get8(packet, at + 1));
}

/* Step over @p size bytes, to a header of @p ether_type. */
static int
skip(struct packet *packet, size_t size, uint16_t ether_type)
{
	if (packet->captured <= size)
		return packet->tunnel != NULL ? CONTENT_HIDDEN : CONTENT_OTHER;
	packet->bytes += size;
	packet->captured -= size;
	packet->length -= size;
	packet->ether_type = ether_type;
	return GO_ON;
}

static int
enter(struct packet *packet, const char *tunnel, size_t size, uint16_t ether_type)
{
	packet->tunnel = tunnel;
	packet->has_tag = false;
	return skip(packet, size, ether_type);
}

static uint16_t
ip_type_at(const struct packet *packet, size_t at)
{
	return get8(packet, at) >> 4 == 6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4;
}

static int
enter_erspan(struct packet *packet, size_t at)
{
	unsigned int version = get8(packet, at) >> 4;

	packet->is_partial |= (get16(packet, at + 2) & ERSPAN_TRUNCATED) != 0;
	if (version == 1)
		return enter(packet, "ERSPAN II", at + ERSPAN_II_SIZE, RTE_ETHER_TYPE_TEB);

	uint16_t last_word = get16(packet, at + ERSPAN_III_SIZE - 2);
	unsigned int frame_type = last_word >> 10 & 0x1f;

	if (version != 2 || (frame_type != ERSPAN_FRAME_ETHERNET && frame_type != ERSPAN_FRAME_IP))
		return CONTENT_HIDDEN;
	at += ERSPAN_III_SIZE + ((last_word & 1) != 0 ? ERSPAN_SUBHEADER_SIZE : 0);
	return enter(packet, "ERSPAN III", at,
		     frame_type == ERSPAN_FRAME_IP ? ip_type_at(packet, at) : RTE_ETHER_TYPE_TEB);
}

static int
enter_gre(struct packet *packet, size_t at)
{
	uint16_t flags = get16(packet, at), type = get16(packet, at + 2);

	if ((flags & (GRE_ROUTING | GRE_VERSION)) != 0)
		return CONTENT_HIDDEN;
	at += sizeof(uint32_t) *
	      (size_t)(1 + __builtin_popcount(flags & (GRE_CHECKSUM | GRE_KEY | GRE_SEQUENCE)));
	/* The first type has no header of its own, and no sequence number. */
	if (type == ETHER_TYPE_ERSPAN && (flags & GRE_SEQUENCE) == 0)
		return enter(packet, "ERSPAN I", at, RTE_ETHER_TYPE_TEB);
	if (type == ETHER_TYPE_ERSPAN || type == ETHER_TYPE_ERSPAN_III)
		return enter_erspan(packet, at);
	if (type == RTE_ETHER_TYPE_TEB || type == RTE_ETHER_TYPE_IPV4 ||
	    type == RTE_ETHER_TYPE_IPV6)
		return enter(packet, "GRE", at, type);
	return CONTENT_HIDDEN;
}

static int
step_into_udp(struct packet *packet, size_t udp)
{
	size_t at = udp + sizeof(struct rte_udp_hdr);

	switch (get16(packet, udp + offsetof(struct rte_udp_hdr, dst_port))) {
	case ROCE_UDP_PORT:
		return CONTENT_ROCE;
	case RTE_VXLAN_DEFAULT_PORT:
	case LINUX_VXLAN_PORT:
		return enter(packet, "VXLAN", at + sizeof(struct rte_vxlan_hdr),
			     RTE_ETHER_TYPE_TEB);
	case RTE_GENEVE_DEFAULT_PORT:
		return enter(packet, "Geneve",
			     at + sizeof(struct rte_geneve_hdr) +
				     sizeof(uint32_t) * (get8(packet, at) & 0x3f),
			     get16(packet, at + 2));
	case GRE_UDP_PORT:
		return enter_gre(packet, at);
	case RTE_VXLAN_GPE_DEFAULT_PORT:
	case ESP_UDP_PORT:
	case MPLS_UDP_PORT:
		return CONTENT_HIDDEN;
	default:
		return packet->tunnel != NULL && packet->captured < at ? CONTENT_HIDDEN :
									 CONTENT_OTHER;
	}
}

/* @p at is where the IP headers end. */
static int
step_into_payload(struct packet *packet, size_t at, uint8_t protocol, bool is_later_fragment)
{
	switch (protocol) {
	case IPPROTO_UDP:
		return is_later_fragment ? CONTENT_HIDDEN : step_into_udp(packet, at);
	case IPPROTO_GRE:
		return is_later_fragment ? CONTENT_HIDDEN : enter_gre(packet, at);
	case IPPROTO_IPIP:
	case IPPROTO_IPV6:
		return is_later_fragment ? CONTENT_HIDDEN :
					   enter(packet, "IP", at, ip_type_at(packet, at));
	case IPPROTO_ESP:
	case IPPROTO_AH:
	case IPPROTO_MPLS:
		return CONTENT_HIDDEN;
	default:
		return CONTENT_OTHER;
	}
}

static int
step_into_ipv4(struct packet *packet)
{
	size_t size = (size_t)(get8(packet, 0) & RTE_IPV4_HDR_IHL_MASK) * RTE_IPV4_IHL_MULTIPLIER;
	uint16_t fragment = get16(packet, offsetof(struct rte_ipv4_hdr, fragment_offset));

	if (size < sizeof(struct rte_ipv4_hdr))
		return CONTENT_OTHER;

	int content = step_into_payload(packet, size,
					get8(packet, offsetof(struct rte_ipv4_hdr, next_proto_id)),
					(fragment & RTE_IPV4_HDR_OFFSET_MASK) != 0);

	packet->is_partial |= content == GO_ON && (fragment & RTE_IPV4_HDR_MF_FLAG) != 0;
	return content;
}

/* Linux puts a destination option before each packet of an IPv6 tunnel. */
static int
step_into_ipv6(struct packet *packet)
{
	uint8_t protocol = get8(packet, offsetof(struct rte_ipv6_hdr, proto));
	size_t at = sizeof(struct rte_ipv6_hdr);
	uint16_t fragment = 0;

	while (at < packet->captured &&
	       (protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
		protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_FRAGMENT)) {
		if (protocol == IPPROTO_FRAGMENT)
			fragment = get16(packet, at + 2);
		protocol = get8(packet, at);
		at += sizeof(uint64_t) * (1 + (size_t)get8(packet, at + 1));
	}

	int content = step_into_payload(packet, at, protocol, RTE_IPV6_GET_FO(fragment) != 0);

	packet->is_partial |= content == GO_ON && RTE_IPV6_GET_MF(fragment) != 0;
	return content == CONTENT_ROCE && at != sizeof(struct rte_ipv6_hdr) ? CONTENT_HIDDEN :
									      content;
}

/* Other traffic is not judged: offloads leave wrong lengths and checksums in a host's captures. */
static int
step(struct packet *packet)
{
	switch (packet->ether_type) {
	case RTE_ETHER_TYPE_TEB:
		return skip(packet, RTE_ETHER_HDR_LEN,
			    get16(packet, offsetof(struct rte_ether_hdr, ether_type)));
	case RTE_ETHER_TYPE_VLAN:
	case RTE_ETHER_TYPE_QINQ:
	case RTE_ETHER_TYPE_QINQ1:
		packet->has_tag = true;
		packet->tag = get16(packet, 0);
		return skip(packet, RTE_VLAN_HLEN, get16(packet, 2));
	case RTE_ETHER_TYPE_IPV4:
		return step_into_ipv4(packet);
	case RTE_ETHER_TYPE_IPV6:
		return step_into_ipv6(packet);
	case RTE_ETHER_TYPE_MPLS:
	case RTE_ETHER_TYPE_MPLSM:
	case RTE_ETHER_TYPE_PPPOE_SESSION:
	case ETHER_TYPE_MACSEC:
		return CONTENT_HIDDEN;
	default:
		return CONTENT_OTHER;
	}
}

static size_t
length_by_ip_header(const struct packet *packet)
{
	if (packet->ether_type == RTE_ETHER_TYPE_IPV4)
		return get16(packet, offsetof(struct rte_ipv4_hdr, total_length));
	return sizeof(struct rte_ipv6_hdr) +
	       get16(packet, offsetof(struct rte_ipv6_hdr, payload_len));
}

enum content
unwrap(const struct link_type *link, const struct pcap_pkthdr *header, const uint8_t *frame,
       struct packet *packet)
{
	*packet = (struct packet){
		.bytes = frame,
		.captured = header->caplen,
		.length = RTE_MAX(header->len, header->caplen),
	};

	int content = skip(packet, link->header_length,
			   link->type_offset != NO_TYPE_FIELD ? get16(packet, link->type_offset) :
								ip_type_at(packet, 0));

	while (content == GO_ON)
		content = step(packet);
	if (packet->is_partial)
		packet->length = RTE_MAX(packet->length, length_by_ip_header(packet));
	packet->length = RTE_MIN(packet->length, MAX_IP_PACKET);
	packet->captured = RTE_MIN(packet->captured, packet->length);
	return (enum content)content;
}
