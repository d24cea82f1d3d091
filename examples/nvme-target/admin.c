/* SPDX-License-Identifier: BSD-3-Clause */

/* The admin commands that a host needs in order to attach a disk. */

#include <stdio.h>
#include <string.h>

#include <rte_string_fns.h>

#include "target.h"

enum {
	PAGE_SHIFT_MIN = 12,
	CMIC_MANY_CONTROLLERS = 1 << 1,
	FRMW_ONE_FIXED_SLOT = 1 << 1 | 1,
	SGLS_KEYED = 1 << 2 | 1,
	NMIC_SHARED = 1,
	DESCRIPTOR_NGUID = 2,
	NOT_ABORTED = 1,
};

enum identify_subject {
	NAMESPACE,
	CONTROLLER,
	ACTIVE_NAMESPACES,
	NAMESPACE_DESCRIPTORS,
};

enum log_page {
	ERROR_LOG = 1,
	FIRMWARE_LOG = 3,
};

enum feature {
	VOLATILE_WRITE_CACHE = 0x06,
	NUMBER_OF_QUEUES = 0x07,
	KEEP_ALIVE_TIMER = 0x0f,
};

const char *subsystem_nqn = DEFAULT_NQN;

static void
pad(char *field, size_t size, const char *text)
{
	memset(field, ' ', size);
	memcpy(field, text, strnlen(text, size));
}

static void
describe_controller(struct nvme_controller_identity *identity, uint16_t controller_id)
{
	char serial[sizeof(identity->sn)];

	*identity = (struct nvme_controller_identity){
		.cmic = CMIC_MANY_CONTROLLERS,
		.mdts = TRANSFER_SHIFT - PAGE_SHIFT_MIN,
		.cntlid = rte_cpu_to_le_16(controller_id),
		.ver = RTE_LE32(NVME_VERSION_1_3),
		.frmw = FRMW_ONE_FIXED_SLOT,
		.kas = RTE_LE16(10), /* In tenths of a second. */
		.sqes = 0x66, /* The least and the most, as powers of two. */
		.cqes = 0x44,
		.maxcmd = RTE_LE16(MAX_QUEUE_SIZE),
		.nn = RTE_LE32(NSID),
		.vwc = 1,
		.sgls = RTE_LE32(SGLS_KEYED),
		/* A capsule has no room for data, so the target reads it all from the host. */
		.ioccsz = RTE_LE32(sizeof(struct nvme_command) / 16),
		.iorcsz = RTE_LE32(sizeof(struct nvme_response) / 16),
		.msdbd = 1,
	};
	snprintf(serial, sizeof(serial), "%08x%08x", disk.identity[0], disk.identity[1]);
	pad(identity->sn, sizeof(identity->sn), serial);
	pad(identity->mn, sizeof(identity->mn), "dpdk-nvme-target");
	pad(identity->fr, sizeof(identity->fr), "1");
	rte_strscpy(identity->subnqn, subsystem_nqn, sizeof(identity->subnqn));
}

static void
describe_namespace(struct nvme_namespace_identity *identity)
{
	identity->nsze = identity->ncap = identity->nuse = rte_cpu_to_le_64(disk.nb_blocks);
	identity->nmic = NMIC_SHARED;
	identity->lbads = BLOCK_SHIFT;
	memcpy(identity->nguid, disk.identity, sizeof(identity->nguid));
}

static enum nvme_status
identify(uint16_t controller_id, struct task *task)
{
	const uint8_t subject = (uint8_t)rte_le_to_cpu_32(task->command.cdw10);
	const uint32_t nsid = rte_le_to_cpu_32(task->command.nsid);

	if (subject > NAMESPACE_DESCRIPTORS)
		return NVME_INVALID_FIELD;
	if ((subject == NAMESPACE || subject == NAMESPACE_DESCRIPTORS) && nsid != NSID)
		return NVME_INVALID_NAMESPACE;
	if (task->length != sizeof(struct nvme_controller_identity))
		return NVME_INVALID_SGL_LENGTH;
	memset(task->data, 0, task->length);
	if (subject == NAMESPACE) {
		describe_namespace((void *)task->data);
	} else if (subject == CONTROLLER) {
		describe_controller((void *)task->data, controller_id);
	} else if (subject == ACTIVE_NAMESPACES) {
		task->data[0] = nsid < NSID ? NSID : 0;
	} else {
		task->data[0] = DESCRIPTOR_NGUID;
		task->data[1] = sizeof(disk.identity);
		memcpy(&task->data[4], disk.identity, sizeof(disk.identity));
	}
	task->returns_data = true;
	return NVME_SUCCESS;
}

/* The logs that every controller has: errors, health and firmware. Nothing is ever logged. */
static enum nvme_status
get_log_page(struct task *task)
{
	const struct nvme_command *command = &task->command;
	const uint8_t page = (uint8_t)rte_le_to_cpu_32(command->cdw10);
	const uint32_t last_dword =
		rte_le_to_cpu_32(command->cdw11) << 16 | rte_le_to_cpu_32(command->cdw10) >> 16;

	if (page < ERROR_LOG || page > FIRMWARE_LOG)
		return NVME_INVALID_LOG_PAGE;
	/* Identify does not offer offsets. */
	if (command->cdw12 != 0 || command->cdw13 != 0)
		return NVME_INVALID_FIELD;
	if (task->length != (last_dword + UINT64_C(1)) * sizeof(uint32_t))
		return NVME_INVALID_SGL_LENGTH;
	memset(task->data, 0, task->length);
	task->returns_data = true;
	return NVME_SUCCESS;
}

static enum nvme_status
get_or_set_feature(uint32_t *keep_alive_ms, struct task *task)
{
	const bool sets = task->command.opcode == NVME_SET_FEATURES;

	switch ((uint8_t)rte_le_to_cpu_32(task->command.cdw10)) {
	case VOLATILE_WRITE_CACHE:
		task->result = 1;
		return sets ? NVME_NOT_CHANGEABLE : NVME_SUCCESS;
	case NUMBER_OF_QUEUES:
		task->result = (MAX_IO_QUEUES - 1) << 16 | (MAX_IO_QUEUES - 1);
		return NVME_SUCCESS;
	case KEEP_ALIVE_TIMER:
		if (sets)
			*keep_alive_ms = rte_le_to_cpu_32(task->command.cdw11);
		task->result = *keep_alive_ms;
		return NVME_SUCCESS;
	default:
		return NVME_INVALID_FIELD;
	}
}

enum nvme_status
admin_execute(uint16_t controller_id, struct admin_state *state, struct task *task)
{
	switch (task->command.opcode) {
	case NVME_IDENTIFY:
		return identify(controller_id, task);
	case NVME_GET_LOG_PAGE:
		return get_log_page(task);
	case NVME_GET_FEATURES:
	case NVME_SET_FEATURES:
		return get_or_set_feature(&state->keep_alive_ms, task);
	case NVME_KEEP_ALIVE:
		return NVME_SUCCESS;
	case NVME_ABORT:
		task->result = NOT_ABORTED;
		return NVME_SUCCESS;
	case NVME_ASYNC_EVENT_REQUEST:
		if (state->awaits_event)
			return NVME_TOO_MANY_EVENT_REQUESTS;
		state->awaits_event = true;
		task->reply = REPLY_NEVER; /* There are no events to tell of. */
		return NVME_SUCCESS;
	default:
		return NVME_INVALID_OPCODE;
	}
}
