/* SPDX-License-Identifier: BSD-3-Clause */

/* Closing a QP: its sends finish, its peer hears, and its last event follows its last completion.
 */

#include <map>

#include "connect.h"

namespace rdma_test {

class Close : public ConnectionTest {
protected:
	struct Ending {
		std::vector<rte_rdma_completion> completions;
		std::vector<uint32_t> other_events;
		rte_rdma_event event;
	};

	/* Run an application's loop on that end until a close has ended. */
	static Ending await_closed(const Side &side)
	{
		Ending ending{};

		poll_until(
			[&] {
				rte_rdma_completion done{};

				if (rte_rdma_cq_poll(side.cq, &done, 1) == 1)
					ending.completions.push_back(done);
				if (rte_rdma_event_poll(side.worker, &ending.event, 1) == 0)
					return false;
				if (ending.event.type == RTE_RDMA_EVENT_QP_CLOSED)
					return true;
				ending.other_events.push_back(ending.event.type);
				return false;
			},
			"the close to end");
		return ending;
	}

	static bool is_closed_by_now(const Side &side)
	{
		const std::vector<rte_rdma_event> events = late_events(side.worker);

		return std::any_of(events.begin(), events.end(), [](const rte_rdma_event &event) {
			return event.type == RTE_RDMA_EVENT_QP_CLOSED;
		});
	}
};
RUN_ON_TARGETS(Close);

TEST_P(Close, DeliversWhatWasPostedAndThenDisconnects)
{
	const Buffer &source = buffer(lighter(MIB)).fill(1);
	const Buffer &sink = buffer(source.size());
	const Pair pair = join({make_qp(a, {.user = this}), make_qp(b)});

	post(pair.b, recv_wr(sink.at(), sink.size(), 0));
	post(pair.b, recv_wr(nullptr, 0, 1));
	post(pair.a, send_wr(source.at(), source.size(), 0));
	post(pair.a, unsignalled(send_wr(nullptr, 0)));
	post(pair.a, recv_wr(nullptr, 0, 1));
	ASSERT_EQ(rte_rdma_qp_close(pair.a, -1), 0);

	const Ending ending = await_closed(a);

	EXPECT_EQ(std::make_tuple(ending.event.object, ending.event.user, ending.event.status),
		  std::make_tuple(static_cast<void *>(pair.a), static_cast<void *>(this), 0));
	EXPECT_EQ(ending.other_events, std::vector<uint32_t>{RTE_RDMA_EVENT_DISCONNECTED});
	ASSERT_EQ(ending.completions.size(), 2U);
	EXPECT_TRUE(in_order({ending.completions[0]}, RTE_RDMA_SUCCESS, 0));
	EXPECT_TRUE(in_order({ending.completions[1]}, RTE_RDMA_FLUSHED, 1));
	EXPECT_TRUE(in_order(next_completions(b.cq, 2), RTE_RDMA_SUCCESS));
	EXPECT_TRUE(sink.holds(1));
	EXPECT_EQ(next_event(b.worker, RTE_RDMA_EVENT_DISCONNECTED).status, 0);
}

TEST_P(Close, SendsTheAnswersThatItOwesBeforeItDisconnects)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_POLL_DRIVEN | RTE_RDMA_CAPA_RATE_LIMIT);

	const rte_rdma_qp_attr slow = {.state = RTE_RDMA_QP_RTS,
				       .mask = RTE_RDMA_QP_ATTR_RATE_LIMIT,
				       .rate_limit_kbps = 4000};
	const Buffer &source = buffer(32 * KIB).fill(1);
	const Buffer &sink = buffer(source.size());
	const Pair pair = join_new();

	/* The send's ACK has to wait behind the read's responses. */
	MUST(rte_rdma_qp_modify(pair.b, &slow));
	post(pair.b, recv_wr(nullptr, 0));
	post(pair.a, read_wr(sink.at(), sink.size(), remote(expose(b.pd, source)), 0));
	post(pair.a, send_wr(nullptr, 0, 1));
	next_completion(b.cq);
	MUST(rte_rdma_qp_close(pair.b, LONG_MS));
	await_closed(b);
	MUST(rte_rdma_qp_destroy(pair.b));
	EXPECT_TRUE(in_order(next_completions(a.cq, 2), RTE_RDMA_SUCCESS));
	EXPECT_TRUE(sink.holds(1));
}

