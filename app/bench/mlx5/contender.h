/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef BENCH_MLX5_CONTENDER_H
#define BENCH_MLX5_CONTENDER_H

/*
 * One way to use the NIC: two RC QPs that face each other, each with a CQ. Every request has its
 * own buffer of MESSAGE_SIZE bytes and is signalled.
 */

#include "../check.h"

#define MAX_BURST 32U
#define MESSAGE_SIZE ((size_t)64)
#define QUEUE_DEPTH 256U

/* The calls return whether they posted, or found, just `count`. */
struct contender {
	void (*open)(const char *name);
	void (*close)(void);
	bool (*post_write)(unsigned int count);
	bool (*post_send)(unsigned int count);
	bool (*post_recv)(unsigned int count);
	bool (*poll_send)(unsigned int count);
	bool (*poll_recv)(unsigned int count);
	bool (*poll_empty)(void);
};

extern const struct contender rdmadev_contender; /* Its name is that of an rdmadev device. */
extern const struct contender classic_contender; /* ibv_post_send() and ibv_poll_cq(). */
extern const struct contender extended_contender; /* ibv_wr_*() and ibv_start_poll(). */

#endif /* BENCH_MLX5_CONTENDER_H */
