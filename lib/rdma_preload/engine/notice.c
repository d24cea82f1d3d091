/* SPDX-License-Identifier: BSD-3-Clause */

/* Queueing notices, and keeping their descriptor readable. */

#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "engine/notice.h"

int
preload_queue_open(struct preload_queue *queue)
{
	const int fd = eventfd(0, EFD_CLOEXEC);

	if (fd < 0)
		return errno;
	*queue = (struct preload_queue){.fd = fd};
	TAILQ_INIT(&queue->notices);
	return 0;
}

void
preload_queue_close(struct preload_queue *queue)
{
	close(queue->fd);
	queue->fd = -1;
}

/* Each notice counts, for edge-triggered waiters. */
void
preload_queue_push(struct preload_queue *queue, struct preload_notice *notice)
{
	TAILQ_INSERT_TAIL(&queue->notices, notice, link);
	queue->nb_notices++;
	eventfd_write(queue->fd, 1);
}

void
preload_queue_remove(struct preload_queue *queue, struct preload_notice *notice)
{
	eventfd_t count;

	TAILQ_REMOVE(&queue->notices, notice, link);
	/* A waiter may have the count already, and O_NONBLOCK is the program's to set. */
	if (--queue->nb_notices == 0)
		preadv2(queue->fd, &(struct iovec){&count, sizeof(count)}, 1, -1, RWF_NOWAIT);
}

static int
take_first(struct preload_queue *queue, preload_take_t take, void *result, bool has_read_count)
{
	struct preload_notice *notice = TAILQ_FIRST(&queue->notices);

	if (notice == NULL)
		return ENOENT;
	preload_queue_remove(queue, notice);
	if (has_read_count && queue->nb_notices != 0)
		eventfd_write(queue->fd, 1);
	take(notice, result);
	return 0;
}

static int
try_take(struct preload_queue *queue, pthread_mutex_t *lock, preload_take_t take, void *result,
	 bool has_read_count)
{
	int cancel_state, error;

	if (lock == NULL || preload_engine.forked) {
		PRELOAD_LOCK(EPERM);
		return take_first(queue, take, result, has_read_count);
	}
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(lock);
	error = take_first(queue, take, result, has_read_count);
	pthread_mutex_unlock(lock);
	pthread_setcancelstate(cancel_state, NULL);
	return error;
}

int
preload_queue_take_under(struct preload_queue *queue, pthread_mutex_t *lock, preload_take_t take,
			 void *result)
{
	int error = try_take(queue, lock, take, result, false);

	for (eventfd_t count; error == ENOENT;)
		error = eventfd_read(queue->fd, &count) == 0 ?
				try_take(queue, lock, take, result, true) :
				errno;
	return error;
}
