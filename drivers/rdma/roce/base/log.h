/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_BASE_LOG_H
#define ROCE_BASE_LOG_H

/* The driver's log lines. */

#include <rte_log.h>

extern int roce_logtype;

/* `name` is the device's. Not for the data path, where a peer could flood the log. */
#define ROCE_LOG(level, name, format, ...) \
	rte_log(RTE_LOG_##level, roce_logtype, "%s: " format "\n", name, ##__VA_ARGS__)

/* Log why a call fails, and give its negative errno. */
#define ROCE_REFUSE(error, name, ...) (ROCE_LOG(ERR, name, __VA_ARGS__), -(error))

#endif /* ROCE_BASE_LOG_H */
