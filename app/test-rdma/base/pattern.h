/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_BASE_PATTERN_H
#define TESTRDMA_BASE_PATTERN_H

/*
 * The data that tests move. Both ends make the same pattern from a seed, and each message is a
 * window into it that starts one byte after the last, so nothing is generated during a run.
 *
 * No byte is zero or equal to its neighbour: each byte of a message differs from fresh memory
 * and from the same byte of the message before.
 */

#include <stdint.h>

/* Prime, so that a packet placed a few MTUs or buffers away does not match. */
#define PATTERN_PERIOD 65521

/* Make the first PATTERN_PERIOD bytes. */
void pattern_fill(uint8_t *bytes, uint64_t seed);

/* Where a flow's message starts. */
static inline uint32_t
pattern_offset(uint32_t flow_index, uint64_t message)
{
	return (uint32_t)((message + (uint64_t)flow_index * 4099) % PATTERN_PERIOD);
}

#endif /* TESTRDMA_BASE_PATTERN_H */
