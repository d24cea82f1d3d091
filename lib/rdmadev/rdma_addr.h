/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_ADDR_H
#define RDMA_ADDR_H

#include <stdbool.h>

#include <rte_rdma_dev.h>

/* All zero, or 0.0.0.0. */
bool rdma_addr_is_any(const struct rte_rdma_addr *addr);

/* Multicast, or 255.255.255.255. */
bool rdma_addr_is_group(const struct rte_rdma_addr *addr);

#endif /* RDMA_ADDR_H */
