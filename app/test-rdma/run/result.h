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

/* In place of an end's busy time, if its lcores also served other runs. */
#define BUSY_UNKNOWN UINT64_MAX

/* Only an end that initiates counts messages and takes times, so two ends' results add up. */
struct result {
	uint64_t messages; /* After the warm-up. result_judge() takes the lost ones out. */
	uint64_t warm_messages;
	uint64_t arrived; /* Of the messages of an unreliable run. */
	uint64_t elapsed_ns;
	uint64_t verified; /* Messages compared, echoes too. */
	uint64_t errors;
	uint64_t retransmits;
	uint64_t frames; /* That came back, of those that --with-frames sent. */
	uint64_t latency_ns[NB_LATENCIES];
	uint64_t busy_ns[NB_ENDS]; /* With --cpu: in polls that found work. */
	bool inlined; /* By the initiator. */

	/* The rest is not sent to the peer. */
	uint64_t latency_bins[NB_LATENCY_BINS];
	unsigned int nb_ends; /* Whose results are in this sum. */
	bool knows_loss;
	uint64_t lost;
};

/* Gather a side's lanes after a run, and print the first error that they met. */
struct result result_of_side(const struct side *side);

void result_add(struct result *sum, const struct result *part);

/* The same for that of another process, whose errors only it has explained. */
void result_add_peer(struct result *sum, const struct result *peer, const struct plan *plan);

/* Judge the sum of both ends. A message that should have been verified and was not is an error. */
int result_judge(struct result *result, const struct plan *plan);

#endif /* TESTRDMA_RUN_RESULT_H */
