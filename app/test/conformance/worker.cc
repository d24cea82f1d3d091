/* SPDX-License-Identifier: BSD-3-Clause */

/* Making workers, and who holds them. */

#include <rte_lcore.h>
#include <rte_malloc.h>

#include "shorthand.h"

namespace rdma_test {

TARGET_SUITE(Worker);

TEST_P(Worker, HasOneHolderAtATime)
{
	rte_rdma_worker *worker = MUST(rte_rdma_worker_create(a.dev_id, nullptr));

	EXPECT_EQ(rte_rdma_worker_poll(worker), -EPERM);
	EXPECT_EQ(rte_rdma_worker_release(worker), -EPERM);
	hold(worker);
	EXPECT_EQ(rte_rdma_worker_acquire(worker), -EALREADY);

	const Lent lent(worker);

	EXPECT_EQ(rte_rdma_worker_acquire(worker), -EBUSY);
	EXPECT_EQ(rte_rdma_worker_release(worker), -EPERM);
	EXPECT_EQ(rte_rdma_worker_poll(worker), -EPERM);
	EXPECT_EQ(rte_rdma_worker_sleep_prepare(worker), -EPERM);
	EXPECT_EQ(rte_rdma_worker_wait(worker, 0), -EPERM);
	EXPECT_EQ(rte_rdma_worker_destroy(worker), -EBUSY);
}

TEST_P(Worker, ThreadsThatCompeteForItNeverOverlap)
{
	constexpr int NB_TURNS = 2000;
	std::atomic<int> nb_holders{0};
	std::atomic<int> nb_overlaps{0};
	const auto compete = [&](const Thread &) {
		for (int turn = 0; turn < NB_TURNS; turn++) {
			wait_until([&] { return rte_rdma_worker_acquire(a.worker) == 0; },
				   "a turn");
			nb_overlaps += nb_holders++;
			MUST(rte_rdma_worker_poll(a.worker));
			nb_holders--;
			MUST(rte_rdma_worker_release(a.worker));
		}
	};

	let_go(a.worker);
	{
		const CapturedLog silenced;
		const Thread first(compete), second(compete), third(compete);
	}
	EXPECT_EQ(nb_overlaps, 0);
}

TEST_P(Worker, IsHandedToANonEalThreadAndBackWithRequestsInFlight)
{
	const Pair pair = make_pair({}, patient());
	const Buffer &source = buffer(MIB).fill(1);
	const Buffer &sink = buffer(MIB);
	const Remote place = remote(expose(b.pd, sink));

	post(pair.a, write_wr(source.at(), MIB, place, 0));
	poll_until_written(sink.at());
	let_go(a.worker);
	Thread([&](const Thread &) {
		EXPECT_EQ(rte_lcore_id(), LCORE_ID_ANY);
		hold(a.worker);
		EXPECT_TRUE(in_order(next_completions(a.cq, 1), RTE_RDMA_SUCCESS, 0));
		post(pair.a, write_wr(source.at(), MIB, place, 1));
		poll_held();
	}).join();
	hold(a.worker);
	EXPECT_TRUE(in_order(next_completions(a.cq, 1), RTE_RDMA_SUCCESS, 1));
	EXPECT_TRUE(sink.holds(1));
}

TEST_P(Worker, ServesMoreShortLivedThreadsThanThereAreLcores)
{
	const Pair pair = make_pair({}, patient());

	let_go(a.worker);
	let_go(b.worker);
	for (int i = 0; i < RTE_MAX_LCORE + 8 && !HasFailure(); i++) {
		Thread([&](const Thread &) {
			hold(a.worker);
			hold(b.worker);
			EXPECT_TRUE(carries(pair, a.cq, b.cq));
		}).join();
	}
}

TEST_P(Worker, HolderCheckRefusesOtherThreads)
{
	const Side checked = open_side(a.dev_id, {.flags = RTE_RDMA_WORKER_F_CHECK_HOLDER});
	const Pair pair = establish({make_qp(checked), make_qp(b)});
	rte_rdma_completion completion;

	post(pair.b, recv_wr(nullptr, 0));
	post(pair.a, send_wr(nullptr, 0, 7));
	next_completion(b.cq);
	settle();
	Thread([&](const Thread &) {
		CapturedLog log;

		EXPECT_EQ(try_post(pair.a, send_wr(nullptr, 0)), EPERM);
		EXPECT_EQ(try_post(pair.a, recv_wr(nullptr, 0)), EPERM);
		rte_errno = 0;
		EXPECT_EQ(rte_rdma_cq_poll(checked.cq, &completion, 1), 0);
		EXPECT_EQ(rte_errno, EPERM);
		EXPECT_NE(log.take(), "");
	}).join();
	EXPECT_EQ(next_completion(checked.cq).user, 7U);
	EXPECT_TRUE(carries(pair, checked.cq, b.cq));
	let_go(checked.worker);
	EXPECT_EQ(try_post(pair.a, send_wr(nullptr, 0)), EPERM);
}

TEST_P(Worker, HolderCheckCoversSharedReceiveQueues)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_SRQ);

	const Side checked = open_side(a.dev_id, {.flags = RTE_RDMA_WORKER_F_CHECK_HOLDER});
	rte_rdma_srq *srq = MUST(rte_rdma_srq_create(checked.worker, nullptr));
	const rte_rdma_recv_wr wr = recv_wr(nullptr, 0);

	EXPECT_EQ(rte_rdma_srq_queue(srq, &wr, 1), 1);
	let_go(checked.worker);
	rte_errno = 0;
	EXPECT_EQ(rte_rdma_srq_queue(srq, &wr, 1), 0);
	EXPECT_EQ(rte_errno, EPERM);
}

