/* SPDX-License-Identifier: BSD-3-Clause */

/* Names that a process holds in its network namespace, as abstract sockets. */

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "engine/engine.h"

#define MAX_CLAIMS 4

static int held_fds[MAX_CLAIMS];
static unsigned int nb_held;

int
preload_claim_name(const char *format, ...)
{
	struct sockaddr_un name = {AF_UNIX, "\0dpdk-rdma-run/"};
	const size_t used = 1 + strlen(name.sun_path + 1);
	va_list args;
	int error, fd;

	if (nb_held == MAX_CLAIMS)
		return ENOSPC;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return errno;
	va_start(args, format);
	vsnprintf(name.sun_path + used, sizeof(name.sun_path) - used, format, args);
	va_end(args);
	if (bind(fd, (struct sockaddr *)&name,
		 offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name.sun_path + 1)) == 0) {
		held_fds[nb_held++] = fd;
		return 0;
	}
	error = errno;
	close(fd);
	return error;
}

void
preload_drop_claims(void)
{
	while (nb_held != 0)
		close(held_fds[--nb_held]);
}
