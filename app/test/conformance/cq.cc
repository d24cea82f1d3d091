/* SPDX-License-Identifier: BSD-3-Clause */

/* Completion queues: sharing, overrun, notification and timestamps. */

#include <map>

#include "shorthand.h"

namespace rdma_test {

class Cq : public TargetTest {
protected:
	/* A send from a, complete at both ends. Its receive completion stays in the CQ. */
	void deliver(Pair pair, uint16_t flags = 0)
	{
		post(pair.b, recv_wr(nullptr, 0));
		MUST(-perform(pair.a, a.cq, with_flags(send_wr(nullptr, 0), flags)));
	}

	void expect_overrun(const Side &side, void *user)
	{
		const rte_rdma_event event = next_event(side.worker);

		EXPECT_EQ(event.type, RTE_RDMA_EVENT_CQ_OVERRUN);
		EXPECT_EQ(event.object, side.cq);
		EXPECT_EQ(event.user, user);
	}
};
RUN_ON_TARGETS(Cq);

TEST_P(Cq, PollWritesNoMoreThanItsRoom)
{
	const Pair pair = make_pair();
	const Buffer &room = buffer(8 * sizeof(rte_rdma_completion));
	auto *completions = reinterpret_cast<rte_rdma_completion *>(room.at());

	for (int i = 0; i < 5; i++)
		deliver(pair);
	settle();
	EXPECT_EQ(rte_rdma_cq_poll(b.cq, completions, 0), 0);
	EXPECT_EQ(rte_rdma_cq_poll(b.cq, completions, 3), 3);
	EXPECT_TRUE(is_blank(completions + 3, sizeof(*completions)));
	EXPECT_EQ(rte_rdma_cq_poll(b.cq, completions, 8), 2);
	EXPECT_EQ(rte_rdma_cq_poll(b.cq, completions, 8), 0);
}

TEST_P(Cq, SharedByManyQpsItKeepsTheOrderOfEach)
{
	constexpr uint64_t NB_QPS = 50;
	constexpr uint64_t NB_EACH = 10;
	std::map<uint32_t, std::vector<rte_rdma_completion>> by_qp;
	const Buffer &source = buffer(5000);
	const Remote place = remote(expose(b.pd, buffer(source.size())));

	for (uint64_t i = 0; i < NB_QPS; i++) {
		rte_rdma_qp *qp = make_pair({.send_depth = NB_EACH, .recv_depth = 1}).a;

		for (uint64_t user = 0; user < NB_EACH; user++)
			post(qp, write_wr(source.at(), i * 100, place, user));
	}
	for (const rte_rdma_completion &completion : next_completions(a.cq, NB_QPS * NB_EACH))
		by_qp[completion.qp_num].push_back(completion);
	EXPECT_EQ(by_qp.size(), NB_QPS);
	for (const auto &[qp_num, completions] : by_qp)
		EXPECT_TRUE(in_order(completions, RTE_RDMA_SUCCESS)) << "QP " << qp_num;
}

TEST_P(Cq, HoldsAsManyAsItsDepthWithoutAnEvent)
{
	b.cq = make_cq(b, 5);

	const Pair pair = make_pair();

	for (int i = 0; i < 5; i++)
		deliver(pair);
	EXPECT_TRUE(late_events(b.worker).empty());
	EXPECT_EQ(take_completions(b.cq).size(), 5U);
}

TEST_P(Cq, FullSendCqRaisesAnEventAndLosesNothing)
{
	a.cq = make_cq(a, 4, this);

	const Pair pair = make_pair();

	for (uint64_t user = 0; user < 200; user++)
		post(pair.a, write_wr(nullptr, 0, {}, user));
	expect_overrun(a, this);
	/* Longer than a timeout: waiting for room must not count as a silent peer. */
	poll_for(80ms);
	EXPECT_TRUE(in_order(next_completions(a.cq, 200), RTE_RDMA_SUCCESS));
}

TEST_P(Cq, ResizingKeepsCompletionsAndLetsHeldWorkGoOn)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CQ_RESIZE);
	a.cq = make_cq(a, 4, this);

	const Pair pair = make_pair();

	for (uint64_t user = 0; user < 20; user++)
		post(pair.a, write_wr(nullptr, 0, {}, user));
	expect_overrun(a, this);
	for (const uint32_t depth : {0U, 3U, a.info.max_cq_depth + 1})
		EXPECT_EQ(rte_rdma_cq_resize(a.cq, depth), -EINVAL) << depth;
	ASSERT_EQ(rte_rdma_cq_resize(a.cq, 20), 0);

	const std::vector<rte_rdma_completion> all = late_completions(a.cq);

	EXPECT_EQ(all.size(), 20U);
	EXPECT_TRUE(in_order(all, RTE_RDMA_SUCCESS));
	ASSERT_EQ(rte_rdma_cq_resize(a.cq, 1), 0);
	for (uint64_t user = 0; user < 2; user++)
		post(pair.a, write_wr(nullptr, 0, {}, user));
	expect_overrun(a, this);
}

