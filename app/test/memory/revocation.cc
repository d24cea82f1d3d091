/* SPDX-License-Identifier: BSD-3-Clause */

/* Revocation is final: against workers on other threads, and when DPDK frees an exposed page. */

#include <algorithm>
#include <csignal>

#include "conformance/heap.h"
#include "exposure.h"

namespace rdma_test {

/* For the length of a scope, a thread that touches the page stops there until release(). */
class Tripwire {
public:
	explicit Tripwire(void *page)
	{
		struct sigaction action = {};

		page_ = page;
		tripped_ = released_ = false;
		action.sa_handler = stop_here;
		action.sa_flags = SA_RESETHAND;
		if (sigaction(SIGSEGV, &action, &previous_) != 0 ||
		    mprotect(page, page_size(), PROT_NONE) != 0)
			fail("cannot set a tripwire");
	}

	~Tripwire()
	{
		release();
		sigaction(SIGSEGV, &previous_, nullptr);
	}

	Tripwire(const Tripwire &) = delete;
	Tripwire &operator=(const Tripwire &) = delete;

	static bool tripped()
	{
		return tripped_;
	}

	static void release()
	{
		mprotect(page_, page_size(), PROT_READ | PROT_WRITE);
		released_ = true;
	}

private:
	static void stop_here(int)
	{
		const timespec nap = {.tv_nsec = 200000};

		tripped_ = true;
		while (!released_)
			nanosleep(&nap, nullptr);
	}

	static inline void *page_;
	static inline std::atomic<bool> tripped_, released_;
	struct sigaction previous_ = {};
};

/* b's worker is stopped in the middle of copying a packet, and something else revokes its key. */
class MidCopy : public ExposureTest {
protected:
	/* Starts a revocation, and returns the test for its end. */
	using Revoke = std::function<std::function<bool()>()>;

	void SetUp() override
	{
		ExposureTest::SetUp();
		SKIP_WITHOUT(RTE_RDMA_CAPA_POLL_DRIVEN);
	}

	void TearDown() override
	{
		caller.reset();
		ExposureTest::TearDown();
	}

	void prepare(const Side &owner, uint32_t access = RTE_RDMA_ACCESS_READ_WRITE)
	{
		pair = pair_to(owner);
		mr = make_mr(owner.pd, {pages.at(), SIZE, access});
	}

	/* An end with another worker of b's device, and a QP there that has found its peer. */
	void prepare_revoker()
	{
		other = open_side(b.dev_id);

		const Pair others = pair_to(other);

		ASSERT_TRUE(carries(others, a.cq, other.cq));
		revoker = others.b;
	}

	Revoke by_call(const std::function<int()> &call)
	{
		return [this, call] {
			caller = std::make_unique<Thread>([call](const Thread &) { MUST(call()); });
			return [this] { return caller->finished(); };
		};
	}

	Revoke by_request(const rte_rdma_send_wr &wr)
	{
		return [this, wr] {
			post(revoker, wr);
			return [this] {
				const auto completions = take_completions(other.cq);

				EXPECT_TRUE(in_order(completions, RTE_RDMA_SUCCESS));
				return !completions.empty();
			};
		};
	}

	void check_final(rte_rdma_opcode opcode, Remote place, const Revoke &revoke)
	{
		const bool writes = opcode == RTE_RDMA_OP_WRITE;
		Buffer &local = buffer(SIZE);

		fill_pattern(writes ? local.at() : pages.at(), SIZE, 1);

		const Lent owner(b.worker);
		const Tripwire wire(pages.at(STOP_AT));
		rte_rdma_completion completion{};

		post(pair.a, (writes ? write_wr : read_wr)(local.at(), SIZE, place, 0));
		poll_until(
			[&] {
				return Tripwire::tripped() ||
				       rte_rdma_cq_poll(a.cq, &completion, 1);
			},
			"the copy to stop");
		ASSERT_TRUE(Tripwire::tripped());

		const std::function<bool()> has_ended = revoke();

		poll_for(30ms);
		ASSERT_FALSE(has_ended()) << "the revocation ended while a worker was copying";
		Tripwire::release();
		poll_until(has_ended, "the revocation");
		fill_pattern(pages.at(), SIZE, 2);
		poll_for(10ms);
		EXPECT_TRUE(has_pattern(pages.at(), SIZE, 2));
		/* b's QP may have gone, and then nothing else would end the transfer. */
		MUST(rte_rdma_qp_drain(pair.a, 0));
		EXPECT_TRUE(
			local.holds(1, std::find(local.at(), local.at(SIZE), BLANK) - local.at()));
	}

