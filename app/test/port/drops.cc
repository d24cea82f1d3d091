/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Each reason to drop an incoming frame has its counter. Those of outgoing frames are tested with
 * their causes: neighbours, addresses, workers and ports.
 */

#include <netinet/in.h>

#include <algorithm>

#include "fixture.h"

namespace rdma_test {

static constexpr size_t UDP_LENGTH = 5; /* The low byte. */

class Drops : public FamilyTest {
protected:
	void SetUp() override
	{
		FamilyTest::SetUp();
		open();
		qp = connect();
		sink = &buffer(2048);
		post(qp, recv_wr(sink->at(), sink->size()));
	}

	/* Nothing so far has reached memory or moved the QP on. */
	testing::AssertionResult unharmed()
	{
		const testing::AssertionResult blank = sink->untouched();

		if (!blank)
			return blank;
		peer->send(incoming(message(qp)));
		next_completion(side.cq);
		return sink->holds(0, message_data(0).size());
	}

	Frame changed(const std::function<void(Packet &)> &change) const
	{
		Packet packet = message(qp);

		change(packet);
		return incoming(packet);
	}

	rte_rdma_qp *qp = nullptr;
	const Buffer *sink = nullptr;
};
RUN_ON_FAMILIES(Drops);

TEST_P(Drops, NotRoce)
{
	Frame tcp = incoming(message(qp));
	Frame other_port = tcp;
	Bytes lldp = encode(tcp);

	tcp.protocol = IPPROTO_TCP;
	other_port.payload[3]++;
	lldp[12] = 0x88;
	lldp[13] = 0xcc;
	EXPECT_TRUE(ignores("drop_not_roce", tcp));
	EXPECT_TRUE(ignores("drop_not_roce", other_port));
	EXPECT_TRUE(ignores("drop_not_roce", lldp));
	EXPECT_TRUE(unharmed());
}

TEST_P(Drops, NotForUs)
{
	const Host other = host(family, 3);

	EXPECT_TRUE(
		ignores("drop_not_for_us", carrying({them, {other.mac, us.addr}}, message(qp))));
	EXPECT_TRUE(
		ignores("drop_not_for_us", carrying({them, {BROADCAST, us.addr}}, message(qp))));
	EXPECT_TRUE(ignores("drop_not_for_us",
			    carrying({them, {us.mac, other.addr}}, Packet{SEND_ONLY, 0x777777})));
	EXPECT_TRUE(unharmed());
}

TEST_P(Drops, Truncated)
{
	const Bytes whole = encode(incoming(message(qp)));

	for (size_t size = 0; size < whole.size(); size++)
		EXPECT_TRUE(drops("drop_truncated", slice(whole, 0, size))) << size;
	EXPECT_TRUE(ignores("drop_truncated",
			    incoming({WRITE_ONLY, rte_rdma_qp_num(qp), PEER_PSN, Bytes(12)})));
	EXPECT_TRUE(unharmed());
}

TEST_P(Drops, TruncatedIfLongerThanTheLinkCarries)
{
	EXPECT_TRUE(ignores("drop_truncated", changed([](Packet &p) { p.body = Bytes(9000); })));
	EXPECT_TRUE(unharmed());
}

TEST_P(Drops, BadIp)
{
	Frame frame = incoming(message(qp));
	Bytes wrong_version = encode(frame);

	wrong_version[ETHERNET_SIZE] ^= 0x20;
	frame.payload[UDP_LENGTH] -= 4;
	EXPECT_TRUE(ignores("drop_bad_ip", wrong_version));
	EXPECT_TRUE(ignores("drop_bad_ip", frame));
	EXPECT_TRUE(unharmed());
}

TEST_P(Drops, BadHeader)
{
	EXPECT_TRUE(ignores("drop_bad_header", changed([](Packet &p) { p.flags |= 1; })));
	EXPECT_TRUE(ignores("drop_bad_header", changed([](Packet &p) { p.opcode = ACKNOWLEDGE; })));
	EXPECT_TRUE(ignores("drop_bad_header", changed([](Packet &p) {
				    p.body.clear();
				    p.flags |= 0x30; /* More pad than bytes. */
			    })));
	EXPECT_TRUE(unharmed());
}

TEST_P(Drops, BadOpcode)
{
	EXPECT_TRUE(ignores("drop_bad_opcode", incoming(message(qp, 0, RTE_RDMA_QP_UC))));
	EXPECT_TRUE(ignores("drop_bad_opcode", incoming(message(qp, 0, RTE_RDMA_QP_UD))));
	EXPECT_TRUE(ignores("drop_bad_opcode", changed([](Packet &p) { p.opcode = 0xff; })));
	EXPECT_TRUE(ignores("drop_bad_opcode", incoming({0x7f, 1})));
	EXPECT_TRUE(unharmed());
}

TEST_P(Drops, BadIcrcByDefault)
{
	const Frame good = incoming(message(qp));

	/* The source port, the PSN, the data, the pad and the ICRC itself. */
	for (const size_t at : {size_t{0}, size_t{19}, size_t{20}, good.payload.size() - 5,
				good.payload.size() - 1}) {
		Frame frame = good;

		frame.payload[at] ^= 1;
		EXPECT_TRUE(ignores("drop_bad_icrc", frame)) << at;
	}
	EXPECT_TRUE(unharmed());
}

TEST_P(Drops, NoBadIcrcOnAQpThatSkipsTheCheck)
{
	for (const rte_rdma_qp_type type : {RTE_RDMA_QP_UD, RTE_RDMA_QP_UC, RTE_RDMA_QP_RC}) {
		rte_rdma_qp *trusting = connect(type, RTE_RDMA_QP_F_SKIP_ICRC);
		Frame frame = incoming(message(trusting, 0, type));
		Frame to_other = incoming(message(connect(type), 0, type));

		std::fill_n(frame.payload.rbegin(), 4, 0);
		std::fill_n(to_other.payload.rbegin(), 4, 0);
		EXPECT_TRUE(ignores("drop_bad_icrc", to_other));
		EXPECT_TRUE(delivers(trusting, frame));
	}
	/* What it sends has a good ICRC all the same, or reading it would throw. */
	EXPECT_EQ(peer->next_packet().opcode, ACKNOWLEDGE);
}

TEST_P(Drops, BadPkey)
{
	for (const uint16_t pkey : {0x0000, 0x8000, 0x8001, 0xfffe})
		EXPECT_TRUE(ignores("drop_bad_pkey", changed([&](Packet &p) { p.pkey = pkey; })));
	EXPECT_TRUE(unharmed());
}

TEST_P(Drops, BadQkey)
{
	rte_rdma_qp *datagrams = connect(RTE_RDMA_QP_UD);
	Packet packet = message(datagrams, 0, RTE_RDMA_QP_UD);

	packet.body[3]++;
	EXPECT_TRUE(ignores("drop_bad_qkey", incoming(packet)));
}

TEST_P(Drops, UnknownQp)
{
	const Frame to_destroyed = incoming(message(qp));

	EXPECT_TRUE(ignores("drop_unknown_qp", changed([](Packet &p) { p.dest_qp = 0; })));
	EXPECT_TRUE(ignores("drop_unknown_qp", changed([](Packet &p) { p.dest_qp = 0xffffff; })));
	MUST(rte_rdma_qp_destroy(qp));
	take_completions(side.cq);
	EXPECT_TRUE(ignores("drop_unknown_qp", to_destroyed));
}

TEST_P(Drops, QpState)
{
	rte_rdma_qp *fresh = make_qp(side);

	EXPECT_TRUE(ignores("drop_qp_state", incoming(message(fresh))));
	MUST(move_to(fresh, RTE_RDMA_QP_INIT));
	EXPECT_TRUE(ignores("drop_qp_state", incoming(message(fresh))));
	MUST(move_to(qp, RTE_RDMA_QP_ERR));
	take_completions(side.cq);
	EXPECT_TRUE(ignores("drop_qp_state", incoming(message(qp))));
}

TEST_P(Drops, WrongSource)
{
	const Family other = family == IPV4 ? IPV6 : IPV4;

	EXPECT_TRUE(ignores("drop_wrong_source", carrying({host(family, 3), us}, message(qp))));
	EXPECT_TRUE(ignores("drop_wrong_source",
			    carrying({them, {us.mac, host(family, 3).addr}}, message(qp))));
	EXPECT_TRUE(
		ignores("drop_wrong_source",
			carrying({host(other, 2), {us.mac, host(other, 1).addr}}, message(qp))));
	EXPECT_TRUE(unharmed());
}

TEST_P(Drops, OutOfSequence)
{
	peer->send(incoming(message(qp, 1)));
	EXPECT_EQ(peer->next_packet().body.at(0), NAK_SEQUENCE);
	EXPECT_EQ(counter("rx_early"), 1U);
	EXPECT_EQ(counter("drop_out_of_sequence"), 1U);
	EXPECT_TRUE(ignores("drop_out_of_sequence", incoming(message(qp, 2))));
	EXPECT_TRUE(unharmed());
}

TEST_P(Drops, StaleAndBadResponse)
{
	constexpr uint8_t RESERVED_SYNDROME = 0x40;
	const uint32_t qp_num = rte_rdma_qp_num(qp);

	post(qp, send_wr(nullptr, 0));
	peer->next();
	EXPECT_TRUE(ignores("drop_stale_response",
			    incoming({ACKNOWLEDGE, qp_num, OUR_PSN + 1, aeth(ACK)})));
	EXPECT_TRUE(ignores("drop_bad_response",
			    incoming({ACKNOWLEDGE, qp_num, OUR_PSN, aeth(RESERVED_SYNDROME)})));
	peer->send(incoming({ACKNOWLEDGE, qp_num, OUR_PSN, aeth(ACK)}));
	EXPECT_TRUE(succeeded(next_completion(side.cq), RTE_RDMA_OP_SEND, 0));
}

TEST_P(Drops, InvalidRequest)
{
	EXPECT_TRUE(
		drops("drop_invalid_request", changed([](Packet &p) { p.opcode = SEND_LAST; })));
	EXPECT_EQ(peer->next_packet().body.at(0), NAK_INVALID_REQUEST);
	EXPECT_TRUE(sink->untouched());
}

TEST_P(Drops, AccessDenied)
{
	const Remote place = remote(expose(side.pd, *sink));

	EXPECT_TRUE(drops("drop_access_denied",
			  incoming({WRITE_ONLY, rte_rdma_qp_num(qp), PEER_PSN,
				    reth(place.addr, place.rkey ^ 1, 8) + pattern(8, 1)})));
	EXPECT_EQ(peer->next_packet().body.at(0), NAK_ACCESS);
	EXPECT_TRUE(sink->untouched());
}

TEST_P(Drops, NoReceiveAndTooLong)
{
	rte_rdma_qp *datagrams = connect(RTE_RDMA_QP_UD);
	const Frame frame = incoming(message(datagrams, 0, RTE_RDMA_QP_UD));

	EXPECT_TRUE(ignores("drop_no_receive", frame));
	post(datagrams, recv_wr(sink->at(), RTE_RDMA_GRH_SIZE + message_data(0).size() - 1));
	EXPECT_TRUE(ignores("drop_too_long", frame));
	EXPECT_TRUE(sink->untouched());
}

TEST_P(Drops, BadReceive)
{
	rte_rdma_qp *other = connect();
	rte_rdma_mr *region = expose(side.pd, *sink);
	rte_rdma_recv_wr wr = recv_wr(sink->at(), sink->size());

	wr.lkey = rte_rdma_mr_lkey(region);
	post(other, wr);
	MUST(rte_rdma_mr_destroy(region));
	EXPECT_TRUE(drops("drop_bad_receive", incoming(message(other))));
	EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_LOCAL_PROTECTION_ERROR);
	EXPECT_TRUE(sink->untouched());
}

