/* SPDX-License-Identifier: BSD-3-Clause */

/* An RC responder's exact answers to legal and illegal requests. The MTU is 1024. */

#include <cstring>

#include <gtest/gtest.h>

#include "../wire/codec.h"
#include "sim/script.h"

using namespace sim;

namespace {

class RcResponder : public testing::Test, public Script {
protected:
	void SetUp() override
	{
		target.expose(host.keys);
		source.fill(noise()).expose(host.keys);
		word.fill(Bytes(8).data()).expose(host.keys);
		start();
	}

	/* With attr as it is now, and nothing left of the last QP. */
	void restart()
	{
		host.destroy(*qp);
		events();
		counted();
		start();
	}

	uint64_t word_value() const
	{
		uint64_t value;

		memcpy(&value, word.data(), sizeof(value));
		return value;
	}

	Buffer target{4096}, source{4096}, word{8}, buffer{4096};
};

TEST_F(RcResponder, AcknowledgesAtTheEndOfAMessageOrWhenAsked)
{
	qp->post(buffer.receive(1));
	EXPECT_EQ(give(Packet(ROCE_SEND_FIRST, 0, 1024)), "");
	EXPECT_EQ(give(Packet(ROCE_SEND_MIDDLE, 1, 1024, 1024).asking_ack()), "ack 1 msn=0");
	EXPECT_EQ(completions(), "");
	EXPECT_EQ(give(Packet(ROCE_SEND_LAST_IMM, 2, 5, 2048).with_imm(9)), "ack 2 msn=1");
	EXPECT_EQ(sent[0].header.dest_qp_num, peer_qp_num);
	EXPECT_EQ(sent[0].header.syndrome, 0x1f);
	EXPECT_EQ(completions(), "recv 1 2053B imm=9");
	EXPECT_TRUE(buffer.holds(noise(), 2053));
}

TEST_F(RcResponder, CoalescesTheAcksOfABurst)
{
	std::vector<Packet> burst;

	burst.reserve(5);
	for (int i = 0; i < 5; i++)
		burst.push_back(Packet(ROCE_WRITE_ONLY, i, 8, 8 * i).to(target, 8, 8 * i));
	EXPECT_EQ(give(burst), "ack 4 msn=5");
	EXPECT_TRUE(target.holds(noise(), 40));
	EXPECT_EQ(completions(), "");
	EXPECT_EQ(counted(), "tx_acks=1");
}

TEST_F(RcResponder, WriteWithImmediateUsesAReceiveButNotItsBuffer)
{
	qp->post(buffer.receive(1));
	EXPECT_EQ(give({Packet(ROCE_WRITE_FIRST, 0, 1024).to(target, 1030),
			Packet(ROCE_WRITE_LAST_IMM, 1, 6, 1024).with_imm(7).soliciting()}),
		  "ack 1 msn=1");
	EXPECT_EQ(completions(), "recv_write 1 1030B imm=7 solicited");
	EXPECT_TRUE(target.holds(noise(), 1030));
	EXPECT_TRUE(buffer.untouched());
}

TEST_F(RcResponder, EmptyWritesAndReadsNeedNoKey)
{
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 0)), "ack 0 msn=1");
	EXPECT_EQ(give(Packet(ROCE_READ_REQUEST, 1)), "response_only 1 0B");
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 2).with_key(0xbad)), "ack 2 msn=3");
}

TEST_F(RcResponder, AnswersAnEmptyWriteWhateverTheQpAllows)
{
	attr.access = 0;
	restart();
	EXPECT_EQ(give({Packet(ROCE_WRITE_ONLY, 0), Packet(ROCE_WRITE_ONLY, 1).with_key(0xbad)}),
		  "ack 1 msn=2");
	EXPECT_EQ(counted(), "tx_acks=1");
	EXPECT_EQ(completions() + events(), "");
}

TEST_F(RcResponder, AnswersInPsnOrder)
{
	EXPECT_EQ(give({Packet(ROCE_WRITE_ONLY, 0), read_request(1, source, 2049),
			fetch_add(4, word, 5), Packet(ROCE_WRITE_ONLY, 5)}),
		  "response_first 1 1024B, response_middle 2 1024B, response_last 3 1B, "
		  "atomic_ack 4 was=0, ack 5 msn=4");
	EXPECT_EQ(sent_payload(), noise_bytes(2049));
	EXPECT_EQ(sent[2].header.msn, 2U);
	EXPECT_EQ(sent[3].header.msn, 3U);
}

