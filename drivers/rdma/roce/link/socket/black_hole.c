/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A burst that is repeated again and again goes one by one, and so do those of the next second. The
 * peer may only have paused, so trains are then tried anew; the time doubles if they fail again.
 */

#include <rte_common.h>
#include <rte_time.h>

#include "link/socket/black_hole.h"

#define NB_REPEATS 3
#define MOST_DOUBLINGS 8
#define RELAPSE_NS (UINT64_C(10) * NSEC_PER_SEC)

bool
roce_black_holes_see(struct roce_black_holes *holes, const struct roce_packet *first,
		     uint64_t now_ns)
{
	const uint32_t key =
		first->dest_qp_num * 2 + ((roce_packet_traits(first) & ROCE_IS_RESPONSE) != 0);
	struct roce_stream *stream = &holes->streams[key % ROCE_BLACK_HOLE_STREAMS];
	const uint32_t psn = first->psn & ROCE_24_BITS;
	const bool goes_back = ((stream->last_psn - psn) & ROCE_24_BITS) <= ROCE_24_BITS / 2;

	if (stream->key != key) {
		*stream = (struct roce_stream){.key = key, .last_psn = psn};
		return false;
	}
	stream->last_psn = psn;
	if (now_ns < stream->apart_until_ns)
		return true;
	if (likely(!goes_back))
		return false;
	stream->nb_repeats = psn == stream->repeated_psn ? stream->nb_repeats + 1 : 1;
	stream->repeated_psn = psn;
	if (stream->nb_repeats < NB_REPEATS)
		return false;
	if (stream->apart_until_ns == 0 || now_ns - stream->apart_until_ns > RELAPSE_NS)
		stream->nb_relapses = 0;
	else if (stream->nb_relapses < MOST_DOUBLINGS)
		stream->nb_relapses++;
	stream->apart_until_ns = now_ns + ((uint64_t)NSEC_PER_SEC << stream->nb_relapses);
	return true;
}
