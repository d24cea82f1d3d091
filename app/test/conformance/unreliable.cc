/* SPDX-License-Identifier: BSD-3-Clause */

/* UC: connected, with no acknowledgements, and honest about what it lost. */

#include "shorthand.h"

namespace rdma_test {

class Unreliable : public TargetTest {
protected:
	static constexpr uint32_t MTU = 256;

	void SetUp() override
	{
		TargetTest::SetUp();
		SKIP_WITHOUT(RTE_RDMA_CAPA_UC);
		pair = make_pair({.type = RTE_RDMA_QP_UC},
				 {.mask = RTE_RDMA_QP_ATTR_MTU | RTE_RDMA_QP_ATTR_SEND_PSN,
				  .send_psn = PSN_MAX - 3,
				  .mtu = MTU});
	}

	void send(uint32_t length, uint64_t seed)
	{
		MUST(-perform(pair.a, a.cq, send_wr(buffer(length).fill(seed).at(), length)));
	}

	rte_rdma_qp_stats receiver_stats() const
	{
		rte_rdma_qp_stats stats{};

		MUST(rte_rdma_qp_stats_get(pair.b, &stats));
		return stats;
	}

	Pair pair{};
};
RUN_ON_TARGETS(Unreliable);

TEST_P(Unreliable, SendsAndWritesArriveAtEveryBoundary)
{
	for (const uint32_t length : {0U, 1U, 3U, MTU - 1, MTU, MTU + 1, 2 * MTU, 20 * MTU + 2}) {
		const Buffer &source = buffer(length).fill(length);
		const Buffer &plain = buffer(length + 1);
		const Buffer &announced = buffer(length + 1);

		ASSERT_TRUE(carries(pair, a.cq, b.cq, length));

		const Remote place = remote(expose(b.pd, announced));

		post(pair.b, recv_wr(nullptr, 0));
		post(pair.a, write_wr(source.at(), length, remote(expose(b.pd, plain)), 0));
		post(pair.a, with_imm(write_wr(source.at(), length, place, 1), length));
		EXPECT_TRUE(in_order(next_completions(a.cq, 2), RTE_RDMA_SUCCESS));

		const rte_rdma_completion completion = next_completion(b.cq);

		EXPECT_TRUE(succeeded(completion, RTE_RDMA_OP_RECV_WRITE, length));
		EXPECT_EQ(completion.imm, length);
		EXPECT_EQ(completion.remote_addr,
			  capable(RTE_RDMA_CAPA_UC_BLOCKS) ? place.addr : 0);
		EXPECT_EQ(completion.lost_packets, capable(RTE_RDMA_CAPA_QP_STATS) ? 0U : 1U);
		EXPECT_TRUE(plain.holds(length, length));
		EXPECT_TRUE(announced.holds(length, length));
	}
}

TEST_P(Unreliable, BlockIsSafeFromTheSenderUntilItIsPostedAgain)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_UC_BLOCKS);

	constexpr uint32_t SIZE = 3 * MTU;
	const Pair ends =
		establish({make_qp(a, {.type = RTE_RDMA_QP_UC}),
			   make_qp(b, {.type = RTE_RDMA_QP_UC, .flags = RTE_RDMA_QP_F_BLOCKS})});
	const Buffer &first = buffer(SIZE), &second = buffer(SIZE);
	const Remote places[] = {remote(expose(b.pd, first)), remote(expose(b.pd, second))};
	const auto write = [&](uint32_t slot, uint32_t number) {
		const rte_rdma_send_wr wr =
			write_wr(buffer(SIZE).fill(number).at(), SIZE, places[slot]);

		MUST(-perform(ends.a, a.cq, with_imm(wr, number)));
	};
	const auto expect_block = [&](uint32_t slot, uint32_t number) {
		const rte_rdma_completion done = next_completion(b.cq);

		EXPECT_TRUE(succeeded(done, RTE_RDMA_OP_RECV_WRITE, SIZE));
		EXPECT_EQ(std::make_tuple(done.user, done.imm, done.remote_addr),
			  std::make_tuple(slot, number, places[slot].addr));
	};

	post(ends.b, recv_wr(second.at(), SIZE, 1));
	post(ends.b, recv_wr(first.at(), SIZE, 0));
	write(0, 1);
	write(0, 2);
	write(1, 3);
	expect_block(0, 1);

	const rte_rdma_completion dropped = next_completion(b.cq);

	EXPECT_TRUE(succeeded(dropped, RTE_RDMA_OP_RECV_LOST, 0));
	EXPECT_EQ(dropped.imm, 2U);
	expect_block(1, 3);
	EXPECT_TRUE(first.holds(1));
	post(ends.b, recv_wr(first.at(), SIZE, 0));
	write(0, 4);
	expect_block(0, 4);
	EXPECT_TRUE(first.holds(4));

	const rte_rdma_sge piece = {first.at(), SIZE};

	EXPECT_EQ(try_post(ends.b, rte_rdma_recv_wr{.sges = &piece, .nb_sges = 1}), EINVAL);
}

