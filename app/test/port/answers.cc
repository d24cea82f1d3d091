/* SPDX-License-Identifier: BSD-3-Clause */

/* What the device says to ARP, neighbour discovery and echo requests. */

#include "fixture.h"

namespace rdma_test {

using Answers = FamilyTest;
RUN_ON_FAMILIES(Answers);

TEST_P(Answers, TellsItsMacAddressToAnAsker)
{
	open();
	peer->send(question(them, us.addr));
	EXPECT_EQ(encode(peer->next()), encode(answer(us, them)));
	EXPECT_TRUE(is_quiet());
	EXPECT_EQ(counter("neighbour_replies"), 1U);
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
}

TEST_P(Answers, TakesAQuestionSentToItsOwnMacAddress)
{
	open();

	Frame frame = question(them, us.addr);

	frame.to.mac = us.mac;
	peer->send(encode(frame) + Bytes(18));
	EXPECT_EQ(encode(peer->next()), encode(answer(us, them)));
	frame.to.mac = host(family, 3).mac;
	EXPECT_TRUE(ignores("drop_not_for_us", frame));
}

TEST_P(Answers, IgnoresAQuestionForAnotherHost)
{
	open();
	EXPECT_TRUE(ignores("drop_not_for_us", question(them, host(family, 3).addr)));
}

TEST_P(Answers, CanBeLeftToAnotherStackWhileItStillLearns)
{
	open("answers=0");
	peer->send(question(them, us.addr));
	EXPECT_TRUE(ignores("drop_not_for_us", echo_request(them, us, pattern(8, 1))));
	EXPECT_EQ(counter("neighbour_replies") + counter("echo_replies"), 0U);
	send_empty(connect(side, path_to(them)));

	const Frame frame = peer->next();

	EXPECT_FALSE(asked_in(frame));
	EXPECT_EQ(frame.to.mac, them.mac);
}

TEST_P(Answers, AnswersOnItsVlanOnly)
{
	open("vlan=100");

	Frame asking = question(them, us.addr);
	Frame expected = answer(us, them);

	EXPECT_TRUE(ignores("drop_not_for_us", asking));
	asking.tag = 101;
	EXPECT_TRUE(ignores("drop_not_for_us", asking));
	asking.tag = expected.tag = 100;
	peer->send(asking);
	EXPECT_EQ(encode(peer->next()), encode(expected));
}

TEST_P(Answers, AnswersOnceWithManyWorkers)
{
	open();
	open_side(side.dev_id);
	open_side(side.dev_id);
	peer->send(question(them, us.addr));
	peer->send(echo_request(them, us, pattern(8, 1)));
	EXPECT_EQ(peer->late().size(), 2U);
}

TEST_P(Answers, EchoesUpToTheLinkMtu)
{
	const size_t largest = 1500 - (family == IPV4 ? 20 : 40) - 4;

	open("mtu=1500");
	for (const size_t size : {size_t{4}, size_t{5}, size_t{60}, largest}) {
		peer->send(echo_request(them, us, pattern(size, size)));
		EXPECT_EQ(encode(peer->next()), encode(echo_reply(us, them, pattern(size, size))));
	}
	EXPECT_TRUE(ignores("drop_bad_control", echo_request(them, us, pattern(largest + 1, 1))));
	EXPECT_EQ(counter("echo_replies"), 4U);
}

TEST_P(Answers, EchoesThroughTheRouterThatAsked)
{
	const Host far = {host(family, 254).mac, host(family, 2, 1).addr};
	const Bytes body = pattern(20, 1);

	open("vlan=7");

	Frame request = echo_request(far, us, body);
	Frame reply = echo_reply(us, far, body);

	request.tag = reply.tag = 7;
	request.hop_limit = 1;
	peer->send(request);
	EXPECT_EQ(encode(peer->next()), encode(reply));
}

TEST_P(Answers, EchoesNothingElse)
{
	const Bytes body = pattern(20, 1);
	const rte_rdma_addr group = parse_addr(family == IPV4 ? "224.0.0.1" : "ff02::1");

	open();

	Frame corrupt = echo_request(them, us, body);
	Icmp coded = *icmp_in(corrupt);

	corrupt.payload.back() ^= 1;
	coded.code = 1;
	EXPECT_TRUE(ignores("drop_bad_control", corrupt));
	EXPECT_TRUE(ignores("drop_bad_control", carrying({them, us}, coded)));
	EXPECT_TRUE(ignores("drop_bad_control", echo_request(them, us, Bytes(3))));
	EXPECT_TRUE(ignores("drop_bad_control", echo_request({them.mac, group}, us, body)));
	EXPECT_TRUE(ignores("drop_bad_control", echo_request({BROADCAST, them.addr}, us, body)));
	EXPECT_TRUE(ignores("drop_not_for_us", echo_request(them, {BROADCAST, group}, body)));
	EXPECT_TRUE(ignores("drop_not_for_us",
			    echo_request(them, {us.mac, host(family, 3).addr}, body)));
	EXPECT_TRUE(ignores("drop_not_for_us", echo_reply(them, us, body)));
}

TEST_P(Answers, DropsAQuestionCutAtAnyLength)
{
	open();

	const Bytes whole = encode(question(them, us.addr));

	for (size_t size = 0; size < whole.size(); size++) {
		const bool in_arp = family == IPV4 && size >= ETHERNET_SIZE;

		EXPECT_TRUE(drops(in_arp ? "drop_bad_control" : "drop_truncated",
				  slice(whole, 0, size)))
			<< size;
	}
	EXPECT_TRUE(is_quiet());
}

class Arp : public PortTest {
	void SetUp() override
	{
		PortTest::SetUp();
		make_ring();
		open();
	}
};

TEST_F(Arp, DropsAMalformedRequest)
{
	const std::pair<size_t, uint8_t> faults[] = {
		{1, 6}, /* Hardware type */
		{2, 0x86}, /* Protocol type */
		{4, 8}, /* Hardware address length */
		{5, 16}, /* Protocol address length */
		{7, 3}, /* Operation */
		{8, 0x03}, /* A multicast sender */
	};

	for (const auto &[offset, value] : faults) {
		Frame frame = question(them, us.addr);

		frame.payload[offset] = value;
		EXPECT_TRUE(ignores("drop_bad_control", frame)) << offset;
	}
}

/* RFC 5227 */
TEST_F(Arp, DefendsItsAddressAgainstAProbe)
{
	const Host newcomer = {them.mac, parse_addr("0.0.0.0")};

	peer->send(question(newcomer, us.addr));
	EXPECT_EQ(encode(peer->next()), encode(answer(us, newcomer)));
}

TEST_F(Arp, IgnoresItsOwnRequestReflected)
{
	EXPECT_TRUE(ignores("drop_not_for_us", announcement(us)));
}

class Discovery : public PortTest {
protected:
	void SetUp() override
	{
		PortTest::SetUp();
		family = IPV6;
		make_ring();
		open();
	}

