/* SPDX-License-Identifier: BSD-3-Clause */

/* Regions of one range: over any memory, at any remote address, and what is refused. */

#include <cstring>
#include <unistd.h>

#include "exposure.h"

namespace rdma_test {

class Region : public ExposureTest {
protected:
	/* Blank bytes, the first and last of them guards, take a write and give it back. */
	void check_round_trip(uint8_t *bytes, uint32_t size)
	{
		const Pair pair = pair_to(b);
		const uint32_t length = size - 2;
		rte_rdma_mr *mr = make_mr(b.pd, {bytes + 1, length, RTE_RDMA_ACCESS_READ_WRITE});

		EXPECT_EQ(write(pair, remote(mr), length), RTE_RDMA_SUCCESS);
		EXPECT_TRUE(has_pattern(bytes + 1, length, 1));
		EXPECT_TRUE(reads(pair, remote(mr, 5), length - 5, 1, 5));
		EXPECT_EQ(write(remote(mr, -1)), RTE_RDMA_REMOTE_ACCESS_ERROR);
		EXPECT_EQ(write(remote(mr, length)), RTE_RDMA_REMOTE_ACCESS_ERROR);
		EXPECT_TRUE(is_blank(bytes, 1) && is_blank(bytes + size - 1, 1));
		MUST(rte_rdma_mr_destroy(mr));
	}

	rte_rdma_mr *expose_at(const Buffer &range, uint64_t remote_addr,
			       uint32_t access = RTE_RDMA_ACCESS_READ_WRITE)
	{
		return make_mr(b.pd, {.addr = range.at(),
				      .length = range.size(),
				      .access = access,
				      .remote_addr = remote_addr,
				      .flags = RTE_RDMA_MR_F_REMOTE_ADDR});
	}

	testing::AssertionResult refuses(const rte_rdma_mr_conf &conf, int error,
					 const char *reason)
	{
		return refused([&] { return ERRNO_OF(rte_rdma_mr_create(b.pd, &conf)); }, error,
			       reason);
	}
};
RUN_ON_TARGETS(Region);

/* An unnamed file of that many blank bytes. */
static std::unique_ptr<FILE, int (*)(FILE *)>
blank_file(size_t size)
{
	std::unique_ptr<FILE, int (*)(FILE *)> file(tmpfile(), fclose);
	const std::vector<uint8_t> blank(size, BLANK);

	if (file == nullptr || write(fileno(file.get()), blank.data(), size) != ssize_t(size))
		fail("cannot make a temporary file");
	return file;
}

TEST_P(Region, CoversMallocAndMmapMemory)
{
	std::vector<uint8_t> block(10001, BLANK);
	const Mapping pages(20000);

	check_round_trip(block.data(), block.size());
	check_round_trip(pages.at(4093), 12345);
}

TEST_P(Region, OverAFileWritesTheFile)
{
	std::vector<uint8_t> content(15000);
	const auto file = blank_file(content.size());

	check_round_trip(Mapping(content.size(), fileno(file.get())).at(), content.size());
	ASSERT_EQ(pread(fileno(file.get()), content.data(), content.size(), 0), 15000);
	EXPECT_TRUE(has_pattern(&content[1], content.size() - 2, 1));
}

TEST_P(Region, AnswersAtItsChosenAddressAlone)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MR_REMOTE_ADDR);

	constexpr uint32_t SIZE = 9000;

	/* Zero-based, a guest's, and the last that fits. */
	for (const uint64_t wanted : {UINT64_C(0), UINT64_C(0xc0000123), UINT64_MAX - SIZE + 1}) {
		const Buffer &range = buffer(SIZE, 3);
		const uint64_t addr = address_near(wanted, range);
		const rte_rdma_mr *mr = expose_at(range, addr);
		const Remote place = {addr, rte_rdma_mr_rkey(mr)};
		const Pair pair = pair_to(b);

		EXPECT_EQ(rte_rdma_mr_remote_addr(mr), addr);
		EXPECT_EQ(write(pair, place + 7, SIZE - 7), RTE_RDMA_SUCCESS);
		EXPECT_TRUE(reads(pair, place + 8, SIZE - 8, 1, 1));
		for (const uint64_t outside : {addr - 1, addr + SIZE, uint64_t(range.at())})
			EXPECT_EQ(write({outside, place.rkey}), RTE_RDMA_REMOTE_ACCESS_ERROR);
		EXPECT_EQ(write(place + 1, SIZE, 2), RTE_RDMA_REMOTE_ACCESS_ERROR);
		EXPECT_TRUE(range.holds(1, SIZE - 7, 7));
	}
}

TEST_P(Region, LocalKeyIgnoresTheChosenAddress)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MR_REMOTE_ADDR);

	const Buffer &range = buffer(100);
	const uint32_t lkey = rte_rdma_mr_lkey(expose_at(range, address_near(0, range)));
	const Remote source = remote(expose(a.pd, buffer(100).fill(1)));

	EXPECT_EQ(perform(pair_to(b).b, b.cq, with_lkey(read_wr(range.at(), 100, source), lkey)),
		  RTE_RDMA_SUCCESS);
	EXPECT_TRUE(range.holds(1));
}

TEST_P(Region, AllocatedMemoryCanHaveRemoteAddressZero)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MR_REMOTE_ADDR);

	const rte_rdma_mr_conf conf = {.length = 100,
				       .access = RTE_RDMA_ACCESS_READ_WRITE,
				       .flags = RTE_RDMA_MR_F_REMOTE_ADDR};
	rte_rdma_mr *mr = MUST(rte_rdma_mr_alloc(b.pd, &conf));

	EXPECT_EQ(uintptr_t(rte_rdma_mr_addr(mr)) % page_size(), 0U);
	EXPECT_EQ(write({0, rte_rdma_mr_rkey(mr)}, 100, 1), RTE_RDMA_SUCCESS);
	MUST(rte_rdma_mr_destroy(mr));
}

