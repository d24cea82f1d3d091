/* SPDX-License-Identifier: BSD-3-Clause */

/* The CQEs that the mlx5 driver asks for on its own account, on a NIC that we step. */

#include <numeric>

#include "conformance/shorthand.h"
#include "mlx5_sim.h"

namespace rdma_test {

class ForcedCqes : public TargetTest {
protected:
	static constexpr uint32_t DEPTH = 256;

	void SetUp() override
	{
		TargetTest::SetUp();
		pair = make_pair({.send_depth = DEPTH});
		write = unsignalled(write_wr(buffer(8).at(), 8, remote(expose(b.pd, buffer(8)))));
		mlx5_sim_set_manual(true);
		mlx5_sim_counters_reset();
	}

	void TearDown() override
	{
		mlx5_sim_set_manual(false);
		TargetTest::TearDown();
	}

	/* The worker is not polled, so for the driver no time passes. */
	void post_writes(uint32_t count, rte_rdma_qp *qp = nullptr)
	{
		for (uint32_t i = 0; i < count; i++, write.user++) {
			post(qp != nullptr ? qp : pair.a, write);
			mlx5_sim_step();
			ASSERT_TRUE(take_completions(a.cq).empty());
		}
	}

	static mlx5_sim_counters stepped()
	{
		mlx5_sim_counters counters;

		mlx5_sim_step();
		mlx5_sim_counters_get(&counters);
		return counters;
	}

	/* The user values of what a move to that state gives back. */
	std::vector<uint64_t> flushed_by(rte_rdma_qp_state state) const
	{
		std::vector<uint64_t> users;

		mlx5_sim_set_manual(false);
		MUST(move_to(pair.a, state));
		for (const rte_rdma_completion &completion : late_completions(a.cq)) {
			EXPECT_EQ(completion.status, RTE_RDMA_FLUSHED);
			users.push_back(completion.user);
		}
		return users;
	}

	Pair pair{};
	rte_rdma_send_wr write{};
};
RUN_ON_TARGETS(ForcedCqes);

TEST_P(ForcedCqes, BusyQpAsksFor1In32AndWrapsWithNoPollOfItsWorker)
{
	post_writes(1 + 32 * 2100);
	EXPECT_EQ(stepped().cqes, 1U + 2100);
	EXPECT_EQ(stepped().send_wqes, 1U + 32 * 2100);
}

TEST_P(ForcedCqes, ApplicationsOwnSignalsLeaveNoneToAdd)
{
	post_writes(1);
	for (int round = 0; round < 10; round++) {
		post_writes(31);
		post(pair.a, with_flags(write, RTE_RDMA_WR_F_SIGNAL));
		mlx5_sim_step();
		ASSERT_EQ(take_completions(a.cq).size(), 1U);
	}
	poll_for(5ms);
	EXPECT_EQ(stepped().cqes, 1U + 10);
	EXPECT_EQ(stepped().send_wqes, 1U + 10 * 32);
}

TEST_P(ForcedCqes, EachQpThatGoesQuietAddsOneNop)
{
	constexpr uint32_t NB_QPS = 20;

	for (uint32_t i = 0; i < NB_QPS; i++)
		post_writes(10, make_pair().a);
	poll_until([] { return stepped().send_wqes >= NB_QPS * 11UL; }, "the NOPs");
	poll_for(5ms);
	EXPECT_EQ(stepped().send_wqes, NB_QPS * 11);
	EXPECT_EQ(stepped().cqes, NB_QPS * 2);
}

TEST_P(ForcedCqes, QpThatSeldomPostsNeedsNoNop)
{
	for (int i = 0; i < 10; i++) {
		post_writes(1);
		std::this_thread::sleep_for(1ms);
		poll_held();
	}
	EXPECT_EQ(stepped().send_wqes, 10U);
	EXPECT_EQ(stepped().cqes, 10U);
}

TEST_P(ForcedCqes, RequestsThatEndedUnconfirmedAreNotFlushed)
{
	for (const rte_rdma_qp_state state : {RTE_RDMA_QP_ERR, RTE_RDMA_QP_RESET}) {
		mlx5_sim_set_manual(true);
		post_writes(10);
		EXPECT_EQ(flushed_by(state), std::vector<uint64_t>());
		MUST(move_to(pair.a, RTE_RDMA_QP_RESET));
		MUST(move_to(pair.b, RTE_RDMA_QP_RESET));
		EXPECT_TRUE(carries(establish(pair), a.cq, b.cq));
	}
}

/* A send that finds no receive holds up what follows it, the NOP too. */
TEST_P(ForcedCqes, FullQueueBehindANopIsFlushedExactlyOnce)
{
	std::vector<uint64_t> expected(DEPTH - 9);

	post_writes(10);
	std::iota(expected.begin(), expected.end(), write.user);
	post(pair.a, unsignalled(send_wr(write.addr, 8, write.user++)));
	mlx5_sim_step();
	poll_for(5ms);
	post_writes(DEPTH - 10); /* The first write has had its CQE. */
	EXPECT_EQ(try_post(pair.a, write), ENOSPC);
	EXPECT_EQ(flushed_by(RTE_RDMA_QP_ERR), expected);
}

TEST_P(ForcedCqes, FailureAmongUnconfirmedRequestsNamesItsOwn)
{
	post_writes(10);
	write.rkey ^= 1;
	for (int i = 0; i < 3; i++, write.user++)
		post(pair.a, write);
	mlx5_sim_set_manual(false);

	const std::vector<rte_rdma_completion> all = next_completions(a.cq, 3);

	EXPECT_TRUE(in_order({all[0]}, RTE_RDMA_REMOTE_ACCESS_ERROR, 10));
	EXPECT_TRUE(in_order({all[1], all[2]}, RTE_RDMA_FLUSHED, 11));
	EXPECT_TRUE(late_completions(a.cq).empty());
}

} // namespace rdma_test
