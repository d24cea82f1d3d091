/* SPDX-License-Identifier: BSD-3-Clause */

/* ARP for IPv4 over Ethernet (RFC 826). */

#include <rte_arp.h>

#include "link/ethernet/control.h"

static const uint8_t broadcast_mac[ROCE_MAC_SIZE] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

/* A reply if the target's MAC address is known, else a request. */
static void
send_arp(struct roce_tx *tx, const struct rte_rdma_gid *source, const struct rte_rdma_addr *target,
	 const uint8_t *target_mac)
{
	struct roce_flow flow = {.vlan = source->vlan};
	struct rte_arp_hdr arp = {
		.arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER),
		.arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.arp_hlen = ROCE_MAC_SIZE,
		.arp_plen = sizeof(arp.arp_data.arp_sip),
		.arp_opcode = rte_cpu_to_be_16(target_mac != NULL ? RTE_ARP_OP_REPLY :
								    RTE_ARP_OP_REQUEST),
	};
	uint8_t *bytes = roce_tx_frame_begin(tx);
	uint32_t offset;

	if (bytes == NULL)
		return;
	memcpy(flow.source_mac, tx->share->station->settings.addresses.mac, ROCE_MAC_SIZE);
	memcpy(flow.dest_mac, target_mac != NULL ? target_mac : broadcast_mac, ROCE_MAC_SIZE);
	memcpy(&arp.arp_data.arp_sha, flow.source_mac, ROCE_MAC_SIZE);
	memcpy(&arp.arp_data.arp_sip, source->addr.bytes + RTE_RDMA_ADDR_IPV4_OFFSET, arp.arp_plen);
	memcpy(&arp.arp_data.arp_tip, target->bytes + RTE_RDMA_ADDR_IPV4_OFFSET, arp.arp_plen);
	if (target_mac != NULL)
		memcpy(&arp.arp_data.arp_tha, target_mac, ROCE_MAC_SIZE);
	offset = roce_ethernet_write(&flow, RTE_ETHER_TYPE_ARP, bytes);
	memcpy(bytes + offset, &arp, sizeof(arp));
	roce_tx_frame_end(tx, offset + sizeof(arp));
}

void
roce_arp_probe(struct roce_tx *tx, const struct rte_rdma_gid *source,
	       const struct rte_rdma_addr *target)
{
	send_arp(tx, source, target, NULL);
}

static bool
is_well_formed(const struct rte_arp_hdr *arp)
{
	return arp->arp_hardware == RTE_BE16(RTE_ARP_HRD_ETHER) &&
	       arp->arp_protocol == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	       arp->arp_hlen == ROCE_MAC_SIZE && arp->arp_plen == sizeof(arp->arp_data.arp_sip) &&
	       (arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST) ||
		arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REPLY)) &&
	       roce_mac_is_unicast(arp->arp_data.arp_sha.addr_bytes);
}

enum roce_control_verdict
roce_arp_input(struct roce_tx *tx, const struct roce_frame *frame, bool answers,
	       struct roce_news *news)
{
	const struct roce_addresses *addresses = &tx->share->station->settings.addresses;
	struct rte_rdma_addr sender;
	struct rte_rdma_addr target;
	struct rte_arp_hdr arp;
	const uint8_t *mac = frame->payload + offsetof(struct rte_arp_hdr, arp_data.arp_sha);
	bool asking;
	int index;

	if (frame->payload_length < sizeof(arp))
		return ROCE_CONTROL_MALFORMED;
	memcpy(&arp, frame->payload, sizeof(arp));
	if (!is_well_formed(&arp))
		return ROCE_CONTROL_MALFORMED;
	sender = rte_rdma_addr_from_ipv4(&arp.arp_data.arp_sip);
	target = rte_rdma_addr_from_ipv4(&arp.arp_data.arp_tip);
	index = roce_addresses_find_on(addresses, &target, frame->vlan);
	/* An announcement names its sender twice, and may bring a new MAC address. */
	if ((index < 0 && !roce_addr_equal(&sender, &target)) ||
	    memcmp(mac, addresses->mac, ROCE_MAC_SIZE) == 0)
		return ROCE_CONTROL_NOT_FOR_US;
	asking = index >= 0 && arp.arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST);
	if (asking && answers) {
		tx->share->station->counters->neighbour_replies++;
		send_arp(tx, &addresses->gids[index].gid, &sender, mac);
	}
	/* A host that checks for a duplicate address has none yet. */
	if (!roce_addr_is_unicast(&sender))
		return ROCE_CONTROL_DONE;
	*news = (struct roce_news){asking ? ROCE_NEIGHBOUR_ASKS : ROCE_NEIGHBOUR_TELLS, sender,
				   mac};
	return ROCE_CONTROL_NEWS;
}
