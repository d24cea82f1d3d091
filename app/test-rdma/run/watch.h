/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_WATCH_H
#define TESTRDMA_RUN_WATCH_H

/* The main lcore's view of a side that runs. */

#include "run/result.h"
#include "run/side.h"

/* Times are in TSC cycles. */
struct watch {
	struct side *side;
	bool shows_progress;
	bool stalled;
	uint64_t start;
	uint64_t give_up;
	uint64_t last_line;
	uint64_t messages_at_last_line;
	uint64_t next_count;
	uint64_t last_progress;
	uint64_t messages_at_last_progress;
	uint64_t retransmits_before;
};

enum verdict {
	WATCH_RUNNING,
	WATCH_FINISHED, /* None of its own messages is left, which is always so of a mere target. */
	WATCH_BROKEN, /* A lane has failed or stalled, or has not finished in time after a stop. */
};

struct watch watch_begin(struct side *side, bool shows_progress);

/* Call it about every millisecond. Ctrl-C stops the side. */
enum verdict watch_look(struct watch *watch);

/* Start no more messages, and give those in flight a moment. */
void watch_stop(struct watch *watch);

/* Once the lcores have stopped. It prints the first error that the lanes met. */
struct result watch_end(struct watch *watch);

#endif /* TESTRDMA_RUN_WATCH_H */
