/* SPDX-License-Identifier: BSD-3-Clause */

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <getopt.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "probe_rig.h"

#define NB_THREADS 4
#define NB_ADDS 2000
#define NB_KINDS 9

/* Each thread takes as many completions as it posts, whosever they are. */
static void *
add_and_churn(void *arg)
{
	for (int i = 0; i < NB_ADDS; i++) {
		CHECK(post(IBV_WR_ATOMIC_FETCH_AND_ADD, piece_at(HALF, 8), (uintptr_t)memory,
			   mr->rkey) == 0);
		CHECK(next_completion().status == IBV_WC_SUCCESS);
		if (i % 50 == 0) {
			CHECK(ibv_destroy_qp(make_qp(NULL)) == 0);
			CHECK(ibv_dereg_mr(ibv_reg_mr(pd, memory, 64, ALL_RIGHTS)) == 0);
		}
	}
	return arg;
}

void
probe_threads(void)
{
	pthread_t threads[NB_THREADS];
	uint64_t sum;

	set_up();
	join();
	for (int i = 0; i < NB_THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, add_and_churn, NULL) == 0);
	for (int i = 0; i < NB_THREADS; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	memcpy(&sum, memory, sizeof(sum));
	CHECK(sum == NB_THREADS * NB_ADDS);
}

void
probe_progress_without_polls(void)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};

	set_up();
	join();
	for (size_t round = 0; round < 2; round++) {
		const size_t from = round * HALF, to = HALF - from;

		for (size_t i = 0; i < HALF; i++)
			memory[from + i] = (uint8_t)(1 + round + i % 251);
		CHECK(post(opcodes[round], piece_at(0, HALF), (uintptr_t)&memory[HALF], mr->rkey) ==
		      0);
		while (memcmp(&memory[to], &memory[from], HALF) != 0)
			usleep(1000);
	}
}

/* Does every other thread block it? */
static bool
others_block(int signal_number)
{
	DIR *tasks = opendir("/proc/self/task");
	int nb_blocking = 0, nb_others = 0;

	CHECK(tasks != NULL);
	for (const struct dirent *task; (task = readdir(tasks)) != NULL;) {
		char line[300];
		FILE *status;

		if (task->d_name[0] == '.' || strtol(task->d_name, NULL, 10) == getpid())
			continue;
		nb_others++;
		snprintf(line, sizeof(line), "/proc/self/task/%s/status", task->d_name);
		CHECK((status = fopen(line, "r")) != NULL);
		while (fgets(line, sizeof(line), status) != NULL)
			if (strncmp(line, "SigBlk:", 7) == 0)
				nb_blocking +=
					strtoull(line + 7, NULL, 16) >> (signal_number - 1) & 1;
		fclose(status);
	}
	closedir(tasks);
	return nb_others != 0 && nb_blocking == nb_others;
}

struct traits {
	cpu_set_t cpus;
	sigset_t blocked;
	void (*handlers[SIGSYS + 1])(int);
	struct rlimit files;
	int getopt_state[2];
	char name[16];
};

static void
read_traits(struct traits *traits)
{
	struct sigaction action;

	CHECK(sched_getaffinity(0, sizeof(traits->cpus), &traits->cpus) == 0);
	CHECK(sigprocmask(SIG_BLOCK, NULL, &traits->blocked) == 0);
	for (int number = 1; number <= SIGSYS; number++)
		traits->handlers[number] =
			sigaction(number, NULL, &action) == 0 ? action.sa_handler : NULL;
	CHECK(getrlimit(RLIMIT_NOFILE, &traits->files) == 0);
	traits->getopt_state[0] = optind;
	traits->getopt_state[1] = opterr;
	CHECK(pthread_getname_np(pthread_self(), traits->name, sizeof(traits->name)) == 0);
}

void
probe_process_stays_its_own(void)
{
	static struct traits before, after;

	read_traits(&before);
	before.files.rlim_cur = before.files.rlim_max / 2;
	CHECK(setrlimit(RLIMIT_NOFILE, &before.files) == 0);
	set_up();
	read_traits(&after);
	/* The library's passes the program's faults on; see probe_faults_stay_the_programs(). */
	after.handlers[SIGSEGV] = before.handlers[SIGSEGV];
	CHECK(memcmp((const char *)&before, (const char *)&after, sizeof(before)) == 0);
	CHECK(others_block(SIGINT) && others_block(SIGALRM) && others_block(SIGCHLD));
}

static void
ignore(int signal_number)
{
	(void)signal_number;
}

/* Returns the errno, as a pointer. */
static void *
await_cq_event(void *arg)
{
	struct ibv_cq *notified;

	if (ibv_get_cq_event(channel, &notified, &arg) != 0)
		return (void *)(intptr_t)errno;
	CHECK(notified == cq && arg == &cq);
	ibv_ack_cq_events(cq, 1);
	return NULL;
}

