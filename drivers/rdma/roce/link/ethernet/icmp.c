/* SPDX-License-Identifier: BSD-3-Clause */

/* ICMP echo (RFC 792, RFC 4443) and IPv6 neighbour discovery (RFC 4861). */

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include <rte_ip.h>

#include "link/ethernet/control.h"

#define HEADER_SIZE 8U
#define CODE 1
#define CHECKSUM 2
#define ND_FLAGS 4
#define ND_TARGET HEADER_SIZE
#define ND_OPTIONS (ND_TARGET + sizeof(struct rte_rdma_addr))
#define ND_OPTION_UNIT 8U
#define ND_SOLICITED 0x40
#define ND_OVERRIDE 0x20
#define ND_HOP_LIMIT 255 /* Proves that no router has passed it on. */

uint16_t
roce_icmp_sum(const struct roce_flow *flow, const uint8_t *message, uint32_t length)
{
	uint32_t sum = rte_raw_cksum(message, length);

	if (!rte_rdma_addr_is_ipv4(&flow->source))
		sum += rte_raw_cksum(&flow->source, sizeof(flow->source)) +
		       rte_raw_cksum(&flow->dest, sizeof(flow->dest)) +
		       rte_cpu_to_be_16((uint16_t)length) + RTE_BE16(IPPROTO_ICMPV6);
	sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)(sum + (sum >> 16));
}

/* Send a copy of a message under another type. */
static void
send_message(struct roce_tx *tx, struct roce_flow *flow, uint8_t type, const uint8_t *message,
	     uint32_t length)
{
	uint8_t protocol = rte_rdma_addr_is_ipv4(&flow->source) ? IPPROTO_ICMP : IPPROTO_ICMPV6;
	uint8_t *bytes = roce_tx_frame_begin(tx);
	uint16_t checksum;
	uint8_t *copy;

	if (bytes == NULL)
		return;
	memcpy(flow->source_mac, tx->share->station->settings.addresses.mac, ROCE_MAC_SIZE);
	copy = memcpy(bytes + roce_ip_write(flow, protocol, length, bytes), message, length);
	copy[0] = type;
	memset(copy + CHECKSUM, 0, sizeof(checksum));
	checksum = ~roce_icmp_sum(flow, copy, length);
	memcpy(copy + CHECKSUM, &checksum, sizeof(checksum));
	roce_tx_frame_end(tx, (uint32_t)(copy - bytes) + length);
}

/* A solicitation or an advertisement, with our MAC address as its one option. */
static void
send_discovery(struct roce_tx *tx, struct roce_flow *flow, uint8_t type, uint8_t flags,
	       const struct rte_rdma_addr *target)
{
	uint8_t message[ND_OPTIONS + ND_OPTION_UNIT] = {
		[ND_FLAGS] = flags,
		[ND_OPTIONS] = type == ND_NEIGHBOR_SOLICIT ? ND_OPT_SOURCE_LINKADDR :
							     ND_OPT_TARGET_LINKADDR,
		[ND_OPTIONS + 1] = 1,
	};

	memcpy(message + ND_TARGET, target, sizeof(*target));
	memcpy(message + ND_OPTIONS + 2, tx->share->station->settings.addresses.mac, ROCE_MAC_SIZE);
	flow->hop_limit = ND_HOP_LIMIT;
	if (!roce_addr_is_unicast(&flow->dest))
		roce_multicast_mac(&flow->dest, flow->dest_mac);
	send_message(tx, flow, type, message, sizeof(message));
}

void
roce_icmp_probe(struct roce_tx *tx, const struct rte_rdma_gid *source,
		const struct rte_rdma_addr *target)
{
	/* To the target's solicited-node group. */
	struct roce_flow flow = {
		.source = source->addr,
		.dest.bytes = {0xff, 0x02, [11] = 0x01, 0xff, target->bytes[13], target->bytes[14],
			       target->bytes[15]},
		.vlan = source->vlan,
	};

	send_discovery(tx, &flow, ND_NEIGHBOR_SOLICIT, 0, target);
}

/*
 * Check a discovery message, and find the MAC address in an option of that type, else in the
 * Ethernet header. Returns NULL for a malformed message.
 */
static const uint8_t *
discovered_mac(const struct roce_frame *frame, uint8_t option_type)
{
	const uint8_t *mac = frame->ethernet + ROCE_MAC_SIZE;

	if (frame->payload_length < ND_OPTIONS ||
	    frame->ip[offsetof(struct rte_ipv6_hdr, hop_limits)] != ND_HOP_LIMIT)
		return NULL;
	for (uint32_t at = ND_OPTIONS; at < frame->payload_length;) {
		const uint8_t *option = frame->payload + at;
		uint32_t left = frame->payload_length - at;

		if (left < ND_OPTION_UNIT || option[1] == 0 || option[1] * ND_OPTION_UNIT > left)
			return NULL;
		if (option[0] == option_type)
			mac = option + 2;
		at += option[1] * ND_OPTION_UNIT;
	}
	return roce_mac_is_unicast(mac) ? mac : NULL;
}