TEST_P(Unreliable, BlocksAreForUcAlone)
{
	const rte_rdma_qp_conf conf = {.send_cq = b.cq, .flags = RTE_RDMA_QP_F_BLOCKS};

	EXPECT_EQ(rte_rdma_qp_create(b.worker, &conf), nullptr);
	EXPECT_EQ(rte_errno, EINVAL);
}

TEST_P(Unreliable, HasNoReadsOrAtomics)
{
	EXPECT_EQ(try_post(pair.a, read_wr(buffer(8).at(), 8, {})), ENOTSUP);
	EXPECT_EQ(try_post(pair.a, fetch_add_wr(buffer(8).at(), {}, 1)), ENOTSUP);
}

TEST_P(Unreliable, SendCompletesThoughThePeerIsGone)
{
	MUST(rte_rdma_qp_destroy(pair.b));
	EXPECT_EQ(perform(pair.a, a.cq, send_wr(buffer(1000).at(), 1000)), RTE_RDMA_SUCCESS);
}

TEST_P(Unreliable, MessageThatFindsNoReceiveIsLostAndTheNextArrives)
{
	send(3 * MTU, 1);
	await_drop(b, [](uint64_t count) { return count > 0; });
	settle();
	EXPECT_TRUE(carries(pair, a.cq, b.cq, 2 * MTU));
	if (capable(RTE_RDMA_CAPA_QP_STATS)) {
		EXPECT_EQ(receiver_stats().lost_messages, 1U);
		EXPECT_EQ(receiver_stats().lost_packets, 0U);
	}
}

TEST_P(Unreliable, WriteWithAWrongKeyIsDroppedAndTheQpGoesOn)
{
	const Buffer &target = buffer(3 * MTU);
	const Remote place = remote(expose(b.pd, target));

	EXPECT_EQ(
		perform(pair.a, a.cq,
			write_wr(buffer(3 * MTU).fill(1).at(), 3 * MTU, {place.addr, ~place.rkey})),
		RTE_RDMA_SUCCESS);
	post(pair.b, recv_wr(buffer(8).at(), 8));
	send(8, 2);

	const rte_rdma_completion next = next_completion(b.cq);

	EXPECT_TRUE(succeeded(next, RTE_RDMA_OP_RECV, 8));
	EXPECT_NE(next.flags & RTE_RDMA_COMPLETION_F_GAP, 0U);
	EXPECT_NE(next.lost_packets, 0U);
	EXPECT_TRUE(target.untouched());
}

TEST_P(Unreliable, NextCompletionAndTheCountersReportALoss)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_QP_STATS);
	SKIP_WITHOUT_LOSS_INJECTION();

	ASSERT_TRUE(carries(pair, a.cq, b.cq));
	inject_loss(a, 1);
	send(5 * MTU, 1);
	settle();
	inject_loss(a, 0);
	for (const uint32_t nb_lost : {5, 0}) {
		post(pair.b, recv_wr(buffer(8).at(), 8));
		send(8, 2);
		EXPECT_EQ(next_completion(b.cq).lost_packets, nb_lost);
	}
	EXPECT_EQ(receiver_stats().lost_packets, 5U);
	EXPECT_EQ(receiver_stats().lost_messages, 1U);
}

TEST_P(Unreliable, UnderLossAMessageArrivesWholeOrNotAtAll)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_QP_STATS);
	SKIP_WITHOUT_LOSS_INJECTION();

	constexpr uint32_t NB_MESSAGES = 200;
	constexpr uint32_t LENGTH = 3 * MTU;
	std::vector<const Buffer *> sinks;
	uint64_t nb_reported = 0;

	for (uint32_t i = 0; i < NB_MESSAGES; i++)
		post(pair.b, recv_wr(sinks.emplace_back(&buffer(LENGTH))->at(), LENGTH, i));
	/* The last message gets through, and shows the receiver what it missed before. */
	for (uint32_t i = 0; i < NB_MESSAGES; i++) {
		if (i == 0 || i == NB_MESSAGES - 1)
			inject_loss(a, i == 0 ? 0.1 : 0);
		MUST(-perform(pair.a, a.cq,
			      with_imm(send_wr(buffer(LENGTH).fill(i).at(), LENGTH), i)));
	}

	const std::vector<rte_rdma_completion> received = late_completions(b.cq);

	ASSERT_TRUE(in_order(received, RTE_RDMA_SUCCESS));
	ASSERT_LT(received.size(), NB_MESSAGES);
	for (const rte_rdma_completion &completion : received) {
		ASSERT_TRUE(sinks[completion.user]->holds(completion.imm));
		nb_reported += completion.lost_packets;
	}
	EXPECT_EQ(nb_reported, xstat(a.dev_id, "drop_injected"));
	EXPECT_EQ(receiver_stats().lost_packets, nb_reported);
	EXPECT_LE(receiver_stats().lost_messages, NB_MESSAGES - received.size());
	EXPECT_GT(receiver_stats().lost_messages, (NB_MESSAGES - received.size()) / 2);
}

} // namespace rdma_test
