/* SPDX-License-Identifier: BSD-3-Clause */

/* Reads and writes the connection manager's messages. */

#include <string.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "wire/bytes.h"
#include "wire/cm_message.h"
#include "wire/frame.h"

/* The common MAD header (13.4.2). */
#define MAD_HEADER_SIZE 24U
#define MAD_BODY_SIZE (ROCE_MAD_SIZE - MAD_HEADER_SIZE)
#define MAD_CM_SEND 0x01070203U /* Base version 1, the CM class, its version 2, method Send. */
#define MAD_TRANSACTION_ID 8
#define MAD_ATTRIBUTE_ID 16

/* Offsets in a message's body. Most start with the two IDs. */
enum {
	SENDER_ID = 0,
	RECEIVER_ID = 4
};

enum {
	REQ_SERVICE_ID = 8,
	REQ_GUID = 16,
	REQ_QP_NUM = 32, /* 24 bits; responder resources, 8. */
	REQ_INITIATOR_DEPTH = 39,
	REQ_RECEIVER_TIME = 43, /* 5 bits; transport, 2; end-to-end flow control, 1. */
	REQ_PSN = 44,
	REQ_SENDER_TIME = 47, /* 5 bits; retry count, 3. */
	REQ_PKEY = 48,
	REQ_MTU = 50, /* 4 bits; RDC exists, 1; RNR retry count, 3. */
	REQ_MAX_RETRIES = 51, /* 4 bits; SRQ, 1; extended transport, 3. */
	REQ_LIDS = 52,
	REQ_SENDER_GID = 56,
	REQ_RECEIVER_GID = 72,
	REQ_FLOW_LABEL = 88, /* 20 bits; reserved, 6; packet rate, 6. */
	REQ_TRAFFIC_CLASS = 92,
	REQ_HOP_LIMIT = 93,
	REQ_SERVICE_LEVEL = 94, /* 4 bits. */
	REQ_ACK_TIME = 95, /* 5 bits. */
	REQ_IP_HEADER = 140,
};

enum {
	MRA_SUBJECT = 8,
	MRA_SERVICE_TIME = 9
};

enum {
	REJ_SUBJECT = 8,
	REJ_INFO_LENGTH = 9,
	REJ_REASON = 10,
	REJ_INFO = 12
};

enum {
	REP_QP_NUM = 12,
	REP_PSN = 20,
	REP_RESPONDER_RESOURCES = 24,
	REP_INITIATOR_DEPTH = 25,
	REP_ACK_TIME = 26, /* 5 bits; failover, 2; end-to-end flow control, 1. */
	REP_RNR_RETRY = 27, /* 3 bits; SRQ, 1. */
	REP_GUID = 28,
};

enum {
	DREQ_QP_NUM = 8
};

enum {
	SIDR_REQ_PKEY = 4,
	SIDR_REQ_SERVICE_ID = 8,
	SIDR_REQ_IP_HEADER = 16
};

enum {
	SIDR_REP_REQUEST_ID = 0,
	SIDR_REP_STATUS = 4,
	SIDR_REP_QP_NUM = 8,
	SIDR_REP_SERVICE_ID = 12,
	SIDR_REP_QKEY = 20,
};

enum {
	IP_HEADER_VERSION = 0, /* Major, 4 bits; minor, 4. */
	IP_HEADER_FAMILY = 1, /* 4 bits. */
	IP_HEADER_SOURCE_PORT = 2,
	IP_HEADER_SOURCE = 4,
	IP_HEADER_DEST = 20,
	IP_HEADER_SIZE = 36,
};

#define PERMISSIVE_LIDS 0xffffffffU /* Ethernet has none. */
#define MAX_TIME_EXPONENT 31
#define MTU_OF_CODE_0 128U

static uint32_t
get24(const uint8_t *at)
{
	return roce_get32(at) >> 8;
}

/* It clears the byte that follows. */
static void
put24(uint8_t *at, uint32_t value)
{
	roce_put32(at, value << 8);
}

