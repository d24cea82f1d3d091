/* SPDX-License-Identifier: BSD-3-Clause */

/* Names, listens, calls and passes letters, and keeps other users out at both ends. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "link/local/door.h"
#include "link/local/fds.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
/* On edges, or a caller that there is no descriptor for would keep the list ready. */
#define DOOR_EVENTS (EPOLLIN | EPOLLET)
#define CALLERS_AT_ONCE 64

struct roce_caller {
	struct roce_errand errand;
	struct roce_door *door;
	LIST_ENTRY(roce_caller) link;
};

union enclosure {
	struct cmsghdr header;
	uint8_t bytes[CMSG_SPACE(sizeof(int))];
};

static socklen_t
write_name(struct sockaddr_un *address, struct roce_door_name name)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
			"dpdk-rdma/%u/%s/%" PRIu64, geteuid(), name.kind, name.number);
}

/* Abstract names have no permissions. */
static bool
is_our_user(int connection)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       peer.uid == geteuid();
}

int
roce_door_call(struct roce_door_name name)
{
	const int fd = roce_fd_adopt(socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0));
	struct sockaddr_un address;
	const socklen_t size = write_name(&address, name);
	int error = ECONNREFUSED;

	if (fd < 0)
		return fd;
	if (connect(fd, (struct sockaddr *)&address, size) != 0)
		error = errno;
	else if (is_our_user(fd))
		return fd;
	roce_fd_close(fd);
	return -error;
}

int
roce_letter_send(int connection, const void *bytes, uint32_t length, int enclosure)
{
	union enclosure control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
	struct iovec piece = {(void *)(uintptr_t)bytes, length};
	const struct msghdr message = {
		.msg_iov = &piece,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = enclosure >= 0 ? sizeof(control) : 0,
	};

	memcpy(CMSG_DATA(&control.header), &enclosure, sizeof(enclosure));
	return sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 ? 0 : -errno;
}

/* Returns false if nothing has come yet. A caller that has hung up leaves an empty letter. */
static bool
read_letter(int connection, struct roce_letter *letter)
{
	union enclosure control = {0};
	struct iovec piece = {letter->bytes, sizeof(letter->bytes)};
	struct msghdr message = {
		.msg_iov = &piece,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(sizeof(int)), /* The kernel closes any more. */
	};
	const ssize_t length = recvmsg(connection, &message, MSG_CMSG_CLOEXEC);
	int fd = -1;

	if (length < 0 && errno == EAGAIN)
		return false;
	if (control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	letter->enclosure = fd >= 0 ? roce_fd_adopt(fd) : -1;
	letter->length = length > 0 && message.msg_flags == MSG_CMSG_CLOEXEC ? length : 0;
	return true;
}

static void
hand_in(struct roce_door *door, int connection, struct roce_letter *letter)
{
	letter->connection = connection;
	if (letter->length != 0)
		door->take(door, letter);
	roce_fd_close(letter->connection);
	roce_fd_close(letter->enclosure);
}

static int
forget(struct roce_caller *caller)
{
	const int connection = roce_errand_release(&caller->errand, caller->door->list);

	LIST_REMOVE(caller, link);
	free(caller);
	return connection;
}

static void
hear_caller(struct roce_errand *errand)
{
	struct roce_caller *caller = container_of(errand, struct roce_caller, errand);
	struct roce_door *door = caller->door;
	struct roce_letter letter;

	if (read_letter(errand->fd, &letter))
		hand_in(door, forget(caller), &letter);
}

static void
let_in(struct roce_door *door, int connection)
{
	struct roce_caller *caller;
	struct roce_letter letter;

	if (read_letter(connection, &letter)) {
		hand_in(door, connection, &letter);
		return;
	}
	caller = malloc(sizeof(*caller));
	if (caller == NULL) {
		roce_fd_close(connection);
		return;
	}
	caller->door = door;
	LIST_INSERT_HEAD(&door->callers, caller, link);
	if (roce_errand_open(&caller->errand, door->list, connection, EPOLLIN, hear_caller) != 0)
		forget(caller);
}

/* Returns whether more may be waiting. */
static bool
let_some_in(struct roce_door *door)
{
	for (int i = 0; i < CALLERS_AT_ONCE; i++) {
		const int fd = roce_fd_adopt(accept4(door->errand.fd, NULL, NULL, SOCKET_FLAGS));

		if (fd < 0)
			return false;
		if (is_our_user(fd))
			let_in(door, fd);
		else
			roce_fd_close(fd);
	}
	return true;
}

static void
hear_knock(struct roce_errand *errand)
{
	struct roce_door *door = container_of(errand, struct roce_door, errand);

	if (let_some_in(door))
		roce_errand_repeat(errand, door->list, DOOR_EVENTS);
}

void
roce_door_answer(struct roce_door *door)
{
	for (int left = SOMAXCONN / CALLERS_AT_ONCE; left != 0 && let_some_in(door);)
		left--;
}

int
roce_door_open(struct roce_door *door, int list, struct roce_door_name name,
	       void (*take)(struct roce_door *door, struct roce_letter *letter))
{
	int fd = roce_fd_adopt(socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0));
	struct sockaddr_un address;
	const socklen_t size = write_name(&address, name);

	*door = (struct roce_door){.list = list, .take = take};
	if (fd >= 0 &&
	    (bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0)) {
		const int error = errno;

		roce_fd_close(fd);
		fd = -error;
	}
	return roce_errand_open(&door->errand, list, fd, DOOR_EVENTS, hear_knock);
}

/* A mark is a datagram socket of the door's name: each type of socket has its own names. */
static int
open_mark(struct roce_door_name name, bool is_ours)
{
	const int fd = roce_fd_adopt(socket(AF_UNIX, SOCK_DGRAM | SOCKET_FLAGS, 0));
	struct sockaddr_un address;
	const socklen_t size = write_name(&address, name);

	if (fd >= 0 && (is_ours ? bind : connect)(fd, (struct sockaddr *)&address, size) == 0)
		return fd;
	roce_fd_close(fd);
	return -1;
}

void
roce_door_mark(struct roce_door *door, struct roce_door_name name)
{
	door->mark = open_mark(name, true);
	door->is_marked = door->mark >= 0;
	if (door->is_marked)
		shutdown(door->mark, SHUT_RD);
}

bool
roce_door_is_marked(struct roce_door_name name)
{
	const int fd = open_mark(name, false);

	roce_fd_close(fd);
	return fd >= 0;
}

void
roce_door_close(struct roce_door *door)
{
	if (door->is_marked)
		roce_fd_close(door->mark);
	door->is_marked = false;
	roce_errand_close(&door->errand, door->list);
	for (struct roce_caller *caller = LIST_FIRST(&door->callers), *next; caller != NULL;
	     caller = next) {
		next = LIST_NEXT(caller, link);
		roce_fd_close(forget(caller));
	}
}
