/* SPDX-License-Identifier: BSD-3-Clause */

/* The plain calls for a port that the application keeps. */

#include <rte_ring.h>

#include "fixture.h"

using namespace rdma_test;

namespace {

constexpr uint16_t ROCE_PORT = 4791;

class SharedPort : public Pipeline {
protected:
	unsigned int waiting_on(uint16_t queue) const
	{
		return rte_ring_count(link()->rx_rings[1][queue]);
	}

	bool link_is_up() const
	{
		rte_rdma_info info{};

		MUST(rte_rdma_info_get(a.dev_id, &info));
		return info.link_up != 0;
	}

	/* Post an empty write, and return which queues of the port its frames take. */
	std::pair<bool, bool> queues_taken_by(const Side &near, Pair pair)
	{
		let_go(b.worker);
		post(pair.a, write_wr(nullptr, 0, {}));
		poll_until([&] { return waiting_on(0) + waiting_on(1) != 0; }, "a frame");

		const std::pair<bool, bool> taken(waiting_on(0) != 0, waiting_on(1) != 0);

		hold(b.worker);
		EXPECT_EQ(await(near.cq).status, RTE_RDMA_SUCCESS);
		settle();
		return taken;
	}
};

typedef SharedPort SharedIpv4Port;

INSTANTIATE_TEST_SUITE_P(, SharedPort, testing::Values(SHARED_IPV4, SHARED_IPV6),
			 testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, SharedIpv4Port, testing::Values(SHARED_IPV4),
			 testing::PrintToStringParamName());

TEST_P(SharedPort, CarriesRdmaAndLeavesOnlyAddressResolution)
{
	EXPECT_EQ(app_port_is_free(port()), 0);
	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 1));
	write_both_ways(a, connect(a));
	EXPECT_GE(xstat(a.dev_id, "neighbour_replies"), 1U);
	ASSERT_FALSE(passed.empty());
	for (const Bytes &frame : passed)
		EXPECT_TRUE(frame[13] == 0x06 || frame[24] == 58) << "neither ARP nor ICMPv6";
}

TEST_P(SharedPort, TakesRdmaFromALongMixedBurstAndKeepsTheRestInOrder)
{
	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 0));

	const Pair pair = connect(a);
	const Buffer &source = buffer(100 * 1024).fill(1), &target = buffer(100 * 1024);
	Frames burst, others;
	const Remote scratch = remote(expose(a.pd, buffer(source.size())));
	const auto window = [&] {
		rte_rdma_xstat xstats[128];
		const int count = MUST(rte_rdma_qp_xstats_get(pair.b, xstats, RTE_DIM(xstats)));

		return std::find_if(xstats, xstats + count,
				    [](const rte_rdma_xstat &each) {
					    return strcmp(each.name, "window") == 0;
				    })
			->value;
	};

	/* The whole message has to leave with no ACK, and a new path's window is too small. */
	write_both_ways(a, pair);
	for (int left = 1000; left != 0 && window() < 128; left--) {
		post(pair.b, write_wr(source.at(), source.size(), scratch));
		ASSERT_EQ(await(b.cq).status, RTE_RDMA_SUCCESS);
	}
	post(pair.b, write_wr(source.at(), source.size(), remote(expose(a.pd, target))));
	poll_until(
		[&] {
			for (rte_mbuf *frame : receive()) {
				burst.push_back(frame);
				for (size_t i = burst.size() % 3; i != 0; i--) {
					others.push_back(mbuf_of(udp_frame(a.info.mac, 1, 53, 0)));
					burst.push_back(others.back());
				}
			}
			return std::count_if(burst.begin(), burst.end(), [](const rte_mbuf *frame) {
				       return frame->pkt_len > 1024;
			       }) >= 100;
		},
		"the whole message");
	EXPECT_EQ(input(a.worker, burst), others);
	EXPECT_TRUE(target.holds(1));
	EXPECT_EQ(rte_mempool_in_use_count(pool), others.size());
	for (rte_mbuf *frame : others) {
		EXPECT_EQ(bytes_of(frame), udp_frame(a.info.mac, 1, 53, 0));
		rte_pktmbuf_free(frame);
	}
	EXPECT_EQ(await(b.cq).status, RTE_RDMA_SUCCESS);
}