	static constexpr uint32_t SIZE = 2 * MIB;
	static constexpr uint32_t STOP_AT = 256 * KIB;
	const Mapping pages{SIZE};
	Pair pair{};
	rte_rdma_mr *mr = nullptr;
	Side other;
	rte_rdma_qp *revoker = nullptr;
	std::unique_ptr<Thread> caller;
};
RUN_ON_TARGETS(MidCopy);

TEST_P(MidCopy, DestroyingTheRegionWaitsForAWrite)
{
	prepare(b);
	check_final(RTE_RDMA_OP_WRITE, remote(mr),
		    by_call([&] { return rte_rdma_mr_destroy(mr); }));
}

TEST_P(MidCopy, DestroyingTheRegionWaitsForARead)
{
	prepare(b);
	check_final(RTE_RDMA_OP_READ, remote(mr), by_call([&] { return rte_rdma_mr_destroy(mr); }));
}

TEST_P(MidCopy, ModifyingTheRegionWaits)
{
	prepare(b);
	check_final(RTE_RDMA_OP_WRITE, remote(mr),
		    by_call([&] { return rte_rdma_mr_modify(mr, nullptr, nullptr); }));
}

TEST_P(MidCopy, WithdrawingARightUnderAKeptKeyWaits)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_CHOOSE_NUMBERS);
	prepare(b);

	const rte_rdma_mr_conf conf = {.rkey = rte_rdma_mr_rkey(mr)};

	check_final(RTE_RDMA_OP_WRITE, remote(mr),
		    by_call([&] { return rte_rdma_mr_modify(mr, nullptr, &conf); }));
}

TEST_P(MidCopy, DestroyingTheWindowWaits)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MW_TYPE_2);
	prepare(b, BINDABLE);

	rte_rdma_mw *mw = make_mw(b.pd);

	check_final(RTE_RDMA_OP_WRITE, bound(pair.b, b.cq, next_bind(mw, mr, 0, SIZE)),
		    by_call([&] { return rte_rdma_mw_destroy(mw); }));
}

TEST_P(MidCopy, DestroyingTheContextWaits)
{
	rte_rdma_context *context = MUST(rte_rdma_context_create(b.dev_id, nullptr));

	prepare(in_new_domain({.context = context}));
	check_final(RTE_RDMA_OP_WRITE, remote(mr),
		    by_call([&] { return rte_rdma_context_destroy(context); }));
}

TEST_P(MidCopy, InvalidationOnAnotherWorkerWaits)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MW_TYPE_2 | RTE_RDMA_CAPA_MW_ANY_REVOKER);
	prepare(b, BINDABLE);
	prepare_revoker();

	const Remote place = bound(pair.b, b.cq, next_bind(make_mw(b.pd), mr, 0, SIZE));

	check_final(RTE_RDMA_OP_WRITE, place, by_request(invalidate_wr(place.rkey)));
}

/* Its own worker bound it, but a window of type 1 serves them all. */
TEST_P(MidCopy, UnbindingOnAnotherWorkerWaits)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MW_TYPE_1);
	prepare(b, BINDABLE);
	prepare_revoker();

	rte_rdma_mw *mw = make_mw(b.pd, RTE_RDMA_MW_TYPE_1);
	const Remote place = bound(revoker, other.cq, next_bind(mw, mr, 0, SIZE));
	const rte_rdma_bind unbind = next_bind(mw, nullptr, 0, 0);

	check_final(RTE_RDMA_OP_READ, place, by_request(bind_wr(unbind)));
}

