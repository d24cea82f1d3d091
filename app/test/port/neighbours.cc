/* SPDX-License-Identifier: BSD-3-Clause */

/* How the device finds its peers' MAC addresses, and keeps them right. */

#include <set>

#include "fixture.h"

namespace rdma_test {

class Neighbours : public FamilyTest {
protected:
	rte_rdma_qp *unreliable_to(const Host &to) const
	{
		return connect(side, path_to(to), {.type = RTE_RDMA_QP_UC, .send_depth = 64});
	}

	/* Questions are repeated, so how many come first depends on the machine's load. */
	Frame next_roce()
	{
		Frame frame = peer->next();

		while (asked_in(frame))
			frame = peer->next();
		return frame;
	}

	Mac destination_of(rte_rdma_qp *qp)
	{
		send_empty(qp);
		return next_roce().to.mac;
	}

	/* Answer for every host until a RoCE frame comes. Returns the number of its host. */
	uint64_t next_host_reached()
	{
		for (;;) {
			const Frame frame = peer->next();
			const Bytes addr = bytes_of(asked_in(frame).value_or(frame.to.addr));
			const uint64_t number = number_at(addr, addr.size() - 2, 2);

			if (!asked_in(frame)) {
				EXPECT_EQ(frame.to.mac, host(family, number).mac);
				return number;
			}
			peer->send(answer(host(family, number), us));
		}
	}

	void tell(const Frame &frame)
	{
		peer->send(frame);
		peer->late();
	}

