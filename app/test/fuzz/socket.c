/* SPDX-License-Identifier: BSD-3-Clause */

/* The socket link's input: datagrams through the kernel, alone and coalesced, to each socket. */

#include "iface.h"
#include "link/socket/udp.h"

#define MOST_SEGMENTS 8U
#define SOURCE_PORT 0xc000

enum step {
	PACKET,
	PACKET_WITH_ID,
	DAMAGED_PACKET,
	SEGMENTS,
	BYTES,
	PROBE,
	POLL,
	NB_STEPS,
};

static int senders[2]; /* For IPv4 and IPv6. */

static void
open_senders(void)
{
	for (size_t i = 0; i < RTE_DIM(senders); i++) {
		union roce_endpoint source = {
			.ipv6 = {i != 0 ? AF_INET6 : AF_INET, htons(SOURCE_PORT)}};

		if (i != 0)
			source.ipv6.sin6_addr = in6addr_loopback;
		senders[i] = socket(source.any.sa_family, SOCK_DGRAM, 0);
		if (i == 0)
			source.ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
		REQUIRE(bind(senders[i], &source.any, sizeof(source)) == 0);
	}
}

/* `segment` is 0 for a single packet. */
static void
send_bytes(const struct roce_prefix *prefix, uint8_t *bytes, uint32_t length, uint32_t segment)
{
	struct roce_udp_control control;
	union roce_endpoint dest;
	struct iovec piece = {bytes, length};
	struct msghdr message = {&dest, sizeof(dest), &piece, 1, &control};
	struct roce_flow flow;

	REQUIRE(roce_flow_read(prefix->bytes + prefix->ip_offset, &flow));
	roce_udp_address(&message, &flow, 0);
	if (segment != 0)
		roce_udp_segment(&message, (uint16_t)segment);
	REQUIRE(sendmsg(senders[prefix->is_ipv6], &message, 0) == (ssize_t)length);
}

/* All have the first one's length. */
static void
send_packets(struct input *input, const struct roce_prefix *prefix, uint32_t count, uint16_t id,
	     bool is_damaged)
{
	static uint8_t bytes[MOST_SEGMENTS * (IFACE_MAX_PACKET + ROCE_ICRC_SIZE)];
	uint8_t packet[IFACE_MAX_PACKET], frame[2 * IFACE_MAX_PACKET];
	const uint32_t length = iface_read_packet(input, packet);
	uint32_t size = 0, total = 0;

	for (uint32_t i = 0; i < count; i++, total += size) {
		if (i != 0)
			iface_read_packet(input, packet);
		size = iface_wrap(prefix, id + i, packet, length, frame) - prefix->bth_offset;
		memcpy(bytes + total, frame + prefix->bth_offset, size);
	}
	if (is_damaged && total != 0)
		bytes[input_word(input) % total] ^= 1;
	if (count > 1 && size != 0)
		total -= input_byte(input) % size;
	send_bytes(prefix, bytes, total, count > 1 ? size : 0);
}

static void
take_step(struct input *input)
{
	const uint8_t choice = input_byte(input);
	const uint8_t detail = choice / NB_STEPS;
	uint8_t bytes[UINT8_MAX] = {0};
	struct roce_prefix prefix;

	iface_prefix(&prefix, detail % 5 == 0, SOURCE_PORT);
	roce_prefix_set_traffic_class(&prefix, detail % 4);
	switch (choice % NB_STEPS) {
	case PACKET:
	case DAMAGED_PACKET:
		send_packets(input, &prefix, 1, 0, choice % NB_STEPS == DAMAGED_PACKET);
		break;
	case PACKET_WITH_ID:
		send_packets(input, &prefix, 1, input_word(input), false);
		break;
	case SEGMENTS:
		send_packets(input, &prefix, 1 + detail % MOST_SEGMENTS, detail / 16, detail == 3);
		break;
	case BYTES:
		input_bytes(input, bytes, detail);
		send_bytes(&prefix, bytes, detail, 0);
		break;
	case PROBE:
		bytes[ROCE_BTH_SIZE - 1] = detail;
		send_bytes(&prefix, bytes, ROCE_BTH_SIZE, 0);
		break;
	default:
		iface_poll();
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};

	iface_begin("iface=lo,shm=0");
	if (senders[0] == senders[1])
		open_senders();
	while (input.left != 0)
		take_step(&input);
	iface_end();
	return 0;
}
