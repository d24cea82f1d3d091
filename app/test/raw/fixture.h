/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_RAW_FIXTURE_H
#define TEST_RAW_FIXTURE_H

/* End a sends raw frames, and end b receives them. Failures throw; see support/must.h. */

#include <cerrno>

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include "../port/mock_hold.h"
#include "frames.h"
#include "support/fixture.h"

namespace rdma_test {

class RawTest : public TargetTest {
protected:
	static constexpr uint32_t DEPTH = 128;
	static constexpr uint16_t ROOM = 2048;

	/* With DPDK_RDMA_FREES_LATE set, the link's ports keep sent mbufs as a NIC does. */
	void SetUp() override;
	void TearDown() override;
	void close_target();

	/* A WQ of b that arrivals() reads. Its place in `wqs` is their queue number. */
	rte_rdma_wq *make_wq(rte_rdma_wq_conf conf = {}, rte_rdma_worker *worker = nullptr);
	/* A table over that many new WQs, dealt round. */
	rte_rdma_rss_table *make_table(size_t nb_wqs, uint32_t size);
	/* The entries of such a table, from the first of `wqs`. */
	std::vector<rte_rdma_wq *> dealt(size_t nb_wqs, uint32_t size) const;
	/* Rules for every frame, at the last priority. */
	rte_rdma_flow *catch_all(rte_rdma_wq *wq) const;
	rte_rdma_flow *catch_all(rte_rdma_rss_qp *qp) const;
	/* An RSS QP that gets every frame. */
	rte_rdma_rss_qp *spread(const rte_rdma_rss_qp_conf &conf) const;

	/* Give a frame to a raw QP, by default `sender`. */
	void send(rte_mbuf *frame, rte_rdma_raw_qp *qp = nullptr);
	void send(const Bytes &frame);

	/* Add what the queues hold now. */
	virtual void collect(std::vector<Arrival> &found);
	/* Wait for at least that many. */
	std::vector<Arrival> arrivals(size_t count);
	std::vector<Arrival> late_arrivals();

	/* Send frames, which must all arrive, unchanged and once. Returns them in the order sent.
	 */
	std::vector<Arrival> carry(std::vector<Packet> packets);
	Arrival carry(const Packet &packet);
	Arrival carry(const Bytes &frame);

	rte_mempool *send_pool = nullptr;
	rte_mempool *recv_pool = nullptr;
	rte_rdma_raw_qp *sender = nullptr;
	std::vector<rte_rdma_wq *> wqs;

private:
	struct LateQueue {
		uint16_t port;
		uint16_t queue;
		const rte_eth_rxtx_callback *callback;
		mock_hold hold;
	};

	void free_late();
	void stop_freeing_late();

	std::deque<LateQueue> late_queues_;
};

rte_rdma_raw_stats stats_of(const rte_rdma_wq *wq);
rte_rdma_raw_stats stats_of(const rte_rdma_raw_qp *qp);

} // namespace rdma_test

#define RAW_SUITE(suite) \
	typedef rdma_test::RawTest suite; \
	RUN_ON_TARGETS(suite)

#endif /* TEST_RAW_FIXTURE_H */
