/* SPDX-License-Identifier: BSD-3-Clause */

/* Each capability bit tells the truth: the call works with it, and is refused without it. */

#include "shorthand.h"

namespace rdma_test {

class Capability : public TargetTest {
protected:
	int expected(uint64_t capability) const
	{
		return (a.info.capabilities & capability) != 0 ? 0 : ENOTSUP;
	}

	int create_qp(rte_rdma_qp_conf conf) const
	{
		conf.send_cq = a.cq;
		return ERRNO_OF(rte_rdma_qp_create(a.worker, &conf));
	}

	int establish_with(const rte_rdma_qp_attr &attr) const
	{
		const rte_rdma_endpoint peer = {.addr = b.addr,
						.qp_num = rte_rdma_qp_num(make_qp(b))};

		return -rte_rdma_qp_establish(make_qp(a), &peer, &attr);
	}
};
RUN_ON_TARGETS(Capability);

TEST_P(Capability, GovernsQueuePairs)
{
	EXPECT_EQ(create_qp({.type = RTE_RDMA_QP_RC}), expected(RTE_RDMA_CAPA_RC));
	EXPECT_EQ(create_qp({.type = RTE_RDMA_QP_UC}), expected(RTE_RDMA_CAPA_UC));
	EXPECT_EQ(create_qp({.type = RTE_RDMA_QP_UD}), expected(RTE_RDMA_CAPA_UD));
	EXPECT_EQ(create_qp({.flags = RTE_RDMA_QP_F_SKIP_ICRC}), expected(RTE_RDMA_CAPA_SKIP_ICRC));
	EXPECT_EQ(create_qp({.flags = RTE_RDMA_QP_F_TIMESTAMP}), expected(RTE_RDMA_CAPA_TIMESTAMP));
	EXPECT_EQ(create_qp({.type = RTE_RDMA_QP_UC, .flags = RTE_RDMA_QP_F_BLOCKS}),
		  expected(RTE_RDMA_CAPA_UC_BLOCKS));
	EXPECT_EQ(create_qp({.qp_num = 0x123456}), expected(RTE_RDMA_CAPA_CHOOSE_NUMBERS));
}

TEST_P(Capability, GovernsAttributes)
{
	EXPECT_EQ(establish_with({.mask = RTE_RDMA_QP_ATTR_EARLY_RETRY, .early_retry_us = 100}),
		  expected(RTE_RDMA_CAPA_EARLY_RETRY));
	EXPECT_EQ(establish_with({.mask = RTE_RDMA_QP_ATTR_RATE_LIMIT, .rate_limit_kbps = 100}),
		  expected(RTE_RDMA_CAPA_RATE_LIMIT));
	EXPECT_EQ(
		establish_with({.mask = RTE_RDMA_QP_ATTR_PATH,
				.path = {.mac = {2, 0, 0, 0, 0, 9}, .flags = RTE_RDMA_PATH_F_MAC}}),
		expected(RTE_RDMA_CAPA_CHOOSE_MAC));
}

TEST_P(Capability, GovernsOtherObjects)
{
	const rte_rdma_path path = {.dest = b.addr};
	const rte_rdma_path to_group = {
		.dest = parse_addr(rte_rdma_addr_is_ipv4(&a.addr) ? "239.1.2.3" : "ff15::1")};
	const rte_rdma_mr_conf keyed = {.length = 8, .rkey = 0x12345600};
	const rte_rdma_mr_conf closed = {
		.length = 8, .flags = RTE_RDMA_MR_F_DMABUF, .dmabuf_fd = -1};
	const rte_rdma_gid gid = {.addr = parse_addr("198.51.100.1"), .prefix_len = 24};

	EXPECT_EQ(ERRNO_OF(rte_rdma_ah_create(a.pd, &path)), expected(RTE_RDMA_CAPA_UD));
	EXPECT_EQ(ERRNO_OF(rte_rdma_ah_create(a.pd, &to_group)), expected(RTE_RDMA_CAPA_MULTICAST));
	if (capable(RTE_RDMA_CAPA_UD)) {
		EXPECT_EQ(-rte_rdma_qp_join(make_ud(a), &to_group.dest, 0),
			  expected(RTE_RDMA_CAPA_MULTICAST));
	}
	EXPECT_EQ(ERRNO_OF(rte_rdma_srq_create(a.worker, nullptr)), expected(RTE_RDMA_CAPA_SRQ));
	EXPECT_EQ(ERRNO_OF(rte_rdma_mr_alloc(a.pd, &keyed)),
		  expected(RTE_RDMA_CAPA_CHOOSE_NUMBERS));
	EXPECT_EQ(ERRNO_OF(rte_rdma_mr_create(a.pd, &closed)),
		  capable(RTE_RDMA_CAPA_MR_DMABUF) ? EBADF : ENOTSUP);
	EXPECT_EQ(-std::min(rte_rdma_gid_add(a.dev_id, &gid), 0), expected(RTE_RDMA_CAPA_GID_EDIT));
}

TEST_P(Capability, GovernsCombinations)
{
	const Buffer &range = buffer(64);
	const rte_rdma_mr_conf shifted = {.addr = range.at(),
					  .length = 64,
					  .remote_addr = uint64_t(range.at()) + 8,
					  .flags = RTE_RDMA_MR_F_REMOTE_ADDR};
	const rte_rdma_srq_conf elsewhere = {.pd = MUST(rte_rdma_pd_create(a.dev_id, nullptr))};

	EXPECT_EQ(ERRNO_OF(rte_rdma_mr_create(a.pd, &shifted)),
		  expected(RTE_RDMA_CAPA_MR_ANY_OFFSET));
	EXPECT_EQ(
		try_post(make_pair().a, read_wr(buffer(64).at(), 64, remote(expose(b.pd, range)))),
		capable(RTE_RDMA_CAPA_KEYLESS_READ) ? 0 : EFAULT);
	if (capable(RTE_RDMA_CAPA_SRQ)) {
		EXPECT_EQ(create_qp({.srq = MUST(rte_rdma_srq_create(a.worker, &elsewhere))}),
			  expected(RTE_RDMA_CAPA_SRQ_ANY_DOMAIN));
	}
}

TEST_P(Capability, GovernsCalls)
{
	const Pair pair = make_pair();
	rte_rdma_qp_stats stats;
	uint64_t now_ns;

	EXPECT_EQ(-rte_rdma_cq_arm(a.cq, 0), expected(RTE_RDMA_CAPA_CQ_NOTIFY));
	EXPECT_EQ(-rte_rdma_cq_resize(a.cq, 2000), expected(RTE_RDMA_CAPA_CQ_RESIZE));
	EXPECT_EQ(-rte_rdma_clock_get(a.dev_id, &now_ns), expected(RTE_RDMA_CAPA_TIMESTAMP));
	EXPECT_EQ(-rte_rdma_qp_stats_get(pair.a, &stats), expected(RTE_RDMA_CAPA_QP_STATS));
	EXPECT_EQ(
		try_post(pair.a, fetch_add_wr(buffer(8).at(), remote(expose(b.pd, buffer(8))), 1)),
		expected(RTE_RDMA_CAPA_ATOMIC));
}

} // namespace rdma_test
