/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_FRAME_H
#define ROCE_FRAME_H

/* The Ethernet, IP and UDP headers around a packet (Annex A17.3): bytes to fields and back. */

#include <stdbool.h>
#include <stdint.h>

#include <rte_rdma_dev.h>

#include "wire/icrc.h"
#include "wire/packet.h"

#define ROCE_UDP_PORT 4791
#define ROCE_MAC_SIZE 6
#define ROCE_ETHERNET_SIZE 14U
#define ROCE_VLAN_SIZE 4U
#define ROCE_IPV4_SIZE 20U
#define ROCE_IPV6_SIZE 40U
#define ROCE_UDP_SIZE 8U

/* The most that a path MTU's packet adds: IPv6, UDP, a BTH, a RETH, immediate data, the ICRC. */
#define ROCE_PACKET_OVERHEAD (ROCE_IPV6_SIZE + ROCE_UDP_SIZE + ROCE_BTH_SIZE + 20 + ROCE_ICRC_SIZE)

#define ROCE_PREFIX_SIZE 64U
#define ROCE_MAX_FRAME \
	(ROCE_ETHERNET_SIZE + ROCE_VLAN_SIZE + ROCE_IPV6_SIZE + ROCE_UDP_SIZE + ROCE_MAX_PACKET)

enum roce_frame_kind {
	ROCE_FRAME_ROCE,
	ROCE_FRAME_ARP,
	ROCE_FRAME_ICMP, /* Or ICMPv6. */
	ROCE_FRAME_OTHER,
	ROCE_FRAME_TRUNCATED,
	/* Version, header checksum or UDP length; or RoCE with IP options or in fragments. */
	ROCE_FRAME_BAD_IP,
};

/* Where the layers of a received frame are. */
struct roce_frame {
	const uint8_t *ethernet;
	const uint8_t *ip; /* For ARP, its header. */
	const uint8_t *payload; /* The BTH, or the ICMP or ARP header. */
	uint32_t payload_length; /* To the end of the IP packet: Ethernet padding is left out. */
	uint16_t vlan; /* The ID; 0 if untagged. */
	bool is_ipv6;
};

/* The frame's fields are valid for the first three kinds. */
enum roce_frame_kind roce_frame_parse(const uint8_t *bytes, uint32_t length,
				      struct roce_frame *frame);

/* These two are for frames with an IP header. */
void roce_frame_source(const struct roce_frame *frame, struct rte_rdma_addr *addr);
void roce_frame_dest(const struct roce_frame *frame, struct rte_rdma_addr *addr);

/* The low bits of a traffic class (RFC 3168). */
enum roce_ecn {
	ROCE_ECN_CAPABLE = 2,
	ROCE_ECN_CONGESTED = 3,
	ROCE_ECN_MASK = 3,
};

static inline bool
roce_frame_is_marked(const struct roce_frame *frame)
{
	return (frame->ip[1] >> (frame->is_ipv6 ? 4 : 0) & ROCE_ECN_MASK) == ROCE_ECN_CONGESTED;
}

/* For a RoCE frame that holds at least a BTH and an ICRC, and whole words. */
bool roce_frame_icrc_ok(const struct roce_frame *frame, const struct roce_icrc *icrc);

/* What the headers of outgoing frames say. */
struct roce_flow {
	struct rte_rdma_addr source;
	struct rte_rdma_addr dest;
	uint8_t source_mac[ROCE_MAC_SIZE];
	uint8_t dest_mac[ROCE_MAC_SIZE];
	uint16_t vlan; /* With priority 0 too, frames have no tag. */
	uint16_t udp_source_port;
	uint32_t flow_label;
	uint8_t priority;
	uint8_t traffic_class;
	uint8_t hop_limit;
};

/* What an IP header says of a flow; the rest is zero. Returns false for an impossible header. */
bool roce_flow_read(const uint8_t *ip, struct roce_flow *flow);

