/* SPDX-License-Identifier: BSD-3-Clause */

/* Reads and writes the transport's headers, by a table of opcodes. */

#include <rte_branch_prediction.h>

#include "wire/bytes.h"
#include "wire/packet.h"

#define DETH_SIZE 8
#define ATOMIC_ETH_SIZE 28
#define ATOMIC_ACK_ETH_SIZE 8
#define IMM_SIZE 4

/* The BTH's second byte, and the first bit of its ninth. */
#define BTH_SOLICITED 0x80U
#define BTH_MIGRATED 0x40U /* Set on every packet of a QP without an alternate path. */
#define BTH_PAD_SHIFT 4
#define BTH_VERSION_MASK 0x0fU
#define BTH_BECN (1U << 30) /* In the word that ends with the QP number. */
#define BTH_ACK_REQUEST (1U << 31)

#define SIZE_IF(traits, trait, size) (((traits) & (trait)) != 0 ? (size) : 0)
#define OPCODE(traits) \
	{ \
		(traits), ROCE_BTH_SIZE + SIZE_IF(traits, ROCE_HAS_DETH, DETH_SIZE) + \
				  SIZE_IF(traits, ROCE_HAS_RETH, ROCE_RETH_SIZE) + \
				  SIZE_IF(traits, ROCE_HAS_ATOMIC_ETH, ATOMIC_ETH_SIZE) + \
				  SIZE_IF(traits, ROCE_HAS_AETH, ROCE_AETH_SIZE) + \
				  SIZE_IF(traits, ROCE_HAS_ATOMIC_ACK_ETH, ATOMIC_ACK_ETH_SIZE) + \
				  SIZE_IF(traits, ROCE_HAS_IMM | ROCE_HAS_IETH, IMM_SIZE) \
	}

#define FIRST ROCE_STARTS_MESSAGE
#define LAST ROCE_ENDS_MESSAGE
#define ONLY (FIRST | LAST)
#define SEND (ROCE_IS_SEND | ROCE_HAS_PAYLOAD)
#define WRITE (ROCE_IS_WRITE | ROCE_HAS_PAYLOAD)
#define READ_RESPONSE (ROCE_IS_RESPONSE | ROCE_HAS_PAYLOAD)

/* clang-format off */
#define SENDS_AND_WRITES(service) \
	[(service) | ROCE_SEND_FIRST] = OPCODE(SEND | FIRST), \
	[(service) | ROCE_SEND_MIDDLE] = OPCODE(SEND), \
	[(service) | ROCE_SEND_LAST] = OPCODE(SEND | LAST), \
	[(service) | ROCE_SEND_LAST_IMM] = OPCODE(SEND | LAST | ROCE_HAS_IMM), \
	[(service) | ROCE_SEND_ONLY] = OPCODE(SEND | ONLY), \
	[(service) | ROCE_SEND_ONLY_IMM] = OPCODE(SEND | ONLY | ROCE_HAS_IMM), \
	[(service) | ROCE_WRITE_FIRST] = OPCODE(WRITE | FIRST | ROCE_HAS_RETH), \
	[(service) | ROCE_WRITE_MIDDLE] = OPCODE(WRITE), \
	[(service) | ROCE_WRITE_LAST] = OPCODE(WRITE | LAST), \
	[(service) | ROCE_WRITE_LAST_IMM] = OPCODE(WRITE | LAST | ROCE_HAS_IMM), \
	[(service) | ROCE_WRITE_ONLY] = OPCODE(WRITE | ONLY | ROCE_HAS_RETH), \
	[(service) | ROCE_WRITE_ONLY_IMM] = OPCODE(WRITE | ONLY | ROCE_HAS_RETH | ROCE_HAS_IMM)
/* clang-format on */