/* Two workers of b's device, each on its own thread, while a keeps writing to both. */
class TwoRevokers : public ExposureTest {
protected:
	using Round = std::function<void(int me, const Side &side, rte_rdma_qp *qp)>;

	void race(int nb_rounds, const Round &round)
	{
		const Side sides[] = {b, open_side(b.dev_id)};
		const Pair pairs[] = {pair_to(sides[0]), pair_to(sides[1])};
		const Remote sink = remote(expose(b.pd, buffer(64)));
		void *source = buffer(64).at();
		const auto run = [&](int me) {
			hold(sides[me].worker);
			for (int i = 0; i < nb_rounds; i++)
				round(me, sides[me], pairs[me].b);
			nb_finished++;
		};
		const auto body = [&](int me) {
			return [&, me](const Thread &self) {
				run(me);
				poll_until([&] { return self.stopping(); }, "the race to end");
			};
		};

		let_go(sides[0].worker);
		let_go(sides[1].worker);

		const Thread first(body(0)), second(body(1));

		for (int i = 0; nb_finished != 2 && !first.finished() && !second.finished(); i++)
			ASSERT_EQ(perform(pairs[i % 2].a, a.cq, write_wr(source, 64, sink)),
				  RTE_RDMA_SUCCESS);
	}

	/* Wait for the other thread to come here too. */
	void meet()
	{
		const int goal = (nb_arrivals++ | 1) + 1;

		poll_until([&] { return nb_arrivals >= goal; }, "the other revoker");
	}

	std::atomic<int> nb_arrivals{0}, nb_finished{0};
};
RUN_ON_TARGETS(TwoRevokers);

TEST_P(TwoRevokers, InvalidateEachOthersWindowsAndDestroyTheirRegions)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MW_TYPE_2 | RTE_RDMA_CAPA_MW_ANY_REVOKER);

	const Buffer &range = buffer(64);
	rte_rdma_mw *windows[] = {make_mw(b.pd), make_mw(b.pd)};

	race(40, [&](int me, const Side &side, rte_rdma_qp *qp) {
		rte_rdma_mr *mr = expose(side.pd, range, BINDABLE);

		bound(qp, side.cq, next_bind(windows[me], mr, 0, 64));
		meet();
		EXPECT_EQ(perform(qp, side.cq, invalidate_wr(rte_rdma_mw_rkey(windows[1 - me]))),
			  RTE_RDMA_SUCCESS);
		meet();
		EXPECT_EQ(rte_rdma_mr_destroy(mr), 0);
	});
}

TEST_P(TwoRevokers, RebindOneWindowAndLeaveOneRegionBusy)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MW_TYPE_1 | RTE_RDMA_CAPA_MW_STRICT);

	rte_rdma_mw *mw = make_mw(b.pd, RTE_RDMA_MW_TYPE_1);
	rte_rdma_mr *regions[] = {expose(b.pd, buffer(64), BINDABLE),
				  expose(b.pd, buffer(64), BINDABLE)};

	race(10, [&](int me, const Side &side, rte_rdma_qp *qp) {
		const rte_rdma_bind bind = next_bind(mw, regions[me], 0, 64);

		meet();
		EXPECT_TRUE(stream(qp, side.cq, 16, [&](uint64_t i) { return bind_wr(bind, i); }));
	});

	const CapturedLog quiet;
	const bool first_is_free = rte_rdma_mr_destroy(regions[0]) == 0;

	EXPECT_EQ(rte_rdma_mr_destroy(regions[1]), first_is_free ? -EBUSY : 0);
	MUST(rte_rdma_mw_destroy(mw));
	EXPECT_EQ(rte_rdma_mr_destroy(regions[first_is_free]), 0);
}

EXPOSURE_SUITE(FreedWhileExposed);

