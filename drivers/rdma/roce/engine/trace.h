/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_ENGINE_TRACE_H
#define ROCE_ENGINE_TRACE_H

/* The driver's trace point. */

#include <rte_trace_point.h>

/* clang-format off */
RTE_TRACE_POINT(
	roce_trace_incident,
	RTE_TRACE_POINT_ARGS(int16_t dev_id, uint32_t qp_num, const char *counter, uint32_t count),
	rte_trace_point_emit_i16(dev_id);
	rte_trace_point_emit_u32(qp_num);
	rte_trace_point_emit_string(counter);
	rte_trace_point_emit_u32(count);
)
/* clang-format on */

#endif /* ROCE_ENGINE_TRACE_H */
