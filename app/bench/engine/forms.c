/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Rounds of small messages in each form that applications post, for callgrind to count. Both ends
 * run on one thread, and a round is over before the next begins.
 */

#include <stdio.h>

#include <valgrind/callgrind.h>

#include <rte_bus_vdev.h>
#include <rte_eth_ring.h>
#include <rte_mbuf.h>

#include "link.h"

#define SIZE 64U
#define SLOT ((size_t)2 * SIZE)
#define FIRST_PIECE 16U
#define RING_SIZE 1024U
/* Every queue wraps in this many. */
#define NB_ROUNDS 256U

struct form {
	const char *name;
	uint16_t flags;
	bool has_key;
	bool posts_singly;
	bool fills_pool;
	bool mixes_sizes;
	bool has_two_pieces;
	bool spreads; /* Over a QP for each message. */
};

static const struct form forms[] = {
	{.name = "plain"},
	{.name = "keyed", .has_key = true},
	{.name = "inline", .flags = RTE_RDMA_WR_F_INLINE},
	{.name = "single", .posts_singly = true},
	{.name = "mbuf", .flags = RTE_RDMA_WR_F_MBUF},
	{.name = "pool", .fills_pool = true},
	{.name = "mixed", .mixes_sizes = true},
	{.name = "pieces", .has_two_pieces = true},
	{.name = "spread", .flags = RTE_RDMA_WR_F_SIGNAL, .posts_singly = true, .spreads = true},
};

struct round {
	const struct form *form;
	struct end initiator;
	struct end target;
	struct rte_mempool *pool;
	unsigned int nb_qps;
	struct rte_rdma_qp *senders[BURST];
	struct rte_rdma_qp *receivers[BURST];
	struct rte_rdma_send_wr wrs[BURST];
	struct rte_rdma_sge pieces[BURST][2];
};

static struct end
open_end(int16_t dev_id, struct rte_ring *in, struct rte_ring *out)
{
	const struct rte_rdma_mr_conf buffer = {.length = BURST * SLOT,
						.access = RTE_RDMA_ACCESS_READ_WRITE};
	struct end end = {.dev_id = dev_id};
	char name[32], args[64];

	snprintf(args, sizeof(args), "port=%d,ip=192.0.2.%d/24",
		 rte_eth_from_rings(in->name, &in, 1, &out, 1, rte_socket_id()), dev_id + 1);
	snprintf(name, sizeof(name), "rdma_roce%d", dev_id);
	check(rte_vdev_init(name, args) == 0, "make a device on a ring port");
	end.worker = rte_rdma_worker_create(dev_id, NULL);
	check(end.worker != NULL && rte_rdma_worker_acquire(end.worker) == 0, "take a worker");
	end.cq = rte_rdma_cq_create(end.worker, NULL);
	end.mr = rte_rdma_mr_alloc(rte_rdma_pd_default(dev_id), &buffer);
	check(end.cq != NULL && end.mr != NULL, "make a CQ and a buffer");
	return end;
}

static void
connect_qps(struct round *round)
{
	const struct rte_rdma_qp_conf sender = {.send_cq = round->initiator.cq};
	const struct rte_rdma_qp_conf receiver = {
		.send_cq = round->target.cq,
		.recv_pool = round->form->fills_pool ? round->pool : NULL,
	};

	round->nb_qps = round->form->spreads ? BURST : 1;
	for (unsigned int i = 0; i < round->nb_qps; i++) {
		round->senders[i] = rte_rdma_qp_create(round->initiator.worker, &sender);
		round->receivers[i] = rte_rdma_qp_create(round->target.worker, &receiver);
		check(round->senders[i] != NULL && round->receivers[i] != NULL, "make QPs");
		link_connect(round->senders[i], round->receivers[i]);
	}
}

static void
destroy_qps(const struct round *round)
{
	for (unsigned int i = 0; i < round->nb_qps; i++)
		check(rte_rdma_qp_destroy(round->senders[i]) == 0 &&
			      rte_rdma_qp_destroy(round->receivers[i]) == 0,
		      "destroy QPs");
}

