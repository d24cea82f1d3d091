/* SPDX-License-Identifier: BSD-3-Clause */

/* Contexts: quotas, isolation and release. */

#include <cstring>

#include <rte_mempool.h>

#include "conformance/heap.h"
#include "exposure.h"

namespace rdma_test {

/* An end of b's device whose domain and CQ belong to a context. */
struct Tenant : Side {
	rte_rdma_context *context;

	rte_rdma_quota usage() const
	{
		rte_rdma_quota amounts{};

		MUST(rte_rdma_context_usage_get(context, &amounts));
		return amounts;
	}
};

class Context : public ExposureTest {
protected:
	void SetUp() override
	{
		ExposureTest::SetUp();
		SKIP_WITHOUT(RTE_RDMA_CAPA_MW_TYPE_2 | RTE_RDMA_CAPA_UD | RTE_RDMA_CAPA_SRQ |
			     RTE_RDMA_CAPA_CM);
	}

	Tenant make_tenant(const rte_rdma_quota &limits = {}, uint32_t pd_flags = 0)
	{
		rte_rdma_context *context = MUST(rte_rdma_context_create(b.dev_id, &limits));

		return {in_new_domain({.context = context, .flags = pd_flags}), context};
	}

	/* A tenant that may have three of a kind, counting those it starts with. */
	template <typename Object, typename Create>
	void check_quota(uint32_t rte_rdma_quota::*field, int (*destroy)(Object *), Create create)
	{
		rte_rdma_quota limits{};

		limits.*field = 3;

		const Tenant tenant = make_tenant(limits), neighbour = make_tenant(limits);
		Object *last = nullptr;

		for (uint32_t i = tenant.usage().*field; i < 3; i++)
			last = MUST(create(tenant));
		EXPECT_TRUE(refused([&] { return ERRNO_OF(create(tenant)); }, EDQUOT,
				    "the context's limit is 3"));
		EXPECT_EQ(tenant.usage().*field, 3U);
		MUST(create(neighbour));
		MUST(destroy(last));
		EXPECT_EQ(tenant.usage().*field, 2U);
		MUST(create(tenant));
	}

	/* One of everything, each using those that it can. */
	void furnish(const Tenant &tenant)
	{
		const rte_rdma_srq_conf srq_conf = {.pd = tenant.pd, .flush_cq = tenant.cq};
		const rte_rdma_listen_conf listen_conf = {.port = PORT, .context = tenant.context};
		const rte_rdma_mr_conf mr_conf = {.length = MIB, .access = BINDABLE};
		const rte_rdma_pd_conf pd_conf = {.context = tenant.context};
		rte_rdma_mw *mw = make_mw(tenant.pd);
		rte_rdma_srq *srq = MUST(rte_rdma_srq_create(tenant.worker, &srq_conf));
		const Pair pair =
			establish({make_qp(a), make_qp(tenant, {.pd = tenant.pd, .srq = srq})});

		bound(pair.b, tenant.cq,
		      next_bind(mw, MUST(rte_rdma_mr_alloc(tenant.pd, &mr_conf)), 0, MIB));
		MUST(rte_rdma_qp_destroy(pair.a));
		make_ah(tenant, a.addr);
		MUST(rte_rdma_listen(tenant.worker, &listen_conf));

		rte_rdma_mr *moved = MUST(rte_rdma_mr_alloc(tenant.pd, &mr_conf));

		MUST(rte_rdma_mr_modify(moved, MUST(rte_rdma_pd_create(b.dev_id, &pd_conf)),
					nullptr));
	}

