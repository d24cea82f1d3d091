/* SPDX-License-Identifier: BSD-3-Clause */

/* The tables of objects: numbers, and objects that others depend on. */

#include <set>
#include <utility>

#include "shorthand.h"

namespace rdma_test {

TARGET_SUITE(Resource);

static constexpr rte_rdma_qp_conf TINY = {
	.send_depth = 1, .recv_depth = 1, .max_send_sges = 1, .max_recv_sges = 1};

TEST_P(Resource, CqInUseIsBusyAndTrafficGoesOn)
{
	rte_rdma_cq *recv_cq = make_cq(b, 4);
	const Pair pair = establish({make_qp(a), make_qp(b, {.recv_cq = recv_cq})});

	EXPECT_EQ(rte_rdma_cq_destroy(b.cq), -EBUSY);
	EXPECT_EQ(rte_rdma_cq_destroy(recv_cq), -EBUSY);
	EXPECT_TRUE(carries(pair, a.cq, recv_cq));
	MUST(rte_rdma_qp_destroy(pair.b));
	EXPECT_EQ(rte_rdma_cq_destroy(b.cq), 0);
	EXPECT_EQ(rte_rdma_cq_destroy(recv_cq), 0);
}

TEST_P(Resource, DomainIsBusyWhileAnyKindOfObjectUsesIt)
{
	Side side = a;

	side.pd = MUST(rte_rdma_pd_create(a.dev_id, nullptr));

	const Pair pair = establish({make_qp(a, {.pd = side.pd}), make_qp(b)});

	EXPECT_EQ(rte_rdma_pd_destroy(side.pd), -EBUSY);
	EXPECT_TRUE(carries(pair, a.cq, b.cq));
	MUST(rte_rdma_qp_destroy(pair.a));

	rte_rdma_mr *mr = expose(side.pd, buffer(8));

	EXPECT_EQ(rte_rdma_pd_destroy(side.pd), -EBUSY);
	MUST(rte_rdma_mr_destroy(mr));
	if (capable(RTE_RDMA_CAPA_UD)) {
		rte_rdma_ah *ah = make_ah(side, b.addr);

		EXPECT_EQ(rte_rdma_pd_destroy(side.pd), -EBUSY);
		MUST(rte_rdma_ah_destroy(ah));
	}
	if (capable(RTE_RDMA_CAPA_SRQ)) {
		const rte_rdma_srq_conf conf = {.pd = side.pd};
		rte_rdma_srq *srq = MUST(rte_rdma_srq_create(a.worker, &conf));

		EXPECT_EQ(rte_rdma_pd_destroy(side.pd), -EBUSY);
		MUST(rte_rdma_srq_destroy(srq));
	}
	EXPECT_EQ(rte_rdma_pd_destroy(side.pd), 0);
}

TEST_P(Resource, DefaultDomainIsOneAndLasts)
{
	EXPECT_EQ(rte_rdma_pd_destroy(a.pd), -EINVAL);
	EXPECT_EQ(rte_rdma_pd_default(a.dev_id), a.pd);
}

TEST_P(Resource, BadConfigurationIsRefusedAndLeavesNothing)
{
	const Side own = open_side(a.dev_id);
	const rte_rdma_qp_conf bad_qps[] = {
		{},
		{.send_cq = a.cq},
		{.send_cq = own.cq, .recv_cq = a.cq},
		{.send_cq = own.cq, .type = 3},
		{.send_cq = own.cq, .flags = 1U << 31},
		{.send_cq = own.cq, .send_depth = a.info.max_queue_depth + 1},
		{.send_cq = own.cq, .recv_depth = a.info.max_queue_depth + 1},
		{.send_cq = own.cq, .max_send_sges = a.info.max_sges + 1},
		{.send_cq = own.cq, .max_recv_sges = a.info.max_sges + 1},
		{.send_cq = own.cq, .max_inline = a.info.max_inline + 1},
	};
	const rte_rdma_qp_conf foreign_pd = {.pd = b.pd, .send_cq = own.cq};
	const rte_rdma_cq_conf flagged_cq = {.flags = 1};
	const rte_rdma_pd_conf flagged_pd = {.flags = 1U << 31};

	for (const rte_rdma_qp_conf &conf : bad_qps)
		EXPECT_EQ(ERRNO_OF(rte_rdma_qp_create(own.worker, &conf)), EINVAL)
			<< &conf - bad_qps;
	if (a.dev_id != b.dev_id) {
		EXPECT_EQ(ERRNO_OF(rte_rdma_qp_create(own.worker, &foreign_pd)), EINVAL);
	}
	EXPECT_EQ(ERRNO_OF(rte_rdma_cq_create(own.worker, &flagged_cq)), EINVAL);
	EXPECT_EQ(ERRNO_OF(rte_rdma_pd_create(a.dev_id, &flagged_pd)), EINVAL);
	EXPECT_EQ(rte_rdma_cq_destroy(own.cq), 0);
	forget(own.worker);
	EXPECT_EQ(rte_rdma_worker_destroy(own.worker), 0);
}

TEST_P(Resource, QpsAreFoundByNumberAsTheTableGrows)
{
	const Side second = open_side(a.dev_id);
	const Pair first = make_pair();
	std::vector<std::pair<uint32_t, rte_rdma_qp *>> qps;

	for (uint32_t i = 0; i < std::min(lighter(3000), a.info.max_qps - 2); i++) {
		rte_rdma_qp *qp = make_qp(i % 2 == 0 ? a : second, TINY);

		qps.emplace_back(rte_rdma_qp_num(qp), qp);
	}
	for (size_t i = 0; i < qps.size(); i += 3)
		MUST(rte_rdma_qp_destroy(std::exchange(qps[i].second, nullptr)));
	for (const auto &[qp_num, qp] : qps) {
		ASSERT_EQ(rte_rdma_qp_lookup(a.dev_id, qp_num), qp);
		ASSERT_EQ(rte_rdma_qp_lookup(a.dev_id, qp_num | 1U << 24), nullptr);
	}
	EXPECT_EQ(rte_rdma_qp_lookup(a.dev_id, 0), nullptr);
	EXPECT_EQ(rte_rdma_qp_lookup(a.dev_id, 1), nullptr);
	EXPECT_TRUE(carries(first, a.cq, b.cq));
}

TEST_P(Resource, StaleQpNumberNamesNoLaterQp)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_FRESH_NUMBERS);
	std::set<uint32_t> used;

	for (int round = 0; round < 600; round++) {
		rte_rdma_qp *qp = make_qp(a, TINY);

		ASSERT_TRUE(used.insert(rte_rdma_qp_num(qp)).second) << "round " << round;
		MUST(rte_rdma_qp_destroy(qp));
	}
	EXPECT_GE(*used.begin(), 2U);
	EXPECT_LE(*used.rbegin(), 0xfffffeU);
}

