/* SPDX-License-Identifier: BSD-3-Clause */

/* Steering that changes under traffic. */

#include "fixture.h"

using namespace rdma_test;

namespace {

class Change : public RawTest {
protected:
	using Step = std::function<void(unsigned int turn)>;
	using Judge = std::function<bool(const Packet &, const Arrival &)>;

	/* Frames flow while another thread takes many steps. */
	void under_traffic(const Step &step, const Judge &is_right)
	{
		constexpr unsigned int MIN_TURNS = 60;
		constexpr size_t MIN_FRAMES = 3000;
		std::atomic<unsigned int> nb_turns{0};
		Thread changer([&](const Thread &self) {
			for (; !self.stopping(); nb_turns++) {
				step(nb_turns);
				std::this_thread::sleep_for(std::chrono::microseconds(20));
			}
		});

		while (!changer.finished() && !HasFailure() &&
		       (nb_turns < MIN_TURNS || nb_copies_.size() < MIN_FRAMES))
			pass_burst(is_right);
		changer.join();
		count(late_arrivals(), is_right);
		for (size_t number = 0; number < nb_copies_.size(); number++)
			ASSERT_EQ(nb_copies_[number], 1U) << "frame " << number;
	}

private:
	Packet packet_of(uint32_t number) const
	{
		Packet packet = flows_[number % flows_.size()];

		packet.number = number;
		return packet;
	}

	void pass_burst(const Judge &is_right)
	{
		for (int i = 0; i < 32; i++) {
			send(packet_of(nb_copies_.size()).bytes());
			nb_copies_.push_back(0);
		}
		while (nb_arrived_ < nb_copies_.size())
			count(arrivals(1), is_right);
	}

	void count(const std::vector<Arrival> &found, const Judge &is_right)
	{
		for (const Arrival &arrival : found) {
			const Packet packet = packet_of(number_of(arrival.bytes));

			nb_arrived_ += nb_copies_.at(packet.number)++ == 0;
			EXPECT_TRUE(arrival.bytes == packet.bytes() && is_right(packet, arrival))
				<< "frame " << packet.number << " on queue " << arrival.queue;
		}
	}

	const std::vector<Packet> flows_ = many_flows(251);
	std::vector<unsigned int> nb_copies_;
	size_t nb_arrived_ = 0;
};

RUN_ON_TARGETS(Change);

} // namespace

TEST_P(Change, OfATableLosesAndDoublesNoFrame)
{
	rte_rdma_rss_table *table = make_table(4, 4);

	spread({.table = table});
	under_traffic(
		[&](unsigned int turn) {
			const auto entries = turn % 2 == 0 ? dealt(3, 64) : dealt(4, 4);

			MUST(rte_rdma_rss_table_modify(table, entries.data(), entries.size()));
		},
		[](const Packet &packet, const Arrival &found) {
			return found.hash == packet.hash() && (found.queue == found.hash % 4 ||
							       found.queue == found.hash % 64 % 3);
		});
}

TEST_P(Change, OfKeyFieldsAndTableComesAllAtOnce)
{
	constexpr uint32_t ADDRESSES = RTE_RDMA_RSS_IPV4 | RTE_RDMA_RSS_IPV6;
	const Key key = random_key(3);
	const rte_rdma_rss_qp_conf confs[] = {
		{.table = make_table(4, 4)},
		{make_table(3, 16), key.data(), key.size(), ADDRESSES},
	};
	rte_rdma_rss_qp *qp = spread(confs[0]);

	under_traffic(
		[&](unsigned int turn) { MUST(rte_rdma_rss_qp_modify(qp, &confs[turn % 2])); },
		[&](const Packet &packet, const Arrival &found) {
			uint32_t other = 0;

			packet.hash(key.data(), ADDRESSES, &other);
			return (found.hash == packet.hash() && found.queue == found.hash % 4) ||
			       (found.hash == other && found.queue == other % 16 % 3);
		});
}

TEST_P(Change, OfRulesLosesNoFrame)
{
	catch_all(make_wq());

	const rte_rdma_flow_conf conf = {
		.wq = make_wq(), .value = {.ether_type = 0x0800}, .mask = {.ether_type = 0xffff}};
	rte_rdma_flow *flow = nullptr;

	under_traffic(
		[&](unsigned int turn) {
			if (turn % 2 == 0)
				flow = MUST(rte_rdma_flow_create(&conf));
			else
				MUST(rte_rdma_flow_destroy(flow));
		},
		[](const Packet &packet, const Arrival &found) {
			return found.queue == 0 || packet.is_ipv4();
		});
}

TEST_P(Change, LeavesWaitingFramesInTheirWq)
{
	rte_rdma_rss_table *table = make_table(1, 1);
	const rte_rdma_flow_conf marker = {
		.wq = make_wq(), .value = {.ether_type = 0x86dd}, .mask = {.ether_type = 0xffff}};
	rte_mbuf *frame = nullptr;

	spread({.table = table});
	MUST(rte_rdma_flow_create(&marker));
	send(ipv4().bytes());
	send(ipv6().bytes());
	poll_until([&] { return rte_rdma_wq_recv(wqs[1], &frame, 1) == 1; }, "the later frame");
	rte_pktmbuf_free(frame);
	MUST(rte_rdma_rss_table_modify(table, &wqs[1], 1));
	EXPECT_EQ(arrivals(1).at(0).queue, 0U);
	EXPECT_EQ(carry(ipv4()).queue, 1U);
}
