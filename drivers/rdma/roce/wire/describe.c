/* SPDX-License-Identifier: BSD-3-Clause */

/* A frame as one line of text. */

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include <rte_common.h>

#include "rte_pmd_rdma_roce.h"
#include "wire/cm_message.h"
#include "wire/frame.h"

/* What does not fit is left off. */
struct line {
	char *text;
	size_t size;
	size_t used;
};

static const char *const operation_names[] = {
	[ROCE_SEND_FIRST] = "SEND_FIRST",
	[ROCE_SEND_MIDDLE] = "SEND_MIDDLE",
	[ROCE_SEND_LAST] = "SEND_LAST",
	[ROCE_SEND_LAST_IMM] = "SEND_LAST_IMM",
	[ROCE_SEND_ONLY] = "SEND_ONLY",
	[ROCE_SEND_ONLY_IMM] = "SEND_ONLY_IMM",
	[ROCE_WRITE_FIRST] = "WRITE_FIRST",
	[ROCE_WRITE_MIDDLE] = "WRITE_MIDDLE",
	[ROCE_WRITE_LAST] = "WRITE_LAST",
	[ROCE_WRITE_LAST_IMM] = "WRITE_LAST_IMM",
	[ROCE_WRITE_ONLY] = "WRITE_ONLY",
	[ROCE_WRITE_ONLY_IMM] = "WRITE_ONLY_IMM",
	[ROCE_READ_REQUEST] = "READ_REQUEST",
	[ROCE_READ_RESPONSE_FIRST] = "READ_RESPONSE_FIRST",
	[ROCE_READ_RESPONSE_MIDDLE] = "READ_RESPONSE_MIDDLE",
	[ROCE_READ_RESPONSE_LAST] = "READ_RESPONSE_LAST",
	[ROCE_READ_RESPONSE_ONLY] = "READ_RESPONSE_ONLY",
	[ROCE_ACKNOWLEDGE] = "ACKNOWLEDGE",
	[ROCE_ATOMIC_ACKNOWLEDGE] = "ATOMIC_ACKNOWLEDGE",
	[ROCE_COMPARE_SWAP] = "COMPARE_SWAP",
	[ROCE_FETCH_ADD] = "FETCH_ADD",
	[ROCE_SEND_LAST_INVALIDATE] = "SEND_LAST_INVALIDATE",
	[ROCE_SEND_ONLY_INVALIDATE] = "SEND_ONLY_INVALIDATE",
};

static void append(struct line *line, const char *format, ...) __rte_format_printf(2, 3);

static void
append(struct line *line, const char *format, ...)
{
	va_list arguments;
	int length;

	if (line->used >= line->size)
		return;
	va_start(arguments, format);
	length = vsnprintf(line->text + line->used, line->size - line->used, format, arguments);
	va_end(arguments);
	if (length > 0)
		line->used += (size_t)length;
}

static void
append_address(struct line *line, const struct rte_rdma_addr *addr, bool is_ipv6)
{
	char text[INET6_ADDRSTRLEN];

	if (is_ipv6)
		inet_ntop(AF_INET6, addr->bytes, text, sizeof(text));
	else
		inet_ntop(AF_INET, addr->bytes + RTE_RDMA_ADDR_IPV4_OFFSET, text, sizeof(text));
	append(line, "%s", text);
}

static void
append_path(struct line *line, const struct roce_frame *frame)
{
	struct rte_rdma_addr addr;

	roce_frame_source(frame, &addr);
	append_address(line, &addr, frame->is_ipv6);
	append(line, " > ");
	roce_frame_dest(frame, &addr);
	append_address(line, &addr, frame->is_ipv6);
	if (frame->vlan != 0)
		append(line, " vlan %u", frame->vlan);
}