TEST_P(Resource, ChosenQpNumberWorksOnAnyWorker)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CHOOSE_NUMBERS);

	const Side other = open_side(b.dev_id);

	for (const uint32_t qp_num : {2U, 0x800000U, 0xfffffeU}) {
		for (const Side &side : {b, other}) {
			rte_rdma_qp *qp = make_qp(side, {.qp_num = qp_num});
			const rte_rdma_qp_conf twin = {.send_cq = b.cq, .qp_num = qp_num};

			EXPECT_EQ(rte_rdma_qp_num(qp), qp_num);
			EXPECT_EQ(ERRNO_OF(rte_rdma_qp_create(b.worker, &twin)), EEXIST);
			EXPECT_TRUE(carries(establish({make_qp(a), qp}), a.cq, side.cq));
			MUST(rte_rdma_qp_destroy(qp));
		}
	}
}

TEST_P(Resource, ReservedQpNumbersCannotBeChosenAndTakenOnesAreNotPicked)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CHOOSE_NUMBERS);

	const uint32_t next = rte_rdma_qp_num(make_qp(a, TINY)) % 0xfffffd + 1;
	const rte_rdma_qp *chosen = make_qp(a, {.qp_num = next});

	for (const uint32_t qp_num : {1U, 0xffffffU, 0x1000002U}) {
		const rte_rdma_qp_conf conf = {.send_cq = a.cq, .qp_num = qp_num};

		EXPECT_EQ(ERRNO_OF(rte_rdma_qp_create(a.worker, &conf)), EINVAL) << qp_num;
	}
	EXPECT_NE(rte_rdma_qp_num(make_qp(a, TINY)), next);
	EXPECT_EQ(rte_rdma_qp_lookup(a.dev_id, next), chosen);
}

} // namespace rdma_test
