/* SPDX-License-Identifier: BSD-3-Clause */

/* The whole driver, with a scripted peer on its port: framing, routes, and many workers. */

#include <set>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_pmd_rdma_roce.h>

#include "../port/fixture.h"

extern "C" {
#include "wire/cm_message.h"
}

namespace rdma_test {

constexpr uint16_t PORT = 7174;
constexpr uint32_t PEER_ID = 0x5eed0000;
constexpr size_t DETH_SIZE = 8;

class OnPort : public FamilyTest {
protected:
	struct Heard {
		Frame frame;
		roce_cm_message message; /* Without its data. */
	};

	void SetUp() override
	{
		FamilyTest::SetUp();
		open();
	}

	rte_rdma_listener *listen(const std::vector<rte_rdma_worker *> &workers = {}) const
	{
		const rte_rdma_listen_conf conf = {.workers = workers.data(),
						   .port = PORT,
						   .nb_workers =
							   static_cast<uint16_t>(workers.size())};

		return MUST(rte_rdma_listen(side.worker, &conf));
	}

	rte_rdma_qp *call(const rte_rdma_addr &addr, uint32_t timeout_ms = 60000) const
	{
		const rte_rdma_conn_conf conf = {.addr = addr,
						 .port = PORT,
						 .timeout_ms = timeout_ms,
						 .flags = RTE_RDMA_CONN_F_ASYNC};
		rte_rdma_qp *qp = make_qp(side);

		MUST(rte_rdma_connect(qp, &conf));
		return qp;
	}

	static rte_rdma_qp *accept(const Side &on, void *request, uint32_t peer_timeout_ms = 0)
	{
		const rte_rdma_conn_conf conf = {.timeout_ms = 60000,
						 .flags = RTE_RDMA_CONN_F_ASYNC,
						 .peer_timeout_ms = peer_timeout_ms};
		rte_rdma_qp *qp = make_qp(on);

		MUST(rte_rdma_accept(static_cast<rte_rdma_conn *>(request), qp, &conf));
		return qp;
	}

	/* It asks for the longest response time, so that no repeat gets in a case's way. */
	roce_cm_message req(uint32_t index = 0) const
	{
		return {
			.type = ROCE_CM_REQ,
			.sender_id = PEER_ID + index,
			.service_id = ROCE_CM_SERVICE_RC + PORT,
			.qp_num = PEER_QP + index,
			.starting_psn = OUR_PSN,
			.mtu = 1024,
			.sender_response_time = 31,
			.path = {.sender_gid = them.addr, .receiver_gid = us.addr},
			.ip = {.source = them.addr, .dest = us.addr},
		};
	}

	static Packet packet_of(const roce_cm_message &message)
	{
		Bytes mad(ROCE_MAD_SIZE);

		roce_cm_message_write(&message, mad.data());
		return {.opcode = UD_SEND_ONLY, .dest_qp = 1, .body = deth(ROCE_GSI_QKEY, 1) + mad};
	}

	void say(const roce_cm_message &message)
	{
		peer->send(incoming(packet_of(message)));
	}

	/* The next message of that type. Every frame before it must be a well-formed one too. */
	Heard hear(roce_cm_type type)
	{
		Heard heard{};

		do {
			heard.frame = peer->next();

			const Packet packet = packet_in(heard.frame).value();
			const Bytes mad = tail(packet.body, DETH_SIZE);

			if (packet.opcode != UD_SEND_ONLY || packet.dest_qp != 1 ||
			    packet.ack_request ||
			    slice(packet.body, 0, DETH_SIZE) != deth(ROCE_GSI_QKEY, 1) ||
			    roce_cm_message_parse(mad.data(), mad.size(), &heard.message) != 0)
				fail("a frame is no CM message");
			heard.message.data = nullptr;
		} while (heard.message.type != type);
		return heard;
	}

	rte_rdma_qp *established(uint32_t peer_timeout_ms)
	{
		listen();
		say(req());

		rte_rdma_qp *qp = accept(side, next_event(side.worker).object, peer_timeout_ms);

		say({.type = ROCE_CM_RTU,
		     .sender_id = PEER_ID,
		     .receiver_id = hear(ROCE_CM_REP).message.sender_id});
		next_event(side.worker, RTE_RDMA_EVENT_CONNECTED);
		return qp;
	}

