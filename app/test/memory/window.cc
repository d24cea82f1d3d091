/* SPDX-License-Identifier: BSD-3-Clause */

/* Memory windows: what a binding grants, how it ends, and what is refused. */

#include "exposure.h"

namespace rdma_test {

class Window : public ExposureTest {
protected:
	void SetUp() override
	{
		ExposureTest::SetUp();
		SKIP_WITHOUT(BOTH_WINDOW_TYPES);
		range = &buffer(20000);
		mr = expose(b.pd, *range, BINDABLE);
		pair = pair_to(b);
	}

	/* Bind LENGTH bytes at OFFSET, on the pair. */
	Remote bind(rte_rdma_mw *mw, uint32_t access = REMOTE_READ_WRITE)
	{
		return bound(pair.b, b.cq, next_bind(mw, mr, OFFSET, LENGTH, access));
	}

	/* The request's status on a new QP of b. */
	rte_rdma_status run_elsewhere(const rte_rdma_send_wr &wr)
	{
		return perform(pair_to(b).b, b.cq, wr);
	}

	/* The status of a send that invalidates, and the receive that it met. */
	std::pair<rte_rdma_status, rte_rdma_completion> send_invalidating(Pair over, uint32_t rkey,
									  uint32_t length = 8)
	{
		Buffer &source = buffer(length).fill(9);

		inbox = &buffer(length);
		post(over.b, recv_wr(inbox->at(), length));

		const rte_rdma_status status =
			perform(over.a, a.cq, invalidating(send_wr(source.at(), length), rkey));

		return {status, next_completion(b.cq)};
	}

	/* Close a QP of b with no grace. Returns how many completions it still gave. */
	size_t close(rte_rdma_qp *qp)
	{
		size_t nb_completions = 0;
		rte_rdma_event event{};

		MUST(rte_rdma_qp_close(qp, 0));
		poll_until(
			[&] {
				nb_completions += take_completions(b.cq).size();
				return rte_rdma_event_poll(b.worker, &event, 1) == 1 &&
				       event.type == RTE_RDMA_EVENT_QP_CLOSED;
			},
			"the close to end");
		MUST(event.status);
		return nb_completions;
	}

	static constexpr uint32_t OFFSET = 1001;
	static constexpr uint32_t LENGTH = 9000;
	static constexpr rte_rdma_mw_type TYPES[] = {RTE_RDMA_MW_TYPE_1, RTE_RDMA_MW_TYPE_2};
	Buffer *range = nullptr;
	Buffer *inbox = nullptr;
	rte_rdma_mr *mr = nullptr;
	Pair pair{};
};
RUN_ON_TARGETS(Window);

TEST_P(Window, OpensItsRangeUnderItsKeyAlone)
{
	for (const rte_rdma_mw_type type : TYPES) {
		rte_rdma_mw *mw = make_mw(b.pd, type);
		const Remote unbound = {remote(mr, OFFSET).addr, rte_rdma_mw_rkey(mw)};
		const Remote place = bind(mw);

		EXPECT_EQ(rte_rdma_mw_rkey(mw), place.rkey);
		EXPECT_EQ(write(pair, place, LENGTH, type), RTE_RDMA_SUCCESS);
		EXPECT_TRUE(reads(pair, place, LENGTH, type));
		EXPECT_EQ(write(pair, unbound), RTE_RDMA_REMOTE_ACCESS_ERROR);
		for (const auto &[offset, length] : {std::pair{-1, 1U}, {LENGTH, 1}, {1, LENGTH}}) {
			if (!capable(RTE_RDMA_CAPA_MW_STRICT))
				break;
			pair = pair_to(b);
			EXPECT_EQ(write(pair, bind(make_mw(b.pd, type)) + offset, length, 7),
				  RTE_RDMA_REMOTE_ACCESS_ERROR);
		}
		EXPECT_EQ(write({unbound.addr, rte_rdma_mw_rkey(make_mw(b.pd, type))}),
			  RTE_RDMA_REMOTE_ACCESS_ERROR);
		EXPECT_EQ(write(remote(mr, OFFSET)), RTE_RDMA_REMOTE_ACCESS_ERROR);
		EXPECT_TRUE(range->holds(type, LENGTH, OFFSET));
		pair = pair_to(b);
	}
}

TEST_P(Window, GrantsEachRightAlone)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_ATOMIC);

	constexpr uint32_t RIGHTS[] = {RTE_RDMA_ACCESS_REMOTE_WRITE, RTE_RDMA_ACCESS_REMOTE_READ,
				       RTE_RDMA_ACCESS_REMOTE_ATOMIC};
	void *local = buffer(8).at();

	/* What the region grants under its own key is no part of the window. */
	mr = expose(b.pd, *range, BINDABLE | REMOTE_READ_WRITE | RTE_RDMA_ACCESS_REMOTE_ATOMIC);
	for (size_t granted = 0; granted < 3; granted++) {
		for (size_t used = 0; used < 3; used++) {
			pair = pair_to(b);

			const Remote word = bind(make_mw(b.pd), RIGHTS[granted]) + 7;
			const rte_rdma_send_wr wrs[] = {write_wr(local, 8, word),
							read_wr(local, 8, word),
							fetch_add_wr(local, word, 1)};

			EXPECT_EQ(perform(pair.a, a.cq, wrs[used]),
				  used == granted ? RTE_RDMA_SUCCESS :
						    RTE_RDMA_REMOTE_ACCESS_ERROR);
		}
	}
}

