/* SPDX-License-Identifier: BSD-3-Clause */

/* Reads a packet as far as it takes to find its owner. */

#include "wire/owner.h"
#include "wire/cm_message.h"
#include "wire/packet.h"

struct roce_owner
roce_owner_of(const uint8_t *bth, uint32_t length, struct roce_cm_message *message)
{
	static const struct roce_owner none = {ROCE_OWNER_NONE};
	struct roce_packet packet;
	const enum roce_packet_verdict verdict = roce_packet_parse(bth, length, &packet);
	int port;

	if (verdict != ROCE_PACKET_OK && verdict != ROCE_PACKET_UNKNOWN_OPCODE)
		return none;
	if (packet.dest_qp_num != ROCE_GSI_QP_NUM)
		return (struct roce_owner){ROCE_OWNER_BLOCK, roce_block_of_qp(packet.dest_qp_num)};
	if (roce_cm_message_parse(packet.payload, packet.length, message) != ROCE_CM_MESSAGE_OK)
		return none;
	if (roce_cm_is_unaddressed(message))
		return (struct roce_owner){ROCE_OWNER_ANY_LISTENER};
	if (!roce_cm_is_request(message))
		return (struct roce_owner){ROCE_OWNER_BLOCK,
					   roce_block_of_id(message->receiver_id)};
	port = roce_cm_request_port(message);
	if (port < 0)
		return none;
	return (struct roce_owner){
		message->type == ROCE_CM_REQ ? ROCE_OWNER_RC_PORT : ROCE_OWNER_UD_PORT,
		(uint16_t)port,
	};
}
