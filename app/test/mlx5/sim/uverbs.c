/* SPDX-License-Identifier: BSD-3-Clause */

/* Unpacks what is written to /dev/infiniband/uverbs0, and runs the command. */

#include <unistd.h>

#include <rdma/mlx5_user_ioctl_cmds.h>

#include "clock.h"
#include "uverbs.h"

struct method {
	int (*run)(const struct command *command);
	size_t in_size;
	size_t out_size; /* In a plain command, the driver's response follows at once. */
	bool destroys; /* Only these work after the device's removal. */
};

#define IN(name) sizeof(struct ib_uverbs_##name)
#define IN_OUT(name) IN(name), IN(name##_resp)

static const struct method plain_methods[] = {
	[IB_USER_VERBS_CMD_GET_CONTEXT] = {context_create, IN_OUT(get_context)},
	[IB_USER_VERBS_CMD_QUERY_DEVICE] = {device_query, IN_OUT(query_device)},
	[IB_USER_VERBS_CMD_QUERY_PORT] = {device_query_port, IN_OUT(query_port)},
	[IB_USER_VERBS_CMD_ALLOC_PD] = {pd_create, IN_OUT(alloc_pd)},
	[IB_USER_VERBS_CMD_DEALLOC_PD] = {pd_destroy, IN(dealloc_pd), 0, true},
	[IB_USER_VERBS_CMD_CREATE_AH] = {ah_create, IN_OUT(create_ah)},
	[IB_USER_VERBS_CMD_DESTROY_AH] = {ah_destroy, IN(destroy_ah), 0, true},
	[IB_USER_VERBS_CMD_REG_MR] = {mr_create, IN_OUT(reg_mr)},
	[IB_USER_VERBS_CMD_REREG_MR] = {mr_modify, IN_OUT(rereg_mr)},
	[IB_USER_VERBS_CMD_DEREG_MR] = {mr_destroy, IN(dereg_mr), 0, true},
	[IB_USER_VERBS_CMD_ALLOC_MW] = {mw_create, IN_OUT(alloc_mw)},
	[IB_USER_VERBS_CMD_DEALLOC_MW] = {mw_destroy, IN(dealloc_mw), 0, true},
	[IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL] = {context_create_channel,
						   IN_OUT(create_comp_channel)},
	[IB_USER_VERBS_CMD_CREATE_CQ] = {cq_create, IN_OUT(create_cq)},
	[IB_USER_VERBS_CMD_DESTROY_CQ] = {cq_destroy, IN_OUT(destroy_cq), true},
	[IB_USER_VERBS_CMD_CREATE_QP] = {qp_create, IN_OUT(create_qp)},
	[IB_USER_VERBS_CMD_QUERY_QP] = {qp_query, IN_OUT(query_qp)},
	[IB_USER_VERBS_CMD_MODIFY_QP] = {qp_modify, IN(modify_qp)},
	[IB_USER_VERBS_CMD_DESTROY_QP] = {qp_destroy, IN_OUT(destroy_qp), true},
	[IB_USER_VERBS_CMD_ATTACH_MCAST] = {multicast_attach, IN(attach_mcast)},
	[IB_USER_VERBS_CMD_DETACH_MCAST] = {multicast_detach, IN(detach_mcast), 0, true},
	[IB_USER_VERBS_CMD_CREATE_SRQ] = {srq_create, IN_OUT(create_srq)},
	[IB_USER_VERBS_CMD_MODIFY_SRQ] = {srq_modify, IN(modify_srq)},
	[IB_USER_VERBS_CMD_QUERY_SRQ] = {srq_query, IN_OUT(query_srq)},
	[IB_USER_VERBS_CMD_DESTROY_SRQ] = {srq_destroy, IN_OUT(destroy_srq), true},
};

static const struct method extended_methods[] = {
	[IB_USER_VERBS_EX_CMD_QUERY_DEVICE] = {device_query_ex, IN(ex_query_device)},
	[IB_USER_VERBS_EX_CMD_CREATE_CQ] = {cq_create_ex, IN(ex_create_cq)},
	[IB_USER_VERBS_EX_CMD_CREATE_QP] = {qp_create_ex, IN(ex_create_qp)},
	[IB_USER_VERBS_EX_CMD_MODIFY_QP] = {qp_modify, IN(ex_modify_qp)},
	[IB_USER_VERBS_EX_CMD_CREATE_WQ] = {wq_create, IN(ex_create_wq)},
	[IB_USER_VERBS_EX_CMD_MODIFY_WQ] = {wq_modify, IN(ex_modify_wq)},
	[IB_USER_VERBS_EX_CMD_DESTROY_WQ] = {wq_destroy, IN(ex_destroy_wq), 0, true},
	[IB_USER_VERBS_EX_CMD_CREATE_RWQ_IND_TBL] = {rss_table_create, IN(ex_create_rwq_ind_table)},
	[IB_USER_VERBS_EX_CMD_DESTROY_RWQ_IND_TBL] = {rss_table_destroy,
						      IN(ex_destroy_rwq_ind_table), 0, true},
	[IB_USER_VERBS_EX_CMD_CREATE_FLOW] = {flow_create, IN(create_flow)},
	[IB_USER_VERBS_EX_CMD_DESTROY_FLOW] = {flow_destroy, IN(destroy_flow), 0, true},
};

