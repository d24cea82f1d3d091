/* SPDX-License-Identifier: BSD-3-Clause */

/* A holder that stops polling, with no release and no sleep, harms only its own QPs. */

#include <random>

#include <rte_ethdev.h>
#include <rte_malloc.h>

#include "crowd.h"
#include "dozing.h"

namespace rdma_test {

/* Stops the first thread that comes, until it is opened. */
struct Trap {
	std::atomic<unsigned int> nb_come{0};
	std::atomic<bool> is_open{false};

	void pass()
	{
		if (nb_come++ != 0)
			return;
		for (const auto end = Clock::now() + PATIENCE; !is_open && Clock::now() < end;)
			std::this_thread::sleep_for(1ms);
	}
};

/* By the number of queues. The first worker has queue 0, and is the one that stops. */
class Absence : public Crowd, public testing::WithParamInterface<uint16_t> {
protected:
	void SetUp() override
	{
		Crowd::SetUp();
		open_queues(GetParam(), {.rx_interrupts = true, .writes_back_in_fours = true});
		absent = &members.front();
		other = &join();
		ASSERT_TRUE(all_serve_every_queue());
	}

	/* Its holder goes on where it has stopped. */
	void expect_return_with_no_loss()
	{
		MUST(rte_rdma_worker_poll(absent->side.worker));
		let_go(absent->side.worker);
		hold(absent->side.worker);
		EXPECT_TRUE(all_serve_every_queue());
		EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
	}

	Member *absent = nullptr;
	Member *other = nullptr;
};
INSTANTIATE_TEST_SUITE_P(, Absence, testing::Values(1, 2), testing::PrintToStringParamName());

TEST_P(Absence, LeavesThePortToAWorkerThatPolls)
{
	rte_rdma_qp *own = connect(absent->side, fixed_path_to(them), {.type = RTE_RDMA_QP_UC});
	const Buffer &sink = buffer(100);

	post(own, recv_wr(sink.at(), sink.size()));
	forget(absent->side.worker);
	peer->send(incoming(message(own, 0, RTE_RDMA_QP_UC)));
	EXPECT_TRUE(serves_every_queue(*other));
	EXPECT_GT(counter("absent_workers"), 0U);
	expect_return_with_no_loss();
	EXPECT_EQ(next_completion(absent->side.cq).status, RTE_RDMA_SUCCESS);
}

TEST_P(Absence, LeavesThePortToAWorkerThatSleeps)
{
	{
		const Lent sleeper(other->side.worker, Lent::SLEEPS);

		settle();
		forget(absent->side.worker);
		EXPECT_TRUE(serves_every_queue(*other));
	}
	expect_return_with_no_loss();
}

TEST_P(Absence, IsNoticedOfASleeperThatDoesNotWake)
{
	put_to_sleep(other->side.worker);
	put_to_sleep(absent->side.worker);
	forget(absent->side.worker);
	forget(other->side.worker);
	peer->send(echo_request(them, us, pattern(8, 1)));
	ASSERT_TRUE(is_woken(other->side.worker, PATIENCE));
	let_go(other->side.worker);
	hold(other->side.worker);
	EXPECT_TRUE(icmp_in(peer->next()));
	expect_return_with_no_loss();
}

TEST_P(Absence, IsNotSuspectedOfWorkersThatSleep)
{
	wait_until(
		[&] {
			put_to_sleep(other->side.worker);
			put_to_sleep(absent->side.worker);
			return !is_woken(other->side.worker);
		},
		"both to sleep");

	const uint64_t nb_absences = counter("absent_workers");

	std::this_thread::sleep_for(80ms);
	EXPECT_EQ(counter("absent_workers"), nb_absences);
}

TEST_P(Absence, LosesNoFrameThatAnotherWorkerSends)
{
	constexpr uint32_t NB_PACKETS = 2000;
	const Side sender = open_side(side.dev_id);
	rte_rdma_qp *qp = connect(sender, fixed_path_to(them),
				  {.type = RTE_RDMA_QP_UC, .send_depth = NB_PACKETS});

	settle();
	forget(absent->side.worker);
	for (uint32_t i = 0; i < NB_PACKETS; i++)
		send_empty(qp);
	for (uint32_t i = 0; i < NB_PACKETS; i++)
		ASSERT_EQ(peer->next_packet().psn, OUR_PSN + i);
	expect_return_with_no_loss();
}

TEST_P(Absence, NeverCostsAQueueThatItsDriverIsIn)
{
	Trap trap;
	const rte_eth_rxtx_callback *callback = MUST(rte_eth_add_rx_callback(
		mock->id, 0,
		[](uint16_t, uint16_t, rte_mbuf **, uint16_t count, uint16_t, void *arg) {
			static_cast<Trap *>(arg)->pass();
			return count;
		},
		&trap));

	{
		/* So that no other can be the first to come. */
		let_go(other->side.worker);

		const Lent stopped(absent->side.worker);

		wait_until([&] { return trap.nb_come != 0; }, "a burst");
		hold(other->side.worker);
		poll_for(250ms);
		EXPECT_EQ(trap.nb_come, 1U);
		trap.is_open = true;
		EXPECT_TRUE(all_serve_every_queue());
	}
	MUST(rte_eth_remove_rx_callback(mock->id, 0, callback));
	rte_free(const_cast<rte_eth_rxtx_callback *>(callback));
}

TEST_P(Absence, InTheMiddleOfAPollLeavesThePortToo)
{
	const Bytes bytes = encode(echo_request(them, us, pattern(8, 1)));
	const Buffer &room = buffer(bytes.size());
	rte_mbuf *frame = peer->to_mbuf({});
	Trap trap;
	rte_mbuf_ext_shared_info owner = {
		[](void *, void *arg) { static_cast<Trap *>(arg)->pass(); }, &trap, 1};

	rte_pktmbuf_attach_extbuf(frame, room.at(), RTE_BAD_IOVA, bytes.size(), &owner);
	std::copy(bytes.begin(), bytes.end(), rte_pktmbuf_append(frame, bytes.size()));
	let_go(other->side.worker);

	const Lent stopped(absent->side.worker);

	peer->send(frame);
	wait_until([&] { return trap.nb_come != 0; }, "the frame to be freed");
	hold(other->side.worker);
	EXPECT_TRUE(serves_every_queue(*other));
	trap.is_open = true;
	EXPECT_TRUE(icmp_in(peer->next()));
	EXPECT_TRUE(all_serve_every_queue());
}

/* The mock fails the case if two threads are ever in one queue. */
TEST_P(Absence, ComesAndGoesOnAllThreads)
{
	std::list<Thread> threads;

	join();
	ASSERT_TRUE(all_serve_every_queue());
	for (const Member &member : members) {
		let_go(member.side.worker);
		threads.emplace_back([&member, seed = threads.size() + 1](const Thread &self) {
			std::minstd_rand random(seed);

			hold(member.side.worker);
			while (!self.stopping()) {
				poll_for(std::chrono::milliseconds(random() % 30));
				if (random() % 2 == 0)
					rte_rdma_worker_wait(member.side.worker, 30);
				else
					std::this_thread::sleep_for(15ms + random() % 20 * 1ms);
			}
		});
	}
	for (const auto end = Clock::now() + PATIENCE; counter("absent_workers") < 10;) {
		ASSERT_TRUE(all_serve_every_queue());
		ASSERT_LT(Clock::now(), end);
	}
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
}

} // namespace rdma_test
