/* SPDX-License-Identifier: BSD-3-Clause */

/* Frames through a net_rdma port: sizes, offloads, counters and threads. */

#include "port_fixture.h"

using namespace rdma_test;

PORT_SUITE(PortTraffic);

static Packet
sized(size_t size, const Mac &dest = STRANGER)
{
	Packet packet = ipv4();

	packet.dest_mac = dest;
	packet.tags = {1};
	packet.size = size;
	return packet;
}

TEST_P(PortTraffic, DropsFramesBeyondItsMtu)
{
	conf.rxmode.mtu = 1000;
	start(1);
	EXPECT_EQ(queue_of(sized(1018)), 0);
	EXPECT_EQ(queue_of(sized(1019)), -1);
	EXPECT_EQ(stats().ierrors, 1U);
	EXPECT_EQ(stats().ibytes, 1018U);
	MUST(rte_eth_dev_set_mtu(port, 1500));
	EXPECT_EQ(queue_of(sized(1518)), 0);
	EXPECT_EQ(rte_eth_dev_set_mtu(port, info.max_mtu + 1), -EINVAL);
}

TEST_P(PortTraffic, ScattersOnlyWhenAsked)
{
	recv_pool = mbuf_pool(2047, 512);
	set_up(1);
	EXPECT_EQ(rte_eth_dev_start(port), -EINVAL);
	conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER;
	conf.rxmode.mtu = 1000;
	start(1);
	EXPECT_EQ(carry(sized(1018)).nb_segs, 2);
	EXPECT_EQ(rte_eth_dev_set_mtu(port, 1500), -EBUSY);
	MUST(rte_eth_dev_stop(port));
	MUST(rte_eth_dev_set_mtu(port, 1500));
	MUST(rte_eth_dev_start(port));
	EXPECT_EQ(carry(sized(1518)).nb_segs, 3);
	EXPECT_EQ(carry(sized(100)).nb_segs, 1);
}

TEST_P(PortTraffic, GathersAndDoesChecksums)
{
	const Packet packet = sized(1500, FAR_MAC);
	Bytes blank = packet.bytes();

	conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM;
	conf.txmode.offloads = info.tx_offload_capa;
	start(1);
	open_far_end();
	EXPECT_NE(carry(ipv6()).flags & RTE_MBUF_F_RX_L4_CKSUM_GOOD, 0U);
	memset(&blank[packet.ip_offset() + offsetof(rte_ipv4_hdr, hdr_checksum)], 0, 2);
	memset(&blank[packet.transport_offset() + offsetof(rte_udp_hdr, dgram_cksum)], 0, 2);

	rte_mbuf *frame = to_mbuf(blank, send_pool, 1500 / info.tx_desc_lim.nb_seg_max + 1);

	EXPECT_EQ(frame->nb_segs, info.tx_desc_lim.nb_seg_max);
	frame->l2_len = packet.ip_offset();
	frame->l3_len = sizeof(rte_ipv4_hdr);
	frame->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_UDP_CKSUM;
	transmit(0, frame);
	EXPECT_EQ(far_arrivals(1).at(0).bytes, packet.bytes());
}

TEST_P(PortTraffic, CountsEachQueueUntilReset)
{
	const std::vector<Packet> packets = many_flows(40);
	uint64_t nb_on_first = 0;

	start(2);
	open_far_end();
	for (const Packet &packet : packets)
		nb_on_first += usual_queue(packet, 2) == 0;
	for (int round = 0; round < 2; round++) {
		carry(packets);
		transmit(1, to_mbuf(sized(300, FAR_MAC).bytes(), send_pool));
		transmit(1, to_mbuf(Bytes(5), send_pool));
		far_arrivals(1);
		EXPECT_EQ(stats().ipackets, 40U);
		EXPECT_EQ(stats().ibytes, 40 * packets[0].size);
		EXPECT_EQ(stats().q_ipackets[0], nb_on_first);
		EXPECT_EQ(stats().obytes, 300U);
		EXPECT_EQ(stats().q_opackets[1], 1U);
		EXPECT_EQ(stats().oerrors, 1U);
		EXPECT_EQ(xstat("rx_q1_packets"), 40 - nb_on_first);
		EXPECT_EQ(xstat("tx_q0_bytes"), 0U);
		EXPECT_EQ(xstat("tx_q1_bytes"), 300U);
		EXPECT_EQ(xstat("tx_q1_errors"), 1U);
		MUST(round == 0 ? rte_eth_stats_reset(port) : rte_eth_xstats_reset(port));
		EXPECT_EQ(stats().ipackets + stats().opackets + xstat("rx_q1_bytes"), 0U);
	}
}