	static constexpr uint16_t PORT = 7471;
};
RUN_ON_TARGETS(Context);

TEST_P(Context, LimitsEachKindOfObject)
{
	const rte_rdma_mr_conf mr_conf = {buffer(8).at(), 8};
	const rte_rdma_path path = {.dest = a.addr};

	check_quota(&rte_rdma_quota::pds, rte_rdma_pd_destroy, [](const Tenant &tenant) {
		const rte_rdma_pd_conf conf = {.context = tenant.context};

		return rte_rdma_pd_create(tenant.dev_id, &conf);
	});
	check_quota(&rte_rdma_quota::mrs, rte_rdma_mr_destroy,
		    [&](const Tenant &tenant) { return rte_rdma_mr_create(tenant.pd, &mr_conf); });
	check_quota(&rte_rdma_quota::mws, rte_rdma_mw_destroy,
		    [](const Tenant &tenant) { return rte_rdma_mw_create(tenant.pd, nullptr); });
	check_quota(&rte_rdma_quota::ahs, rte_rdma_ah_destroy,
		    [&](const Tenant &tenant) { return rte_rdma_ah_create(tenant.pd, &path); });
	check_quota(&rte_rdma_quota::cqs, rte_rdma_cq_destroy, [](const Tenant &tenant) {
		const rte_rdma_cq_conf conf = {.context = tenant.context};

		return rte_rdma_cq_create(tenant.worker, &conf);
	});
	check_quota(&rte_rdma_quota::srqs, rte_rdma_srq_destroy, [](const Tenant &tenant) {
		const rte_rdma_srq_conf conf = {.pd = tenant.pd};

		return rte_rdma_srq_create(tenant.worker, &conf);
	});
	check_quota(&rte_rdma_quota::qps, rte_rdma_qp_destroy, [](const Tenant &tenant) {
		const rte_rdma_qp_conf conf = {.pd = tenant.pd, .send_cq = tenant.cq};

		return rte_rdma_qp_create(tenant.worker, &conf);
	});
	check_quota(&rte_rdma_quota::listeners, rte_rdma_listener_destroy,
		    [](const Tenant &tenant) {
			    const rte_rdma_listen_conf conf = {.context = tenant.context};

			    return rte_rdma_listen(tenant.worker, &conf);
		    });
}

TEST_P(Context, LimitsTheBytesOfItsRegions)
{
	const Tenant tenant = make_tenant({.mr_bytes = 1000, .mrs = 2});
	void *addr = buffer(2000).at();
	rte_rdma_mr *mr = make_mr(tenant.pd, {addr, 600, RTE_RDMA_ACCESS_READ_WRITE});
	const auto create = [&](const rte_rdma_mr_conf &conf) {
		return ERRNO_OF(rte_rdma_mr_create(tenant.pd, &conf));
	};
	const auto resize = [&](uint64_t length) {
		const rte_rdma_mr_conf conf = {addr, length, RTE_RDMA_ACCESS_READ_WRITE};

		return rte_rdma_mr_modify(mr, nullptr, &conf);
	};

	EXPECT_TRUE(refused([&] { return create({addr, 401}); }, EDQUOT, "limit of 1000"));
	EXPECT_EQ(create({addr, 100, 0, rte_rdma_mr_rkey(mr)}),
		  capable(RTE_RDMA_CAPA_CHOOSE_NUMBERS) ? EEXIST : ENOTSUP);
	EXPECT_EQ(create({addr, 300}), 0);
	EXPECT_TRUE(refused([&] { return resize(701); }, EDQUOT, "limit of 1000"));
	EXPECT_EQ(write(pair_to(tenant), remote(mr), 600), RTE_RDMA_SUCCESS);
	EXPECT_EQ(tenant.usage().mr_bytes, 900U);
	/* The old region and the new one count as one, in bytes and in number. */
	EXPECT_EQ(resize(700), 0);
	EXPECT_EQ(tenant.usage().mr_bytes, 1000U);
	EXPECT_EQ(resize(1), 0);
	EXPECT_EQ(tenant.usage().mr_bytes, 301U);
	MUST(rte_rdma_mr_destroy(mr));
	EXPECT_EQ(tenant.usage().mr_bytes, 300U);
}

TEST_P(Context, AllocationBeyondTheLimitNeverTouchesTheHeap)
{
	const Tenant tenant = make_tenant({.mr_bytes = MIB});
	HeapWatch watch;

	for (const uint64_t length : {UINT64_C(32) * MIB, UINT64_C(1) << 40}) {
		const rte_rdma_mr_conf conf = {.length = length};

		EXPECT_TRUE(refused([&] { return ERRNO_OF(rte_rdma_mr_alloc(tenant.pd, &conf)); },
				    EDQUOT, "limit of"));
	}
	EXPECT_TRUE(watch.take_releases().empty());
	EXPECT_EQ(tenant.usage().mr_bytes, 0U);
}

TEST_P(Context, ObjectsOfDifferentOwnersDoNotCombine)
{
	const Tenant own = make_tenant();
	const Side others[] = {make_tenant(), b};
	rte_rdma_mr *mr = expose(own.pd, buffer(8), BINDABLE);
	rte_rdma_qp *qp = pair_to(own).b;
	rte_rdma_qp *datagram_qp = make_ud(own, {.pd = own.pd});

	for (const Side &other : others) {
		const rte_rdma_srq_conf foreign_srq = {.pd = other.pd};
		const rte_rdma_srq_conf mixed_srq = {.pd = own.pd, .flush_cq = other.cq};
		const rte_rdma_qp_conf mixed_qps[] = {
			{.pd = other.pd, .send_cq = own.cq},
			{.pd = own.pd, .send_cq = other.cq},
			{.pd = own.pd, .send_cq = own.cq, .recv_cq = other.cq},
			{.pd = own.pd,
			 .send_cq = own.cq,
			 .srq = MUST(rte_rdma_srq_create(b.worker, &foreign_srq))},
		};
		std::vector<std::function<int()>> calls = {
			[&] { return ERRNO_OF(rte_rdma_srq_create(b.worker, &mixed_srq)); },
			[&] { return rte_rdma_mr_modify(mr, other.pd, nullptr); },
		};
		rte_rdma_mr *foreign_mr = expose(other.pd, buffer(8), BINDABLE);

		for (const rte_rdma_qp_conf &conf : mixed_qps)
			calls.emplace_back(
				[&] { return ERRNO_OF(rte_rdma_qp_create(b.worker, &conf)); });
		for (const auto &call : calls)
			EXPECT_TRUE(refused(call, EPERM, "belong to different contexts"));
		EXPECT_EQ(try_post(qp, bind_wr(next_bind(make_mw(other.pd), mr, 0, 8))), EINVAL);
		EXPECT_EQ(try_post(qp, bind_wr(next_bind(make_mw(own.pd), foreign_mr, 0, 8))),
			  EINVAL);
		EXPECT_EQ(try_post(datagram_qp,
				   addressed(send_wr(nullptr, 0), make_ah(other, a.addr), 2)),
			  EINVAL);
	}
}

TEST_P(Context, KeysOfAnotherOpenNothing)
{
	const Tenant victim = make_tenant(), other = make_tenant({}, RTE_RDMA_PD_F_NO_AUTO_MAP);
	const Buffer &secret = buffer(64).fill(2), &sink = buffer(64);
	rte_rdma_mr *mr = expose(victim.pd, secret, BINDABLE | REMOTE_READ_WRITE);
	const Pair pair = pair_to(victim);
	const Remote window = bound(pair.b, victim.cq, next_bind(make_mw(victim.pd), mr, 0, 64));
	const rte_rdma_send_wr leak = write_wr(secret.at(), 64, remote(expose(a.pd, sink)));
	uint32_t automatic_key = 0;

	ASSERT_EQ(rte_rdma_pd_translate(victim.pd, secret.at(), 64, &automatic_key), 64U);
	for (const Remote place : {remote(mr), window})
		EXPECT_EQ(write(pair_to(other), place), RTE_RDMA_REMOTE_ACCESS_ERROR);
	for (const uint32_t lkey : {rte_rdma_mr_lkey(mr), automatic_key})
		EXPECT_TRUE(blames(perform(pair_to(other).b, other.cq, with_lkey(leak, lkey)),
				   RTE_RDMA_LOCAL_PROTECTION_ERROR));
	EXPECT_EQ(try_post(pair_to(other).b, leak), EFAULT);
	EXPECT_EQ(perform(pair_to(other).b, other.cq, invalidate_wr(window.rkey)),
		  RTE_RDMA_WINDOW_ERROR);
	EXPECT_TRUE(reads(pair, window, 64, 2));
	EXPECT_TRUE(sink.untouched());
}

TEST_P(Context, KeyToAllMemoryReachesOnlyWhatWasMappedByHand)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MR_ALL_MEMORY);

	const Tenant open = make_tenant();
	const Tenant closed = make_tenant({.mr_bytes = 1}, RTE_RDMA_PD_F_NO_AUTO_MAP);
	const rte_rdma_mr_conf conf = {.access = RTE_RDMA_ACCESS_READ_WRITE,
				       .flags = RTE_RDMA_MR_F_ALL_MEMORY};
	const rte_rdma_pd_hooks hooks = {.get_key = [](void *, void *, uint64_t *, uint32_t *lkey) {
		*lkey = 1;
		return 0;
	}};
	const uint32_t rkey = rte_rdma_mr_rkey(make_mr(closed.pd, conf));
	const Buffer &heap = buffer(8);
	const Mapping own(page_size());

	EXPECT_TRUE(refused([&] { return ERRNO_OF(rte_rdma_mr_create(open.pd, &conf)); }, EPERM,
			    "would reach other contexts"));
	EXPECT_TRUE(refused([&] { return rte_rdma_pd_hooks_set(closed.pd, &hooks); }, EPERM,
			    "would reach other contexts"));
	MUST(rte_rdma_pd_map(closed.pd, own.at(), page_size()));
	EXPECT_EQ(write(pair_to(closed), {uint64_t(own.at()), rkey}, 8), RTE_RDMA_SUCCESS);
	EXPECT_EQ(write(pair_to(closed), {uint64_t(heap.at()), rkey}),
		  RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_TRUE(has_pattern(own.at(), 8, 1) && heap.untouched());
}

