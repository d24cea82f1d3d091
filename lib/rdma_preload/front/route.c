/* SPDX-License-Identifier: BSD-3-Clause */

/* The exported calls. Each goes to whoever made its first argument: a core or the real library. */

#include <errno.h>

#include <rdma/rdma_cma.h>

#include "front/front.h"

/* What decides who serves a call. */
enum subject {
	LIBRARY, /* Nothing: it needs no device, and the real library does. */
	PROCESS, /* Nothing: this process's core does. */
	THREAD, /* DPDK's drivers see the machine's devices, and the program sees ours. */
	LIST,
	DEVICE,
	CONTEXT,
	OBJECT, /* Each kind starts with its context. */
	CHANNEL,
	ID,
	EVENT,
};

/* What it returns when it fails. */
enum failure {
	ZERO,
	MINUS_ONE,
	ERRNO,
	MINUS_ERRNO,
};

static const struct call {
	const char *name;
	enum subject subject;
	enum failure failure;
} calls[] = {
#define CALL(name, version, subject, failure) {#name, subject, failure},
#include "front/calls.h"
};

static struct ibv_context *
context_of(enum subject subject, void *first)
{
	return subject == OBJECT ? *(struct ibv_context **)first : first;
}

static const struct rdma_event_channel *
channel_of(enum subject subject, void *first)
{
	if (subject == EVENT) {
		const struct rdma_cm_event *event = first;

		/* A request's own ID may be destroyed before the event is acknowledged. */
		return (event->listen_id != NULL ? event->listen_id : event->id)->channel;
	}
	return subject == ID ? ((struct rdma_cm_id *)first)->channel : first;
}

static bool
is_foreign(enum subject subject, void *first)
{
	switch (subject) {
	case THREAD:
		return preload_is_driver_calling();
	case LIST:
		return *(struct ibv_device **)first != preload_shared.device;
	case DEVICE:
		return first != preload_shared.device;
	case CONTEXT:
	case OBJECT:
		return context_of(subject, first)->device != preload_shared.device;
	default:
		return subject == LIBRARY;
	}
}

static bool
owns(const struct preload_core *core, enum subject subject, void *first)
{
	return subject <= OBJECT ? core->owns_context(context_of(subject, first)) :
				   core->owns_channel(channel_of(subject, first));
}

/* What a child has inherited goes to its parent's core, which refuses to act on it. */
static const struct loaded_core *
core_for(enum subject subject, void *first)
{
	const struct loaded_core *loaded = preload_newest_core();

	if (subject < CONTEXT || first == NULL) {
		preload_find_refusals();
		return preload_own_core();
	}
	while (loaded != NULL && loaded->parents != NULL && !owns(loaded->core, subject, first))
		loaded = loaded->parents;
	return loaded;
}

static any_call *
real_call(enum call_index index)
{
	static any_call *known[NB_CALLS];
	any_call *call = __atomic_load_n(&known[index], __ATOMIC_ACQUIRE);

	if (call == NULL) {
		call = preload_real_call(calls[index].name);
		__atomic_store_n(&known[index], call, __ATOMIC_RELEASE);
	}
	return call;
}

static uint64_t
fail(enum failure failure, int error)
{
	const int64_t results[] = {[MINUS_ONE] = -1, [ERRNO] = error, [MINUS_ERRNO] = -error};

	errno = error;
	return (uint64_t)results[failure];
}

static __attribute__((noinline)) uint64_t
route(void *first, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f,
      enum call_index index)
{
	const struct call *call = &calls[index];
	const int own_errno = errno;
	any_call *serve;

	if (is_foreign(call->subject, first)) {
		serve = real_call(index);
	} else {
		const struct loaded_core *loaded = core_for(call->subject, first);

		if (loaded == NULL)
			return fail(call->failure, ENODEV);
		serve = loaded->calls[index];
	}
	if (serve == NULL)
		return fail(call->failure, EOPNOTSUPP);
	errno = own_errno;
	return serve((uintptr_t)first, b, c, d, e, f);
}

#define PARAMETERS void *first, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f
#define CALL(name, version, ...) \
	uint64_t preload_##name(PARAMETERS); \
	uint64_t preload_##name(PARAMETERS) \
	{ \
		return route(first, b, c, d, e, f, CALL_##name); \
	} \
	__asm__(".symver preload_" #name ", " #name version);
#include "front/calls.h"
