/* SPDX-License-Identifier: BSD-3-Clause */

/* Several QPs of one host on one path: its window, and what each says limits it. */

#include "two_hosts.h"

using namespace sim;

namespace {

class Sharing : public TwoHosts {
protected:
	Sharing()
	{
		lay(100 * us);
	}

	static rte_rdma_qp_attr with_timeout(uint32_t timeout_us)
	{
		rte_rdma_qp_attr attr = default_attr();

		attr.timeout_us = timeout_us;
		return attr;
	}

	void write(Qp &qp)
	{
		post(qp, source);
	}

	Buffer source{64 << 10};
};

TEST_F(Sharing, ManyQpsStartAsGentlyAsOne)
{
	for (int left = 100; left != 0; left--)
		write(add(unset()));
	network.run_for(90 * us);
	EXPECT_EQ(near.path_to(far.address).in_flight, 16U);
	network.settle();
	EXPECT_EQ(nb_completed(RTE_RDMA_SUCCESS), 100U);
	EXPECT_EQ(near.counters.retransmits, 0U);
}

TEST_F(Sharing, WaitingForATurnCountsAgainstNoTimeout)
{
	rte_rdma_qp_attr hasty = with_timeout(2000);

	hasty.retry_count = 0;
	for (int left = 200; left != 0; left--)
		write(add(hasty));
	network.settle();
	EXPECT_GT(network.now_ns, 100 * ms);
	EXPECT_EQ(nb_completed(RTE_RDMA_SUCCESS), 200U);
}

TEST_F(Sharing, BusyQpsGetEqualParts)
{
	for (const auto opcode : {RTE_RDMA_OP_WRITE, RTE_RDMA_OP_WRITE, RTE_RDMA_OP_WRITE}) {
		traffic.add(near, far, opcode, 8);
		traffic.run_for(20 * ms);
	}
	const Outcome outcome = traffic.measure(network.link_to(far), 100 * ms);

	EXPECT_GE(outcome.share, 0.95);
	EXPECT_GE(outcome.jain, 0.95);
}

TEST_F(Sharing, DeadQpsThatNeverFailDoNotKeepTheWindow)
{
	for (int left = 50; left != 0; left--)
		write(add(with_timeout(0), true));
	traffic.add(near, far, RTE_RDMA_OP_WRITE, 8);
	traffic.run_for(1000 * ms);
	EXPECT_GE(traffic.measure(network.link_to(far), 50 * ms).share, 0.9);
}

TEST_F(Sharing, ACrowdOutlivesAPauseOfFiveSeconds)
{
	for (int left = 300; left != 0; left--)
		write(add(unset()));
	network.run_for(5 * ms);
	network.link_to(far).cut = true;
	network.run_for(5000 * ms);
	network.link_to(far).cut = false;
	network.settle();
	EXPECT_EQ(nb_completed(RTE_RDMA_SUCCESS), 300U);
}

TEST_F(Sharing, ACrowdFailsWithinThirtySecondsOfSilence)
{
	network.link_to(far).cut = true;
	for (int left = 500; left != 0; left--)
		write(add(unset()));
	network.settle(30000 * ms);
	EXPECT_EQ(nb_completed(RTE_RDMA_RETRY_EXCEEDED), 500U);
	EXPECT_TRUE(near.holds_nothing());
}

TEST_F(Sharing, AQpThatEndsPassesItsTurnOn)
{
	Qp &first = add(unset()), &second = add(unset()), &third = add(unset());

	for (Qp *qp : {&first, &second, &third})
		write(*qp);
	network.run_for(10 * us);
	near.destroy(second);
	near.destroy(first);
	cq.poll();
	network.run_for(2 * ms);
	EXPECT_EQ(nb_completed(RTE_RDMA_SUCCESS), 1U);
}

TEST_F(Sharing, MarksRestrainALongPath)
{
	Link &link = network.link_to(far);

	link.delay_ns = 10 * ms;
	link.gbit_per_s = 0.2;
	link.queue = {.mark_from = 30 << 10, .mark_all = 30 << 10};
	traffic.add(near, far, RTE_RDMA_OP_WRITE, 32);
	traffic.run_for(1000 * ms);

	const Outcome outcome = traffic.measure(link, 1000 * ms);

	EXPECT_GE(outcome.share, 0.6);
	EXPECT_LT(outcome.longest_queue, 90U << 10); /* Half a round trip is 122 KiB. */
}

TEST_F(Sharing, AQpSaysWhatLimitsIt)
{
	rte_rdma_qp_attr slow = unset(), shallow = unset();

	slow.rate_limit_kbps = 1000;
	shallow.max_rd_atomic = 1;

	Qp &qp = add(unset()), &limited = add(slow), &reader = add(shallow);

	EXPECT_EQ(roce_qp_limit(&qp), ROCE_LIMIT_APPLICATION);
	write(qp);
	EXPECT_EQ(roce_qp_limit(&qp), ROCE_LIMIT_PORT);
	network.run_for(50 * us);
	EXPECT_EQ(roce_qp_limit(&qp), ROCE_LIMIT_PATH);
	network.settle();
	for (int left = 2; left != 0; left--)
		reader.post(aimed(source.request(RTE_RDMA_OP_READ, 0), target));
	network.run_for(50 * us);
	EXPECT_EQ(roce_qp_limit(&reader), ROCE_LIMIT_READ_DEPTH);
	network.settle();
	write(limited);
	qp.post(source.request(RTE_RDMA_OP_SEND, 0));
	network.run_for(2 * ms);
	EXPECT_EQ(roce_qp_limit(&limited), ROCE_LIMIT_RATE);
	EXPECT_EQ(roce_qp_limit(&qp), ROCE_LIMIT_RECEIVES);
}

} // namespace
