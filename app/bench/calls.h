/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef BENCH_CALLS_H
#define BENCH_CALLS_H

/* The load of requests and replies that the software driver and the bare link both carry. */

#include <stdint.h>

#define NB_CALLERS 64U /* Each has one request under way. */
#define LONGEST_MESSAGE 1024U

/* The size of an end's next message. Half are under 128 bytes, and the mean is 300. */
static inline uint32_t
next_message_size(uint32_t *nb_sent)
{
	static const uint16_t sizes[] = {64, 512, 32, 128, 1024, 100, 48,   333,
					 96, 700, 64, 256, 80,	 200, 1024, 128};

	return sizes[(*nb_sent)++ % (sizeof(sizes) / sizeof(*sizes))];
}

#endif /* BENCH_CALLS_H */
