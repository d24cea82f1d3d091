/* SPDX-License-Identifier: BSD-3-Clause */

/* UC receives as the blocks of a ring: packet by packet, and in seeded runs. The MTU is 1024. */

#include <cstring>
#include <map>
#include <set>

#include <gtest/gtest.h>

#include "../wire/codec.h"
#include "sim/random.h"
#include "sim/script.h"

using namespace sim;

namespace {

constexpr uint32_t block_size = 4096;
constexpr uint32_t ring_blocks = 4;

class Ring : public Script {
public:
	Ring()
	{
		conf.type = RTE_RDMA_QP_UC;
		conf.flags = RTE_RDMA_QP_F_BLOCKS;
		start();
		ring.expose(host.keys);
		for (uint32_t slot = 0; slot < ring_blocks; slot++)
			release(slot);
	}

	uint8_t *block(uint64_t slot) const
	{
		return ring.data() + slot * block_size;
	}

	void release(uint64_t slot)
	{
		qp->post(rte_rdma_recv_wr{.user = slot, .addr = block(slot), .length = block_size});
	}

	/* The packets of a write of noise(from). A negative imm is none. */
	std::vector<Packet> write(uint32_t at, uint32_t length, int imm = -1, uint32_t from = 0)
	{
		std::vector<Packet> packets;

		for (uint32_t done = 0; done < length || packets.empty(); done += 1024) {
			const bool is_last = length - done <= 1024;
			/* First, Middle, Last, Last with data, Only, Only with data. */
			const int step = is_last ? (done == 0 ? 4 : 2) + (imm >= 0) : done != 0;

			packets.push_back(uc(ROCE_WRITE_FIRST + step, psn++,
					     std::min(length - done, 1024U), from + done)
						  .to(ring, length, at)
						  .with_imm(imm));
		}
		return packets;
	}

	/* Each new completion as "slot: offset+length". */
	std::string ranges()
	{
		std::string list;

		for (const rte_rdma_completion &done : qp->poll()) {
			list += list.empty() ? "" : ", ";
			if (done.opcode == RTE_RDMA_OP_RECV_LOST)
				list += "dropped";
			else
				list += std::to_string(done.user) + ": " +
					std::to_string(done.remote_addr - ring.addr()) + "+" +
					std::to_string(done.length);
			if ((done.flags & RTE_RDMA_COMPLETION_F_GAP) != 0)
				list += " lost=" + std::to_string(done.lost_packets);
			if ((done.flags & RTE_RDMA_COMPLETION_F_MORE) != 0)
				list += " more";
			if ((done.flags & RTE_RDMA_COMPLETION_F_IMM) != 0)
				list += " imm=" + std::to_string(done.imm);
		}
		return list;
	}

