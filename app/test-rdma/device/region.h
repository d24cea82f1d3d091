/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_REGION_H
#define TESTRDMA_DEVICE_REGION_H

/* The memory that a run moves, exposed to the peer. */

#include <stdbool.h>
#include <stdint.h>

#include <rte_rdmadev.h>

#include "device/host.h"

/*
 * A longer one need not be DPDK's memory, whose amount is fixed before a listener or the shell
 * knows the runs.
 */
#define REGION_MAX_IN_HEAP (UINT64_C(64) << 20)

struct region {
	const struct host *host;
	struct rte_rdma_mr *mr;
	uint8_t *bytes;
	uint64_t length;
	bool is_outside_heap;
};

/*
 * Make zeroed memory whose pages are all there. Both calls keep the host answering. Returns 0 or a
 * positive errno, which is EINTR after Ctrl-C. Call region_destroy() either way.
 */
int region_create(struct region *region, const struct host *host, struct rte_rdma_mr_conf conf);
void region_destroy(struct region *region);

/* Repeat the first @p period bytes up to @p length, and keep the host answering. */
void region_repeat(const struct region *region, uint64_t period, uint64_t length);

#endif /* TESTRDMA_DEVICE_REGION_H */
