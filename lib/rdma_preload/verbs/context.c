/* SPDX-License-Identifier: BSD-3-Clause */

/* What all objects rest on: the device, its contexts, and the real library beside them. */

#include <dlfcn.h>

#include "verbs/verbs.h"

#define NAME "dpdk0"

static struct {
	struct ibv_device verbs;
	/* Providers such as libmlx5 know their own devices by what follows the public part. */
	void *no_provider[16];
} the_device = {
	.verbs =
		{
			.node_type = IBV_NODE_CA,
			.transport_type = IBV_TRANSPORT_IB,
			.name = NAME,
			.dev_name = NAME,
			.dev_path = "/sys/class/infiniband_verbs/" NAME,
			.ibdev_path = "/sys/class/infiniband/" NAME,
		},
};

struct ibv_device *const preload_device = &the_device.verbs;
struct preload_contexts preload_contexts;

/* By its handle, since a plug-in may have loaded it out of RTLD_NEXT's sight. */
void *
preload_real(const char *name)
{
	static void *library;
	void *handle = __atomic_load_n(&library, __ATOMIC_ACQUIRE);

	if (handle == NULL) {
		handle = dlopen("libibverbs.so.1", RTLD_LAZY);
		__atomic_store_n(&library, handle, __ATOMIC_RELEASE);
	}
	return dlsym(handle, name);
}

void *
preload_object_publish(struct ibv_context *context, void *object)
{
	__atomic_fetch_add(&preload_context_of(context)->nb_objects, 1, __ATOMIC_RELAXED);
	return object;
}

void
preload_object_release(struct ibv_context *context, void *memory)
{
	free(memory);
	if (__atomic_sub_fetch(&preload_context_of(context)->nb_objects, 1, __ATOMIC_ACQ_REL) == 0)
		free(preload_context_of(context));
}
