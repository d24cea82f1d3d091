/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Which cache lines two workers of one device both touch, and either writes. DPDK's memory and the
 * data of the project's libraries are made unreadable; each access then faults, is noted, and is
 * let through for a single step. An access counts for the line where it starts. x86-64 only.
 */

#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_alarm.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_memory.h>

#include "link.h"

#ifdef RTE_ARCH_X86_64

#define NB_WORKERS 2
#define NB_LINES (1U << 18)
#define PAGE ((uintptr_t)4096)
#define TRAP_FLAG 0x100
#define FAULT_WAS_WRITE 2
#define NB_WARM_UP_MESSAGES 8192U
#define NB_TRACED_MESSAGES 256U

struct line {
	uintptr_t number;
	uint8_t users; /* A bit for each worker. */
	bool written;
};

static struct line lines[NB_LINES];
static struct {
	uintptr_t start;
	size_t length;
} ranges[16];
static unsigned int nb_ranges;
static uintptr_t open_pages[8]; /* For the one instruction. */
static unsigned int nb_open_pages;
static unsigned int traced_worker;
static sem_t unparked;

static struct line *
line_at(uintptr_t addr)
{
	const uintptr_t number = addr / RTE_CACHE_LINE_SIZE;
	uint32_t index = (uint32_t)(number * UINT64_C(0x9e3779b97f4a7c15) >> 40) % NB_LINES;

	while (lines[index].number != 0 && lines[index].number != number)
		index = (index + 1) % NB_LINES;
	lines[index].number = number;
	return &lines[index];
}

static void
note_access(int signal_number, siginfo_t *info, void *arg)
{
	greg_t *registers = ((ucontext_t *)arg)->uc_mcontext.gregs;
	const uintptr_t addr = (uintptr_t)info->si_addr;
	struct line *line = line_at(addr);

	if (info->si_code != SEGV_ACCERR || nb_open_pages == RTE_DIM(open_pages)) {
		signal(signal_number, SIG_DFL);
		return;
	}
	line->users |= 1U << traced_worker;
	line->written |= (registers[REG_ERR] & FAULT_WAS_WRITE) != 0;
	open_pages[nb_open_pages] = addr & ~(PAGE - 1);
	mprotect((void *)open_pages[nb_open_pages++], PAGE, PROT_READ | PROT_WRITE);
	registers[REG_EFL] |= TRAP_FLAG;
}

static void
end_step(int signal_number __rte_unused, siginfo_t *info __rte_unused, void *arg)
{
	while (nb_open_pages != 0)
		mprotect((void *)open_pages[--nb_open_pages], PAGE, PROT_NONE);
	((ucontext_t *)arg)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

static void
add_range(uintptr_t start, uintptr_t end)
{
	check(nb_ranges < RTE_DIM(ranges), "trace so many ranges");
	ranges[nb_ranges].start = start & ~(PAGE - 1);
	ranges[nb_ranges].length = RTE_ALIGN_CEIL(end, PAGE) - ranges[nb_ranges].start;
	nb_ranges++;
}

static int
add_heap(const struct rte_memseg_list *list, const struct rte_memseg *first, size_t length,
	 void *arg __rte_unused)
{
	check(list->page_sz == PAGE, "trace hugepages; use --no-huge");
	add_range(first->addr_64, first->addr_64 + length);
	return 0;
}

static int
add_library(struct dl_phdr_info *library, size_t size __rte_unused, void *arg __rte_unused)
{
	for (int i = 0;
	     strstr(library->dlpi_name, "librte_rdma") != NULL && i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
		const uintptr_t start = library->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) != 0)
			add_range(start, start + segment->p_memsz);
	}
	return 0;
}

static void
protect(int rights)
{
	for (unsigned int i = 0; i < nb_ranges; i++)
		check(mprotect((void *)ranges[i].start, ranges[i].length, rights) == 0,
		      "protect memory");
}

struct job {
	struct link *link;
	unsigned int index;
	uint64_t nb_messages; /* 0 to take a turn at joining the port. */
	bool traces;
};

/* Both ends of one link, on the lcore that holds their workers. */
static int
run_job(void *arg)
{
	const struct job job = *(const struct job *)arg;
	const uint64_t end = job.link->nb_done + job.nb_messages;

	rte_rdma_worker_acquire(job.link->initiator.worker);
	rte_rdma_worker_acquire(job.link->target.worker);
	traced_worker = job.index;
	if (job.traces)
		protect(PROT_NONE);
	do {
		link_drive(job.link, job.link->nb_posted < end ? 2 * BURST : 0);
		link_serve(job.link);
	} while (job.link->nb_done < end);
	protect(PROT_READ | PROT_WRITE);
	return 0;
}

