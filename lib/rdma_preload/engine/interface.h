/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef PRELOAD_INTERFACE_H
#define PRELOAD_INTERFACE_H

/* What the front, which is preloaded, and a core that it loads know of each other. */

#include <sched.h>
#include <stdbool.h>

#define PRELOAD_DEVICE_NAME "dpdk0"

struct ibv_context;
struct rdma_event_channel;

struct preload_front {
	/* It is the front's, so that a device listed before fork() can be opened after it. */
	struct ibv_device *device;
	/* For verbs_context.priv: operations of the real library that all fail. May be NULL. */
	struct verbs_ex_private *refusals;
	/* At launch. By its first call, a thread may have pinned itself to a CPU to spin on. */
	cpu_set_t cpus;
};

/* A core exports this as preload_core, beside the calls that it serves. */
struct preload_core {
	void (*attach)(const struct preload_front *front);
	/* Was it started by a parent of this process? */
	bool (*is_inherited)(void);
	bool (*is_dpdk_thread)(void);
	bool (*owns_context)(const struct ibv_context *context);
	bool (*owns_channel)(const struct rdma_event_channel *channel);
};

#endif /* PRELOAD_INTERFACE_H */
