/* SPDX-License-Identifier: BSD-3-Clause */

/* Making QPs and regions, and destroying objects, by command. */

#include <strings.h>

#include "base/status.h"
#include "commands/connections.h"
#include "commands/create.h"
#include "commands/requests.h"
#include "modes/options.h"

static const struct object_ops qp_ops = {.poll = requests_poll,
					 .take_event = connection_take_event};

int
command_create_qp(const struct arguments *arguments)
{
	const char *type = argument(arguments, "type");
	bool is_uc = type != NULL && strcasecmp(type, "uc") == 0;
	uint64_t qp_num = 0;
	struct object *object;

	if (type != NULL && !is_uc && strcasecmp(type, "rc") != 0)
		return usage_error("type '%s': expected rc or uc", type);
	if (!argument_number(arguments, "qp-num", 2, MAX_QP_NUM, &qp_num))
		return STATUS_USAGE;
	object = object_add(arguments, OBJECT_QP);
	if (object == NULL)
		return STATUS_USAGE;
	object->ops = qp_ops;
	object->qp_type = is_uc ? RTE_RDMA_QP_UC : RTE_RDMA_QP_RC;
	object->cq = rte_rdma_cq_create(object->device->worker, NULL);

	const struct rte_rdma_qp_conf conf = {
		.user = object,
		.send_cq = object->cq,
		.type = object->qp_type,
		.flags = RTE_RDMA_QP_F_SIGNAL_ALL,
		.qp_num = (uint32_t)qp_num,
	};

	if (object->cq != NULL)
		object->qp = rte_rdma_qp_create(object->device->worker, &conf);
	return object->qp != NULL ? connection_prepare(object) : object_abandon(object);
}

int
command_create_mr(const struct arguments *arguments)
{
	struct rte_rdma_mr_conf conf = {.access = RTE_RDMA_ACCESS_READ_WRITE};
	struct object *object;
	uint64_t rkey = 0;

	if (!argument_number(arguments, "SIZE", 1, MAX_MESSAGE_SIZE, &conf.length) ||
	    !argument_number(arguments, "rkey", 1, UINT32_MAX, &rkey))
		return STATUS_USAGE;
	object = object_add(arguments, OBJECT_MR);
	if (object == NULL)
		return STATUS_USAGE;
	if ((object->device->info.capabilities & RTE_RDMA_CAPA_ATOMIC) != 0)
		conf.access |= RTE_RDMA_ACCESS_REMOTE_ATOMIC;
	conf.rkey = (uint32_t)rkey;
	object->size = conf.length;
	object->mr = rte_rdma_mr_alloc(rte_rdma_pd_default(object->device->id), &conf);
	if (object->mr == NULL)
		return object_abandon(object);
	object_notice(object, "address %p, key %#x", rte_rdma_mr_addr(object->mr),
		      rte_rdma_mr_rkey(object->mr));
	return STATUS_OK;
}

int
command_destroy(const struct arguments *arguments)
{
	struct object *object = argument_object(arguments, "OBJECT", OBJECT_ANY);

	return object != NULL ? object_destroy(object) : STATUS_USAGE;
}
