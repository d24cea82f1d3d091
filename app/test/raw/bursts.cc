/* SPDX-License-Identifier: BSD-3-Clause */

/* Long bursts of plain frames, which the software driver steers and copies together. */

#include <random>

#include "fixture.h"

using namespace rdma_test;

namespace {

class Burst : public RawTest {
protected:
	static std::vector<Packet> plain_flows(size_t count)
	{
		std::vector<Packet> packets;

		for (const Packet &packet : many_flows(2 * count))
			if (packet.is_ipv4())
				packets.push_back(packet);
		return packets;
	}

	/* Send the frames in one call. Each must come to its queue intact, in order, and hashed
	 * right. */
	void expect_steered(std::vector<Packet> packets,
			    const std::function<size_t(uint32_t)> &queue_for,
			    const uint8_t *key = rte_rdma_rss_default_key)
	{
		std::vector<size_t> nb_before(wqs.size());
		std::vector<rte_mbuf *> frames;
		size_t nb_sent = 0;

		for (Packet &packet : packets) {
			packet.number = frames.size();
			frames.push_back(to_mbuf(packet.bytes(), send_pool));
		}
		poll_until(
			[&] {
				nb_sent += rte_rdma_raw_qp_send(sender, &frames[nb_sent],
								frames.size() - nb_sent);
				return nb_sent == frames.size();
			},
			"room to send");
		found = arrivals(packets.size());
		ASSERT_EQ(found.size(), packets.size());
		for (const Arrival &arrival : found) {
			const Packet &packet = packets.at(number_of(arrival.bytes));
			uint32_t hash = 0;
			const bool hashed = packet.hash(key, RTE_RDMA_RSS_ALL, &hash);

			SCOPED_TRACE(packet.number);
			ASSERT_EQ(arrival.bytes, packet.bytes());
			ASSERT_EQ(arrival.queue, queue_for(hash));
			ASSERT_GE(packet.number, nb_before[arrival.queue]);
			nb_before[arrival.queue] = packet.number + 1;
			ASSERT_EQ((arrival.flags & RTE_MBUF_F_RX_RSS_HASH) != 0, hashed);
			ASSERT_EQ(hashed ? arrival.hash : 0, hash);
		}
	}

	std::vector<Arrival> found;
};

RUN_ON_TARGETS(Burst);

} // namespace

TEST_P(Burst, KeepsEachQueuesOrderWhateverIsMixedIn)
{
	std::mt19937 random(1);

	spread({.table = make_table(5, 16)});
	for (size_t count = 1; count <= 48 && !HasFailure(); count++) {
		std::vector<Packet> packets = plain_flows(count);

		for (Packet &packet : packets) {
			const Packet others[] = {
				ipv6(), ipv4(IPPROTO_GRE), {.ether_type = ETHER_TYPE_LOCAL}};
			const size_t choice = random() % 16;

			if (choice < RTE_DIM(others))
				packet = others[choice];
			else
				packet.size = 60 + random() % (choice % 2 == 0 ? 8 : 1400);
			/* A NIC would pad it. */
			if (choice == 3 && link() != nullptr && packet.protocol == IPPROTO_UDP)
				packet.size = 48;
		}
		expect_steered(packets, [](uint32_t hash) { return hash % 16 % 5; });
	}
}

TEST_P(Burst, SteersAnyMixOfIpVersionsAndTags)
{
	std::mt19937 random(1);

	spread({.table = make_table(5, 16)});
	for (unsigned int round = 0; round < 36 && !HasFailure(); round++) {
		std::vector<Packet> packets = many_flows(48, round);

		for (Packet &packet : packets) {
			packet.tags.assign((round + random() % (1 + round / 12)) % 3,
					   random() % 4000 + 1);
			packet.size = packet.transport_offset() + 24 + random() % 16;
			packet.size = std::max<size_t>(packet.size, 68);
		}
		expect_steered(packets, [](uint32_t hash) { return hash % 16 % 5; });
	}
}

