/* SPDX-License-Identifier: BSD-3-Clause */

/* Queueing notices, and keeping their descriptor readable. */

#include <sys/socket.h>
#include <unistd.h>

#include "engine/notice.h"

/* Each notice sends one, for edge-triggered waiters, but no more than the socket surely holds. */
#define MAX_TOKENS 64U

/* Unlike an eventfd, a socket can be peeked at, and read without blocking whatever its flags. */
int
preload_queue_open(struct preload_queue *queue)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, fds) != 0)
		return errno;
	*queue = (struct preload_queue){.fd = fds[0], .token_fd = fds[1]};
	TAILQ_INIT(&queue->notices);
	return 0;
}

void
preload_queue_close(struct preload_queue *queue)
{
	close(queue->fd);
	close(queue->token_fd);
	queue->fd = queue->token_fd = -1;
}

void
preload_queue_push(struct preload_queue *queue, struct preload_notice *notice)
{
	TAILQ_INSERT_TAIL(&queue->notices, notice, link);
	queue->nb_notices++;
	if (queue->nb_tokens < MAX_TOKENS &&
	    send(queue->token_fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1)
		queue->nb_tokens++;
}

void
preload_queue_remove(struct preload_queue *queue, struct preload_notice *notice)
{
	char token;

	TAILQ_REMOVE(&queue->notices, notice, link);
	if (queue->nb_tokens > --queue->nb_notices) {
		recv(queue->fd, &token, 1, MSG_DONTWAIT);
		queue->nb_tokens--;
	}
}

static int
try_take(struct preload_queue *queue, void (*take)(struct preload_notice *notice, void *result),
	 void *result)
{
	struct preload_notice *notice;

	PRELOAD_LOCK(EPERM);
	notice = TAILQ_FIRST(&queue->notices);
	if (notice == NULL)
		return ENOENT;
	preload_queue_remove(queue, notice);
	take(notice, result);
	return 0;
}

int
preload_queue_take(struct preload_queue *queue,
		   void (*take)(struct preload_notice *notice, void *result), void *result)
{
	char token;
	int error;

	while ((error = try_take(queue, take, result)) == ENOENT)
		if (recv(queue->fd, &token, 1, MSG_PEEK) < 0)
			return errno;
	return error;
}