	Frame solicitation(const Host &from, const Bytes &options) const
	{
		return discovery_frame(from, solicited_node(us.addr),
				       {SOLICITATION, 0, Bytes(4) + bytes_of(us.addr) + options});
	}
};

/* RFC 4861, 7.1.1 */
TEST_F(Discovery, DropsAMalformedSolicitation)
{
	const Frame good = question(them, us.addr);
	const Host nobody = {them.mac, {}};
	Frame routed = good;
	Frame corrupt = good;

	routed.hop_limit = 254;
	corrupt.payload[2] ^= 1;

	const Frame faults[] = {
		routed,
		corrupt,
		carrying(good, Icmp{SOLICITATION, 1, icmp_in(good)->body}),
		carrying(good, Icmp{SOLICITATION, 0, slice(icmp_in(good)->body, 0, 19)}),
		question(them, all_nodes().addr),
		question({them.mac, all_nodes().addr}, us.addr),
		solicitation(them, Bytes{SOURCE_LINK_OPTION, 0} + bytes_of(them.mac)),
		solicitation(them, Bytes{SOURCE_LINK_OPTION, 2} + bytes_of(them.mac)),
		solicitation(them, Bytes{SOURCE_LINK_OPTION, 1, 2}),
		solicitation(them, link_option(SOURCE_LINK_OPTION, BROADCAST)),
		solicitation(nobody, link_option(SOURCE_LINK_OPTION, them.mac)),
		discovery_frame(nobody, us, {SOLICITATION, 0, Bytes(4) + bytes_of(us.addr)}),
	};

	for (const Frame &frame : faults)
		EXPECT_TRUE(ignores("drop_bad_control", frame)) << &frame - faults;
}

TEST_F(Discovery, SkipsUnknownOptions)
{
	constexpr uint8_t NONCE = 14;
	const Host elsewhere = {host(IPV6, 9).mac, them.addr};

	peer->send(solicitation(them, Bytes{NONCE, 2} + pattern(14, 1) +
					      link_option(SOURCE_LINK_OPTION, elsewhere.mac)));
	EXPECT_EQ(encode(peer->next()), encode(answer(us, elsewhere)));
}

TEST_F(Discovery, AnswersASolicitationWithoutOptions)
{
	peer->send(discovery_frame(them, us, {SOLICITATION, 0, Bytes(4) + bytes_of(us.addr)}));
	EXPECT_EQ(encode(peer->next()), encode(answer(us, them)));
}

/* RFC 4862, 5.4 */
TEST_F(Discovery, DefendsItsAddressAgainstAProbe)
{
	peer->send(solicitation({them.mac, {}}, {}));
	EXPECT_EQ(encode(peer->next()), encode(announcement(us)));
}

} // namespace rdma_test
