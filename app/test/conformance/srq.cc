/* SPDX-License-Identifier: BSD-3-Clause */

/* Shared receive queues. */

#include <rte_mbuf.h>

#include "shorthand.h"

namespace rdma_test {

class Srq : public TargetTest {
protected:
	static constexpr uint32_t DEPTH = 20;

	void SetUp() override
	{
		TargetTest::SetUp();
		SKIP_WITHOUT(RTE_RDMA_CAPA_SRQ);
		flush_cq = make_cq(b, 2);

		const rte_rdma_srq_conf conf = {.user = this, .flush_cq = flush_cq, .depth = DEPTH};

		srq = MUST(rte_rdma_srq_create(b.worker, &conf));
	}

	Pair shared_pair()
	{
		return establish({make_qp(a), make_qp(b, {.srq = srq})}, path_mtu(256),
				 path_mtu(256));
	}

	/* Each receive's user value is its index in `sinks`. */
	void queue(uint32_t count, uint32_t length = 8)
	{
		for (uint32_t i = 0; i < count; i++) {
			const rte_rdma_recv_wr wr = recv_wr(
				sinks.emplace_back(&buffer(length))->at(), length, nb_queued++);

			MUST(rte_rdma_srq_queue(srq, &wr, 1) == 1 ? 0 : -rte_errno);
		}
	}

	void supply(uint32_t count, uint32_t length = 8)
	{
		queue(count, length);
		rte_rdma_srq_submit(srq);
	}

	void consume(Pair pair)
	{
		MUST(-perform(pair.a, a.cq, send_wr(nullptr, 0)));
		next_completion(b.cq);
	}

	rte_rdma_cq *flush_cq = nullptr;
	rte_rdma_srq *srq = nullptr;
	std::vector<const Buffer *> sinks;
	uint64_t nb_queued = 0;
};
RUN_ON_TARGETS(Srq);

TEST_P(Srq, ReceivesAreNotUsedBeforeTheFlush)
{
	const Pair pair = shared_pair();

	queue(1);
	post(pair.a, send_wr(buffer(8).fill(1).at(), 8));
	EXPECT_TRUE(late_completions(b.cq).empty());
	rte_rdma_srq_submit(srq);

	const rte_rdma_completion completion = next_completion(b.cq);

	EXPECT_TRUE(succeeded(completion, RTE_RDMA_OP_RECV, 8));
	EXPECT_EQ(completion.qp_num, rte_rdma_qp_num(pair.b));
	EXPECT_TRUE(sinks[0]->holds(1));
}

TEST_P(Srq, TakesReceivesUpToItsDepthAndItsQpsTakeNone)
{
	const Pair pair = shared_pair();
	const std::vector<rte_rdma_recv_wr> wrs(DEPTH + 1, recv_wr(nullptr, 0));

	EXPECT_EQ(try_post(pair.b, wrs[0]), EINVAL);
	EXPECT_EQ(rte_rdma_srq_queue(srq, wrs.data(), wrs.size()), DEPTH);
	EXPECT_EQ(rte_errno, ENOSPC);
	rte_rdma_srq_submit(srq);
	for (uint32_t round = 0; round < 3 * DEPTH; round++) {
		consume(pair);
		ASSERT_EQ(rte_rdma_srq_queue(srq, wrs.data(), 2), 1);
		rte_rdma_srq_submit(srq);
	}
}

TEST_P(Srq, BadConfigurationIsRefused)
{
	const rte_rdma_srq_conf bad[] = {
		{.flush_cq = a.cq},
		{.depth = b.info.max_queue_depth + 1},
		{.max_sges = b.info.max_sges + 1},
	};
	const rte_rdma_qp_conf other_worker = {.send_cq = a.cq, .srq = srq};
	const rte_rdma_qp_conf two_sources = {
		.send_cq = b.cq, .srq = srq, .recv_pool = mbuf_pool(1, 64)};

	for (const rte_rdma_srq_conf &conf : bad)
		EXPECT_EQ(ERRNO_OF(rte_rdma_srq_create(b.worker, &conf)), EINVAL) << &conf - bad;
	EXPECT_EQ(ERRNO_OF(rte_rdma_qp_create(a.worker, &other_worker)), EINVAL);
	EXPECT_EQ(ERRNO_OF(rte_rdma_qp_create(b.worker, &two_sources)), EINVAL);
}

TEST_P(Srq, ServesDatagramQpsToo)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_UD);

	const uint32_t qp_num = rte_rdma_qp_num(make_ud(b, {.srq = srq}));

	supply(1, RTE_RDMA_GRH_SIZE + 8);
	post(make_ud(a), addressed(send_wr(buffer(8).fill(1).at(), 8), make_ah(a, b.addr), qp_num));
	EXPECT_TRUE(succeeded(next_completion(b.cq), RTE_RDMA_OP_RECV, RTE_RDMA_GRH_SIZE + 8));
	EXPECT_TRUE(has_pattern(sinks[0]->at(RTE_RDMA_GRH_SIZE), 8, 1));
}

