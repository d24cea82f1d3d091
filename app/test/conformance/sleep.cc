/* SPDX-License-Identifier: BSD-3-Clause */

/* Workers that sleep, in the library's waits or in the application's epoll. */

#include <csignal>

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "shorthand.h"

namespace rdma_test {

static constexpr int PATIENCE_MS = std::chrono::milliseconds(PATIENCE).count();

class Sleep : public TargetTest {
protected:
	void SetUp() override
	{
		TargetTest::SetUp();
		epoll_fd_ = MUST(epoll_create1(0));
	}

	void TearDown() override
	{
		close(epoll_fd_);
		TargetTest::TearDown();
	}

	/* An application's event loop on the calling thread, until the worker has an event. */
	rte_rdma_event epoll_for_event(rte_rdma_worker *worker)
	{
		const Clock::time_point deadline = Clock::now() + PATIENCE;
		epoll_event ready = {.events = EPOLLIN};
		rte_rdma_event event{};

		epoll_ctl(epoll_fd_, EPOLL_CTL_ADD, MUST(rte_rdma_worker_fd(worker)), &ready);
		while (MUST(rte_rdma_worker_poll(worker)),
		       rte_rdma_event_poll(worker, &event, 1) == 0) {
			if (Clock::now() > deadline)
				fail("the event never came");
			if (rte_rdma_worker_sleep_prepare(worker) != 0)
				continue;
			nb_sleeps++;
			if (epoll_wait(epoll_fd_, &ready, 1, PATIENCE_MS) != 1)
				fail("the descriptor never became readable");
		}
		return event;
	}

	/* Run `body` on a thread that holds b's worker, and return once it does. */
	std::unique_ptr<Thread> start_on_b(const std::function<void()> &body)
	{
		let_go(b.worker);

		auto thread = std::make_unique<Thread>([this, body](const Thread &) {
			hold(b.worker);
			started_ = true;
			body();
		});

		poll_until([this] { return started_.load(); }, "the thread to start");
		return thread;
	}

	std::atomic<uint64_t> nb_sleeps{0};

private:
	int epoll_fd_ = -1;
	std::atomic<bool> started_{false};
};
RUN_ON_TARGETS(Sleep);

TEST_P(Sleep, WaitTimesOutOnAnIdleWorker)
{
	const Clock::time_point start = Clock::now();

	EXPECT_EQ(rte_rdma_worker_wait(a.worker, 0), -ETIMEDOUT);
	EXPECT_EQ(rte_rdma_worker_wait(a.worker, 20), -ETIMEDOUT);
	EXPECT_GE(Clock::now() - start, 19ms);
}

TEST_P(Sleep, PendingEventForbidsIt)
{
	MUST(rte_rdma_async_call(
		a.worker, [](void *) { return 0; }, nullptr));
	ASSERT_EQ(rte_rdma_worker_wait(a.worker, PATIENCE_MS), 0);
	EXPECT_EQ(rte_rdma_worker_wait(a.worker, -1), 0);
	EXPECT_EQ(rte_rdma_worker_sleep_prepare(a.worker), -EAGAIN);
	next_event(a.worker);
	poll_until([&] { return rte_rdma_worker_sleep_prepare(a.worker) == 0; }, "leave to sleep");
}

TEST_P(Sleep, RequestPostedJustBeforeIsStillSent)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CQ_NOTIFY);

	const Pair pair = make_pair({}, patient());
	const Buffer &sink = buffer(MIB);
	const Remote place = remote(expose(b.pd, sink));
	const Lent responder(b.worker, Lent::SLEEPS);

	MUST(rte_rdma_cq_arm(a.cq, 0));
	post(pair.a, write_wr(buffer(MIB).fill(1).at(), MIB, place));
	ASSERT_EQ(rte_rdma_worker_wait(a.worker, PATIENCE_MS), 0);
	EXPECT_EQ(take_completions(a.cq).size(), 1U);
	EXPECT_TRUE(sink.holds(1));
}

