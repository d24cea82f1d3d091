/* SPDX-License-Identifier: BSD-3-Clause */

/* What the drivers ask of a kernel that has it, and not of one that lacks it (--old-kernel). */

#include <infiniband/verbs.h>

#include "conformance/shorthand.h"
#include "mlx5_sim.h"

namespace rdma_test {

class Kernel : public TargetTest {
protected:
	static bool is_relaxed(uint32_t key)
	{
		return (mlx5_sim_region_access(key) & IBV_ACCESS_RELAXED_ORDERING) != 0;
	}

	const bool is_new = getenv("MLX5_SIM_OLD_KERNEL") == nullptr;
};
RUN_ON_TARGETS(Kernel);

TEST_P(Kernel, MapIsRelaxed)
{
	const Pair pair = make_pair();
	uint32_t key = 0;

	ASSERT_EQ(rte_rdma_pd_translate(a.pd, buffer(1).at(), 1, &key), 1U);
	EXPECT_EQ(is_relaxed(key), is_new);
	EXPECT_TRUE(carries(pair, a.cq, b.cq));
}

TEST_P(Kernel, RegionIsRelaxedOnlyWhileNoPeerCanChangeIt)
{
	const std::pair<uint32_t, bool> kinds[] = {
		{0, true},
		{RTE_RDMA_ACCESS_READ_WRITE, false},
		{RTE_RDMA_ACCESS_LOCAL_WRITE | RTE_RDMA_ACCESS_REMOTE_READ, true},
		{ATOMIC_ACCESS, false},
		{RTE_RDMA_ACCESS_LOCAL_WRITE, true},
		{RTE_RDMA_ACCESS_LOCAL_WRITE | RTE_RDMA_ACCESS_BIND, false},
	};
	rte_rdma_mr *changing = expose(a.pd, buffer(64));

	for (const auto &[access, may_relax] : kinds) {
		const rte_rdma_mr_conf rights = {.access = access};

		SCOPED_TRACE(access);
		MUST(rte_rdma_mr_modify(changing, nullptr, &rights));
		EXPECT_EQ(is_relaxed(rte_rdma_mr_rkey(changing)), may_relax && is_new);
		EXPECT_EQ(is_relaxed(rte_rdma_mr_rkey(expose(a.pd, buffer(64), access))),
			  may_relax && is_new);
	}
}

TEST_P(Kernel, DecidesOnTimestampsAndDmabufs)
{
	const rte_rdma_qp_conf stamped = {.send_cq = a.cq, .flags = RTE_RDMA_QP_F_TIMESTAMP};
	const rte_rdma_mr_conf closed = {
		.length = 1, .flags = RTE_RDMA_MR_F_DMABUF, .dmabuf_fd = -1};

	EXPECT_EQ(capable(RTE_RDMA_CAPA_TIMESTAMP), is_new);
	EXPECT_EQ(capable(RTE_RDMA_CAPA_MR_DMABUF), is_new);
	EXPECT_EQ(ERRNO_OF(rte_rdma_qp_create(a.worker, &stamped)), is_new ? 0 : ENOTSUP);
	EXPECT_EQ(ERRNO_OF(rte_rdma_mr_create(a.pd, &closed)), is_new ? EBADF : ENOTSUP);
}

} // namespace rdma_test
