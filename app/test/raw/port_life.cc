/* SPDX-License-Identifier: BSD-3-Clause */

/* Probing, configuring, starting, stopping and removing a net_rdma port. */

#include <rte_flow.h>

#include "port_fixture.h"

using namespace rdma_test;

PORT_SUITE(PortLife);
TARGET_SUITE(CloseCallback);

static bool
link_is_up(uint16_t port)
{
	rte_eth_link link{};

	MUST(rte_eth_link_get_nowait(port, &link));
	return link.link_status == RTE_ETH_LINK_UP;
}

TEST_P(CloseCallback, RunsOnceWhileTheObjectsExist)
{
	static std::string calls;
	static rte_rdma_cq *cq;
	static char names[] = "abc";
	const rte_rdma_close_callback_t note = [](int16_t, void *name) {
		calls += *static_cast<char *>(name);
		if (name == names)
			calls += std::to_string(rte_rdma_cq_destroy(cq));
	};

	calls.clear();
	cq = b.cq;
	for (int i = 0; i < 3; i++)
		MUST(rte_rdma_close_callback_register(b.dev_id, note, &names[i]));
	EXPECT_EQ(rte_rdma_close_callback_register(b.dev_id, nullptr, nullptr), -EINVAL);
	EXPECT_EQ(rte_rdma_close_callback_unregister(b.dev_id, note, &names[1]), 0);
	EXPECT_EQ(rte_rdma_close_callback_unregister(b.dev_id, note, &names[1]), -ENOENT);
	{
		const Lent busy(b.worker);

		EXPECT_EQ(rte_rdma_close(b.dev_id), -EBUSY);
		EXPECT_EQ(calls, "");
	}
	close_target();
	EXPECT_EQ(calls, "ca0");
}

TEST_P(PortLife, ProbeSaysWhatIsWrong)
{
	const std::string good = std::string("rdma=") + b.info.name;
	const std::pair<std::string, const char *> cases[] = {
		{"", "rdma is missing"},
		{"rdma", "rdma is missing"},
		{good + ",colour=red", "colour: unknown argument"},
		{good + "," + good, "expected it once"},
		{good + ",exclusive=maybe", "expected 0 or 1"},
		{"exclusive=on", "rdma is missing"},
		{"rdma=rdma_nothing", "no such RDMA device"},
		{"RDMA = rdma_nothing", "rdma=rdma_nothing: no such RDMA device"},
	};

	for (const auto &[args, reason] : cases) {
		CapturedLog log;

		EXPECT_NE(rte_eal_hotplug_add("vdev", "net_rdma1", args.c_str()), 0) << args;
		EXPECT_NE(log.take().find(reason), std::string::npos) << args;
	}
}

TEST_P(PortLife, HasTheDevicesAddressAndMtu)
{
	rte_ether_addr found{};

	MUST(rte_eth_macaddr_get(port, &found));
	EXPECT_EQ(memcmp(&found, b.info.mac, sizeof(found)), 0);
	EXPECT_STREQ(info.driver_name, "net_rdma");
	EXPECT_EQ(info.max_mtu, b.info.link_mtu);
	EXPECT_GT(rte_eth_dev_get_supported_ptypes(port, RTE_PTYPE_L4_MASK, nullptr, 0), 0);
}

TEST_P(PortLife, RefusesModesThatItLacks)
{
	conf.intr_conf.rxq = 1;
	EXPECT_EQ(rte_eth_dev_configure(port, 1, 1, &conf), -ENOTSUP);
	conf.intr_conf.rxq = 0;
	conf.rxmode.mq_mode = RTE_ETH_MQ_RX_VMDQ_RSS;
	EXPECT_EQ(rte_eth_dev_configure(port, 1, 1, &conf), -ENOTSUP);
}

TEST_P(PortLife, DoesNotStartWithAQueueMissing)
{
	set_up(2);
	MUST(rte_eth_dev_configure(port, 3, 2, &conf));
	EXPECT_EQ(rte_eth_dev_start(port), -EINVAL);
	EXPECT_FALSE(link_is_up(port));
	start(3);
	EXPECT_EQ(carry(many_flows(30)).size(), 30U);
}

TEST_P(PortLife, StoppedItTakesNothingAndHoldsNoMbuf)
{
	start(2);
	for (int round = 0; round < 3; round++) {
		EXPECT_TRUE(link_is_up(port));
		EXPECT_EQ(carry(ipv4()).port, port);
		send(ipv6().bytes());
		hold(b.worker);
		settle();
		MUST(rte_eth_dev_stop(port));
		EXPECT_FALSE(link_is_up(port));
		settle();
		EXPECT_EQ(rte_mempool_in_use_count(recv_pool), 0U);
		send(ipv6().bytes());
		poll_until(
			[&] {
				return rte_rdma_raw_qp_send(sender, nullptr, 0) == 0 &&
				       rte_mempool_full(send_pool);
			},
			"the frame to leave");
		settle();
		let_go(b.worker);
		MUST(rte_eth_dev_start(port));
	}
	EXPECT_EQ(stats().ipackets, 3U);
}

TEST_P(PortLife, TakesAnotherNumberOfQueues)
{
	for (const uint16_t nb_queues : {4, 1, 7, 2}) {
		const std::vector<Packet> packets = many_flows(40, nb_queues);

		start(nb_queues);

		const std::vector<Arrival> found = carry(packets);

		for (size_t i = 0; i < packets.size(); i++)
			ASSERT_EQ(found[i].queue, usual_queue(packets[i], nb_queues));
		MUST(rte_eth_dev_stop(port));
	}
	EXPECT_EQ(stats().ipackets, 160U);
}

