/* SPDX-License-Identifier: BSD-3-Clause */

/* Many workers on one port: a frame on any queue reaches the worker that owns its QP. */

#include <algorithm>
#include <list>
#include <random>
#include <set>

#include "crowd.h"
#include "dozing.h"

namespace rdma_test {

/* By the number of queues. There are three workers. */
class Workers : public Crowd, public testing::WithParamInterface<uint16_t> {
protected:
	void open_three(const mock_conf &conf = {})
	{
		open_queues(GetParam(), conf);
		join();
		join();
	}
};
INSTANTIATE_TEST_SUITE_P(, Workers, testing::Values(1, 2, 3, 4), testing::PrintToStringParamName());

TEST_P(Workers, GetTheirFramesFromEveryQueue)
{
	open_three();
	for (Member &member : members) {
		for (uint16_t queue = 0; queue < nb_queues; queue++) {
			const uint32_t index = member.nb_messages++;
			const Frame frame = carrying({member.peer, us}, message(member.qp, index));

			ASSERT_TRUE(delivers(member.side, member.qp, index,
					     [&] { peer->send(frame, queue); }));
			ASSERT_EQ(peer->next().to.mac, member.peer.mac);
		}
	}
	EXPECT_GE(counter("rx_forwarded"), 2U * nb_queues);
	EXPECT_EQ(counter("rx_packets"), 3 * nb_queues + peer->nb_answers);
}

TEST_P(Workers, SendOnQueuesOfTheirOwnWhileThereAreEnough)
{
	std::set<uint16_t> used;

	open_three();
	for (Member &member : members) {
		ASSERT_TRUE(serves_a_read(member, 0));
		used.insert(peer->last_queue);
	}
	EXPECT_EQ(used.size(), std::min<size_t>(nb_queues, 3));
}

TEST_P(Workers, ServeThePortAlone)
{
	open_three();
	ASSERT_TRUE(all_serve_every_queue());
	for (const Member &member : members)
		let_go(member.side.worker);
	for (Member &member : members) {
		hold(member.side.worker);
		EXPECT_TRUE(serves_every_queue(member));
		let_go(member.side.worker);
	}
}

TEST_P(Workers, ComeAndGo)
{
	std::minstd_rand random(GetParam());

	open_three();
	for (int round = 0; round < 20; round++) {
		if (members.size() > 1 && (members.size() == 6 || random() % 2 == 0))
			destroy(std::next(members.begin(), random() % members.size()));
		else
			join();
		ASSERT_TRUE(all_serve_every_queue()) << round;
	}
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
}

TEST_P(Workers, KeepAQpsFramesInOrderAsQueuesChangeHands)
{
	constexpr uint32_t NB_MESSAGES = 900;
	std::minstd_rand random(GetParam());

	open_three();
	for (uint16_t queue = 0; queue < nb_queues; queue++) {
		const Side &on = std::next(members.begin(), queue % 3)->side;
		rte_rdma_qp *qp = connect(on, fixed_path_to(them),
					  {.type = RTE_RDMA_QP_UC, .recv_depth = NB_MESSAGES});
		const Buffer &sink = buffer(message_data(0).size());
		const uint64_t nb_before = counter("rx_packets");

		for (uint32_t i = 0; i < NB_MESSAGES; i++) {
			post(qp, recv_wr(sink.at(), sink.size(), i));
			peer->send(incoming(message(qp, i, RTE_RDMA_QP_UC)),
				   (queue + 1) % nb_queues);
		}
		while (counter("rx_packets") < nb_before + NB_MESSAGES) {
			rte_rdma_worker *worker =
				std::next(members.begin(), random() % 3)->side.worker;

			if (random() % 2 == 0) {
				MUST(rte_rdma_worker_poll(worker));
			} else {
				let_go(worker);
				hold(worker);
			}
		}
		ASSERT_TRUE(in_order(next_completions(on.cq, NB_MESSAGES), RTE_RDMA_SUCCESS));
		ASSERT_EQ(counter("uc_lost_packets"), 0U);
	}
}

TEST_P(Workers, ServeFromThreadsThatPollOrSleep)
{
	for (const bool interrupts : {false, true}) {
		open_three({.rx_interrupts = interrupts});
		for (unsigned int sleepers : {0b000, 0b111, 0b001, 0b110}) {
			std::list<Lent> loans;

			for (const Member &member : members) {
				loans.emplace_back(member.side.worker,
						   sleepers % 2 == 1 ? Lent::SLEEPS : Lent::POLLS);
				sleepers /= 2;
			}
			for (int round = 0; round < 5; round++)
				ASSERT_TRUE(all_serve_every_queue());
		}
		EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
		dismantle();
		members.clear();
		readable.reset();
	}
}

/* Poll, sleep and let go of a worker, in turns of random lengths. */
static void
fidget(rte_rdma_worker *worker, unsigned int seed, const Thread &self)
{
	std::minstd_rand random(seed);

	while (!self.stopping()) {
		hold(worker);
		for (unsigned int polls = random() % 50; polls > 0; polls--)
			poll_held();
		if (random() % 2 == 0)
			rte_rdma_worker_wait(worker, 1);
		let_go(worker);
		std::this_thread::sleep_for(std::chrono::microseconds(random() % 100));
	}
}

TEST_P(Workers, LoseNothingWhileThreadsComeGoAndSleep)
{
	std::list<Thread> threads;

	open_three({.rx_interrupts = true});
	for (const Member &member : members) {
		let_go(member.side.worker);
		threads.emplace_back([&member, seed = threads.size() + 1](const Thread &self) {
			fidget(member.side.worker, seed, self);
		});
	}
	threads.emplace_back([this](const Thread &self) {
		while (!self.stopping()) {
			rte_rdma_worker *worker =
				MUST(rte_rdma_worker_create(side.dev_id, nullptr));

			hold(worker);
			poll_held();
			rte_rdma_worker_wait(worker, 1);
			forget(worker);
			MUST(rte_rdma_worker_destroy(worker));
		}
	});
	for (int round = 0; round < 100 / nb_queues; round++)
		ASSERT_TRUE(all_serve_every_queue());
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
}

TEST_F(Crowd, KeepsFramesForAWorkerThatIsNotPolled)
{
	open_queues(1);

	Member &absent = join();
	const Buffer &sink = buffer(100);

	post(absent.qp, recv_wr(sink.at(), sink.size()));
	let_go(absent.side.worker);
	peer->send(carrying({absent.peer, us}, message(absent.qp)));
	EXPECT_TRUE(is_quiet());
	hold(absent.side.worker);
	EXPECT_EQ(next_completion(absent.side.cq).status, RTE_RDMA_SUCCESS);
}

TEST_F(Crowd, GoesOnWhenAWorkerThatIsNotPolledOverflows)
{
	constexpr uint32_t NB_FRAMES = 1500;

	open_queues(1);

	Member &absent = join();
	const Bytes frame = encode(carrying({absent.peer, us}, message(absent.qp)));

	let_go(absent.side.worker);
	for (uint32_t i = 0; i < NB_FRAMES; i++)
		peer->send(frame);
	await_counter("rx_packets", NB_FRAMES);
	EXPECT_GT(counter("drop_worker_full"), 0U);
	EXPECT_EQ(counter("drop_worker_full") + counter("rx_forwarded"), NB_FRAMES);
	EXPECT_TRUE(serves_every_queue(members.front()));
}

TEST_F(Crowd, HasMbufsLeftForTheLastOfAllWorkers)
{
	make_mock();
	open("mbufs=512");

	for (uint32_t i = 1; i < side.info.max_workers; i++) {
		rte_rdma_qp *qp =
			connect(open_side(side.dev_id, {.max_conns = 1}), fixed_path_to(them));

		for (uint32_t psn = OUR_PSN; psn < OUR_PSN + 2; psn++) {
			send_empty(qp);
			ASSERT_EQ(peer->next_packet().psn, psn);
		}
	}
}

TEST_F(Crowd, HasNoMbufsWithASleeper)
{
	open_queues(1);
	ASSERT_TRUE(serves_every_queue(members.front()));
	peer->late();
	put_to_sleep(side.worker);
	EXPECT_EQ(rte_mempool_in_use_count(mock->pool), 0U);
}

} // namespace rdma_test
