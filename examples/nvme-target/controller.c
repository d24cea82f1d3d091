/* SPDX-License-Identifier: BSD-3-Clause */

/* Controllers: the Fabrics commands that make and enable one, and what its queues may do. */

#include <stddef.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_spinlock.h>

#include "target.h"

#define MAX_CONTROLLERS 1024
#define CAP_CONTIGUOUS_QUEUES (UINT64_C(1) << 16)
#define CAP_READY_IN_10_S (UINT64_C(20) << 24)
#define CAP_NVM_COMMANDS (UINT64_C(1) << 37)
#define PARAMETER_IS_IN_DATA (1U << 16)

/* The lock covers it. The last two fields are also read without. */
struct controller {
	char hostnqn[RTE_SIZEOF_FIELD(struct nvme_connect_data, hostnqn)];
	bool has_queue[1 + MAX_IO_QUEUES]; /* It is free while it has no admin queue. */
	uint32_t cc;
	struct admin_state admin;
	uint64_t alive_until;
	uint32_t epoch; /* A reset or its end moves that on, which drops its I/O queues. */
};

static struct controller controllers[MAX_CONTROLLERS];
static rte_spinlock_t lock = RTE_SPINLOCK_INITIALIZER;

static uint16_t
id_of(const struct controller *controller)
{
	return (uint16_t)(controller - controllers + 1);
}

static bool
is_ready(const struct controller *controller)
{
	return (controller->cc & NVME_CC_ENABLE) != 0;
}

static void
configure(struct controller *controller, uint32_t cc)
{
	controller->cc = cc;
	if (is_ready(controller))
		return;
	controller->admin.awaits_event = false;
	memset(&controller->has_queue[1], 0, MAX_IO_QUEUES);
	__atomic_fetch_add(&controller->epoch, 1, __ATOMIC_RELAXED);
}

static enum nvme_status
blame(struct task *task, uint32_t offset)
{
	task->result = offset;
	return NVME_INVALID_PARAMETER;
}

static enum nvme_status
join(struct queue *queue, struct task *task, const struct nvme_connect_data *data)
{
	const uint16_t id = rte_le_to_cpu_16(data->cntlid);
	struct controller *controller = controllers;

	if (queue->id == 0 ? id != NVME_ANY_CONTROLLER : id == 0 || id > MAX_CONTROLLERS)
		return blame(task,
			     PARAMETER_IS_IN_DATA | offsetof(struct nvme_connect_data, cntlid));
	if (queue->id == 0) {
		while (controller->has_queue[0])
			if (++controller == controllers + MAX_CONTROLLERS)
				return NVME_CONTROLLER_BUSY;
		memcpy(controller->hostnqn, data->hostnqn, sizeof(data->hostnqn));
		controller->admin.keep_alive_ms = rte_le_to_cpu_32(task->command.cdw12);
	} else {
		controller += id - 1;
		if (!controller->has_queue[0] ||
		    strncmp(controller->hostnqn, data->hostnqn, sizeof(data->hostnqn)) != 0)
			return blame(task, PARAMETER_IS_IN_DATA |
						   offsetof(struct nvme_connect_data, cntlid));
		if (!is_ready(controller) || controller->has_queue[queue->id])
			return NVME_SEQUENCE_ERROR;
	}
	controller->has_queue[queue->id] = true;
	queue->controller = controller;
	queue->epoch = controller->epoch;
	task->result = id_of(controller);
	return NVME_SUCCESS;
}

static enum nvme_status
connect_queue(struct queue *queue, struct task *task)
{
	const struct nvme_connect_data *data = (const void *)task->data;
	const uint32_t format_and_id = rte_le_to_cpu_32(task->command.cdw10);
	const uint16_t last_entry = (uint16_t)rte_le_to_cpu_32(task->command.cdw11);

	if (queue->controller != NULL)
		return NVME_SEQUENCE_ERROR;
	if (task->length != sizeof(*data))
		return NVME_INVALID_SGL_LENGTH;
	if ((uint16_t)format_and_id != 0)
		return NVME_INCOMPATIBLE_FORMAT;
	if (format_and_id >> 16 != queue->id)
		return blame(task, offsetof(struct nvme_command, cdw10) + sizeof(uint16_t));
	if (last_entry == 0 || last_entry >= queue->size)
		return blame(task, offsetof(struct nvme_command, cdw11));
	if (strncmp(data->subnqn, subsystem_nqn, sizeof(data->subnqn)) != 0)
		return blame(task,
			     PARAMETER_IS_IN_DATA | offsetof(struct nvme_connect_data, subnqn));
	queue->size = last_entry + 1;
	return join(queue, task, data);
}

