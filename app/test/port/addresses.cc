/* SPDX-License-Identifier: BSD-3-Clause */

/* The choice of a source and a next hop, and addresses that come and go. */

#include "fixture.h"

namespace rdma_test {

class Addresses : public FamilyTest {
protected:
	int add(const rte_rdma_addr &addr, uint16_t vlan = 0) const
	{
		const rte_rdma_gid gid = {addr, vlan, family == IPV4 ? uint8_t{16} : uint8_t{64}};

		return MUST(rte_rdma_gid_add(side.dev_id, &gid));
	}

	int refusal_of(const rte_rdma_path &path) const
	{
		return ERRNO_OF(rte_rdma_ah_create(side.pd, &path));
	}

	Frame sent_on(const rte_rdma_path &path)
	{
		send_empty(connect(side, path));
		return peer->next();
	}

	/* The device and a peer on a second network. */
	Host our_second() const
	{
		return {us.mac, host(family, 1, 1).addr};
	}

	Host far() const
	{
		return host(family, 2, 1);
	}
};
RUN_ON_FAMILIES(Addresses);

TEST_P(Addresses, ReachAnotherNetworkThroughTheGateway)
{
	const Host gateway = host(family, 254);

	open("gateway=" + format_addr(gateway.addr));
	peer->impersonate(gateway);
	peer->impersonate(them);

	rte_rdma_qp *qp = connect(side, path_to(far()));

	ASSERT_TRUE(delivers(qp, carrying({{gateway.mac, far().addr}, us}, message(qp))));

	const Frame frame = peer->next();

	EXPECT_EQ(frame.to.mac, gateway.mac);
	EXPECT_EQ(frame.to.addr, far().addr);
	EXPECT_EQ(frame.from.addr, us.addr);
	EXPECT_EQ(sent_on(path_to(them)).to.mac, them.mac);
	EXPECT_EQ(refusal_of(path_to(host(family == IPV4 ? IPV6 : IPV4, 2, 1))), ENETUNREACH);
}

TEST_P(Addresses, ReachAnotherNetworkWithoutAGatewayOnlyByHand)
{
	open();
	EXPECT_EQ(refusal_of(path_to(far())), ENETUNREACH);
	EXPECT_EQ(sent_on(fixed_path_to(far())).to.mac, far().mac);
}

TEST_P(Addresses, MustBeAHostOrAGroupToSendTo)
{
	open();
	EXPECT_EQ(refusal_of({.dest = parse_addr(family == IPV4 ? "224.0.0.1" : "ff02::1")}), 0);
	EXPECT_EQ(refusal_of({.dest = parse_addr(family == IPV4 ? "255.255.255.255" : "::")}),
		  EINVAL);
}

TEST_P(Addresses, AreChosenByThePeersNetworkOrByHand)
{
	open();
	add(our_second().addr, 200);
	add(host(family, 7).addr);

	rte_rdma_path path = fixed_path_to(them);
	const Frame to_far = sent_on(fixed_path_to(far()));

	EXPECT_EQ(to_far.from.addr, our_second().addr);
	EXPECT_EQ(to_far.tag, 200);
	EXPECT_EQ(sent_on(path).from.addr, us.addr);
	path.source = host(family, 7).addr;
	EXPECT_EQ(sent_on(path).from.addr, path.source);
	path.source = host(family, 8).addr;
	EXPECT_EQ(refusal_of(path), EADDRNOTAVAIL);
}

TEST_P(Addresses, OfTheDeviceItselfStayOffTheWire)
{
	open();

	const Side other = open_side(side.dev_id);
	const Pair pair = establish({make_qp(side), make_qp(other)});
	const Buffer &source = buffer(message_data(0).size()).fill(0);
	const Frame forged =
		carrying({{them.mac, side.addr}, {us.mac, side.addr}},
			 Packet{SEND_ONLY, rte_rdma_qp_num(pair.b), query(pair.b).recv_psn});

	EXPECT_TRUE(ignores("drop_wrong_source", forged));
	EXPECT_TRUE(delivers(other, pair.b, 0, [&] {
		post(pair.a, unsignalled(send_wr(source.at(), source.size())));
	}));
	EXPECT_TRUE(is_quiet());
}

TEST_P(Addresses, AreAnsweredForFromAdditionToRemoval)
{
	open();

	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UD);
	const Frame asking = question(far(), our_second().addr);
	const Frame echo = echo_request(far(), our_second(), pattern(8, 1));
	const Frame data = carrying({far(), our_second()}, message(qp, 0, RTE_RDMA_QP_UD));