TEST_P(SharedIpv4Port, LeavesRoceForOthersAndEveryShortenedFrame)
{
	const uint8_t other_mac[] = {2, 0, 0, 0, 0, 77};
	const Bytes ours = udp_frame(a.info.mac, 1, ROCE_PORT, 0);
	Frames burst = {mbuf_of(udp_frame(a.info.mac, 77, ROCE_PORT, 0)),
			mbuf_of(udp_frame(other_mac, 1, ROCE_PORT, 0)),
			mbuf_of(udp_frame(a.info.mac, 1, ROCE_PORT + 1, 0))};

	for (int length = 1; length < 38; length++)
		burst.push_back(mbuf_of(Bytes(ours.begin(), ours.begin() + length)));

	const Frames expected = burst;

	burst.push_back(mbuf_of(ours));
	EXPECT_EQ(input(a.worker, burst), expected);
	EXPECT_EQ(stats_of(a.dev_id).dropped, 1U) << "ours is no good packet";
	for (rte_mbuf *frame : expected)
		rte_pktmbuf_free(frame);
}

TEST_P(SharedPort, ReadsChainsWhereverTheyAreCut)
{
	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 0));

	const Pair pair = connect(a);

	/* Address resolution meets the first of these. */
	for (const size_t first_segment : {20, 1, 14, 37, 42, 66, 127, 128, 500}) {
		SCOPED_TRACE(first_segment);
		cut = first_segment;
		write_both_ways(a, pair, 3000);

		const Frames other = {mbuf_of(udp_frame(a.info.mac, 1, 53, 3), cut)};

		ASSERT_EQ(input(a.worker, other), other);
		EXPECT_EQ(bytes_of(other[0]), udp_frame(a.info.mac, 1, 53, 3));
		rte_pktmbuf_free(other[0]);
	}
}

TEST_P(SharedIpv4Port, AnswersArpForItsOwnAddressAndLeavesBothRequests)
{
	const auto request = [](uint8_t host) {
		Bytes frame(6, 0xff);

		frame.insert(frame.end(),
			     {2, 0, 0, 0, 0, 9, 0x08, 0x06, 0, 1, 0x08, 0, 6, 4, 0, 1});
		frame.insert(frame.end(), {2, 0, 0, 0, 0, 9, 192, 0, 2, 9});
		frame.insert(frame.end(), {0, 0, 0, 0, 0, 0, 192, 0, 2, host});
		return frame;
	};
	const Frames burst = {mbuf_of(request(77)), mbuf_of(request(1))};
	void *reply = nullptr;

	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 1));
	ASSERT_EQ(input(a.worker, burst), burst);
	EXPECT_EQ(bytes_of(burst[1]), request(1));
	for (rte_mbuf *frame : burst)
		rte_pktmbuf_free(frame);
	rte_rdma_worker_poll(a.worker);
	ASSERT_EQ(waiting_on(1), 1U);
	rte_ring_dequeue(link()->rx_rings[1][1], &reply);

	const Bytes bytes = bytes_of(static_cast<rte_mbuf *>(reply));

	rte_pktmbuf_free(static_cast<rte_mbuf *>(reply));
	EXPECT_EQ(bytes[21], 2) << "the opcode of a reply";
	EXPECT_EQ(Bytes(&bytes[22], &bytes[28]), Bytes(a.info.mac, a.info.mac + 6));
	EXPECT_EQ(Bytes(&bytes[28], &bytes[32]), Bytes({192, 0, 2, 1}));
}

TEST_P(SharedPort, WorkersSendOnTheirOwnQueueOrThroughAnothers)
{
	const Side second = open_side(a.dev_id);
	const Pair first_pair = connect(a), second_pair = connect(second);
	const std::pair<bool, bool> queue_0(true, false), queue_1(false, true);

	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 1));
	write_both_ways(second, second_pair);
	EXPECT_GT(xstat(a.dev_id, "rx_forwarded"), 0U);
	EXPECT_EQ(queues_taken_by(second, second_pair), queue_1);
	MUST(rte_pmd_rdma_roce_queue_lend(second.worker, 0));
	EXPECT_EQ(queues_taken_by(second, second_pair), queue_0);
	EXPECT_EQ(queues_taken_by(a, first_pair), queue_1);
	MUST(rte_pmd_rdma_roce_queue_take_back(a.worker));
	EXPECT_EQ(queues_taken_by(a, first_pair), queue_0);
}

