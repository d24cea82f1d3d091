/* SPDX-License-Identifier: BSD-3-Clause */

/* UC and UD, packet by packet. The MTU is 1024. */

#include <gtest/gtest.h>

#include "../wire/codec.h"
#include "sim/script.h"

using namespace sim;

namespace {

class Uc : public testing::Test, public Script {
protected:
	void SetUp() override
	{
		conf.type = RTE_RDMA_QP_UC;
		start();
		target.expose(host.keys);
		qp->post(first.receive(1));
		qp->post(second.receive(2));
	}

	std::string losses() const
	{
		return std::to_string(qp->lost_packets) + " packets, " +
		       std::to_string(qp->lost_messages) + " messages";
	}

	Buffer first{3000}, second{3000}, target{3000};
};

TEST_F(Uc, CompletesARequestWhenItsLastPacketLeaves)
{
	qp->post(target.request(RTE_RDMA_OP_WRITE, 7));
	EXPECT_EQ(turn({}, 2), "write_first 0 1024B, write_middle 1 1024B");
	EXPECT_EQ(completions(), "");
	EXPECT_EQ(output(), "write_last 2 952B");
	EXPECT_EQ(sent[0].header.opcode, 0x28);
	EXPECT_EQ(completions(), "write 7 3000B");
	EXPECT_EQ(roce_qp_deadline(qp), ROCE_NEVER);
}

TEST_F(Uc, ABadLocalKeyFailsTheQp)
{
	rte_rdma_send_wr wr = target.request(RTE_RDMA_OP_SEND, 7);

	wr.lkey = 0xbad;
	EXPECT_EQ(post(wr), "");
	EXPECT_EQ(completions(), "send 7 local_protection, recv 1 flushed, recv 2 flushed");
}

TEST_F(Uc, AGapCostsItsMessageAndLeavesTheReceiveForTheNext)
{
	EXPECT_EQ(give({uc(ROCE_SEND_FIRST, 0, 1024, 5000), uc(ROCE_SEND_MIDDLE, 2, 1024),
			uc(ROCE_SEND_LAST, 3, 8), uc(ROCE_SEND_FIRST, 4, 1024),
			uc(ROCE_SEND_LAST, 5, 8, 1024), uc(ROCE_SEND_ONLY, 6, 8)}),
		  "");
	EXPECT_EQ(completions(), "recv 1 1032B lost=1, recv 2 8B");
	EXPECT_TRUE(first.holds(noise(), 1032));
	EXPECT_EQ(losses(), "1 packets, 1 messages");
	EXPECT_EQ(counted(), "uc_lost_packets=1, uc_lost_messages=1, drop_out_of_sequence=2");
}

TEST_F(Uc, CountsARunOfMissingPacketsAsOneMessage)
{
	give(uc(ROCE_SEND_ONLY, 5, 8));
	EXPECT_EQ(losses(), "5 packets, 1 messages");
	give({uc(ROCE_SEND_FIRST, 6, 1024), uc(ROCE_SEND_ONLY, 9, 8)});
	EXPECT_EQ(losses(), "7 packets, 2 messages");
	EXPECT_EQ(completions(), "recv 1 8B lost=5, recv 2 8B lost=2");
}

TEST_F(Uc, TwoGapsInOneMessageCostOne)
{
	give({uc(ROCE_SEND_MIDDLE, 1, 1024), uc(ROCE_SEND_LAST, 3, 8)});
	EXPECT_EQ(losses(), "2 packets, 1 messages");
}

TEST_F(Uc, ALatePacketDoesNotMakeThoseAfterItCountAsLost)
{
	give({uc(ROCE_SEND_FIRST, 0, 1024), uc(ROCE_SEND_LAST, 2, 8), uc(ROCE_SEND_ONLY, 3, 8),
	      uc(ROCE_SEND_MIDDLE, 1, 1024), uc(ROCE_SEND_ONLY, 4, 9)});
	EXPECT_EQ(completions(), "recv 1 8B lost=1, recv 2 9B lost=1");
	EXPECT_EQ(losses(), "1 packets, 1 messages");
}

TEST_F(Uc, ALatePacketInMidMessageCostsThatMessageOnce)
{
	give({uc(ROCE_SEND_FIRST, 0, 1024), uc(ROCE_SEND_LAST, -1, 8),
	      uc(ROCE_SEND_MIDDLE, 1, 1024), uc(ROCE_SEND_LAST, 2, 8)});
	EXPECT_EQ(completions(), "");
	EXPECT_EQ(losses(), "0 packets, 1 messages");
}

TEST_F(Uc, HearsASenderThatStartsAgain)
{
	give({uc(ROCE_SEND_FIRST, 0, 1024), uc(ROCE_SEND_FIRST, -100, 1024),
	      uc(ROCE_SEND_LAST, -99, 8, 1024)});
	EXPECT_EQ(completions(), "recv 1 1032B lost=1");
	EXPECT_EQ(losses(), "0 packets, 1 messages");
}

TEST_F(Uc, ALateJoinOrAJumpIsAGapOfUnknownSize)
{
	give(uc(ROCE_SEND_ONLY, 5000, 8));
	give(uc(ROCE_SEND_ONLY, 0x123456, 9));
	EXPECT_EQ(completions(), "recv 1 8B lost=1, recv 2 9B lost=1");
	EXPECT_EQ(counted(), "uc_sequence_jumps=2");
}

TEST_F(Uc, ARepeatedMessageCompletesOnce)
{
	const Packet write = uc(ROCE_WRITE_ONLY_IMM, 0, 8).to(target, 8).with_imm(7);

	give({write, write});
	wait(49 * ms);
	give(write);
	EXPECT_EQ(completions(), "recv_write 1 8B imm=7");
	EXPECT_EQ(counted(), "rx_duplicates=2, drop_out_of_sequence=2");
}

TEST_F(Uc, ALateWriteLeavesNewerDataAlone)
{
	const Packet older = uc(ROCE_WRITE_ONLY, 0, 8, 100).to(target, 8);

	give({older, uc(ROCE_WRITE_ONLY, 1, 8).to(target, 8), older});
	EXPECT_TRUE(target.holds(noise(), 8));
}

TEST_F(Uc, ASenderThatRestartsWithOtherDataIsHeardAtOnce)
{
	for (int psn = 0; psn < 1000; psn++)
		give(uc(ROCE_WRITE_ONLY, psn, 8).to(target, 8));
	give({uc(ROCE_SEND_ONLY, 1, 8), uc(ROCE_SEND_ONLY, 2, 9)});
	EXPECT_EQ(completions(), "recv 1 8B lost=1, recv 2 9B");
}

TEST_F(Uc, ASenderThatKeepsRestartingWithTheSameDataIsHeardWithin100Ms)
{
	for (int i = 0; i <= 100; i++) {
		give(uc(ROCE_SEND_ONLY, 0, 8));
		wait(1 * ms);
	}
	EXPECT_EQ(completions(), "recv 1 8B, recv 2 8B lost=1");
}

TEST_F(Uc, ARestartThatCatchesUpSplicesNoMessage)
{
	give({uc(ROCE_SEND_FIRST, 0, 1024), uc(ROCE_SEND_FIRST, 0, 1024), uc(ROCE_SEND_LAST, 1, 8),
	      uc(ROCE_SEND_ONLY, 2, 9)});
	EXPECT_EQ(completions(), "recv 1 9B lost=1");
}

TEST_F(Uc, AResetForgetsTheSender)
{
	rte_rdma_qp_attr reset = attr;

	give({uc(ROCE_SEND_ONLY, 0, 8), uc(ROCE_SEND_ONLY, 1, 8), uc(ROCE_SEND_ONLY, 5, 8)});
	completions();
	reset.state = RTE_RDMA_QP_RESET;
	qp->modify(reset);
	attr.recv_psn += 4;
	qp->modify(attr);
	qp->post(first.receive(3));
	give(uc(ROCE_SEND_ONLY, -2, 8));
	EXPECT_EQ(completions(), "recv 3 8B lost=1");
}

TEST_F(Uc, WhatThePeerGetsWrongCostsOneMessage)
{
	const std::vector<std::vector<Packet>> messages = {
		{uc(ROCE_SEND_LAST, 0, 8)},
		{uc(ROCE_SEND_FIRST, 1, 1024), uc(ROCE_WRITE_LAST, 2, 8)},
		{uc(ROCE_SEND_FIRST, 3, 512), uc(ROCE_SEND_LAST, 4, 8)},
		{uc(ROCE_WRITE_FIRST, 5, 1024).to(target, 1032).with_key(0xbad),
		 uc(ROCE_WRITE_LAST, 6, 8)},
		{uc(ROCE_SEND_FIRST, 7, 1024), uc(ROCE_SEND_MIDDLE, 8, 1024),
		 uc(ROCE_SEND_LAST, 9, 953)},
	};

	for (const std::vector<Packet> &message : messages)
		EXPECT_EQ(give(message), "");
	give(uc(ROCE_SEND_ONLY, 10, 8));
	EXPECT_EQ(completions(), "recv 1 8B lost=1");
	EXPECT_EQ(counted(), "mtu_mismatches=1, uc_lost_messages=5, drop_out_of_sequence=2, "
			     "drop_invalid_request=3, drop_access_denied=1, drop_too_long=1");
	EXPECT_EQ(events(), "");
	EXPECT_TRUE(target.untouched() && first.guards_intact());
}

TEST_F(Uc, AMessageWithNoReceiveIsLost)
{
	EXPECT_EQ(give({uc(ROCE_SEND_ONLY, 0, 8), uc(ROCE_SEND_ONLY, 1, 8),
			uc(ROCE_SEND_ONLY, 2, 8)}),
		  "");
	EXPECT_EQ(counted(), "uc_lost_messages=1, drop_no_receive=1");
	completions();
	qp->post(first.receive(3));
	give(uc(ROCE_SEND_ONLY, 3, 8));
	EXPECT_EQ(completions(), "recv 3 8B lost=1");
}

TEST_F(Uc, DropsReadsAndPacketsOfRc)
{
	Bytes read = frame_of(read_request(0, target, 8));

	read[ipv4_bth_at] |= ROCE_UC;
	fix_icrc(read);
	EXPECT_EQ(give_frame(read), "");
	EXPECT_EQ(give({read_request(0, target, 8), ack(0)}), "");
	EXPECT_EQ(counted(), "drop_bad_opcode=3");
}

class Ud : public testing::Test, public Script {
protected:
	void SetUp() override
	{
		conf.type = RTE_RDMA_QP_UD;
		start();
	}

