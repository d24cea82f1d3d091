/* SPDX-License-Identifier: BSD-3-Clause */

/* Connections that fail: each in bounded time, with an error that says why. */

#include "connect.h"

namespace rdma_test {

class ConnectFailure : public ConnectionTest {
protected:
	/* Both forms fail that way: the QP is flushed, and the blocking one logs `cause`. */
	void expect_failure(const rte_rdma_conn_conf &conf, int error, const std::string &cause)
	{
		const rte_rdma_conn_conf waiting = blocking(conf);
		rte_rdma_qp *qp = make_qp(a);
		CapturedLog log;

		MUST(move_to(qp, RTE_RDMA_QP_INIT));
		post(qp, recv_wr(buffer(8).at(), 8));
		EXPECT_EQ(rte_rdma_connect(qp, &waiting), -error);
		EXPECT_EQ(query(qp).state, RTE_RDMA_QP_ERR);
		EXPECT_EQ(next_completion(a.cq).status, RTE_RDMA_FLUSHED);
		EXPECT_TRUE(late_events(a.worker).empty());

		const std::string text = log.take();

		EXPECT_NE(text.find(cause), std::string::npos) << text;
		EXPECT_NE(text.find(format_addr(conf.addr)), std::string::npos) << text;
		EXPECT_EQ(rte_rdma_disconnect(qp, 0), -ENOTCONN);
		EXPECT_EQ(rte_rdma_connect(qp, &conf), -EINVAL);
		MUST(move_to(qp, RTE_RDMA_QP_RESET));
		ASSERT_EQ(rte_rdma_connect(qp, &conf), 0);
		EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECT_FAILED, qp, -error));
	}

	static rte_rdma_conn_conf hasty(rte_rdma_conn_conf conf)
	{
		conf.timeout_ms = SHORT_MS;
		return conf;
	}

	rte_rdma_conn_conf to_nobody() const
	{
		rte_rdma_conn_conf conf = to_listener();

		conf.addr.bytes[15] ^= 0x40;
		conf.port = 7174;
		return conf;
	}
};
RUN_ON_TARGETS(ConnectFailure);

TEST_P(ConnectFailure, ClosedPort)
{
	MUST(rte_rdma_listener_destroy(listen()));
	expect_failure(to_listener(), ECONNREFUSED, "nobody listens");
}

TEST_P(ConnectFailure, DeadAddressWithAShortTimeout)
{
	/* The kernel says nothing of a silent neighbour until it has asked for 3 s. */
	if (GetParam().has_iface())
		expect_failure(hasty(to_nobody()), ETIMEDOUT, "no answer in time");
	else
		expect_failure(hasty(to_nobody()), EHOSTUNREACH, "nothing answers");
}

TEST_P(ConnectFailure, DeadAddressIsFoundOutBeforeALongTimeout)
{
	rte_rdma_conn_conf conf = to_nobody();

	conf.timeout_ms = UINT32_MAX;
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECT_FAILED, call(conf), -EHOSTUNREACH));
}

TEST_P(ConnectFailure, NoRouteChangesNothing)
{
	rte_rdma_conn_conf conf = to_nobody();
	rte_rdma_qp *qp = make_qp(a);

	conf.addr = parse_addr(rte_rdma_addr_is_ipv4(&a.addr) ? "203.0.113.1" : "2001:db8:f::1");
	EXPECT_EQ(rte_rdma_connect(qp, &conf), -ENETUNREACH);
	EXPECT_EQ(query(qp).state, RTE_RDMA_QP_RESET);
	EXPECT_EQ(rte_rdma_qp_conn(qp), nullptr);
}

TEST_P(ConnectFailure, ListenerThatNeverAnswers)
{
	join_new(); /* So that the neighbour is known. */

	const Clock::time_point start = Clock::now();

	expect_failure(hasty(to_listener()), ETIMEDOUT, "no answer in time");
	EXPECT_GE(Clock::now() - start, std::chrono::milliseconds(2 * SHORT_MS * 9 / 10));
	if (capable(RTE_RDMA_CAPA_CM_BACKGROUND))
		poll_until([&] { return rte_rdma_worker_wait(b.worker, 0) != 0; },
			   "the withdrawal");
	EXPECT_TRUE(late_events(b.worker).empty()) << "requests outlived their callers";
}

