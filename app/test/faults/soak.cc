/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Traffic under loss, connections that come and go, and a heap that grows and shrinks, each on its
 * own thread. DPDK_RDMA_SOAK_S gives the seconds; the default is 6.
 */

#include <malloc.h>

#include <fstream>
#include <iostream>

#include <rte_mbuf.h>
#include <rte_pmd_rdma_roce.h>

#include "conformance/heap.h"

namespace rdma_test {

class Soak : public TargetTest {
protected:
	static constexpr uint32_t BULK = 100000;
	static constexpr uint32_t NB_MBUFS = 255;
	static constexpr int NB_ROUNDS = 12;
	/* A worker remembers 1,024 ended connections, and takes their memory as they come. */
	static constexpr int NB_IN_TIME_WAIT = 1100;

	struct Sizes {
		size_t dpdk, libc, resident;
	};

	static Sizes weigh()
	{
		const struct mallinfo2 libc = mallinfo2();
		size_t nb_pages = 0;

		std::ifstream("/proc/self/statm") >> nb_pages >> nb_pages;
		return {heap_in_use(), libc.uordblks + libc.hblkhd, nb_pages * getpagesize()};
	}

	/* A write, a read of it, an atomic, and an mbuf from a pool to a pool. */
	void exchange()
	{
		rte_mbuf *message = MUST(rte_pktmbuf_alloc(pool));
		rte_rdma_send_wr send = with_flags(send_wr(nullptr, 0), RTE_RDMA_WR_F_MBUF);
		const uint64_t seed = nb_exchanges++;
		const uint32_t length = 1 + seed * 7919 % BULK;

		fill_pattern(rte_pktmbuf_append(message, 1500), 1500, seed);
		fill_pattern(source->at(), length, seed);
		send.mbuf = message;
		post(pair.a, write_wr(source->at(), length, remote(target), 0));
		post(pair.a, read_wr(copy->at(), length, remote(target), 1));
		send.user = 3;
		post(pair.a, with_user(fetch_add_wr(old_count->at(), remote(counter), 1), 2));
		post(pair.a, send);
		ASSERT_TRUE(in_order(next_completions(a.cq, 4), RTE_RDMA_SUCCESS));
		ASSERT_TRUE(has_pattern(copy->at(), length, seed));
		ASSERT_EQ(*reinterpret_cast<uint64_t *>(old_count->at()), seed);

		const rte_rdma_completion arrival = next_completion(b.cq);

		ASSERT_TRUE(succeeded(arrival, RTE_RDMA_OP_RECV, 1500));
		EXPECT_TRUE(has_pattern(rte_pktmbuf_mtod(arrival.mbuf, void *), 1500, seed));
		rte_pktmbuf_free(arrival.mbuf);
	}

	static rte_rdma_send_wr with_user(rte_rdma_send_wr wr, uint64_t user)
	{
		wr.user = user;
		return wr;
	}

	/* On a second worker of each device, so frames also pass between workers. */
	void connect_once()
	{
		const rte_rdma_qp_attr attr = patient();
		const rte_rdma_conn_conf answer = {
			.attr = &attr, .timeout_ms = 60000, .flags = RTE_RDMA_CONN_F_ASYNC};
		const Pair call = {make_qp(caller), make_qp(callee)};
		rte_rdma_conn_conf conf = answer;

		conf.addr = b.addr;
		conf.port = rte_rdma_listener_port(listener);
		MUST(rte_rdma_connect(call.a, &conf));
		MUST(rte_rdma_accept(
			static_cast<rte_rdma_conn *>(
				next_event(callee.worker, RTE_RDMA_EVENT_CONNECT_REQUEST).object),
			call.b, &answer));
		next_event(caller.worker, RTE_RDMA_EVENT_CONNECTED);
		ASSERT_EQ(perform(call.a, caller.cq, write_wr(nullptr, 0, {})), RTE_RDMA_SUCCESS);
		MUST(rte_rdma_qp_destroy(call.a));
		MUST(rte_rdma_qp_destroy(call.b));
		nb_connections++;
	}

