/* SPDX-License-Identifier: BSD-3-Clause */

/* The engine's state. */

#include <stdarg.h>
#include <stdio.h>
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