static uint32_t
mtu_from_code(uint8_t code)
{
	uint32_t mtu = MTU_OF_CODE_0 << code;

	return mtu >= ROCE_MIN_MTU && mtu <= ROCE_MAX_MTU ? mtu : 0;
}

static uint8_t
mtu_to_code(uint32_t mtu)
{
	return mtu >= ROCE_MIN_MTU ? rte_bsf32(mtu / MTU_OF_CODE_0) : 0;
}

static void
parse_ip_header(const uint8_t *at, struct roce_cm_ip_header *ip)
{
	unsigned int family = at[IP_HEADER_FAMILY] >> 4;

	if (at[IP_HEADER_VERSION] >> 4 != 0 || (family != 4 && family != 6))
		return;
	ip->known_version = true;
	ip->source_port = roce_get16(at + IP_HEADER_SOURCE_PORT);
	if (family == 4) {
		ip->source =
			rte_rdma_addr_from_ipv4(at + IP_HEADER_SOURCE + RTE_RDMA_ADDR_IPV4_OFFSET);
		ip->dest = rte_rdma_addr_from_ipv4(at + IP_HEADER_DEST + RTE_RDMA_ADDR_IPV4_OFFSET);
	} else {
		memcpy(&ip->source, at + IP_HEADER_SOURCE, sizeof(ip->source));
		memcpy(&ip->dest, at + IP_HEADER_DEST, sizeof(ip->dest));
	}
}

/* Unlike a GID, an IPv4 address here has only zeros in front. */
static void
write_ip_header(const struct roce_cm_ip_header *ip, uint8_t *at)
{
	bool is_ipv4 = rte_rdma_addr_is_ipv4(&ip->dest) != 0;
	size_t skip = is_ipv4 ? RTE_RDMA_ADDR_IPV4_OFFSET : 0;

	at[IP_HEADER_FAMILY] = (is_ipv4 ? 4 : 6) << 4;
	roce_put16(at + IP_HEADER_SOURCE_PORT, ip->source_port);
	memcpy(at + IP_HEADER_SOURCE + skip, ip->source.bytes + skip, sizeof(ip->source) - skip);
	memcpy(at + IP_HEADER_DEST + skip, ip->dest.bytes + skip, sizeof(ip->dest) - skip);
}

static void
parse_ids(const uint8_t *body, struct roce_cm_message *message)
{
	message->sender_id = roce_get32(body + SENDER_ID);
	message->receiver_id = roce_get32(body + RECEIVER_ID);
}

static void
write_ids(const struct roce_cm_message *message, uint8_t *body)
{
	roce_put32(body + SENDER_ID, message->sender_id);
	roce_put32(body + RECEIVER_ID, message->receiver_id);
}

static void
parse_path(const uint8_t *body, struct roce_cm_path *path)
{
	memcpy(&path->sender_gid, body + REQ_SENDER_GID, sizeof(path->sender_gid));
	memcpy(&path->receiver_gid, body + REQ_RECEIVER_GID, sizeof(path->receiver_gid));
	path->flow_label = roce_get32(body + REQ_FLOW_LABEL) >> 12;
	path->traffic_class = body[REQ_TRAFFIC_CLASS];
	path->hop_limit = body[REQ_HOP_LIMIT];
	path->service_level = body[REQ_SERVICE_LEVEL] >> 4;
}

/* The packet rate stays 0: a NIC would throttle its QP to any other. */
static void
write_path(const struct roce_cm_path *path, uint8_t *body)
{
	roce_put32(body + REQ_LIDS, PERMISSIVE_LIDS);
	memcpy(body + REQ_SENDER_GID, &path->sender_gid, sizeof(path->sender_gid));
	memcpy(body + REQ_RECEIVER_GID, &path->receiver_gid, sizeof(path->receiver_gid));
	roce_put32(body + REQ_FLOW_LABEL, path->flow_label << 12);
	body[REQ_TRAFFIC_CLASS] = path->traffic_class;
	body[REQ_HOP_LIMIT] = path->hop_limit;
	body[REQ_SERVICE_LEVEL] = path->service_level << 4;
}

