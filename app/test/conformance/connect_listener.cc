/* SPDX-License-Identifier: BSD-3-Clause */

#include <algorithm>

#include "connect.h"

namespace rdma_test {

class Listener : public ConnectionTest {
protected:
	int listen_error(const rte_rdma_listen_conf &conf) const
	{
		return ERRNO_OF(rte_rdma_listen(b.worker, &conf));
	}
};
RUN_ON_TARGETS(Listener);

TEST_P(Listener, PortHasOneListenerOfEachType)
{
	const uint16_t other_port = rte_rdma_listener_port(listen());

	listen();
	EXPECT_NE(port, 0);
	EXPECT_NE(port, other_port);
	EXPECT_EQ(listen_error({.port = port}), EADDRINUSE);
	EXPECT_EQ(listen_error({.addr = b.addr, .port = port}), EADDRINUSE);
	EXPECT_EQ(listen_error({.port = port, .qp_type = RTE_RDMA_QP_UD}),
		  capable(RTE_RDMA_CAPA_UD) ? 0 : ENOTSUP);
	MUST(rte_rdma_listener_destroy(listener));
	listen({.addr = b.addr, .port = port});
	EXPECT_EQ(listen_error({.port = port}), EADDRINUSE);
	EXPECT_TRUE(carries_both_ways(join_new()));
}

TEST_P(Listener, EachFamilyCanHaveItsOwnWildcard)
{
	const bool is_ipv4 = rte_rdma_addr_is_ipv4(&b.addr) != 0;
	rte_rdma_listen_conf ours = {.user = &ours,
				     .addr = parse_addr(is_ipv4 ? "0.0.0.0" : "::"),
				     .flags = RTE_RDMA_LISTEN_F_ONE_FAMILY};

	listen({.addr = parse_addr(is_ipv4 ? "::" : "0.0.0.0"), .flags = ours.flags});
	call(to_listener());

	const rte_rdma_event failure = next_event(a.worker);
	/* Linux, which has the port, turns the other family away as an application would. */
	const bool is_linux = std::string(b.info.driver_name) != "rdma_roce";

	EXPECT_EQ(failure.type, RTE_RDMA_EVENT_CONNECT_FAILED);
	EXPECT_TRUE(failure.status == -ECONNREFUSED ||
		    (is_linux && failure.status == -ECONNABORTED));
	EXPECT_EQ(listen_error({.port = port}), EADDRINUSE);
	ours.port = port;
	listen(ours);
	EXPECT_EQ(listen_error(ours), EADDRINUSE);
	EXPECT_EQ(listen_error({.addr = b.addr, .port = port}), EADDRINUSE);
	call(to_listener());
	EXPECT_EQ(next_event(b.worker).user, &ours);
}

TEST_P(Listener, TakesRequestsForItsOwnAddressOnly)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_GID_EDIT);

	rte_rdma_gid second = first_gid(b.dev_id);
	int tag;

	second.addr.bytes[15] ^= 0x40;
	EXPECT_EQ(listen_error({.addr = second.addr}), EADDRNOTAVAIL);
	MUST(rte_rdma_gid_add(b.dev_id, &second));
	late_events(a.worker);
	late_events(b.worker);
	listen({.addr = second.addr});
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECT_FAILED, call(to_listener()), -ECONNREFUSED));
	listen({.user = &tag, .addr = b.addr, .port = port});

	rte_rdma_conn_conf conf = to_listener();

	call(conf);
	EXPECT_EQ(next_event(b.worker).user, &tag);
	conf.addr = second.addr;
	call(conf);
	EXPECT_EQ(format_addr(info_of(next_request(b)).local_addr), format_addr(second.addr));
}

TEST_P(Listener, RefusesBadArguments)
{
	rte_rdma_worker *twice[] = {b.worker, b.worker};
	rte_rdma_worker *missing[] = {b.worker, nullptr};

	EXPECT_EQ(ERRNO_OF(rte_rdma_listen(nullptr, nullptr)), EINVAL);
	EXPECT_EQ(listen_error({.qp_type = RTE_RDMA_QP_UC}), EINVAL);
	EXPECT_EQ(listen_error({.flags = 1U << 31}), EINVAL);
	EXPECT_EQ(listen_error({.nb_workers = 1}), EINVAL);
	EXPECT_EQ(listen_error({.workers = twice, .nb_workers = 2}), EINVAL);
	EXPECT_EQ(listen_error({.workers = missing, .nb_workers = 2}), EINVAL);
	EXPECT_EQ(listen_error({.workers = &a.worker, .nb_workers = 1}),
		  a.dev_id != b.dev_id ? EINVAL : 0);
	EXPECT_EQ(ERRNO_OF(rte_rdma_listener_wait(nullptr, 0)), EINVAL);
	EXPECT_EQ(rte_rdma_listener_destroy(nullptr), -EINVAL);
}

TEST_P(Listener, WaitTakesEachRequestOnceInPlaceOfItsEvent)
{
	listen();
	EXPECT_EQ(ERRNO_OF(rte_rdma_listener_wait(listener, 0)), ETIMEDOUT);

	const rte_rdma_qp *qp = call(to_listener());

	EXPECT_EQ(info_of(MUST(rte_rdma_listener_wait(listener, -1))).peer_qp_num,
		  rte_rdma_qp_num(qp));
	EXPECT_TRUE(late_events(b.worker).empty());
	call(to_listener());
	next_request(b);
	EXPECT_EQ(ERRNO_OF(rte_rdma_listener_wait(listener, 20)), ETIMEDOUT);
}