TEST_P(ConnectFailure, Rejection)
{
	const Data why = some_data(RTE_RDMA_REJECT_DATA_MAX + 1, 5);

	listen();

	rte_rdma_qp *qp = call(to_listener());
	rte_rdma_conn *request = next_request(b);

	EXPECT_EQ(rte_rdma_reject(request, why.data(), why.size()), -EMSGSIZE);
	EXPECT_EQ(rte_rdma_reject(request, nullptr, 1), -EINVAL);
	ASSERT_EQ(rte_rdma_reject(request, why.data(), why.size() - 1), 0);
	ASSERT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECT_FAILED, qp, -ECONNABORTED));
	EXPECT_EQ(info_of(qp).reject_reason, 28);
	EXPECT_TRUE(has_data(info_of(qp), why, RTE_RDMA_REJECT_DATA_MAX));
	MUST(move_to(qp, RTE_RDMA_QP_RESET));
	EXPECT_TRUE(carries_both_ways(join({qp, make_qp(b)})));
}

TEST_P(ConnectFailure, CallerThatGaveUp)
{
	listen();
	for (const bool blocks : {true, false}) {
		rte_rdma_qp *caller = call(to_listener());
		rte_rdma_conn *request = next_request(b);
		const rte_rdma_conn_conf conf = blocks ? blocking(answer()) : answer();
		rte_rdma_qp *qp = make_qp(b);

		MUST(rte_rdma_qp_destroy(caller));
		settle();
		EXPECT_EQ(rte_rdma_accept(request, qp, &conf), blocks ? -ECONNRESET : 0);
		EXPECT_TRUE(blocks || reports(b, RTE_RDMA_EVENT_CONNECT_FAILED, qp, -ECONNRESET));
		EXPECT_EQ(query(qp).state, RTE_RDMA_QP_ERR);
	}
}

TEST_P(ConnectFailure, CallerThatMovedItsQpToError)
{
	listen();

	rte_rdma_qp *caller = call(to_listener());

	MUST(move_to(caller, RTE_RDMA_QP_ERR));
	EXPECT_TRUE(reports(b, RTE_RDMA_EVENT_CONNECT_FAILED, accept_next(), -ECONNRESET));
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECT_FAILED, caller, -EINVAL));
}

TEST_P(ConnectFailure, CallerThatDiesBeforeTheReply)
{
	const rte_rdma_conn_conf conf = blocking(hasty(answer()));

	listen();
	call(to_listener());

	rte_rdma_conn *request = next_request(b);
	const Lent dead(a.worker, Lent::STALLS);

	EXPECT_EQ(rte_rdma_accept(request, make_qp(b), &conf), -ETIMEDOUT);
}

TEST_P(ConnectFailure, StuckWorkerLeavesTheRequestToBeAnsweredLater)
{
	const rte_rdma_conn_conf conf = answer();

	b = open_side(b.dev_id, {.ctrl_timeout_ms = 50});
	listen();

	const rte_rdma_qp *caller = call(to_listener());
	rte_rdma_conn *request = next_request(b);
	rte_rdma_qp *qp = make_qp(b);
	{
		const Lent stuck(b.worker, Lent::STALLS);

		EXPECT_EQ(rte_rdma_accept(request, qp, &conf), -EAGAIN);
	}
	EXPECT_EQ(rte_rdma_accept(request, qp, &conf), 0);
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECTED, caller));
}

