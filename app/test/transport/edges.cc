/* SPDX-License-Identifier: BSD-3-Clause */

/* Recovery at its edges: crowds, gaps that never fill, and reports that make no sense. */

#include "requester.h"
#include "two_hosts.h"

using namespace sim;

namespace edges {

class Edges : public TwoHosts {
protected:
	Buffer small{8}, medium{4096};
};

TEST_F(Edges, AHealthyQpBehindDeadOnesGetsToTry)
{
	lay(60 * ms);
	near.poll_gap_ns = far.poll_gap_ns = 5 * ms;

	Qp &first = add(unset());

	for (int left = 20; left != 0; left--) {
		post(first, small);
		network.settle();
	}
	for (int left = 3000; left != 0; left--)
		post(add(unset(), true), small);

	Qp &healthy = add(unset());

	post(healthy, small);
	network.run_for(20000 * ms);
	EXPECT_EQ(healthy.state, RTE_RDMA_QP_RTS);
	EXPECT_EQ(healthy.requester.nb_sent, 1U);
}

TEST_F(Edges, ACrowdOutlivesSeveralPausesOfFiveSeconds)
{
	lay(20 * ms, 0.003);
	near.poll_gap_ns = far.poll_gap_ns = 1 * ms;
	for (int left = 1000; left != 0; left--)
		post(add(unset()), medium);
	for (int left = 4; left != 0; left--) {
		network.run_for(left == 4 ? 200 * ms : 2000 * ms);
		network.link_to(far).cut = true;
		network.run_for(5000 * ms);
		network.link_to(far).cut = false;
	}
	network.settle(100000 * ms);
	EXPECT_EQ(nb_completed(RTE_RDMA_SUCCESS), 1000U);
}

TEST_F(Edges, LaterAnswersDoNotPutOffATimeoutThatIsSet)
{
	lay(100 * us);

	rte_rdma_qp_attr attr = default_attr();

	attr.send_psn = attr.recv_psn = 0x1000; /* No offer is made just before the wrap. */

	Qp &qp = add(attr, false, 1024);
	bool has_dropped = false;

	network.tap = [&](const Frame &frame) {
		if (frame.header.opcode == ROCE_WRITE_FIRST && !std::exchange(has_dropped, true))
			return Fate::dropped;
		return frame.header.opcode == ROCE_READ_RESPONSE_FIRST ? Fate::dropped :
									 Fate::carried;
	};
	post(qp, medium);
	network.settle();
	ASSERT_TRUE(qp.requester.gets_reports);

	const uint64_t start_ns = network.now_ns;
	int nb_posted = 0;

	/* As an MTU black hole would, the path drops all long packets. */
	network.tap = [&](const Frame &frame) {
		return frame.header.length == 1024 ? Fate::dropped : Fate::carried;
	};
	Buffer one(1024);

	post(qp, one, RTE_RDMA_OP_READ);
	for (int left = 8; left != 0; left--)
		post(qp, small);
	for (; qp.state == RTE_RDMA_QP_RTS && nb_posted < 1000; nb_posted++) {
		post(qp, small);
		network.run_for(50 * ms);
	}
	EXPECT_LT((network.now_ns - start_ns) / ms, 9 * timeout_ns / ms);
}

TEST_F(Edges, APathThatNeverReordersKeepsAShortWaitForItsNaks)
{
	near.go_back_n();
	lay(100 * us, 1, 0.02);
	far.most_lateness_ns = 150 * us;
	far.longest_stall_ns = 2 * ms;
	traffic.add(near, far, RTE_RDMA_OP_WRITE, 8);
	traffic.run_for(2000 * ms);
	traffic.measure(network.link_to(far), 1000 * ms);
	EXPECT_LE(far.path_to(near.address).reorder_ns, 500 * us);
}

TEST_F(Edges, AShallowReaderAsksForEachLostResponseOnce)
{
	rte_rdma_qp_attr attr = unset();
	std::map<uint32_t, int> nb_seen;
	int nb_requests = 0;
	bool has_dropped = false;

	attr.max_rd_atomic = attr.max_dest_rd_atomic = 1;
	attr.send_psn = attr.recv_psn = 0x1000;
	lay(1 * ms, 100);
	far.most_lateness_ns = 50 * us;

	Qp &qp = add(attr);

	network.tap = [&](const Frame &frame) {
		return frame.header.opcode == ROCE_WRITE_FIRST &&
				       !std::exchange(has_dropped, true) ?
			       Fate::dropped :
			       Fate::carried;
	};
	post(qp, medium);
	network.settle();

	Buffer sink(8 << 10);

	network.tap = [&](const Frame &frame) {
		nb_requests += frame.header.opcode == ROCE_READ_REQUEST;
		return frame.header.opcode == ROCE_READ_RESPONSE_MIDDLE &&
				       frame.header.psn % 2 == 0 &&
				       nb_seen[frame.header.psn]++ == 0 ?
			       Fate::dropped :
			       Fate::carried;
	};
	post(qp, sink, RTE_RDMA_OP_READ);
	network.settle();
	EXPECT_EQ(nb_seen.size(), 3U);
	EXPECT_EQ(nb_requests, 4);
}

TEST_F(RcRequester, RandomReportsAndEarlyPacketsLeakNothing)
{
	host.is_lossless = false;
	attr.send_psn = 0x1000;
	for (uint64_t seed = 1; seed <= 300; seed++) {
		Random random(seed);

		attr.mask = seed % 2 ? 0 : default_attr().mask;
		restart();
		ASSERT_TRUE(host.holds_nothing()) << seed;
		send(8);
		give(ack(0, ROCE_NAK_SEQUENCE));
		for (int step = 0; step < 150 && qp->state == RTE_RDMA_QP_RTS; step++) {
			const int32_t psn = qp->requester.acked_seq - attr.send_psn +
					    random.pick({0, 0, 0, 1, 2, 3, 7, 20, -1});
			const int32_t request = qp->responder.expected_seq - attr.recv_psn +
						random.pick({0, 1, 2, 5, 4095, 4096, -1});
			Packet packet(ROCE_REPORT, psn, random.pick({0, 1, 2, 9, 600}),
				      random.between(0, 9999));

			completions();
			switch (random.between(0, 8)) {
			case 0:
				if (roce_sq_room(&qp->sq) != 0)
					random.chance(0.5) ? send(random.between(0, 30000)) :
							     read(1024 * random.between(1, 30));
				break;
			case 1:
			case 2:
				packet.solicited = random.chance(0.3);
				give(packet);
				break;
			case 3:
				give(ack(psn, random.pick<uint8_t>({31, 31, 31, 0x21, 0x60})));
				break;
			case 4:
				give(Packet(ROCE_READ_RESPONSE_LAST, psn, 1024));
				break;
			case 5:
				packet = Packet(ROCE_WRITE_ONLY, request);
				packet.va = ROCE_OFFER_ADDRESS;
				give(packet);
				break;
			case 6:
				give(Packet(ROCE_READ_REQUEST, request));
				break;
			default:
				wait(random.pick({10 * us, 100 * us, 3 * ms, 70 * ms}));
			}
			ASSERT_LE(qp->requester.next_seq - qp->requester.acked_seq, 4096U) << seed;
			ASSERT_LE(qp->stake.path->in_flight, 4096U) << seed;
		}
	}
}

} // namespace edges
