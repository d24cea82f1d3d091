/* SPDX-License-Identifier: BSD-3-Clause */

/* An open device. */

#include "clock.h"
#include "nic.h"

static LIST_HEAD(, context) contexts;

static int
create(struct file *file, const struct mlx5_ib_alloc_ucontext_req_v2 *request,
       struct mlx5_ib_alloc_ucontext_resp *response)
{
	struct context *context;
	struct file *events;

	if ((request->flags & MLX5_IB_ALLOC_UCTX_DEVX) != 0 ||
	    (request->lib_caps & MLX5_LIB_CAP_DYN_UAR) == 0)
		return EOPNOTSUPP;
	events = file_open(NULL);
	if (events == NULL)
		return errno;
	context = sim_alloc(sizeof(*context));
	context->async_events = file_hold(events);
	context->needs_inline_header = sim.raw.needs_inline_header;
	LIST_INSERT_HEAD(&contexts, context, link);
	file->owner = context;
	*response = (struct mlx5_ib_alloc_ucontext_resp){
		.qp_tab_size = 1 << 18,
		.bf_reg_size = sim.faults.no_write_combining ? 0 : BLUEFLAME_REGISTER_SIZE,
		.cache_line_size = 64,
		.max_sq_desc_sz = MAX_SEND_WQE_SIZE,
		.max_rq_desc_sz = MAX_RECV_WQE_SIZE,
		.max_send_wqebb = MAX_QUEUE_DEPTH,
		.max_recv_wr = MAX_QUEUE_DEPTH,
		.max_srq_recv_wr = MAX_QUEUE_DEPTH,
		.num_ports = 1,
		.response_length = sizeof(struct mlx5_ib_alloc_ucontext_resp),
		.cqe_version = 1,
		.cmds_supp_uhw =
			MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
		.eth_min_inline = context->needs_inline_header ? MLX5_USER_INLINE_MODE_L2 :
								 MLX5_USER_INLINE_MODE_NONE,
		.log_uar_size = 12,
		.num_uars_per_page = 1,
		.comp_mask =
			sim.old_kernel ? 0 : MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET,
		.hca_core_clock_offset = CLOCK_REGISTER,
	};
	return 0;
}

int
context_create(const struct command *command)
{
	struct ib_uverbs_get_context_resp *response = command->out;
	int error = create(command->file, command->driver_in, command->driver_out);
	const struct context *context = command->file->owner;

	if (error != 0)
		return error;
	response->async_fd = (uint32_t)context->async_events->fd;
	response->num_comp_vectors = 1;
	return 0;
}

/* Only this form tells libibverbs that it may pass optional access flags on. */
int
context_create_by_ioctl(struct file *file, struct ib_uverbs_ioctl_hdr *header)
{
	const struct ib_uverbs_attr *in = attr_of(header, UVERBS_ATTR_UHW_IN);
	const uint64_t support = IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS;
	struct mlx5_ib_alloc_ucontext_req_v2 request = {0};
	struct mlx5_ib_alloc_ucontext_resp response;
	const uint32_t nb_vectors = 1;
	int error;

	memcpy(&request, pointer_of(in->data), MIN(in->len, sizeof(request)));
	error = create(file, &request, &response);
	if (error != 0)
		return error;
	attr_answer(header, UVERBS_ATTR_UHW_OUT, &response, sizeof(response));
	attr_answer(header, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, &nb_vectors,
		    sizeof(nb_vectors));
	attr_answer(header, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, &support, sizeof(support));
	return 0;
}

int
context_give_async_fd(struct file *file, struct ib_uverbs_ioctl_hdr *header)
{
	const struct context *context = file->owner;

	attr_of(header, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE)->data =
		(uint64_t)context->async_events->fd;
	return 0;
}

int
context_create_channel(const struct command *command)
{
	struct ib_uverbs_create_comp_channel_resp *response = command->out;
	struct file *channel = file_open(NULL);

	if (channel == NULL)
		return errno;
	response->fd = (uint32_t)channel->fd;
	return 0;
}

void
context_close(struct file *file)
{
	struct context *context = file->owner;

	if (context == NULL)
		return;
	for (unsigned int kind = 0; kind < NB_OBJECT_KINDS; kind++)
		while (!LIST_EMPTY(&context->objects[kind]))
			object_free(LIST_FIRST(&context->objects[kind]));
	file_release(context->async_events);
	LIST_REMOVE(context, link);
	free(context);
}

void
context_broadcast(enum ibv_event_type type)
{
	struct ib_uverbs_async_event_desc event = {PORT_NUM, type};
	struct context *context;

	LIST_FOREACH(context, &contexts, link)
		if (!context->dead)
			file_post(context->async_events, &event, sizeof(event), NULL);
}

void
context_disassociate_all(void)
{
	struct context *context;

	context_broadcast(IBV_EVENT_DEVICE_FATAL);
	LIST_FOREACH(context, &contexts, link) {
		context->dead = true;
		file_hang_up(context->async_events);
	}
}