/* Write an Ethernet header, with a tag if the flow needs one. Returns its length. */
uint32_t roce_ethernet_write(const struct roce_flow *flow, uint16_t ether_type, uint8_t *bytes);

/* Write Ethernet and IP headers for a payload of another protocol. Returns their length. */
uint32_t roce_ip_write(const struct roce_flow *flow, uint8_t protocol, uint32_t payload_length,
		       uint8_t *bytes);

/* A flow's headers, built once. They end in mid-UDP header at the longest. */
struct roce_prefix {
	uint8_t bytes[ROCE_PREFIX_SIZE];
	uint16_t ipv4_sum; /* Of the header with no length and no checksum. */
	uint8_t ip_offset;
	uint8_t bth_offset;
	bool is_ipv6;
};

void roce_prefix_init(struct roce_prefix *prefix, const struct roce_flow *flow);
void roce_prefix_set_dest_mac(struct roce_prefix *prefix, const uint8_t *mac);
void roce_prefix_set_source_port(struct roce_prefix *prefix, uint16_t port);
uint8_t roce_prefix_traffic_class(const struct roce_prefix *prefix);
void roce_prefix_set_traffic_class(struct roce_prefix *prefix, uint8_t traffic_class);

/* Frames with no tag stay so. */
void roce_prefix_set_priority(struct roce_prefix *prefix, uint8_t priority);

void roce_prefix_dest(const struct roce_prefix *prefix, struct rte_rdma_addr *addr);

/* Is its IP header this one, which is from another prefix? */
static inline bool
roce_prefix_has_ip(const struct roce_prefix *prefix, const uint8_t *ip)
{
	const uint8_t *ours = prefix->bytes + prefix->ip_offset;

	return prefix->is_ipv6 ? memcmp(ours, ip, ROCE_IPV6_SIZE) == 0 :
				 memcmp(ours, ip, ROCE_IPV4_SIZE) == 0;
}

/* An IP header ends with its two addresses, each of this size. */
static __rte_always_inline bool
roce_addresses_mirror(const uint8_t *our_end, const uint8_t *their_end, size_t size)
{
	return memcmp(our_end - 2 * size, their_end - size, size) == 0 &&
	       memcmp(our_end - size, their_end - 2 * size, size) == 0;
}

/* Does a received frame travel this flow backwards, by its IP addresses? */
static inline bool
roce_prefix_mirrors(const struct roce_prefix *prefix, const struct roce_frame *frame)
{
	const uint8_t *ip = prefix->bytes + prefix->ip_offset;

	if (prefix->is_ipv6 != frame->is_ipv6)
		return false;
	if (frame->is_ipv6)
		return roce_addresses_mirror(ip + ROCE_IPV6_SIZE, frame->ip + ROCE_IPV6_SIZE, 16);
	return roce_addresses_mirror(ip + ROCE_IPV4_SIZE, frame->ip + ROCE_IPV4_SIZE, 4);
}

/*
 * A frame is built in two steps, so that its headers can be changed before the ICRC covers them.
 * The buffer must hold the frame, and at least a prefix.
 */

/* Write all headers. Returns the length that the frame will have. */
uint32_t roce_frame_start(const struct roce_prefix *prefix, const struct roce_packet *packet,
			  uint8_t *bytes);

/* Change the IPv4 ID of a frame that has its headers. An IPv6 frame stays as it is. */
void roce_frame_set_id(const struct roce_prefix *prefix, uint16_t id, uint8_t *bytes);

/*
 * Make a frame of a packet that came without one: `length` bytes from its BTH to its pad. Returns
 * the ICRC, which it does not store.
 */
uint32_t roce_frame_wrap(const struct roce_prefix *prefix, uint16_t id, const uint8_t *bth,
			 uint32_t length, const struct roce_icrc *icrc, uint8_t *bytes);

/* Add the payload, the pad and the ICRC. */
void roce_frame_seal(const struct roce_prefix *prefix, const struct roce_packet *packet,
		     const struct roce_icrc *icrc, uint8_t *bytes);

#endif /* ROCE_FRAME_H */