TEST_F(RcResponder, AResponseStandsForTheAckBeforeIt)
{
	EXPECT_EQ(give({Packet(ROCE_WRITE_ONLY, 0), read_request(1, source, 1)}),
		  "response_only 1 1B");
}

TEST_F(RcResponder, ReportsAGapOnceWhenAMomentHasPassed)
{
	EXPECT_EQ(give({Packet(ROCE_WRITE_ONLY, 0), Packet(ROCE_WRITE_ONLY, 2, 8).to(target, 8)}),
		  "ack 0 msn=1");
	EXPECT_EQ(wait(reorder_wait_ns - 1), "");
	EXPECT_EQ(wait(1), "nak_sequence 1 msn=1");
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 3).asking_ack()), "");
	EXPECT_EQ(wait(1 * ms), "");
	EXPECT_TRUE(target.untouched());
	EXPECT_EQ(counted(), "rx_early=1, tx_acks=1, tx_sequence_naks=1, drop_out_of_sequence=2");
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 1)), "ack 1 msn=2");
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 3)), "");
	EXPECT_EQ(wait(reorder_wait_ns), "nak_sequence 2 msn=2");
	EXPECT_TRUE(host.holds_nothing());
}

TEST_F(RcResponder, WithNoStashReportsAGapAtOnceUnlessItsPacketComesMeanwhile)
{
	host.resize_stash(0);
	EXPECT_EQ(give({Packet(ROCE_WRITE_ONLY, 1), Packet(ROCE_WRITE_ONLY, 0)}), "ack 0 msn=1");
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 2)), "nak_sequence 1 msn=1");
}

TEST_F(RcResponder, SplitsThePsnSpaceInHalf)
{
	give(Packet(ROCE_WRITE_ONLY, 0));
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 1 - (1 << 23))), "ack 0 msn=1");
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 1 << 23)), "nak_sequence 1 msn=1");
}

TEST_F(RcResponder, AcknowledgesADuplicateWithoutCarryingItOut)
{
	qp->post(buffer.receive(1));
	qp->post(target.receive(2));
	give({Packet(ROCE_SEND_ONLY, 0, 8), Packet(ROCE_WRITE_ONLY, 1)});
	counted();
	EXPECT_EQ(give({Packet(ROCE_SEND_ONLY, 0, 8), Packet(ROCE_WRITE_ONLY, 1, 8).to(target, 8)}),
		  "ack 1 msn=2");
	EXPECT_EQ(give(Packet(ROCE_SEND_MIDDLE, 0, 1024)), "");
	EXPECT_EQ(give(Packet(ROCE_SEND_MIDDLE, 0, 1024).asking_ack()), "ack 1 msn=2");
	EXPECT_EQ(completions(), "recv 1 8B");
	EXPECT_TRUE(target.untouched());
	EXPECT_EQ(counted(), "rx_duplicates=4, tx_acks=2");
}

/* Linux would take it as the end of the read, with no data. */
TEST_F(RcResponder, NeverPutsTheLastReadsPsnInAPlainAck)
{
	give({Packet(ROCE_WRITE_ONLY, 0), read_request(1, source, 8), fetch_add(2, word, 1)});
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 0)), "ack 0 msn=3");
}

TEST_F(RcResponder, ResumesAReadWhereItIsAsked)
{
	give(read_request(0, source, 4000));
	EXPECT_EQ(give(read_request(2, source, 1952, 2048)),
		  "response_first 2 1024B, response_last 3 928B");
	EXPECT_EQ(sent_payload(), noise_bytes(1952, 2048));
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 4)), "ack 4 msn=2");
}

TEST_F(RcResponder, ARepeatedReadWithdrawsTheResponsesFromThereOn)
{
	EXPECT_EQ(turn({read_request(0, source, 2048), read_request(2, source, 2048),
			read_request(4, source, 8)},
		       1),
		  "response_first 0 1024B");
	EXPECT_EQ(give(read_request(2, source, 2048)),
		  "response_last 1 1024B, response_first 2 1024B, response_last 3 1024B");
}

TEST_F(RcResponder, DropsARepeatedReadThatReachesPastTheLastRequest)
{
	give(read_request(0, source, 1024));
	EXPECT_EQ(give(read_request(0, source, 1025)), "");
	EXPECT_EQ(counted(), "rx_duplicates=1, drop_invalid_request=1");
}

