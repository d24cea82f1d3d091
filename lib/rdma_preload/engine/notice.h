/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef PRELOAD_NOTICE_H
#define PRELOAD_NOTICE_H

/*
 * Notices for the program, behind a descriptor that acts as the kernel's: it is readable while
 * there are any, and waiting on it obeys O_NONBLOCK, signals and cancellation.
 */

#include <pthread.h>
#include <sys/queue.h>

#include "engine/engine.h"

struct preload_notice {
	TAILQ_ENTRY(preload_notice) link;
};

struct preload_queue {
	TAILQ_HEAD(preload_notices, preload_notice) notices;
	unsigned int nb_notices;
	int fd;
};

int preload_queue_open(struct preload_queue *queue);
/* Threads that wait on it stay blocked, as they would in the kernel. */
void preload_queue_close(struct preload_queue *queue);

/* These two with the queue's lock. */
void preload_queue_push(struct preload_queue *queue, struct preload_notice *notice);
void preload_queue_remove(struct preload_queue *queue, struct preload_notice *notice);

typedef void (*preload_take_t)(struct preload_notice *notice, void *result);

/*
 * Without the queue's lock: wait for a notice, remove it, and give it to `take` before that lock is
 * let go. NULL stands for PRELOAD_LOCK(). Returns 0 or an error.
 */
int preload_queue_take_under(struct preload_queue *queue, pthread_mutex_t *lock,
			     preload_take_t take, void *result);

static inline int
preload_queue_take(struct preload_queue *queue, preload_take_t take, void *result)
{
	return preload_queue_take_under(queue, NULL, take, result);
}

/* The body may remove the notice. */
#define PRELOAD_QUEUE_FOREACH(notice, queue) \
	for (struct preload_notice * (notice) = TAILQ_FIRST(&(queue)->notices), *next_notice; \
	     (notice) != NULL && (next_notice = TAILQ_NEXT(notice, link), true); \
	     (notice) = next_notice)

#endif /* PRELOAD_NOTICE_H */
