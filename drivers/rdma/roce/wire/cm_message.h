/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_WIRE_CM_MESSAGE_H
#define ROCE_WIRE_CM_MESSAGE_H

/*
 * Connection management datagrams (IBA volume 1, 12.6 to 12.11) with the RDMA IP addressing
 * header (Annex A11): bytes to fields and back.
 */

#include <stdbool.h>
#include <stdint.h>

#include <rte_rdma_dev.h>

#include "wire/packet.h"

#define ROCE_MAD_OFFSET (ROCE_BTH_SIZE + 8U) /* Behind the DETH. */
#define ROCE_MAD_SIZE 256U
#define ROCE_GSI_QKEY 0x80010000U
#define ROCE_CM_MAX_RETRIES 15U

/* The MAD's attribute ID. */
enum roce_cm_type {
	ROCE_CM_REQ = 0x10,
	ROCE_CM_MRA = 0x11,
	ROCE_CM_REJ = 0x12,
	ROCE_CM_REP = 0x13,
	ROCE_CM_RTU = 0x14,
	ROCE_CM_DREQ = 0x15,
	ROCE_CM_DREP = 0x16,
	ROCE_CM_SIDR_REQ = 0x17,
	ROCE_CM_SIDR_REP = 0x18,
};

/* What an MRA or a REJ is about. */
enum roce_cm_subject {
	ROCE_CM_ABOUT_REQ = 0,
	ROCE_CM_ABOUT_REP = 1,
	ROCE_CM_ABOUT_OTHER = 2,
};

enum roce_cm_reason {
	ROCE_CM_REJ_NO_RESOURCES = 3,
	ROCE_CM_REJ_TIMEOUT = 4,
	ROCE_CM_REJ_UNSUPPORTED = 5,
	ROCE_CM_REJ_INVALID_SERVICE_ID = 8,
	ROCE_CM_REJ_INVALID_TRANSPORT = 9,
	ROCE_CM_REJ_STALE = 10,
	ROCE_CM_REJ_INVALID_GID = 12,
	ROCE_CM_REJ_INVALID_MTU = 26,
	ROCE_CM_REJ_CONSUMER = 28,
};

enum roce_cm_sidr_status {
	ROCE_CM_SIDR_OK = 0,
	ROCE_CM_SIDR_UNSUPPORTED = 1,
	ROCE_CM_SIDR_REJECTED = 2,
	ROCE_CM_SIDR_NO_QP = 3,
};

/* A service ID is one of these plus the port. */
#define ROCE_CM_SERVICE_RC UINT64_C(0x01060000) /* TCP's port space. */
#define ROCE_CM_SERVICE_UD UINT64_C(0x01110000) /* UDP's. */

#define ROCE_CM_TRANSPORT_RC 0

/* The start of a request's private data. */
struct roce_cm_ip_header {
	struct rte_rdma_addr source;
	struct rte_rdma_addr dest;
	uint16_t source_port;
	bool known_version; /* Received messages only. If not, the rest is zero. */
};

/* The primary path of a REQ. */
struct roce_cm_path {
	struct rte_rdma_addr sender_gid;
	struct rte_rdma_addr receiver_gid;
	uint32_t flow_label;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t service_level;
};

/* In host byte order. A time is an exponent: see roce_cm_time_ns(). */
struct roce_cm_message {
	uint64_t transaction_id;
	uint16_t type; /* enum roce_cm_type */
	uint32_t sender_id; /* The Local Communication ID, or a SIDR_REQ's RequestID. */
	uint32_t receiver_id; /* The Remote one, or a SIDR_REP's RequestID. 0 if not known. */
	uint64_t service_id; /* REQ, SIDR_REQ, SIDR_REP */
	uint64_t guid; /* The sender's: REQ, REP, and a REJ for a timeout. */
	uint32_t qp_num; /* The sender's in REQ, REP and SIDR_REP; the receiver's in DREQ. */
	uint32_t qkey; /* SIDR_REP */
	uint32_t starting_psn; /* REQ, REP: the first that the sender expects to receive. */
	uint32_t mtu; /* In bytes, 0 if invalid: REQ, and a REJ for an invalid MTU. */
	uint16_t reason; /* REJ: enum roce_cm_reason. SIDR_REP: enum roce_cm_sidr_status. */
	uint8_t subject; /* MRA, REJ: enum roce_cm_subject */
	uint8_t service_time; /* MRA */
	uint8_t responder_resources; /* REQ, REP */
	uint8_t initiator_depth; /* REQ, REP */
	uint8_t ack_time; /* REQ: the Local ACK Timeout. REP: the Target ACK Delay. */
	uint8_t rnr_retry; /* REQ, REP: for the receiver's QP. */
	bool has_srq; /* REQ, REP */
	/* The rest, up to the data, is for REQ. */
	uint8_t retry_count;
	uint8_t transport; /* The extended type, shifted left by 2, and the basic one. */
	uint8_t receiver_response_time; /* How long the sender waits for an answer. */
	uint8_t sender_response_time; /* How long it may take to give one. */
	uint8_t max_retries;
	struct roce_cm_path path;
	struct roce_cm_ip_header ip; /* SIDR_REQ too. */
	/* Private data, after any IP header. Parsing points it at the whole field. */
	const uint8_t *data;
	uint16_t data_length;
};

enum roce_cm_verdict {
	ROCE_CM_MESSAGE_OK,
	ROCE_CM_MESSAGE_BAD_LENGTH,
	ROCE_CM_MESSAGE_UNSUPPORTED, /* Another management class, version, method or attribute. */
};

/* Decode the payload of a packet for QP1. */
enum roce_cm_verdict roce_cm_message_parse(const uint8_t *mad, uint32_t length,
					   struct roce_cm_message *message);

/* Fill ROCE_MAD_SIZE bytes. Private data is padded with zeros, or cut to fit. */
void roce_cm_message_write(const struct roce_cm_message *message, uint8_t *mad);

/* Do that, and describe the packet that carries those bytes, but for its PSN. */
struct roce_packet roce_cm_packet(const struct roce_cm_message *message, uint8_t *mad);

/* "REQ" and so on, for the type of a message that parsed. */
const char *roce_cm_type_name(uint16_t type);

static inline bool
roce_cm_is_request(const struct roce_cm_message *message)
{
	return message->type == ROCE_CM_REQ || message->type == ROCE_CM_SIDR_REQ;
}

/* A peer that gives up before it has our ID can name only its own. */
static inline bool
roce_cm_is_unaddressed(const struct roce_cm_message *message)
{
	return message->type == ROCE_CM_REJ && message->receiver_id == 0;
}

/* Returns the port that a request asks for, or -1 if its service is not one of ours. */
int roce_cm_request_port(const struct roce_cm_message *request);

/* 4.096 us, doubled `exponent` times. */
static inline uint64_t
roce_cm_time_ns(uint8_t exponent)
{
	return UINT64_C(4096) << exponent;
}

/* The lowest exponent that gives at least this long, or else the highest. */
uint8_t roce_cm_time_exponent(uint64_t time_ns);

#endif /* ROCE_WIRE_CM_MESSAGE_H */