TEST_P(Srq, InUseItIsBusyAndTrafficGoesOn)
{
	const Pair pair = shared_pair();

	supply(1);
	EXPECT_EQ(rte_rdma_srq_destroy(srq), -EBUSY);
	EXPECT_EQ(rte_rdma_cq_destroy(flush_cq), -EBUSY);
	consume(pair);
	MUST(rte_rdma_qp_destroy(pair.b));
	EXPECT_EQ(rte_rdma_srq_destroy(srq), 0);
	EXPECT_EQ(rte_rdma_cq_destroy(flush_cq), 0);
}

TEST_P(Srq, FailedQpLeavesTheSharedReceivesAlone)
{
	const Pair failed = shared_pair();

	supply(2);
	MUST(move_to(failed.b, RTE_RDMA_QP_ERR));
	EXPECT_TRUE(late_completions(b.cq).empty());
	post(shared_pair().a, send_wr(nullptr, 0));
	EXPECT_TRUE(in_order(next_completions(b.cq, 1), RTE_RDMA_SUCCESS));
}

TEST_P(Srq, DestructionReturnsFlushedAndUnflushedReceives)
{
	supply(7);
	queue(3);
	ASSERT_EQ(rte_rdma_srq_destroy(srq), 0);

	const std::vector<rte_rdma_completion> completions = take_completions(flush_cq);

	ASSERT_EQ(completions.size(), 10U);
	EXPECT_TRUE(in_order(completions, RTE_RDMA_FLUSHED));
	EXPECT_EQ(completions[0].qp_num, 0U);
}

TEST_P(Srq, DestructionWithNoFlushCqFreesTheMbufs)
{
	rte_mempool *pool = mbuf_pool(2, 64);
	const rte_rdma_recv_wr wr = with_mbuf(recv_wr(nullptr, 0), MUST(rte_pktmbuf_alloc(pool)));

	srq = MUST(rte_rdma_srq_create(b.worker, nullptr));
	ASSERT_EQ(rte_rdma_srq_queue(srq, &wr, 1), 1);
	rte_rdma_srq_submit(srq);
	ASSERT_EQ(rte_rdma_srq_destroy(srq), 0);
	EXPECT_EQ(rte_mempool_in_use_count(pool), 0U);
}

TEST_P(Srq, LowWaterEventComesOncePerArming)
{
	const Pair pair = shared_pair();

	supply(6);
	EXPECT_EQ(rte_rdma_srq_arm(srq, DEPTH + 1), -EINVAL);
	MUST(rte_rdma_srq_arm(srq, 5));
	consume(pair);
	EXPECT_TRUE(late_events(b.worker).empty());
	consume(pair);

	const rte_rdma_event event = next_event(b.worker);

	EXPECT_EQ(event.type, RTE_RDMA_EVENT_SRQ_LOW);
	EXPECT_EQ(event.object, srq);
	EXPECT_EQ(event.user, this);
	consume(pair);
	MUST(rte_rdma_srq_arm(srq, 3));
	MUST(rte_rdma_srq_arm(srq, 0));
	consume(pair);
	EXPECT_TRUE(late_events(b.worker).empty());
}

TEST_P(Srq, DestructionWithdrawsItsEvent)
{
	const Pair pair = shared_pair();

	supply(1);
	MUST(rte_rdma_srq_arm(srq, 1));
	consume(pair);
	MUST(rte_rdma_qp_destroy(pair.b));
	MUST(rte_rdma_srq_destroy(srq));
	EXPECT_TRUE(late_events(b.worker).empty());
}

TEST_P(Srq, OneOfEightQpsIsReplacedInMidMessage)
{
	constexpr uint32_t NB_QPS = 8;
	constexpr uint32_t LENGTH = 512 * KIB;
	const Pair doomed = shared_pair();
	const uint32_t doomed_qp_num = rte_rdma_qp_num(doomed.b);
	std::vector<rte_rdma_qp *> survivors;
	std::vector<int> nb_returns(DEPTH);
	const auto start_sender = [&] {
		const Pair pair = shared_pair();

		survivors.push_back(pair.b);
		post(pair.a, send_wr(buffer(LENGTH).fill(rte_rdma_qp_num(pair.b)).at(), LENGTH));
	};

	supply(DEPTH, LENGTH);
	post(doomed.a, send_wr(buffer(LENGTH).fill(0).at(), LENGTH));
	poll_until_written(sinks[0]->at());
	for (uint32_t i = 1; i < NB_QPS; i++)
		start_sender();
	poll_held();
	ASSERT_EQ(rte_rdma_qp_destroy(doomed.b), 0);
	start_sender();
	for (const rte_rdma_completion &completion : next_completions(b.cq, NB_QPS + 1)) {
		nb_returns.at(completion.user)++;
		if (completion.qp_num == doomed_qp_num)
			continue;
		EXPECT_TRUE(succeeded(completion, RTE_RDMA_OP_RECV, LENGTH));
		EXPECT_TRUE(sinks[completion.user]->holds(completion.qp_num));
	}
	EXPECT_TRUE(late_completions(b.cq).empty());
	for (rte_rdma_qp *qp : survivors)
		MUST(rte_rdma_qp_destroy(qp));
	MUST(rte_rdma_srq_destroy(srq));
	for (const rte_rdma_completion &completion : take_completions(flush_cq))
		nb_returns.at(completion.user)++;
	EXPECT_EQ(nb_returns, std::vector<int>(DEPTH, 1));
}

} // namespace rdma_test
