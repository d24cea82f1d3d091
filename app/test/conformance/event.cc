/* SPDX-License-Identifier: BSD-3-Clause */

/* The queue of events: none is lost, repeats merge, and none outlives its object. */

#include <atomic>
#include <set>

#include <rte_ethdev.h>

#include "connect.h"

namespace rdma_test {

class Event : public TargetTest {
protected:
	/* A write with a bad key, which ends the QPs at both ends. */
	Pair failed_pair(const rte_rdma_qp_conf &conf = {})
	{
		const Pair pair = make_pair(conf);

		EXPECT_EQ(perform(pair.a, a.cq, write_wr(buffer(8).at(), 8, {8, 0x100})),
			  RTE_RDMA_REMOTE_ACCESS_ERROR);
		return pair;
	}

	/* The responder if it raises an event, or else the requester. */
	const Side &teller() const
	{
		return capable(RTE_RDMA_CAPA_RESPONDER_EVENTS) ? b : a;
	}

	/* A QP of teller() that has failed. */
	rte_rdma_qp *failed_qp(const rte_rdma_qp_conf &conf = {})
	{
		const Pair pair = failed_pair(conf);
		rte_rdma_qp *qp = &teller() == &b ? pair.b : pair.a;

		if (!capable(RTE_RDMA_CAPA_POLL_DRIVEN))
			poll_until([qp] { return query(qp).state == RTE_RDMA_QP_ERR; },
				   "the failure");
		return qp;
	}
};
RUN_ON_TARGETS(Event);

TEST_P(Event, QpThatFailsByItselfSaysWhy)
{
	const Pair pair = failed_pair({.user = this});

	for (const auto &[worker, qp] :
	     {std::pair{a.worker, pair.a}, std::pair{b.worker, pair.b}}) {
		if (qp == pair.b && !capable(RTE_RDMA_CAPA_RESPONDER_EVENTS))
			continue;

		const rte_rdma_event event = next_event(worker);

		EXPECT_EQ(event.type, RTE_RDMA_EVENT_QP_FATAL);
		EXPECT_EQ(event.status, RTE_RDMA_REMOTE_ACCESS_ERROR);
		EXPECT_EQ(event.object, qp);
		EXPECT_EQ(event.user, this);
		EXPECT_EQ(event.reserved, 0U);
		EXPECT_EQ(query(qp).state, RTE_RDMA_QP_ERR);
		EXPECT_TRUE(late_events(worker).empty());
	}
}

TEST_P(Event, QpThatIsMovedToErrorRaisesNone)
{
	const Pair pair = make_pair();

	post(pair.a, recv_wr(nullptr, 0));
	MUST(move_to(pair.a, RTE_RDMA_QP_ERR));
	MUST(rte_rdma_qp_drain(pair.b, 0));
	EXPECT_TRUE(late_events(a.worker).empty());
	EXPECT_TRUE(late_events(b.worker).empty());
}

TEST_P(Event, NoneIsLostHoweverManyArePending)
{
	std::set<void *> failed;
	rte_rdma_event events[8] = {};

	for (uint32_t i = 0; i < lighter(1200); i++)
		failed.insert(failed_qp({.send_depth = 1, .recv_depth = 1}));
	settle();
	EXPECT_EQ(rte_rdma_event_poll(teller().worker, events, 0), 0);
	for (uint16_t count; (count = rte_rdma_event_poll(teller().worker, events, 7)) != 0;) {
		for (uint16_t i = 0; i < count; i++)
			ASSERT_EQ(failed.erase(events[i].object), 1U);
	}
	EXPECT_EQ(events[7].object, nullptr);
	EXPECT_TRUE(failed.empty());
}

TEST_P(Event, RepeatsMergeWhilePending)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CQ_NOTIFY);

	const Pair pair = make_pair();

	for (int i = 0; i < 3; i++) {
		MUST(rte_rdma_cq_arm(b.cq, 0));
		ASSERT_TRUE(carries(pair, a.cq, b.cq));
	}
	EXPECT_EQ(late_events(b.worker).size(), 1U);
}

TEST_P(Event, DestructionAndResetWithdrawOnlyThatQps)
{
	rte_rdma_qp *destroyed = failed_qp();
	rte_rdma_qp *kept = failed_qp();
	rte_rdma_qp *reset = failed_qp();

	settle();
	MUST(rte_rdma_qp_destroy(destroyed));
	MUST(move_to(reset, RTE_RDMA_QP_RESET));

	const std::vector<rte_rdma_event> events = late_events(teller().worker);

	ASSERT_EQ(events.size(), 1U);
	EXPECT_EQ(events[0].object, kept);
}

