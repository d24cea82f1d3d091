/* SPDX-License-Identifier: BSD-3-Clause */

/* The Ethernet, IP and UDP headers: what the device writes, and what it accepts. */

#include <set>

#include "fixture.h"

namespace rdma_test {

static constexpr uint16_t PRIORITY_5 = 5 << 13;

class Headers : public FamilyTest {
protected:
	Frame sent_on(const rte_rdma_path &path)
	{
		send_empty(connect(side, path));
		return peer->next();
	}

	Frame datagram_on(const rte_rdma_path &path)
	{
		post(connect(RTE_RDMA_QP_UD), unsignalled(datagram(path)));
		return peer->next();
	}

	/* As from a port that takes the tag out of the frame. */
	void send_stripped(const Frame &frame, uint16_t tag)
	{
		rte_mbuf *mbuf = peer->to_mbuf(encode(frame));

		mbuf->ol_flags |= RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
		mbuf->vlan_tci = tag;
		peer->send(mbuf);
	}
};
RUN_ON_FAMILIES(Headers);

TEST_P(Headers, OfAPlainSendAreTheStandardOnes)
{
	open();

	rte_rdma_path path = fixed_path_to(them);
	Packet expected{SEND_ONLY, PEER_QP, OUR_PSN, pattern(5, 1), true};

	path.udp_source_port = expected.source_port = 50000;
	post(connect(side, path), send_wr(buffer(5).fill(1).at(), 5));
	EXPECT_EQ(
		encode(peer->next()),
		encode(carrying({.from = us, .to = them, .traffic_class = ECN_CAPABLE}, expected)));
}

TEST_P(Headers, CarryThePathsFields)
{
	open("vlan=4094");

	rte_rdma_path path = fixed_path_to(them);

	path.flow_label = 0xabcde;
	path.traffic_class = 26 << 2 | 2;
	path.hop_limit = 3;
	path.priority = 5;
	path.udp_source_port = 69;
	for (const Frame &frame : {sent_on(path), datagram_on(path)}) {
		EXPECT_EQ(frame.tag, PRIORITY_5 | 4094);
		EXPECT_EQ(frame.traffic_class, path.traffic_class);
		EXPECT_EQ(frame.hop_limit, 3);
		EXPECT_EQ(frame.flow_label, family == IPV6 ? path.flow_label : 0);
		EXPECT_EQ(packet_in(frame)->source_port, 69);
	}
}

TEST_P(Headers, OfAnAcknowledgementFollowThePathNotTheRequest)
{
	open();

	rte_rdma_path path = fixed_path_to(them);

	path.traffic_class = 46 << 2 | 1;
	path.hop_limit = 9;

	rte_rdma_qp *qp = connect(side, path);

	ASSERT_TRUE(delivers(qp, incoming(message(qp))));

	const Frame frame = peer->next();

	EXPECT_EQ(frame.traffic_class, path.traffic_class);
	EXPECT_EQ(frame.hop_limit, 9);
	EXPECT_EQ(packet_in(frame)->psn, PEER_PSN);
}

TEST_P(Headers, CarryAPriorityWithoutAVlan)
{
	open();

	rte_rdma_path path = fixed_path_to(them);
	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UC);
	Frame frame = incoming(message(qp, 0, RTE_RDMA_QP_UC));

	path.priority = 5;
	EXPECT_EQ(sent_on(path).tag, PRIORITY_5);
	frame.tag = PRIORITY_5;
	EXPECT_TRUE(delivers(qp, frame));
}

TEST_P(Headers, HaveASourcePortForEachQp)
{
	constexpr uint32_t NB_QPS = 64;
	std::set<uint16_t> ports;

	open();
	for (uint32_t i = 0; i < NB_QPS; i++) {
		rte_rdma_qp *qp = connect(side, fixed_path_to(them), {.qp_num = 100 + i});

		send_empty(qp);
		send_empty(qp);

		const uint16_t port = peer->next_packet().source_port;

		EXPECT_EQ(peer->next_packet().source_port, port);
		EXPECT_GE(port, 49152);
		ports.insert(port);
	}
	EXPECT_GT(ports.size(), NB_QPS * 9 / 10);
}

TEST_P(Headers, FollowEachDatagramsAddressHandle)
{
	open();

	const Host hosts[] = {them, host(family == IPV4 ? IPV6 : IPV4, 3), them};
	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UD);

	for (const Host &to : hosts)
		post(qp, datagram(fixed_path_to(to)));
	for (const Host &to : hosts) {
		const Frame frame = peer->next();

		EXPECT_EQ(frame.to.addr, to.addr);
		EXPECT_EQ(frame.to.mac, to.mac);
		EXPECT_EQ(packet_in(frame)->body, deth(QKEY, rte_rdma_qp_num(qp)));
	}
}

