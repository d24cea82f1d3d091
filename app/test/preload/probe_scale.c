/* SPDX-License-Identifier: BSD-3-Clause */

/* Many threads, many objects and large ones. */

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "probe_rig.h"

#define NB_GROUPS 4
#define NB_ADDS 2000
#define NB_LARGEST 4
#define NB_CHANNELS 50

static struct group {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
} groups[NB_GROUPS];

/* Each QP's peer is in another group. */
static void
make_groups(void)
{
	for (struct group *group = groups; group != groups + NB_GROUPS; group++) {
		CHECK((group->cq = ibv_create_cq(context, DEPTH, NULL, channel, 0)) != NULL);
		group->qp = make_qp_on(IBV_QPT_RC, group->cq, group->cq);
	}
	for (int i = 0; i < NB_GROUPS; i++)
		start_qp(groups[i].qp, groups[i ^ 1].qp);
}

static void *
add_and_churn(void *arg)
{
	const struct group *group = arg;
	struct ibv_sge piece = piece_at(HALF + 8 * (group - groups), 8);
	struct ibv_send_wr *bad, wr = {0, NULL, &piece, 1, IBV_WR_ATOMIC_FETCH_AND_ADD};

	wr.wr.atomic = (__typeof__(wr.wr.atomic)){(uintptr_t)memory, 1, 0, mr->rkey};
	for (int i = 0; i < NB_ADDS; i++) {
		CHECK(ibv_post_send(group->qp, &wr, &bad) == 0);
		/* The peer's thread may have no CPU. */
		for (struct ibv_wc wc; ibv_poll_cq(group->cq, 1, &wc) == 0 ||
				       (CHECK(wc.status == IBV_WC_SUCCESS), false);)
			usleep(10);
		if (i % 100 == 0) {
			CHECK(ibv_destroy_qp(make_qp_on(IBV_QPT_RC, cq, group->cq)) == 0);
			CHECK(ibv_dereg_mr(ibv_reg_mr_iova(pd, memory, 64, 0, ALL_RIGHTS)) == 0);
		}
	}
	return arg;
}

