/* SPDX-License-Identifier: BSD-3-Clause */

/* Listing and opening the device. */

#include "verbs/verbs.h"

/* DPDK's drivers see the machine's devices, and the program sees ours. */
struct ibv_device **
ibv_get_device_list(int *num_devices)
{
	struct ibv_device **list;

	PRELOAD_PASS_IF(preload_is_dpdk_thread(), ibv_get_device_list, num_devices);
	list = calloc(2, sizeof(*list));
	if (list != NULL)
		list[0] = preload_device;
	if (num_devices != NULL)
		*num_devices = list != NULL;
	return list;
}

void
ibv_free_device_list(struct ibv_device **list)
{
	PRELOAD_PASS_IF(list[0] != preload_device, ibv_free_device_list, list);
	free(list);
}

const char *
ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

/* It has no index in the kernel. */
int
ibv_get_device_index(struct ibv_device *device)
{
	PRELOAD_PASS_IF(device != preload_device, ibv_get_device_index, device);
	return -1;
}

/* An operation that stays NULL makes the header's inline call fail with EOPNOTSUPP. */
static void
set_up(struct preload_context *context)
{
	struct verbs_context *verbs = &context->verbs;

	verbs->sz = sizeof(*verbs);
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
}

struct ibv_context *
ibv_open_device(struct ibv_device *device)
{
	struct preload_context *context;
	int error;

	PRELOAD_PASS_IF(device != preload_device, ibv_open_device, device);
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

	PRELOAD_PASS(context, ibv_close_device, context);
	PRELOAD_LOCK_OPEN(context, -1);
	ret = rte_rdma_context_destroy(ours->owner);
	if (ret != 0)
		return preload_result(-ret);
	LIST_REMOVE(ours, link);
	preload_events_withdraw(context, NULL);
	preload_queue_close(&ours->events);
	ours->owner = NULL;
	preload_object_release(context, NULL);
	return 0;
}