	rte_rdma_send_wr datagram_to(rte_rdma_addr &dest, uint32_t qkey)
	{
		rte_rdma_send_wr wr = buffer.request(RTE_RDMA_OP_SEND, 1);

		wr.ah = handle_of(dest);
		wr.remote_qp_num = 0x123456;
		wr.remote_qkey = qkey;
		return wr;
	}

	Buffer buffer{100};
};

TEST_F(Ud, SendsTheRequestsQkeyOrItsOwn)
{
	EXPECT_EQ(post(datagram_to(peer, 0x11223344)), "send_only 0 100B");
	EXPECT_EQ(sent[0].header.qkey, 0x11223344U);
	EXPECT_EQ(sent[0].header.dest_qp_num, 0x123456U);
	EXPECT_EQ(sent[0].header.source_qp_num, qp->qp_num);
	EXPECT_EQ(post(datagram_to(peer, 0x80000000)), "send_only 1 100B");
	EXPECT_EQ(sent[0].header.qkey, attr.qkey);
}

TEST_F(Ud, EachTurnHasOneDestination)
{
	rte_rdma_addr other = address("192.0.2.9");

	for (rte_rdma_addr *dest : {&peer, &peer, &other, &peer})
		qp->post(datagram_to(*dest, 1));
	EXPECT_EQ(turn({}, 8), "send_only 0 100B, send_only 1 100B");
	EXPECT_EQ(turn({}, 8), "send_only 2 100B");
	EXPECT_EQ(sent[0].dest.bytes[15], 9);
	EXPECT_EQ(turn({}, 8), "send_only 3 100B");
}

TEST_F(Ud, PutsTheIpHeaderAtTheEndOfTheFirstFortyBytes)
{
	for (const size_t header_size : {20, 40}) {
		Buffer pieces({7, 30, 11});

		if (header_size == 40) {
			peer = address("2001:db8::1");
			host.address = address("2001:db8::2");
		}

		const Bytes frame = frame_of(datagram(8));
		Bytes expected(40 - header_size);

		expected.insert(expected.end(), &frame[ip_at], &frame[ip_at + header_size]);
		expected.insert(expected.end(), noise(), noise(8));
		qp->post(pieces.receive(1));
		give_frame(frame);
		ASSERT_EQ(completions(), "recv 1 48B");
		EXPECT_EQ(polled[0].flags, RTE_RDMA_COMPLETION_F_GRH);
		EXPECT_EQ(polled[0].source_qp_num, peer_qp_num);
		EXPECT_TRUE(pieces.holds(expected.data(), 48));
	}
}

TEST_F(Ud, DropsWhatItCannotTakeAndKeepsTheReceive)
{
	give(datagram(8));
	qp->post(buffer.receive(1));
	EXPECT_EQ(give({datagram(8, 0xbad), datagram(61), datagram(1025)}), "");
	EXPECT_EQ(counted(), "mtu_mismatches=1, drop_bad_qkey=1, drop_invalid_request=1, "
			     "drop_no_receive=1, drop_too_long=1");
	EXPECT_TRUE(buffer.untouched());
	give(datagram(60));
	EXPECT_EQ(completions(), "recv 1 100B");
}

TEST_F(Ud, AReceiveWithABadKeyFailsTheQp)
{
	buffer.expose(host.keys, 0);
	qp->post(buffer.receive(1));
	EXPECT_EQ(give(datagram(8)), "");
	EXPECT_EQ(completions(), "recv 1 local_protection");
	EXPECT_EQ(events(), "fatal local_protection");
}

} // namespace