TEST_P(Close, EndsOnlyOnceBothCqsHaveGivenUpItsLastCompletion)
{
	constexpr uint32_t NB_REQUESTS = 5;

	for (const bool sends_go_last : {false, true}) {
		rte_rdma_cq *first = make_cq(a, 2), *last = make_cq(a, 2);
		rte_rdma_qp *qp = make_qp(a, {.send_cq = sends_go_last ? last : first,
					      .recv_cq = sends_go_last ? first : last});

		establish({qp, make_qp(b)});
		for (uint32_t i = 0; i < NB_REQUESTS; i++) {
			post(qp, send_wr(nullptr, 0, i));
			post(qp, recv_wr(nullptr, 0, i));
		}
		MUST(rte_rdma_qp_close(qp, 0));
		EXPECT_TRUE(in_order(next_completions(first, NB_REQUESTS), RTE_RDMA_FLUSHED));
		EXPECT_TRUE(in_order(next_completions(last, NB_REQUESTS - 1), RTE_RDMA_FLUSHED));
		EXPECT_FALSE(is_closed_by_now(a));
		next_completion(last);
		EXPECT_EQ(await_closed(a).event.object, qp);
	}
}

TEST_P(Close, WaitsForRequestsThatArePostedLateButNotForOtherQps)
{
	rte_rdma_qp *qp = make_pair().a, *other = make_pair().a;

	MUST(rte_rdma_qp_close(qp, 0));
	settle();
	post(qp, unsignalled(send_wr(nullptr, 0)));
	EXPECT_FALSE(is_closed_by_now(a));
	EXPECT_TRUE(in_order(next_completions(a.cq, 1), RTE_RDMA_FLUSHED));
	post(qp, recv_wr(nullptr, 0));
	EXPECT_FALSE(is_closed_by_now(a));
	post(other, recv_wr(nullptr, 0));
	MUST(move_to(other, RTE_RDMA_QP_ERR));
	EXPECT_EQ(next_completion(a.cq).qp_num, rte_rdma_qp_num(qp));
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_QP_CLOSED, qp));
	EXPECT_EQ(take_completions(a.cq).size(), 1U);
}

TEST_P(Close, WaitsForMessagesThatTookReceivesOfAnSrq)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_SRQ);

	constexpr uint32_t NB_MESSAGES = 4;
	rte_rdma_srq *srq = MUST(rte_rdma_srq_create(b.worker, nullptr));
	const Pair pair = join({make_qp(a), make_qp(b, {.srq = srq})});

	for (uint32_t i = 0; i <= NB_MESSAGES; i++) {
		const rte_rdma_recv_wr wr = recv_wr(nullptr, 0, i);

		ASSERT_EQ(rte_rdma_srq_queue(srq, &wr, 1), 1);
	}
	rte_rdma_srq_submit(srq);
	for (uint32_t i = 0; i < NB_MESSAGES; i++)
		ASSERT_EQ(perform(pair.a, a.cq, send_wr(nullptr, 0)), RTE_RDMA_SUCCESS);
	MUST(rte_rdma_qp_close(pair.b, 0));
	EXPECT_FALSE(is_closed_by_now(b));

	const Ending ending = await_closed(b);

	EXPECT_EQ(ending.completions.size(), NB_MESSAGES);
	EXPECT_TRUE(in_order(ending.completions, RTE_RDMA_SUCCESS));
	MUST(rte_rdma_qp_destroy(pair.b));
	EXPECT_TRUE(late_completions(b.cq).empty());
}

