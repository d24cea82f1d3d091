/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_WIRE_BURST_H
#define ROCE_WIRE_BURST_H

/*
 * Reads the packets of a burst, and cuts it into runs. The packets of a run have one envelope, the
 * same BTH up to the PSN but for the pad, and PSNs that count up by one. So all that depends on
 * their flow, QP or opcode needs doing only once for a run.
 */

#include "wire/frame.h"

#define ROCE_BURST 32U

/* It starts out with `count` and `starts` zeroed. */
struct roce_burst {
	uint32_t count;
	uint32_t starts; /* A bit for each packet that begins a run. */
	struct roce_span covered[ROCE_BURST]; /* By each one's ICRC. */
	struct roce_packet packets[ROCE_BURST];
};

/*
 * Add the packet of a RoCE frame, and those of the frames behind it for as long as they are well
 * formed and have its envelope. That is all headers before the BTH, but for lengths, checksums and
 * what tells the flows of two hosts apart. `frames` begins with the first, and its ICRCs are not
 * checked. Returns how many it added: none if roce_packet_parse() refuses the first.
 */
uint32_t roce_burst_read(struct roce_burst *burst, const struct roce_frame *first,
			 const struct roce_span *frames, uint32_t nb_frames);

/*
 * Fill a burst with packets that have no frame, each of `length` bytes from its BTH to its pad.
 * They get no `ip`, and nothing is covered. Returns false unless all are well formed.
 */
bool roce_burst_read_bare(struct roce_burst *burst, const uint8_t *first, uint32_t length,
			  uint32_t stride, uint32_t count);

/* Where the run that begins with this packet ends. */
static inline uint32_t
roce_burst_run_end(const struct roce_burst *burst, uint32_t first)
{
	const uint64_t bounds = burst->starts | UINT64_C(1) << burst->count;

	return first + 1 + (uint32_t)__builtin_ctzll(bounds >> first >> 1);
}

#endif /* ROCE_WIRE_BURST_H */
