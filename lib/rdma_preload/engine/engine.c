/* SPDX-License-Identifier: BSD-3-Clause */

/* The engine's state. */

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_interrupts.h>

#include "engine/engine.h"

struct preload_engine preload_engine = {.frame_fd = -1};

__thread bool preload_is_engine_thread;

bool
preload_is_dpdk_thread(void)
{
	return preload_is_engine_thread || rte_thread_is_intr() != 0;
}

uint32_t
preload_follow_mtu(void)
{
	struct rte_rdma_info info;

	if (rte_rdma_info_get(preload_engine.dev_id, &info) == 0)
		__atomic_store_n(&preload_engine.info.max_mtu, info.max_mtu, __ATOMIC_RELAXED);
	return __atomic_load_n(&preload_engine.info.max_mtu, __ATOMIC_RELAXED);
}

int
preload_claim_name(const char *format, ...)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un name = {AF_UNIX, "\0dpdk-rdma-run/"};
	const size_t used = 1 + strlen(name.sun_path + 1);
	va_list args;
	int error;

	if (fd < 0)
		return errno;
	va_start(args, format);
	vsnprintf(name.sun_path + used, sizeof(name.sun_path) - used, format, args);
	va_end(args);
	if (bind(fd, (struct sockaddr *)&name,
		 offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name.sun_path + 1)) == 0)
		return 0;
	error = errno;
	close(fd);
	return error;
}

int
preload_complain(int error, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "dpdk-rdma-run: %s\n", text);
	return error;
}
