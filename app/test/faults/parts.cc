/* SPDX-License-Identifier: BSD-3-Clause */

/* Pools, rings, links and devices that give out under traffic, with both ends in this process. */

#include <rte_mbuf.h>
#include <rte_ring.h>

#include "support/fixture.h"

namespace rdma_test {

class LostPart : public TargetTest {
protected:
	static constexpr uint32_t NB_MESSAGES = 8;
	static constexpr uint32_t SIZE = 1 << 20;

	/* Return when the first of some long writes from a is under way. */
	void start_writing(const rte_rdma_qp_attr &attr)
	{
		const Buffer &source = buffer(SIZE).fill(1);
		const Pair pair = make_pair({}, attr);

		sink = &buffer(SIZE);
		for (uint32_t i = 0; i < NB_MESSAGES; i++)
			post(pair.a, write_wr(source.at(), SIZE, remote(expose(b.pd, *sink)), i));
		poll_until([&] { return *sink->at() != BLANK; }, "the first byte");
	}

	void expect_recovery()
	{
		EXPECT_TRUE(in_order(next_completions(a.cq, NB_MESSAGES), RTE_RDMA_SUCCESS));
		EXPECT_TRUE(sink->holds(1));
	}

	/* Those that were not done yet fail: the first with the cause, the rest as flushed. */
	void expect_a_clear_error()
	{
		std::vector<rte_rdma_completion> all = next_completions(a.cq, NB_MESSAGES);
		const auto cause = std::find_if(
			all.begin(), all.end(), [](const rte_rdma_completion &completion) {
				return completion.status != RTE_RDMA_SUCCESS;
			});

		ASSERT_NE(cause, all.end());
		EXPECT_EQ(cause->status, RTE_RDMA_RETRY_EXCEEDED);
		EXPECT_TRUE(in_order({cause + 1, all.end()}, RTE_RDMA_FLUSHED, cause->user + 1));
		EXPECT_EQ(next_event(a.worker, RTE_RDMA_EVENT_QP_FATAL).status,
			  RTE_RDMA_RETRY_EXCEEDED);
	}

	/* The pool of a's device, by a frame that is on its way to b. */
	rte_mempool *own_pool() const
	{
		rte_ring *ring = link()->rx_rings[1][0];
		void *frame = nullptr;

		forget(b.worker);
		poll_until([&] { return rte_ring_dequeue(ring, &frame) == 0; }, "a frame");
		MUST(rte_rdma_worker_release(b.worker));
		hold(b.worker);

		rte_mempool *pool = static_cast<rte_mbuf *>(frame)->pool;

		rte_pktmbuf_free(static_cast<rte_mbuf *>(frame));
		return pool;
	}

	const rte_rdma_qp_attr hasty = {.mask = RTE_RDMA_QP_ATTR_TIMEOUT, .timeout_us = 20000};
	const Buffer *sink = nullptr;
};
RUN_ON_FIRST_TARGET(LostPart);

TEST_P(LostPart, PoolThatRunsEmptyHoldsTheSenderUntilItFills)
{
	std::vector<rte_mbuf *> hoard;

	start_writing(patient());

	rte_mempool *pool = own_pool();

	poll_until(
		[&] {
			while (rte_mbuf *mbuf = rte_pktmbuf_alloc(pool))
				hoard.push_back(mbuf);
			return xstat(a.dev_id, "tx_no_mbuf") > 1000;
		},
		"a shortage");
	rte_pktmbuf_free_bulk(hoard.data(), hoard.size());
	expect_recovery();
}

TEST_P(LostPart, TransmitRingThatStaysFullLosesFramesButNoData)
{
	const Buffer &flood = buffer(8 << 20);

	start_writing(patient());
	/* It has no window, so it fills the ring. */
	post(make_pair({.type = RTE_RDMA_QP_UC}).a, unsignalled(send_wr(flood.at(), flood.size())));
	forget(b.worker);
	poll_until([&] { return xstat(a.dev_id, "drop_tx_stalled") != 0; }, "a dead port");
	MUST(rte_rdma_worker_release(b.worker));
	hold(b.worker);
	expect_recovery();
}

TEST_P(LostPart, DeviceRemovedUnderItsRunningWorkerFailsThePeerAndCanReturn)
{
	const DeviceSpec &device = GetParam().devices.back();
	const rte_rdma_qp_attr slow = {.mask = hasty.mask | RTE_RDMA_QP_ATTR_RATE_LIMIT,
				       .timeout_us = 200000,
				       .rate_limit_kbps = 2000};

	start_writing(slow);
	let_go(b.worker);
	MUST(rte_rdma_worker_launch(b.worker, 1, nullptr, nullptr));
	{
		const Lent sender(a.worker);

		ASSERT_EQ(unplug(device.name), 0);
	}
	expect_a_clear_error();
	b = open_side(plug(device.name, device.args));
	/* It has another MAC address now, which a timeout makes the sender ask for. */
	start_writing({.mask = RTE_RDMA_QP_ATTR_TIMEOUT, .timeout_us = 500000});
	expect_recovery();
}

TEST_P(LostPart, PeerThatReturnsWithAnotherMacAddressIsFoundByAConnect)
{
	const DeviceSpec &device = GetParam().devices.back();
	const rte_rdma_conn_conf conf = {
		.addr = b.addr, .port = 7, .timeout_ms = 20000, .flags = RTE_RDMA_CONN_F_ASYNC};

	start_writing(patient());
	expect_recovery();
	forget(b.worker);
	ASSERT_EQ(unplug(device.name), 0);
	b = open_side(plug(device.name, device.args));
	MUST(rte_rdma_connect(make_qp(a), &conf));
	EXPECT_EQ(next_event(a.worker, RTE_RDMA_EVENT_CONNECT_FAILED).status, -ECONNREFUSED);
}

TEST_P(LostPart, PortRemovedInMidMessageFailsTheRequestsAndTellsOfTheLink)
{
	start_writing(hasty);
	shim_link_drain(link());
	ASSERT_EQ(unplug(std::string("net_ring_") + TARGET_LINK + "0"), 0);
	expect_a_clear_error();
	MUST(rte_rdma_info_get(a.dev_id, &a.info));
	EXPECT_EQ(a.info.link_up, 0);
}

} // namespace rdma_test
