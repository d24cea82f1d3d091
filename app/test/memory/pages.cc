/* SPDX-License-Identifier: BSD-3-Clause */

/* Every page of a registration can be used, wherever it lies in the range. */

#include <algorithm>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

#include <rte_mempool.h>

#include "exposure.h"

namespace rdma_test {

constexpr int GUARD_INSTALL = 102; /* MADV_GUARD_INSTALL of Linux 6.13. */
constexpr size_t NB_PAGES = 9, MIDDLE = 4;

class Pages : public ExposureTest {
protected:
	const size_t page = page_size();
	const Mapping area{NB_PAGES * page};
	uint8_t *const middle = area.at(MIDDLE * page);

	/* The errno of a registration, which is then undone. */
	int create(const rte_rdma_mr_conf &conf)
	{
		rte_rdma_mr *mr = rte_rdma_mr_create(b.pd, &conf);

		return mr != nullptr ? -rte_rdma_mr_destroy(mr) : rte_errno;
	}

	/* Every call that registers the area for writing refuses it, and takes what lies beside. */
	void expect_middle_refused()
	{
		constexpr uint32_t ACCESS = RTE_RDMA_ACCESS_READ_WRITE;
		const rte_rdma_mr_conf whole = {area.at(1), NB_PAGES * page - 2, ACCESS};
		const rte_rdma_range beside[] = {{middle + page, page}, {area.at(), MIDDLE * page}};
		const rte_rdma_range across[] = {beside[0], {middle - page, 3 * page}, beside[1]};
		rte_rdma_mr *mr = make_mr(b.pd, {beside[1].addr, beside[1].length, ACCESS});

		EXPECT_EQ(create(whole), EFAULT);
		EXPECT_EQ(rte_rdma_mr_modify(mr, nullptr, &whole), -EFAULT);
		EXPECT_EQ(rte_rdma_pd_map(b.pd, whole.addr, whole.length), -EFAULT);
		EXPECT_EQ(create({beside[0].addr, beside[0].length, ACCESS}), 0);
		MUST(rte_rdma_mr_destroy(mr));
		if (!capable(RTE_RDMA_CAPA_MR_LIST))
			return;
		EXPECT_EQ(create({.access = ACCESS, .buffers = across, .nb_buffers = 3}), EFAULT);
		EXPECT_EQ(create({.access = ACCESS, .buffers = beside, .nb_buffers = 2}), 0);
	}

	int create_for_reading()
	{
		return create({area.at(), NB_PAGES * page, RTE_RDMA_ACCESS_REMOTE_READ});
	}

	/* The middle page becomes the second of a mapping whose file has only one. */
	void map_short_file()
	{
		const int fd = memfd_create("short", 0);

		ASSERT_EQ(ftruncate(fd, page), 0);
		ASSERT_EQ(mmap(middle - page, 2 * page, PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_FIXED, fd, 0),
			  middle - page);
		close(fd);
	}
};
RUN_ON_TARGETS(Pages);

TEST_P(Pages, ReadOnlyOneServesOnlyForReading)
{
	const rte_rdma_mr_conf more_rights = {.access = RTE_RDMA_ACCESS_READ_WRITE};

	ASSERT_EQ(mprotect(middle, page, PROT_READ), 0);
	expect_middle_refused();

	rte_rdma_mr *mr = make_mr(b.pd, {area.at(), NB_PAGES * page, RTE_RDMA_ACCESS_REMOTE_READ});

	EXPECT_EQ(rte_rdma_mr_modify(mr, nullptr, &more_rights), -EFAULT);
	MUST(rte_rdma_mr_destroy(mr));
}

TEST_P(Pages, InaccessibleOneIsRefused)
{
	ASSERT_EQ(mprotect(middle, page, PROT_NONE), 0);
	expect_middle_refused();
	/* Linux 6.1 pins such a page for a NIC to read, which needs no access by the CPU. */
	if (capable(RTE_RDMA_CAPA_POLL_DRIVEN)) {
		EXPECT_EQ(create_for_reading(), EFAULT);
	}
}

TEST_P(Pages, OnePastTheEndOfItsFileIsRefused)
{
	map_short_file();
	expect_middle_refused();
	EXPECT_EQ(create_for_reading(), EFAULT);
}

TEST_P(Pages, GuardIsRefused)
{
	if (madvise(middle, page, GUARD_INSTALL) != 0)
		GTEST_SKIP() << "this kernel has no guard pages";
	expect_middle_refused();
	EXPECT_EQ(create_for_reading(), EFAULT);
}

TEST_P(Pages, PoolWithAReadOnlyOneIsRefused)
{
	rte_mempool *pool = MUST(rte_mempool_create_empty("pages", 1000, 192, 0, 0, SOCKET_ID_ANY,
							  RTE_MEMPOOL_F_NO_IOVA_CONTIG));

	MUST(rte_mempool_populate_iova(pool, reinterpret_cast<char *>(area.at()), RTE_BAD_IOVA,
				       NB_PAGES * page, nullptr, nullptr));
	EXPECT_EQ(mprotect(middle, page, PROT_READ), 0);
	EXPECT_EQ(rte_rdma_pd_map_pool(b.pd, pool), -EFAULT);
	EXPECT_EQ(mprotect(middle, page, PROT_READ | PROT_WRITE), 0);
	rte_mempool_free(pool);
}

/* For this thread, as on Linux before 6.7, whose files in /proc take no ioctl. */
static void
lose_ioctls()
{
	sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const sock_fprog program = {RTE_DIM(filter), filter};

	ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

TEST_P(Pages, OlderKernelsGiveTheSameAnswers)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_POLL_DRIVEN);

	std::thread([this] {
		lose_ioctls();
		ASSERT_EQ(mprotect(middle, page, PROT_READ), 0);
		expect_middle_refused();
		EXPECT_EQ(create_for_reading(), 0);
		ASSERT_EQ(mprotect(middle, page, PROT_NONE), 0);
		EXPECT_EQ(create_for_reading(), EFAULT);
		map_short_file();
		expect_middle_refused();
		ASSERT_EQ(munmap(middle, page), 0);
		EXPECT_EQ(create_for_reading(), EFAULT);
	}).join();
}

TEST_P(Pages, NoneIsCommittedWhereNoneIsPinned)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_POLL_DRIVEN);

	constexpr size_t SIZE = size_t{1} << 30;
	void *fresh = mmap(nullptr, SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	std::vector<uint8_t> resident(SIZE / page, 1);

	ASSERT_NE(fresh, MAP_FAILED);
	EXPECT_EQ(create({fresh, SIZE, RTE_RDMA_ACCESS_READ_WRITE}), 0);
	EXPECT_EQ(mincore(fresh, SIZE, resident.data()), 0);
	EXPECT_EQ(std::count(resident.begin(), resident.end(), 1), 0);
	munmap(fresh, SIZE);
}

} // namespace rdma_test
