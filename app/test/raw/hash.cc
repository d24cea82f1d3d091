/* SPDX-License-Identifier: BSD-3-Clause */

/* What an RSS QP hashes, and where that sends a frame. */

#include <functional>

#include "fixture.h"

using namespace rdma_test;

RAW_SUITE(Hash);

/* From Microsoft's "Verifying the RSS Hash Calculation". */
static const struct {
	const char *source;
	uint16_t source_port;
	const char *dest;
	uint16_t dest_port;
	uint32_t of_addresses;
	uint32_t with_ports;
} VECTORS[] = {
	{"66.9.149.187", 2794, "161.142.100.80", 1766, 0x323e8fc2, 0x51ccc178},
	{"199.92.111.2", 14230, "65.69.140.83", 4739, 0xd718262a, 0xc626b0ea},
	{"24.19.198.95", 12898, "12.22.207.184", 38024, 0xd2d0a5de, 0x5c2b394a},
	{"38.27.205.30", 48228, "209.142.163.6", 2217, 0x82989176, 0xafc7327f},
	{"153.39.163.191", 44251, "202.188.127.2", 1303, 0x5d1809c5, 0x10e828a2},
	{"3ffe:2501:200:1fff::7", 2794, "3ffe:2501:200:3::1", 1766, 0x2cc18cd5, 0x40207d3d},
	{"3ffe:501:8::260:97ff:fe40:efab", 14230, "ff02::1", 4739, 0x0f0c461c, 0xdde51bbf},
	{"3ffe:1900:4545:3:200:f8ff:fe21:67cf", 44251, "fe80::200:f8ff:fe21:67cf", 38024,
	 0x4b61e985, 0x02d1feef},
};

/* The table must deal `size` entries round `nb_wqs` queues. */
static void
expect_steered(const std::vector<Packet> &packets, const std::vector<Arrival> &found,
	       const uint8_t *key, uint32_t fields, size_t nb_wqs, uint32_t size)
{
	for (size_t i = 0; i < packets.size(); i++) {
		uint32_t hash = 0;
		const bool hashed = packets[i].hash(key, fields, &hash);

		ASSERT_EQ((found[i].flags & RTE_MBUF_F_RX_RSS_HASH) != 0, hashed) << "frame " << i;
		ASSERT_EQ(hashed ? found[i].hash : 0, hash) << "frame " << i;
		ASSERT_EQ(found[i].queue, hash % size % nb_wqs) << "frame " << i;
	}
}

TEST_P(Hash, MatchesThePublishedVectors)
{
	rte_rdma_rss_qp_conf conf = {.table = make_table(4, 4)};
	rte_rdma_rss_qp *qp = spread(conf);

	for (const bool with_ports : {true, false}) {
		for (const auto &vector : VECTORS) {
			for (const uint8_t protocol : {IPPROTO_TCP, IPPROTO_UDP}) {
				const Arrival found =
					carry(Packet{.source = parse_addr(vector.source),
						     .dest = parse_addr(vector.dest),
						     .protocol = protocol,
						     .source_port = vector.source_port,
						     .dest_port = vector.dest_port});
				const uint32_t hash =
					with_ports ? vector.with_ports : vector.of_addresses;

				EXPECT_NE(found.flags & RTE_MBUF_F_RX_RSS_HASH, 0U);
				EXPECT_EQ(found.hash, hash) << vector.source;
				EXPECT_EQ(found.queue, hash % 4) << vector.source;
			}
		}
		conf.fields = RTE_RDMA_RSS_IPV4 | RTE_RDMA_RSS_IPV6;
		MUST(rte_rdma_rss_qp_modify(qp, &conf));
	}
}

TEST_P(Hash, AgreesWithDpdkOnRandomKeys)
{
	rte_rdma_rss_qp_conf conf = {.table = make_table(3, 64)};
	rte_rdma_rss_qp *qp = spread(conf);

	for (uint32_t seed = 1; seed <= 8; seed++) {
		const std::vector<Packet> packets = many_flows(96, seed);
		Key key = random_key(seed);

		conf.key = key.data();
		conf.key_size = key.size();
		MUST(rte_rdma_rss_qp_modify(qp, &conf));
		key.fill(0); /* It was copied. */
		expect_steered(packets, carry(packets), random_key(seed).data(), RTE_RDMA_RSS_ALL,
			       3, 64);
	}
}