/* Each QP's last request is signalled. */
static void
prepare_request(struct round *round, unsigned int index)
{
	const struct form *form = round->form;
	char *data = RTE_PTR_ADD(rte_rdma_mr_addr(round->initiator.mr), index * SLOT);
	struct rte_rdma_send_wr *wr = &round->wrs[index];

	*wr = (struct rte_rdma_send_wr){
		.opcode = RTE_RDMA_OP_SEND,
		.addr = data,
		/* From 33 to 96 bytes, and no two alike. */
		.length = form->mixes_sizes ? SIZE / 2 + 1 + index * 37 % SIZE : SIZE,
		.lkey = form->has_key ? rte_rdma_mr_lkey(round->initiator.mr) : 0,
		.flags = form->flags | (index == BURST - 1 ? RTE_RDMA_WR_F_SIGNAL : 0),
	};
	if (!form->fills_pool) {
		wr->opcode = RTE_RDMA_OP_WRITE;
		wr->remote_addr = rte_rdma_mr_remote_addr(round->target.mr) + index * SLOT;
		wr->rkey = rte_rdma_mr_rkey(round->target.mr);
	}
	if (form->has_two_pieces) {
		round->pieces[index][0] = (struct rte_rdma_sge){data, FIRST_PIECE, 0};
		round->pieces[index][1] = (struct rte_rdma_sge){data + SIZE, SIZE - FIRST_PIECE, 0};
		wr->sges = round->pieces[index];
		wr->nb_sges = RTE_DIM(round->pieces[index]);
	}
}

static void
attach_mbufs(struct round *round)
{
	struct rte_mbuf *mbufs[BURST];

	check(rte_pktmbuf_alloc_bulk(round->pool, mbufs, BURST) == 0, "allocate mbufs");
	for (unsigned int i = 0; i < BURST; i++) {
		mbufs[i]->pkt_len = mbufs[i]->data_len = SIZE;
		round->wrs[i].mbuf = mbufs[i];
	}
}

static void
post(struct round *round)
{
	if ((round->form->flags & RTE_RDMA_WR_F_MBUF) != 0)
		attach_mbufs(round);
	if (!round->form->posts_singly) {
		check(rte_rdma_post_send(round->senders[0], round->wrs, BURST) == BURST,
		      "post a burst");
		return;
	}
	for (unsigned int i = 0; i < BURST; i++)
		check(rte_rdma_post_send(round->senders[i % round->nb_qps], &round->wrs[i], 1) == 1,
		      "post a request");
}

/* Returns how many there were. */
static unsigned int
free_arrivals(struct rte_rdma_cq *cq)
{
	struct rte_rdma_completion completions[BURST];
	const uint16_t count = rte_rdma_cq_poll(cq, completions, BURST);
	struct rte_mbuf *mbufs[BURST];

	for (uint16_t i = 0; i < count; i++)
		mbufs[i] = completions[i].mbuf;
	rte_pktmbuf_free_bulk(mbufs, count);
	return count;
}

static void
play(struct round *round)
{
	unsigned int nb_awaited = round->nb_qps + (round->form->fills_pool ? BURST : 0);

	post(round);
	while (nb_awaited != 0) {
		rte_rdma_worker_poll(round->initiator.worker);
		rte_rdma_worker_poll(round->target.worker);
		rte_rdma_worker_poll(round->initiator.worker);
		if (round->form->fills_pool)
			nb_awaited -= free_arrivals(round->target.cq);
		nb_awaited -= link_take_completions(&round->initiator);
	}
}

static void
measure(struct round *round)
{
	char label[64];

	connect_qps(round);
	for (unsigned int i = 0; i < BURST; i++)
		prepare_request(round, i);
	for (unsigned int i = 0; i < NB_ROUNDS / 4; i++)
		play(round);
	CALLGRIND_ZERO_STATS;
	CALLGRIND_TOGGLE_COLLECT;
	for (unsigned int i = 0; i < NB_ROUNDS; i++)
		play(round);
	CALLGRIND_TOGGLE_COLLECT;
	snprintf(label, sizeof(label), "%s %u", round->form->name, NB_ROUNDS * BURST);
	CALLGRIND_DUMP_STATS_AT(label);
	destroy_qps(round);
}

void
count_forms(void)
{
	const unsigned int one_each_end = RING_F_SP_ENQ | RING_F_SC_DEQ;
	struct rte_ring *there = rte_ring_create("there", RING_SIZE, SOCKET_ID_ANY, one_each_end);
	struct rte_ring *back = rte_ring_create("back", RING_SIZE, SOCKET_ID_ANY, one_each_end);
	struct round round = {
		.pool = rte_pktmbuf_pool_create("messages", RING_SIZE - 1, 256, 0,
						RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY),
	};

	check(there != NULL && back != NULL && round.pool != NULL, "make rings and a pool");
	round.initiator = open_end(0, back, there);
	round.target = open_end(1, there, back);
	CALLGRIND_START_INSTRUMENTATION;
	for (round.form = forms; round.form != forms + RTE_DIM(forms); round.form++)
		measure(&round);
	CALLGRIND_STOP_INSTRUMENTATION;
}
