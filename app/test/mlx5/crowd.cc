/* SPDX-License-Identifier: BSD-3-Clause */

/* Many clients at once at a listener with a small backlog. */

#include "conformance/connect.h"

namespace rdma_test {

class Crowd : public ConnectionTest {
protected:
	static rte_rdma_qp *small_qp(const Side &side)
	{
		return make_qp(side, {.send_depth = 1, .recv_depth = 1});
	}

	void call_from(const char *address, uint32_t count)
	{
		rte_rdma_conn_conf conf = to_listener();

		conf.addr = parse_addr(address);
		for (uint32_t i = 0; i < count; i++)
			MUST(rte_rdma_connect(small_qp(a), &conf));
	}

	/* Requests are read in order, so a later one that has come shows that all have. */
	void await_arrival()
	{
		const Side other = open_side(b.dev_id);
		rte_rdma_conn_conf conf = to_listener();

		conf.port = rte_rdma_listener_port(MUST(rte_rdma_listen(other.worker, nullptr)));
		MUST(rte_rdma_connect(small_qp(other), &conf));
		next_request(other);
	}
};

RUN_ON_TARGETS(Crowd);

TEST_P(Crowd, AllWaitTheirTurnAndConnect)
{
	constexpr uint32_t NB_CLIENTS = 1100;
	const rte_rdma_conn_conf conf = answer();

	listen({.backlog = 2});
	call_from("127.0.0.1", NB_CLIENTS);
	await_arrival();
	ASSERT_TRUE(late_events(a.worker).empty());
	for (uint32_t i = 0; i < NB_CLIENTS; i++)
		MUST(rte_rdma_accept(MUST(rte_rdma_listener_wait(listener, LONG_MS)), small_qp(b),
				     &conf));
	for (uint32_t i = 0; i < NB_CLIENTS; i++)
		ASSERT_EQ(next_event(a.worker).type, RTE_RDMA_EVENT_CONNECTED);
}

TEST_P(Crowd, OneSourceKeepsNoOtherWaiting)
{
	std::vector<std::string> sources;

	listen({.backlog = 1});
	call_from("127.0.0.1", 20);
	call_from("::1", 1);
	await_arrival();
	for (int i = 0; i < 3; i++) {
		rte_rdma_conn *request = next_request(b);

		sources.push_back(format_addr(info_of(request).peer_addr));
		MUST(rte_rdma_reject(request, nullptr, 0));
	}
	EXPECT_EQ(std::count(sources.begin(), sources.end(), "::1"), 1);
}

} // namespace rdma_test
