/* SPDX-License-Identifier: BSD-3-Clause */

#include "shorthand.h"

#include <rte_pmd_rdma_roce.h>

namespace rdma_test {

rte_rdma_cq *
make_cq(const Side &side, uint32_t depth, void *user)
{
	const rte_rdma_cq_conf conf = {.user = user, .depth = depth};

	return MUST(rte_rdma_cq_create(side.worker, &conf));
}

Side
with_own_cq(Side side, uint32_t depth)
{
	side.cq = make_cq(side, depth);
	return side;
}

rte_rdma_qp_attr
path_mtu(uint32_t mtu)
{
	return {.mask = RTE_RDMA_QP_ATTR_MTU, .mtu = mtu};
}

rte_rdma_qp_attr
impatient()
{
	return {.mask = RTE_RDMA_QP_ATTR_TIMEOUT | RTE_RDMA_QP_ATTR_RETRY_COUNT,
		.timeout_us = 2000,
		.retry_count = 2};
}

rte_rdma_qp *
make_ud(const Side &side, rte_rdma_qp_conf conf, uint32_t qkey)
{
	const rte_rdma_qp_attr attr = {.mask = RTE_RDMA_QP_ATTR_QKEY, .qkey = qkey};

	conf.type = RTE_RDMA_QP_UD;

	rte_rdma_qp *qp = make_qp(side, conf);

	MUST(rte_rdma_qp_establish(qp, nullptr, &attr));
	return qp;
}

rte_rdma_ah *
make_ah(const Side &from, const rte_rdma_addr &dest)
{
	const rte_rdma_path path = {.dest = dest};

	return MUST(rte_rdma_ah_create(from.pd, &path));
}

rte_rdma_send_wr
addressed(rte_rdma_send_wr wr, rte_rdma_ah *ah, uint32_t qp_num, uint32_t qkey)
{
	wr.ah = ah;
	wr.remote_qp_num = qp_num;
	wr.remote_qkey = qkey;
	return wr;
}

testing::AssertionResult
carries(Pair pair, rte_rdma_cq *send_cq, rte_rdma_cq *recv_cq, uint32_t length)
{
	constexpr uint64_t SEED = 0xca;
	Buffer source(length);
	Buffer sink(length);

	post(pair.b, recv_wr(sink.at(), length));
	post(pair.a, send_wr(source.fill(SEED).at(), length));

	testing::AssertionResult result =
		succeeded(next_completion(send_cq), RTE_RDMA_OP_SEND, length);

	if (result)
		result = succeeded(next_completion(recv_cq), RTE_RDMA_OP_RECV, length);
	if (result)
		return sink.holds(SEED);
	/* The buffers are about to go. */
	move_to(pair.b, RTE_RDMA_QP_ERR);
	return result;
}

testing::AssertionResult
stream(rte_rdma_qp *qp, rte_rdma_cq *cq, uint64_t count,
       const std::function<rte_rdma_send_wr(uint64_t)> &make)
{
	constexpr uint64_t WINDOW = 64;
	testing::AssertionResult result = testing::AssertionSuccess();
	uint64_t nb_posted = 0;
	uint64_t nb_done = 0;

	while (result && nb_done < count) {
		std::vector<rte_rdma_completion> completions;

		while (nb_posted < std::min(count, nb_done + WINDOW))
			post(qp, make(nb_posted++));
		poll_until([&] { return !(completions = take_completions(cq)).empty(); },
			   "a stream to go on");
		result = in_order(completions, RTE_RDMA_SUCCESS, nb_done);
		nb_done += completions.size();
	}
	return result;
}

void
poll_until_written(const uint8_t *byte)
{
	poll_until([byte] { return __atomic_load_n(byte, __ATOMIC_ACQUIRE) != BLANK; },
		   "data to arrive");
}

void
await_drop(const Side &side, const std::function<bool(uint64_t)> &is_wanted)
{
	if ((side.info.capabilities & RTE_RDMA_CAPA_FRAME_STATS) != 0)
		poll_until([&] { return is_wanted(stats_of(side.dev_id).dropped); }, "the drop");
	else
		poll_for(50ms);
}

bool
inject_loss(const Side &side, double fraction, uint64_t seed)
{
	const int ret = rte_pmd_rdma_roce_loss_set(side.dev_id, fraction, seed);

	return ret != -ENOTSUP && MUST(ret) == 0;
}

bool
can_deny_access(const Side &side)
{
	const rte_rdma_qp_attr closed = {.state = RTE_RDMA_QP_INIT,
					 .mask = RTE_RDMA_QP_ATTR_ACCESS};
	rte_rdma_qp *qp = make_qp(side, {.send_depth = 1, .recv_depth = 1});
	const int ret = rte_rdma_qp_modify(qp, &closed);

	MUST(rte_rdma_qp_destroy(qp));
	return ret != -ENOTSUP;
}

} // namespace rdma_test
