/* SPDX-License-Identifier: BSD-3-Clause */

/* Listing and opening the device. */

#include "verbs/verbs.h"

/* Each copy of the core has its code at other addresses. */
static int (*own_poll_cq)(struct ibv_cq *cq, int num_entries, struct ibv_wc *wc);

struct ibv_device **
ibv_get_device_list(int *num_devices)
{
	struct ibv_device **list = calloc(2, sizeof(*list));

	if (list != NULL)
		list[0] = preload_device;
	if (num_devices != NULL)
		*num_devices = list != NULL;
	return list;
}

void
ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *
ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

/* It has no index in the kernel. */
int
ibv_get_device_index(struct ibv_device *device __rte_unused)
{
	return -1;
}

bool
preload_owns_context(const struct ibv_context *context)
{
	return context->ops.poll_cq == __atomic_load_n(&own_poll_cq, __ATOMIC_RELAXED);
}

/* An operation that stays NULL makes the header's inline call fail with EOPNOTSUPP. */
static void
set_up(struct preload_context *context)
{
	struct verbs_context *verbs = &context->verbs;

	verbs->sz = sizeof(*verbs);
	verbs->priv = __atomic_load_n(&preload_front->refusals, __ATOMIC_ACQUIRE);
	verbs->context = (struct ibv_context){
		.device = preload_device,
		/* It takes no commands, but programs duplicate it. */
		.cmd_fd = context->events.fd,
		.async_fd = context->events.fd,
		.num_comp_vectors = 1,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.abi_compat = __VERBS_ABI_IS_EXTENDED,
	};
	preload_query_ops(verbs);
	preload_mem_ops(verbs);
	preload_cq_ops(verbs);
	preload_cq_ex_ops(verbs);
	preload_srq_ops(verbs);
	preload_qp_ops(verbs);
	preload_qp_state_ops(verbs);
	preload_post_ops(verbs);
	__atomic_store_n(&own_poll_cq, verbs->context.ops.poll_cq, __ATOMIC_RELAXED);
}

struct ibv_context *
ibv_open_device(struct ibv_device *device __rte_unused)
{
	struct preload_context *context;
	int error;

	error = preload_start();
	if (error != 0)
		return preload_fail(error);
	PRELOAD_LOCK(NULL);
	context = calloc(1, sizeof(*context));
	error = context != NULL ? preload_queue_open(&context->events) : ENOMEM;
	if (error != 0)
		return preload_discard(context, error);
	context->owner = rte_rdma_context_create(preload_engine.dev_id, NULL);
	if (context->owner == NULL) {
		preload_queue_close(&context->events);
		return preload_discard(context, preload_creation_error());
	}
	set_up(context);
	preload_dispatch_start();
	LIST_INSERT_HEAD(&preload_contexts, context, link);
	return preload_object_publish(&context->verbs.context, &context->verbs.context);
}

/* As in the kernel, what the program has left is revoked and destroyed. */
int
ibv_close_device(struct ibv_context *context)
{
	struct preload_context *ours = preload_context_of(context);
	int ret;

	/* A child closes only its own descriptor, and the objects stay its parent's. */
	if (preload_engine.forked) {
		if (ours->owner != NULL)
			preload_queue_close(&ours->events);
		ours->owner = NULL;
		return 0;
	}
	PRELOAD_LOCK_OPEN(context, -1);
	preload_lanes_enter_all();
	ret = rte_rdma_context_destroy(ours->owner);
	if (ret == 0)
		ours->owner = NULL;
	preload_lanes_leave_all();
	if (ret != 0)
		return preload_result(-ret);
	LIST_REMOVE(ours, link);
	preload_events_withdraw(context, NULL);
	preload_queue_close(&ours->events);
	preload_object_release(context, NULL);
	return 0;
}
