/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Many pairs of QPs on two workers of one device, each worker with a thread. All QPs post one small
 * request at once, with default attributes.
 *
 *   dpdk-bench-rdma-inside [EAL options] -- write|read PAIRS cm|by-hand
 */

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>

#include "../check.h"
#include "clock.h"
#include "report.h"

#define PORT 7471
#define SIZE 64U
#define BURST 32U
#define MOST_CONNECTING 64U
#define PATIENCE_NS (UINT64_C(40) * NS_PER_S)
#define LONGEST_SLEEP_MS 5

struct side {
	struct rte_rdma_worker *worker;
	struct rte_rdma_cq *cq;
	struct rte_rdma_qp **qps;
	struct rte_rdma_mr *mr; /* What it posts from, then what the other side reaches. */
	struct side *other;
	struct rte_rdma_qp *failed_qp;
	uint32_t nb_qps, nb_connected, nb_succeeded;
	uint32_t nb_done; /* Atomic. */
	uint64_t done_at_ns;
};

static uint32_t nb_pairs;
static uint8_t opcode;
static uint64_t start_ns;

static void
open_side(struct side *side, struct side *other)
{
	const struct rte_rdma_mr_conf conf = {.length = UINT64_C(2) * SIZE,
					      .access = RTE_RDMA_ACCESS_LOCAL_WRITE |
							RTE_RDMA_ACCESS_REMOTE_WRITE |
							RTE_RDMA_ACCESS_REMOTE_READ};

	side->other = other;
	side->worker = rte_rdma_worker_create(0, NULL);
	check(side->worker != NULL && rte_rdma_worker_acquire(side->worker) == 0, "hold a worker");
	side->cq = rte_rdma_cq_create(side->worker, &(struct rte_rdma_cq_conf){.depth = nb_pairs});
	side->mr = rte_rdma_mr_alloc(rte_rdma_pd_default(0), &conf);
	side->qps = calloc(nb_pairs, sizeof(void *));
	check(side->cq != NULL && side->mr != NULL && side->qps != NULL, "set a worker up");
}

static struct rte_rdma_qp *
make_qp(struct side *side)
{
	const struct rte_rdma_qp_conf conf = {
		.send_cq = side->cq, .send_depth = 1, .recv_depth = 1};
	struct rte_rdma_qp *qp = rte_rdma_qp_create(side->worker, &conf);

	check(qp != NULL && side->nb_qps < nb_pairs, "make a QP");
	side->qps[side->nb_qps++] = qp;
	return qp;
}

static void
connect_by_hand(struct side *sides)
{
	for (uint32_t pair = 0; pair < nb_pairs; pair++) {
		struct rte_rdma_endpoint ends[2];

		for (int i = 0; i < 2; i++)
			check(rte_rdma_qp_endpoint_get(make_qp(&sides[i]), &ends[i]) == 0,
			      "describe a QP");
		for (int i = 0; i < 2; i++)
			check(rte_rdma_qp_establish(sides[i].qps[pair], &ends[1 - i], NULL) == 0,
			      "establish a QP");
	}
}

static void
serve_cm(struct side *side)
{
	const struct rte_rdma_conn_conf conf = {.flags = RTE_RDMA_CONN_F_ASYNC};
	struct rte_rdma_event event;

	rte_rdma_worker_poll(side->worker);
	while (rte_rdma_event_poll(side->worker, &event, 1) == 1) {
		if (event.type == RTE_RDMA_EVENT_CONNECT_REQUEST)
			check(rte_rdma_accept(event.object, make_qp(side), &conf) == 0, "accept");
		else if (event.type == RTE_RDMA_EVENT_CONNECTED)
			side->nb_connected++;
		else if (event.object != NULL)
			rte_exit(EXIT_FAILURE, "after %u connections: %s, %s\n", side->nb_connected,
				 rte_rdma_event_name(event.type), strerror(-event.status));
	}
}

