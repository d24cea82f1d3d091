/* SPDX-License-Identifier: BSD-3-Clause */

/* The end that listens. */

#include <functional>

#include "script.h"

namespace cm_test {

using Passive = Scripted;

TEST_F(Passive, AcceptSettlesTheAttributes)
{
	roce_cm_message request = req();

	request.path.traffic_class = 0x68;
	request.path.flow_label = 0x561;
	request.path.service_level = 3;

	Conn *conn = requested(request);

	node.accept(conn, {.data = {7, 8}});

	const Mad mad = node.take(ROCE_CM_REP);
	const roce_cm_message reply = mad.fields();

	EXPECT_EQ(reply.transaction_id, PEER_TRANSACTION);
	EXPECT_EQ(reply.receiver_id, PEER_ID);
	EXPECT_EQ(reply.qp_num, OUR_QP);
	EXPECT_EQ(reply.starting_psn, conn->attr.recv_psn);
	EXPECT_EQ(reply.initiator_depth, 3);
	EXPECT_EQ(reply.responder_resources, 5);
	EXPECT_EQ(reply.rnr_retry, 7);
	EXPECT_EQ(mad.data(3), (Bytes{7, 8, 0}));
	EXPECT_EQ(conn->attr.dest_qp_num, PEER_QP);
	EXPECT_EQ(conn->attr.send_psn, PEER_PSN);
	EXPECT_EQ(conn->attr.mtu, 1024U);
	EXPECT_EQ(conn->attr.timeout_us, 536871U);
	EXPECT_EQ(conn->attr.retry_count, 6);
	EXPECT_EQ(conn->attr.rnr_retry, 4);
	EXPECT_EQ(conn->attr.path.traffic_class, 0x68);
	EXPECT_EQ(conn->attr.path.flow_label, 0x561U);
	EXPECT_EQ(conn->attr.path.priority, 0) << "the request came with no tag";
	EXPECT_TRUE(conn->outcomes.empty());
	give(about(conn, ROCE_CM_RTU));
	give(about(conn, ROCE_CM_RTU));
	EXPECT_EQ(conn->outcomes, Outcomes{CONNECTED});
	EXPECT_EQ(node.counters.cm_duplicates, 1U);
	EXPECT_EQ(node.next_timer_ns(), ROCE_NEVER);
}

TEST_F(Passive, WhatTheApplicationSetBeatsThePeersWishes)
{
	Offer offer;

	offer.attr.mask = RTE_RDMA_QP_ATTR_TIMEOUT | RTE_RDMA_QP_ATTR_RETRY_COUNT |
			  RTE_RDMA_QP_ATTR_RNR_RETRY;
	offer.attr.timeout_us = 1000;
	offer.attr.retry_count = 1;
	offer.attr.rnr_retry = 2;

	const Conn *conn = replied(offer);

	EXPECT_EQ(conn->attr.timeout_us, 1000U);
	EXPECT_EQ(conn->attr.retry_count, 1);
	EXPECT_EQ(conn->attr.rnr_retry, 2);
}

TEST_F(Passive, PeerCannotAskForExtremeTimes)
{
	for (uint8_t exponent : {0, 31}) {
		roce_cm_message request = req(exponent);

		request.ack_time = exponent;
		request.sender_response_time = request.receiver_response_time = exponent;

		Conn *conn = requested(request);

		node.accept(conn);
		EXPECT_EQ(conn->attr.timeout_us, exponent == 0 ? 67109U : 17179870U);
		node.pass(5 * SECOND - 1);

		const size_t nb_replies = node.take_sent().size();

		EXPECT_GE(nb_replies, 8U);
		EXPECT_LE(nb_replies, 25U);
		node.release(conn);
		node.sent.clear();
	}
}

TEST_F(Passive, RepeatedRequestGetsAnMraAndThenTheReply)
{
	Conn *conn = requested(req());

	EXPECT_EQ(give(req()), nullptr);

	const roce_cm_message wait = node.take(ROCE_CM_MRA).fields();

	EXPECT_EQ(wait.subject, ROCE_CM_ABOUT_REQ);
	EXPECT_EQ(wait.receiver_id, PEER_ID);
	EXPECT_GE(wait.service_time, req().receiver_response_time);
	node.accept(conn);
	EXPECT_EQ(give(req()), nullptr);
	EXPECT_EQ(node.sent.size(), 2U);
	EXPECT_TRUE(all_same(node.take_sent(), ROCE_CM_REP));
	give(about(conn, ROCE_CM_RTU));
	EXPECT_EQ(give(req()), nullptr);
	EXPECT_TRUE(node.sent.empty());
	EXPECT_EQ(conn->outcomes, Outcomes{CONNECTED});
	EXPECT_EQ(node.counters.cm_duplicates, 3U);
}

TEST_F(Passive, ReplyIsRepeatedUntilTheTimeout)
{
	Conn *conn = replied({.timeout_ms = 2000});

	node.pass(2 * SECOND - 1);
	EXPECT_GE(node.sent.size(), 7U);
	EXPECT_TRUE(all_same(node.take_sent(), ROCE_CM_REP));
	node.pass(1);
	EXPECT_EQ(node.take(ROCE_CM_REJ).fields().reason, ROCE_CM_REJ_TIMEOUT);
	EXPECT_EQ(conn->outcomes, Outcomes{failed(ETIMEDOUT)});
	EXPECT_EQ(conn->qp_state, RTE_RDMA_QP_ERR);
}

TEST_F(Passive, MraStopsRepeatsOfTheReply)
{
	Conn *conn = replied();

	give(mra(conn, ROCE_CM_ABOUT_REP, 19));
	node.pass(roce_cm_time_ns(19) - 1);
	EXPECT_TRUE(node.sent.empty());
	node.pass(1);
	node.take(ROCE_CM_REP);
}

TEST_F(Passive, DataStandsInForALostRtu)
{
	Conn *conn = replied();

	roce_cm_heard(&node, conn, node.now_ns);
	EXPECT_EQ(conn->outcomes, Outcomes{CONNECTED});
	EXPECT_EQ(node.next_timer_ns(), ROCE_NEVER);
}

TEST_F(Passive, DisconnectStandsInForALostRtu)
{
	Conn *conn = replied();

	give(dreq(conn));
	node.take(ROCE_CM_DREP);
	EXPECT_EQ(conn->outcomes, (Outcomes{CONNECTED, DISCONNECTED}));
}

TEST_F(Passive, RejectionIsRepeatedWithItsDataUntilTimeWaitEnds)
{
	node.reject(requested(req()), {1, 2, 3});
	node.pass(2 * roce_cm_time_ns(20));
	EXPECT_EQ(give(req()), nullptr);

	const std::vector<Mad> sent = node.take_sent();

	ASSERT_EQ(sent.size(), 2U);
	EXPECT_TRUE(all_same(sent, ROCE_CM_REJ));
	EXPECT_EQ(sent[0].fields().reason, ROCE_CM_REJ_CONSUMER);
	EXPECT_EQ(sent[0].data(4), (Bytes{1, 2, 3, 0}));
	node.pass(60 * SECOND);
	EXPECT_NE(give(req()), nullptr);
}

TEST_F(Passive, AbandonedAcceptDoesNotLeakItsData)
{
	node.release(replied({.data = {9, 9}}));

	const Mad refusal = node.take(ROCE_CM_REJ);

	EXPECT_EQ(refusal.data(2), (Bytes{0, 0}));
	give(req());
	EXPECT_EQ(node.take(ROCE_CM_REJ).fields().subject, ROCE_CM_ABOUT_REQ);
}

TEST_F(Passive, RefusesWhatItCannotServe)
{
	const std::pair<uint16_t, std::function<void(roce_cm_message &)>> cases[] = {
		{ROCE_CM_REJ_INVALID_TRANSPORT, [](auto &request) { request.transport = 1; }},
		{ROCE_CM_REJ_INVALID_TRANSPORT, [](auto &request) { request.transport = 7; }},
		{ROCE_CM_REJ_INVALID_GID, [](auto &request) { request.path.sender_gid = host(3); }},
		{ROCE_CM_REJ_INVALID_GID,
		 [](auto &request) { request.path.receiver_gid = host(3); }},
		{ROCE_CM_REJ_INVALID_MTU, [](auto &request) { request.mtu = 0; }},
		{ROCE_CM_REJ_INVALID_MTU, [](auto &request) { request.mtu = 8192; }},
		{ROCE_CM_REJ_INVALID_SERVICE_ID,
		 [this](auto &) { node.port_state = ROCE_CM_PORT_CLOSED; }},
	};

	for (const auto &[reason, spoil] : cases) {
		roce_cm_message request = req();

		spoil(request);
		EXPECT_EQ(give(request), nullptr);

		const roce_cm_message refusal = node.take(ROCE_CM_REJ).fields();

		EXPECT_EQ(refusal.reason, reason);
		EXPECT_EQ(refusal.receiver_id, PEER_ID);
		EXPECT_EQ(refusal.transaction_id, PEER_TRANSACTION);
	}
	EXPECT_EQ(node.counters.cm_refusals, std::size(cases));
	EXPECT_EQ(node.nb_owned, 0U);
}

TEST_F(Passive, RefusesAnUnknownIpHeader)
{
	constexpr size_t IP_HEADER_AT = 24 + 140;

	for (size_t at : {IP_HEADER_AT, IP_HEADER_AT + 1}) {
		Mad request = req();

		request.bytes[at] = 0x50;
		EXPECT_EQ(node.receive(request, peer), nullptr);
		EXPECT_EQ(node.take(ROCE_CM_REJ).fields().reason, ROCE_CM_REJ_UNSUPPORTED);
	}
}

TEST_F(Passive, IgnoredRequestCountsAsNewWhenThePeerAsksAgain)
{
	roce_cm_ignore(&node, requested(req(0)), node.now_ns);
	EXPECT_EQ(node.counters.drop_cm_backlog, 1U);
	EXPECT_EQ(node.nb_owned, 0U);
	EXPECT_TRUE(node.take_sent().empty());
	EXPECT_NE(give(req(0)), nullptr);
}

TEST_F(Passive, FullPoolRefuses)
{
	for (uint32_t i = 0; i < node.conf.max_owned; i++)
		requested(req(i));
	EXPECT_EQ(give(req(99)), nullptr);
	EXPECT_EQ(node.take(ROCE_CM_REJ).fields().reason, ROCE_CM_REJ_NO_RESOURCES);
	EXPECT_EQ(node.connect(peer), nullptr);
}

TEST_F(Passive, PeerThatGivesUpTakesBackOnlyAnUnseenRequest)
{
	Conn *unseen = requested(req(0));
	Conn *seen = requested(req(1));

	unseen->seen = false;
	for (const Conn *conn : {unseen, seen}) {
		roce_cm_message farewell = rej(conn, ROCE_CM_REJ_TIMEOUT, ROCE_CM_ABOUT_OTHER);

		farewell.receiver_id = 0;
		node.receive(farewell, host(3));
		EXPECT_EQ(conn->state, ROCE_CM_REQ_RECEIVED);
		give(farewell);
	}
	EXPECT_EQ(node.nb_owned, 1U);
	node.accept(seen);
	EXPECT_EQ(seen->outcomes, Outcomes{failed(ECONNRESET)});
	EXPECT_EQ(seen->qp_state, RTE_RDMA_QP_ERR);
	EXPECT_TRUE(node.sent.empty());
}

TEST_F(Passive, RequestLastsAsLongAsItsSenderMayWait)
{
	const uint64_t patience_ns = 16 * roce_cm_time_ns(20);
	Conn *conn = requested(req());

	conn->seen = false;
	node.pass(patience_ns - 1);
	give(req());
	node.pass(patience_ns - 1);
	EXPECT_EQ(node.nb_owned, 1U);
	node.pass(1);
	EXPECT_EQ(node.nb_owned, 0U);
}

TEST_F(Passive, RejectedReplyFailsTheAccept)
{
	Conn *conn = replied();

	give(rej(conn, ROCE_CM_REJ_CONSUMER, ROCE_CM_ABOUT_REP));
	EXPECT_EQ(conn->outcomes, Outcomes{failed(ECONNRESET)});
	EXPECT_EQ(node.next_timer_ns(), ROCE_NEVER);
}

TEST_F(Passive, ReplyThatIsCalledStaleIsRepeated)
{
	Conn *conn = replied();

	give(rej(conn, ROCE_CM_REJ_STALE, ROCE_CM_ABOUT_REP));
	node.run_until(node.next_timer_ns());
	node.take(ROCE_CM_REP);
	give(about(conn, ROCE_CM_RTU));
	EXPECT_EQ(conn->outcomes, Outcomes{CONNECTED});
}

TEST_F(Passive, RestartedPeerEndsItsStaleConnection)
{
	Conn *old = established(true);
	roce_cm_message first = req(1);
	roce_cm_message second = req(2);

	first.qp_num = second.qp_num = PEER_QP;
	EXPECT_EQ(give(first), nullptr);

	const std::vector<Mad> sent = node.take_sent();

	ASSERT_EQ(sent.size(), 2U);
	EXPECT_EQ(sent[0].fields().reason, ROCE_CM_REJ_STALE);
	EXPECT_EQ(sent[0].fields().receiver_id, first.sender_id);
	EXPECT_EQ(sent[1].fields().type, ROCE_CM_DREQ);
	EXPECT_EQ(sent[1].fields().receiver_id, PEER_ID);
	EXPECT_EQ(old->outcomes, Outcomes{cut_off(ECONNRESET)});
	EXPECT_EQ(node.counters.cm_stale, 1U);

	const Conn *conn = requested(second);

	/* Late copies of the two earlier requests must not do the same to the new one. */
	for (const roce_cm_message &late : {req(0), first}) {
		EXPECT_EQ(give(late), nullptr);
		EXPECT_EQ(node.take(ROCE_CM_REJ).fields().reason, ROCE_CM_REJ_STALE);
	}
	EXPECT_EQ(conn->state, ROCE_CM_REQ_RECEIVED);
}

TEST_F(Passive, RestartedPeerMayUseTheSameId)
{
	const Conn *old = established(true);
	roce_cm_message request = req();

	request.starting_psn++;
	give(request);
	EXPECT_EQ(old->outcomes, Outcomes{cut_off(ECONNRESET)});
}

TEST_F(Passive, AnotherHostsQpOfTheSameNumberIsNoRival)
{
	const Conn *old = established(true);
	roce_cm_message request = req();

	request.path.sender_gid = host(3);
	EXPECT_NE(node.receive(request, host(3)), nullptr);
	EXPECT_TRUE(old->outcomes.empty());
}

class NarrowAccept : public Scripted {
protected:
	void SetUp() override
	{
		Offer offer;

		offer.attr.mtu = 512;
		conn = requested(req());
		node.accept(conn, offer);

		const roce_cm_message refusal = node.take(ROCE_CM_REJ).fields();

		ASSERT_EQ(refusal.reason, ROCE_CM_REJ_INVALID_MTU);
		ASSERT_EQ(refusal.mtu, 512U);
		again.sender_id++;
		again.mtu = 512;
	}

