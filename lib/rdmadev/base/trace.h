/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_TRACE_H
#define RDMA_TRACE_H

/* Trace points. A trace names each field as its argument is named here. */

#include <rte_trace_point.h>

/* clang-format off */
RTE_TRACE_POINT(
	rdma_trace_create,
	RTE_TRACE_POINT_ARGS(int16_t dev_id, const char *kind, const void *object),
	rte_trace_point_emit_i16(dev_id);
	rte_trace_point_emit_string(kind);
	rte_trace_point_emit_ptr(object);
)

RTE_TRACE_POINT(
	rdma_trace_destroy,
	RTE_TRACE_POINT_ARGS(int16_t dev_id, const char *kind, const void *object),
	rte_trace_point_emit_i16(dev_id);
	rte_trace_point_emit_string(kind);
	rte_trace_point_emit_ptr(object);
)

RTE_TRACE_POINT(
	rdma_trace_qp_modify,
	RTE_TRACE_POINT_ARGS(int16_t dev_id, uint32_t qp_num, const char *from, const char *to,
			     int result),
	rte_trace_point_emit_i16(dev_id);
	rte_trace_point_emit_u32(qp_num);
	rte_trace_point_emit_string(from);
	rte_trace_point_emit_string(to);
	rte_trace_point_emit_int(result);
)

RTE_TRACE_POINT(
	rdma_trace_event,
	RTE_TRACE_POINT_ARGS(int16_t dev_id, uint32_t type, const void *object, int32_t status),
	rte_trace_point_emit_i16(dev_id);
	rte_trace_point_emit_u32(type);
	rte_trace_point_emit_ptr(object);
	rte_trace_point_emit_i32(status);
)

/* These three are in the wrappers of worker/guard.c. */

RTE_TRACE_POINT(
	rdma_trace_post_send,
	RTE_TRACE_POINT_ARGS(uint32_t qp_num, uint64_t user, uint8_t opcode, uint16_t flags,
			     uint32_t length),
	rte_trace_point_emit_u32(qp_num);
	rte_trace_point_emit_u64(user);
	rte_trace_point_emit_u8(opcode);
	rte_trace_point_emit_u16(flags);
	rte_trace_point_emit_u32(length);
)

RTE_TRACE_POINT(
	rdma_trace_post_recv,
	RTE_TRACE_POINT_ARGS(uint32_t qp_num, uint64_t user, uint32_t length),
	rte_trace_point_emit_u32(qp_num);
	rte_trace_point_emit_u64(user);
	rte_trace_point_emit_u32(length);
)

RTE_TRACE_POINT(
	rdma_trace_completion,
	RTE_TRACE_POINT_ARGS(uint32_t qp_num, uint64_t user, uint8_t opcode, uint8_t status,
			     uint32_t length),
	rte_trace_point_emit_u32(qp_num);
	rte_trace_point_emit_u64(user);
	rte_trace_point_emit_u8(opcode);
	rte_trace_point_emit_u8(status);
	rte_trace_point_emit_u32(length);
)
/* clang-format on */

#endif /* RDMA_TRACE_H */
