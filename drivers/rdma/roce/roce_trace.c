/* SPDX-License-Identifier: BSD-3-Clause */

/* It must come first: it turns the trace point into its own description. */
#include <rte_trace_point_register.h>

#include "roce_trace.h"

RTE_TRACE_POINT_REGISTER(roce_trace_incident, pmd.rdma.roce.incident)
