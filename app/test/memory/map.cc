/* SPDX-License-Identifier: BSD-3-Clause */

/* What a domain's map takes besides DPDK's heap, what it leaves out, and whose keys it holds. */

#include <random>

#include <rte_malloc.h>
#include <rte_mbuf.h>

#include "conformance/heap.h"
#include "exposure.h"

using namespace rdma_test;

static constexpr size_t PAGE = 4096;
static constexpr size_t MEBI = 1 << 20;

static size_t
reach(rte_rdma_pd *pd, const void *addr, size_t length = SIZE_MAX)
{
	uint32_t lkey;

	return rte_rdma_pd_translate(pd, addr, length, &lkey);
}

class MapEdit : public ExposureTest {
protected:
	/* End b sends from there with no key, and a gets the bytes. */
	testing::AssertionResult sends_from(const Side &owner, uint8_t *bytes, uint32_t length)
	{
		const Pair pair = pair_to(owner);
		Buffer &inbox = buffer(length);

		fill_pattern(bytes, length, 7);
		post(pair.a, recv_wr(inbox.at(), length));

		const int error = try_post(pair.b, send_wr(bytes, length));

		if (error != 0)
			return testing::AssertionFailure() << "refused: " << rte_strerror(error);
		EXPECT_EQ(next_completion(owner.cq).status, RTE_RDMA_SUCCESS);
		EXPECT_EQ(next_completion(a.cq).status, RTE_RDMA_SUCCESS);
		return inbox.holds(7);
	}

	int try_send(const Side &owner, void *bytes, uint32_t length)
	{
		return try_post(pair_to(owner).b, send_wr(bytes, length));
	}
};
RUN_ON_TARGETS(MapEdit);

TEST_P(MapEdit, ExternalHeapIsFollowedUnaided)
{
	const HeapWatch watch;
	const Mapping area(4 * MEBI);

	SKIP_ON_A_FIXED_HEAP(watch);
	MUST(rte_malloc_heap_create("external"));
	MUST(rte_malloc_heap_memory_add("external", area.at(), 4 * MEBI, nullptr, 0, PAGE));

	/* Volatile, or GCC warns that the address is used once it is free. */
	void *volatile block =
		rte_malloc_socket(nullptr, MEBI, 0, rte_malloc_heap_get_socket("external"));

	EXPECT_TRUE(sends_from(b, static_cast<uint8_t *>(MUST(block)), 100000));
	rte_free(block);
	EXPECT_EQ(rte_malloc_heap_memory_remove("external", area.at(), 4 * MEBI), 0);
	EXPECT_EQ(try_send(b, block, 1), EFAULT);
	rte_malloc_heap_destroy("external");
}

TEST_P(MapEdit, HeapOnMemoryThatWasMappedByHandHasAKeyOnlyIfItsEndWillBeHeard)
{
	const HeapWatch watch;
	const Mapping area(MEBI);

	MUST(rte_rdma_pd_map(b.pd, area.at(), MEBI));
	MUST(rte_malloc_heap_create("external"));
	MUST(rte_malloc_heap_memory_add("external", area.at(), MEBI, nullptr, 0, PAGE));
	MUST(rte_rdma_pd_unmap(b.pd, area.at(), MEBI));
	EXPECT_EQ(reach(b.pd, area.at()), watch.sees_events() ? MEBI : 0);
	rte_malloc_heap_memory_remove("external", area.at(), MEBI);
	EXPECT_EQ(reach(b.pd, area.at()), 0U);
	rte_malloc_heap_destroy("external");
}

TEST_P(MapEdit, MemoryThatAWorkerWouldFaultOnIsRefused)
{
	const HeapWatch watch;
	const Mapping area(PAGE);

	MUST(mprotect(area.at(), PAGE, PROT_READ));
	EXPECT_EQ(rte_rdma_pd_map(b.pd, area.at(), PAGE), -EFAULT);
	if (!watch.sees_events())
		return;

	/* DPDK keeps the address space of pages that it has given up. */
	auto *block = static_cast<uint8_t *>(MUST(rte_malloc(nullptr, 32 * MEBI, 0)));
	const rte_rdma_mr_conf freed = {block + 16 * MEBI, PAGE, RTE_RDMA_ACCESS_READ_WRITE};

	rte_free(block);
	EXPECT_EQ(ERRNO_OF(rte_rdma_mr_create(b.pd, &freed)), EFAULT);
}

