/* SPDX-License-Identifier: BSD-3-Clause */

/* Probes and dead peers. The cases step the NIC themselves, so no stall makes a peer seem dead. */

#include <map>

#include <infiniband/mlx5dv.h>

#include "conformance/connect.h"
#include "mlx5_sim.h"

namespace rdma_test {

constexpr uint32_t QUICK_MS = 100;
constexpr uint32_t NEVER = RTE_RDMA_PEER_TIMEOUT_NEVER;

class Probe : public ConnectionTest {
protected:
	void TearDown() override
	{
		mlx5_sim_set_tap(nullptr, nullptr);
		mlx5_sim_set_manual(false);
		ConnectionTest::TearDown();
	}

	struct End {
		uint32_t peer_timeout_ms;
		rte_rdma_qp_attr attr;
		rte_rdma_qp_conf conf;
	};

	/* On return the NIC stands still, and has no probe left to run. */
	Pair join_with(const End &end_a, const End &end_b = {NEVER})
	{
		const Pair pair = {make_qp(a, end_a.conf), make_qp(b, end_b.conf)};

		mlx5_sim_set_manual(true);
		mlx5_sim_set_tap(count_probe, &nb_probes);
		listen();

		rte_rdma_conn_conf conf_a = with_attr(to_listener(), end_a.attr);
		rte_rdma_conn_conf conf_b = with_attr(answer(), end_b.attr);

		conf_a.peer_timeout_ms = end_a.peer_timeout_ms;
		conf_b.peer_timeout_ms = end_b.peer_timeout_ms;
		MUST(rte_rdma_connect(pair.a, &conf_a));
		MUST(rte_rdma_accept(static_cast<rte_rdma_conn *>(stepped_event(b).object), pair.b,
				     &conf_b));
		for (const Side *side : {&a, &b})
			EXPECT_EQ(stepped_event(*side).type, RTE_RDMA_EVENT_CONNECTED);
		return pair;
	}

	static void step_until(const std::function<bool()> &done, const char *what)
	{
		wait_until(
			[&] {
				poll_held();
				mlx5_sim_step();
				return done();
			},
			what);
	}

	static void step_for(std::chrono::milliseconds duration)
	{
		const Clock::time_point end = Clock::now() + duration;

		step_until([&] { return Clock::now() >= end; }, "time to pass");
	}

	static rte_rdma_event stepped_event(const Side &side)
	{
		rte_rdma_event event{};

		step_until([&] { return rte_rdma_event_poll(side.worker, &event, 1) == 1; },
			   "an event");
		return event;
	}

	static bool has_no_event(const Side &side)
	{
		rte_rdma_event event;

		return rte_rdma_event_poll(side.worker, &event, 1) == 0;
	}

	void await_probes(const rte_rdma_qp *qp, unsigned int count)
	{
		step_until([&] { return nb_probes[rte_rdma_qp_num(qp)] >= count; }, "probes");
	}

	static void expect_timed_out(const rte_rdma_event &event, rte_rdma_qp *qp)
	{
		EXPECT_EQ(event.type, RTE_RDMA_EVENT_DISCONNECTED);
		EXPECT_EQ(event.status, -ETIMEDOUT);
		EXPECT_EQ(event.object, qp);
		EXPECT_EQ(query(qp).state, RTE_RDMA_QP_ERR);
	}