const struct roce_opcode roce_opcodes[UINT8_MAX + 1] = {
	SENDS_AND_WRITES(ROCE_RC),
	[ROCE_READ_REQUEST] = OPCODE(ONLY | ROCE_HAS_RETH),
	[ROCE_READ_RESPONSE_FIRST] = OPCODE(READ_RESPONSE | FIRST | ROCE_HAS_AETH),
	[ROCE_READ_RESPONSE_MIDDLE] = OPCODE(READ_RESPONSE),
	[ROCE_READ_RESPONSE_LAST] = OPCODE(READ_RESPONSE | LAST | ROCE_HAS_AETH),
	[ROCE_READ_RESPONSE_ONLY] = OPCODE(READ_RESPONSE | ONLY | ROCE_HAS_AETH),
	[ROCE_ACKNOWLEDGE] = OPCODE(ROCE_IS_RESPONSE | ONLY | ROCE_HAS_AETH),
	[ROCE_ATOMIC_ACKNOWLEDGE] =
		OPCODE(ROCE_IS_RESPONSE | ONLY | ROCE_HAS_AETH | ROCE_HAS_ATOMIC_ACK_ETH),
	[ROCE_COMPARE_SWAP] = OPCODE(ONLY | ROCE_HAS_ATOMIC_ETH),
	[ROCE_FETCH_ADD] = OPCODE(ONLY | ROCE_HAS_ATOMIC_ETH),
	[ROCE_SEND_LAST_INVALIDATE] = OPCODE(SEND | LAST | ROCE_HAS_IETH),
	[ROCE_SEND_ONLY_INVALIDATE] = OPCODE(SEND | ONLY | ROCE_HAS_IETH),
	SENDS_AND_WRITES(ROCE_UC),
	[ROCE_UD | ROCE_SEND_ONLY] = OPCODE(SEND | ONLY | ROCE_HAS_DETH),
	[ROCE_UD | ROCE_SEND_ONLY_IMM] = OPCODE(SEND | ONLY | ROCE_HAS_DETH | ROCE_HAS_IMM),
	[ROCE_CNP] = OPCODE(ONLY | ROCE_HAS_PAYLOAD), /* Sixteen reserved bytes. */
	[ROCE_REPORT] = OPCODE(ROCE_IS_RESPONSE | ONLY | ROCE_HAS_PAYLOAD),
};

static __rte_always_inline void
parse_extensions(const uint8_t *at, uint16_t traits, struct roce_packet *packet)
{
	if ((traits & ROCE_HAS_DETH) != 0) {
		packet->qkey = roce_get32(at);
		packet->source_qp_num = roce_get32(at + 4) & ROCE_24_BITS;
		at += DETH_SIZE;
	} else if ((traits & ROCE_HAS_RETH) != 0) {
		packet->va = roce_get64(at);
		packet->rkey = roce_get32(at + 8);
		packet->dma_length = roce_get32(at + 12);
		at += ROCE_RETH_SIZE;
	} else if ((traits & ROCE_HAS_ATOMIC_ETH) != 0) {
		packet->va = roce_get64(at);
		packet->rkey = roce_get32(at + 8);
		packet->operand = roce_get64(at + 12);
		packet->compare = roce_get64(at + 20);
	} else if ((traits & ROCE_HAS_AETH) != 0) {
		packet->syndrome = at[0];
		packet->msn = roce_get32(at) & ROCE_24_BITS;
		if ((traits & ROCE_HAS_ATOMIC_ACK_ETH) != 0)
			packet->operand = roce_get64(at + ROCE_AETH_SIZE);
	}
	if ((traits & (ROCE_HAS_IMM | ROCE_HAS_IETH)) != 0)
		packet->imm = roce_get32(at);
}

enum roce_packet_verdict
roce_packet_parse(const uint8_t *bth, uint32_t length, struct roce_packet *packet)
{
	struct roce_opcode opcode;
	uint32_t pad;

	if (unlikely(length < ROCE_BTH_SIZE + ROCE_ICRC_SIZE))
		return ROCE_PACKET_TRUNCATED;
	if (unlikely((bth[1] & BTH_VERSION_MASK) != 0 || length % 4 != 0))
		return ROCE_PACKET_BAD_HEADER;
	packet->opcode = bth[0];
	packet->solicited = (bth[1] & BTH_SOLICITED) != 0;
	packet->pkey = roce_get16(bth + 2);
	packet->dest_qp_num = roce_get32(bth + 4) & ROCE_24_BITS;
	packet->ack_request = (roce_get32(bth + 8) & BTH_ACK_REQUEST) != 0;
	packet->psn = roce_get32(bth + 8) & ROCE_24_BITS;

	opcode = roce_opcodes[packet->opcode];
	if (unlikely(opcode.traits == 0)) {
		packet->payload = bth + ROCE_BTH_SIZE;
		packet->length = 0;
		return ROCE_PACKET_UNKNOWN_OPCODE;
	}
	if (unlikely(length < opcode.header_length + ROCE_ICRC_SIZE))
		return ROCE_PACKET_TRUNCATED;
	length -= opcode.header_length + ROCE_ICRC_SIZE;
	pad = (bth[1] >> BTH_PAD_SHIFT) & 3;
	if (unlikely(pad > length || (length != 0 && (opcode.traits & ROCE_HAS_PAYLOAD) == 0)))
		return ROCE_PACKET_BAD_HEADER;
	packet->payload = bth + opcode.header_length;
	packet->length = length - pad;
	parse_extensions(bth + ROCE_BTH_SIZE, opcode.traits, packet);
	return ROCE_PACKET_OK;
}

