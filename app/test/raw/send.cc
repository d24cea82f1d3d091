/* SPDX-License-Identifier: BSD-3-Clause */

/* What a raw QP does with the mbufs that it is given. */

#include <rte_ether.h>
#include <rte_version.h>

#include "fixture.h"

using namespace rdma_test;

RAW_SUITE(Send);

static Bytes
frame_to_send(size_t size, uint32_t number = 0)
{
	return Packet{.tags = {1}, .ether_type = ETHER_TYPE_LOCAL, .size = size, .number = number}
		.bytes();
}

static void
await_freed(rte_rdma_raw_qp *qp, const rte_mempool *pool, unsigned int nb_kept = 0)
{
	poll_until(
		[&] {
			EXPECT_EQ(rte_rdma_raw_qp_send(qp, nullptr, 0), 0);
			return rte_mempool_in_use_count(pool) == nb_kept;
		},
		"sent mbufs to be freed");
}

TEST_P(Send, GathersSegments)
{
	catch_all(make_wq());
	for (const size_t size : {60, 64, 129, 1500}) {
		for (const size_t nb_segs : {2, 3, 4}) {
			send(to_mbuf(frame_to_send(size), send_pool,
				     (size + nb_segs - 1) / nb_segs));
			EXPECT_EQ(arrivals(1).at(0).bytes, frame_to_send(size))
				<< size << " " << nb_segs;
		}
	}
	await_freed(sender, send_pool);
}

TEST_P(Send, GathersAHeaderThatSpansSegments)
{
	const Bytes frame = ipv4().bytes();
	rte_rdma_rss_table *table = make_table(2, 2);

	spread({.table = table});
	for (const ptrdiff_t cut : {1, 13, 17, 30, 35}) {
		rte_mbuf *head = to_mbuf({frame.begin(), frame.begin() + cut}, send_pool);

		MUST(rte_pktmbuf_chain(head,
				       to_mbuf({frame.begin() + cut, frame.end()}, send_pool)));
		send(head);

		const Arrival found = arrivals(1).at(0);

		EXPECT_EQ(found.bytes, frame) << cut;
		EXPECT_EQ(found.hash, ipv4().hash()) << cut;
	}
}

TEST_P(Send, KeepsTheOrderOfLongBursts)
{
	const rte_rdma_raw_qp_conf conf = {.depth = 32};
	rte_rdma_raw_qp *qp = MUST(rte_rdma_raw_qp_create(a.worker, &conf));

	catch_all(make_wq());
	for (uint32_t first = 0; first < 1000; first += 100) {
		std::vector<rte_mbuf *> burst;
		size_t nb_taken = 0;

		for (uint32_t i = 0; i < 100; i++)
			burst.push_back(to_mbuf(frame_to_send(64, first + i), send_pool));
		poll_until(
			[&] {
				nb_taken +=
					rte_rdma_raw_qp_send(qp, &burst[nb_taken], 100 - nb_taken);
				return nb_taken == 100;
			},
			"room to send");

		const std::vector<Arrival> found = arrivals(100);

		for (uint32_t i = 0; i < found.size(); i++)
			ASSERT_EQ(found[i].bytes, frame_to_send(64, first + i));
	}
	await_freed(qp, send_pool);
	EXPECT_EQ(stats_of(qp).packets, 1000U);
	EXPECT_EQ(stats_of(qp).bytes, 64000U);
	EXPECT_EQ(stats_of(qp).errors, 0U);
}

TEST_P(Send, LeavesTheCallerWhatFindsNoRoom)
{
	SKIP_WITHOUT_LINK();
	rte_mempool *pool = mbuf_pool(4095, 64);
	uint32_t nb_taken = 0;

	catch_all(make_wq({.depth = 4096}));
	/* Nobody polls the other end, so the link fills. */
	for (;; nb_taken++) {
		rte_mbuf *frame = to_mbuf(frame_to_send(64, nb_taken), pool);

		if (rte_rdma_raw_qp_send(sender, &frame, 1) == 0) {
			EXPECT_EQ(Arrival(0, frame).bytes, frame_to_send(64, nb_taken));
			break;
		}
	}

	const std::vector<Arrival> found = arrivals(nb_taken);

	EXPECT_EQ(found.size(), nb_taken);
	EXPECT_EQ(number_of(found.back().bytes), nb_taken - 1);
	EXPECT_EQ(stats_of(sender).packets, nb_taken);
}

TEST_P(Send, GivesUpOneReference)
{
	rte_mbuf *frame = to_mbuf(frame_to_send(300), send_pool);

	/* With one pool at both ends, a link in memory could hand over the very mbuf. */
	catch_all(make_wq({.pool = send_pool, .port_id = 9}));
	frame->port = 3;

	const unsigned int nb_kept = rte_mempool_in_use_count(send_pool);

	for (int i = 0; i < 3; i++) {
		rte_mbuf_refcnt_update(frame, 1);
		send(frame);
		EXPECT_EQ(arrivals(1).at(0).bytes, frame_to_send(300));
	}
	send(MUST(rte_pktmbuf_clone(frame, send_pool)));
	EXPECT_EQ(arrivals(1).at(0).bytes, frame_to_send(300));
	poll_until(
		[&] {
			rte_rdma_raw_qp_send(sender, nullptr, 0);
			return rte_mbuf_refcnt_read(frame) == 1;
		},
		"the references");
	EXPECT_LE(rte_mempool_in_use_count(send_pool), nb_kept);
#if RTE_VERSION < RTE_VERSION_NUM(24, 7, 0, 0)
	EXPECT_EQ(frame->port, 3);
#else
	EXPECT_NE(frame->port, 9) << "net_ring writes its own number there, but the WQ must not";
#endif
	rte_pktmbuf_free(frame);
}

TEST_P(Send, CarriesTheLinksMtuWithATag)
{
	const size_t longest = a.info.link_mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN;

	catch_all(make_wq({.pool = mbuf_pool(255, longest)}));
	send(to_mbuf(frame_to_send(longest), mbuf_pool(1, longest)));
	EXPECT_EQ(arrivals(1).at(0).bytes, frame_to_send(longest));
}

TEST_P(Send, TakesAndCountsWhatCannotBeSent)
{
	const size_t too_long = a.info.link_mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + 1;
	rte_mbuf *frames[] = {
		to_mbuf(frame_to_send(64, 1), send_pool),
		to_mbuf(Bytes(RTE_ETHER_HDR_LEN - 1, 2), send_pool),
		to_mbuf(frame_to_send(too_long), mbuf_pool(1, too_long)),
		to_mbuf(frame_to_send(70, 2), send_pool),
		to_mbuf(frame_to_send(500), send_pool, 100),
		MUST(rte_pktmbuf_alloc(send_pool)),
	};

	catch_all(make_wq());
	ASSERT_EQ(rte_rdma_raw_qp_send(sender, frames, RTE_DIM(frames)), RTE_DIM(frames));

	const std::vector<Arrival> found = arrivals(2);

	EXPECT_EQ(found[0].bytes, frame_to_send(64, 1));
	EXPECT_EQ(found[1].bytes, frame_to_send(70, 2));
	EXPECT_EQ(found.size() + late_arrivals().size(), 2U);
	await_freed(sender, send_pool);
	EXPECT_EQ(stats_of(sender).errors, 4U);
	EXPECT_EQ(stats_of(sender).packets, 2U);
	EXPECT_EQ(stats_of(sender).bytes, 134U);
}
