/* SPDX-License-Identifier: BSD-3-Clause */

/* Requests that a key, a range, a right or a length does not allow. */

#include "shorthand.h"

namespace rdma_test {

class Access : public TargetTest {
protected:
	static constexpr uint32_t LENGTH = 10000;

	/* On a fresh pair, as a failure ends the pair. */
	rte_rdma_status attempt(const rte_rdma_send_wr &wr)
	{
		const Pair pair = make_pair();
		const rte_rdma_status status = perform(pair.a, a.cq, wr);

		EXPECT_EQ(query(pair.a).state,
			  status == RTE_RDMA_SUCCESS ? RTE_RDMA_QP_RTS : RTE_RDMA_QP_ERR);
		return status;
	}

	/* Neither a write nor a read of `length` bytes at that place moves a byte. */
	void expect_unreachable(Remote place, uint32_t length)
	{
		const Buffer &local = buffer(length).fill(1);

		EXPECT_EQ(attempt(write_wr(local.at(), length, place)),
			  RTE_RDMA_REMOTE_ACCESS_ERROR);
		EXPECT_EQ(attempt(read_wr(local.at(), length, place)),
			  RTE_RDMA_REMOTE_ACCESS_ERROR);
		EXPECT_TRUE(local.holds(1));
	}

	/* The request, whose `user` is 1, goes between two writes that are right. */
	void expect_to_fail_alone(const rte_rdma_send_wr &bad, rte_rdma_status status)
	{
		const Buffer &source = buffer(LENGTH).fill(1);
		const Buffer &earlier = buffer(LENGTH);
		const Buffer &later = buffer(LENGTH);
		const rte_rdma_send_wr wrs[] = {
			write_wr(source.at(), LENGTH, remote(expose(b.pd, earlier)), 0),
			unsignalled(bad),
			unsignalled(write_wr(source.at(), LENGTH, remote(expose(b.pd, later)), 2)),
		};

		ASSERT_EQ(rte_rdma_post_send(make_pair().a, wrs, 3), 3);
		EXPECT_TRUE(in_order(next_completions(a.cq, 1), RTE_RDMA_SUCCESS, 0));
		EXPECT_TRUE(in_order(next_completions(a.cq, 1), status, 1));
		EXPECT_TRUE(in_order(next_completions(a.cq, 1), RTE_RDMA_FLUSHED, 2));
		EXPECT_TRUE(earlier.holds(1));
		EXPECT_TRUE(later.untouched());
	}

