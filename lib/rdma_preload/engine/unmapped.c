/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Surviving regions that the program has unmapped, which free() does too, out of anybody's sight.
 * The device reads a byte of each page before it copies. If that faults, the handler plugs the hole
 * until the poll is over, and the request fails. The plug also saves a copy that the unmapping
 * overtakes.
 */

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_spinlock.h>

#include "engine/lane.h"

#define MAX_PLUGS 4096
/* The most that one answer is used for: a burst of the largest packets. */
#define LOOKAHEAD ((size_t)128 << 10)

static struct sigaction programs_action;
static uintptr_t page_size;

static struct {
	rte_spinlock_t lock;
	unsigned int count;
	struct {
		uintptr_t page;
		const struct preload_lane *lane;
	} all[MAX_PLUGS];
} plugs;

static bool
plug(const struct preload_lane *lane, uintptr_t page)
{
	bool is_mapped = false;

	rte_spinlock_lock(&plugs.lock);
	if (plugs.count < MAX_PLUGS) {
		/* Whoever can touch the plug also sees it counted. */
		plugs.all[plugs.count].page = page;
		plugs.all[plugs.count].lane = lane;
		__atomic_fetch_add(&plugs.count, 1, __ATOMIC_SEQ_CST);
		is_mapped = mmap((void *)page, page_size, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
				 0) != MAP_FAILED;
		if (!is_mapped) {
			__atomic_fetch_sub(&plugs.count, 1, __ATOMIC_RELAXED);
			is_mapped = errno == EEXIST;
		}
	}
	rte_spinlock_unlock(&plugs.lock);
	return is_mapped;
}

/* Do what would have happened without this library. */
static void
pass_on(int number, siginfo_t *info, void *context)
{
	const struct sigaction action = programs_action;

	if (action.sa_handler == SIG_IGN && info->si_code <= 0)
		return;
	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
		signal(number, SIG_DFL);
		/* A fault repeats itself, and a signal that was sent does not. */
		if (info->si_code <= 0)
			raise(number);
		return;
	}
	if ((action.sa_flags & SA_RESETHAND) != 0)
		programs_action.sa_handler = SIG_DFL;
	if ((action.sa_flags & SA_SIGINFO) != 0)
		action.sa_sigaction(number, info, context);
	else
		action.sa_handler(number);
}

static bool
mend(uintptr_t addr)
{
	for (const struct preload_lane *lane = preload_lanes;
	     lane != preload_lanes + PRELOAD_MAX_LANES; lane++)
		if (preload_lane_is_mine(lane) && addr >= lane->touches.low &&
		    addr < lane->touches.high)
			return plug(lane, RTE_ALIGN_FLOOR(addr, page_size));
	return false;
}

static void
take_fault(int number, siginfo_t *info, void *context)
{
	const int own_errno = errno;
	const bool is_mended = info->si_code == SEGV_MAPERR && mend((uintptr_t)info->si_addr);

	errno = own_errno;
	if (!is_mended)
		pass_on(number, info, context);
}

void
preload_unmapped_watch(void)
{
	struct sigaction action;

	if (page_size != 0)
		return;
	page_size = (uintptr_t)getpagesize();
	sigaction(SIGSEGV, NULL, &programs_action);
	action = programs_action;
	action.sa_sigaction = take_fault;
	action.sa_flags = (action.sa_flags & (SA_NODEFER | SA_RESTART)) | SA_SIGINFO | SA_ONSTACK;
	sigaction(SIGSEGV, &action, NULL);
}

static __rte_cold bool
is_plug(uintptr_t page)
{
	bool found = false;

	rte_spinlock_lock(&plugs.lock);
	for (unsigned int i = 0; i < plugs.count; i++)
		found |= plugs.all[i].page == page;
	rte_spinlock_unlock(&plugs.lock);
	return found;
}

/* The byte may be any of the program's, even one that it has freed. */
__attribute__((no_sanitize("address", "thread"))) static bool
is_there(uintptr_t page)
{
	(void)*(const volatile uint8_t *)page;
	rte_atomic_thread_fence(__ATOMIC_ACQUIRE);
	return likely(__atomic_load_n(&plugs.count, __ATOMIC_RELAXED) == 0) || !is_plug(page);
}

static __rte_noinline bool
probe(struct preload_touches *touches, uintptr_t from, uintptr_t to)
{
	if (from < touches->probed_from || from > touches->probed_to)
		touches->probed_from = touches->probed_to = RTE_ALIGN_FLOOR(from, page_size);
	if (touches->high == 0 || touches->probed_from < touches->low)
		touches->low = touches->probed_from;
	touches->high = RTE_MAX(touches->high, RTE_ALIGN_CEIL(to, page_size));
	/* The handler reads them. */
	rte_compiler_barrier();
	for (; touches->probed_to < to; touches->probed_to += page_size)
		if (unlikely(!is_there(touches->probed_to)))
			return false;
	return true;
}

bool
preload_unmapped_may_touch(void *unused __rte_unused, const void *addr, size_t length)
{
	const uintptr_t from = (uintptr_t)addr, to = from + RTE_MIN(length, LOOKAHEAD);
	struct preload_touches *touches;

	/* One of DPDK's threads has borrowed the worker. */
	if (unlikely(preload_lane_held == NULL))
		return true;
	touches = &preload_lane_held->touches;
	return (from >= touches->probed_from && to <= touches->probed_to) ||
	       probe(touches, from, to);
}

void
preload_unmapped_settle(struct preload_lane *lane)
{
	lane->touches = (struct preload_touches){0};
	if (likely(__atomic_load_n(&plugs.count, __ATOMIC_RELAXED) == 0))
		return;
	rte_spinlock_lock(&plugs.lock);
	for (unsigned int i = plugs.count; i-- != 0;) {
		if (plugs.all[i].lane != lane)
			continue;
		munmap((void *)plugs.all[i].page, page_size);
		plugs.all[i] = plugs.all[__atomic_sub_fetch(&plugs.count, 1, __ATOMIC_RELAXED)];
	}
	rte_spinlock_unlock(&plugs.lock);
}
