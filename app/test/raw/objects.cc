/* SPDX-License-Identifier: BSD-3-Clause */

/* Making and destroying objects, and the reasons given for refusals. */

#include <rte_ether.h>

#include "fixture.h"

using namespace rdma_test;

RAW_SUITE(Object);
TARGET_SUITE(RawCapability);

/* `call` returns a positive errno. */
static testing::AssertionResult
refused(const std::function<int()> &call, int error, const char *reason)
{
	CapturedLog log;
	const int found = call();
	const std::string text = log.take();

	if (found == error && text.find(reason) != std::string::npos)
		return testing::AssertionSuccess();
	return testing::AssertionFailure() << "errno " << found << ", and the log has: " << text;
}

#define EXPECT_NOT_MADE(call, error, reason) \
	EXPECT_TRUE(refused([&] { return ERRNO_OF(call); }, error, reason))
#define EXPECT_REFUSED(call, error, reason) \
	EXPECT_TRUE(refused([&] { return -(call); }, error, reason))

static rte_rdma_wq *
try_wq(rte_rdma_worker *worker, const rte_rdma_wq_conf &conf)
{
	return rte_rdma_wq_create(worker, &conf);
}

static rte_rdma_raw_qp *
try_raw_qp(rte_rdma_worker *worker, const rte_rdma_raw_qp_conf &conf)
{
	return rte_rdma_raw_qp_create(worker, &conf);
}

static rte_rdma_flow *
try_flow(const rte_rdma_flow_conf &conf)
{
	return rte_rdma_flow_create(&conf);
}

TEST_P(RawCapability, IsNeededForQueues)
{
	const rte_rdma_wq_conf conf = {.pool = mbuf_pool(1023, 2048)};
	const int expected = capable(RTE_RDMA_CAPA_RAW) ? 0 : ENOTSUP;

	EXPECT_EQ(ERRNO_OF(rte_rdma_wq_create(b.worker, &conf)), expected);
	EXPECT_EQ(ERRNO_OF(rte_rdma_raw_qp_create(a.worker, nullptr)), expected);
}

TEST_P(Object, QueuesRefuseABadConf)
{
	const uint32_t too_deep = b.info.max_queue_depth + 1, too_many = b.info.max_sges + 1;

	EXPECT_NOT_MADE(try_wq(nullptr, {recv_pool}), EINVAL, "needs a worker");
	EXPECT_NOT_MADE(try_wq(b.worker, {}), EINVAL, "needs a pool");
	EXPECT_NOT_MADE(try_wq(b.worker, {recv_pool, too_deep}), EINVAL, "depth");
	EXPECT_NOT_MADE(try_wq(b.worker, {recv_pool, 0, too_many}), EINVAL, "max_segs");
	EXPECT_NOT_MADE(try_wq(b.worker, {.pool = recv_pool, .flags = 4}), EINVAL, "flags");
	EXPECT_NOT_MADE(try_wq(b.worker, {.pool = recv_pool, .reserved = 1}), EINVAL, "reserved");
	EXPECT_NOT_MADE(try_raw_qp(nullptr, {}), EINVAL, "needs a worker");
	EXPECT_NOT_MADE(try_raw_qp(b.worker, {.depth = too_deep}), EINVAL, "depth");
	EXPECT_NOT_MADE(try_raw_qp(b.worker, {.max_segs = too_many}), EINVAL, "max_segs");
	EXPECT_NOT_MADE(try_raw_qp(b.worker, {.flags = 2}), EINVAL, "flags");
	EXPECT_NOT_MADE(try_raw_qp(b.worker, {.reserved = 1}), EINVAL, "reserved");
}