TEST_F(RcResponder, DropsARepeatedReadWhenThereWasNoFirst)
{
	EXPECT_EQ(give(read_request(-100, source, 8)), "");
	EXPECT_EQ(counted(), "rx_duplicates=1, drop_invalid_request=1");
}

TEST_F(RcResponder, ChecksTheKeyOfARepeatedRead)
{
	give(read_request(0, source, 8));
	host.keys.revoke(source.key);
	/* Only a requester that still lacks the response heeds this, and it must not wait. */
	EXPECT_EQ(give(read_request(0, source, 8)), "nak_access 0 msn=1");
	EXPECT_EQ(counted(), "rx_duplicates=1, drop_stale_read=1");
	EXPECT_EQ(events(), "");
	/* The network may have made the duplicate, so the connection goes on. */
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 1)), "ack 1 msn=2");
}

TEST_F(RcResponder, CompareSwapStoresOnlyOnAMatch)
{
	EXPECT_EQ(give(Packet(ROCE_COMPARE_SWAP, 0).to(word, 0).with_operands(7, 0)),
		  "atomic_ack 0 was=0");
	EXPECT_EQ(give(Packet(ROCE_COMPARE_SWAP, 1).to(word, 0).with_operands(9, 8)),
		  "atomic_ack 1 was=7");
	EXPECT_EQ(word_value(), 7U);
}

TEST_F(RcResponder, RemembersTheLastSixteenAtomicsAndRunsNoneTwice)
{
	for (int i = 0; i < 17; i++)
		give(fetch_add(i, word, 10));
	for (int i = 1; i < 17; i++)
		EXPECT_EQ(give(fetch_add(i, word, 10)),
			  "atomic_ack " + std::to_string(i) + " was=" + std::to_string(10 * i));
	counted();
	EXPECT_EQ(give(fetch_add(0, word, 10)), "");
	EXPECT_EQ(counted(), "rx_duplicates=1, drop_invalid_request=1");
	EXPECT_EQ(word_value(), 170U);
}

TEST_F(RcResponder, RefusesMoreReadsThanItsDepth)
{
	attr.max_dest_rd_atomic = 2;
	restart();
	EXPECT_EQ(give({read_request(0, source, 1), read_request(1, source, 2),
			fetch_add(2, word, 1)}),
		  "response_only 0 1B, response_only 1 2B, nak_invalid 2 msn=2");
	EXPECT_EQ(word_value(), 0U);

	attr.max_dest_rd_atomic = 0;
	restart();
	EXPECT_EQ(give(read_request(0, source, 1)), "nak_invalid 0 msn=0");
}

TEST_F(RcResponder, ADuplicateDoesNotUseUpTheReadDepth)
{
	attr.max_dest_rd_atomic = 1;
	restart();
	give(read_request(0, source, 1));
	EXPECT_EQ(give({read_request(0, source, 1), read_request(1, source, 2)}),
		  "response_only 1 2B");
}

TEST_F(RcResponder, SendsOneRnrNakUntilThePacketComesAgain)
{
	EXPECT_EQ(give({Packet(ROCE_SEND_FIRST, 0, 1024), Packet(ROCE_SEND_LAST, 1, 1, 1024)}),
		  "nak_rnr 0 msn=0");
	EXPECT_EQ(sent[0].header.syndrome, 0x20 | 12); /* 0.64 ms */
	EXPECT_EQ(counted(), "tx_rnr_naks=1, drop_out_of_sequence=1, drop_no_receive=1");
	EXPECT_EQ(give(Packet(ROCE_SEND_FIRST, 0, 1024)), "nak_rnr 0 msn=0");
	qp->post(buffer.receive(1));
	EXPECT_EQ(give({Packet(ROCE_SEND_FIRST, 0, 1024), Packet(ROCE_SEND_LAST, 1, 1, 1024)}),
		  "ack 1 msn=1");
	EXPECT_TRUE(buffer.holds(noise(), 1025));
}

TEST_F(RcResponder, HoldsBackTheLastPacketOfAWriteThatFindsNoReceive)
{
	const Packet last(ROCE_WRITE_LAST_IMM, 1, 6, 1024);

	EXPECT_EQ(give({Packet(ROCE_WRITE_FIRST, 0, 1024).to(target, 1030), last}),
		  "nak_rnr 1 msn=0");
	EXPECT_TRUE(target.holds(noise(), 1024));
	qp->post(buffer.receive(1));
	EXPECT_EQ(give(last), "ack 1 msn=1");
	EXPECT_TRUE(target.holds(noise(), 1030));
}