TEST_P(Sleep, CqWaitTimesOutAndLeavesNoEventBehind)
{
	const Pair pair = make_pair();
	const Clock::time_point start = Clock::now();
	rte_rdma_completion done{};

	EXPECT_EQ(rte_rdma_cq_wait(a.cq, &done, 1, 0), -ETIMEDOUT);
	EXPECT_EQ(rte_rdma_cq_wait(a.cq, &done, 1, 20), -ETIMEDOUT);
	EXPECT_GE(Clock::now() - start, 19ms);
	ASSERT_TRUE(carries(pair, a.cq, b.cq));
	EXPECT_TRUE(late_events(a.worker).empty());
}

TEST_P(Sleep, CqWaitGivesCompletionsAheadOfAnEvent)
{
	rte_rdma_qp *qp = make_pair().a;
	std::vector<rte_rdma_completion> done(2);

	MUST(rte_rdma_async_call(
		a.worker, [](void *) { return 0; }, nullptr));
	ASSERT_EQ(rte_rdma_cq_wait(a.cq, done.data(), 2, PATIENCE_MS), 0);
	for (uint64_t user = 0; user < 3; user++)
		post(qp, recv_wr(nullptr, 0, user));
	MUST(move_to(qp, RTE_RDMA_QP_ERR));
	ASSERT_EQ(rte_rdma_cq_wait(a.cq, done.data(), 2, 0), 2);
	EXPECT_TRUE(in_order(done, RTE_RDMA_FLUSHED));
	ASSERT_EQ(rte_rdma_cq_wait(a.cq, done.data(), 2, -1), 1);
	EXPECT_EQ(done[0].user, 2U);
	EXPECT_EQ(rte_rdma_cq_wait(a.cq, done.data(), 2, -1), 0);
	EXPECT_EQ(next_event(a.worker).type, RTE_RDMA_EVENT_ASYNC_DONE);
	EXPECT_EQ(rte_rdma_cq_wait(a.cq, done.data(), 2, 0), -ETIMEDOUT);
}

TEST_P(Sleep, CqWaitMissesNoMessageWhileBothEndsSleep)
{
	const uint32_t nb_rounds = lighter(100, 10);
	const Pair pair = make_pair({}, patient());
	const auto play = [&](rte_rdma_qp *qp, rte_rdma_cq *cq, bool starts) {
		const auto await = [&](const auto &wr, uint64_t round) {
			rte_rdma_completion done{};

			post(qp, wr);
			if (rte_rdma_cq_wait(cq, &done, 1, PATIENCE_MS) != 1 ||
			    !in_order({done}, RTE_RDMA_SUCCESS, round))
				fail("no completion in round " + std::to_string(round));
		};

		for (uint64_t round = 0; round < nb_rounds; round++) {
			if (round % 2 == starts)
				await(recv_wr(nullptr, 0, round), round);
			else
				await(send_wr(nullptr, 0, round), round);
		}
	};
	const Clock::time_point start = Clock::now();
	std::atomic<bool> is_over{false};
	const auto other = start_on_b([&] {
		play(pair.b, b.cq, false);
		while (!is_over && Clock::now() - start < PATIENCE)
			rte_rdma_worker_wait(b.worker, 1);
	});

	play(pair.a, a.cq, true);
	is_over = true;
	EXPECT_LT(Clock::now() - start, PATIENCE) << "only its timeout ended a sleep";
}

TEST_P(Sleep, CqWaitRefusesNoRoomAndOtherThreads)
{
	rte_rdma_completion done{};

	EXPECT_EQ(rte_rdma_cq_wait(nullptr, &done, 1, 0), -EINVAL);
	EXPECT_EQ(rte_rdma_cq_wait(a.cq, nullptr, 1, 0), -EINVAL);
	EXPECT_EQ(rte_rdma_cq_wait(a.cq, &done, 0, 0), -EINVAL);

	const Lent lent(a.worker, Lent::SLEEPS);

	EXPECT_EQ(rte_rdma_cq_wait(a.cq, &done, 1, 0), -EPERM);
}