	for (const Frame &frame : {asking, echo, data})
		EXPECT_TRUE(ignores("drop_not_for_us", frame));

	const int index = add(our_second().addr);

	peer->send(asking);
	EXPECT_EQ(encode(peer->next()), encode(answer(our_second(), far())));
	peer->send(echo);
	EXPECT_EQ(encode(peer->next()), encode(echo_reply(our_second(), far(), pattern(8, 1))));
	EXPECT_TRUE(delivers(qp, data));
	MUST(rte_rdma_gid_remove(side.dev_id, index));
	for (const Frame &frame : {asking, echo, data})
		EXPECT_TRUE(ignores("drop_not_for_us", frame));
}

TEST_P(Addresses, TakeTheirQpsAlongWhenRemoved)
{
	open();

	const int index = add(our_second().addr);
	rte_rdma_qp *orphan = connect(side, fixed_path_to(far()), {}, {.timeout_us = 1000});
	rte_rdma_qp *bystander = connect();

	MUST(rte_rdma_gid_remove(side.dev_id, index));
	/* Another address in the same entry must not revive the QP. */
	ASSERT_EQ(add(host(family, 9, 1).addr), index);
	EXPECT_TRUE(ignores("drop_not_for_us", carrying({far(), our_second()}, message(orphan))));
	EXPECT_EQ(perform(orphan, side.cq, send_wr(nullptr, 0)), RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_GE(counter("drop_no_address"), 1U);
	EXPECT_TRUE(is_quiet());
	EXPECT_TRUE(delivers(bystander, incoming(message(bystander))));
}

TEST_P(Addresses, ReleaseAWaitingSendWhenRemoved)
{
	open();

	const int index = add(our_second().addr);

	post(connect(RTE_RDMA_QP_UD), datagram(path_to(far())));
	EXPECT_EQ(asker_of(peer->next()).addr, our_second().addr);
	MUST(rte_rdma_gid_remove(side.dev_id, index));
	EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_SUCCESS);
	EXPECT_EQ(counter("drop_no_address"), 1U);
}

TEST_P(Addresses, ChangeOnAnotherThreadUnderTraffic)
{
	std::atomic<unsigned int> nb_changes{0};

	open();
	peer->impersonate(them);

	rte_rdma_qp *qp = connect(side, path_to(them));
	const Thread changer([&](const Thread &self) {
		while (!self.stopping()) {
			MUST(rte_rdma_gid_remove(side.dev_id, add(our_second().addr)));
			nb_changes++;
			std::this_thread::sleep_for(50us);
		}
	});

	for (uint32_t index = 0; index < 500 || nb_changes < 100; index++) {
		ASSERT_TRUE(delivers(qp, incoming(message(qp, index)), index));
		ASSERT_EQ(peer->next_packet().psn, PEER_PSN + index);
	}
	next_event(side.worker, RTE_RDMA_EVENT_ADDR_CHANGE);
}

using LinkLocal = Addresses;
INSTANTIATE_TEST_SUITE_P(, LinkLocal, testing::Values(IPV6), family_name);

TEST_P(LinkLocal, GatewayLeadsOutFromTheRoutableAddress)
{
	const Host gateway = {host(IPV6, 254).mac, parse_addr("fe80::fe")};

	open("ip=fe80::1/64,gateway=fe80::fe");
	peer->impersonate(gateway);

	const Frame frame = sent_on(path_to(far()));

	EXPECT_EQ(frame.to.mac, gateway.mac);
	EXPECT_EQ(frame.from.addr, us.addr);
	EXPECT_EQ(sent_on(path_to(gateway)).from.addr, parse_addr("fe80::1"));
}

} // namespace rdma_test