TEST_P(Context, OnlyItsQpsAcceptFromItsListener)
{
	const Tenant tenant = make_tenant(), other = make_tenant();
	const rte_rdma_listen_conf conf = {.port = PORT, .context = tenant.context};
	const rte_rdma_conn_conf to_tenant = {
		.addr = b.addr, .port = PORT, .timeout_ms = 30000, .flags = RTE_RDMA_CONN_F_ASYNC};
	rte_rdma_listener *listener = MUST(rte_rdma_listen(b.worker, &conf));
	const Pair pair = {make_qp(a), make_qp(tenant, {.pd = tenant.pd})};

	MUST(rte_rdma_connect(pair.a, &to_tenant));

	rte_rdma_conn *request = MUST(rte_rdma_listener_wait(listener, 30000));

	for (rte_rdma_qp *qp : {make_qp(other, {.pd = other.pd}), make_qp(b)})
		EXPECT_TRUE(refused([&] { return rte_rdma_accept(request, qp, nullptr); }, EPERM,
				    "belong to different contexts"));
	ASSERT_EQ(rte_rdma_accept(request, pair.b, nullptr), 0);
	next_event(a.worker, RTE_RDMA_EVENT_CONNECTED);
	EXPECT_TRUE(carries(pair, a.cq, tenant.cq));
	ASSERT_EQ(rte_rdma_context_destroy(tenant.context), 0);
	EXPECT_EQ(next_event(a.worker, RTE_RDMA_EVENT_DISCONNECTED).object, pair.a);
}

