/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef RDMA_BASE_H
#define RDMA_BASE_H

/* What every file uses: refusing a call, reading its arguments, and words for them. */

#include <errno.h>
#include <stdio.h>

#include <rte_errno.h>
#include <rte_log.h>

#include <rte_rdmadev_pmd.h>

/* log.c */

/* One line under lib.rdmadev, after the device's name. dev may be NULL. Keeps rte_errno. */
void rdma_log(uint32_t level, const struct rte_rdma_dev *dev, const char *format, ...)
	__rte_format_printf(3, 4) __rte_cold;

#define RDMA_LOG(level, dev, ...) rdma_log(RTE_LOG_##level, dev, __VA_ARGS__)

/* Log why a call fails, and give the negative errno. */
#define RDMA_REFUSE(dev, error, ...) (RDMA_LOG(ERR, dev, __VA_ARGS__), -(error))

/* How a call that returns a pointer reports the negative errno `ret`. */
static inline void *
rdma_fail(int ret)
{
	rte_errno = -ret;
	return NULL;
}

/* sized.c */

bool rdma_is_zero(const void *bytes, size_t size);

/*
 * Copy the caller's struct into ours, zero-extended; NULL gives all zeros. Returns 0, or -E2BIG,
 * logged with `what`, if theirs is longer and its tail is not zero.
 */
int rdma_copy_in(const struct rte_rdma_dev *dev, const char *what, void *ours, size_t our_size,
		 const void *theirs, size_t their_size);

/* Write exactly to_size bytes; fields that `from` lacks, or all if it is NULL, become zero. */
void rdma_copy_out(void *to, size_t to_size, const void *from, size_t from_size);

/* process.c: from now on a forked child is refused. */
void rdma_process_own(void);
/* Returns 0 in the process that owns the devices; else -EPERM, logged. */
int rdma_process_check(void);

/* addr.c */

/* All zero, or 0.0.0.0. */
bool rdma_addr_is_any(const struct rte_rdma_addr *addr);
/* Multicast, or 255.255.255.255. */
bool rdma_addr_is_group(const struct rte_rdma_addr *addr);
/* Write " NAME=ADDRESS". */
void rdma_dump_addr(FILE *file, const char *name, const struct rte_rdma_addr *addr);

/* random.c: memory keys that a peer cannot predict, and that do not return for 2^24 allocations. */

#define RDMA_KEY_NUMBERS (UINT32_C(1) << 24)

/* Returns NULL when out of memory. free() frees it. */
struct rdma_keys *rdma_keys_create(void);
/* Never 0. Any thread. */
uint32_t rdma_keys_next(struct rdma_keys *keys);

/* names.c */
const char *rdma_qp_state_name(uint32_t state);
const char *rdma_qp_type_name(uint32_t type);

#endif /* RDMA_BASE_H */
