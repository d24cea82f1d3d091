/* SPDX-License-Identifier: BSD-3-Clause */

/* Many clients at once, with the library's own limits and timeouts. */

#include "connect.h"

namespace rdma_test {

class Crowd : public ConnectionTest {
protected:
	/* Each poll accepts all that it is shown. */
	void connect_all(uint32_t nb_clients, uint32_t at_once)
	{
		const rte_rdma_qp_conf small = {.send_depth = 1, .recv_depth = 1};
		const rte_rdma_conn_conf conf_a = to_listener();
		const rte_rdma_conn_conf conf_b = answer();
		uint32_t nb_started = 0;
		uint32_t nb_ends_connected = 0;
		const auto take_events = [&](const Side &side) {
			for (rte_rdma_event event;
			     rte_rdma_event_poll(side.worker, &event, 1) == 1;) {
				if (event.type == RTE_RDMA_EVENT_CONNECT_REQUEST)
					MUST(rte_rdma_accept(
						static_cast<rte_rdma_conn *>(event.object),
						make_qp(b, small), &conf_b));
				else if (event.type == RTE_RDMA_EVENT_CONNECTED)
					nb_ends_connected++;
				else
					fail(rte_rdma_event_name(event.type));
			}
		};

		poll_until(
			[&] {
				for (; nb_started <
				       std::min(nb_clients, nb_ends_connected / 2 + at_once);
				     nb_started++)
					MUST(rte_rdma_connect(make_qp(a, small), &conf_a));
				take_events(a);
				take_events(b);
				return nb_ends_connected == 2 * nb_clients;
			},
			"the crowd to connect");
	}
};
RUN_ON_TARGETS(Crowd);

TEST_P(Crowd, AllGetThroughASmallBacklogWithNoRequestTurnedAway)
{
	const uint32_t nb_clients = lighter(256, 32);

	listen({.backlog = 1});
	connect_all(nb_clients, nb_clients);
	EXPECT_EQ(xstat_sum(b.dev_id, "drop_cm_backlog"), 0U);
}

TEST_P(Crowd, WorkerTakesMoreThanAThousandConnections)
{
	listen();
	connect_all(lighter(1100, 64), 32);
}

TEST_P(Crowd, DestroyedListenerRejectsItsRequestsOverManyPolls)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_POLL_DRIVEN);
	constexpr uint32_t NB_CLIENTS = 200;
	/* Each of its polls runs at most one command. */
	const Side server = open_side(b.dev_id, {.ctrl_depth = 1});
	const auto count = [&](const char *name) { return xstat_sum(b.dev_id, name); };
	uint64_t most_sent = 0;

	listen({.workers = &server.worker, .nb_workers = 1, .backlog = 1});
	for (uint32_t i = 0; i < NB_CLIENTS; i++)
		call(to_listener());
	next_request(server);
	poll_until([&] { return count("rx_packets") >= NB_CLIENTS; }, "the requests");
	settle();
	{
		const Thread destroyer(
			[&](const Thread &) { MUST(rte_rdma_listener_destroy(listener)); });

		wait_until(
			[&] {
				const uint64_t before = count("tx_packets");
				rte_rdma_event event;

				rte_rdma_worker_poll(server.worker);
				most_sent = std::max(most_sent, count("tx_packets") - before);
				EXPECT_EQ(rte_rdma_event_poll(server.worker, &event, 1), 0);
				return destroyer.finished();
			},
			"the listener to go");
	}
	EXPECT_GT(most_sent, 0U);
	EXPECT_LE(most_sent, NB_CLIENTS / 2);
	for (uint32_t i = 0; i < NB_CLIENTS; i++)
		ASSERT_EQ(next_event(a.worker).type, RTE_RDMA_EVENT_CONNECT_FAILED);
}

} // namespace rdma_test
