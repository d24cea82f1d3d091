/* SPDX-License-Identifier: BSD-3-Clause */

/* A message that would fit in its CQE never reaches a region after that has been revoked. */

#include <rte_mbuf.h>

#include "mlx5_sim.h"
#include "support/fixture.h"

namespace rdma_test {

class ShortMessage : public TargetTest {
protected:
	static constexpr uint32_t LENGTH = 16;

	/* It arrives, and nobody polls the receiver. */
	void send_unnoticed(rte_rdma_qp *qp)
	{
		rte_rdma_completion sent;

		post(qp, send_wr(buffer(LENGTH).fill(1).at(), LENGTH));
		wait_until([&] { return rte_rdma_cq_poll(a.cq, &sent, 1) == 1; }, "the send");
		ASSERT_EQ(sent.status, RTE_RDMA_SUCCESS);
	}

	template <typename Revoke> void expect_untouched_after(Revoke revoke)
	{
		Buffer &room = buffer(LENGTH);
		rte_rdma_mr *mr = expose(b.pd, room);
		rte_rdma_recv_wr recv = recv_wr(room.at(), LENGTH);
		const Pair pair = make_pair();

		recv.lkey = rte_rdma_mr_lkey(mr);
		post(pair.b, recv);
		send_unnoticed(pair.a);
		MUST(revoke(mr));
		EXPECT_TRUE(room.holds(1));
		room.clear();
		EXPECT_EQ(next_completion(b.cq).status, RTE_RDMA_SUCCESS);
		EXPECT_TRUE(room.untouched());
	}
};

RUN_ON_TARGETS(ShortMessage);

TEST_P(ShortMessage, LeavesADestroyedRegionAlone)
{
	expect_untouched_after(rte_rdma_mr_destroy);
}

TEST_P(ShortMessage, LeavesAModifiedRegionAlone)
{
	const rte_rdma_mr_conf read_only = {.access = RTE_RDMA_ACCESS_REMOTE_READ};

	expect_untouched_after(
		[&](rte_rdma_mr *mr) { return rte_rdma_mr_modify(mr, nullptr, &read_only); });
}

TEST_P(ShortMessage, ComesInItsCqeOnlyForAPoolsOwnMemory)
{
	for (const bool is_pinned : {false, true}) {
		rte_mempool *pool = is_pinned ? pinned_pool(8, 64) : mbuf_pool(8, 64);
		const Pair pair =
			establish({make_qp(a), make_qp(b, {.recv_pool = pool, .recv_depth = 4})});
		mlx5_sim_counters counters;

		mlx5_sim_counters_reset();
		send_unnoticed(pair.a);

		rte_mbuf *mbuf = next_completion(b.cq).mbuf;

		ASSERT_NE(mbuf, nullptr);
		EXPECT_TRUE(has_pattern(rte_pktmbuf_mtod(mbuf, void *), LENGTH, 1));
		rte_pktmbuf_free(mbuf);
		mlx5_sim_counters_get(&counters);
		EXPECT_EQ(counters.scattered_32, is_pinned ? 0U : 1U);
	}
}

} // namespace rdma_test
