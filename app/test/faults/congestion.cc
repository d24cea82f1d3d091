/* SPDX-License-Identifier: BSD-3-Clause */

/* ECN, CNPs, rates and turns, as the whole driver shows them on its port. */

#include <map>

#include "port/fixture.h"

namespace rdma_test {

class Congestion : public FamilyTest {
protected:
	Frame marked(const Packet &packet, std::optional<uint16_t> tag = std::nullopt) const
	{
		return carrying(
			{.from = them, .to = us, .tag = tag, .traffic_class = ECN_CONGESTED},
			packet);
	}

	Frame cnp_for(const rte_rdma_qp *qp) const
	{
		return incoming({.opcode = CNP, .dest_qp = rte_rdma_qp_num(qp), .body = Bytes(16)});
	}

	static int limit(rte_rdma_qp *qp, uint32_t kbps)
	{
		const rte_rdma_qp_attr attr = {.state = RTE_RDMA_QP_RTS,
					       .mask = RTE_RDMA_QP_ATTR_RATE_LIMIT,
					       .rate_limit_kbps = kbps};

		return rte_rdma_qp_modify(qp, &attr);
	}

	/* Only ever compared with a least time, which no load can break. */
	Clock::duration time_to_send(rte_rdma_qp *qp, uint32_t length)
	{
		const auto start = Clock::now();

		EXPECT_EQ(perform(qp, side.cq, send_wr(buffer(length).at(), length)),
			  RTE_RDMA_SUCCESS);
		return Clock::now() - start;
	}
};
RUN_ON_FAMILIES(Congestion);

TEST_P(Congestion, ConnectedQpsInviteMarksAndDatagramsDoNot)
{
	open();
	for (const rte_rdma_qp_type type : {RTE_RDMA_QP_RC, RTE_RDMA_QP_UC}) {
		rte_rdma_path path = fixed_path_to(them);

		path.traffic_class = 26 << 2;
		send_empty(connect(side, path, {.type = type}));
		EXPECT_EQ(peer->next().traffic_class, 26 << 2 | ECN_CAPABLE);
	}
	post(connect(RTE_RDMA_QP_UD), datagram(fixed_path_to(them)));
	EXPECT_EQ(peer->next().traffic_class, 0);
}

/* The values are those in a ConnectX-4's CNP. */
TEST_P(Congestion, MarkDrawsACnpAsANicSendsItAndTheMessageArrives)
{
	open("vlan=7");

	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UC);

	EXPECT_TRUE(delivers(qp, marked(message(qp, 0, RTE_RDMA_QP_UC), 7)));

	const Frame frame = peer->next();

	EXPECT_EQ(frame.traffic_class, 0xc2);
	EXPECT_EQ(frame.tag, 6 << 13 | 7);
	EXPECT_EQ(slice(frame.payload, 8, frame.payload.size() - 12),
		  (Bytes{0x81, 0, 0xff, 0xff, 0x40} + number(PEER_QP, 3) + Bytes(4 + 16)));
	EXPECT_TRUE(packet_in(frame).has_value());
}

TEST_P(Congestion, MarksDrawOneCnpInEachGapWithTheChosenClass)
{
	open("cnp_gap_us=1000000,cnp_dscp=40");

	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UC);
	const auto start = Clock::now();

	for (uint32_t i = 0; i < 100; i++)
		peer->send(marked(message(qp, i, RTE_RDMA_QP_UC)));
	await_counter("rx_marked", 100);
	EXPECT_EQ(peer->next().traffic_class, 40 << 2 | ECN_CAPABLE);
	EXPECT_LE(counter("tx_cnps"), 1U + (Clock::now() - start) / 1s);
}

TEST_P(Congestion, CnpHalvesTheRate)
{
	open("link_mbps=16,dcqcn_min_mbps=1,dcqcn_period_us=1000000");

	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UC);

	peer->send(cnp_for(qp));
	await_counter("rate_cuts", 1);
	EXPECT_GE(time_to_send(qp, 26 * 4096), 100ms);
}

