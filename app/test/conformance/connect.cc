/* SPDX-License-Identifier: BSD-3-Clause */

/* Connections that succeed, and their end. */

#include "connect.h"

namespace rdma_test {

class Connect : public ConnectionTest {
protected:
	void expect_lower_mtu(uint32_t mtu_a, uint32_t mtu_b)
	{
		const Pair pair = join_new(path_mtu(mtu_a), path_mtu(mtu_b));

		EXPECT_EQ(query(pair.a).mtu, std::min(mtu_a, mtu_b));
		EXPECT_EQ(query(pair.b).mtu, std::min(mtu_a, mtu_b));
		EXPECT_TRUE(carries_both_ways(pair));
		EXPECT_TRUE(late_events(b.worker).empty());
	}
};
RUN_ON_TARGETS(Connect);

TEST_P(Connect, EachEndLearnsOfTheOther)
{
	int listener_tag, caller_tag, answerer_tag;
	const Data hello = some_data(RTE_RDMA_CONNECT_DATA_MAX, 1);
	const Data welcome = some_data(RTE_RDMA_ACCEPT_DATA_MAX, 2);

	listen({.user = &listener_tag});

	rte_rdma_conn_conf conf = with_data(to_listener(), hello);

	conf.user = &caller_tag;

	const Pair pair = {call(conf), make_qp(b)};
	const rte_rdma_event asked = next_event(b.worker);
	auto *request = static_cast<rte_rdma_conn *>(asked.object);

	ASSERT_EQ(asked.type, RTE_RDMA_EVENT_CONNECT_REQUEST);
	EXPECT_EQ(asked.user, &listener_tag);

	const rte_rdma_conn_info caller = info_of(request);

	EXPECT_EQ(caller.worker, b.worker);
	EXPECT_EQ(format_addr(caller.local_addr), format_addr(b.addr));
	EXPECT_EQ(format_addr(caller.peer_addr), format_addr(a.addr));
	EXPECT_EQ(caller.local_port, port);
	EXPECT_EQ(caller.peer_qp_num, rte_rdma_qp_num(pair.a));
	EXPECT_TRUE(has_data(caller, hello, hello.size()));
	conf = with_data(answer(), welcome);
	conf.user = &answerer_tag;
	ASSERT_EQ(rte_rdma_accept(request, pair.b, &conf), 0);
	EXPECT_EQ(next_event(a.worker, RTE_RDMA_EVENT_CONNECTED).user, &caller_tag);
	EXPECT_EQ(next_event(b.worker, RTE_RDMA_EVENT_CONNECTED).user, &answerer_tag);

	const rte_rdma_conn_info answerer = info_of(pair.a);

	EXPECT_EQ(rte_rdma_qp_conn(pair.b), request);
	EXPECT_EQ(answerer.worker, a.worker);
	EXPECT_EQ(format_addr(answerer.local_addr), format_addr(a.addr));
	EXPECT_NE(answerer.local_port, 0);
	EXPECT_EQ(answerer.local_port, caller.peer_port);
	EXPECT_EQ(answerer.peer_port, port);
	EXPECT_EQ(answerer.peer_qp_num, rte_rdma_qp_num(pair.b));
	EXPECT_TRUE(has_data(answerer, welcome, welcome.size()));
	EXPECT_TRUE(carries_both_ways(pair));
}

TEST_P(Connect, PrivateDataIsCopiedAndPadded)
{
	Data hello = some_data(3, 1);

	listen();

	rte_rdma_qp *qp = call(with_data(to_listener(), hello));

	hello.assign(3, 0xee);
	EXPECT_TRUE(has_data(info_of(accept_next()), some_data(3, 1), RTE_RDMA_CONNECT_DATA_MAX));
	ASSERT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECTED, qp));
	EXPECT_TRUE(has_data(info_of(qp), {}, RTE_RDMA_ACCEPT_DATA_MAX));
}