	std::map<uint32_t, unsigned int> nb_probes; /* By QP number. */

private:
	/* Its WQE has a control segment and an address, and no data. */
	static void count_probe(const mlx5_sim_wqe *wqe, void *counts)
	{
		if (wqe->queue == MLX5_SIM_SQ && wqe->bytes[3] == MLX5_OPCODE_RDMA_WRITE &&
		    wqe->size == sizeof(mlx5_wqe_ctrl_seg) + sizeof(mlx5_wqe_raddr_seg))
			(*static_cast<decltype(nb_probes) *>(counts))[wqe->qp_num]++;
	}
};

RUN_ON_TARGETS(Probe);

TEST_P(Probe, FindsASilentPeerWhateverTheQpsTimeoutAndTellsIt)
{
	const rte_rdma_qp_attr for_ever = {.mask = RTE_RDMA_QP_ATTR_TIMEOUT};

	for (const rte_rdma_qp_attr &attr : {rte_rdma_qp_attr{}, impatient(), for_ever}) {
		const Pair pair = join_with({QUICK_MS, attr});

		post(pair.a, recv_wr(buffer(8).at(), 8));
		MUST(move_to(pair.b, RTE_RDMA_QP_ERR));
		expect_timed_out(stepped_event(a), pair.a);
		EXPECT_EQ(stepped_event(b).type, RTE_RDMA_EVENT_DISCONNECTED);
		mlx5_sim_set_manual(false);
		EXPECT_EQ(next_completion(a.cq).status, RTE_RDMA_FLUSHED);
		EXPECT_TRUE(late_completions(a.cq).empty());
		EXPECT_TRUE(has_no_event(a));
		EXPECT_EQ(xstat(a.dev_id, "completion_errors"), 0U);
	}
}

TEST_P(Probe, WakesASleeperOnlyForTheEnd)
{
	for (const uint32_t flags : {0U, RTE_RDMA_ARM_F_SOLICITED}) {
		const Pair pair = join_with({QUICK_MS, impatient()});

		MUST(rte_rdma_cq_arm(a.cq, flags));
		MUST(move_to(pair.b, RTE_RDMA_QP_ERR));
		mlx5_sim_set_manual(false);
		ASSERT_EQ(rte_rdma_worker_wait(a.worker, LONG_MS), 0);
		expect_timed_out(next_event(a.worker), pair.a);
		EXPECT_TRUE(late_events(a.worker).empty());
		next_event(b.worker);
		a = with_own_cq(a);
	}
}

TEST_P(Probe, LeavesNoTraceOnALivePeer)
{
	const Pair pair = join_with({QUICK_MS}, {QUICK_MS});

	post(pair.b, recv_wr(buffer(8).at(), 8));
	MUST(rte_rdma_cq_arm(a.cq, 0));
	await_probes(pair.a, 8);
	await_probes(pair.b, 8);
	for (const Side *side : {&a, &b}) {
		EXPECT_TRUE(take_completions(side->cq).empty());
		EXPECT_TRUE(has_no_event(*side));
	}
}

TEST_P(Probe, TakesNoPlaceInTheQueue)
{
	constexpr uint32_t DEPTH = 64;
	/* WQEs of four blocks leave the device's queue no room to spare by chance. */
	const Pair pair = join_with({QUICK_MS, {}, {.send_depth = DEPTH}});
	const Remote far = remote(expose(b.pd, buffer(8)));
	const Buffer &data = buffer(8);

	nb_probes.clear();
	std::this_thread::sleep_for(std::chrono::milliseconds(QUICK_MS));
	rte_rdma_worker_poll(a.worker);
	for (uint32_t i = 0; i < DEPTH; i++)
		post(pair.a, write_wr(data.at(), 8, far, i));
	EXPECT_EQ(try_post(pair.a, write_wr(data.at(), 8, far)), ENOSPC);
	mlx5_sim_step();
	EXPECT_EQ(nb_probes[rte_rdma_qp_num(pair.a)], 1U);
	EXPECT_EQ(rte_rdma_qp_drain(pair.a, 0), 0);
	EXPECT_TRUE(in_order(next_completions(a.cq, DEPTH), RTE_RDMA_SUCCESS));
	EXPECT_TRUE(take_completions(a.cq).empty());
}

TEST_P(Probe, RetriesOutlastAThirdOfTheTimeoutUnlessThereAreNoProbes)
{
	const Pair pair = join_with({0});
	const rte_rdma_qp_attr attr = query(pair.a);

	EXPECT_GE(attr.timeout_us * attr.retry_count, 60'000'000U / 3);
	EXPECT_LT(attr.timeout_us * (attr.retry_count + 1), 60'000'000U * 2 / 3);
	EXPECT_EQ(query(pair.b).timeout_us, 67109U);
}

TEST_P(Probe, SparesAPeerThatDeniesWrites)
{
	const rte_rdma_qp_attr closed = {.mask = RTE_RDMA_QP_ATTR_ACCESS};
	const Pair first = join_with({QUICK_MS, closed}, {QUICK_MS});
	const Pair second = join_with({QUICK_MS}, {QUICK_MS, closed});
	rte_rdma_qp_attr closed_later = closed;

	await_probes(first.a, 8);
	await_probes(second.b, 8);
	EXPECT_EQ(nb_probes[rte_rdma_qp_num(first.b)] + nb_probes[rte_rdma_qp_num(second.a)], 0U);
	EXPECT_TRUE(has_no_event(a) && has_no_event(b));
	closed_later.state = RTE_RDMA_QP_RTS;
	EXPECT_EQ(rte_rdma_qp_modify(first.b, &closed_later), -ENOTSUP);
}

TEST_P(Probe, SparesAPeerThatIsNotReadyForASend)
{
	const Pair pair = join_with({QUICK_MS});

	post(pair.a, send_wr(buffer(8).at(), 8));
	step_for(std::chrono::milliseconds(2 * QUICK_MS));
	EXPECT_TRUE(has_no_event(a));
	post(pair.b, recv_wr(buffer(8).at(), 8));
	step_until([&] { return !take_completions(b.cq).empty(); }, "the message");
	EXPECT_EQ(next_completion(a.cq).status, RTE_RDMA_SUCCESS);
}

TEST_P(Probe, IsNotNeededOnceARequestRunsOutOfRetries)
{
	const Pair pair = join_with({NEVER, impatient()});

	MUST(move_to(pair.b, RTE_RDMA_QP_ERR));
	mlx5_sim_set_manual(false);
	EXPECT_EQ(perform(pair.a, a.cq, send_wr(buffer(8).at(), 8)), RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_QP_FATAL, pair.a, RTE_RDMA_RETRY_EXCEEDED));
	expect_timed_out(next_event(a.worker), pair.a);
	EXPECT_EQ(next_event(b.worker).type, RTE_RDMA_EVENT_DISCONNECTED);
}

