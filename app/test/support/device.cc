/* SPDX-License-Identifier: BSD-3-Clause */

#include "device.h"

#include <vector>

#include <rte_dev.h>
#include <rte_lcore.h>
#include <rte_malloc.h>

#include "must.h"

namespace rdma_test {

Link::Link(const char *name, uint16_t queues, unsigned int ring_size) : shim_link()
{
	MUST(shim_link_create(this, name, queues, ring_size));
}

Link::~Link()
{
	shim_link_destroy(this);
}

int16_t
plug(const std::string &name, const std::string &args)
{
	MUST(rte_eal_hotplug_add("vdev", name.c_str(), args.c_str()));
	return static_cast<int16_t>(MUST(rte_rdma_get_dev_id_by_name(name.c_str())));
}

int
unplug(const std::string &name)
{
	return rte_eal_hotplug_remove("vdev", name.c_str());
}

void
free_lingering_pools()
{
	plug("rdma_roce_sweeper", "ip=192.0.2.1/24,mbufs=256");
	MUST(unplug("rdma_roce_sweeper"));
}

rte_rdma_addr
parse_addr(const std::string &text)
{
	rte_rdma_addr addr{};

	MUST(rte_rdma_addr_parse(text.c_str(), &addr));
	return addr;
}

std::string
format_addr(const rte_rdma_addr &addr)
{
	char text[RTE_RDMA_ADDR_STRLEN];

	return rte_rdma_addr_format(&addr, text, sizeof(text));
}

rte_rdma_gid
first_gid(int16_t dev_id)
{
	rte_rdma_info info{};
	rte_rdma_gid gid{};

	MUST(rte_rdma_info_get(dev_id, &info));
	for (uint32_t index = 0; index < info.max_gids; index++) {
		if (rte_rdma_gid_get(dev_id, index, &gid) == 0)
			return gid;
	}
	fail(std::string(info.name) + " has no address");
}

rte_rdma_stats
stats_of(int16_t dev_id)
{
	rte_rdma_stats stats{};

	MUST(rte_rdma_stats_get(dev_id, &stats));
	return stats;
}

static std::vector<rte_rdma_xstat>
xstats_of(int16_t dev_id)
{
	std::vector<rte_rdma_xstat> xstats(MUST(rte_rdma_xstats_get(dev_id, nullptr, 0)));

	MUST(rte_rdma_xstats_get(dev_id, xstats.data(), xstats.size()));
	return xstats;
}

uint64_t
xstat(int16_t dev_id, const std::string &name)
{
	for (const rte_rdma_xstat &counter : xstats_of(dev_id)) {
		if (name == counter.name)
			return counter.value;
	}
	fail("no counter is named " + name);
}

uint64_t
xstat_sum(int16_t dev_id, const std::string &text)
{
	uint64_t sum = 0;

	for (const rte_rdma_xstat &counter : xstats_of(dev_id)) {
		if (std::string(counter.name).find(text) != std::string::npos)
			sum += counter.value;
	}
	return sum;
}

size_t
heap_in_use()
{
	size_t bytes = 0;

	for (unsigned int i = 0; i < rte_socket_count(); i++) {
		rte_malloc_socket_stats heap{};

		MUST(rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &heap));
		bytes += heap.heap_allocsz_bytes;
	}
	return bytes;
}

} // namespace rdma_test
