/* SPDX-License-Identifier: BSD-3-Clause */

/* The forms of a request: bursts, lists of pieces, inline data, signalling and fences. */

#include <algorithm>
#include <set>
#include <utility>

#include "shorthand.h"

namespace rdma_test {

class Post : public TargetTest {
protected:
	/* Pieces of these lengths, each in a guarded buffer of its own. */
	std::vector<rte_rdma_sge> blank_pieces(const std::vector<uint32_t> &lengths)
	{
		std::vector<rte_rdma_sge> pieces;

		pieces.reserve(lengths.size());
		for (const uint32_t length : lengths)
			pieces.push_back({buffer(length, pieces.size()).at(), length, 0});
		return pieces;
	}

	/* The same, with the seed's pattern running through them. */
	std::vector<rte_rdma_sge> filled_pieces(const std::vector<uint32_t> &lengths, uint64_t seed)
	{
		std::vector<rte_rdma_sge> pieces = blank_pieces(lengths);
		size_t offset = 0;

		for (const rte_rdma_sge &piece : pieces) {
			fill_pattern(piece.addr, piece.length, seed, offset);
			offset += piece.length;
		}
		return pieces;
	}

	/* The first `length` bytes of the pieces have the pattern, and nothing else was written. */
	static void expect_scattered(const std::vector<rte_rdma_sge> &pieces, uint32_t length,
				     uint64_t seed)
	{
		uint32_t offset = 0;

		for (const rte_rdma_sge &piece : pieces) {
			const uint32_t used = std::min(piece.length, length - offset);

			EXPECT_TRUE(has_pattern(piece.addr, used, seed, offset));
			EXPECT_TRUE(is_blank(static_cast<uint8_t *>(piece.addr) + used,
					     piece.length - used + 8));
			offset += used;
		}
	}
};
RUN_ON_TARGETS(Post);

TEST_P(Post, BurstIsTakenUpToTheDepthOfTheQueue)
{
	for (const uint32_t depth : {1U, 5U, 0U}) {
		const uint16_t room = depth != 0 ? depth : 256;
		const Pair pair = make_pair({.send_depth = depth, .recv_depth = depth});
		std::vector<rte_rdma_send_wr> sends;
		std::vector<rte_rdma_recv_wr> receives;

		for (uint64_t user = 0; user < 512; user++) {
			sends.push_back(send_wr(nullptr, 0, user));
			receives.push_back(recv_wr(nullptr, 0, user));
		}
		for (int round = 0; round < 3; round++) {
			EXPECT_EQ(rte_rdma_post_send(pair.a, sends.data(), 0), 0);
			rte_errno = 0;
			ASSERT_EQ(rte_rdma_post_send(pair.a, sends.data(), 512), room);
			EXPECT_EQ(std::exchange(rte_errno, 0), ENOSPC);
			ASSERT_EQ(rte_rdma_post_recv(pair.b, receives.data(), 512), room);
			EXPECT_EQ(rte_errno, ENOSPC);
			EXPECT_TRUE(in_order(next_completions(a.cq, room), RTE_RDMA_SUCCESS));
			EXPECT_TRUE(in_order(next_completions(b.cq, room), RTE_RDMA_SUCCESS));
		}
	}
}

TEST_P(Post, BurstStopsAtTheFirstBadRequest)
{
	const Pair pair = make_pair();
	rte_rdma_send_wr wrs[] = {write_wr(nullptr, 0, {}, 0), write_wr(nullptr, 0, {}, 1),
				  write_wr(nullptr, 0, {}, 2)};

	wrs[1].opcode = RTE_RDMA_OP_RECV;
	EXPECT_EQ(rte_rdma_post_send(pair.a, wrs, 3), 1);
	EXPECT_EQ(rte_errno, EINVAL);
	EXPECT_TRUE(in_order(next_completions(a.cq, 1), RTE_RDMA_SUCCESS));
	EXPECT_TRUE(late_completions(a.cq).empty());
}

TEST_P(Post, MalformedRequestIsRefusedAndHarmsNothing)
{
	const Pair pair = make_pair();
	const std::vector<rte_rdma_sge> five = blank_pieces({1, 1, 1, 1, 1});
	const rte_rdma_send_wr bad_sends[] = {
		{.opcode = RTE_RDMA_OP_COMPARE_SWAP + 100},
		{.flags = 1U << 15},
		{.remote_qp_num = 2},
		{.opcode = RTE_RDMA_OP_READ, .flags = RTE_RDMA_WR_F_IMM},
		{.opcode = RTE_RDMA_OP_READ, .flags = RTE_RDMA_WR_F_INLINE},
		{.flags = RTE_RDMA_WR_F_MBUF},
		{.nb_sges = 1},
		with_pieces(send_wr(nullptr, 0), five),
	};
	const rte_rdma_recv_wr bad_receives[] = {
		{.flags = RTE_RDMA_WR_F_SIGNAL},
		{.flags = RTE_RDMA_WR_F_MBUF},
		{.reserved0 = 1},
		{.reserved1 = 1},
		with_pieces(recv_wr(nullptr, 0), five),
	};

	for (const rte_rdma_send_wr &wr : bad_sends)
		EXPECT_EQ(try_post(pair.a, wr), EINVAL) << "send " << &wr - bad_sends;
	for (const rte_rdma_recv_wr &wr : bad_receives)
		EXPECT_EQ(try_post(pair.b, wr), EINVAL) << "receive " << &wr - bad_receives;
	EXPECT_TRUE(carries(pair, a.cq, b.cq));
}

TEST_P(Post, PiecesThatAddUpPastFourGibibytesAreRefused)
{
	const Buffer &source = buffer(8);
	const rte_rdma_sge half = {source.at(), 1U << 31, rte_rdma_mr_lkey(expose(a.pd, source))};

	EXPECT_EQ(try_post(make_pair().a, with_pieces(send_wr(nullptr, 0), {half, half})),
		  EMSGSIZE);
}

TEST_P(Post, PiecesAreGatheredAndScatteredAcrossPackets)
{
	const Pair pair = make_pair({}, path_mtu(256));
	const std::vector<uint32_t> layouts[] = {
		{1, 1000, 7}, {0, 256, 0, 752}, {255, 2, 255, 496}, {1008}};

	for (const std::vector<uint32_t> &gather : layouts) {
		for (std::vector<uint32_t> scatter : layouts) {
			scatter.back() += 5;

			const std::vector<rte_rdma_sge> into = blank_pieces(scatter);

			post(pair.b, with_pieces(recv_wr(nullptr, 0), into));
			post(pair.a, with_pieces(send_wr(nullptr, 0), filled_pieces(gather, 1)));
			ASSERT_TRUE(succeeded(next_completion(a.cq), RTE_RDMA_OP_SEND, 1008));
			ASSERT_TRUE(succeeded(next_completion(b.cq), RTE_RDMA_OP_RECV, 1008));
			expect_scattered(into, 1008, 1);
		}
	}
}

TEST_P(Post, WriteAndReadTakeTheMostPiecesEachWithItsOwnKey)
{
	const Pair pair = make_pair({.max_send_sges = std::min(a.info.max_sges, b.info.max_sges)});
	const std::vector<uint32_t> lengths(std::min(a.info.max_sges, b.info.max_sges), 777);
	const Buffer &relay = buffer(lengths.size() * 777);
	const Remote place = remote(expose(b.pd, relay));
	std::vector<rte_rdma_sge> from = filled_pieces(lengths, 1);
	std::vector<rte_rdma_sge> into = blank_pieces(lengths);

	for (size_t i = 0; i < lengths.size(); i++) {
		rte_rdma_sge &keyed = i % 2 == 0 ? from[i] : into[i];
		const rte_rdma_mr_conf conf = {.addr = keyed.addr,
					       .length = keyed.length,
					       .access = RTE_RDMA_ACCESS_LOCAL_WRITE};

		keyed.lkey = rte_rdma_mr_lkey(MUST(rte_rdma_mr_create(a.pd, &conf)));
	}
	ASSERT_EQ(perform(pair.a, a.cq, with_pieces(write_wr(nullptr, 0, place), from)),
		  RTE_RDMA_SUCCESS);
	EXPECT_TRUE(relay.holds(1));
	ASSERT_EQ(perform(pair.a, a.cq, with_pieces(read_wr(nullptr, 0, place), into)),
		  RTE_RDMA_SUCCESS);
	expect_scattered(into, relay.size(), 1);
}

TEST_P(Post, ListOfPiecesIsCopiedWhenPosted)
{
	const Pair pair = make_pair();
	const std::vector<rte_rdma_sge> into = blank_pieces({30, 30});
	std::vector<rte_rdma_sge> list = filled_pieces({20, 40}, 1);

	post(pair.a, with_pieces(send_wr(nullptr, 0), list));
	std::copy(into.begin(), into.end(), list.begin());
	post(pair.b, with_pieces(recv_wr(nullptr, 0), list));
	std::fill(list.begin(), list.end(), rte_rdma_sge{});
	ASSERT_TRUE(succeeded(next_completion(b.cq), RTE_RDMA_OP_RECV, 60));
	expect_scattered(into, 60, 1);
}

TEST_P(Post, InlineDataIsCopiedAtOnceFromAnyMemory)
{
	const uint32_t limit = std::min(a.info.max_inline, b.info.max_inline);
	const Pair pair = make_pair({.max_inline = limit}, path_mtu(256));
	std::vector<uint8_t> scratch(limit + 1);

	for (const uint32_t length : {0U, 1U, 17U, limit - 1, limit}) {
		const Buffer &written = buffer(limit);
		const Buffer &received = buffer(limit);

		fill_pattern(scratch.data(), length, 1);
		post(pair.a, with_flags(send_wr(scratch.data(), length, 0), RTE_RDMA_WR_F_INLINE));
		fill_pattern(scratch.data(), length, 2);
		post(pair.a,
		     with_flags(write_wr(scratch.data(), length, remote(expose(b.pd, written)), 1),
				RTE_RDMA_WR_F_INLINE));
		fill_pattern(scratch.data(), length, 3);
		/* The late receive makes the device send both again from its own copy. */
		settle();
		post(pair.b, recv_wr(received.at(), limit));
		ASSERT_TRUE(in_order(next_completions(a.cq, 2), RTE_RDMA_SUCCESS));
		ASSERT_TRUE(succeeded(next_completion(b.cq), RTE_RDMA_OP_RECV, length));
		EXPECT_TRUE(received.holds(1, length));
		EXPECT_TRUE(written.holds(2, length));
	}
	EXPECT_EQ(try_post(pair.a,
			   with_flags(send_wr(scratch.data(), limit + 1), RTE_RDMA_WR_F_INLINE)),
		  EMSGSIZE);
}

TEST_P(Post, InlinePiecesMustFitTogether)
{
	const Pair pair = make_pair();
	const rte_rdma_send_wr wr = with_flags(send_wr(nullptr, 0), RTE_RDMA_WR_F_INLINE);
	const Buffer &sink = buffer(100);

	post(pair.b, recv_wr(sink.at(), sink.size()));
	EXPECT_EQ(try_post(pair.a, with_pieces(wr, filled_pieces({40, 25}, 1))), EMSGSIZE);
	EXPECT_EQ(perform(pair.a, a.cq, with_pieces(wr, filled_pieces({40, 0, 24}, 2))),
		  RTE_RDMA_SUCCESS);
	EXPECT_TRUE(succeeded(next_completion(b.cq), RTE_RDMA_OP_RECV, 64));
	EXPECT_TRUE(sink.holds(2, 64));
}

TEST_P(Post, SignalledCompletionRetiresTheUnsignalledBeforeIt)
{
	constexpr uint32_t DEPTH = 8;
	const Pair pair = make_pair({.send_depth = DEPTH});
	const Buffer &source = buffer(50 * DEPTH).fill(1);
	const Buffer &sink = buffer(source.size());
	const rte_rdma_mr *mr = expose(b.pd, sink);

	for (uint32_t i = 0; i < source.size(); i++) {
		const rte_rdma_send_wr wr = write_wr(source.at(i), 1, remote(mr, i), i);

		post(pair.a, i % DEPTH == DEPTH - 1 ? wr : unsignalled(wr));
		if (i % DEPTH == DEPTH - 1) {
			ASSERT_TRUE(in_order(next_completions(a.cq, 1), RTE_RDMA_SUCCESS, i));
			ASSERT_TRUE(sink.holds(1, i + 1));
		}
	}
	EXPECT_TRUE(late_completions(a.cq).empty());
}

TEST_P(Post, QueueOfOnlyUnsignalledRequestsNeverStalls)
{
	const Pair pair = make_pair({.send_depth = 4});
	const Buffer &source = buffer(100).fill(1);
	const Buffer &sink = buffer(source.size());
	const rte_rdma_mr *mr = expose(b.pd, sink);

	for (uint32_t i = 0; i < source.size(); i++) {
		poll_until(
			[&] {
				EXPECT_TRUE(take_completions(a.cq).empty());
				return try_post(pair.a, unsignalled(write_wr(source.at(i), 1,
									     remote(mr, i)))) == 0;
			},
			"room in the send queue");
	}
	poll_until_written(sink.at(sink.size() - 1));
	EXPECT_TRUE(sink.holds(1));
}

TEST_P(Post, SignalAllGivesEveryRequestACompletion)
{
	const Pair pair = make_pair({.flags = RTE_RDMA_QP_F_SIGNAL_ALL});

	EXPECT_TRUE(stream(pair.a, a.cq, 10,
			   [](uint64_t i) { return unsignalled(write_wr(nullptr, 0, {}, i)); }));
}

TEST_P(Post, FenceHoldsARequestUntilEarlierReadsAreDone)
{
	const Pair pair = make_pair({}, path_mtu(256));

	for (const uint32_t length : {8U, 100 * KIB}) {
		const Buffer &source = buffer(length).fill(1);
		const Buffer &relay = buffer(length);
		const Buffer &sink = buffer(length);
		const rte_rdma_send_wr wrs[] = {
			read_wr(relay.at(), length, remote(expose(b.pd, source)), 0),
			with_flags(write_wr(relay.at(), length, remote(expose(b.pd, sink)), 1),
				   RTE_RDMA_WR_F_FENCE),
		};

		ASSERT_EQ(rte_rdma_post_send(pair.a, wrs, 2), 2);
		EXPECT_TRUE(in_order(next_completions(a.cq, 2), RTE_RDMA_SUCCESS));
		EXPECT_TRUE(sink.holds(1));
	}
}

TEST(Names, EachStatusAndEventHasItsOwn)
{
	std::set<std::string> statuses = {rte_rdma_status_name(UINT32_MAX)};
	std::set<std::string> events = {rte_rdma_event_name(UINT32_MAX)};

	for (uint32_t status = 0; status <= RTE_RDMA_MTU_MISMATCH; status++)
		EXPECT_TRUE(statuses.insert(rte_rdma_status_name(status)).second) << status;
	for (uint32_t type = 0; type <= RTE_RDMA_EVENT_QP_CLOSED; type++)
		EXPECT_TRUE(events.insert(rte_rdma_event_name(type)).second) << type;
}

} // namespace rdma_test
