/* SPDX-License-Identifier: BSD-3-Clause */

/* Many connections on one engine, and the table that finds them. */

#include <algorithm>
#include <map>
#include <set>

#include "script.h"

namespace cm_test {

class Crowd : public Scripted {
protected:
	static constexpr uint32_t LIMIT = 1U << 20;

	Crowd() : Scripted({.max_owned = LIMIT, .nb_slots = LIMIT + 128})
	{
	}

	/* The most of these times that fall within any one tenth of their span. */
	static size_t densest_tenth(const std::multiset<uint64_t> &times)
	{
		const uint64_t tenth = (*times.rbegin() - *times.begin()) / 10;
		size_t most = 0;

		for (auto at = times.begin(); at != times.end(); ++at)
			most = std::max<size_t>(most,
						std::distance(at, times.upper_bound(*at + tenth)));
		return most;
	}
};

TEST_F(Crowd, SlotsGrowWithUseAndEveryRequestIsFoundAgain)
{
	constexpr uint32_t NB_REQUESTS = 70000;

	EXPECT_EQ(node.nb_slots, 0U);
	for (uint32_t i = 0; i < NB_REQUESTS; i++)
		requested(req(i));
	for (uint32_t i = 0; i < NB_REQUESTS; i++) {
		ASSERT_EQ(give(req(i)), nullptr);
		node.take(ROCE_CM_MRA);
	}
	EXPECT_EQ(node.nb_slots, NB_REQUESTS);
}

TEST_F(Crowd, ConnectionsThatComeAndGoReuseTheirSlots)
{
	for (uint32_t i = 0; i < 20000; i++) {
		node.reject(requested(req(i)));
		node.sent.clear();
	}
	EXPECT_LE(node.nb_slots, 1024U);
}

TEST_F(Crowd, WithoutMemoryARequestIsRefusedAsByAFullWorker)
{
	node.has_memory = false;
	EXPECT_EQ(give(req()), nullptr);
	EXPECT_EQ(node.take(ROCE_CM_REJ).fields().reason, ROCE_CM_REJ_NO_RESOURCES);
	node.has_memory = true;
	EXPECT_NE(give(req()), nullptr);
}

TEST_F(Crowd, RequestsLostTogetherDoNotComeBackTogether)
{
	std::multiset<uint64_t> times;

	for (int i = 0; i < 500; i++)
		times.insert(calling()->timer_ns);
	EXPECT_GT(*times.rbegin() - *times.begin(), 10 * MS);
	EXPECT_LT(densest_tenth(times), 100U);
}

TEST_F(Crowd, ConnectionsMadeTogetherDoNotProbeTogether)
{
	std::multiset<uint64_t> times;

	for (uint32_t i = 0; i < 500; i++) {
		Conn *conn = requested(req(i));

		node.accept(conn, {.peer_timeout_ms = 60000});
		roce_cm_heard(&node, conn, node.now_ns);
		node.sent.clear();
		times.insert(conn->timer_ns);
	}
	EXPECT_GT(*times.rbegin() - *times.begin(), 10 * SECOND);
	EXPECT_LT(densest_tenth(times), 100U);
}

/* Hashes of few bits give equal keys, and long chains. */
TEST(GrowingHash, AgreesWithAListOfWhatWasInserted)
{
	for (const uint32_t mask : {0xffU, 0xff0000ffU, 0xffffffffU}) {
		std::mt19937 random(mask);
		std::vector<rte_rdma_pmd_hash_node> nodes(5000);
		std::map<uint32_t, std::deque<rte_rdma_pmd_hash_node *>> newest_first;
		std::vector<bool> is_in(nodes.size());
		rte_rdma_pmd_hash table{};

		for (int step = 0; step < 30000; step++) {
			const size_t index = random() % nodes.size();
			rte_rdma_pmd_hash_node *node = &nodes[index];

			if (is_in[index]) {
				auto &alike = newest_first[node->hash];

				rte_rdma_pmd_hash_remove(&table, node);
				alike.erase(std::find(alike.begin(), alike.end(), node));
			} else {
				rte_rdma_pmd_hash_insert(&table, node, random() & mask);
				newest_first[node->hash].push_front(node);
			}
			is_in[index] = !is_in[index];
		}
		for (const auto &[hash, alike] : newest_first) {
			std::deque<rte_rdma_pmd_hash_node *> found;

			for (rte_rdma_pmd_hash_node *node = nullptr;
			     (node = rte_rdma_pmd_hash_find(&table, hash, node)) != nullptr;)
				found.push_back(node);
			ASSERT_EQ(found, alike);
		}
		EXPECT_GE(table.last + 1, table.count);
		rte_rdma_pmd_hash_free(&table);
	}
}

} // namespace cm_test
