/* SPDX-License-Identifier: BSD-3-Clause */

/* Making the seeded data that tests move. */

#include <stdlib.h>

#include "base/pattern.h"

void
pattern_fill(uint8_t *bytes, uint64_t seed)
{
	/* POSIX fixes this generator's output, so two hosts agree on it. */
	unsigned short state[3] = {(uint16_t)seed, (uint16_t)(seed >> 16), (uint16_t)(seed >> 32)};
	uint8_t previous = 0;

	for (uint32_t i = 0; i < PATTERN_PERIOD; i++) {
		uint8_t next = i == PATTERN_PERIOD - 1 ? bytes[0] : 0;

		do
			bytes[i] = (uint8_t)(nrand48(state) >> 23);
		while (bytes[i] == 0 || bytes[i] == previous || bytes[i] == next);
		previous = bytes[i];
	}
}