TEST_P(Worker, IsDestroyedOnlyWhenEmpty)
{
	EXPECT_EQ(rte_rdma_worker_destroy(a.worker), -EBUSY);
	MUST(rte_rdma_cq_destroy(a.cq));
	forget(a.worker);
	EXPECT_EQ(rte_rdma_worker_destroy(a.worker), 0);
	EXPECT_EQ(rte_rdma_worker_destroy(MUST(rte_rdma_worker_create(a.dev_id, nullptr))), 0);
	a = open_side(a.dev_id);
	EXPECT_TRUE(carries(make_pair(), a.cq, b.cq));
}

TEST_P(Worker, RefusesABadConfiguration)
{
	const rte_rdma_worker_conf bad[] = {
		{.flags = 1U << 31},
		{.flags = RTE_RDMA_WORKER_F_SOCKET, .socket_id = -2},
		{.flags = RTE_RDMA_WORKER_F_SOCKET, .socket_id = 200},
		{.reserved = 1},
	};

	for (const rte_rdma_worker_conf &conf : bad)
		EXPECT_EQ(ERRNO_OF(rte_rdma_worker_create(a.dev_id, &conf)), EINVAL) << &conf - bad;
}

TEST_P(Worker, KeepsItsQueuesOnTheChosenNode)
{
	const int socket_id = rte_socket_id_by_idx(rte_socket_count() - 1);
	const auto in_use_there = [socket_id] {
		rte_malloc_socket_stats heap{};

		MUST(rte_malloc_get_socket_stats(socket_id, &heap));
		return heap.heap_allocsz_bytes;
	};
	const Side placed =
		open_side(a.dev_id, {.flags = RTE_RDMA_WORKER_F_SOCKET, .socket_id = socket_id});
	const size_t there = in_use_there();
	const size_t elsewhere = heap_in_use() - there;

	make_cq(placed, 1024);
	EXPECT_GT(in_use_there(), there);
	EXPECT_EQ(heap_in_use() - in_use_there(), elsewhere);
}

TEST_P(Worker, IdleQpsGiveAPollNoWork)
{
	for (int i = 0; i < 100; i++)
		ASSERT_TRUE(carries(make_pair({.send_depth = 2, .recv_depth = 2}), a.cq, b.cq));
	/* On a busy machine, their last ACKs and timers can come at any later time. */
	poll_until(
		[] {
			int nb_idle_polls = 0;

			while (nb_idle_polls < 1000 && poll_held() == 0)
				nb_idle_polls++;
			return nb_idle_polls == 1000;
		},
		"1000 polls in a row with no work");
}

} // namespace rdma_test
