/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef LAUNCHER_H
#define LAUNCHER_H

/* dpdk-rdma-run describes the device in the environment, and then becomes the program. */

/* As env(1): any other status is the program's. */
#define STATUS_FAILED 125
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

/* One line on standard error, and STATUS_FAILED. */
__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);

/* Add to the end of an environment variable. */
__attribute__((format(printf, 2, 3))) void append(const char *variable, const char *format, ...);

/* Describe a device on a kernel interface. `ip` is ADDR/LEN, or NULL for the interface's own. */
void describe_iface(const char *name, const char *ip);

/* Put the library in LD_PRELOAD. */
void preload_library(void);

#endif /* LAUNCHER_H */