void
probe_waits_act_as_the_kernels(void)
{
	pthread_t waiter;
	void *result;

	set_up();
	join();
	CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, NULL) == 0);
	CHECK(pthread_create(&waiter, NULL, await_cq_event, NULL) == 0);
	while (pthread_tryjoin_np(waiter, &result) != 0) {
		pthread_kill(waiter, SIGUSR1);
		usleep(1000);
	}
	CHECK((intptr_t)result == EINTR);

	CHECK(pthread_create(&waiter, NULL, await_cq_event, NULL) == 0);
	CHECK(pthread_cancel(waiter) == 0 && pthread_join(waiter, &result) == 0);
	CHECK(result == PTHREAD_CANCELED);

	CHECK(fcntl(channel->fd, F_SETFL, O_NONBLOCK) == 0);
	CHECK((intptr_t)await_cq_event(NULL) == EAGAIN && !is_readable(channel->fd));
	for (int i = 0; i < 2; i++) {
		CHECK(ibv_req_notify_cq(cq, 0) == 0);
		CHECK(post(IBV_WR_RDMA_WRITE, piece_at(0, 8), (uintptr_t)&memory[8], mr->rkey) ==
		      0);
		next_completion();
	}
	CHECK(await_cq_event(NULL) == NULL && is_readable(channel->fd));
	CHECK(ibv_destroy_qp(a) == 0 && ibv_destroy_qp(b) == 0);
	CHECK(ibv_destroy_comp_channel(channel) == EBUSY);
	CHECK(ibv_destroy_cq(cq) == 0 && !is_readable(channel->fd));
	CHECK(ibv_destroy_comp_channel(channel) == 0);
}

void
probe_async_events(void)
{
	struct ibv_recv_wr *bad, receive = {0};
	struct ibv_srq_attr attr = {.srq_limit = 1};

	set_up();
	CHECK((srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1}})) != NULL);
	join();
	CHECK(ibv_post_srq_recv(srq, &receive, &bad) == 0);
	CHECK(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT) == 0);
	CHECK(post(IBV_WR_SEND, piece_at(0, 0), 0, 0) == 0);
	CHECK(next_event_is(IBV_EVENT_SRQ_LIMIT_REACHED, srq));
	CHECK(ibv_query_srq(srq, &attr) == 0 && attr.srq_limit == 0);
	CHECK(next_completion().opcode == IBV_WC_RECV);
	CHECK(next_completion().opcode == IBV_WC_SEND);

	/* The requester has its completion, and only the responder an event. */
	CHECK(post(IBV_WR_RDMA_WRITE, piece_at(0, 8), (uintptr_t)memory, mr->rkey + 1) == 0);
	CHECK(next_completion().status == IBV_WC_REM_ACCESS_ERR);
	CHECK(next_event_is(IBV_EVENT_QP_ACCESS_ERR, b));
	CHECK(next_event_is(IBV_EVENT_QP_LAST_WQE_REACHED, b));
	CHECK(!is_readable(context->async_fd) && a->state == IBV_QPS_ERR);

	CHECK(ibv_resize_cq(cq, 1) == 0);
	for (int i = 0; i < 2; i++)
		CHECK(post(IBV_WR_SEND, piece_at(0, 0), 0, 0) == 0);
	CHECK(next_event_is(IBV_EVENT_CQ_ERR, cq));
	CHECK(ibv_destroy_qp(a) == 0 && ibv_destroy_qp(b) == 0);
	CHECK(ibv_destroy_srq(srq) == 0 && ibv_destroy_cq(cq) == 0);
}

void
probe_ended_qps_leave_nothing(void)
{
	struct ibv_recv_wr *bad, receive = {.wr_id = 7};
	struct ibv_qp_attr reset = {.qp_state = IBV_QPS_RESET};
	struct ibv_qp *doomed[2];
	struct ibv_wc wc;

	set_up();
	join();
	doomed[0] = a;
	doomed[1] = b;
	join();
	CHECK(ibv_post_recv(a, &receive, &bad) == 0);
	CHECK(ibv_modify_qp(a, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE) == 0);
	CHECK(ibv_req_notify_cq(cq, 0) == 0);
	for (int i = 0; i < 2; i++)
		CHECK(ibv_post_recv(doomed[i], &receive, &bad) == 0);
	CHECK(ibv_destroy_qp(doomed[0]) == 0 &&
	      ibv_modify_qp(doomed[1], &reset, IBV_QP_STATE) == 0);
	wc = next_completion();
	CHECK(wc.qp_num == a->qp_num && wc.status == IBV_WC_WR_FLUSH_ERR && wc.wr_id == 7);
	CHECK(ibv_poll_cq(cq, 1, &wc) == 0 && !is_readable(channel->fd));
	/* It is still armed. */
	CHECK(ibv_post_recv(a, &receive, &bad) == 0 && await_cq_event(NULL) == NULL);
	CHECK(ibv_destroy_qp(doomed[1]) == 0);
}

