/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef STANDIN_H
#define STANDIN_H

/* Programs that come by the device in unusual ways. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

static inline __attribute__((noreturn)) void
fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: %s is false; errno: %s\n", file, line, condition, strerror(errno));
	exit(1);
}

/* An RC QP that is connected to itself. */
struct loop {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint64_t words[2];
};

struct ibv_device *the_device(void);
void loop_open(struct loop *loop, struct ibv_device *device);
/* Write a new value from one word to the other, with that region's keys, and check it. */
void loop_write(struct loop *loop, const struct ibv_mr *mr);

/* forks.c */
void child_opens_anew(void);
void daemon_opens_anew(void);

/* releases.c */
void recent_calls(void);
void keyless_flush(void);
void unknown_calls(void);

#endif /* STANDIN_H */