TEST_P(SharedIpv4Port, QueuesChangeHandsUnderTrafficOfAWorkerOnAnotherThread)
{
	const Side second = open_side(a.dev_id);
	const Pair pair = connect(second);
	Buffer &source = buffer(1 << 18).fill(2), &target = buffer(1 << 18);
	const Remote from = remote(expose(a.pd, source));
	const Lent elsewhere(second.worker, Lent::SLEEPS);

	for (uint16_t round = 0; round < 8; round++) {
		rte_rdma_worker *lender = round % 4 < 2 ? a.worker : second.worker;

		target.clear();
		post(pair.b, read_wr(target.at(), target.size(), from));
		poll_held();
		pump();
		MUST(rte_pmd_rdma_roce_queue_lend(lender, round % 2));
		EXPECT_EQ(await(b.cq).status, RTE_RDMA_SUCCESS);
		EXPECT_TRUE(target.holds(2));
		MUST(rte_pmd_rdma_roce_queue_take_back(lender));
	}
}

TEST_P(SharedIpv4Port, LeavesAPortAloneFromTakingBackToLendingAgain)
{
	const Pair pair = connect(a);

	EXPECT_FALSE(link_is_up());
	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 0));
	EXPECT_EQ(next_event(a.worker, RTE_RDMA_EVENT_LINK_CHANGE).status, 1);
	write_both_ways(a, pair);
	MUST(rte_pmd_rdma_roce_queue_take_back(a.worker));
	EXPECT_FALSE(link_is_up());
	let_go(b.worker);
	shim_link_drain(link());
	post(pair.a, write_wr(nullptr, 0, {}));
	settle();
	EXPECT_EQ(waiting_on(0) + waiting_on(1), 0U);

	MUST(app_port_stop(port()));
	EXPECT_EQ(rte_pmd_rdma_roce_queue_lend(a.worker, 1), -EINVAL);
	MUST(app_port_start(port(), pool));
	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 1));
	hold(b.worker);
	EXPECT_EQ(await(a.cq).status, RTE_RDMA_SUCCESS);
}

TEST_P(SharedIpv4Port, DestroyingAWorkerReturnsItsQueueAndClosingLeavesThePortRunning)
{
	rte_rdma_worker *other = MUST(rte_rdma_worker_create(a.dev_id, nullptr));

	MUST(rte_pmd_rdma_roce_queue_lend(other, 0));
	MUST(rte_rdma_worker_destroy(other));
	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 0));
	forget(a.worker);
	MUST(rte_rdma_close(a.dev_id));
	MUST(rte_ring_enqueue(link()->rx_rings[0][0], mbuf_of(udp_frame(a.info.mac, 1, 53, 0))));

	const Frames frames = receive();

	ASSERT_EQ(frames.size(), 1U);
	rte_pktmbuf_free(frames[0]);
}

TEST_P(SharedIpv4Port, RequestsFailOnAPortThatIsStoppedOrRemovedWithItsQueueLent)
{
	const rte_rdma_qp_attr hasty = {.mask = RTE_RDMA_QP_ATTR_TIMEOUT, .timeout_us = 1000};
	const Pair before = make_pair({}, hasty), after = make_pair({}, hasty);
	const CapturedLog ethdev_complains;

	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 0));
	write_both_ways(a, connect(a));
	MUST(app_port_stop(port()));
	EXPECT_EQ(perform(before.a, a.cq, write_wr(nullptr, 0, {})), RTE_RDMA_RETRY_EXCEEDED);
	MUST(unplug(std::string("net_ring_") + TARGET_LINK + "0"));
	EXPECT_FALSE(link_is_up());
	EXPECT_EQ(perform(after.a, a.cq, write_wr(nullptr, 0, {})), RTE_RDMA_RETRY_EXCEEDED);
	EXPECT_EQ(rte_pmd_rdma_roce_queue_take_back(a.worker), 0);
	EXPECT_EQ(rte_pmd_rdma_roce_queue_lend(a.worker, 0), -ENODEV);
}

