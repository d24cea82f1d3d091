/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef BENCH_HEAP_H
#define BENCH_HEAP_H

#include <malloc.h>

#include <rte_lcore.h>
#include <rte_malloc.h>

#include "check.h"

/* Both heaps, with their own headers. */
static inline size_t
bytes_in_use(void)
{
	struct mallinfo2 libc = mallinfo2();
	struct rte_malloc_socket_stats dpdk;

	check(rte_malloc_get_socket_stats((int)rte_socket_id(), &dpdk) == 0,
	      "read the heap's size");
	return libc.uordblks + libc.hblkhd + dpdk.heap_allocsz_bytes;
}

#endif /* BENCH_HEAP_H */
