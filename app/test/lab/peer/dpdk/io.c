/* SPDX-License-Identifier: BSD-3-Clause */

/* Posting requests and polling completions. */

#include <errno.h>

#include <rte_errno.h>

#include "peer.h"

static const char *const opcodes[] = {
	[RTE_RDMA_OP_SEND] = "send",
	[RTE_RDMA_OP_WRITE] = "write",
	[RTE_RDMA_OP_READ] = "read",
	[RTE_RDMA_OP_FETCH_ADD] = "fetch_add",
	[RTE_RDMA_OP_COMPARE_SWAP] = "compare_swap",
	[RTE_RDMA_OP_BIND] = "bind",
	[RTE_RDMA_OP_INVALIDATE] = "invalidate",
	[RTE_RDMA_OP_RECV] = "recv",
	[RTE_RDMA_OP_RECV_WRITE] = "recv_write",
	[RTE_RDMA_OP_RECV_LOST] = "recv_lost",
};

static int
set_target(struct rte_rdma_send_wr *wr, const struct control_args *args)
{
	if (!control_has(args, "ah")) {
		wr->remote_addr = control_number(args, "address");
		wr->rkey = (uint32_t)control_number(args, "rkey");
		return 0;
	}
	if (control_number(args, "ah") >= peer.nb_ahs)
		return EINVAL;
	wr->ah = peer.ahs[control_number(args, "ah")];
	wr->remote_qp_num = (uint32_t)control_number(args, "dest_qp");
	wr->remote_qkey = (uint32_t)control_number(args, "qkey");
	return 0;
}

static int
post_send(const struct control_args *args)
{
	const int opcode = control_choice(args, "opcode", opcodes, CONTROL_DIM(opcodes));
	const struct peer_qp *entry = objects_find_qp(args);
	struct rte_rdma_send_wr wr = {
		.user = control_number(args, "tag"),
		.opcode = (uint8_t)opcode,
		.addr = control_range(args),
		.length = (uint32_t)control_number(args, "length"),
		.imm = (uint32_t)control_number(args, "imm"),
		.operand = control_number(args, "operand"),
		.compare = control_number(args, "compare"),
	};

	if (entry == NULL || opcode < 0 || wr.addr == NULL || set_target(&wr, args) != 0)
		return EINVAL;
	if (control_has(args, "imm"))
		wr.flags |= RTE_RDMA_WR_F_IMM;
	if (control_has(args, "invalidate")) {
		wr.flags |= RTE_RDMA_WR_F_INVALIDATE;
		wr.rkey = (uint32_t)control_number(args, "invalidate");
	}
	if (control_number(args, "solicited") != 0)
		wr.flags |= RTE_RDMA_WR_F_SOLICITED;
	return rte_rdma_post_send(entry->qp, &wr, 1) == 1 ? 0 : rte_errno;
}

static int
post_recv(const struct control_args *args)
{
	const struct peer_qp *entry = objects_find_qp(args);
	const struct rte_rdma_recv_wr wr = {
		.user = control_number(args, "tag"),
		.addr = control_range(args),
		.length = (uint32_t)control_number(args, "length"),
	};

	if (entry == NULL || wr.addr == NULL)
		return EINVAL;
	if (!entry->uses_srq)
		return rte_rdma_post_recv(entry->qp, &wr, 1) == 1 ? 0 : rte_errno;
	if (rte_rdma_srq_queue(peer.srq, &wr, 1) != 1)
		return rte_errno;
	rte_rdma_srq_submit(peer.srq);
	return 0;
}

void
io_add_result(unsigned int status)
{
	static const char *const statuses[] = {
		[RTE_RDMA_SUCCESS] = "success",
		[RTE_RDMA_FLUSHED] = "flushed",
		[RTE_RDMA_LOCAL_LENGTH_ERROR] = "local_length_error",
		[RTE_RDMA_LOCAL_PROTECTION_ERROR] = "local_protection_error",
		[RTE_RDMA_REMOTE_ACCESS_ERROR] = "remote_access_error",
		[RTE_RDMA_REMOTE_INVALID_REQUEST] = "remote_invalid_request",
		[RTE_RDMA_REMOTE_OPERATION_ERROR] = "remote_operation_error",
		[RTE_RDMA_RETRY_EXCEEDED] = "retry_exceeded",
		[RTE_RDMA_RNR_RETRY_EXCEEDED] = "rnr_retry_exceeded",
		[RTE_RDMA_BAD_RESPONSE] = "bad_response",
		[RTE_RDMA_MTU_MISMATCH] = "mtu_mismatch",
	};

	control_add_name("result", status, statuses, CONTROL_DIM(statuses));
}

static void
report_completion(const struct rte_rdma_completion *completion)
{
	control_add_number("tag", (int64_t)completion->user);
	io_add_result(completion->status);
	control_add_name("opcode", completion->opcode, opcodes, CONTROL_DIM(opcodes));
	control_add_number("length", completion->length);
	control_add_number("qp", completion->qp_num);
	control_add_number("source_qp", completion->source_qp_num);
	control_add_number("grh", (completion->flags & RTE_RDMA_COMPLETION_F_GRH) != 0);
	control_add_number("solicited", (completion->flags & RTE_RDMA_COMPLETION_F_SOLICITED) != 0);
	control_add_number("lost_packets", completion->lost_packets);
	control_add_number("address", (int64_t)completion->remote_addr);
	control_add_number("more", (completion->flags & RTE_RDMA_COMPLETION_F_MORE) != 0);
	if ((completion->flags & RTE_RDMA_COMPLETION_F_IMM) != 0)
		control_add_number("imm", completion->imm);
	if ((completion->flags & RTE_RDMA_COMPLETION_F_INVALIDATED) != 0)
		control_add_number("invalidated", completion->invalidated_rkey);
	control_end_record();
}

static int
poll_queue(const struct control_args *args)
{
	const struct peer_qp *entry = objects_find_qp(args);
	struct rte_rdma_completion completion;
	struct rte_rdma_cq *cq;

	if (entry == NULL)
		return EINVAL;
	cq = control_number(args, "receives") != 0 ? entry->recv_cq : entry->send_cq;
	while (rte_rdma_cq_poll(cq, &completion, 1) == 1)
		report_completion(&completion);
	return 0;
}

const struct control_command io_commands[] = {
	{"poll", poll_queue},
	{"post_recv", post_recv},
	{"post_send", post_send},
	{NULL, NULL},
};