static void
append_bth(struct line *line, const struct roce_packet *packet)
{
	unsigned int service = packet->opcode & ROCE_SERVICE_MASK;
	const char *unreliable = service == ROCE_UC ? "UC" : "UD";

	if (roce_packet_traits(packet) == 0)
		append(line, " opcode 0x%02x", packet->opcode);
	else if (packet->opcode == ROCE_CNP)
		append(line, " CNP");
	else if (packet->opcode == ROCE_REPORT)
		append(line, " RC REPORT");
	else
		append(line, " %s %s", service == ROCE_RC ? "RC" : unreliable,
		       operation_names[packet->opcode & ~ROCE_SERVICE_MASK]);
	append(line, " qp 0x%x psn %u", packet->dest_qp_num, packet->psn);
	if (packet->pkey != ROCE_DEFAULT_PKEY)
		append(line, " pkey 0x%x", packet->pkey);
	if (packet->solicited)
		append(line, " solicited");
	if (packet->ack_request)
		append(line, " ack-request");
}

static void
append_syndrome(struct line *line, uint8_t syndrome)
{
	static const char *const nak_names[] = {
		[ROCE_NAK_SEQUENCE - ROCE_AETH_NAK] = "sequence-error",
		[ROCE_NAK_INVALID_REQUEST - ROCE_AETH_NAK] = "invalid-request",
		[ROCE_NAK_ACCESS - ROCE_AETH_NAK] = "access-error",
		[ROCE_NAK_OPERATION - ROCE_AETH_NAK] = "operational-error",
	};
	unsigned int kind = syndrome & ROCE_AETH_KIND_MASK;
	uint8_t value = syndrome & ROCE_AETH_VALUE_MASK;

	if (kind == ROCE_AETH_ACK && value == ROCE_ACK_NO_CREDITS)
		append(line, " ACK");
	else if (kind == ROCE_AETH_ACK)
		append(line, " ACK credit-code %u", value);
	else if (kind == ROCE_AETH_RNR_NAK)
		append(line, " RNR-NAK %u us", rte_rdma_pmd_rnr_timer_to_us(value));
	else if (kind == ROCE_AETH_NAK && value < RTE_DIM(nak_names))
		append(line, " NAK %s", nak_names[value]);
	else
		append(line, " syndrome 0x%02x", syndrome);
}

static void
append_extensions(struct line *line, const struct roce_packet *packet)
{
	uint16_t traits = roce_packet_traits(packet);

	if ((traits & ROCE_HAS_DETH) != 0)
		append(line, " qkey 0x%x from-qp 0x%x", packet->qkey, packet->source_qp_num);
	if ((traits & (ROCE_HAS_RETH | ROCE_HAS_ATOMIC_ETH)) != 0)
		append(line, " va 0x%" PRIx64 " rkey 0x%x", packet->va, packet->rkey);
	if ((traits & ROCE_HAS_RETH) != 0)
		append(line, " dma-length %u", packet->dma_length);
	if (packet->opcode == ROCE_FETCH_ADD)
		append(line, " add 0x%" PRIx64, packet->operand);
	if (packet->opcode == ROCE_COMPARE_SWAP)
		append(line, " compare 0x%" PRIx64 " swap 0x%" PRIx64, packet->compare,
		       packet->operand);
	if ((traits & ROCE_HAS_AETH) != 0) {
		append_syndrome(line, packet->syndrome);
		append(line, " msn %u", packet->msn);
	}
	if ((traits & ROCE_HAS_ATOMIC_ACK_ETH) != 0)
		append(line, " original 0x%" PRIx64, packet->operand);
	if ((traits & ROCE_HAS_IMM) != 0)
		append(line, " imm 0x%x", packet->imm);
	if ((traits & ROCE_HAS_IETH) != 0)
		append(line, " invalidate 0x%x", packet->imm);
	if ((traits & ROCE_HAS_PAYLOAD) != 0 && packet->opcode != ROCE_CNP)
		append(line, " length %u", packet->length);
}

