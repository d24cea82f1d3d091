/* SPDX-License-Identifier: BSD-3-Clause */

/* Timestamps on each kind of receive. cq.cc has the clock itself. */

#include "shorthand.h"

namespace rdma_test {

class Timestamp : public TargetTest {
protected:
	static constexpr rte_rdma_qp_conf STAMPED = {.flags = RTE_RDMA_QP_F_TIMESTAMP};

	void SetUp() override
	{
		TargetTest::SetUp();
		SKIP_WITHOUT(RTE_RDMA_CAPA_TIMESTAMP);
	}

	uint64_t now_ns() const
	{
		uint64_t time_ns = 0;

		MUST(rte_rdma_clock_get(b.dev_id, &time_ns));
		return time_ns;
	}

	/* The receive that the request ends, whose time must lie between its post and its poll. */
	rte_rdma_completion arrival_of(rte_rdma_qp *qp, const rte_rdma_send_wr &wr) const
	{
		const uint64_t before_ns = now_ns();

		post(qp, unsignalled(wr));

		const rte_rdma_completion completion = next_completion(b.cq);

		EXPECT_NE(completion.flags & RTE_RDMA_COMPLETION_F_TIMESTAMP, 0U);
		EXPECT_GE(completion.timestamp_ns, before_ns);
		EXPECT_LE(completion.timestamp_ns, now_ns());
		return completion;
	}
};
RUN_ON_TARGETS(Timestamp);

TEST_P(Timestamp, ComesWithAllElseThatAReceiveTells)
{
	const Pair pair = make_pair(STAMPED);

	for (const uint32_t length : {0U, 1U, 32U, 64U, 9000U}) {
		const Buffer &sink = buffer(9000);

		post(pair.b, recv_wr(sink.at(), sink.size(), length));

		const rte_rdma_completion sent = arrival_of(
			pair.a, with_imm(send_wr(buffer(9000).fill(1).at(), length), 0x01020304));

		EXPECT_TRUE(succeeded(sent, RTE_RDMA_OP_RECV, length));
		EXPECT_TRUE(sink.holds(1, length));
		EXPECT_EQ(sent.user, length);
		EXPECT_EQ(sent.imm, 0x01020304U);
	}
	post(pair.b, recv_wr(nullptr, 0));

	const rte_rdma_completion written = arrival_of(
		pair.a, with_imm(write_wr(buffer(8).at(), 8, remote(expose(b.pd, buffer(8)))), 5));

	EXPECT_TRUE(succeeded(written, RTE_RDMA_OP_RECV_WRITE, 8));
	EXPECT_EQ(written.imm, 5U);
}

TEST_P(Timestamp, ComesWithADatagram)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_UD);

	rte_rdma_qp *from = make_ud(a);
	rte_rdma_qp *to = make_ud(b, STAMPED);

	post(to, recv_wr(buffer(100).at(), 100));

	const rte_rdma_completion completion =
		arrival_of(from, addressed(send_wr(buffer(8).at(), 8), make_ah(a, b.addr),
					   rte_rdma_qp_num(to)));

	EXPECT_TRUE(succeeded(completion, RTE_RDMA_OP_RECV, RTE_RDMA_GRH_SIZE + 8));
	EXPECT_EQ(completion.flags, RTE_RDMA_COMPLETION_F_TIMESTAMP | RTE_RDMA_COMPLETION_F_GRH);
	EXPECT_EQ(completion.source_qp_num, rte_rdma_qp_num(from));
}

TEST_P(Timestamp, OnlyTheQpThatAsksGetsThemFromASharedCqAndSrq)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_SRQ);

	const rte_rdma_srq_conf fed = {.pool = mbuf_pool(64, 128), .depth = 16};
	rte_rdma_srq *srq = MUST(rte_rdma_srq_create(b.worker, &fed));
	const Pair plain = establish({make_qp(a), make_qp(b, {.srq = srq})});
	const Pair stamped =
		establish({make_qp(a), make_qp(b, {.srq = srq, .flags = STAMPED.flags})});
	const rte_rdma_send_wr send = send_wr(buffer(100).at(), 100);

	for (int round = 0; round < 20; round++) {
		rte_pktmbuf_free(arrival_of(stamped.a, send).mbuf);
		post(plain.a, unsignalled(send));

		const rte_rdma_completion completion = next_completion(b.cq);

		rte_pktmbuf_free(completion.mbuf);
		EXPECT_EQ(completion.flags, 0U);
		EXPECT_EQ(completion.timestamp_ns, 0U);
	}
}

TEST_P(Timestamp, BurstKeepsItsOrderAndFlushedReceivesHaveNone)
{
	constexpr uint32_t COUNT = 100;
	const Pair pair = make_pair(STAMPED);
	const Buffer &data = buffer(100);
	uint64_t last_ns = now_ns();

	for (uint32_t i = 0; i < 2 * COUNT; i++)
		post(pair.b, recv_wr(data.at(), data.size(), i));
	ASSERT_TRUE(
		stream(pair.a, a.cq, COUNT, [&](uint64_t i) { return send_wr(data.at(), 0, i); }));

	const std::vector<rte_rdma_completion> arrived = next_completions(b.cq, COUNT);

	EXPECT_TRUE(in_order(arrived, RTE_RDMA_SUCCESS));
	for (const rte_rdma_completion &completion : arrived)
		EXPECT_GE(completion.timestamp_ns, std::exchange(last_ns, completion.timestamp_ns));
	MUST(move_to(pair.b, RTE_RDMA_QP_ERR));

	const std::vector<rte_rdma_completion> flushed = next_completions(b.cq, COUNT);

	EXPECT_TRUE(in_order(flushed, RTE_RDMA_FLUSHED, COUNT));
	for (const rte_rdma_completion &completion : flushed)
		EXPECT_EQ(completion.flags, 0U);
}

} // namespace rdma_test