	Buffer ring{ring_blocks * block_size};
	int32_t psn = 0;
};

class Blocks : public testing::Test, public Ring {};

TEST_F(Blocks, AdjacentWritesAreOneRange)
{
	give(write(0, 3000));
	give(write(0, 0));
	give(write(3000, 1096, 7, 3000));
	EXPECT_EQ(ranges(), "0: 0+4096 imm=7");
	EXPECT_TRUE(ring.holds(noise(), block_size));
}

TEST_F(Blocks, ALossEndsARangeAtTheLastPacketThatLanded)
{
	std::vector<Packet> cut = write(0, 3072);

	cut.erase(cut.begin() + 1);
	give(cut);
	give(write(3072, 1024, 7));
	EXPECT_EQ(ranges(), "0: 0+1024 more, 0: 3072+1024 lost=1 imm=7");
}

TEST_F(Blocks, AHeaderThatComesLastIsARangeWithNoGap)
{
	give(write(64, 4032));
	give(write(0, 64, 7));
	EXPECT_EQ(ranges(), "0: 64+4032 more, 0: 0+64 imm=7");
}

TEST_F(Blocks, HalvesOfTwoLapsAreNotOneRange)
{
	give(write(0, 2048));
	psn += 16;
	give(write(2048, 2048, 4));
	EXPECT_EQ(ranges(), "0: 0+2048 more, 0: 2048+2048 lost=16 imm=4");
}

TEST_F(Blocks, TheSenderEndsABlockByGoingToAnother)
{
	give(write(0, 1024));
	psn += 7;
	give(write(8192, 4096, 2));
	EXPECT_EQ(ranges(), "0: 0+1024, 2: 8192+4096 lost=7 imm=2");
	give(write(4096, 4096, 5));
	give(write(12288, 4096, 7));
	EXPECT_EQ(ranges(), "1: 4096+4096 imm=5, 3: 12288+4096 imm=7");
}

TEST_F(Blocks, AnEmptyWriteEndsOnlyABlockThatHasBytes)
{
	give(write(0, 4096));
	give(write(0, 0, 1));
	give(write(0, 0, 2));
	EXPECT_EQ(ranges(), "0: 0+4096 imm=1, dropped imm=2");
}

TEST_F(Blocks, AnEmptyWriteAfterAGapMayBeAnotherBlocks)
{
	give(write(0, 4096));
	psn += 5;
	give(write(0, 0, 2));
	give(write(8192, 4096, 3));
	EXPECT_EQ(ranges(), "dropped imm=2, 0: 0+4096, 2: 8192+4096 lost=5 imm=3");
}

TEST_F(Blocks, ABlockIsSafeUntilItIsPostedAgain)
{
	give(write(0, 4096, 0));
	give(write(0, 2048, 4, 5000));
	EXPECT_EQ(ranges(), "0: 0+4096 imm=0, dropped imm=4");
	EXPECT_TRUE(ring.holds(noise(), block_size));
	EXPECT_EQ(host.counters.drop_no_receive, 1U);
	release(0);
	give(write(0, 4096, 8, 5000));
	EXPECT_EQ(ranges(), "0: 0+4096 lost=1 imm=8");
	EXPECT_TRUE(ring.holds(noise(5000), block_size));
}

TEST_F(Blocks, SendsWrongKeysAndWritesAcrossBlocksTouchNothing)
{
	give(uc(ROCE_SEND_ONLY, psn++, 8));
	give(write(0, 8, 1)[0].with_key(0xbad));
	give(write(4092, 5, 2));
	EXPECT_EQ(ranges(), "dropped imm=1, dropped imm=2");
	EXPECT_TRUE(ring.untouched());
	EXPECT_EQ(host.counters.drop_invalid_request, 1U);
	EXPECT_EQ(host.counters.drop_access_denied, 1U);
	EXPECT_EQ(host.counters.drop_too_long, 1U);
}

TEST_F(Blocks, ReportsOfDroppedWritesLeaveRoomForEveryBlock)
{
	qp->recv_cq->depth = ring_blocks + 1;
	for (int number = 0; number < 3; number++)
		give(write(0, 8, number));
	for (int slot = 1; slot < 4; slot++)
		give(write(slot * block_size, 8, 9));
	EXPECT_EQ(ranges(), "0: 0+8 imm=0, dropped imm=1, 1: 4096+8 lost=1 imm=9, 2: 8192+8 imm=9, "
			    "3: 12288+8 imm=9");
	EXPECT_EQ(events(), "");
}

TEST_F(Blocks, AResetFlushesEachBlockOnceAndForgetsTheRange)
{
	std::multiset<uint64_t> flushed;

	give(write(8192, 1024));
	qp->flush();
	for (const rte_rdma_completion &done : qp->poll())
		flushed.insert(done.status == RTE_RDMA_FLUSHED ? done.user : UINT64_MAX);
	EXPECT_EQ(flushed, (std::multiset<uint64_t>{0, 1, 2, 3}));
	qp->move_to(RTE_RDMA_QP_RESET);
	qp->modify(attr);
	release(2);
	psn = 0;
	give(write(9216, 1024));
	give(write(10240, 8, 1));
	EXPECT_EQ(ranges(), "2: 9216+1032 imm=1");
}

/*
 * A bad path, restarts, a short CQ, and blocks that are released late and in any order. The
 * reference knows nothing of PSNs: each word that is sent names its block, and a free block is
 * zero.
 */
class RingRun : Ring {
public:
	RingRun(uint64_t seed, std::map<std::string, uint32_t> &tally) : random(seed), tally(tally)
	{
		memset(ring.data(), 0, ring.length);
		if (seed % 4 == 0)
			qp->recv_cq->depth = 1;
	}