	void churn_heap(const Thread &self)
	{
		for (Churn churn(nb_blocks); !self.stopping(); nb_blocks++) {
			const Range block = churn.step();
			const rte_rdma_mr_conf conf = {.addr = block.start,
						       .length = block.length,
						       .access = RTE_RDMA_ACCESS_READ_WRITE};

			MUST(rte_rdma_mr_destroy(MUST(rte_rdma_mr_create(b.pd, &conf))));
			std::this_thread::sleep_for(std::chrono::milliseconds(5));
		}
	}

	void run_round(Clock::duration duration)
	{
		const Clock::time_point end = Clock::now() + duration;
		Thread heap([this](const Thread &self) { churn_heap(self); });
		Thread calls([this](const Thread &self) {
			hold(caller.worker);
			hold(callee.worker);
			while (!self.stopping()) {
				connect_once();
				poll_for(std::chrono::milliseconds(1));
			}
		});

		do
			exchange();
		while (Clock::now() < end && !HasFailure());
	}

	void SetUp() override
	{
		const rte_rdma_mr_conf word = {.length = 8,
					       .access = RTE_RDMA_ACCESS_LOCAL_WRITE |
							 RTE_RDMA_ACCESS_REMOTE_ATOMIC};

		TargetTest::SetUp();
		pool = mbuf_pool(NB_MBUFS, 2048);
		pair = establish({make_qp(a), make_qp(b, {.recv_pool = pool})}, patient(),
				 patient());
		source = &buffer(BULK);
		copy = &buffer(BULK);
		old_count = &buffer(8);
		target = expose(b.pd, buffer(BULK));
		counter = MUST(rte_rdma_mr_alloc(b.pd, &word));
		caller = open_side(a.dev_id);
		callee = open_side(b.dev_id);
		listener = MUST(rte_rdma_listen(callee.worker, nullptr));
		for (int i = 0; i < NB_IN_TIME_WAIT; i++)
			connect_once();
		nb_connections = 0;
		let_go(caller.worker);
		let_go(callee.worker);
		for (const Side *side : {&a, &b})
			MUST(rte_pmd_rdma_roce_loss_set(side->dev_id, 0.001, side->dev_id));
	}

	rte_mempool *pool = nullptr;
	uint64_t nb_exchanges = 0, nb_connections = 0, nb_blocks = 0;

private:
	Pair pair{};
	const Buffer *source = nullptr, *copy = nullptr, *old_count = nullptr;
	rte_rdma_mr *target = nullptr, *counter = nullptr;
	Side caller, callee;
	rte_rdma_listener *listener = nullptr;
};
RUN_ON_FIRST_TARGET(Soak);

/* The devices' own pools are checked as they close. */
TEST_P(Soak, EndsWithFlatMemoryAndEveryMbuf)
{
	constexpr size_t SLACK = 256
				 << 10; /* The map's tables come and go with the heap's shape. */
	const char *chosen = getenv("DPDK_RDMA_SOAK_S");
	const std::chrono::milliseconds duration(1000 *
						 std::stoul(chosen != nullptr ? chosen : "6"));
	Sizes warm{};

	for (int round = 1; round <= NB_ROUNDS && !HasFailure(); round++) {
		run_round(duration / NB_ROUNDS);

		const Sizes sizes = weigh();

		std::cout << nb_exchanges << " exchanges, " << nb_connections << " connections, "
			  << nb_blocks << " blocks; KiB: DPDK " << sizes.dpdk / 1024 << ", libc "
			  << sizes.libc / 1024 << ", resident " << sizes.resident / 1024
			  << std::endl;
		EXPECT_EQ(rte_mempool_avail_count(pool), NB_MBUFS);
		if (round <= NB_ROUNDS / 3)
			warm = {std::max(warm.dpdk, sizes.dpdk), std::max(warm.libc, sizes.libc)};
		EXPECT_LE(sizes.dpdk, warm.dpdk + SLACK / 16);
		EXPECT_LE(sizes.libc, warm.libc + SLACK);
	}
	EXPECT_NE(nb_connections * nb_blocks * stats_of(a.dev_id).retransmits, 0U);
}

} // namespace rdma_test
