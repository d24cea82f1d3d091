/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_SOCKET_BLACK_HOLE_H
#define ROCE_LINK_SOCKET_BLACK_HOLE_H

/*
 * Notices a peer that gets no trains. A veth hands a train over uncut, and a peer that reads whole
 * frames there, as on an AF_PACKET port, drops it without a word.
 */

#include "wire/packet.h"

#define ROCE_BLACK_HOLE_STREAMS 64U

/* The requests, or the responses, for one QP. */
struct roce_stream {
	uint32_t key;
	uint32_t last_psn; /* The first of its last burst. */
	uint32_t repeated_psn;
	uint8_t nb_repeats;
	uint8_t nb_relapses;
	uint64_t apart_until_ns;
};

/* Zeroed at first. A stream takes the place of another with its hash. */
struct roce_black_holes {
	struct roce_stream streams[ROCE_BLACK_HOLE_STREAMS];
};

/* Take note of a burst of several packets, by its first. Returns whether they go one by one. */
bool roce_black_holes_see(struct roce_black_holes *holes, const struct roce_packet *first,
			  uint64_t now_ns);

#endif /* ROCE_LINK_SOCKET_BLACK_HOLE_H */