TEST_P(Hash, TakesEachChoiceOfFields)
{
	rte_rdma_rss_qp_conf conf = {.table = make_table(4, 8)};
	rte_rdma_rss_qp *qp = spread(conf);
	std::vector<Packet> packets = many_flows(12);

	packets.insert(packets.end(), {ipv4(IPPROTO_GRE), ipv6(IPPROTO_GRE), arp()});
	for (conf.fields = 1; conf.fields <= RTE_RDMA_RSS_ALL; conf.fields++) {
		SCOPED_TRACE(conf.fields);
		MUST(rte_rdma_rss_qp_modify(qp, &conf));
		expect_steered(packets, carry(packets), rte_rdma_rss_default_key, conf.fields, 4,
			       8);
	}
}

TEST_P(Hash, LeavesOutThePortsOfFragments)
{
	rte_rdma_rss_qp_conf conf = {.table = make_table(4, 4)};
	rte_rdma_rss_qp *qp = spread(conf);
	std::vector<Packet> packets = many_flows(32);

	for (Packet &packet : packets)
		packet.fragment_offset = packet.number < 16 ? 0 : 185;
	for (const uint32_t fields :
	     {RTE_RDMA_RSS_ALL, RTE_RDMA_RSS_IPV4_UDP | RTE_RDMA_RSS_IPV6_TCP}) {
		conf.fields = fields;
		MUST(rte_rdma_rss_qp_modify(qp, &conf));
		const std::vector<Arrival> found = carry(packets);

		for (size_t i = 0; i < packets.size(); i++) {
			/* An IPv6 fragment hides its protocol. */
			const bool counts_as_udp = !capable(RTE_RDMA_CAPA_RAW_EXACT_FRAGMENTS) &&
						   packets[i].protocol == IPPROTO_UDP;

			expect_steered({packets[i]}, {found[i]}, rte_rdma_rss_default_key,
				       fields | (counts_as_udp ? RTE_RDMA_RSS_IPV4 : 0), 4, 4);
		}
	}
}

TEST_P(Hash, LooksPastTagsAndOptions)
{
	std::vector<Packet> packets = many_flows(36);

	spread({.table = make_table(4, 4)});
	for (Packet &packet : packets) {
		packet.tags.assign(packet.number % 3, 7);
		packet.nb_option_words = packet.number % 11;
	}
	expect_steered(packets, carry(packets), rte_rdma_rss_default_key, RTE_RDMA_RSS_ALL, 4, 4);
}

TEST_P(Hash, UsesTablesOfEachSize)
{
	rte_rdma_rss_table *table = make_table(3, 4);
	const std::vector<Packet> packets = many_flows(48);

	spread({.table = table});
	for (uint32_t size = 1; size <= b.info.max_rss_table_size; size *= 2) {
		SCOPED_TRACE(size);
		MUST(rte_rdma_rss_table_modify(table, dealt(3, size).data(), size));
		expect_steered(packets, carry(packets), rte_rdma_rss_default_key, RTE_RDMA_RSS_ALL,
			       3, size);
	}
}

TEST_P(Hash, SpreadsBothFamiliesOnThreeQueuesThenFour)
{
	rte_rdma_rss_table *table = make_table(3, 128);
	std::vector<Packet> packets = many_flows(2000);

	packets.insert(packets.begin() + 777, arp());
	spread({.table = table});
	for (const size_t nb_wqs : {3, 4}) {
		const std::vector<Arrival> found = carry(packets);
		size_t counts[2][4] = {};

		expect_steered(packets, found, rte_rdma_rss_default_key, RTE_RDMA_RSS_ALL, nb_wqs,
			       128);
		EXPECT_EQ(late_arrivals().size(), 0U);
		for (size_t i = 0; i < found.size(); i++)
			counts[packets[i].is_ipv4()][found[i].queue]++;
		for (size_t queue = 0; queue < nb_wqs; queue++)
			EXPECT_GT(std::min(counts[0][queue], counts[1][queue]), 800 / nb_wqs);
		make_wq({.flags = RTE_RDMA_WQ_F_HASH});
		MUST(rte_rdma_rss_table_modify(table, dealt(4, 128).data(), 128));
	}
}

