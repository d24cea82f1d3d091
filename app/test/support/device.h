/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_SUPPORT_DEVICE_H
#define TEST_SUPPORT_DEVICE_H

/* Plugging devices and links, and reading a device's state. Failures throw; see must.h. */

#include <string>

#include <rte_rdmadev.h>

#include "shim.h"

namespace rdma_test {

/* A shim_link for the length of a scope. Unplug the devices on it first. */
class Link : public shim_link {
public:
	explicit Link(const char *name, uint16_t queues = 1, unsigned int ring_size = 1024);
	~Link();
	Link(const Link &) = delete;
	Link &operator=(const Link &) = delete;
};

/* Probe a virtual device. Returns its RDMA device ID. */
int16_t plug(const std::string &name, const std::string &args);

/* Remove a virtual device, closed or not. Returns 0 or a negative errno. */
int unplug(const std::string &name);

/* A pool outlives its device if the port has some of its mbufs. The next device frees it. */
void free_lingering_pools();

rte_rdma_addr parse_addr(const std::string &text);
std::string format_addr(const rte_rdma_addr &addr);

/* The first entry of the GID table. */
rte_rdma_gid first_gid(int16_t dev_id);

rte_rdma_stats stats_of(int16_t dev_id);

/* The counter of that name, which must exist. */
uint64_t xstat(int16_t dev_id, const std::string &name);

/* The sum of the counters whose names contain the text; 0 if there are none. */
uint64_t xstat_sum(int16_t dev_id, const std::string &text);

/* Bytes allocated from DPDK's heaps. */
size_t heap_in_use();

} // namespace rdma_test

#endif /* TEST_SUPPORT_DEVICE_H */
