/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_DIAG_PCAPNG_H
#define ROCE_DIAG_PCAPNG_H

/*
 * The blocks of a capture file.
 *
 * rte_pcapng cannot serve: it describes only ethdev ports, in DPDK 22.11 only those without an
 * owner, and there its clock is not safe for two writers. libpcap writes no pcapng, and so no
 * direction. The three blocks needed are those of draft-ietf-opsawg-pcapng, section 4.
 */

#include <stdint.h>

#define BLOCK_SECTION 0x0a0d0d0a
#define BLOCK_INTERFACE 1
#define BLOCK_PACKET 6
#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define LINK_TYPE_ETHERNET 1
#define OPTION_FLAGS 2
#define OPTION_TIME_RESOLUTION 9
#define NANOSECONDS 9 /* As a negative power of ten. */
#define FLAG_INBOUND 1
#define FLAG_OUTBOUND 2

struct section_block {
	uint32_t type, length;
	uint32_t magic;
	uint16_t major, minor;
	uint32_t section_length[2];
	uint32_t length_again;
};

struct interface_block {
	uint32_t type, length;
	uint16_t link_type, reserved;
	uint32_t snap_length;
	uint16_t option, option_length;
	uint8_t time_resolution[4];
	uint32_t end_of_options;
	uint32_t length_again;
};

/* The frame, padded to whole words, goes between these two. */
struct packet_head {
	uint32_t type, length;
	uint32_t interface;
	uint32_t time_high, time_low;
	uint32_t captured_length, original_length;
};

struct packet_tail {
	uint16_t option, option_length;
	uint32_t flags;
	uint32_t end_of_options;
	uint32_t length_again;
};

#endif /* ROCE_DIAG_PCAPNG_H */
