/* SPDX-License-Identifier: BSD-3-Clause */

/* Raw queues on several workers and threads, and beside RDMA. */

#include <rte_ether.h>

#include "fixture.h"

using namespace rdma_test;

RAW_SUITE(Worker);

constexpr uint16_t ROCE_PORT = 4791;

static rte_rdma_worker *
make_worker(const Side &side, uint32_t flags)
{
	const rte_rdma_worker_conf conf = {.flags = flags, .max_conns = 1};

	return MUST(rte_rdma_worker_create(side.dev_id, &conf));
}

static bool
is_roce(const Bytes &frame)
{
	const auto word = [&](size_t at) { return frame.at(at) << 8 | frame.at(at + 1); };
	const size_t ip = RTE_ETHER_HDR_LEN + (word(12) == RTE_ETHER_TYPE_VLAN ? RTE_VLAN_HLEN : 0);

	if (word(ip - 2) == RTE_ETHER_TYPE_IPV4)
		return frame[ip + 9] == IPPROTO_UDP && word(ip + 22) == ROCE_PORT;
	return word(ip - 2) == RTE_ETHER_TYPE_IPV6 && frame[ip + 6] == IPPROTO_UDP &&
	       word(ip + 42) == ROCE_PORT;
}

TEST_P(Worker, OnEachThreadGetsItsShare)
{
	constexpr size_t NB_THREADS = 3;
	const std::vector<Packet> packets = many_flows(960);
	std::vector<Arrival> found[NB_THREADS];
	std::atomic<size_t> nb_found{0};
	std::vector<rte_rdma_worker *> workers;
	std::deque<Thread> threads;

	/* One of them is intermittent. */
	for (size_t i = 0; i < NB_THREADS; i++)
		make_wq({}, workers.emplace_back(
				    make_worker(b, i == 0 ? RTE_RDMA_WORKER_F_INTERMITTENT : 0)));
	spread({.table = make_table(NB_THREADS, 64)});
	for (size_t i = 0; i < NB_THREADS; i++) {
		threads.emplace_back([&, i](const Thread &self) {
			hold(workers[i]);
			poll_until(
				[&] {
					for (rte_mbuf *frame;
					     rte_rdma_wq_recv(wqs[i], &frame, 1) != 0; nb_found++)
						found[i].emplace_back(i, frame);
					return self.stopping();
				},
				"the case to end");
		});
	}
	for (const Packet &packet : packets) {
		poll_until([&] { return packet.number < nb_found + DEPTH / 2; }, "room");
		send(packet.bytes());
	}
	poll_until([&] { return nb_found >= packets.size(); }, "the last frames");
	threads.clear();

	std::set<uint32_t> numbers;

	for (size_t i = 0; i < NB_THREADS; i++) {
		for (const Arrival &arrival : found[i]) {
			const Packet &packet = packets.at(number_of(arrival.bytes));

			ASSERT_TRUE(numbers.insert(packet.number).second);
			ASSERT_EQ(packet.hash() % 64 % NB_THREADS, i);
			ASSERT_EQ(arrival.bytes, packet.bytes());
		}
	}
}

TEST_P(Worker, ThatReadAQueueEachCanFeedOneWq)
{
	if (GetParam().link_queues < 2)
		GTEST_SKIP() << "needs a link with two queues";

	constexpr uint32_t MOST_EACH = 40000;
	rte_rdma_worker *const senders[] = {a.worker, make_worker(a, 0)};
	rte_rdma_worker *const readers[] = {b.worker, make_worker(b, 0)};
	rte_rdma_raw_qp *const qps[] = {sender, MUST(rte_rdma_raw_qp_create(senders[1], nullptr))};
	const Bytes frames[] = {Packet{.ether_type = ETHER_TYPE_LOCAL, .size = 60}.bytes(),
				Packet{.ether_type = ETHER_TYPE_LOCAL, .size = 61}.bytes()};
	std::atomic<uint32_t> nb_found[2] = {};
	uint32_t nb_sent[2] = {};
	const auto feed = [&](size_t side) {
		if (nb_sent[side] == MOST_EACH || nb_sent[side] - nb_found[side] >= DEPTH / 2)
			return false;
		send(to_mbuf(frames[side], send_pool), qps[side]);
		nb_sent[side]++;
		poll_held();
		return true;
	};

	catch_all(make_wq());

	Thread other([&](const Thread &self) {
		hold(senders[1]);
		hold(readers[1]);
		while (!self.stopping())
			poll_until([&] { return feed(1) || self.stopping(); }, "room");
	});

	const auto take_some = [&] {
		for (const Arrival &arrival : arrivals(1))
			nb_found[arrival.bytes == frames[1]]++;
	};

	/* Threads that share a CPU would take minutes, and could not collide. */
	for (const auto end = Clock::now() + std::chrono::seconds(1);
	     nb_found[0] < MOST_EACH && Clock::now() < end; take_some())
		feed(0);
	other.join();
	while (nb_found[0] + nb_found[1] < nb_sent[0] + nb_sent[1])
		take_some();
	EXPECT_EQ(nb_found[0], nb_sent[0]);
	EXPECT_EQ(nb_found[1], nb_sent[1]);
	EXPECT_EQ(late_arrivals().size(), 0U);
}