	void run()
	{
		for (uint32_t number = 1; number < 40 && !testing::Test::HasFailure(); number++) {
			if (random.chance(0.05)) {
				psn += 0x345678;
				next_slot = 0;
			}
			send_block(number, next_slot++ % ring_blocks);
			for (uint32_t slot = 0; slot < ring_blocks; slot++)
				release_perhaps(slot);
		}
	}

private:
	using Words = std::vector<uint32_t>;

	struct Slot {
		Words held; /* Its contents when it completed; empty while it is posted. */
		std::vector<bool> is_reported = std::vector<bool>(block_size / 4);
	};

	Words words_of(uint64_t slot) const
	{
		Words words(block_size / 4);

		memcpy(words.data(), block(slot), block_size);
		return words;
	}

	void send_block(uint32_t number, uint32_t slot)
	{
		const uint32_t piece = random.pick({512U, 2048U, block_size});
		const double loss = random.pick({0.0, 0.0, 0.2, 0.9});
		const bool is_free = slots[slot].held.empty();
		const Words payload(256, number);

		for (uint32_t at = 0; at < block_size; at += piece) {
			const int imm = at + piece == block_size ? (int)number : -1;

			for (Packet &packet : write(slot * block_size + at, piece, imm)) {
				packet.payload = reinterpret_cast<const uint8_t *>(payload.data());
				if (!random.chance(loss))
					give(packet);
				if (random.chance(loss / 4))
					give(packet);
			}
		}
		for (const rte_rdma_completion &done : qp->poll())
			if (done.opcode != RTE_RDMA_OP_RECV_LOST)
				judge(done);
		if (is_free && loss == 0 && qp->recv_cq->depth > 1) {
			EXPECT_EQ(last_whole, number);
		}
		tally["overrun"] += !is_free;
	}

	void judge(const rte_rdma_completion &done)
	{
		Slot &slot = slots[done.user];
		const Words words = words_of(done.user);
		const uint64_t start = done.remote_addr - ring.addr() - done.user * block_size;

		ASSERT_TRUE(slot.held.empty()) << "a block completed while it was not posted";
		ASSERT_LE(start + done.length, block_size);
		std::fill_n(slot.is_reported.begin() + start / 4, done.length / 4, true);
		if ((done.flags & RTE_RDMA_COMPLETION_F_MORE) != 0) {
			tally["more"]++;
			return;
		}
		for (size_t i = 0; i < words.size(); i++)
			ASSERT_EQ(slot.is_reported[i], words[i] != 0) << "word " << i;
		const bool has_imm = (done.flags & RTE_RDMA_COMPLETION_F_IMM) != 0;

		for (size_t i = start / 4; i < (start + done.length) / 4; i++)
			ASSERT_EQ(words[i], has_imm ? done.imm : words[start / 4]);
		if (has_imm && done.length == block_size)
			last_whole = done.imm;
		tally[!has_imm ? "unfinished" : done.length == block_size ? "whole" : "damaged"]++;
		slot.held = words;
	}

	void release_perhaps(uint32_t slot)
	{
		if (slots[slot].held.empty() || !random.chance(0.3))
			return;
		EXPECT_TRUE(words_of(slot) == slots[slot].held) << "a held block changed";
		slots[slot] = {};
		memset(block(slot), 0, block_size);
		release(slot);
	}

	Random random;
	std::map<std::string, uint32_t> &tally;
	Slot slots[ring_blocks];
	uint32_t next_slot = 0;
	uint32_t last_whole = 0;
};

TEST(SeededBlocks, RangesAreExactlyTheBytesThatLanded)
{
	std::map<std::string, uint32_t> tally;

	for (uint64_t seed = 1; seed <= 300 && !HasFailure(); seed++) {
		SCOPED_TRACE("seed " + std::to_string(seed));
		RingRun(seed, tally).run();
	}
	for (const char *outcome : {"whole", "damaged", "unfinished", "more", "overrun"})
		EXPECT_GT(tally[outcome], 100U) << outcome;
}

} // namespace