TEST_P(Region, AtomicMustBeAlignedAtBothAddresses)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MR_ANY_OFFSET | RTE_RDMA_CAPA_ATOMIC);

	const Buffer &range = buffer(16);
	const rte_rdma_mr *shifted = expose_at(range, 0x1004, ATOMIC_ACCESS);
	const auto add_one = [&](Remote word) {
		return perform(pair_to(b).a, a.cq, fetch_add_wr(buffer(8).at(), word, 1));
	};

	EXPECT_EQ(add_one(remote(shifted, 0)), RTE_RDMA_REMOTE_INVALID_REQUEST);
	EXPECT_EQ(add_one(remote(shifted, 4)), RTE_RDMA_REMOTE_INVALID_REQUEST);
	EXPECT_TRUE(range.untouched());
	EXPECT_EQ(add_one(remote(expose_at(range, 0x1000, ATOMIC_ACCESS), 8)), RTE_RDMA_SUCCESS);
	EXPECT_EQ(*reinterpret_cast<uint64_t *>(range.at(8)), 0U);
}

TEST_P(Region, LocalKeyOfASharedReceiveIsOfTheSrqsDomain)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_SRQ | RTE_RDMA_CAPA_SRQ_ANY_DOMAIN);

	rte_rdma_pd *srq_pd = in_new_domain().pd;

	for (rte_rdma_pd *key_pd : {srq_pd, b.pd}) {
		const rte_rdma_srq_conf conf = {.pd = srq_pd};
		rte_rdma_srq *srq = MUST(rte_rdma_srq_create(b.worker, &conf));
		const Pair pair = establish({make_qp(a), make_qp(b, {.srq = srq})});
		const Buffer &sink = buffer(64);
		const rte_rdma_recv_wr wr =
			with_lkey(recv_wr(sink.at(), 64), rte_rdma_mr_lkey(expose(key_pd, sink)));

		ASSERT_EQ(rte_rdma_srq_queue(srq, &wr, 1), 1);
		rte_rdma_srq_submit(srq);
		perform(pair.a, a.cq, send_wr(buffer(64).fill(1).at(), 64));
		EXPECT_EQ(next_completion(b.cq).status,
			  key_pd == srq_pd ? RTE_RDMA_SUCCESS : RTE_RDMA_LOCAL_PROTECTION_ERROR);
		EXPECT_TRUE(sink.holds(1, key_pd == srq_pd ? 64 : 0));
	}
}

TEST_P(Region, RefusalsGiveTheirReason)
{
	constexpr uint32_t CHOSEN = RTE_RDMA_MR_F_REMOTE_ADDR;
	void *addr = buffer(64).at();
	void *top = reinterpret_cast<void *>(UINTPTR_MAX - 10);
	const rte_rdma_range one = {addr, 64};
	const std::string limit = "1 to " + std::to_string(b.info.max_mr_size);
	const struct {
		rte_rdma_mr_conf conf;
		const char *reason;
	} cases[] = {
		{{addr, 64, RTE_RDMA_ACCESS_REMOTE_WRITE}, "lacks LOCAL_WRITE"},
		{{addr, 64, RTE_RDMA_ACCESS_REMOTE_ATOMIC}, "lacks LOCAL_WRITE"},
		{{addr, 64, 1U << 5}, "unknown access rights in 0x20"},
		{{addr, 0}, "of 0 bytes"},
		{{addr, b.info.max_mr_size + 1}, limit.c_str()},
		{{nullptr, 64}, "NULL"},
		{{top, 64}, "wrap"},
		{{.addr = addr, .length = 64, .remote_addr = UINT64_MAX - 62, .flags = CHOSEN},
		 "remote address 0xffffffffffffffc1 wrap"},
		{{.addr = addr, .length = 64, .remote_addr = 8}, "needs RTE_RDMA_MR_F_REMOTE_ADDR"},
		{{.addr = addr, .length = 64, .flags = 1U << 3}, "unknown region flags in 0x8"},
		{{.addr = addr, .length = 64, .buffers = &one, .nb_buffers = 1}, "one of"},
		{{.addr = addr, .length = 64, .flags = RTE_RDMA_MR_F_ALL_MEMORY}, "one of"},
	};

	for (const auto &each : cases)
		EXPECT_TRUE(refuses(each.conf, EINVAL, each.reason));
}

TEST_P(Region, MemoryThatAPeerCouldNotTouchIsRefused)
{
	const size_t page = page_size();
	const Mapping holed(3 * page), constant(2 * page);
	const auto file = blank_file(page);
	const Mapping beyond_file(2 * page, fileno(file.get()));

	fill_pattern(constant.at(), 2 * page, 1);
	ASSERT_EQ(mprotect(constant.at(page), page, PROT_READ), 0);
	EXPECT_TRUE(refuses({constant.at(), page + 1, RTE_RDMA_ACCESS_READ_WRITE}, EFAULT,
			    "can be written"));
	EXPECT_TRUE(refuses({beyond_file.at(), page + 1}, EFAULT, "can be read"));

	rte_rdma_mr *mr = make_mr(b.pd, {constant.at(), 2 * page, RTE_RDMA_ACCESS_REMOTE_READ});

	EXPECT_TRUE(reads(pair_to(b), remote(mr), 2 * page, 1));
	MUST(rte_rdma_mr_destroy(mr));
	ASSERT_EQ(munmap(holed.at(page), page), 0);
	EXPECT_TRUE(refuses({holed.at(), 3 * page}, EFAULT, "are mapped"));
}

} // namespace rdma_test
