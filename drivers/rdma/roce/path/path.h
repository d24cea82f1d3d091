/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PATH_PATH_H
#define ROCE_PATH_PATH_H

/*
 * What one thread has learned of the way to one peer: its round trip, and how many packets it
 * holds. All of that thread's RC QPs to the peer use it. doc/guide/reliability.md says why.
 */

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define ROCE_NEVER UINT64_MAX
#define ROCE_MAX_WINDOW 4096U /* In packets, as all windows are. */

struct roce_stake;

enum roce_loss_sign {
	ROCE_LOSS_SCATTERED, /* It may be noise. */
	ROCE_LOSS_RUN, /* Several in a row, as a full queue drops them, or going back wastes them.
			*/
	ROCE_LOSS_TIMEOUT, /* An answer has come only after a timer had packets sent again. */
	ROCE_LOSS_MARK, /* A switch has marked a packet in place of dropping it. */
};

struct roce_path {
	/* What follows from the measurements. */
	uint32_t window; /* For one QP. */
	uint32_t shared_window; /* For all together. */
	uint32_t pace_ns; /* For each packet, or 0 if the window may go at once. */
	uint32_t overdue_ns; /* An answer is late after so long. */
	uint32_t early_retry_ns; /* The same while the path loses packets, else 0. */
	uint16_t ack_interval; /* One in so many packets asks for an ACK. */
	uint16_t burst; /* The most that go at once in spite of the pace. */

	/* The QPs' shares of the window, which stake.c keeps. */
	uint32_t in_flight;
	uint32_t peak_in_flight; /* In this round. */
	uint32_t old_in_flight; /* The part that was charged before this generation. */
	uint32_t generation;
	uint32_t batch; /* Packets answered since batch_began_ns. */
	TAILQ_HEAD(, roce_stake) queue;
	uint64_t batch_began_ns;
	uint64_t answered_at_ns;
	uint64_t next_timing_ns;
	uint64_t paid_until_ns; /* By the pace. */
	uint64_t next_generation_ns;
	uint64_t resume_at_ns; /* When the first of the queue looks again. */

	/* The measurements. Round trips are 0 until the first. */
	uint32_t rtt_ns; /* Smoothed. */
	uint32_t rtt_spread_ns;
	uint32_t last_rtt_ns;
	uint32_t previous_rtt_ns;
	uint32_t least_rtt_ns[2]; /* Of this period, and of the last one. */
	uint32_t base_rtt_ns; /* The least since our own queue was last drained. */
	uint32_t reorder_ns;
	uint32_t peak_batch;
	uint32_t target; /* The window that delay allows. */
	uint32_t ceiling; /* The window that loss allows. */
	uint32_t drain_window; /* In place of those, or 0. */
	uint32_t growth; /* Packets that count towards the ceiling's next. */
	uint32_t nb_lost; /* In this spell. */
	uint8_t nb_full_rounds; /* At the target, since the last drain. */
	uint8_t backoff; /* Doublings of overdue_ns since the last measurement. */
	bool is_lossless;
	bool was_cut; /* In this spell. */
	uint64_t round_began_ns;
	uint64_t period_began_ns;
	uint64_t drained_at_ns;
	uint64_t spell_ends_ns; /* Losses until then are of packets sent before the first. */
	uint64_t lossy_until_ns;
};

/* A lossless path has flow control of its own, so each QP has a fixed window on it. */
void roce_path_init(struct roce_path *path, bool is_lossless);

/* The round trip of a packet that leaves now is to be measured. */
void roce_path_begin_timing(struct roce_path *path, uint64_t now_ns);

/* It has been answered, and was sent only once. `in_flight` is the path's when it had left. */
void roce_path_end_timing(struct roce_path *path, uint64_t sent_at_ns, uint32_t in_flight,
			  uint64_t now_ns);

void roce_path_note_loss(struct roce_path *path, enum roce_loss_sign sign, uint32_t nb_packets,
			 uint64_t now_ns);

/* Have early retries begin. */
void roce_path_expect_loss(struct roce_path *path, uint64_t now_ns);

/* A packet that a timer had sent again has been answered twice. */
void roce_path_note_haste(struct roce_path *path, uint64_t now_ns);

/* A packet that was taken for lost was only late. */
void roce_path_note_reordering(struct roce_path *path);

/* A gap has outlasted the wait. */
void roce_path_shorten_reorder_wait(struct roce_path *path);

uint32_t roce_path_least_rtt_ns(const struct roce_path *path);

/* How long a packet may lag behind a later one before it is taken for lost. */
uint32_t roce_path_reorder_wait_ns(const struct roce_path *path);

#endif /* ROCE_PATH_PATH_H */