TEST_P(Sleep, EpollWakesForEachMessage)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CQ_NOTIFY);

	constexpr uint64_t NB_MESSAGES = 10;
	const Pair pair = make_pair({}, patient());
	std::atomic<uint64_t> nb_armed{0};
	const auto receiver = start_on_b([&] {
		for (uint64_t i = 0; i < NB_MESSAGES; i++) {
			post(pair.b, recv_wr(nullptr, 0, i));
			MUST(rte_rdma_cq_arm(b.cq, 0));
			nb_sleeps = 0;
			nb_armed++;
			EXPECT_EQ(epoll_for_event(b.worker).type, RTE_RDMA_EVENT_CQ_NOTIFY);
			EXPECT_TRUE(in_order(next_completions(b.cq, 1), RTE_RDMA_SUCCESS, i));
		}
		settle();
	});

	for (uint64_t i = 0; i < NB_MESSAGES; i++) {
		poll_until([&] { return nb_armed > i && nb_sleeps > 0; }, "the receiver to sleep");
		ASSERT_EQ(perform(pair.a, a.cq, send_wr(nullptr, 0)), RTE_RDMA_SUCCESS);
	}
}

TEST_P(Sleep, EpollWakesForTimeoutsAndControlCalls)
{
	const Pair pair = make_pair({}, impatient());

	MUST(move_to(pair.a, RTE_RDMA_QP_ERR));

	const auto sleeper = start_on_b([&] {
		post(pair.b, send_wr(nullptr, 0));
		EXPECT_EQ(epoll_for_event(b.worker).status, RTE_RDMA_RETRY_EXCEEDED);
		EXPECT_EQ(epoll_for_event(b.worker).type, RTE_RDMA_EVENT_ASYNC_DONE);
	});

	poll_until([&] { return query(pair.b).state == RTE_RDMA_QP_ERR; },
		   "the retries to run out");
	settle();
	MUST(rte_rdma_async_call(
		b.worker, [](void *) { return 0; }, nullptr));
}

TEST_P(Sleep, IdleWorkerSeldomWakes)
{
	constexpr std::chrono::milliseconds IDLE = 150ms;
	const Pair pair = make_pair();
	pollfd readable = {.fd = rte_rdma_worker_fd(a.worker), .events = POLLIN};
	int nb_wakes = 0;

	ASSERT_TRUE(carries(pair, a.cq, b.cq));
	for (const Clock::time_point end = Clock::now() + IDLE; Clock::now() < end; nb_wakes++) {
		MUST(rte_rdma_worker_poll(a.worker));
		if (rte_rdma_worker_sleep_prepare(a.worker) == 0)
			poll(&readable, 1, IDLE.count());
	}
	/* A count, not a speed: load can only lower it. */
	EXPECT_LT(nb_wakes, 3 * IDLE.count());
}

TEST_P(Sleep, SignalInterruptsAWait)
{
	struct sigaction ignore = {};
	struct sigaction previous = {};
	std::atomic<pthread_t> sleeper_id{0};

	ignore.sa_handler = [](int) {};
	MUST(sigaction(SIGUSR1, &ignore, &previous));

	const auto sleeper = start_on_b([&] {
		sleeper_id = pthread_self();
		EXPECT_EQ(rte_rdma_worker_wait(b.worker, PATIENCE_MS), -EINTR);
	});

	wait_until([&] { return sleeper_id != 0; }, "the sleeper");
	/* One signal may come between two sleeps. */
	while (!sleeper->finished()) {
		pthread_kill(sleeper_id, SIGUSR1);
		std::this_thread::sleep_for(1ms);
	}
	sleeper->join();
	MUST(sigaction(SIGUSR1, &previous, nullptr));
}

} // namespace rdma_test
