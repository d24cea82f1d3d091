/* SPDX-License-Identifier: BSD-3-Clause */

/* Timers that follow the path, packets that come early, and resending only what was lost. */

#include <set>

#include "requester.h"

using namespace sim;

namespace {

Packet
offer_at(int32_t psn)
{
	Packet offer(ROCE_WRITE_ONLY, psn);

	offer.va = ROCE_OFFER_ADDRESS;
	return offer.asking_ack();
}

class RcRecovery : public RcRequester {
protected:
	RcRecovery()
	{
		attr.send_psn = 0x1000;
	}

	void use_default_timeout()
	{
		attr.mask = 0;
		restart();
	}

	/* The peer keeps the packets that are so far behind the one that it expects. */
	Packet report(int32_t psn, const std::set<int> &kept = {})
	{
		Bytes &marks = payloads.emplace_back(kept.empty() ? 0 : *kept.rbegin() / 8 + 1);
		Packet packet(ROCE_REPORT, psn, marks.size());

		for (const int distance : kept)
			marks[distance / 8] |= 1 << distance % 8;
		if (!marks.empty())
			packet.payload = marks.data();
		return packet;
	}

	/* It takes PSN 0, and leaves a round trip of 10 us. */
	void agree_on_reports()
	{
		send(8);
		give(ack(0, ROCE_NAK_SEQUENCE));
		give(report(0).soliciting());
		give(ack(0));
		wait(100 * us);
		send(8);
		wait(10 * us);
		give(ack(1));
		completions();
		counted();
	}

	/* Until the QP fails. Returns how long that took. */
	uint64_t wait_in_silence()
	{
		const uint64_t start_ns = now_ns;

		while (qp->state == RTE_RDMA_QP_RTS && now_ns - start_ns < 100000 * ms) {
			if (!wait(roce_qp_deadline(qp) - now_ns).empty())
				last_resend_ns = now_ns - start_ns;
		}
		return now_ns - start_ns;
	}

	uint64_t last_resend_ns = 0;
	std::deque<Bytes> payloads;
};

TEST_F(RcRecovery, ADefaultTimeoutResendsPastFiveSecondsAndFailsWithinThirty)
{
	for (const uint64_t rtt_ns : {10 * us, 60 * ms, 600 * ms}) {
		use_default_timeout();
		for (int32_t psn = 0; psn < 20; psn++) {
			send(8);
			wait(rtt_ns);
			give(ack(psn));
		}
		completions();
		send(8);
		EXPECT_LT(wait_in_silence(), 30000 * ms) << rtt_ns;
		EXPECT_GT(last_resend_ns, 5000 * ms) << rtt_ns;
		EXPECT_EQ(completions(), "send 21 retry_exceeded");
	}
}

TEST_F(RcRecovery, ADefaultTimeoutLearnsAPathThatIsLongerThanIt)
{
	use_default_timeout();
	for (int32_t psn = 0; psn < 12; psn++) {
		counted();
		send(8);
		for (int left = 300; left != 0; left--)
			wait(1 * ms);
		give(ack(psn));
		if (host.counters.retransmits != 0)
			give(ack(psn));
	}
	EXPECT_EQ(counted(), "");
	EXPECT_NEAR(qp->stake.path->rtt_ns, 300 * ms, 1 * ms);
}

TEST_F(RcRecovery, RealLossesInARowDoNotSlowTheEarlyRetries)
{
	agree_on_reports();
	for (int32_t psn = 2; psn < 20; psn++) {
		send(8);
		ASSERT_NE(wait(1 * ms), "") << psn;
		give(ack(psn));
	}
}

TEST_F(RcRecovery, ATimeoutThatIsSetKeepsItsMeaningOnALossyPath)
{
	agree_on_reports();
	send(8);
	EXPECT_EQ(wait_in_silence(), 8 * timeout_ns);
	EXPECT_EQ(host.counters.timeouts, 8U);
}

TEST_F(RcRecovery, EarlyRetriesFollowTheRoundTripFromALossUntilCalmReturns)
{
	send(8);
	EXPECT_EQ(roce_qp_deadline(qp), now_ns + timeout_ns);
	wait(2 * ms);
	give(ack(0));
	send(8);
	give(ack(1, ROCE_NAK_SEQUENCE));
	EXPECT_EQ(wait(6 * ms), ""); /* RFC 6298 starts at three round trips. */
	EXPECT_EQ(wait(2 * ms), "send_only 1 8B!");
	EXPECT_EQ(qp->requester.retries_left, 6);
	give(ack(1));
	wait(10000 * ms);
	send(8);
	wait(2 * ms);
	give(ack(2));
	send(8);
	EXPECT_EQ(roce_qp_deadline(qp), now_ns + timeout_ns);
}

TEST_F(RcRecovery, EarlyRequestsAreCarriedOutInOrderWithNoNak)
{
	Buffer target(8), first(2048);

	target.expose(host.keys);
	qp->post(first.receive(1));
	EXPECT_EQ(give({Packet(ROCE_WRITE_ONLY, 3, 8, 100).to(target, 8),
			Packet(ROCE_SEND_LAST, 1, 5, 1024),
			Packet(ROCE_WRITE_ONLY, 2, 8, 200).to(target, 8)}),
		  "");
	EXPECT_TRUE(target.untouched() && first.untouched());
	EXPECT_EQ(give(Packet(ROCE_SEND_FIRST, 0, 1024)), "ack 3 msn=3");
	EXPECT_EQ(completions(), "recv 1 1029B");
	EXPECT_TRUE(first.holds(noise(), 1029) && target.holds(noise(100), 8));
	EXPECT_EQ(wait(1 * ms), "");
	EXPECT_TRUE(host.holds_nothing());
}

TEST_F(RcRecovery, AnEarlyWriteIsCheckedWhenItsTurnComes)
{
	Buffer target(8);

	target.expose(host.keys);
	give(Packet(ROCE_WRITE_ONLY, 1, 8).to(target, 8));
	host.keys.revoke(target.key);
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 0)), "nak_access 1 msn=1");
	EXPECT_TRUE(target.untouched() && host.holds_nothing());
}

