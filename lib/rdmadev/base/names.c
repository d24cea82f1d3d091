/* SPDX-License-Identifier: BSD-3-Clause */

/* Words for statuses, opcodes, and the states and types of QPs. */

#include "base/base.h"

const char *
rte_rdma_status_name(uint32_t status)
{
	static const char *const names[] = {
		[RTE_RDMA_SUCCESS] = "success",
		[RTE_RDMA_FLUSHED] = "flushed",
		[RTE_RDMA_LOCAL_LENGTH_ERROR] = "local length error",
		[RTE_RDMA_LOCAL_PROTECTION_ERROR] = "local protection error",
		[RTE_RDMA_REMOTE_ACCESS_ERROR] = "remote access error",
		[RTE_RDMA_REMOTE_INVALID_REQUEST] = "remote invalid request",
		[RTE_RDMA_REMOTE_OPERATION_ERROR] = "remote operation error",
		[RTE_RDMA_RETRY_EXCEEDED] = "retries exceeded",
		[RTE_RDMA_RNR_RETRY_EXCEEDED] = "RNR retries exceeded",
		[RTE_RDMA_BAD_RESPONSE] = "bad response",
		[RTE_RDMA_MTU_MISMATCH] = "path MTU mismatch",
		[RTE_RDMA_WINDOW_ERROR] = "memory window error",
		[RTE_RDMA_DEVICE_ERROR] = "device error",
	};

	return status < RTE_DIM(names) ? names[status] : "unknown status";
}

const char *
rte_rdma_opcode_name(uint32_t opcode)
{
	static const char *const names[] = {
		[RTE_RDMA_OP_SEND] = "send",
		[RTE_RDMA_OP_WRITE] = "write",
		[RTE_RDMA_OP_READ] = "read",
		[RTE_RDMA_OP_FETCH_ADD] = "fetch-add",
		[RTE_RDMA_OP_COMPARE_SWAP] = "compare-swap",
		[RTE_RDMA_OP_BIND] = "bind",
		[RTE_RDMA_OP_INVALIDATE] = "invalidate",
	};

	if (opcode == RTE_RDMA_OP_RECV)
		return "receive";
	if (opcode == RTE_RDMA_OP_RECV_LOST)
		return "lost write";
	if (opcode == RTE_RDMA_OP_RECV_WRITE)
		return "receive of a write";
	return opcode < RTE_DIM(names) ? names[opcode] : "unknown opcode";
}

const char *
rdma_qp_state_name(uint32_t state)
{
	static const char *const names[] = {"RESET", "INIT", "RTR", "RTS", "ERR"};

	return state < RTE_DIM(names) ? names[state] : "an unknown state";
}

const char *
rdma_qp_type_name(uint32_t type)
{
	static const char *const names[] = {
		[RTE_RDMA_QP_RC] = "RC",
		[RTE_RDMA_QP_UC] = "UC",
		[RTE_RDMA_QP_UD] = "UD",
	};

	return type < RTE_DIM(names) ? names[type] : "unknown";
}