TEST_P(Close, WakesASleeperWhenItsTimeIsUpWhichALaterCallCanOnlyShorten)
{
	rte_rdma_qp_attr slow_refusals = patient();

	slow_refusals.mask |= RTE_RDMA_QP_ATTR_RNR_DELAY;
	slow_refusals.rnr_delay_us = 100000;

	rte_rdma_qp *qp = make_pair({}, slow_refusals).a;
	const Lent peer(b.worker, Lent::SLEEPS);
	const Clock::time_point start = Clock::now();
	rte_rdma_completion done{};

	post(qp, send_wr(nullptr, 0));
	for (const int timeout_ms : {-1, 30, -1})
		MUST(rte_rdma_qp_close(qp, timeout_ms));
	ASSERT_EQ(rte_rdma_cq_wait(a.cq, &done, 1, LONG_MS), 1);
	EXPECT_GE(Clock::now() - start, 29ms);
	EXPECT_EQ(done.status, RTE_RDMA_FLUSHED);
	ASSERT_EQ(rte_rdma_cq_wait(a.cq, &done, 1, LONG_MS), 0);
	EXPECT_LT(Clock::now() - start, std::chrono::milliseconds(LONG_MS));
	EXPECT_TRUE(reports(a, RTE_RDMA_EVENT_QP_CLOSED, qp));
	EXPECT_TRUE(late_events(a.worker).empty());
}

TEST_P(Close, LeavesNothingForTheNextConnectionOfAResetQp)
{
	const Pair pair = {make_qp(a), make_qp(b)};

	for (int round = 0; round < 3; round++) {
		ASSERT_TRUE(carries_both_ways(join(pair)));
		for (rte_rdma_qp *qp : {pair.a, pair.b}) {
			post(qp, recv_wr(nullptr, 0));
			MUST(rte_rdma_qp_close(qp, LONG_MS));
		}
		for (const Side &side : {a, b}) {
			const Ending ending = await_closed(side);

			EXPECT_EQ(ending.completions.size(), 1U);
			MUST(move_to(static_cast<rte_rdma_qp *>(ending.event.object),
				     RTE_RDMA_QP_RESET));
			EXPECT_TRUE(take_completions(side.cq).empty());
		}
	}
}

TEST_P(Close, LetsAConnectEndFirst)
{
	listen();

	rte_rdma_qp *caller = call(to_listener());

	MUST(rte_rdma_qp_close(caller, 0));
	EXPECT_FALSE(is_closed_by_now(a));
	MUST(rte_rdma_reject(next_request(b), nullptr, 0));
	EXPECT_EQ(await_closed(a).other_events,
		  std::vector<uint32_t>{RTE_RDMA_EVENT_CONNECT_FAILED});
}

TEST_P(Close, EndsOnceForEachOfManyQpsInAnyState)
{
	std::map<void *, uint32_t> nb_endings;
	std::vector<rte_rdma_qp *> qps;

	for (int i = 0; i < 6; i++) {
		for (const rte_rdma_qp_state state :
		     {RTE_RDMA_QP_RESET, RTE_RDMA_QP_INIT, RTE_RDMA_QP_ERR}) {
			qps.push_back(make_qp(a));
			MUST(move_to(qps.back(), state));
		}
		qps.push_back(make_pair().a);
		post(qps.back(), recv_wr(nullptr, 0));
	}
	if (capable(RTE_RDMA_CAPA_UD))
		qps.push_back(make_ud(a));
	{
		const Lent lent(a.worker, Lent::POLLS);

		for (rte_rdma_qp *qp : qps)
			MUST(rte_rdma_qp_close(qp, LONG_MS));
	}
	for (size_t i = 0; i < qps.size(); i++)
		nb_endings[await_closed(a).event.object]++;
	for (rte_rdma_qp *qp : qps) {
		EXPECT_EQ(nb_endings[qp], 1U);
		EXPECT_EQ(query(qp).state, RTE_RDMA_QP_ERR);
	}
	EXPECT_TRUE(late_events(a.worker).empty());
	EXPECT_EQ(rte_rdma_qp_close(nullptr, 0), -EINVAL);
}

TEST_P(Close, IsGivenUpByAResetOrDestruction)
{
	for (const bool is_stuck : {false, true}) {
		const Pair reset = make_pair(), destroyed = make_pair();

		for (rte_rdma_qp *qp : {reset.a, destroyed.a}) {
			if (is_stuck)
				post(qp, send_wr(nullptr, 0));
			MUST(rte_rdma_qp_close(qp, -1));
		}
		settle();
		MUST(move_to(reset.a, RTE_RDMA_QP_RESET));
		MUST(rte_rdma_qp_destroy(destroyed.a));
		take_completions(a.cq);

		const Pair again = establish({reset.a, make_qp(b)});

		EXPECT_TRUE(late_events(a.worker).empty());
		EXPECT_TRUE(carries(again, a.cq, b.cq));
	}
}

} // namespace rdma_test
