/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_WIRE_FAST_H
#define ROCE_WIRE_FAST_H

/*
 * The fast path is for short frames with one length and the same headers up to the PSN: the usual
 * look of a burst. Those headers are built, or checked, for the first frame alone.
 */

#include "wire/frame.h"

#define ROCE_MAX_FAST 32U

/* The frames that follow one which has passed every check. Their ICRCs are right. */
struct roce_fast_burst {
	const struct roce_packet *model; /* That first one. */
	const uint8_t *bths[ROCE_MAX_FAST];
	uint16_t nb_packets;
};

static inline bool
roce_frame_may_go_fast(const struct roce_frame *frame)
{
	return frame->payload + frame->payload_length - frame->ip <= ROCE_ICRC_MAX_FAST_LENGTH;
}

/*
 * Fill in a burst's packets from the start of one to ROCE_MAX_FAST frames, each as long as the
 * first. With no kernel their ICRCs go unchecked.
 */
void roce_fast_burst_find(struct roce_fast_burst *burst, const struct roce_frame *first,
			  const uint8_t *const *frames, uint16_t nb_frames,
			  const struct roce_icrc *icrc);

/*
 * Build up to ROCE_MAX_FAST frames, as roce_frame_start() and roce_frame_seal() would. Each buffer
 * holds at least ROCE_ICRC_MAX_FAST_LENGTH bytes.
 */
void roce_frames_build(const struct roce_prefix *prefix, const struct roce_packet *packets,
		       uint16_t nb_packets, const struct roce_icrc *icrc, uint8_t *const *frames,
		       uint32_t *lengths);

#endif /* ROCE_WIRE_FAST_H */
