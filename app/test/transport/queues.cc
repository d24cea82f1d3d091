/* SPDX-License-Identifier: BSD-3-Clause */

/* CQs, SRQs and a QP's states, as the transport keeps them. */

#include <gtest/gtest.h>

#include "sim/script.h"

using namespace sim;

namespace {

class Queues : public testing::Test, public Script {
protected:
	Buffer buffer{2048}, message{8};
};

using FullCq = Queues;
using CqNotify = Queues;
using QpState = Queues;
using SharedRq = Queues;

TEST_F(FullCq, HoldsBackSendCompletionsAndTheirSlots)
{
	conf.send_cq = &host.add_cq(2);
	start();
	for (int user = 1; user <= 5; user++)
		post(message.request(RTE_RDMA_OP_SEND, user));
	give(ack(3));
	give(ack(4));
	EXPECT_EQ(events(), "overrun");
	EXPECT_EQ(roce_sq_count(&qp->sq), 3U);
	EXPECT_EQ(roce_qp_deadline(qp), ROCE_NEVER);
	for (const char *expected : {"send 1 8B, send 2 8B", "send 3 8B, send 4 8B", "send 5 8B"}) {
		EXPECT_EQ(completions(), expected);
		output();
	}
}

TEST_F(FullCq, AnswersTheLastPacketOfAMessageWithAnRnrNak)
{
	const Packet last(ROCE_SEND_LAST, 2, 8, 1024);

	conf.send_cq = &host.add_cq(1);
	start();
	qp->post(message.receive(1));
	qp->post(buffer.receive(2));
	qp->post(message.receive(3));
	EXPECT_EQ(give({Packet(ROCE_SEND_ONLY, 0), Packet(ROCE_SEND_FIRST, 1, 1024), last}),
		  "nak_rnr 2 msn=1");
	EXPECT_EQ(events(), "overrun");
	EXPECT_EQ(completions(), "recv 1 0B");
	EXPECT_EQ(give({last, Packet(ROCE_WRITE_ONLY_IMM, 3)}), "nak_rnr 3 msn=2");
	EXPECT_EQ(completions(), "recv 2 1032B");
	EXPECT_TRUE(buffer.holds(noise(), 1032));
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY_IMM, 3)), "ack 3 msn=3");
	EXPECT_EQ(completions(), "recv_write 3 0B imm=0");
}

TEST_F(FullCq, LetsTheCauseOutBeforeTheFlushes)
{
	conf.send_cq = &host.add_cq(1);
	start();
	post(message.request(RTE_RDMA_OP_SEND, 1));
	qp->post(message.receive(2));
	qp->post(message.receive(3));
	give(Packet(ROCE_SEND_ONLY, 0, 9));
	for (const char *expected : {"recv 2 local_length", "recv 3 flushed", "send 1 flushed"}) {
		EXPECT_EQ(completions(), expected);
		output();
	}
}

TEST_F(FullCq, AForcedFlushGoesPastTheDepthAndKeepsSuccesses)
{
	conf.send_cq = &host.add_cq(1);
	start();
	for (int user = 1; user <= 3; user++)
		post(message.request(RTE_RDMA_OP_SEND, user));
	qp->post(buffer.receive(4));
	qp->post(buffer.receive(5));
	give({ack(1), Packet(ROCE_SEND_FIRST, 0, 1024)});
	qp->flush();
	EXPECT_EQ(completions(),
		  "send 1 8B, send 2 8B, send 3 flushed, recv 4 flushed, recv 5 flushed");
}

TEST_F(CqNotify, FiresOnceForEachArming)
{
	start();
	for (int user = 1; user <= 3; user++)
		qp->post(message.receive(user));
	give(Packet(ROCE_SEND_ONLY, 0));
	qp->recv_cq->arm = ROCE_CQ_ARMED;
	EXPECT_EQ(events(), "");
	give({Packet(ROCE_SEND_ONLY, 1), Packet(ROCE_SEND_ONLY, 2)});
	EXPECT_EQ(events(), "notify");
}