/* RFC 4861, 7.1.1 and 7.1.2. `back` is the way back to the sender. */
static bool
is_well_addressed(const struct roce_frame *frame, const struct roce_flow *back, const uint8_t *mac)
{
	bool to_group = !roce_addr_is_unicast(&back->source);
	bool has_mac_option = mac != frame->ethernet + ROCE_MAC_SIZE;

	if (frame->payload[0] == ND_NEIGHBOR_ADVERT)
		return roce_addr_is_unicast(&back->dest) &&
		       !(to_group && (frame->payload[ND_FLAGS] & ND_SOLICITED) != 0);
	return roce_addr_is_any(&back->dest) ? to_group && !has_mac_option :
					       roce_addr_is_unicast(&back->dest);
}

static enum roce_control_verdict
take_discovery(struct roce_tx *tx, const struct roce_frame *frame, struct roce_flow *back,
	       bool answers, struct roce_news *news)
{
	static const struct rte_rdma_addr all_nodes = {{0xff, 0x02, [15] = 0x01}};
	bool asking = frame->payload[0] == ND_NEIGHBOR_SOLICIT;
	const uint8_t *mac =
		discovered_mac(frame, asking ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR);
	/* A host that checks for a duplicate address has none yet. */
	bool has_sender = !roce_addr_is_any(&back->dest);
	struct rte_rdma_addr target;

	if (mac == NULL || !is_well_addressed(frame, back, mac))
		return ROCE_CONTROL_MALFORMED;
	memcpy(&target, frame->payload + ND_TARGET, sizeof(target));
	if (!roce_addr_is_unicast(&target) || rte_rdma_addr_is_ipv4(&target))
		return ROCE_CONTROL_MALFORMED;
	if (!asking) {
		bool overrides = (frame->payload[ND_FLAGS] & ND_OVERRIDE) != 0;

		*news = (struct roce_news){
			overrides ? ROCE_NEIGHBOUR_TELLS : ROCE_NEIGHBOUR_SUGGESTS, target, mac};
		return ROCE_CONTROL_NEWS;
	}
	if (roce_addresses_find_on(&tx->share->station->settings.addresses, &target, frame->vlan) <
	    0)
		return ROCE_CONTROL_NOT_FOR_US;
	if (has_sender)
		*news = (struct roce_news){ROCE_NEIGHBOUR_ASKS, back->dest, mac};
	if (answers) {
		back->source = target;
		back->dest = has_sender ? back->dest : all_nodes;
		memcpy(back->dest_mac, mac, ROCE_MAC_SIZE);
		tx->share->station->counters->neighbour_replies++;
		send_discovery(tx, back, ND_NEIGHBOR_ADVERT,
			       ND_OVERRIDE | (has_sender ? ND_SOLICITED : 0), &target);
	}
	return has_sender ? ROCE_CONTROL_NEWS : ROCE_CONTROL_DONE;
}

static enum roce_control_verdict
take_echo(struct roce_tx *tx, const struct roce_frame *frame, struct roce_flow *back, bool answers)
{
	uint32_t ip_length = (uint32_t)(frame->payload - frame->ip) + frame->payload_length;

	if (!answers || roce_addresses_find_on(&tx->share->station->settings.addresses,
					       &back->source, frame->vlan) < 0)
		return ROCE_CONTROL_NOT_FOR_US;
	memcpy(back->dest_mac, frame->ethernet + ROCE_MAC_SIZE, ROCE_MAC_SIZE);
	if (!roce_addr_is_unicast(&back->dest) || !roce_mac_is_unicast(back->dest_mac) ||
	    ip_length > tx->share->port->host->mtu)
		return ROCE_CONTROL_MALFORMED;
	tx->share->station->counters->echo_replies++;
	send_message(tx, back, frame->is_ipv6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY, frame->payload,
		     frame->payload_length);
	return ROCE_CONTROL_DONE;
}

enum roce_control_verdict
roce_icmp_input(struct roce_tx *tx, const struct roce_frame *frame, bool answers,
		struct roce_news *news)
{
	struct roce_flow back = {.vlan = frame->vlan, .hop_limit = ROCE_DEFAULT_HOP_LIMIT};
	uint8_t type;
	bool is_echo;

	if (frame->payload_length < HEADER_SIZE)
		return ROCE_CONTROL_MALFORMED;
	type = frame->payload[0];
	is_echo = type == (frame->is_ipv6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO);
	if (!is_echo &&
	    (!frame->is_ipv6 || (type != ND_NEIGHBOR_SOLICIT && type != ND_NEIGHBOR_ADVERT)))
		return ROCE_CONTROL_NOT_FOR_US;
	roce_frame_source(frame, &back.dest);
	roce_frame_dest(frame, &back.source);
	if (frame->payload[CODE] != 0 ||
	    roce_icmp_sum(&back, frame->payload, frame->payload_length) != UINT16_MAX)
		return ROCE_CONTROL_MALFORMED;
	return is_echo ? take_echo(tx, frame, &back, answers) :
			 take_discovery(tx, frame, &back, answers, news);
}
