/* SPDX-License-Identifier: BSD-3-Clause */

/* Claiming a port and giving it back; its link; and a port that fails. */

#include <rte_dev.h>
#include <rte_ethdev.h>

#include "fixture.h"

namespace rdma_test {

class Port : public PortTest {
protected:
	bool is_free() const
	{
		return rte_eth_find_next_owned_by(mock->id, RTE_ETH_DEV_NO_OWNER) == mock->id;
	}

	testing::AssertionResult works()
	{
		rte_rdma_qp *qp = connect(RTE_RDMA_QP_UC);

		send_empty(qp);
		if (peer->next_packet().psn != OUR_PSN)
			return testing::AssertionFailure() << "a wrong frame was sent";
		return delivers(qp, incoming(message(qp, 0, RTE_RDMA_QP_UC)));
	}
};

TEST_F(Port, IsHiddenAndRunningWhileTheDeviceHasIt)
{
	make_mock();
	for (int round = 0; round < 2; round++) {
		CapturedLog log;

		EXPECT_TRUE(is_free());
		open();
		EXPECT_FALSE(is_free());
		EXPECT_TRUE(mock->started);
		EXPECT_TRUE(mock->all_multicast);
		EXPECT_TRUE(works());
		close();
		EXPECT_FALSE(mock->started);
		EXPECT_EQ(log.take(), "");
	}
}

TEST_F(Port, IsNotSharedWithASecondDevice)
{
	make_mock();
	open();
	EXPECT_TRUE(
		refuses("rdma_roce1", "ip=192.0.2.1/24,port=" MOCK_NAME, "belongs to rdma_roce0"));
	EXPECT_FALSE(is_free());
	EXPECT_TRUE(works());
}

TEST_F(Port, IsLeftRunningIfTheApplicationStartedIt)
{
	const rte_eth_conf conf = {};

	make_mock();
	MUST(rte_eth_dev_configure(mock->id, 1, 1, &conf));
	MUST(rte_eth_dev_start(mock->id));
	EXPECT_TRUE(refuses(DEVICE, "ip=192.0.2.1/24,port=" MOCK_NAME, "running already"));
	EXPECT_TRUE(mock->started);
	EXPECT_TRUE(is_free());
}

TEST_F(Port, ThatIsMissingIsNamedWithTheFreeOnes)
{
	EXPECT_TRUE(refuses(DEVICE, "ip=192.0.2.1/24,port=0", "free ports: none"));
	make_mock();
	for (const char *name : {"net_nothing", "31", "65536", "-0"})
		EXPECT_TRUE(refuses(DEVICE, std::string("ip=192.0.2.1/24,port=") + name,
				    "free ports: " MOCK_NAME));
}

TEST_F(Port, IsGivenBackWhenAStepOfItsSetUpFails)
{
	make_mock({.rx_interrupts = true});
	for (const mock_step step : {MOCK_CONFIGURE, MOCK_RX_SETUP, MOCK_TX_SETUP, MOCK_START}) {
		mock->conf.fails_at = step;
		EXPECT_TRUE(refuses(DEVICE, "ip=192.0.2.1/24,port=" MOCK_NAME, "cannot start it"));
		EXPECT_TRUE(is_free());
		EXPECT_FALSE(mock->started);
	}
	mock->conf.fails_at = MOCK_NO_STEP;
	open();
	EXPECT_TRUE(works());
}

TEST_F(Port, IsStartedWithoutInterruptsIfItMust)
{
	make_mock({.rx_interrupts = true, .starts_only_without_interrupts = true});
	open();
	EXPECT_TRUE(works());
}

TEST_F(Port, TellsEveryWorkerOfItsLink)
{
	make_mock({.link_down = true});
	open();

	const Side sides[] = {side, open_side(side.dev_id)};

	EXPECT_FALSE(link_is_up());
	for (const bool up : {true, false, true}) {
		mock_port_set_link(&*mock, up);
		for (const Side &on : sides) {
			const rte_rdma_event event = next_event(on.worker);

			EXPECT_EQ(event.type, RTE_RDMA_EVENT_LINK_CHANGE);
			EXPECT_EQ(event.status, up ? 1 : 0);
		}
		EXPECT_EQ(link_is_up(), up);
	}
	poll_for(150ms);
	EXPECT_TRUE(late_events(side.worker).empty());
}

TEST_F(Port, WakesASleeperForItsLink)
{
	make_mock({.rx_interrupts = true});
	open();
	mock_port_set_link(&*mock, false);
	ASSERT_EQ(rte_rdma_worker_wait(side.worker, 30000), 0);
	EXPECT_EQ(next_event(side.worker).type, RTE_RDMA_EVENT_LINK_CHANGE);
}

TEST_F(Port, ThatStallsFailsRequestsAndMayRecover)
{
	make_mock();
	open();

	rte_rdma_qp *qp = connect(side, fixed_path_to(them), {}, {.timeout_us = 1000});

	mock->tx_limit = 0;
	for (int i = 0; i < 200; i++)
		post(qp, send_wr(nullptr, 0));
	EXPECT_EQ(next_completions(side.cq, 200).front().status, RTE_RDMA_RETRY_EXCEEDED);
	poll_until([&] { return counter("drop_tx_stalled") == counter("tx_packets"); }, "drops");
	mock->tx_limit = UINT16_MAX;
	EXPECT_TRUE(works());
}

TEST_F(Port, ThatStallsFailsTheRequestsOfAWorkerWithoutAQueue)
{
	make_mock();
	open();

	const Side other = open_side(side.dev_id);
	rte_rdma_qp *flood = connect(other, fixed_path_to(them), {.type = RTE_RDMA_QP_UC});
	rte_rdma_qp *qp = connect(other, fixed_path_to(them), {}, {.timeout_us = 1000});
	const Buffer &source = buffer(1 << 20);

	mock->tx_limit = 0;
	EXPECT_EQ(perform(flood, other.cq, send_wr(source.at(), source.size())), RTE_RDMA_SUCCESS);
	EXPECT_EQ(perform(qp, other.cq, send_wr(nullptr, 0)), RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_GT(counter("drop_tx_stalled"), 0U);
}

TEST_F(Port, ThatStallsHasAnswersDroppedAndCounted)
{
	constexpr uint64_t NB_REQUESTS = 300;

	make_mock();
	open();
	/* A pause of this thread can have the port taken for dead before the queue is full. */
	for (int attempt = 0; attempt < 10 && counter("drop_tx_full") == 0; attempt++) {
		mock->tx_limit = 1;
		ASSERT_TRUE(works());
		MUST(rte_rdma_stats_reset(side.dev_id));
		mock->tx_limit = 0;
		for (uint64_t i = 0; i < NB_REQUESTS; i++)
			peer->send(echo_request(them, us, pattern(8, i)));
		poll_until([&] { return stats_of(side.dev_id).dropped == NB_REQUESTS; }, "drops");
	}
	EXPECT_EQ(counter("drop_tx_full") + counter("drop_tx_stalled"), NB_REQUESTS);
	EXPECT_GT(counter("drop_tx_full"), 0U);
}

TEST_F(Port, ThatKeepsEveryMbufHoldsSendsBack)
{
	constexpr uint32_t NB_PACKETS = 1000;

	make_mock();
	open("mbufs=512");
	post(connect(side, fixed_path_to(them), {.type = RTE_RDMA_QP_UC}),
	     send_wr(buffer(NB_PACKETS * 1024).at(), NB_PACKETS * 1024));
	await_counter("tx_no_mbuf", 1);
	for (uint32_t i = 0; i < NB_PACKETS; i++)
		ASSERT_EQ(peer->next_packet().psn, OUR_PSN + i);
	EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_SUCCESS);
}

TEST_F(Port, ThatIsRemovedFirstLeavesADeviceWithoutALink)
{
	make_mock({.rx_interrupts = true});
	open("queues=2");

	const Side other = open_side(side.dev_id);
	rte_rdma_qp *qp = connect(side, fixed_path_to(them), {}, {.timeout_us = 1000});
	CapturedLog log;

	ASSERT_TRUE(works());
	MUST(rte_eal_hotplug_remove("vdev", MOCK_NAME));
	EXPECT_FALSE(link_is_up());
	EXPECT_EQ(next_event(side.worker, RTE_RDMA_EVENT_LINK_CHANGE).status, 0);
	EXPECT_EQ(perform(qp, side.cq, send_wr(nullptr, 0)), RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_EQ(perform(establish({make_qp(other), make_qp(side)}).a, other.cq,
			  write_wr(nullptr, 0, {})),
		  RTE_RDMA_SUCCESS);
	close();
	EXPECT_EQ(log.take(), "");
}

TEST_F(Port, ThatIsRemovedIsNotPolledOnTheWayToSleep)
{
	rte_rdma_event event{};
	CapturedLog log;

	make_mock({.link_down = true});
	open();
	settle();
	MUST(rte_eal_hotplug_remove("vdev", MOCK_NAME));
	ASSERT_EQ(rte_rdma_event_poll(side.worker, &event, 1), 0);
	EXPECT_EQ(rte_rdma_worker_sleep_prepare(side.worker), 0);
	EXPECT_EQ(log.take(), "");
}

TEST_F(Port, ThatIsRemovedIsNotTakenForItsSuccessor)
{
	make_mock();
	open();

	const uint16_t id = mock->id;

	MUST(rte_eal_hotplug_remove("vdev", MOCK_NAME));
	{
		const Link successor("next");
		const int16_t heir = plug("rdma_roce1", "ip=192.0.2.1/24,port=net_ring_next0");
		rte_eth_dev_owner owner{};

		ASSERT_EQ(successor.ports[0], id);
		close();
		MUST(rte_eth_dev_owner_get(id, &owner));
		EXPECT_STREQ(owner.name, "rdma_roce1");
		EXPECT_EQ(rte_rdma_close(heir), 0);
		unplug("rdma_roce1");
	}
}

TEST_F(Port, IsNotLostWithAnotherOne)
{
	make_mock();
	open();
	{
		const Link passing("other");
	}
	EXPECT_TRUE(link_is_up());
	EXPECT_TRUE(works());
}

} // namespace rdma_test