static int
let_go(void *arg)
{
	const struct link *link = arg;

	return rte_rdma_worker_release(link->initiator.worker) |
	       rte_rdma_worker_release(link->target.worker);
}

static void
run_each(struct link *const *links, uint64_t nb_messages, bool traces)
{
	unsigned int lcore = rte_get_next_lcore(-1, true, false);

	run_job(&(struct job){links[0], 0, nb_messages, traces});
	check(rte_eal_remote_launch(run_job, &(struct job){links[1], 1, nb_messages, traces},
				    lcore) == 0,
	      "run on two lcores");
	rte_eal_wait_lcore(lcore);
}

/* Until the neighbours are known, frames pass between the workers, so all must be polled. */
static void
settle(struct link *const *links)
{
	for (unsigned int i = 0; i < NB_WORKERS; i++) {
		link_prepare(links[i], RTE_RDMA_OP_WRITE, 64);
		check(rte_rdma_worker_acquire(links[i]->initiator.worker) == 0 &&
			      rte_rdma_worker_acquire(links[i]->target.worker) == 0,
		      "hold the workers");
	}
	for (unsigned int turn = 0; turn < 1000; turn++) {
		link_drive(links[turn % NB_WORKERS], turn < 500 ? BURST : 0);
		link_serve(links[turn % NB_WORKERS]);
	}
	let_go(links[1]);
	for (unsigned int turn = 0; turn < 4; turn++)
		run_each(links, 0, false);
}

static void
report(void)
{
	unsigned int nb_written = 0, nb_common = 0, nb_contended = 0;

	for (const struct line *line = lines; line != lines + NB_LINES; line++) {
		const bool is_common = line->users == (1U << NB_WORKERS) - 1;

		nb_written += line->written;
		nb_common += is_common;
		nb_contended += is_common && line->written;
		if (is_common && line->written)
			fprintf(stderr, "shared and written: %#jx\n",
				(uintmax_t)(line->number * RTE_CACHE_LINE_SIZE));
	}
	printf("{\"written\": %u, \"shared\": %u, \"shared_and_written\": %u}\n", nb_written,
	       nb_common, nb_contended);
}

/* DPDK's interrupt thread reads the link's state now and then, so it is kept busy meanwhile. */
static void
park(void *arg)
{
	sem_post(arg);
	while (sem_wait(&unparked) != 0)
		;
}

static void
park_interrupt_thread(void)
{
	static sem_t parked;

	sem_init(&parked, 0, 0);
	sem_init(&unparked, 0, 0);
	check(rte_eal_alarm_set(1, park, &parked) == 0 && sem_wait(&parked) == 0, "park a thread");
}

/*
 * Likewise the driver's watchdog, which waits for its next round here. It would also take the
 * queues of whichever worker is not being traced.
 */
__attribute__((visibility("default"))) int
pthread_cond_clockwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
		       clockid_t clock_id __rte_unused, const struct timespec *abstime __rte_unused)
{
	return pthread_cond_wait(cond, mutex);
}

void
trace_sharing(void)
{
	static const enum rte_rdma_opcode opcodes[] = {RTE_RDMA_OP_WRITE, RTE_RDMA_OP_SEND,
						       RTE_RDMA_OP_READ};
	struct link *links[NB_WORKERS];

	for (unsigned int i = 0; i < NB_WORKERS; i++)
		links[i] = link_open();
	settle(links);
	park_interrupt_thread();
	rte_memseg_contig_walk(add_heap, NULL);
	dl_iterate_phdr(add_library, NULL);
	sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = note_access, .sa_flags = SA_SIGINFO},
		  NULL);
	sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = end_step, .sa_flags = SA_SIGINFO},
		  NULL);
	for (size_t kind = 0; kind < RTE_DIM(opcodes); kind++) {
		for (unsigned int i = 0; i < NB_WORKERS; i++)
			link_prepare(links[i], opcodes[kind], 64);
		run_each(links, NB_WARM_UP_MESSAGES, false);
		run_each(links, NB_TRACED_MESSAGES, true);
	}
	sem_post(&unparked);
	report();
	check(rte_eal_remote_launch(let_go, links[1], rte_get_next_lcore(-1, true, false)) == 0,
	      "let go");
	rte_eal_mp_wait_lcore();
}

#else

void
trace_sharing(void)
{
	check(false, "single-step on this CPU");
}

#endif
