/* SPDX-License-Identifier: BSD-3-Clause */

#include "fixture.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <mutex>

#include <rte_ethdev.h>
#include <rte_mbuf.h>

namespace rdma_test {

uint32_t
lighter(uint32_t full, uint32_t least)
{
	const char *slowdown = getenv("DPDK_RDMA_SLOWDOWN");

	if (slowdown == nullptr)
		return full;
	return std::max<uint32_t>(full / std::max(std::stoul(slowdown), 1UL), least);
}

Side
open_side(int16_t dev_id, const rte_rdma_worker_conf &conf)
{
	Side side;

	side.dev_id = dev_id;
	MUST(rte_rdma_info_get(dev_id, &side.info));
	side.addr = first_gid(dev_id).addr;
	side.pd = MUST(rte_rdma_pd_default(dev_id));
	side.worker = MUST(rte_rdma_worker_create(dev_id, &conf));
	side.cq = MUST(rte_rdma_cq_create(side.worker, nullptr));
	hold(side.worker);
	return side;
}

rte_rdma_qp *
make_qp(const Side &side, rte_rdma_qp_conf conf)
{
	if (conf.send_cq == nullptr)
		conf.send_cq = side.cq;
	return MUST(rte_rdma_qp_create(side.worker, &conf));
}

static rte_rdma_endpoint
endpoint_of(rte_rdma_qp *qp, const rte_rdma_qp_attr &attr)
{
	rte_rdma_endpoint endpoint{};

	MUST(rte_rdma_qp_endpoint_get(qp, &endpoint));
	if ((attr.mask & RTE_RDMA_QP_ATTR_SEND_PSN) != 0)
		endpoint.psn = attr.send_psn;
	return endpoint;
}

Pair
establish(Pair pair, const rte_rdma_qp_attr &attr_a, const rte_rdma_qp_attr &attr_b)
{
	const rte_rdma_endpoint end_a = endpoint_of(pair.a, attr_a);
	const rte_rdma_endpoint end_b = endpoint_of(pair.b, attr_b);

	MUST(rte_rdma_qp_establish(pair.a, &end_b, &attr_a));
	MUST(rte_rdma_qp_establish(pair.b, &end_a, &attr_b));
	return pair;
}

rte_rdma_qp_attr
query(rte_rdma_qp *qp)
{
	rte_rdma_qp_attr attr{};

	MUST(rte_rdma_qp_query(qp, &attr));
	return attr;
}

int
move_to(rte_rdma_qp *qp, rte_rdma_qp_state state)
{
	const rte_rdma_qp_attr attr = {.state = state};

	return rte_rdma_qp_modify(qp, &attr);
}

rte_rdma_mr *
expose(rte_rdma_pd *pd, const Buffer &buffer, uint32_t access)
{
	const rte_rdma_mr_conf conf = {
		.addr = buffer.at(), .length = buffer.size(), .access = access};

	return MUST(rte_rdma_mr_create(pd, &conf));
}

/* DPDK_RDMA_KNOWN_FAULTS names a file with lines of the form "Suite.Case: reason". */
static std::string
known_fault_of(const testing::TestInfo &test)
{
	const char *path = getenv("DPDK_RDMA_KNOWN_FAULTS");
	const std::string name = std::string(test.test_suite_name()) + "." + test.name();
	const std::string start = name.substr(0, name.rfind('/')) + ": ";
	std::ifstream file(path != nullptr ? path : "");

	for (std::string line; std::getline(file, line);) {
		if (line.rfind(start, 0) == 0)
			return line.substr(start.size());
	}
	return "";
}

void
TargetTest::SetUp()
{
	/* DPDK keeps what it allocates for its first port; from 23.11, while an owner exists. */
	static std::once_flag first_port;

	std::call_once(first_port, [] {
		const Link discarded("first");
		uint64_t owner;

		MUST(rte_eth_dev_owner_new(&owner));
	});
	heap_at_start_ = heap_in_use();
	open_target();

	const std::string fault =
		known_fault_of(*testing::UnitTest::GetInstance()->current_test_info());

	if (!fault.empty())
		GTEST_SKIP() << fault;
}

void
TargetTest::TearDown()
{
	close_target();
	for (rte_mempool *pool : pools_) {
		EXPECT_EQ(rte_mempool_avail_count(pool), pool->size) << "mbufs leaked";
		rte_mempool_free(pool);
	}
	buffers_.clear();
	EXPECT_EQ(heap_in_use(), heap_at_start_) << "DPDK memory leaked";
}

void
TargetTest::open_target()
{
	std::vector<int16_t> dev_ids;

	if (GetParam().link_queues != 0)
		link_ = std::make_unique<Link>(TARGET_LINK, GetParam().link_queues);
	for (const DeviceSpec &device : GetParam().devices) {
		dev_ids.push_back(plug(device.name, device.args));
		plugged_.push_back(device.name);
	}
	/* A NIC trains its link after each start, and no case expects to be told of that. */
	const auto links_are_up = [&] {
		return std::all_of(dev_ids.begin(), dev_ids.end(), [](int16_t dev_id) {
			rte_rdma_info info{};

			return MUST(rte_rdma_info_get(dev_id, &info)) == 0 && info.link_up != 0;
		});
	};
	const bool trains = GetParam().name == "given" && !links_are_up();

	if (trains)
		wait_until(links_are_up, "the links");
	a = open_side(dev_ids.front());
	b = open_side(dev_ids.back());
	if (trains) {
		late_events(a.worker);
		late_events(b.worker);
	}
}

void
TargetTest::close_target()
{
	forget_all();
	for (const std::string &name : plugged_) {
		const int dev_id = rte_rdma_get_dev_id_by_name(name.c_str());

		if (dev_id >= 0) {
			/* Frames sent to an end that has gone would keep this device's pool. */
			if (link_ != nullptr)
				shim_link_drain(link_.get());
			EXPECT_EQ(rte_rdma_close(static_cast<int16_t>(dev_id)), 0) << name;
		}
		/* It fails if the case has removed the device. */
		unplug(name);
	}
	plugged_.clear();
	/* The last device may have answered a late repeat as it closed. */
	if (link_ != nullptr && shim_link_drain(link_.get()) != 0)
		free_lingering_pools();
	link_.reset();
}

bool
TargetTest::capable(uint64_t capabilities) const
{
	return (a.info.capabilities & b.info.capabilities & capabilities) == capabilities;
}

testing::AssertionResult
TargetTest::blames(uint8_t status, rte_rdma_status cause) const
{
	if (status == cause ||
	    (status == RTE_RDMA_DEVICE_ERROR && !capable(RTE_RDMA_CAPA_EXACT_STATUS)))
		return testing::AssertionSuccess();
	return testing::AssertionFailure()
	       << rte_rdma_status_name(status) << ", not " << rte_rdma_status_name(cause);
}

const Link *
TargetTest::link() const
{
	return link_.get();
}

rte_rdma_qp_attr
TargetTest::patient() const
{
	rte_rdma_qp_attr attr = {.mask = RTE_RDMA_QP_ATTR_TIMEOUT, .timeout_us = 4000000};

	if (capable(RTE_RDMA_CAPA_EARLY_RETRY)) {
		attr.mask |= RTE_RDMA_QP_ATTR_EARLY_RETRY;
		attr.early_retry_us = 2000;
	}
	return attr;
}

Pair
TargetTest::make_pair(const rte_rdma_qp_conf &conf, const rte_rdma_qp_attr &attr)
{
	return establish({make_qp(a, conf), make_qp(b, conf)}, attr, attr);
}

Buffer &
TargetTest::buffer(size_t size, size_t misalign)
{
	return buffers_.emplace_back(size, misalign);
}

rte_mempool *
TargetTest::mbuf_pool(unsigned int nb_mbufs, uint16_t room)
{
	const std::string name = "test_pool" + std::to_string(pools_.size());

	return pools_.emplace_back(MUST(rte_pktmbuf_pool_create(
		name.c_str(), nb_mbufs, 0, 0, RTE_PKTMBUF_HEADROOM + room, SOCKET_ID_ANY)));
}

rte_mempool *
TargetTest::pinned_pool(unsigned int nb_mbufs, uint16_t room)
{
	const std::string name = "test_pool" + std::to_string(pools_.size());
	const uint16_t size = RTE_PKTMBUF_HEADROOM + room;
	Buffer &area = buffer(size_t{nb_mbufs} * size);
	const rte_pktmbuf_extmem memory = {area.at(), RTE_BAD_IOVA, area.size(), size};

	return pools_.emplace_back(MUST(rte_pktmbuf_pool_create_extbuf(
		name.c_str(), nb_mbufs, 0, 0, size, SOCKET_ID_ANY, &memory, 1)));
}

} // namespace rdma_test
