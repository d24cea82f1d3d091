/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_WIRE_CODEC_H
#define ROCE_WIRE_CODEC_H

/* The steps of reading and writing headers, inline for the loops over a burst. */

#include <stddef.h>

#include <rte_ip.h>

#include "wire/frame.h"

#define ROCE_IPV4_FIELD(name) offsetof(struct rte_ipv4_hdr, name)
#define ROCE_IPV6_FIELD(name) offsetof(struct rte_ipv6_hdr, name)
#define ROCE_UDP_DEST_PORT 2
#define ROCE_UDP_LENGTH 4
#define ROCE_UDP_CHECKSUM 6

/* In a BTH's start, which is its eight bytes before the PSN's word, as a little-endian number. */
#define ROCE_BTH_SOLICITED UINT64_C(0x8000)
#define ROCE_BTH_MIGRATED UINT64_C(0x4000) /* Set on every packet of a QP with one path. */
#define ROCE_BTH_PAD_SHIFT 12
#define ROCE_BTH_PAD_BITS (UINT64_C(3) << ROCE_BTH_PAD_SHIFT)
#define ROCE_BTH_VERSION_BITS UINT64_C(0x0f00)
#define ROCE_BTH_PKEY_SHIFT 16
#define ROCE_BTH_BECN (UINT64_C(0x40) << 32)
/* In the PSN's word. */
#define ROCE_BTH_ACK_REQUEST (1U << 31)

#define ROCE_EXTENSIONS (ROCE_HAS_PAYLOAD - 1)

/* A peer on shared memory can change a packet, so what has been checked must not be read again. */
#define ROCE_KEEP(value) __asm__("" : "+r"(value))

static __rte_always_inline uint64_t
roce_bth_start(const uint8_t *bth)
{
	uint64_t start;

	memcpy(&start, bth, sizeof(start));
	ROCE_KEEP(start);
	return rte_le_to_cpu_64(start);
}

static __rte_always_inline void
roce_packet_read_extensions(const uint8_t *at, uint16_t traits, struct roce_packet *packet)
{
	if ((traits & ROCE_HAS_RETH) != 0) {
		packet->va = roce_get64(at);
		packet->rkey = roce_get32(at + 8);
		packet->dma_length = roce_get32(at + 12);
		at += ROCE_RETH_SIZE;
	} else if ((traits & ROCE_HAS_AETH) != 0) {
		packet->syndrome = at[0];
		packet->msn = roce_get32(at) & ROCE_24_BITS;
		if ((traits & ROCE_HAS_ATOMIC_ACK_ETH) != 0)
			packet->operand = roce_get64(at + ROCE_AETH_SIZE);
	} else if ((traits & ROCE_HAS_DETH) != 0) {
		packet->qkey = roce_get32(at);
		packet->source_qp_num = roce_get32(at + 4) & ROCE_24_BITS;
		at += ROCE_DETH_SIZE;
	} else if ((traits & ROCE_HAS_ATOMIC_ETH) != 0) {
		packet->va = roce_get64(at);
		packet->rkey = roce_get32(at + 8);
		packet->operand = roce_get64(at + 12);
		packet->compare = roce_get64(at + 20);
	}
	if ((traits & (ROCE_HAS_IMM | ROCE_HAS_IETH)) != 0)
		packet->imm = roce_get32(at);
}

static __rte_always_inline void
roce_packet_read_psn(const uint8_t *bth, struct roce_packet *packet)
{
	const uint32_t word = roce_get32(bth + ROCE_BTH_PSN_OFFSET);

	packet->ack_request = (word & ROCE_BTH_ACK_REQUEST) != 0;
	packet->psn = word & ROCE_24_BITS;
}

