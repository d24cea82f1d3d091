/* SPDX-License-Identifier: BSD-3-Clause */

/* A QP's rate limit, and DCQCN's steps against the formulas of its paper. */

#include <gtest/gtest.h>

#include "sim/script.h"

namespace pacing {

using namespace sim;

/* At this rate a byte takes a microsecond. */
constexpr uint32_t slow_kbps = 8000;
constexpr uint32_t send_overhead = 58;

class RateLimit : public testing::Test, public Script {
protected:
	void limit(uint32_t kbps)
	{
		attr.rate_limit_kbps = kbps;
		if (qp == nullptr)
			start();
		else
			qp->modify(attr);
	}

	Buffer data{4096};
};

TEST_F(RateLimit, SpacesPacketsByTheirLengthOnTheWire)
{
	limit(slow_kbps);
	EXPECT_EQ(post(data.request(RTE_RDMA_OP_SEND, 1)), "send_first 0 1024B!");
	/* An idle QP starts with 64 us in hand. */
	EXPECT_EQ(wait((1024 + send_overhead - 64) * us - 1), "");
	EXPECT_EQ(wait(1), "send_middle 1 1024B!");
	EXPECT_EQ(wait((1024 + send_overhead) * us - 1), "");
	EXPECT_EQ(wait(1), "send_middle 2 1024B!");
}

TEST_F(RateLimit, HoldsReadResponsesButNoAck)
{
	Buffer sink(8);

	limit(slow_kbps);
	data.expose(host.keys);
	qp->post(sink.receive(1));
	post(data.request(RTE_RDMA_OP_SEND, 1));
	EXPECT_EQ(give(Packet(ROCE_SEND_ONLY, 0, 8)), "ack 0 msn=1");
	EXPECT_EQ(give(read_request(1, data, 2048)), "");
	EXPECT_EQ(wait(2 * ms), "response_first 1 1024B, send_middle 1 1024B!");
}

TEST_F(RateLimit, EndsAtOnceWhenLifted)
{
	limit(1);
	post(data.request(RTE_RDMA_OP_SEND, 1));
	limit(1);
	EXPECT_EQ(output(), "");
	limit(0);
	EXPECT_EQ(output(), "send_middle 1 1024B, send_middle 2 1024B, send_last 3 1024B!");
	give(ack(3));
	EXPECT_EQ(roce_qp_deadline(qp), ROCE_NEVER);
}

TEST_F(RateLimit, UsesNoRetryWhileItHoldsAResendBack)
{
	limit(1);
	post(data.request(RTE_RDMA_OP_SEND, 1));
	for (int i = 0; i < 100; i++)
		ASSERT_EQ(wait(70 * ms), "");
	EXPECT_EQ(counted(), "timeouts=1");
	EXPECT_EQ(wait(2000 * ms), "send_first 0 1024B!");
}

TEST_F(RateLimit, FindsADeadPeerWhileItHoldsEarlyRetriesBack)
{
	attr.early_retry_us = 10;
	attr.timeout_us = 1000;
	attr.retry_count = 1;
	limit(100000);
	post(data.request(RTE_RDMA_OP_SEND, 1));
	for (int i = 0; i < 1000; i++)
		wait(5 * us);
	EXPECT_EQ(completions(), "send 1 retry_exceeded");
}

class Dcqcn : public testing::Test {
protected:
	/* In Gb/s, once the periods that have ended are taken. */
	double rate()
	{
		roce_pacer_allowance(&pacer, &conf, now_ns);
		return pacer.rate_kbps / 1e6;
	}

	double after_periods(uint64_t count)
	{
		now_ns += count * conf.period_us * us;
		return rate();
	}

	bool cut()
	{
		return roce_pacer_cut(&pacer, &conf, now_ns);
	}

	/* Twice, so that the target lies below the link's rate. */
	void cut_to_a_quarter()
	{
		cut();
		now_ns += 50 * us;
		cut();
	}

	roce_dcqcn conf = roce_dcqcn_defaults;
	roce_pacer pacer{};
	uint64_t now_ns = UINT32_MAX * us - 100 * us; /* Its clock wraps in each case. */
};

TEST_F(Dcqcn, HalvesAtFirstAndRecoversHalfTheWayInEachPeriod)
{
	cut();
	EXPECT_NEAR(rate(), 50, 0.01);
	EXPECT_NEAR(after_periods(1), 75, 0.01);
	EXPECT_NEAR(after_periods(2), 93.75, 0.01);
}

TEST_F(Dcqcn, CutsLessTheLongerThereWasNoCnp)
{
	cut();
	EXPECT_NEAR(after_periods(177), 100, 0.01);
	cut(); /* (255 / 256) ^ 177 is a half. */
	EXPECT_NEAR(rate(), 75, 0.2);
}

TEST_F(Dcqcn, AddsToItsTargetAfterFivePeriods)
{
	cut_to_a_quarter();
	after_periods(5);
	EXPECT_NEAR(pacer.target_kbps / 1e6, 50, 0.003);
	after_periods(10);
	EXPECT_NEAR(pacer.target_kbps / 1e6, 50.05, 0.003);
}

TEST_F(Dcqcn, SpeedsUpOnceBytesAndTimeHaveBothPassedFiveStages)
{
	cut_to_a_quarter();
	for (int stage = 0; stage < 7; stage++)
		roce_pacer_charge(&pacer, &conf, conf.bytes);
	after_periods(5);
	EXPECT_NEAR(pacer.target_kbps / 1e6, 50 + 7 * 0.005, 0.003);
	after_periods(2);
	EXPECT_NEAR(pacer.target_kbps / 1e6, 50 + 7 * 0.005 + 0.05 + 0.1, 0.003);
}

TEST_F(Dcqcn, TakesABurstOfCnpsAsOneAndKeepsItsFloor)
{
	EXPECT_TRUE(cut());
	now_ns += 4 * us;
	EXPECT_FALSE(cut());
	for (int i = 0; i < 100; i++) {
		now_ns += 50 * us;
		EXPECT_TRUE(cut());
	}
	EXPECT_EQ(pacer.rate_kbps, 10000U);
}

TEST_F(Dcqcn, StartsFromTheQpsLimitAndNeverPassesIt)
{
	roce_pacer_set_limit(&pacer, 1000000);
	cut();
	EXPECT_NEAR(rate(), 0.5, 0.001);
	EXPECT_EQ(after_periods(500), 1);
}

TEST_F(Dcqcn, IsForgottenAfterCalmOrSilence)
{
	cut();
	for (int i = 0; i < 2000; i++)
		after_periods(1);
	EXPECT_FALSE(roce_pacer_is_on(&pacer));
	cut_to_a_quarter();
	after_periods(2000);
	EXPECT_FALSE(roce_pacer_is_on(&pacer));
}

} // namespace pacing