TEST_P(Connect, ChoosesMtuAndReadDepthsThatWork)
{
	const Pair pair = join_new();
	Buffer &source = buffer(20000).fill(7);
	Buffer &copy = buffer(20000);

	for (rte_rdma_qp *qp : {pair.a, pair.b}) {
		EXPECT_EQ(query(qp).state, RTE_RDMA_QP_RTS);
		EXPECT_EQ(query(qp).mtu, std::min(a.info.max_mtu, b.info.max_mtu));
		EXPECT_EQ(query(qp).max_rd_atomic,
			  std::min(default_rd_atomic(a), default_rd_atomic(b)));
	}
	rte_rdma_send_wr read = read_wr(copy.at(), copy.size(), remote(expose(a.pd, source)));

	if (!capable(RTE_RDMA_CAPA_KEYLESS_READ)) {
		EXPECT_EQ(try_post(pair.b, read), EFAULT);
		read.lkey = rte_rdma_mr_lkey(expose(b.pd, copy));
	}
	EXPECT_EQ(perform(pair.b, b.cq, read), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(copy.holds(7));
}

TEST_P(Connect, LowerMtuOfTheCallerApplies)
{
	expect_lower_mtu(512, 1024);
	expect_lower_mtu(256, 256);
}

TEST_P(Connect, LowerMtuOfTheAcceptingEndApplies)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CM_LOWER_MTU);
	expect_lower_mtu(1024, 256);
	expect_lower_mtu(4096, 512);
}

TEST_P(Connect, CapabilitiesGovernWhatAnAcceptMayChoose)
{
	const std::pair<uint64_t, rte_rdma_qp_attr> choices[] = {
		{RTE_RDMA_CAPA_CM_LOWER_MTU, path_mtu(256)},
		{RTE_RDMA_CAPA_CM_CHOOSE_NUMBERS, {.mask = RTE_RDMA_QP_ATTR_RECV_PSN}},
	};

	listen();
	for (const auto &[capability, attr] : choices) {
		const Pair pair = {call(to_listener()), make_qp(b)};
		const rte_rdma_conn_conf conf = with_attr(blocking(answer()), attr);
		rte_rdma_conn *request = next_request(b);

		if (!capable(capability)) {
			ASSERT_EQ(rte_rdma_accept(request, pair.b, &conf), -ENOTSUP);
		}
		ASSERT_EQ(rte_rdma_accept(request, pair.b, capable(capability) ? &conf : nullptr),
			  0);
		EXPECT_TRUE(carries_both_ways(pair));
	}
}

TEST_P(Connect, FirstPsnToReceiveCanBeChosen)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CM_CHOOSE_NUMBERS);

	const Pair pair = join_new({.mask = RTE_RDMA_QP_ATTR_RECV_PSN, .recv_psn = PSN_MAX}, {});

	EXPECT_EQ(query(pair.b).send_psn, PSN_MAX);
	EXPECT_TRUE(carries_both_ways(pair));
}

TEST_P(Connect, ReadDepthsAreBoundsInEachDirection)
{
	const uint32_t mask = RTE_RDMA_QP_ATTR_MAX_RD_ATOMIC | RTE_RDMA_QP_ATTR_MAX_DEST_RD_ATOMIC;
	const Pair pair = join_new({.mask = mask, .max_rd_atomic = 255, .max_dest_rd_atomic = 4},
				   {.mask = mask, .max_rd_atomic = 8, .max_dest_rd_atomic = 2});

	EXPECT_EQ(query(pair.a).max_rd_atomic, 2);
	EXPECT_EQ(query(pair.b).max_rd_atomic, 4);
}

TEST_P(Connect, AttributesReplaceThoseChosen)
{
	SKIP_WITHOUT_DENIAL();
	const rte_rdma_qp_attr attr = {
		.mask = RTE_RDMA_QP_ATTR_ACCESS | RTE_RDMA_QP_ATTR_PATH | RTE_RDMA_QP_ATTR_TIMEOUT |
			RTE_RDMA_QP_ATTR_RETRY_COUNT,
		.path = {.dest = parse_addr("203.0.113.1"), .traffic_class = 0x68},
		.access = RTE_RDMA_ACCESS_REMOTE_READ,
		.timeout_us = 4294968,
		.retry_count = 3,
	};
	const Pair pair = join_new(attr, {});
	Buffer &target = buffer(8);

	EXPECT_EQ(query(pair.a).timeout_us, attr.timeout_us);
	EXPECT_EQ(query(pair.a).retry_count, 3);
	EXPECT_EQ(format_addr(query(pair.a).path.dest), format_addr(b.addr));
	EXPECT_EQ(query(pair.b).path.traffic_class, 0x68);
	EXPECT_TRUE(carries_both_ways(pair));
	EXPECT_NE(perform(pair.b, b.cq,
			  write_wr(buffer(8).fill(1).at(), 8, remote(expose(a.pd, target)))),
		  RTE_RDMA_SUCCESS);
	EXPECT_TRUE(target.untouched());
}