TEST_P(FreedWhileExposed, KillsTheKeysOverThosePagesAndLogsIt)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_MR_LIST | RTE_RDMA_CAPA_MW_TYPE_1);

	const HeapWatch watch;

	SKIP_ON_A_FIXED_HEAP(watch);

	const Buffer &kept = buffer(64);
	const Side unmapped = in_new_domain({.flags = RTE_RDMA_PD_F_NO_AUTO_MAP});
	auto block = std::make_unique<Buffer>(16 * MIB);
	const rte_rdma_range list[] = {{kept.at(), 64}, {block->at(8 * MIB), 1}};
	const uint32_t access = BINDABLE | REMOTE_READ_WRITE;
	rte_rdma_mr *dead[] = {expose(b.pd, *block, access), expose(unmapped.pd, *block, access),
			       make_mr(b.pd, {.access = access, .buffers = list, .nb_buffers = 2})};
	const Remote alive = remote(expose(b.pd, kept));
	rte_rdma_mw *mw = make_mw(b.pd, RTE_RDMA_MW_TYPE_1);
	const Remote window = bound(pair_to(b).b, b.cq, next_bind(mw, dead[2], 0, 64));
	CapturedLog log;

	block.reset();

	const std::string text = log.take();
	/* DPDK is likely to map the same addresses again. */
	const Buffer &successor = buffer(16 * MIB);

	EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 3) << text;
	for (rte_rdma_mr *mr : dead) {
		char words[64];

		snprintf(words, sizeof(words), "freed while still exposed, so key %#x is dead",
			 rte_rdma_mr_rkey(mr));
		EXPECT_NE(text.find(words), std::string::npos) << text;
		EXPECT_EQ(write(pair_to(mr == dead[1] ? unmapped : b), remote(mr, 1)),
			  RTE_RDMA_REMOTE_ACCESS_ERROR);
	}
	EXPECT_EQ(write(window), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_EQ(perform(pair_to(b).b, b.cq, bind_wr(next_bind(mw, dead[0], 0, 1))),
		  RTE_RDMA_WINDOW_ERROR);
	EXPECT_TRUE(successor.untouched() && kept.untouched());
	EXPECT_EQ(write(alive), RTE_RDMA_SUCCESS);

	const rte_rdma_mr_conf anew = {kept.at(), 64, RTE_RDMA_ACCESS_READ_WRITE};

	EXPECT_TRUE(refused([&] { return rte_rdma_mr_modify(dead[0], nullptr, nullptr); }, EINVAL,
			    "the region is dead"));
	EXPECT_EQ(rte_rdma_mr_modify(dead[0], nullptr, &anew), 0);
	EXPECT_EQ(write(remote(dead[0]), 64), RTE_RDMA_SUCCESS);
	MUST(rte_rdma_mw_destroy(mw));
	for (rte_rdma_mr *mr : dead)
		EXPECT_EQ(rte_rdma_mr_destroy(mr), 0);
}

EXPOSURE_SUITE(GuardedDomain);

TEST_P(GuardedDomain, LeavesAloneWhatItsGuardRefuses)
{
	SKIP_WITHOUT(RTE_RDMA_CAPA_POLL_DRIVEN);

	const Buffer &present = buffer(64), &gone = buffer(64);
	const auto is_other = [](void *refused, const void *addr, size_t) {
		return addr != refused;
	};
	const Side owner = in_new_domain({.may_touch = is_other, .may_touch_arg = gone.at()});
	const Pair pair = pair_to(owner);

	EXPECT_EQ(write(pair, remote(expose(owner.pd, present)), 64), RTE_RDMA_SUCCESS);
	EXPECT_TRUE(present.holds(1));
	EXPECT_EQ(write(pair, remote(expose(owner.pd, gone)), 64), RTE_RDMA_REMOTE_ACCESS_ERROR);
	EXPECT_TRUE(is_blank(gone.at(), 64));
}

} // namespace rdma_test
