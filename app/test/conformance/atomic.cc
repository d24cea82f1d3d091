/* SPDX-License-Identifier: BSD-3-Clause */

/* Fetch-add and compare-swap. */

#include <algorithm>
#include <list>

#include "shorthand.h"

namespace rdma_test {

class Atomic : public TargetTest {
protected:
	void SetUp() override
	{
		TargetTest::SetUp();
		SKIP_WITHOUT(RTE_RDMA_CAPA_ATOMIC);

		const Buffer &words = buffer(3 * sizeof(*word));

		word = reinterpret_cast<uint64_t *>(words.at()) + 1;
		place = remote(expose(b.pd, words, ATOMIC_ACCESS), sizeof(*word));
		fetched = reinterpret_cast<uint64_t *>(buffer(sizeof(*fetched)).at());
	}

	void expect_neighbours_blank() const
	{
		EXPECT_TRUE(is_blank(word - 1, sizeof(*word)));
		EXPECT_TRUE(is_blank(word + 1, sizeof(*word)));
		EXPECT_TRUE(is_blank(fetched + 1, sizeof(*word)));
	}

	uint64_t *word = nullptr;
	Remote place{};
	uint64_t *fetched = nullptr;
};
RUN_ON_TARGETS(Atomic);

TEST_P(Atomic, FetchAddWorksOnHostOrderWordsAndWraps)
{
	const Pair pair = make_pair();

	*word = 0x01020304ffffffff;
	post(pair.a, fetch_add_wr(fetched, place, 0x1000000000000001));
	EXPECT_TRUE(succeeded(next_completion(a.cq), RTE_RDMA_OP_FETCH_ADD, 8));
	EXPECT_EQ(*fetched, 0x01020304ffffffffU);
	EXPECT_EQ(*word, 0x1102030500000000U);
	EXPECT_EQ(perform(pair.a, a.cq, fetch_add_wr(fetched, place, UINT64_MAX)),
		  RTE_RDMA_SUCCESS);
	EXPECT_EQ(*word, 0x11020304ffffffffU);
	EXPECT_TRUE(late_completions(b.cq).empty());
	expect_neighbours_blank();
}

TEST_P(Atomic, CompareSwapSwapsOnlyOnAMatchOfAllBits)
{
	constexpr uint64_t OLD = 0x0102030405060708;
	constexpr uint64_t NEW = 0x1112131415161718;
	const Pair pair = make_pair();

	*word = OLD;
	for (const uint64_t compare : {OLD ^ 1, OLD ^ UINT64_C(1) << 63, OLD}) {
		*fetched = 0;
		post(pair.a, compare_swap_wr(fetched, place, compare, NEW));
		EXPECT_TRUE(succeeded(next_completion(a.cq), RTE_RDMA_OP_COMPARE_SWAP, 8));
		EXPECT_EQ(*fetched, OLD);
		EXPECT_EQ(*word, compare == OLD ? NEW : OLD);
	}
	expect_neighbours_blank();
}

TEST_P(Atomic, WordMustBeAlignedAndInsideTheRegion)
{
	const Remote cut = remote(expose(b.pd, buffer(7), ATOMIC_ACCESS));

	EXPECT_TRUE(blames(perform(make_pair().a, a.cq,
				   fetch_add_wr(fetched, {place.addr + 4, place.rkey}, 1)),
			   RTE_RDMA_REMOTE_INVALID_REQUEST));
	EXPECT_EQ(perform(make_pair().a, a.cq, fetch_add_wr(fetched, cut, 1)),
		  RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_TRUE(is_blank(word, sizeof(*word)));
	expect_neighbours_blank();
}

TEST_P(Atomic, ResultIsEightBytesAtAnyAlignment)
{
	const Pair pair = make_pair();
	const Buffer &result = buffer(16, 3);
	rte_rdma_send_wr wr = fetch_add_wr(result.at(), place, 1);

	for (const uint32_t length : {0, 4, 9}) {
		wr.length = length;
		EXPECT_EQ(try_post(pair.a, wr), EINVAL) << length;
	}
	wr.length = 8;
	fill_pattern(word, 8, 1);
	EXPECT_EQ(perform(pair.a, a.cq, wr), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(result.holds(1, 8));
}

TEST_P(Atomic, FenceHoldsARequestUntilTheResultIsIn)
{
	const Buffer &sink = buffer(8);
	const rte_rdma_send_wr wrs[] = {
		unsignalled(fetch_add_wr(fetched, place, 1)),
		with_flags(write_wr(fetched, 8, remote(expose(b.pd, sink))), RTE_RDMA_WR_F_FENCE),
	};

	fill_pattern(word, 8, 1);
	ASSERT_EQ(rte_rdma_post_send(make_pair().a, wrs, 2), 2);
	EXPECT_TRUE(succeeded(next_completion(a.cq), RTE_RDMA_OP_WRITE, 8));
	EXPECT_TRUE(sink.holds(1));
}

TEST_P(Atomic, NoAddIsLostAcrossWorkersOnTheirOwnThreads)
{
	constexpr uint64_t NB_THREADS = 3;
	const uint64_t nb_adds = lighter(20000);
	auto *tickets = reinterpret_cast<uint64_t *>(buffer(8 * NB_THREADS * nb_adds).at());
	std::atomic<uint64_t> nb_posted{0}, nb_done{0};
	/* On a crowded machine each trip waits for a CPU, so only a standstill fails. */
	const auto await_all = [&] {
		while (nb_done != NB_THREADS)
			poll_until(
				[&, seen = nb_posted.load()] {
					return nb_posted != seen || nb_done == NB_THREADS;
				},
				"the threads to go on");
	};
	std::list<Thread> threads;

	*word = 0;
	let_go(a.worker);
	let_go(b.worker);
	/* Each thread holds a requester and its responder, so the responders run side by side. */
	for (uint64_t *own = tickets; own < tickets + NB_THREADS * nb_adds; own += nb_adds) {
		threads.emplace_back([&, own](const Thread &) {
			const Side requester = open_side(a.dev_id);
			const Side responder = open_side(b.dev_id);
			const Pair pair = establish({make_qp(requester), make_qp(responder)},
						    patient(), patient());

			EXPECT_TRUE(stream(pair.a, requester.cq, nb_adds, [&](uint64_t i) {
				rte_rdma_send_wr wr = fetch_add_wr(own + i, place, 1);

				wr.user = i;
				nb_posted++;
				return wr;
			}));
			nb_done++;
			await_all();
		});
	}
	await_all();
	threads.clear();
	EXPECT_EQ(*word, NB_THREADS * nb_adds);
	std::sort(tickets, tickets + NB_THREADS * nb_adds);
	for (uint64_t i = 0; i < NB_THREADS * nb_adds; i++)
		ASSERT_EQ(tickets[i], i);
}

} // namespace rdma_test
