/* SPDX-License-Identifier: BSD-3-Clause */

/* Flow rules that bring a QP's frames in on its worker's queue. */

#include <rte_dev.h>
#include <rte_ethdev.h>

#include "fixture.h"
#include "rdma_config.h"

namespace rdma_test {

class Steering : public PortTest {
protected:
	void open_workers(uint16_t nb_queues, uint16_t max_rules, bool needs_jump = false)
	{
		make_mock({.max_rules = max_rules, .matches_qps_after_a_jump = needs_jump});
		open("queues=" + std::to_string(nb_queues));
		sides = {side, open_side(side.dev_id), open_side(side.dev_id)};
		settle();
	}

	int queue_of(const rte_rdma_qp *qp, Family of = IPV4) const
	{
		return mock_port_steer(&*mock, of == IPV6, rte_rdma_qp_num(qp));
	}

	/* The frame takes the queue that the port's rules choose, else the first. */
	testing::AssertionResult is_reached(const Side &on, rte_rdma_qp *qp)
	{
		return delivers(on, qp, 0, [&] {
			peer->send(incoming(message(qp)), std::max(queue_of(qp), 0));
		});
	}

	std::vector<Side> sides;
};

TEST_F(Steering, IsNotNeededToReachAWorker)
{
	open_workers(3, 0);
	for (const Side &on : sides)
		EXPECT_TRUE(is_reached(on, connect(on, fixed_path_to(them))));
	EXPECT_EQ(counter("rx_forwarded"), 2U);
}

#ifdef RDMA_HAVE_FLOW_ITEM_IB_BTH

TEST_F(Steering, SavesTheHopBetweenWorkers)
{
	open_workers(3, MOCK_MAX_RULES);
	for (uint32_t index = 0; index < sides.size(); index++) {
		rte_rdma_qp *qp =
			connect(sides[index], fixed_path_to(them), {.qp_num = 0xa1b2c3 + index});

		EXPECT_EQ(queue_of(qp, IPV4), index);
		EXPECT_EQ(queue_of(qp, IPV6), index);
		EXPECT_TRUE(is_reached(sides[index], qp));
	}
	EXPECT_EQ(counter("rx_forwarded"), 0U);
}

TEST_F(Steering, StillReachesAQpFromAnotherQueue)
{
	open_workers(3, MOCK_MAX_RULES);

	rte_rdma_qp *qp = connect(sides[1], fixed_path_to(them));

	EXPECT_TRUE(delivers(sides[1], qp, 0, [&] { peer->send(incoming(message(qp)), 2); }));
}

TEST_F(Steering, HasNoRuleForAWorkerWithoutAQueue)
{
	open_workers(2, MOCK_MAX_RULES);
	EXPECT_TRUE(is_reached(sides[2], connect(sides[2], fixed_path_to(them))));
	EXPECT_EQ(mock->nb_rule_requests, 0U);
	EXPECT_EQ(queue_of(make_qp(sides[1])), 1);
}

TEST_F(Steering, HasNoRuleOnAPortWithOneQueue)
{
	open_workers(1, MOCK_MAX_RULES);
	make_qp(side);
	EXPECT_EQ(mock->nb_rule_requests, 0U);
}

TEST_F(Steering, GoesWithItsQp)
{
	constexpr uint32_t QP_NUM = 0x424242;

	open_workers(2, 2);
	for (int index : {0, 1, 0}) {
		rte_rdma_qp *qp = make_qp(sides[index], {.qp_num = QP_NUM});

		EXPECT_EQ(queue_of(qp), index);
		MUST(rte_rdma_qp_destroy(qp));
		EXPECT_EQ(mock_port_steer(&*mock, false, QP_NUM), -1);
		EXPECT_EQ(mock_port_steer(&*mock, true, QP_NUM), -1);
	}
	make_qp(side, {.qp_num = QP_NUM});
	close();
	EXPECT_EQ(mock_port_steer(&*mock, false, QP_NUM), -1);
}

TEST_F(Steering, IsAskedForNoMoreOnceRefused)
{
	open_workers(3, 3);

	rte_rdma_qp *steered = connect(sides[1], fixed_path_to(them));
	rte_rdma_qp *half_steered = connect(sides[2], fixed_path_to(them));

	EXPECT_EQ(mock->nb_rule_requests, 4U);
	EXPECT_TRUE(is_reached(sides[1], steered));
	MUST(rte_rdma_qp_destroy(half_steered));
	EXPECT_TRUE(is_reached(sides[2], connect(sides[2], fixed_path_to(them))));
	EXPECT_EQ(mock->nb_rule_requests, 4U);
	EXPECT_EQ(counter("rx_forwarded"), 1U);
}

TEST_F(Steering, JumpsWhereTheFirstGroupCannotMatchAQp)
{
	open_workers(3, MOCK_MAX_RULES, true);
	for (uint32_t index = 0; index < sides.size(); index++) {
		rte_rdma_qp *qp = make_qp(sides[index]);

		EXPECT_EQ(queue_of(qp, IPV4), index);
		EXPECT_EQ(queue_of(qp, IPV6), index);
	}
	for (const bool is_ipv6 : {false, true})
		EXPECT_EQ(mock_port_steer(&*mock, is_ipv6, 1), -1) << "the CM's frames are lost";
	close();
	for (const mock_rule &rule : mock->rules)
		EXPECT_FALSE(rule.in_use);
}

TEST_F(Steering, LeavesNoHalfOfAJump)
{
	open_workers(3, 5, true);
	make_qp(side);
	for (const mock_rule &rule : mock->rules)
		EXPECT_FALSE(rule.in_use);
}

TEST_F(Steering, IsBackAfterAReset)
{
	open_workers(3, MOCK_MAX_RULES, true);

	rte_rdma_qp *qp = make_qp(sides[2]);

	mock_port_raise(&*mock, RTE_ETH_EVENT_INTR_RESET);
	poll_until([&] { return mock->nb_resets == 1 && link_is_up(); }, "the reset");
	EXPECT_EQ(queue_of(qp), 2);
}

TEST_F(Steering, LeavesARemovedPortAlone)
{
	open_workers(2, MOCK_MAX_RULES);

	rte_rdma_qp *qp = make_qp(side);
	CapturedLog log;

	MUST(rte_eal_hotplug_remove("vdev", MOCK_NAME));
	EXPECT_EQ(rte_rdma_qp_destroy(qp), 0);
	make_qp(side);
	EXPECT_EQ(log.take(), "");
}

#endif

} // namespace rdma_test
