/* SPDX-License-Identifier: BSD-3-Clause */

/* Who owns an mbuf chain, and when. Each mbuf has room for 600 bytes, and the MTU is 1024. */

#include <gtest/gtest.h>

#include "sim/pool.h"
#include "sim/script.h"

using namespace sim;

namespace {

/* The pool is the first base, so that it outlives the queues. */
class Mbufs : public testing::Test, public Pool, public Script {
protected:
	Mbufs() : Pool(8, 600)
	{
	}

	void TearDown() override
	{
		EXPECT_EQ(in_use(), 0U);
	}

	void start_on_pool()
	{
		conf.pool = mempool;
		start();
	}

	rte_rdma_send_wr read_into(size_t nb_segments, uint32_t length)
	{
		auto wr = chain_request(RTE_RDMA_OP_READ, chain(std::vector<uint16_t>(nb_segments)),
					1);

		wr.length = length;
		return wr;
	}
};

TEST_F(Mbufs, ASentChainStaysForResendingAndIsFreedByItsAck)
{
	start();
	post(chain_request(RTE_RDMA_OP_SEND, chain({500, 0, 600, 30}, noise()), 1));
	EXPECT_EQ(sent_payload(), noise_bytes(1130));
	give(ack(1, ROCE_NAK_SEQUENCE));
	EXPECT_EQ(sent_payload(), noise_bytes(106, 1024));
	EXPECT_EQ(in_use(), 4U);
	give(ack(1));
	EXPECT_EQ(completions(), "");
}

TEST_F(Mbufs, AFailedSendFreesItsChain)
{
	start();
	post(chain_request(RTE_RDMA_OP_SEND, chain({8, 8}, noise()), 1));
	post(chain_request(RTE_RDMA_OP_WRITE, chain({8}, noise()), 2));
	give(ack(0, ROCE_NAK_OPERATION));
	ASSERT_EQ(completions(), "send 1 remote_operation, write 2 flushed");
	EXPECT_EQ(polled[0].mbuf, nullptr);
}

TEST_F(Mbufs, AnUnsignalledReadReturnsItsChainCutToLength)
{
	start();
	post(read_into(4, 1200));
	give({Packet(ROCE_READ_RESPONSE_FIRST, 0, 1024),
	      Packet(ROCE_READ_RESPONSE_LAST, 1, 176, 1024)});
	ASSERT_EQ(completions(), "read 1 1200B");
	EXPECT_EQ(in_use(), 2U);
	EXPECT_EQ(consume(polled[0].mbuf), noise_bytes(1200));
}

TEST_F(Mbufs, FlushedReadsAndReceivesReturnAnEmptyChain)
{
	start();
	post(read_into(2, 1200));
	qp->post(chain_receive(chain({0, 0}), 2));
	qp->flush();
	ASSERT_EQ(completions(), "read 1 flushed, recv 2 flushed");
	EXPECT_EQ(consume(polled[0].mbuf), Bytes());
	EXPECT_EQ(consume(polled[1].mbuf), Bytes());
}

TEST_F(Mbufs, APostedChainIsFilledAndCut)
{
	start();
	qp->post(chain_receive(chain({0, 5, 0}), 1));
	qp->post(chain_receive(chain({0, 0}), 2));
	give({Packet(ROCE_SEND_ONLY, 0, 601), Packet(ROCE_WRITE_ONLY_IMM, 1)});
	ASSERT_EQ(completions(), "recv 1 601B, recv_write 2 0B imm=0");
	EXPECT_EQ(in_use(), 3U);
	EXPECT_EQ(consume(polled[0].mbuf), noise_bytes(601));
	EXPECT_EQ(consume(polled[1].mbuf), Bytes());
}

TEST_F(Mbufs, APoolGivesEachMessageWhatItNeeds)
{
	start_on_pool();
	give({Packet(ROCE_SEND_ONLY, 0), Packet(ROCE_WRITE_ONLY_IMM, 1),
	      Packet(ROCE_SEND_FIRST, 2, 1024), Packet(ROCE_SEND_MIDDLE, 3, 1024, 1024),
	      Packet(ROCE_SEND_LAST, 4, 352, 2048)});
	ASSERT_EQ(completions(), "recv 0 0B, recv_write 0 0B imm=0, recv 0 2400B");
	EXPECT_EQ(in_use(), 5U);
	EXPECT_EQ(consume(polled[0].mbuf), Bytes());
	EXPECT_EQ(polled[1].mbuf, nullptr);
	EXPECT_EQ(consume(polled[2].mbuf), noise_bytes(2400));
}

TEST_F(Mbufs, AnEmptyPoolDrawsAnRnrNakEvenInMidMessage)
{
	const Packet last(ROCE_SEND_LAST, 1, 1000, 1024);
	rte_mbuf *hoard = chain({0, 0, 0, 0, 0});

	start_on_pool();
	EXPECT_EQ(give({Packet(ROCE_SEND_FIRST, 0, 1024), last}), "nak_rnr 1 msn=0");
	consume(hoard);
	EXPECT_EQ(give(last), "ack 1 msn=1");
	ASSERT_EQ(completions(), "recv 0 2024B");
	EXPECT_EQ(consume(polled[0].mbuf), noise_bytes(2024));
}

TEST_F(Mbufs, TheLastOfAPoolGoToTheFirstMessagesOfARun)
{
	rte_mbuf *hoard = chain({0, 0, 0, 0, 0});

	start_on_pool();
	EXPECT_EQ(give({Packet(ROCE_SEND_ONLY, 0, 1000), Packet(ROCE_SEND_ONLY, 1, 1000),
			Packet(ROCE_SEND_ONLY, 2, 1000)}),
		  "nak_rnr 1 msn=1");
	consume(hoard);
	EXPECT_EQ(give(Packet(ROCE_SEND_ONLY, 1, 1000)), "ack 1 msn=2");
	ASSERT_EQ(completions(), "recv 0 1000B, recv 0 1000B");
	for (const rte_rdma_completion &completion : polled)
		EXPECT_EQ(consume(completion.mbuf), noise_bytes(1000));
}

TEST_F(Mbufs, AMessageLongerThanTheLongestChainFails)
{
	conf.max_sges = 1;
	start_on_pool();
	EXPECT_EQ(give(Packet(ROCE_SEND_ONLY, 0, 601)), "nak_invalid 0 msn=0");
	ASSERT_EQ(completions(), "recv 0 local_length");
	EXPECT_EQ(consume(polled[0].mbuf), Bytes());
}

TEST_F(Mbufs, AHalfFilledChainGoesBackToItsPoolUnseen)
{
	conf.srq = &host.add_srq(0, 4, mempool);
	start();
	give(Packet(ROCE_SEND_FIRST, 0, 1024));
	EXPECT_EQ(in_use(), 2U);
	qp->flush();
	EXPECT_EQ(completions(), "");
}

TEST_F(Mbufs, UcReusesTheChainOfALostMessage)
{
	conf.type = RTE_RDMA_QP_UC;
	start_on_pool();
	give({uc(ROCE_SEND_FIRST, 0, 1024, 99), uc(ROCE_WRITE_ONLY_IMM, 2),
	      uc(ROCE_SEND_ONLY, 3, 8)});
	ASSERT_EQ(completions(), "recv_write 0 0B imm=0 lost=1, recv 0 8B");
	EXPECT_EQ(consume(polled[1].mbuf), noise_bytes(8));
}

TEST_F(Mbufs, DiscardingQueuesFreesTheirChains)
{
	conf.srq = &host.add_srq(2);
	start();
	qp->post(chain_receive(chain({0, 0}), 1));
	qp->post(chain_receive(chain({0, 0}), 2));
	give(Packet(ROCE_SEND_ONLY, 0, 8));
	roce_rq_discard(conf.srq, nullptr);
	EXPECT_EQ(in_use(), 1U);
	roce_cq_discard(qp->recv_cq);
}

} // namespace