TEST_F(RcRecovery, EarlyResponsesArePlacedInOrderWithNoResend)
{
	const std::vector<Packet> all = responses(0, 2);

	read(3072);
	send(8);
	EXPECT_EQ(give({ack(3), all[2], all[1]}), "");
	EXPECT_TRUE(buffers[0].untouched());
	EXPECT_EQ(give(all[0]), "");
	EXPECT_EQ(completions(), "read 1 3072B, send 2 8B");
	EXPECT_TRUE(buffers[0].holds(noise(), 3072) && host.holds_nothing());
}

TEST_F(RcRecovery, ANeedlessNakDoublesTheWait)
{
	give(Packet(ROCE_WRITE_ONLY, 1));
	EXPECT_EQ(wait(reorder_wait_ns), "nak_sequence 0 msn=0");
	give({Packet(ROCE_WRITE_ONLY_IMM, -1), Packet(ROCE_WRITE_ONLY, 0).with_key(1)});
	give({Packet(ROCE_WRITE_ONLY, 0).with_key(1), Packet(ROCE_WRITE_ONLY, 2)});
	EXPECT_EQ(wait(2 * reorder_wait_ns - 1), "");
	EXPECT_EQ(wait(1), "nak_sequence 1 msn=1");
}

TEST_F(RcRecovery, AStandardPeerGetsFewOffers)
{
	int nb_offers = 0;

	shows_offers = true;
	send(8);
	EXPECT_EQ(give(ack(0, ROCE_NAK_SEQUENCE)), "write_only -1 0B!, send_only 0 8B!");
	give({ack(-1), ack(0)});
	EXPECT_EQ(host.counters.drop_stale_response, 0U);
	for (int32_t psn = 1; psn < 100; psn++) {
		completions();
		send(8);
		give(ack(psn, ROCE_NAK_SEQUENCE));
		nb_offers += static_cast<int>(sent.size()) - 1;
		give(ack(psn));
	}
	EXPECT_EQ(nb_offers, 8);
}

/* Until Linux has taken a send or a write, it answers an empty repeated one with PSN 0xffffff. */
TEST_F(RcRecovery, LinuxsAnswerToAProbeAcknowledgesNothing)
{
	roce_packet probe;

	attr.send_psn = ROCE_24_BITS;
	restart();
	shows_offers = true;
	roce_qp_make_probe(qp, &probe);
	send(8);
	give(ack(0));
	EXPECT_EQ(completions(), "");
	EXPECT_EQ(give(ack(0, ROCE_NAK_SEQUENCE)), "send_only 0 8B!");
	give(ack(0));
	EXPECT_EQ(completions(), "send 1 8B");
	send(8);
	EXPECT_EQ(give(ack(1, ROCE_NAK_SEQUENCE)), "write_only 0 0B!, send_only 1 8B!");
}

TEST_F(RcRecovery, AReportThatWasNotAskedForIsDropped)
{
	send(8);
	EXPECT_EQ(give(report(1)), "");
	EXPECT_EQ(counted() + completions(), "drop_bad_opcode=1");
}

