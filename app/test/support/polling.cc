/* SPDX-License-Identifier: BSD-3-Clause */

#include "polling.h"

#include <algorithm>

#include <gtest/gtest.h>

#include "must.h"

namespace rdma_test {

using namespace std::chrono_literals;

static thread_local std::vector<rte_rdma_worker *> held;

void
hold(rte_rdma_worker *worker)
{
	MUST(rte_rdma_worker_acquire(worker));
	held.push_back(worker);
}

void
let_go(rte_rdma_worker *worker)
{
	forget(worker);
	MUST(rte_rdma_worker_release(worker));
}

void
forget(rte_rdma_worker *worker)
{
	held.erase(std::remove(held.begin(), held.end(), worker), held.end());
}

void
forget_all()
{
	held.clear();
}

int
poll_held()
{
	int work = 0;

	for (rte_rdma_worker *worker : held)
		work += MUST(rte_rdma_worker_poll(worker));
	return work;
}

/* An idle loop sleeps now and then: there may be more spinning threads than CPUs. */
static void
repeat_until(int (*step)(), const std::function<bool()> &done, const char *what,
	     std::chrono::seconds patience)
{
	constexpr unsigned int IDLE_STEPS_PER_NAP = 256;
	const Clock::time_point deadline = Clock::now() + patience;
	unsigned int nb_idle = 0;

	while (!done()) {
		if (Clock::now() > deadline)
			fail(std::string("gave up waiting for ") + what);
		if (step() != 0)
			nb_idle = 0;
		else if (++nb_idle % IDLE_STEPS_PER_NAP == 0)
			std::this_thread::sleep_for(20us);
	}
}

void
poll_until(const std::function<bool()> &done, const char *what, std::chrono::seconds patience)
{
	repeat_until(poll_held, done, what, patience);
}

void
wait_until(const std::function<bool()> &done, const char *what)
{
	repeat_until([] { return 0; }, done, what, PATIENCE);
}

void
poll_for(std::chrono::milliseconds duration)
{
	constexpr unsigned int MIN_POLLS = 200;
	const Clock::time_point end = Clock::now() + duration;
	unsigned int nb_polls = 0;

	poll_until([&] { return ++nb_polls > MIN_POLLS && Clock::now() >= end; }, "time to pass",
		   PATIENCE + std::chrono::ceil<std::chrono::seconds>(duration));
}

void
settle()
{
	poll_for(2ms);
}

rte_rdma_completion
next_completion(rte_rdma_cq *cq)
{
	return next_completions(cq, 1).front();
}

std::vector<rte_rdma_completion>
next_completions(rte_rdma_cq *cq, size_t count)
{
	std::vector<rte_rdma_completion> completions(count);
	size_t taken = 0;

	poll_until(
		[&] {
			taken += rte_rdma_cq_poll(cq, completions.data() + taken,
						  std::min<size_t>(count - taken, UINT16_MAX));
			return taken == count;
		},
		"a completion");
	return completions;
}

std::vector<rte_rdma_completion>
take_completions(rte_rdma_cq *cq)
{
	constexpr size_t MAX_COMPLETIONS = 1 << 20;
	std::vector<rte_rdma_completion> completions;
	rte_rdma_completion completion;

	while (rte_rdma_cq_poll(cq, &completion, 1) == 1) {
		completions.push_back(completion);
		if (completions.size() > MAX_COMPLETIONS)
			fail("a CQ never runs empty");
	}
	return completions;
}

std::vector<rte_rdma_completion>
late_completions(rte_rdma_cq *cq)
{
	settle();
	return take_completions(cq);
}

rte_rdma_event
next_event(rte_rdma_worker *worker)
{
	rte_rdma_event event{};

	poll_until([&] { return rte_rdma_event_poll(worker, &event, 1) == 1; }, "an event");
	return event;
}

rte_rdma_event
next_event(rte_rdma_worker *worker, rte_rdma_event_type type)
{
	rte_rdma_event event{};

	poll_until(
		[&] { return rte_rdma_event_poll(worker, &event, 1) == 1 && event.type == type; },
		rte_rdma_event_name(type));
	return event;
}

std::vector<rte_rdma_event>
late_events(rte_rdma_worker *worker)
{
	std::vector<rte_rdma_event> events;

	settle();
	for (rte_rdma_event event; rte_rdma_event_poll(worker, &event, 1) == 1;)
		events.push_back(event);
	return events;
}

static void
report_exceptions(const std::function<void()> &body)
{
	try {
		body();
	} catch (const std::exception &error) {
		ADD_FAILURE() << error.what();
	}
}

Thread::Thread(const std::function<void(const Thread &)> &body)
	: thread_([this, body] {
		  report_exceptions([&] { body(*this); });
		  for (rte_rdma_worker *worker : held)
			  rte_rdma_worker_release(worker);
		  finished_ = true;
	  })
{
}

Thread::~Thread()
{
	report_exceptions([this] { join(); });
	if (thread_.joinable())
		std::abort(); /* It hangs, and still uses the case's variables. */
}

bool
Thread::stopping() const
{
	return stopping_;
}

bool
Thread::finished() const
{
	return finished_;
}

void
Thread::join()
{
	stopping_ = true;
	poll_until([this] { return finished(); }, "a thread to end", 2 * PATIENCE);
	if (thread_.joinable())
		thread_.join();
}

Lent::Lent(rte_rdma_worker *worker, Habit habit)
	: worker_((let_go(worker), worker)), habit_(habit),
	  thread_([this](const Thread &self) { run(self); })
{
	wait_until([this] { return taken_.load(); }, "a thread to take the worker");
}

Lent::~Lent()
{
	report_exceptions([this] {
		thread_.join();
		hold(worker_);
	});
}

void
Lent::resume()
{
	habit_ = POLLS;
}

void
Lent::run(const Thread &self)
{
	hold(worker_);
	taken_ = true;
	while (habit_ != POLLS && !self.stopping()) {
		if (habit_ == SLEEPS)
			rte_rdma_worker_wait(worker_, 20);
		else
			std::this_thread::sleep_for(200us);
	}
	poll_until([&] { return self.stopping(); }, "the loan to end", 10 * PATIENCE);
}

} // namespace rdma_test
