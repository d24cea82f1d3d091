/* SPDX-License-Identifier: BSD-3-Clause */

/* Sent mbufs return to their pool though the sender has stopped, whenever the NIC finishes. */

#include <rte_mbuf.h>

#include <rte_rdma_raw.h>

#include "conformance/shorthand.h"
#include "mlx5_sim.h"

namespace rdma_test {

class SentMbufs : public TargetTest {
protected:
	static constexpr unsigned int NB_MBUFS = 200;

	void SetUp() override
	{
		TargetTest::SetUp();
		pool = mbuf_pool(NB_MBUFS, 128);
	}

	void TearDown() override
	{
		mlx5_sim_set_manual(false);
		TargetTest::TearDown();
	}

	rte_mbuf *frame() const
	{
		rte_mbuf *mbuf = MUST(rte_pktmbuf_alloc(pool));

		memset(rte_pktmbuf_append(mbuf, 64), 0, 64);
		return mbuf;
	}

	/* One at a time, to a NIC that stands still. */
	rte_rdma_raw_qp *send_whole_pool() const
	{
		rte_rdma_raw_qp *qp = MUST(rte_rdma_raw_qp_create(a.worker, nullptr));

		mlx5_sim_set_manual(true);
		for (unsigned int i = 0; i < NB_MBUFS; i++) {
			rte_mbuf *mbuf = frame();

			EXPECT_EQ(rte_rdma_raw_qp_send(qp, &mbuf, 1), 1);
		}
		EXPECT_TRUE(rte_mempool_empty(pool));
		return qp;
	}

	rte_mempool *pool = nullptr;
};

RUN_ON_TARGETS(SentMbufs);

TEST_P(SentMbufs, OneSendOfNoFramesFreesAllThatHaveLeft)
{
	rte_rdma_raw_qp *qp = send_whole_pool();

	mlx5_sim_step();
	rte_rdma_raw_qp_send(qp, nullptr, 0);
	EXPECT_EQ(rte_mempool_avail_count(pool), NB_MBUFS);
}

TEST_P(SentMbufs, DestroyingARawQpFreesThoseThatHaveNot)
{
	ASSERT_EQ(rte_rdma_raw_qp_destroy(send_whole_pool()), 0);
	EXPECT_EQ(rte_mempool_avail_count(pool), NB_MBUFS);
}

TEST_P(SentMbufs, PollingTheWorkerFreesThoseOfUnsignalledRequests)
{
	const Remote far = remote(expose(b.pd, buffer(64)));
	const Pair pair = make_pair();

	for (unsigned int i = 0; i < NB_MBUFS; i++)
		post(pair.a, with_mbuf(unsignalled(write_wr(nullptr, 0, far)), frame()));
	poll_until([&] { return rte_mempool_full(pool); }, "the mbufs");
	EXPECT_TRUE(take_completions(a.cq).empty());
}

} // namespace rdma_test