	std::vector<Side> three_sides() const
	{
		return {side, open_side(side.dev_id), open_side(side.dev_id)};
	}
};
RUN_ON_FAMILIES(OnPort);

TEST_P(OnPort, RequestIsAnsweredAtItsSourceMacWithNoQuestionFirst)
{
	listen();
	/* No address of ours is on its network, and there is no gateway. */
	them = host(family, 7, 9);
	say(req());

	rte_rdma_qp *qp = accept(side, next_event(side.worker).object);
	const Heard reply = hear(ROCE_CM_REP);

	EXPECT_EQ(reply.frame.to.mac, them.mac);
	EXPECT_EQ(reply.frame.to.addr, them.addr);
	send_empty(qp);

	const Frame data = peer->next();

	EXPECT_EQ(data.to.mac, them.mac);
	EXPECT_EQ(packet_in(data).value().psn, OUR_PSN);
	EXPECT_EQ(packet_in(data).value().dest_qp, PEER_QP);
	EXPECT_EQ(counter("neighbour_probes"), 0U);
}

TEST_P(OnPort, FirstDataPacketStandsInForTheRtu)
{
	listen();
	say(req());

	rte_rdma_qp *qp = accept(side, next_event(side.worker).object);
	Packet data = message(qp);

	data.psn = hear(ROCE_CM_REP).message.starting_psn;
	EXPECT_TRUE(late_events(side.worker).empty());
	EXPECT_TRUE(delivers(qp, incoming(data)));
	EXPECT_EQ(next_event(side.worker).type, RTE_RDMA_EVENT_CONNECTED);
}

TEST_P(OnPort, EachKindOfBadPacketHasItsCounter)
{
	const Packet good = packet_of(req());
	const Bytes mad = tail(good.body, DETH_SIZE);
	const auto with_body = [&](const Bytes &body) {
		Packet packet = good;

		packet.body = body;
		return incoming(packet);
	};
	roce_cm_message for_qp1 = req();
	Packet connected = good;
	Bytes other_class = good.body;

	listen();
	for_qp1.qp_num = 1;
	connected.opcode = SEND_ONLY;
	other_class[DETH_SIZE + 1] = 4;
	EXPECT_TRUE(ignores("drop_bad_opcode", incoming(connected)));
	EXPECT_TRUE(ignores("drop_bad_qkey", with_body(deth(QKEY, 1) + mad)));
	EXPECT_TRUE(ignores("drop_cm_malformed", with_body(slice(good.body, 0, 260))));
	EXPECT_TRUE(ignores("drop_cm_malformed", with_body(good.body + Bytes(4))));
	EXPECT_TRUE(ignores("drop_cm_malformed", incoming(packet_of(for_qp1))));
	EXPECT_TRUE(ignores("drop_cm_unsupported", with_body(other_class)));
	EXPECT_TRUE(ignores("drop_cm_unsupported", with_body(deth(ROCE_GSI_QKEY, 2) + mad)));
	EXPECT_TRUE(ignores("drop_cm_unknown_id",
			    incoming(packet_of({.type = ROCE_CM_RTU, .receiver_id = 0x4711}))));
	EXPECT_TRUE(ignores("drop_cm_unknown_id", incoming(packet_of({.type = ROCE_CM_REJ}))));
	EXPECT_TRUE(late_events(side.worker).empty());
}

TEST_P(OnPort, SourceThatNoPeerCouldHaveGetsNoAnswer)
{
	const Host liars[] = {
		{BROADCAST, them.addr},
		{them.mac, us.addr},
		{them.mac, parse_addr(family == IPV4 ? "224.0.0.1" : "ff02::1")},
		{them.mac, parse_addr(family == IPV4 ? "0.0.0.0" : "::")},
	};

	listen();
	for (const Host &liar : liars) {
		them = liar;
		EXPECT_TRUE(ignores("drop_wrong_source", incoming(packet_of(req())))) << liar.addr;
	}
	EXPECT_TRUE(late_events(side.worker).empty());
}

TEST_P(OnPort, DuplicatesReachTheWorkerThatHasTheRequest)
{
	constexpr uint32_t NB_REQUESTS = 60;
	const std::vector<Side> sides = three_sides();
	size_t nb_shown = 0;

	listen({sides[1].worker, sides[2].worker});
	for (uint32_t i = 0; i < NB_REQUESTS; i++) {
		say(req(i));
		say(req(i));
		EXPECT_EQ(hear(ROCE_CM_MRA).message.receiver_id, PEER_ID + i);
	}
	EXPECT_TRUE(late_events(sides[0].worker).empty());
	for (const Side &on : {sides[1], sides[2]}) {
		const size_t count = late_events(on.worker).size();

		EXPECT_GT(count, 0U);
		nb_shown += count;
	}
	EXPECT_EQ(nb_shown, NB_REQUESTS);
}

TEST_P(OnPort, RejectionThatNamesNoIdOfOursFindsItsWorkerAndGoesRoundOnce)
{
	const std::vector<Side> sides = three_sides();
	const roce_cm_message farewell = {
		.type = ROCE_CM_REJ, .sender_id = PEER_ID, .reason = ROCE_CM_REJ_TIMEOUT};

	listen({sides[2].worker});
	say(req());
	accept(sides[2], next_event(sides[2].worker).object);

	const uint64_t forwarded = counter("rx_forwarded");

	say(farewell);
	EXPECT_EQ(next_event(sides[2].worker).status, -ECONNRESET);
	settle();
	EXPECT_EQ(counter("cm_broadcasts"), 1U);
	EXPECT_EQ(counter("rx_forwarded") - forwarded, 2U);
}

TEST_P(OnPort, DisconnectForAWorkerThatIsGoneIsAnswered)
{
	say({.type = ROCE_CM_DREQ, .sender_id = PEER_ID, .receiver_id = 0x1234563f});
	EXPECT_EQ(hear(ROCE_CM_DREP).message.receiver_id, PEER_ID);
}

TEST_P(OnPort, FloodOfRequestsIsBoundedAndKeepsNoOtherSourceOut)
{
	constexpr uint32_t MAX_CONNS = 2000;
	constexpr uint32_t BACKLOG = 128;
	constexpr uint32_t NB_WAITING = (MAX_CONNS - BACKLOG) / 2;
	const Side server = open_side(side.dev_id, {.max_conns = MAX_CONNS});

	listen({server.worker});

	const size_t heap = heap_in_use();
	CapturedLog log;

	for (uint32_t i = 0; i < 5000; i++) {
		say(req(i));
		poll_held();
	}
	await_counter("drop_cm_backlog", 5000 - BACKLOG - NB_WAITING);
	them = host(family, 3);
	say(req());

	const std::vector<rte_rdma_event> shown = late_events(server.worker);

	ASSERT_EQ(shown.size(), BACKLOG);
	EXPECT_EQ(heap_in_use(), heap);
	EXPECT_EQ(log.take(), "");

	std::vector<rte_rdma_addr> next;

	for (size_t i = 0; i < 2; i++) {
		rte_rdma_conn_info info;

		MUST(rte_rdma_reject(static_cast<rte_rdma_conn *>(shown[i].object), nullptr, 0));
		MUST(rte_rdma_conn_info_get(
			static_cast<rte_rdma_conn *>(next_event(server.worker).object), &info));
		next.push_back(info.peer_addr);
	}
	EXPECT_EQ(next, (std::vector{host(family, 2).addr, them.addr}));
}

TEST_P(OnPort, ProbeRepeatsAnAcknowledgedPsnAndItsAnswerIsNoDrop)
{
	const rte_rdma_qp *qp = established(2000);
	const Packet probe = peer->next_packet();

	EXPECT_EQ(probe.opcode, WRITE_ONLY);
	EXPECT_EQ(probe.dest_qp, PEER_QP);
	EXPECT_EQ(probe.psn, OUR_PSN - 1);
	EXPECT_TRUE(probe.ack_request);
	EXPECT_EQ(probe.body, reth(0, 0, 0));
	peer->send(incoming({.opcode = ACKNOWLEDGE,
			     .dest_qp = rte_rdma_qp_num(qp),
			     .psn = probe.psn,
			     .body = aeth(ACK)}));
	settle();
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
	EXPECT_EQ(counter("retransmits"), 0U);

	const rte_rdma_event event = next_event(side.worker);

	EXPECT_EQ(event.type, RTE_RDMA_EVENT_DISCONNECTED);
	EXPECT_EQ(event.status, -ETIMEDOUT);
	EXPECT_GE(counter("peer_probes"), 8U);
	EXPECT_EQ(counter("dead_peers"), 1U);
}

TEST_P(OnPort, RemovingTheAddressEndsItsConnectionsAtOnce)
{
	const rte_rdma_qp *qp = established(RTE_RDMA_PEER_TIMEOUT_NEVER);

	MUST(rte_rdma_gid_remove(side.dev_id, family == IPV4 ? 0 : 1));

	const rte_rdma_event event = next_event(side.worker, RTE_RDMA_EVENT_DISCONNECTED);

	EXPECT_EQ(event.object, qp);
	EXPECT_EQ(event.status, -ENETUNREACH);
}

TEST_P(OnPort, ProbeWaitsForANeighbourThatWasForgotten)
{
	close();
	open("neighbour_ms=1");
	peer->impersonate(them);

	const rte_rdma_conn_conf conf = {.addr = them.addr,
					 .port = PORT,
					 .flags = RTE_RDMA_CONN_F_ASYNC,
					 .peer_timeout_ms = 1000};

	MUST(rte_rdma_connect(make_qp(side), &conf));
	say({.type = ROCE_CM_REP,
	     .sender_id = PEER_ID,
	     .receiver_id = hear(ROCE_CM_REQ).message.sender_id,
	     .qp_num = PEER_QP,
	     .starting_psn = OUR_PSN});
	hear(ROCE_CM_RTU);
	EXPECT_EQ(peer->next_packet().opcode, WRITE_ONLY);
}

TEST_P(OnPort, RemovingThePortEndsItsConnectionsAtOnce)
{
	established(RTE_RDMA_PEER_TIMEOUT_NEVER);
	MUST(unplug(port_name));
	EXPECT_EQ(next_event(side.worker, RTE_RDMA_EVENT_DISCONNECTED).status, -ENODEV);
}

TEST_P(OnPort, RequestsWaitForTheNeighbourAndAllLeave)
{
	constexpr size_t NB_CALLS = 300;
	std::set<uint32_t> ids;

	peer->impersonate(them);
	for (size_t i = 0; i < NB_CALLS; i++)
		call(them.addr);
	while (ids.size() < NB_CALLS) {
		const Heard request = hear(ROCE_CM_REQ);

		ASSERT_EQ(request.frame.to.mac, them.mac);
		ASSERT_EQ(request.message.path.sender_gid, us.addr);
		ids.insert(request.message.sender_id);
	}
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
}

TEST_P(OnPort, RemovingTheAddressFailsAConnect)
{
	peer->impersonate(them);

	const rte_rdma_qp *qp = call(them.addr, 5000);

	hear(ROCE_CM_REQ);
	MUST(rte_rdma_gid_remove(side.dev_id, family == IPV4 ? 0 : 1));

	const rte_rdma_event event = next_event(side.worker, RTE_RDMA_EVENT_CONNECT_FAILED);

	EXPECT_EQ(event.object, qp);
	EXPECT_EQ(event.status, -ENETUNREACH);
}

TEST_P(OnPort, DestroyedQpSaysGoodbyeWithNoFurtherPoll)
{
	listen();
	say(req(0));

	rte_rdma_qp *qp = accept(side, next_event(side.worker).object);

	say({.type = ROCE_CM_RTU,
	     .sender_id = PEER_ID,
	     .receiver_id = hear(ROCE_CM_REP).message.sender_id});
	EXPECT_EQ(next_event(side.worker).object, qp);
	MUST(rte_rdma_qp_destroy(qp));
	let_go(side.worker);
	EXPECT_EQ(hear(ROCE_CM_DREQ).message.qp_num, PEER_QP);
}

/* Nobody polls while the link changes, as that is more than DPDK 22.11's memif can bear. */
TEST(TwoDevices, MemifPeerThatLeavesWithoutAWordIsGoneAtOnce)
{
	const std::string socket = ",socket=dpdk-rdma-test-" + std::to_string(getpid());
	const auto await_link = [](int16_t dev_id, bool up) {
		wait_until(
			[&] {
				rte_rdma_info info;

				return rte_rdma_info_get(dev_id, &info) == 0 &&
				       (info.link_up != 0) == up;
			},
			"the link to change");
	};

	MUST(rte_eal_hotplug_add("vdev", "net_memif0", ("role=server" + socket).c_str()));
	MUST(rte_eal_hotplug_add("vdev", "net_memif1", ("role=client" + socket).c_str()));

	const Side server = open_side(plug("rdma_roce0", "port=net_memif0,ip=192.0.2.1/24"));
	const Side client = open_side(plug("rdma_roce1", "port=net_memif1,ip=192.0.2.2/24"));
	rte_rdma_listener *listener = MUST(rte_rdma_listen(server.worker, nullptr));
	const rte_rdma_conn_conf conf = {.addr = server.addr,
					 .port = rte_rdma_listener_port(listener),
					 .flags = RTE_RDMA_CONN_F_ASYNC};

	await_link(server.dev_id, true);
	await_link(client.dev_id, true);
	MUST(rte_rdma_connect(make_qp(client), &conf));
	MUST(rte_rdma_accept(MUST(rte_rdma_listener_wait(listener, 25000)), make_qp(server),
			     nullptr));
	MUST(rte_pmd_rdma_roce_loss_set(client.dev_id, 1, 1));
	forget(client.worker);
	EXPECT_EQ(unplug("rdma_roce1"), 0);
	await_link(server.dev_id, false);
	EXPECT_EQ(next_event(server.worker, RTE_RDMA_EVENT_DISCONNECTED).status, -ECONNRESET);
	forget_all();
	for (const char *name : {"rdma_roce0", "net_memif1", "net_memif0"})
		EXPECT_EQ(unplug(name), 0);
}

TEST(TwoDevices, LinksOfDifferentMtusAgreeOnTheLower)
{
	const Link wire("two");
	const Side wide = open_side(plug("rdma_roce0", "port=net_ring_two0,ip=192.0.2.1/24"));
	const Side narrow =
		open_side(plug("rdma_roce1", "port=net_ring_two1,ip=192.0.2.2/24,mtu=1500"));

	EXPECT_EQ(wide.info.max_mtu, 4096U);
	for (const auto &[from, to] : {std::pair{wide, narrow}, {narrow, wide}}) {
		rte_rdma_listener *listener = MUST(rte_rdma_listen(to.worker, nullptr));
		const rte_rdma_conn_conf conf = {.addr = to.addr,
						 .port = rte_rdma_listener_port(listener),
						 .flags = RTE_RDMA_CONN_F_ASYNC};
		const Pair pair = {make_qp(from), make_qp(to)};
		const Buffer source(5000), target(5000);

		MUST(rte_rdma_connect(pair.a, &conf));
		MUST(rte_rdma_accept(MUST(rte_rdma_listener_wait(listener, 5000)), pair.b,
				     nullptr));
		EXPECT_EQ(query(pair.a).mtu, 1024U);
		EXPECT_EQ(query(pair.b).mtu, 1024U);
		post(pair.b, recv_wr(target.at(), target.size()));
		post(pair.a, unsignalled(send_wr(source.at(), source.size())));
		EXPECT_EQ(next_completion(to.cq).length, source.size());
		MUST(rte_rdma_disconnect(pair.b, 0));
		take_completions(from.cq);
	}
	forget_all();
	EXPECT_EQ(unplug("rdma_roce0"), 0);
	EXPECT_EQ(unplug("rdma_roce1"), 0);
}

} // namespace rdma_test
