/* SPDX-License-Identifier: BSD-3-Clause */

/* Working beside an application's own libibverbs code. */

#include <infiniband/verbs.h>
#include <rte_pmd_rdma_verbs.h>

#include "guest.h"

namespace rdma_test {

TARGET_SUITE(NativeHandle);

TEST_P(NativeHandle, DescribesTheSameObject)
{
	const Pair pair = make_pair();
	const Buffer &bytes = buffer(100);
	const rte_rdma_mr *mr = expose(a.pd, bytes);
	ibv_qp *qp = MUST(rte_pmd_rdma_verbs_qp(pair.a));
	const ibv_mr *region = MUST(rte_pmd_rdma_verbs_mr(mr));
	ibv_qp_init_attr made;
	ibv_qp_attr attr;

	ASSERT_EQ(ibv_query_qp(qp, &attr, IBV_QP_STATE | IBV_QP_DEST_QPN, &made), 0);
	EXPECT_EQ(attr.qp_state, IBV_QPS_RTS);
	EXPECT_EQ(attr.dest_qp_num, rte_rdma_qp_num(pair.b));
	EXPECT_EQ(qp->qp_num, rte_rdma_qp_num(pair.a));
	EXPECT_EQ(qp->context, rte_pmd_rdma_verbs_context(a.dev_id));
	EXPECT_EQ(region->pd, rte_pmd_rdma_verbs_pd(a.pd));
	EXPECT_EQ(region->addr, bytes.at());
	EXPECT_EQ(region->rkey, rte_rdma_mr_rkey(mr));
}

TEST_P(NativeHandle, IsRefusedForAnotherDriverAndForNothing)
{
	const Side other = open_side(plug("rdma_roce0", "ip=192.0.2.1/24"));

	EXPECT_EQ(ERRNO_OF(rte_pmd_rdma_verbs_context(other.dev_id)), ENOTSUP);
	EXPECT_EQ(ERRNO_OF(rte_pmd_rdma_verbs_pd(other.pd)), ENOTSUP);
	EXPECT_EQ(ERRNO_OF(rte_pmd_rdma_verbs_mr(expose(other.pd, buffer(8)))), ENOTSUP);
	EXPECT_EQ(ERRNO_OF(rte_pmd_rdma_verbs_qp(make_qp(other))), ENOTSUP);
	forget(other.worker);
	MUST(unplug("rdma_roce0"));
	EXPECT_EQ(ERRNO_OF(rte_pmd_rdma_verbs_context(other.dev_id)), ENODEV);
	EXPECT_EQ(ERRNO_OF(rte_pmd_rdma_verbs_pd(nullptr)), EINVAL);
	EXPECT_EQ(ERRNO_OF(rte_pmd_rdma_verbs_mr(nullptr)), EINVAL);
	EXPECT_EQ(ERRNO_OF(rte_pmd_rdma_verbs_qp(nullptr)), EINVAL);
}

/* The application has a context, a domain and a region; `a` is on a device made of the first. */
class Adoption : public ConnectionTest {
protected:
	void SetUp() override
	{
		ConnectionTest::SetUp();
		context = MUST(ibv_open_device(rte_pmd_rdma_verbs_context(b.dev_id)->device));
		pd = MUST(ibv_alloc_pd(context));
		mr = MUST(ibv_reg_mr(pd, bytes.data(), bytes.size(),
				     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
		a = open_side(static_cast<int16_t>(
			MUST(rte_pmd_rdma_verbs_adopt_context("adopted", context, 1))));
	}

	/* The application's objects must have outlived the device, and nothing else. */
	void TearDown() override
	{
		forget_all();
		EXPECT_EQ(rte_rdma_close(a.dev_id), 0);
		EXPECT_EQ(ibv_dereg_mr(mr), 0);
		EXPECT_EQ(ibv_dealloc_pd(pd), 0);
		EXPECT_EQ(ibv_close_device(context), 0);
		ConnectionTest::TearDown();
	}

	Data bytes = Data(5000);
	ibv_context *context = nullptr;
	ibv_pd *pd = nullptr;
	ibv_mr *mr = nullptr;
};
RUN_ON_TARGETS(Adoption);

TEST_P(Adoption, ContextBecomesADeviceThatConnects)
{
	EXPECT_EQ(rte_rdma_get_dev_id_by_name("adopted"), a.dev_id);
	EXPECT_EQ(rte_pmd_rdma_verbs_context(a.dev_id), context);
	EXPECT_TRUE(carries_both_ways(join_new()));
}

TEST_P(Adoption, DomainTakesTheApplicationsKeysAndDpdksMemory)
{
	rte_rdma_pd *adopted = MUST(rte_pmd_rdma_verbs_adopt_pd(a.dev_id, pd, nullptr));
	const Pair pair = establish({make_qp(a, {.pd = adopted}), make_qp(b)});
	const Remote theirs = {reinterpret_cast<uintptr_t>(bytes.data()), mr->rkey};
	Buffer &source = buffer(bytes.size()).fill(4);
	Buffer &sink = buffer(bytes.size());

	EXPECT_EQ(rte_pmd_rdma_verbs_pd(adopted), pd);
	EXPECT_TRUE(carries_both_ways(pair));
	ASSERT_EQ(perform(pair.b, b.cq, write_wr(source.at(), source.size(), theirs)),
		  RTE_RDMA_SUCCESS);
	ASSERT_EQ(perform(pair.a, a.cq,
			  with_lkey(write_wr(bytes.data(), sink.size(), remote(expose(b.pd, sink))),
				    mr->lkey)),
		  RTE_RDMA_SUCCESS);
	EXPECT_TRUE(sink.holds(4));
}

TEST_P(Adoption, DomainTakesAConfiguration)
{
	const rte_rdma_pd_conf conf = {.flags = RTE_RDMA_PD_F_NO_AUTO_MAP};
	rte_rdma_pd *adopted = MUST(rte_pmd_rdma_verbs_adopt_pd(a.dev_id, pd, &conf));
	const Pair pair = establish({make_qp(a, {.pd = adopted}), make_qp(b)});

	EXPECT_EQ(try_post(pair.a, send_wr(buffer(8).at(), 8)), EFAULT);
}

TEST_P(Adoption, KernelsCountersAreXstats)
{
	MUST(rte_rdma_stats_reset(a.dev_id));
	EXPECT_EQ(xstat(a.dev_id, "nic_rdma_sends"), 0U);
	ASSERT_TRUE(carries(make_pair(), a.cq, b.cq));
	poll_until([&] { return xstat(a.dev_id, "nic_rdma_sends") == 1; },
		   "the send to be counted");
}

TEST_P(Adoption, RefusesWhatDoesNotFit)
{
	EXPECT_EQ(rte_pmd_rdma_verbs_adopt_context("other", nullptr, 1), -EINVAL);
	EXPECT_EQ(rte_pmd_rdma_verbs_adopt_context("other", context, 0), -EINVAL);
	EXPECT_EQ(rte_pmd_rdma_verbs_adopt_context("other", context, 2), -EINVAL);
	EXPECT_EQ(rte_pmd_rdma_verbs_adopt_context("adopted", context, 1), -EEXIST);
	EXPECT_EQ(ERRNO_OF(rte_pmd_rdma_verbs_adopt_pd(a.dev_id, nullptr, nullptr)), EINVAL);
	EXPECT_EQ(ERRNO_OF(rte_pmd_rdma_verbs_adopt_pd(b.dev_id, pd, nullptr)), EINVAL);
	EXPECT_TRUE(carries_both_ways(make_pair()));
}

} // namespace rdma_test
