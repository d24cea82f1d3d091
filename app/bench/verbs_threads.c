/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A libibverbs program: dpdk-bench-rdma-verbs-threads THREADS SECONDS. Each thread has a CPU, a CQ
 * and a QP that is connected to itself, and posts 64-byte writes one by one.
 */

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#define MAX_THREADS 8
#define DEPTH 128
#define SIGNAL_EVERY 32
#define SIZE 64

#define CHECK(condition) \
	((condition) ? (void)0 : (fprintf(stderr, "%s is false\n", #condition), exit(1)))

static struct sender {
	_Alignas(4096) char source[SIZE];
	char sink[SIZE];
	struct ibv_mr *mr;
	struct ibv_qp *qp;
	pthread_t thread;
	uint64_t nb_done;
} senders[MAX_THREADS];

static bool has_ended;

static void
connect_to_itself(struct ibv_qp *qp)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = {.is_global = 1, .port_num = 1},
		.port_num = 1,
		.timeout = 14,
		.retry_cnt = 7,
	};

	CHECK(ibv_query_gid(qp->context, 1, 0, &attr.ah_attr.grh.dgid) == 0);
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		CHECK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]) == 0);
}

static void
equip(struct sender *sender, struct ibv_pd *pd)
{
	struct ibv_qp_init_attr attr = {.cap = {DEPTH, 1, 1, 1}, .qp_type = IBV_QPT_RC};

	attr.send_cq = attr.recv_cq = ibv_create_cq(pd->context, DEPTH, NULL, NULL, 0);
	sender->qp = ibv_create_qp(pd, &attr);
	sender->mr = ibv_reg_mr(pd, sender->source, 2UL * SIZE,
				IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	CHECK(sender->qp != NULL && sender->mr != NULL);
	connect_to_itself(sender->qp);
	memset(sender->source, 1, SIZE);
}

static void *
send_writes(void *arg)
{
	struct sender *sender = arg;
	struct ibv_sge piece = {(uintptr_t)sender->source, SIZE, sender->mr->lkey};
	struct ibv_send_wr *bad, wr = {0, NULL, &piece, 1, IBV_WR_RDMA_WRITE};
	uint64_t nb_posted = 0;
	struct ibv_wc wc;

	wr.wr.rdma.remote_addr = (uintptr_t)sender->sink;
	wr.wr.rdma.rkey = sender->mr->rkey;
	while (!__atomic_load_n(&has_ended, __ATOMIC_RELAXED)) {
		while (nb_posted - sender->nb_done < DEPTH) {
			wr.wr_id = ++nb_posted;
			wr.send_flags = nb_posted % SIGNAL_EVERY == 0 ? IBV_SEND_SIGNALED : 0;
			CHECK(ibv_post_send(sender->qp, &wr, &bad) == 0);
		}
		if (ibv_poll_cq(sender->qp->send_cq, 1, &wc) == 1) {
			CHECK(wc.status == IBV_WC_SUCCESS);
			sender->nb_done = wc.wr_id;
		}
	}
	CHECK(memcmp(sender->source, sender->sink, SIZE) == 0);
	return NULL;
}

/* On the first of `cpus`, which it takes out. */
static void
start(struct sender *sender, cpu_set_t *cpus)
{
	pthread_attr_t attr;
	cpu_set_t own;
	int cpu = 0;

	while (!CPU_ISSET(cpu, cpus))
		cpu++;
	CPU_CLR(cpu, cpus);
	CPU_ZERO(&own);
	CPU_SET(cpu, &own);
	pthread_attr_init(&attr);
	pthread_attr_setaffinity_np(&attr, sizeof(own), &own);
	CHECK(pthread_create(&sender->thread, &attr, send_writes, sender) == 0);
	pthread_attr_destroy(&attr);
}

static double
now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int
main(int argc, char **argv)
{
	const long nb_threads = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context;
	uint64_t nb_done = 0;
	struct ibv_pd *pd;
	cpu_set_t cpus;
	double began_s;

	CHECK(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	CHECK(nb_threads >= 1 && nb_threads <= MAX_THREADS && nb_threads <= CPU_COUNT(&cpus));
	CHECK(list != NULL && list[0] != NULL);
	context = ibv_open_device(list[0]);
	pd = context != NULL ? ibv_alloc_pd(context) : NULL;
	CHECK(pd != NULL);
	for (long i = 0; i < nb_threads; i++)
		equip(&senders[i], pd);
	began_s = now_s();
	for (long i = 0; i < nb_threads; i++)
		start(&senders[i], &cpus);
	usleep((useconds_t)(strtod(argv[2], NULL) * 1e6));
	__atomic_store_n(&has_ended, true, __ATOMIC_RELAXED);
	for (long i = 0; i < nb_threads; i++) {
		pthread_join(senders[i].thread, NULL);
		nb_done += senders[i].nb_done;
	}
	printf("{\"mmsg_per_s\": %.3f}\n", (double)nb_done / (now_s() - began_s) / 1e6);
	return 0;
}
