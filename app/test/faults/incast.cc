/* SPDX-License-Identifier: BSD-3-Clause */

/* Many hosts move data to one through a switch, in simulated time, with default attributes. */

#include <gtest/gtest.h>

#include "sim/traffic.h"

namespace incast {

using namespace sim;

constexpr uint64_t kib = 1024;

class Incast : public testing::TestWithParam<rte_rdma_opcode> {
protected:
	void build(int nb_senders, uint32_t gbit_per_s, const SwitchQueue &queue)
	{
		link.gbit_per_s = gbit_per_s;
		link.queue = queue;
		set_up(receiver, gbit_per_s);
		for (int i = 0; i < nb_senders; i++)
			traffic.add(set_up(network.add_host(), gbit_per_s), receiver, GetParam(),
				    16);
	}

	Network network;
	Host &receiver = network.add_host();
	Link &link = network.link_to(receiver);
	Traffic traffic{network, 50 * us};

private:
	static Host &set_up(Host &host, uint32_t gbit_per_s)
	{
		host.uplink_gbit_per_s = gbit_per_s;
		host.congestion.link_mbps = gbit_per_s * 1000;
		host.poll_gap_ns = 2000;
		return host;
	}
};

INSTANTIATE_TEST_SUITE_P(, Incast, testing::Values(RTE_RDMA_OP_WRITE, RTE_RDMA_OP_READ),
			 [](const auto &info) { return info.index == 0 ? "write" : "read"; });

/* The thresholds of the DCQCN paper, and of NVIDIA's switches. Each is half of all the windows. */
constexpr SwitchQueue marking_queue = {4096 * kib, 5 * kib, 200 * kib, 0.01};
constexpr SwitchQueue late_marking_queue = {4096 * kib, 150 * kib, 1500 * kib, 1};

TEST_P(Incast, ThroughAMarkingQueueFillsTheLinkFairlyAndKeepsTheQueueShort)
{
	build(32, 25, marking_queue);
	for (const SwitchQueue &queue : {marking_queue, late_marking_queue}) {
		link.queue = queue;
		traffic.run_for(20 * ms);

		const Outcome outcome = traffic.measure(link, 20 * ms);

		EXPECT_GE(outcome.share, 0.9);
		EXPECT_GE(outcome.jain, 0.9);
		EXPECT_EQ(outcome.nb_overflows, 0U);
		EXPECT_LT(outcome.longest_queue, queue.size / 4);
	}
}

TEST_P(Incast, ThroughThatQueueFillsItIfTheMarksAreIgnored)
{
	build(32, 25, marking_queue);
	receiver.congestion.enabled = 0;
	traffic.run_for(20 * ms);
	EXPECT_GT(traffic.measure(link, 10 * ms).longest_queue, marking_queue.size / 2);
}

TEST_P(Incast, ThroughASmallQueueWithNoMarksKeepsMostOfTheLinkAndEveryQp)
{
	build(32, 10, {.size = 64 * kib});
	for (int round = 0; round < 2; round++) {
		const Outcome outcome = traffic.measure(link, 100 * ms);

		EXPECT_GE(outcome.share, 0.7);
		EXPECT_NE(outcome.nb_overflows, 0U);
		EXPECT_GT(outcome.least, 0);
	}
}

TEST_P(Incast, LeavesTheWholeLinkToTheLastSender)
{
	build(8, 25, marking_queue);
	traffic.run_for(20 * ms);
	while (traffic.flows.size() > 1)
		traffic.flows.pop_back();
	traffic.run_for(60 * ms);
	EXPECT_GE(traffic.measure(link, 10 * ms).share, 0.95);
}

} // namespace incast