TEST_P(Hash, SteersWithoutBeingReported)
{
	rte_rdma_wq *const entries[] = {make_wq(), make_wq()};
	const std::vector<Packet> packets = many_flows(32);

	spread({.table = MUST(rte_rdma_rss_table_create(entries, 2))});

	const std::vector<Arrival> found = carry(packets);

	for (size_t i = 0; i < packets.size(); i++)
		EXPECT_EQ(found[i].queue, packets[i].hash() % 2);
}

TEST_P(Hash, IsNotReportedForARuleStraightToAWq)
{
	catch_all(make_wq({.flags = RTE_RDMA_WQ_F_HASH}));
	EXPECT_EQ(carry(ipv4()).flags & RTE_MBUF_F_RX_RSS_HASH, 0U);
}

TEST_P(Hash, IsEachQpsOwnOverASharedTable)
{
	const Key key = random_key(5);
	rte_rdma_rss_table *table = make_table(4, 4);
	const rte_rdma_rss_qp_conf keyed = {
		.table = table, .key = key.data(), .key_size = key.size()};
	const rte_rdma_flow_conf tagged = {.rss_qp = MUST(rte_rdma_rss_qp_create(&keyed)),
					   .value = {.vlan = 9},
					   .mask = {.vlan = 0xfff}};
	std::vector<Packet> packets = many_flows(32);

	spread({.table = table});
	MUST(rte_rdma_flow_create(&tagged));
	MUST(rte_rdma_rss_table_modify(table, dealt(3, 16).data(), 16));
	expect_steered(packets, carry(packets), rte_rdma_rss_default_key, RTE_RDMA_RSS_ALL, 3, 16);
	for (Packet &packet : packets)
		packet.tags = {9};
	expect_steered(packets, carry(packets), key.data(), RTE_RDMA_RSS_ALL, 3, 16);
}

/* The software driver steers a plain IPv4 frame as it did the one before, if no rule could tell. */
TEST_P(Hash, IsRightForEachOddFrameAmongPlainOnes)
{
	const std::function<void(Packet &)> oddities[] = {
		[](Packet &packet) { packet.protocol = IPPROTO_GRE; },
		[](Packet &packet) { packet.fragment_offset = 185; },
		[](Packet &packet) { packet.nb_option_words = 2; },
		[](Packet &packet) { packet.tags = {7}; },
		[](Packet &packet) { packet.ether_type = ETHER_TYPE_LOCAL; },
		[](Packet &packet) { packet.dest_port = 4791; },
		[](Packet &packet) { packet.size = 60; },
	};
	std::vector<Packet> packets(3 * RTE_DIM(oddities), ipv4());

	spread({.table = make_table(4, 4)});
	for (uint32_t i = 0; i < packets.size(); i++) {
		packets[i].source_port = 1000 + i;
		if (i % 3 == 2)
			oddities[i / 3](packets[i]);
	}
	expect_steered(packets, carry(packets), rte_rdma_rss_default_key, RTE_RDMA_RSS_ALL, 4, 4);
}

TEST_P(Hash, DoesNotTakeARulesFrameFromAmongPlainOnes)
{
	const rte_rdma_flow_fields by_mac = {.source_mac = {0, 0, 0, 0, 0, 2}};
	const rte_rdma_flow_conf rules[] = {
		{.value = by_mac, .mask = by_mac},
		{.value = {.ether_type = 0x0800, .dest_port = 7, .protocol = IPPROTO_UDP},
		 .mask = {.ether_type = 0xffff, .dest_port = 0xffff, .protocol = 0xff}},
	};
	std::vector<Packet> packets(8, ipv4());

	spread({.table = make_table(1, 1)});
	packets[5].source_mac[5] = 2;
	packets[5].dest_port = 7;
	for (rte_rdma_flow_conf rule : rules) {
		rule.wq = make_wq();

		rte_rdma_flow *flow = MUST(rte_rdma_flow_create(&rule));
		const std::vector<Arrival> found = carry(packets);

		for (size_t i = 0; i < found.size(); i++)
			EXPECT_EQ(found[i].queue, i == 5 ? wqs.size() - 1 : 0) << i;
		MUST(rte_rdma_flow_destroy(flow));
	}
}