TEST_P(Worker, IntermittentOnesNeedNoOtherAndHoldUpNone)
{
	rte_rdma_worker *sending = make_worker(a, RTE_RDMA_WORKER_F_INTERMITTENT);
	rte_rdma_worker *receiving = make_worker(b, RTE_RDMA_WORKER_F_INTERMITTENT);
	rte_rdma_raw_qp *qp = MUST(rte_rdma_raw_qp_create(sending, nullptr));
	rte_rdma_flow *flow = catch_all(make_wq({}, receiving));

	let_go(a.worker);
	let_go(b.worker);
	for (const Packet &packet : many_flows(20)) {
		rte_mbuf *frame = to_mbuf(packet.bytes(), send_pool);

		MUST(rte_rdma_worker_acquire(sending));
		ASSERT_EQ(rte_rdma_raw_qp_send(qp, &frame, 1), 1);
		MUST(rte_rdma_worker_release(sending));
		wait_until(
			[&] {
				MUST(rte_rdma_worker_acquire(receiving));
				MUST(rte_rdma_worker_poll(receiving));

				const uint16_t count = rte_rdma_wq_recv(wqs[0], &frame, 1);

				MUST(rte_rdma_worker_release(receiving));
				return count == 1;
			},
			"the frame");
		ASSERT_EQ(Arrival(0, frame).bytes, packet.bytes());
	}
	hold(a.worker);
	hold(b.worker);
	MUST(rte_rdma_flow_destroy(flow));
	wqs.clear();
	catch_all(make_wq());
	EXPECT_EQ(carry(many_flows(100)).size(), 100U);
}

TEST_P(Worker, IntermittentCannotSleep)
{
	rte_rdma_worker *worker = make_worker(b, RTE_RDMA_WORKER_F_INTERMITTENT);

	hold(worker);
	settle();
	EXPECT_LT(rte_rdma_worker_sleep_prepare(worker), 0);
}

TEST_P(Worker, ThatChecksItsHolderRefusesOthers)
{
	rte_rdma_worker *worker = make_worker(b, RTE_RDMA_WORKER_F_CHECK_HOLDER);
	rte_rdma_raw_qp *qp = MUST(rte_rdma_raw_qp_create(worker, nullptr));
	rte_mbuf *frame = to_mbuf(ipv4().bytes(), send_pool);

	rte_errno = 0;
	EXPECT_EQ(rte_rdma_raw_qp_send(qp, &frame, 1), 0);
	EXPECT_EQ(rte_errno, EPERM);
	rte_pktmbuf_free(frame);
	rte_errno = 0;
	EXPECT_EQ(rte_rdma_wq_recv(make_wq({}, worker), &frame, 1), 0);
	EXPECT_EQ(rte_errno, EPERM);
}

TEST_P(Worker, OfAnotherThreadTakesNewQueues)
{
	rte_rdma_wq *doomed = nullptr;

	{
		const Lent receiving(b.worker);
		const Lent sending(a.worker);

		doomed = make_wq();
		wqs.clear();
		spread({.table = make_table(2, 2)});
		MUST(rte_rdma_wq_destroy(doomed));
		MUST(rte_rdma_raw_qp_destroy(sender));
		sender = MUST(rte_rdma_raw_qp_create(a.worker, nullptr));
	}
	EXPECT_EQ(carry(ipv4()).queue, ipv4().hash() % 2);
}

TEST_P(Worker, CarriesRdmaAndFramesSideBySide)
{
	constexpr uint32_t SIZE = 20000;
	Buffer &source = buffer(SIZE), &dest = buffer(SIZE);
	const rte_rdma_mr *mr = expose(b.pd, dest);
	size_t nb_ours = 0;

	/* The rules come first, so that finding the neighbour must work through them too. */
	const rte_rdma_flow_conf everything = {.wq = make_wq()};
	const rte_rdma_wq_conf answers = {.pool = recv_pool, .depth = DEPTH};

	MUST(rte_rdma_flow_create(&everything));
	if (a.dev_id != b.dev_id)
		catch_all(wqs.emplace_back(MUST(rte_rdma_wq_create(a.worker, &answers))));

	const Pair pair = make_pair({}, patient());

	for (const Packet &packet : many_flows(50)) {
		source.fill(packet.number);
		post(pair.a, write_wr(source.at(), SIZE, remote(mr)));
		send(packet.bytes());
		ASSERT_EQ(next_completion(a.cq).status, RTE_RDMA_SUCCESS);
		ASSERT_TRUE(dest.holds(packet.number));
		while (nb_ours == packet.number) {
			for (const Arrival &arrival : arrivals(1)) {
				ASSERT_FALSE(is_roce(arrival.bytes));
				nb_ours += arrival.bytes == packet.bytes();
			}
		}
	}
	EXPECT_EQ(nb_ours, 50U);
}

TEST_P(Worker, PassesOnRoceForOtherHosts)
{
	Packet packet = ipv4();

	catch_all(make_wq());
	packet.dest_port = ROCE_PORT;
	EXPECT_TRUE(is_roce(carry(packet).bytes));
	/* As a router gets it. */
	memcpy(packet.dest_mac.data(), b.info.mac, sizeof(Mac));
	EXPECT_TRUE(is_roce(carry(packet).bytes));
}