static void
append_cm_message(struct line *line, const struct roce_cm_message *message)
{
	append(line, " CM %s id 0x%x peer-id 0x%x", roce_cm_type_name(message->type),
	       message->sender_id, message->receiver_id);
	if (roce_cm_is_request(message)) {
		int port = roce_cm_request_port(message);

		if (port >= 0)
			append(line, " port %d", port);
		else
			append(line, " service 0x%" PRIx64, message->service_id);
	}
	if (message->type == ROCE_CM_REQ || message->type == ROCE_CM_REP)
		append(line, " qp 0x%x first-psn %u", message->qp_num, message->starting_psn);
	if (message->type == ROCE_CM_REQ)
		append(line, " mtu %u", message->mtu);
	if (message->type == ROCE_CM_REJ)
		append(line, " reason %u", message->reason);
	if (message->type == ROCE_CM_DREQ)
		append(line, " peer-qp 0x%x", message->qp_num);
	if (message->type == ROCE_CM_SIDR_REP)
		append(line, " status %u qp 0x%x qkey 0x%x", message->reason, message->qp_num,
		       message->qkey);
}

/* A datagram for QP1. Its message says more than its transport headers, and takes their place. */
static int
describe_mad(struct line *line, const struct roce_frame *frame, const struct roce_packet *packet)
{
	struct roce_cm_message message;
	enum roce_cm_verdict verdict;

	verdict = roce_cm_message_parse(packet->payload, packet->length, &message);
	if (verdict == ROCE_CM_MESSAGE_BAD_LENGTH) {
		append(line, "management datagram of %u bytes: ", packet->length);
		append_path(line, frame);
		return -EPROTO;
	}
	append_path(line, frame);
	if (verdict == ROCE_CM_MESSAGE_OK)
		append_cm_message(line, &message);
	else
		append(line, " unsupported management datagram");
	return 0;
}

static int
describe_packet(struct line *line, const struct roce_frame *frame)
{
	struct roce_packet packet;
	enum roce_packet_verdict verdict;
	int status = 0;

	verdict = roce_packet_parse(frame->payload, frame->payload_length, &packet);
	if (verdict == ROCE_PACKET_TRUNCATED || verdict == ROCE_PACKET_BAD_HEADER) {
		append(line, verdict == ROCE_PACKET_TRUNCATED ?
				     "truncated transport headers: " :
				     "bad transport version, pad or length: ");
		append_path(line, frame);
		return -EPROTO;
	}
	if (!roce_frame_icrc_ok(frame, roce_icrc_kernel(0))) {
		append(line, "wrong ICRC: ");
		status = -EBADMSG;
	} else if (verdict == ROCE_PACKET_UNKNOWN_OPCODE) {
		append(line, "unknown opcode: ");
		status = -EPROTO;
	} else if (packet.opcode == (ROCE_UD | ROCE_SEND_ONLY) &&
		   packet.dest_qp_num == ROCE_GSI_QP_NUM) {
		return describe_mad(line, frame, &packet);
	}
	append_path(line, frame);
	append_bth(line, &packet);
	append_extensions(line, &packet);
	return status;
}

int
rte_pmd_rdma_roce_frame_describe(const void *frame, size_t length, char *text, size_t size)
{
	struct line line = {.text = text, .size = size};
	struct roce_frame layers;

	switch (roce_frame_parse(frame, (uint32_t)RTE_MIN(length, (size_t)UINT32_MAX), &layers)) {
	case ROCE_FRAME_ROCE:
		return describe_packet(&line, &layers);
	case ROCE_FRAME_TRUNCATED:
		append(&line, "truncated frame of %zu bytes", length);
		return -EPROTO;
	case ROCE_FRAME_BAD_IP:
		append(&line, "bad IP or UDP header");
		return -EPROTO;
	case ROCE_FRAME_ARP:
		append(&line, "ARP");
		break;
	case ROCE_FRAME_ICMP:
		append_path(&line, &layers);
		append(&line, layers.is_ipv6 ? " ICMPv6" : " ICMP");
		break;
	case ROCE_FRAME_OTHER:
		append(&line, "not RoCEv2");
		break;
	}
	return -ENOMSG;
}
