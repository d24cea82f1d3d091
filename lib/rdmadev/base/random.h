/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_RANDOM_H
#define RDMA_RANDOM_H

/* Memory keys that a peer cannot predict, and that do not come back for 2^24 allocations. */

#include <stdint.h>

#define RDMA_KEY_NUMBERS (UINT32_C(1) << 24)

struct rdma_keys;

/* Returns NULL when out of memory. free() frees it. */
struct rdma_keys *rdma_keys_create(void);

/* Never 0. Any thread. */
uint32_t rdma_keys_next(struct rdma_keys *keys);

#endif /* RDMA_RANDOM_H */
