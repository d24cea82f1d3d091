/* SPDX-License-Identifier: BSD-3-Clause */

/* A NIC that needs a reset, resets itself, or is pulled out. */

#include <dlfcn.h>

#include <rte_dev.h>
#include <rte_ethdev.h>

#include "dozing.h"
#include "fixture.h"

/* EAL exports it for its buses. */
extern "C" void rte_dev_event_callback_process(const char *name, rte_dev_event_type event);

static void
count_event(const char *, rte_dev_event_type, void *count)
{
	++*static_cast<unsigned int *>(count);
}

/* As in DPDK 24.07, where no name matches the callbacks of others too. */
extern "C" int
rte_dev_event_callback_unregister(const char *name, rte_dev_event_cb_fn callback, void *arg)
{
	const auto real = reinterpret_cast<decltype(&rte_dev_event_callback_unregister)>(
		dlsym(RTLD_NEXT, __func__));

	if (name == nullptr && callback != count_event)
		real(nullptr, count_event, reinterpret_cast<void *>(-1));
	return real(name, callback, arg);
}

namespace rdma_test {

class Resets : public PortTest {
protected:
	void open_nic(uint32_t reset_ms = 0, const std::string &args = "")
	{
		make_mock({.rx_interrupts = true,
			   .frees_late = true,
			   .fills_rings = true,
			   .filters = true,
			   .has_address_lists = true,
			   .writes_back_in_fours = true,
			   .can_be_removed = true,
			   .reset_ms = reset_ms});
		open(args);
		peer->impersonate(them);
	}

	void await_link(bool up) const
	{
		poll_until([&] { return link_is_up() == up; }, "the link to change");
	}

	void reset()
	{
		const unsigned int before = nb_resets();

		mock_port_raise(&*mock, RTE_ETH_EVENT_INTR_RESET);
		poll_until([&] { return nb_resets() > before && link_is_up(); }, "a reset");
	}

	unsigned int nb_resets() const
	{
		return __atomic_load_n(&mock->nb_resets, __ATOMIC_RELAXED);
	}

	/* It has four tries. */
	rte_rdma_qp *send_with_no_answer(uint32_t timeout_us = 100000)
	{
		rte_rdma_qp *qp = connect(side, path_to(them), {},
					  {.mask = RTE_RDMA_QP_ATTR_RETRY_COUNT,
					   .timeout_us = timeout_us,
					   .retry_count = 3});

		post(qp, send_wr(nullptr, 0));
		EXPECT_EQ(peer->next_packet().psn, OUR_PSN);
		return qp;
	}

	void expect_it_to_be_resent_and_complete(rte_rdma_qp *qp)
	{
		EXPECT_EQ(peer->next_packet().psn, OUR_PSN);
		peer->send(incoming({ACKNOWLEDGE, rte_rdma_qp_num(qp), OUR_PSN, aeth(ACK, 1)}));
		EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_SUCCESS);
		EXPECT_TRUE(delivers(qp, incoming(message(qp))));
	}

	CapturedLog log;
};

TEST_F(Resets, ARequestOutlivesOneThatIsLongerThanItsRetries)
{
	open_nic(700);

	rte_rdma_qp *qp = send_with_no_answer();

	reset();
	expect_it_to_be_resent_and_complete(qp);
	EXPECT_NE(log.take().find("needs a reset"), std::string::npos);
}

TEST_F(Resets, AreTriedUntilThePortComesBack)
{
	open_nic();

	rte_rdma_qp *qp = send_with_no_answer(500000);

	mock->nb_resets_to_refuse = 2;
	reset();
	expect_it_to_be_resent_and_complete(qp);
}

TEST_F(Resets, ThatNeverEndFailRequestsAndLetTheDeviceClose)
{
	open_nic(0, "link_wait_ms=100");
	send_with_no_answer();
	mock->nb_resets_to_refuse = UINT_MAX;
	mock_port_raise(&*mock, RTE_ETH_EVENT_INTR_RESET);
	EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_RETRY_EXCEEDED);
}

TEST_F(Resets, OfThePortsOwnAreWaitedOut)
{
	open_nic();

	rte_rdma_qp *qp = send_with_no_answer(500000);

	mock_port_raise(&*mock, RTE_ETH_EVENT_ERR_RECOVERING);
	await_link(false);
	poll_for(100ms);
	mock_port_raise(&*mock, RTE_ETH_EVENT_RECOVERY_SUCCESS);
	await_link(true);
	expect_it_to_be_resent_and_complete(qp);
	EXPECT_EQ(nb_resets(), 0U);
}

