/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PACKET_H
#define ROCE_PACKET_H

/* InfiniBand transport headers (IBA volume 1, chapter 9): bytes to fields and back. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_rdmadev_pmd_ib.h>

#include "wire/bytes.h"

#define ROCE_BTH_SIZE 12U
#define ROCE_BTH_PSN_OFFSET 8U /* Of the word that ends with the PSN. */
#define ROCE_DETH_SIZE 8U
#define ROCE_RETH_SIZE 16U
#define ROCE_AETH_SIZE 4U
#define ROCE_ICRC_SIZE 4U
#define ROCE_MAX_TRANSPORT_HEADERS 40U /* BTH and AtomicETH. */
#define ROCE_MIN_MTU 256U
#define ROCE_MAX_MTU 4096U
#define ROCE_MAX_PACKET (ROCE_MAX_TRANSPORT_HEADERS + ROCE_MAX_MTU + ROCE_ICRC_SIZE)
#define ROCE_MAX_MESSAGE (1U << 31)
#define ROCE_24_BITS 0xffffffU
#define ROCE_DEFAULT_PKEY 0xffffU
#define ROCE_GSI_QP_NUM 1U

/* An opcode is a service in the top three bits and an operation in the rest. */
enum roce_service {
	ROCE_RC = 0x00,
	ROCE_UC = 0x20,
	ROCE_UD = 0x60,
	ROCE_SERVICE_MASK = 0xe0,
};

enum roce_operation {
	ROCE_SEND_FIRST = 0x00,
	ROCE_SEND_MIDDLE = 0x01,
	ROCE_SEND_LAST = 0x02,
	ROCE_SEND_LAST_IMM = 0x03,
	ROCE_SEND_ONLY = 0x04,
	ROCE_SEND_ONLY_IMM = 0x05,
	ROCE_WRITE_FIRST = 0x06,
	ROCE_WRITE_MIDDLE = 0x07,
	ROCE_WRITE_LAST = 0x08,
	ROCE_WRITE_LAST_IMM = 0x09,
	ROCE_WRITE_ONLY = 0x0a,
	ROCE_WRITE_ONLY_IMM = 0x0b,
	ROCE_READ_REQUEST = 0x0c,
	ROCE_READ_RESPONSE_FIRST = 0x0d,
	ROCE_READ_RESPONSE_MIDDLE = 0x0e,
	ROCE_READ_RESPONSE_LAST = 0x0f,
	ROCE_READ_RESPONSE_ONLY = 0x10,
	ROCE_ACKNOWLEDGE = 0x11,
	ROCE_ATOMIC_ACKNOWLEDGE = 0x12,
	ROCE_COMPARE_SWAP = 0x13,
	ROCE_FETCH_ADD = 0x14,
	ROCE_SEND_LAST_INVALIDATE = 0x16,
	ROCE_SEND_ONLY_INVALIDATE = 0x17,
	ROCE_CNP = 0x81, /* A whole opcode: congestion notification (Annex A17.9.3). */
	/*
	 * A whole opcode too, of those left to manufacturers. Its PSN is the one that the responder
	 * expects, and its payload has a bit for each from there on that it keeps, lowest bit
	 * first. The solicited bit says that it answers an offer.
	 */
	ROCE_REPORT = 0xc0,
};

/* A repeated empty write to this address offers to take reports. A standard peer ignores it. */
#define ROCE_OFFER_ADDRESS UINT64_C(0x6470646b2d737231) /* "dpdk-sr1" */

enum roce_trait {
	/* The headers after the BTH, in their order on the wire. */
	ROCE_HAS_DETH = 1 << 0,
	ROCE_HAS_RETH = 1 << 1,
	ROCE_HAS_ATOMIC_ETH = 1 << 2,
	ROCE_HAS_AETH = 1 << 3,
	ROCE_HAS_ATOMIC_ACK_ETH = 1 << 4,
	ROCE_HAS_IMM = 1 << 5,
	ROCE_HAS_IETH = 1 << 6,
	ROCE_HAS_PAYLOAD = 1 << 7,
	ROCE_STARTS_MESSAGE = 1 << 8,
	ROCE_ENDS_MESSAGE = 1 << 9,
	ROCE_IS_SEND = 1 << 10,
	ROCE_IS_WRITE = 1 << 11,
	ROCE_IS_RESPONSE = 1 << 12,
};

#define ROCE_IS_WHOLE_MESSAGE (ROCE_STARTS_MESSAGE | ROCE_ENDS_MESSAGE)