TEST_P(Event, DestroyedCqLeavesNone)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CQ_NOTIFY);

	const Pair pair = make_pair();

	MUST(rte_rdma_cq_arm(b.cq, 0));
	ASSERT_TRUE(carries(pair, a.cq, b.cq));
	MUST(rte_rdma_qp_destroy(pair.b));
	MUST(rte_rdma_cq_destroy(b.cq));
	EXPECT_TRUE(late_events(b.worker).empty());
}

TEST_P(Event, LinkChangeTellsEveryWorker)
{
	SKIP_WITHOUT_LINK();

	const Side second = open_side(a.dev_id);
	const Pair pair = make_pair();

	for (const int up : {0, 1}) {
		MUST((up != 0 ? rte_eth_dev_set_link_up :
				rte_eth_dev_set_link_down)(link()->ports[0]));
		for (rte_rdma_worker *worker : {a.worker, second.worker})
			EXPECT_EQ(next_event(worker, RTE_RDMA_EVENT_LINK_CHANGE).status, up);
		MUST(rte_rdma_info_get(a.dev_id, &a.info));
		EXPECT_EQ(a.info.link_up, up);
	}
	EXPECT_TRUE(carries(pair, a.cq, b.cq));
}

/* The obvious loop, whose handler destroys what a second pending event names. */
class EventLoop : public ConnectionTest {
protected:
	/* Returns how many events it was handed. */
	unsigned int run(const std::function<void(const rte_rdma_event &)> &handle)
	{
		rte_rdma_event events[8];
		unsigned int nb_handed = 0;

		settle();
		for (uint16_t count; (count = rte_rdma_event_poll(b.worker, events, 8)) != 0;) {
			for (uint16_t i = 0; i < count; i++)
				if (nb_handed++ == 0)
					handle(events[i]);
		}
		return nb_handed;
	}

	/* b's QP fails, and then hears of a disconnect. */
	rte_rdma_qp *failed_and_disconnected()
	{
		listen();

		const Pair pair = join_new();

		perform(pair.b, b.cq, write_wr(buffer(8).at(), 8, {8, 0x100}));
		MUST(rte_rdma_disconnect(pair.a, 0));
		return pair.b;
	}
};
RUN_ON_TARGETS(EventLoop);

TEST_P(EventLoop, SeesBothEventsOfAQpThatItKeeps)
{
	failed_and_disconnected();
	EXPECT_EQ(run([](const rte_rdma_event &) {}), 2U);
}

TEST_P(EventLoop, MayDestroyAQpAtItsFirstEvent)
{
	rte_rdma_qp *qp = failed_and_disconnected();

	EXPECT_EQ(run([qp](const rte_rdma_event &) { MUST(rte_rdma_qp_destroy(qp)); }), 1U);
}

TEST_P(EventLoop, MayResetAQpAtItsFirstEvent)
{
	rte_rdma_qp *qp = failed_and_disconnected();

	EXPECT_EQ(run([qp](const rte_rdma_event &) { MUST(move_to(qp, RTE_RDMA_QP_RESET)); }), 1U);
}

TEST_P(EventLoop, MayDestroyAQpAndThenItsCq)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CQ_NOTIFY);

	MUST(rte_rdma_cq_arm(b.cq, 0));

	rte_rdma_qp *qp = failed_and_disconnected();
	const auto destroy_both = [&](const rte_rdma_event &) {
		MUST(rte_rdma_qp_destroy(qp));
		MUST(rte_rdma_cq_destroy(b.cq));
	};

	EXPECT_EQ(run(destroy_both), 1U);
}

TEST_P(EventLoop, MayDestroyAListenerAtItsFirstRequest)
{
	listen();
	call(to_listener());
	call(to_listener());
	poll_until([&] { return rte_rdma_worker_wait(b.worker, 0) == 0; }, "a request");
	EXPECT_EQ(
		run([this](const rte_rdma_event &) { MUST(rte_rdma_listener_destroy(listener)); }),
		1U);
}

TEST_P(EventLoop, MayDestroyAQpAtAnEventWithoutAnObject)
{
	rte_rdma_qp *qp = failed_and_disconnected();
	const auto destroy = [qp](const rte_rdma_event &event) {
		EXPECT_EQ(event.type, RTE_RDMA_EVENT_ASYNC_DONE);
		MUST(rte_rdma_qp_destroy(qp));
	};
	std::atomic<bool> answered{false};

	/* Calls run in order, so the first has its answer once another worker's has run. */
	MUST(rte_rdma_async_call(
		b.worker, [](void *) { return 0; }, nullptr));
	MUST(rte_rdma_async_call(
		open_side(b.dev_id).worker,
		[](void *flag) {
			*static_cast<std::atomic<bool> *>(flag) = true;
			return 0;
		},
		&answered));
	poll_until([&] { return answered.load(); }, "the calls");
	EXPECT_EQ(run(destroy), 1U);
}

} // namespace rdma_test