TEST_F(CqNotify, SolicitedOnlyFiresForSolicitedMessagesAndErrors)
{
	start();
	for (int user = 1; user <= 3; user++)
		qp->post(message.receive(user));
	qp->recv_cq->arm = ROCE_CQ_ARMED_SOLICITED;
	give(Packet(ROCE_SEND_ONLY, 0));
	EXPECT_EQ(events(), "");
	give(Packet(ROCE_SEND_ONLY, 1).soliciting());
	EXPECT_EQ(events(), "notify");
	qp->recv_cq->arm = ROCE_CQ_ARMED_SOLICITED;
	qp->flush();
	EXPECT_EQ(events(), "notify");
}

TEST_F(Queues, SignalAllAndTimestampsComeFromTheQpsFlags)
{
	rte_rdma_send_wr unsignalled = message.request(RTE_RDMA_OP_SEND, 1);

	conf.flags = RTE_RDMA_QP_F_SIGNAL_ALL | RTE_RDMA_QP_F_TIMESTAMP;
	start();
	unsignalled.flags = 0;
	post(unsignalled);
	qp->post(buffer.receive(2));
	give({ack(0), Packet(ROCE_SEND_FIRST, 0, 1024)});
	wait(777);
	give(Packet(ROCE_SEND_LAST, 1, 1));
	ASSERT_EQ(completions(), "send 1 8B, recv 2 1025B");
	EXPECT_EQ(polled[1].flags, RTE_RDMA_COMPLETION_F_TIMESTAMP);
	EXPECT_EQ(polled[1].timestamp_ns, now_ns);
}

TEST_F(Queues, ListsAndInlineDataAreCopiedWhenPosted)
{
	Buffer pieces({1, 0, 1000, 7}), short_pieces({3, 0, 61});
	rte_rdma_send_wr inline_wr = short_pieces.fill(noise(1008)).request(RTE_RDMA_OP_SEND, 2);

	start();
	qp->post(pieces.fill(noise()).request(RTE_RDMA_OP_SEND, 1));
	inline_wr.flags |= RTE_RDMA_WR_F_INLINE;
	qp->post(inline_wr);
	pieces.pieces.assign(4, {});
	short_pieces.fill(noise());
	EXPECT_EQ(output(), "send_only 0 1008B!, send_only 1 64B!");
	EXPECT_EQ(sent_payload(), noise_bytes(1072));
}

TEST_F(QpState, TakesRequestsFromRtrOnAndResponsesInRts)
{
	attr.state = RTE_RDMA_QP_INIT;
	start();
	qp->post(message.receive(1));
	EXPECT_EQ(give(Packet(ROCE_SEND_ONLY, 0, 8)), "");
	attr.state = RTE_RDMA_QP_RTR;
	qp->modify(attr);
	EXPECT_EQ(give({Packet(ROCE_SEND_ONLY, 0, 8), ack(0)}), "ack 0 msn=1");
	EXPECT_EQ(counted(), "tx_acks=1, drop_qp_state=2");
	attr.state = RTE_RDMA_QP_RTS;
	qp->modify(attr);
	EXPECT_EQ(give(Packet(ROCE_WRITE_ONLY, 1)), "ack 1 msn=2");
}

TEST_F(QpState, AChangeInRtsKeepsTheSequences)
{
	start();
	post(message.request(RTE_RDMA_OP_SEND, 1));
	give(Packet(ROCE_WRITE_ONLY, 0));
	attr.rnr_delay_us = 10;
	qp->modify(attr);
	EXPECT_EQ(post(message.request(RTE_RDMA_OP_SEND, 2)), "send_only 1 8B!");
	EXPECT_EQ(give(Packet(ROCE_SEND_ONLY, 1)), "nak_rnr 1 msn=1");
	EXPECT_EQ(sent[0].header.syndrome, ROCE_AETH_RNR_NAK | 1);
}

TEST_F(QpState, ErrFlushesUnsignalledAndLaterRequestsWithNoEvent)
{
	rte_rdma_send_wr unsignalled = message.request(RTE_RDMA_OP_SEND, 1);

	start();
	unsignalled.flags = 0;
	post(unsignalled);
	qp->move_to(RTE_RDMA_QP_ERR);
	qp->post(message.receive(3));
	EXPECT_EQ(post(message.request(RTE_RDMA_OP_READ, 2)), "");
	EXPECT_EQ(completions(), "send 1 flushed, read 2 flushed, recv 3 flushed");
	EXPECT_EQ(events(), "");
	EXPECT_EQ(roce_qp_deadline(qp), ROCE_NEVER);
}