TEST_P(Burst, TellsVlansApartWhereARuleDoes)
{
	const Key key = random_key(4);
	const rte_rdma_rss_qp_conf keyed = {
		.table = make_table(1, 1), .key = key.data(), .key_size = key.size()};
	const rte_rdma_flow_conf rule = {.rss_qp = MUST(rte_rdma_rss_qp_create(&keyed)),
					 .value = {.vlan = 0x105},
					 .mask = {.vlan = 0xfff}};
	const uint16_t tags[] = {0x105, 0x005, 0xe105, 0x104};
	std::vector<Packet> packets = many_flows(32);

	spread({.table = keyed.table});
	MUST(rte_rdma_flow_create(&rule));
	for (const size_t run : {1, 3, 7, 12, 31}) {
		for (size_t i = 0; i < packets.size(); i++)
			packets[i].tags = {tags[(i + run - 1) / run % RTE_DIM(tags)]};
		found = carry(packets);
		for (size_t i = 0; i < packets.size(); i++)
			ASSERT_EQ(found[i].hash, (packets[i].tags[0] & 0xfff) == 0x105 ?
							 packets[i].hash(key.data()) :
							 packets[i].hash())
				<< "frame " << i << " in runs of " << run;
	}
}

TEST_P(Burst, FollowsEachChangeFromItsFirstFrameOn)
{
	const std::vector<Packet> packets = plain_flows(32);
	const Key key = random_key(9);
	rte_rdma_rss_qp_conf conf = {.table = make_table(4, 4)};
	rte_rdma_rss_qp *qp = spread(conf);
	const auto among_three = [](uint32_t hash) { return hash % 8 % 3; };

	expect_steered(packets, [](uint32_t hash) { return hash % 4; });
	MUST(rte_rdma_rss_table_modify(conf.table, dealt(3, 8).data(), 8));
	expect_steered(packets, among_three);
	conf.key = key.data();
	conf.key_size = key.size();
	MUST(rte_rdma_rss_qp_modify(qp, &conf));
	expect_steered(packets, among_three, key.data());

	rte_rdma_wq *const lone = wqs[3];
	const rte_rdma_rss_qp_conf lone_conf = {.table = MUST(rte_rdma_rss_table_create(&lone, 1))};
	const rte_rdma_flow_conf rule = {.rss_qp = MUST(rte_rdma_rss_qp_create(&lone_conf)),
					 .value = {.ether_type = 0x0800},
					 .mask = {.ether_type = 0xffff}};

	expect_steered(packets, among_three, key.data());

	rte_rdma_flow *flow = MUST(rte_rdma_flow_create(&rule));

	expect_steered(packets, [](uint32_t) { return 3; });
	MUST(rte_rdma_flow_destroy(flow));
	expect_steered(packets, among_three, key.data());
}

TEST_P(Burst, GivesEachWqMbufsOfItsOwnPoolAndPort)
{
	rte_mempool *const pools[] = {recv_pool, mbuf_pool(255, ROOM), pinned_pool(255, ROOM)};
	std::vector<Packet> packets = plain_flows(48);

	/* Every other one is UDP. */
	for (size_t i = 24; link() != nullptr && i < packets.size(); i += 2)
		packets[i].size = 48;
	for (rte_mempool *pool : pools)
		make_wq({.pool = pool,
			 .depth = 64,
			 .flags = RTE_RDMA_WQ_F_HASH,
			 .port_id = static_cast<uint16_t>(10 + wqs.size())});
	spread({.table = make_table(3, 8)});
	expect_steered(packets, [](uint32_t hash) { return hash % 8 % 3; });
	for (const Arrival &arrival : found) {
		EXPECT_EQ(arrival.pool, pools[arrival.queue]);
		EXPECT_EQ(arrival.port, 10 + arrival.queue);
		EXPECT_EQ(arrival.headroom, RTE_PKTMBUF_HEADROOM);
		EXPECT_EQ((arrival.flags & RTE_MBUF_F_EXTERNAL) != 0, arrival.queue == 2);
	}
}

