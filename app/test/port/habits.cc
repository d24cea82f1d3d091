/* SPDX-License-Identifier: BSD-3-Clause */

/* What real NICs do, and virtual ports do not. */

#include <rte_ethdev.h>
#include <rte_pmd_rdma_roce.h>
#include <rte_rdma_raw.h>

#include "dozing.h"
#include "fixture.h"

namespace rdma_test {

class Habits : public PortTest {
protected:
	static constexpr char ON_MOCK[] = "ip=192.0.2.1/24,port=" MOCK_NAME;

	/* More packets than any ring or pool holds. */
	void expect_a_long_send_to_end()
	{
		constexpr size_t SIZE = 12 << 20;
		size_t nb_frames = 0;

		post(connect(side, fixed_path_to(them), {.type = RTE_RDMA_QP_UC}),
		     send_wr(buffer(SIZE).at(), SIZE));
		poll_until([&] { return (nb_frames += peer->discard()) == SIZE / 1024; }, "frames");
		EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_SUCCESS);
	}

	testing::AssertionResult takes_a_message()
	{
		rte_rdma_qp *qp = connect(RTE_RDMA_QP_UC);

		return delivers(qp, incoming(message(qp, 0, RTE_RDMA_QP_UC)));
	}

	void expect_an_answer_for(const rte_rdma_addr &addr)
	{
		peer->send(question(host(IPV6, 2), addr));
		EXPECT_EQ(encode(peer->next()), encode(answer({us.mac, addr}, host(IPV6, 2))));
	}

	std::pair<int, int> ring_sizes() const
	{
		return {mock->queues[0].nb_rx_descriptors, mock->queues[0].nb_tx_descriptors};
	}

	void lend_ports_rings(uint16_t nb_descriptors)
	{
		const rte_eth_conf conf = {};

		MUST(rte_eth_dev_configure(mock->id, 0, 2, &conf));
		for (uint16_t queue = 0; queue < 2; queue++)
			MUST(rte_eth_tx_queue_setup(mock->id, queue, nb_descriptors, 0, nullptr));
		MUST(rte_eth_dev_start(mock->id));
	}
};

TEST_F(Habits, ARequestWaitsForALinkThatTrainsLongerThanItsRetries)
{
	make_mock({.link_delay_ms = 1500});
	open();
	peer->impersonate(them);

	rte_rdma_qp *qp = connect(side, path_to(them), {}, {.timeout_us = 20000});

	post(qp, send_wr(nullptr, 0));
	EXPECT_EQ(peer->next_packet().psn, OUR_PSN);
	EXPECT_TRUE(link_is_up());
	EXPECT_EQ(counter("neighbour_failures") + counter("drop_no_neighbour"), 0U);
}

TEST_F(Habits, ALinkThatNeverComesHoldsRequestsOnlySoLong)
{
	make_mock({.link_down = true});
	open("link_wait_ms=200");

	const Clock::time_point start = Clock::now();
	rte_rdma_qp *qp = connect(side, path_to(them), {}, {.timeout_us = 1000});

	peer->impersonate(them);
	post(qp, send_wr(nullptr, 0));
	peer->next_packet();
	EXPECT_GE(Clock::now() - start, 100ms);
	EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_RETRY_EXCEEDED);
}

TEST_F(Habits, AConnectOutwaitsALinkThatTakesLongerThanItsUsualTimeout)
{
	const rte_rdma_conn_conf conf = {
		.addr = host(IPV4, 2).addr, .port = 7, .flags = RTE_RDMA_CONN_F_ASYNC};

	make_mock({.link_delay_ms = 5200});
	open();
	peer->impersonate(them);
	MUST(rte_rdma_connect(make_qp(side), &conf));
	EXPECT_EQ(peer->next_packet().opcode, UD_SEND_ONLY);
}

TEST_F(Habits, AConnectBlamesALinkThatStaysDown)
{
	const rte_rdma_conn_conf conf = {.addr = host(IPV4, 2).addr, .port = 7, .timeout_ms = 50};

	make_mock({.link_down = true});
	open();
	EXPECT_EQ(rte_rdma_connect(make_qp(side), &conf), -ENETDOWN);
}

