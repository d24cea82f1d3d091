/* SPDX-License-Identifier: BSD-3-Clause */

/* What a core tells the front. */

#include "cm/cm.h"

static void
attach(const struct preload_front *front)
{
	preload_front = front;
	preload_device = front->device;
}

static bool
is_inherited(void)
{
	return preload_engine.forked;
}

static bool
owns_channel(const struct rdma_event_channel *channel)
{
	return ((const struct preload_cm_channel *)channel)->engine == &preload_engine;
}

const struct preload_core preload_core = {
	.attach = attach,
	.is_inherited = is_inherited,
	.is_dpdk_thread = preload_is_dpdk_thread,
	.owns_context = preload_owns_context,
	.owns_channel = owns_channel,
};
