/* SPDX-License-Identifier: BSD-3-Clause */

/* An RC requester's exact packets and completions, whatever the answers. The MTU is 1024. */

#include <cstring>

#include "requester.h"

using namespace sim;

namespace {

TEST_F(RcRequester, CutsMessagesAtEveryMtu)
{
	for (attr.mtu = 256; attr.mtu <= 4096; attr.mtu *= 2) {
		const std::string full = std::to_string(attr.mtu) + "B";

		restart();
		EXPECT_EQ(send(0), "send_only 0 0B!");
		EXPECT_EQ(send(attr.mtu), "send_only 1 " + full + "!");
		EXPECT_EQ(send(attr.mtu + 1), "send_first 2 " + full + ", send_last 3 1B!");
		send(3 * attr.mtu, RTE_RDMA_WR_F_IMM);
		EXPECT_EQ(span(), "4-6");
		EXPECT_EQ(text(sent[1].header, attr.send_psn), "send_middle 5 " + full);
		EXPECT_EQ(text(sent[2].header, attr.send_psn), "send_last_imm 6 " + full + "!");
		EXPECT_EQ(sent_payload(), noise_bytes(3 * attr.mtu));
	}
}

TEST_F(RcRequester, SolicitsOnlyOnTheLastPacketOfWhatUsesAReceive)
{
	const uint16_t solicited = RTE_RDMA_WR_F_SOLICITED;

	send(1025, solicited);
	EXPECT_FALSE(sent[0].header.solicited);
	EXPECT_TRUE(sent[1].header.solicited);
	post(make(RTE_RDMA_OP_WRITE, 8, solicited));
	EXPECT_FALSE(sent[0].header.solicited);
	post(make(RTE_RDMA_OP_WRITE, 8, solicited | RTE_RDMA_WR_F_IMM));
	EXPECT_TRUE(sent[0].header.solicited);
}

TEST_F(RcRequester, PutsTheKeyToInvalidateInTheLastPacket)
{
	for (const auto &[length, opcode] : std::map<uint32_t, int>{{8, 0x17}, {1025, 0x16}}) {
		send(length, RTE_RDMA_WR_F_INVALIDATE);
		EXPECT_EQ(sent.back().header.opcode, opcode);
		EXPECT_EQ(sent.back().header.imm, 0x4321U);
	}
}

TEST_F(RcRequester, OneAckCompletesAllBeforeIt)
{
	rte_rdma_send_wr unsignalled = make(RTE_RDMA_OP_WRITE, 8);

	unsignalled.flags = 0;
	post(unsignalled);
	send(8);
	send(2048);
	send(8);
	EXPECT_EQ(give(ack(2)), "");
	EXPECT_EQ(completions(), "send 2 8B");
	give(ack(4, 0x05)); /* With a credit count, as NICs send. */
	EXPECT_EQ(completions(), "send 3 2048B, send 4 8B");
	EXPECT_EQ(roce_qp_deadline(qp), ROCE_NEVER);
}

TEST_F(RcRequester, IgnoresAnswersToWhatIsNotInFlight)
{
	send(8);
	give(ack(0));
	completions();
	send(8);
	EXPECT_EQ(give({ack(0), ack(0, ROCE_NAK_ACCESS), ack(2), ack(2, ROCE_NAK_SEQUENCE),
			ack(1 + (1 << 23)), Packet(ROCE_READ_RESPONSE_ONLY, 2, 8)}),
		  "");
	EXPECT_EQ(completions(), "");
	EXPECT_EQ(counted(), "drop_stale_response=6");
}

TEST_F(RcRequester, IgnoresReservedSyndromes)
{
	send(8);
	send(8);
	EXPECT_EQ(give({ack(1, 0x40), ack(1, 0x64), ack(1, 0x7f)}), "");
	EXPECT_EQ(completions(), "");
	EXPECT_EQ(counted(), "drop_bad_response=3");
}

TEST_F(RcRequester, GoesBackToASequenceNakOnce)
{
	send(8);
	post(make(RTE_RDMA_OP_WRITE, 3000));
	EXPECT_EQ(give(ack(2, ROCE_NAK_SEQUENCE)), "write_middle 2 1024B, write_last 3 952B!");
	EXPECT_EQ(sent_payload(), noise_bytes(1976, 1024));
	EXPECT_EQ(completions(), "send 1 8B");
	EXPECT_EQ(give(ack(2, ROCE_NAK_SEQUENCE)), "");
	EXPECT_EQ(give(ack(3, ROCE_NAK_SEQUENCE)), "write_last 3 952B!");
	EXPECT_EQ(counted(), "retransmits=3, rx_sequence_naks=3");
	EXPECT_EQ(qp->retransmits, 3U);
}

TEST_F(RcRequester, AFatalNakFailsItsRequestAndFlushesTheRest)
{
	for (const auto &[syndrome, status] :
	     std::map<uint8_t, std::string>{{0x61, "remote_invalid"},
					    {0x62, "remote_access"},
					    {0x63, "remote_operation"}}) {
		restart();
		send(8);

		rte_rdma_send_wr unsignalled = make(RTE_RDMA_OP_SEND, 2048);

		unsignalled.flags = 0;
		post(unsignalled);
		send(8);
		EXPECT_EQ(give(ack(2, syndrome)), "");
		EXPECT_EQ(completions(), "send 1 8B, send 2 " + status + ", send 3 flushed");
		EXPECT_EQ(events(), "fatal " + status);
		EXPECT_EQ(counted(), "rx_fatal_naks=1, completion_errors=1");
		EXPECT_EQ(roce_qp_deadline(qp), ROCE_NEVER);
	}
}

TEST_F(RcRequester, ResendsAtEachTimeoutUntilItsRetriesAreUsed)
{
	for (const uint8_t retry_count : {0, 1, 7}) {
		attr.retry_count = retry_count;
		restart();
		send(8);
		send(9);
		for (int i = 0; i < retry_count; i++) {
			EXPECT_EQ(wait(timeout_ns - 1), "");
			EXPECT_EQ(wait(1), "send_only 0 8B!, send_only 1 9B!");
		}
		EXPECT_EQ(wait(timeout_ns), "");
		EXPECT_EQ(completions(), "send 1 retry_exceeded, send 2 flushed");
		EXPECT_EQ(host.counters.timeouts, retry_count + 1U);
	}
}

TEST_F(RcRequester, ProgressRestartsTheTimerAndRestoresTheRetries)
{
	attr.retry_count = 1;
	restart();
	send(2048);
	EXPECT_EQ(wait(timeout_ns), "send_first 0 1024B, send_last 1 1024B!");
	wait(timeout_ns / 2);
	give(ack(0));
	EXPECT_EQ(qp->requester.timeout_at_ns, now_ns + timeout_ns);
	EXPECT_EQ(wait(timeout_ns), "send_last 1 1024B!");
	EXPECT_EQ(completions(), "");
}

TEST_F(RcRequester, NewRequestsAndStaleAcksDoNotPutOffTheTimeout)
{
	send(8);
	wait(timeout_ns - 1);
	send(9);
	give(ack(-1));
	EXPECT_EQ(wait(1), "send_only 0 8B!, send_only 1 9B!");
}

TEST_F(RcRequester, SequenceNaksUseRetriesToo)
{
	attr.retry_count = 1;
	restart();
	send(2048);
	give(ack(0, ROCE_NAK_SEQUENCE));
	EXPECT_EQ(wait(timeout_ns), "");
	EXPECT_EQ(completions(), "send 1 retry_exceeded");
}

TEST_F(RcRequester, TimeoutZeroWaitsForEver)
{
	attr.timeout_us = 0;
	restart();
	send(8);
	EXPECT_EQ(roce_qp_deadline(qp), ROCE_NEVER);
}

TEST_F(RcRequester, ExpiryBeforeTheDeadlineIsHarmless)
{
	send(8);
	roce_qp_expire(qp, now_ns + timeout_ns - 1);
	qp->active = true;
	EXPECT_EQ(output(), "");
	EXPECT_EQ(counted(), "");
}

TEST_F(RcRequester, EarlyRetriesBackOffAndUseNoRetry)
{
	attr.early_retry_us = 100;
	attr.timeout_us = 1000;
	attr.retry_count = 0;
	restart();
	send(8);
	for (const uint64_t gap_ns : {100 * us, 200 * us, 400 * us}) {
		EXPECT_EQ(wait(gap_ns - 1), "");
		EXPECT_EQ(wait(1), "send_only 0 8B!");
	}
	EXPECT_EQ(counted(), "retransmits=3, early_retries=3");
	wait(300 * us - 1);
	EXPECT_EQ(completions(), "");
	wait(1);
	EXPECT_EQ(completions(), "send 1 retry_exceeded");
}

TEST_F(RcRequester, OneLostResponseUsesOneRetryHoweverManyEarlyOnesFollow)
{
	const std::vector<Packet> all = responses(0, 9);

	attr.early_retry_us = 100;
	attr.retry_count = 1;
	restart();
	read(10 * 1024);
	give(all[1]);
	EXPECT_EQ(wait(reorder_wait_ns), "read 0 10240B!");
	for (int psn = 2; psn < 10; psn++) {
		EXPECT_EQ(wait(100 * us << (psn - 2)), "read 0 10240B!");
		EXPECT_EQ(give(all[psn]), "");
	}
	give(all);
	EXPECT_EQ(completions(), "read 1 10240B");
}

TEST_F(RcRequester, ProgressEndsTheBackOffOfEarlyRetries)
{
	attr.early_retry_us = 100;
	restart();
	send(2048);
	wait(100 * us);
	give(ack(0));
	EXPECT_EQ(wait(100 * us), "send_last 1 1024B!");
	give(ack(1));
	EXPECT_EQ(roce_qp_deadline(qp), ROCE_NEVER);
}

TEST_F(RcRequester, WaitsAsLongAsAnRnrNakAsks)
{
	/* From the specification's table, as Linux has it in enum ib_rnr_timeout. */
	for (const auto &[timer, wait_us] : std::map<uint8_t, uint64_t>{
		     {0, 655360}, {1, 10}, {3, 30}, {12, 640}, {26, 81920}, {31, 491520}}) {
		attr.early_retry_us = 5;
		restart();
		send(8);
		EXPECT_EQ(give(ack(0, ROCE_AETH_RNR_NAK | timer)), "");
		EXPECT_EQ(send(9), "");
		EXPECT_EQ(wait(wait_us * us - 1), "");
		EXPECT_EQ(wait(1), "send_only 0 8B!, send_only 1 9B!");
	}
}

TEST_F(RcRequester, IgnoresTheSequenceNakThatLinuxSendsAfterAnRnrNak)
{
	attr.retry_count = 0;
	restart();
	send(1025);
	EXPECT_EQ(give({ack(0, rnr_640_us), ack(0, ROCE_NAK_SEQUENCE)}), "");
	EXPECT_EQ(wait(640 * us), "send_first 0 1024B, send_last 1 1B!");
	give(ack(1));
	EXPECT_EQ(completions(), "send 1 1025B");
}

TEST_F(RcRequester, CountsRnrRetriesForEachMessageAndEachWait)
{
	attr.rnr_retry = 1;
	restart();
	send(8);
	send(9);
	give({ack(0, rnr_640_us), ack(0, rnr_640_us)});
	wait(640 * us);
	give(ack(1, rnr_640_us));
	EXPECT_EQ(wait(640 * us), "send_only 1 9B!");
	give(ack(1, rnr_640_us));
	EXPECT_EQ(completions(), "send 1 8B, send 2 rnr_exceeded");
}

TEST_F(RcRequester, AnRnrNakShowsThatThePeerIsAlive)
{
	attr.retry_count = 1;
	restart();
	send(8);
	for (int i = 0; i < 10; i++) {
		ASSERT_EQ(wait(timeout_ns), "send_only 0 8B!");
		give(ack(0, rnr_640_us));
		ASSERT_EQ(wait(640 * us), "send_only 0 8B!");
	}
}

TEST_F(RcRequester, KeepsToItsWindowAndAsksForAcksOnTheWay)
{
	send(600 * 1024);
	ASSERT_EQ(span(), "0-255");
	for (size_t i = 0; i < sent.size(); i++) /* The eighth is timed. */
		EXPECT_EQ(sent[i].header.ack_request, i % 32 == 31 || i == 7) << i;
	give(ack(9));
	EXPECT_EQ(span(), "256-265");
	EXPECT_TRUE(sent.back().header.ack_request);
}

TEST_F(RcRequester, SendsLittleAfterATimeoutAndDoublesThatWithProgress)
{
	send(600 * 1024);
	wait(timeout_ns);
	EXPECT_EQ(span(), "0-7");
	give(ack(7));
	EXPECT_EQ(span(), "8-23");
	give(ack(23));
	EXPECT_EQ(span(), "24-55");
}

TEST_F(RcRequester, CutsANewReadToASmallWindowAndKeepsItsPartsWhenThatGrows)
{
	send(8);
	give(ack(0, rnr_640_us));
	wait(640 * us);
	EXPECT_EQ(read(40 * 1024), "read 1 8192B!");
	EXPECT_EQ(give(ack(0)), "read 9 8192B!");
	EXPECT_EQ(give(responses(1, 8)), "read 17 8192B!, read 25 8192B!");
}

TEST_F(RcRequester, TheWindowComesBackFastAfterAnRnrWait)
{
	send(600 * 1024);
	give(ack(0, rnr_640_us));
	wait(640 * us);
	EXPECT_EQ(span(), "0-7");
	give(ack(7));
	EXPECT_EQ(span(), "8-23");
}

TEST_F(RcRequester, SkipsAheadWhenALateAckOvertakesTheResending)
{
	send(600 * 1024);
	wait(timeout_ns);
	give(ack(199));
	EXPECT_EQ(span(), "200-407");
	EXPECT_EQ(sent_payload(), noise_bytes(208 * 1024, 200 * 1024));
}

TEST_F(RcRequester, AReadTakesOnePsnForEachResponse)
{
	EXPECT_EQ(read(2049), "read 0 2049B!");
	EXPECT_EQ(read(0), "read 3 0B!");
	EXPECT_EQ(send(8), "send_only 4 8B!");
}

TEST_F(RcRequester, AsksForALongReadInParts)
{
	EXPECT_EQ(read(130 * 1024), "read 0 65536B!, read 64 65536B!, read 128 2048B!");
	EXPECT_EQ(sent[2].header.va, 0x10000U + 128 * 1024);
	give(responses(0, 63));
	give(responses(64, 127));
	EXPECT_EQ(completions(), "");
	give(responses(128, 129));
	EXPECT_EQ(completions(), "read 1 133120B");
	EXPECT_TRUE(buffers[0].holds(noise(), 130 * 1024));
}

TEST_F(RcRequester, ReadsKeepToTheWindowToo)
{
	read(600 * 1024);
	EXPECT_EQ(span(), "0-192");
	EXPECT_EQ(give(responses(0, 63)), "read 256 65536B!");
}

/* Linux answers a repeated read only within the range of the first. */
TEST_F(RcRequester, ResumesAReadWithinItsPart)
{
	std::vector<Packet> burst = responses(0, 63);

	read(70 * 1024);
	burst.erase(burst.begin() + 60);
	give(burst);
	EXPECT_EQ(wait(reorder_wait_ns), "read 60 4096B!, read 64 6144B!");
	EXPECT_EQ(sent[0].header.va, 0x10000U + 60 * 1024);
	EXPECT_EQ(counted(), "retransmits=2, lost_responses=1, rx_early=3, drop_out_of_sequence=3");
}

TEST_F(RcRequester, TakesAResumedReadThatStartsWithFirstOrMiddle)
{
	for (const uint8_t opcode : {ROCE_READ_RESPONSE_FIRST, ROCE_READ_RESPONSE_MIDDLE}) {
		const std::vector<Packet> all = responses(0, 2);

		restart();
		read(3072);
		give({all[0], all[2]});
		EXPECT_EQ(wait(reorder_wait_ns), "read 1 2048B!");
		give({Packet(opcode, 1, 1024, 1024), all[2]});
		EXPECT_EQ(completions(), "read 1 3072B");
		EXPECT_TRUE(buffers[0].holds(noise(), 3072));
	}
}

/* Linux sends such an ACK for a duplicate of an earlier send. */
TEST_F(RcRequester, APlainAckCompletesNoReadOrAtomic)
{
	read(8);
	give(ack(0));
	EXPECT_EQ(wait(reorder_wait_ns), "read 0 8B!");
	EXPECT_EQ(completions(), "");
	restart();
	post(make(RTE_RDMA_OP_FETCH_ADD, 8));
	give(ack(0));
	EXPECT_EQ(wait(reorder_wait_ns), "fetch_add 0!");
	EXPECT_EQ(completions(), "");
}

TEST_F(RcRequester, AResponseAcknowledgesTheSendsBeforeIt)
{
	uint64_t fetched;

	send(8);
	post(make(RTE_RDMA_OP_COMPARE_SWAP, 8));
	give(Packet(ROCE_ATOMIC_ACKNOWLEDGE, 1).with_operands(0x0102030405060708));
	EXPECT_EQ(completions(), "send 1 8B, compare_swap 2 8B");
	memcpy(&fetched, buffers[1].data(), sizeof(fetched));
	EXPECT_EQ(fetched, 0x0102030405060708U);
}

TEST_F(RcRequester, KeepsToItsReadDepth)
{
	attr.max_rd_atomic = 2;
	restart();
	read(2048);
	EXPECT_EQ(post(make(RTE_RDMA_OP_FETCH_ADD, 8)), "fetch_add 2!");
	EXPECT_EQ(read(8), "");
	EXPECT_EQ(send(8), "");
	EXPECT_EQ(wait(timeout_ns), "read 0 2048B!, fetch_add 2!");
	EXPECT_EQ(give(responses(0, 1)[0]), "");
	EXPECT_EQ(give(responses(0, 1)[1]), "read 3 8B!, send_only 4 8B!");
}

TEST_F(RcRequester, AFenceWaitsForReadsAndThenSendsWhatTheyFetched)
{
	read(8);

	rte_rdma_send_wr echo = buffers[0].request(RTE_RDMA_OP_SEND, 2);

	echo.flags |= RTE_RDMA_WR_F_FENCE;
	EXPECT_EQ(post(echo), "");
	EXPECT_EQ(give(Packet(ROCE_READ_RESPONSE_ONLY, 0, 8)), "send_only 1 8B!");
	EXPECT_EQ(sent_payload(), noise_bytes(8));
	EXPECT_EQ(send(8, RTE_RDMA_WR_F_FENCE), "send_only 2 8B!");
}

TEST_F(RcRequester, FailsAtAResponseThatDoesNotFit)
{
	struct Case {
		rte_rdma_opcode opcode;
		uint32_t length;
		Packet response;
	};
	const std::vector<Case> cases = {
		{RTE_RDMA_OP_READ, 8, Packet(ROCE_READ_RESPONSE_ONLY, 0, 9)},
		{RTE_RDMA_OP_READ, 8, Packet(ROCE_READ_RESPONSE_ONLY, 0, 7)},
		{RTE_RDMA_OP_READ, 1024, Packet(ROCE_READ_RESPONSE_FIRST, 0, 1024)},
		{RTE_RDMA_OP_READ, 2048, Packet(ROCE_READ_RESPONSE_ONLY, 0, 1024)},
		{RTE_RDMA_OP_READ, 8, Packet(ROCE_ATOMIC_ACKNOWLEDGE, 0)},
		{RTE_RDMA_OP_READ, 8, Packet(ROCE_READ_RESPONSE_ONLY, 0, 8).with_syndrome(0x62)},
		{RTE_RDMA_OP_FETCH_ADD, 8, Packet(ROCE_READ_RESPONSE_ONLY, 0, 8)},
		{RTE_RDMA_OP_FETCH_ADD, 8, Packet(ROCE_ATOMIC_ACKNOWLEDGE, 0).with_syndrome(0x21)},
		{RTE_RDMA_OP_SEND, 8, Packet(ROCE_READ_RESPONSE_ONLY, 0, 8, 100)},
		{RTE_RDMA_OP_WRITE, 8, Packet(ROCE_ATOMIC_ACKNOWLEDGE, 0)},
	};

	for (const Case &each : cases) {
		SCOPED_TRACE(&each - cases.data());
		restart();
		post(make(each.opcode, each.length));
		EXPECT_EQ(give(each.response), "");
		EXPECT_EQ(events(), "fatal bad_response");
		EXPECT_EQ(counted(), "completion_errors=1, drop_bad_response=1");
		EXPECT_TRUE(buffers[0].holds(noise(), each.opcode < RTE_RDMA_OP_READ ? 8 : 0));
	}
}

TEST_F(RcRequester, ABadLocalKeyFailsAfterTheRequestsBeforeIt)
{
	send(8);

	rte_rdma_send_wr wr = make(RTE_RDMA_OP_SEND, 8);

	wr.lkey = 0xbad;
	EXPECT_EQ(post(wr), "");
	EXPECT_EQ(send(8), "");
	EXPECT_EQ(completions(), "");
	EXPECT_EQ(give(ack(0)), "");
	EXPECT_EQ(completions(), "send 1 8B, send 2 local_protection, send 3 flushed");
}

TEST_F(RcRequester, ARefusedLocalRequestFailsAfterTheRequestsBeforeIt)
{
	qp->on_local_request = [](uint64_t user) {
		return user == 2 ? ROCE_WINDOW_DONE : ROCE_WINDOW_REFUSED;
	};
	send(8);
	post(make(RTE_RDMA_OP_INVALIDATE, 0));
	post(make(RTE_RDMA_OP_INVALIDATE, 0));
	EXPECT_EQ(send(8), "");
	EXPECT_EQ(completions(), "");
	give(ack(0));
	EXPECT_EQ(completions(),
		  "send 1 8B, invalidate 2 0B, invalidate 3 window_error, send 4 flushed");
}

TEST_F(RcRequester, StopsASendWhoseKeyIsRevoked)
{
	Buffer buffer(3000);

	buffer.expose(host.keys, 0);
	qp->post(buffer.request(RTE_RDMA_OP_SEND, 1));
	EXPECT_EQ(turn({}, 1), "send_first 0 1024B!");
	host.keys.revoke(buffer.key);
	EXPECT_EQ(output(), "");
	EXPECT_EQ(completions(), "send 1 local_protection");
}

TEST_F(RcRequester, ABufferThatOverrunsItsRegionMovesNoByte)
{
	for (const rte_rdma_opcode opcode : {RTE_RDMA_OP_WRITE, RTE_RDMA_OP_READ}) {
		Buffer buffer(3000);
		rte_rdma_send_wr wr = buffer.request(opcode, 1);

		restart();
		wr.lkey = host.keys.add(buffer.data(), 2999, RTE_RDMA_ACCESS_LOCAL_WRITE);
		EXPECT_EQ(post(wr).empty(), opcode == RTE_RDMA_OP_WRITE);
		give(Packet(ROCE_READ_RESPONSE_FIRST, 0, 1024));
		EXPECT_EQ(events(), "fatal local_protection");
		EXPECT_TRUE(buffer.untouched());
	}
}

TEST_F(RcRequester, RefusesToFetchIntoReadOnlyMemory)
{
	for (const auto &[opcode, response] : std::map<rte_rdma_opcode, Packet>{
		     {RTE_RDMA_OP_READ, Packet(ROCE_READ_RESPONSE_ONLY, 0, 8)},
		     {RTE_RDMA_OP_FETCH_ADD, Packet(ROCE_ATOMIC_ACKNOWLEDGE, 0)}}) {
		Buffer buffer(8);

		restart();
		buffer.expose(host.keys, 0);
		post(buffer.request(opcode, 1));
		give(response);
		EXPECT_EQ(events(), "fatal local_protection");
		EXPECT_EQ(counted(), "completion_errors=1");
		EXPECT_TRUE(buffer.untouched());
	}
}

} // namespace