	Conn *conn = nullptr;
	roce_cm_message again = req();
};

TEST_F(NarrowAccept, TakesThePeersSecondTry)
{
	give(req());
	node.take(ROCE_CM_REJ);
	EXPECT_EQ(give(again), nullptr);
	EXPECT_EQ(node.take(ROCE_CM_REP).fields().receiver_id, again.sender_id);
	EXPECT_EQ(give(req()), nullptr);
	give(about(conn, ROCE_CM_RTU));
	EXPECT_EQ(conn->outcomes, Outcomes{CONNECTED});
	EXPECT_EQ(conn->attr.mtu, 512U);
}

TEST_F(NarrowAccept, TakesASecondTryUnderTheSameId)
{
	again.sender_id = PEER_ID;
	give(again);
	give(again);
	EXPECT_TRUE(all_same(node.take_sent(), ROCE_CM_REP));
}

TEST_F(NarrowAccept, KnowsTheFirstTryEvenAfterTheEnd)
{
	give(again);
	give(dreq(conn));
	node.release(conn);
	EXPECT_EQ(give(req()), nullptr);
}

TEST_F(NarrowAccept, DoesNotTakeOtherPrivateDataUnseen)
{
	const uint8_t other = 1;

	again.data = &other;
	again.data_length = 1;
	give(again);
	EXPECT_EQ(conn->outcomes, Outcomes{failed(ECONNRESET)});
}

TEST_F(NarrowAccept, FailsIfThePeerDoesNotTryAgain)
{
	node.pass(5 * SECOND);
	EXPECT_EQ(conn->outcomes, Outcomes{failed(ECONNRESET)});
}

} // namespace cm_test