	Host moved() const
	{
		return {host(family, 99).mac, them.addr};
	}
};
RUN_ON_FAMILIES(Neighbours);

TEST_P(Neighbours, AsksBeforeItSends)
{
	open();

	rte_rdma_qp *qp = connect(side, path_to(them));

	EXPECT_TRUE(is_quiet());
	send_empty(qp);
	EXPECT_EQ(encode(peer->next()), encode(question(us, them.addr)));
	peer->send(answer(them, us));

	const Frame frame = next_roce();

	EXPECT_EQ(frame.to.mac, them.mac);
	EXPECT_EQ(packet_in(frame)->psn, OUR_PSN);
	EXPECT_EQ(counter("retransmits"), 0U);
}

TEST_P(Neighbours, AsksOnItsVlan)
{
	open("vlan=100");

	Frame expected = question(us, them.addr);
	Frame reply = answer(moved(), us);

	send_empty(unreliable_to(them));
	expected.tag = 100;
	EXPECT_EQ(encode(peer->next()), encode(expected));
	peer->send(reply);
	reply.tag = 101;
	peer->send(reply);
	settle();
	peer->impersonate(them);
	EXPECT_EQ(next_roce().to.mac, them.mac);
}

TEST_P(Neighbours, AsksAgainWhenNobodyAnswers)
{
	open();
	send_empty(unreliable_to(them));
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(asked_in(peer->next()), them.addr);
	peer->send(answer(them, us));
	EXPECT_EQ(next_roce().to.mac, them.mac);
	EXPECT_GE(counter("neighbour_probes"), 3U);
}

TEST_P(Neighbours, RemembersForAllQps)
{
	open();
	peer->impersonate(them);
	EXPECT_EQ(destination_of(unreliable_to(them)), them.mac);

	const uint64_t nb_probes = counter("neighbour_probes");

	EXPECT_EQ(destination_of(unreliable_to(them)), them.mac);
	EXPECT_EQ(counter("neighbour_probes"), nb_probes);
}

TEST_P(Neighbours, LearnsFromAHostThatAsks)
{
	open();
	tell(question(them, us.addr));
	EXPECT_EQ(destination_of(unreliable_to(them)), them.mac);
	EXPECT_EQ(counter("neighbour_probes"), 0U);
}

TEST_P(Neighbours, LearnsNothingThatItDidNotAskFor)
{
	open();
	tell(answer(moved(), us));
	tell(announcement(moved()));
	peer->impersonate(them);
	EXPECT_EQ(destination_of(unreliable_to(them)), them.mac);
}

TEST_P(Neighbours, AsksBeforeItAcknowledges)
{
	open();

	rte_rdma_qp *qp = connect(side, path_to(them));

	peer->impersonate(them);
	EXPECT_TRUE(delivers(qp, incoming(message(qp))));
	EXPECT_EQ(packet_in(next_roce())->opcode, ACKNOWLEDGE);
	EXPECT_GE(peer->nb_answers, 1U);
}

TEST_P(Neighbours, FollowsAnAnnouncedChangeOnEveryWorker)
{
	open();

	rte_rdma_qp *qps[] = {
		unreliable_to(them),
		connect(open_side(side.dev_id), path_to(them), {.type = RTE_RDMA_QP_UC}),
	};

	peer->impersonate(them);
	for (rte_rdma_qp *qp : qps)
		EXPECT_EQ(destination_of(qp), them.mac);
	peer->late();
	tell(announcement(moved()));
	for (rte_rdma_qp *qp : qps)
		EXPECT_EQ(destination_of(qp), moved().mac);
}

TEST_P(Neighbours, KeepsAnAddressAgainstAMalformedChange)
{
	open();
	tell(question(them, us.addr));

	rte_rdma_qp *qp = unreliable_to(them);
	Frame cut = announcement(moved());

	cut.payload.pop_back();
	EXPECT_TRUE(ignores("drop_bad_control", cut));
	EXPECT_TRUE(ignores("drop_bad_control", announcement({BROADCAST, them.addr})));
	EXPECT_EQ(destination_of(qp), them.mac);
}

TEST_P(Neighbours, FindsASilentChangeByAgeing)
{
	open("neighbour_ms=20");
	peer->impersonate(them);

	rte_rdma_qp *qp = unreliable_to(them);

	EXPECT_EQ(destination_of(qp), them.mac);
	peer->impersonate(moved());
	poll_until([&] { return destination_of(qp) == moved().mac; }, "the new address");
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
}

TEST_P(Neighbours, KeepsSendingWhileItAsksAgain)
{
	open("neighbour_ms=300");
	tell(question(them, us.addr));

	rte_rdma_qp *qp = unreliable_to(them);

	/* Nobody answers, so a frame after the question went to the old address. */
	poll_until(
		[&] { return destination_of(qp) == them.mac && counter("neighbour_probes") > 0; },
		"the address to grow old");
	EXPECT_EQ(destination_of(qp), them.mac);
	EXPECT_EQ(counter("neighbour_failures"), 0U);
}

TEST_P(Neighbours, ForgetsAnIdleHostWithoutAsking)
{
	open("neighbour_ms=5");
	tell(question(them, us.addr));
	poll_for(20ms);
	poll_for(20ms); /* A poll between the two lets both of its ages pass. */
	EXPECT_TRUE(is_quiet());
	peer->impersonate(moved());
	EXPECT_EQ(destination_of(unreliable_to(them)), moved().mac);
}

TEST_P(Neighbours, GivesUpOnADeadHostAndFindsItLater)
{
	open();

	const Host alive = host(family, 3);
	rte_rdma_qp *reliable = connect(side, path_to(them), {}, {.timeout_us = 1000});
	rte_rdma_qp *datagrams = connect(RTE_RDMA_QP_UD);

	post(reliable, send_wr(nullptr, 0));
	peer->impersonate(alive);
	EXPECT_EQ(destination_of(unreliable_to(alive)), alive.mac);
	EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_GE(counter("neighbour_failures"), 1U);
	EXPECT_GE(counter("drop_no_neighbour"), 1U);
	for (const Frame &frame : peer->late())
		EXPECT_EQ(asked_in(frame), them.addr);

	const rte_rdma_send_wr wr = datagram(path_to(them));

	peer->impersonate(them);
	poll_until(
		[&] {
			take_completions(side.cq);
			try_post(datagrams, wr);
			return peer->collect() != 0;
		},
		"the host to be found");
	EXPECT_EQ(next_roce().to.mac, them.mac);
}

TEST_P(Neighbours, ReachesACrowdOfPeersWithOneQuestionEach)
{
	constexpr uint16_t NB_HOSTS = 5000;
	std::vector<rte_rdma_qp *> qps;

	open();
	for (uint16_t i = 0; i < NB_HOSTS; i++)
		qps.push_back(connect(side, path_to(host(family, 2 + i)),
				      {.send_depth = 1, .recv_depth = 1}));
	for (rte_rdma_qp *qp : qps)
		send_empty(qp);
	for (std::set<uint64_t> reached; reached.size() < NB_HOSTS;)
		reached.insert(next_host_reached());
	/* On a loaded machine a few of our answers are late. */
	EXPECT_LT(counter("neighbour_probes"), NB_HOSTS + NB_HOSTS / 4U);
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
}

TEST_P(Neighbours, RemembersEveryPeerOfItsDatagrams)
{
	constexpr uint16_t NB_HOSTS = 1100;
	std::vector<rte_rdma_send_wr> wrs;
	uint64_t nb_probes = 0;

	open();

	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UD);

	for (uint16_t i = 0; i < NB_HOSTS; i++)
		wrs.push_back(datagram(path_to(host(family, 2 + i))));
	for (int round = 0; round < 2; round++) {
		nb_probes = counter("neighbour_probes");
		for (uint16_t i = 0; i < NB_HOSTS; i++) {
			post(qp, wrs[i]);
			ASSERT_EQ(next_host_reached(), 2U + i);
			next_completion(side.cq);
		}
	}
	EXPECT_EQ(counter("neighbour_probes"), nb_probes);
}