TEST_P(Drops, NoCongestionNotice)
{
	peer->send(incoming({CNP, rte_rdma_qp_num(qp), 0, Bytes(16)}));
	EXPECT_TRUE(is_quiet());
	EXPECT_EQ(counter("rx_cnps"), 1U);
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
	EXPECT_TRUE(unharmed());
}

using Ipv4Drops = Drops;
INSTANTIATE_TEST_SUITE_P(, Ipv4Drops, testing::Values(IPV4), family_name);

TEST_P(Ipv4Drops, BadIp)
{
	constexpr uint16_t MORE_FRAGMENTS = 0x2000;
	Frame fragment{them, us};
	Frame with_options{them, us};
	Bytes corrupt = encode(incoming(message(qp)));

	fragment.fragment = MORE_FRAGMENTS;
	with_options.ip_options = {1, 1, 1, 0};
	corrupt[ETHERNET_SIZE + 10] ^= 1;
	EXPECT_TRUE(ignores("drop_bad_ip", carrying(fragment, message(qp))));
	EXPECT_TRUE(ignores("drop_bad_ip", carrying(with_options, message(qp))));
	EXPECT_TRUE(ignores("drop_bad_ip", corrupt));
	EXPECT_TRUE(unharmed());
}

TEST_P(Ipv4Drops, BadIcrcIfTheIdChangedAfterSealing)
{
	Frame frame = incoming(message(qp));

	frame.ip_id++;
	EXPECT_TRUE(ignores("drop_bad_icrc", frame));
	EXPECT_TRUE(unharmed());
}

using Ipv6Drops = Drops;
INSTANTIATE_TEST_SUITE_P(, Ipv6Drops, testing::Values(IPV6), family_name);

TEST_P(Ipv6Drops, BadIpIfAnAddressIsAMappedOne)
{
	constexpr size_t SOURCE = ETHERNET_SIZE + 8;
	const rte_rdma_addr mapped = host(IPV4, 1).addr;

	for (const Frame &frame : {incoming(message(qp)), question(them, us.addr)}) {
		for (const size_t offset : {SOURCE, SOURCE + sizeof(mapped)}) {
			Bytes bytes = encode(frame);

			std::copy_n(mapped.bytes, sizeof(mapped), &bytes[offset]);
			EXPECT_TRUE(ignores("drop_bad_ip", bytes));
		}
	}
}

} // namespace rdma_test
