/* SPDX-License-Identifier: BSD-3-Clause */

/* The shared-memory link's input: letters at a block's door, and the records of a ring. */

#include <sys/mman.h>

#include "iface.h"
#include "link/local/fds.h"
#include "link/shm/shm.h"

#define LONGEST (2 * IFACE_MAX_PACKET)

enum step {
	NEW_RING,
	FLOW,
	PACKETS,
	MORE_PACKETS,
	FRAME,
	LETTER,
	SCRIBBLE,
	POLL,
	NB_STEPS,
};

static struct roce_ring_end writer;
static int connection = -1;

static int
call(void)
{
	const int fd =
		roce_door_call(roce_owner_door((struct roce_owner){ROCE_OWNER_BLOCK}, false));

	REQUIRE(fd >= 0);
	return fd;
}

/* The reader goes on for as long as there are records. */
static void
hang_up(void)
{
	roce_fd_close(connection);
	connection = -1;
	if (writer.ring != NULL)
		REQUIRE(madvise(writer.ring, sizeof(*writer.ring), MADV_REMOVE) == 0);
	roce_ring_unmap(&writer);
	writer.ring = NULL;
}

static void
write_record(enum roce_record_kind kind, const uint8_t *item, uint32_t length, uint8_t count)
{
	const union roce_heading heading = {.kind = kind, .count = count, .length = length};
	uint8_t *at = roce_ring_items(&writer);

	for (uint32_t i = 0; i < count && (i + 1) * roce_item_stride(length) <= ROCE_MAX_RECORD;
	     i++, at += roce_item_stride(length)) {
		memcpy(at, item, length);
		if (i != 0 && length >= ROCE_BTH_SIZE)
			roce_put32(at + ROCE_BTH_PSN_OFFSET,
				   roce_get32(at + ROCE_BTH_PSN_OFFSET) + i);
	}
	roce_ring_publish(&writer, heading);
}

static void
write_flow(bool is_ipv6, uint8_t at, uint8_t change)
{
	uint8_t ip[ROCE_IPV6_SIZE];
	struct roce_prefix prefix;

	iface_prefix(&prefix, is_ipv6, 0);
	memcpy(ip, prefix.bytes + prefix.ip_offset, sizeof(ip));
	if (at < sizeof(ip))
		ip[at] ^= change;
	write_record(ROCE_RECORD_FLOW, ip, sizeof(ip), 1);
}

static void
hand_in_ring(uint32_t version, bool starts_flow)
{
	int fd;

	iface_poll();
	hang_up();
	fd = roce_ring_create(&writer);
	connection = call();
	REQUIRE(fd >= 0 && roce_letter_send(connection, &version, sizeof(version), fd) == 0);
	roce_fd_close(fd);
	if (starts_flow)
		write_flow(false, 0, 0);
}

static uint32_t
read_frame(struct input *input, uint8_t detail, uint8_t *frame)
{
	uint8_t packet[IFACE_MAX_PACKET];
	struct roce_prefix prefix;
	uint32_t length = iface_read_packet(input, packet);

	iface_prefix(&prefix, detail % 8 == 0, 0);
	length = iface_wrap(&prefix, 0, packet, length, frame);
	if (detail % 4 == 1) {
		const uint8_t at = input_byte(input) % ROCE_PREFIX_SIZE;

		frame[at] ^= input_byte(input);
	}
	return detail == 2 ? input_byte(input) % length : length;
}

static void
send_letter(struct input *input, uint8_t detail)
{
	const int fd = call();
	uint8_t letter[LONGEST];

	letter[0] = detail < 24 ? ROCE_LINK_SHM : detail % 4;
	REQUIRE(roce_letter_send(fd, letter, 1 + read_frame(input, detail, letter + 1), -1) == 0);
	roce_fd_close(fd);
}

static void
take_step(struct input *input)
{
	const uint8_t choice = input_byte(input);
	const uint8_t detail = choice / NB_STEPS;
	uint8_t bytes[LONGEST];
	uint32_t at;

	switch (choice % NB_STEPS) {
	case NEW_RING:
		hand_in_ring(ROCE_RING_VERSION + (detail == 1), detail != 2);
		break;
	case FLOW:
		write_flow(detail % 8 == 0, input_byte(input), detail * 8);
		break;
	case PACKETS:
		write_record(ROCE_RECORD_PACKETS, bytes, iface_read_packet(input, bytes), 1);
		break;
	case MORE_PACKETS:
		write_record(ROCE_RECORD_PACKETS, bytes, iface_read_packet(input, bytes),
			     detail + 2);
		break;
	case FRAME:
		write_record(ROCE_RECORD_FRAME, bytes, read_frame(input, detail, bytes), 1);
		break;
	case LETTER:
		send_letter(input, detail);
		break;
	case SCRIBBLE:
		at = writer.position - detail * ROCE_RING_LINE;
		input_bytes(input, roce_ring_heading_at(&writer, at), sizeof(union roce_heading));
		break;
	default:
		iface_poll();
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};

	/* Only a device with a socket takes frames that others pass on from the network. */
	iface_begin("iface=lo,shm=0");
	hand_in_ring(ROCE_RING_VERSION, true);
	while (input.left != 0)
		take_step(&input);
	iface_poll();
	hang_up();
	iface_end();
	REQUIRE(LIST_EMPTY(&roce_shm_of(iface_worker->station.links[ROCE_LINK_SHM])->inlets.all));
	return 0;
}