TEST_F(Habits, RingsFollowTheSpeedAndThePoolFollowsTheRings)
{
	const std::tuple<uint32_t, const char *, int, int> cases[] = {
		{1000, "", 512, 512},
		{10000, "", 1024, 512},
		{25000, "", 2048, 1024},
		{100000, "", 4096, 2048},
		{100000, "queues=4", 2048, 1024},
		{1000, "rxd=4k,txd=4096", 4096, 4096},
		{100000, "mbufs=3000", 1024, 512},
	};

	for (const auto &[mbps, args, nb_rx, nb_tx] : cases) {
		SCOPED_TRACE(std::to_string(mbps) + args);
		make_mock({.frees_late = true, .fills_rings = true, .top_mbps = mbps});
		open(args);
		EXPECT_EQ(ring_sizes(), std::make_pair(nb_rx, nb_tx));
		expect_a_long_send_to_end();
		dismantle();
	}
}

TEST_F(Habits, ThePoolFollowsRingsThatThePortForces)
{
	CapturedLog log;

	make_mock({.frees_late = true, .fills_rings = true, .forced_ring_size = 4096});
	open("rxd=512");
	EXPECT_NE(log.take().find("takes rxd=4096,txd=4096 instead"), std::string::npos);
	expect_a_long_send_to_end();
	EXPECT_TRUE(takes_a_message());
}

TEST_F(Habits, ASmallPoolGetsSmallRings)
{
	make_mock({.frees_late = true, .fills_rings = true});
	open("mbufs=700");
	expect_a_long_send_to_end();
	EXPECT_TRUE(takes_a_message());
}

TEST_F(Habits, APoolThatTheRingsWouldEmptyIsRefusedWithOneThatWorks)
{
	make_mock({.frees_late = true, .fills_rings = true, .forced_ring_size = 512});
	EXPECT_TRUE(refuses(DEVICE, std::string(ON_MOCK) + ",mbufs=700", "at least mbufs=1920"));
	open("mbufs=1920");
	expect_a_long_send_to_end();
}

TEST_F(Habits, ALentRingThatWouldEmptyThePoolIsRefused)
{
	CapturedLog log;

	make_mock({.frees_late = true});
	lend_ports_rings(4096);
	open("shared=1");
	MUST(rte_pmd_rdma_roce_queue_lend(side.worker, 0));
	expect_a_long_send_to_end();
	EXPECT_EQ(rte_pmd_rdma_roce_queue_lend(open_side(side.dev_id).worker, 1), -ENOBUFS);
	EXPECT_NE(log.take().find("give it mbufs="), std::string::npos);
	MUST(rte_eth_dev_stop(mock->id));
}

TEST_F(Habits, ALongestFrameFitsABufferThatIsRoundedDown)
{
	for (const size_t mtu : {1500, 2040, 4200, 9000}) {
		make_mock({.fills_rings = true});
		open("mtu=" + std::to_string(mtu));
		peer->send(echo_request(them, us, pattern(mtu - 24, 1)));
		await_counter("echo_replies", 1);
		EXPECT_EQ(mock->nb_chained, 0U) << mtu;
		dismantle();
	}
}

TEST_F(Habits, ThePortsOwnDropsAreCounted)
{
	make_mock({.fills_rings = true});
	mock->nb_missed = 1000; /* Before our time. */
	open("rxd=64");
	let_go(side.worker);
	for (int i = 0; i < 100; i++)
		peer->send(announcement(them));
	hold(side.worker);
	mock->nb_errors = 3;
	EXPECT_EQ(counter("drop_port_full"), 100U - 64);
	EXPECT_EQ(counter("drop_port_error"), 3U);
	EXPECT_EQ(stats_of(side.dev_id).dropped, 100U - 64 + 3);

	std::vector<rte_mbuf *> hoard;

	while (rte_mbuf *mbuf = rte_pktmbuf_alloc(mock->pool))
		hoard.push_back(mbuf);
	await_counter("rx_no_mbuf", 1);
	rte_pktmbuf_free_bulk(hoard.data(), hoard.size());
}

TEST_F(Habits, AnUnreliableQpsLossIsLaidAtThePortsDoor)
{
	char text[RTE_RDMA_EXPLANATION_SIZE];

	make_mock();
	open();

	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UC);

	ASSERT_TRUE(delivers(qp, incoming(message(qp, 0, RTE_RDMA_QP_UC))));
	ASSERT_TRUE(delivers(qp, incoming(message(qp, 5, RTE_RDMA_QP_UC)), 5));
	rte_rdma_qp_explain(qp, text, sizeof(text));
	EXPECT_EQ(strstr(text, "drop_port_full"), nullptr) << text;
	mock->nb_missed = 4;
	poll_until(
		[&] {
			rte_rdma_qp_explain(qp, text, sizeof(text));
			return strstr(text, "drop_port_full: 4") != nullptr;
		},
		"the explanation");
	EXPECT_NE(strstr(text, "rxd="), nullptr) << text;
}