/* Write 1, 2, 3 and so on from the start of memory. The last request has that many bytes. */
static int
post_batch(int count, size_t last_length)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a);
	uint8_t data[2000];

	ibv_wr_start(qp);
	for (int i = 0; i < count; i++) {
		data[0] = (uint8_t)(i + 1);
		qp->wr_id = data[0];
		ibv_wr_rdma_write(qp, mr->rkey, (uintptr_t)&memory[i]);
		ibv_wr_set_inline_data(qp, data, i + 1 == count ? last_length : 1);
	}
	return ibv_wr_complete(qp);
}

/* A good write, and then one with a flag that the device lacks. */
static int
post_bad_flag(void)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a);

	ibv_wr_start(qp);
	ibv_wr_rdma_write(qp, mr->rkey, (uintptr_t)&memory[HALF]);
	ibv_wr_set_inline_data(qp, &(uint8_t){1}, 1);
	qp->wr_flags = IBV_SEND_IP_CSUM;
	ibv_wr_rdma_write(qp, mr->rkey, (uintptr_t)&memory[HALF]);
	qp->wr_flags = 0;
	return ibv_wr_complete(qp);
}

void
probe_batches_are_whole(void)
{
	struct ibv_recv_wr *bad, receive = {0};

	set_up();
	join();
	CHECK(post_bad_flag() == EOPNOTSUPP);
	/* It waits for a receive, and holds a slot meanwhile. */
	CHECK(post(IBV_WR_SEND, piece_at(0, 0), 0, 0) == 0);
	CHECK(post_batch(DEPTH, 1) == ENOMEM && post_batch(3, 2000) == ENOMEM);
	CHECK(post_batch(DEPTH - 1, 1) == 0);
	CHECK(ibv_post_recv(b, &receive, &bad) == 0);
	CHECK(next_completion().opcode == IBV_WC_RECV);
	for (uint64_t i = 0; i < DEPTH; i++)
		CHECK(next_completion().wr_id == i && (i == 0 || memory[i - 1] == i));
	CHECK(memory[HALF] == 0);
}

void
probe_regions_at_an_iova(void)
{
	static struct ibv_mr *source, *sink;

	set_up();
	join();
	CHECK((source = ibv_reg_mr_iova(pd, &memory[101], 64, 0x5000, 0)) != NULL);
	CHECK((sink = ibv_reg_mr(pd, &memory[HALF], 64, ALL_RIGHTS | IBV_ACCESS_ZERO_BASED)) !=
	      NULL);
	memcpy(&memory[104], "moved", 6);
	CHECK(post(IBV_WR_RDMA_WRITE, (struct ibv_sge){0x5003, 6, source->lkey}, 9, sink->rkey) ==
	      0);
	CHECK(next_completion().status == IBV_WC_SUCCESS);
	CHECK(memcmp(&memory[HALF + 9], "moved", 6) == 0);
	CHECK(ibv_dereg_mr(source) == 0 && ibv_dereg_mr(sink) == 0);
}

void
probe_every_page_is_checked(void)
{
	const size_t page = (size_t)getpagesize();
	char *area =
		mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	set_up();
	CHECK(area != MAP_FAILED && mprotect(area + page, page, PROT_READ) == 0);
	CHECK(ibv_reg_mr(pd, area, 3 * page, ALL_RIGHTS) == NULL && errno == EFAULT);
	CHECK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, area, 3 * page, 0) != 0 &&
	      errno == EFAULT);
	CHECK(ibv_dereg_mr(ibv_reg_mr(pd, area, 3 * page, IBV_ACCESS_REMOTE_READ)) == 0);
}

