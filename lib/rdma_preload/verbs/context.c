/* SPDX-License-Identifier: BSD-3-Clause */

/* What all objects rest on: the device and its contexts. */

#include "verbs/verbs.h"

struct ibv_device *preload_device;
struct preload_contexts preload_contexts;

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