TEST_P(Window, KeyIsNoLocalKey)
{
	const uint32_t rkey = bind(make_mw(b.pd)).rkey;
	const Remote sink = remote(expose(a.pd, buffer(8)));

	EXPECT_TRUE(
		blames(perform(pair.b, b.cq, with_lkey(write_wr(range->at(OFFSET), 8, sink), rkey)),
		       RTE_RDMA_LOCAL_PROTECTION_ERROR));
}

TEST_P(Window, FollowsTheRegionsAddressOrStartsAtZero)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MR_REMOTE_ADDR);

	const uint64_t start = address_near(0x40000, *range);

	mr = make_mr(b.pd, {.addr = range->at(),
			    .length = range->size(),
			    .access = BINDABLE,
			    .remote_addr = start,
			    .flags = RTE_RDMA_MR_F_REMOTE_ADDR});

	rte_rdma_bind from_zero = next_bind(make_mw(b.pd), mr, OFFSET, LENGTH);

	from_zero.flags = RTE_RDMA_BIND_F_ZERO_BASED;
	bound(pair.b, b.cq, from_zero);
	EXPECT_EQ(write(pair, {0, from_zero.rkey}, LENGTH), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(reads(pair, {start + OFFSET, bind(make_mw(b.pd)).rkey}, LENGTH, 1));
	if (capable(RTE_RDMA_CAPA_MW_STRICT)) {
		EXPECT_EQ(write(pair, {LENGTH, from_zero.rkey}), RTE_RDMA_REMOTE_ACCESS_ERROR);
	}
	EXPECT_TRUE(range->holds(1, LENGTH, OFFSET));
}

