/* SPDX-License-Identifier: BSD-3-Clause */

/* Registers the trace point. */

/* It must come first: it turns the trace point into its own description. */
#include <rte_trace_point_register.h>

#include "engine/trace.h"

RTE_TRACE_POINT_REGISTER(roce_trace_incident, pmd.rdma.roce.incident)