TEST_P(Cq, QueuedSendsAreCountedUntilTheyComplete)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_QP_STATS);

	const Pair pair = make_pair();
	rte_rdma_qp_stats stats;

	for (uint64_t user = 0; user < 3; user++)
		post(pair.a, send_wr(nullptr, 0));
	settle();
	MUST(rte_rdma_qp_stats_get(pair.a, &stats));
	EXPECT_EQ(stats.queued_sends, 3U);
	post(pair.b, recv_wr(nullptr, 0));
	next_completion(a.cq);
	MUST(rte_rdma_qp_stats_get(pair.a, &stats));
	EXPECT_EQ(stats.queued_sends, 2U);
}

TEST_P(Cq, FullReceiveCqRaisesAnEventAndLosesNothing)
{
	b.cq = make_cq(b, 4, this);

	const Pair pair = make_pair({}, path_mtu(256));
	const Buffer &source = buffer(40 * 600).fill(1);
	const Buffer &sink = buffer(source.size());

	for (uint64_t user = 0; user < 40; user++) {
		post(pair.b, recv_wr(sink.at(600 * user), 600, user));
		post(pair.a, send_wr(source.at(600 * user), 600, user));
	}
	expect_overrun(b, this);
	EXPECT_TRUE(in_order(next_completions(b.cq, 40), RTE_RDMA_SUCCESS));
	EXPECT_TRUE(in_order(next_completions(a.cq, 40), RTE_RDMA_SUCCESS));
	EXPECT_TRUE(sink.holds(1));
}

TEST_P(Cq, FullCqReportsAFailureOnceThereIsRoom)
{
	b.cq = make_cq(b, 1);

	const Pair pair = make_pair();

	deliver(pair);
	post(pair.b, recv_wr(nullptr, 0, 1));
	post(pair.a, send_wr(buffer(8).at(), 8));
	settle();
	EXPECT_TRUE(in_order(next_completions(b.cq, 1), RTE_RDMA_SUCCESS));

	const rte_rdma_completion failure = next_completion(b.cq);

	EXPECT_TRUE(blames(failure.status, RTE_RDMA_LOCAL_LENGTH_ERROR));
	EXPECT_EQ(failure.user, 1U);
}

TEST_P(Cq, ArmedItNotifiesOnceForTheNextCompletion)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CQ_NOTIFY);

	b.cq = make_cq(b, 0, this);

	const Pair pair = make_pair();

	EXPECT_EQ(rte_rdma_cq_arm(b.cq, 1U << 31), -EINVAL);
	deliver(pair);
	for (int round = 0; round < 3; round++) {
		MUST(rte_rdma_cq_arm(b.cq, 0));
		EXPECT_TRUE(late_events(b.worker).empty());
		deliver(pair);

		const rte_rdma_event event = next_event(b.worker);

		EXPECT_EQ(event.type, RTE_RDMA_EVENT_CQ_NOTIFY);
		EXPECT_EQ(event.object, b.cq);
		EXPECT_EQ(event.user, this);
		deliver(pair);
		EXPECT_TRUE(late_events(b.worker).empty());
	}
}