static void
parse_req(const uint8_t *body, struct roce_cm_message *message)
{
	message->sender_id = roce_get32(body + SENDER_ID);
	message->service_id = roce_get64(body + REQ_SERVICE_ID);
	message->guid = roce_get64(body + REQ_GUID);
	message->qp_num = get24(body + REQ_QP_NUM);
	message->responder_resources = body[REQ_QP_NUM + 3];
	message->initiator_depth = body[REQ_INITIATOR_DEPTH];
	message->receiver_response_time = body[REQ_RECEIVER_TIME] >> 3;
	message->transport = (body[REQ_MAX_RETRIES] & 7) << 2 | (body[REQ_RECEIVER_TIME] >> 1 & 3);
	message->starting_psn = get24(body + REQ_PSN);
	message->sender_response_time = body[REQ_SENDER_TIME] >> 3;
	message->retry_count = body[REQ_SENDER_TIME] & 7;
	message->mtu = mtu_from_code(body[REQ_MTU] >> 4);
	message->rnr_retry = body[REQ_MTU] & 7;
	message->max_retries = body[REQ_MAX_RETRIES] >> 4;
	message->has_srq = (body[REQ_MAX_RETRIES] >> 3 & 1) != 0;
	message->ack_time = body[REQ_ACK_TIME] >> 3;
	parse_path(body, &message->path);
	parse_ip_header(body + REQ_IP_HEADER, &message->ip);
}

static void
write_req(const struct roce_cm_message *message, uint8_t *body)
{
	roce_put32(body + SENDER_ID, message->sender_id);
	roce_put64(body + REQ_SERVICE_ID, message->service_id);
	roce_put64(body + REQ_GUID, message->guid);
	put24(body + REQ_QP_NUM, message->qp_num);
	body[REQ_QP_NUM + 3] = message->responder_resources;
	body[REQ_INITIATOR_DEPTH] = message->initiator_depth;
	body[REQ_RECEIVER_TIME] = message->receiver_response_time << 3;
	body[REQ_RECEIVER_TIME] |= (message->transport & 3) << 1;
	put24(body + REQ_PSN, message->starting_psn);
	body[REQ_SENDER_TIME] = message->sender_response_time << 3 | message->retry_count;
	roce_put16(body + REQ_PKEY, ROCE_DEFAULT_PKEY);
	body[REQ_MTU] = mtu_to_code(message->mtu) << 4 | message->rnr_retry;
	body[REQ_MAX_RETRIES] =
		message->max_retries << 4 | message->has_srq << 3 | message->transport >> 2;
	body[REQ_ACK_TIME] = message->ack_time << 3;
	write_path(&message->path, body);
	write_ip_header(&message->ip, body + REQ_IP_HEADER);
}

static void
parse_mra(const uint8_t *body, struct roce_cm_message *message)
{
	parse_ids(body, message);
	message->subject = body[MRA_SUBJECT] >> 6;
	message->service_time = body[MRA_SERVICE_TIME] >> 3;
}

static void
write_mra(const struct roce_cm_message *message, uint8_t *body)
{
	write_ids(message, body);
	body[MRA_SUBJECT] = message->subject << 6;
	body[MRA_SERVICE_TIME] = message->service_time << 3;
}

static void
parse_rej(const uint8_t *body, struct roce_cm_message *message)
{
	unsigned int info_length = body[REJ_INFO_LENGTH] >> 1;

	parse_ids(body, message);
	message->subject = body[REJ_SUBJECT] >> 6;
	message->reason = roce_get16(body + REJ_REASON);
	if (message->reason == ROCE_CM_REJ_TIMEOUT && info_length >= sizeof(message->guid))
		message->guid = roce_get64(body + REJ_INFO);
	if (message->reason == ROCE_CM_REJ_INVALID_MTU && info_length >= 1)
		message->mtu = mtu_from_code(body[REJ_INFO] >> 4);
}

