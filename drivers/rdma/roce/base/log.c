/* SPDX-License-Identifier: BSD-3-Clause */

/* Registers the driver's log type. */

#include "base/log.h"

RTE_LOG_REGISTER(roce_logtype, pmd.rdma.roce, NOTICE);