TEST_P(Object, TablesRefuseBadEntriesAndKeepTheirOwn)
{
	rte_rdma_rss_table *table = make_table(2, 2);
	const uint32_t too_many = 2 * b.info.max_rss_table_size;
	std::vector<rte_rdma_wq *> entries(too_many, wqs[0]);
	const auto expect_refused = [&](uint32_t size, const char *reason) {
		EXPECT_NOT_MADE(rte_rdma_rss_table_create(entries.data(), size), EINVAL, reason);
		EXPECT_REFUSED(rte_rdma_rss_table_modify(table, entries.data(), size), EINVAL,
			       reason);
	};

	spread({.table = table});
	for (const uint32_t size : {0, 3, 6})
		expect_refused(size, "not a power of two");
	expect_refused(too_many, "the most is");
	entries[3] = nullptr;
	expect_refused(4, "entry 3");
	if (a.dev_id != b.dev_id) {
		entries[3] = MUST(try_wq(a.worker, {recv_pool}));
		expect_refused(4, "another device");
	}
	for (const Packet &packet : many_flows(8))
		EXPECT_EQ(carry(packet).queue, packet.hash() % 2);
}

TEST_P(Object, RssQpsRefuseABadConfAndKeepTheirOwn)
{
	rte_rdma_rss_table *table = make_table(2, 2);
	rte_rdma_rss_qp *qp = spread({.table = table});
	const uint8_t key[52] = {};
	const auto expect_refused = [&](const rte_rdma_rss_qp_conf &conf, const char *reason) {
		EXPECT_NOT_MADE(rte_rdma_rss_qp_create(&conf), EINVAL, reason);
		EXPECT_REFUSED(rte_rdma_rss_qp_modify(qp, &conf), EINVAL, reason);
	};

	for (const uint32_t size : {0, 39, 41, 52})
		expect_refused({table, key, size}, "it must have 40");
	expect_refused({table, nullptr, 40}, "no key");
	expect_refused({.table = table, .fields = RTE_RDMA_RSS_ALL + 1}, "fields");
	expect_refused({}, "needs a table");
	EXPECT_EQ(carry(ipv6()).hash, ipv6().hash());
}

TEST_P(Object, RulesRefuseABadConf)
{
	const rte_rdma_rss_qp_conf rss = {.table = make_table(1, 1)};
	rte_rdma_wq *wq = wqs[0];
	const auto expect_refused = [&](const rte_rdma_flow_fields &value,
					const rte_rdma_flow_fields &mask, const char *reason) {
		EXPECT_NOT_MADE(try_flow({nullptr, wq, 0, 0, value, mask}), EINVAL, reason);
	};

	EXPECT_NOT_MADE(try_flow({}), EINVAL, "either");
	EXPECT_NOT_MADE(try_flow({MUST(rte_rdma_rss_qp_create(&rss)), wq}), EINVAL, "either");
	EXPECT_NOT_MADE(try_flow({nullptr, wq, b.info.nb_flow_priorities}), EINVAL, "priority");
	EXPECT_NOT_MADE(try_flow({.wq = wq, .flags = 2}), EINVAL, "flags");
	expect_refused({.reserved = {1}}, {}, "reserved");
	expect_refused({.vlan = 4096}, {.vlan = 0xfff}, "12 bits");
	expect_refused({}, {.dest = {{1}}}, "need all of ether_type");
	expect_refused({.ether_type = RTE_ETHER_TYPE_ARP}, {.ether_type = 0xffff, .protocol = 0xff},
		       "need all of ether_type");
	expect_refused({.ether_type = RTE_ETHER_TYPE_IPV4, .protocol = IPPROTO_GRE},
		       {.ether_type = 0xffff, .dest_port = 1, .protocol = 0xff},
		       "need all of protocol");
}

TEST_P(Object, NullIsRefused)
{
	rte_rdma_raw_stats stats{};

	EXPECT_EQ(rte_rdma_wq_destroy(nullptr), -EINVAL);
	EXPECT_EQ(rte_rdma_raw_qp_destroy(nullptr), -EINVAL);
	EXPECT_EQ(rte_rdma_rss_table_destroy(nullptr), -EINVAL);
	EXPECT_EQ(rte_rdma_rss_qp_destroy(nullptr), -EINVAL);
	EXPECT_EQ(rte_rdma_flow_destroy(nullptr), -EINVAL);
	EXPECT_EQ(rte_rdma_wq_stats_get(nullptr, &stats), -EINVAL);
	EXPECT_EQ(rte_rdma_raw_qp_stats_get(sender, nullptr), -EINVAL);
	EXPECT_EQ(ERRNO_OF(rte_rdma_wq_create(b.worker, nullptr)), EINVAL);
	EXPECT_EQ(ERRNO_OF(rte_rdma_rss_table_create(nullptr, 1)), EINVAL);
	EXPECT_EQ(ERRNO_OF(rte_rdma_rss_qp_create(nullptr)), EINVAL);
	EXPECT_EQ(ERRNO_OF(rte_rdma_flow_create(nullptr)), EINVAL);
}

