/* SPDX-License-Identifier: BSD-3-Clause */

/* Requests and replies of mixed sizes on many QPs, as a service with an SRQ at each end has them.
 */

#include <stdio.h>

#include <rte_cycles.h>
#include <rte_launch.h>
#include <rte_lcore.h>

#include "../calls.h"
#include "link.h"

#define NB_RECEIVES (4 * NB_CALLERS)
#define SENDS_PER_SIGNAL 16U

struct line {
	struct rte_rdma_qp *qp;
	uint32_t nb_sent;
};

struct party {
	const struct end *end;
	struct rte_rdma_srq *srq;
	uint32_t nb_sent;
	struct line lines[NB_CALLERS];
} __rte_cache_aligned;

static bool stopping;

static void *
slot_at(const struct party *party, uint64_t index)
{
	return RTE_PTR_ADD(rte_rdma_mr_addr(party->end->mr), index * LONGEST_MESSAGE);
}

static struct rte_rdma_recv_wr
receive_into(const struct party *party, uint64_t slot)
{
	return (struct rte_rdma_recv_wr){
		.user = slot, .addr = slot_at(party, slot), .length = LONGEST_MESSAGE};
}

static void
party_init(struct party *party, const struct end *end)
{
	party->end = end;
	party->srq =
		rte_rdma_srq_create(end->worker, &(struct rte_rdma_srq_conf){.depth = NB_RECEIVES});
	check(party->srq != NULL, "make an SRQ");
	for (unsigned int slot = 0; slot < NB_RECEIVES; slot++) {
		const struct rte_rdma_recv_wr wr = receive_into(party, slot);

		check(rte_rdma_srq_queue(party->srq, &wr, 1) == 1, "post receives");
	}
	rte_rdma_srq_submit(party->srq);
	for (struct line *line = party->lines; line != party->lines + NB_CALLERS; line++) {
		const struct rte_rdma_qp_conf conf = {
			.send_cq = end->cq, .srq = party->srq, .user = line};

		line->qp = rte_rdma_qp_create(end->worker, &conf);
		check(line->qp != NULL, "make QPs");
	}
}

static void
speak(struct party *party, struct line *line)
{
	const struct rte_rdma_send_wr wr = {
		.addr = slot_at(party, NB_RECEIVES + (uint64_t)(line - party->lines)),
		.length = next_message_size(&party->nb_sent),
		.flags = ++line->nb_sent % SENDS_PER_SIGNAL == 0 ? RTE_RDMA_WR_F_SIGNAL : 0,
	};

	check(rte_rdma_post_send(line->qp, &wr, 1) == 1, "post a send");
}

/* Answer each message that has come with another. Returns how many. */
static uint16_t
take_turn(struct party *party)
{
	struct rte_rdma_completion completions[BURST];
	struct rte_rdma_recv_wr receives[BURST];
	uint16_t count, nb_messages = 0;

	rte_rdma_worker_poll(party->end->worker);
	count = rte_rdma_cq_poll(party->end->cq, completions, BURST);
	for (const struct rte_rdma_completion *done = completions; done != completions + count;
	     done++) {
		check(done->status == RTE_RDMA_SUCCESS, "complete a request");
		if (done->opcode != RTE_RDMA_OP_RECV)
			continue;
		speak(party, done->qp_user);
		receives[nb_messages++] = receive_into(party, done->user);
	}
	if (nb_messages != 0) {
		check(rte_rdma_srq_queue(party->srq, receives, nb_messages) == nb_messages,
		      "post receives");
		rte_rdma_srq_submit(party->srq);
	}
	return nb_messages;
}

static int
serve(void *arg)
{
	struct party *server = arg;

	check(rte_rdma_worker_acquire(server->end->worker) == 0, "hold the target");
	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED))
		take_turn(server);
	return rte_rdma_worker_release(server->end->worker);
}

void
call_on_many_qps(void)
{
	const struct link *link = link_open();
	static struct party client, server;
	uint64_t nb_replies = 0, begin;

	party_init(&client, &link->initiator);
	party_init(&server, &link->target);
	for (unsigned int i = 0; i < NB_CALLERS; i++)
		link_connect(client.lines[i].qp, server.lines[i].qp);
	check(rte_rdma_worker_acquire(link->initiator.worker) == 0 &&
		      rte_eal_remote_launch(serve, &server, rte_get_next_lcore(-1, true, false)) ==
			      0,
	      "run on two lcores");
	begin = rte_rdtsc();
	for (unsigned int i = 0; i < NB_CALLERS; i++)
		speak(&client, &client.lines[i]);
	while (rte_rdtsc() < begin + rte_get_tsc_hz())
		nb_replies += take_turn(&client);
	printf("{\"mmsg_per_s\": %.4f}\n", (double)nb_replies / 1e6);
	__atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
	rte_eal_mp_wait_lcore();
}