TEST_F(RcResponder, RefusesEveryOpcodeOutOfSequence)
{
	enum Open {
		nothing,
		send,
		write
	};

	for (const Open open : {nothing, send, write}) {
		for (uint8_t opcode = 0; opcode <= ROCE_FETCH_ADD; opcode++) {
			if (opcode > ROCE_READ_REQUEST && opcode < ROCE_COMPARE_SWAP)
				continue;
			const Open continues = opcode >= 1 && opcode <= 3 ? send :
					       opcode >= 7 && opcode <= 9 ? write :
									    nothing;
			const bool has_more = opcode <= 1 || opcode == 6 || opcode == 7;
			const uint32_t total = has_more ? 3072 : open == write ? 2048 : 1024;
			const int psn = open == nothing ? 0 : 1;

			SCOPED_TRACE(testing::Message()
				     << "open " << open << " opcode " << +opcode);
			restart();
			qp->post(buffer.receive(1));
			if (open != nothing)
				give(Packet(open == send ? ROCE_SEND_FIRST : ROCE_WRITE_FIRST, 0,
					    1024)
					     .to(target, total));

			const std::string answer =
				give(Packet(opcode, psn, opcode < ROCE_READ_REQUEST ? 1024 : 0)
					     .to(target, total));

			if (continues == open) {
				EXPECT_EQ(answer.find("nak"), std::string::npos) << answer;
				EXPECT_EQ(events(), "");
			} else {
				EXPECT_EQ(answer, "nak_invalid " + std::to_string(psn) + " msn=0");
				EXPECT_EQ(events(), "fatal remote_invalid");
				EXPECT_EQ(completions(), "recv 1 flushed");
			}
		}
	}
}

TEST_F(RcResponder, RefusesMalformedRequests)
{
	const std::vector<std::pair<const char *, Packet>> cases = {
		{"short first", Packet(ROCE_SEND_FIRST, 0, 1020)},
		{"empty first", Packet(ROCE_SEND_FIRST, 0, 0)},
		{"above any MTU", Packet(ROCE_SEND_ONLY, 0, 4100)},
		{"payload below the length", Packet(ROCE_WRITE_ONLY, 0, 8).to(target, 9)},
		{"payload above the length", Packet(ROCE_WRITE_ONLY, 0, 9).to(target, 8)},
		{"payload and no length", Packet(ROCE_WRITE_ONLY, 0, 8).to(target, 0)},
		{"first above the length", Packet(ROCE_WRITE_FIRST, 0, 1024).to(target, 1023)},
		{"first that leaves nothing", Packet(ROCE_WRITE_FIRST, 0, 1024).to(target, 1024)},
		{"write above 2 GiB", Packet(ROCE_WRITE_FIRST, 0, 1024).to(target, 0x80000001)},
		{"read above 2 GiB", read_request(0, source, 0x80000001)},
		{"misaligned atomic", Packet(ROCE_FETCH_ADD, 0).to(target, 0, 4).with_operands(1)},
		{"atomic across pieces",
		 fetch_add(0, target, 1).with_key(host.keys.add(target.data(), 8, all_rights, 4))},
	};

	for (const auto &[name, packet] : cases) {
		SCOPED_TRACE(name);
		restart();
		qp->post(buffer.receive(1));
		EXPECT_EQ(give(packet), "nak_invalid 0 msn=0");
		EXPECT_EQ(counted(), "tx_fatal_naks=1, drop_invalid_request=1");
		EXPECT_TRUE(target.untouched() && buffer.untouched());
	}
}

TEST_F(RcResponder, RefusesALastPacketOfTheWrongLength)
{
	for (const uint32_t length : {0, 5, 7}) {
		restart();
		EXPECT_EQ(give({Packet(ROCE_WRITE_FIRST, 0, 1024).to(target, 1030),
				Packet(ROCE_WRITE_LAST, 1, length)}),
			  "nak_invalid 1 msn=0");
		EXPECT_TRUE(target.holds(noise(), 1024));
	}
	restart();
	qp->post(buffer.receive(1));
	EXPECT_EQ(give({Packet(ROCE_SEND_FIRST, 0, 1024), Packet(ROCE_SEND_LAST, 1, 0)}),
		  "nak_invalid 1 msn=0");
}