/* As roce_packet_parse(), and give the BTH's start. */
static __rte_always_inline enum roce_packet_verdict
roce_packet_read(const uint8_t *bth, uint32_t length, struct roce_packet *packet, uint64_t *start)
{
	struct roce_opcode opcode;
	int32_t padded, pad;

	if (unlikely(length < ROCE_BTH_SIZE + ROCE_ICRC_SIZE))
		return ROCE_PACKET_TRUNCATED;
	*start = roce_bth_start(bth);
	if (unlikely((*start & ROCE_BTH_VERSION_BITS) != 0 || length % 4 != 0))
		return ROCE_PACKET_BAD_HEADER;
	packet->dest_qp_num = (uint32_t)rte_bswap64(*start) & ROCE_24_BITS;
	packet->pkey = rte_bswap16((uint16_t)(*start >> ROCE_BTH_PKEY_SHIFT));
	packet->opcode = (uint8_t)*start;
	packet->solicited = (*start & ROCE_BTH_SOLICITED) != 0;
	roce_packet_read_psn(bth, packet);

	opcode = roce_opcodes[(uint8_t)*start];
	padded = (int32_t)(length - opcode.header_length - ROCE_ICRC_SIZE);
	pad = (int32_t)((*start & ROCE_BTH_PAD_BITS) >> ROCE_BTH_PAD_SHIFT);
	if (unlikely(opcode.traits == 0)) {
		packet->payload = bth + ROCE_BTH_SIZE;
		packet->length = 0;
		return ROCE_PACKET_UNKNOWN_OPCODE;
	}
	if (unlikely(padded < pad || ((opcode.traits & ROCE_HAS_PAYLOAD) == 0 && padded != 0)))
		return padded < 0 ? ROCE_PACKET_TRUNCATED : ROCE_PACKET_BAD_HEADER;
	packet->payload = bth + opcode.header_length;
	packet->length = (uint32_t)(padded - pad);
	roce_packet_read_extensions(bth + ROCE_BTH_SIZE, opcode.traits, packet);
	return ROCE_PACKET_OK;
}

/* Its length, and its BTH's start. */
static __rte_always_inline void
roce_packet_copy_likeness(struct roce_packet *to, const struct roce_packet *from)
{
	const size_t offset = offsetof(struct roce_packet, length);

	memcpy((char *)to + offset, (const char *)from + offset,
	       offsetof(struct roce_packet, psn) - offset);
}

/* The start of the BTH of a packet that is to be sent, as it lies in memory. */
static __rte_always_inline uint64_t
roce_packet_make_start(const struct roce_packet *packet)
{
	/* A CNP has BECN in place of MigReq (Annex A17.9.3). */
	const uint64_t flags =
		unlikely(packet->opcode == ROCE_CNP) ? ROCE_BTH_BECN : ROCE_BTH_MIGRATED;

	return rte_cpu_to_le_64(rte_bswap64(packet->dest_qp_num) | flags | packet->opcode |
				ROCE_DEFAULT_PKEY << ROCE_BTH_PKEY_SHIFT |
				packet->solicited * ROCE_BTH_SOLICITED |
				(-packet->length & 3) << ROCE_BTH_PAD_SHIFT);
}

static __rte_always_inline void
roce_packet_write_extensions(const struct roce_packet *packet, uint16_t traits, uint8_t *at)
{
	if ((traits & ROCE_HAS_RETH) != 0) {
		roce_put64(at, packet->va);
		roce_put32(at + 8, packet->rkey);
		roce_put32(at + 12, packet->dma_length);
		at += ROCE_RETH_SIZE;
	} else if ((traits & ROCE_HAS_AETH) != 0) {
		roce_put32(at, (uint32_t)packet->syndrome << 24 | (packet->msn & ROCE_24_BITS));
		if ((traits & ROCE_HAS_ATOMIC_ACK_ETH) != 0)
			roce_put64(at + ROCE_AETH_SIZE, packet->operand);
	} else if ((traits & ROCE_HAS_DETH) != 0) {
		roce_put32(at, packet->qkey);
		roce_put32(at + 4, packet->source_qp_num);
		at += ROCE_DETH_SIZE;
	} else if ((traits & ROCE_HAS_ATOMIC_ETH) != 0) {
		roce_put64(at, packet->va);
		roce_put32(at + 8, packet->rkey);
		roce_put64(at + 12, packet->operand);
		roce_put64(at + 20, packet->compare);
	}
	if ((traits & (ROCE_HAS_IMM | ROCE_HAS_IETH)) != 0)
		roce_put32(at, packet->imm);
}