/* One object of each kind is left at the close, and they are destroyed from that kind on. */
static void
destroy_after_close(int first)
{
	struct ibv_ah_attr way = {.is_global = 1, .port_num = 1};
	struct ibv_qp_init_attr ud = {.qp_type = IBV_QPT_UD};
	struct ibv_recv_wr *bad;
	struct ibv_mr *shifted;
	struct ibv_mw *mw;
	struct ibv_ah *ah;
	struct ibv_wc wc;

	set_up();
	CHECK((srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1}})) != NULL);
	a = make_qp(srq);
	ud.send_cq = ud.recv_cq = cq;
	CHECK((b = ibv_create_qp(pd, &ud)) != NULL);
	CHECK((shifted = ibv_reg_mr_iova(pd, memory, 64, 0x5000, 0)) != NULL);
	CHECK((mw = ibv_alloc_mw(pd, IBV_MW_TYPE_1)) != NULL);
	CHECK(ibv_query_gid(context, 1, 0, &way.grh.dgid) == 0);
	CHECK((ah = ibv_create_ah(pd, &way)) != NULL);
	CHECK(ibv_close_device(context) == 0);

	CHECK(ibv_poll_cq(cq, 1, &wc) < 0 && ibv_req_notify_cq(cq, 0) != 0);
	CHECK(post(IBV_WR_SEND, piece_at(0, 0), 0, 0) != 0);
	CHECK(ibv_post_srq_recv(srq, &(struct ibv_recv_wr){0}, &bad) != 0);
	CHECK(ibv_modify_qp(a, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE) != 0);
	CHECK(ibv_reg_mr(pd, memory, 64, 0) == NULL && ibv_create_qp(pd, &ud) == NULL);
	for (int i = first; i < first + NB_KINDS; i++) {
		const int kind = i % NB_KINDS;

		CHECK(kind != 0 || ibv_dealloc_pd(pd) == 0);
		CHECK(kind != 1 ||
		      (ibv_destroy_cq(cq) == 0 && ibv_destroy_comp_channel(channel) == 0));
		CHECK(kind != 2 || ibv_destroy_srq(srq) == 0);
		CHECK(kind != 3 || ibv_destroy_qp(a) == 0);
		CHECK(kind != 4 || ibv_destroy_qp(b) == 0);
		CHECK(kind != 5 || ibv_dereg_mr(mr) == 0);
		CHECK(kind != 6 || ibv_dereg_mr(shifted) == 0);
		CHECK(kind != 7 || ibv_dealloc_mw(mw) == 0);
		CHECK(kind != 8 || ibv_destroy_ah(ah) == 0);
	}
}

void
probe_objects_outlive_their_context(void)
{
	/* Freed memory is overwritten, so that using it shows without a sanitizer too. */
	mallopt(M_PERTURB, 0xa5);
	for (int first = 0; first < NB_KINDS; first++)
		destroy_after_close(first);
}

static bool
child_succeeds(bool opens)
{
	const pid_t child = fork();
	struct ibv_wc wc;
	int status;

	if (child == 0 && opens)
		_exit(open_device() == NULL);
	if (child == 0)
		_exit(open_device() == NULL || ibv_poll_cq(cq, 1, &wc) >= 0);
	return waitpid(child, &status, 0) == child && status == 0;
}

void
probe_forked_children(void)
{
	ibv_free_device_list(ibv_get_device_list(NULL));
	CHECK(child_succeeds(true));
	set_up();
	join();
	CHECK(child_succeeds(false));
	CHECK(post(IBV_WR_RDMA_WRITE, piece_at(0, 8), (uintptr_t)&memory[8], mr->rkey) == 0);
	CHECK(next_completion().status == IBV_WC_SUCCESS);
}

void
probe_verbs_refusals(void)
{
	void *(*old_list)(int *) = dlvsym(RTLD_DEFAULT, "ibv_get_device_list", "IBVERBS_1.0");
	struct ibv_cq_init_attr_ex stamped = {1, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
	struct ibv_qp_attr drained = {.qp_state = IBV_QPS_SQD};
	struct ibv_qp_init_attr raw = {.qp_type = IBV_QPT_RAW_PACKET};
	const union ibv_gid group = {{0xff}};

	set_up();
	join();
	raw.send_cq = raw.recv_cq = cq;
	REFUSED(ibv_create_qp(pd, &raw) == NULL);
	REFUSED(ibv_create_cq_ex(context, &stamped) == NULL);
	REFUSED(ibv_reg_mr(pd, memory, 8, IBV_ACCESS_ON_DEMAND) == NULL);
	REFUSED(ibv_reg_dmabuf_mr(pd, 0, 8, 0, -1, 0) == NULL);
	REFUSED(ibv_open_xrcd(context, &(struct ibv_xrcd_init_attr){0}) == NULL);
	REFUSED(ibv_alloc_td(context, &(struct ibv_td_init_attr){0}) == NULL);
	REFUSED(ibv_import_pd(context, 0) == NULL);
	REFUSED(old_list(NULL) == NULL);
	CHECK(ibv_attach_mcast(a, &group, 0) == EOPNOTSUPP);
	CHECK(ibv_query_device_ex(context, &(struct ibv_query_device_ex_input){1},
				  &(struct ibv_device_attr_ex){0}) == EINVAL);
	raw.qp_type = IBV_QPT_UC;
	raw.srq = srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1}});
	CHECK(srq != NULL && ibv_create_qp(pd, &raw) == NULL && errno == EINVAL);
	CHECK(ibv_query_ece(a, &(struct ibv_ece){0}) == EOPNOTSUPP);
	CHECK(ibv_modify_qp(a, &drained, IBV_QP_STATE) == EOPNOTSUPP);
	CHECK(post(IBV_WR_TSO, piece_at(0, 8), 0, 0) == EOPNOTSUPP);
}
