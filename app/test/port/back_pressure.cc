/* SPDX-License-Identifier: BSD-3-Clause */

/* Frames for a worker that is behind wait for it, and those for other workers do not. */

#include <rte_ethdev.h>
#include <rte_ring.h>

#include "crowd.h"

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

} // namespace rdma_test
