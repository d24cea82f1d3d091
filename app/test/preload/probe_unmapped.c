/* SPDX-License-Identifier: BSD-3-Clause */

/* Regions whose memory goes before they do. */

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "probe_rig.h"

#define AREA (1U << 20)
#define HOLE_AT (AREA / 2)
#define HOLE_SIZE (64U << 10)
/* Where the kernel puts no other mapping, which could fill a hole. */
#define FAR_AWAY (UINT64_C(3) << 44)
#define NB_RACES 40

static struct ibv_mr *
map_region(void)
{
	static uintptr_t next = FAR_AWAY;
	void *area = mmap((void *)(next += AREA), AREA, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *region = ibv_reg_mr(pd, area, AREA, ALL_RIGHTS);

	CHECK(region != NULL);
	return region;
}

static void
part(void)
{
	CHECK(ibv_destroy_qp(a) == 0 && ibv_destroy_qp(b) == 0);
}

static enum ibv_wc_status
outcome(enum ibv_wr_opcode opcode, struct ibv_sge piece, uint64_t remote_addr, uint32_t rkey)
{
	enum ibv_wc_status status;

	join();
	CHECK(post(opcode, piece, remote_addr, rkey) == 0);
	status = next_completion().status;
	part();
	return status;
}

void
probe_unmapped_memory_fails_requests(void)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						     IBV_WR_ATOMIC_FETCH_AND_ADD};
	struct ibv_mr *region;
	struct ibv_sge hole;
	uintptr_t start;

	set_up();
	region = map_region();
	start = (uintptr_t)region->addr;
	hole = (struct ibv_sge){start + HOLE_AT, 8, region->lkey};
	join();
	part();
	CHECK(munmap((void *)hole.addr, HOLE_SIZE) == 0);
	for (size_t i = 0; i < 3; i++) {
		CHECK(outcome(opcodes[i], piece_at(0, 8), hole.addr, region->rkey) ==
		      IBV_WC_REM_ACCESS_ERR);
		CHECK(outcome(opcodes[i], piece_at(0, 8), hole.addr - 8, region->rkey) ==
		      IBV_WC_SUCCESS);
		CHECK(outcome(opcodes[i], hole, (uintptr_t)memory, mr->rkey) ==
		      IBV_WC_LOC_PROT_ERR);
	}
	for (size_t i = 0; i < 2; i++) {
		CHECK(outcome(opcodes[i], piece_at(0, AREA), start, region->rkey) ==
		      IBV_WC_REM_ACCESS_ERR);
		CHECK(outcome(opcodes[i], (struct ibv_sge){start, AREA, region->lkey},
			      (uintptr_t)memory, mr->rkey) == IBV_WC_LOC_PROT_ERR);
	}
	join();
	post_receive(b, hole);
	CHECK(post(IBV_WR_SEND, piece_at(0, 8), 0, 0) == 0);
	CHECK(next_completion().status == IBV_WC_LOC_PROT_ERR);
	CHECK(next_completion().status == IBV_WC_REM_OP_ERR);
	CHECK(ibv_dereg_mr(region) == 0);
	/* Nothing is left in its place. */
	CHECK(msync((void *)hole.addr, 1, MS_ASYNC) != 0 && errno == ENOMEM);
}

/* A daemon that waits for its signals blocks them all, before it opens the device. */
void
probe_unmapped_memory_spares_a_daemon(void)
{
	struct ibv_async_event event;
	struct ibv_mr *region;
	sigset_t all, before;

	sigfillset(&all);
	CHECK(pthread_sigmask(SIG_BLOCK, &all, &before) == 0);
	set_up();
	CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
	region = map_region();
	join();
	CHECK(munmap(region->addr, HOLE_SIZE) == 0);
	/* The send finds no receive, so the device's own thread comes to the write. */
	CHECK(post(IBV_WR_SEND, piece_at(0, 8), 0, 0) == 0);
	CHECK(post(IBV_WR_RDMA_WRITE, piece_at(0, 8), (uintptr_t)region->addr, region->rkey) == 0);
	usleep(20000);
	post_receive(b, piece_at(8, 8));
	CHECK(ibv_get_async_event(context, &event) == 0 &&
	      event.event_type == IBV_EVENT_QP_ACCESS_ERR);
	ibv_ack_async_event(&event);
	CHECK(ibv_dereg_mr(region) == 0);
}

static unsigned int nb_done;

/* Returns the first failure. */
static void *
stream_into(void *arg)
{
	const struct ibv_mr *region = arg;
	enum ibv_wc_status status;

	do {
		const unsigned int count = __atomic_fetch_add(&nb_done, 1, __ATOMIC_RELAXED);

		CHECK(post(count % 2 != 0 ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
			   piece_at(0, HOLE_SIZE), (uintptr_t)region->addr + HOLE_AT,
			   region->rkey) == 0);
		status = next_completion().status;
	} while (status == IBV_WC_SUCCESS);
	return (void *)(uintptr_t)status;
}

void
probe_unmapping_overtakes_copies(void)
{
	set_up();
	for (int i = 0; i < NB_RACES; i++) {
		struct ibv_mr *region = map_region();
		pthread_t peer;
		void *status;

		join();
		nb_done = 0;
		CHECK(pthread_create(&peer, NULL, stream_into, region) == 0);
		while (__atomic_load_n(&nb_done, __ATOMIC_RELAXED) < 3)
			usleep(100);
		CHECK(munmap((char *)region->addr + HOLE_AT, HOLE_SIZE) == 0);
		CHECK(pthread_join(peer, &status) == 0);
		CHECK((uintptr_t)status == IBV_WC_REM_ACCESS_ERR && ibv_dereg_mr(region) == 0);
		part();
	}
}

static sigjmp_buf landing;
static void *volatile faulted_at;

static void
land(int number, siginfo_t *info, void *unused)
{
	(void)unused;
	faulted_at = info->si_addr;
	siglongjmp(landing, number);
}

/* Even in a region, and just after the device has met the same hole. */
static void
touch_hole(void)
{
	struct ibv_mr *region;

	set_up();
	region = map_region();
	join();
	CHECK(munmap(region->addr, HOLE_SIZE) == 0);
	CHECK(post(IBV_WR_RDMA_WRITE, piece_at(0, 8), (uintptr_t)region->addr, region->rkey) == 0);
	CHECK(next_completion().status == IBV_WC_REM_ACCESS_ERR && faulted_at == NULL);
	CHECK(ibv_dereg_mr(mr) == 0);
	mr = region;
	*(volatile char *)region->addr = 1;
}

static bool
is_killed(bool by_kill)
{
	const pid_t child = fork();
	int status;

	if (child == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){0});
		signal(SIGSEGV, SIG_DFL);
		(by_kill ? set_up : touch_hole)();
		_exit(by_kill && raise(SIGSEGV));
	}
	return waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
	       WTERMSIG(status) == SIGSEGV;
}

void
probe_faults_stay_the_programs(void)
{
	const struct sigaction action = {.sa_sigaction = land, .sa_flags = SA_SIGINFO};

	CHECK(is_killed(false) && is_killed(true));
	CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
	if (sigsetjmp(landing, 1) == 0)
		touch_hole();
	CHECK(faulted_at == mr->addr);
}