TEST_P(MapEdit, RegisteredExternalMemoryWorksFromMappingToUnmapping)
{
	const Mapping area(MEBI);

	MUST(rte_extmem_register(area.at(), MEBI, nullptr, 0, PAGE));
	EXPECT_EQ(try_send(b, area.at(), 1), EFAULT);
	EXPECT_EQ(rte_rdma_pd_map(b.pd, area.at(), MEBI), 0);
	EXPECT_EQ(reach(b.pd, area.at(5)), MEBI - 5);
	EXPECT_EQ(reach(b.pd, area.at(5), 100), 100U);
	EXPECT_TRUE(sends_from(b, area.at(3), 100000));
	EXPECT_EQ(rte_rdma_pd_unmap(b.pd, area.at(), MEBI), 0);
	EXPECT_EQ(try_send(b, area.at(), 1), EFAULT);
	rte_extmem_unregister(area.at(), MEBI);
}

TEST_P(MapEdit, PageStaysWhileAnyRangeHasIt)
{
	constexpr size_t NB_PAGES = 1500; /* So that ranges cut through the map's 2 MiB leaves. */
	const Mapping area(NB_PAGES * PAGE);
	std::vector<std::pair<size_t, size_t>> ranges;
	std::vector<int> users(NB_PAGES);
	std::minstd_rand random(1);

	for (int step = 0; step < 300; step++) {
		const bool maps = ranges.empty() || (ranges.size() < 4 && random() % 2 == 0);

		if (maps) {
			const size_t offset = random() % (NB_PAGES * PAGE);

			ranges.emplace_back(offset, 1 + random() % (NB_PAGES * PAGE - offset));
		} else {
			std::swap(ranges.back(), ranges[random() % ranges.size()]);
		}

		const auto [offset, length] = ranges.back();

		MUST((maps ? rte_rdma_pd_map : rte_rdma_pd_unmap)(b.pd, area.at(offset), length));
		if (!maps)
			ranges.pop_back();
		for (size_t page = offset / PAGE; page <= (offset + length - 1) / PAGE; page++)
			users[page] += maps ? 1 : -1;
		for (size_t page = NB_PAGES, live = 0; page-- > 0;) {
			const size_t bytes = reach(b.pd, area.at(page * PAGE));

			live = users[page] != 0 ? live + PAGE : 0;
			ASSERT_TRUE(bytes <= live && (bytes != 0) == (live != 0))
				<< "step " << step << ", page " << page;
		}
	}
}

TEST_P(MapEdit, RefusesBadRangesAndWhatWasNotMapped)
{
	const Mapping area(2 * PAGE);

	EXPECT_TRUE(
		refused([&] { return -rte_rdma_pd_map(b.pd, area.at(), 0); }, EINVAL, "0 bytes"));
	EXPECT_TRUE(refused([&] { return -rte_rdma_pd_map(b.pd, area.at(), SIZE_MAX); }, EINVAL,
			    "below 2^48"));
	MUST(rte_rdma_pd_map(b.pd, area.at(), 2 * PAGE));
	EXPECT_TRUE(refused([&] { return -rte_rdma_pd_unmap(b.pd, area.at(), PAGE); }, ENOENT,
			    "not mapped by hand"));
	EXPECT_EQ(reach(b.pd, area.at()), 2 * PAGE);
}

TEST_P(MapEdit, UnmappingLeavesTheHeapsOwnKeys)
{
	Buffer &block = buffer(3 * PAGE);

	MUST(rte_rdma_pd_map(b.pd, block.at(), block.size()));
	MUST(rte_rdma_pd_unmap(b.pd, block.at(), block.size()));
	EXPECT_TRUE(sends_from(b, block.at(), block.size()));
}

