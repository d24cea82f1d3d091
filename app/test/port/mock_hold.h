/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_PORT_MOCK_HOLD_H
#define TEST_PORT_MOCK_HOLD_H

/* A NIC's habit: a sent mbuf is freed only when its descriptor is used again, or at the stop. */

#include <rte_mbuf.h>

#define MOCK_HOLD_SIZE 512
#define MOCK_LARGEST_HOLD 4096

struct mock_hold {
	struct rte_mbuf *frames[MOCK_LARGEST_HOLD];
	unsigned int size; /* 0 for MOCK_HOLD_SIZE. */
	unsigned int next;
};

/* Before the frames are passed on. */
static inline void
mock_hold_keep(struct mock_hold *hold, struct rte_mbuf *const *frames, uint16_t nb_frames)
{
	const unsigned int size = hold->size != 0 ? hold->size : MOCK_HOLD_SIZE;

	for (uint16_t i = 0; i < nb_frames; i++) {
		struct rte_mbuf **slot = &hold->frames[hold->next++ % size];

		rte_pktmbuf_refcnt_update(frames[i], 1);
		rte_pktmbuf_free(*slot);
		*slot = frames[i];
	}
}

static inline void
mock_hold_release(struct mock_hold *hold)
{
	rte_pktmbuf_free_bulk(hold->frames, MOCK_LARGEST_HOLD);
	memset(hold->frames, 0, sizeof(hold->frames));
}

#endif /* TEST_PORT_MOCK_HOLD_H */
