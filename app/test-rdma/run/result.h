/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_RESULT_H
#define TESTRDMA_RUN_RESULT_H

/* What a run came to. */

#include <stdbool.h>
#include <stdint.h>

#include "run/plan.h"
#include "run/side.h"

enum {
	LATENCY_P50,
	LATENCY_P99,
	LATENCY_P999,
	LATENCY_MAX,
	NB_LATENCIES
};

/* Six bins for each power of ten, from 10 ns to beyond any --timeout. */
#define NB_LATENCY_BINS (6 * 17)

/* The longest latency that a bin counts. */
uint64_t latency_bin_top_ns(unsigned int bin);

/* Only an initiator counts messages and takes times, so the results of two ends add up. */
struct result {
	uint64_t messages;
	uint64_t elapsed_ns;
	uint64_t verified; /* Messages compared, echoes too. */
	uint64_t errors;
	uint64_t retransmits;
	uint64_t frames; /* That came back, of those that --with-frames sent. */
	uint64_t latency_ns[NB_LATENCIES];
	uint64_t latency_bins[NB_LATENCY_BINS]; /* Not sent to the peer. */
};

/* Gather a side's lanes after a run, and print the first error that they met. */
struct result result_of_side(const struct side *side);

void result_add(struct result *sum, const struct result *part);

/* Judge the sum of both ends. A message that should have been verified and was not is an error. */
int result_judge(struct result *result, const struct plan *plan);

/* The device's count so far. */
uint64_t host_retransmits(const struct host *host);

#endif /* TESTRDMA_RUN_RESULT_H */
