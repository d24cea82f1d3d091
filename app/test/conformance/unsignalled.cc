/* SPDX-License-Identifier: BSD-3-Clause */

/* Unsignalled requests that nothing follows: a device must not wait for a later one. */

#include <rte_mbuf.h>

#include "shorthand.h"

namespace rdma_test {

class Unsignalled : public TargetTest {
protected:
	static constexpr unsigned int NB_MBUFS = 10;

	void SetUp() override
	{
		TargetTest::SetUp();
		pool = mbuf_pool(NB_MBUFS, 128);
		far = remote(expose(b.pd, buffer(64)));
	}

	/* One at a time, with no poll between them. */
	void write_whole_pool(rte_rdma_qp *qp) const
	{
		for (unsigned int i = 0; i < NB_MBUFS; i++) {
			rte_mbuf *mbuf = MUST(rte_pktmbuf_alloc(pool));

			memset(rte_pktmbuf_append(mbuf, 64), 0, 64);
			post(qp, with_mbuf(unsignalled(write_wr(nullptr, 0, far, i)), mbuf));
		}
	}

	rte_mempool *pool = nullptr;
	Remote far{};
};
RUN_ON_TARGETS(Unsignalled);

TEST_P(Unsignalled, QuietQpGivesItsMbufsBackEachTime)
{
	const Pair pair = make_pair({}, patient());

	for (int round = 0; round < 5; round++) {
		write_whole_pool(pair.a);
		poll_until([&] { return rte_mempool_full(pool); }, "the mbufs");
	}
	MUST(rte_rdma_qp_destroy(pair.a));
	EXPECT_TRUE(late_completions(a.cq).empty());
}

TEST_P(Unsignalled, SleepingWorkerGivesThemBackToo)
{
	write_whole_pool(make_pair({}, patient()).a);

	const Lent sleeper(a.worker, Lent::SLEEPS);

	poll_until([&] { return rte_mempool_full(pool); }, "the mbufs");
}

TEST_P(Unsignalled, DrainEndsWithNothingFlushed)
{
	const Pair pair = make_pair({}, patient());

	write_whole_pool(pair.a);
	ASSERT_EQ(rte_rdma_qp_drain(pair.a, 30000), 0);
	EXPECT_TRUE(rte_mempool_full(pool));
	EXPECT_TRUE(late_completions(a.cq).empty());
}

TEST_P(Unsignalled, QueueOfAnyDepthKeepsMoving)
{
	const rte_rdma_send_wr write = unsignalled(write_wr(buffer(8).at(), 8, far));

	for (const uint32_t depth : {1, 3, 4, 8, 33, 256}) {
		const Pair pair = make_pair({.send_depth = depth}, patient());

		for (uint32_t i = 0; i < 3 * depth + 5; i++)
			poll_until([&] { return try_post(pair.a, write) == 0; }, "room");
		ASSERT_EQ(rte_rdma_qp_drain(pair.a, 30000), 0);
	}
	EXPECT_TRUE(late_completions(a.cq).empty());
}

} // namespace rdma_test