static void
write_rej(const struct roce_cm_message *message, uint8_t *body)
{
	write_ids(message, body);
	body[REJ_SUBJECT] = message->subject << 6;
	roce_put16(body + REJ_REASON, message->reason);
	if (message->reason == ROCE_CM_REJ_TIMEOUT) {
		body[REJ_INFO_LENGTH] = sizeof(message->guid) << 1;
		roce_put64(body + REJ_INFO, message->guid);
	} else if (message->reason == ROCE_CM_REJ_INVALID_MTU) {
		body[REJ_INFO_LENGTH] = 1 << 1;
		body[REJ_INFO] = mtu_to_code(message->mtu) << 4;
	}
}

static void
parse_rep(const uint8_t *body, struct roce_cm_message *message)
{
	parse_ids(body, message);
	message->qp_num = get24(body + REP_QP_NUM);
	message->starting_psn = get24(body + REP_PSN);
	message->responder_resources = body[REP_RESPONDER_RESOURCES];
	message->initiator_depth = body[REP_INITIATOR_DEPTH];
	message->ack_time = body[REP_ACK_TIME] >> 3;
	message->rnr_retry = body[REP_RNR_RETRY] >> 5;
	message->has_srq = (body[REP_RNR_RETRY] >> 4 & 1) != 0;
	message->guid = roce_get64(body + REP_GUID);
}

static void
write_rep(const struct roce_cm_message *message, uint8_t *body)
{
	write_ids(message, body);
	put24(body + REP_QP_NUM, message->qp_num);
	put24(body + REP_PSN, message->starting_psn);
	body[REP_RESPONDER_RESOURCES] = message->responder_resources;
	body[REP_INITIATOR_DEPTH] = message->initiator_depth;
	body[REP_ACK_TIME] = message->ack_time << 3;
	body[REP_RNR_RETRY] = message->rnr_retry << 5 | message->has_srq << 4;
	roce_put64(body + REP_GUID, message->guid);
}

static void
parse_dreq(const uint8_t *body, struct roce_cm_message *message)
{
	parse_ids(body, message);
	message->qp_num = get24(body + DREQ_QP_NUM);
}

static void
write_dreq(const struct roce_cm_message *message, uint8_t *body)
{
	write_ids(message, body);
	put24(body + DREQ_QP_NUM, message->qp_num);
}

static void
parse_sidr_req(const uint8_t *body, struct roce_cm_message *message)
{
	message->sender_id = roce_get32(body + SENDER_ID);
	message->service_id = roce_get64(body + SIDR_REQ_SERVICE_ID);
	parse_ip_header(body + SIDR_REQ_IP_HEADER, &message->ip);
}

static void
write_sidr_req(const struct roce_cm_message *message, uint8_t *body)
{
	roce_put32(body + SENDER_ID, message->sender_id);
	roce_put16(body + SIDR_REQ_PKEY, ROCE_DEFAULT_PKEY);
	roce_put64(body + SIDR_REQ_SERVICE_ID, message->service_id);
	write_ip_header(&message->ip, body + SIDR_REQ_IP_HEADER);
}

static void
parse_sidr_rep(const uint8_t *body, struct roce_cm_message *message)
{
	message->receiver_id = roce_get32(body + SIDR_REP_REQUEST_ID);
	message->reason = body[SIDR_REP_STATUS];
	message->qp_num = get24(body + SIDR_REP_QP_NUM);
	message->service_id = roce_get64(body + SIDR_REP_SERVICE_ID);
	message->qkey = roce_get32(body + SIDR_REP_QKEY);
}

static void
write_sidr_rep(const struct roce_cm_message *message, uint8_t *body)
{
	roce_put32(body + SIDR_REP_REQUEST_ID, message->receiver_id);
	body[SIDR_REP_STATUS] = message->reason;
	put24(body + SIDR_REP_QP_NUM, message->qp_num);
	roce_put64(body + SIDR_REP_SERVICE_ID, message->service_id);
	roce_put32(body + SIDR_REP_QKEY, message->qkey);
}

