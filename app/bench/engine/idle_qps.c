/* SPDX-License-Identifier: BSD-3-Clause */

/* What QPs that are connected and silent cost, in memory and in another QP's speed. */

#include <stdio.h>

#include <rte_cycles.h>
#include <rte_launch.h>
#include <rte_lcore.h>

#include "../heap.h"
#include "link.h"

#define NB_WEIGHED 50000U
#define STREAM_MS 500U

static bool stopping;

/* Each ring has `depth` entries. */
static void
add_idle_pairs(const struct link *link, unsigned int nb_pairs, uint32_t depth)
{
	struct rte_rdma_qp_conf conf = {
		.send_depth = depth, .recv_depth = depth, .max_rd_atomic = depth};

	for (unsigned int i = 0; i < nb_pairs; i++) {
		struct rte_rdma_qp *qp, *other;

		conf.send_cq = link->initiator.cq;
		qp = rte_rdma_qp_create(link->initiator.worker, &conf);
		conf.send_cq = link->target.cq;
		other = rte_rdma_qp_create(link->target.worker, &conf);
		check(qp != NULL && other != NULL, "make idle QPs");
		link_connect(qp, other);
	}
}

static double
bytes_per_qp(const struct link *link, uint32_t depth)
{
	size_t before = bytes_in_use();

	add_idle_pairs(link, NB_WEIGHED, depth);
	return (double)(bytes_in_use() - before) / (2 * NB_WEIGHED);
}

/* Rings of twice the depth take twice the room, which shows what the rest takes. */
void
weigh_idle_qps(void)
{
	const struct link *link = link_open();
	double shallow = bytes_per_qp(link, 4);
	double deep = bytes_per_qp(link, 8);

	printf("{\"bytes_beyond_rings\": %.0f}\n", 2 * shallow - deep);
}

static int
serve(void *arg)
{
	struct link *link = arg;

	check(rte_rdma_worker_acquire(link->target.worker) == 0, "hold the target");
	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED))
		link_serve(link);
	return rte_rdma_worker_release(link->target.worker);
}

/* The active QP is made last, so that it has no better place in any table. */
void
stream_beside_idle_qps(unsigned int nb_idle)
{
	struct link *link = link_open();
	struct rte_rdma_qp_conf conf = {.send_cq = link->initiator.cq, .send_depth = STREAM_DEPTH};
	uint64_t end;

	add_idle_pairs(link, nb_idle, 4);
	link->initiator.qp = rte_rdma_qp_create(link->initiator.worker, &conf);
	conf.send_cq = link->target.cq;
	link->target.qp = rte_rdma_qp_create(link->target.worker, &conf);
	check(link->initiator.qp != NULL && link->target.qp != NULL, "make the active QPs");
	link_connect(link->initiator.qp, link->target.qp);
	link_prepare(link, RTE_RDMA_OP_WRITE, 64);
	check(rte_rdma_worker_acquire(link->initiator.worker) == 0 &&
		      rte_eal_remote_launch(serve, link, rte_get_next_lcore(-1, true, false)) == 0,
	      "run on two lcores");
	for (end = rte_rdtsc() + rte_get_tsc_hz() * STREAM_MS / MS_PER_S; rte_rdtsc() < end;)
		for (unsigned int turn = 0; turn < 16; turn++)
			link_drive(link, STREAM_DEPTH);
	printf("{\"mmsg_per_s\": %.4f}\n", (double)link->nb_done / STREAM_MS / MS_PER_S);
	__atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
	rte_eal_mp_wait_lcore();
}
