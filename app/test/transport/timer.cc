/* SPDX-License-Identifier: BSD-3-Clause */

/* The worker's timer wheel, against a plain list of what is due when. */

#include <algorithm>
#include <memory>

#include <gtest/gtest.h>

extern "C" {
#include "base/timer.h"
}

#include "sim/random.h"
#include "sim/require.h"

using namespace sim;

namespace {

constexpr uint64_t tick_ns = 1 << ROCE_TICK_SHIFT;
constexpr uint64_t lap_ns = tick_ns * ROCE_WHEEL_SLOTS;

class Model {
public:
	Model(uint64_t seed, size_t nb_timers) : random(seed), timers(nb_timers)
	{
		now_ns = random.next() >> random.between(2, 63);
		roce_wheel_init(&wheel, now_ns);
	}

	void start(size_t index, uint64_t due_ns)
	{
		if (timers[index] == nullptr)
			timers[index].reset(new Timer{{{}, 0, fire}, this, index});
		timers[index]->earliest_ns = due_ns;
		timers[index]->latest_ns = std::max(due_ns, now_ns) + tick_ns;
		roce_timer_start(&wheel, timers[index].get(), due_ns);
	}

	/* Start, move, or stop and free some timer. */
	void meddle()
	{
		const size_t index = random.between(0, timers.size() - 1);
		const uint64_t delay_ns = draw_span();

		if (random.chance(0.8)) {
			start(index, random.chance(0.1) ? now_ns - std::min(delay_ns, now_ns) :
							  now_ns + delay_ns);
		} else if (timers[index] != nullptr) {
			require(roce_timer_running(timers[index].get()),
				"a timer stopped by itself");
			roce_timer_stop(timers[index].get());
			timers[index].reset();
		}
	}

	uint64_t draw_span()
	{
		const uint64_t unit_ns = random.pick({uint64_t{1}, tick_ns, tick_ns * 64, lap_ns,
						      lap_ns * 64, lap_ns * ROCE_WHEEL_SLOTS});
		const uint64_t span_ns = unit_ns * random.between(0, 3);

		return span_ns +
		       random.pick({0U, 1U, random.between(0, std::min(unit_ns, lap_ns))});
	}

	int turn()
	{
		const uint64_t fired_before = nb_fired;
		const int count = roce_wheel_turn(&wheel, now_ns);

		require(nb_fired - fired_before == static_cast<uint64_t>(count), "a wrong count");
		return count;
	}

	/* As a worker does when it wakes. */
	void advance_to(uint64_t then_ns)
	{
		const uint64_t next_ns = roce_wheel_next_ns(&wheel);
		const uint64_t fired_before = nb_fired;

		for (const auto &timer : timers)
			require(timer == nullptr || next_ns <= timer->latest_ns,
				"a sleeping worker would miss a timer");
		now_ns = then_ns;
		for (int nb_turns = 0; roce_wheel_due(&wheel, now_ns); nb_turns++) {
			require(nb_turns < 1000, "the wheel stays due");
			turn();
		}
		require(nb_fired == fired_before || now_ns >= next_ns,
			"the next time was too late");
		require(roce_wheel_next_ns(&wheel) > now_ns, "a worker could not sleep");
		for (const auto &timer : timers)
			require(timer == nullptr || now_ns < timer->latest_ns, "a timer is late");
	}

	Random random;
	roce_wheel wheel;
	uint64_t now_ns;
	uint64_t nb_fired = 0;
	double meddling_odds = 0; /* From within a timer's function. */

private:
	struct Timer : roce_timer {
		Model *model;
		size_t index;
		uint64_t earliest_ns;
		uint64_t latest_ns;
	};

	static void fire(roce_timer *fired)
	{
		const Timer &timer = *static_cast<Timer *>(fired);
		Model &model = *timer.model;

		require(model.now_ns >= timer.earliest_ns, "a timer fired early");
		require(!roce_timer_running(fired), "a timer fired without stopping");
		model.nb_fired++;
		model.timers[timer.index].reset();
		while (model.random.chance(model.meddling_odds))
			model.meddle();
	}

	std::vector<std::unique_ptr<Timer>> timers; /* Those that run. */
};

uint64_t
run_model(uint64_t seed)
{
	Model model(seed, seed % 2 == 0 ? 4 : 300);

	model.meddling_odds = 0.4;
	for (int step = 0; step < 200; step++) {
		for (int left = model.random.pick({0, 1, 3, 50}); left != 0; left--)
			model.meddle();
		model.advance_to(model.now_ns + model.draw_span());
	}
	return model.nb_fired;
}

TEST(TimerWheel, FiresEachTimerOnceAndWithinATick)
{
	for (uint64_t seed = 1; seed <= 100; seed++)
		ASSERT_NO_THROW(EXPECT_NE(run_model(seed), 0U)) << "with seed " << seed;
}

TEST(TimerWheel, BoundsTheWorkOfOneTurn)
{
	Model model(1, 1000);

	for (size_t i = 0; i < 1000; i++)
		model.start(i, model.now_ns + 5);
	model.now_ns += 2 * tick_ns;
	EXPECT_LE(model.turn(), 128);
	EXPECT_TRUE(roce_wheel_due(&model.wheel, model.now_ns));
	EXPECT_LE(roce_wheel_next_ns(&model.wheel), model.now_ns);
	model.advance_to(model.now_ns);
	EXPECT_EQ(model.nb_fired, 1000U);
}

TEST(TimerWheel, LetsASleeperSleepUntilAFarTimerIsNear)
{
	Model model(1, 1);
	int nb_wakes = 0;

	EXPECT_EQ(roce_wheel_next_ns(&model.wheel), UINT64_MAX);
	model.start(0, model.now_ns + 1000 * lap_ns + lap_ns / 2);
	for (; model.nb_fired == 0 && nb_wakes < 100; nb_wakes++)
		model.advance_to(roce_wheel_next_ns(&model.wheel));
	EXPECT_EQ(nb_wakes, 2);
	EXPECT_EQ(roce_wheel_next_ns(&model.wheel), UINT64_MAX);
}

} // namespace