static enum nvme_status
get_property(const struct controller *controller, struct task *task)
{
	switch (rte_le_to_cpu_32(task->command.cdw11)) {
	case NVME_CAP:
		task->result = (MAX_QUEUE_SIZE - 1) | CAP_CONTIGUOUS_QUEUES | CAP_READY_IN_10_S |
			       CAP_NVM_COMMANDS;
		return NVME_SUCCESS;
	case NVME_VS:
		task->result = NVME_VERSION_1_3;
		return NVME_SUCCESS;
	case NVME_CC:
		task->result = controller->cc;
		return NVME_SUCCESS;
	case NVME_CSTS:
		task->result = (is_ready(controller) ? NVME_CSTS_READY : 0) |
			       ((controller->cc & NVME_CC_SHUTDOWN) != 0 ? NVME_CSTS_SHUT_DOWN : 0);
		return NVME_SUCCESS;
	default:
		return NVME_INVALID_FIELD;
	}
}

static enum nvme_status
execute_fabrics(struct queue *queue, struct task *task)
{
	const struct nvme_command *command = &task->command;

	if (command->fctype == NVME_CONNECT)
		return connect_queue(queue, task);
	if (queue->controller == NULL)
		return NVME_SEQUENCE_ERROR;
	if (queue->id != 0 ||
	    (command->fctype != NVME_PROPERTY_GET && command->fctype != NVME_PROPERTY_SET))
		return NVME_INVALID_OPCODE;
	if (command->fctype == NVME_PROPERTY_GET)
		return get_property(queue->controller, task);
	if (rte_le_to_cpu_32(command->cdw11) != NVME_CC)
		return NVME_INVALID_FIELD;
	configure(queue->controller, rte_le_to_cpu_32(command->cdw12));
	if ((queue->controller->cc & NVME_CC_SHUTDOWN) != 0)
		task->reply = REPLY_AFTER_SYNC;
	return NVME_SUCCESS;
}

/*
 * Linux 6.1 sends no Keep Alive while it connects its queues, so every command but I/O counts as
 * one. A host may send it only just in time, so it gets as long again.
 */
static void
keep_alive(struct controller *controller)
{
	const uint64_t cycles = rte_get_timer_hz() / MS_PER_S * controller->admin.keep_alive_ms * 2;

	__atomic_store_n(&controller->alive_until,
			 cycles != 0 ? rte_get_timer_cycles() + cycles : UINT64_MAX,
			 __ATOMIC_RELAXED);
}

enum nvme_status
controller_execute(struct queue *queue, struct task *task)
{
	struct controller *controller = queue->controller;
	enum nvme_status status = NVME_SEQUENCE_ERROR;

	if ((task->command.flags & NVME_FUSED) != 0)
		return NVME_INVALID_FIELD;
	if (task->command.opcode != NVME_FABRICS && controller != NULL && queue->id != 0)
		return disk_execute(task);
	rte_spinlock_lock(&lock);
	if (task->command.opcode == NVME_FABRICS)
		status = execute_fabrics(queue, task);
	else if (controller != NULL && is_ready(controller))
		status = admin_execute(id_of(controller), &controller->admin, task);
	if (queue->controller != NULL)
		keep_alive(queue->controller);
	rte_spinlock_unlock(&lock);
	return status;
}

bool
controller_has_dropped(const struct queue *queue)
{
	if (queue->controller == NULL)
		return false;
	if (queue->id == 0)
		return rte_get_timer_cycles() >
		       __atomic_load_n(&queue->controller->alive_until, __ATOMIC_RELAXED);
	return queue->epoch != __atomic_load_n(&queue->controller->epoch, __ATOMIC_RELAXED);
}

void
controller_leave(struct queue *queue)
{
	struct controller *controller = queue->controller;

	if (controller == NULL)
		return;
	rte_spinlock_lock(&lock);
	if (queue->id == 0)
		configure(controller, 0);
	if (queue->id == 0 || queue->epoch == controller->epoch)
		controller->has_queue[queue->id] = false;
	rte_spinlock_unlock(&lock);
	queue->controller = NULL;
}
