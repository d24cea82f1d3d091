/* SPDX-License-Identifier: BSD-3-Clause */

/* Frames for a worker that is behind wait for it, and those for other workers do not. */

#include <map>

#include <rte_ethdev.h>
#include <rte_ring.h>

#include "crowd.h"
#include "dozing.h"

namespace rdma_test {

static constexpr uint8_t UC_WRITE_ONLY = 0x2a;

/* From the port, where the first worker has the queue. */
class Forwarding : public Crowd {
protected:
	void SetUp() override
	{
		Crowd::SetUp();
		open_queues(1);
		target = open_side(side.dev_id);
		qp = connect(target, fixed_path_to(them), {.type = RTE_RDMA_QP_UC});
		settle();
		forget(target.worker);
	}

	/* Of empty writes, which need nothing. */
	void fill_port(uint32_t nb_in_all)
	{
		for (; nb_sent < nb_in_all && !rte_ring_full(mock->queues[0].rx); nb_sent++)
			peer->send(incoming({UC_WRITE_ONLY, rte_rdma_qp_num(qp), PEER_PSN + nb_sent,
					     reth(0, 0, 0)}));
	}

	/* Returns how many frames the first worker has then taken from the port. */
	uint64_t poll_first(unsigned int nb_polls)
	{
		while (nb_polls-- != 0) {
			fill_port(UINT32_MAX);
			MUST(rte_rdma_worker_poll(side.worker));
		}
		return counter("rx_packets");
	}

	Side target;
	rte_rdma_qp *qp = nullptr;
	uint32_t nb_sent = 0;
};

TEST_F(Forwarding, WaitsForAWorkerThatIsSlower)
{
	constexpr uint32_t NB_FRAMES = 6000;

	wait_until(
		[&] {
			fill_port(NB_FRAMES);
			return MUST(rte_rdma_worker_poll(side.worker)) +
				       MUST(rte_rdma_worker_poll(side.worker)) +
				       MUST(rte_rdma_worker_poll(target.worker)) ==
			       0;
		},
		"all frames");
	EXPECT_EQ(counter("rx_packets"), NB_FRAMES);
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
	EXPECT_EQ(counter("uc_lost_packets"), 0U);
}

TEST_F(Forwarding, WaitsOnlyOnceForAWorkerThatHasStalled)
{
	wait_until([&] { return poll_first(1) > 2000; }, "the port to be read again");

	const uint64_t nb_taken = poll_first(0);

	EXPECT_EQ(poll_first(100), nb_taken + 100 * 32);
	EXPECT_TRUE(serves_every_queue(members.front()));
}

TEST_F(Forwarding, DoesNotLetANicsRingOverflow)
{
	rte_eth_fp_ops[mock->id].rx_descriptor_status = [](void *queue, uint16_t offset) {
		return rte_ring_count(static_cast<mock_queue *>(queue)->rx) > offset ?
			       RTE_ETH_RX_DESC_DONE :
			       RTE_ETH_RX_DESC_AVAIL;
	};
	EXPECT_EQ(poll_first(100), 100U * 32);
	EXPECT_GT(counter("drop_worker_full"), 0U);
}

/* Between the workers of a device with no port. */
class Looping : public PortTest {
protected:
	void SetUp() override
	{
		PortTest::SetUp();
		open();
		target = open_side(side.dev_id);
		source = &buffer(1 << 20);
		place = remote(expose(side.pd, buffer(1 << 20)));
	}

	rte_rdma_qp *aim_at(const Side &to, rte_rdma_qp_type type) const
	{
		return establish({make_qp(side, {.type = type}), make_qp(to, {.type = type})}).a;
	}

	void write(rte_rdma_qp *qp, uint32_t length) const
	{
		post(qp, write_wr(source->at(), length, place));
	}