TEST_P(Cq, ArmedItNotifiesForSendsToo)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CQ_NOTIFY);

	MUST(rte_rdma_cq_arm(a.cq, 0));
	post(make_pair().a, write_wr(nullptr, 0, {}));
	EXPECT_EQ(next_event(a.worker).type, RTE_RDMA_EVENT_CQ_NOTIFY);
	EXPECT_EQ(take_completions(a.cq).size(), 1U);
}

TEST_P(Cq, ArmedForSolicitedItNotifiesForThoseAndForErrors)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CQ_NOTIFY);

	const Pair pair = make_pair();

	MUST(rte_rdma_cq_arm(a.cq, RTE_RDMA_ARM_F_SOLICITED));
	MUST(rte_rdma_cq_arm(b.cq, RTE_RDMA_ARM_F_SOLICITED));
	deliver(pair);
	EXPECT_TRUE(late_events(b.worker).empty());
	deliver(pair, RTE_RDMA_WR_F_SOLICITED);
	EXPECT_EQ(next_event(b.worker).type, RTE_RDMA_EVENT_CQ_NOTIFY);
	EXPECT_EQ(next_completion(b.cq).flags, 0);
	EXPECT_EQ(next_completion(b.cq).flags,
		  capable(RTE_RDMA_CAPA_SOLICITED_FLAG) ? RTE_RDMA_COMPLETION_F_SOLICITED : 0);
	EXPECT_TRUE(late_events(a.worker).empty());
	post(pair.a, recv_wr(nullptr, 0));
	MUST(move_to(pair.a, RTE_RDMA_QP_ERR));
	EXPECT_EQ(next_event(a.worker).type, RTE_RDMA_EVENT_CQ_NOTIFY);
}

TEST_P(Cq, ReceiveTimestampLiesBetweenPostAndPoll)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_TIMESTAMP);

	for (const uint32_t type : {RTE_RDMA_QP_RC, RTE_RDMA_QP_UC}) {
		if (type == RTE_RDMA_QP_UC && !capable(RTE_RDMA_CAPA_UC))
			continue;

		const Pair pair = make_pair({.type = type, .flags = RTE_RDMA_QP_F_TIMESTAMP});
		uint64_t before_ns = 0;
		uint64_t after_ns = 0;

		MUST(rte_rdma_clock_get(b.dev_id, &before_ns));
		deliver(pair);
		settle();
		MUST(rte_rdma_clock_get(b.dev_id, &after_ns));
		settle();

		const rte_rdma_completion completion = next_completion(b.cq);
		const bool may_have_gaps =
			type == RTE_RDMA_QP_UC && !capable(RTE_RDMA_CAPA_QP_STATS);

		EXPECT_EQ(completion.flags,
			  RTE_RDMA_COMPLETION_F_TIMESTAMP |
				  (may_have_gaps ? RTE_RDMA_COMPLETION_F_GAP : 0));
		EXPECT_GE(completion.timestamp_ns, before_ns);
		EXPECT_LE(completion.timestamp_ns, after_ns);
	}
}

TEST_P(Cq, TimestampClockCountsNanoseconds)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_TIMESTAMP);

	const Clock::time_point start = Clock::now();
	uint64_t before_ns = 0;
	uint64_t after_ns = 0;

	MUST(rte_rdma_clock_get(a.dev_id, &before_ns));
	std::this_thread::sleep_for(10ms);
	MUST(rte_rdma_clock_get(a.dev_id, &after_ns));

	const std::chrono::nanoseconds counted(after_ns - before_ns);

	EXPECT_GE(counted, 9ms);
	EXPECT_LE(counted, 1.1 * (Clock::now() - start));
}

} // namespace rdma_test
