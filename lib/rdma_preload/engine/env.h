/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef PRELOAD_ENV_H
#define PRELOAD_ENV_H

/* The environment variables in which the launcher describes the device to the library. */

/* EAL's options, separated by blanks. If there are any, they give a port or the device. */
#define PRELOAD_ENV_EAL "DPDK_RDMA_RUN_EAL"
/* Arguments of the software device, but for its port. Unset if EAL's options make the device. */
#define PRELOAD_ENV_DEVICE "DPDK_RDMA_RUN_DEVICE"
/* The kernel's interface that the device or its port is on. */
#define PRELOAD_ENV_IFACE "DPDK_RDMA_RUN_IFACE"
/* Set if EAL's options are the user's, and so may name any of DPDK's drivers. */
#define PRELOAD_ENV_PLUGINS "DPDK_RDMA_RUN_PLUGINS"

/* These are the user's. */
#define PRELOAD_ENV_MEMORY "DPDK_RDMA_RUN_MEMORY_MB"
#define PRELOAD_ENV_LOG "DPDK_RDMA_RUN_LOG"
#define PRELOAD_ENV_PEER_TIMEOUT "DPDK_RDMA_RUN_PEER_TIMEOUT_MS"

#define PRELOAD_LOOPBACK_DEVICE "iface=lo"

#endif /* PRELOAD_ENV_H */