TEST_F(QpState, ErrStillAcknowledgesWhatWasDeliveredButSendsNoMoreData)
{
	const auto take_then_stop = [&](const std::vector<Packet> &burst) {
		start();
		for (const Packet &packet : burst) {
			const Bytes frame = frame_of(packet);
			const roce_packet parsed = packet_in(frame);

			roce_qp_input(qp, &parsed, 1, now_ns);
		}
		qp->move_to(RTE_RDMA_QP_ERR);
		return output();
	};

	buffer.expose(host.keys);
	EXPECT_EQ(take_then_stop({Packet(ROCE_WRITE_ONLY, 0)}), "ack 0 msn=1");
	EXPECT_EQ(take_then_stop({read_request(0, buffer, 8), Packet(ROCE_WRITE_ONLY, 1)}), "");
}

TEST_F(QpState, ResetForgetsTheOldConnection)
{
	buffer.expose(host.keys);
	start();
	qp->post(buffer.receive(1));
	post(buffer.request(RTE_RDMA_OP_SEND, 2));
	give({fetch_add(0, buffer, 1), Packet(ROCE_SEND_FIRST, 1, 1024),
	      ack(0, ROCE_NAK_SEQUENCE)});
	qp->flush();
	EXPECT_EQ(completions(), "send 2 flushed, recv 1 flushed");
	qp->move_to(RTE_RDMA_QP_RESET);
	EXPECT_EQ(qp->retransmits, 0U);

	attr.recv_psn++;
	qp->modify(attr);
	qp->post(message.receive(3));
	EXPECT_EQ(give(fetch_add(-1, buffer, 1)), "");
	EXPECT_EQ(give(Packet(ROCE_SEND_ONLY, 0, 8)), "ack 0 msn=1");
	EXPECT_EQ(post(message.request(RTE_RDMA_OP_SEND, 4)), "send_only 0 8B!");
	give(ack(0));
	EXPECT_EQ(completions(), "recv 3 8B, send 4 8B");
}

TEST_F(SharedRq, UsesReceivesOnlyOncePublished)
{
	const rte_rdma_recv_wr wr = message.receive(1);

	conf.srq = &host.add_srq(4);
	start();
	roce_rq_push(conf.srq, &wr, wr.length);
	EXPECT_EQ(give(Packet(ROCE_SEND_ONLY, 0, 8)), "nak_rnr 0 msn=0");
	roce_rq_publish(conf.srq);
	EXPECT_EQ(give(Packet(ROCE_SEND_ONLY, 0, 8)), "ack 0 msn=1");
}

TEST_F(SharedRq, ReportsOnceThatItRunsLow)
{
	conf.srq = &host.add_srq(4);
	conf.srq->limit = 2;
	start();
	for (int user = 1; user <= 4; user++)
		qp->post(message.receive(user));
	for (int psn = 0; psn < 4; psn++) {
		give(Packet(ROCE_SEND_ONLY, psn));
		EXPECT_EQ(events(), psn == 2 ? "srq_low" : "") << psn;
	}
}

TEST_F(SharedRq, AMessageKeepsItsListWhenTheSlotIsReused)
{
	Buffer first({1000, 100}), second({10, 2000});

	conf.srq = &host.add_srq(1);
	start();
	qp->post(first.receive(1));
	give(Packet(ROCE_SEND_FIRST, 0, 1024));
	qp->post(second.receive(2));
	give(Packet(ROCE_SEND_LAST, 1, 8, 1024));
	EXPECT_TRUE(first.holds(noise(), 1032));
	EXPECT_TRUE(second.untouched());
}

TEST_F(SharedRq, AQpDestroyedInMidMessageTakesOnlyItsOwnReceive)
{
	conf.srq = &host.add_srq(4);
	conf.send_cq = &host.add_cq(8);
	start();
	qp->post(buffer.receive(1));
	qp->post(message.receive(2));
	qp->post(message.receive(3));
	give(Packet(ROCE_SEND_FIRST, 0, 1024));
	host.destroy(*qp);

	start();
	give(Packet(ROCE_SEND_ONLY, 0, 8));
	roce_rq_discard(conf.srq, conf.send_cq);
	ASSERT_EQ(completions(), "recv 1 flushed, recv 2 8B, recv 3 flushed");
	EXPECT_EQ(polled[1].qp_num, qp->qp_num);
	EXPECT_EQ(polled[2].qp_num, 0U);
}

} // namespace