void
roce_packet_parse_like(const uint8_t *bth, struct roce_packet *packet)
{
	const struct roce_opcode opcode = roce_opcodes[packet->opcode];
	const ptrdiff_t ip_offset = packet->ip - packet->payload;

	packet->ack_request = (roce_get32(bth + ROCE_BTH_PSN_OFFSET) & BTH_ACK_REQUEST) != 0;
	packet->psn = roce_bth_psn(bth);
	packet->payload = bth + (opcode.traits != 0 ? opcode.header_length : ROCE_BTH_SIZE);
	packet->ip = packet->payload + ip_offset;
	parse_extensions(bth + ROCE_BTH_SIZE, opcode.traits, packet);
}

static __rte_always_inline void
write_extensions(const struct roce_packet *packet, uint16_t traits, uint8_t *at)
{
	if ((traits & ROCE_HAS_DETH) != 0) {
		roce_put32(at, packet->qkey);
		roce_put32(at + 4, packet->source_qp_num);
		at += DETH_SIZE;
	} else if ((traits & ROCE_HAS_RETH) != 0) {
		roce_put64(at, packet->va);
		roce_put64(at + 8, (uint64_t)packet->rkey << 32 | packet->dma_length);
		at += ROCE_RETH_SIZE;
	} else if ((traits & ROCE_HAS_ATOMIC_ETH) != 0) {
		roce_put64(at, packet->va);
		roce_put32(at + 8, packet->rkey);
		roce_put64(at + 12, packet->operand);
		roce_put64(at + 20, packet->compare);
	} else if ((traits & ROCE_HAS_AETH) != 0) {
		roce_put32(at, (uint32_t)packet->syndrome << 24 | (packet->msn & ROCE_24_BITS));
		if ((traits & ROCE_HAS_ATOMIC_ACK_ETH) != 0)
			roce_put64(at + ROCE_AETH_SIZE, packet->operand);
	}
	if ((traits & (ROCE_HAS_IMM | ROCE_HAS_IETH)) != 0)
		roce_put32(at, packet->imm);
}

static __rte_always_inline void
write_from_psn(const struct roce_packet *packet, uint16_t traits, uint8_t *bth)
{
	roce_put32(bth + ROCE_BTH_PSN_OFFSET,
		   (uint32_t)packet->ack_request * BTH_ACK_REQUEST | (packet->psn & ROCE_24_BITS));
	write_extensions(packet, traits, bth + ROCE_BTH_SIZE);
}

static __rte_always_inline void
write_all_from_psn(const struct roce_packet *packets, uint16_t nb_packets, uint16_t traits,
		   uint8_t *const *frames, uint32_t bth_offset)
{
	for (uint16_t i = 0; i < nb_packets; i++)
		write_from_psn(&packets[i], traits, frames[i] + bth_offset);
}

void
roce_packets_write_like(const struct roce_packet *packets, uint16_t nb_packets,
			uint8_t *const *frames, uint32_t bth_offset)
{
	const uint16_t headers = roce_packet_traits(packets) & (ROCE_HAS_PAYLOAD - 1);

	/* The commonest get loops with no branch. */
	if (headers == 0)
		write_all_from_psn(packets, nb_packets, 0, frames, bth_offset);
	else if (headers == ROCE_HAS_RETH)
		write_all_from_psn(packets, nb_packets, ROCE_HAS_RETH, frames, bth_offset);
	else
		write_all_from_psn(packets, nb_packets, headers, frames, bth_offset);
}

uint32_t
roce_packet_write(const struct roce_packet *packet, uint8_t *bth)
{
	struct roce_opcode opcode = roce_opcodes[packet->opcode];
	uint32_t pad = roce_padded(packet->length) - packet->length;
	uint32_t flags = (packet->solicited ? BTH_SOLICITED : 0) | BTH_MIGRATED;
	uint32_t first_word = (uint32_t)packet->opcode << 24 |
			      (flags | pad << BTH_PAD_SHIFT) << 16 | ROCE_DEFAULT_PKEY;
	uint64_t start = (uint64_t)first_word << 32 | packet->dest_qp_num;

	/* A CNP has BECN in place of MigReq (Annex A17.9.3). */
	if (unlikely(packet->opcode == ROCE_CNP))
		start ^= (uint64_t)BTH_MIGRATED << 48 | BTH_BECN;
	roce_put64(bth, start);
	write_from_psn(packet, opcode.traits, bth);
	return opcode.header_length;
}
