/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_RAW_BURST_H
#define ROCE_RAW_BURST_H

/*
 * A burst of raw frames goes to its WQs in three passes: survey, steering and delivery. In one
 * loop, each frame's stores would wait for its hash, and hold up the loads of the next.
 */

#include "raw/raw.h"

_Static_assert(ROCE_BURST == 32, "a set of frames has 32 bits");

/* The fast path's kernel may go past the last frame. */
#define ROCE_RAW_SLOTS (ROCE_BURST + ROCE_FAST_STEP)

struct roce_raw_burst {
	const struct roce_steering *steering;
	struct roce_ethernet *link;
	struct rte_mbuf **frames;
	unsigned int nb_frames;

	/*
	 * From the survey. A usual frame is one private mbuf of `pool`, and long enough for the
	 * fast path. The rest are odd. For one that is too short, `bytes` leads to a stand-in.
	 */
	struct rte_mempool *pool;
	uint32_t odd;
	uint32_t longest; /* Of the usual frames. */
	uint32_t lengths[ROCE_RAW_SLOTS]; /* Of first segments. */
	const uint8_t *bytes[ROCE_RAW_SLOTS];

	/* From steering. */
	uint32_t taken; /* By a rule. The others are left to the engine. */
	uint32_t unhashed;
	struct roce_wq *wqs[ROCE_BURST] __rte_aligned(16); /* NULL for a frame that is not taken. */
	uint32_t hashes[ROCE_BURST];
	uint32_t packet_types[ROCE_BURST];
};

static __rte_always_inline bool
roce_is_private_mbuf_of(const struct rte_mbuf *frame, const struct rte_mempool *pool)
{
	return likely(frame->pool == pool) && likely(frame->nb_segs == 1) &&
	       likely(rte_mbuf_refcnt_read(frame) == 1) && likely(RTE_MBUF_DIRECT(frame));
}

/* steer.c: find each frame's rule, hash and WQ. */
void roce_raw_steer(struct roce_fast_path *path, struct roce_raw_burst *burst);

/* deliver.c: give each WQ its frames. */
void roce_raw_deliver(const struct roce_raw_burst *burst);

#endif /* ROCE_RAW_BURST_H */
