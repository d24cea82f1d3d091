/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_RUN_TEST_H
#define TESTRDMA_RUN_TEST_H

/* What a test is: a kind of traffic, and a role for each of its two ends. */

#include <stdbool.h>
#include <stdint.h>

struct lane;
struct plan;

/* What a role needs for each flow. */
struct needs {
	uint32_t send_depth;
	uint32_t nb_slots;
	uint32_t recv_depth; /* 0, or a multiple of the burst. */
	uint32_t own_size; /* Bytes of the role's own state. */
	uint32_t listening_qps; /* Listen, and give each lane this many QPs to accept with. */
};

/* What one end of a test does. */
struct role {
	struct needs (*needs)(const struct plan *plan);
	/*
	 * On the lane's lcore, once the clock runs, and again after a warm-up; may be NULL. An
	 * initiator starts its first messages here and the rest as those end, so it has finished
	 * when none is in flight.
	 */
	void (*start)(struct lane *lane);
	/* After each poll of the worker. Returns the work done. */
	unsigned int (*step)(struct lane *lane);
};

enum end {
	END_INITIATOR,
	END_TARGET,
	NB_ENDS
};

struct roles {
	const struct role *ends[NB_ENDS];
	const struct role *duplex; /* Of both ends in a bidirectional run; NULL if there is none. */
};

enum test_kind {
	TEST_BANDWIDTH,
	TEST_LATENCY,
	TEST_CONNECTIONS,
	TEST_FRAMES,
};

struct test {
	const char *name;
	enum test_kind kind;
	uint8_t opcode;
	bool echoed; /* The target answers each message with one of its own. */
	uint64_t capabilities; /* What both devices need. */
	const struct roles *reliable;
	const struct roles *unreliable; /* NULL if only RC carries the test. */
};

/* Unverified messages cycle through this much memory, or one message if that is more. */
#define STREAM_SPAN (1 << 20)

#endif /* TESTRDMA_RUN_TEST_H */
