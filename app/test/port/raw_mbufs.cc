/* SPDX-License-Identifier: BSD-3-Clause */

/* The application's mbufs come back from a raw QP, whatever the port does with what it is given. */

#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_rdma_raw.h>

#include "fixture.h"

namespace rdma_test {

class RawMbufs : public PortTest {
public:
	/* The first pcap port leaves an mbuf field's name behind. */
	static void SetUpTestSuite()
	{
		PortTest::SetUpTestSuite();
		MUST(rte_eal_hotplug_add("vdev", "net_pcap0", "tx_pcap=/dev/null"));
		MUST(unplug("net_pcap0"));
	}

protected:
	static constexpr uint16_t FRAME_SIZE = 64;

	void SetUp() override
	{
		PortTest::SetUp();
		pool = MUST(rte_pktmbuf_pool_create("own", 255, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
						    SOCKET_ID_ANY));
	}

	void TearDown() override
	{
		dismantle();
		rte_mempool_free(pool);
		PortTest::TearDown();
	}

	rte_mbuf *next_frame()
	{
		rte_mbuf *frame = MUST(rte_pktmbuf_alloc(pool));

		memset(rte_pktmbuf_append(frame, FRAME_SIZE), 2, FRAME_SIZE);
		return frame;
	}

	void send(rte_rdma_raw_qp *qp)
	{
		rte_mbuf *frame = next_frame();

		ASSERT_EQ(rte_rdma_raw_qp_send(qp, &frame, 1), 1);
	}

	rte_mempool *pool = nullptr;
};

TEST_F(RawMbufs, ASmallPoolKeepsSendingOnAPortThatFreesLate)
{
	make_mock({.frees_late = true});
	open();

	rte_rdma_raw_qp *qp = MUST(rte_rdma_raw_qp_create(side.worker, nullptr));

	for (int i = 0; i < 2000; i++) {
		send(qp);
		ASSERT_EQ(peer->discard(), 1U);
	}
	MUST(rte_rdma_raw_qp_destroy(qp));
	EXPECT_EQ(rte_mempool_in_use_count(pool), 0U);
}

TEST_F(RawMbufs, TheFarEndOfARingHoldsNone)
{
	make_ring();
	open();
	send(MUST(rte_rdma_raw_qp_create(side.worker, nullptr)));
	EXPECT_EQ(rte_mempool_in_use_count(pool), 0U);
	EXPECT_EQ(peer->discard(), 1U);
}

TEST_F(RawMbufs, AWorkerThatIsNotPolledHoldsNoneOfAnother)
{
	/* This port frees at once, so only the way to it can keep a frame. */
	MUST(rte_eal_hotplug_add("vdev", "net_pcap0", "tx_pcap=/dev/null"));
	port_name = "net_pcap0";
	open();

	const Side other = open_side(side.dev_id);

	settle();
	send(MUST(rte_rdma_raw_qp_create(other.worker, nullptr)));
	EXPECT_EQ(rte_mempool_in_use_count(pool), 0U);
	close();
	EXPECT_EQ(unplug("net_pcap0"), 0);
}

TEST_F(RawMbufs, NetRdmaHoldsNoneOnceItIsStopped)
{
	const rte_eth_conf conf = {};
	uint16_t port;

	make_mock({.frees_late = true});
	open();
	let_go(side.worker);
	MUST(rte_eal_hotplug_add("vdev", "net_rdma0", "rdma=rdma_roce0"));
	MUST(rte_eth_dev_get_port_by_name("net_rdma0", &port));
	MUST(rte_eth_dev_configure(port, 1, 1, &conf));
	MUST(rte_eth_rx_queue_setup(port, 0, 64, SOCKET_ID_ANY, nullptr, pool));
	MUST(rte_eth_tx_queue_setup(port, 0, 64, SOCKET_ID_ANY, nullptr));
	MUST(rte_eth_dev_start(port));
	for (int i = 0; i < 100; i++) {
		rte_mbuf *frame = next_frame();

		EXPECT_EQ(rte_eth_tx_burst(port, 0, &frame, 1), 1);
	}
	EXPECT_EQ(peer->discard(), 100U);
	MUST(rte_eth_dev_stop(port));
	EXPECT_EQ(rte_mempool_in_use_count(pool), 0U);
	EXPECT_EQ(unplug("net_rdma0"), 0);
}

} // namespace rdma_test