TEST_F(RcResponder, RefusesAnUnknownOpcodeOnlyInSequence)
{
	const auto reserved = [&](int psn) {
		Bytes frame = frame_of(Packet(ROCE_SEND_ONLY, psn));

		frame[ipv4_bth_at] = 0x1f;
		fix_icrc(frame);
		return frame;
	};

	EXPECT_EQ(give_frame(reserved(-1)), "");
	EXPECT_EQ(give_frame(reserved(1)), "");
	EXPECT_EQ(wait(reorder_wait_ns), "nak_sequence 0 msn=0");
	EXPECT_EQ(give_frame(reserved(0)), "nak_invalid 0 msn=0");
}

TEST_F(RcResponder, DropsPacketsOfOtherServices)
{
	qp->post(buffer.receive(1));
	EXPECT_EQ(give({uc(ROCE_SEND_ONLY, 0, 8), datagram(8)}), "");
	EXPECT_EQ(counted(), "drop_bad_opcode=2");
	EXPECT_TRUE(buffer.untouched());
}

TEST_F(RcResponder, DeniesWhatTheKeyDoesNotAllow)
{
	const auto without = [&](uint32_t right) {
		return host.keys.add(target.data(), target.length, all_rights & ~right);
	};
	const Packet write = Packet(ROCE_WRITE_ONLY, 0, 8).to(target, 8);
	const std::vector<std::pair<const char *, Packet>> cases = {
		{"write, wrong key", Packet(write).with_key(0xbad)},
		{"write, no right", Packet(write).with_key(without(RTE_RDMA_ACCESS_REMOTE_WRITE))},
		{"write past the end", Packet(write).to(target, 8, 4089)},
		{"write that will end outside", Packet(ROCE_WRITE_FIRST, 0, 1024).to(target, 4097)},
		{"read, wrong key", read_request(0, target, 8).with_key(0)},
		{"read, no right",
		 read_request(0, target, 8).with_key(without(RTE_RDMA_ACCESS_REMOTE_READ))},
		{"read that will end outside", read_request(0, target, 4097)},
		{"atomic, no right",
		 fetch_add(0, target, 1).with_key(without(RTE_RDMA_ACCESS_REMOTE_ATOMIC))},
		{"atomic that ends outside",
		 fetch_add(0, target, 1).with_key(host.keys.add(target.data(), 7, all_rights))},
	};

	for (const auto &[name, packet] : cases) {
		SCOPED_TRACE(name);
		restart();
		EXPECT_EQ(give(packet), "nak_access 0 msn=0");
		EXPECT_EQ(events(), "fatal remote_access");
		EXPECT_EQ(counted(), "tx_fatal_naks=1, drop_access_denied=1");
		EXPECT_TRUE(target.untouched());
	}
}

TEST_F(RcResponder, DeniesWhatTheQpDoesNotAllow)
{
	const std::vector<std::pair<uint32_t, Packet>> cases = {
		{RTE_RDMA_ACCESS_REMOTE_WRITE, Packet(ROCE_WRITE_ONLY, 0, 8).to(target, 8)},
		{RTE_RDMA_ACCESS_REMOTE_WRITE, Packet(ROCE_WRITE_ONLY_IMM, 0)},
		{RTE_RDMA_ACCESS_REMOTE_READ, read_request(0, target, 8)},
		{RTE_RDMA_ACCESS_REMOTE_READ, read_request(0, target, 0)},
		{RTE_RDMA_ACCESS_REMOTE_ATOMIC, fetch_add(0, target, 1)},
	};

	for (const auto &[right, packet] : cases) {
		attr.access = default_attr().access & ~right;
		restart();
		EXPECT_EQ(give(packet), "nak_access 0 msn=0") << right;
		EXPECT_TRUE(target.untouched());
	}
}

TEST_F(RcResponder, StopsAWriteWhoseKeyIsRevoked)
{
	give(Packet(ROCE_WRITE_FIRST, 0, 1024).to(target, 3000));
	host.keys.revoke(target.key);
	EXPECT_EQ(give(Packet(ROCE_WRITE_MIDDLE, 1, 1024, 1024)), "nak_access 1 msn=0");
	EXPECT_TRUE(target.holds(noise(), 1024));
}

TEST_F(RcResponder, StopsAReadWhoseKeyIsRevoked)
{
	EXPECT_EQ(turn({read_request(0, source, 3000), read_request(3, target, 8),
			Packet(ROCE_WRITE_ONLY, 4)},
		       1),
		  "response_first 0 1024B");
	host.keys.revoke(source.key);
	EXPECT_EQ(output(), "nak_access 1 msn=1");
	EXPECT_EQ(events(), "fatal remote_access");
}