TEST_P(SharedIpv4Port, RefusesLoansWithAReason)
{
	const Side second = open_side(a.dev_id);
	CapturedLog log;
	const auto refused = [&](int result, int error, const char *reason) {
		const std::string text = log.take();

		EXPECT_EQ(result, -error) << reason;
		EXPECT_NE(text.find(reason), std::string::npos) << text;
	};

	refused(rte_pmd_rdma_roce_queue_lend(nullptr, 0), EINVAL, "NULL");
	refused(rte_pmd_rdma_roce_queue_lend(b.worker, 0), ENOTSUP, "shared=1");
	refused(rte_pmd_rdma_roce_queue_take_back(b.worker), ENOTSUP, "shared=1");
	refused(rte_pmd_rdma_roce_queue_lend(a.worker, APP_QUEUES), EINVAL, "no transmit queue 2");
	refused(rte_pmd_rdma_roce_queue_take_back(a.worker), ENOENT, "has no queue");
	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 1));
	refused(rte_pmd_rdma_roce_queue_lend(a.worker, 0), EBUSY, "has queue 1 already");
	refused(rte_pmd_rdma_roce_queue_lend(second.worker, 1), EBUSY, "another worker");
	app_port_pretend_fast_free(port());
	refused(rte_pmd_rdma_roce_queue_lend(second.worker, 0), EINVAL, "MBUF_FAST_FREE");
}

TEST_P(SharedIpv4Port, ARefusedBurstIsLeftWhole)
{
	const Frames burst = {mbuf_of(udp_frame(a.info.mac, 1, ROCE_PORT, 0)),
			      mbuf_of(udp_frame(b.info.mac, 2, ROCE_PORT, 0))};
	const CapturedLog quiet;

	EXPECT_EQ(input(b.worker, burst), burst);
	EXPECT_EQ(rte_errno, ENOTSUP);
	let_go(a.worker);
	EXPECT_EQ(input(a.worker, burst), burst);
	EXPECT_EQ(rte_errno, EPERM);
	for (rte_mbuf *frame : burst)
		rte_pktmbuf_free(frame);
}

TEST_P(SharedIpv4Port, AStalledPeerHoldsOneSendQueueOfMbufsUntilTheRetriesEnd)
{
	constexpr uint32_t DEPTH = 24, SEGMENTS = 2;
	const rte_rdma_qp_attr hasty = {.mask = RTE_RDMA_QP_ATTR_TIMEOUT, .timeout_us = 2000};
	const Pair pair = make_pair({.send_depth = DEPTH, .max_send_sges = SEGMENTS}, hasty);
	unsigned int most_held = 0;
	rte_rdma_completion failure{};

	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 0));
	write_both_ways(a, connect(a));
	forget(b.worker);
	poll_until(
		[&] {
			if (rte_rdma_cq_poll(a.cq, &failure, 1) == 1)
				return true;
			for (uint32_t i = 0; i < 2 * DEPTH; i++) {
				rte_rdma_send_wr wr = {.flags = RTE_RDMA_WR_F_MBUF};

				wr.mbuf = mbuf_of(Bytes(1500), 1000);
				if (try_post(pair.a, wr) != 0)
					rte_pktmbuf_free(wr.mbuf);
			}
			most_held = std::max(most_held, rte_mempool_in_use_count(pool));
			return false;
		},
		"the retries to end");
	EXPECT_EQ(most_held, DEPTH * SEGMENTS);
	EXPECT_EQ(failure.status, RTE_RDMA_RETRY_EXCEEDED);
	late_completions(a.cq);
	EXPECT_EQ(rte_mempool_in_use_count(pool), 0U);
}

TEST_P(SharedIpv4Port, AStalledWorkerHoldsNoneOfThePipelinesMbufs)
{
	const Side second = open_side(a.dev_id);
	const Pair pair = connect(second);
	const Buffer &source = buffer(1 << 16).fill(3), &target = buffer(1 << 16);
	Bytes last;

	MUST(rte_pmd_rdma_roce_queue_lend(a.worker, 0));
	write_both_ways(second, pair);
	let_go(second.worker);
	post(pair.b, write_wr(source.at(), source.size(), remote(expose(a.pd, target))));
	poll_until(
		[&] {
			const Frames frames = receive();

			if (!frames.empty())
				last = bytes_of(frames.back());
			EXPECT_TRUE(input(a.worker, frames).empty());
			return !last.empty();
		},
		"the first packets");
	for (int i = 0; i < 2000; i++)
		ASSERT_TRUE(input(a.worker, {mbuf_of(last)}).empty());
	EXPECT_EQ(rte_mempool_in_use_count(pool), 0U);
	EXPECT_GT(xstat(a.dev_id, "drop_worker_full"), 0U);
	hold(second.worker);
	EXPECT_EQ(await(b.cq).status, RTE_RDMA_SUCCESS);
	EXPECT_TRUE(target.holds(3));
}

} // namespace
