/* SPDX-License-Identifier: BSD-3-Clause */

/* Counters of workers and QPs, and the dump. */

#include <map>
#include <set>

#include "shorthand.h"

namespace rdma_test {

TARGET_SUITE(Inspect);

using Counters = std::map<std::string, uint64_t>;

template <typename Object>
static Counters
counters_of(Object *object, int (*get)(Object *, rte_rdma_xstat *, unsigned int))
{
	std::vector<rte_rdma_xstat> xstats(MUST(get(object, nullptr, 0)));
	Counters counters;

	MUST(get(object, xstats.data(), xstats.size()));
	for (const rte_rdma_xstat &each : xstats)
		counters[each.name] = each.value;
	return counters;
}

static Counters
counters_of(rte_rdma_worker *worker)
{
	return counters_of(worker, rte_rdma_worker_xstats_get);
}

/* Those that are not zero, and that stay zero on a healthy QP. */
static Counters
counters_of(rte_rdma_qp *qp)
{
	const std::set<std::string> of_speed = {"sent_packets", "round_trip_ns",
						"least_round_trip_ns", "window",
						"limited_by_application"};
	Counters moved;

	for (const auto &counter : counters_of(qp, rte_rdma_qp_xstats_get))
		if (counter.second != 0 && of_speed.count(counter.first) == 0)
			moved.insert(counter);
	return moved;
}

static std::string
dump_of(int16_t dev_id)
{
	char *text = nullptr;
	size_t size = 0;
	FILE *file = MUST(open_memstream(&text, &size));
	const int result = rte_rdma_dump(dev_id, file);

	fclose(file);

	std::string dump(text, size);

	free(text);
	MUST(result);
	return dump;
}

TEST_P(Inspect, WorkerTellsBusyPollsFromIdleOnes)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_POLL_DRIVEN);
	const Pair pair = make_pair({}, {.mask = RTE_RDMA_QP_ATTR_TIMEOUT});

	ASSERT_TRUE(carries(pair, a.cq, b.cq));
	settle();

	const Counters before = counters_of(a.worker);

	for (int i = 0; i < 100; i++)
		ASSERT_EQ(rte_rdma_worker_poll(a.worker), 0);

	const Counters after = counters_of(a.worker);

	EXPECT_GT(before.at("busy_polls"), 0U);
	EXPECT_GT(before.at("busy_ns"), 0U);
	EXPECT_GT(before.at("tx_packets"), 0U);
	EXPECT_EQ(after.at("polls"), before.at("polls") + 100);
	EXPECT_EQ(after.at("busy_polls"), before.at("busy_polls"));
	EXPECT_EQ(after.at("busy_ns"), before.at("busy_ns"));
	EXPECT_GT(after.at("age_ns"), after.at("busy_ns"));
}

TEST_P(Inspect, ErrorsAreCountedOnTheirOwnWorker)
{
	const Side other = open_side(a.dev_id);
	const Pair pair = make_pair();

	ASSERT_NE(perform(pair.a, a.cq, write_wr(buffer(8).at(), 8, {4096, 0x1234})),
		  RTE_RDMA_SUCCESS);
	EXPECT_EQ(counters_of(a.worker).at("completion_errors"), 1U);
	EXPECT_EQ(counters_of(other.worker).at("completion_errors"), 0U);
	EXPECT_EQ(xstat(a.dev_id, "completion_errors"), 1U);
	EXPECT_EQ(rte_rdma_worker_xstats_get(a.worker, nullptr, 1), -EINVAL);
}

TEST_P(Inspect, DropsAreCountedOnTheirOwnQpUntilItIsReset)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_QP_STATS);
	const Pair pair = make_pair({}, {.mask = RTE_RDMA_QP_ATTR_TIMEOUT});
	const Pair bystanders = make_pair({}, {.mask = RTE_RDMA_QP_ATTR_TIMEOUT});

	ASSERT_TRUE(carries(bystanders, a.cq, b.cq));
	ASSERT_EQ(perform(pair.a, a.cq, write_wr(buffer(8).at(), 8, {4096, 0x1234})),
		  RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_EQ(counters_of(pair.a), (Counters{{"completion_errors", 1}, {"rx_fatal_naks", 1}}));
	EXPECT_EQ(counters_of(pair.b), (Counters{{"drop_access_denied", 1}, {"tx_fatal_naks", 1}}));
	EXPECT_EQ(counters_of(bystanders.a), Counters{});
	EXPECT_EQ(counters_of(bystanders.b), Counters{});
	MUST(move_to(pair.a, RTE_RDMA_QP_RESET));
	EXPECT_EQ(counters_of(pair.a), Counters{});
}

