/* SPDX-License-Identifier: BSD-3-Clause */

/* The table of opcodes, and reading and writing the transport's headers of one packet. */

#include "wire/codec.h"

#define LIES_BEHIND(field, other) \
	(offsetof(struct roce_packet, field) == \
	 offsetof(struct roce_packet, other) + sizeof(((struct roce_packet *)NULL)->other))

_Static_assert(LIES_BEHIND(dest_qp_num, length) && LIES_BEHIND(pkey, dest_qp_num) &&
		       LIES_BEHIND(opcode, pkey) && LIES_BEHIND(solicited, opcode) &&
		       LIES_BEHIND(psn, solicited),
	       "like packets are compared and copied in words");

#define ATOMIC_ETH_SIZE 28
#define ATOMIC_ACK_ETH_SIZE 8
#define IMM_SIZE 4

#define SIZE_IF(traits, trait, size) (((traits) & (trait)) != 0 ? (size) : 0)
#define OPCODE(traits) \
	{ \
		(traits), ROCE_BTH_SIZE + SIZE_IF(traits, ROCE_HAS_DETH, ROCE_DETH_SIZE) + \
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

enum roce_packet_verdict
roce_packet_parse(const uint8_t *bth, uint32_t length, struct roce_packet *packet)
{
	uint64_t start;

	return roce_packet_read(bth, length, packet, &start);
}

uint32_t
roce_packet_write(const struct roce_packet *packet, uint8_t *bth)
{
	const struct roce_opcode opcode = roce_opcodes[packet->opcode];

	roce_packet_write_from(roce_packet_make_start(packet), packet, opcode.traits, bth);
	return opcode.header_length;
}