TEST_P(Object, InUseCannotBeDestroyed)
{
	const rte_rdma_rss_qp_conf conf = {.table = make_table(2, 2)};
	rte_rdma_rss_qp *qp = MUST(rte_rdma_rss_qp_create(&conf));
	rte_rdma_flow *to_qp = catch_all(qp);
	rte_rdma_flow *to_wq = MUST(try_flow({.wq = wqs[1], .mask = {.vlan = 1}}));

	EXPECT_REFUSED(rte_rdma_wq_destroy(wqs[0]), EBUSY, "RSS table");
	EXPECT_REFUSED(rte_rdma_rss_table_destroy(conf.table), EBUSY, "in use");
	EXPECT_REFUSED(rte_rdma_rss_qp_destroy(qp), EBUSY, "in use");
	EXPECT_EQ(carry(ipv4()).hash, ipv4().hash());
	EXPECT_EQ(rte_rdma_flow_destroy(to_qp), 0);
	EXPECT_EQ(rte_rdma_rss_qp_destroy(qp), 0);
	EXPECT_EQ(rte_rdma_rss_table_modify(conf.table, &wqs[1], 1), 0);
	EXPECT_EQ(rte_rdma_wq_destroy(wqs[0]), 0);
	EXPECT_EQ(rte_rdma_rss_table_destroy(conf.table), 0);
	EXPECT_REFUSED(rte_rdma_wq_destroy(wqs[1]), EBUSY, "flow rule");
	EXPECT_EQ(rte_rdma_flow_destroy(to_wq), 0);
	EXPECT_EQ(rte_rdma_wq_destroy(wqs[1]), 0);
}

TEST_P(Object, QueuesKeepTheirWorkerBusy)
{
	rte_rdma_worker *worker = MUST(rte_rdma_worker_create(b.dev_id, nullptr));
	rte_rdma_wq *wq = make_wq({}, worker);

	EXPECT_EQ(rte_rdma_worker_destroy(worker), -EBUSY);

	rte_rdma_raw_qp *qp = MUST(try_raw_qp(worker, {}));

	EXPECT_EQ(rte_rdma_wq_destroy(wq), 0);
	EXPECT_EQ(rte_rdma_worker_destroy(worker), -EBUSY);
	EXPECT_EQ(rte_rdma_raw_qp_destroy(qp), 0);
	EXPECT_EQ(rte_rdma_worker_destroy(worker), 0);
}

TEST_P(Object, DestroyingQueuesFreesTheirMbufs)
{
	rte_rdma_flow *flow = catch_all(make_wq());

	for (const Packet &packet : many_flows(40))
		send(packet.bytes());
	settle();
	MUST(rte_rdma_flow_destroy(flow));
	MUST(rte_rdma_wq_destroy(wqs[0]));
	MUST(rte_rdma_raw_qp_destroy(sender));
	settle();
	EXPECT_EQ(rte_mempool_in_use_count(recv_pool), 0U);
	EXPECT_EQ(rte_mempool_in_use_count(send_pool), 0U);
}

TEST_P(Object, ClosingDestroysThemThoughOldOnesUseNewOnes)
{
	rte_rdma_rss_table *table = make_table(1, 1);
	rte_rdma_rss_qp *qp = spread({.table = table});
	const rte_rdma_rss_qp_conf newer = {.table = make_table(2, 2)};

	MUST(rte_rdma_rss_qp_modify(qp, &newer));
	make_wq({}, MUST(rte_rdma_worker_create(b.dev_id, nullptr)));
	MUST(rte_rdma_rss_table_modify(newer.table, dealt(3, 4).data(), 4));
	for (const Packet &packet : many_flows(40))
		send(packet.bytes());
	settle();
	close_target();
	EXPECT_EQ(rte_mempool_in_use_count(recv_pool), 0U);
}
