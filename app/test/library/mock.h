/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_LIBRARY_MOCK_H
#define TEST_LIBRARY_MOCK_H

/* A driver with no data path that picks its own QP numbers and keys, as a NIC does. */

#include <stdbool.h>

#include <rte_rdmadev.h>

#ifdef __cplusplus
extern "C" {
#endif

struct mock_state {
	int error; /* What every create and register operation returns. */
	int nb_registered;
	uint64_t longest_region;
	uint64_t refuses_above; /* Longer regions get -ENOMEM, */
	uint64_t bytes_left; /* as do those that take more than this. Nothing is given back. */
	int nb_refusals;
};

extern struct mock_state mock;

/* Every kind of object gets the same limit. Returns the device ID or a negative errno. */
int mock_probe(uint64_t capabilities, uint32_t max_objects, uint64_t max_mr_size);

/* As the holder, raise an event on a CQ. */
void mock_raise(struct rte_rdma_cq *cq, enum rte_rdma_event_type type, int32_t status);

/* Fail the allocation from DPDK's heap, or libc's too, after `nb_good` more; negative for none. */
void mock_fail_allocation(int nb_good, bool of_libc);
bool mock_allocation_failed(void);

/* Is the range inside a region that is registered under that key? */
bool mock_key_covers(uint32_t lkey, const void *addr, size_t length);

/* Does DPDK have a page there? */
bool mock_is_dpdk_memory(const void *addr);

#ifdef __cplusplus
}
#endif

#endif /* TEST_LIBRARY_MOCK_H */