TEST_P(Probe, CannotBeSentInTheErrorStateSoTheConnectionEnds)
{
	const Pair pair = join_with({QUICK_MS});

	mlx5_sim_set_manual(false);
	MUST(move_to(pair.a, RTE_RDMA_QP_ERR));
	expect_timed_out(next_event(a.worker), pair.a);
}

TEST_P(Probe, FindsEachOfManyPeersAndNoOther)
{
	std::vector<Pair> pairs;

	for (uint32_t i = 0; i < 60; i++)
		pairs.push_back(join_with({QUICK_MS + i * 37 % 200, {}, {.send_depth = 1}}));
	for (size_t i = 0; i < pairs.size(); i += 3)
		MUST(move_to(pairs[i].b, RTE_RDMA_QP_ERR));
	for (size_t i = 0; i < pairs.size(); i += 3)
		EXPECT_EQ(stepped_event(a).status, -ETIMEDOUT);
	nb_probes.clear();
	for (size_t i = 0; i < pairs.size(); i++) {
		if (i % 3 != 0)
			await_probes(pairs[i].a, 2);
		EXPECT_EQ(query(pairs[i].a).state, i % 3 != 0 ? RTE_RDMA_QP_RTS : RTE_RDMA_QP_ERR);
	}
}

TEST_P(Probe, ExplanationSaysWhenThePeerWasLastHeard)
{
	const Pair pair = join_with({NEVER});
	const auto silence_of = [](rte_rdma_qp *qp) {
		char text[RTE_RDMA_EXPLANATION_SIZE];

		rte_rdma_qp_explain(qp, text, sizeof(text));

		const char *phrase = strstr(text, "last heard ");

		return phrase != nullptr ? strtod(phrase + strlen("last heard "), nullptr) : -1;
	};

	mlx5_sim_set_manual(false);
	/* The first message takes the general path, and the second the fast one. */
	for (int i = 0; i < 2; i++) {
		poll_for(200ms);
		EXPECT_GE(std::min(silence_of(pair.a), silence_of(pair.b)), 0.2);

		const Clock::time_point start = Clock::now();

		poll_held();
		EXPECT_TRUE(carries(pair, a.cq, b.cq));

		const double most = std::max(silence_of(pair.a), silence_of(pair.b));

		EXPECT_LE(most, std::chrono::duration<double>(Clock::now() - start).count() + 0.06);
	}
}

} // namespace rdma_test
