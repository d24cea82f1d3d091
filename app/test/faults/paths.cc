/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Slow, long, lossy and crowded paths in simulated time, with default attributes. They are those of
 * the `paths` benchmark, which has real ones.
 */

#include <iostream>

#include <gtest/gtest.h>

#include "sim/traffic.h"

namespace paths {

using namespace sim;

constexpr uint64_t second = 1000 * ms;

struct Wire {
	uint64_t round_trip_ns = 1 * ms;
	double loss = 0;
	double reordering = 0;
	double mbit_per_s = 100;
	uint64_t queue_size = 256 << 10;
	uint32_t longest_stall_ns = 500 * us; /* Of its hosts, at one wake-up in a hundred. */
};

class Paths : public testing::TestWithParam<rte_rdma_opcode> {
protected:
	Host &add_host(const Wire &wire)
	{
		Host &host = network.add_host();
		Link &link = network.link_to(host);

		link.delay_ns = wire.round_trip_ns / 2;
		link.gbit_per_s = wire.mbit_per_s / 1000;
		link.queue.size = wire.queue_size;
		link.faults.loss = wire.loss;
		link.faults.reordering = wire.reordering;
		link.faults.min_lateness_ns = link.faults.max_lateness_ns = 200 * us;
		host.uplink_gbit_per_s = 10;
		host.poll_gap_ns = 5 * us;
		host.most_lateness_ns = 150 * us;
		host.longest_stall_ns = wire.longest_stall_ns;
		host.resize_stash(ROCE_MAX_WINDOW);
		return host;
	}

	void build(const Wire &wire, int nb_senders = 1, int nb_qps = 1)
	{
		receiver = &add_host(wire);
		for (int i = 0; i < nb_senders; i++) {
			Host &sender = add_host(wire);

			for (int k = 0; k < nb_qps; k++)
				traffic.add(sender, *receiver, GetParam(), nb_qps == 1 ? 64 : 2);
		}
	}

	Outcome measure(uint64_t duration_ns = 2 * second)
	{
		traffic.run_for(1 * second);
		return traffic.measure(network.link_to(*receiver), duration_ns);
	}

	Network network;
	Traffic traffic{network, 200 * us};
	Host *receiver = nullptr;
};

INSTANTIATE_TEST_SUITE_P(, Paths, testing::Values(RTE_RDMA_OP_WRITE, RTE_RDMA_OP_READ),
			 [](const auto &info) { return info.index == 0 ? "write" : "read"; });

TEST_P(Paths, ACleanOneIsFilledAndItsQueueIsNot)
{
	build({.queue_size = 4 << 20});

	const Outcome outcome = measure();

	EXPECT_GE(outcome.share, 0.97);
	EXPECT_LT(outcome.longest_queue, 64U << 10);
	EXPECT_EQ(outcome.resent, 0);
}

TEST_P(Paths, ALongFastOneIsFilled)
{
	build({.round_trip_ns = 20 * ms, .mbit_per_s = 400, .queue_size = 1 << 20});

	const Outcome outcome = measure(1 * second);

	EXPECT_GE(outcome.share, 0.93);
	EXPECT_EQ(outcome.resent, 0);
}

TEST_P(Paths, ALongOneWithAShortQueueIsNearlyFilled)
{
	build({.round_trip_ns = 20 * ms, .queue_size = 80 << 10});

	const Outcome outcome = measure();

	EXPECT_GE(outcome.share, 0.85);
	EXPECT_LT(outcome.resent, 0.03);
}

TEST_P(Paths, ALossOfOneInAHundredCostsLittleOnAShortOne)
{
	build({.loss = 0.01});

	const Outcome outcome = measure();

	EXPECT_GE(outcome.share, 0.9);
	EXPECT_LT(outcome.resent, 0.03);
}

TEST_P(Paths, ALossOfOneInAHundredCostsLittleOnALongOne)
{
	build({.round_trip_ns = 20 * ms, .loss = 0.01});

	const Outcome outcome = measure();

	EXPECT_GE(outcome.share, 0.7);
	EXPECT_LT(outcome.resent, 0.04);
}

TEST_P(Paths, HostsThatStallDoNotMakeLossPassForCongestion)
{
	build({.round_trip_ns = 20 * ms, .loss = 0.01, .longest_stall_ns = 4 * ms});
	EXPECT_GE(measure().share, 0.75);
}

TEST_P(Paths, ALossOfOneInTwentyLeavesMostOfAShortOne)
{
	build({.loss = 0.05});
	EXPECT_GE(measure().share, 0.6);
}

TEST_P(Paths, ReorderingCostsNothingOnAShortOne)
{
	build({.reordering = 0.01});

	const Outcome outcome = measure();

	EXPECT_GE(outcome.share, 0.97);
	EXPECT_LT(outcome.resent, 0.001);
}

TEST_P(Paths, ReorderingCostsNothingOnALongOne)
{
	build({.round_trip_ns = 20 * ms, .reordering = 0.01});

	const Outcome outcome = measure();

	EXPECT_GE(outcome.share, 0.97);
	EXPECT_LT(outcome.resent, 0.001);
}

TEST_P(Paths, NeitherStarvesBesideCubic)
{
	for (const uint64_t round_trip_ns : {100 * us, 20 * ms}) {
		for (const bool is_first : {true, false}) {
			build({.round_trip_ns = round_trip_ns, .queue_size = 384 << 10});

			Link &link = network.link_to(*receiver);

			traffic.flows.back().depth = is_first ? 64 : 0;
			if (!is_first)
				traffic.rival.emplace(link);
			traffic.run_for(second / 2);
			traffic.flows.back().depth = 64;
			if (is_first)
				traffic.rival.emplace(link);

			const double share = measure(3 * second).share;

			EXPECT_TRUE(share > 0.2 && share < 0.8) << round_trip_ns << " " << is_first;
			traffic.flows.clear();
			traffic.rival.reset();
		}
	}
}

TEST_P(Paths, EightSendersShareABottleneck)
{
	build({.round_trip_ns = 100 * us}, 8);

	const Outcome outcome = measure(4 * second);

	EXPECT_GE(outcome.share, 0.95);
	EXPECT_GE(outcome.jain, 0.9);
	EXPECT_LT(outcome.resent, 0.05);
}

TEST_P(Paths, EightSendersOfManyQpsKeepThemAll)
{
	build({.round_trip_ns = 100 * us}, 8, 64);
	traffic.run_for(2 * second);

	const Outcome outcome = measure(3 * second);

	EXPECT_GE(outcome.share, 0.85);
	EXPECT_LT(outcome.resent, 0.05);
}

} // namespace paths