TEST_P(Connect, ReceivesPostedBeforehandGetTheFirstMessage)
{
	const Pair pair = {make_qp(a), make_qp(b)};
	Buffer &inbox = buffer(100);

	MUST(move_to(pair.b, RTE_RDMA_QP_INIT));
	post(pair.b, recv_wr(inbox.at(), inbox.size()));
	join(pair);
	post(pair.a, send_wr(buffer(100).fill(3).at(), 100));
	EXPECT_EQ(next_completion(b.cq).status, RTE_RDMA_SUCCESS);
	EXPECT_TRUE(inbox.holds(3));
}

TEST_P(Connect, BlockingCallsNeedNoHolderAndRaiseNoEvent)
{
	const Pair pair = {make_qp(a), make_qp(b)};

	listen();
	let_go(a.worker);
	let_go(b.worker);
	{
		const rte_rdma_conn_conf conf = blocking(to_listener());
		const Thread server([&](const Thread &) {
			const rte_rdma_conn_conf patient = blocking(answer());

			MUST(rte_rdma_accept(MUST(rte_rdma_listener_wait(listener, LONG_MS)),
					     pair.b, &patient));
		});

		EXPECT_EQ(rte_rdma_connect(pair.a, &conf), 0);
	}
	hold(a.worker);
	hold(b.worker);
	EXPECT_TRUE(carries_both_ways(pair));
	EXPECT_TRUE(late_events(b.worker).empty());
	EXPECT_EQ(rte_rdma_disconnect(pair.a, 0), 0);
	EXPECT_TRUE(late_events(a.worker).empty());
	EXPECT_TRUE(reports(b, RTE_RDMA_EVENT_DISCONNECTED, pair.b));
}

TEST_P(Connect, BlockingCallsWorkWhileAnotherThreadHoldsTheWorker)
{
	for (Lent::Habit habit : {Lent::POLLS, Lent::SLEEPS}) {
		listen();

		const Pair pair = {call(to_listener()), make_qp(b)};
		const rte_rdma_conn_conf conf = blocking(answer());
		{
			const Lent lent(b.worker, habit);

			ASSERT_EQ(rte_rdma_accept(MUST(rte_rdma_listener_wait(listener, LONG_MS)),
						  pair.b, &conf),
				  0);
			EXPECT_EQ(rte_rdma_disconnect(pair.b, 0), 0);
		}
		EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECTED, pair.a));
		EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_DISCONNECTED, pair.a));
		EXPECT_TRUE(late_events(b.worker).empty());
	}
}

TEST_P(Connect, WorksUnderHeavyLoss)
{
	SKIP_WITHOUT_LOSS_INJECTION();

	const Pair pair = {make_qp(a), make_qp(b)};

	inject_loss(a, 0.2, 3);
	inject_loss(b, 0.2, 4);
	for (int round = 0; stats_of(a.dev_id).dropped < 2 || stats_of(b.dev_id).dropped < 2;
	     round++) {
		ASSERT_LT(round, 100) << "nothing is lost";
		join(pair);
		ASSERT_EQ(rte_rdma_disconnect(pair.a, 0), 0);
		ASSERT_TRUE(reports(b, RTE_RDMA_EVENT_DISCONNECTED, pair.b));
		MUST(move_to(pair.a, RTE_RDMA_QP_RESET));
		MUST(move_to(pair.b, RTE_RDMA_QP_RESET));
	}
	EXPECT_TRUE(late_events(b.worker).empty());
}

using Disconnect = ConnectionTest;
RUN_ON_TARGETS(Disconnect);