static void
connect_by_cm(struct side *sides)
{
	struct rte_rdma_conn_conf conf = {.port = PORT, .flags = RTE_RDMA_CONN_F_ASYNC};
	struct rte_rdma_endpoint own;

	check(rte_rdma_listen(sides[1].worker, &(struct rte_rdma_listen_conf){.port = PORT}) !=
		      NULL,
	      "listen");
	while (sides[0].nb_connected < nb_pairs || sides[1].nb_connected < nb_pairs) {
		while (sides[0].nb_qps <
		       RTE_MIN(nb_pairs, sides[1].nb_connected + MOST_CONNECTING)) {
			struct rte_rdma_qp *qp = make_qp(&sides[0]);

			check(rte_rdma_qp_endpoint_get(qp, &own) == 0, "find our address");
			conf.addr = own.addr;
			check(rte_rdma_connect(qp, &conf) == 0, "connect");
		}
		serve_cm(&sides[0]);
		serve_cm(&sides[1]);
	}
}

/* Returns whether there was work. */
static bool
step(struct side *side)
{
	const int work = rte_rdma_worker_poll(side->worker);
	struct rte_rdma_completion done[BURST];
	const uint16_t count = rte_rdma_cq_poll(side->cq, done, BURST);
	struct rte_rdma_event event;

	for (uint16_t i = 0; i < count; i++) {
		if (done[i].status == RTE_RDMA_SUCCESS)
			side->nb_succeeded++;
		else
			side->failed_qp = rte_rdma_qp_lookup(0, done[i].qp_num);
	}
	if (count != 0) {
		side->done_at_ns = monotonic_ns();
		__atomic_fetch_add(&side->nb_done, count, __ATOMIC_RELAXED);
	}
	return work + count + rte_rdma_event_poll(side->worker, &event, 1) != 0;
}

static void *
transfer(void *arg)
{
	struct side *side = arg;
	struct pollfd fd = {rte_rdma_worker_fd(side->worker), POLLIN};
	const struct rte_rdma_send_wr wr = {.opcode = opcode,
					    .flags = RTE_RDMA_WR_F_SIGNAL,
					    .addr = rte_rdma_mr_addr(side->mr),
					    .length = SIZE,
					    .remote_addr =
						    rte_rdma_mr_remote_addr(side->other->mr) + SIZE,
					    .rkey = rte_rdma_mr_rkey(side->other->mr)};

	check(rte_rdma_worker_acquire(side->worker) == 0, "hold a worker");
	for (uint32_t i = 0; i < nb_pairs; i++)
		check(rte_rdma_post_send(side->qps[i], &wr, 1) == 1, "post");
	while (side->nb_done + __atomic_load_n(&side->other->nb_done, __ATOMIC_RELAXED) <
		       2 * nb_pairs &&
	       monotonic_ns() < start_ns + PATIENCE_NS) {
		if (!step(side) && rte_rdma_worker_sleep_prepare(side->worker) == 0)
			poll(&fd, 1, LONGEST_SLEEP_MS);
	}
	rte_rdma_worker_release(side->worker);
	return NULL;
}

int
main(int argc, char **argv)
{
	const int used = rte_eal_init(argc, argv);
	struct side sides[2] = {0};
	pthread_t second;

	check(used >= 0 && argc - used == 4,
	      "run without an operation, a count and a way to connect");
	opcode = strcmp(argv[used + 1], "read") == 0 ? RTE_RDMA_OP_READ : RTE_RDMA_OP_WRITE;
	nb_pairs = (uint32_t)strtoul(argv[used + 2], NULL, 10);
	check(nb_pairs != 0, "run with no QPs");
	for (int i = 0; i < 2; i++)
		open_side(&sides[i], &sides[1 - i]);
	if (strcmp(argv[used + 3], "by-hand") == 0)
		connect_by_hand(sides);
	else
		connect_by_cm(sides);
	for (int i = 0; i < 2; i++)
		rte_rdma_worker_release(sides[i].worker);
	rte_rdma_stats_reset(0);

	start_ns = monotonic_ns();
	check(pthread_create(&second, NULL, transfer, &sides[1]) == 0, "start a thread");
	transfer(&sides[0]);
	pthread_join(second, NULL);
	printf("{\"ns\": %" PRIu64 ", \"bytes\": %u, \"failed\": %u",
	       RTE_MAX(sides[0].done_at_ns, sides[1].done_at_ns) - start_ns,
	       (sides[0].nb_succeeded + sides[1].nb_succeeded) * SIZE,
	       2 * nb_pairs - sides[0].nb_succeeded - sides[1].nb_succeeded);
	finish_report(sides[0].failed_qp != NULL ? sides[0].failed_qp : sides[1].failed_qp);
	/* Closing would take longer than measuring. */
	fflush(stdout);
	_exit(0);
}
