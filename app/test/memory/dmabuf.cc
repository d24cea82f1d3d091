/* SPDX-License-Identifier: BSD-3-Clause */

/* Regions from a dma-buf. */

#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <linux/dma-buf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dmabuf_source.h"
#include "exposure.h"

namespace rdma_test {

/* The region starts and ends inside a page, and not in the buffer's first. */
class DmaBuf : public ExposureTest {
protected:
	static constexpr uint32_t LENGTH = 10000;
	const size_t offset = page_size() + 24;
	const size_t size = RTE_ALIGN_CEIL(offset + LENGTH, page_size());

	void SetUp() override
	{
		ExposureTest::SetUp();
		SKIP_WITHOUT(RTE_RDMA_CAPA_MR_DMABUF);
		/* A device that the library does not play would see through a stand-in. */
		if (!dmabufs_are_real() && !capable(RTE_RDMA_CAPA_POLL_DRIVEN) &&
		    getenv("MLX5_SIM_DIR") == nullptr)
			GTEST_SKIP() << "needs an exporter in DPDK_RDMA_DMABUF";
		use(make_dmabuf(size));
	}

	/* Whatever the case did, nothing holds the buffer once the devices are closed. */
	void TearDown() override
	{
		ExposureTest::TearDown();
		view.reset();
		close(fd);
		EXPECT_EQ(nb_holds(), 0U);
	}

	void use(int made)
	{
		close(fd);
		fd = made;
		MUST(fstat(fd, &identity));
		view = std::make_unique<Mapping>(size, fd);
		memset(view->at(), BLANK, size);
		take_syncs();
	}

	/* Go on with a descriptor that has fewer rights. Only a stand-in has one to give. */
	bool restrict_to(int mode)
	{
		if (!capable(RTE_RDMA_CAPA_POLL_DRIVEN) && getenv("MLX5_SIM_DIR") == nullptr)
			return false;
		use(make_stand_in_dmabuf(size));
		close(std::exchange(fd, reopen(fd, mode)));
		return true;
	}

	rte_rdma_mr_conf conf(uint32_t access = RTE_RDMA_ACCESS_READ_WRITE) const
	{
		return {.length = LENGTH,
			.access = access,
			.flags = RTE_RDMA_MR_F_DMABUF,
			.dmabuf_offset = offset,
			.dmabuf_fd = fd};
	}

	/* The process's descriptors and mappings of the buffer. */
	size_t nb_holds() const
	{
		std::ifstream maps("/proc/self/maps");
		const std::string inode = " " + std::to_string(identity.st_ino) + " ";
		size_t count = 0;
		struct stat status;

		for (const auto &entry : std::filesystem::directory_iterator("/proc/self/fd"))
			count += stat(entry.path().c_str(), &status) == 0 &&
				 status.st_ino == identity.st_ino &&
				 status.st_dev == identity.st_dev && identity.st_ino != 0;
		for (std::string line; std::getline(maps, line);)
			count += line.find(inode) != std::string::npos &&
				 line.find("dmabuf") != std::string::npos;
		return count;
	}

	/* The region starts with that much of the seed's pattern, and all else is blank. */
	testing::AssertionResult holds(uint64_t seed, size_t length) const
	{
		testing::AssertionResult result = is_blank(view->at(), offset);

		if (result)
			result = has_pattern(view->at(offset), length, seed);
		return result ? is_blank(view->at(offset + length), size - offset - length) :
				result;
	}

	template <typename Request> static Request inside(const rte_rdma_mr *mr, Request wr)
	{
		wr.addr = rte_rdma_mr_addr(mr);
		return with_lkey(wr, rte_rdma_mr_lkey(mr));
	}

	/* Of b's own requests, with the shortest lengths too, which a NIC may treat apart. */
	void expect_local_use(const rte_rdma_mr *mr)
	{
		const Pair pair = make_pair();
		Buffer &far = buffer(LENGTH);
		const Remote place = remote(expose(a.pd, far));

		for (const uint32_t length : {1U, 8U, 33U, LENGTH}) {
			far.fill(length);
			ASSERT_EQ(
				perform(pair.b, b.cq, inside(mr, read_wr(nullptr, length, place))),
				RTE_RDMA_SUCCESS);
			EXPECT_TRUE(holds(length, length));
			far.clear();
			ASSERT_EQ(
				perform(pair.b, b.cq, inside(mr, write_wr(nullptr, length, place))),
				RTE_RDMA_SUCCESS);
			EXPECT_TRUE(far.holds(length, length));
		}
	}