TEST_F(RcRecovery, AnOfferIsAnsweredAndThenGapsAreReported)
{
	EXPECT_EQ(give(offer_at(-1)), "report 0 0B");
	EXPECT_TRUE(sent[0].header.solicited);
	EXPECT_EQ(give({Packet(ROCE_WRITE_ONLY, 1), Packet(ROCE_WRITE_ONLY, 9)}), "report 0 2B");
	EXPECT_EQ(sent_payload(), (Bytes{0x02, 0x02}));
	EXPECT_FALSE(sent[0].header.solicited);
	EXPECT_EQ(wait(100 * ms), "");
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 0)), "report 2 1B");
	EXPECT_EQ(sent_payload(), Bytes{0x80});
	EXPECT_EQ(wait(1000 * ms), "nak_sequence 2 msn=2");
	EXPECT_TRUE(host.holds_nothing());
}

TEST_F(RcRecovery, OnlyTheReportedGapsAreSentAgain)
{
	agree_on_reports();
	send(10 * 1024);
	EXPECT_EQ(give(report(3, {1, 2, 4})), "");
	EXPECT_EQ(wait(reorder_wait_ns), "send_middle 3 1024B, send_middle 6 1024B!");
	EXPECT_EQ(sent[0].bytes.size(), sent[1].bytes.size());
	EXPECT_EQ(Bytes(packet_in(sent[1].bytes).payload, packet_in(sent[1].bytes).payload + 1024),
		  noise_bytes(1024, 4 * 1024));
	EXPECT_EQ(give(report(6, {1, 2, 3, 4, 5})), "");
	EXPECT_EQ(give(report(12)), "");
	EXPECT_EQ(completions(), "send 3 10240B");
	EXPECT_EQ(counted(), "retransmits=2, rx_reports=3");
	EXPECT_EQ(qp->requester.retries_left, 7);
	EXPECT_TRUE(host.holds_nothing());
}

TEST_F(RcRecovery, ALostResendIsSentAgainWhileThePeerAnswers)
{
	agree_on_reports();
	send(20 * 1024);
	give(report(2, {1}));
	EXPECT_EQ(wait(reorder_wait_ns), "send_first 2 1024B!");
	wait(200 * us);
	EXPECT_EQ(give(report(2, {1, 2})), "");
	wait(200 * us);
	EXPECT_EQ(give(report(2, {1, 2, 3})), "send_first 2 1024B!");
}

TEST_F(RcRecovery, ALostTailIsFoundByAnOffer)
{
	agree_on_reports();
	shows_offers = true;
	send(20 * 1024);
	EXPECT_EQ(wait(1 * ms), "write_only 1 0B!");
	give(report(20).soliciting());
	EXPECT_EQ(wait(reorder_wait_ns), "send_middle 20 1024B, send_last 21 1024B!");
}

TEST_F(RcRecovery, OnlyTheLostResponsesAreAskedForAgain)
{
	const auto response = [](uint8_t opcode, int index) {
		return Packet(opcode, 2 + index, 1024, 1024 * index);
	};

	agree_on_reports();
	read(6 * 1024);
	give({response(ROCE_READ_RESPONSE_FIRST, 0), response(ROCE_READ_RESPONSE_MIDDLE, 3),
	      response(ROCE_READ_RESPONSE_LAST, 5)});
	EXPECT_EQ(wait(reorder_wait_ns), "read 3 2048B!, read 6 1024B!");
	EXPECT_EQ(sent[0].header.va, 0x10000U + 1024);
	give({response(ROCE_READ_RESPONSE_FIRST, 1), response(ROCE_READ_RESPONSE_LAST, 2)});
	give(response(ROCE_READ_RESPONSE_ONLY, 4));
	EXPECT_EQ(completions(), "read 3 6144B");
	EXPECT_TRUE(buffers.back().holds(noise(), 6 * 1024) && host.holds_nothing());
}

TEST_F(RcRecovery, ARepeatedReadFromAPeerThatTakesReportsWithdrawsNothing)
{
	Buffer source(4096);

	source.fill(noise()).expose(host.keys);
	give(offer_at(-1));
	EXPECT_EQ(turn({read_request(0, source, 2048), read_request(2, source, 1024)}, 1),
		  "response_first 0 1024B");
	EXPECT_EQ(give({read_request(0, source, 1024), read_request(2, source, 1024)}),
		  "response_last 1 1024B, response_only 2 1024B, response_only 0 1024B");
}

TEST_F(RcRecovery, ReportsDoNotPutOffTheEndOfAGapThatNeverFills)
{
	const uint64_t start_ns = now_ns;

	agree_on_reports();
	send(3 * 1024);
	while (qp->state == RTE_RDMA_QP_RTS && now_ns - start_ns < 9 * timeout_ns) {
		give(report(2, {1, 2}));
		wait(500 * us);
	}
	EXPECT_EQ(completions(), "send 3 retry_exceeded");
	EXPECT_TRUE(host.holds_nothing());
}

} // namespace
