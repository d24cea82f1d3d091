/* SPDX-License-Identifier: BSD-3-Clause */

/* Takes a burst through its passes. The first, a survey, spares the others reading its mbufs. */

#include "raw/burst.h"
#include "link/frames.h"

/* Returns their bytes. */
static __rte_noinline uint64_t
prepare_odd_frames(struct roce_raw_burst *burst)
{
	uint64_t nb_bytes = 0;

	for (uint32_t left = burst->odd; left != 0; left &= left - 1) {
		struct rte_mbuf **frame = &burst->frames[rte_bsf32(left)];

		nb_bytes += roce_frame_prepare(burst->link->base.station, frame);
		burst->lengths[rte_bsf32(left)] = (*frame)->data_len;
		burst->bytes[rte_bsf32(left)] = (*frame)->data_len >= ROCE_FAST_REACH ?
							rte_pktmbuf_mtod(*frame, const uint8_t *) :
							roce_fast_no_frame;
	}
	return nb_bytes;
}

/* It also starts all the cache misses of the burst. Returns its bytes. */
static __rte_always_inline uint64_t
survey(struct roce_raw_burst *burst)
{
	struct rte_mbuf *const *frames = burst->frames;
	const size_t nb_frames = burst->nb_frames;
	struct rte_mempool *pool = frames[0]->pool;
	uint64_t nb_bytes = 0;
	uint32_t longest = 0;
	uint32_t odd = 0;

	for (size_t i = 0; i < nb_frames; i++) {
		const struct rte_mbuf *frame = frames[i];
		const uint8_t *bytes = rte_pktmbuf_mtod(frame, const uint8_t *);
		const uint32_t length = frame->data_len;

		if (unlikely(!roce_is_private_mbuf_of(frame, pool) || length < ROCE_FAST_REACH)) {
			odd |= RTE_BIT32(i);
			continue;
		}
		roce_frame_prefetch(bytes, length);
		burst->lengths[i] = length;
		burst->bytes[i] = bytes;
		longest = RTE_MAX(longest, length);
		nb_bytes += length;
	}
	for (size_t i = 0; i < ROCE_FAST_STEP; i++) {
		burst->lengths[nb_frames + i] = 0;
		burst->bytes[nb_frames + i] = roce_fast_no_frame;
	}
	burst->pool = pool;
	burst->odd = odd;
	burst->longest = longest;
	return likely(odd == 0) ? nb_bytes : nb_bytes + prepare_odd_frames(burst);
}

uint16_t
roce_raw_take(const struct roce_steering *steering, struct roce_fast_path *path,
	      struct roce_ethernet *link, struct rte_mbuf **frames, uint16_t nb_frames)
{
	struct roce_raw_burst burst;
	uint16_t nb_left = 0;

	burst.steering = steering;
	burst.link = link;
	burst.frames = frames;
	burst.nb_frames = nb_frames;
	link->base.station->counters->rx_bytes += survey(&burst);
	roce_raw_steer(path, &burst);
	if (burst.taken == 0)
		return nb_frames;
	roce_raw_deliver(&burst);
	for (uint32_t left = RTE_LEN2MASK(nb_frames, uint32_t) ^ burst.taken; left != 0;
	     left &= left - 1)
		frames[nb_left++] = frames[rte_bsf32(left)];
	return nb_left;
}