TEST_P(Congestion, CnpMustBeIntactAndFromThePeerOfAConnectedQp)
{
	open();

	rte_rdma_qp *qp = connect();
	Frame corrupt = cnp_for(qp);

	corrupt.payload.back() ^= 1;
	EXPECT_TRUE(ignores("drop_bad_icrc", corrupt));
	them = host(family, 3);
	EXPECT_TRUE(ignores("drop_wrong_source", cnp_for(qp)));
	peer->send(cnp_for(connect(RTE_RDMA_QP_UD)));
	await_counter("rx_cnps", 1);
	EXPECT_EQ(counter("rate_cuts"), 0U);
}

TEST_P(Congestion, CanBeSwitchedOff)
{
	open("ecn=0");

	rte_rdma_qp *qp = connect();

	peer->send(cnp_for(qp));
	EXPECT_TRUE(delivers(qp, marked(message(qp))));

	const std::vector<Frame> frames = peer->late();

	ASSERT_EQ(frames.size(), 1U);
	EXPECT_EQ(frames[0].traffic_class, 0);
	EXPECT_EQ(counter("rate_cuts"), 0U);
}

TEST_P(Congestion, RateLimitHoldsOneQpAndCanChangeUnderIt)
{
	open();

	rte_rdma_qp *slow = connect(RTE_RDMA_QP_UC);

	MUST(limit(slow, 8000));
	EXPECT_EQ(query(slow).rate_limit_kbps, 8000U);
	EXPECT_GE(time_to_send(slow, 26 * 4096), 100ms);
	/* This would take minutes. */
	MUST(limit(slow, 1));
	post(slow, send_wr(buffer(65536).at(), 65536));
	time_to_send(connect(RTE_RDMA_QP_UC), 65536);
	EXPECT_TRUE(late_completions(side.cq).empty());
	MUST(limit(slow, 0));
	EXPECT_TRUE(succeeded(next_completion(side.cq), RTE_RDMA_OP_SEND, 65536));
}

TEST_P(Congestion, HeldQpWakesItsSleepingWorker)
{
	open();

	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UC);

	MUST(limit(qp, 8000));
	post(qp, send_wr(buffer(16384).at(), 16384));

	const Lent sleeper(side.worker, Lent::SLEEPS);

	poll_until([&] { return peer->collect() == 4; }, "four packets");
}

/* The port takes a few frames at a time, and then nothing until the test has read them. */
class Turns : public PortTest, public testing::WithParamInterface<std::tuple<int, uint16_t>> {
protected:
	void SetUp() override
	{
		PortTest::SetUp();
		make_mock();
		open();
		bulk = &buffer(4 << 20);
	}

	rte_rdma_qp *qp_to(uint32_t peer_qp_num) const
	{
		return connect(side, fixed_path_to(them), {.type = RTE_RDMA_QP_UC},
			       {.mask = RTE_RDMA_QP_ATTR_DEST_QP_NUM | RTE_RDMA_QP_ATTR_MTU,
				.dest_qp_num = peer_qp_num,
				.mtu = 256});
	}

	/* How many of the next frames each QP sent, by its peer's number. */
	std::map<uint32_t, int> count_next(int nb_frames)
	{
		std::map<uint32_t, int> counts;

		for (int i = 0; i < nb_frames; i++)
			counts[peer->next_packet().dest_qp]++;
		return counts;
	}

	const Buffer *bulk = nullptr;
};

/* Some of these numbers of QPs divide a poll's budget of turns. */
INSTANTIATE_TEST_SUITE_P(, Turns,
			 testing::Combine(testing::Values(1, 2, 31, 32, 63, 70),
					  testing::Values(3, 32)));

TEST_P(Turns, BulkQpsStarveNeitherEachOtherNorASmallOne)
{
	constexpr uint32_t SMALL = 2;
	const auto [nb_bulk, port_burst] = GetParam();
	/* The frames that wait for the port, and a full turn of each QP. */
	const int one_round = 128 + 32 * nb_bulk;
	rte_rdma_qp *small = qp_to(SMALL);

	__atomic_store_n(&mock->tx_limit, port_burst, __ATOMIC_RELAXED);
	for (int i = 0; i < nb_bulk; i++)
		post(qp_to(100 + i), send_wr(bulk->at(), bulk->size()));
	count_next(100);
	for (int round = 0; round < 2; round++) {
		send_empty(small);

		std::map<uint32_t, int> counts = count_next(one_round);

		EXPECT_EQ(counts[SMALL], 1);
		EXPECT_EQ(counts.size(), nb_bulk + 1U);
	}
}

} // namespace rdma_test