	Side target;
	const Buffer *source = nullptr;
	Remote place{};
};

TEST_F(Looping, LosesNothingOfThirtyThousandPairs)
{
	constexpr uint32_t NB_PAIRS = 30000;
	const rte_rdma_qp_conf conf = {.send_depth = 1, .recv_depth = 1};
	std::vector<Pair> pairs;

	for (const Side &end : {side, target})
		MUST(rte_rdma_cq_resize(end.cq, NB_PAIRS));
	for (uint32_t i = 0; i < NB_PAIRS; i++)
		pairs.push_back(establish({make_qp(side, conf), make_qp(target, conf)}));
	for (const Pair &pair : pairs) {
		write(pair.a, 64);
		write(pair.b, 64);
	}
	/* Two threads never run at quite the same speed. */
	wait_until([&] { return MUST(rte_rdma_worker_poll(side.worker)) + poll_held() == 0; },
		   "the writes");
	for (const Side &end : {side, target}) {
		for (const rte_rdma_completion &completion : next_completions(end.cq, NB_PAIRS))
			ASSERT_EQ(completion.status, RTE_RDMA_SUCCESS);
	}
	EXPECT_EQ(counter("drop_worker_full") + counter("drop_tx_full"), 0U);
}

TEST_F(Looping, StalledWorkerHoldsUpNoOther)
{
	const Side healthy = open_side(side.dev_id);
	rte_rdma_qp *qp = aim_at(healthy, RTE_RDMA_QP_RC);

	forget(target.worker);
	for (const rte_rdma_qp_type type : {RTE_RDMA_QP_RC, RTE_RDMA_QP_UC}) {
		for (int i = 0; i < 200; i++)
			post(aim_at(target, type),
			     unsignalled(write_wr(source->at(), source->size(), place)));
		settle();
		write(qp, 1 << 16);

		const std::vector<rte_rdma_completion> completions = late_completions(side.cq);

		EXPECT_TRUE(std::any_of(completions.begin(), completions.end(), [&](auto &done) {
			return done.qp_num == rte_rdma_qp_num(qp) &&
			       done.status == RTE_RDMA_SUCCESS;
		})) << type;
	}
}

TEST_F(Looping, UcLosesNothingToAWorkerThatHasStalled)
{
	constexpr uint32_t NB_QPS = 200;

	for (uint32_t i = 0; i < NB_QPS; i++)
		write(aim_at(target, RTE_RDMA_QP_UC), 1 << 16);
	forget(target.worker);
	poll_for(1200ms);
	let_go(target.worker);
	hold(target.worker);
	next_completions(side.cq, NB_QPS);
	settle();
	EXPECT_EQ(counter("rx_packets"), NB_QPS * 16);
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
}

TEST_F(Looping, SlowWorkerIsSharedInTurn)
{
	constexpr uint32_t NB_QPS = 34;
	std::map<uint32_t, unsigned int> nb_done;

	for (uint32_t i = 0; i < NB_QPS; i++) {
		rte_rdma_qp *qp = aim_at(target, RTE_RDMA_QP_UC);

		nb_done[rte_rdma_qp_num(qp)] = 0;
		for (int message = 0; message < 25; message++)
			write(qp, 1 << 17);
	}
	for (uint32_t burst = 0; burst < 10 * NB_QPS; burst++) {
		for (int i = 0; i < 3; i++)
			MUST(rte_rdma_worker_poll(side.worker));
		MUST(rte_rdma_worker_poll(target.worker));
	}
	for (const rte_rdma_completion &completion : take_completions(side.cq))
		nb_done[completion.qp_num]++;
	for (const auto &[qp_num, count] : nb_done)
		EXPECT_NEAR(count, 10, 1) << qp_num;
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
}

TEST_F(Looping, DatagramsGetPastAStalledWorker)
{
	const Side healthy = open_side(side.dev_id);
	const Buffer &sink = buffer(100);
	rte_rdma_send_wr wr = unsignalled(datagram(path_to(us)));
	std::vector<rte_rdma_qp *> qps;

	for (const Side &on : {side, target, healthy})
		qps.push_back(connect(on, {}, {.type = RTE_RDMA_QP_UD, .send_depth = 2048}));
	post(qps[2], recv_wr(sink.at(), sink.size()));
	forget(target.worker);
	for (int left = 2000; left >= 0; left--) {
		wr.remote_qp_num = rte_rdma_qp_num(qps[left != 0 ? 1 : 2]);
		post(qps[0], wr);
	}
	EXPECT_EQ(next_completion(healthy.cq).status, RTE_RDMA_SUCCESS);
	EXPECT_GT(counter("drop_worker_full"), 0U);
}

TEST_F(Looping, WaitEndsWhenTheWorkerIsDestroyed)
{
	const Pair pair = establish({make_qp(side, {.type = RTE_RDMA_QP_UC}),
				     make_qp(target, {.type = RTE_RDMA_QP_UC})});

	forget(target.worker);
	for (int i = 0; i < 8; i++)
		write(pair.a, 1 << 20);
	ASSERT_LT(late_completions(side.cq).size(), 2U);
	MUST(rte_rdma_qp_destroy(pair.b));
	MUST(rte_rdma_cq_destroy(target.cq));
	MUST(rte_rdma_worker_destroy(target.worker));
	EXPECT_EQ(next_completions(side.cq, 7).back().status, RTE_RDMA_SUCCESS);
}

TEST_F(Looping, SleepingSenderGoesOnWhenThereIsRoom)
{
	rte_rdma_qp *qp = aim_at(target, RTE_RDMA_QP_UC);

	forget(target.worker);
	for (int i = 0; i < 8; i++)
		write(qp, 1 << 20);
	put_to_sleep(side.worker);
	while (MUST(rte_rdma_worker_poll(target.worker)) != 0)
		continue;
	EXPECT_TRUE(is_woken(side.worker, PATIENCE));
	EXPECT_EQ(stats_of(side.dev_id).dropped, 0U);
}

} // namespace rdma_test