TEST_P(Disconnect, FromEitherEndFlushesBoth)
{
	for (const bool by_caller : {true, false}) {
		const Pair pair = join_new();
		rte_rdma_qp *closer = by_caller ? pair.a : pair.b;

		post(pair.a, recv_wr(buffer(8).at(), 8));
		post(pair.b, recv_wr(buffer(8).at(), 8));
		ASSERT_EQ(rte_rdma_disconnect(closer, RTE_RDMA_CONN_F_ASYNC), 0);
		EXPECT_EQ(query(closer).state, RTE_RDMA_QP_ERR);
		for (const auto &[side, qp] : {std::pair{a, pair.a}, {b, pair.b}}) {
			EXPECT_TRUE(reports(side, RTE_RDMA_EVENT_DISCONNECTED, qp));
			EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_FLUSHED);
			EXPECT_EQ(rte_rdma_disconnect(qp, 0), 0);
			EXPECT_EQ(rte_rdma_disconnect(qp, RTE_RDMA_CONN_F_ASYNC), 0);
			EXPECT_NE(rte_rdma_qp_conn(qp), nullptr);
			EXPECT_TRUE(late_events(side.worker).empty());
		}
	}
}

TEST_P(Disconnect, FromBothEndsAtOnceIsReportedOnceAtEach)
{
	const Pair pair = join_new();

	MUST(rte_rdma_disconnect(pair.a, RTE_RDMA_CONN_F_ASYNC));
	MUST(rte_rdma_disconnect(pair.b, RTE_RDMA_CONN_F_ASYNC));
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_DISCONNECTED, pair.a));
	EXPECT_TRUE(reports(b, RTE_RDMA_EVENT_DISCONNECTED, pair.b));
	EXPECT_TRUE(late_events(a.worker).empty());
	EXPECT_TRUE(late_events(b.worker).empty());
}

TEST_P(Disconnect, DestroyingOrResettingTheQpTellsThePeer)
{
	const Pair destroyed = join_new();
	const Pair reset = join_new();

	MUST(rte_rdma_qp_destroy(destroyed.a));
	EXPECT_TRUE(reports(b, RTE_RDMA_EVENT_DISCONNECTED, destroyed.b));
	MUST(move_to(reset.b, RTE_RDMA_QP_RESET));
	EXPECT_EQ(rte_rdma_qp_conn(reset.b), nullptr);
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_DISCONNECTED, reset.a));
	EXPECT_TRUE(late_events(b.worker).empty());
}

TEST_P(Disconnect, ResetWithdrawsTheEvent)
{
	const Pair pair = join_new();

	MUST(rte_rdma_disconnect(pair.a, 0));
	MUST(move_to(pair.b, RTE_RDMA_QP_RESET));
	EXPECT_TRUE(late_events(b.worker).empty());
}

TEST_P(Disconnect, NeedsAConnection)
{
	listen();
	EXPECT_EQ(rte_rdma_disconnect(make_qp(a), 0), -ENOTCONN);
	EXPECT_EQ(rte_rdma_disconnect(make_pair().a, 0), -ENOTCONN);
	EXPECT_EQ(rte_rdma_disconnect(join_new().a, 2), -EINVAL);
	EXPECT_EQ(rte_rdma_disconnect(call(to_listener()), 0), -ENOTCONN);
	EXPECT_EQ(rte_rdma_disconnect(nullptr, 0), -EINVAL);
}

TEST_P(Disconnect, SameQpsConnectAgainAndAgainInFlatMemory)
{
	a = open_side(a.dev_id, {.max_conns = 1});
	b = open_side(b.dev_id, {.max_conns = 1});

	const Pair pair = {make_qp(a), make_qp(b)};

	listen();

	const size_t heap = heap_in_use();

	for (uint32_t round = 0; round < lighter(1000); round++) {
		join(pair);
		ASSERT_EQ(rte_rdma_disconnect(round % 2 == 0 ? pair.a : pair.b, 0), 0);
		MUST(move_to(pair.a, RTE_RDMA_QP_RESET));
		MUST(move_to(pair.b, RTE_RDMA_QP_RESET));
	}
	EXPECT_EQ(heap_in_use(), heap);
	EXPECT_TRUE(carries_both_ways(join(pair)));
}

} // namespace rdma_test
