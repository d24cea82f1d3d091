/* SPDX-License-Identifier: BSD-3-Clause */

/* A connection finds out that its peer is gone. A QP in ERR stands for it, as it says nothing. */

#include <regex>

#include "connect.h"

namespace rdma_test {

class DeadPeer : public ConnectionTest {
protected:
	/* Only a watches. */
	Pair join_watched(uint32_t peer_timeout_ms, const rte_rdma_qp_attr &attr_a = {},
			  const rte_rdma_qp_attr &attr_b = {})
	{
		listen();

		rte_rdma_conn_conf conf_a = with_attr(to_listener(), attr_a);
		rte_rdma_conn_conf conf_b = with_attr(answer(), attr_b);

		conf_a.peer_timeout_ms = peer_timeout_ms;
		conf_b.peer_timeout_ms = RTE_RDMA_PEER_TIMEOUT_NEVER;

		const Pair pair = {call(conf_a), accept_next(conf_b)};

		next_event(a.worker, RTE_RDMA_EVENT_CONNECTED);
		next_event(b.worker, RTE_RDMA_EVENT_CONNECTED);
		return pair;
	}

	/* Too long for a probe to be late on a slow machine, and short enough to wait for. */
	static uint32_t short_timeout_ms()
	{
		return lighter(100) == 100 ? 400 : 1500;
	}

	static double silence_in_explanation(rte_rdma_qp *qp)
	{
		char text[RTE_RDMA_EXPLANATION_SIZE];
		std::cmatch match;

		MUST(rte_rdma_qp_explain(qp, text, sizeof(text)));
		if (!std::regex_search(text, match, std::regex("last heard ([0-9.]+) s ago")))
			fail(std::string("no time in: ") + text);
		return std::stod(match[1]);
	}
};
RUN_ON_TARGETS(DeadPeer);

TEST_P(DeadPeer, IsFoundWithNoTrafficAndIsTold)
{
	const Pair pair = join_watched(short_timeout_ms());

	post(pair.a, recv_wr(nullptr, 0));
	MUST(move_to(pair.b, RTE_RDMA_QP_ERR));
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_DISCONNECTED, pair.a, -ETIMEDOUT));
	EXPECT_EQ(query(pair.a).state, RTE_RDMA_QP_ERR);
	EXPECT_EQ(next_completion(a.cq).status, RTE_RDMA_FLUSHED);
	EXPECT_TRUE(late_completions(a.cq).empty());
	EXPECT_GE(silence_in_explanation(pair.a), 0.1);
	EXPECT_TRUE(reports(b, RTE_RDMA_EVENT_DISCONNECTED, pair.b));
	EXPECT_EQ(rte_rdma_disconnect(pair.a, 0), 0);
	EXPECT_TRUE(late_events(a.worker).empty());
}

TEST_P(DeadPeer, LiveOneNoticesNothingEvenIfItDeniesAllAccess)
{
	SKIP_WITHOUT_DENIAL();
	const Pair pair = join_watched(short_timeout_ms(), {}, {.mask = RTE_RDMA_QP_ATTR_ACCESS});

	poll_for(std::chrono::milliseconds(3 * short_timeout_ms() / 2));
	for (const Side *side : {&a, &b}) {
		EXPECT_TRUE(late_events(side->worker).empty());
		EXPECT_TRUE(take_completions(side->cq).empty());
		EXPECT_EQ(stats_of(side->dev_id).dropped, 0U);
		EXPECT_EQ(xstat_sum(side->dev_id, "rx_duplicates"), 0U);
	}
	EXPECT_TRUE(carries_both_ways(pair));
}

TEST_P(DeadPeer, RequestThatIsNeverAnsweredEndsTheConnectionAtOnce)
{
	const Pair pair = join_watched(RTE_RDMA_PEER_TIMEOUT_NEVER, impatient());

	MUST(move_to(pair.b, RTE_RDMA_QP_ERR));
	post(pair.a, send_wr(nullptr, 0));
	EXPECT_EQ(next_completion(a.cq).status, RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_EQ(next_event(a.worker, RTE_RDMA_EVENT_DISCONNECTED).status, -ETIMEDOUT);
}

TEST_P(DeadPeer, ConnectionWhoseOwnQpHasStoppedEndsToo)
{
	const Pair pair = join_watched(short_timeout_ms());

	MUST(move_to(pair.a, RTE_RDMA_QP_ERR));
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_DISCONNECTED, pair.a, -ETIMEDOUT));
}

TEST_P(DeadPeer, IsFoundThroughTheQpOfAProxyThatRestsInRtrOnAnyWorker)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CM_PROXY);
	listen();

	const Side sides[] = {a, open_side(a.dev_id)};

	for (const Side &side : sides) {
		rte_rdma_qp *real = make_qp(side);
		rte_rdma_conn_conf conf = to_listener();

		conf.proxy_qp_num = rte_rdma_qp_num(real);
		conf.peer_timeout_ms = short_timeout_ms();

		const Pair pair = {call(conf), accept_next()};

		ASSERT_TRUE(reports(a, RTE_RDMA_EVENT_CONNECTED, pair.a));

		const rte_rdma_qp_attr ready = {
			.state = RTE_RDMA_QP_RTR,
			.mask = RTE_RDMA_QP_ATTR_PATH | RTE_RDMA_QP_ATTR_DEST_QP_NUM |
				RTE_RDMA_QP_ATTR_RECV_PSN,
			.path = {.dest = b.addr},
			.dest_qp_num = rte_rdma_qp_num(pair.b),
		};

		MUST(move_to(real, RTE_RDMA_QP_INIT));
		MUST(rte_rdma_qp_modify(real, &ready));
		MUST(rte_rdma_confirm(pair.a));
		poll_for(std::chrono::milliseconds(3 * short_timeout_ms() / 2));
		EXPECT_TRUE(late_events(a.worker).empty());
		MUST(move_to(pair.b, RTE_RDMA_QP_ERR));
		EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_DISCONNECTED, pair.a, -ETIMEDOUT));
		late_events(b.worker);
	}
}

TEST_P(DeadPeer, TimeoutThatIsTooShortIsRefused)
{
	listen();

	rte_rdma_conn_conf conf = to_listener();
	CapturedLog log;

	conf.peer_timeout_ms = 60;
	EXPECT_EQ(rte_rdma_connect(make_qp(a), &conf), -EINVAL);
	EXPECT_NE(log.take().find("peer_timeout_ms"), std::string::npos);
}

} // namespace rdma_test
