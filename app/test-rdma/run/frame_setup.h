/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_FRAME_SETUP_H
#define TESTRDMA_RUN_FRAME_SETUP_H

/* Making and destroying what a side's ordinary frames pass through. */

#include "run/side.h"

bool plan_has_frames(const struct plan *plan);

/* Roughly the DPDK memory that both sides' frames take, in bytes. */
uint64_t frames_memory(const struct plan *plan);

/* Give each lane of a side its share. Call frames_destroy() whether or not this succeeds. */
int frames_create(struct side *side);
void frames_destroy(struct side *side);

#endif /* TESTRDMA_RUN_FRAME_SETUP_H */
