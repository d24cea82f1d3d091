/* SPDX-License-Identifier: BSD-3-Clause */

/* Many hosts move data to one through a switch, in simulated time, with default attributes. */

#include <iostream>
#include <numeric>

#include <gtest/gtest.h>

#include "sim/network.h"
#include "sim/require.h"

namespace incast {

using namespace sim;

constexpr uint32_t message_size = 64 << 10;
constexpr uint32_t depth = 16;
constexpr uint64_t kib = 1024;

struct Flow {
	Qp &qp;
	Qp &sink;
	rte_rdma_send_wr wr;
	uint64_t nb_bytes = 0; /* Of completed messages. */
};

struct Outcome {
	double share; /* Of the link, by the frames that were of use. */
	double jain;
	uint64_t nb_overflows;
	uint64_t longest_queue;
};

class Incast : public testing::TestWithParam<rte_rdma_opcode> {
protected:
	void build(int nb_senders, uint32_t gbit_per_s, const SwitchQueue &queue)
	{
		link.gbit_per_s = gbit_per_s;
		link.queue = queue;
		target.expose(receiver.keys);
		set_up(receiver);
		for (int i = 0; i < nb_senders; i++)
			add_flow(set_up(network.add_host()));
	}

	Outcome measure(uint64_t duration_ns)
	{
		const uint64_t overflows_before = link.nb_overflows;
		double sum = 0, squares = 0;

		for (Flow &flow : flows)
			flow.nb_bytes = 0;
		longest_queue = 0;
		run_for(duration_ns);
		for (const Flow &flow : flows) {
			sum += static_cast<double>(flow.nb_bytes);
			squares += static_cast<double>(flow.nb_bytes * flow.nb_bytes);
		}
		const double wire_bits = sum * 8 * (1024 + 58) / 1024;
		const Outcome outcome = {wire_bits /
						 static_cast<double>(duration_ns * link.gbit_per_s),
					 sum * sum / (static_cast<double>(flows.size()) * squares),
					 link.nb_overflows - overflows_before, longest_queue};

		std::cout << "share " << outcome.share << ", Jain index " << outcome.jain << ", "
			  << outcome.nb_overflows << " frames dropped, a queue of up to "
			  << longest_queue / kib << " KiB\n";
		return outcome;
	}

	void run_for(uint64_t duration_ns)
	{
		for (const uint64_t end_ns = network.now_ns + duration_ns;
		     network.now_ns < end_ns;) {
			for (Flow &flow : flows)
				keep_busy(flow);
			network.run_for(50 * us);
			longest_queue = std::max(longest_queue, link.queued_bytes(network.now_ns));
		}
	}

	Network network;
	Host &receiver = network.add_host();
	Link &link = network.link_to(receiver);
	std::deque<Flow> flows;

private:
	Host &set_up(Host &host) const
	{
		host.uplink_gbit_per_s = link.gbit_per_s;
		host.congestion.link_mbps = link.gbit_per_s * 1000;
		host.poll_gap_ns = 2000;
		return host;
	}

	/* Reads are posted at the receiver, so the data goes the same way. */
	void add_flow(Host &sender)
	{
		Buffer &source = sources.emplace_back(message_size).fill(noise());
		Qp &far = sender.add_qp();
		Qp &near = receiver.add_qp();

		connect(far, near);
		source.expose(sender.keys);
		if (GetParam() == RTE_RDMA_OP_WRITE)
			flows.push_back(
				{far, near, aimed(source.request(RTE_RDMA_OP_WRITE, 0), target)});
		else
			flows.push_back(
				{near, far, aimed(target.request(RTE_RDMA_OP_READ, 0), source)});
	}

	static void keep_busy(Flow &flow)
	{
		for (const rte_rdma_completion &completion : flow.qp.poll()) {
			require(completion.status == RTE_RDMA_SUCCESS, "a QP failed");
			flow.nb_bytes += completion.length;
		}
		while (flow.qp.sq.posted - flow.qp.sq.retired < depth)
			flow.qp.post(flow.wr);
	}

	uint64_t longest_queue = 0;
	Buffer target{message_size};
	std::deque<Buffer> sources;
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
		run_for(20 * ms);

		const Outcome outcome = measure(20 * ms);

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
	run_for(20 * ms);
	EXPECT_GT(measure(10 * ms).longest_queue, marking_queue.size / 2);
}

TEST_P(Incast, ThroughASmallQueueWithNoMarksKeepsMostOfTheLinkAndEveryQp)
{
	build(32, 10, {.size = 64 * kib});
	for (int round = 0; round < 2; round++) {
		const Outcome outcome = measure(100 * ms);

		EXPECT_GE(outcome.share, 0.7);
		EXPECT_NE(outcome.nb_overflows, 0U);
		for (const Flow &flow : flows)
			EXPECT_NE(flow.nb_bytes, 0U);
	}
}

TEST_P(Incast, LeavesTheWholeLinkToTheLastSender)
{
	build(8, 25, marking_queue);
	run_for(20 * ms);
	while (flows.size() > 1)
		flows.pop_back();
	run_for(60 * ms);
	EXPECT_GE(measure(10 * ms).share, 0.95);
}

} // namespace incast