TEST_P(Headers, MayBeOddButLegal)
{
	const std::function<void(Frame &, Packet &)> oddities[] = {
		[](Frame &frame, Packet &) { frame.ip_id = 0xbeef; },
		[](Frame &frame, Packet &) { frame.fragment = 0; },
		[](Frame &frame, Packet &) { frame.flow_label = 0x12345; },
		[](Frame &frame, Packet &) { frame.from.mac = host(IPV4, 254).mac; },
		[](Frame &, Packet &packet) { packet.source_port = 69; },
		[](Frame &, Packet &packet) { packet.udp_checksum = 0x1234; },
		[](Frame &, Packet &packet) { packet.flags = 0; },
		[](Frame &, Packet &packet) { packet.congestion = 0xff; },
		[](Frame &, Packet &packet) { packet.reserved = 0x7f; },
		[](Frame &, Packet &packet) { packet.pkey = 0x7fff; },
	};
	uint32_t index = 0;

	open();

	rte_rdma_qp *qp = connect();

	for (const auto &make_odd : oddities) {
		Frame frame{them, us};
		Packet packet = message(qp, index);

		make_odd(frame, packet);
		EXPECT_TRUE(delivers(qp, carrying(frame, packet), index)) << index;
		index++;
	}
}

TEST_P(Headers, MayChangeAsARouterChangesThem)
{
	open();

	rte_rdma_qp *qp = connect();
	Frame frame = incoming(message(qp));

	frame.hop_limit = 1;
	frame.traffic_class = 10 << 2 | 3;
	frame.flow_label = 0xfffff;
	EXPECT_TRUE(delivers(qp, frame));
}

TEST_P(Headers, MayBeFollowedByEthernetPadding)
{
	open();

	rte_rdma_qp *qp = connect();

	for (uint32_t index = 0; index < 3; index++) {
		const Bytes padded =
			encode(incoming(message(qp, index))) + pattern(1 + 3 * index, 9);

		EXPECT_TRUE(delivers(side, qp, index, [&] { peer->send(padded); }));
	}
}

TEST_P(Headers, MustNameTheDevicesVlan)
{
	open("vlan=100");

	rte_rdma_qp *connected = connect(RTE_RDMA_QP_UC);
	rte_rdma_qp *datagrams = connect(RTE_RDMA_QP_UD);
	Frame to_connected = incoming(message(connected, 0, RTE_RDMA_QP_UC));
	Frame to_datagrams = incoming(message(datagrams, 0, RTE_RDMA_QP_UD));

	for (const std::optional<uint16_t> tag : {std::optional<uint16_t>(), {0}, {101}}) {
		to_connected.tag = to_datagrams.tag = tag;
		EXPECT_TRUE(ignores("drop_wrong_source", to_connected));
		EXPECT_TRUE(ignores("drop_not_for_us", to_datagrams));
	}
	to_connected.tag = to_datagrams.tag = PRIORITY_5 | 100;
	EXPECT_TRUE(delivers(connected, to_connected));
	EXPECT_TRUE(delivers(datagrams, to_datagrams));
}

TEST_P(Headers, MayHaveLostTheirTagToThePort)
{
	open("vlan=100");

	const Side other = open_side(side.dev_id);
	rte_rdma_qp *qp = connect(other, path_to(them));
	const Frame frame = incoming(message(qp));

	send_stripped(frame, 101);
	await_counter("drop_wrong_source", 1);
	send_stripped(question(them, us.addr), 100);
	EXPECT_EQ(peer->next().tag, 100);
	EXPECT_TRUE(delivers(other, qp, 0, [&] { send_stripped(frame, PRIORITY_5 | 100); }));
	EXPECT_EQ(peer->next_packet().opcode, ACKNOWLEDGE);
}

TEST_P(Headers, MayLieInAnyNumberOfSegments)
{
	open();

	rte_rdma_qp *qp = connect();
	uint32_t index = 0;

	for (const size_t size : {1, 13, 14, 42, 64}) {
		rte_mbuf *chain = peer->to_mbuf(encode(incoming(message(qp, index))), size);

		EXPECT_TRUE(delivers(side, qp, index++, [&] { peer->send(chain); })) << size;
		EXPECT_EQ(peer->next_packet().opcode, ACKNOWLEDGE);
	}
	peer->send(peer->to_mbuf(encode(question(them, us.addr)), 7));
	EXPECT_EQ(encode(peer->next()), encode(answer(us, them)));
}

TEST_P(Headers, MayLeadAFullPacketInSmallMbufs)
{
	open();

	const Buffer &sink = buffer(4096);
	rte_rdma_qp *qp = connect();

	post(qp, recv_wr(sink.at(), sink.size()));
	peer->send(incoming({SEND_ONLY, rte_rdma_qp_num(qp), PEER_PSN, pattern(4096, 1)}));
	EXPECT_TRUE(succeeded(next_completion(side.cq), RTE_RDMA_OP_RECV, 4096));
	EXPECT_TRUE(sink.holds(1));
}

} // namespace rdma_test