TEST_P(PortLife, RunsWithQueuesOneWayOnly)
{
	MUST(rte_eth_dev_configure(port, 0, 1, &conf));
	MUST(rte_eth_tx_queue_setup(port, 0, 0, 0, nullptr));
	MUST(rte_eth_dev_start(port));
	open_far_end();
	transmit(0, to_mbuf(Packet{FAR_MAC}.bytes(), send_pool));
	EXPECT_EQ(far_arrivals(1).at(0).bytes, Packet{FAR_MAC}.bytes());
}

TEST_P(PortLife, QueuesStartLateAndStopAlone)
{
	const std::vector<Packet> packets = many_flows(16);
	const Packet sent = {FAR_MAC};
	rte_mbuf *frame = to_mbuf(sent.bytes(), send_pool);
	rte_eth_rxq_info rx_info{};
	rte_eth_txq_info tx_info{};

	rx_conf.rx_deferred_start = tx_conf.tx_deferred_start = 1;
	start(2);
	open_far_end();
	for (const uint16_t queue : {0, 1, 0}) {
		MUST(rte_eth_rx_queue_info_get(port, queue, &rx_info));
		MUST(rte_eth_tx_queue_info_get(port, queue, &tx_info));
		EXPECT_EQ(rx_info.queue_state, RTE_ETH_QUEUE_STATE_STOPPED);
		EXPECT_EQ(tx_info.queue_state, RTE_ETH_QUEUE_STATE_STOPPED);
		EXPECT_EQ(rte_eth_tx_burst(port, queue, &frame, 1), 0);
		MUST(rte_eth_dev_rx_queue_start(port, queue));
		MUST(rte_eth_dev_tx_queue_start(port, queue));
		for (const Packet &packet : packets)
			EXPECT_EQ(queue_of(packet), usual_queue(packet, 2) == queue ? queue : -1);
		transmit(queue, to_mbuf(sent.bytes(), send_pool));
		EXPECT_EQ(far_arrivals(1).size(), 1U);
		MUST(rte_eth_dev_rx_queue_stop(port, queue));
		MUST(rte_eth_dev_tx_queue_stop(port, queue));
	}
	rte_pktmbuf_free(frame);
	MUST(rte_eth_dev_rx_queue_start(port, 1));
	EXPECT_EQ(stats().ipackets + stats().imissed, 3 * packets.size());
	EXPECT_EQ(stats().opackets, 3U);
	EXPECT_EQ(rx_info.mp, recv_pool);
	EXPECT_EQ(tx_info.nb_desc, DEPTH);
}

TEST_P(PortLife, ClosedItLeavesTheDeviceAsItWas)
{
	const size_t nb_ports = rte_eth_dev_count_total();

	start(4);
	MUST(rte_eth_dev_stop(port));
	EXPECT_EQ(rte_eth_dev_close(port), 0);
	EXPECT_EQ(rte_eth_dev_count_total(), nb_ports - 1);
	EXPECT_EQ(unplug(NAME), 0);
	hold(b.worker);
	catch_all(make_wq());
	send(ipv4().bytes());
	EXPECT_EQ(far_arrivals(1).at(0).bytes, ipv4().bytes());
}

TEST_P(PortLife, OutlivesItsDevice)
{
	const rte_eth_dev_cb_fn count = [](uint16_t, rte_eth_event_type, void *arg, void *) {
		return ++*static_cast<int *>(arg) * 0;
	};
	const rte_flow_attr attr = {.ingress = 1};
	const rte_flow_item pattern[] = {{RTE_FLOW_ITEM_TYPE_IPV6}, {RTE_FLOW_ITEM_TYPE_END}};
	const rte_flow_action_queue to = {1};
	const rte_flow_action actions[] = {{RTE_FLOW_ACTION_TYPE_QUEUE, &to},
					   {RTE_FLOW_ACTION_TYPE_END}};
	rte_mbuf *frame = to_mbuf(ipv4().bytes(), send_pool);
	const std::string device = b.info.name;
	int nb_events = 0;

	conf.intr_conf.rmv = 1;
	start(2);
	MUST(rte_eth_dev_callback_register(port, RTE_ETH_EVENT_INTR_RMV, count, &nb_events));

	rte_flow *flow = MUST(rte_flow_create(port, &attr, pattern, actions, nullptr));

	carry(ipv4());
	EXPECT_EQ(rte_eth_dev_is_removed(port), 0);
	forget_all();
	EXPECT_EQ(unplug(device), 0);
	EXPECT_EQ(nb_events, 1);
	MUST(rte_eth_dev_callback_unregister(port, RTE_ETH_EVENT_INTR_RMV, count, &nb_events));
	EXPECT_EQ(rte_eth_dev_is_removed(port), 1);
	EXPECT_FALSE(link_is_up(port));
	EXPECT_EQ(rte_eth_tx_burst(port, 0, &frame, 1), 0);
	rte_pktmbuf_free(frame);
	EXPECT_EQ(rte_eth_rx_burst(port, 0, &frame, 1), 0);
	EXPECT_EQ(stats().ipackets, 1U);

	/* A new device has its name and ID, and is none of the port's business. */
	close_target();
	open_target();
	EXPECT_EQ(rte_eth_dev_rx_queue_start(port, 0), -EIO);
	EXPECT_EQ(rte_eth_dev_tx_queue_start(port, 0), -EIO);
	EXPECT_EQ(ERRNO_OF(rte_flow_create(port, &attr, pattern, actions, nullptr)), EIO);
	EXPECT_EQ(rte_flow_destroy(port, flow, nullptr), 0);
	EXPECT_EQ(rte_eth_dev_stop(port), 0);
	EXPECT_EQ(rte_eth_dev_start(port), -EIO);
	EXPECT_EQ(rte_eth_dev_configure(port, 1, 1, &conf), -EIO);
	EXPECT_EQ(rte_eth_dev_close(port), 0);
}
