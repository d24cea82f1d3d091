/* SPDX-License-Identifier: BSD-3-Clause */

#include "fixture.h"

#include <rte_malloc.h>

namespace rdma_test {

void
RawTest::SetUp()
{
	TargetTest::SetUp();
	SKIP_WITHOUT(RTE_RDMA_CAPA_RAW);
	send_pool = mbuf_pool(1023, ROOM);
	recv_pool = mbuf_pool(2047, ROOM);
	sender = MUST(rte_rdma_raw_qp_create(a.worker, nullptr));
	if (link() != nullptr && getenv("DPDK_RDMA_FREES_LATE") != nullptr)
		free_late();
}

void
RawTest::TearDown()
{
	stop_freeing_late();
	TargetTest::TearDown();
}

void
RawTest::close_target()
{
	stop_freeing_late();
	TargetTest::close_target();
}

static uint16_t
keep_frames(uint16_t, uint16_t, rte_mbuf **frames, uint16_t nb_frames, void *hold)
{
	mock_hold_keep(static_cast<mock_hold *>(hold), frames, nb_frames);
	return nb_frames;
}

void
RawTest::free_late()
{
	for (const uint16_t port : link()->ports) {
		for (uint16_t queue = 0; queue < link()->nb_queues; queue++) {
			LateQueue &late = late_queues_.emplace_back(LateQueue{port, queue});

			late.callback =
				MUST(rte_eth_add_tx_callback(port, queue, keep_frames, &late.hold));
		}
	}
}

void
RawTest::stop_freeing_late()
{
	if (late_queues_.empty())
		return;
	for (LateQueue &late : late_queues_) {
		EXPECT_EQ(rte_eth_remove_tx_callback(late.port, late.queue, late.callback), 0);
		rte_free(const_cast<rte_eth_rxtx_callback *>(late.callback));
		mock_hold_release(&late.hold);
	}
	late_queues_.clear();
	/* A case may have closed a device while its port held mbufs. */
	free_lingering_pools();
}

rte_rdma_wq *
RawTest::make_wq(rte_rdma_wq_conf conf, rte_rdma_worker *worker)
{
	if (conf.pool == nullptr)
		conf.pool = recv_pool;
	if (conf.depth == 0)
		conf.depth = DEPTH;
	return wqs.emplace_back(
		MUST(rte_rdma_wq_create(worker != nullptr ? worker : b.worker, &conf)));
}

rte_rdma_rss_table *
RawTest::make_table(size_t nb_wqs, uint32_t size)
{
	while (wqs.size() < nb_wqs)
		make_wq({.flags = RTE_RDMA_WQ_F_HASH});
	return MUST(rte_rdma_rss_table_create(dealt(nb_wqs, size).data(), size));
}

std::vector<rte_rdma_wq *>
RawTest::dealt(size_t nb_wqs, uint32_t size) const
{
	std::vector<rte_rdma_wq *> entries;

	for (uint32_t i = 0; i < size; i++)
		entries.push_back(wqs.at(i % nb_wqs));
	return entries;
}

rte_rdma_flow *
RawTest::catch_all(rte_rdma_wq *wq) const
{
	const rte_rdma_flow_conf conf = {.wq = wq, .priority = b.info.nb_flow_priorities - 1};

	return MUST(rte_rdma_flow_create(&conf));
}

rte_rdma_flow *
RawTest::catch_all(rte_rdma_rss_qp *qp) const
{
	const rte_rdma_flow_conf conf = {.rss_qp = qp, .priority = b.info.nb_flow_priorities - 1};

	return MUST(rte_rdma_flow_create(&conf));
}

rte_rdma_rss_qp *
RawTest::spread(const rte_rdma_rss_qp_conf &conf) const
{
	rte_rdma_rss_qp *qp = MUST(rte_rdma_rss_qp_create(&conf));

	catch_all(qp);
	return qp;
}

void
RawTest::send(rte_mbuf *frame, rte_rdma_raw_qp *qp)
{
	poll_until(
		[&] { return rte_rdma_raw_qp_send(qp != nullptr ? qp : sender, &frame, 1) == 1; },
		"room to send");
}

void
RawTest::send(const Bytes &frame)
{
	send(to_mbuf(frame, send_pool));
}

void
RawTest::collect(std::vector<Arrival> &found)
{
	rte_mbuf *frames[DEPTH];

	for (size_t queue = 0; queue < wqs.size(); queue++) {
		const uint16_t count = rte_rdma_wq_recv(wqs[queue], frames, DEPTH);

		for (uint16_t i = 0; i < count; i++)
			found.emplace_back(queue, frames[i]);
	}
}

std::vector<Arrival>
RawTest::arrivals(size_t count)
{
	std::vector<Arrival> found;

	poll_until(
		[&] {
			collect(found);
			return found.size() >= count;
		},
		"frames");
	return found;
}

std::vector<Arrival>
RawTest::late_arrivals()
{
	std::vector<Arrival> found;

	for (int round = 0; round < 2; round++) {
		settle();
		collect(found);
	}
	return found;
}

std::vector<Arrival>
RawTest::carry(std::vector<Packet> packets)
{
	constexpr size_t WINDOW = 48;
	std::vector<Arrival> all;

	for (size_t first = 0; first < packets.size(); first += WINDOW) {
		std::vector<Bytes> sent;

		for (size_t i = first; i < std::min(first + WINDOW, packets.size()); i++) {
			packets[i].number = i;
			send(sent.emplace_back(packets[i].bytes()));
		}

		const std::vector<Arrival> found = arrivals(sent.size());

		if (found.size() != sent.size())
			fail("more frames arrived than were sent");
		for (const Bytes &frame : sent) {
			size_t at = 0;

			while (at < found.size() && found[at].bytes != frame)
				at++;
			if (at == found.size())
				fail("frame " + std::to_string(all.size()) +
				     " did not arrive intact");
			all.push_back(found[at]);
		}
	}
	return all;
}

Arrival
RawTest::carry(const Packet &packet)
{
	return carry(packet.bytes());
}

Arrival
RawTest::carry(const Bytes &frame)
{
	send(frame);

	const std::vector<Arrival> found = arrivals(1);

	if (found.size() != 1 || found[0].bytes != frame)
		fail("the frame did not arrive intact and alone");
	return found[0];
}

rte_rdma_raw_stats
stats_of(const rte_rdma_wq *wq)
{
	rte_rdma_raw_stats stats{};

	MUST(rte_rdma_wq_stats_get(wq, &stats));
	return stats;
}

rte_rdma_raw_stats
stats_of(const rte_rdma_raw_qp *qp)
{
	rte_rdma_raw_stats stats{};

	MUST(rte_rdma_raw_qp_stats_get(qp, &stats));
	return stats;
}

} // namespace rdma_test