static __rte_always_inline void
roce_packet_write_from_psn(const struct roce_packet *packet, uint16_t traits, uint8_t *bth)
{
	const uint32_t word =
		(uint32_t)packet->ack_request * ROCE_BTH_ACK_REQUEST | (packet->psn & ROCE_24_BITS);

	roce_put32(bth + ROCE_BTH_PSN_OFFSET, word);
	roce_packet_write_extensions(packet, traits, bth + ROCE_BTH_SIZE);
}

static __rte_always_inline void
roce_packet_write_from(uint64_t start, const struct roce_packet *packet, uint16_t traits,
		       uint8_t *bth)
{
	memcpy(bth, &start, sizeof(start));
	roce_packet_write_from_psn(packet, traits, bth);
}

/* Copy a payload behind its headers, and pad it. */
static __rte_always_inline void
roce_packet_write_payload(const uint8_t *payload, uint32_t length, uint8_t *at)
{
	if (length % 4 != 0)
		memset(at + (length & ~3U), 0, 4);
	roce_copy(at, payload, length);
}

/* What the headers of a flow's frame have beyond its prefix. Like packets share it. */
struct roce_heads {
	uint64_t bth_start;
	struct roce_opcode opcode;
	uint32_t udp_length;
	rte_be32_t udp_word; /* The length, and no checksum. */
	rte_be16_t ip_length;
	rte_be16_t ipv4_checksum;
};

static __rte_always_inline void
roce_heads_set_length(struct roce_heads *heads, const struct roce_prefix *prefix,
		      uint32_t udp_length, bool is_ipv6)
{
	const uint32_t ip_length = udp_length + (is_ipv6 ? 0 : ROCE_IPV4_SIZE);
	const uint32_t sum = prefix->ipv4_sum + ip_length;

	heads->udp_length = udp_length;
	heads->udp_word = rte_cpu_to_be_32(udp_length << 16);
	heads->ip_length = rte_cpu_to_be_16((uint16_t)ip_length);
	heads->ipv4_checksum = rte_cpu_to_be_16((uint16_t) ~(sum + (sum >> 16)));
}

static __rte_always_inline struct roce_heads
roce_heads_of(const struct roce_prefix *prefix, const struct roce_packet *packet, bool is_ipv6)
{
	struct roce_heads heads = {roce_packet_make_start(packet), roce_opcodes[packet->opcode]};

	roce_heads_set_length(&heads, prefix,
			      ROCE_UDP_SIZE + heads.opcode.header_length +
				      roce_padded(packet->length) + ROCE_ICRC_SIZE,
			      is_ipv6);
	return heads;
}

static __rte_always_inline size_t
roce_ip_to_bth(bool is_ipv6)
{
	return (is_ipv6 ? ROCE_IPV6_SIZE : ROCE_IPV4_SIZE) + ROCE_UDP_SIZE;
}

/* Write all that comes before the BTH, and possibly over its first bytes. */
static __rte_always_inline void
roce_frame_write_envelope(const struct roce_prefix *prefix, const struct roce_heads *heads,
			  bool is_ipv6, uint8_t *frame, uint8_t *ip)
{
	memcpy(frame, prefix->bytes, is_ipv6 ? ROCE_PREFIX_SIZE : 3 * ROCE_PREFIX_SIZE / 4);
	memcpy(ip + roce_ip_to_bth(is_ipv6) - ROCE_UDP_SIZE + ROCE_UDP_LENGTH, &heads->udp_word, 4);
	memcpy(ip + (is_ipv6 ? ROCE_IPV6_FIELD(payload_len) : ROCE_IPV4_FIELD(total_length)),
	       &heads->ip_length, 2);
	if (!is_ipv6)
		memcpy(ip + ROCE_IPV4_FIELD(hdr_checksum), &heads->ipv4_checksum, 2);
}

#endif /* ROCE_WIRE_CODEC_H */