TEST_P(ConnectFailure, PeerThatDiesWhileConnected)
{
	const rte_rdma_qp_attr attr = impatient();
	rte_rdma_conn_conf conf;

	listen();
	conf = with_attr(to_listener(), attr);
	conf.timeout_ms = 2000;

	const Pair pair = {call(conf), accept_next()};

	ASSERT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECTED, pair.a));

	const bool cm_lives_on = capable(RTE_RDMA_CAPA_CM_BACKGROUND);

	/* Such a device may also go on acknowledging; a QP in ERR is silent on any. */
	if (cm_lives_on) {
		ASSERT_TRUE(reports(b, RTE_RDMA_EVENT_CONNECTED, pair.b));
		MUST(move_to(pair.b, RTE_RDMA_QP_ERR));
	}

	const Lent dead(b.worker, Lent::STALLS);

	EXPECT_EQ(perform(pair.a, a.cq, send_wr(buffer(8).at(), 8)), RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_QP_FATAL, pair.a, RTE_RDMA_RETRY_EXCEEDED));
	EXPECT_EQ(rte_rdma_disconnect(pair.a, 0), cm_lives_on ? 0 : -ETIMEDOUT);
	EXPECT_EQ(rte_rdma_disconnect(pair.a, 0), 0);
}

TEST_P(ConnectFailure, WorkerAtItsLimitOfConnections)
{
	a = open_side(a.dev_id, {.max_conns = 2});
	b = open_side(b.dev_id, {.max_conns = 1});

	const Pair pair = join_new();
	const rte_rdma_conn_conf conf = to_listener();
	rte_rdma_qp *second = call(conf);
	rte_rdma_qp *third = make_qp(a);
	const bool says_why = capable(RTE_RDMA_CAPA_CM_BUSY_REASON);

	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECT_FAILED, second,
			    says_why ? -EPROTO : -ECONNABORTED));
	EXPECT_EQ(info_of(second).reject_reason, says_why ? 3 : 28);
	EXPECT_EQ(rte_rdma_connect(third, &conf), -ENOSPC);
	EXPECT_EQ(query(third).state, RTE_RDMA_QP_RESET);
	EXPECT_TRUE(carries_both_ways(pair));
}

TEST_P(ConnectFailure, BadArgumentsAreLoggedAndChangeNothing)
{
	const Data too_much = some_data(RTE_RDMA_CONNECT_DATA_MAX + 1, 1);
	const rte_rdma_qp_attr odd_mtu = path_mtu(1000);
	const rte_rdma_qp_attr psn = {.mask = RTE_RDMA_QP_ATTR_SEND_PSN};
	const rte_rdma_qp_attr qkey = {.mask = RTE_RDMA_QP_ATTR_QKEY};
	const rte_rdma_qp_attr source = {.mask = RTE_RDMA_QP_ATTR_PATH,
					 .path = {.source = to_nobody().addr}};
	const std::pair<int, std::function<void(rte_rdma_conn_conf &)>> cases[] = {
		{EINVAL, [](auto &conf) { conf.port = 0; }},
		{EINVAL, [](auto &conf) { conf.addr = {}; }},
		{EINVAL, [](auto &conf) { conf.addr = parse_addr("224.0.0.1"); }},
		{EINVAL, [](auto &conf) { conf.flags = 2; }},
		{EINVAL, [](auto &conf) { conf.reserved[2] = 1; }},
		{EINVAL, [](auto &conf) { conf.private_data_len = 1; }},
		{EINVAL, [&](auto &conf) { conf.attr = &odd_mtu; }},
		{EINVAL, [&](auto &conf) { conf.attr = &psn; }},
		{EINVAL, [&](auto &conf) { conf.attr = &qkey; }},
		{EADDRNOTAVAIL, [&](auto &conf) { conf.attr = &source; }},
		{EMSGSIZE, [&](auto &conf) { conf = with_data(conf, too_much); }},
	};
	rte_rdma_qp *qp = make_qp(a);
	CapturedLog log;

	listen();
	for (const auto &one : cases) {
		SCOPED_TRACE(&one - cases);
		rte_rdma_conn_conf conf = to_listener();

		one.second(conf);
		EXPECT_EQ(rte_rdma_connect(qp, &conf), -one.first);
		EXPECT_NE(log.take(), "");
	}
	EXPECT_EQ(rte_rdma_connect(qp, nullptr), -EINVAL);
	EXPECT_EQ(query(qp).state, RTE_RDMA_QP_RESET);
	EXPECT_EQ(rte_rdma_qp_conn(qp), nullptr);
	EXPECT_TRUE(late_events(b.worker).empty());
}