TEST_F(RcResponder, StopsASendWhoseReceiveLosesItsKey)
{
	buffer.expose(host.keys, RTE_RDMA_ACCESS_LOCAL_WRITE);
	qp->post(buffer.receive(1));
	qp->post(target.receive(2));
	give(Packet(ROCE_SEND_FIRST, 0, 1024));
	host.keys.revoke(buffer.key);
	EXPECT_EQ(give(Packet(ROCE_SEND_LAST, 1, 8)), "nak_operation 1 msn=0");
	EXPECT_EQ(completions(), "recv 1 local_protection, recv 2 flushed");
	EXPECT_TRUE(buffer.holds(noise(), 1024));
}

TEST_F(RcResponder, InvalidatesOnceAndBeforeTheSendCompletes)
{
	const Packet send = Packet(ROCE_SEND_ONLY_INVALIDATE, 0, 8).with_imm(0x4321);
	std::deque<roce_window_step> steps = {ROCE_WINDOW_LATER, ROCE_WINDOW_DONE,
					      ROCE_WINDOW_REFUSED};

	qp->on_invalidate = [&](uint32_t rkey) {
		const roce_window_step step = steps.at(0);

		EXPECT_EQ(rkey, 0x4321U);
		steps.pop_front();
		return step;
	};
	qp->post(buffer.receive(1));
	qp->post(target.receive(2));
	EXPECT_EQ(give(send), "nak_rnr 0 msn=0");
	EXPECT_EQ(give({send, send}), "ack 0 msn=1");
	ASSERT_EQ(completions(), "recv 1 8B");
	EXPECT_EQ(polled[0].flags, RTE_RDMA_COMPLETION_F_INVALIDATED);
	EXPECT_EQ(polled[0].invalidated_rkey, 0x4321U);
	EXPECT_EQ(give(Packet(ROCE_SEND_ONLY_INVALIDATE, 1, 8).with_imm(0x4321)),
		  "nak_access 1 msn=1");
	EXPECT_TRUE(target.untouched());
}

TEST_F(RcResponder, RefusesToReceiveIntoReadOnlyMemory)
{
	buffer.expose(host.keys, 0);
	qp->post(buffer.receive(1));
	EXPECT_EQ(give(Packet(ROCE_SEND_ONLY, 0, 8)), "nak_operation 0 msn=0");
	EXPECT_EQ(counted(), "tx_fatal_naks=1, completion_errors=1, drop_bad_receive=1");
	EXPECT_TRUE(buffer.untouched());
}

TEST_F(RcResponder, RefusesASendOneByteLongerThanItsReceive)
{
	Buffer exact(1030), too_short({1000, 29});

	qp->post(exact.receive(1));
	qp->post(too_short.receive(2));
	qp->post(buffer.receive(3));
	EXPECT_EQ(give({Packet(ROCE_SEND_FIRST, 0, 1024), Packet(ROCE_SEND_LAST, 1, 6, 1024),
			Packet(ROCE_SEND_FIRST, 2, 1024), Packet(ROCE_SEND_LAST, 3, 6, 1024)}),
		  "nak_invalid 3 msn=1");
	EXPECT_EQ(completions(), "recv 1 1030B, recv 2 local_length, recv 3 flushed");
	EXPECT_EQ(events(), "fatal local_length");
	EXPECT_TRUE(exact.holds(noise(), 1030));
	EXPECT_TRUE(too_short.holds(noise(), 1024));
}

TEST_F(RcResponder, PaysWhatItOwesBeforeAFatalNakAndThenIsSilent)
{
	EXPECT_EQ(give({read_request(0, source, 8), read_request(1, source, 8).with_key(0xbad),
			Packet(ROCE_WRITE_ONLY, 1, 8).to(target, 8)}),
		  "response_only 0 8B, nak_access 1 msn=1");
	EXPECT_EQ(give(read_request(0, source, 8)), "");
	EXPECT_EQ(counted(), "tx_fatal_naks=1, drop_qp_state=2, drop_access_denied=1");
	EXPECT_TRUE(target.untouched());
}

TEST_F(RcResponder, SharesEachTurnWithItsOwnRequests)
{
	qp->post(source.request(RTE_RDMA_OP_SEND, 1));
	EXPECT_EQ(turn({read_request(0, source, 4096)}, 4),
		  "response_first 0 1024B, response_middle 1 1024B, "
		  "send_first 0 1024B, send_middle 1 1024B!");
}

} // namespace