	int fd = -1;
	struct stat identity {};
	std::unique_ptr<Mapping> view;
};
RUN_ON_TARGETS(DmaBuf);

TEST_P(DmaBuf, PeerReachesItsRangeAndNoMore)
{
	const Remote place = remote(make_mr(b.pd, conf()));

	ASSERT_EQ(write(place, LENGTH, 7), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(reads(pair_to(b), place, LENGTH, 7));
	EXPECT_TRUE(blames(write(place + LENGTH), RTE_RDMA_REMOTE_ACCESS_ERROR));
	EXPECT_TRUE(blames(write(place + -1), RTE_RDMA_REMOTE_ACCESS_ERROR));
	EXPECT_TRUE(holds(7, LENGTH));
}

TEST_P(DmaBuf, ServesLocalRequestsAtAnyRemoteAddress)
{
	rte_rdma_mr_conf shifted = conf();

	shifted.flags |= RTE_RDMA_MR_F_REMOTE_ADDR;
	shifted.remote_addr = offset;

	const rte_rdma_mr *mr = make_mr(b.pd, shifted);

	expect_local_use(mr);
	ASSERT_EQ(write({offset, rte_rdma_mr_rkey(mr)}, LENGTH, 3), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(holds(3, LENGTH));
}

TEST_P(DmaBuf, TakesShortAndLongMessages)
{
	const rte_rdma_mr *mr = make_mr(b.pd, conf(RTE_RDMA_ACCESS_LOCAL_WRITE));
	const Pair pair = make_pair();

	for (const uint32_t length : {1U, 32U, 64U, LENGTH}) {
		post(pair.b, inside(mr, recv_wr(nullptr, LENGTH)));
		post(pair.a, send_wr(buffer(length).fill(length).at(), length));
		ASSERT_TRUE(succeeded(next_completion(b.cq), RTE_RDMA_OP_RECV, length));
		EXPECT_TRUE(holds(length, length));
	}
}

TEST_P(DmaBuf, TakesAtomicsAndWindows)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_ATOMIC | RTE_RDMA_CAPA_MW_TYPE_2);

	rte_rdma_mr *mr = make_mr(b.pd, conf(ATOMIC_ACCESS | BINDABLE));
	const Pair pair = pair_to(b);

	/* Blank is all ones. */
	ASSERT_EQ(perform(pair.a, a.cq, fetch_add_wr(buffer(8).at(), remote(mr), 6)),
		  RTE_RDMA_SUCCESS);
	EXPECT_EQ(*reinterpret_cast<uint64_t *>(view->at(offset)), 5U);
	ASSERT_EQ(write(pair, bound(pair.b, b.cq, next_bind(make_mw(b.pd), mr, 0, 100)), 100, 2),
		  RTE_RDMA_SUCCESS);
	EXPECT_TRUE(holds(2, 100));
}

TEST_P(DmaBuf, RegionOutlivesTheDescriptorAndThenLetsGo)
{
	rte_rdma_mr *mr = make_mr(b.pd, conf(RTE_RDMA_ACCESS_REMOTE_READ));
	const rte_rdma_mr_conf writable = {.access = RTE_RDMA_ACCESS_READ_WRITE};
	const void *addr = rte_rdma_mr_addr(mr);

	close(std::exchange(fd, -1));
	ASSERT_EQ(rte_rdma_mr_modify(mr, nullptr, &writable), 0);
	EXPECT_EQ(rte_rdma_mr_addr(mr), addr);

	const Remote place = remote(mr);

	ASSERT_EQ(write(place, LENGTH, 4), RTE_RDMA_SUCCESS);
	EXPECT_GT(nb_holds(), 1U);
	ASSERT_EQ(rte_rdma_mr_destroy(mr), 0);
	EXPECT_EQ(nb_holds(), 1U) << "only the case's own mapping is left";
	EXPECT_TRUE(blames(write(place), RTE_RDMA_REMOTE_ACCESS_ERROR));
	EXPECT_TRUE(holds(4, LENGTH));
}

TEST_P(DmaBuf, RegionMovesIntoOneAndOutAgain)
{
	const Buffer &plain = buffer(64);
	const rte_rdma_mr_conf back = {
		.addr = plain.at(), .length = 64, .access = RTE_RDMA_ACCESS_READ_WRITE};
	rte_rdma_mr *mr = make_mr(b.pd, back);
	const rte_rdma_mr_conf there = conf();
	const rte_rdma_mr_conf wrong = conf(RTE_RDMA_ACCESS_REMOTE_WRITE);
	const size_t before = nb_holds();

	EXPECT_EQ(rte_rdma_mr_modify(mr, nullptr, &wrong), -EINVAL);
	ASSERT_EQ(rte_rdma_mr_modify(mr, nullptr, &there), 0);
	ASSERT_EQ(write(remote(mr), 100, 5), RTE_RDMA_SUCCESS);
	ASSERT_EQ(rte_rdma_mr_modify(mr, nullptr, &back), 0);
	ASSERT_EQ(write(remote(mr), 64, 6), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(holds(5, 100));
	EXPECT_TRUE(plain.holds(6));
	EXPECT_EQ(nb_holds(), before);
}

TEST_P(DmaBuf, ExporterHearsOfTheCpuOnlyIfThatCopies)
{
	using Syncs = std::vector<uint64_t>;
	const bool copies = capable(RTE_RDMA_CAPA_POLL_DRIVEN);
	rte_rdma_mr *mr = make_mr(b.pd, conf());

	EXPECT_EQ(take_syncs(), Syncs(copies, DMA_BUF_SYNC_START | DMA_BUF_SYNC_RW));
	ASSERT_EQ(rte_rdma_mr_modify(mr, nullptr, nullptr), 0);
	ASSERT_EQ(write(remote(mr), LENGTH), RTE_RDMA_SUCCESS);
	EXPECT_EQ(take_syncs(), Syncs());
	ASSERT_EQ(rte_rdma_mr_destroy(mr), 0);
	EXPECT_EQ(take_syncs(), Syncs(copies, DMA_BUF_SYNC_END | DMA_BUF_SYNC_RW));
}

TEST_P(DmaBuf, OneThatCannotBeMappedServesOnlyANic)
{
	if (!restrict_to(O_WRONLY))
		GTEST_SKIP() << "needs a device that takes a stand-in";

	const rte_rdma_mr_conf unmappable = conf();

	if (capable(RTE_RDMA_CAPA_POLL_DRIVEN)) {
		EXPECT_TRUE(refused([&] { return ERRNO_OF(rte_rdma_mr_create(b.pd, &unmappable)); },
				    ENOTSUP, "cannot map the dma-buf"));
		return;
	}

	const rte_rdma_mr *mr = make_mr(b.pd, unmappable);
	const rte_rdma_recv_wr receive = inside(mr, recv_wr(nullptr, 16));
	const Pair pair = make_pair();

	expect_local_use(mr);
	ASSERT_EQ(write(remote(mr), LENGTH, 9), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(holds(9, LENGTH));
	EXPECT_EQ(try_post(pair.b, send_wr(receive.addr, 8)), EFAULT) << "with no key";

	/* A ConnectX could leave so short a message for the CPU to copy. */
	post(pair.b, receive);
	ASSERT_EQ(perform(pair.a, a.cq, send_wr(buffer(16).fill(10).at(), 16)), RTE_RDMA_SUCCESS);
	EXPECT_EQ(next_completion(b.cq).status, RTE_RDMA_SUCCESS);
	EXPECT_TRUE(has_pattern(view->at(offset), 16, 10));
}

TEST_P(DmaBuf, CpuDoesNotWriteAReadOnlyOne)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_POLL_DRIVEN);
	ASSERT_TRUE(restrict_to(O_RDONLY));

	rte_rdma_mr *mr = make_mr(b.pd, conf(RTE_RDMA_ACCESS_REMOTE_READ));
	const rte_rdma_mr_conf writable = conf();
	const rte_rdma_mr_conf more_rights = {.access = RTE_RDMA_ACCESS_READ_WRITE};

	EXPECT_TRUE(refused([&] { return ERRNO_OF(rte_rdma_mr_create(b.pd, &writable)); }, EFAULT,
			    "O_RDWR"));
	EXPECT_TRUE(refused([&] { return rte_rdma_mr_modify(mr, nullptr, &more_rights); }, EFAULT,
			    "O_RDWR"));
	fill_pattern(view->at(offset), LENGTH, 8);
	EXPECT_TRUE(reads(pair_to(b), remote(mr), LENGTH, 8));
}

TEST_P(DmaBuf, EachMistakeIsNamed)
{
	const int file = memfd_create("plain", 0);
	const auto with = [&](auto field, auto value) {
		rte_rdma_mr_conf changed = conf();

		changed.*field = value;
		return changed;
	};
	const std::tuple<rte_rdma_mr_conf, int, const char *> mistakes[] = {
		{with(&rte_rdma_mr_conf::dmabuf_fd, -1), EBADF, "is not open"},
		{with(&rte_rdma_mr_conf::dmabuf_fd, file), EINVAL, "is not a dma-buf"},
		{with(&rte_rdma_mr_conf::length, size - offset + 1), EINVAL, "do not fit"},
		{with(&rte_rdma_mr_conf::dmabuf_offset, UINT64_MAX), EINVAL, "do not fit"},
		{with(&rte_rdma_mr_conf::length, 0), EINVAL, "of 0 bytes"},
		{with(&rte_rdma_mr_conf::addr, view->at()), EINVAL, "one of"},
		{with(&rte_rdma_mr_conf::flags, 0), EINVAL, "need RTE_RDMA_MR_F_DMABUF"},
		{with(&rte_rdma_mr_conf::reserved, 1), EINVAL, "reserved"},
		{with(&rte_rdma_mr_conf::access, 1U << 30), EINVAL, "unknown access"},
	};

	for (const auto &[wrong, error, reason] : mistakes) {
		const rte_rdma_mr_conf *given = &wrong;

		EXPECT_TRUE(refused([&] { return ERRNO_OF(rte_rdma_mr_create(b.pd, given)); },
				    error, reason));
	}
	close(file);
	make_mr(b.pd, with(&rte_rdma_mr_conf::length, size - offset));
}

} // namespace rdma_test
