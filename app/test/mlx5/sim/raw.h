/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef SIM_RAW_H
#define SIM_RAW_H

/* The NIC's Ethernet side: it parses a frame, finds its flows, and hashes it to a queue. */

#include <net/ethernet.h>

#include "nic.h"

#define RSS_KEY_SIZE 40

#define HASH_IPV4 (MLX5_RX_HASH_SRC_IPV4 | MLX5_RX_HASH_DST_IPV4)
#define HASH_IPV6 (MLX5_RX_HASH_SRC_IPV6 | MLX5_RX_HASH_DST_IPV6)
#define HASH_TCP (MLX5_RX_HASH_SRC_PORT_TCP | MLX5_RX_HASH_DST_PORT_TCP)
#define HASH_UDP (MLX5_RX_HASH_SRC_PORT_UDP | MLX5_RX_HASH_DST_PORT_UDP)
#define HASHABLE_FIELDS (HASH_IPV4 | HASH_IPV6 | HASH_TCP | HASH_UDP)

/* What flows match, as on the wire. What a frame lacks is zero. */
struct fields {
	uint8_t dest_mac[ETH_ALEN];
	uint8_t source_mac[ETH_ALEN];
	uint8_t has_customer_tag; /* The outer tag is 802.1Q's, and not 802.1ad's. */
	uint8_t tag[2];
	uint8_t ether_type[2];
	uint8_t ip_version;
	uint8_t traffic_class;
	uint8_t protocol;
	uint8_t source[16]; /* IPv4's come first. */
	uint8_t dest[16];
	uint8_t source_port[2];
	uint8_t dest_port[2];
};

struct frame {
	uint8_t *bytes;
	uint32_t length;
	struct fields fields;
	bool is_tagged;
	bool is_fragment;
	uint32_t ip_offset;
	uint32_t ip_header_size;
	uint32_t ip_size; /* As its header has it. */
	bool has_ports;
};

/* frame.c */
void frame_parse(struct frame *frame);
void frame_fill_checksums(struct frame *frame, bool of_ip, bool of_transport);
struct frame_report frame_report(const struct frame *frame); /* Without the hash. */

/* rss.c: the WQ that an RSS QP picks. */
struct qp *rss_spread(const struct object *rss_qp, const struct frame *frame,
		      struct frame_report *report);

/* steering.c: call ethernet_deliver() for each QP that gets the frame. */
void flow_steer(const struct frame *frame);

/* ethernet.c */
void ethernet_deliver(struct object *target, const struct frame *frame);

#endif /* SIM_RAW_H */