	static bool is_either(rte_rdma_status status, rte_rdma_status first, rte_rdma_status second)
	{
		return status == first || status == second;
	}
};
RUN_ON_TARGETS(Access);

TEST_P(Access, WrongRemoteKeyIsRefused)
{
	const Buffer &target = buffer(LENGTH);
	const Remote place = remote(expose(b.pd, target));

	for (const uint32_t flipped : {1U, 1U << 8, 1U << 31})
		expect_unreachable({place.addr, place.rkey ^ flipped}, LENGTH);
	EXPECT_TRUE(target.untouched());
}

TEST_P(Access, RangeOutsideTheRegionIsRefused)
{
	const Buffer &target = buffer(LENGTH);
	const rte_rdma_mr *mr = expose(b.pd, target);

	expect_unreachable(remote(mr, -1), 2);
	expect_unreachable(remote(mr, LENGTH - 1), 2);
	expect_unreachable(remote(mr, LENGTH), 1);
	expect_unreachable(remote(mr, INT64_C(1) << 32), 1);
	expect_unreachable({UINT64_MAX - 3, rte_rdma_mr_rkey(mr)}, 8);
	/* Only its last packet lies outside, and yet its first must not land. */
	expect_unreachable(remote(mr), LENGTH + 1);
	EXPECT_TRUE(target.untouched());
	EXPECT_EQ(attempt(write_wr(buffer(1).fill(1).at(), 1, remote(mr, LENGTH - 1))),
		  RTE_RDMA_SUCCESS);
	EXPECT_TRUE(target.holds(1, 1, LENGTH - 1));
}

TEST_P(Access, KeyOfAnotherDomainIsRefused)
{
	const Buffer &target = buffer(LENGTH);
	rte_rdma_pd *pd = MUST(rte_rdma_pd_create(b.dev_id, nullptr));
	const Remote place = remote(expose(pd, target));
	const Pair inside = establish({make_qp(a), make_qp(b, {.pd = pd})});

	expect_unreachable(place, LENGTH);
	EXPECT_TRUE(target.untouched());
	EXPECT_EQ(perform(inside.a, a.cq, write_wr(buffer(LENGTH).fill(1).at(), LENGTH, place)),
		  RTE_RDMA_SUCCESS);
}

TEST_P(Access, EachRemoteRightOpensItsOwnOperationAlone)
{
	for (const uint32_t right : {0U, RTE_RDMA_ACCESS_REMOTE_WRITE, RTE_RDMA_ACCESS_REMOTE_READ,
				     RTE_RDMA_ACCESS_REMOTE_ATOMIC}) {
		const auto expected = [right](uint32_t needed) {
			return right == needed ? RTE_RDMA_SUCCESS : RTE_RDMA_REMOTE_ACCESS_ERROR;
		};

		if (right == RTE_RDMA_ACCESS_REMOTE_ATOMIC && !capable(RTE_RDMA_CAPA_ATOMIC))
			continue;

		const Remote place =
			remote(expose(b.pd, buffer(8), RTE_RDMA_ACCESS_LOCAL_WRITE | right));
		void *local = buffer(8).at();

		EXPECT_EQ(attempt(write_wr(local, 8, place)),
			  expected(RTE_RDMA_ACCESS_REMOTE_WRITE));
		EXPECT_EQ(attempt(read_wr(local, 8, place)), expected(RTE_RDMA_ACCESS_REMOTE_READ));
		if (capable(RTE_RDMA_CAPA_ATOMIC)) {
			EXPECT_EQ(attempt(fetch_add_wr(local, place, 1)),
				  expected(RTE_RDMA_ACCESS_REMOTE_ATOMIC));
		}
	}
}

TEST_P(Access, OverlappingRegionsKeepTheirOwnRights)
{
	const Buffer &target = buffer(64);
	const Remote readable = remote(expose(b.pd, target, RTE_RDMA_ACCESS_REMOTE_READ));
	rte_rdma_mr *writable = expose(b.pd, target);
	const Buffer &local = buffer(64).fill(1);

	EXPECT_EQ(attempt(write_wr(local.at(), 64, readable)), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_EQ(attempt(write_wr(local.at(), 64, remote(writable))), RTE_RDMA_SUCCESS);
	MUST(rte_rdma_mr_destroy(writable));
	EXPECT_EQ(attempt(read_wr(local.at(), 64, readable)), RTE_RDMA_SUCCESS);
}

TEST_P(Access, QpCanWithdrawARightWhileRunning)
{
	SKIP_WITHOUT_DENIAL();
	const rte_rdma_qp_attr read_only = {.state = RTE_RDMA_QP_RTS,
					    .mask = RTE_RDMA_QP_ATTR_ACCESS,
					    .access = RTE_RDMA_ACCESS_REMOTE_READ};
	const Pair pair = make_pair();
	const Buffer &target = buffer(64);
	const Remote place = remote(expose(b.pd, target));

	ASSERT_EQ(perform(pair.a, a.cq, write_wr(buffer(64).fill(1).at(), 64, place)),
		  RTE_RDMA_SUCCESS);
	MUST(rte_rdma_qp_modify(pair.b, &read_only));
	EXPECT_EQ(perform(pair.a, a.cq, read_wr(buffer(64).at(), 64, place)), RTE_RDMA_SUCCESS);
	/* Devices differ in which of the two NAKs they send. */
	EXPECT_PRED3(is_either, perform(pair.a, a.cq, write_wr(buffer(64).fill(2).at(), 64, place)),
		     RTE_RDMA_REMOTE_INVALID_REQUEST, RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_TRUE(target.holds(1));
}

TEST_P(Access, EmptyWriteAndReadNeedNoKey)
{
	EXPECT_EQ(attempt(write_wr(nullptr, 0, {})), RTE_RDMA_SUCCESS);
	EXPECT_EQ(attempt(read_wr(nullptr, 0, {})), RTE_RDMA_SUCCESS);
}

TEST_P(Access, LocalKeyMustCoverTheBuffer)
{
	const Buffer &target = buffer(LENGTH);
	const Buffer &local = buffer(LENGTH).fill(1);
	const rte_rdma_send_wr wr = write_wr(local.at(), LENGTH, remote(expose(b.pd, target)));
	const rte_rdma_mr_conf shorter = {.addr = local.at(1), .length = LENGTH - 1};
	rte_rdma_mr *revoked = expose(a.pd, local);
	const uint32_t bad_keys[] = {
		rte_rdma_mr_lkey(revoked),
		rte_rdma_mr_lkey(MUST(rte_rdma_mr_create(a.pd, &shorter))),
		rte_rdma_mr_lkey(expose(MUST(rte_rdma_pd_create(a.dev_id, nullptr)), local)),
	};

	MUST(rte_rdma_mr_destroy(revoked));
	for (const uint32_t lkey : bad_keys)
		EXPECT_TRUE(blames(attempt(with_lkey(wr, lkey)), RTE_RDMA_LOCAL_PROTECTION_ERROR));
	EXPECT_TRUE(target.untouched());
}

TEST_P(Access, ReadAndReceiveNeedTheLocalWriteRight)
{
	const Buffer &constant = buffer(64);
	const Buffer &source = buffer(64).fill(1);
	const uint32_t lkey = rte_rdma_mr_lkey(expose(a.pd, constant, 0));
	const Pair pair = make_pair();

	EXPECT_EQ(
		attempt(with_lkey(read_wr(constant.at(), 64, remote(expose(b.pd, source))), lkey)),
		RTE_RDMA_LOCAL_PROTECTION_ERROR);
	post(pair.a, with_lkey(recv_wr(constant.at(), 64), lkey));
	EXPECT_EQ(perform(pair.b, b.cq, send_wr(source.at(), 64)), RTE_RDMA_REMOTE_OPERATION_ERROR);
	EXPECT_TRUE(blames(next_completion(a.cq).status, RTE_RDMA_LOCAL_PROTECTION_ERROR));
	EXPECT_TRUE(constant.untouched());
}

TEST_P(Access, SendLongerThanTheReceiveFailsBothEnds)
{
	for (const uint32_t room : {0U, 63U, b.info.max_mtu, LENGTH}) {
		const Pair pair = make_pair();
		const Buffer &sink = buffer(room);

		post(pair.b, recv_wr(sink.at(), room, 5));
		/* The specification asks for the first; Linux answers with the second. */
		EXPECT_PRED3(
			is_either,
			perform(pair.a, a.cq, send_wr(buffer(room + 1).fill(1).at(), room + 1)),
			RTE_RDMA_REMOTE_INVALID_REQUEST, RTE_RDMA_REMOTE_OPERATION_ERROR);

		const rte_rdma_completion completion = next_completion(b.cq);

		EXPECT_TRUE(blames(completion.status, RTE_RDMA_LOCAL_LENGTH_ERROR));
		EXPECT_EQ(completion.user, 5U);
		EXPECT_EQ(completion.length, 0U);
		EXPECT_TRUE(is_blank(sink.at(room), 8));
		EXPECT_EQ(query(pair.b).state, RTE_RDMA_QP_ERR);
	}
}

TEST_P(Access, RemoteFailureSparesEarlierRequestsAndFlushesLaterOnes)
{
	const Remote spare = remote(expose(b.pd, buffer(8)));

	expect_to_fail_alone(write_wr(buffer(8).at(), 8, {spare.addr, ~spare.rkey}, 1),
			     RTE_RDMA_REMOTE_ACCESS_ERROR);
}

TEST_P(Access, LocalFailureSparesEarlierRequestsAndFlushesLaterOnes)
{
	const Remote spare = remote(expose(b.pd, buffer(8)));

	expect_to_fail_alone(with_lkey(write_wr(buffer(8).at(), 8, spare, 1),
				       rte_rdma_mr_lkey(expose(a.pd, buffer(8)))),
			     RTE_RDMA_LOCAL_PROTECTION_ERROR);
}

TEST_P(Access, LocalFailureIsBlamedOnItsRequestAlone)
{
	const Buffer &source = buffer(LENGTH).fill(1);
	const Remote place = remote(expose(b.pd, buffer(LENGTH)));
	const uint32_t bad_key = rte_rdma_mr_lkey(expose(a.pd, buffer(8)));
	const rte_rdma_send_wr wrs[] = {
		write_wr(source.at(), LENGTH, place, 0),
		with_lkey(write_wr(source.at(), 8, place, 1), bad_key),
		with_lkey(write_wr(source.at(), 8, place, 2), bad_key),
	};

	ASSERT_EQ(rte_rdma_post_send(make_pair().a, wrs, 3), 3);
	EXPECT_LE(next_completion(a.cq).status, RTE_RDMA_FLUSHED);
	EXPECT_TRUE(blames(next_completion(a.cq).status, RTE_RDMA_LOCAL_PROTECTION_ERROR));
	EXPECT_TRUE(in_order(next_completions(a.cq, 1), RTE_RDMA_FLUSHED, 2));
}

TEST_P(Access, MismatchedPathMtuIsNamed)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MTU_DIAGNOSIS);
	const Buffer &source = buffer(LENGTH).fill(1);
	const Remote place = remote(expose(b.pd, buffer(LENGTH)));

	for (const auto &[mtu_a, mtu_b] : {std::pair{256, 1024}, std::pair{1024, 256}}) {
		const Pair pair =
			establish({make_qp(a), make_qp(b)}, path_mtu(mtu_a), path_mtu(mtu_b));
		const uint64_t counted = xstat_sum(b.dev_id, "mtu");

		EXPECT_EQ(perform(pair.a, a.cq, write_wr(source.at(), LENGTH, place)),
			  RTE_RDMA_REMOTE_INVALID_REQUEST);
		EXPECT_EQ(next_event(b.worker, RTE_RDMA_EVENT_QP_FATAL).status,
			  RTE_RDMA_MTU_MISMATCH);
		EXPECT_GT(xstat_sum(b.dev_id, "mtu"), counted);
		EXPECT_EQ(perform(establish({make_qp(a), make_qp(b)}, path_mtu(mtu_a),
					    path_mtu(mtu_b))
					  .a,
				  a.cq, read_wr(source.at(), LENGTH, place)),
			  RTE_RDMA_MTU_MISMATCH);
		late_events(b.worker);
	}
}

} // namespace rdma_test