TEST_P(ConnectFailure, QpMustBeFree)
{
	listen();

	const rte_rdma_conn_conf conf = to_listener();

	EXPECT_EQ(rte_rdma_connect(nullptr, &conf), -EINVAL);
	EXPECT_EQ(rte_rdma_connect(make_pair().a, &conf), -EINVAL);
	EXPECT_EQ(rte_rdma_connect(call(conf), &conf), -EBUSY);
	if (capable(RTE_RDMA_CAPA_UC)) {
		EXPECT_EQ(rte_rdma_connect(make_qp(a, {.type = RTE_RDMA_QP_UC}), &conf), -EINVAL);
	}
}

TEST_P(ConnectFailure, QpIsBusyDuringABlockingConnect)
{
	rte_rdma_qp *qp = make_qp(a);

	listen();

	const rte_rdma_conn_conf conf = blocking(to_listener());
	const Thread caller([&](const Thread &) { MUST(rte_rdma_connect(qp, &conf)); });
	rte_rdma_conn *request = next_request(b);

	EXPECT_EQ(rte_rdma_qp_destroy(qp), -EBUSY);
	EXPECT_EQ(move_to(qp, RTE_RDMA_QP_RESET), -EBUSY);
	EXPECT_EQ(rte_rdma_accept(request, make_qp(b), nullptr), 0);
}

TEST_P(ConnectFailure, RefusedAcceptLeavesTheRequestUnanswered)
{
	const Data too_much = some_data(RTE_RDMA_ACCEPT_DATA_MAX + 1, 1);
	const rte_rdma_conn_conf wordy = with_data(answer(), too_much);
	const rte_rdma_qp_attr source = {.mask = RTE_RDMA_QP_ATTR_PATH,
					 .path = {.source = to_nobody().addr}};
	const rte_rdma_conn_conf elsewhere = with_attr(answer(), source);

	listen();

	const Pair pair = {call(to_listener()), make_qp(b)};
	rte_rdma_conn *request = next_request(b);

	EXPECT_EQ(rte_rdma_accept(request, pair.b, &wordy), -EMSGSIZE);
	EXPECT_EQ(rte_rdma_accept(request, pair.b, &elsewhere), -EINVAL);
	EXPECT_EQ(rte_rdma_accept(request, nullptr, nullptr), -EINVAL);
	EXPECT_EQ(rte_rdma_accept(nullptr, pair.b, nullptr), -EINVAL);
	EXPECT_EQ(rte_rdma_accept(request, make_qp(open_side(b.dev_id)), nullptr), -EINVAL);
	EXPECT_EQ(rte_rdma_accept(request, make_pair().b, nullptr), -EINVAL);
	if (capable(RTE_RDMA_CAPA_UD)) {
		EXPECT_EQ(rte_rdma_accept(request, make_qp(b, {.type = RTE_RDMA_QP_UD}), nullptr),
			  -EINVAL);
	}
	ASSERT_EQ(rte_rdma_accept(request, pair.b, nullptr), 0);
	EXPECT_EQ(rte_rdma_accept(request, make_qp(b), nullptr), -EINVAL);
	EXPECT_EQ(rte_rdma_reject(request, nullptr, 0), -EINVAL);
	EXPECT_TRUE(carries_both_ways(pair));
}

TEST_P(ConnectFailure, StructFromANewerHeaderMustEndInZeros)
{
	listen();

	struct {
		rte_rdma_conn_conf conf;
		uint64_t novelty;
	} newer = {to_listener(), 1};
	rte_rdma_qp *qp = make_qp(a);

	EXPECT_EQ(rte_rdma_connect_sized(qp, &newer.conf, sizeof(newer), 0), -E2BIG);
	newer.novelty = 0;
	EXPECT_EQ(rte_rdma_connect_sized(qp, &newer.conf, sizeof(newer), 0), 0);

	rte_rdma_conn_info older = {.peer_qp_num = 77};

	MUST(rte_rdma_conn_info_get_sized(next_request(b), &older,
					  offsetof(rte_rdma_conn_info, peer_qp_num)));
	EXPECT_EQ(older.local_port, port);
	EXPECT_EQ(older.peer_qp_num, 77U);
}

} // namespace rdma_test