void
probe_groups_have_their_own_threads(void)
{
	pthread_t threads[NB_GROUPS];
	cpu_set_t cpus;
	int nb_threads, nb_workers;
	uint64_t sum;

	set_up();
	CHECK(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	nb_workers = CPU_COUNT(&cpus) < NB_GROUPS ? CPU_COUNT(&cpus) : NB_GROUPS;
	nb_threads = count_entries("/proc/self/task");
	make_groups();
	CHECK(count_entries("/proc/self/task") == nb_threads + nb_workers - 1);
	for (int i = 0; i < NB_GROUPS; i++)
		CHECK(pthread_create(&threads[i], NULL, add_and_churn, &groups[i]) == 0);
	for (int i = 0; i < NB_GROUPS; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	memcpy(&sum, memory, sizeof(sum));
	CHECK(sum == (uint64_t)NB_GROUPS * NB_ADDS);
}

static void
take_notice_of(struct ibv_cq *expected)
{
	struct ibv_cq *notified;
	void *unused;

	CHECK(ibv_get_cq_event(channel, &notified, &unused) == 0 && notified == expected);
	ibv_ack_cq_events(notified, 1);
}

static void
write_by(struct ibv_qp *qp)
{
	a = qp;
	CHECK(post(IBV_WR_RDMA_WRITE, piece_at(0, 8), (uintptr_t)&memory[8], mr->rkey) == 0);
}

/* The bridge shares its send CQ with one running group, and its receive CQ with another. */
void
probe_qps_join_groups(void)
{
	struct ibv_qp *bridge;
	struct ibv_cq *shared;
	struct ibv_wc wc;

	set_up();
	make_groups();
	shared = groups[0].cq;
	CHECK(ibv_req_notify_cq(shared, 0) == 0);
	bridge = make_qp_on(IBV_QPT_RC, shared, groups[1].cq);
	start_qp(bridge, bridge);
	write_by(bridge);
	take_notice_of(shared);
	write_by(groups[0].qp);
	CHECK(next_completion_in(shared).qp_num + next_completion_in(shared).qp_num ==
	      bridge->qp_num + groups[0].qp->qp_num);
	CHECK(!is_readable(channel->fd));

	/* Both have a completion in the CQ, which counts them together. */
	for (int i = 0; i < 2; i++) {
		CHECK(ibv_req_notify_cq(shared, 0) == 0);
		write_by(i == 0 ? bridge : groups[0].qp);
		take_notice_of(shared);
	}
	CHECK(ibv_resize_cq(shared, 1) == EINVAL && ibv_resize_cq(shared, 2) == 0);
	CHECK(ibv_destroy_qp(groups[0].qp) == 0 && ibv_destroy_cq(shared) == EBUSY);
	CHECK(next_completion_in(shared).qp_num == bridge->qp_num);
	CHECK(ibv_poll_cq(shared, 1, &wc) == 0);
	CHECK(ibv_destroy_qp(bridge) == 0 && ibv_destroy_cq(shared) == 0);
}

static long
peak_mb(void)
{
	struct rusage usage;

	CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
	return usage.ru_maxrss / 1024;
}

/* The largest queues of each kind, which together are more than all of EAL's memory. */
void
probe_memory_grows_with_use(void)
{
	struct ibv_device_attr limits;

	set_up();
	CHECK(ibv_query_device(context, &limits) == 0);
	CHECK(peak_mb() < 256);
	for (int i = 0; i < NB_LARGEST; i++) {
		static struct ibv_qp *kept[NB_LARGEST];
		struct ibv_srq_init_attr shared = {.attr = {limits.max_srq_wr, limits.max_srq_sge}};
		struct ibv_qp_init_attr attr = {
			.cap = {limits.max_qp_wr, limits.max_qp_wr, limits.max_sge, limits.max_sge},
			.qp_type = IBV_QPT_RC,
			.sq_sig_all = 1,
		};

		attr.send_cq = attr.recv_cq = ibv_create_cq(context, limits.max_cqe, NULL, NULL, 0);
		attr.qp_context = ibv_create_srq(pd, &shared);
		CHECK(attr.qp_context != NULL && (kept[i] = ibv_create_qp(pd, &attr)) != NULL);
		start_qp(kept[i], kept[i]);
		write_by(kept[i]);
		CHECK(next_completion_in(attr.send_cq).status == IBV_WC_SUCCESS);
	}
}

void
probe_channels_take_one_descriptor(void)
{
	static struct ibv_comp_channel *channels[NB_CHANNELS];
	static struct rdma_event_channel *cm_channels[NB_CHANNELS];
	int before;

	set_up();
	before = count_entries("/proc/self/fd");
	for (int i = 0; i < NB_CHANNELS; i++) {
		CHECK((channels[i] = ibv_create_comp_channel(context)) != NULL);
		CHECK((cm_channels[i] = rdma_create_event_channel()) != NULL);
	}
	CHECK(count_entries("/proc/self/fd") == before + 2 * NB_CHANNELS);
}

static bool
make_one(const char *kind)
{
	static struct ibv_ah_attr way = {.is_global = 1, .port_num = 1};

	if (strcmp(kind, "pd") == 0)
		return ibv_alloc_pd(context) != NULL;
	if (strcmp(kind, "mr") == 0)
		return ibv_reg_mr(pd, memory, 64, ALL_RIGHTS) != NULL;
	if (strcmp(kind, "mw") == 0)
		return ibv_alloc_mw(pd, IBV_MW_TYPE_2) != NULL;
	if (strcmp(kind, "ah") == 0)
		return ibv_query_gid(context, 1, 0, &way.grh.dgid) == 0 &&
		       ibv_create_ah(pd, &way) != NULL;
	if (strcmp(kind, "cq") == 0)
		return ibv_create_cq(context, 1, NULL, NULL, 0) != NULL;
	if (strcmp(kind, "srq") == 0)
		return ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {1, 1}}) != NULL;
	return ibv_create_qp(pd, &(struct ibv_qp_init_attr){.send_cq = cq,
							    .recv_cq = cq,
							    .qp_type = IBV_QPT_RC}) != NULL;
}

/* In a child, which gives the memory back. set_up() has made `nb_made`. */
static void
reach(const char *kind, size_t limit_at, int nb_made)
{
	const pid_t child = fork();
	struct ibv_device_attr limits;
	int limit, status;

	if (child != 0) {
		CHECK(waitpid(child, &status, 0) == child && status == 0);
		return;
	}
	alarm(600);
	set_up();
	CHECK(ibv_query_device(context, &limits) == 0);
	memcpy(&limit, (char *)&limits + limit_at, sizeof(limit));
	for (int i = nb_made; i < limit; i++)
		CHECK(make_one(kind));
	printf("max_%s: %d in %ld MB\n", kind, limit, peak_mb());
	exit(0);
}

#define REACH(kind, nb_made) reach(#kind, offsetof(struct ibv_device_attr, max_##kind), nb_made)

/* It takes minutes and gigabytes, so it is no case of the suite. */
void
probe_reach_limits(void)
{
	alarm(0);
	REACH(pd, 1);
	REACH(srq, 0);
	REACH(qp, 0);
	REACH(cq, 1);
	REACH(ah, 0);
	REACH(mw, 0);
	REACH(mr, 1);
	exit(0);
}
