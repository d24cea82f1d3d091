/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_CONFORMANCE_SHORTHAND_H
#define TEST_CONFORMANCE_SHORTHAND_H

/* Steps that several files of this suite take. Failures throw; see support/must.h. */

#include <cerrno>

#include "support/fixture.h"

namespace rdma_test {

using namespace std::chrono_literals;

constexpr uint32_t KIB = 1024;
constexpr uint32_t MIB = 1024 * KIB;
constexpr uint32_t PSN_MAX = 0xffffff;
constexpr uint32_t DEFAULT_QKEY = 0x01234567;
constexpr uint32_t ATOMIC_ACCESS = RTE_RDMA_ACCESS_LOCAL_WRITE | RTE_RDMA_ACCESS_REMOTE_ATOMIC;

rte_rdma_cq *make_cq(const Side &side, uint32_t depth, void *user = nullptr);

/* Another end on the same device and worker, with a CQ of its own. */
Side with_own_cq(Side side, uint32_t depth = 0);

/* Attributes that set the path MTU alone. */
rte_rdma_qp_attr path_mtu(uint32_t mtu);

/* Attributes with which a request to a silent peer fails within milliseconds. */
rte_rdma_qp_attr impatient();

/* A UD QP in state RTS. */
rte_rdma_qp *make_ud(const Side &side, rte_rdma_qp_conf conf = {}, uint32_t qkey = DEFAULT_QKEY);
rte_rdma_ah *make_ah(const Side &from, const rte_rdma_addr &dest);
rte_rdma_send_wr addressed(rte_rdma_send_wr wr, rte_rdma_ah *ah, uint32_t qp_num,
			   uint32_t qkey = DEFAULT_QKEY);

/* The request, with a list of pieces in place of its buffer. The list must outlive the post. */
template <typename Request>
Request
with_pieces(Request wr, const std::vector<rte_rdma_sge> &pieces)
{
	wr.sges = pieces.data();
	wr.nb_sges = pieces.size();
	wr.length = 0;
	return wr;
}

template <typename Request>
Request
with_lkey(Request wr, uint32_t lkey)
{
	wr.lkey = lkey;
	return wr;
}

template <typename Request>
Request
with_mbuf(Request wr, rte_mbuf *chain)
{
	wr.mbuf = chain;
	wr.flags |= RTE_RDMA_WR_F_MBUF;
	return wr;
}

/* A send from one QP of the pair arrives intact at the other. Both CQs must be empty. */
testing::AssertionResult carries(Pair pair, rte_rdma_cq *send_cq, rte_rdma_cq *recv_cq,
				 uint32_t length = 100);

/*
 * Post requests 0 to count - 1, as `make` builds them, as fast as the queue takes them, and
 * check that all succeed in order. They must be signalled and carry their number as user value.
 */
testing::AssertionResult stream(rte_rdma_qp *qp, rte_rdma_cq *cq, uint64_t count,
				const std::function<rte_rdma_send_wr(uint64_t)> &make);

/* Poll until a message has begun to land in a blank buffer. */
void poll_until_written(const uint8_t *byte);

/* Poll until the end's count of dropped frames is as wanted; if it has none, for a while. */
void await_drop(const Side &side, const std::function<bool(uint64_t)> &is_wanted);

/* Have the device drop that share of the frames it sends. False if its driver cannot. */
bool inject_loss(const Side &side, double fraction, uint64_t seed = 1);

/* Some NICs let every QP be read and written, and their driver refuses to pretend otherwise. */
bool can_deny_access(const Side &side);

} // namespace rdma_test

#define SKIP_WITHOUT_DENIAL() \
	if (!can_deny_access(a) || !can_deny_access(b)) \
	GTEST_SKIP() << "needs QPs that can deny remote access"

#define SKIP_WITHOUT_LOSS_INJECTION() \
	if (!inject_loss(a, 0) || !inject_loss(b, 0)) \
	GTEST_SKIP() << "needs loss injection"

#endif /* TEST_CONFORMANCE_SHORTHAND_H */