static const struct layout {
	const char *name;
	uint16_t data_offset;
	void (*parse)(const uint8_t *body, struct roce_cm_message *message);
	void (*write)(const struct roce_cm_message *message, uint8_t *body);
} layouts[] = {
	[ROCE_CM_REQ] = {"REQ", REQ_IP_HEADER + IP_HEADER_SIZE, parse_req, write_req},
	[ROCE_CM_MRA] = {"MRA", 10, parse_mra, write_mra},
	[ROCE_CM_REJ] = {"REJ", 84, parse_rej, write_rej},
	[ROCE_CM_REP] = {"REP", 36, parse_rep, write_rep},
	[ROCE_CM_RTU] = {"RTU", 8, parse_ids, write_ids},
	[ROCE_CM_DREQ] = {"DREQ", 12, parse_dreq, write_dreq},
	[ROCE_CM_DREP] = {"DREP", 8, parse_ids, write_ids},
	[ROCE_CM_SIDR_REQ] = {"SIDR_REQ", SIDR_REQ_IP_HEADER + IP_HEADER_SIZE, parse_sidr_req,
			      write_sidr_req},
	[ROCE_CM_SIDR_REP] = {"SIDR_REP", 96, parse_sidr_rep, write_sidr_rep},
};

enum roce_cm_verdict
roce_cm_message_parse(const uint8_t *mad, uint32_t length, struct roce_cm_message *message)
{
	uint16_t type;

	if (length != ROCE_MAD_SIZE)
		return ROCE_CM_MESSAGE_BAD_LENGTH;
	type = roce_get16(mad + MAD_ATTRIBUTE_ID);
	if (roce_get32(mad) != MAD_CM_SEND || type < ROCE_CM_REQ || type > ROCE_CM_SIDR_REP)
		return ROCE_CM_MESSAGE_UNSUPPORTED;
	*message = (struct roce_cm_message){
		.type = type,
		.transaction_id = roce_get64(mad + MAD_TRANSACTION_ID),
		.data = mad + MAD_HEADER_SIZE + layouts[type].data_offset,
		.data_length = MAD_BODY_SIZE - layouts[type].data_offset,
	};
	layouts[type].parse(mad + MAD_HEADER_SIZE, message);
	return ROCE_CM_MESSAGE_OK;
}

void
roce_cm_message_write(const struct roce_cm_message *message, uint8_t *mad)
{
	const struct layout *layout = &layouts[message->type];
	uint8_t *body = mad + MAD_HEADER_SIZE;
	size_t room = MAD_BODY_SIZE - layout->data_offset;

	memset(mad, 0, ROCE_MAD_SIZE);
	roce_put32(mad, MAD_CM_SEND);
	roce_put64(mad + MAD_TRANSACTION_ID, message->transaction_id);
	roce_put16(mad + MAD_ATTRIBUTE_ID, message->type);
	layout->write(message, body);
	if (message->data_length != 0)
		memcpy(body + layout->data_offset, message->data,
		       RTE_MIN((size_t)message->data_length, room));
}

struct roce_packet
roce_cm_packet(const struct roce_cm_message *message, uint8_t *mad)
{
	roce_cm_message_write(message, mad);
	return (struct roce_packet){
		.opcode = ROCE_UD | ROCE_SEND_ONLY,
		.dest_qp_num = ROCE_GSI_QP_NUM,
		.source_qp_num = ROCE_GSI_QP_NUM,
		.qkey = ROCE_GSI_QKEY,
		.payload = mad,
		.length = ROCE_MAD_SIZE,
	};
}

const char *
roce_cm_type_name(uint16_t type)
{
	return layouts[type].name;
}

int
roce_cm_request_port(const struct roce_cm_message *request)
{
	uint64_t space = request->type == ROCE_CM_REQ ? ROCE_CM_SERVICE_RC : ROCE_CM_SERVICE_UD;
	uint64_t port = request->service_id - space;

	return port <= UINT16_MAX ? (int)port : -1;
}

uint8_t
roce_cm_time_exponent(uint64_t time_ns)
{
	uint8_t exponent = 0;

	while (exponent < MAX_TIME_EXPONENT && roce_cm_time_ns(exponent) < time_ns)
		exponent++;
	return exponent;
}