TEST_F(Habits, APciAddressMayBeWrittenAsLspciDoes)
{
	make_mock({.name = "0000:3b:00.1"});
	for (const char *name : {"3b:00.1", "0000:3B:00.1", "0:3b:0.1"}) {
		port_name = name;
		open();
		EXPECT_TRUE(mock->started) << name;
		close();
	}
	EXPECT_TRUE(refuses(DEVICE, "ip=192.0.2.1/24,port=3b:00.0", "free ports: 0000:3b:00.1"));
}

TEST_F(Habits, APortWithNoVectorsLogsNothingAndIsPolled)
{
	CapturedLog log;

	make_mock({.rx_interrupts = true, .has_one_vector = true});
	open();
	put_to_sleep(side.worker);
	EXPECT_TRUE(takes_a_message());
	close();
	EXPECT_EQ(log.take(), "");
}

TEST_F(Habits, ALoneFrameComesFromAPortThatWritesBackInFours)
{
	make_mock({.rx_interrupts = true, .writes_back_in_fours = true});
	open();
	EXPECT_TRUE(takes_a_message());
}

TEST_F(Habits, AnotherMacIsRefusedByAPortThatCannotPassIt)
{
	make_mock({.filters = true, .lacks_modes = true});
	EXPECT_TRUE(refuses(DEVICE, std::string(ON_MOCK) + ",mac=02:00:00:00:00:07",
			    "only for its own address, 02:4D:4F:43:4B:01"));
	EXPECT_FALSE(mock->started);
}

TEST_F(Habits, AnotherMacGoesInThePortsListUntilTheClose)
{
	make_mock({.filters = true, .lacks_modes = true, .has_address_lists = true});
	open("mac=02:00:00:00:00:07");
	EXPECT_TRUE(takes_a_message());
	close();
	EXPECT_EQ(mock->addresses[0][5], 0);
}

TEST_F(Habits, SolicitationsPassAPortWithOnlyAListOfGroups)
{
	const rte_rdma_gid later = {.addr = host(IPV6, 77).addr, .prefix_len = 64};

	make_mock({.filters = true, .lacks_modes = true, .has_address_lists = true});
	open();
	expect_an_answer_for(host(IPV6, 1).addr);
	MUST(rte_rdma_gid_add(side.dev_id, &later));
	expect_an_answer_for(later.addr);
}

TEST_F(Habits, Ipv6OnAPortWithNoMulticastFilterIsWarnedOf)
{
	CapturedLog log;

	make_mock({.filters = true, .lacks_modes = true});
	plug(DEVICE, ON_MOCK);
	close();
	EXPECT_EQ(log.take(), "");
	open();
	EXPECT_NE(log.take().find("static neighbour entry"), std::string::npos);
}

TEST_F(Habits, ARuleForAnotherMacIsRefusedWithoutAPromiscuousMode)
{
	CapturedLog log;

	make_mock({.filters = true, .lacks_modes = true});
	open();

	const rte_rdma_wq_conf wq_conf = {.pool = mock->pool};
	rte_rdma_flow_conf conf = {.wq = MUST(rte_rdma_wq_create(side.worker, &wq_conf))};

	EXPECT_NE(rte_rdma_flow_create(&conf), nullptr);
	std::copy(them.mac.begin(), them.mac.end(), conf.value.dest_mac);
	std::fill_n(conf.mask.dest_mac, them.mac.size(), 0xff);
	EXPECT_EQ(rte_rdma_flow_create(&conf), nullptr);
	EXPECT_EQ(rte_errno, ENOTSUP);
}

TEST_F(Habits, ANetworkOf1460BytesNeedsNoArgument)
{
	make_mock({.max_mtu = 1460, .omits_crc = true});
	for (const char *args : {"", "mtu=1460"}) {
		open(args);
		EXPECT_EQ(side.info.link_mtu, 1460U);
		close();
	}
	EXPECT_TRUE(refuses(DEVICE, std::string(ON_MOCK) + ",mtu=1461", "at most 1460"));
}

} // namespace rdma_test
