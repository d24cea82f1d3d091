/* SPDX-License-Identifier: BSD-3-Clause */

/* Registering a region anew. */

#include "exposure.h"

namespace rdma_test {

class Modify : public ExposureTest {
protected:
	void SetUp() override
	{
		ExposureTest::SetUp();
		first = &buffer(SIZE);
		second = &buffer(SIZE);
		mr = expose(b.pd, *first, RTE_RDMA_ACCESS_READ_WRITE);
		old = remote(mr);
	}

	int modify(const rte_rdma_mr_conf &conf, rte_rdma_pd *pd = nullptr)
	{
		return rte_rdma_mr_modify(mr, pd, &conf);
	}

	static constexpr uint32_t SIZE = 5000;
	Buffer *first = nullptr;
	Buffer *second = nullptr;
	rte_rdma_mr *mr = nullptr;
	Remote old{};
};
RUN_ON_TARGETS(Modify);

TEST_P(Modify, MovesTheRangeAndRevokesTheOldKeys)
{
	const uint32_t old_lkey = rte_rdma_mr_lkey(mr);

	ASSERT_EQ(modify({second->at(), 100, RTE_RDMA_ACCESS_READ_WRITE}), 0);
	EXPECT_EQ(write(remote(mr), 100), RTE_RDMA_SUCCESS);
	for (const Remote place : {old, Remote{old.addr, remote(mr).rkey},
				   Remote{remote(mr).addr, old.rkey}, remote(mr, 100)})
		EXPECT_EQ(write(place, 1, 2), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_TRUE(first->untouched() && second->holds(1, 100));

	const Remote sink = remote(expose(a.pd, buffer(8)));

	EXPECT_EQ(perform(pair_to(b).b, b.cq,
			  with_lkey(write_wr(second->at(), 8, sink), rte_rdma_mr_lkey(mr))),
		  RTE_RDMA_SUCCESS);
	EXPECT_TRUE(blames(
		perform(pair_to(b).b, b.cq, with_lkey(write_wr(first->at(), 8, sink), old_lkey)),
		RTE_RDMA_LOCAL_PROTECTION_ERROR));
}

TEST_P(Modify, ChangesTheRightsAlone)
{
	first->fill(2);
	ASSERT_EQ(modify({.access = RTE_RDMA_ACCESS_REMOTE_READ}), 0);
	EXPECT_EQ(remote(mr).addr, old.addr);
	EXPECT_EQ(write(remote(mr)), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_TRUE(reads(pair_to(b), remote(mr), SIZE, 2));
	ASSERT_EQ(modify({.access = RTE_RDMA_ACCESS_READ_WRITE}), 0);
	EXPECT_EQ(write(remote(mr), SIZE), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(first->holds(1));
}

TEST_P(Modify, MovesToAnotherDomainAndKeepsItBusy)
{
	const Side other = in_new_domain();
	const Pair pair = pair_to(other);

	ASSERT_EQ(rte_rdma_mr_modify(mr, other.pd, nullptr), 0);
	EXPECT_EQ(write(remote(mr)), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_EQ(write(pair, remote(mr), SIZE), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(first->holds(1));
	MUST(rte_rdma_qp_destroy(pair.b));
	EXPECT_EQ(rte_rdma_pd_destroy(other.pd), -EBUSY);
	ASSERT_EQ(rte_rdma_mr_modify(mr, b.pd, nullptr), 0);
	EXPECT_EQ(rte_rdma_pd_destroy(other.pd), 0);
	/* Closing must destroy the region before a domain that is newer than it. */
	EXPECT_EQ(rte_rdma_mr_modify(mr, in_new_domain().pd, nullptr), 0);
}

TEST_P(Modify, ChangesTheShapeAndKeepsWhatIsNotNamed)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MR_LIST | RTE_RDMA_CAPA_MR_REMOTE_ADDR);

	const rte_rdma_range list[] = {{second->at(), SIZE}, {first->at(), SIZE}};

	ASSERT_EQ(modify({.buffers = list, .nb_buffers = 2}), 0);
	ASSERT_EQ(modify({.remote_addr = 0x5000, .flags = RTE_RDMA_MR_F_REMOTE_ADDR}), 0);
	EXPECT_EQ(modify({.access = RTE_RDMA_ACCESS_REMOTE_WRITE}), -EINVAL);
	ASSERT_EQ(modify({.access = RTE_RDMA_ACCESS_READ_WRITE}), 0);
	EXPECT_EQ(write({0x5000, rte_rdma_mr_rkey(mr)}, 2 * SIZE), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(second->holds(1) && has_pattern(first->at(), SIZE, 1, SIZE));

	ASSERT_EQ(modify({first->at(), SIZE, RTE_RDMA_ACCESS_READ_WRITE}), 0);
	EXPECT_EQ(write({old.addr, rte_rdma_mr_rkey(mr)}, SIZE, 2), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(first->holds(2));
}

TEST_P(Modify, FailureLeavesTheOldRegionWorking)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CHOOSE_NUMBERS | RTE_RDMA_CAPA_MR_LIST);

	const uint32_t taken = rte_rdma_mr_rkey(expose(b.pd, *second));
	const rte_rdma_range list[] = {{second->at(), SIZE}, {second->at(), 0}};
	const Mapping constant(page_size());
	const struct {
		rte_rdma_mr_conf conf;
		int error;
		const char *reason;
	} cases[] = {
		{{second->at(), 0}, EINVAL, "of 0 bytes"},
		{{.access = RTE_RDMA_ACCESS_REMOTE_WRITE}, EINVAL, "lacks LOCAL_WRITE"},
		{{.flags = 1U << 9}, EINVAL, "unknown region flags"},
		{{.remote_addr = UINT64_MAX, .flags = RTE_RDMA_MR_F_REMOTE_ADDR}, EINVAL, "wrap"},
		{{.buffers = list, .nb_buffers = 2}, EINVAL, "of 0 bytes"},
		{{.rkey = taken, .buffers = list, .nb_buffers = 1}, EEXIST, "another key"},
		{{constant.at(), 8, RTE_RDMA_ACCESS_LOCAL_WRITE}, EFAULT, "can be written"},
	};
	rte_rdma_pd *other_pd = in_new_domain().pd;
	const Pair pair = pair_to(b);
	uint64_t seed = 0;

	ASSERT_EQ(mprotect(constant.at(), page_size(), PROT_READ), 0);
	for (const auto &each : cases) {
		EXPECT_TRUE(refused([&] { return modify(each.conf, other_pd); }, each.error,
				    each.reason));
		EXPECT_EQ(rte_rdma_mr_rkey(mr), old.rkey);
		EXPECT_EQ(write(pair, old, SIZE, ++seed), RTE_RDMA_SUCCESS);
		EXPECT_TRUE(first->holds(seed) && second->untouched());
	}
	EXPECT_EQ(rte_rdma_pd_destroy(other_pd), 0);
}

TEST_P(Modify, AllocatedRegionKeepsItsMemoryAndStillFreesIt)
{
	const rte_rdma_mr_conf conf = {.length = MIB};

	mr = MUST(rte_rdma_mr_alloc(b.pd, &conf));
	EXPECT_TRUE(refused(
		[&] {
			return modify({second->at(), SIZE});
		},
		EINVAL, "keeps its memory"));
	ASSERT_EQ(modify({.access = RTE_RDMA_ACCESS_READ_WRITE}), 0);
	EXPECT_EQ(write(remote(mr), SIZE), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(has_pattern(rte_rdma_mr_addr(mr), SIZE, 1));

	const size_t heap_with_region = heap_in_use();

	MUST(rte_rdma_mr_destroy(mr));
	EXPECT_LE(heap_in_use(), heap_with_region - MIB);
}

TEST_P(Modify, KeptKeyShowsNoGapAndLeavesTheOldMemoryAlone)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CHOOSE_NUMBERS | RTE_RDMA_CAPA_MR_REMOTE_ADDR);

	const Pair pair = pair_to(b);
	const Buffer &source = buffer(SIZE).fill(1);
	const auto move_onto = [&](const Buffer &range) {
		MUST(modify({.addr = range.at(),
			     .length = SIZE,
			     .access = RTE_RDMA_ACCESS_READ_WRITE,
			     .rkey = old.rkey,
			     .flags = RTE_RDMA_MR_F_REMOTE_ADDR}));
	};

	const auto make_write = [&](uint64_t i) {
		return write_wr(source.at(), SIZE, {0, old.rkey}, i);
	};

	move_onto(*first);
	let_go(a.worker);

	const Lent owner(b.worker);
	const Thread peer([&](const Thread &self) {
		hold(a.worker);
		while (!self.stopping())
			ASSERT_TRUE(stream(pair.a, a.cq, 256, make_write));
	});

	for (int round = 0; round < 50; round++) {
		poll_until_written(first->at());
		ASSERT_TRUE(second->untouched());
		move_onto(*second);
		first->clear();
		std::swap(first, second);
	}
}

} // namespace rdma_test
