/* SPDX-License-Identifier: BSD-3-Clause */

/* Requests on the shell's QPs, one at a time, and the bytes that they move. */

#include <inttypes.h>
#include <string.h>

#include <rte_errno.h>
#include <rte_hexdump.h>
#include <rte_time.h>

#include "base/status.h"
#include "commands/requests.h"
#include "commands/wait.h"

#define REQUEST_LIMIT_NS (60 * NSEC_PER_SEC)
#define DEFAULT_BYTES_SHOWN UINT64_C(64)

int
command_fill(const struct arguments *arguments)
{
	const struct object *region = argument_object(arguments, "MR", OBJECT_MR);
	const char *text = argument(arguments, "TEXT");
	/* An empty text is its terminator, so it clears the region. */
	uint64_t length = RTE_MAX(strlen(text), (size_t)1);

	if (region == NULL)
		return STATUS_USAGE;
	for (uint64_t at = 0; at < region->size; at += length)
		memcpy((char *)rte_rdma_mr_addr(region->mr) + at, text,
		       RTE_MIN(length, region->size - at));
	return STATUS_OK;
}

int
command_show_memory(const struct arguments *arguments)
{
	const struct object *region = argument_object(arguments, "MR", OBJECT_MR);
	uint64_t offset = 0;

	if (region == NULL || !argument_number(arguments, "offset", 0, region->size - 1, &offset))
		return STATUS_USAGE;

	uint64_t size = RTE_MIN(region->size - offset, DEFAULT_BYTES_SHOWN);

	if (!argument_number(arguments, "size", 1, region->size - offset, &size))
		return STATUS_USAGE;
	rte_hexdump(stdout, region->name, (char *)rte_rdma_mr_addr(region->mr) + offset,
		    (unsigned int)size);
	return STATUS_OK;
}

/* Returns the QP, or NULL after an error. */
static struct object *
read_local(const struct arguments *arguments, struct rte_rdma_sge *buffer)
{
	struct object *object = argument_object(arguments, "QP", OBJECT_QP);
	const struct object *region =
		object != NULL ? argument_object(arguments, "MR", OBJECT_MR) : NULL;
	uint64_t size = region != NULL ? region->size : 0;

	if (region == NULL || !argument_number(arguments, "size", 0, region->size, &size))
		return NULL;
	if (region->device != object->device) {
		print_error("%s is on %s, but %s is on %s", region->name, region->device->info.name,
			    object->name, object->device->info.name);
		return NULL;
	}
	/* With its key, a receive that outlives the region fails, and touches no freed memory. */
	*buffer = (struct rte_rdma_sge){rte_rdma_mr_addr(region->mr), (uint32_t)size,
					rte_rdma_mr_lkey(region->mr)};
	return object;
}

static bool
read_remote(const struct arguments *arguments, struct rte_rdma_send_wr *wr)
{
	uint64_t rkey = 0;

	if (argument(arguments, "remote") != NULL) {
		const struct object *region = argument_object(arguments, "remote", OBJECT_MR);

		if (region == NULL)
			return false;
		wr->remote_addr = (uintptr_t)rte_rdma_mr_addr(region->mr);
		rkey = rte_rdma_mr_rkey(region->mr);
	} else if (argument(arguments, "addr") == NULL || argument(arguments, "rkey") == NULL) {
		print_error("give 'remote MR', or both 'addr N' and 'rkey N'");
		return false;
	}
	if (!argument_number(arguments, "addr", 0, UINT64_MAX, &wr->remote_addr) ||
	    !argument_number(arguments, "rkey", 0, UINT32_MAX, &rkey))
		return false;
	wr->rkey = (uint32_t)rkey;
	return true;
}

static int
fail_explained(const struct object *object, const char *what, const char *cause)
{
	char why[RTE_RDMA_EXPLANATION_SIZE] = "";

	rte_rdma_qp_explain(object->qp, why, sizeof(why));
	return failure("%s: %s (%s): %s", object->name, what, cause, why);
}

int
command_post_recv(const struct arguments *arguments)
{
	struct rte_rdma_sge buffer;
	struct object *object = read_local(arguments, &buffer);
	const struct rte_rdma_recv_wr wr = {.sges = &buffer, .nb_sges = 1};

	if (object == NULL)
		return STATUS_USAGE;
	rte_rdma_worker_acquire(object->device->worker);

	int error = rte_rdma_post_recv(object->qp, &wr, 1) == 1 ? 0 : rte_errno;

	rte_rdma_worker_release(object->device->worker);
	return error == 0 ? STATUS_OK : fail_explained(object, "cannot post", rte_strerror(error));
}

static int
await_request(struct object *object)
{
	object->awaits_request = true;
	if (!shell_await(&object->awaits_request, REQUEST_LIMIT_NS)) {
		int status = fail_explained(object, "the request is abandoned",
					    shell_interrupted() ? "interrupted" :
								  "no completion in time");

		rte_rdma_qp_drain(object->qp, 0);
		devices_poll();
		object->awaits_request = false;
		return status;
	}
	/* On a NIC the QP's event may come after the completion. */
	object->explained = object->outcome != RTE_RDMA_SUCCESS;
	if (object->outcome != RTE_RDMA_SUCCESS)
		return fail_explained(object, "the request failed",
				      rte_rdma_status_name((uint32_t)object->outcome));
	return STATUS_OK;
}

static int
post(const struct arguments *arguments, uint8_t opcode)
{
	struct rte_rdma_sge buffer;
	struct object *object = read_local(arguments, &buffer);
	struct rte_rdma_send_wr wr = {.opcode = opcode, .sges = &buffer, .nb_sges = 1};

	if (object == NULL || (opcode != RTE_RDMA_OP_SEND && !read_remote(arguments, &wr)))
		return STATUS_USAGE;
	rte_rdma_worker_acquire(object->device->worker);

	int error = rte_rdma_post_send(object->qp, &wr, 1) == 1 ? 0 : rte_errno;

	rte_rdma_worker_release(object->device->worker);
	return error == 0 ? await_request(object) :
			    fail_explained(object, "cannot post", rte_strerror(error));
}

int
command_post_send(const struct arguments *arguments)
{
	return post(arguments, RTE_RDMA_OP_SEND);
}

int
command_post_write(const struct arguments *arguments)
{
	return post(arguments, RTE_RDMA_OP_WRITE);
}

int
command_post_read(const struct arguments *arguments)
{
	return post(arguments, RTE_RDMA_OP_READ);
}

unsigned int
requests_poll(struct object *object)
{
	static const char *const verbs[] = {[RTE_RDMA_OP_SEND] = "sent",
					    [RTE_RDMA_OP_WRITE] = "wrote",
					    [RTE_RDMA_OP_READ] = "read"};
	struct rte_rdma_completion done;
	unsigned int count = 0;

	for (; rte_rdma_cq_poll(object->cq, &done, 1) == 1; count++) {
		bool is_receive = done.opcode >= RTE_DIM(verbs);

		if (done.status == RTE_RDMA_SUCCESS)
			object_notice(object, "%s %u bytes",
				      is_receive ? "received" : verbs[done.opcode], done.length);
		else if (is_receive)
			object_notice(object, "a receive failed: %s",
				      rte_rdma_status_name(done.status));
		if (!is_receive) {
			object->outcome = done.status;
			object->awaits_request = false;
		}
	}
	return count;
}