TEST_P(MapEdit, PoolChunksHaveKeysToTheirEdgesAndTheGapHasNone)
{
	const Mapping area(16 * PAGE);
	const Range chunks[] = {{area.at(PAGE + 2048), 2 * PAGE}, {area.at(8 * PAGE), 4 * PAGE}};

	rte_mempool *pool = MUST(rte_mempool_create_empty("gaps", 1000, 192, 0, 0, SOCKET_ID_ANY,
							  RTE_MEMPOOL_F_NO_IOVA_CONTIG));

	EXPECT_EQ(rte_rdma_pd_map_pool(b.pd, pool), -EINVAL);
	for (const Range &chunk : chunks)
		MUST(rte_mempool_populate_iova(pool, reinterpret_cast<char *>(chunk.start),
					       RTE_BAD_IOVA, chunk.length, nullptr, nullptr));
	EXPECT_EQ(rte_rdma_pd_map_pool(b.pd, pool), 0);
	for (const Range &chunk : chunks) {
		EXPECT_EQ(reach(b.pd, chunk.start, chunk.length), chunk.length);
		EXPECT_TRUE(sends_from(b, chunk.start + chunk.length - 1, 1));
	}
	for (const size_t page : {0, 4, 7, 12})
		EXPECT_EQ(try_send(b, area.at(page * PAGE), 1), EFAULT) << page;
	EXPECT_EQ(try_send(b, chunks[0].start, 8 * PAGE), EFAULT);
	EXPECT_EQ(rte_rdma_pd_unmap_pool(b.pd, pool), 0);
	EXPECT_EQ(reach(b.pd, chunks[1].start), 0U);
	rte_mempool_free(pool);
}

TEST_P(MapEdit, PoolWithPinnedBuffersFeedsAQpOnceItIsMapped)
{
	constexpr unsigned int NB_MBUFS = 64;
	constexpr uint16_t ROOM = 2048;
	const Mapping area(size_t{NB_MBUFS} * ROOM);
	const rte_pktmbuf_extmem memory = {area.at(), RTE_BAD_IOVA, size_t{NB_MBUFS} * ROOM, ROOM};
	Buffer &message = buffer(3000).fill(3);

	rte_mempool *pool = MUST(rte_pktmbuf_pool_create_extbuf("pinned", NB_MBUFS, 0, 0, ROOM,
								SOCKET_ID_ANY, &memory, 1));
	const rte_rdma_qp_conf conf = {.send_cq = b.cq, .recv_pool = pool, .recv_depth = 4};

	EXPECT_TRUE(refused([&] { return ERRNO_OF(rte_rdma_qp_create(b.worker, &conf)); }, EINVAL,
			    "rte_rdma_pd_map_pool"));
	MUST(rte_rdma_pd_map_pool(b.pd, pool));
	EXPECT_EQ(reach(b.pd, area.at()), memory.buf_len); /* One region for all buffers. */

	const Pair pair = establish({make_qp(a), make_qp(b, conf)});

	post(pair.a, send_wr(message.at(), message.size()));

	rte_mbuf *chain = MUST(next_completion(b.cq).mbuf);
	uint8_t copy[3000];

	EXPECT_TRUE(has_pattern(rte_pktmbuf_read(chain, 0, sizeof(copy), copy), sizeof(copy), 3));
	rte_pktmbuf_free(chain);
	MUST(rte_rdma_qp_destroy(pair.b));
	EXPECT_EQ(rte_rdma_pd_unmap_pool(b.pd, pool), 0);
	EXPECT_TRUE(rte_mempool_full(pool));
	rte_mempool_free(pool);
}

TEST_P(MapEdit, MbufWithAnAttachedBufferIsSentOnceThatIsMapped)
{
	const Mapping area(PAGE);
	bool released = false;
	rte_mbuf_ext_shared_info shared = {
		[](void *, void *flag) { *static_cast<bool *>(flag) = true; }, &released, 1};
	Buffer &inbox = buffer(PAGE);

	const Pair pair = pair_to(b);
	rte_rdma_send_wr wr = {.flags = RTE_RDMA_WR_F_MBUF | RTE_RDMA_WR_F_SIGNAL};

	wr.mbuf = MUST(rte_pktmbuf_alloc(mbuf_pool(4, 64)));
	rte_pktmbuf_attach_extbuf(wr.mbuf, area.at(), RTE_BAD_IOVA, PAGE, &shared);
	fill_pattern(rte_pktmbuf_append(wr.mbuf, PAGE), PAGE, 5);
	post(pair.a, recv_wr(inbox.at(), PAGE));
	EXPECT_EQ(try_post(pair.b, wr), EFAULT);
	MUST(rte_rdma_pd_map(b.pd, area.at(), PAGE));
	EXPECT_EQ(perform(pair.b, b.cq, wr), RTE_RDMA_SUCCESS);
	EXPECT_EQ(next_completion(a.cq).length, PAGE);
	EXPECT_TRUE(inbox.holds(5));
	EXPECT_TRUE(released);
}