TEST_P(Listener, BacklogBoundsUnansweredRequestsAndTheRestFollow)
{
	listen({.backlog = 2});

	rte_rdma_conn_conf conf = to_listener();

	conf.timeout_ms = 8000;
	for (int i = 0; i < 3; i++)
		call(conf);

	rte_rdma_conn *first = next_request(b);

	next_request(b);
	EXPECT_TRUE(late_events(b.worker).empty());
	MUST(rte_rdma_reject(first, nullptr, 0));
	EXPECT_EQ(next_event(b.worker).type, RTE_RDMA_EVENT_CONNECT_REQUEST);
}

TEST_P(Listener, DestroyRejectsRequestsAndKeepsConnections)
{
	const Pair pair = join_new();
	const rte_rdma_qp *seen = call(to_listener());

	next_request(b);

	const rte_rdma_qp *unseen = call(to_listener());

	poll_until([&] { return rte_rdma_worker_wait(b.worker, 0) == 0; }, "the second request");
	ASSERT_EQ(rte_rdma_listener_destroy(listener), 0);
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECT_FAILED, seen, -ECONNABORTED));
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECT_FAILED, unseen, -ECONNABORTED));
	EXPECT_TRUE(late_events(b.worker).empty());
	EXPECT_TRUE(carries_both_ways(pair));
	EXPECT_EQ(rte_rdma_disconnect(pair.a, 0), 0);
}

TEST_P(Listener, AcceptThatIsStillAgreeingOnAnMtuOutlivesIt)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CM_LOWER_MTU);

	const rte_rdma_qp_attr narrow = {.mask = RTE_RDMA_QP_ATTR_MTU, .mtu = 256};

	listen();

	rte_rdma_qp *caller = call(to_listener());
	rte_rdma_qp *callee = accept_next(with_attr(answer(), narrow));

	ASSERT_EQ(rte_rdma_listener_destroy(listener), 0);
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECTED, caller));
	EXPECT_TRUE(reports(b, RTE_RDMA_EVENT_CONNECTED, callee));
	EXPECT_TRUE(carries_both_ways({caller, callee}));
}

TEST_P(Listener, KeepsItsWorkersAndSurvivesOneThatIsStuck)
{
	const rte_rdma_worker_conf conf = {.ctrl_timeout_ms = 50};
	rte_rdma_worker *worker = MUST(rte_rdma_worker_create(b.dev_id, &conf));

	listen({.workers = &worker, .nb_workers = 1});
	EXPECT_EQ(rte_rdma_worker_destroy(worker), -EBUSY);
	hold(worker);
	{
		const Lent stuck(worker, Lent::STALLS);

		EXPECT_EQ(rte_rdma_listener_destroy(listener), -ETIMEDOUT);
	}

	const rte_rdma_qp *caller = call(to_listener());

	EXPECT_EQ(next_event(worker).type, RTE_RDMA_EVENT_CONNECT_REQUEST);
	EXPECT_EQ(rte_rdma_listener_destroy(listener), 0);
	forget(worker);
	EXPECT_EQ(rte_rdma_worker_destroy(worker), 0);
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECT_FAILED, caller, -ECONNABORTED));
}

TEST_P(Listener, SpreadsConnectionsOverItsWorkers)
{
	const Side sides[] = {open_side(b.dev_id), open_side(b.dev_id), open_side(b.dev_id)};
	rte_rdma_worker *workers[] = {sides[0].worker, sides[1].worker, sides[2].worker};
	unsigned int shares[3] = {};

	listen({.workers = workers, .nb_workers = 3});
	for (int i = 0; i < 60; i++) {
		rte_rdma_qp *caller = call(to_listener());
		rte_rdma_conn *request = MUST(rte_rdma_listener_wait(listener, LONG_MS));
		const size_t index =
			std::find(workers, workers + 3, info_of(request).worker) - workers;

		ASSERT_LT(index, 3U);

		const Pair pair = {caller, make_qp(sides[index])};

		shares[index]++;
		ASSERT_EQ(rte_rdma_accept(request, pair.b, nullptr), 0);
		ASSERT_TRUE(carries(pair, a.cq, sides[index].cq));
		ASSERT_EQ(rte_rdma_disconnect(pair.a, 0), 0);
		ASSERT_TRUE(reports(sides[index], RTE_RDMA_EVENT_DISCONNECTED, pair.b));
	}
	EXPECT_GT(*std::min_element(shares, shares + 3), 0U);
	EXPECT_TRUE(late_events(b.worker).empty());
}

TEST_P(Listener, WorkerConnectsToItself)
{
	a = b;
	listen();

	const Pair pair = {call(to_listener()), make_qp(b)};

	ASSERT_EQ(rte_rdma_accept(next_request(b), pair.b, nullptr), 0);
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECTED, pair.a));
	EXPECT_EQ(rte_rdma_disconnect(pair.a, 0), 0);
	EXPECT_TRUE(reports(b, RTE_RDMA_EVENT_DISCONNECTED, pair.b));
}

} // namespace rdma_test
