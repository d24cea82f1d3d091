/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What wakes an idle worker. A loaded machine only makes sleeps fewer and longer, so the cases
 * count them and time nothing.
 */

#include "dozing.h"
#include "fixture.h"

namespace rdma_test {

class Sleep : public PortTest {
protected:
	void open_port(bool interrupts, uint16_t nb_queues = 1)
	{
		make_mock({.rx_interrupts = interrupts});
		open("queues=" + std::to_string(nb_queues));
	}

	void ping(uint16_t queue = 0)
	{
		peer->send(echo_request(them, us, pattern(8, 1)), queue);
	}
};

TEST_F(Sleep, EndsWithAnInterruptOfAnyQueue)
{
	open_port(true, 3);
	for (uint16_t queue = 0; queue < 3; queue++) {
		count_sleeps(side.worker, 30ms);
		put_to_sleep(side.worker);
		ping(queue);
		EXPECT_EQ(mock->queues[queue].nb_interrupts, 1U);
		EXPECT_TRUE(is_woken(side.worker));
		EXPECT_TRUE(icmp_in(peer->next()));
	}
}

TEST_F(Sleep, LeavesInterruptsOffWhileTheWorkerPolls)
{
	open_port(true);
	put_to_sleep(side.worker);
	EXPECT_TRUE(mock->queues[0].armed);
	poll_held();
	EXPECT_FALSE(mock->queues[0].armed);
	put_to_sleep(side.worker);
	let_go(side.worker);
	EXPECT_FALSE(mock->queues[0].armed);
}

TEST_F(Sleep, IsRefusedForAFrameThatCameBeforeTheInterruptWasOn)
{
	open_port(true);
	settle();
	ping();
	EXPECT_EQ(rte_rdma_worker_sleep_prepare(side.worker), -EAGAIN);
	EXPECT_TRUE(icmp_in(peer->next()));
}

TEST_F(Sleep, IsSeldomBrokenWithInterrupts)
{
	open_port(true);
	put_to_sleep(side.worker);
	ping();
	peer->next();
	/* Naps grow by half from 50 us. */
	EXPECT_LT(count_sleeps(side.worker, 400ms), 35U);
}

TEST_F(Sleep, BacksOffWithoutInterrupts)
{
	open_port(false);
	ping();
	peer->next();
	/* Naps grow to 4 ms. */
	EXPECT_LT(count_sleeps(side.worker, 400ms), 125U);
	put_to_sleep(side.worker);
	ping();
	EXPECT_TRUE(is_woken(side.worker, PATIENCE));
	EXPECT_TRUE(icmp_in(peer->next()));
}

TEST_F(Sleep, IsUnbrokenWithoutAPort)
{
	open();
	EXPECT_EQ(count_sleeps(side.worker, 50ms), 1U);
}

TEST_F(Sleep, IsUnbrokenWhileAnotherWorkerWatchesThePort)
{
	open_port(false, 2);

	const Side sleeper = open_side(side.dev_id);
	rte_rdma_qp *qp = connect(sleeper, fixed_path_to(them));
	uint64_t nb_absences;
	bool was_woken;

	settle();
	forget(sleeper.worker);
	/* If this thread loses its core for long, the sleeper is rightly called to stand in. */
	do {
		nb_absences = counter("absent_workers");
		poll_held();
		put_to_sleep(sleeper.worker);
		ping(1);
		ASSERT_TRUE(icmp_in(peer->next()));
		poll_for(20ms);
		was_woken = is_woken(sleeper.worker);
	} while (counter("absent_workers") != nb_absences && nb_absences < 100);
	EXPECT_FALSE(was_woken);

	peer->send(incoming(message(qp)), 1);
	await_counter("rx_forwarded", 1);
	EXPECT_TRUE(is_woken(sleeper.worker));
}

TEST_F(Sleep, EndsWhenTheLastWatcherLeaves)
{
	open_port(true, 2);

	const Side sleeper = open_side(side.dev_id);

	settle();
	put_to_sleep(sleeper.worker);
	let_go(side.worker);
	EXPECT_TRUE(is_woken(sleeper.worker));
	put_to_sleep(sleeper.worker);
	EXPECT_TRUE(mock->queues[0].armed && mock->queues[1].armed);
}

TEST_F(Sleep, EndsToSendForAWorkerWithoutAQueue)
{
	open_port(true);

	const Side sender = open_side(side.dev_id);
	rte_rdma_qp *qp = connect(sender, fixed_path_to(them));

	count_sleeps(side.worker, 30ms);
	put_to_sleep(side.worker);
	send_empty(qp);
	MUST(rte_rdma_worker_poll(sender.worker));
	EXPECT_TRUE(is_woken(side.worker));
	EXPECT_EQ(peer->next_packet().psn, OUR_PSN);
}

TEST_F(Sleep, EndsForARetransmission)
{
	open_port(true);
	post(connect(side, fixed_path_to(them), {}, {.timeout_us = 5000}), send_wr(nullptr, 0));
	ASSERT_EQ(rte_rdma_worker_wait(side.worker, 30000), 0);
	EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_EQ(peer->late().size(), 8U);
}

TEST_F(Sleep, EndsToTryAFullPortAgain)
{
	open_port(true);
	mock->tx_limit = 0;
	ping();
	put_to_sleep(side.worker);
	mock->tx_limit = 1;
	EXPECT_TRUE(is_woken(side.worker, PATIENCE));
	poll_held();
	EXPECT_EQ(peer->collect() + counter("drop_tx_stalled"), 1U);
}

} // namespace rdma_test