static const struct method *
method_of(uint32_t code)
{
	uint32_t index = code & ~IB_USER_VERBS_CMD_FLAG_EXTENDED;

	if (index != code)
		return index < DIM(extended_methods) ? &extended_methods[index] : NULL;
	return index < DIM(plain_methods) ? &plain_methods[index] : NULL;
}

static int
check_context(const struct context *context, const struct method *method)
{
	if ((context == NULL) != (method->run == context_create))
		return EINVAL;
	return context != NULL && context->dead && !method->destroys ? EIO : 0;
}

static int
fault_due(const struct method *method)
{
	struct mlx5_sim_command_fault *fault = &sim.faults.command;
	int error = fault->error;

	if (error == 0 || method->destroys || fault->nb_spared-- != 0)
		return 0;
	*fault = (struct mlx5_sim_command_fault){0};
	sim.counters.failed_commands++;
	return error;
}

static int
uverbs_write(struct file *file, const void *request, size_t size)
{
	const struct ib_uverbs_cmd_hdr *header = request;
	const struct ib_uverbs_ex_cmd_hdr *extension = (const void *)(header + 1);
	const struct method *method = size >= sizeof(*header) ? method_of(header->command) : NULL;
	uint64_t driver_in[32] = {0}, out[256] = {0};
	struct command command = {file, file->owner, extension, driver_in, out};
	size_t response_size, driver_offset;
	uint64_t response;
	int error;

	if (method == NULL || method->run == NULL)
		return EOPNOTSUPP;
	if ((header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED) != 0) {
		command.in = extension + 1;
		command.in_size = header->in_words * 8U;
		command.out_size = header->out_words * 8U;
		response_size = command.out_size + extension->provider_out_words * 8U;
		driver_offset = sizeof(*header) + sizeof(*extension) + header->in_words * 8U;
		if (header->in_words * 8U < method->in_size)
			return ENOSPC;
	} else {
		command.out_size = method->out_size;
		response_size = header->out_words * 4U;
		driver_offset = sizeof(*header) + method->in_size;
	}
	if (driver_offset > size || response_size > sizeof(out) / 2)
		return EINVAL;
	memcpy(driver_in, (const uint8_t *)request + driver_offset,
	       MIN(size - driver_offset, sizeof(driver_in)));
	command.driver_out = (uint8_t *)out + command.out_size;
	error = check_context(command.context, method);
	if (error == 0)
		error = fault_due(method);
	if (error == 0)
		error = method->run(&command);
	if (error != 0 || response_size == 0)
		return error;
	/* In both forms the response's address comes straight after the header. */
	memcpy(&response, header + 1, sizeof(response));
	memcpy(pointer_of(response), out, response_size);
	return 0;
}

struct ib_uverbs_attr *
attr_of(struct ib_uverbs_ioctl_hdr *header, uint16_t id)
{
	for (unsigned int i = 0; i < header->num_attrs; i++)
		if (header->attrs[i].attr_id == id)
			return &header->attrs[i];
	sim_die("find an ioctl's attribute");
}

void
attr_answer(struct ib_uverbs_ioctl_hdr *header, uint16_t id, const void *bytes, size_t size)
{
	struct ib_uverbs_attr *attr = attr_of(header, id);

	memcpy(pointer_of(attr->data), bytes, MIN(size, attr->len));
	attr->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}

static bool
asks_for(const struct ib_uverbs_ioctl_hdr *header, uint16_t object, uint16_t method)
{
	return header->object_id == object && header->method_id == method && !sim.old_kernel;
}

/* EPROTONOSUPPORT makes libibverbs fall back to write(), which can do all the rest. */
static int
uverbs_ioctl(struct file *file, unsigned long request, void *arg)
{
	struct ib_uverbs_ioctl_hdr *header = arg;

	if (request != RDMA_VERBS_IOCTL)
		return ENOTTY;
	if (file->owner == NULL)
		return asks_for(header, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT) ?
			       context_create_by_ioctl(file, header) :
			       EPROTONOSUPPORT;
	if (asks_for(header, UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC))
		return context_give_async_fd(file, header);
	if (asks_for(header, UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR))
		return mr_create_from_dmabuf(file, header);
	if (header->object_id == MLX5_IB_OBJECT_UAR)
		return uar_ioctl(file->owner, header);
	return matcher_ioctl(file->owner, header);
}

static int
uverbs_mmap(struct file *file, off_t offset, int *fd)
{
	const off_t page = offset / sysconf(_SC_PAGESIZE);

	return page == MLX5_IB_MMAP_CORE_CLOCK << 8 ? clock_mmap(fd) : uar_mmap(file, offset, fd);
}

const struct file_ops uverbs_ops = {uverbs_write, uverbs_ioctl, uverbs_mmap, context_close};