TEST_P(Context, DestroyReleasesAllThatItOwns)
{
	const Side spare = open_side(b.dev_id);
	const rte_rdma_quota expected = {2 * MIB, 2, 2, 1, 1, 1, 1, 1, 1};

	MUST(rte_rdma_cq_destroy(spare.cq));
	b.worker = spare.worker;
	/* The second tenant needs the first one's port, and the worker must end up unused. */
	for (int round = 0; round < 2; round++) {
		const size_t heap_before = heap_in_use();
		const Tenant tenant = make_tenant();

		furnish(tenant);

		const rte_rdma_quota usage = tenant.usage();

		EXPECT_EQ(memcmp(&usage, &expected, sizeof(usage)), 0);
		ASSERT_EQ(rte_rdma_context_destroy(tenant.context), 0);
		EXPECT_LT(heap_in_use(), heap_before + MIB);
	}
	forget(spare.worker);
	EXPECT_EQ(rte_rdma_worker_destroy(spare.worker), 0);
}

TEST_P(Context, GoesWithItsDevice)
{
	furnish(make_tenant());
	forget_all();
	EXPECT_EQ(rte_rdma_close(b.dev_id), 0);
}

TEST_P(Context, DestroyUnderTrafficSparesItsNeighbour)
{
	const Tenant neighbour = make_tenant();
	const Pair steady = pair_to(neighbour);
	const Buffer &source = buffer(256 * KIB).fill(1), &neighbours_range = buffer(source.size());
	const Remote neighbours_place = remote(expose(neighbour.pd, neighbours_range));
	const Side client = with_own_cq(a);
	rte_mempool *pool = mbuf_pool(255, 2048);
	Buffer &range = buffer(source.size());
	const Lent server(b.worker);

	for (int round = 0; round < 5; round++) {
		const Tenant tenant = make_tenant();
		const Remote place = remote(expose(tenant.pd, range));
		const Pair pair = establish(
			{make_qp(client), make_qp(tenant, {.pd = tenant.pd, .recv_pool = pool})},
			patient(), patient());

		for (uint64_t i = 0; i < 32; i++) {
			post(pair.a, write_wr(source.at(), source.size(), place));
			post(pair.a, send_wr(source.at(), 6000));
			post(steady.a, write_wr(source.at(), source.size(), neighbours_place, i));
		}
		poll_until_written(range.at());
		ASSERT_EQ(rte_rdma_context_destroy(tenant.context), 0);
		range.clear();
		EXPECT_TRUE(in_order(next_completions(a.cq, 32), RTE_RDMA_SUCCESS));
		EXPECT_TRUE(range.untouched() && neighbours_range.holds(1));
		EXPECT_EQ(rte_mempool_avail_count(pool), pool->size);
		MUST(rte_rdma_qp_destroy(pair.a));
	}
}

TEST_P(Context, DestroyOnAStuckWorkerCanBeRepeated)
{
	const rte_rdma_worker_conf conf = {.ctrl_timeout_ms = 20};

	b = open_side(b.dev_id, conf);

	const Tenant tenant = make_tenant();

	furnish(tenant);
	{
		const Lent stalled(b.worker, Lent::STALLS);

		EXPECT_EQ(rte_rdma_context_destroy(tenant.context), -ETIMEDOUT);
		EXPECT_EQ(tenant.usage().qps, 1U);
	}
	EXPECT_EQ(rte_rdma_context_destroy(tenant.context), 0);
}

} // namespace rdma_test
