/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_PCAP_UNWRAP_H
#define TESTRDMA_PCAP_UNWRAP_H

/* Finding the RoCEv2 packet in a captured frame, behind link headers, tags and tunnels. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <pcap/pcap.h>
#include <rte_ip.h>

#define MAX_IP_PACKET (sizeof(struct rte_ipv6_hdr) + UINT16_MAX)

/* What is left of a frame. */
struct packet {
	const uint8_t *bytes;
	size_t captured;
	size_t length; /* On the wire. */
	uint16_t ether_type;
	bool has_tag;
	uint16_t tag; /* The innermost VLAN tag's control field. */
	const char *tunnel; /* The innermost one, or NULL. */
	bool is_partial; /* A tunnel has truncated or fragmented it. */
};

enum content {
	CONTENT_ROCE,
	CONTENT_OTHER,
	CONTENT_HIDDEN, /* It may hold RoCE, in a form that is not read. */
};

struct link_type;

/* Returns NULL for one of libpcap's DLT_* values that is not read. */
const struct link_type *link_type_find(int dlt);

/* With CONTENT_ROCE, @p packet starts at the IP header. */
enum content unwrap(const struct link_type *link, const struct pcap_pkthdr *header,
		    const uint8_t *frame, struct packet *packet);

#endif /* TESTRDMA_PCAP_UNWRAP_H */