TEST_P(Window, OfType1ServesItsDomainAndOfType2ItsQp)
{
	const Remote shared = bind(make_mw(b.pd, RTE_RDMA_MW_TYPE_1));
	const Remote tied = bind(make_mw(b.pd));
	const Pair other_binder = pair_to(b);

	bound(other_binder.b, b.cq, next_bind(make_mw(b.pd), mr, 0, 1));
	EXPECT_EQ(write(other_binder, tied), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_EQ(write(tied), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_EQ(write(pair_to(in_new_domain()), shared), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_TRUE(range->untouched());
	EXPECT_EQ(write(shared), RTE_RDMA_SUCCESS);
	EXPECT_EQ(write(pair, tied), RTE_RDMA_SUCCESS);
}

TEST_P(Window, OfType1IsReplacedByABindAndEndedByAnEmptyOne)
{
	rte_rdma_mw *mw = make_mw(b.pd, RTE_RDMA_MW_TYPE_1);
	const Buffer &other_range = buffer(64);
	rte_rdma_mr *other_mr = expose(b.pd, other_range, BINDABLE);
	const Remote first = bind(mw);
	const Remote second = bound(pair.b, b.cq, next_bind(mw, other_mr, 0, 64));

	EXPECT_EQ(write(first), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_EQ(rte_rdma_mr_destroy(mr), 0);
	EXPECT_EQ(write(second, 64), RTE_RDMA_SUCCESS);

	const uint32_t last_key = bound(pair.b, b.cq, next_bind(mw, nullptr, 0, 0)).rkey;

	EXPECT_EQ(write(second, 1, 2), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_EQ(write({second.addr, last_key}, 1, 2), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_EQ(rte_rdma_mr_destroy(other_mr), 0);
	EXPECT_TRUE(range->untouched() && other_range.holds(1));
}

TEST_P(Window, IsInvalidatedByAnyQpOfItsDomainAndBoundAgain)
{
	rte_rdma_mw *mw = make_mw(b.pd);

	for (const bool by_binder : {true, false}) {
		const Remote place = bind(mw);
		rte_rdma_qp *revoker = by_binder ? pair.b : pair_to(b).b;

		if (!by_binder && !capable(RTE_RDMA_CAPA_MW_ANY_REVOKER)) {
			EXPECT_EQ(perform(revoker, b.cq, invalidate_wr(place.rkey)),
				  RTE_RDMA_WINDOW_ERROR);
			revoker = pair.b;
		}
		EXPECT_EQ(write(pair, place, LENGTH), RTE_RDMA_SUCCESS);
		range->clear();
		/* Once more does no harm. */
		for (int i = 0; i < (capable(RTE_RDMA_CAPA_MW_STRICT) ? 2 : 1); i++) {
			post(revoker, invalidate_wr(place.rkey));
			EXPECT_TRUE(succeeded(next_completion(b.cq), RTE_RDMA_OP_INVALIDATE, 0));
		}
		EXPECT_EQ(write(pair, place), RTE_RDMA_REMOTE_ACCESS_ERROR);
		EXPECT_TRUE(range->untouched());
		pair = pair_to(b);
	}
}

TEST_P(Window, IsInvalidatedByASendOfAnyLength)
{
	rte_rdma_mw *mw = make_mw(b.pd);
	const uint32_t mtu = query(pair.a).mtu;

	for (const uint32_t length : {0U, 1U, mtu, mtu + 1, 3 * mtu}) {
		const Remote place = bind(mw);
		const auto [status, received] = send_invalidating(pair, place.rkey, length);

		EXPECT_EQ(status, RTE_RDMA_SUCCESS);
		EXPECT_TRUE(succeeded(received, RTE_RDMA_OP_RECV, length) && inbox->holds(9));
		EXPECT_EQ(received.flags, RTE_RDMA_COMPLETION_F_INVALIDATED);
		EXPECT_EQ(received.invalidated_rkey, place.rkey);
		EXPECT_EQ(write(pair, place), RTE_RDMA_REMOTE_ACCESS_ERROR);
		pair = pair_to(b);
	}
	EXPECT_TRUE(range->untouched());
}

TEST_P(Window, SurvivesRequestsWithTheWrongKeyTypeQpOrState)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MW_STRICT);
	rte_rdma_mw *mw = make_mw(b.pd);
	const Remote tied = bind(mw);
	const Remote shared = bind(make_mw(b.pd, RTE_RDMA_MW_TYPE_1));
	const uint32_t never_bound = rte_rdma_mw_rkey(make_mw(b.pd));
	const uint32_t bad_keys[] = {rte_rdma_rkey_next(tied.rkey), shared.rkey,
				     rte_rdma_mr_rkey(mr), 0};
	const Side stranger = in_new_domain();
	const auto peer_is_refused = [&](uint32_t rkey) {
		const auto [status, received] = send_invalidating(pair_to(b), rkey);

		return status == RTE_RDMA_REMOTE_ACCESS_ERROR &&
		       received.status != RTE_RDMA_SUCCESS;
	};

	for (const uint32_t rkey : bad_keys) {
		EXPECT_EQ(run_elsewhere(invalidate_wr(rkey)), RTE_RDMA_WINDOW_ERROR);
		EXPECT_TRUE(peer_is_refused(rkey));
	}
	EXPECT_TRUE(peer_is_refused(tied.rkey));
	EXPECT_TRUE(peer_is_refused(never_bound));
	EXPECT_EQ(perform(pair_to(stranger).b, stranger.cq, invalidate_wr(tied.rkey)),
		  RTE_RDMA_WINDOW_ERROR);
	EXPECT_EQ(run_elsewhere(bind_wr(next_bind(mw, mr, 0, 1))), RTE_RDMA_WINDOW_ERROR);
	EXPECT_EQ(rte_rdma_mw_rkey(mw), tied.rkey);
	EXPECT_EQ(write(pair, tied, LENGTH), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(reads(pair, shared, LENGTH, 1));
	EXPECT_EQ(send_invalidating(pair, bad_keys[0]).first, RTE_RDMA_REMOTE_ACCESS_ERROR);
}

TEST_P(Window, WrongLocalRequestsHarmNeitherItNorTheHost)
{
	rte_rdma_mw *mw = make_mw(b.pd);
	const Remote tied = bind(mw);
	const Side stranger = in_new_domain();

	for (const uint32_t rkey : {rte_rdma_rkey_next(tied.rkey), rte_rdma_mr_rkey(mr), 0U})
		EXPECT_EQ(run_elsewhere(invalidate_wr(rkey)), RTE_RDMA_WINDOW_ERROR);
	EXPECT_EQ(perform(pair_to(stranger).b, stranger.cq, invalidate_wr(tied.rkey)),
		  RTE_RDMA_WINDOW_ERROR);
	EXPECT_EQ(run_elsewhere(bind_wr(next_bind(mw, mr, 0, 1))), RTE_RDMA_WINDOW_ERROR);
	EXPECT_EQ(run_elsewhere(invalidate_wr(rte_rdma_mw_rkey(make_mw(b.pd)))),
		  capable(RTE_RDMA_CAPA_MW_STRICT) ? RTE_RDMA_SUCCESS : RTE_RDMA_WINDOW_ERROR);
	EXPECT_EQ(write(pair, tied, LENGTH), RTE_RDMA_SUCCESS);
	EXPECT_EQ(capable(RTE_RDMA_CAPA_MW_ANY_REVOKER) ?
			  run_elsewhere(invalidate_wr(tied.rkey)) :
			  perform(pair.b, b.cq, invalidate_wr(tied.rkey)),
		  RTE_RDMA_SUCCESS);
}

TEST_P(Window, TakesAnyKeysInOneBurst)
{
	rte_rdma_bind shared = next_bind(make_mw(b.pd, RTE_RDMA_MW_TYPE_1), mr, OFFSET, LENGTH);
	const rte_rdma_bind first = next_bind(make_mw(b.pd), mr, 0, 1);
	rte_rdma_bind second = next_bind(first.mw, mr, OFFSET, LENGTH);
	const rte_rdma_send_wr wrs[] = {bind_wr(first, 0), invalidate_wr(first.rkey, 1),
					bind_wr(second, 2), bind_wr(shared, 3)};

	second.rkey ^= 0x55;
	shared.rkey ^= 0x55;
	ASSERT_EQ(rte_rdma_post_send(pair.b, wrs, 4), 4);
	ASSERT_TRUE(in_order(next_completions(b.cq, 4), RTE_RDMA_SUCCESS));
	EXPECT_EQ(write(pair, remote(second), LENGTH), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(reads(pair, remote(shared), LENGTH, 1));
}

TEST_P(Window, OfType2KeepsItsQpOnlyWhereTheDeviceSaysSo)
{
	const Remote tied = bind(make_mw(b.pd));

	if (!capable(RTE_RDMA_CAPA_MW_OUTLIVES_QP)) {
		EXPECT_TRUE(
			refused([&] { return rte_rdma_qp_destroy(pair.b); }, EBUSY, "1 windows"));
		EXPECT_EQ(write(pair, tied), RTE_RDMA_SUCCESS);
		EXPECT_EQ(run_elsewhere(invalidate_wr(tied.rkey)), RTE_RDMA_SUCCESS);
	}
	EXPECT_EQ(rte_rdma_qp_destroy(pair.b), 0);
	EXPECT_EQ(write(tied), RTE_RDMA_REMOTE_ACCESS_ERROR);
}

TEST_P(Window, KeepsItsRegionAndDomainBusy)
{
	const Side other = in_new_domain();
	rte_rdma_mw *lodger = make_mw(other.pd);
	rte_rdma_mw *doomed = make_mw(b.pd, RTE_RDMA_MW_TYPE_1);
	const Remote dying = bind(doomed), local = bind(make_mw(b.pd)), sent = bind(make_mw(b.pd));
	const auto destroy = [&] { return rte_rdma_mr_destroy(mr); };

	EXPECT_EQ(rte_rdma_pd_destroy(other.pd), -EBUSY);
	MUST(rte_rdma_mw_destroy(lodger));
	EXPECT_EQ(rte_rdma_pd_destroy(other.pd), 0);

	EXPECT_TRUE(refused(destroy, EBUSY, "3 windows"));
	EXPECT_TRUE(refused([&] { return rte_rdma_mr_modify(mr, nullptr, nullptr); }, EBUSY,
			    "3 windows"));
	EXPECT_EQ(write(pair, dying, LENGTH), RTE_RDMA_SUCCESS);
	MUST(rte_rdma_mw_destroy(doomed));
	EXPECT_EQ(write(dying, 1, 2), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_TRUE(refused(destroy, EBUSY, "2 windows"));
	EXPECT_EQ(perform(pair.b, b.cq, invalidate_wr(local.rkey)), RTE_RDMA_SUCCESS);
	EXPECT_EQ(send_invalidating(pair, sent.rkey).first, RTE_RDMA_SUCCESS);
	EXPECT_EQ(destroy(), 0);
	EXPECT_TRUE(range->holds(1, LENGTH, OFFSET));
}

TEST_P(Window, OfType2ServesNoLaterConnectionOfItsQp)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MW_ENDS_AT_RESET);
	rte_rdma_mw *mw = make_mw(b.pd);
	const Remote tied = bind(mw);
	const Remote shared = bind(make_mw(b.pd, RTE_RDMA_MW_TYPE_1));

	reconnect(pair);
	bind(make_mw(b.pd));
	EXPECT_EQ(write(pair, tied), RTE_RDMA_REMOTE_ACCESS_ERROR);
	reconnect(pair);
	EXPECT_EQ(send_invalidating(pair, tied.rkey).first, RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_TRUE(range->untouched());
	reconnect(pair);
	EXPECT_EQ(write(pair, shared), RTE_RDMA_SUCCESS);
	EXPECT_EQ(perform(pair.b, b.cq, invalidate_wr(tied.rkey)), RTE_RDMA_SUCCESS);
	EXPECT_EQ(write(pair, bind(mw)), RTE_RDMA_SUCCESS);
}

TEST_P(Window, OfType2IsUnboundByTheResetOrDestructionOfItsLatestQp)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MW_ENDS_AT_RESET);
	rte_rdma_mw *mw = make_mw(b.pd);
	const Pair former = pair;

	bind(mw);
	reconnect(pair);
	EXPECT_EQ(perform(pair.b, b.cq, invalidate_wr(bind(mw).rkey)), RTE_RDMA_SUCCESS);
	pair = pair_to(b);

	const Remote moved = bind(mw);

	reconnect(former);
	EXPECT_EQ(write(pair, moved), RTE_RDMA_SUCCESS);
	MUST(rte_rdma_qp_destroy(pair.b));
	EXPECT_EQ(rte_rdma_mr_destroy(mr), 0);
}

TEST_P(Window, OfType2IsFreeForTheNextConnectionOnceItsQpIsClosed)
{
	rte_rdma_mw *const windows[] = {make_mw(b.pd), make_mw(b.pd), make_mw(b.pd)};

	for (uint64_t seed = 1; seed <= 3; seed++) {
		Remote last{};

		for (rte_rdma_mw *mw : windows) {
			last = bind(mw);
			EXPECT_EQ(write(pair, last, LENGTH, seed), RTE_RDMA_SUCCESS);
		}
		close(pair.b);
		reconnect(pair);
		EXPECT_EQ(write(pair, last, LENGTH, 9), RTE_RDMA_REMOTE_ACCESS_ERROR);
		EXPECT_TRUE(range->holds(seed, LENGTH, OFFSET));
		reconnect(pair);
	}
}

TEST_P(Window, OfType2IsFreeAfterACloseThatFlushedItsBind)
{
	rte_rdma_mw *mw = make_mw(b.pd);

	/* The peer has no receive. A device may run the bind behind that send all the same. */
	post(pair.b, send_wr(nullptr, 0));
	post(pair.b, bind_wr(next_bind(mw, mr, OFFSET, LENGTH)));
	settle();
	EXPECT_EQ(close(pair.b), 2U);
	reconnect(pair);
	EXPECT_EQ(write(pair, bind(mw), LENGTH), RTE_RDMA_SUCCESS);
}

TEST_P(Window, CloseFreesItsQpAndRegionAndSparesOtherWindows)
{
	rte_rdma_mr *other_mr = expose(b.pd, buffer(64), BINDABLE);
	const Pair other = pair_to(b);
	const Remote elsewhere = bound(other.b, b.cq, next_bind(make_mw(b.pd), other_mr, 0, 64));
	const Remote shared =
		bound(pair.b, b.cq, next_bind(make_mw(b.pd, RTE_RDMA_MW_TYPE_1), other_mr, 0, 64));

	bind(make_mw(b.pd));
	close(pair.b);
	EXPECT_EQ(rte_rdma_mr_destroy(mr), 0);
	EXPECT_EQ(rte_rdma_qp_destroy(pair.b), 0);
	EXPECT_EQ(write(other, elsewhere), RTE_RDMA_SUCCESS);
	EXPECT_EQ(write(other, shared), RTE_RDMA_SUCCESS);
}

TEST_P(Window, OfType2ServesNoLaterQpOfTheSameNumber)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CHOOSE_NUMBERS);

	const Remote tied = bind(make_mw(b.pd));
	const uint32_t qp_num = rte_rdma_qp_num(pair.b);

	MUST(rte_rdma_qp_destroy(pair.b));
	pair = establish({make_qp(a), make_qp(b, {.qp_num = qp_num})});
	EXPECT_EQ(write(pair, tied), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_TRUE(range->untouched());
}

TEST_P(Window, WorksOnUc)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_UC | RTE_RDMA_CAPA_MW_STRICT);

	pair = pair_to(b, RTE_RDMA_QP_UC);

	const Remote place = bind(make_mw(b.pd));

	write(pair, place, LENGTH);
	poll_until_written(range->at(OFFSET + LENGTH - 1));
	EXPECT_EQ(try_post(pair.a, invalidating(send_wr(nullptr, 0), place.rkey)), ENOTSUP);
	EXPECT_EQ(perform(pair.b, b.cq, invalidate_wr(place.rkey)), RTE_RDMA_SUCCESS);
	write(pair, place, LENGTH, 2);
	/* The send shows that the write has been and gone. */
	EXPECT_TRUE(carries(pair, a.cq, b.cq));
	EXPECT_TRUE(range->holds(1, LENGTH, OFFSET));
	EXPECT_EQ(perform(pair.b, b.cq, invalidate_wr(0)), RTE_RDMA_WINDOW_ERROR);
}

TEST_P(Window, BadBindIsRefusedWhenPosted)
{
	rte_rdma_pd *other_pd = in_new_domain().pd;
	rte_rdma_mw *mw = make_mw(b.pd);
	const rte_rdma_bind good = next_bind(mw, mr, 0, range->size());
	const auto but = [&](auto rte_rdma_bind::*field, auto value) {
		rte_rdma_bind bind = good;

		bind.*field = value;
		return bind;
	};

	rte_rdma_bind zero_based_type_1 = next_bind(make_mw(b.pd, RTE_RDMA_MW_TYPE_1), mr, 0, 1);

	zero_based_type_1.flags = RTE_RDMA_BIND_F_ZERO_BASED;

	const rte_rdma_bind bad[] = {
		but(&rte_rdma_bind::mw, nullptr),
		but(&rte_rdma_bind::mr, nullptr),
		but(&rte_rdma_bind::mr, expose(other_pd, *range, BINDABLE)),
		but(&rte_rdma_bind::mr, expose(b.pd, *range, RTE_RDMA_ACCESS_READ_WRITE)),
		but(&rte_rdma_bind::mr, expose(b.pd, *range, RTE_RDMA_ACCESS_BIND)),
		but(&rte_rdma_bind::offset, 1),
		but(&rte_rdma_bind::offset, UINT64_MAX),
		but(&rte_rdma_bind::length, 0),
		but(&rte_rdma_bind::access, RTE_RDMA_ACCESS_LOCAL_WRITE),
		but(&rte_rdma_bind::rkey, good.rkey ^ 0x100),
		but(&rte_rdma_bind::flags, 2),
		but(&rte_rdma_bind::reserved, 1),
		next_bind(make_mw(other_pd), mr, 0, 1),
		zero_based_type_1,
	};

	for (const rte_rdma_bind &bind : bad)
		EXPECT_EQ(try_post(pair.b, bind_wr(bind)), EINVAL) << &bind - bad;
	EXPECT_EQ(try_post(pair.b, with_imm(bind_wr(good), 1)), EINVAL);
	EXPECT_EQ(try_post(pair.b, invalidating(with_imm(send_wr(nullptr, 0), 1), 1)), EINVAL);
	EXPECT_EQ(try_post(pair.b, invalidating(write_wr(nullptr, 0, {}), 1)), EINVAL);
	if (capable(RTE_RDMA_CAPA_UD)) {
		EXPECT_EQ(try_post(make_ud(b), bind_wr(good)), ENOTSUP);
	}
	EXPECT_EQ(write(pair, bound(pair.b, b.cq, good)), RTE_RDMA_SUCCESS);
}

TEST_P(Window, BadConfigurationIsRefusedWithItsReason)
{
	const auto create = [&](const rte_rdma_mw_conf &conf) {
		return ERRNO_OF(rte_rdma_mw_create(b.pd, &conf));
	};

	EXPECT_TRUE(refused([&] { return create({.type = 3}); }, EINVAL, "type 1 or 2, not 3"));
	EXPECT_TRUE(refused([&] { return create({.flags = 1}); }, EINVAL, "unknown window flags"));
}

} // namespace rdma_test