TEST_P(MapEdit, DomainThatOptsOutHasOnlyWhatItIsGiven)
{
	const HeapWatch watch;

	const Side owner = in_new_domain({.flags = RTE_RDMA_PD_F_NO_AUTO_MAP});
	auto *block = static_cast<uint8_t *>(MUST(rte_malloc(nullptr, 32 * MEBI, PAGE)));

	EXPECT_EQ(try_send(owner, buffer(1).at(), 1), EFAULT);
	EXPECT_EQ(try_send(owner, block + 16 * MEBI, 1), EFAULT);
	MUST(rte_rdma_pd_map(owner.pd, block + 16 * MEBI, PAGE));
	EXPECT_TRUE(sends_from(owner, block + 16 * MEBI, PAGE));
	EXPECT_EQ(try_send(owner, block + 16 * MEBI, PAGE + 1), EFAULT);

	uint8_t *volatile freed = block + 16 * MEBI;

	rte_free(block);
	if (watch.sees_events()) {
		EXPECT_EQ(reach(owner.pd, freed), 0U) << "its page has gone";
	}
}

TEST_P(MapEdit, ExcludedAreasAreLeftOutWhetherOrNotTheyExistYet)
{
	const HeapWatch watch;
	auto *block = static_cast<uint8_t *>(MUST(rte_malloc(nullptr, 8 * PAGE, PAGE)));
	const Mapping later(MEBI);
	const rte_rdma_range excluded[] = {{later.at(), MEBI / 2},
					   {block + 3 * PAGE, 2 * PAGE},
					   {block + 2 * PAGE - 1, 2 * PAGE + 1}};

	const Side owner = in_new_domain({.excluded = excluded, .nb_excluded = 3});

	EXPECT_EQ(reach(owner.pd, block), 2 * PAGE);
	for (size_t page = 2; page < 5; page++)
		EXPECT_EQ(try_send(owner, block + page * PAGE, 1), EFAULT);
	EXPECT_TRUE(sends_from(owner, block + 5 * PAGE, 3 * PAGE));
	rte_free(block);
	if (!watch.sees_events())
		return;
	MUST(rte_malloc_heap_create("later"));
	MUST(rte_malloc_heap_memory_add("later", later.at(), MEBI, nullptr, 0, PAGE));
	EXPECT_EQ(reach(owner.pd, later.at(MEBI / 2 - 1)), 0U);
	EXPECT_EQ(reach(owner.pd, later.at(MEBI / 2)), MEBI / 2);
	rte_malloc_heap_memory_remove("later", later.at(), MEBI);
	rte_malloc_heap_destroy("later");
}

TEST_P(MapEdit, BadExclusionsAreRefused)
{
	const rte_rdma_range wraps = {buffer(1).at(), UINT64_MAX};
	const auto create = [&](const rte_rdma_pd_conf &conf) {
		return [&, conf] { return ERRNO_OF(rte_rdma_pd_create(b.dev_id, &conf)); };
	};

	EXPECT_TRUE(refused(create({.nb_excluded = 1}), EINVAL, "excluded is NULL"));
	EXPECT_TRUE(refused(create({.excluded = &wraps, .nb_excluded = 1}), EINVAL, "wraps"));
}

/* An application that has registered one block of its own, and knows no other memory. */
struct OwnKeys {
	Range block;
	uint32_t lkey;
	int nb_held = 0;
	int error = 0;