TEST_P(PortTraffic, CountsWhatAFullQueueMisses)
{
	SKIP_WITHOUT_LINK();
	start(1);
	hold(b.worker);
	for (uint32_t i = 0; i < DEPTH + 10; i++)
		send(ipv4().bytes());
	poll_until([&] { return stats().imissed == 10; }, "the misses");
	EXPECT_EQ(xstat("rx_q0_missed"), 10U);
	EXPECT_EQ(arrivals(DEPTH).size(), DEPTH);
}

/* Halfway, new threads take the queues over. */
TEST_P(PortTraffic, ForwardsOnAThreadForEachQueue)
{
	constexpr uint16_t NB_QUEUES = 4;
	std::vector<Packet> packets = many_flows(2000);
	std::vector<Arrival> found;
	std::set<uint32_t> numbers;

	start(NB_QUEUES);
	open_far_end();

	const auto forward = [&](uint16_t queue) {
		rte_mbuf *frames[16];
		const uint16_t count = rte_eth_rx_burst(port, queue, frames, RTE_DIM(frames));

		for (uint16_t i = 0; i < count; i++) {
			EXPECT_EQ(frames[i]->hash.rss % NB_QUEUES, queue);
			memcpy(rte_pktmbuf_mtod(frames[i], void *), FAR_MAC.data(), sizeof(Mac));
			transmit(queue, frames[i]);
		}
	};

	for (size_t half = 0; half < 2; half++) {
		const size_t end = (half + 1) * packets.size() / 2;
		std::deque<Thread> threads;

		for (uint16_t i = 0; i < NB_QUEUES; i++) {
			threads.emplace_back([&, i](const Thread &self) {
				wait_until([&] { return forward(i), self.stopping(); }, "the end");
			});
		}
		for (size_t next = found.size(); found.size() < end;) {
			while (next < std::min(end, found.size() + DEPTH / 2))
				send(packets[next++].bytes());
			for (const Arrival &arrival : far_arrivals(1))
				found.push_back(arrival);
		}
	}
	for (const Arrival &arrival : found) {
		Packet &packet = packets.at(number_of(arrival.bytes));

		packet.dest_mac = FAR_MAC;
		ASSERT_EQ(arrival.bytes, packet.bytes());
		ASSERT_TRUE(numbers.insert(packet.number).second);
	}
	EXPECT_EQ(stats().opackets, packets.size());
}

TEST_P(PortTraffic, SharesItsLinkWithRdma)
{
	constexpr uint32_t SIZE = 20000;
	Buffer &source = buffer(SIZE), &dest = buffer(SIZE);
	const rte_rdma_mr *mr = expose(b.pd, dest);

	start(4);
	hold(b.worker);

	const Pair pair = make_pair({}, patient());

	/* Finding the neighbour puts frames in the queues. */
	ASSERT_EQ(perform(pair.a, a.cq, write_wr(source.at(), 1, remote(mr))), RTE_RDMA_SUCCESS);
	late_arrivals();
	for (uint32_t seed = 0; seed < 20; seed++) {
		source.fill(seed);
		post(pair.a, write_wr(source.at(), SIZE, remote(mr)));
		carry(many_flows(20, seed));
		ASSERT_EQ(next_completion(a.cq).status, RTE_RDMA_SUCCESS);
		ASSERT_TRUE(dest.holds(seed));
	}
}

TEST_P(PortTraffic, FillsABurstFromThePortOnceItsQueueIsDrained)
{
	if (GetParam().link_queues != 1)
		GTEST_SKIP() << "needs a link whose one queue each poll reads";

	Packet packet = ipv4();
	rte_mbuf *frames[24];
	uint32_t next = 0;

	start(1);
	for (packet.number = 0; packet.number < 60; packet.number++)
		send(packet.bytes());
	for (const uint16_t count : {24, 24, 12}) {
		ASSERT_EQ(rte_eth_rx_burst(port, 0, frames, RTE_DIM(frames)), count);
		for (uint16_t i = 0; i < count; i++)
			EXPECT_EQ(number_of(Arrival(0, frames[i]).bytes), next++);
	}
}