TEST_F(Resets, KeepTheAddressesAndTheCounters)
{
	open_nic(0, "mac=02:00:00:00:00:07");
	mock->nb_missed = 5;
	EXPECT_EQ(counter("drop_port_full"), 5U);
	reset();
	mock->nb_missed = 7;
	EXPECT_EQ(counter("drop_port_full"), 12U);
	EXPECT_EQ(mock->addresses[0][5], 7);
	EXPECT_TRUE(mock->all_multicast);
}

TEST_F(Resets, LeaveASleeperItsInterrupt)
{
	open_nic(20);
	put_to_sleep(side.worker);
	mock_port_raise(&*mock, RTE_ETH_EVENT_INTR_RESET);
	wait_until([&] { return nb_resets() == 1 && link_is_up(); }, "a reset");
	EXPECT_TRUE(is_woken(side.worker));
	/* It is told of the link a moment after that is up. */
	poll_for(50ms);
	late_events(side.worker);
	put_to_sleep(side.worker);
	peer->send(announcement(them));
	EXPECT_EQ(mock->queues[0].nb_interrupts, 1U);
	EXPECT_TRUE(is_woken(side.worker));
}

/* The mock counts a burst on a stopped port as a misuse. */
TEST_F(Resets, KeepBusyWorkersOffThePort)
{
	open_nic(1, "queues=2");

	const Side other = open_side(side.dev_id);
	const Lent busy(other.worker);

	for (int round = 0; round < 20; round++)
		reset();

	rte_rdma_qp *qp = connect();

	EXPECT_TRUE(delivers(side, qp, 0, [&] { peer->send(incoming(message(qp)), 1); }));
}

TEST_F(Resets, ARemovalStopsThePortAndFailsRequests)
{
	for (const int event : {RTE_ETH_EVENT_INTR_RMV, RTE_ETH_EVENT_RECOVERY_FAILED}) {
		open_nic();
		send_with_no_answer();
		mock_port_raise(&*mock, event);
		EXPECT_EQ(next_event(side.worker, RTE_RDMA_EVENT_LINK_CHANGE).status, 0);
		EXPECT_EQ(next_completion(side.cq).status, RTE_RDMA_RETRY_EXCEEDED);
		poll_until([&] { return !__atomic_load_n(&mock->started, __ATOMIC_RELAXED); },
			   "the stop");
		dismantle();
		EXPECT_NE(log.take().find("has been removed"), std::string::npos);
	}
}

TEST_F(Resets, ARemovalIsLoggedBeforeItsEffectsShow)
{
	FILE *stream = rte_log_get_stream();

	open_nic();
	/* Other threads now wait where they would log. */
	flockfile(stream);
	mock_port_raise(&*mock, RTE_ETH_EVENT_INTR_RMV);
	poll_for(200ms);
	EXPECT_TRUE(link_is_up());
	funlockfile(stream);
	await_link(false);
	EXPECT_NE(log.take().find("has been removed"), std::string::npos);
}

TEST_F(Resets, TheKernelGetsTheDeviceThatItAsksFor)
{
	open_nic();
	rte_dev_event_callback_process("net_another", RTE_DEV_EVENT_REMOVE);
	poll_for(20ms);
	EXPECT_TRUE(link_is_up());
	rte_dev_event_callback_process(MOCK_NAME, RTE_DEV_EVENT_REMOVE);
	poll_until([&] { return rte_eth_dev_is_valid_port(mock->id) == 0; }, "the release");
	EXPECT_FALSE(link_is_up());
}

TEST_F(Resets, ClosingLeavesTheApplicationItsDeviceEvents)
{
	unsigned int nb_events = 0;

	open_nic();
	MUST(rte_dev_event_callback_register(nullptr, count_event, &nb_events));
	dismantle();
	rte_dev_event_callback_process(MOCK_NAME, RTE_DEV_EVENT_REMOVE);
	EXPECT_EQ(nb_events, 1U);
	rte_dev_event_callback_unregister(nullptr, count_event, &nb_events);
}

} // namespace rdma_test