	static int get(void *arg, void *addr, uint64_t *length, uint32_t *lkey)
	{
		auto *self = static_cast<OwnKeys *>(arg);
		auto *at = static_cast<uint8_t *>(addr);

		if (!self->block.contains({at, 1})) {
			if (at < self->block.start)
				*length = self->block.start - at;
			return -ENOENT;
		}
		if (self->nb_held != 0 && self->error != 0)
			return self->error;
		*length = 2 * PAGE; /* Less than it could, to be asked again. */
		*lkey = self->lkey;
		self->nb_held++;
		return 0;
	}

	static void put(void *arg, void *, uint64_t length, uint32_t lkey)
	{
		auto *self = static_cast<OwnKeys *>(arg);

		EXPECT_TRUE(length == 2 * PAGE && lkey == self->lkey);
		self->nb_held--;
	}
};

TEST_P(MapEdit, HooksSupplyTheKeysAndGetEachBack)
{
	const Side owner = in_new_domain({.flags = RTE_RDMA_PD_F_NO_AUTO_MAP});
	auto *block = static_cast<uint8_t *>(MUST(rte_malloc(nullptr, 8 * PAGE, 8 * PAGE)));
	rte_rdma_mr *mr = make_mr(owner.pd, {.addr = block, .length = 8 * PAGE});
	OwnKeys keys = {{block, 8 * PAGE}, rte_rdma_mr_lkey(mr)};
	const rte_rdma_pd_hooks hooks = {OwnKeys::get, OwnKeys::put, &keys};
	uint32_t lkey = 0;

	EXPECT_TRUE(refused([&] { return -rte_rdma_pd_hooks_set(b.pd, &hooks); }, EINVAL,
			    "NO_AUTO_MAP"));
	keys.error = -EIO;
	EXPECT_TRUE(refused([&] { return -rte_rdma_pd_hooks_set(owner.pd, &hooks); }, EIO,
			    "hook failed"));
	EXPECT_EQ(keys.nb_held, 0);
	keys.error = 0;
	MUST(rte_rdma_pd_hooks_set(owner.pd, &hooks));
	EXPECT_EQ(rte_rdma_pd_hooks_set(owner.pd, &hooks), -EBUSY);
	EXPECT_EQ(keys.nb_held, 4);
	EXPECT_EQ(rte_rdma_pd_translate(owner.pd, block + PAGE, SIZE_MAX, &lkey), PAGE);
	EXPECT_EQ(lkey, keys.lkey);
	EXPECT_TRUE(sends_from(owner, block, 8 * PAGE));
	EXPECT_EQ(try_send(owner, block, 8 * PAGE + 1), EFAULT);
	MUST(rte_rdma_pd_hooks_set(owner.pd, nullptr));
	EXPECT_EQ(keys.nb_held, 0);
	EXPECT_EQ(reach(owner.pd, block), 0U);
	MUST(rte_rdma_mr_destroy(mr));
	rte_free(block);
}

TEST_P(MapEdit, HooksFollowTheHeap)
{
	const HeapWatch watch;
	static int64_t nb_bytes;
	const rte_rdma_pd_hooks hooks = {
		[](void *, void *, uint64_t *length, uint32_t *lkey) {
			nb_bytes += static_cast<int64_t>(*length);
			*lkey = 0x1234;
			return 0;
		},
		[](void *, void *, uint64_t length, uint32_t) {
			nb_bytes -= static_cast<int64_t>(length);
		},
	};
	uint32_t lkey = 0;

	SKIP_ON_A_FIXED_HEAP(watch);

	const Side owner = in_new_domain({.flags = RTE_RDMA_PD_F_NO_AUTO_MAP});

	MUST(rte_rdma_pd_hooks_set(owner.pd, &hooks));
	{
		Churn churn(1);

		/* Every region has the same key, which must not mix up their accounts. */
		for (int step = 0; step < 100; step++) {
			const Range block = churn.step();

			ASSERT_NE(rte_rdma_pd_translate(owner.pd, block.start + block.length - 1, 1,
							&lkey),
				  0U);
			ASSERT_EQ(lkey, 0x1234U);
		}
	}
	EXPECT_GT(nb_bytes, 0);
	close_target();
	EXPECT_EQ(nb_bytes, 0);
}
