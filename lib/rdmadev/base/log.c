/* SPDX-License-Identifier: BSD-3-Clause */

/* The library's log. */

#include <stdarg.h>
#include <stdio.h>

#include "base/base.h"

RTE_LOG_REGISTER(rdma_logtype, lib.rdmadev, INFO)

void
rdma_log(uint32_t level, const struct rte_rdma_dev *dev, const char *format, ...)
{
	int saved_errno = rte_errno;
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	rte_log(level, rdma_logtype, "%s: %s\n", dev != NULL ? dev->name : "rdmadev", text);
	rte_errno = saved_errno;
}