struct roce_opcode {
	uint16_t traits; /* enum roce_trait bits; 0 for an opcode that we do not know. */
	uint16_t header_length; /* The BTH included. */
};

extern const struct roce_opcode roce_opcodes[UINT8_MAX + 1];

/* The AETH syndrome: a kind in bits 6 and 5, and a credit count, RNR timer or NAK code. */
enum roce_syndrome {
	ROCE_AETH_ACK = 0x00,
	ROCE_AETH_RNR_NAK = 0x20,
	ROCE_AETH_NAK = 0x60,
	ROCE_AETH_KIND_MASK = 0x60,
	ROCE_AETH_VALUE_MASK = 0x1f,
	ROCE_ACK_NO_CREDITS = 0x1f,
	ROCE_NAK_SEQUENCE = 0x60,
	ROCE_NAK_INVALID_REQUEST = 0x61,
	ROCE_NAK_ACCESS = 0x62,
	ROCE_NAK_OPERATION = 0x63,
};

/* In host byte order. A field has meaning only if the opcode has its header. */
struct roce_packet {
	const uint8_t *payload;
	uint32_t length; /* Of the payload, without the pad. */
	/* These four are the BTH's start. */
	uint32_t dest_qp_num;
	uint16_t pkey; /* Received packets only: ours carry the default key. */
	uint8_t opcode;
	bool solicited;
	uint32_t psn; /* The top eight bits are not sent. */
	bool ack_request;
	uint8_t syndrome; /* AETH */
	uint32_t msn; /* AETH; the top eight bits are not sent. */
	uint64_t va; /* RETH, AtomicETH */
	uint32_t rkey; /* RETH, AtomicETH */
	uint32_t dma_length; /* RETH */
	uint64_t operand; /* AtomicETH: swap or add data. AtomicAckETH: the original data. */
	uint64_t compare; /* AtomicETH */
	uint32_t imm; /* ImmDt, or the key in an IETH */
	uint32_t qkey; /* DETH */
	uint32_t source_qp_num; /* DETH */
	const uint8_t *ip; /* Received packets only: the IP header, which UD delivers. */
};

static inline uint16_t
roce_packet_traits(const struct roce_packet *packet)
{
	return roce_opcodes[packet->opcode].traits;
}

static inline uint32_t
roce_padded(uint32_t length)
{
	return (length + 3) & ~3U;
}

/* Could a UDP payload of this length be a packet? */
static inline bool
roce_packet_length_ok(uint32_t length)
{
	return length % 4 == 0 && length >= ROCE_BTH_SIZE + ROCE_ICRC_SIZE &&
	       length <= ROCE_MAX_PACKET;
}

/* Have they one length, and the same bytes up to their PSNs? */
static inline bool
roce_packet_is_like(const struct roce_packet *packet, const struct roce_packet *first)
{
	const size_t length = offsetof(struct roce_packet, length);
	const size_t opcode = offsetof(struct roce_packet, opcode);

	/* With the QP's number and the solicited bit, which lie behind them. */
	return memcmp((const char *)packet + length, (const char *)first + length, 8) == 0 &&
	       memcmp((const char *)packet + opcode, (const char *)first + opcode, 2) == 0;
}

enum roce_packet_verdict {
	ROCE_PACKET_OK,
	ROCE_PACKET_TRUNCATED, /* Shorter than its headers. */
	ROCE_PACKET_BAD_HEADER, /* Transport version, pad, or a payload that cannot be there. */
	ROCE_PACKET_UNKNOWN_OPCODE, /* The BTH's fields are filled in all the same. */
};

/* Can it be checked, and given to the QP that it names? */
static inline bool
roce_packet_is_whole(enum roce_packet_verdict verdict)
{
	return verdict == ROCE_PACKET_OK || verdict == ROCE_PACKET_UNKNOWN_OPCODE;
}

/* Decode a UDP payload, from the BTH to the end of the ICRC. It leaves packet->ip alone. */
enum roce_packet_verdict roce_packet_parse(const uint8_t *bth, uint32_t length,
					   struct roce_packet *packet);

static inline uint32_t
roce_bth_qp_num(const uint8_t *bth)
{
	return roce_get32(bth + sizeof(uint32_t)) & ROCE_24_BITS;
}

/* Encode the headers of a packet with a known opcode. Returns their length. */
uint32_t roce_packet_write(const struct roce_packet *packet, uint8_t *bth);

#endif /* ROCE_PACKET_H */
