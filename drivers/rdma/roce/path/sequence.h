/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PATH_SEQUENCE_H
#define ROCE_PATH_SEQUENCE_H

/*
 * Sequence arithmetic. Inside the transport a packet has a 32-bit "seq", whose low 24 bits are
 * its PSN. A PSN from the wire is widened once, against a seq nearby.
 */

#include <stdbool.h>
#include <stdint.h>

/* How far a PSN is ahead of a seq, from -2^23 to 2^23 - 1 (IBA 9.7.1). */
static inline int32_t
roce_psn_ahead(uint32_t psn, uint32_t seq)
{
	return (int32_t)((psn - seq) << 8) >> 8;
}

static inline bool
roce_seq_before(uint32_t seq, uint32_t other)
{
	return (int32_t)(seq - other) < 0;
}

/* The packets, and so the PSNs, that a message takes. An empty one takes one. */
static inline uint32_t
roce_nb_packets(uint32_t length, uint8_t mtu_shift)
{
	return length == 0 ? 1 : ((length - 1) >> mtu_shift) + 1;
}

#endif /* ROCE_PATH_SEQUENCE_H */
