/* SPDX-License-Identifier: BSD-3-Clause */

/* The end that connects. */

#include <set>
#include <utility>

#include "script.h"

namespace cm_test {

using Active = Scripted;

TEST_F(Active, RequestSaysWhatWasOffered)
{
	Offer offer = {.data = {1, 2, 3}};

	offer.attr.mtu = 2048;
	offer.attr.max_rd_atomic = 2;
	offer.attr.max_dest_rd_atomic = 9;
	offer.attr.retry_count = 5;
	offer.attr.rnr_retry = 3;
	offer.attr.path = {
		.flow_label = 0xabcde, .traffic_class = 0x68, .hop_limit = 9, .priority = 3};

	const Conn *conn = node.connect(peer, offer);
	const Mad mad = node.take(ROCE_CM_REQ);
	const roce_cm_message sent = mad.fields();

	EXPECT_EQ(sent.service_id, 0x01061c06U);
	EXPECT_EQ(sent.qp_num, OUR_QP);
	EXPECT_EQ(sent.starting_psn, offer.attr.recv_psn);
	EXPECT_EQ(sent.mtu, 2048U);
	EXPECT_EQ(sent.initiator_depth, 2);
	EXPECT_EQ(sent.responder_resources, 9);
	EXPECT_EQ(sent.retry_count, 5);
	EXPECT_EQ(sent.rnr_retry, 3);
	EXPECT_EQ(sent.ack_time, 14);
	EXPECT_EQ(sent.path.flow_label, 0xabcdeU);
	EXPECT_EQ(sent.path.traffic_class, 0x68);
	EXPECT_EQ(sent.path.hop_limit, 9);
	EXPECT_EQ(sent.path.service_level, 3);
	EXPECT_EQ(sent.ip.source_port, conn->info.local_port);
	EXPECT_EQ(mad.data(5), (Bytes{1, 2, 3, 0, 0}));
	EXPECT_GE((sent.max_retries + 1) * roce_cm_time_ns(sent.sender_response_time), 5 * SECOND);
}

TEST_F(Active, ReplySettlesTheAttributes)
{
	Conn *conn = calling();

	give(rep(conn));

	const roce_cm_message rtu = node.take(ROCE_CM_RTU).fields();

	EXPECT_EQ(rtu.sender_id, conn->local_id);
	EXPECT_EQ(rtu.receiver_id, PEER_ID);
	EXPECT_EQ(conn->outcomes, Outcomes{CONNECTED});
	EXPECT_EQ(conn->qp_state, RTE_RDMA_QP_RTS);
	EXPECT_EQ(conn->attr.dest_qp_num, PEER_QP);
	EXPECT_EQ(conn->attr.send_psn, PEER_PSN);
	EXPECT_EQ(conn->attr.max_rd_atomic, 3);
	EXPECT_EQ(conn->attr.max_dest_rd_atomic, 5);
	EXPECT_EQ(conn->attr.rnr_retry, 4);
	EXPECT_EQ(conn->attr.timeout_us, 134218U);
	EXPECT_EQ(node.next_timer_ns(), ROCE_NEVER);
}

TEST_F(Active, IdsCarryTheTagAndDoNotCountUp)
{
	std::set<uint32_t> steps;
	uint32_t last = 0;

	for (int i = 0; i < 100; i++) {
		Conn *conn = node.connect(peer);

		EXPECT_EQ(conn->local_id & Node::TAG_MASK, Node::TAG);
		steps.insert(conn->local_id - std::exchange(last, conn->local_id));
		node.release(conn);
	}
	EXPECT_EQ(steps.size(), 100U);
}

TEST_F(Active, SilenceIsMetWithRetriesThatBackOffAndEndsOnTime)
{
	const uint64_t end_ns = node.now_ns + 5 * SECOND;
	Conn *conn = node.connect(peer);

	node.run_until(end_ns - 1);

	const std::vector<Mad> sent = node.take_sent();

	EXPECT_TRUE(all_same(sent, ROCE_CM_REQ));
	ASSERT_GE(sent.size(), 8U);
	EXPECT_LE(sent.size(), ROCE_CM_MAX_RETRIES + 1);
	/* The gap doubles from 67 ms, and chance takes up to a quarter off each. */
	for (size_t i = 0; i < 3; i++) {
		const uint64_t full_ns = roce_cm_time_ns(14) << i;

		EXPECT_LE(sent[i + 1].sent_at_ns - sent[i].sent_at_ns, full_ns);
		EXPECT_GE(sent[i + 1].sent_at_ns - sent[i].sent_at_ns, full_ns * 3 / 4);
	}
	EXPECT_EQ(node.counters.cm_retries, sent.size() - 1);
	EXPECT_TRUE(conn->outcomes.empty());

	node.run_until(end_ns);

	const roce_cm_message last = node.take(ROCE_CM_REJ).fields();

	EXPECT_EQ(last.reason, ROCE_CM_REJ_TIMEOUT);
	EXPECT_EQ(last.guid, sent[0].fields().guid);
	EXPECT_EQ(last.sender_id, sent[0].fields().sender_id);
	EXPECT_EQ(conn->outcomes, Outcomes{failed(ETIMEDOUT)});
	EXPECT_EQ(conn->qp_state, RTE_RDMA_QP_ERR);
	EXPECT_EQ(node.counters.cm_timeouts, 1U);
	EXPECT_EQ(node.next_timer_ns(), ROCE_NEVER);
}

TEST_F(Active, MraStopsRetriesForItsServiceTime)
{
	Conn *conn = calling();

	give(mra(conn, ROCE_CM_ABOUT_REQ, 18));
	node.pass(roce_cm_time_ns(18) - 1);
	EXPECT_TRUE(node.sent.empty());
	node.pass(1);
	node.take(ROCE_CM_REQ);
	give(rep(conn));
	EXPECT_EQ(conn->outcomes, Outcomes{CONNECTED});
}

TEST_F(Active, MraCannotStretchTheTimeoutOrSilenceItAll)
{
	Conn *conn = calling();

	give(mra(conn, ROCE_CM_ABOUT_REQ, 31));
	node.pass(2500 * MS - 1);
	EXPECT_TRUE(node.sent.empty());
	node.pass(1);
	node.take(ROCE_CM_REQ);
	give(mra(conn, ROCE_CM_ABOUT_REQ, 31));
	node.pass(2500 * MS);
	EXPECT_EQ(conn->outcomes, Outcomes{failed(ETIMEDOUT)});
}

TEST_F(Active, RepeatedReplyGetsTheRtuAgain)
{
	Conn *conn = established(false);

	give(rep(conn));
	node.take(ROCE_CM_RTU);
	EXPECT_TRUE(conn->outcomes.empty());
	EXPECT_EQ(node.counters.cm_duplicates, 1U);
}

TEST_F(Active, ReplyAfterGivingUpIsRejected)
{
	Conn *conn = calling();

	node.release(conn);
	EXPECT_EQ(node.take(ROCE_CM_REJ).fields().reason, ROCE_CM_REJ_TIMEOUT);
	give(rep(conn));
	EXPECT_EQ(node.take(ROCE_CM_REJ).fields().receiver_id, PEER_ID);
	EXPECT_EQ(conn->qp_state, RTE_RDMA_QP_INIT);
}

TEST_F(Active, ReplyForAQpThatWasStoppedIsRejected)
{
	Conn *conn = calling();

	conn->qp_state = RTE_RDMA_QP_ERR;
	give(rep(conn));
	EXPECT_EQ(node.take(ROCE_CM_REJ).fields().receiver_id, PEER_ID);
	EXPECT_EQ(conn->outcomes, Outcomes{failed(EINVAL)});
}

TEST_F(Active, EachRejectionHasItsError)
{
	const std::pair<uint16_t, int> cases[] = {
		{8, ECONNREFUSED}, {28, ECONNABORTED}, {3, EPROTO}, {12, EPROTO}, {999, EPROTO}};
	const Bytes why = {'n', 'o'};

	for (const auto &[reason, error] : cases) {
		Conn *conn = calling();
		roce_cm_message refusal = rej(conn, reason);

		refusal.sender_id = 0;
		refusal.data = why.data();
		refusal.data_length = why.size();
		give(refusal);
		give(refusal);
		EXPECT_EQ(conn->outcomes, Outcomes{failed(error)}) << reason;
		EXPECT_EQ(conn->info.reject_reason, reason);
		EXPECT_EQ(conn->info.private_data_len, RTE_RDMA_REJECT_DATA_MAX);
		EXPECT_STREQ(reinterpret_cast<char *>(conn->info.private_data), "no");
		node.release(conn);
		EXPECT_TRUE(node.sent.empty());
	}
}

TEST_F(Active, AsksAgainWithTheMtuThatThePeerNames)
{
	Conn *conn = calling();
	roce_cm_message refusal = rej(conn, ROCE_CM_REJ_INVALID_MTU);

	refusal.mtu = 1024;
	give(refusal);

	const roce_cm_message again = node.take(ROCE_CM_REQ).fields();

	EXPECT_EQ(again.mtu, 1024U);
	EXPECT_NE(again.sender_id, refusal.receiver_id);
	give(refusal);
	EXPECT_EQ(node.counters.drop_cm_unknown_id, 1U);
	give(rep(conn));
	EXPECT_EQ(conn->outcomes, Outcomes{CONNECTED});
	EXPECT_EQ(conn->attr.mtu, 1024U);
}

TEST_F(Active, HalvesTheMtuIfThePeerNamesNoLowerOne)
{
	Conn *conn = calling();

	for (uint32_t mtu : {2048, 1024, 512, 256}) {
		roce_cm_message refusal = rej(conn, ROCE_CM_REJ_INVALID_MTU);

		refusal.mtu = mtu == 1024 ? 4096 : 0;
		give(refusal);
		EXPECT_EQ(node.take(ROCE_CM_REQ).fields().mtu, mtu);
	}
	give(rej(conn, ROCE_CM_REJ_INVALID_MTU));
	EXPECT_EQ(conn->outcomes, Outcomes{failed(EPROTO)});
	EXPECT_EQ(conn->info.reject_reason, ROCE_CM_REJ_INVALID_MTU);
}

TEST_F(Active, AsksAgainAfterAPauseIfThePeerCallsItStale)
{
	Conn *conn = calling();
	const uint32_t first_id = conn->local_id;

	give(rej(conn, ROCE_CM_REJ_STALE));
	EXPECT_TRUE(node.sent.empty());
	node.run_until(node.next_timer_ns());
	EXPECT_NE(node.take(ROCE_CM_REQ).fields().sender_id, first_id);
	give(rep(conn));
	EXPECT_EQ(conn->outcomes, Outcomes{CONNECTED});
	EXPECT_EQ(conn->info.reject_reason, 0);
}

TEST_F(Active, FailsIfItIsStaleToTheEnd)
{
	const uint64_t end_ns = node.now_ns + 5 * SECOND;
	Conn *conn = calling();

	for (int i = 0; i < 20 && conn->outcomes.empty(); i++) {
		give(rej(conn, ROCE_CM_REJ_STALE));
		node.run_until(node.next_timer_ns());
	}
	EXPECT_EQ(node.now_ns, end_ns);
	EXPECT_EQ(conn->outcomes, Outcomes{failed(EPROTO)});
	EXPECT_EQ(conn->info.reject_reason, ROCE_CM_REJ_STALE);
}

TEST_F(Active, ReplyThatNamesAConnectedQpEndsTheOldConnection)
{
	Conn *old = established(false);
	Conn *conn = calling({.qp_num = OUR_QP + 1});
	roce_cm_message reply = rep(conn);

	reply.sender_id++;
	give(reply);

	const std::vector<Mad> sent = node.take_sent();

	ASSERT_EQ(sent.size(), 2U);
	EXPECT_EQ(sent[0].fields().type, ROCE_CM_DREQ);
	EXPECT_EQ(sent[0].fields().receiver_id, PEER_ID);
	EXPECT_EQ(old->outcomes, Outcomes{cut_off(ECONNRESET)});
	EXPECT_EQ(old->qp_state, RTE_RDMA_QP_ERR);
	EXPECT_EQ(conn->outcomes, Outcomes{CONNECTED});
}

TEST_F(Active, LateRefusalOfTheRequestLeavesTheConnectionAlone)
{
	Conn *conn = established(false);

	give(rej(conn, ROCE_CM_REJ_INVALID_SERVICE_ID));
	EXPECT_EQ(node.counters.drop_cm_unexpected, 1U);
	EXPECT_EQ(conn->qp_state, RTE_RDMA_QP_RTS);
}

TEST_F(Active, ReplyWithAnImpossibleQpIsDropped)
{
	Conn *conn = calling();

	for (uint32_t qp_num : {0, 1, 0xffffff}) {
		roce_cm_message reply = rep(conn);

		reply.qp_num = qp_num;
		give(reply);
	}
	EXPECT_EQ(node.counters.drop_cm_malformed, 3U);
	EXPECT_TRUE(conn->outcomes.empty());
}

TEST_F(Active, OnlyThePeersAddressCanAnswer)
{
	Conn *conn = calling();

	for (const roce_cm_message &message :
	     {rep(conn), rej(conn, 28), mra(conn, ROCE_CM_ABOUT_REQ, 24), dreq(conn)})
		node.receive(message, host(3));
	EXPECT_EQ(node.counters.drop_wrong_source, 4U);
	EXPECT_TRUE(node.sent.empty());
	EXPECT_TRUE(conn->outcomes.empty());
}

TEST_F(Active, MessagesOutOfTurnAreDropped)
{
	Conn *conn = calling();

	give(about(conn, ROCE_CM_RTU));
	give(about(conn, ROCE_CM_DREP));
	give(mra(conn, ROCE_CM_ABOUT_REP, 24));
	EXPECT_EQ(node.counters.drop_cm_unexpected, 3U);
	EXPECT_TRUE(conn->outcomes.empty());
	EXPECT_TRUE(node.sent.empty());
}

} // namespace cm_test