TEST_P(Burst, LeavesNothingOfAnMbufsLastUse)
{
	SKIP_WITHOUT_LINK();
	std::vector<rte_mbuf *> mbufs(recv_pool->size);
	size_t count = 0;

	MUST(rte_pktmbuf_alloc_bulk(recv_pool, mbufs.data(), mbufs.size()));
	for (rte_mbuf *mbuf : mbufs) {
		mbuf->data_off = mbuf->vlan_tci = mbuf->vlan_tci_outer = 7;
		mbuf->ol_flags = RTE_MBUF_F_TX_VLAN;
		mbuf->tx_offload = UINT64_MAX;
	}
	rte_pktmbuf_free_bulk(mbufs.data(), mbufs.size());
	spread({.table = make_table(1, 1)});
	for (Packet packet : plain_flows(32)) {
		if (packet.number == 20)
			packet.size = 48;

		rte_mbuf *frame = to_mbuf(packet.bytes(), send_pool);

		frame->vlan_tci = frame->vlan_tci_outer = frame->l2_len = 14;
		send(frame);
	}
	poll_until([&] { return (count += rte_rdma_wq_recv(wqs[0], &mbufs[count], 32)) == 32; },
		   "frames");
	for (size_t i = 0; i < count; i++) {
		EXPECT_EQ(mbufs[i]->data_off, RTE_PKTMBUF_HEADROOM);
		EXPECT_EQ(mbufs[i]->vlan_tci | mbufs[i]->vlan_tci_outer | mbufs[i]->tx_offload, 0U);
		EXPECT_EQ(mbufs[i]->ol_flags, RTE_MBUF_F_RX_RSS_HASH);
		EXPECT_EQ(mbufs[i]->packet_type & RTE_PTYPE_L4_MASK,
			  i % 2 == 0 ? RTE_PTYPE_L4_UDP : RTE_PTYPE_L4_TCP);
	}
	rte_pktmbuf_free_bulk(mbufs.data(), count);
}

TEST_P(Burst, HashesNoPortsOfATransportHeaderThatIsCutShort)
{
	SKIP_WITHOUT_LINK();
	spread({.table = make_table(1, 1)});

	const uint64_t bytes_before = stats_of(b.dev_id).rx_bytes;
	uint64_t nb_bytes = 0;

	for (const Packet &packet : many_flows(4)) {
		const size_t whole =
			packet.transport_offset() + (packet.protocol == IPPROTO_TCP ? 20 : 8);
		uint32_t of_addresses = 0;

		packet.hash(rte_rdma_rss_default_key, RTE_RDMA_RSS_IPV4 | RTE_RDMA_RSS_IPV6,
			    &of_addresses);
		for (size_t size = packet.transport_offset(); size <= 80; size++) {
			rte_mbuf *cut = to_mbuf(packet.bytes(), send_pool);
			Bytes expected = packet.bytes();

			/* The rest of the header is still in the buffer. */
			MUST(rte_pktmbuf_trim(cut, packet.size - size));
			expected.resize(size);
			send(packet.bytes());
			send(cut);
			nb_bytes += packet.size + size;
			found = arrivals(2);
			ASSERT_EQ(found[1].bytes, expected);
			ASSERT_EQ(found[1].hash, size < whole ? of_addresses : packet.hash())
				<< size;
		}
	}
	EXPECT_EQ(stats_of(b.dev_id).rx_bytes - bytes_before, nb_bytes);
}

TEST_P(Burst, KeepsOrderWhereOnlySomeFramesFitOneMbuf)
{
	std::vector<Packet> packets = plain_flows(32);

	make_wq({.pool = mbuf_pool(511, 512),
		 .depth = 64,
		 .max_segs = 4,
		 .flags = RTE_RDMA_WQ_F_HASH});
	spread({.table = make_table(2, 2)});
	for (size_t i = 0; i < packets.size(); i++)
		packets[i].size = i % 5 < 2 ? 513 + i : 512;
	expect_steered(packets, [](uint32_t hash) { return hash % 2; });
}

TEST_P(Burst, GivesEachRulesFramesItsOwnHash)
{
	const Key key = random_key(4);
	const rte_rdma_rss_qp_conf keyed = {
		.table = make_table(1, 1), .key = key.data(), .key_size = key.size()};
	const rte_rdma_flow_fields odd_source = {.source_mac = {0, 0, 0, 0, 0, 1}};
	const rte_rdma_flow_conf rule = {.rss_qp = MUST(rte_rdma_rss_qp_create(&keyed)),
					 .value = odd_source,
					 .mask = odd_source};
	std::vector<Packet> packets = plain_flows(32);

	spread({.table = keyed.table});
	MUST(rte_rdma_flow_create(&rule));
	for (const size_t run : {1, 2, 7, 12, 31}) {
		for (size_t i = 0; i < packets.size(); i++)
			packets[i].source_mac[5] = (i + run - 1) / run;
		found = carry(packets);
		for (size_t i = 0; i < packets.size(); i++)
			ASSERT_EQ(found[i].hash, packets[i].source_mac[5] % 2 != 0 ?
							 packets[i].hash(key.data()) :
							 packets[i].hash())
				<< "frame " << i << " in runs of " << run;
	}
}