TEST_P(Inspect, QpSaysWhyItIsSlow)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_QP_STATS);
	const Pair pair = make_pair();
	const auto value = [&](const char *name) {
		return counters_of(pair.a, rte_rdma_qp_xstats_get).at(name);
	};
	char text[1024];

	poll_until([&] { return carries(pair, a.cq, b.cq) && value("round_trip_ns") != 0; },
		   "a round trip");
	EXPECT_NE(value("least_round_trip_ns"), 0U);
	EXPECT_NE(value("window"), 0U);
	EXPECT_NE(value("sent_packets"), 0U);
	EXPECT_EQ(value("limited_by_application"), 1U);

	post(pair.a, send_wr(nullptr, 0));
	poll_until([&] { return value("limited_by_receives") == 1; }, "the lack of a receive");
	poll_until([&] { return value("resent_packets") != 0; }, "a resend");
	EXPECT_EQ(value("limited_by_application"), 0U);
	MUST(rte_rdma_qp_explain(pair.a, text, sizeof(text)));
	for (const char *part :
	     {"The round trip is ", " packets, and ", "% were resent.", "It is limited by "})
		EXPECT_NE(strstr(text, part), nullptr) << text;
}

TEST_P(Inspect, QpWhoseCountersWereGivenAwaySaysSo)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_QP_STATS);
	constexpr size_t NB_KEPT = 512;
	rte_rdma_qp *sender = make_ud(a);
	rte_rdma_ah *ah = make_ah(a, b.addr);
	std::vector<rte_rdma_qp *> qps;
	const auto add_troubled_qp = [&] {
		const uint64_t before = xstat(b.dev_id, "drop_bad_qkey");

		qps.push_back(make_ud(b, {.send_depth = 1, .recv_depth = 1}));
		MUST(-perform(sender, a.cq,
			      addressed(send_wr(nullptr, 0), ah, rte_rdma_qp_num(qps.back()), 1)));
		poll_until([&] { return xstat(b.dev_id, "drop_bad_qkey") != before; }, "a drop");
	};
	const Counters one_drop = {{"drop_bad_qkey", 1}};

	while (qps.size() < NB_KEPT)
		add_troubled_qp();
	MUST(rte_rdma_qp_destroy(qps[7]));
	add_troubled_qp();
	EXPECT_EQ(counters_of(qps[0]), one_drop);
	add_troubled_qp();
	EXPECT_EQ(counters_of(qps[8]), (Counters{{"incomplete", 1}}));
	EXPECT_EQ(counters_of(qps[9]), one_drop);
	EXPECT_EQ(counters_of(qps.back()), one_drop);
}

TEST_P(Inspect, DumpShowsObjectsWhileTheyExistAndWaitsForNoWorker)
{
	const Pair pair = make_pair();
	rte_rdma_mr *mr = expose(a.pd, buffer(12345));
	std::ostringstream qp_line;

	qp_line << "qp_num=0x" << std::hex << rte_rdma_qp_num(pair.a)
		<< " type=RC state=RTS dest=" << format_addr(b.addr);
	post(pair.a, recv_wr(nullptr, 0));

	const std::vector<std::string> objects = {qp_line.str(), "queued_recvs=1", "length=12345 "};
	{
		const Lent stalled(a.worker, Lent::STALLS);
		const std::string dump = dump_of(a.dev_id);

		EXPECT_EQ(dump.find(std::string("device ") + a.info.name), 0U) << dump;
		EXPECT_NE(dump.find("addr=" + format_addr(a.addr)), std::string::npos) << dump;
		for (const std::string &object : objects)
			EXPECT_NE(dump.find(object), std::string::npos) << dump;
	}
	MUST(rte_rdma_qp_destroy(pair.a));
	MUST(rte_rdma_mr_destroy(mr));
	for (const std::string &object : objects)
		EXPECT_EQ(dump_of(a.dev_id).find(object), std::string::npos) << object;
}

TEST_P(Inspect, DumpReportsAFileThatIsFull)
{
	FILE *full = MUST(fopen("/dev/full", "we"));

	EXPECT_EQ(rte_rdma_dump(a.dev_id, full), -EIO);
	EXPECT_EQ(rte_rdma_dump(a.dev_id, nullptr), -EINVAL);
	fclose(full);
}

} // namespace rdma_test