TEST_P(Neighbours, DatagramsPassThoseForSilentHosts)
{
	constexpr uint16_t NB_SILENT = 20;

	open();

	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UD);

	peer->impersonate(them);
	for (uint16_t i = 0; i < NB_SILENT; i++) {
		post(qp, datagram(path_to(host(family, 100 + i))));
		post(qp, datagram(path_to(them)));
	}
	for (uint16_t i = 0; i < NB_SILENT; i++)
		ASSERT_EQ(next_roce().to.mac, them.mac);
	next_completions(side.cq, size_t{2} * NB_SILENT);
	EXPECT_EQ(counter("neighbour_failures"), 0U);
	await_counter("drop_no_neighbour", NB_SILENT);
}

TEST_P(Neighbours, DatagramsThatSteppedAsideArriveInOrderIfTheHostIsOnlySlow)
{
	constexpr uint32_t NB_DATAGRAMS = 200;
	Buffer &data = buffer(sizeof(uint32_t));

	open();

	rte_rdma_qp *qp = connect(RTE_RDMA_QP_UD);
	rte_rdma_send_wr wr = datagram(path_to(them));

	wr.addr = data.at(0);
	wr.length = sizeof(uint32_t);
	wr.flags |= RTE_RDMA_WR_F_INLINE;
	for (uint32_t i = 0; i < NB_DATAGRAMS; i++) {
		memcpy(data.at(0), number(i, sizeof(i)).data(), sizeof(i));
		poll_until([&] { return try_post(qp, wr) == 0; }, "room for a datagram");
	}
	/* The last holds up nothing, so it completes only when it has left. */
	next_completions(side.cq, NB_DATAGRAMS - 1);
	EXPECT_TRUE(late_completions(side.cq).empty());
	peer->send(answer(them, us));
	for (uint32_t i = 0; i < NB_DATAGRAMS; i++)
		ASSERT_EQ(packet_in(next_roce())->body,
			  deth(QKEY, rte_rdma_qp_num(qp)) + number(i, sizeof(i)));
	EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_SUCCESS);
}

TEST_P(Neighbours, KeepsItsPeersThroughAFloodOfAskers)
{
	open();
	tell(question(them, us.addr));
	for (uint16_t i = 0; i < 2048; i++) {
		peer->send(question(host(family, 100 + i), us.addr));
		ASSERT_EQ(peer->next().to.mac, host(family, 100 + i).mac);
	}
	EXPECT_EQ(destination_of(unreliable_to(them)), them.mac);
	EXPECT_EQ(counter("neighbour_probes"), 0U);
	peer->impersonate(host(family, 3));
	EXPECT_EQ(destination_of(unreliable_to(host(family, 3))), host(family, 3).mac);
}

TEST_P(Neighbours, AsksNothingAboutAMacAddressGivenByHand)
{
	open("neighbour_ms=1");

	rte_rdma_qp *qp = connect(side, fixed_path_to(moved()), {.type = RTE_RDMA_QP_UC});

	EXPECT_EQ(destination_of(qp), moved().mac);
	tell(question(them, us.addr));
	poll_for(5ms);
	EXPECT_EQ(destination_of(qp), moved().mac);
	EXPECT_EQ(counter("neighbour_probes"), 0U);
}

using Advertisements = Neighbours;
INSTANTIATE_TEST_SUITE_P(, Advertisements, testing::Values(IPV6), family_name);

/* RFC 4861, 7.2.5: this is how a proxy answers. */
TEST_P(Advertisements, WithoutOverrideOnlyFillAGap)
{
	open();

	rte_rdma_qp *qp = unreliable_to(them);

	send_empty(qp);
	peer->next();
	peer->send(advertisement(them, us, SOLICITED));
	EXPECT_EQ(next_roce().to.mac, them.mac);
	tell(advertisement(moved(), us, SOLICITED));
	EXPECT_EQ(destination_of(qp), them.mac);
}

/* RFC 4861, 7.1.2 */
TEST_P(Advertisements, ThatAreMalformedChangeNothing)
{
	open();
	tell(question(them, us.addr));

	Frame routed = announcement(moved());

	routed.hop_limit = 64;
	EXPECT_TRUE(ignores("drop_bad_control", routed));
	EXPECT_TRUE(ignores("drop_bad_control",
			    advertisement(moved(), all_nodes(), SOLICITED | OVERRIDE)));
	EXPECT_EQ(destination_of(unreliable_to(them)), them.mac);
}

} // namespace rdma_test
