/* SPDX-License-Identifier: BSD-3-Clause */

/* Registering the trace points. */

/* It must come first: it turns the trace points into their own descriptions. */
#include <rte_trace_point_register.h>

#include "base/trace.h"

RTE_TRACE_POINT_REGISTER(rdma_trace_create, lib.rdmadev.create)
RTE_TRACE_POINT_REGISTER(rdma_trace_destroy, lib.rdmadev.destroy)
RTE_TRACE_POINT_REGISTER(rdma_trace_qp_modify, lib.rdmadev.qp.modify)
RTE_TRACE_POINT_REGISTER(rdma_trace_event, lib.rdmadev.event)
RTE_TRACE_POINT_REGISTER(rdma_trace_post_send, lib.rdmadev.io.post_send)
RTE_TRACE_POINT_REGISTER(rdma_trace_post_recv, lib.rdmadev.io.post_recv)
RTE_TRACE_POINT_REGISTER(rdma_trace_completion, lib.rdmadev.io.completion)
